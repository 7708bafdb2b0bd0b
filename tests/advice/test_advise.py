import json
import shlex

import numpy as np
import polars as pl
import pytest
from support import EXAMPLES, TREES, simulated, warned

import fitline as fl

DATA = simulated(300)
X, NOISE = DATA["x"], np.random.default_rng(9).normal(size=300)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (np.exp(0.4 * X + 0.3 * NOISE), {"formula": "log(y) ~ x"}),
        (X**2.5 * np.exp(0.2 * NOISE), {"formula": "log(y) ~ log(x)"}),
        ((2 + X + 0.4 * NOISE) ** 2, {"formula": "sqrt(y) ~ x"}),
        (1 / (1 + X / 2 + 0.15 * NOISE), {"formula": "I(1/y) ~ x"}),
        (5 * np.log(X) - 6 + NOISE / 2, {"formula": "y ~ log(x)"}),
        ((X - 6) ** 2 - 9 + NOISE, {"formula": "y ~ x + I(x^2)"}),
        (X - 5 + NOISE * X / 2, {"formula": "y ~ x", "se": "hc3"}),
        (X - 5 + NOISE + 12 * (np.arange(300) % 40 == 0), {"formula": "y ~ x", "method": "robust"}),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else str(value),
)
def test_the_planted_remedy_is_found(y, expected):
    model = fl.lm("y ~ x", {"y": y, "x": X})
    before, better = model.to_dict(), model.advise().model
    assert better.to_dict().items() >= expected.items()
    assert (warned(better), better.n, model.to_dict()) == ([], 300, before)


def test_trees_want_logs():
    assert fl.lm("Volume ~ Girth", TREES).advise().model.formula == "log(Volume) ~ log(Girth)"


def test_a_sound_model_is_left_alone():
    model = fl.lm("y ~ x + z + g", DATA)
    assert model.advise().model is model


def test_it_says_when_there_is_no_relation_or_no_remedy():
    assert "no linear relation" in fl.lm("y ~ x", {"y": NOISE, "x": X}).advise().message
    clumped = X - 9 + 3 * np.sign(NOISE) + NOISE / 9
    assert "Keep the model" in fl.lm("y ~ x", {"y": clumped, "x": X}).advise().message


def test_one_bent_predictor_among_dozens():
    others = {f"v{j}": values for j, values in enumerate(np.random.default_rng(1).uniform(1, 5, (40, 300)))}
    model = fl.lm("y ~ .", {"y": sum(others.values()) + 8 * np.log(X) + NOISE, "x": X} | others)
    assert model.advise().rows[0]["changes"] == ["the log of x"]


def test_the_recommended_command_runs_and_keeps_the_users_terms_and_options(tmp_path, run):
    y = np.exp(0.4 * X + (DATA["g"] == "b") + 0.3 * NOISE / np.sqrt(DATA["w"]))
    frame = pl.DataFrame({"it's $y": y, "x": X, "g": DATA["g"], "w": DATA["w"]})
    frame.write_csv(path := tmp_path / "my data.csv")
    output = run("fit", path, "`it's $y` ~ x + g", "--weights", "w", "--levels", "g=c,b,a")[1]
    status, output, _ = run(
        *shlex.split(next(line for line in output.splitlines() if "fitline fit" in line))[1:], "--json"
    )
    found = json.loads(output)
    assert (status, found["formula"], found["reference_levels"]) == (0, "log(`it's $y`) ~ x + g", {"g": "c"})
    assert "Weighted by w" in " ".join(found["notes"])


def test_group_codes_become_a_factor():
    code = np.arange(300) % 4 + 1
    model = fl.lm("y ~ x + code", {"y": X + np.array([0, 0, 3, -1, 4])[code] + NOISE, "x": X, "code": code})
    assert model.advise().model.formula == "y ~ x + factor(code)"


@pytest.mark.parametrize("option", ["weights", "cluster", "order"])
def test_options_are_kept(option):
    data = {"y": 5 * np.log(X) - 6 + NOISE / 2, "x": X, "w": 1000 + np.arange(300) // 3}
    assert fl.lm("y ~ x", data, **{option: "w"}).advise().command.endswith(f"data, {option}='w')")


def test_a_formula_that_removes_a_column():
    model = fl.lm("y ~ . - id", {"id": range(300), "y": X - 5 + NOISE * X / 2, "x": X})
    assert model.advise().command == "fitline.lm('y ~ . - id', data, se='hc3')"


def test_the_mean_error_is_weighted_and_on_rows_held_out():
    data = simulated(60)
    model = fl.lm("y ~ x + z + g", data, weights="w")
    [current] = (row for row in model.advise().rows if row["current"])
    own = model.influence()
    fitted, left_out = (
        np.average(np.abs(own["residual"] / k), weights=data["w"]) for k in (1, 1 - own["leverage"])
    )
    assert fitted < left_out < current["mean_error"] < 1.2 * left_out  # a fifth is left out, and not one row


def test_a_response_of_narrow_range_keeps_its_scale():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 300)
    advice = fl.lm("y ~ x", {"x": x, "y": 1 / (1 - 0.3 * x + rng.normal(0, 0.002, 300))}).advise()
    assert advice.model.formula.startswith("y ~") and advice.model.formula != "y ~ x"


