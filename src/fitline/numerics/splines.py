"""The spline bases of R's package splines. Knots are the two boundaries, then those between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats


def _basis(knots: Sequence[float], degree: int, intercept: bool) -> Any:
    """A spline whose values are the B-splines, on knots moved so that the lower boundary is 0."""
    from scipy.interpolate import BSpline

    low, high, *inner = knots
    padded = np.array([*[low] * (degree + 1), *inner, *[high] * (degree + 1)]) - low
    return BSpline(padded, np.eye(len(inner) + degree + 1)[:, (not intercept) :], degree)


def b_splines(x: Floats, knots: Sequence[float], degree: int, intercept: bool) -> list[Floats]:
    """Beyond a boundary, the last polynomial piece goes on."""
    return list(np.ascontiguousarray(_basis(knots, degree, intercept)(x - knots[0]).T))


def natural_splines(x: Floats, knots: Sequence[float], intercept: bool) -> list[Floats]:
    """The cubic splines without curvature at the boundaries, beyond which they are straight."""
    spline, span = _basis(knots, 3, intercept), knots[1] - knots[0]
    curvature = spline([0.0, span], nu=2).T + 0.0  # a negative zero would flip a reflection's sign
    spline.c = np.ascontiguousarray(spline.c @ np.linalg.qr(curvature, mode="complete")[0][:, 2:])
    x = x - knots[0]
    inside = np.clip(x, 0.0, span)
    values, beyond = spline(inside), np.flatnonzero(x != inside)
    values[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], nu=1)
    return list(np.ascontiguousarray(values.T))
