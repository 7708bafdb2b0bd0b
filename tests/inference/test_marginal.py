from datetime import date, timedelta

import pandas as pd
import pytest
from support import SURVEY, close, column, said

import fitline as fl

FRAME = pd.read_csv(SURVEY)


@pytest.mark.parametrize(
    "formula",
    ["y ~ relevel(g, 'a') + g:x + h", "y ~ g + I(g == 'b'):x + h", "y ~ g + h + x + I(x * (h == 'yes'))"],
)
def test_means_are_average_predictions_however_a_factor_is_spelt(formula):
    model = fl.lm(formula, SURVEY)
    cells = model.predict({"g": list("aabbcc"), "h": ["no", "yes"] * 3, "x": FRAME["x"].mean()})["fit"]
    close(column(model.means("g").rows, "estimate"), cells.to_numpy().reshape(3, 2).mean(axis=1))


def test_a_nested_factor_is_averaged_over_the_levels_that_occur():
    model, cells = fl.lm("y ~ g / nest", SURVEY), FRAME.groupby(["g", "nest"])["y"].mean()
    close(column(model.means("g").rows, "estimate"), cells.groupby("g").mean())
    close(column(model.means("nest").rows, "estimate"), cells)


def test_a_threshold_follows_its_column_and_has_no_slope_at_the_step():
    model = fl.lm("y ~ x + I(x > 5)", SURVEY)
    close(column(model.slopes("x", at={"x": [2, 8]}).rows, "estimate"), [model.coef["x"]] * 2)
    with pytest.raises(fl.FitlineError, match="steps or bends at x = 5"):
        model.slopes("x", at={"x": 5})
    stepped = fl.lm("y ~ h + I(x > 5)", SURVEY)
    expected = stepped.predict({"h": ["no", "yes"] * 2, "x": [2, 2, 8, 8]})["fit"]
    close(column(stepped.means("h", at={"x": [2, 8]}).rows, "estimate"), expected)


def test_the_slope_of_a_curve_is_its_derivative():
    model = fl.lm("y ~ log(x) + I(x^2)", SURVEY)
    _, a, b = model.coef.values()
    close(
        column(model.slopes("x", at={"x": [0.001, 4]}).rows, "estimate"), [1000 * a + b / 500, a / 4 + 8 * b]
    )


def test_means_at_a_date():
    model = fl.lm("y ~ h + day", FRAME.assign(day=[date(2020, 1, 1) + timedelta(k) for k in FRAME["time"]]))
    expected = model.predict({"h": ["no", "yes"], "day": "2020-02-05"})["fit"]
    close(column(model.means("h", at={"day": "2020-02-05"}).rows, "estimate"), expected)
    assert "day = 2020-02-15" in said(model.means("h"))


@pytest.mark.parametrize("formula", ["y ~ x:z", "y ~ x + x:g", "y ~ x + I(x^3)"])
def test_standardising_never_changes_the_model(formula):
    with pytest.raises(fl.FitlineError, match="different model"):
        fl.lm(formula, SURVEY).standardized()


@pytest.mark.parametrize(
    "call",
    [lambda m: m.means(3), lambda m: m.means("g", at={"g": []}), lambda m: m.means("x"),
     lambda m: m.inverse(9, at=3), lambda m: m.inverse(-20, at={"g": "a"}), lambda m: m.test("_7 = 0")],
)  # fmt: skip
def test_bad_arguments(call):
    with pytest.raises(fl.FitlineError):
        call(fl.lm("I(y^2) ~ x + g", SURVEY))
