import numpy as np
import polars as pl
import pytest
from support import GROUPS, PANEL, close, column, said, same_columns, same_json, same_values

import fitline as fl

FRAME = pl.read_csv(PANEL)
CASES = [(formula, {}, expected) for formula, expected in GROUPS["mixed"].items()]
CASES.append(("y ~ x + kind + (1 | unit)", {"weights": "w", "method": "ml"}, GROUPS["weighted_ml"]))


@pytest.mark.parametrize(("formula", "options", "expected"), CASES, ids=[case[0] for case in CASES])
def test_against_lme4(formula, options, expected):
    model = fl.lm(formula, PANEL, **options)
    same_columns(model.records(), expected["coefficients"], 1e-5)
    same_values(model.to_dict(), expected["model"])
    close(column(model.to_dict()["random"], "sd"), expected["sd"], 1e-6)
    same_values(model.anova().rows[1], expected["kind"], 1e-5)
    close(column(model.random_effects().rows, "estimate"), expected["effects"], 1e-5)
    same_columns(model.influence().to_dicts(), {key: expected[key] for key in ("fitted", "leverage")}, 1e-5)


def test_fixed_terms_are_compared_by_ml(tmp_path):
    for k, formula in enumerate(["y ~ x + (1 | unit)", "y ~ x + kind + (1 | unit)"]):
        fl.lm(formula, PANEL).save(tmp_path / f"{k}.json")
    same_columns(fl.compare(*(fl.load(tmp_path / f"{k}.json") for k in range(2))).rows, GROUPS["ratio"], 1e-6)
    other = fl.compare(fl.lm("y ~ x + (1 | year)", PANEL), fl.load(tmp_path / "1.json"))
    assert other.rows[1]["p_value"] is None


@pytest.mark.parametrize("between", [0.7, 1e3, 1e7])
def test_a_balanced_design_has_the_analysis_of_variance_in_closed_form(between):
    rng = np.random.default_rng(0)
    y = between * rng.normal(size=(12, 1)) + rng.normal(size=(12, 6))
    model = fl.lm("y ~ 1 + (1 | g)", {"y": y.ravel(), "g": np.repeat(np.arange(12), 6)})
    within, of_means = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var(ddof=1)
    close(column(model.to_dict()["random"], "sd"), np.sqrt([of_means - within / 6, within]), 1e-7)
    same_values(model.records()[0], {"std_error": np.sqrt(of_means / 12), "df": 11}, 1e-6)


def test_no_variance_between_groups_is_the_plain_fit_and_is_said():
    data = FRAME.with_columns(pl.col("y", "x") - pl.col("y", "x").mean().over("unit"))
    model = fl.lm("y ~ x + (1 | unit)", data)
    same_json(model.records()[1:], [fl.lm("y ~ x", data).records()[1] | {"df": len(data) - 2.0}])
    assert model.to_dict()["icc"] == 0
    assert "estimated at zero" in said(model)


def test_the_units_of_a_random_slope_do_not_matter():
    far = FRAME.with_columns(x=pl.col("x") * 1000 + 1e7, y=pl.col("y") / 1e6)
    near, other = (fl.lm("y ~ x + (1 + x | unit)", data).records()[1] for data in (FRAME, far))
    same_values(other, {key: near[key] for key in ("statistic", "df")}, 1e-6)


def test_predictions_for_known_new_and_absent_groups():
    model = fl.lm("y ~ x + (1 | unit)", PANEL)
    found, absent = model.predict({"x": [20] * 3, "unit": [1, 99, None]}), model.predict({"x": [20]})
    line = model.coef["(Intercept)"] + 20 * model.coef["x"]
    close(found["fit"], [line + model.random_effects().rows[0]["estimate"], line, line])
    close(found[1:].to_numpy(), absent[[0, 0]].to_numpy())
    assert not found["extrapolated"].any()
    assert found["new_group"].to_list() == [False, True, True]


def test_prediction_intervals_cover_known_and_new_groups():
    rng, inside = np.random.default_rng(1), []
    for _ in range(40):
        g, x = np.tile(np.arange(60), 8), rng.normal(size=480)
        y = x + 2 * rng.normal(size=60)[g] + rng.normal(size=60)[g] * x + rng.normal(size=480)
        data = pl.DataFrame({"g": g, "x": x, "y": y})
        limits = fl.lm("y ~ x + (x | g)", data[:420].filter(pl.col("g") < 30)).predict(data[420:])
        inside.append((limits["lower"].to_numpy() < y[420:]) & (y[420:] < limits["upper"].to_numpy()))
    close(np.reshape(inside, (40, 2, 30)).mean(axis=(0, 2)), [0.95, 0.95], atol=0.02)


def test_it_is_printed_tabled_and_listed_in_the_shell(run):
    status, printed, _ = run("fit", PANEL, "y ~ x + (1 + x | unit)")
    assert status == 0
    assert "by REML" in printed
    assert "with (Intercept)" in printed
    assert "Random effects of unit" in run("random-effects", PANEL, "y ~ x + (1 | unit)")[1]
    models = fl.lm("y ~ x | unit", PANEL), fl.lm("y ~ x + (1 | unit)", PANEL)
    cells = {row[0]: row[1:] for row in fl.table(*models).cells}
    assert (cells["Unit effects"], cells["Groups: unit"]) == (["Yes", "No"], ["16", "16"])
    assert [bool(cell) for key in ("Intercept", "Within R²", "ICC") for cell in cells[key]] == [
        0,
        1,
        1,
        0,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | unit) + (1 | year)", {}, "nested and crossed"),
        ("y ~ x + (1 | region/unit)", {}, "nested and crossed"),
        ("y ~ x + (1 | unit:year)", {}, "identifies rows"),
        ("y ~ x + factor(unit) + (1 | unit)", {}, "nothing is left to be random"),
        ("y ~ arm + (1 + arm | unit)", {}, "never changes within"),
        ("y ~ x + (1 | unit) + (x | unit)", {}, "twice"),
        ("I(unit^2) ~ x + (1 | unit)", {}, "never changes"),
        ("y ~ x + (1 | unit)", {"cluster": "unit"}, "model the errors themselves"),
        ("y ~ x + (1 | unit)", {"where": "unit == 1"}, "two groups"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm(formula, PANEL, **options)
