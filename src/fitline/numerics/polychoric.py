"""The correlation of two normal variables that are seen only in ordered classes (Olsson 1979)."""

import math
from typing import NamedTuple

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import normal_quantile, special

_FAR, _EDGE, _MOST_STEPS = 40.0, 1 - 1e-9, 100


class Polychoric(NamedTuple):
    estimate: float
    information: float  # with the thresholds taken as known
    chi_square: float  # of the likelihood ratio, against 0


def _thresholds(counts: Floats) -> Floats:
    """Never exactly 0, which Owen's formula divides by."""
    inner = normal_quantile(np.cumsum(counts)[:-1] / counts.sum())
    return np.concatenate([[-_FAR], np.where(inner == 0, 1e-150, inner), [_FAR]])


def _cells(h: Floats, k: Floats, rho: float) -> tuple[Floats, Floats]:
    """Each cell's chance, by Owen's (1956) T; and its derivative in rho, which is the density's."""
    functions, root = special(), math.sqrt((1 - rho) * (1 + rho))
    below = (functions.ndtr(h) + functions.ndtr(k)) / 2 - 0.5 * ((h < 0) != (k < 0))
    below = (
        below
        - functions.owens_t(h, (k - rho * h) / (h * root))
        - functions.owens_t(k, (h - rho * k) / (k * root))
    )
    density = np.exp(-(h * h - 2 * rho * h * k + k * k) / (2 * root**2)) / (2 * math.pi * root)
    chances, slopes = (np.diff(np.diff(corners, axis=0), axis=1) for corners in (below, density))
    return np.maximum(chances, 1e-16), slopes


def polychoric(counts: Floats) -> Polychoric:
    """The two-step estimate, from a table without an empty row or column. Fisher's steps stay in a
    bracket."""
    h, k = _thresholds(counts.sum(axis=1))[:, None], _thresholds(counts.sum(axis=0))[None, :]
    rho, low, high = 0.0, -_EDGE, _EDGE
    independent = _cells(h, k, 0.0)[0]
    for _ in range(_MOST_STEPS):
        chances, slopes = _cells(h, k, rho)
        score = float((counts * slopes / chances).sum())
        information = float((slopes**2 / chances).sum() * counts.sum())
        low, high = (rho, high) if score > 0 or (score == 0 and rho > 0) else (low, rho)
        step = score / max(information, 1e-300)
        if (abs(step) < 1e-11 and information > 1e-6) or high - low < 1e-11:
            break
        rho = rho + step if low < rho + step < high else (low + high) / 2
    return Polychoric(rho, information, max(2 * float((counts * np.log(chances / independent)).sum()), 0.0))
