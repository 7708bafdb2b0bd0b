"""Predictions for new rows, from the fit alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl

from fitline.data.cells.conform import conformed
from fitline.data.cells.levels import take
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.data.variable import Variable
from fitline.engine.fold import each
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.formula.selection import RowRule, Selection, check_weights
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.cr2 import ClusterFreedom
from fitline.numerics.distributions import normal_upper, t_critical
from fitline.numerics.families import Family, predictive_limits
from fitline.numerics.rows import Rows
from fitline.options import Level, Options
from fitline.preparing.replay import replayed

Interval = Literal["prediction", "confidence"]
Scale = Literal["response", "model"]
_MOST_EXACT_CELLS = 20_000  # of a ClusterFreedom, each of which every row must meet


@dataclass(frozen=True)
class Request(Options):
    interval: Annotated[Interval, "KIND", "for a new row, or for the line"] = "prediction"
    scale: Annotated[Scale, "SCALE", "the response's own, or that of its transformation"] = "response"
    level: Level = 0.95


@dataclass(frozen=True)
class Band:
    """On the model's scale, in the response's units."""

    centre: Floats  # NaN where an aliased fit cannot say
    half_width: Floats
    row_error: Floats  # the SD of one observation about the centre
    leverage: Floats
    is_new: Mask | bool  # its group was not in the data


def undoes_transform(fit: Fit, request: Request) -> bool:
    return request.scale == "response" and fit.branches is not None


def as_fitted(fit: Fit, new: Source) -> Source:
    """New data, with the columns that the model computes."""
    new = new.naming_groups(fit.design.formula.group_columns)
    return replayed(new, fit.derivation, columns_read(fit, new), fit.spec.weights)


def columns_read(fit: Fit, new: Source | None) -> list[str]:
    """Rows without the groups of random effects are in a new group."""
    formula = fit.design.formula
    raw = fit.derivation.behind(formula.group_columns)[0]
    is_named = formula.absorbs or (
        new is not None and any(all(map(new.has, own)) for own in (raw, formula.group_columns))
    )
    return (
        list(dict.fromkeys([*formula.needed_columns, *formula.group_columns]))
        if is_named
        else formula.needed_columns
    )


def raw_columns(fit: Fit) -> list[str]:
    return fit.derivation.behind(columns_read(fit, None))[0]


def predictions(fit: Fit, source: Source, request: Request) -> Iterator[pl.DataFrame]:
    """Frames with one row for each row of `source`; at least one frame."""
    names, weights = columns_read(fit, source), fit.spec.weights
    if weights is not None:
        try:
            source.resolve(weights)
            names = list(dict.fromkeys([*names, weights]))
        except FitlineError:
            if request.interval == "prediction" and (
                not fit.family or fit.family.name in ("gamma", "quasipoisson")
            ):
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
    own = Chunk({name: columns[name] for name in columns_read(fit, None)}, chunk.size)
    selection = RowRule(fills=design.rule.fills).select(own)
    kept = selection.positions()
    if named := [
        name for name in design.formula.group_columns if name in columns and name not in own.columns
    ]:
        selection = replace(
            selection, columns={**selection.columns, **{name: take(columns[name], kept) for name in named}}
        )
    if not selection.n:
        return _frame(fit, request, chunk.size, kept, {})
    weights: Any = 1.0
    if (name := fit.spec.weights) is not None:
        weights = np.asarray(columns.get(name, np.full(chunk.size, np.nan)))
        check_weights(weights, name)
        weights = weights[kept]
    return _frame(
        fit,
        request,
        chunk.size,
        kept,
        predict_rows(fit, selection, weights, request),
    )


def _line(batch: FittedBatch, quickly: bool) -> tuple[Floats, Any]:
    """The variance of each row's fitted value through the coefficients, and its degrees of freedom."""
    fit, x, covariance = batch.fit, batch.x, batch.fit.covariance
    if not covariance.is_sandwich and not covariance.has_own_df:
        return batch.line_leverage * covariance.variance, covariance.df
    variances, df = [], []
    for directions in (x.take(block).dot(fit.solution.root) for block in x.blocks()):
        if covariance.seen is None:
            variances.append(fit.standard_errors(directions) ** 2)
        else:  # the classical variance stands in where the sandwich is blind, as for a cluster's own effect
            unseen = covariance.unseen(directions)
            directions = directions @ covariance.seen @ covariance.seen.T
            variances.append(
                np.nan_to_num(fit.standard_errors(directions) ** 2) + unseen.clip(0) * covariance.variance
            )
        df.append(np.broadcast_to(fit.degrees_of_freedom(directions, quickly), len(directions)))
    return np.concatenate(variances), np.nan_to_num(np.concatenate(df), nan=covariance.df)


