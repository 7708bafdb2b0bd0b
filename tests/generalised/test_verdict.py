"""Checks, advice and output of generalised models."""

import runpy

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from support import OUTCOMES, ROOT, said, warned

import fitline as fl

SIMULATION = runpy.run_path(str(ROOT / "benchmarks" / "families.py"))
FRAME = pl.read_csv(OUTCOMES)


def drawn(family, n=400, bend=0.0, seed=0):
    return SIMULATION["table"](family, np.random.default_rng(seed), n, bend)


FAMILIES = pytest.mark.parametrize("family", SIMULATION["DRAWS"])


@FAMILIES
def test_sound_data_rarely_warns(family):
    assert sum(map(bool, SIMULATION["warnings"](family, 80, 150))) <= 6


@FAMILIES
def test_a_curve_is_named_alone_and_mended(family):
    model = fl.glm("y ~ x + z", drawn(family, bend=0.6), family=family)
    [finding] = [finding for finding in model.check().warnings if finding.check != "dispersion"]
    assert finding.blames == ["x"]
    assert "in x: the model is too high at both ends" in finding.message or "a curve in x." in finding.message
    assert model.advise().model.check().ok


def test_a_predictor_over_many_orders_of_magnitude_gets_its_log():
    rng = np.random.default_rng(2)
    size = rng.lognormal(0, 3.5, 30)
    model = fl.glm("y ~ size", {"size": size, "y": size**0.5 * rng.gamma(1, 1, 30)}, family="gamma")
    assert "linearity" in warned(model)
    assert model.advise().model.formula == "y ~ log(size)"


def test_overdispersion_says_how_far_the_errors_fall_short():
    model = fl.glm("y ~ x + z", drawn("negative_binomial"), family="poisson")
    [finding] = model.check().warnings
    quasi = fl.glm("y ~ x + z", drawn("negative_binomial"), family="quasipoisson")
    assert f"should be {quasi.to_dict()['dispersion'] ** 0.5:.1f} times" in finding.message
    assert model.advise().model.to_dict()["family"] == "negative_binomial"


def test_other_flaws():
    counts = drawn("poisson")
    assert "zeros" in warned(fl.glm("y ~ x", counts | {"y": counts["y"] * (counts["z"] < 0.7)}))
    counts["y"][6] = 400
    assert [7] in [finding.rows for finding in fl.glm("y ~ x", counts).check().warnings]
    assert "events" in warned(fl.glm("y ~ x + z", counts | {"y": np.arange(400) % 70 == 0}))
    assert warned(fl.glm("ill ~ x", FRAME, weights="w")) == ["dispersion"]
    assert not warned(fl.glm("ill ~ x", FRAME, weights="w", se="hc3"))


def test_the_verdict_does_not_depend_on_the_unit():
    data = drawn("gamma", 40, seed=3)
    data["x"][0], data["y"][0] = 6, 0.5
    small, large = (
        warned(fl.glm("y ~ x", data | {"y": data["y"] * k}, family="quasipoisson")) for k in (1.0, 1e4 + 0.1)
    )
    assert small == large != []


def test_clustered_errors_hold_their_level_with_few_clusters():
    rng, site, rejected = np.random.default_rng(0), np.repeat(np.arange(10), 25), 0
    for _ in range(150):
        data = {
            "site": site,
            "x": rng.normal(size=10)[site],
            "y": rng.random(250) < expit(rng.normal(size=10)[site]),
        }
        rejected += fl.glm("y ~ x", data, cluster="site").records()[1]["p_value"] < 0.05
    assert rejected <= 14


def test_a_linear_fit_of_a_yes_or_no_is_led_to_the_logistic():
    assert fl.lm("ill ~ x + z + g", FRAME).advise().model.to_dict()["family"] == "binomial"


def test_a_ratio_too_large_to_hold_is_read_for_a_smaller_step():
    model = fl.glm("ill ~ tiny", FRAME.with_columns(tiny=pl.col("x") / 1e4))
    ratio = fl.glm("ill ~ x", FRAME).records()[1]["ratio"] ** 0.1
    assert "additional 1e-05 units of tiny" in str(model) and f"{ratio:.2f} times" in " ".join(
        str(model).split()
    )
    assert "rescale" in said(model)


def test_ratios_reach_the_command_the_table_and_the_report(run, tmp_path):
    model = fl.glm("ill ~ x + z + g", OUTCOMES)
    ratio = f"{model.records()[1]['ratio']:.2f}"
    status, out, _ = run("fit", OUTCOMES, "ill ~ x + z + g", "--family", "binomial")
    assert status == 0 and f"{ratio} times the odds of ill = 1" in out
    assert ratio in str(fl.table(model))
    model.report(tmp_path / "r.html")
    assert ratio in (page := (tmp_path / "r.html").read_text()) and "ROC" in page


def test_the_roc_curve_encloses_the_auc():
    model = fl.glm("ill ~ x + z + g", OUTCOMES)
    x, y = model.plot("roc").axes[0].lines[-1].get_data()
    assert np.trapezoid(y, x) == pytest.approx(model.classification().auc)
    with pytest.raises(fl.FitlineError, match="yes/no"):
        fl.glm("days ~ x", OUTCOMES).plot("calibration")
