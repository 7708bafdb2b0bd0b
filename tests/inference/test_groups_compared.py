"""Dunnett's contrasts, Cohen's d, the Johnson-Neyman region and polychoric correlation."""

import json

import numpy as np
import pytest
from support import REFERENCE, SURVEY, close, column

import fitline as fl

PAPER = json.loads((REFERENCE / "paper.json").read_text())


def test_dunnett_and_d_agree_with_r():
    model = fl.lm("y ~ x + factor(dose)", SURVEY)
    rows = model.contrasts("dose", control=1).rows
    close(column(rows, "cohens_d"), PAPER["dunnett"]["cohens_d"])
    for key in ("p_value", "conf_low"):  # both sides integrate numerically
        close(column(rows, key), PAPER["dunnett"][key], 0, 1e-4)


def test_dunnett_for_one_contrast_is_the_t_test():
    model = fl.lm("y ~ x + h", SURVEY)
    [row] = model.contrasts("h", control="no").rows
    for key in ("estimate", "p_value", "conf_low"):
        close(row[key], model.records()[2][key], 1e-6)


def test_an_unknown_control_is_named():
    with pytest.raises(fl.FitlineError, match="placebo"):
        fl.lm("y ~ g", SURVEY).contrasts("g", control="placebo")


@pytest.mark.parametrize("options", [{}, {"se": "hc3"}, {"level": 0.9}])
def test_a_slope_is_just_significant_at_the_johnson_neyman_points(options):
    model = fl.lm("y ~ x * z + g", SURVEY, **options)
    points = model.slopes("x", by="z").to_dict()["johnson_neyman"]
    rows = model.slopes("x", at={"z": points}).rows
    close(column(rows, "p_value"), [1 - options.get("level", 0.95)] * 2, 1e-6)


def test_polychoric_agrees_with_r():
    data = fl.read(
        SURVEY, define={"a": "(x >= 3) + (x >= 5) + (x >= 8)", "b": "(y >= 12) + (y >= 17) + (y >= 22)"}
    )
    [pair] = fl.cor(data, ["a", "b"], method="polychoric").rows
    close(pair["estimate"], PAPER["polychoric"], 1e-5)


def test_polychoric_intervals_cover_the_hidden_correlation():
    rng, covered = np.random.default_rng(4), 0
    for _ in range(100):
        a, b = np.digitize(rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 300), [-0.5, 0.3, 1.2]).T
        [pair] = fl.cor({"a": a, "b": b}, method="polychoric").rows
        covered += pair["conf_low"] < 0.6 < pair["conf_high"]
    assert 89 <= covered <= 99
