"""by= gives each group the result that it would get alone."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import SURVEY, close, column, said, same_columns, same_fit, same_json, simulated

import fitline as fl
from fitline.fitting import by_group

FRAME = pd.read_csv(SURVEY)


def awkward(seed):
    """Forty groups, of which the first few are too small, collinear, perfect, far from 0 or all missing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(simulated(900, seed)).assign(
        k=rng.integers(2, 40, 900), count=rng.integers(1, 4, 900)
    )
    frame.loc[[0], "k"], frame.loc[[1, 2, 3], "k"] = 0, 1
    frame.loc[frame["k"] == 2, "z"] = 2 * frame["x"]
    frame.loc[frame["k"] == 3, "y"] = 3 + frame["x"]
    frame.loc[frame["k"] == 4, "x"] += 1e9
    frame.loc[frame["k"] == 5, "y"] = np.nan
    frame.loc[frame["k"] == 6, "g"] = frame["g"].replace("a", "b")
    frame.loc[frame["k"] == 7, "x"] -= 5
    frame.loc[frame["k"] == 8, "z"] = frame["x"] + 1e-5 * frame["z"]
    frame.loc[frame["k"] == 9, "x"] = 0.1
    frame.loc[rng.integers(4, 900, 20), "z"] = np.nan
    return frame


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ 1", {"level": 0.9}),
        ("y ~ 0 + x + offset(z)", {"weights": "w"}),
        ("y ~ log(x) * g", {"weights": "1 / w", "frequencies": "count"}),
        ("y ~ sqrt(row_sum(w, 1)) + I(round(w) %in% c(1))", {"se": "hc1"}),
        ("y ~ scale(x) + z", {"frequencies": "count"}),
        ("y ~ x + z", {"se": "hc3", "missing": "mean"}),
    ],
    ids=str,
)
def test_many_groups(formula, options, tmp_path):
    frame = awkward(len(formula))
    for k, part in enumerate(pl.from_pandas(frame).iter_slices(130)):
        part.write_parquet(tmp_path / f"{k}.parquet")
    found = fl.lm(formula, str(tmp_path / "*.parquet"), by="k", **options).to_dict()
    assert column(found["groups"], "group") == list(range(40))
    for (k, rows), statistics in zip(frame.groupby("k"), found["groups"], strict=True):
        own = [row for row in found["rows"] if row["group"] == k]
        try:
            alone = fl.lm(formula, rows, **options).to_dict()
        except fl.FitlineError:
            assert set(column(own, "estimate")) == {None}
            continue
        same_columns(own, {key: column(alone["coefficients"], key) for key in alone["coefficients"][0]}, 1e-9)
        same_json(statistics, {key: alone.get(key, k) for key in statistics})


def test_sound_groups_are_solved_together(monkeypatch):
    monkeypatch.setattr(by_group, "fit_model", pytest.fail)
    frame = pd.DataFrame(simulated(3000)).assign(k=np.arange(3000) % 50)
    assert len(fl.lm("y ~ x + z + g", frame, by="k")) == 50


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(("formula", "weights"), [("y ~ x + z", None), ("y ~ 0 + x + g", "w")])
def test_long_groups(formula, weights, is_sorted):
    frame = pl.DataFrame(simulated(60_000)).with_columns(k=pl.int_range(60_000) % 10)
    fits = fl.lm(formula, frame.sort("k") if is_sorted else frame, by="k", weights=weights)
    same_json(fits.records(), [{"group": k, **row} for k, model in fits.items() for row in model.records()])


def test_a_failure_names_its_group_and_its_row():
    frame = awkward(0)
    fits = fl.lm("y ~ log(x)", frame, by="k")
    row = frame.index[frame["x"] <= 0][0] + 1
    assert f"7: no result. log(x) is undefined at row {row}," in said(fits)
    assert [k for k in range(40) if k not in fits] == [5, 7]
    with pytest.raises(fl.FitlineError, match="7 has no result"):
        fits[7]


def test_a_group_is_a_model():
    fits = fl.lm("y ~ .", FRAME[["y", "x", "g", "h"]], by=["g", "h"], where="x > 2")
    assert fits.keys() == [f"{g}, {h}" for g in "abc" for h in ("no", "yes")]
    rows = FRAME.query("x > 2 and g == 'b' and h == 'yes'")
    for model in (fits["b", "yes"], fits["b, yes"], pickle.loads(pickle.dumps(fits))["b, yes"]):
        same_fit(model, fl.lm("y ~ x", rows))
        assert list(model.influence()["row"]) == list(rows.index + 1)
    assert len({axes.get_ylim() for axes in fits.plot().axes}) == 1
    assert len(fits.plot().axes) == 6
    with pytest.raises(fl.FitlineError, match='Did you mean "b, yes"'):
        fits["b yes"]


def test_spellings_of_a_level_are_one_group():
    frame = pd.DataFrame(simulated(400)).assign(k=[f"Site {k % 20}" for k in range(400)])
    expected = fl.lm("y ~ x", frame, by="k").records()
    frame.loc[:30, "k"] = frame["k"].str.upper()
    same_json(fl.lm("y ~ x", frame, by="k").records(), expected)


def test_a_row_without_a_group_is_in_none():
    fits = fl.lm("y ~ x", FRAME.assign(g=FRAME["g"].mask(FRAME.index < 4)), by="g")
    assert fits.to_dict()["n"] == 86
    assert "4 rows in no group" in said(fits)


@pytest.mark.parametrize("by", ["g", "site"])
@pytest.mark.parametrize("analyse", [fl.cor, fl.describe])
def test_correlations_and_descriptions(analyse, by):
    found = analyse(SURVEY, ["x", "y", "m"], by=by, frequencies="dose")
    parts = [(k, analyse(rows, ["x", "y", "m"], frequencies="dose")) for k, rows in FRAME.groupby(by)]
    same_json(
        found.to_dict()["rows"], [{"group": k, **row} for k, part in parts for row in part.to_dict()["rows"]]
    )
    assert found.to_polars().height == 3 * len(parts)
    assert ("Q1" in str(found)) == (by == "site")


def test_many_groups_print_as_a_summary():
    fits = fl.lm("y ~ x", FRAME, by="site")
    slopes = [model.coef["x"] for model in fits.values()]
    line = next(line for line in str(fits).splitlines() if line.startswith("  x "))
    close([float(word) for word in line.split()[1:7]], [12, *np.quantile(slopes, np.linspace(0, 1, 5))], 6e-3)
    assert "not checked" in str(fits)
    close(fits.plot().axes[1].lines[0].get_ydata(), sorted(slopes))


def test_an_undefined_definition_spoils_only_its_group():
    fits = fl.lm("y ~ l", awkward(0), define={"l": "log(x)"}, by="k")
    assert [k for k in range(40) if k not in fits] == [5, 7]


def test_groups_of_moments_in_time():
    moments = pd.to_datetime(["2024-01-01 00:00:00.0", "2024-01-01 01:02:03.5"])
    assert len(fl.lm("y ~ x", FRAME.assign(at=moments[FRAME.index % 2]), by="at")) == 2
