"""Standard errors for clusters and for series."""

import runpy

import numpy as np
import polars as pl
import pytest
from support import GROUPS, PANEL, ROOT, close, column, said, same_columns, same_json, same_values

import fitline as fl
from fitline.fitting import cluster_leverage

FRAME = pl.read_csv(PANEL)
COVERAGE = runpy.run_path(str(ROOT / "benchmarks" / "coverage.py"))


def errors(model):
    return column(model.records(), "std_error")


@pytest.mark.parametrize("formula", GROUPS["cr2"])
def test_cr2_against_estimatr(formula):
    same_columns(fl.lm(formula, PANEL, cluster="unit").records(), GROUPS["cr2"][formula], 1e-8)


@pytest.mark.parametrize("formula", GROUPS["cr1"])
def test_cr1_against_fixest(formula):
    close(errors(fl.lm(formula, PANEL, cluster="unit", se="cr1")), GROUPS["cr1"][formula], 1e-8)
    close(errors(fl.lm(formula, PANEL, cluster=["unit", "year"])), GROUPS["two_way"][formula], 1e-8)


def test_driscoll_kraay_against_sandwich():
    model = fl.lm("y ~ x + z", FRAME.sort("z"), lags=2, order="year", panel="unit")
    close(errors(model), GROUPS["driscoll_kraay"])


def test_weights_are_cr2_of_the_scaled_rows():
    scaled = FRAME.with_columns(pl.col("y", "x") * pl.col("w").sqrt(), one=pl.col("w").sqrt())
    weighted, plain = (
        fl.lm("y ~ x", PANEL, weights="w", cluster="unit"),
        fl.lm("y ~ 0 + one + x", scaled, cluster="unit"),
    )
    same_json(weighted.records(), plain.records(), but=["term"])


def test_a_joint_test_against_its_definition():
    """Pustejovsky and Tipton's, with every n × n matrix written out."""
    x, units = np.column_stack([np.ones(len(FRAME)), FRAME["x"], FRAME["z"]]), FRAME["unit"].to_numpy()
    bread = np.linalg.inv(x.T @ x)
    maker, scaled = (
        np.eye(len(x)) - x @ bread @ x.T,
        np.linalg.inv(np.linalg.cholesky(bread[1:, 1:])) @ bread[1:],
    )
    pulls = []
    for rows in (units == unit for unit in set(units)):
        values, vectors = np.linalg.eigh(maker[np.ix_(rows, rows)])
        pulls.append(scaled @ x[rows].T @ (vectors / np.sqrt(values)) @ vectors.T @ maker[rows])
    blocks = np.einsum("gsn,htn->ghst", pulls, pulls)
    wishart = 6 / (np.einsum("ghss,ghtt->", blocks, blocks) + np.einsum("ghst,ghts->", blocks, blocks))
    scores, effects = np.array(pulls) @ FRAME["y"].to_numpy(), scaled @ x.T @ FRAME["y"].to_numpy()
    wald = effects @ np.linalg.solve(scores.T @ scores, effects)
    expected = {"df_residual": wishart - 1, "statistic": wald / 2 * (wishart - 1) / wishart}
    same_values(fl.lm("y ~ x + z", PANEL, cluster="unit").test("x = 0, z = 0").to_dict(), expected, 1e-8)


def test_a_contrast_has_the_degrees_of_freedom_of_the_same_coefficient():
    contrast = fl.lm("y ~ x + kind", PANEL, cluster="unit").contrasts("kind", adjust=None).rows[2]
    coefficient = fl.lm("y ~ x + relevel(kind, 'r')", PANEL, cluster="unit").records()[3]
    same_json(
        contrast | {"term": ""},
        coefficient | {"contrast": "q - r", "term": "", "cohens_d": contrast["cohens_d"]},
    )


def test_dummies_nested_in_the_clusters_are_as_if_absorbed_and_have_no_errors():
    model = fl.lm("y ~ x + factor(unit)", PANEL, cluster="unit")
    same_json(model.records()[1], fl.lm("y ~ x | unit", PANEL, cluster="unit").records()[0])
    assert errors(model).count(None) == 16
    assert model.predict(FRAME)["upper"].is_finite().all()


@pytest.mark.parametrize("se", ["cluster", "cr1"])
@pytest.mark.parametrize("effects", ["", "| unit + year", "+ factor(unit) + factor(year)"])
def test_one_treated_cluster_has_no_error(effects, se):
    define = {"treated": "as.numeric(unit == 2 & year > 2004)"}
    model = fl.lm(f"y ~ treated + x {effects}", PANEL, define=define, cluster="unit", se=se)
    found = {row["term"]: row for row in model.records()}
    assert found["treated"]["std_error"] is None
    assert found["x"]["std_error"] > 0
    assert "one cluster alone determines" in said(model)


