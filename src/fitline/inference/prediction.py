"""Predictions for new rows, from the fit alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
import polars as pl

from fitline.data.cells.conform import conformed
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.data.variable import Variable
from fitline.engine.fold import each
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.fit import Fit
from fitline.formula.selection import RowRule, Selection, check_weights
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.distributions import t_critical
from fitline.numerics.rows import Rows
from fitline.options import Level, Options
from fitline.preparing.replay import replayed

Interval = Literal["prediction", "confidence"]
Scale = Literal["response", "model"]


@dataclass(frozen=True)
class Request(Options):
    interval: Annotated[Interval, "KIND", "for a new row, or for the line"] = "prediction"
    scale: Annotated[Scale, "SCALE", "the response's own, or that of its transformation"] = "response"
    level: Level = 0.95


@dataclass(frozen=True)
class Band:
    """On the model's scale, in the response's units."""

    centre: Floats  # NaN where an aliased fit cannot say
    line_error: Floats
    row_error: Floats  # the SD of one observation at weight 1
    leverage: Floats


def undoes_transform(fit: Fit, request: Request) -> bool:
    return request.scale == "response" and fit.branches is not None


def as_fitted(fit: Fit, new: Source) -> Source:
    """New data, with the columns that the model computes."""
    return replayed(new, fit.derivation, fit.design.formula.needed_columns, fit.spec.weights)


def raw_columns(fit: Fit) -> list[str]:
    return fit.derivation.behind(fit.design.formula.needed_columns)[0]


def predictions(fit: Fit, source: Source, request: Request) -> Iterator[pl.DataFrame]:
    """Frames with one row for each row of `source`; at least one frame."""
    names, weights = fit.design.formula.needed_columns, fit.spec.weights
    if weights is not None:
        try:
            source.resolve(weights)
            names = list(dict.fromkeys([*names, weights]))
        except FitlineError:
            if request.interval == "prediction":
                raise FitlineError(
                    f"The fit is weighted, so a prediction interval needs each new row's weight. Add the "
                    f"column {listing(map(quoted, fit.derivation.behind([weights])[0]))}, "
                    "or ask for --interval confidence (in Python, interval=)."
                ) from None
    found = {name: source.variable(name) for name in names}
    empty = True
    for frame in each(source, names or source.store.names[:1], partial(_predict_chunk, fit, found, request)):
        empty = False
        yield frame
    if empty:
        yield _frame(fit, request, 0, np.empty(0, np.intp), {})


def _predict_chunk(fit: Fit, found: dict[str, Variable], request: Request, chunk: Chunk) -> pl.DataFrame:
    design = fit.design
    columns = {
        name: conformed(chunk.columns[name], new, design.variables[name]) for name, new in found.items()
    }
    own = Chunk({name: columns[name] for name in fit.design.formula.needed_columns}, chunk.size)
    selection = RowRule(fills=design.rule.fills).select(own)
    kept = selection.positions()
    if not selection.n:
        return _frame(fit, request, chunk.size, kept, {})
    weights = np.ones(chunk.size)
    if (name := fit.spec.weights) is not None:
        weights = np.asarray(columns.get(name, np.full(chunk.size, np.nan)))
        check_weights(weights, name)
    return _frame(fit, request, chunk.size, kept, predict_rows(fit, selection, weights[kept], request))


def band(fit: Fit, selection: Selection, strict: bool = True) -> Band:
    batch = fit.at(selection, strict=strict)
    x, centre = batch.x, batch.fitted
    if fit.covariance.is_sandwich:
        line_error = np.concatenate(
            [fit.standard_errors(x.take(b).dot(fit.solution.root)) for b in x.blocks()]
        )
    else:
        line_error = np.sqrt(batch.unit_leverage * fit.covariance.variance)
    if fit.rank < fit.design.width:
        centre = np.where(_estimable(fit, x), centre, np.nan)
    return Band(centre, line_error * fit.y_unit, np.sqrt(fit.variances(x)) * fit.y_unit, batch.unit_leverage)


def _estimable(fit: Fit, x: Rows) -> Mask:
    return np.concatenate([fit.estimable(x.take(block).expanded()) for block in x.blocks()])


def predict_rows(
    fit: Fit, selection: Selection, weights: Floats, request: Request, strict: bool = True
) -> dict[str, Floats]:
    found, transform = band(fit, selection, strict), fit.design.transform
    with np.errstate(divide="ignore", invalid="ignore"):
        row_error = found.row_error / np.sqrt(weights)
    error = np.hypot(found.line_error, row_error) if request.interval == "prediction" else found.line_error
    half = t_critical(request.level, fit.covariance.df) * error
    out = {"fit": found.centre, "lower": found.centre - half, "upper": found.centre + half}
    if transform.steps and undoes_transform(fit, request):
        centre = transform.backward(found.centre, fit.branches)
        ends = [
            np.where(np.isnan(centre), np.nan, transform.backward(out[end], fit.branches, hold=True))
            for end in ("lower", "upper")
        ]
        out = {"fit": centre, "lower": np.minimum(*ends), "upper": np.maximum(*ends)}
        if shape := fit.residual_shape:
            # Duan's (1983) smearing: the average over the residuals' distribution.
            values = (
                transform.backward(found.centre + row_error * e, fit.branches, hold=True)
                for e in shape.origin + shape.nodes
            )
            with np.errstate(invalid="ignore"):
                mean = sum(w * v for w, v in zip(shape.weights / shape.weights.sum(), values, strict=True))
            out["mean"] = np.where(np.isfinite(mean + centre), mean, np.nan)
    outside = (found.leverage > fit.most_leverage * (1 + 1e-7)) | np.isnan(found.centre)
    for name in fit.design.formula.needed_columns:
        if isinstance(column := selection.columns[name], np.ndarray):
            low, high = fit.tally.span(name)
            slack = 1e-15 * max(abs(low), abs(high))
            outside |= (column < low - slack) | (column > high + slack)
    return out | {"extrapolated": outside.astype(float)}


def _frame(
    fit: Fit, request: Request, size: int, kept: np.ndarray, values: dict[str, Floats]
) -> pl.DataFrame:
    has_mean = fit.design.transform.curved and undoes_transform(fit, request)
    names = ["fit", "lower", "upper", "extrapolated", *(["mean"] if has_mean else [])]
    columns = np.full((len(names), size), np.nan)
    for column, name in zip(columns, names, strict=True):
        column[kept] = values.get(name, np.nan)
    return pl.DataFrame(dict(zip(names, columns, strict=True)), nan_to_null=True).cast(
        {"extrapolated": pl.Boolean}
    )
