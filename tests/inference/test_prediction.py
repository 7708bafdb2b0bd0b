import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import SURVEY, TREES, close, said, simulated

import fitline as fl


def test_a_log_response_gives_a_median_and_duans_mean():
    model, new = fl.lm("log(Volume) ~ log(Girth)", TREES), {"Girth": [10, 15]}
    found, logs = model.predict(new), model.predict(new, scale="model")
    for key in ("fit", "lower", "upper"):
        close(found[key], np.exp(logs[key]))
    close(found["mean"], found["fit"] * np.exp(model.residuals).mean())
    assert "medians" in said(model)


@pytest.mark.parametrize(
    "response",
    ["sqrt(y)", "I(1/y)", "log(y + 1)", "boxcox(y, -0.5)", "log(reverse(y))", "scale(y)", "I(y^2)"],
)
def test_a_transformation_is_undone(response):
    model = fl.lm(f"{response} ~ g", {"y": [2, 2, 7, 7, 4, 4], "g": list("aabbcc")})
    close(model.predict({"g": list("abc")})["fit"], [2, 7, 4])


def test_bounds_stop_at_the_edge_and_never_fold():
    data = {"x": range(8), "y": [0.1, 1.5, 0.3, 4, 2, 9, 5, 16]}
    root = fl.lm("sqrt(y) ~ x", data).predict({"x": [0, -20]})
    assert root["lower"][0] == 0 < root["fit"][0] < root["upper"][0]
    assert root["fit"][1] is None
    reciprocal = fl.lm("I(1/y) ~ x", data).predict({"x": [4]})
    assert 0 < reciprocal["lower"][0] < reciprocal["fit"][0] < reciprocal["upper"][0] == math.inf


@pytest.mark.parametrize("rows", [100, 800_000])
def test_a_row_inside_every_range_can_be_outside_the_cloud(rows):
    a, noise, y = np.random.default_rng(0).uniform(size=(3, rows))
    model = fl.lm("y ~ a + b", {"a": a, "b": a + noise / 50, "y": y})
    found = model.predict({"a": [0.5, 0.1, 1.5], "b": [0.51, 0.9, 1.51]})
    assert found["extrapolated"].to_list() == [False, True, True]
    assert not model.predict()["extrapolated"].any()


def test_one_row_out_for_each_row_in():
    new = pd.DataFrame({"g": ["c", "c", None], "e": ["no", "yes", "no"]}, index=[7, 8, 9])
    found = fl.lm("y ~ g * e", SURVEY).predict(new)
    assert found["fit"].isna().to_dict() == {7: False, 8: True, 9: True}


def test_an_unseen_level_and_a_missing_weight_are_refused():
    with pytest.raises(fl.FitlineError, match=r'level "d" .* row 2'):
        fl.lm("y ~ g", SURVEY).predict({"g": ["a", "d"]})
    with pytest.raises(fl.FitlineError, match="each new row's weight"):
        fl.lm("y ~ x", SURVEY, weights="w").predict({"x": [1]})


@pytest.mark.parametrize(("name", "read"), [("out.csv", pl.read_csv), ("out.parquet", pl.read_parquet)])
def test_predictions_stream_to_a_file(name, read, tmp_path):
    model, new = fl.lm("y ~ x + g", simulated(50)), simulated(300_000)
    model.predict_to(tmp_path / name, new)
    assert read(tmp_path / name).equals(model.predict(new))


def test_intervals_under_robust_errors_cover_at_both_ends_of_a_fan():
    from scipy.stats import norm

    rng, ends, covered = np.random.default_rng(1), np.array([1.5, 9.5]), []
    for _ in range(150):
        x = rng.uniform(1, 10, 200)
        model = fl.lm("y ~ x", {"x": x, "y": 2 * x + rng.normal(0, 0.4 * x)}, se="hc3")
        found, truth = model.predict({"x": ends}), norm(2 * ends, 0.4 * ends)
        covered.append(truth.cdf(found["upper"]) - truth.cdf(found["lower"]))
    close(np.mean(covered, axis=0), [0.95, 0.95], atol=0.02)


def test_inverse_finds_where_the_band_meets_y():
    model = fl.lm("log(Volume) ~ log(Girth)", TREES)
    found = model.inverse(30)
    band = model.predict({"Girth": [found.estimate, found.conf_low, found.conf_high]})
    close([band["fit"][0], band["upper"][1], band["lower"][2]], [30] * 3)


def test_inverse_says_when_it_is_unbounded_or_not_unique():
    x, noise = np.linspace(-3, 3, 30), np.random.default_rng(2).normal(size=30)
    flat = fl.lm("y ~ x", {"x": x, "y": noise}).inverse(0.0)
    assert flat.to_dict()["conf_high"] is None
    assert "unbounded" in said(flat)
    bent = fl.lm("y ~ x + I(x^2)", {"x": x, "y": x**2 + noise / 100}).inverse(4.0)
    close(sorted(solution["estimate"] for solution in bent.solutions), [-2, 2], 0.01)
    assert "several solutions" in said(bent)


def test_predictions_beside_the_new_rows(tmp_path, run):
    """Wide rows are read in other chunks than their predictors alone, and an untidy column stops nothing."""
    n, model = 150_000, fl.lm("Volume ~ Girth", TREES)
    new = pl.DataFrame({"Girth": np.linspace(8, 20, n), "fit": ["007", "8", "=9b"] * (n // 3)})
    new.with_columns(pl.lit(k).alias(f"c{k}") for k in range(60)).write_parquet(
        path := tmp_path / "new.parquet"
    )
    model.predict_to(tmp_path / "out.parquet", path, with_data=True)
    found = pl.read_parquet(tmp_path / "out.parquet")
    assert found["fit_"].equals(new["fit"], check_names=False) and found.width == 66
    close(found["fit"], model.coef["(Intercept)"] + model.coef["Girth"] * found["Girth"])
    arguments = ["predict", TREES, "Volume ~ Girth", "--new", TREES, "--with-data"]
    assert run(*arguments)[0] == 2 and run(*arguments, "-o", tmp_path / "out.csv")[0] == 0
    assert pl.read_csv(tmp_path / "out.csv").columns[:4] == ["Girth", "Height", "Volume", "fit"]
