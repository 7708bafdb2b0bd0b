"""Yohai's (1987) MM-estimator with Tukey's bisquare: 50% breakdown, 95% efficiency."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.projection import Projection
from fitline.numerics.reweighted import Products
from fitline.numerics.rows import Rows

_S_TUNING, _M_TUNING = 1.548, 4.685
_STARTS, _FINALISTS, _SEARCH_ROWS = 500, 15, 2000
_SEED, _CACHED_CELLS = 1987, 1 << 15


@dataclass(frozen=True)
class Resistant:
    weights: Floats  # from 1 down to 0
    scale: float
    variance_factor: float  # the covariance is this times (X'WX)^-1


def _bisquare(u: Floats) -> Floats:
    inside = np.square(u)
    return np.maximum(np.subtract(1, inside, inside), 0.0, out=inside)


def _s_scales(residuals: Floats, df: int, steps: int = 200) -> Floats:
    """For each row of `residuals`, the s with sum(rho(r / s)) = df / 2; 0 if most of them are 0."""
    n = residuals.shape[1]
    middle = n - (df + 1) // 2
    first = np.partition(np.abs(residuals), middle)[:, middle] / 0.6745
    scales = np.where(first > 0, first, 1.0)
    for _ in range(steps):
        inside = _bisquare(residuals / (_S_TUNING * scales[:, None]))
        squares = inside * inside
        cubes = np.vecdot(squares, inside)
        excess, slope = np.maximum(n - cubes, 0.0) - df / 2, 6 * (squares.sum(axis=1) - cubes)
        is_near = (np.abs(excess) < 0.1 * slope) & (steps > 3)  # enough for Newton's step in log s
        change = np.where(
            is_near, np.exp(excess / np.where(is_near, slope, np.inf)), np.sqrt(1 + excess / (df / 2))
        )
        scales = scales * np.where(first > 0, change, 1.0)
        if (np.abs(change - 1)[first > 0] < 1e-9).all():
            break
    return np.asarray(scales * (first > 0))


def _reweigh(
    rows: Rows, y: Floats, prior: Floats, b: Floats, tuning: float, scale: float
) -> tuple[Floats, Floats]:
    """One step of reweighted least squares. The small floor keeps a level whose rows all lie far out."""
    residuals = y - rows.dot(b)
    weights = np.maximum(_bisquare(residuals * np.sqrt(prior) / (tuning * scale)) ** 2, 1e-12)
    return b + Projection(rows, weights * prior).coefficients(residuals), weights


def _without_far_rows(rows: Rows, y: Floats, prior: Floats, b: Floats, scale: float) -> Floats:
    """Through the floor on their weights they pull a little, which keeps a collapsed scale above 0."""
    residuals = y - rows.dot(b)
    is_near = np.abs(residuals) * np.sqrt(prior) < 1000 * scale
    return b + Projection(rows, prior * np.maximum(is_near, 1e-12)).coefficients(residuals * is_near)


def _independent_rows(q: Floats, order: Ints) -> Ints:
    """As many rows as columns, each independent of those before it in `order`, so that factors are
    covered."""
    rest, chosen = q[order], []
    floor = 1e-8 * (rest**2).sum(axis=1)
    for _ in range(q.shape[1]):
        k = int(np.argmax(np.einsum("nr,nr->n", rest, rest) > floor))
        chosen.append(order[k])
        rest = rest - np.outer(rest @ rest[k], rest[k] / max(rest[k] @ rest[k], 1e-300))
    return np.array(chosen)


def _exact_fits(q: Floats, y: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, columns), each through as many random rows as there are columns."""
    orders = [rng.permutation(len(q)) for _ in range(count)]
    subsets = np.array([order[: q.shape[1]] for order in orders])
    for k in np.flatnonzero(~(np.linalg.cond(q[subsets]) < 1e8)):
        subsets[k] = _independent_rows(q, orders[k])
    return np.asarray(np.linalg.pinv(q[subsets]) @ y[subsets, None])[..., 0]


