"""The pass after the solve: a sandwich's meat, the greatest leverage, and the residuals' shape."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.data.cells.levels import ordering_values
from fitline.data.source import Source
from fitline.engine.threads import ONE_BLAS_THREAD
from fitline.errors import FitlineError, counted
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.fitting.passes import merged, over_batches
from fitline.fitting.sampling import draw_sample
from fitline.fitting.sandwich import Sandwich, has_no_residual
from fitline.fitting.series_errors import ByPeriod
from fitline.fitting.variance_model import fit_variance_model
from fitline.numerics.absorb import Absorber
from fitline.numerics.arrays import Floats
from fitline.numerics.quadrature import Quadrature
from fitline.results.notes import noted

SHAPE_POINTS = 16


@dataclass(frozen=True)
class _Sums:
    most_leverage: float
    without_residual: int  # rows of leverage 1
    shape: Quadrature | None
    meat: Any
    ends: tuple[float, float]  # the first and last value of order=, where it matters
    in_order: bool
    repeats: bool  # two neighbours have the same time

    def merge(self, other: "_Sums") -> "_Sums":
        return _Sums(
            max(self.most_leverage, other.most_leverage),
            self.without_residual + other.without_residual,
            self.shape and other.shape and self.shape.merge(other.shape),
            merged(self.meat, other.meat),
            (self.ends[0], other.ends[1]),
            self.in_order and other.in_order and not self.ends[1] > other.ends[0],
            self.repeats or other.repeats or self.ends[1] == other.ends[0],
        )


def _sum(sandwich: Sandwich | None, batch: FittedBatch) -> _Sums:
    fit, shape = batch.fit, None
    times: Floats = np.full(1, np.nan)
    if fit.design.transform.curved:
        variances: Any = fit.variances(batch.x) if fit.variance_model else fit.covariance.variance
        scaled = (
            0 * batch.residuals if fit.perfect else batch.residuals * np.sqrt(batch.weighted(1 / variances))
        )
        shape = Quadrature.roughly(scaled, SHAPE_POINTS)
    if sandwich and sandwich.needs_order and (order := fit.spec.order) is not None:
        times = ordering_values(batch.selection.columns[order], fit.design.variables[order])
    meat = sandwich.meat(batch) if sandwich and not fit.perfect else None
    lone = int(has_no_residual(batch).sum()) if sandwich and sandwich.leverage_power is not None else 0
    # Without a sandwich, many rows are not worth a product each: the fit has a bound.
    leverage = (
        fit.most_leverage if sandwich is None and fit.most_leverage < np.inf else batch.line_leverage.max()
    )
    in_order, repeats = bool((np.diff(times) >= 0).all()), bool((np.diff(times) == 0).any())
    return _Sums(float(leverage), lone, shape, meat, (times[0], times[-1]), in_order, repeats)


def with_residual_pass(fit: Fit, sandwich: Sandwich | None, source: Source, absorber: Absorber | None) -> Fit:
    sums = over_batches(fit, source, partial(_sum, sandwich))
    if not sums.in_order and not sums.repeats:
        with np.errstate(all="ignore"):
            sums = _sum(sandwich, draw_sample(fit, source, size=fit.n))
    if sums.repeats:
        return with_residual_pass(fit, ByPeriod.of_times(fit, source), source, absorber)
    # A new group's rows have more leverage than any that were fitted, and are no extrapolation for that.
    most_leverage = np.inf if fit.design.formula.random else sums.most_leverage
    fit = replace(fit, most_leverage=most_leverage, residual_shape=sums.shape and sums.shape.compressed())
    if sandwich is None:
        return fit
    if fit.family and not fit.df_residual:
        raise FitlineError(
            "With as many coefficients as rows there are no residuals, so use classical errors."
        )
    if fit.perfect:
        meat, words = np.eye(fit.rank) * fit.covariance.variance, fit.spec.errors_name
        return replace(
            fit, covariance=replace(fit.covariance, meat=meat, kind=str(fit.spec.se), description=words)
        )
    covariance, notes = sandwich.covariance(sums.meat, fit, source, absorber)
    if fit.is_penalised and covariance.meat is not None:
        sizes, directions = np.linalg.eigh(covariance.meat)
        covariance = replace(covariance, meat=directions * sizes.clip(covariance.variance) @ directions.T)
        notes.append(
            "Separated rows have next to no residuals, so with Firth's penalty no error is let fall below "
            "the classical one."
        )
    if sums.without_residual:
        handling = (
            "the pooled variance stands in for it"
            if sandwich.leverage_power
            else "errors of terms that rest on such a row are too small"
        )
        notes.append(
            f"{counted(sums.without_residual, 'row')} of leverage 1: such a row has no residual, "
            f"so {handling}."
        )
    return replace(fit, covariance=covariance, notes=(*fit.notes, *noted("errors", notes)))


@ONE_BLAS_THREAD
def with_variance_model(fit: Fit, sample: FittedBatch, along: Floats | None = None) -> Fit:
    """Unless it is to lie `along` a known direction, the candidates are the fitted value and each term."""
    usable = np.flatnonzero(sample.leverage < 0.99)
    squares = sample.standardised[usable] ** 2 * fit.covariance.variance
    if len(usable) < 10 or fit.df_model == 0 or not squares.any():
        return fit
    narrow = [term for term in fit.design.terms if term.width <= min(30, len(usable) / 10)][:200]
    terms = (np.eye(fit.design.width, term.width, -term.start) for term in narrow)
    candidates = [fit.solution.beta[:, None], *terms] if along is None else [along[:, None]]
    found = fit_variance_model(
        sample.x if len(usable) == sample.n else sample.x.take(usable), squares, candidates
    )
    # Undoing a log would blow up any guess of how the spread goes on growing.
    return replace(
        fit, variance_model=replace(found, most_beyond=0.0) if fit.design.transform.curved else found
    )