def band(
    fit: Fit, selection: Selection, weights: Floats | float, request: Request, strict: bool = True
) -> Band:
    batch, covariance = fit.at(selection, strict=strict), fit.covariance
    x, centre, for_row = batch.x, batch.fitted, request.interval == "prediction" and not fit.family
    is_slow = isinstance(covariance.freedom, ClusterFreedom) and (
        for_row or covariance.freedom.cells > _MOST_EXACT_CELLS
    )
    if fit.rank < fit.design.width:
        centre = np.where(_estimable(fit, x), centre, np.nan)
    error_df = covariance.df if fit.spec.clusters else fit.df_residual
    with np.errstate(divide="ignore", invalid="ignore"):
        of_line = [_line(batch, is_slow)]
        of_row: list[tuple[Any, Any]] = [
            ((fit.variances(x) if fit.variance_model else covariance.variance) / weights, error_df)
        ]
        if (placed := batch.placement) is not None:
            own = placed.unit_leverage * covariance.variance
            centre = np.where(placed.is_linked, centre, np.nan)
            of_line.append((own * ~placed.is_new, error_df))
            of_row.append((own * placed.is_new, max(placed.effects.groupings[0].count - 1, 1)))
        parts = of_line + of_row if for_row else of_line
        variance, df = reduce(np.add, (part for part, _ in parts)), covariance.df
        if covariance.has_own_df:  # Welch's; to five digits, since each distinct value costs a quantile
            df = np.exp(np.round(np.log(variance**2 / sum(part**2 / own_df for part, own_df in parts)), 5))
        half = t_critical(request.level, df) * fit.y_unit * np.sqrt(variance)
        row_error = np.sqrt(reduce(np.add, (part for part, _ in of_row)))
    return Band(
        centre,
        half,
        row_error * fit.y_unit,
        batch.line_leverage,
        placed is not None and placed.is_new,
    )


def _estimable(fit: Fit, x: Rows) -> Mask:
    return np.concatenate([fit.estimable(x.take(block).expanded()) for block in x.blocks()])


def _through_link(
    fit: Fit, family: Family, found: Band, weights: Floats, request: Request
) -> dict[str, Floats]:
    with np.errstate(all="ignore"):
        at = family.at(found.centre)
        ends = family.mean_limits(found.centre - found.half_width, found.centre + found.half_width)
        if request.interval == "prediction" and not family.is_binomial:
            critical, tail = t_critical(request.level, math.inf), (1 - request.level) / 2
            dispersion: Any = 1.0
            if family.estimates_dispersion:
                dispersion = fit.covariance.variance / weights
                tail = normal_upper(t_critical(request.level, fit.df_residual))
            elif fit.covariance.is_sandwich and family.theta == math.inf:  # which doubts Poisson's variance
                dispersion = np.maximum(fit.solution.rss / fit.df_residual / weights, 1.0)
            log_error, is_whole = found.half_width / critical * at.slope / at.mean, fit.design.is_whole
            low, high = predictive_limits(family, at.mean, dispersion, log_error**2, tail, is_whole)
            # Where the mean is hardly known, its own limits are the wider.
            ends = [np.ceil(ends[0]), np.floor(ends[1])] if family.is_count and is_whole else ends
            ends = [np.minimum(low, ends[0]), np.maximum(high, ends[1])]
        ends = [np.where(np.isnan(at.mean), np.nan, end) for end in ends]
    return {"fit": at.mean, "lower": ends[0], "upper": ends[1]}


def on_scale(fit: Fit, found: Band, weights: Floats, request: Request) -> dict[str, Floats]:
    """The prediction and its limits, on the scale that was asked for and within any bounds."""
    transform, half, row_error = fit.design.transform, found.half_width, found.row_error
    out = {"fit": found.centre, "lower": found.centre - half, "upper": found.centre + half}
    if fit.family and request.scale == "response":
        out = _through_link(fit, fit.family, found, weights, request)
    elif transform.steps and undoes_transform(fit, request):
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
    if (fit.spec.floor, fit.spec.ceiling) != (None, None) and (
        request.scale == "response" if fit.family else not transform.steps or undoes_transform(fit, request)
    ):
        out = {key: np.clip(values, fit.spec.floor, fit.spec.ceiling) for key, values in out.items()}
    return out


def predict_rows(
    fit: Fit, selection: Selection, weights: Floats, request: Request, strict: bool = True
) -> dict[str, Floats]:
    out = on_scale(fit, found := band(fit, selection, weights, request, strict), weights, request)
    outside = (found.leverage > fit.most_leverage * (1 + 1e-7)) | np.isnan(
        out["fit"] if fit.family else found.centre
    )
    for name in fit.design.formula.needed_columns:
        if isinstance(column := selection.columns[name], np.ndarray):
            low, high = fit.tally.span(name)
            slack = 1e-15 * max(abs(low), abs(high))
            outside |= column < low - slack
            outside |= column > high + slack
    return out | {"extrapolated": outside, "new_group": np.broadcast_to(found.is_new, selection.n)}


def _frame(
    fit: Fit, request: Request, size: int, kept: np.ndarray, values: dict[str, Floats]
) -> pl.DataFrame:
    has_mean = fit.design.transform.curved and undoes_transform(fit, request)
    flags = ["extrapolated", *(["new_group"] if fit.design.formula.random else [])]
    names = ["fit", "lower", "upper", *flags, *(["mean"] if has_mean else [])]

    def series(name: str) -> pl.Series:
        if len(kept) < size or name not in values:
            (column := np.full(size, np.nan))[kept] = values.get(name, np.nan)
        else:
            column = values[name]
        has_gaps = column.dtype != bool and bool(np.isnan(column).any())
        if name not in flags:
            return pl.Series(name, column, nan_to_null=has_gaps)
        return (
            pl.Series(name, column, nan_to_null=True).cast(pl.Boolean)
            if has_gaps
            else pl.Series(name, column > 0)
        )

    return pl.DataFrame(list(map(series, names)))
