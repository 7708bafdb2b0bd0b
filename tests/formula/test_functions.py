"""The functions of expressions, against R, and the spellings of other tools."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SURVEY, R, close, column, same_fit

import fitline as fl
from fitline.formula.functions import FUNCTIONS

FRAME = pd.read_csv(SURVEY)
NEW = {"x": [-2, 1.5, 5, 13], "z": [4, 5, 6, 7], "dose": [1, 2, 3, 4], "g": list("abca"), "w": [1, 2, 3, 4]}
NEW |= {"m": [None, 4, 5, 6], "site": [1, 3, 9, 12]}


def computed(text, **columns):
    return fl.read(columns, define={"result": text}).to_polars()["result"].to_list()


@pytest.mark.parametrize("formula", R["functions"])
def test_against_r(formula, tmp_path):
    model, expected = fl.lm(formula, SURVEY), R["functions"][formula]
    assert model.n == expected["n"]
    close(list(model.coef.values()), expected["estimate"], 1e-8)
    for level in expected["levels"][1:] if "*" not in formula.replace("x * 1000", "") else ():
        assert any(name.endswith(f"[{level}]") for name in model.coef)
    model.save(tmp_path / "model.json")
    for kept in (model, fl.load(tmp_path / "model.json")):
        assert kept.to_dict() == model.to_dict()
        if expected["predicted"]:
            close(kept.predict(NEW)["fit"], expected["predicted"], 1e-8)


def test_summaries_of_a_column():
    formula = "y ~ I((m - mean(m, na.rm = TRUE)) / sd(m)) + I(x > median(x)) + I((z - min(z)) / max(z))"
    model = fl.lm(formula, SURVEY)
    close(list(model.coef.values()), R["summaries"])
    close(model.predict(FRAME[:2])["fit"], model.fitted[:2])


def test_even_breaks_are_kept_for_prediction():
    model = fl.lm("y ~ cut(x, 4)", FRAME)
    close(model.predict(FRAME[:3])["fit"], model.fitted[:3])


def test_rounding():
    tenths, hundredths = [0.15, 0.25, 0.35, 0.45, 0.55, 0.65], [-2.675, 1.005]
    assert computed("round(x, 1)", x=tenths) + computed("round(x, 2)", x=hundredths) == R["rounded"]


def test_a_gap_decides_nothing_that_the_other_side_settles():
    a, b = [1, 1, 1, 0, 0, None], [1, 0, None, 0, None, None]
    assert computed("a == 1 & b == 1", a=a, b=b) == [True, False, None, False, False, None]
    assert computed("a == 1 | b == 1", a=a, b=b) == [True, True, True, False, None, None]
    assert computed("!(b %in% c(0))", b=b) == [True, False, True, False, True, True]
    assert computed("b %in% c(0, NA)", b=b) == [False, True, True, True, True, True]


def test_scores():
    items = {"a": [1, None, None], "b": [2, 3, None], "c": [6, 4, 5]}
    assert computed("row_mean(a, b, c)", **items) == [3, None, None]
    assert computed("row_mean(a, b, c, min = 2)", **items) == [3, 3.5, None]
    assert computed("row_sum(a, 6 - b, c, min = 1)", **items) == [11, 7, 5]


def test_only_the_branch_taken_must_be_defined():
    nested = "ifelse(a < 0, NA, ifelse(b > 0, log(a), b))"
    assert computed(nested, a=[-1, math.e, 0], b=[1, 1, -2]) == [None, 1, -2]
    with pytest.raises(fl.FitlineError, match="undefined at row 3"):
        computed(nested, a=[-1, math.e, 0], b=[1, 1, 2])


def test_dates_and_ordered_levels():
    days = pd.to_datetime(["1969-12-31 23:00", "2024-02-29 00:00", None])
    assert computed("100 * year(d) + month(d)", d=days) == [196912, 202402, None]
    data = fl.read({"q": ["often", "never"]}, levels={"q": ["never", "rarely", "often"]})
    assert fl.read(data, define={"q": "as.numeric(q)"}).to_polars()["q"].to_list() == [3, 1]


def test_levels_that_were_declared_apart_compare_apart():
    data = fl.read({"g": ["b", "B", "b"]}, levels={"g": ["b", "B"]}, where="g == 'B'")
    assert data.to_polars().height == 1


def test_a_column_comes_before_a_constant():
    assert computed("2 * pi", pi=[1.5]) == [3]
    assert computed("2 * pi", PI=[1.5]) == [3]
    close(computed("cos(pi * PI)", PI=[1]), [-1])
    assert computed("ifelse(Na > 1, Na, NA)", Na=[1, 2]) == [None, 2]


@pytest.mark.parametrize(
    ("response", "undo"),
    [("logit(y / 50)", lambda z: 50 / (1 + np.exp(-z))), ("asinh(y)", np.sinh), ("log1p(y)", np.expm1)],
)
def test_a_response_is_undone_and_its_jacobian_counted(response, undo):
    model = fl.lm(f"{response} ~ x", FRAME)
    close(model.predict()["fit"], undo(model.fitted))
    values = model.fitted + model.residuals
    jacobian = -np.log((undo(values + 1e-6) - undo(values - 1e-6)) / 2e-6).sum()
    row = fl.compare(fl.lm("y ~ x", FRAME), model).records()[1]
    close([row["aic"], row["bic"]], [model.aic - 2 * jacobian, model.bic - 2 * jacobian], 1e-7)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (
            "np.log(y) ~ np.sqrt(x) + np.power(z + 1, 2) + np.square(w)",
            "log(y) ~ sqrt(x) + I((z + 1)^2) + I(w^2)",
        ),
        ("y ~ C(dose) + C(g, Treatment)", "y ~ factor(dose) + factor(g)"),
        ("y ~ C(g, Treatment(reference='b'))", "y ~ relevel(factor(g), 'b')"),
        ('Q("y") ~ I(x ** 2) + np.maximum(z, 5)', "y ~ I(x^2) + pmax(z, 5)"),
        (
            "y ~ bs(x, knots=(3, 6), degree=2, include_intercept=False)",
            "y ~ bs(x, knots = c(3, 6), degree = 2, intercept = FALSE)",
        ),
        ("y ~ splines::ns(x, knots=[3, 6])", "y ~ ns(x, knots = c(3, 6))"),
        ("y ~ np.where(x > 5, np.sin(np.pi * x), 0)", "y ~ ifelse(x > 5, sin(pi * x), 0)"),
    ],
)
def test_pasted_spellings(theirs, ours):
    same_fit(fl.lm(theirs, FRAME), fl.lm(ours, FRAME))


def test_standardize_divides_by_n():
    close(computed("standardize(x)", x=FRAME["x"]), (FRAME["x"] - FRAME["x"].mean()) / FRAME["x"].std(ddof=0))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ cr(x, df=4)", r"ns\(x, df = 4\)"),
        ("y ~ x.shift(1)", r"lag\(x, 1\)"),
        ("y ~ C(g, Sum)", "type=3"),
        ("d$y ~ d$x", "on its own"),
        ("y ~ mean(x, z)", "row_mean"),
        ("y ~ I(m == NA)", r"is\.na"),
        ("y ~ ifelse(x > 1, 2)", "a test and two values"),
        ("y ~ ifelse(x > 5, 'far', z)", "text in some rows"),
        ("y ~ year(x)", "dates"),
        ("y ~ ns(x, df = 0)", "whole number from 1"),
        ("y ~ ns(x, knots = 20)", "between"),
        ("y ~ ns(x, knots = 'a')", "must be numbers"),
        ("y ~ ns(as.numeric(x > 9), 3)", "every knot"),
        ("y ~ log(ns(x, 3))", "term of its own"),
        ("y ~ cut(x, c(1, 1, 5))", "must all differ"),
        ("y ~ cut(x, 3, labels = c('a', 'b'))", "3 different labels"),
        ("y ~ row_mean(x, z, min = 3)", "from 1 to 2"),
        ("y ~ I(g == 'd')", "no level"),
        ("y ~ I(x %in% 1:1e9)", "limit"),
        ("logit(y) ~ x", "below 1"),
    ],
)
def test_refusals(formula, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm(formula, FRAME)


def test_names_without_backticks():
    names = {
        "y": "Body Mass (g)",
        "x": "bill length",
        "z": "bill length 2",
        "w": "2020 income",
        "g": "site/kind",
    }
    bare = "log(Body Mass (g)) ~ bill length * site/kind + I(bill  length 2^2) + 2020 income"
    model = fl.lm(bare, FRAME.rename(columns=names), where="Bill Length > 2", weights="1 / 2020 income")
    expected = fl.lm("log(y) ~ x * g + I(z^2) + w", FRAME, where="x > 2", weights="1 / w")
    close(list(model.coef.values()), list(expected.coef.values()))


def test_a_name_that_is_also_an_expression_needs_its_backticks():
    frame = FRAME.assign(**{"x + z": FRAME["w"], "my y": FRAME["y"]})
    assert list(fl.lm("my y ~ x + z", frame).coef) == ["(Intercept)", "x", "z"]
    assert list(fl.lm("my y ~ `x + z`", frame).coef) == ["(Intercept)", "x + z"]
    with pytest.raises(fl.FitlineError, match='Did you mean "my y"'):
        fl.lm("mi y ~ x", frame)


def test_a_spline_is_one_term():
    model = fl.lm("y ~ ns(x, 3) + z", FRAME)
    test = fl.compare(fl.lm("y ~ z", FRAME), model).records()[1]
    assert column(model.anova().records(), "term") == ["ns(x, 3)", "z", "Residuals"]
    close(model.anova().records()[0]["statistic"], test["statistic"])
    assert f"ns(x, 3) is one term: F(3, 85) = {test['statistic']:.2f}" in str(model)
    assert [axes.get_xlabel() for axes in model.plot("added-variable").axes] == ["x", "z | others"]
    assert [label.get_text() for label in model.plot("coefficients").axes[0].get_yticklabels()] == ["z"]
    ends = model.predict({"x": [5 - 1e-4, 5 + 1e-4], "z": [0, 0]})["fit"]
    close(model.slopes("x", at={"x": 5}).records()[0]["estimate"], (ends[1] - ends[0]) / 2e-4, 1e-6)


LEAVES = [
    "x",
    "m",
    "g",
    "dose",
    "day",
    "0",
    "2",
    "-1",
    "NA",
    "TRUE",
    "Inf",
    "'a'",
    "c(1, 3)",
    "c('a', 'b')",
    "1:3",
    ".",
]
SIGNS = ["+", "/", "^", "%%", "==", "<", "&", "|", "%in%", ":"]


def combined(parts):
    call = st.tuples(st.sampled_from(sorted(FUNCTIONS)), st.lists(parts, min_size=1, max_size=3))
    return st.one_of(
        call.map(lambda found: f"{found[0]}({', '.join(found[1])})"),
        st.tuples(parts, st.sampled_from(SIGNS), parts).map(lambda found: "({} {} {})".format(*found)),
        parts.map("!{}".format),
    )


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.recursive(st.sampled_from(LEAVES), combined, max_leaves=5))
def test_any_expression_works_or_raises_fitline_error(tmp_path_factory, text):
    frame = FRAME[["y", "x", "m", "g", "dose"]].assign(day=pd.date_range("2020-01-01", periods=90))
    path = tmp_path_factory.getbasetemp() / "any.json"
    with suppress(fl.FitlineError):
        assert fl.read(frame, define={"new": text}).to_polars().height == 90
    with suppress(fl.FitlineError):
        assert 0 < fl.read(frame, where=text).to_polars().height <= 90
    try:
        model = fl.lm(f"y ~ {text}", frame)
    except fl.FitlineError:
        return
    model.save(path)
    assert fl.load(path).to_dict() == model.to_dict()
    assert fl.load(path).predict(frame).equals(model.predict())


def test_standardising_leaves_a_spline_its_knots():
    model = fl.lm("m ~ ns(x, 3) + z", FRAME)
    close(*(column(rows[1:], "statistic") for rows in (model.standardized().rows, model.records())))
