"""Least squares: learn the design, fold the moments, solve."""

import operator
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import fold
from fitline.errors import FitlineError, quoted
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.learning import prepare
from fitline.fitting.methods import LeastSquares
from fitline.fitting.options import Spec
from fitline.fitting.tally import RESPONSE, Summary, Tally, summarise
from fitline.formula.design import Design, Term
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.distributions import chi_square_critical, ratio
from fitline.numerics.double_double import DD
from fitline.numerics.large_factor import solve_around
from fitline.numerics.moments import Moments
from fitline.numerics.remainders import Remainders
from fitline.numerics.solve import FAST_TOLERANCE, Solution, solve_exact, solve_fast

# Up to these sizes the exact tier, and a pass for the greatest leverage, cost little.
EXACT_CELLS, EXACT_COLUMNS = 500_000, 100
LEVERAGE_CELLS, LARGE_FACTOR = 2_000_000, 300
_ONE_CHUNK_ROWS = 4096


def least_squares(
    spec: Spec, source: Source, design: Design, *, scale_on_used_rows: bool = False, approximate: bool = False
) -> Fit:
    """The fit with classical errors, whatever its groups. `approximate` settles for a few digits."""
    prepared = prepare(source, design, scale_on_used_rows)
    design = prepared.design
    if (apart := np.abs(np.log10(design.unit[:-1]) - np.log10(design.unit[-1])) > 290).any():
        raise FitlineError(
            f"The coefficient of {quoted(design.names[apart.argmax()])} would be too large or too small for "
            "a float. Rescale it or the response."
        )

    def is_small(rows: int) -> bool:
        return not approximate and design.width <= EXACT_COLUMNS and rows * (design.width + 1) <= EXACT_CELLS

    solution: Solution | None = None
    tolerance = 1e-7 if approximate else FAST_TOLERANCE
    if factor := large_factor(design):
        tally, moments = _fold_moments(design, source, exact=False)

        def exactly() -> DD:
            found = _fold_moments(design, source, exact=True)[1]
            return DD(found.gram, found.tail)

        solution = solve_around(
            moments.gram, exactly, factor.span, design.centre, design.rounding, design.formula.intercept
        )
    elif prepared.first_size > _ONE_CHUNK_ROWS or not is_small(prepared.first_size):
        tally, moments = _fold_moments(design, source, exact=False)
        if not is_small(tally.n):
            counted = design.indicators & (spec.weights is None)
            solution = solve_fast(moments.gram, design.centre, design.rounding, counted)
            if solution is None or solution.error > tolerance:
                solution = _by_remainders(design, source, moments.gram, counted)
    if solution is None or solution.error > tolerance:
        tally, moments = _fold_moments(design, source, exact=True)
        solution = solve_exact(DD(moments.gram, moments.tail), design.centre, design.rounding)
    if not solution.kept.any():
        raise FitlineError(
            "Every predictor is 0 in the rows used, and there is no intercept: nothing can be estimated."
        )
    df = tally.n - len(solution.effects)
    estimates = design, moments.gram, solution, Covariance(ratio(solution.rss, df), df), spec.level
    branches = design.transform.branches(tally.span(RESPONSE))
    bound = _leverage_bound(design, moments, tally.n)
    return Fit(*estimates, spec, tally, LeastSquares(), branches, bound, notes=tuple(prepared.notes))


def from_wider(wider: Fit, spec: Spec, design: Design) -> Fit | None:
    """Without a pass, from the cross-products of a fit to the same rows. None if they lack a column, or if
    the exact tier is cheap or needed."""
    outer = wider.design
    if wider.n * (outer.width + 1) <= EXACT_CELLS or design.formula.intercept != outer.formula.intercept:
        return None
    levels = {node: outer.levels[node] for node in design.formula.appearance if node in outer.levels}
    design = replace(design, constants=outer.constants, levels=levels)
    place = {name: j for j, name in enumerate(outer.names)}
    if (
        not set(design.formula.appearance) <= set(outer.formula.appearance)
        or not set(design.names) <= place.keys()
    ):
        return None
    if large_factor(design):
        return None
    at = np.array([*(place[name] for name in design.names), outer.width])
    design, gram = design.centred(outer.centre[at], outer.unit[at]), wider.gram[np.ix_(at, at)]
    solution = solve_fast(gram, design.centre, design.rounding, design.indicators & (spec.weights is None))
    if solution is None or solution.error > FAST_TOLERANCE:
        return None
    df = wider.n - len(solution.effects)
    estimates = design, gram, solution, Covariance(ratio(solution.rss, df), df), spec.level
    return Fit(*estimates, spec, wider.tally, LeastSquares(), wider.branches, wider.most_leverage)


