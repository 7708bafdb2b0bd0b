"""Average marginal effects: how the expected response changes with each predictor, over the fitted rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any

import numpy as np
import polars as pl

from fitline.data.source import Source
from fitline.errors import FitlineError, listing
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.fitting.passes import over_batches
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Name, Node, columns_of, label
from fitline.formula.titles import every_title
from fitline.numerics.arrays import Floats
from fitline.results.blocks import Heading, estimate_columns, field, tabulate, test_columns
from fitline.results.notes import Note, noted
from fitline.results.result import Listing

MOST_EFFECTS = 1000


@dataclass(frozen=True)
class _Change:
    """A factor from its reference to a level; a column of 0 and 1 from one to the other; or else a slope."""

    name: str
    column: str | None  # None for a factor that is computed
    factor: Node | None = None
    level: int = 0
    is_binary: bool = False


def _are_binary(names: Sequence[str], batch: FittedBatch) -> Any:
    return np.array([not (np.asarray(batch.selection.columns[name]) % 1).any() for name in names])


def _changes(fit: Fit, source: Source) -> Iterator[_Change]:
    design, seen = fit.design, set[str]()
    numeric = columns_of(*(node for node in design.formula.appearance if node not in design.levels))
    within_unit = [n for n in numeric if design.variables[n].kind != "text" and fit.tally.span(n) == (0, 1)]
    found = (
        over_batches(fit, source, partial(_are_binary, within_unit), np.logical_and) if within_unit else ()
    )
    binary = {name for name, is_binary in zip(within_unit, found, strict=True) if is_binary}
    bare = {inner.name for node in design.levels if isinstance(inner := factor_operand(node), Name)}
    for node in design.formula.appearance:
        if (levels := design.levels.get(node)) is None:
            for name in columns_of(node):
                if name not in {*seen, *bare} and design.variables[name].kind != "text":
                    yield _Change(name, name, is_binary=name in binary)
            seen.update(columns_of(node))
            continue
        column = inner.name if isinstance(inner := factor_operand(node), Name) else None
        for k, level in enumerate(levels.labels[1:], 1):
            yield _Change(f"{label(node)}[{level}]", column, node, k)


def _sums(batch: FittedBatch, columns: dict[str, Any], codes: dict[Node, Any], scale: Any) -> Floats:
    """For the rows changed so: the sum of `scale` times their mean's gradient, and then times their mean."""
    design, fit = batch.design, batch.fit
    values = design.evaluator(
        replace(batch.selection, columns={**batch.selection.columns, **columns}), strict=False
    )
    predictors = [
        np.full(batch.n, codes[node]) if node in codes
        else design.codes(node, values) if node in design.levels
        else values.numeric_columns(node, precise=False)
        for node in design.formula.appearance
    ]  # fmt: skip
    x = design.assemble(batch.n, predictors)
    line = x.dot(fit.solution.beta) * fit.y_unit + design.offset(values)
    mean, slope = (
        (line, np.ones(batch.n)) if fit.family is None else ((at := fit.family.at(line)).mean, at.slope)
    )
    return np.append(x.t_dot(slope * scale), (mean * scale).sum())


def _at_level(batch: FittedBatch, change: _Change, level: int) -> Floats:
    assert change.factor is not None
    value = batch.design.levels[change.factor].value_of(level)
    column = pl.repeat(value, batch.n, eager=True) if isinstance(value, str) else np.full(batch.n, value)
    return _sums(batch, {change.column: column} if change.column else {}, {change.factor: level}, 1.0)


def _slope(batch: FittedBatch, name: str) -> Floats:
    fit, x = batch.fit, np.asarray(batch.selection.columns[name])
    low, high = fit.tally.span(name)
    step: Any = 1e-6 * (high - low or 1.0)
    step = np.where(x > 0, np.minimum(step, 1e-4 * x), step) if low >= 0 else step
    # A step that the columns' own factors must not see.
    held = {node: batch.design.codes(node, batch.values) for node in batch.design.levels}
    scale = 1 / ((x + step) - (x - step))
    return _sums(batch, {name: x + step}, held, scale) - _sums(batch, {name: x - step}, held, scale)


def _summarise(changes: Sequence[_Change], batch: FittedBatch) -> Floats:
    design, fit, rows = batch.design, batch.fit, list[Any]()
    alone = {term.members[0].node: term.start for term in design.terms if len(term.members) == 1}
    uses = [
        name
        for node in (*(n for term in design.terms for n in term.nodes), *design.formula.offsets)
        for name in columns_of(node)
    ]
    at = batch.expected
    slopes, bends = (
        (batch.n, np.zeros(design.width))
        if at is None
        else (at.slope.sum(), batch.x.t_dot(at.slope * at.bend))
    )
    references: dict[Node, Floats] = {}
    for change in changes:
        name = str(change.column)
        if change.factor is not None:
            if change.factor not in references:
                references[change.factor] = _at_level(batch, change, 0)
            rows.append(_at_level(batch, change, change.level) - references[change.factor])
        elif change.is_binary:
            rows.append(
                np.subtract(*(_sums(batch, {name: np.full(batch.n, value)}, {}, 1.0) for value in (1.0, 0.0)))
            )
        elif uses.count(name) == 1 and (j := alone.get(Name(name))) is not None:  # in closed form
            beta, own = fit.solution.beta[j], np.eye(1, design.width, j)[0]
            rows.append(np.append(own * slopes + beta * bends, beta * slopes * fit.y_unit) / design.unit[j])
        else:
            rows.append(_slope(batch, name))
    return np.array(rows)


def effects(fit: Fit, source: Source) -> Listing:
    design, changes = fit.design, list(_changes(fit, source))
    if not 0 < len(changes) <= MOST_EFFECTS:
        raise FitlineError(
            f"effects() needs from 1 to {MOST_EFFECTS:,} predictors and levels, not {len(changes):,}."
        )
    means = over_batches(fit, source, partial(_summarise, changes), add) / fit.n
    tied = {
        change.name: others
        for change in changes
        if change.column and (others := fit.derivation.tied(change.column, design.formula.needed_columns))
    }
    is_known = np.isfinite(means).all(axis=1) & [change.name not in tied for change in changes]
    _, errors, df = fit.combine(np.where(is_known[:, None], means[:, :-1], 0.0))
    is_known &= fit.estimable(np.nan_to_num(means[:, :-1]))
    found = fit.inference(np.where(is_known, means[:, -1], np.nan), np.where(is_known, errors, np.nan), df)
    rows = [{"term": change.name, **row} for change, row in zip(changes, found, strict=True)]

    notes = ["Each is averaged over the rows used: for one unit more, or for a level against the reference."]
    notes += [
        f"{name} has no effect of its own, since {listing(others)} is computed from the same data."
        for name, others in tied.items()
    ]
    if any(math.isnan(row["estimate"]) and row["term"] not in tied for row in rows):
        notes.append("A blank row involves an aliased term, or a curve that has no slope at some row.")
    response, shown = label(design.formula.response), rows
    if fit.family and fit.family.is_binomial:
        response = f"{design.chance_of}, in percentage points"
        shown = [
            row | {key: 100 * row[key] for key in ("estimate", "std_error", "conf_low", "conf_high")}
            for row in rows
        ]
    columns = {
        "": field("term", str),
        **estimate_columns(fit.level),
        **test_columns(fit.covariance.t_name, fit.covariance.has_own_df),
    }
    said: list[Note] = [*noted("method", notes), *fit.covariance.notes()]
    return Listing(
        rows,
        said,
        tabulate(shown, columns),
        [Heading(f"Average effects on {response}")],
        every_title(design),
        shown,
    )
