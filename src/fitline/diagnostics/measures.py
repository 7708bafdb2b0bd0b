"""Each row's residual, leverage and influence, in closed form (Belsley, Kuh and Welsch 1980)."""

from functools import partial

import numpy as np
import polars as pl

from fitline.data.source import Chunk, Source
from fitline.engine.fold import each
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats
from fitline.regression.fit import Fit


def measures(fit: Fit, selection: Selection, brief: bool = False) -> dict[str, Floats]:
    """What divides by 1 - leverage is NaN at leverage 1. `brief` stops after the residual."""
    design = fit.design
    x, values = design.rows(selection), design.evaluator(selection)
    residual = design.response(values) - x.dot(fit.solution.beta) if fit.solution.rss else np.zeros(x.n)
    found = {"fitted": fit.line(x) + design.offset(values), "residual": residual * fit.y_unit}
    if brief:
        return found
    weights = 1.0 if selection.weights is None else selection.weights
    leverage = weights * fit.basis.leverage(x)
    leverage[leverage > 1 - 1e-10] = 1.0
    free, df = np.where((leverage < 1) & (not fit.perfect), 1 - leverage, np.nan), fit.df_residual
    with np.errstate(divide="ignore", invalid="ignore"):
        standard = residual * np.sqrt(weights / (free * fit.errors.variance))
        student = (
            standard * np.sqrt((df - 1) / np.maximum(df - standard**2, 0.0)) if df > 1 else standard * np.nan
        )
        odds = leverage / free
        rest = {
            "std_residual": standard,
            "student_residual": student,
            "cooks_distance": standard**2 * odds / fit.rank,
        }
        return found | {"leverage": leverage} | rest | {"dffits": student * np.sqrt(odds)}


def _chunk_frame(fit: Fit, brief: bool, chunk: Chunk) -> pl.DataFrame | None:
    selection = fit.design.rule.select(chunk)
    if not selection.n:
        return None
    return pl.DataFrame(
        {"row": selection.positions() + chunk.first_row + 1} | measures(fit, selection, brief),
        nan_to_null=True,
    )


def influence_frame(fit: Fit, source: Source, brief: bool = False) -> pl.DataFrame:
    return pl.concat(list(each(source, list(fit.design.variables), partial(_chunk_frame, fit, brief))))
