"""The coefficients of many resamples. Each function takes their counts (b, units) and gives (b, p), with NaN
for what a resample cannot estimate."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.data.variable import Variable
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import estimate
from fitline.fitting.robust import made_robust
from fitline.fitting.sampling import Sample, in_memory
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.reweighted import Products, solve_each
from fitline.resampling.schemes import Scheme

Refits = Callable[[Floats], Floats]
_MOST_STEPS, _LONGEST_MOVE, _SETTLED = 16, 3.0, 1e-4


def _coefficients(fit: Fit, moves: Floats, is_known: Mask) -> Floats:
    """After these moves (b, r) along the fit's orthonormal columns."""
    found = (fit.uncentred[:, -1] + moves @ fit.uncentred[:, :-1].T) * fit.y_unit / fit.design.unit[:-1]
    return np.where(is_known & fit.solution.kept, found, np.nan)


def _least_squares(fit: Fit, products: Products, counts: Floats) -> Floats:
    sums = products(counts)
    return _coefficients(fit, *solve_each(sums[:, :-1, :-1], sums[:, :-1, -1], fit.uncentred[:, :-1]))


@np.errstate(all="ignore")
def _by_scoring(rows: Sample, scheme: Scheme, products: Products, counts: Floats) -> Floats:
    """From the fit's own estimate. A coefficient that keeps moving is one that the resample separates."""
    fit, q = rows.fit, products.z
    assert fit.family is not None
    directions, weights = fit.uncentred[:, :-1], counts if scheme.codes is None else counts[:, scheme.codes]
    weights = weights if rows.prior_weights is None else weights * rows.prior_weights
    least = _SETTLED * np.sqrt((directions**2).sum(axis=1) * fit.covariance.variance)
    moves, is_known = np.zeros((len(counts), fit.rank)), np.zeros((len(counts), len(directions)), bool)
    active, line = np.arange(len(counts)), rows.fitted[None]
    for _ in range(_MOST_STEPS):
        at, own = fit.family.at(line), weights[active]
        pulls, information = (own * at.score(at.errors(rows.response))) @ q, own * at.information
        steps, is_fixed = solve_each(products(np.nan_to_num(information)), pulls, directions)
        is_settled = np.abs(steps @ directions.T) <= least
        is_known[active], change = is_fixed & is_settled, steps @ q.T
        shrink = np.maximum(np.abs(change).max(axis=1, keepdims=True) / _LONGEST_MOVE, 1.0)
        moves[active] += steps / shrink
        goes_on = (is_fixed & ~is_settled).any(axis=1) & np.isfinite(shrink[:, 0])
        active, line = active[goes_on], (line + change / shrink)[goes_on]
        if not len(active):
            break
    return _coefficients(fit, moves, is_known)


def _one_refit(rows: Sample, scheme: Scheme, counts: Floats) -> Floats:
    fit, times = rows.fit, (counts if scheme.codes is None else counts[scheme.codes]).astype(np.intp)
    index = np.repeat(np.arange(rows.n), times)
    columns, design = dict(rows.take(index).selection.columns), fit.design
    if design.formula.random and scheme.codes is not None:  # a group that is drawn twice is two groups
        copies = np.arange(len(index)) - np.repeat(np.cumsum(times) - times, times)
        name = design.formula.group_columns[0]
        columns[name] = copies * float(scheme.size) + scheme.codes[index]
        design = replace(design, variables={**design.variables, name: Variable(name, scale="nominal")})
    method = "firth" if fit.is_penalised else fit.spec.method
    spec = replace(fit.spec, learnt=design, method=method, intervals="wald" if fit.family else "auto")
    try:
        refit = estimate(spec, source := in_memory(columns, design.variables))[0]
        refit = made_robust(refit, source) if method == "robust" else refit
    except FitlineError:
        return np.full(design.width, np.nan)
    is_known = refit.estimable(refit.to_working(np.eye(design.width))) | (refit.rank == fit.rank)
    return np.where(is_known, [row["estimate"] for row in refit.coefficients], np.nan)


def _absorbs_within_units(rows: Sample, scheme: Scheme) -> bool:
    """Each group is then drawn whole, so that what is left within it stays as it is."""
    if rows.placement is None or scheme.codes is None or rows.design.formula.random:
        return False
    pairs = (codes * scheme.size + scheme.codes for codes in rows.placement.codes)
    return all(
        len(np.unique(own)) == len(np.unique(codes))
        for own, codes in zip(pairs, rows.placement.codes, strict=True)
    )


def refits_of(rows: Sample, scheme: Scheme) -> tuple[Refits, int]:
    """And about how many cells one resample takes, or 0 if it is a whole fit."""
    fit = rows.fit
    if (
        fit.method.resists_outliers
        or fit.is_penalised
        or (fit.groups and not _absorbs_within_units(rows, scheme))
    ):
        return lambda counts: np.array([_one_refit(rows, scheme, own) for own in counts]), 0
    q = rows.x.dot(fit.solution.root)
    if fit.family:
        return partial(_by_scoring, rows, scheme, Products(q, None)), 4 * rows.n + fit.rank**2
    z = np.column_stack([q, rows.residuals]) * np.sqrt(rows.weights)[:, None]
    return partial(_least_squares, fit, Products(z, scheme.codes)), scheme.size + fit.rank**2
