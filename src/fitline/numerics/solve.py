"""Least squares from cross-products G = Z'WZ, where Z = [X y] and the response comes last.

Columns are taken left to right, so the later of two collinear columns is the aliased one. Where
`centre` is not zero, column 0 is the intercept and Z's column j is the user's less centre[j].
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fitline.numerics.arrays import ROUNDOFF, Floats, Mask, power_of_two_above
from fitline.numerics.double_double import DD, exact_products

FAST_TOLERANCE = 1e-11
# Relative rounding error of a fast cross-product; tests/numerics shows that the bound built on it holds.
_SUM_ERROR = 64 * ROUNDOFF
_COUNT_ERROR = 8 * ROUNDOFF  # counts are exact, so only their elimination rounds
_EXACT_ERROR = 2.0**-100
_PANEL = 48


@dataclass(frozen=True)
class Solution:
    """For p predictors of rank r. Aliased columns have zero rows in `beta` and `root`."""

    kept: Mask  # (p,)
    beta: Floats  # (p,) coefficients of the centred columns
    root: Floats  # (p, r) with root root' = (X'WX)^-1 and X root orthonormal, in column order
    effects: Floats  # (r,) y in that orthonormal basis
    rss: float
    null: Floats  # (p, p - r) with X null = 0: what each aliased column depends on
    first_row: Floats  # (r + 1,) row 0 of [root beta] for the columns before centring
    error: float  # bound on the relative error of the estimates and their variances
    # Where one large factor was eliminated first: the solution within its levels. The root then starts with
    # the intercept, and follows no other order.
    reduced: "Solution | None" = None


def independent_factor(gram: Floats, tolerance: float) -> tuple[Mask, Floats]:
    """The columns of a unit-diagonal G whose pivot exceeds `tolerance`, and the (p, r) root of G^-1."""
    p = len(gram)
    if p <= _PANEL:
        try:
            lower = np.linalg.cholesky(gram)
            if (lower.diagonal() ** 2 > tolerance).all():
                return np.ones(p, bool), np.triu(np.linalg.inv(lower.T))
        except np.linalg.LinAlgError:
            pass
        if p == 1:
            return np.zeros(1, bool), np.zeros((1, 0))
    h = p // 2
    kept_left, left = independent_factor(gram[:h, :h], tolerance)
    shared = left.T @ gram[:h, h:]
    kept_right, right = independent_factor(gram[h:, h:] - np.dot(shared.T, shared), tolerance)
    r = left.shape[1]
    root = np.zeros((p, r + right.shape[1]))
    root[:h, :r], root[:h, r:], root[h:, r:] = left, -left @ (shared @ right), right
    return np.concatenate([kept_left, kept_right]), root


def unit_diagonal(gram: Floats) -> tuple[Floats, Floats]:
    """G scaled to a diagonal of 1 (or 0), and the norms that it was divided by."""
    norms = np.sqrt(gram.diagonal())
    norms = np.where(norms > 0, norms, 1.0)
    return gram / norms / norms[:, None], norms


def uncentred_norms(gram: Floats, centre: Floats) -> Floats:
    squares = gram.diagonal() + centre * (2 * gram[0] + centre * gram[0, 0])
    return np.asarray(np.sqrt(np.maximum(squares, 0.0)))


def solve_fast(gram: Floats, centre: Floats, rounding: Floats, counted: Mask) -> Solution | None:
    """By Cholesky in doubles; None where rounding leaves the rank in doubt.

    An error dG moves u'Gv by about sqrt(sum(e u^2) sum(e v^2)), with e each scaled column's
    rounding error. Taking for u the residual's weights and for v each row of G^-1 bounds the
    relative error of the RSS, of each variance, and of each estimate against sqrt(n) standard errors.
    `counted` marks indicator columns whose cross-products are whole numbers.
    """
    scaled, norms = unit_diagonal(gram)
    kept, root = independent_factor(scaled[:-1, :-1], 1e-9)
    effects = root.T @ scaled[:-1, -1]
    beta = root @ effects
    rss = float(scaled[-1, -1] - effects @ effects)
    if rss <= 0:
        return None
    errors = np.where(counted, _COUNT_ERROR, _SUM_ERROR)
    inverse = np.dot(root, root.T)[kept]
    of_variances = (inverse**2 @ errors[:-1]) / inverse[:, kept].diagonal()
    error = float(of_variances.max(initial=(beta**2 @ errors[:-1] + errors[-1]) / rss))

    sizes = rounding * uncentred_norms(gram, centre) / norms
    if (sizes[:-1] @ np.abs(root) > 0.01).any():
        return None  # a remainder near the rounding of the inputs: the rank rule must decide
    root = root / norms[:-1, None]
    beta = beta * norms[-1] / norms[:-1]
    null = _evident_dependencies(gram[:-1, :-1], kept, root, counted[:-1])
    if null is None:
        return None
    both = np.column_stack([root, beta])
    first_row = both[0] - centre[:-1] @ both
    first_row[-1] += centre[-1]
    return Solution(
        kept, beta, root, effects * norms[-1], rss * float(norms[-1]) ** 2, null, first_row, error
    )


def _evident_dependencies(gram: Floats, kept: Mask, root: Floats, counted: Mask) -> Floats | None:
    """Null vectors that counts alone prove, as for empty cells and nested factors; else None."""
    aliased = np.flatnonzero(~kept)
    null = -np.rint(root @ (root.T @ gram[:, aliased]))
    null[aliased, np.arange(len(aliased))] = 1
    inexact = ~counted & (gram.diagonal() > 0)
    if null[inexact].any() or (gram[counted] @ null).any():
        return None
    return null


def solve_exact(gram: DD, centre: Floats, rounding: Floats) -> Solution:
    """By Gram-Schmidt on G in double-double: U'GU = D with U upper triangular.

    Column j of U holds the regression of column j on those before it, so the rank rule can be read
    from it: aliased if the remainder is within the inputs' `rounding` of sum(|u_k| |x_k|).
    """
    m = len(gram.hi)
    scale = 1 / power_of_two_above(np.sqrt(gram.hi.diagonal()))
    sizes = rounding * uncentred_norms(gram.hi, centre) * scale
    g = gram.scaled(scale * scale[:, None])
    # Row m follows the intercept's weight as it would be without centring, to spare it cancellation.
    u = DD.of(np.vstack([np.eye(m), np.eye(1, m)[0] - centre * scale / scale[0]]))
    pivots, kept, effects = DD.of(np.zeros(m)), np.zeros(m, bool), np.zeros(m)

    for start in range(0, m, _PANEL):
        stop = min(start + _PANEL, m)
        schur, vectors = g[start:stop, start:stop], u[:, start:stop]
        if (done := np.flatnonzero(kept)).size:
            balance = 1 / power_of_two_above(np.sqrt(pivots.hi[done]))
            basis = u[:, done].scaled(balance)
            shared = exact_products(g[start:stop, :start], basis[:start].T)
            weights = shared / pivots[done].scaled(balance**2)
            schur = schur - exact_products(shared, weights)
            filled = np.r_[:start, m]
            vectors[filled] = vectors[filled] - exact_products(basis[filled], weights)
            effects[done] = shared.hi[-1] / balance  # the last panel ends with the response
        live = np.r_[:stop, m]
        work = DD(np.vstack([schur.hi, vectors.hi[live]]), np.vstack([schur.lo, vectors.lo[live]]))
        size = stop - start
        for i, j in enumerate(range(start, stop)):
            pivots[j] = pivot = DD(float(work.hi[i, i]), float(work.lo[i, i]))
            if j == m - 1:
                break
            weight = np.abs(work.hi[size:, i])
            explained = float(weight[1:-1] @ sizes[1:stop] + weight[-1] * sizes[0])
            kept[j] = pivot.hi > max(explained**2, _EXACT_ERROR * float(weight[:-1].sum()) ** 2)
            if kept[j] and i + 1 < size:
                effects[j] = work.hi[i, -1]
                later = np.s_[:, i + 1 :]
                work[later] = work[later] - work[:, i : i + 1] * (work[i, i + 1 :] / pivot)
        u[live, start:stop] = work[size:]

    lengths = np.sqrt(pivots.hi[kept])
    back = np.append(scale, scale[0])[:, None] * u.hi
    rss = float(pivots.hi[-1])
    rss = 0.0 if rss <= _EXACT_ERROR * np.abs(u.hi[:m, -1]).sum() ** 2 else rss / scale[-1] ** 2
    # In row order, as a saved model's arrays are, since the layout decides the last bit of a sum.
    root, beta = np.ascontiguousarray(back[:, kept] / lengths), -back[:, -1] / scale[-1] + 0.0
    null = (back / scale)[: m - 1, : m - 1][:, ~kept[:-1]]
    effects = effects[kept] / lengths / scale[-1]
    first_row = np.append(root[m], beta[m])
    return Solution(kept[:-1], beta[: m - 1], root[: m - 1], effects, float(rss), null, first_row, ROUNDOFF)


def solve_within(
    difference: Floats,
    again: Callable[[bool], DD],
    totals: Floats,
    centre: Floats,
    rounding: Floats,
    noise: float,
) -> tuple[Floats, Solution]:
    """For columns less their groups' parts: their cross-products, and the solution.

    `difference` came by subtraction from cross-products with the diagonal `totals`, so it has their rounding.
    Where that is too much, again(exact) sums it afresh. `noise` is the relative error of the parts.
    """
    nothing = np.zeros(len(totals), bool)
    if (difference.diagonal() > 1e-3 * totals).all():
        solution = solve_fast(difference, centre, rounding, nothing)
        if solution and solution.error * (totals / difference.diagonal()).max() <= FAST_TOLERANCE:
            return difference, solution
    floor = np.maximum(noise**2 * totals, rounding**2 * (totals + centre**2 * totals[0]))

    def cleared(gram: DD) -> tuple[DD, Floats]:
        """Columns that the groups explain become 0; in the second, they keep their size, for tolerances."""
        is_left = gram.hi.diagonal() > floor
        kept = np.outer(is_left, is_left)
        kept[0] = kept[:, 0] = False
        kept[0, 0] = True
        gram = gram.scaled(kept)
        return gram, gram.hi + np.diag(np.append(np.where(is_left, 0.0, totals)[:-1], 0.0))

    gram, shown = cleared(again(False))
    relative = (
        np.sqrt(floor) / np.maximum(uncentred_norms(gram.hi, centre), 1e-300) * (gram.hi.diagonal() > 0)
    )
    relative = np.append(rounding[0], relative[1:])
    solution = solve_fast(gram.hi, centre, relative, nothing)
    if solution is None or solution.error > FAST_TOLERANCE:
        gram, shown = cleared(again(True))
        solution = solve_exact(gram, centre, relative)
    return shown, replace(solution, rss=0.0) if solution.rss <= floor[-1] else solution
