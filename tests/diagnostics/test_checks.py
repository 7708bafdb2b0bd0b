import runpy

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLES, ROOT, said, simulated, warned

import fitline as fl

CALIBRATION = runpy.run_path(str(ROOT / "benchmarks" / "calibration.py"))


def finding(model, check):
    return next(found for found in model.check().findings if found.check == check)


def test_sound_data_rarely_gets_a_warning():
    rates = [CALIBRATION["rates"](scenario, 60)[1] for scenario in CALIBRATION["SOUND"].values()]
    assert np.mean(rates) <= 0.05


@pytest.mark.parametrize("name", CALIBRATION["FLAWED"])
def test_a_flaw_is_named_and_its_echoes_are_not(name):
    found, strayed, _ = CALIBRATION["rates"](CALIBRATION["FLAWED"][name], 25)
    assert found >= 0.85
    assert strayed <= 0.25


@pytest.mark.parametrize(
    ("k", "checks", "rows"),
    [(1, [], []), (2, ["linearity"], []), (3, ["outliers"], [3]), (4, ["influence"], [8])],
)
def test_anscombes_quartet(k, checks, rows):
    model = fl.lm(f"y{k} ~ x{k}", EXAMPLES / "anscombe.csv")
    assert warned(model) == checks
    assert [row for found in model.check().warnings for row in found.rows] == rows
    assert "not proof" in said(model.check())


def test_a_flaw_too_small_to_matter_in_a_million_rows():
    data, rng = simulated(1_000_000), np.random.default_rng(1)
    data["y"] = data["x"] + 0.005 * data["x"] ** 2 + rng.standard_t(25, 1_000_000) * (1 + data["x"] / 100)
    model = fl.lm("y ~ x", data)
    assert warned(model) == []
    assert "seeded sample" in said(model.check())
    data = simulated(1_000_000)
    data["y"][765_431] = 1e6
    assert finding(fl.lm("y ~ x", data), "outliers").rows == [765_432]


def test_a_warning_names_the_row_and_what_it_does():
    frame = pd.DataFrame(simulated(40), index=[f"plot {k}" for k in range(1, 41)])
    frame.loc["plot 32", ["x", "y"]] = 25, 40
    message = finding(fl.lm("y ~ x", frame), "influence").message
    before, after = (fl.lm("y ~ x", rows).coef["x"] for rows in (frame, frame.drop("plot 32")))
    assert "32 (plot 32)" in message
    assert f"rises from {before:#.4g} to {after:#.4g}" in message


def test_a_fan_is_measured_by_robust_errors():
    data = simulated(300)
    data["y"] = data["x"] + data["z"] * data["x"] ** 2 / 10
    classical, robust = (fl.lm("y ~ x", data, se=se) for se in ("classical", "hc3"))
    ratio = robust.records()[1]["std_error"] / classical.records()[1]["std_error"]
    assert f" is {ratio - 1:.0%} larger" in finding(classical, "constant_variance").message
    assert finding(robust, "constant_variance").status == "ok"


