"""Tail areas and quantiles. SciPy is imported on first use, as it is slow to load."""

import math
from functools import cache
from typing import Any

import numpy as np


@cache
def special() -> Any:
    import scipy.special

    return scipy.special


def t_two_sided(t: Any, df: Any) -> Any:
    return 2 * special().stdtr(df, -np.abs(t))


def t_critical(level: float, df: Any) -> Any:
    if isinstance(df, np.ndarray):
        distinct, places = np.unique(df, return_inverse=True)
        return -special().stdtrit(distinct, (1 - level) / 2)[places]
    return -float(special().stdtrit(df, (1 - level) / 2)) if df > 0 else math.nan


def f_upper(f: float, df1: float, df2: float) -> float:
    if df2 == math.inf:
        return chi_square_upper(f * df1, df1)
    return float(special().fdtrc(df1, df2, max(f, 0.0))) if df1 > 0 and df2 > 0 else math.nan


def chi_square_upper(x: float, df: float) -> float:
    return float(special().chdtrc(df, max(x, 0.0))) if df > 0 else math.nan


def chi_square_critical(upper: float, df: float) -> float:
    return float(special().chdtri(df, upper))


def normal_upper(z: float) -> float:
    return 0.5 * math.erfc(z / math.sqrt(2))


def normal_quantile(p: Any) -> Any:
    return special().ndtri(p)


def ratio(numerator: float, denominator: float) -> float:
    """NaN where the denominator is 0."""
    return float(numerator) / float(denominator) if denominator else math.nan


def adjusted(p: np.ndarray, method: str) -> np.ndarray:
    """Family-wise (holm, bonferroni) or false-discovery (bh) p-values; NaNs do not count."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    m, ranked = len(order), p[order]
    if method == "holm":
        ranked = np.maximum.accumulate(ranked * np.arange(m, 0, -1))
    elif method == "bh":
        ranked = np.minimum.accumulate((ranked * m / np.arange(1, m + 1))[::-1])[::-1]
    else:
        ranked = ranked * m
    out = np.full(len(p), np.nan)
    out[order] = np.minimum(ranked, 1.0)
    return out