def test_a_log_that_the_user_wrote_can_get_a_square():
    rng = np.random.default_rng(0)
    x = np.exp(rng.normal(size=200)) * 9 - 2
    data = {"x": x, "y": (np.log(x + 2) - 2) ** 2 + rng.normal(0, 0.3, 200)}
    assert fl.lm("y ~ log(x + 2)", data).advise().model.formula == "y ~ log(x + 2) + I(log(x + 2)^2)"


def test_ages_with_a_steady_effect_are_no_codes():
    age = np.repeat([3.0, 5, 10, 15, 20, 25], 14)
    y = 60 * (1 - np.exp(-age / 14)) + np.random.default_rng(0).normal(0, 0.3, len(age))
    assert "coding" not in [
        finding.check for finding in fl.lm("y ~ age", {"age": age, "y": y}).check().warnings
    ]


@pytest.mark.parametrize("seed", [0, 1, 2, 4])
def test_a_curve_under_skewed_errors(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, 150)
    model = fl.lm("y ~ x", {"x": x, "y": np.exp(1.2 * x**2 + rng.normal(0, 1.0, 150))})
    assert model.advise().model.formula == "log(y) ~ x + I(x^2)"


def test_a_reciprocal_response_has_to_straighten_the_line_by_itself():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(1, 9, (2, 300))

    def advised(rate):
        data = {"x": x, "z": z, "y": 1 / (rate + rng.normal(0, 0.1, 300))}
        return fl.lm("y ~ x + z", data).advise().model.formula

    assert advised(1 + x) == "I(1/y) ~ x + z"
    assert advised(1 + x + 3 * np.log(z)) != "I(1/y) ~ x + log(z)"


def test_a_few_large_whole_numbers_are_not_taken_for_counts():
    data = {"x": np.arange(10.0), "y": [3, 1, 9, 6, 22, 17, 26, 14, 33, 29]}
    assert fl.lm("y ~ x", data).advise().model.to_dict().get("family") is None
    assert not any(finding.blames for finding in fl.lm("y ~ x", data).check().warnings)


def test_the_wide_end_of_a_small_calibration_is_no_set_of_outliers():
    model = fl.lm("signal ~ conc", EXAMPLES / "standards.csv")
    assert [finding.check for finding in model.check().warnings] == ["constant_variance"]
    assert "1/conc^2" in model.advise().command


def test_a_curve_among_thousands_of_rows_is_mended_once_it_warns():
    rng = np.random.default_rng(5)
    x, z = rng.uniform(-2, 2, (2, 4000))
    model = fl.lm("y ~ x + z", {"x": x, "z": z, "y": x + z + 0.2 * x**2 + rng.normal(size=4000)})
    assert warned(model) == ["linearity"]
    assert model.advise().model.formula == "y ~ x + z + I(x^2)"


def test_a_parabola_in_the_logs_needs_no_spline():
    log = np.log(X * 10) * 3 - 8
    data = {"x": np.exp(log), "y": np.exp(log + 0.15 * log**2 + 0.2 * NOISE)}
    assert fl.lm("y ~ x", data).advise().model.formula == "log(y) ~ log(x) + I(log(x)^2)"


def test_the_log_of_doses_is_shifted_by_the_least_of_them():
    dose = np.repeat([0, 0.01, 0.03, 0.1, 0.3, 1, 3], 6)
    data = {"dose": dose, "y": -np.log(dose + 0.01) - 2 + 0.3 * NOISE[:42]}
    assert fl.lm("y ~ dose", data).advise().model.formula == "y ~ log(dose + 0.01)"


def test_the_steep_end_of_a_curve_is_no_set_of_outliers():
    x = np.linspace(0, 50, 100)
    assert "linearity" in warned(fl.lm("y ~ x", {"x": x, "y": 20 * np.exp(-x / 4) + NOISE[:100]}))


def test_a_few_wild_rows_that_change_nothing_get_no_robust_fit():
    rng = np.random.default_rng(6)
    x, e = rng.normal(size=(2, 1000))
    e[[10, 500, 900]] = 6.5, -6.5, 6
    model = fl.lm("y ~ x", {"x": x, "y": x + e})
    assert warned(model) == ["outliers"]
    assert model.check().verdict.startswith("The estimates stand")
    assert model.advise().command is None


def test_an_interaction_short_of_proof_gets_a_remark_which_sound_data_seldom_does():
    def remarked(seed, size):
        rng, g = np.random.default_rng(seed), np.arange(40) % 2
        x = rng.normal(size=40)
        checks = fl.lm("y ~ x + g", {"x": x, "g": g, "y": x + size * x * g + rng.normal(size=40)}).check()
        return checks.ok and any("add x:g" in note for note in checks.notes)

    assert sum(remarked(seed, 0.9) for seed in range(50)) >= 10
    assert sum(remarked(seed, 0.0) for seed in range(100)) <= 5


@pytest.mark.parametrize("curve", ["ns(x, 1)", "ns(x, 3)", "bs(x, 4)", "poly(x, 2)"])
@pytest.mark.parametrize(
    "x", [np.arange(200.0), np.random.default_rng(1).uniform(0, 9, 200)], ids=["time", "amount"]
)
def test_a_lone_curve_with_serial_errors_gets_advice(curve, x):
    model = fl.lm(f"y ~ {curve}", {"y": np.random.default_rng(0).normal(size=200).cumsum(), "x": x})
    assert "independence" in [finding.check for finding in model.check().warnings]
    assert curve in model.advise().model.formula
