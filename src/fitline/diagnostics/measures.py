"""The table of each row's residual, leverage and influence."""

from functools import partial

import numpy as np
import polars as pl

from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import each
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.numerics.arrays import Floats
from fitline.numerics.families import Expected


def _linear(batch: FittedBatch) -> tuple[Floats, Floats]:
    """Standardised and studentised residuals."""
    standard, df = batch.standardised, batch.fit.df_residual
    return standard, standard * (np.sqrt((df - 1) / np.maximum(df - standard**2, 0.0)) if df > 1 else np.nan)


def _by_deviance(batch: FittedBatch, at: Expected) -> tuple[Floats, Floats]:
    """The deviance's, standardised; and Williams's (1987) estimate of the change on leaving out the row."""
    prior = 1.0 if batch.prior_weights is None else batch.prior_weights
    squares = prior * at.deviances(batch.response).clip(0) / batch.fit.covariance.variance
    sign = np.sign(at.errors(batch.response))
    return sign * np.sqrt(squares * (1 + batch.odds)), sign * np.sqrt(
        squares + batch.leverage * batch.standardised**2
    )


def _chunk_frame(fit: Fit, brief: bool, chunk: Chunk) -> pl.DataFrame | None:
    batch = fit.in_chunk(chunk)
    if not batch.n:
        return None
    fitted, residuals = batch.fitted, batch.residuals * fit.y_unit
    if (at := batch.expected) is not None:
        fitted, residuals = at.mean, at.errors(batch.response)
    found = {"row": batch.row, "fitted": fitted, "residual": residuals}
    if not brief:
        standard, student = _linear(batch) if at is None else _by_deviance(batch, at)
        found |= {"leverage": batch.leverage, "std_residual": standard, "student_residual": student}
        found |= {"cooks_distance": batch.cooks_distance, "dffits": student * np.sqrt(batch.odds)}
    return pl.DataFrame(found, nan_to_null=True)


def influence_frame(fit: Fit, source: Source, brief: bool = False) -> pl.DataFrame:
    """`brief` stops after the residual."""
    return pl.concat(list(each(source, list(fit.design.variables), partial(_chunk_frame, fit, brief))))
