"""What no check condemns, but a reader is told to weigh."""

import numpy as np
import pytest
from scipy.special import expit

import fitline as fl


def remarks(model):
    return " ".join(note for note in model.check().notes if note.kind in ("caution", "coding"))


def test_a_confounder_that_turns_an_odds_ratio_round_is_named():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 1500)
    smokes = (rng.random(1500) < expit(2 - 0.045 * age)) * 1.0
    data = {
        "died": (rng.random(1500) < expit(0.12 * (age - 60) + 0.3 * smokes)) * 1.0,
        "x": smokes,
        "age": age,
    }
    crude, adjusted = (fl.glm(f"died ~ x{more}", data, family="binomial") for more in ("", " + age"))
    assert crude.records()[1]["statistic"] < -2 and adjusted.records()[1]["estimate"] > 0
    assert 'With "age" in the model' in remarks(crude)


def test_the_log_of_a_predictor_is_no_confounder_of_it():
    rng = np.random.default_rng(1)
    x = rng.lognormal(0, 1, 2000)
    data = {"y": 1.5 * np.log(x) - 0.2 * x + rng.normal(0, 3, 2000), "x": x, "lx": np.log(x)}
    assert "lx" not in remarks(fl.lm("y ~ x", data))


@pytest.mark.parametrize("form, is_said", [(np.log, True), (lambda x: x / 4, False)])
def test_a_log_that_fits_clearly_better_is_named_though_the_curve_is_slight(form, is_said):
    rng = np.random.default_rng(2)
    x = rng.uniform(1, 9, 4000)
    model = fl.lm("y ~ x", {"y": form(x) + rng.normal(size=4000), "x": x})
    assert model.check().ok and ("log(x) fits clearly better" in remarks(model)) == is_said


def test_sound_positive_responses_are_hardly_ever_told_that_a_log_is_better():
    rng, said = np.random.default_rng(3), 0
    for _ in range(100):
        x = rng.uniform(0, 10, 40)
        said += "log(y)" in remarks(fl.lm("y ~ x", {"y": 4 + x + rng.normal(size=40), "x": x}))
    assert said <= 1


def test_a_remote_row_that_decides_a_test_is_named_though_it_lies_near_the_line():
    rng = np.random.default_rng(4)
    x, e = np.append(np.linspace(-1.7, 1.7, 59), 6.0), rng.normal(size=60)
    e[:59] -= np.polyval(np.polyfit(x[:59], e[:59], 1), x[:59])
    y = np.append(0.2 * x[:59] + e[:59], 2.2)
    p = [fl.lm("y ~ x", {"x": x[:n], "y": y[:n]}).records()[1]["p_value"] for n in (60, 59)]
    assert p[0] < 0.05 < p[1] and "rests on row 60" in remarks(fl.lm("y ~ x", {"x": x, "y": y}))


def test_numbered_batches_may_be_categories():
    data = {"y": np.random.default_rng(5).normal(size=100), "batch": np.repeat(np.arange(1, 6), 20)}
    assert "factor(batch)" in remarks(fl.lm("y ~ batch", data))


def test_a_predictor_that_acts_only_through_a_slight_interaction_is_named():
    rng = np.random.default_rng(6)
    a, b = rng.normal(size=(2, 2000))
    model = fl.lm("y ~ a + b", {"y": b + 0.12 * a * b + rng.normal(size=2000), "a": a, "b": b})
    assert model.check().ok and model.records()[1]["p_value"] > 0.05 and "add a:b" in remarks(model)


def test_groups_that_share_a_predictor_are_named_before_their_likeness_is_proved():
    said = 0
    for seed in range(40):
        rng, group = np.random.default_rng(seed), np.repeat(np.arange(10), 4)
        x, e = rng.normal(size=(2, 10))[:, group]
        model = fl.lm(
            "y ~ x", {"y": x + 0.7 * e + rng.normal(size=40), "x": x, "g": [f"g{k}" for k in group]}
        )
        said += model.check().ok and "(1 | g)" in remarks(model)
    assert said >= 5


def test_what_robust_errors_say_without_a_row_is_what_a_refit_says():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x = np.append(rng.normal(size=59), 4.0)
        y = np.append(0.5 * x[:59] + rng.normal(size=59), -9.0)
        whole, rest = (fl.lm("y ~ x", {"x": x[:n], "y": y[:n]}, se="hc3") for n in (60, 59))
        [found] = [finding for finding in whole.check().warnings if finding.rows == [60]]
        assert ("becomes significant" in found.message) == (rest.records()[1]["p_value"] < 0.05)


def test_a_test_with_next_to_no_degrees_of_freedom_is_no_all_clear():
    data = {"y": np.random.default_rng(7).normal(size=25), "year": np.arange(1990, 2015)}
    assert "may well miss a real effect" in remarks(fl.lm("y ~ year", data, se="hac"))


def test_two_predictors_that_hide_each_other_are_named():
    rng = np.random.default_rng(9)
    shared, a, b, e = rng.normal(size=(4, 30))
    model = fl.lm("y ~ a + b", {"y": 0.8 * shared + e, "a": shared + 0.33 * a, "b": shared + 0.33 * b})
    assert min(row["p_value"] for row in model.records()[1:]) > 0.05 and model.check().ok
    assert "a and b overlap" in remarks(model)


def test_an_unused_exposure_is_named():
    rng = np.random.default_rng(10)
    size, x = rng.lognormal(2, 0.6, 200), rng.normal(size=200)
    data = {"y": rng.poisson(size * np.exp(0.2 * x)), "x": x, "size": size, "other": rng.lognormal(size=200)}
    assert "offset(log(size))" in remarks(fl.glm("y ~ x", data, family="negative_binomial"))


def test_changes_that_show_nothing_are_no_all_clear_until_lags_are_tried():
    steps = np.random.default_rng(11).normal(size=(2, 201))
    data = {"x": steps[0, 1:].cumsum(), "y": (steps[0, :-1] + steps[1, 1:]).cumsum()}
    assert "lag()" in remarks(fl.lm("diff(y) ~ diff(x)", data))
    assert "lag()" not in remarks(fl.lm("diff(y) ~ diff(x) + lag(diff(x))", data))
