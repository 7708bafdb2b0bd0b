import numpy as np
import pytest
from support import SURVEY, R, close, column, said, same_values

import fitline as fl


def test_vcov():
    close(fl.lm("y ~ x * g", SURVEY, weights="w", se="hc3").vcov().matrix, R["vcov"])


def test_an_aliased_coefficient_has_no_covariance():
    model = fl.lm("y ~ x + I(2 * x) + z", SURVEY)
    close(np.sqrt(np.diag(model.vcov().matrix)), column(model.records(), "std_error"))
    with pytest.raises(fl.FitlineError, match="aliased"):
        model.estimate("x / z")


def test_the_delta_method():
    found = fl.lm("y ~ x + z + w", SURVEY, se="hc3").estimate("exp(x / 10) / z + sqrt(x)")
    same_values(found.to_dict(), R["delta"])


def test_a_linear_function_is_exact():
    model = fl.lm("y ~ log(x) + g", SURVEY, cluster="site")
    text = "(Intercept) + 2 * log(x) - abs(g[b])"
    expected = model.test(text.replace("abs", "")).restrictions[0]
    same_values(model.estimate(text).to_dict(), {key: expected[key] for key in list(expected)[1:]})


def test_a_ratio_whose_divisor_could_be_zero_is_flagged():
    model = fl.lm("y ~ x + w", SURVEY)
    assert model.records()[2]["p_value"] > 0.05
    assert "unreliable" in said(model.estimate("x / w"))
    assert "unreliable" not in said(model.estimate("w / x"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("xx / z", "no coefficient"),
        ("g / x", "single"),
        ("floor(x)", "smooth"),
        ("x > 1", "smooth"),
        ("2", "single"),
        ("log(z)", "undefined"),
        ("x /", "Cannot read"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm("y ~ x + z + g", SURVEY).estimate(text)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("params", "coef"), ("rsquared", "r_squared"), ("summary", "print"), ("fit", "already")],
)
def test_the_names_of_statsmodels_point_to_ours(theirs, ours):
    model = fl.lm("y ~ x", SURVEY)
    assert not hasattr(model, theirs)
    with pytest.raises(fl.FitlineError, match=ours):
        getattr(model, theirs)
