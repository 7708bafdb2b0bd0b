"""The shortcuts for wide and long data give the answers of the plain way."""

import numpy as np
import pytest
from scipy import stats
from support import close, same_json, warned

import fitline as fl
from fitline.codebook import describe
from fitline.fitting import least_squares
from fitline.numerics.quadrature import Quadrature

FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(15))


def wide(effect, n=3000):
    rng = np.random.default_rng(3)
    data = {f"x{j}": rng.uniform(1, 9, n) for j in range(15)}
    return data | {"y": sum(data.values()) + effect(data["x11"]) + rng.normal(size=n)}


@pytest.mark.parametrize(
    "effect", [lambda x: 0.1 * x**2, lambda x: np.sin(1.8 * (x - 5)), lambda x: 4 * np.log(x)]
)
def test_one_curve_among_many_predictors_is_found_and_mended(effect):
    model = fl.lm(FORMULA, wide(effect))
    assert [finding.blames for finding in model.check().warnings if finding.check == "linearity"] == [["x11"]]
    advised = model.advise().model
    assert "linearity" not in warned(advised)
    assert {f"x{j}" for j in range(15) if j != 11} <= advised.coef.keys()


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_a_table_of_partial_correlations_holds_those_of_each_pair(method):
    data = wide(np.sqrt, 200)
    data["x1"][:20], data["x3"][10:40], data["x8"][50] = np.nan, np.nan, np.nan
    data |= {"g": np.tile(list("abcd"), 50), "x4": data["x0"] + 1e-7 * data["x4"], "x5": data["x7"] * 2}
    options = {"given": ["x7", "x8", "g"], "method": method}
    for row in fl.cor(data, ["y", "x0", "x1", "x2", "x3", "x4", "x5"], **options).rows:
        [alone] = fl.cor(data, [row["x"], row["y"]], **options).rows
        assert (row["n"], row["df"], row["reason"]) == (alone["n"], alone["df"], alone["reason"])
        close(*([side[key] for key in ("estimate", "p_value", "conf_low")] for side in (row, alone)))


def test_a_long_column_is_described_exactly_and_beyond_the_limit_by_a_fair_sample(monkeypatch):
    x = np.sort(1e6 + np.random.default_rng(1).gamma(2, size=700_000))
    [row] = fl.describe({"x": x}).rows
    close([row[key] for key in ("q1", "median", "q3")], np.quantile(x, [0.25, 0.5, 0.75]), 1e-15)
    close(
        [row["mean"], row["sd"], row["skewness"]], [x.mean(), x.std(ddof=1), stats.skew(x, bias=False)], 1e-8
    )
    assert row["histogram"] == np.histogram(x, 10)[0].tolist()
    monkeypatch.setattr(describe, "SAMPLE_CELLS", 1)
    [row] = fl.describe({"x": x}).rows
    assert 9000 < sum(row["histogram"]) <= 20_000
    close(x.searchsorted([row["q1"], row["median"], row["q3"]]) / len(x), [0.25, 0.5, 0.75], 0, 0.015)


def test_binned_residuals_keep_the_mean_of_an_undone_log():
    e = np.random.default_rng(2).standard_t(8, 200_000)
    rule = Quadrature.roughly(e, 16).compressed()
    close(rule.weights @ np.exp(rule.origin + rule.nodes), np.exp(e).sum(), 1e-7)


@pytest.mark.parametrize("options", [{}, {"weights": "x9"}, {"se": "hc3"}])
def test_blocks_from_one_summary_are_the_separate_fits(options, monkeypatch):
    data = wide(np.sqrt) | {"g": np.tile(list("abc"), 1000)}
    data["x2"][:100] = np.nan
    steps = ["x0 + g", "x1:g", "x1 + poly(x3, 2) + x2"]
    expected = fl.blocks("log(y)", steps, data, **options)
    monkeypatch.setattr(least_squares, "EXACT_CELLS", 0)
    found = fl.blocks("log(y)", steps, data, **options)
    same_json(found.to_dict(), expected.to_dict())
    same_json(fl.table(found).rows, fl.table(expected).rows)


@pytest.mark.parametrize("power", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_curve_is_found_though_another_predictor_stands_in_for_most_of_it(power, seed):
    rng = np.random.default_rng(seed)
    data = {f"x{j}": rng.uniform(-2, 2, 3000) for j in range(15)}
    data["x1"] = data["x0"] ** power + 0.07 * data["x1"]
    model = fl.lm(FORMULA, data | {"y": 3.5 * data["x0"] ** power + rng.normal(size=3000)})
    assert "linearity" in warned(model)


@pytest.mark.parametrize("wild", [1e120, -1e200])
def test_one_huge_value_in_a_long_column_is_described(wild):
    x = np.append(np.zeros(39_999), wild)
    [row] = fl.describe({"x": x + np.arange(40_000)}).rows
    close([row["mean"], row["sd"], row["skewness"]], [wild / 40_000, abs(wild) / 200, np.sign(wild) * 200])
