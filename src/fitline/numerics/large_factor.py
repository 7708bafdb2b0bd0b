"""Least squares where most columns are the dummies of one factor, in time that follows the levels' number
squared.

The other columns are solved within its levels, and each level's mean then follows. `span` holds the dummies.
With an intercept, that is column 0, and one level has no dummy.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.double_double import DD, exact_products
from fitline.numerics.solve import Solution, solve_within


def _others(size: int, span: slice, has_intercept: bool) -> Ints:
    """The columns of [X y] but the dummies and the intercept."""
    return np.append(np.arange(has_intercept, span.start), np.arange(span.stop, size))


def _level_sums(gram: DD, span: slice, has_intercept: bool) -> tuple[DD, DD]:
    """Each level's weight (levels,) and its sums of the other columns (levels, k); one without a dummy is
    first."""
    at, others = np.arange(span.start, span.stop), _others(len(gram.hi), span, has_intercept)
    weights, sums = gram[at, at], gram[np.ix_(at, others)]
    both = DD(np.column_stack([weights.hi, sums.hi]), np.column_stack([weights.lo, sums.lo]))
    if has_intercept:
        first = gram[:1, np.r_[0, others]] - exact_products(DD.of(np.ones((1, len(at)))), both.T)
        both = DD(np.vstack([first.hi, both.hi]), np.vstack([first.lo, both.lo]))
    return both[:, 0], both[:, 1:]


def _without_tail(gram: Floats) -> DD:
    return DD(gram, np.broadcast_to(0.0, gram.shape))


def solve_around(
    gram: Floats,
    exactly: Callable[[], DD],
    span: slice,
    centre: Floats,
    rounding: Floats,
    has_intercept: bool,
) -> Solution | None:
    """exactly() gives the cross-products to 32 digits, where the levels account for too much of a column.

    None where the level without a dummy weighs so little that its sums, the total less the others', are
    rounding.
    """
    if has_intercept and gram.diagonal()[span].sum() > (1 - 1e-6) * gram[0, 0] and gram[0, 0] % 1:
        return None
    others = _others(len(gram), span, has_intercept)

    def within(whole: DD) -> DD:
        weights, sums = _level_sums(whole, span, has_intercept)
        left = whole[np.ix_(others, others)] - exact_products((sums / weights[:, None]).T, sums.T)
        left = DD(np.pad(left.hi, (1, 0)), np.pad(left.lo, (1, 0)))
        left.hi[0, 0] = weights.hi.sum()
        return left

    quick, again = within(_without_tail(gram)).hi, cache(lambda: within(exactly()))
    totals, own = np.append(quick[0, 0], gram.diagonal()[others]), np.r_[0, others]
    reduced = solve_within(
        quick, lambda exact: again(), totals, np.append(0.0, centre[others]), rounding[own], 1e-15
    )[1]
    return expanded(reduced, gram, span, centre, has_intercept)


def expanded(reduced: Solution, gram: Floats, span: slice, centre: Floats, has_intercept: bool) -> Solution:
    """The solution for every column, from that of an intercept and the other columns within levels."""
    weights, sums = (part.hi for part in _level_sums(_without_tail(gram), span, has_intercept))
    p, levels, others = len(gram) - 1, len(weights), _others(len(gram), span, has_intercept)[:-1]
    means, shares = sums / weights[:, None], np.sqrt(weights / weights.sum())

    def from_slopes(slopes: Floats, level_values: Floats | float = 0.0) -> Floats:
        """Coefficients (p, m) that have these slopes, and leave these means in the levels."""
        out, by_level = np.zeros((p, slopes.shape[1])), level_values - means[:, :-1] @ slopes
        out[others], out[span] = slopes, by_level[has_intercept:] - by_level[0] * has_intercept
        out[:1] += by_level[0] * has_intercept
        return out

    # The levels' own directions, reflected so that the first is the constant.
    mirror = shares + np.eye(1, levels)[0]
    mirror /= np.sqrt(mirror[0])
    inverse_roots, rank = weights**-0.5, levels + len(reduced.effects) - 1
    root, across = np.zeros((p, rank)), mirror * inverse_roots
    first = (across[0] * mirror - np.eye(1, levels)[0] * inverse_roots[0]) * has_intercept
    np.multiply.outer(across[has_intercept:] - across[0] * has_intercept, mirror, out=root[span, :levels])
    root[np.arange(span.start, span.stop), np.arange(has_intercept, levels)] -= inverse_roots[has_intercept:]
    if has_intercept:
        root[span, 0], root[0, :levels] = 0.0, first
    root[:, levels:] = from_slopes(reduced.root[1:, 1:])
    of_levels = means[:, -1] / inverse_roots
    effects = np.append(mirror * (mirror @ of_levels) - of_levels, reduced.effects[1:])
    beta = from_slopes(reduced.beta[1:, None], means[:, -1:])[:, 0]

    null, aliased = _latest_aliased(from_slopes(reduced.null[1:]), np.sqrt(gram.diagonal()[:-1]))
    if aliased:
        beta, root = beta - null @ beta[aliased], root - null @ root[aliased]
    kept = ~np.isin(np.arange(p), aliased)
    first_row = np.append(root[0] - centre[:-1] @ root, beta[0] - centre[:-1] @ beta + centre[-1])
    return replace(
        reduced,
        kept=kept,
        beta=beta,
        root=root,
        effects=effects,
        null=null,
        first_row=first_row,
        reduced=reduced,
    )


def _latest_aliased(null: Floats, norms: Floats) -> tuple[Floats, list[int]]:
    """As in R, of each dependency the last column goes. Gives the null vectors that are 1 there, and 0 at
    the rest."""
    norms, pivots = np.where(norms > 0, norms, 1.0), []
    scaled = null * norms[:, None]
    for k in range(null.shape[1]):
        scaled[:, k:] /= np.abs(scaled[:, k:]).max(axis=0)
        scaled[:, k:] *= np.abs(scaled[:, k:]) > 1e-9
        row = int(np.flatnonzero(scaled[:, k:].any(axis=1))[-1])
        best = k + int(np.abs(scaled[row, k:]).argmax())
        scaled[:, [k, best]] = scaled[:, [best, k]]
        scaled -= np.outer(scaled[:, k], scaled[row] / scaled[row, k] * (np.arange(null.shape[1]) != k))
        pivots.append(row)
    null = (scaled / norms[:, None])[:, ::-1]
    return null / null[pivots[::-1], np.arange(len(pivots))], pivots[::-1]
