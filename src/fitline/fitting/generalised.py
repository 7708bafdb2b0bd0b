"""Generalised linear models. A linear fit of the same rows settles the columns and their rank; Newton does
the rest."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import fold
from fitline.engine.threads import ONE_BLAS_THREAD
from fitline.errors import FitlineError
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.least_squares import least_squares
from fitline.fitting.methods import Generalised
from fitline.fitting.observed import (
    Held,
    constant_only,
    frequencies_of,
    likelihood_in,
    observed,
    stride_of,
    with_frequencies,
)
from fitline.fitting.options import Spec
from fitline.fitting.outcome import Values, check_response, settled_family, with_outcomes
from fitline.fitting.passes import merged
from fitline.fitting.separation import name_separation
from fitline.fitting.tally import RESPONSE
from fitline.formula.design import Design
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import chi_square_critical, ratio, special
from fitline.numerics.families import Family
from fitline.numerics.likelihood import Likelihood, Observed, Point, Sums, inverse_root, summed_over
from fitline.numerics.moments import cross_products
from fitline.numerics.negative_binomial import Histogram, with_theta
from fitline.numerics.rows import Rows

_MOST_PROFILED = 5e7  # rows × columns × (columns² + 100), up to which profile intervals are cheap
_START_STEPS = 6


@dataclass(frozen=True)
class _Totals:
    """Over the rows, with their weights."""

    sums: Floats  # of 1, y, and the part of the log likelihood that only y decides, if it is not in `counts`
    counts: Histogram | None  # where the values are whole

    def merge(self, other: "_Totals") -> "_Totals":
        return _Totals(
            self.sums + other.sums, self.counts and other.counts and self.counts.merge(other.counts)
        )


@np.errstate(all="ignore")  # a response that is impossible is refused afterwards
def _first_look(fit: Fit, stride: int, chunk: Chunk) -> tuple[Values, _Totals, Held] | None:
    batch = fit.in_chunk(chunk)
    if not batch.n:
        return None
    y, span, frequencies = batch.response, fit.tally.span(RESPONSE), frequencies_of(batch, chunk)
    values, weights, own = Values.of(y, span), with_frequencies(batch, frequencies), np.zeros(1)
    if fit.spec.family == "gamma":
        own = -np.log(y)
    elif not values.are_whole and span[1] <= 1:
        trials, functions = batch.trials, special()
        ways = -functions.betaln(trials * y + 1, trials * (1 - y) + 1) - np.log1p(trials)
        own = ways / trials + functions.xlogy(y, y) + functions.xlogy(1 - y, 1 - y)
    sums = [np.sum(part if weights is None else part * weights) for part in (y, own)]
    total = batch.n if weights is None else weights.sum()
    counts = Histogram.of(y, weights) if values.are_whole and span[0] >= 0 else None
    return values, _Totals(np.array([total, *sums]), counts), Held.of(batch, frequencies, stride)


def generalised_fit(spec: Spec, source: Source, design: Design, scale_on_used_rows: bool) -> Fit:
    pooled = least_squares(spec, source, design, scale_on_used_rows=scale_on_used_rows, approximate=True)
    stride = stride_of(pooled, source)
    look = partial(_first_look, pooled, stride)
    values, totals, held = fold(source, list(design.variables), look, merged, as_rows=True)  # type: ignore[misc]
    family = settled_family(pooled, values)
    if (coded := with_outcomes(pooled, family, values)) is not pooled:
        pooled, look = coded, partial(_first_look, coded, stride)
        totals = fold(source, list(design.variables), look, merged, as_rows=True)[1]  # type: ignore[index]
    check_response(pooled, family, values, source)
    pooled = replace(pooled, design=replace(pooled.design, is_whole=values.are_whole))
    is_binary = family.is_binomial and (values.are_whole or pooled.design.outcomes is not None)
    batch, frequencies = held.rows(pooled)
    rows = observed(batch, frequencies)
    if stride == 1:
        fit = _fitted(pooled, source, likelihood_in(pooled, family, rows, is_binary), None, totals)
        return replace(fit, most_leverage=float(fit.basis.leverage(batch.x).max()))
    with ONE_BLAS_THREAD:
        in_sample = likelihood_in(pooled, family, rows, is_binary)
        return _fitted(pooled, source, likelihood_in(pooled, family, source, is_binary), in_sample, totals)


def _start_sums(family: Family, mean: float, rows: Observed) -> Sums:
    """For least squares on the link of the response, drawn towards its mean."""
    eta = family.of_mean((rows.y + 0.5) / 2 if family.is_binomial else rows.y + family.is_count * mean / 10)
    at = family.at(eta)
    weights = rows.weighted(at.information)
    return cross_products(rows.x, weights), rows.x.t_dot(
        weights * (eta - rows.offset + at.errors(rows.y) / at.slope)
    )


def first_guess(likelihood: Likelihood, mean: float) -> Floats:
    products, pulls = likelihood.over(partial(_start_sums, likelihood.family, mean))
    half = inverse_root(likelihood.root.T @ products @ likelihood.root)
    return np.asarray(half @ (pulls @ likelihood.root @ half))


def _start(pooled: Fit, likelihood: Likelihood, in_sample: Likelihood | None, totals: _Totals) -> Floats:
    total, mean = totals.sums[0], totals.sums[1] / totals.sums[0]
    start = first_guess(in_sample or likelihood, mean)
    if likelihood.family.link == "inverse" and not math.isfinite(likelihood.at(start).deviance):
        return np.asarray(np.eye(1, pooled.rank)[0] * math.sqrt(pooled.gram[0, 0]) / mean)
    if in_sample is None or likelihood.family.link == "inverse":
        return start
    # The penalty keeps a level that is rare in the sample from running off.
    sample = replace(in_sample, tolerance=0.02, is_penalised=bool(pooled.design.levels))
    rough = sample.maximum(start, most_steps=_START_STEPS)
    if pooled.design.levels or not rough.has_converged:
        return rough.g
    # The sample's curvature serves for the first step on all the rows, which then needs only their score.
    half = inverse_root(rough.curvature * total / sample.over(_total_weight)[0])
    step = half @ (likelihood.score(rough.g) @ half)
    return rough.g + step if np.abs(likelihood.gauge @ step).max() < 0.2 else rough.g


def _total_weight(rows: Observed) -> Sums:
    return (rows.x.n if rows.weights is None else rows.weights.sum(),)


def _fitted(
    pooled: Fit, source: Source, likelihood: Likelihood, in_sample: Likelihood | None, totals: _Totals
) -> Fit:
    spec, separation = pooled.spec, None
    if likelihood.is_penalised and likelihood.family.name == "gamma":
        raise FitlineError('method="firth" is for yes/no responses and counts, which can be separated.')
    best = likelihood.maximum(start := _start(pooled, likelihood, in_sample, totals))
    if best.runaway is not None:
        separation = name_separation(pooled, likelihood.family, source, pooled.solution.root @ best.runaway)
        likelihood = replace(likelihood, is_penalised=True)
        best = likelihood.maximum(start)
    if (
        best.has_converged
        and totals.counts
        and spec.family in ("auto", "negative_binomial")
        and likelihood.family.is_count
    ):
        wider, found = with_theta(likelihood, best, totals.counts)
        gain = _log_likelihood(wider.family, found, totals) - _log_likelihood(likelihood.family, best, totals)
        if spec.family == "negative_binomial" or gain > 1:  # by AIC
            likelihood, best = replace(wider, family=replace(wider.family, name="negative_binomial")), found
    if not best.has_converged:
        raise FitlineError(
            "The fit did not converge, so there are no estimates. Look for wrong entries, or try fewer terms"
            + (' or link="log".' if likelihood.family.link == "inverse" else ".")
            + _offset_hint(pooled)
        )
    family = likelihood.family
    final = (
        best
        if family.is_canonical and not likelihood.is_penalised
        else replace(likelihood, is_penalised=False).at(best.g, True)
    )
    fit = _with_solution(pooled, family, replace(final, g=best.g))
    null_deviance = _null_deviance(pooled, likelihood, totals)
    method = Generalised(
        deviance=max(float(final.deviance), 0.0),
        null_deviance=null_deviance,
        gain=_penalised_gain(pooled, likelihood, best)
        if likelihood.is_penalised
        else null_deviance - final.deviance,
        log_likelihood=_log_likelihood(family, final, totals),
        total=float(totals.sums[0]),
        events=float(totals.sums[1]),
        is_binary=likelihood.is_binary,
        separation=separation.cause if separation else None,
        separating=separation.terms if separation else (),
        was_chosen=spec.family == "auto",
    )
    fit = replace(fit, method=method, spec=replace(spec, family=family.name))  # type: ignore[arg-type]
    is_cheap = min(fit.n, source.whole.rows) * fit.rank * (fit.rank**2 + 100) <= _MOST_PROFILED / (
        1 + 9 * likelihood.is_penalised
    )
    if spec.intervals == "profile" or (spec.intervals == "auto" and spec.se == "classical" and is_cheap):
        return _with_profile(fit, pooled, likelihood, best)
    return fit


def _offset_hint(fit: Fit) -> str:
    return " An exposure enters by its log, as in offset(log(years))." * bool(fit.design.formula.offsets)


def _with_solution(pooled: Fit, family: Family, point: Point) -> Fit:
    """On the link's scale, which has no centre or unit of its own."""
    design, old, df = pooled.design, pooled.solution, pooled.df_residual
    change = inverse_root(point.curvature)
    if change.shape[1] < pooled.rank:
        raise FitlineError(
            "Some rows are predicted so surely that the errors cannot be computed. Try fewer terms."
            + _offset_hint(pooled)
        )
    effects, root, beta = np.linalg.solve(change, point.g), old.root @ change, old.root @ point.g
    first_row = old.first_row[:-1] @ np.column_stack([change, point.g])
    back = pooled.gram[:-1, :-1] @ old.root
    products = back @ point.curvature @ back.T if pooled.basis.is_ill_conditioned else point.products
    gram = np.zeros_like(pooled.gram)
    gram[:-1, :-1], gram[-1, -1] = products, effects @ effects + point.pearson
    gram[-1, :-1] = gram[:-1, -1] = products @ beta
    dispersion = ratio(point.pearson, df) if family.estimates_dispersion else 1.0
    return replace(
        pooled,
        design=design.centred(np.append(design.centre[:-1], 0.0), np.append(design.unit[:-1], 1.0)),
        gram=gram,
        solution=replace(
            old, beta=beta, root=root, effects=effects, rss=float(point.pearson), first_row=first_row
        ),
        covariance=Covariance(dispersion, df if family.estimates_dispersion else math.inf),
        family=family,
        most_leverage=math.inf,
    )


