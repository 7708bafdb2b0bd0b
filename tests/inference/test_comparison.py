import numpy as np
import pandas as pd
import pytest
from support import SURVEY, close, said, simulated

import fitline as fl


def compare(*formulas, data=SURVEY, **options):
    return fl.compare(*(fl.lm(formula, data, **options) for formula in formulas))


@pytest.mark.parametrize("se", ["classical", "hc3"])
def test_either_order_gives_the_wald_test(se):
    expected = fl.lm("y ~ x + g", SURVEY, se=se).test("g = 0").statistic
    for order in (1, -1):
        close(compare(*["y ~ x", "y ~ x + g"][::order], se=se).rows[1]["statistic"], expected)


def test_nesting_is_seen_through_other_spellings():
    found = compare("y ~ I(x + z)", "y ~ poly(x, 2) + z").rows[1]
    close(found["statistic"], fl.lm("y ~ x + I(x^2) + z", SURVEY).test("x = z, I(x^2) = 0").statistic)


def test_models_that_are_not_nested_get_no_f():
    found = compare("y ~ z", "y ~ x + g")
    assert found.rows[1]["statistic"] is None
    assert "not nested" in said(found)


def test_aic_includes_the_jacobian():
    rows = compare("y ~ x", "log(y) ~ x", "log10(y) ~ x", "I(1000 * y) ~ x").rows
    close(rows[1]["aic"], fl.lm("log(y) ~ x", SURVEY).aic + 2 * np.log(pd.read_csv(SURVEY)["y"]).sum())
    close([rows[2]["aic"], rows[3]["aic"]], [rows[1]["aic"], rows[0]["aic"]])


def test_different_rows_are_refused_though_n_is_equal():
    data = simulated(30)
    data["x"][3] = data["z"][4] = np.nan
    with pytest.raises(fl.FitlineError, match="different rows"):
        compare("y ~ x", "y ~ z", data=data)


def test_blocks_keep_to_the_rows_of_the_last_step():
    found, complete = fl.blocks("y", ["x + g", ["m"]], SURVEY), pd.read_csv(SURVEY).dropna()
    first, second = fl.lm("y ~ x + g", complete), fl.lm("y ~ x + g + m", complete)
    assert found.n == 87
    close(found.rows[0]["statistic"], first.f_statistic)
    close(found.rows[1]["r_squared_change"], second.r_squared - first.r_squared)
    close(found.rows[1]["p_value"], second.records()[-1]["p_value"])


def test_the_same_weights_on_other_rows_are_refused():
    data = simulated(30)
    data["v"] = data["w"][::-1]
    with pytest.raises(fl.FitlineError, match="or weights"):
        fl.compare(fl.lm("y ~ x", data, weights="w"), fl.lm("y ~ x + z", data, weights="v"))


def test_the_order_within_an_interaction_does_not_matter():
    larger = fl.lm("y ~ h * x + z", SURVEY, se="hc3")
    close(compare("y ~ x * h", larger.formula, se="hc3").rows[1]["statistic"], larger.test("z = 0").statistic)
    close(larger.test("x:h[yes] = 0").statistic, larger.test("h[yes]:x = 0").statistic)
