import math

import pytest
from support import SURVEY, simulated

import fitline as fl

SMALL = {"y": [1, 3, 2, 5, 4], "x": [1, 2, 3, 4, 5], "g": list("ababa")}
MANY = {f"v{j}": [1.0, 2.0] for j in range(30)}


@pytest.mark.parametrize(
    ("formula", "change", "options", "words"),
    [
        ("y ~ weigth", {"weight": SMALL["x"]}, {}, 'Did you mean "weight"'),
        ("y ~ x", {"x": [1, 2, math.inf, 4, 5]}, {}, '"x" has an infinite value at row 3'),
        ("y ~ log(x)", {"x": [1, None, 3, 0, 5]}, {}, 'row 4, where "x" is 0'),
        ("y ~ I(1/x)", {"x": [1, 0, 3, 2, 5]}, {}, "row 2"),
        ("y ~ I(x > 2)", {"x": [1, 2, math.inf, 4, 5]}, {}, "infinite value at row 3"),
        ("y ~ x", {"w": [1, 1, -1, 1, 1]}, {"weights": "w"}, "negative, but row 3"),
        ("y ~ x", {"x": [None] * 5}, {}, "No rows are left"),
        ("y ~ x", {"x": [1, None, 3, 4, 5]}, {"missing": "error"}, "missing value at row 2"),
        ("I(y * 1e200) ~ I(x / 1e200)", {}, {}, "too large or too small"),
        ("g ~ x", {}, {}, '"g" holds text'),
        ("y ~ g", {"g": ["a"] * 5}, {}, "only the level"),
        ("y ~ x", {"x": [1, 2]}, {}, "differ in length"),
        ("y ~ relevel(g, 'z')", {}, {}, "no level"),
        ("y ~ poly(x, 5)", {}, {}, "Lower the degree"),
        ("y ~ x", {}, {"se": "hc9"}, "Choose from"),
        ("y ~ x", {}, {"se": "cluster"}, "need cluster="),
        ("y ~ x", {}, {"se": "hc1", "lags": 2}, "lags applies only"),
        ("y ~ x", {}, {"lags": 5}, "fewer than the 5 rows"),
        ("y ~ x", {}, {"level": 95}, "between 0 and 1"),
        ("y ~ x", {}, {"method": "robust", "se": "hc3"}, "of its own"),
    ],
)
def test_bad_input_names_its_cause(formula, change, options, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm(formula, SMALL | change, **options)


def test_an_identifier_is_refused_as_a_factor():
    for n, words in ((100, "identifies rows"), (50_000, "limit of 5,000 columns")):
        with pytest.raises(fl.FitlineError, match=words):
            fl.lm("y ~ id", simulated(n) | {"id": [f"case {k}" for k in range(n)]})


def test_an_explosive_formula_is_refused():
    with pytest.raises(fl.FitlineError, match="limit of 5,000 columns"):
        fl.lm("v0 ~ .^20", MANY)


def test_type_three_with_an_empty_cell_is_refused():
    with pytest.raises(fl.FitlineError, match="undefined"):
        fl.lm("y ~ g * e", SURVEY).anova(3)


@pytest.mark.parametrize(
    ("hypothesis", "words"),
    [
        ("q = 0", "no coefficient"),
        ("x * z = 0", "linear"),
        ("x = 0, x = 1", "contradict"),
        ("", "Cannot read"),
    ],
)
def test_bad_hypotheses(hypothesis, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm("y ~ x + z", SURVEY).test(hypothesis)


@pytest.mark.parametrize("method", ["anova", "influence", "vif", "tests", "boxcox"])
def test_least_squares_results_are_refused_for_a_robust_fit(method):
    with pytest.raises(fl.FitlineError, match="does not apply to a robust fit"):
        getattr(fl.lm("y ~ x", simulated(30), method="robust"), method)()
