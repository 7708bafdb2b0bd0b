"""Yohai's (1987) MM-estimator with Tukey's bisquare: 50% breakdown, 95% efficiency."""

import math
from dataclasses import dataclass

import numpy as np

from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.projection import Projection
from fitline.numerics.rows import Rows

_S_TUNING, _M_TUNING = 1.548, 4.685
_STARTS, _FINALISTS, _SEARCH_ROWS = 500, 15, 2000
_SEED = 1987


@dataclass(frozen=True)
class Resistant:
    weights: Floats  # from 1 down to 0
    scale: float
    variance_factor: float  # the covariance is this times (X'WX)^-1


def _bisquare(u: Floats) -> Floats:
    inside = np.square(u)
    return np.maximum(np.subtract(1, inside, inside), 0.0, out=inside)


def _s_scale(residuals: Floats, df: int, steps: int = 200) -> float:
    """The s with sum(rho(r / s)) = df / 2; 0 if most rows fit exactly."""
    middle = len(residuals) - (df + 1) // 2
    scale = float(np.partition(np.abs(residuals), middle)[middle]) / 0.6745
    for _ in range(steps if scale else 0):
        inside = _bisquare(residuals / (_S_TUNING * scale))
        squares = inside * inside
        total = max(len(inside) - (cubes := float(squares @ inside)), 0.0)
        change, slope = math.sqrt(total / (df / 2)), 6 * (float(squares.sum()) - cubes)
        if steps > 3 and abs(total - df / 2) < 0.1 * slope:  # near enough for Newton's step in log s
            change = math.exp((total - df / 2) / slope)
        scale *= change
        if abs(change - 1) < 1e-9:
            break
    return scale


def _reweigh(
    rows: Rows, y: Floats, prior: Floats, b: Floats, tuning: float, scale: float
) -> tuple[Floats, Floats]:
    """One step of reweighted least squares. The small floor keeps a level whose rows all lie far out."""
    residuals = y - rows.dot(b)
    weights = np.maximum(_bisquare(residuals * np.sqrt(prior) / (tuning * scale)) ** 2, 1e-12)
    return b + Projection(rows, weights * prior).coefficients(residuals), weights


def _elemental_rows(q: Floats, rng: np.random.Generator) -> Ints:
    """As many random rows as columns, each independent of those before, so that factors are covered."""
    order = rng.permutation(len(q))
    if np.linalg.cond(q[order[: q.shape[1]]]) < 1e8:
        return order[: q.shape[1]]
    rest, chosen = q[order], []
    floor = 1e-8 * (rest**2).sum(axis=1)
    for _ in range(q.shape[1]):
        k = int(np.argmax(np.einsum("nr,nr->n", rest, rest) > floor))
        chosen.append(order[k])
        rest = rest - np.outer(rest @ rest[k], rest[k] / max(rest[k] @ rest[k], 1e-300))
    return np.array(chosen)


def _starts(rows: Rows, y: Floats, prior: Floats, least_squares: Floats) -> list[Floats]:
    """The best exact fits to random subsets, after two refining steps (Salibian-Barrera and Yohai 2006)."""
    rng = np.random.default_rng(_SEED)
    if rows.n > (most := max(_SEARCH_ROWS, 10 * rows.width)):
        index = rng.choice(rows.n, most, replace=False)
        rows, y, prior = rows.take(index), y[index], prior[index]
    root = Projection(rows, np.ones(rows.n)).basis.root
    root_prior = np.sqrt(prior)
    q, left = rows.dot(root) * root_prior[:, None], (y - rows.dot(least_squares)) * root_prior
    df, tried = rows.n - root.shape[1], []
    for k in range(_STARTS if rows.width <= 30 else _STARTS // 8):
        subset = _elemental_rows(q, rng)
        b = np.linalg.lstsq(q[subset], left[subset])[0] * bool(k)
        for step in range(3):
            scale = _s_scale(left - q @ b, df, 3)
            if scale and step < 2:
                weighted = q.T * (_bisquare((left - q @ b) / (_S_TUNING * scale)) ** 2 + 1e-10)
                b = np.linalg.solve(weighted @ q, weighted @ left)
        tried.append((scale, k, least_squares + root @ b))
    return [b for _, _, b in sorted(tried)[:_FINALISTS]]


def mm_estimate(rows: Rows, y: Floats, prior: Floats) -> Resistant | None:
    """None if half of the rows or more lie exactly on one plane, which leaves no scale to judge by."""
    whole = Projection(rows, prior)
    root_prior, df = np.sqrt(prior), whole.df
    tiny = 1e-12 * float(np.median(np.abs(y) * root_prior))

    def scale_at(b: Floats, steps: int = 200) -> float:
        return _s_scale((y - rows.dot(b)) * root_prior, df, steps)

    def converged(b: Floats) -> tuple[float, Floats]:
        scale = scale_at(b)
        for _ in range(200):
            if scale <= tiny:
                break
            b = _reweigh(rows, y, prior, b, _S_TUNING, scale)[0]
            before, scale = scale, scale_at(b)
            if before - scale < 1e-8 * scale:
                break
        return scale, b

    starts = _starts(rows, y, prior, whole.coefficients(y))
    scale, b = min(
        map(converged, starts if rows.n <= _SEARCH_ROWS else [min(starts, key=scale_at)]), key=lambda s: s[0]
    )
    if scale <= tiny:
        return None
    for _ in range(500):
        before = b
        b, weights = _reweigh(rows, y, prior, b, _M_TUNING, scale)
        if np.abs(rows.dot(b - before) * root_prior).mean() < 1e-10 * scale:
            break
    # Huber's (1981) covariance, with X'WX so that rejected leverage points add no precision.
    residuals = (y - rows.dot(b)) * root_prior
    u = np.clip(residuals / (_M_TUNING * scale), -1, 1)
    slopes = (1 - u**2) * (1 - 5 * u**2)
    correction = 1 + whole.rank * slopes.var(ddof=1) / (rows.n * slopes.mean() ** 2)
    variance = ((residuals * weights) ** 2).sum() / df * (correction / slopes.mean()) ** 2
    return Resistant(weights, scale, float(variance * weights.mean()))
