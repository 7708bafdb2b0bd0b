import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import SURVEY, close, column, said, same_fit, simulated

import fitline as fl

FORMULA = "y ~ x * g + poly(z, 2)"


@pytest.mark.parametrize("seed", range(5))
def test_row_order_does_not_matter(seed):
    frame = pl.DataFrame(simulated(80, seed))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    same_fit(fl.lm(FORMULA, frame, weights="w"), fl.lm(FORMULA, shuffled, weights="w"), 1e-11)


@pytest.mark.parametrize("rows", [50, 150_000])
@pytest.mark.parametrize(("a", "b"), [(1e-150, 1e-140), (1e200, 1e100), (1e-9, 1e12), (3.7, 1e-200)])
def test_a_change_of_units_only_rescales(a, b, rows):
    data = simulated(rows)
    plain = fl.lm("y ~ x * g", data, se="hc1")
    scaled = fl.lm("y ~ x * g", data | {"x": a * data["x"], "y": b * data["y"]}, se="hc1")
    close(scaled.coef["x"], plain.coef["x"] * b / a)
    close(scaled.sigma, plain.sigma * b)
    close(scaled.test("x = 0").statistic, plain.test("x = 0").statistic)
    close(scaled.slopes("x").rows[0]["statistic"], plain.slopes("x").rows[0]["statistic"])
    close(column(scaled.anova(3).rows, "statistic"), column(plain.anova(3).rows, "statistic"), 1e-8)
    close(column(scaled.records(), "statistic"), column(plain.records(), "statistic"), 1e-8)
    assert column(scaled.check().records(), "status") == column(plain.check().records(), "status")
    assert max(map(len, str(scaled).splitlines())) <= 80


@pytest.mark.parametrize("se", ["classical", "hc1", "hc3", "hac"])
def test_a_zero_weight_equals_a_deleted_row(se):
    frame = pl.DataFrame(simulated(60)).with_columns(w=pl.col("w") * (pl.col("x") > 3))
    model = fl.lm("y ~ x + g", frame, weights="w", se=se)
    same_fit(model, fl.lm("y ~ x + g", frame.filter(pl.col("w") > 0), weights="w", se=se))
    assert model.n_dropped == (frame["w"] == 0).sum()


@pytest.mark.parametrize("se", ["classical", "hc2", "hac"])
def test_f_equals_t_squared(se):
    model = fl.lm("y ~ z", simulated(40), se=se)
    squared = model.records()[1]["statistic"] ** 2
    close(
        [model.f_statistic, model.test("z = 0").statistic, model.anova().rows[0]["statistic"]], [squared] * 3
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_every_kind_of_frame_gives_one_answer(convert):
    data = simulated(50)
    same_fit(fl.lm(FORMULA, convert(data)), fl.lm(FORMULA, data), 1e-14)


def test_arrays_agree_with_numpy():
    data = simulated(50)
    x, root = np.column_stack([data["x"], data["z"]]), np.sqrt(data["w"])
    model = fl.lsfit(x, data["y"], weights=data["w"], intercept=False)
    close(list(model.coef.values()), np.linalg.lstsq(x * root[:, None], data["y"] * root)[0])
    close(model.fitted + model.residuals, data["y"])
    assert "uncentred" in str(model)


def test_dropped_rows_are_counted_by_column():
    model = fl.lm("y ~ x + m", SURVEY)
    assert (model.n, model.n_dropped, model.to_dict()["missing"]) == (87, 3, {"m": 3})
    assert {3, 17, 40}.isdisjoint(model.influence()["row"])


@pytest.mark.parametrize("how", ["mean", "median"])
def test_substitution_fills_predictors_only_and_again_in_predict(how):
    frame = pd.read_csv(SURVEY)
    frame.loc[5, "g"], frame.loc[8, "y"] = None, None
    model = fl.lm("y ~ m + g", frame, missing=how)
    fills = {"m": frame["m"].agg(how), "g": "a"}
    same_fit(model, fl.lm("y ~ m + g", frame.fillna(fills)))
    assert model.n == 89
    assert "Filled 4 missing cells" in said(model)
    close(model.predict({"m": [None], "g": [None]})["fit"], model.predict(fills)["fit"])


def test_a_constant_response_has_no_r_squared():
    found = fl.lm("y ~ x", {"y": [0.1] * 8, "x": range(8)}).to_dict()
    assert found["r_squared"] is None
    assert found["f_statistic"] is None


def test_type_three_ignores_the_reference_level():
    first, other = (fl.lm(f"y ~ {g} * h * x", SURVEY).anova(3) for g in ("g", "relevel(g, 'c')"))
    close(column(first.rows, "sum_sq"), column(other.rows, "sum_sq"))
    assert "held at 0" in said(first)


def test_nested_factors_get_their_own_degrees_of_freedom():
    assert column(fl.lm("y ~ g / nest", SURVEY).anova().rows, "df") == [2, 3, 84]
