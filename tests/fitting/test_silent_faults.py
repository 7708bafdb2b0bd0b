"""Inputs that could give a plausible wrong number."""

import json
import multiprocessing
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import close, column, said, same_fit, simulated

import fitline as fl
from fitline.render import rows as row_listings

DATA = simulated(60)


def test_a_nested_mean_needs_every_cell_that_has_rows():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=30), [3.0] * 6)
    y = np.repeat([10, 20, 30, 10, 20, 900], 6) + rng.normal(size=36) / 100
    for inner in ("uvwuvw", "uvwrst"):
        data = {"a": np.repeat(["p", "q"], 18), "b": np.repeat(list(inner), 6), "x": x, "y": y}
        close(column(fl.lm("y ~ a/b/x", data).means("a").rows, "estimate"), [20, None], 1e-3)


@pytest.mark.parametrize("formula", ["y ~ 0 + g + {}", "y ~ x:g + x:{}"])
def test_type_three_ignores_the_reference_level(formula):
    data = DATA | {"h": np.resize(["u", "v"], 60)}
    one, other = (fl.lm(formula.format(h), data).anova(3).rows for h in ("h", 'relevel(h, "v")'))
    close(column(one, "statistic"), column(other, "statistic"))


def test_type_three_without_an_intercept_tests_the_marginal_means():
    model = fl.lm("y ~ 0 + g + h", DATA | {"h": np.resize(["u", "v"], 60)})
    by_hand = model.test(", ".join(f"g[{level}] + h[v] / 2 = 0" for level in "abc"))
    close(model.anova(3).rows[0]["statistic"], by_hand.statistic)


def test_a_box_cox_power_that_loses_its_digits_is_refused_with_a_remedy():
    data = {"x": range(1, 9), "y": np.array([2001, 2003, 2002, 2005, 2004, 2008, 2007, 2011.0])}
    with pytest.raises(fl.FitlineError, match=r"boxcox\(y / 2000, -5\)"):
        fl.lm("boxcox(y, -5) ~ x", data)
    close(
        fl.lm("boxcox(y / 2000, -5) ~ x", data).r_squared, np.corrcoef(data["x"], data["y"] ** -5)[0, 1] ** 2
    )


def test_cluster_names_that_differ_in_case():
    data = DATA | {"id": np.repeat([f"Q{k}{c}" for k in range(5) for c in "bB"], 6), "k": np.arange(60) // 6}
    with pytest.raises(fl.FitlineError, match='"Q0B" and "Q0b"'):
        fl.lm("y ~ x", data, cluster="id")
    same_fit(
        fl.lm("y ~ x", fl.read(data, scales={"id": "nominal"}), cluster="id"),
        fl.lm("y ~ x", data, cluster="k"),
    )


def test_reverse_says_its_maximum():
    assert "reverse(item) is 7 - item" in said(
        fl.lm("y ~ reverse(item)", DATA | {"item": np.arange(60) % 6 + 1})
    )


def test_a_level_lost_to_gaps_names_their_column():
    with pytest.raises(fl.FitlineError, match='"z" is missing in'):
        fl.lm("y ~ g + z", DATA | {"z": np.where(DATA["g"] == "a", DATA["z"], np.nan)})


def test_lsfit_respects_indexes_and_masks():
    x, y = pd.Series(DATA["x"]), pd.Series(DATA["y"])
    for shuffled in (y[::-1], y[::-1].to_frame()):
        with pytest.raises(fl.FitlineError, match="different indexes"):
            fl.lsfit(x, shuffled)
    masked = np.ma.masked_greater(DATA["y"], 45)
    expected = fl.lsfit(DATA["x"][~masked.mask], masked.compressed())
    for given in (masked, masked[:, None]):
        same_fit(fl.lsfit(DATA["x"], given), expected)


@pytest.mark.parametrize("frame", [dict, pl.DataFrame, lambda data: pd.DataFrame(data, copy=False)])
@pytest.mark.parametrize("changed", ["y", "x"])
def test_memory_that_changes_under_a_frame(frame, changed):
    small, large, later = ({key: simulated(n)[key] for key in "xy"} for n in (50, 120_000, 120_000))
    models = [fl.lm("y ~ x", frame(data)) for data in (small, large, later)]
    models[2].check()
    for data in (small, large, later):
        data[changed][7] += 1
    close(models[0].residuals, fl.lm("y ~ x", simulated(50)).residuals)
    for model in models[1:]:
        with pytest.raises(fl.FitlineError, match="has changed"):
            model.influence()


@pytest.mark.parametrize("formula", ["y ~ x", "log(y) ~ x + g", "I((y - 1000)^2) ~ x"])
def test_a_saved_model_holds_no_label_and_no_response(formula, tmp_path):
    y = DATA["y"] * 3001
    y[17] = 987654.32
    model = fl.lm(formula, pd.DataFrame(DATA | {"y": y}, index=[f"Person{k}" for k in range(60)]))
    assert "Person17" in str(model)
    model.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    stored = np.array(re.findall(r"(?<=[\[,: ])\d+\.\d+", text), float)
    assert "Person" not in text
    assert not np.isclose(stored[:, None], np.append(y, np.log(y)), rtol=1e-9, atol=0).any()
    assert fl.load(tmp_path / "model.json").predict(DATA).equals(model.predict(DATA))


def test_a_flag_given_twice(write, run):
    path = write(pl.DataFrame(DATA).write_csv())
    status, _, said = run("predict", path, "y ~ x", "--inverse", 35, "--inverse", 40)
    assert (status, "--inverse is given twice" in said) == (2, True)


def test_predictions_are_printed_a_page_at_a_time(write, run, monkeypatch):
    monkeypatch.setattr(row_listings, "PAGE_ROWS", 25)
    path = write(pl.DataFrame(DATA).write_csv())
    rows = json.loads(run("predict", path, "y ~ x", "--new", path, "--json")[1])["rows"]
    close(column(rows, "fit"), fl.lm("y ~ x", DATA).fitted)
    numbers = re.findall(r"(?m)^  (\d+) ", run("predict", path, "y ~ x", "--new", path)[1])
    assert list(map(int, numbers)) == column(rows, "row") == list(range(1, 61))


def fit_in_child(said):
    try:
        said.put(str(fl.lm("y ~ x + g", DATA).n))
    except fl.FitlineError as error:
        said.put(str(error))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_hang():
    fl.lm("y ~ x + g", DATA)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=fit_in_child, args=[said := context.Queue()])
    child.start()
    try:
        assert re.search('^60$|"spawn"', said.get(timeout=60))
    finally:
        child.kill()


def test_latex_names_the_engine_that_its_letters_need():
    russian = fl.table(fl.lm("y ~ x", DATA), labels={"x": "Доза"}).to_latex()
    assert "Доза" in russian
    assert "% This has letters that pdfLaTeX lacks. To see them, use XeLaTeX" in russian
    assert "XeLaTeX" not in fl.table(fl.lm("y ~ x", DATA), labels={"x": "Größe β"}).to_latex()
