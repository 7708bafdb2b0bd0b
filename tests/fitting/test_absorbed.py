"""Absorbed effects give what a dummy for each level gives."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import GROUPS, PANEL, close, column, said, same_columns, same_json, same_values

import fitline as fl
from fitline.numerics import absorb, cells

FRAME = pl.read_csv(PANEL)


def panel(seed, n, sizes):
    rng = np.random.default_rng(seed)
    data = {name: rng.integers(0, size, n) for name, size in zip("abc", sizes, strict=False)}
    x = rng.normal(size=n) + sum(np.sin(codes) for codes in data.values())
    y = x + sum(np.cos(codes) for codes in data.values()) + rng.normal(size=n)
    return pl.DataFrame(data | {"x": x, "z": rng.normal(size=n), "y": y, "w": rng.uniform(0.2, 4, n)})


@pytest.mark.parametrize("effects", GROUPS["absorbed"])
def test_against_r(effects):
    model, expected = fl.lm(f"y ~ x + kind | {effects}", PANEL, weights="w"), GROUPS["absorbed"][effects]
    same_columns(model.records(), expected["coefficients"] | {"term": ["x", "kind[q]", "kind[r]"]})
    same_values(model.to_dict(), expected["model"])
    robust, rows = fl.lm(model.formula, PANEL, weights="w", se="hc3"), model.influence()
    close(column(robust.records(), "std_error"), expected["hc3"])
    same_columns(rows.to_dicts(), {key: expected[key] for key in ("leverage", "cooks_distance")}, 1e-8)
    close(model.predict(FRAME[rows["row"][:4] - 1])["upper"], expected["upper"])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.lists(st.integers(2, 25), min_size=1, max_size=3), st.booleans())
def test_any_panel_equals_its_dummies(seed, sizes, iterates):
    data, names = panel(seed, 120, sizes), "abc"[: len(sizes)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(absorb, "_MOST_FACTORED", 0 if iterates else 1000)
        patch.setattr(cells, "_UNSORTED", 0 if iterates else 10**6)
        model = fl.lm(f"y ~ x + z | {' + '.join(names)}", data, weights="w")
    dummies = fl.lm("y ~ x + z + " + " + ".join(f"factor({name})" for name in names), data, weights="w")
    same_json(model.records(), dummies.records()[1:3])
    assert model.df_residual == dummies.df_residual


def test_rows_alone_go_until_none_is_left():
    chain = pl.DataFrame({"a": [90, 90, 91, 91, 92], "b": [0, 80, 80, 81, 81]})
    data = panel(1, 200, [10, 5])
    longer = pl.concat([data, data[:5].with_columns(chain)])
    model = fl.lm("y ~ x | a + b", longer)
    assert (model.n, model.n_dropped) == (200, 5)
    assert "5 are alone in an absorbed group" in said(model)
    same_json(model.records(), fl.lm("y ~ x | a + b", data).records())


@pytest.mark.parametrize("factored", [0, 1000])
def test_groups_that_are_not_linked(factored, monkeypatch):
    monkeypatch.setattr(absorb, "_MOST_FACTORED", factored)
    data = panel(2, 300, [20, 6]).with_columns(b=pl.col("b") + 6 * (pl.col("a") >= 10))
    model, dummies = fl.lm("y ~ x | a + b", data), fl.lm("y ~ x + factor(a) + factor(b)", data)
    assert model.df_residual == dummies.df_residual
    new = {"x": [0.0, 0.0], "a": [3, 3], "b": [2, 8]}
    close(model.predict(new)["fit"], [dummies.predict(new)["fit"][0], None])


def test_failure_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(absorb, "_MOST_FACTORED", 0)
    monkeypatch.setattr(absorb, "MOST_STEPS", 2)
    with pytest.raises(fl.FitlineError, match="did not converge"):
        fl.lm("y ~ x | a + b", panel(3, 200, [30, 30]))


def test_large_differences_between_groups_cost_no_digits():
    data = panel(4, 400, [20]).with_columns(pl.col("x", "y").mul(1024).round() / 1024)
    apart = data.with_columns(pl.col("x", "y") + 2**30 * pl.col("a"))
    same_json(*(fl.lm("y ~ x + z | a", own).records() for own in (apart, data)))


def test_what_the_effects_explain_is_aliased():
    model = fl.lm("y ~ arm + x + I(x + year) + I(year - unit) | unit + year", PANEL)
    same_json(model.records()[1], fl.lm("y ~ x | unit + year", PANEL).records()[0])
    assert [np.isnan(value) for value in model.coef.values()] == [True, False, True, True]
    assert "arm[b] is aliased and has no estimate: the absorbed effects explain it" in said(model)
    close(model.predict(FRAME)["fit"], model.fitted)


def test_tests_and_contrasts_are_those_of_the_dummies():
    model, dummies = (fl.lm(f"y ~ x * kind {tail}", PANEL) for tail in ("| unit", "+ factor(unit)"))
    same_json(model.anova().rows, [row for row in dummies.anova().rows if row["term"] != "factor(unit)"])
    same_json(model.contrasts("kind").rows, dummies.contrasts("kind").rows)
    same_json(model.slopes("x", by="kind").rows, dummies.slopes("x", by="kind").rows)
    assert model.vcov().terms == list(model.coef)
    pooled = fl.lm("y ~ x * kind", PANEL)
    same_json(fl.compare(pooled, model).rows, fl.compare(pooled, dummies).rows, but=["formula"])


def test_frequencies_are_rows_written_out():
    data = panel(5, 80, [25, 4]).with_columns(f=np.random.default_rng(0).integers(1, 4, 80))
    written = data[np.repeat(np.arange(80), data["f"])]
    counted = fl.lm("y ~ x | a + b", data, frequencies="f", cluster="a")
    same_json(counted.records(), fl.lm("y ~ x | a + b", written, cluster="a").records())


def test_names_among_numbers_are_groups(write):
    lines = "".join(f"{unit},{k},{k * k % 7}\n" for k, unit in enumerate([1, 2, 3, "3A"] * 4))
    path = write("unit,x,y\n" + lines)
    model = fl.lm("y ~ x | unit", path)
    assert model.to_dict()["groups"] == {"unit": 4}
    close(model.predict(path)["fit"], model.fitted)
    close(model.predict({"x": [3], "unit": ["3a"]})["fit"], model.fitted[3:4])


def test_it_is_saved_and_pickled_whole(tmp_path):
    model = fl.lm("log(y + 9) ~ x + kind | unit + region^year", PANEL, cluster="unit")
    model.save(tmp_path / "model.json")
    new = FRAME[model.influence()["row"] - 1]
    for other in (fl.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert str(other) == str(model)
        close(other.predict(new).to_numpy(), model.predict(new).to_numpy())


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x | unit | year", {}, "instrumental"),
        ("y ~ x | unit - year", {}, "only added"),
        ("y ~ x | 0", {}, "cannot name groups"),
        ("y ~ x + (1 | year) | unit", {}, "not both"),
        ("y ~ x | unit^year", {}, "No rows are left"),
        ("y ~ x | y", {}, "is the response"),
        ("y ~ x | unit", {"method": "robust"}, "ordinary factor"),
        ("y ~ x | unit", {"method": "ml"}, "for random effects"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm(formula, PANEL, **options)


def test_a_level_never_seen_is_not_predicted():
    with pytest.raises(fl.FitlineError, match='no effect for level "99" of "unit", which is at row 2'):
        fl.lm("y ~ x | unit", PANEL).predict({"x": [20, 20], "unit": [1, 99]})


def test_past_the_limit_on_columns_the_refusal_gives_the_absorbed_formula():
    with pytest.raises(fl.FitlineError, match=r'formula "y ~ x \| a"'):
        fl.lm("y ~ x + factor(a)", panel(6, 30_000, [6000]))


def test_a_lag_does_not_run_across_groups():
    with pytest.raises(fl.FitlineError, match="panel='unit'"):
        fl.lm("y ~ lag(x) | unit", PANEL)
