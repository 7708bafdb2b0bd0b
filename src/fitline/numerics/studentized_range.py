"""The studentised range Q of k means on df degrees of freedom, by the trapezoid rule, many values at once."""

from functools import lru_cache
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import special, t_critical, t_two_sided


@lru_cache(8)
def _log_range_tail(k: int) -> Any:
    """Of the range of k normals. Its logarithm is smooth enough to interpolate."""
    from scipy.interpolate import CubicSpline

    w, z = np.linspace(0, 40, 4001), np.linspace(-8, 28, 361)
    below = special().ndtr(z)
    with np.errstate(divide="ignore"):
        lost = -np.expm1((k - 1) * np.log1p(-np.minimum(special().ndtr(z - w[:, None]) / below, 1.0)))
    tail = (k * np.exp(-(z**2) / 2) * below ** (k - 1) * lost).sum(axis=1) * 0.1 / np.sqrt(2 * np.pi)
    return CubicSpline(w, np.log(tail))


def range_upper(q: Floats, k: int, df: float) -> Floats:
    """P(Q > q) = E over s of P(range of k normals > q s), with df s² chi-square."""
    single = t_two_sided(q / np.sqrt(2), df)
    if k == 2:
        return np.asarray(single)
    spline, width = _log_range_tail(k), 1 / np.sqrt(2 * df)
    if df == np.inf:
        return np.asarray(np.exp(spline(np.minimum(q, 40))).clip(single, 1.0))
    log_s = np.arange(-(12 * width + 30 / df), 9 * width, min(width, 0.15) / 3)
    density = np.exp(df * (log_s - np.expm1(2 * log_s) / 2))
    upper = (
        np.exp(spline(np.minimum(np.nan_to_num(q)[:, None] * np.exp(log_s), 40))) @ density / density.sum()
    )
    return np.asarray(np.clip(upper, single, np.minimum(1.0, single * k * (k - 1) / 2)))


def range_critical(level: float, k: int, df: float) -> float:
    low, high = (np.sqrt(2) * t_critical(1 - (1 - level) / tests, df) for tests in (1, k * (k - 1) / 2))
    for _ in range(4 if k > 2 else 0):
        grid = np.linspace(low, high, 200)
        above = min(max(int((range_upper(grid, k, df) > 1 - level).sum()), 1), 199)
        low, high = grid[above - 1], grid[above]
    return float(low + high) / 2
