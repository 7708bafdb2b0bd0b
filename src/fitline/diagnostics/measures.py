"""The table of each row's residual, leverage and influence."""

from functools import partial

import numpy as np
import polars as pl

from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import each
from fitline.fitting.fit import Fit


def _chunk_frame(fit: Fit, brief: bool, chunk: Chunk) -> pl.DataFrame | None:
    batch, df = fit.in_chunk(chunk), fit.df_residual
    if not batch.n:
        return None
    found = {"row": batch.row, "fitted": batch.fitted, "residual": batch.residuals * fit.y_unit}
    if not brief:
        standard = batch.standardised
        student = standard * (np.sqrt((df - 1) / np.maximum(df - standard**2, 0.0)) if df > 1 else np.nan)
        found |= {"leverage": batch.leverage, "std_residual": standard, "student_residual": student}
        found |= {"cooks_distance": batch.cooks_distance, "dffits": student * np.sqrt(batch.odds)}
    return pl.DataFrame(found, nan_to_null=True)


def influence_frame(fit: Fit, source: Source, brief: bool = False) -> pl.DataFrame:
    """`brief` stops after the residual."""
    return pl.concat(list(each(source, list(fit.design.variables), partial(_chunk_frame, fit, brief))))