def _refined(products: Products, y: Floats, df: int, b: Floats, roughly: bool) -> tuple[Floats, Floats]:
    """Several fits (k, columns) at once, and their scales. `roughly` stops after two steps."""
    q, b, precision = products.z, b.copy(), 3 if roughly else 200
    scales = _s_scales(residuals := y - b @ q.T, df, precision)
    active = np.flatnonzero(scales)
    for _ in range(2 if roughly else 200):
        if not len(active):
            break
        before = scales[active]
        weights = _bisquare(residuals[active] / (_S_TUNING * before[:, None])) ** 2 + 1e-10
        b[active] = np.linalg.solve(products(weights), ((weights * y) @ q)[..., None])[..., 0]
        residuals[active] = y - b[active] @ q.T
        scales[active] = after = _s_scales(residuals[active], df, precision)
        active = active[(after > 0) & ((before - after > 1e-8 * after) | roughly)]
    return b, scales


def _starts(rows: Rows, y: Floats, prior: Floats, least_squares: Floats) -> list[Floats]:
    """Of exact fits to random subsets, the best after two steps are refined to the end (Salibian-Barrera and
    Yohai 2006)."""
    rng = np.random.default_rng(_SEED)
    if rows.n > (most := max(_SEARCH_ROWS, 10 * rows.width)):
        index = rng.choice(rows.n, most, replace=False)
        rows, y, prior = rows.take(index), y[index], prior[index]
    root = Projection(rows, prior).basis.root
    root_prior = np.sqrt(prior)
    q, left = rows.dot(root) * root_prior[:, None], (y - rows.dot(least_squares)) * root_prior
    refined = partial(_refined, Products(q, None), left, rows.n - root.shape[1])
    fits = _exact_fits(q, left, _STARTS if rows.width <= 30 else _STARTS // 8, rng)
    fits[0] = 0.0  # least squares itself
    batches = np.array_split(fits, min(len(fits) * rows.n // _CACHED_CELLS + 1, len(fits)))
    fits, scales = map(np.concatenate, zip(*(refined(batch, roughly=True) for batch in batches), strict=True))
    fits, scales = refined(fits[np.argsort(scales, kind="stable")[:_FINALISTS]], roughly=False)
    distinct = np.unique(scales.astype(np.float32), return_index=True)[1]
    return list(least_squares + fits[distinct] @ root.T)


def mm_estimate(rows: Rows, y: Floats, prior: Floats) -> Resistant | None:
    """None if half of the rows or more lie exactly on one plane, which leaves no scale to judge by."""
    whole = Projection(rows, prior)
    root_prior, df = np.sqrt(prior), whole.df
    tiny = 1e-12 * float(np.median(np.abs(y) * root_prior))

    def scale_at(b: Floats) -> float:
        return float(_s_scales(((y - rows.dot(b)) * root_prior)[None], df)[0])

    scale, b = min(
        ((scale_at(b), b) for b in _starts(rows, y, prior, whole.coefficients(y))), key=lambda s: s[0]
    )
    for _ in range(200):
        if scale <= tiny:
            break
        b = _reweigh(rows, y, prior, b, _S_TUNING, scale)[0]
        before, scale = scale, scale_at(b)
        if before - scale < 1e-8 * scale:
            break
    if scale <= tiny or scale_at(_without_far_rows(rows, y, prior, b, scale)) < 1e-2 * scale:
        return None
    for _ in range(500):
        last = b
        b, weights = _reweigh(rows, y, prior, b, _M_TUNING, scale)
        if np.abs(rows.dot(b - last) * root_prior).mean() < 1e-10 * scale:
            break
    # Huber's (1981) covariance, with X'WX so that rejected leverage points add no precision.
    residuals = (y - rows.dot(b)) * root_prior
    u = np.clip(residuals / (_M_TUNING * scale), -1, 1)
    slopes = (1 - u**2) * (1 - 5 * u**2)
    correction = 1 + whole.rank * slopes.var(ddof=1) / (rows.n * slopes.mean() ** 2)
    variance = ((residuals * weights) ** 2).sum() / df * (correction / slopes.mean()) ** 2
    return Resistant(weights, scale, float(variance * weights.mean()))
