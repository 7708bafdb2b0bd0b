"""Marginal means, their pairwise contrasts, and simple slopes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations, product
from typing import Any

import numpy as np
import polars as pl

from fitline.data.options import as_values
from fitline.data.source import Chunk, Source
from fitline.data.store import Column
from fitline.data.variable import fold as fold_name
from fitline.engine.fold import fold
from fitline.errors import FitlineError, check_choice, listing, quoted, suggestion
from fitline.formula.evaluate import degree, factor_operand
from fitline.formula.nodes import Name, Node, columns_of, label
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import adjusted, t_critical
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.studentized_range import range_critical, range_upper
from fitline.regression.fit import Fit
from fitline.results import blocks
from fitline.results.blocks import Heading, Record, estimate_columns, tabulate, test_columns
from fitline.results.numbers import number
from fitline.results.result import Listing

MOST_ROWS = 20_000
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class _Point:
    """A place in the reference grid.

    Other factors are averaged equally; other covariates are at their means.
    """

    levels: Mapping[Node, int] = field(default_factory=dict)
    values: Mapping[str, float] = field(default_factory=dict)
    shown: Record = field(default_factory=dict)
    nudge: tuple[Node, float] | None = None

    def with_(self, other: "_Point") -> "_Point":
        return _Point(
            {**self.levels, **other.levels}, {**self.values, **other.values}, self.shown | other.shown
        )


def _row(fit: Fit, point: _Point) -> tuple[Floats, float]:
    """The average row of X at a point, and the offset there."""
    design = fit.design
    columns: dict[str, Column] = {name: pl.Series([None], dtype=pl.String) for name in design.formula.columns}
    columns |= {
        name: np.array([point.values.get(name, fit.tally.mean(name))]) for name in fit.tally.columns[:-1]
    }
    values = design.evaluator(Selection(columns, 1))
    entries: dict[Node, Floats] = {}
    for node in design.formula.appearance:
        if node not in design.levels:
            entries[node] = np.ravel(values.numeric_columns(node, precise=False))  # type: ignore[arg-type]
            entries[node] += point.nudge[1] if point.nudge and point.nudge[0] == node else 0.0
            continue
        count, code = len(design.levels[node].labels), point.levels.get(node)
        is_threshold = not isinstance(factor_operand(node), Name) and design.levels[node].labels == (
            "FALSE",
            "TRUE",
        )
        if (
            code is None
            and is_threshold
            and not any(design.variables[name].categorical for name in columns_of(node))
        ):
            code = int(design.codes(node, values)[0])
        entries[node] = np.full(count, 1 / count) if code is None else np.eye(1, count, code)[0]
    parts = [
        reduce(np.kron, [entries[m.node][m.contrasts :] for m in term.members[::-1]]) for term in design.terms
    ]
    return np.concatenate([np.ones(int(design.formula.intercept)), *parts]), float(
        np.sum(design.offset(values))
    )


def _predictor(fit: Fit, name: str) -> Node:
    """A predictor by its label, or else by its column; a factor wins where a column is used twice."""
    nodes = sorted(fit.design.formula.appearance, key=lambda node: node not in fit.design.levels)
    key = fold_name(str(name)).replace(" ", "").strip("`")
    for spelling in (label, lambda node: " and ".join(columns_of(node))):
        if found := [node for node in nodes if fold_name(spelling(node)).replace(" ", "") == key]:
            return next((node for node in found if spelling(node) == name), found[0])
    raise FitlineError(
        f"The model has no predictor {quoted(name)}. "
        f"{suggestion(str(name), [*map(label, nodes)], 'predictors')}"
    )


def _points(fit: Fit, name: str, wanted: Any = None, source: Source | None = None) -> list[_Point]:
    """A factor's levels; or a covariate's `wanted` values, by default its mean and one SD to each side."""
    node = _predictor(fit, name)
    column = columns_of(node)[0]
    if levels := fit.design.levels.get(node):
        codes = list(range(len(levels.labels))) if wanted is None else [*map(levels.find, as_values(wanted))]
        if None in codes:
            raise FitlineError(f"{label(node)} has only the levels {listing(map(quoted, levels.labels))}.")
        is_coded = isinstance(factor_operand(node), Name) and fit.design.variables[column].kind != "text"
        return [
            _Point(
                {node: k},
                {column: float(levels.value_of(k))} if is_coded else {},
                {label(node): levels.labels[k]},
            )
            for k in codes
            if k is not None
        ]
    if wanted is None and source is None:
        raise FitlineError(
            f"{label(node)} is not a factor. Give its values with at=, or fit it as factor({column})."
        )
    given = _typical_values(fit, source, column) if wanted is None and source else as_values(wanted)
    values = [
        value
        for value in map(fit.design.variables[column].code_of, given)
        if value is not None and math.isfinite(value)
    ]
    if len(values) < len(given) or not values:
        raise FitlineError(f"The values of {quoted(column)} must be numbers.")
    return [_Point({}, {column: value}, {column: value}) for value in values]


def _typical_values(fit: Fit, source: Source, column: str) -> list[float]:
    def summarise(chunk: Chunk) -> Quadrature | None:
        used = fit.design.rule.select(chunk)
        return Quadrature.of(np.asarray(used.columns[column]), 3) if used.n else None

    found = fold(source, list(fit.design.variables), summarise, Quadrature.merge)
    steps = found.recurrence() if found else None
    if steps is None or len(steps.b) < 2:
        return sorted(set(fit.tally.span(column)))
    deviation = steps.b[0] * math.sqrt(fit.n / (fit.n - 1))
    return [fit.tally.mean(column) + side * deviation for side in (-1, 0, 1)]


def _grid(fit: Fit, names: Names, at: Mapping[str, Any], source: Source | None = None) -> list[_Point]:
    """All combinations, the first name varying fastest."""
    axes = [_points(fit, name, at.get(name), source) for name in _listed(names)]
    if math.prod(map(len, axes)) > MOST_ROWS:
        raise FitlineError(f"That makes more than the limit of {MOST_ROWS:,} combinations.")
    return [reduce(_Point.with_, parts[::-1], _Point()) for parts in product(*axes[::-1])]


def _listed(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _groups(
    fit: Fit, main: Names, by: Names, at: Mapping[str, Any] | None, source: Source | None = None
) -> tuple[list[_Point], Mapping[str, Any]]:
    if not isinstance(at, Mapping | None):
        raise FitlineError('at is a dict of values by predictor, such as at={"age": [30, 60]}.')
    at = at or {}
    names = [*_listed(by), *(name for name in at if name not in _listed(by) + _listed(main))]
    nodes = [_predictor(fit, name) for name in [*_listed(main), *names]]
    if len(set(nodes)) < len(nodes):
        raise FitlineError("Name each predictor only once.")
    return _grid(fit, names, at, source), at


def _notes(fit: Fit, points: Sequence[_Point], estimates: Floats) -> Iterator[str]:
    design, point = fit.design, points[0]
    averaged = [
        label(node)
        for node in design.levels
        if node not in point.levels
        and (isinstance(factor_operand(node), Name) or design.variables[columns_of(node)[0]].categorical)
    ]
    covariates = columns_of(
        *(
            node
            for node in design.formula.appearance
            if label(node) not in averaged and node not in point.levels
        )
    )
    if averaged:
        yield f"Averaged with equal weights over the levels of {listing(averaged)}."
    if held := [
        f"{name} = {number(fit.tally.mean(name))}" for name in covariates if name not in point.values
    ]:
        yield f"At the mean{'s' * (len(held) > 1)} {listing(held)}."
    if design.link.steps:
        yield f"On the scale of {label(design.formula.response)}."
    if np.isnan(estimates).any():
        yield (
            "A blank row cannot be estimated: it needs a combination of levels that has no rows, "
            "or an aliased term."
        )
    if fit.errors.meat is not None:
        yield f"Standard errors: {fit.describe_errors()}."


def _listing(
    fit: Fit, title: str, shown: list[Record], records: list[Record], notes: list[str], tested: bool = True
) -> Listing:
    # A predictor may be called "estimate" too.
    shown = [{f"{key}_" if key in records[0] else key: value for key, value in row.items()} for row in shown]
    columns = {
        f"{key} ": blocks.field(key, lambda v: v if isinstance(v, str) else number(v)) for key in shown[0]
    }
    rows = [{**first, **record} for first, record in zip(shown, records, strict=True)]
    table = tabulate(
        rows,
        columns | estimate_columns(fit.spec.level) | (test_columns("t") if tested else {}),
        max(1, len(columns)),
    )
    return Listing(
        rows, notes, replace(table, header=[name.rstrip() for name in table.header]), [Heading(title)]
    )


def means(fit: Fit, factor: Names, by: Names, at: Mapping[str, Any] | None) -> Listing:
    groups, at = _groups(fit, factor, by, at)
    points = [point.with_(group) for group in groups for point in _grid(fit, factor, at)]
    rows, offsets = zip(*(_row(fit, point) for point in points), strict=True)
    estimates, errors = fit.combine(fit.to_working(np.array(rows)))
    records = fit.inference(estimates + np.array(offsets), errors)
    title = f"Marginal means of {label(fit.design.formula.response)}"
    return _listing(
        fit,
        title,
        [point.shown for point in points],
        records,
        [*_notes(fit, points, estimates)],
        tested=False,
    )


def contrasts(
    fit: Fit, factor: Names, by: Names, at: Mapping[str, Any] | None, adjust: str | None
) -> Listing:
    check_choice("adjust", adjust, ("tukey", "holm", "bonferroni", "none", None))
    groups, at = _groups(fit, factor, by, at)
    points = _grid(fit, factor, at)
    count = len(points) * (len(points) - 1) // 2
    if not 0 < count * len(groups) <= MOST_ROWS:
        raise FitlineError(
            f"Contrasts need from 1 to {MOST_ROWS:,} pairs, but there are {count * len(groups):,}."
        )
    earlier, later = np.array(list(combinations(range(len(points)), 2))).T
    names = [
        " ".join(v if isinstance(v, str) else number(v) for v in point.shown.values()) for point in points
    ]
    shown, records = [], []
    for group in groups:
        rows, offsets = map(np.array, zip(*(_row(fit, point.with_(group)) for point in points), strict=True))
        estimates, errors = fit.combine(fit.to_working(rows[earlier] - rows[later]))
        family = fit.inference(estimates + offsets[earlier] - offsets[later], errors)
        records += _adjusted(fit, family, adjust) if fit.errors.df else family
        shown += [
            {"contrast": f"{names[a]} - {names[b]}", **group.shown}
            for a, b in zip(earlier, later, strict=True)
        ]
    notes = [*_notes(fit, [points[0].with_(groups[0])], np.array([record["estimate"] for record in records]))]
    if adjust not in (None, "none") and count > 1:
        intervals = " (the intervals by Bonferroni's)" * (adjust == "holm")
        notes.append(
            f"p-values and intervals are adjusted by {str(adjust).title()}'s "
            f"method{intervals}{', within each group' * (len(groups) > 1)}."
        )
    return _listing(fit, "Pairwise contrasts", shown, records, notes)


def _adjusted(fit: Fit, family: list[Record], adjust: str | None) -> list[Record]:
    t, p = (np.array([record[key] for record in family]) for key in ("statistic", "p_value"))
    tests = int(np.count_nonzero(~np.isnan(t)))
    if adjust in (None, "none") or tests < 2:
        return family
    level, df = fit.spec.level, fit.errors.df
    if adjust == "tukey":
        groups = math.ceil((1 + math.sqrt(1 + 8 * tests)) / 2)
        p, critical = (
            range_upper(np.abs(t) * math.sqrt(2), groups, df),
            range_critical(level, groups, df) / math.sqrt(2),
        )
    else:
        p, critical = adjusted(p, str(adjust)), t_critical(1 - (1 - level) / tests, df)
    return [
        {
            **r,
            "p_value": value,
            "conf_low": r["estimate"] - critical * r["std_error"],
            "conf_high": r["estimate"] + critical * r["std_error"],
        }
        for r, value in zip(family, p.tolist(), strict=True)
    ]


def slopes(
    fit: Fit, source: Source | None, predictor: str, by: Names, at: Mapping[str, Any] | None
) -> Listing:
    node = _predictor(fit, predictor)
    if node in fit.design.levels:
        raise FitlineError(f"{label(node)} is a factor and has no slope. Use contrasts().")
    column = columns_of(node)[0]
    points = _groups(fit, None, by, at, source)[0]
    users = [other for other in fit.design.formula.appearance if column in columns_of(other)]
    is_linear = (
        users == [node]
        and degree(node) == 1
        and (isinstance(node, Name) or fold_name(predictor) != fold_name(column))
    )
    low, high = fit.tally.span(column)
    rows = []
    for point in points:
        here = point.values.get(column, fit.tally.mean(column))
        step = (
            2.0
            ** math.frexp(
                max(abs(here), high - low)
                if is_linear and isinstance(node, Name)
                else 1.0
                if is_linear
                else (high - low) * 1e-5
            )[1]
        )
        ends = [
            replace(point, nudge=(node, side * step))
            if is_linear
            else replace(point, values={**point.values, column: here + side * step})
            for side in (1, -1)
        ]
        rows.append((_row(fit, ends[0])[0] - _row(fit, ends[1])[0]) / (2 * step))
    estimates, errors = fit.combine(fit.to_working(np.array(rows)))
    name = label(node) if is_linear else column
    noted = [replace(points[0], values={**points[0].values, column: 0.0})] if is_linear else points
    shown = [point.shown or {"term": name} for point in points]
    return _listing(
        fit,
        f"Simple slopes of {name}",
        shown,
        fit.inference(estimates, errors),
        [*_notes(fit, noted, estimates)],
    )