def test_independence_follows_order_and_cluster():
    data, rng = simulated(200), np.random.default_rng(3)
    time = rng.permutation(200)
    data |= {"y": data["y"] + 3 * np.sin(time / 5), "time": time, "week": time // 7}
    alone = fl.lm("y ~ x", {name: data[name] for name in "yx"})
    assert "file order" in finding(alone, "independence").message and warned(alone) == []
    assert finding(fl.lm("y ~ x", data), "independence").blames == ["week"]
    assert warned(fl.lm("y ~ x", data, order="time")) == ["independence"]
    assert warned(fl.lm("y ~ x", data, cluster="week", se="classical")) == ["independence"]
    assert warned(fl.lm("y ~ x", data, cluster="week")) == []


def test_a_file_sorted_by_the_response_is_no_time_series():
    assert (
        finding(fl.lm("y ~ z", pd.DataFrame(simulated(200)).sort_values("y")), "independence").status
        == "skipped"
    )


def test_collinearity_is_between_predictors_and_not_within_a_polynomial():
    data = simulated(100)
    assert warned(fl.lm("y ~ x + twin + z + g", data | {"twin": data["x"] + data["w"] / 10})) == [
        "collinearity"
    ]
    assert warned(fl.lm("y ~ x * g + I(x^2) + I(x^3) + z", data)) == []


@pytest.mark.parametrize(("y", "words"), [([1, 3, 2, 5], "Too few rows"), (range(0, 40, 2), "perfect")])
def test_what_cannot_be_judged_is_skipped(y, words):
    found = finding(fl.lm("y ~ x", {"y": y, "x": range(len(y))}), "linearity")
    assert found.status == "skipped"
    assert words in found.message


def test_a_yes_no_response_is_told_so():
    data = simulated(100)
    assert "logistic" in finding(fl.lm("y ~ x", data | {"y": data["y"] > 42}), "response").message


def test_a_curve_does_not_explain_away_a_remote_wrong_row():
    data = simulated(200)
    data["y"] -= 0.15 * data["x"] ** 2
    data["x"][11], data["y"][11] = 30, 0
    assert finding(fl.lm("y ~ x + z + g", data), "influence").rows == [12]


def test_a_run_of_wild_rows_in_a_short_series():
    x = np.arange(24.0)
    y = x + np.random.default_rng(0).normal(size=24) + (x >= 14) * (x < 20) * 8 * x
    for method in ("ols", "robust"):
        findings = fl.lm("y ~ x", {"x": x, "y": y}, method=method).check().findings
        assert [row for found in findings for row in found.rows] == list(range(15, 21))


def test_a_panel_of_rising_series_is_not_sorted_by_the_response():
    rng, time = np.random.default_rng(0), np.tile(np.arange(10), 20)
    y = 5 * time + np.repeat(rng.normal(0, 3, 20), 10) + rng.normal(size=200)
    assert warned(fl.lm("y ~ time", {"y": y, "time": time})) == ["independence"]


@pytest.mark.parametrize(
    ("check", "plain", "remedy"),
    [
        ("independence", {}, {"se": "hac"}),
        ("independence", {"cluster": "block", "se": "classical"}, {"cluster": "block"}),
        ("constant_variance", {}, {"se": "hc3"}),
    ],
)
def test_a_warning_gives_the_error_that_its_remedy_would(check, plain, remedy):
    rng, block = np.random.default_rng(4), np.arange(72) // 9
    x = rng.normal(size=8)[block] + rng.normal(size=72) / 3
    noise = rng.normal(size=72) * (np.exp(x) if check == "constant_variance" else 0.5)
    data = {"x": x, "block": block, "y": x + noise + (check == "independence") * rng.normal(size=8)[block]}
    data = {name: data[name] for name in ("x", "y", remedy.get("cluster", "y"))}
    before, after = (fl.lm("y ~ x", data, **options) for options in (plain, remedy))
    ratio = after.records()[1]["std_error"] / before.records()[1]["std_error"]
    change = f"{100 * abs(ratio - 1):.0f}% {'larger' if ratio > 1 else 'smaller'}"
    assert f" is {change}" in finding(before, check).message


def survey(seed=0, n=400):
    rng = np.random.default_rng(seed)
    years = rng.integers(6, 18, n) * 1.0
    return {"y": 50 + 2 * years + rng.normal(0, 5, n), "years": years}


def test_codes_for_missing_come_before_any_remedy():
    data = survey()
    data["years"][:12] = [98, 99] * 6
    model = fl.lm("y ~ years", data)
    assert [f.blames for f in model.check().warnings if f.check == "coding"] == [["years"]]
    assert model.advise().command is None
    assert fl.lm("y ~ years", fl.read(data, missing_values={"years": [98, 99]})).check().ok


def test_a_year_of_two_digits_is_no_code_for_missing():
    data = survey()
    data["wave"] = np.tile([92.0, 95, 99, 99], 100)
    assert fl.lm("y ~ years + wave", data).check().ok


def test_a_mild_fan_warns_where_the_far_rows_that_decide_the_slope_are_the_wide_ones():
    rng = np.random.default_rng(1)
    x = rng.standard_t(4, 3000)
    data = {"x": x, "y": rng.normal(size=3000) * np.sqrt(1 + 0.25 * x**2)}
    plain, robust = (fl.lm("y ~ x", data, se=se) for se in ("classical", "hc3"))
    assert robust.records()[1]["std_error"] > 1.3 * plain.records()[1]["std_error"]
    [fan] = [f for f in plain.check().warnings if f.check == "constant_variance"]
    assert fan.size < 1.5 and plain.advise().model.se == "hc3"


def test_a_slight_curve_that_passes_into_a_treatment_effect_is_remarked_on():
    rng = np.random.default_rng(2)
    score = rng.uniform(-1, 1, 4000)
    data = {"score": score, "won": (score > 0) * 1.0, "y": 1.1 * score**3 + rng.normal(size=4000)}
    checks = fl.lm("y ~ won + score", data).check()
    assert checks.ok and any("moves the coefficient of won" in note for note in checks.notes)


def test_controls_and_then_cases_are_no_series():
    rng = np.random.default_rng(12)
    x = rng.normal(size=400)
    y = 0.3 * x + rng.normal(size=400)
    order = np.argsort(y > 0, kind="stable")
    assert fl.lm("y ~ x", {"y": y[order], "x": x[order]}).check().ok