def test_cr1_stands_in_only_where_every_test_has_ample_degrees_of_freedom():
    rng = np.random.default_rng(0)
    data = {"g": np.arange(40_000) // 10, "x": rng.uniform(size=40_000), "y": rng.normal(size=40_000)}
    model = fl.lm("y ~ x", data, cluster="g")
    close(errors(model), errors(fl.lm("y ~ x", data, cluster="g", se="cr1")))
    assert "CR1 stands in" in said(model)
    close(fl.lm("y ~ x + I(g < 3)", data, cluster="g").records()[2]["df"], 2, 0.01)


def test_past_the_memory_limit_the_heaviest_clusters_keep_cr2(monkeypatch):
    exact = fl.lm("y ~ x + I(unit < 3)", PANEL, cluster="unit").records()[2]
    monkeypatch.setattr(cluster_leverage, "MOST_CELLS", 6 * 16)
    model = fl.lm("y ~ x + I(unit < 3)", PANEL, cluster="unit")
    same_values(model.records()[2], {key: exact[key] for key in ("std_error", "df")}, 0.05)
    assert "6 clusters of most leverage" in said(model)


def test_cosine_errors_are_unbiased_beside_a_trend_and_a_step():
    """The variance is a quadratic form in y, so its mean under independent errors is its sum over unit
    vectors."""
    t, total = np.arange(24), 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fitline.fitting.series_errors.cosine_count", lambda scores, periods: 6)
        for y in np.eye(24):
            total += np.array(fl.lm("y ~ t + I(t > 15)", {"t": t, "y": y}, se="hac").vcov())
    x = np.column_stack([np.ones(24), t, t > 15])
    close(total, np.linalg.inv(x.T @ x))


def test_the_order_of_a_series_is_that_of_its_times():
    data = pl.DataFrame({"t": np.arange(len(FRAME)), "x": FRAME["x"], "y": FRAME["y"]})
    same_json(
        fl.lm("y ~ x", data.sort("x"), se="hac", order="t").records(),
        fl.lm("y ~ x", data, se="hac").records(),
    )


@pytest.mark.parametrize(
    "name", ["10 unequal clusters", "series, r = .7", "random intercept, 10 unequal groups"]
)
def test_intervals_cover(name):
    assert 0.91 < COVERAGE["coverage"](name, 400) < 0.985


@pytest.mark.parametrize("formula", ["y ~ arm + factor(unit) + x", "y ~ factor(unit) + arm + x"])
def test_a_predictor_that_is_constant_within_units_has_no_test(formula):
    model = fl.lm(formula, PANEL)
    found = {row["term"]: row for row in model.records()}
    assert found["arm[b]"]["p_value"] is None
    same_json(found["x"], fl.lm("y ~ x | unit", PANEL).records()[0])
    assert "(1 | unit)" in said(model)


def test_two_clusters_in_the_shell(run):
    status, printed, _ = run("fit", PANEL, "--cluster", "unit", "--cluster", "year", "y ~ x")
    assert (status, "clustered by unit and year (16 and 9 clusters, 8 df)" in printed) == (0, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cluster": ["unit", "year", "arm"]}, "one column or two"),
        ({"se": "cr1"}, "need cluster="),
        ({"se": "hac", "panel": "unit"}, "need order="),
        ({"se": "hac", "panel": "unit", "order": "year", "where": "year < 2005"}, "4 periods are too few"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm("y ~ x", PANEL, **options)


def test_rows_of_one_time_are_one_period_even_without_a_panel():
    for options in ({"lags": 2}, {"se": "hac"}):
        close(
            *(
                errors(fl.lm("y ~ x", PANEL, order="year", **options, **own))
                for own in ({}, {"panel": "unit"})
            )
        )


@pytest.mark.parametrize("options", [{"lags": 2}, {"se": "hac"}], ids=str)
def test_the_dummy_of_one_period_has_no_error(options):
    model = fl.lm("y ~ x + I(year == 2005) | unit", PANEL, order="year", panel="unit", **options)
    assert [error is None for error in errors(model)] == [False, True]


@pytest.mark.parametrize("se", ["cluster", "cr1"])
def test_one_treated_cluster_is_seen_beside_any_number_of_periods(se, monkeypatch):
    monkeypatch.setattr("fitline.numerics.absorb._MOST_FACTORED", 3)
    model = fl.lm("y ~ x + I(unit == 2 & year > 2004) | unit + year", PANEL, cluster="unit", se=se)
    assert [error is None for error in errors(model)] == [False, True]