def _remainder_products(design: Design, remainders: Remainders, chunk: Chunk) -> Floats | None:
    used = design.rule.select(chunk)
    return remainders.products(design.rows(used, response=True), used.weights) if used.n else None


def _by_remainders(design: Design, source: Source, gram: Floats, counted: Mask) -> Solution | None:
    if (remainders := Remainders.of(gram)) is None:
        return None
    products = fold(
        source, list(design.variables), partial(_remainder_products, design, remainders), operator.add
    )
    assert products is not None
    return remainders.solve(gram, products, design.centre, design.rounding, counted)


def large_factor(design: Design) -> Term | None:
    """A factor with most of the columns, which is then quicker to eliminate than to solve for."""
    if design.width <= LARGE_FACTOR or design.formula.groups or design.is_generalised:
        return None
    widest = max(design.terms, key=lambda term: term.width)
    spans_constant = design.formula.intercept == widest.members[0].contrasts
    return widest if widest.is_factor and spans_constant and 2 * widest.width > design.width else None


def confirm_unchanged(fit: Fit, source: Source) -> None:
    """Before a return to memory that the user can change. Checksums would slow a plain fit by a third, so
    its own cross-products serve as one, and the passes from here on take checksums."""
    if not source.store.is_borrowed:
        return
    source.is_watched = True
    if fit.method.resists_outliers or fit.groups or fit.family or fit.pooling:
        return  # their first pass took checksums
    try:
        tally, moments = _fold_moments(fit.design, source, exact=False)
    except FitlineError:
        raise source.changed() from None
    norms = np.sqrt(fit.gram.diagonal())
    if tally.n != fit.n or (np.abs(moments.gram - fit.gram) > 1e-11 * np.outer(norms, norms)).any():
        raise source.changed()


def _fold_moments(design: Design, source: Source, exact: bool) -> tuple[Tally, Moments]:
    summary = fold(source, list(design.variables), partial(summarise, design, exact), Summary.merge)
    assert summary is not None and summary.moments is not None
    moments = summary.moments
    squares = moments.gram.diagonal()[design.dense_at]
    varies = (moments.lowest != 0) | (moments.highest != 0)
    if (lost := varies & ~((squares > 1e-250) & (squares < 1e280))).any():
        name = [*design.names, "the response"][design.dense_at[lost.argmax()]]
        raise FitlineError(
            f"The values of {quoted(name)}, or the weights, span too many orders of magnitude. Rescale them."
        )
    return summary.tally, moments


def _leverage_bound(design: Design, moments: Moments, n: int) -> float:
    """From the moments alone: the most extreme value, in a row otherwise as odd as normal data gets."""
    if n * design.width <= LEVERAGE_CELLS:
        return np.inf  # a pass will find the true one
    gram, at = moments.gram, design.dense_at[:-1]
    low, high, squares = moments.lowest[:-1], moments.highest[:-1], gram.diagonal()[at]
    total = gram[0, 0] if design.formula.intercept else n
    means = gram[0, at] / total * design.formula.intercept
    about_mean = squares - total * means**2
    extreme = np.divide(
        np.maximum(high - means, means - low) ** 2,
        about_mean,
        out=np.zeros(len(at)),
        where=about_mean > 1e-12 * squares,
    )
    bound = float(extreme.max(initial=0.0)) + chi_square_critical(0.01 / n, max(len(at), 1)) / total
    for term in design.terms:
        rarest = [min(filter(None, member.levels.counts)) / n for member in term.factors if member.levels]
        if rarest:
            own = 1.0 if len(rarest) == len(term.members) else chi_square_critical(0.01 / n, 1)
            cells = gram.diagonal()[term.span] if own == 1 else np.empty(0)
            bound += 2 * own / min(total * float(np.prod(rarest)), cells[cells > 0].min(initial=np.inf))
    return bound
