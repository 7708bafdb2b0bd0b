"""The pass after the solve: a sandwich's meat, the greatest leverage, and the residuals' shape."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.data.cells.levels import ordering_values
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import fold
from fitline.errors import counted
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.fitting.sampling import draw_sample
from fitline.fitting.sandwich import Sandwich, cluster_notes, has_no_residual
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

    def merge(self, other: "_Sums") -> "_Sums":
        return _Sums(
            max(self.most_leverage, other.most_leverage),
            self.without_residual + other.without_residual,
            self.shape and other.shape and self.shape.merge(other.shape),
            self.meat and self.meat.merge(other.meat),
            (self.ends[0], other.ends[1]),
            self.in_order and other.in_order and self.ends[1] <= other.ends[0],
        )


def _sum_chunk(fit: Fit, sandwich: Sandwich | None, chunk: Chunk) -> _Sums | None:
    batch = fit.in_chunk(chunk)
    return _sum(batch, sandwich) if batch.n else None


def _sum(batch: FittedBatch, sandwich: Sandwich | None) -> _Sums:
    fit, shape = batch.fit, None
    times: Floats = np.zeros(1)
    if fit.design.transform.curved:
        scaled = (
            0 * batch.residuals
            if fit.perfect
            else batch.residuals * np.sqrt(batch.weights / fit.variances(batch.x))
        )
        shape = Quadrature.of(scaled, SHAPE_POINTS)
    if sandwich and sandwich.needs_order and (order := fit.spec.order) is not None:
        times = ordering_values(batch.selection.columns[order], fit.design.variables[order])
    meat = sandwich and sandwich.meat(batch, batch.x, fit.basis)
    lone = int(has_no_residual(batch).sum()) if sandwich else 0
    in_order = bool((np.diff(times) >= 0).all())
    return _Sums(float(batch.unit_leverage.max()), lone, shape, meat, (times[0], times[-1]), in_order)


def with_residual_pass(fit: Fit, sandwich: Sandwich | None, source: Source) -> Fit:
    sums = fold(source, list(fit.design.variables), partial(_sum_chunk, fit, sandwich), _Sums.merge)
    assert sums is not None
    if not sums.in_order:
        with np.errstate(all="ignore"):
            sums = _sum(draw_sample(fit, source, size=fit.n), sandwich)
    fit = replace(
        fit, most_leverage=sums.most_leverage, residual_shape=sums.shape and sums.shape.compressed()
    )
    if sandwich is None:
        return fit
    covariance = sandwich.covariance(sums.meat, fit.basis, fit.n, fit.covariance)
    notes = cluster_notes(covariance, fit.df_model)
    if fit.perfect:
        covariance = replace(covariance, meat=np.eye(fit.rank) * covariance.variance)
    elif sums.without_residual:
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
