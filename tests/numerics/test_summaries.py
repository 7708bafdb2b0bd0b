from itertools import combinations, permutations

import numpy as np
import pytest
from support import R, close

from fitline.numerics.quadrature import Quadrature
from fitline.numerics.rank_tests import kendall_upper, spearman_upper
from fitline.numerics.ranks import inversions
from fitline.numerics.serial import LongRun
from fitline.numerics.studentized_range import range_upper


@pytest.mark.parametrize("n", [0, 1, 15, 16, 17, 100, 257])
def test_inversions_equal_a_direct_count(n):
    values = np.random.default_rng(n).integers(0, 30, n)
    assert inversions(values) == sum(a > b for a, b in combinations(values, 2))


def test_rank_distributions_equal_an_enumeration():
    orders = np.array(list(permutations(range(7))))
    rho = 1 - 6 * ((orders - np.arange(7)) ** 2).sum(axis=1) / 336
    score = sum(np.sign(orders[:, j] - orders[:, i]) for i, j in combinations(range(7), 2))
    for value in np.unique(rho):
        close(spearman_upper(value, 7), (rho >= value).mean())
    for value in np.unique(score):
        close(kendall_upper(int(value), 7), (score >= value).mean())


def test_a_merged_quadrature_keeps_the_moments():
    values = np.random.default_rng(0).gamma(2, size=5000)
    rule = Quadrature.of(values[:1200], 4).merge(Quadrature.of(values[1200:], 4))
    for power in range(8):
        close(rule.weights @ (rule.origin + rule.nodes) ** power, (values**power).sum())


@pytest.mark.parametrize("lags", [0, 1, 6])
def test_long_run_sums_merge_across_short_pieces(lags):
    scores = np.random.default_rng(1).normal(size=(30, 2))
    weights = np.maximum(0, 1 - np.abs(np.arange(30) - np.arange(30)[:, None]) / (lags + 1))
    a, b, c, d = (LongRun.of(piece, lags) for piece in np.split(scores, [10, 12, 13]))
    close(a.merge(b).merge(c.merge(d)).total, scores.T @ weights @ scores)


def test_studentized_range_agrees_with_r():
    close(range_upper(np.array([1, 3.5, 5]), 6, 12), R["tukey"], 1e-7)
