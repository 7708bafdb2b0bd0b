"""Intervals cover and tests hold their level. With 2,000 samples a rate of 5% has an SE of 0.5%."""

import math

import numpy as np
import pytest

import fitline as fl

TRUTH = {
    "pearson": lambda rho: rho,
    "spearman": lambda rho: 6 / math.pi * math.asin(rho / 2),
    "kendall": lambda rho: 2 / math.pi * math.asin(rho),
}


def samples(method, n, rho, shape=lambda values: values):
    rng, covariance = np.random.default_rng(n), [[1, rho], [rho, 1]]
    draws = shape(rng.multivariate_normal([0, 0], covariance, (2000, n)))
    return [fl.cor(*draw.T, method=method).rows[0] for draw in draws]


@pytest.mark.parametrize("method", TRUTH)
@pytest.mark.parametrize(("n", "rho"), [(20, 0.3), (80, 0.7)])
def test_intervals_cover(method, n, rho):
    truth = TRUTH[method](rho)
    assert (
        0.935
        < np.mean([row["conf_low"] < truth < row["conf_high"] for row in samples(method, n, rho)])
        < 0.975
    )


@pytest.mark.parametrize("method", TRUTH)
@pytest.mark.parametrize("shape", [np.positive, np.round])
def test_tests_hold_their_level_with_and_without_ties(method, shape):
    assert 0.035 < np.mean([row["p_value"] < 0.05 for row in samples(method, 30, 0, shape)]) < 0.065