def _log_likelihood(family: Family, point: Point, totals: _Totals) -> float:
    total, _, own = totals.sums.tolist()
    if not family.has_likelihood:
        return math.nan
    if family.name == "gamma":  # as in R, with the dispersion that the deviance gives
        shape = total / point.deviance if point.deviance > 0 else math.nan
        return float(total * (shape * math.log(shape) - math.lgamma(shape) - shape - 0.5) + own)
    return float(
        (totals.counts.saturated(family.theta) if family.is_count and totals.counts else own)
        - point.deviance / 2
    )


def _null_deviance(pooled: Fit, likelihood: Likelihood, totals: _Totals) -> float:
    """Of the intercept alone, with any offset."""
    formula, null, mean = pooled.design.formula, constant_only(likelihood), totals.sums[1] / totals.sums[0]
    if not formula.offsets and (counts := totals.counts):
        rows = Observed(Rows.of(np.ones((len(counts.values), 1))), counts.values, counts.weights)
        null = replace(null, over=partial(summed_over, rows))
    if not formula.intercept:
        return float(null.at(np.zeros(1)).deviance)
    if not formula.offsets:
        return float(null.at(likelihood.family.of_mean(np.array([mean]))).deviance)
    found = null.maximum(first_guess(null, mean))
    return float(found.deviance) if found.has_converged else math.nan


def _penalised_gain(pooled: Fit, likelihood: Likelihood, best: Point) -> float:
    null = likelihood.maximum(
        np.zeros(pooled.rank), np.eye(pooled.rank, int(pooled.design.formula.intercept))
    )
    return null.objective - best.objective if null.has_converged else math.nan


def _with_profile(fit: Fit, pooled: Fit, likelihood: Likelihood, best: Point) -> Fit:
    """Limits where the deviance has risen by the dispersion times the critical value of chi-square."""
    rise = fit.covariance.variance * chi_square_critical(1 - fit.level, 1)
    if not rise > 1e-20:
        return fit
    rough, limits = replace(likelihood, tolerance=1e-5), np.full((fit.design.width, 2), np.nan)
    for j in np.flatnonzero(fit.solution.kept):
        direction = pooled.uncentred[j, :-1]
        limits[j] = -rough.limit(best, -direction, rise), rough.limit(best, direction, rise)
    return replace(fit, covariance=replace(fit.covariance, limits=limits))
