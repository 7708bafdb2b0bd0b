import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import EXAMPLES, close, column

import fitline as fl

STANDARDS, UNKNOWNS = EXAMPLES / "standards.csv", EXAMPLES / "unknowns.csv"
FRAME = pl.read_csv(STANDARDS)
PLAIN, WEIGHTED = fl.lm("signal ~ conc", STANDARDS), fl.lm("signal ~ conc", STANDARDS, weights="1 / conc^2")


@pytest.mark.parametrize(("model", "power"), [(PLAIN, 0), (WEIGHTED, 2)])
@pytest.mark.parametrize("readings", [[30.1], [30.1, 31.4, 29.0]])
def test_the_limits_are_where_the_mean_reading_is_just_significant(model, power, readings):
    x, y = FRAME["conc"].to_numpy(), FRAME["signal"].to_numpy()
    design, weights = np.c_[np.ones(len(x)), x], 1.0 / x**power
    inverse = np.linalg.inv(design.T * weights @ design)
    line = inverse @ (design.T * weights @ y)
    variance = weights @ (y - design @ line) ** 2 / (len(x) - 2)
    found = model.inverse(readings).to_dict()
    close(found["estimate"], (np.mean(readings) - line[0]) / line[1])
    for end in (found["conf_low"], found["conf_high"]):
        at = np.array([1, end])
        error = np.sqrt(variance * (end**power / len(readings) + at @ inverse @ at))
        close(abs(np.mean(readings) - at @ line) / error, stats.t.ppf(0.975, len(x) - 2), 1e-7)


def test_a_file_of_unknowns_is_read_as_each_sample_alone(run):
    rows = WEIGHTED.inverse(UNKNOWNS, by="sample").rows
    for row, (_, part) in zip(
        rows, pl.read_csv(UNKNOWNS).group_by("sample", maintain_order=True), strict=True
    ):
        alone = WEIGHTED.inverse(part["signal"].to_list()).to_dict()
        close(*([side[key] for key in ("estimate", "conf_low", "conf_high")] for side in (row, alone)), 1e-7)
        assert row["extrapolated"] == (not FRAME["conc"].min() <= row["estimate"] <= FRAME["conc"].max())
    assert any(column(rows, "extrapolated"))
    flags = "--weights", "1/conc^2", "--new", UNKNOWNS, "--by", "sample", "--json"
    close(column(json.loads(run("inverse", STANDARDS, "signal ~ conc", *flags)[1])["rows"], "conf_low"),
          column(rows, "conf_low"))  # fmt: skip


def test_a_saved_calibration_reads_unknowns(tmp_path):
    WEIGHTED.save(tmp_path / "line.json")
    loaded = fl.load(tmp_path / "line.json")
    close(*(column(model.inverse(UNKNOWNS).rows, "conf_high") for model in (loaded, WEIGHTED)))
    with pytest.raises(fl.FitlineError, match="holds no rows"):
        loaded.limits()  # they need the weights of the lowest standard


def test_limits_and_recovery():
    intercept, slope = PLAIN.coef.values()
    found = PLAIN.limits().to_dict()
    close(
        [found["detection"], found["quantification"]], np.array([3.3, 10]) * PLAIN.to_dict()["sigma"] / slope
    )
    close(
        column(PLAIN.recovery().rows, "recovery"), 100 * (FRAME["signal"] - intercept) / slope / FRAME["conc"]
    )
    with pytest.raises(fl.FitlineError, match="straight"):
        fl.lm("signal ~ conc + I(conc^2)", STANDARDS).limits()
