"""Are some rows too improbable under the fit of the others, and do single rows decide the conclusions?"""

import math
from dataclasses import replace

import numpy as np

from fitline.diagnostics.consequences import called, watched_coefficients, without_rows
from fitline.diagnostics.finding import Finding
from fitline.diagnostics.generalised.refits import FreeFit
from fitline.diagnostics.outliers import LEAST_SHIFT, RowNamer
from fitline.fitting.observed import likelihood_in, observed
from fitline.fitting.sampling import Sample
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.distributions import f_upper
from fitline.results.numbers import beside_error

ALPHA = 0.005
DOMINANT_COOK, DOMINANT_SHIFT = 1.0, 2.0
_MOST_OUTLIERS = 10


def _surprise(refit: FreeFit) -> Floats:
    """About what leaving out each row would take from the deviance (Williams 1987)."""
    at, leverage = refit.expected, np.where(refit.kept, np.minimum(refit.linear.leverage, 0.98), 0.0)
    pearson = at.errors(refit.rows.y) ** 2 / at.variance
    return np.asarray(
        refit.prior * (at.deviances(refit.rows.y) + pearson * leverage / (1 - leverage)) / refit.dispersion
    )


def set_outliers_aside(refit: FreeFit) -> tuple[Ints, FreeFit]:
    """One at a time, each judged by a refit without it."""
    alpha, found = ALPHA / refit.evidence.fit.n, list[int]()
    while len(found) < _MOST_OUTLIERS and refit.df > 5:
        surprise = _surprise(refit) * refit.kept
        if f_upper(surprise[k := int(np.nanargmax(surprise))], 1, math.inf) > 0.05 / refit.kept.sum() * (
            10 if refit.has_own_scale or refit.has_theta else 1
        ):
            break
        without = refit.keeping(refit.kept & (np.arange(len(surprise)) != k))
        if not without.plain.has_converged:
            break
        # The row's own deviance about the others' fit, less what the fit could give way.
        rise = _surprise(without)[k] / (1 + without.linear.leverage[k])
        if f_upper(rise, 1, math.inf if refit.is_binary else without.df) >= alpha:
            break
        found, refit = [*found, k], without
    added = np.flatnonzero(~refit.evidence.sample.drawn)
    far = [
        k
        for k, rise in zip(added, _surprise(refit)[added], strict=True)
        if f_upper(rise, 1, refit.df) < alpha
    ]
    return np.array([*found, *far], np.intp), refit


def _without(refit: FreeFit, index: Ints) -> tuple[float, str]:
    """The greatest shift of a coefficient in standard errors, and words for it."""
    sample: Sample = refit.evidence.sample
    fit, watched = sample.fit, watched_coefficients(sample.fit)
    if not sample.complete or fit.family is None:
        shift, _, words, _ = without_rows(refit.evidence, index)
        return shift, words
    rows = observed(sample)
    weights = np.where(np.isin(np.arange(sample.n), index), 0.0, rows.weighted(np.ones(sample.n)))
    found = replace(likelihood_in(fit, fit.family, replace(rows, weights=weights)), tolerance=1e-5).maximum(
        fit.solution.effects
    )
    if not found.has_converged:
        return 0.0, "some coefficient has no finite estimate"
    directions, before = fit.uncentred[watched, :-1], fit.uncentred[watched, -1]
    moves = directions @ (found.g - fit.solution.effects)
    shifts = np.abs(moves) / np.linalg.norm(directions, axis=1) / math.sqrt(fit.covariance.variance)
    k = int(shifts.argmax())
    old, new = (
        beside_error(value / fit.design.unit[watched[k]], abs(moves[k]))
        for value in (before[k], before[k] + moves[k])
    )
    return float(
        shifts[k]
    ), f"{called(fit, watched[k])} {'rises' if moves[k] > 0 else 'falls'} from {old} to {new}"


def row_findings(refit: FreeFit, outlying: Ints, name_rows: RowNamer) -> tuple[Finding, Finding]:
    sample = refit.evidence.sample
    outliers = Finding("outliers", "ok", "No row is further from the model than chance allows.")
    if len(outlying):
        names, is_one = name_rows(sample.row[outlying]), np.ptp(sample.row[outlying]) == 0
        shift, effect = _without(refit, outlying)
        seen = f"{names[0].upper()}{names[1:]} {'is' if is_one else 'are'} too improbable, given the others."
        has_spread = refit.has_own_scale or refit.has_theta
        status = "warn" if shift >= LEAST_SHIFT or (has_spread and sample.complete) else "ok"
        message = f"{seen} Without {'it' if is_one else 'them'} {effect}."
        rows = sorted(set(sample.row[outlying].tolist()))
        outliers = Finding("outliers", status, message, rows, size=shift, is_mild=shift < LEAST_SHIFT)  # type: ignore[arg-type]
    cooks = np.nan_to_num(sample.cooks_distance) * ~np.isin(np.arange(sample.n), outlying)
    influence = Finding("influence", "ok", "No single row decides the conclusions.")
    if (
        cooks[k := int(cooks.argmax())] > DOMINANT_COOK * refit.dispersion / sample.fit.covariance.variance
        and refit.kept[k]
    ):
        shift, effect = _without(refit, np.array([k]))
        if shift >= DOMINANT_SHIFT and _surprise(refit)[k] > 2 * math.log(sample.n):
            message = f"The fit leans on {name_rows(sample.row[[k]])}: without it {effect}."
            influence = Finding("influence", "warn", message, [int(sample.row[k])], size=shift)
    return outliers, influence
