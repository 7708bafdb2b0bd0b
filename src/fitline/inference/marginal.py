"""Marginal means, their pairwise contrasts, and simple slopes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, Literal, get_args

import numpy as np

from fitline.data.variable import folded
from fitline.errors import FitlineError, check_choice, listing
from fitline.fitting.estimates import Estimates
from fitline.formula.evaluate import width_of
from fitline.formula.nodes import Name, Node, columns_of, label
from fitline.inference.grid import MOST_POINTS, Grid, Names, Point
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import adjusted, t_critical
from fitline.numerics.families import Family
from fitline.numerics.studentized_range import range_critical, range_upper
from fitline.results import blocks
from fitline.results.blocks import Heading, Record, estimate_columns, ratio_columns, tabulate, test_columns
from fitline.results.notes import Note
from fitline.results.numbers import number
from fitline.results.result import Listing

Adjustment = Literal["tukey", "holm", "bonferroni", "none"]
_MOST_EXACT_DF = (
    200  # beyond so many contrasts, those within 1% in their degrees of freedom share Tukey's tables
)


def _estimates(fit: Estimates, rows: Floats) -> list[Record]:
    """For rows of X that have their offset appended."""
    estimates, errors, df = fit.combine(fit.to_working(rows[:, :-1]))
    return fit.inference(estimates + rows[:, -1], errors, df)


def _notes(grid: Grid, point: Point, records: list[Record]) -> Iterator[Note]:
    fit, design = grid.fit, grid.fit.design
    averaged = [node for node in design.levels if grid.is_averaged(node, point)]
    if averaged:
        yield Note(
            "method", f"Averaged with equal weights over the levels of {listing(map(label, averaged))}."
        )
    others = (node for node in design.formula.appearance if node not in (*averaged, *point.levels))
    if held := [
        f"{name} = {design.variables[name].spelt(grid.tally.mean(name))}"
        for name in columns_of(*others, *design.formula.offsets)
        if name not in point.values and name not in grid.factors
    ]:
        yield Note("method", f"At the {'means' if len(held) > 1 else 'mean'} {listing(held)}.")
    if fit.family:
        yield Note("scale", f"Averaged on the {fit.family.link} scale, on which the tests are made too.")
    if design.transform.steps:
        yield Note("scale", f"On the scale of {label(design.formula.response)}.")
    if any(math.isnan(record["estimate"]) for record in records):
        needs = "a combination of levels that has no rows, or an aliased term"
        yield Note("undefined", f"A blank row cannot be estimated: it needs {needs}.")
    if (
        any(math.isnan(row["std_error"]) and not math.isnan(row["estimate"]) for row in records)
        and fit.covariance.seen is not None
    ):
        yield Note(
            "undefined",
            "A row without a standard error rests on effects that single clusters or periods determine.",
        )
    if design.formula.absorbs:
        yield Note("method", "Averaged over the absorbed effects, as often as each occurs.")
    yield from fit.covariance.notes()


def _listing(
    fit: Estimates,
    title: str,
    shown: list[Record],
    records: list[Record],
    notes: list[Note],
    tested: bool = True,
) -> Listing:
    # A predictor may be called "estimate" too.
    shown = [{f"{key}_" if key in records[0] else key: value for key, value in row.items()} for row in shown]
    columns = {
        f"{key} ": blocks.field(key, lambda v: v if isinstance(v, str) else number(v)) for key in shown[0]
    }
    has_ratios = tested and fit.ratio_name
    rows = [
        {**first, **record}
        for first, record in zip(shown, fit.with_ratios(records) if has_ratios else records, strict=True)
    ]
    estimates = ratio_columns(fit.ratio_name, fit.level) if has_ratios else estimate_columns(fit.level)
    table = tabulate(
        rows,
        columns
        | estimates
        | (test_columns(fit.covariance.t_name, fit.covariance.has_own_df) if tested else {}),
        max(1, len(columns)),
    )
    return Listing(
        rows, notes, replace(table, header=[name.rstrip() for name in table.header]), [Heading(title)]
    )


def means(grid: Grid, factor: Names, by: Names, at: Mapping[str, Any] | None) -> Listing:
    fit = grid.fit
    own, groups = grid.points(factor, by, at)
    if len(own) * len(groups) > MOST_POINTS:
        raise FitlineError(f"That makes more than the limit of {MOST_POINTS:,} means.")
    points = [point.with_(group) for group in groups for point in own]
    records = _estimates(fit, np.array([*map(grid.row, points)]))
    title, notes = f"Marginal means of {label(fit.design.formula.response)}", _notes(grid, points[0], records)
    if family := fit.family:
        title = f"Marginal means: {fit.design.chance_of}" if family.is_binomial else title
        records = [row | _on_response_scale(family, row) for row in records]
    return _listing(fit, title, [point.shown for point in points], records, [*notes], tested=False)


def _on_response_scale(family: Family, row: Record) -> Record:
    at = family.at(np.array(row["estimate"]))
    low, high = map(float, family.mean_limits(*np.array([row["conf_low"], row["conf_high"]])))
    error = float(abs(at.slope) * row["std_error"])
    return {"estimate": float(at.mean), "std_error": error, "conf_low": low, "conf_high": high}


def contrasts(
    grid: Grid, factor: Names, by: Names, at: Mapping[str, Any] | None, adjust: Adjustment | None
) -> Listing:
    check_choice("adjust", adjust, (*get_args(Adjustment), None))
    fit = grid.fit
    points, groups = grid.points(factor, by, at)
    count = len(points) * (len(points) - 1) // 2
    if not 0 < count * len(groups) <= MOST_POINTS:
        raise FitlineError(
            f"Contrasts need from 1 to {MOST_POINTS:,} pairs, but there are {count * len(groups):,}."
        )
    earlier, later = np.array(list(combinations(range(len(points)), 2))).T
    names = [
        " ".join(v if isinstance(v, str) else number(v) for v in point.shown.values()) for point in points
    ]
    shown, records = [], []
    for group in groups:
        rows = np.array([grid.row(point.with_(group)) for point in points])
        family = _estimates(fit, rows[earlier] - rows[later])
        records += _adjusted(fit, family, adjust) if fit.covariance.df else family
        shown += [
            {"contrast": f"{names[a]} - {names[b]}", **group.shown}
            for a, b in zip(earlier, later, strict=True)
        ]
    notes = [*_notes(grid, points[0].with_(groups[0]), records)]
    if adjust not in (None, "none") and count > 1:
        how = f"{str(adjust).title()}'s method" + (
            " (the intervals by Bonferroni's)" if adjust == "holm" else ""
        )
        within = ", within each group" if len(groups) > 1 else ""
        notes.append(Note("method", f"p-values and intervals are adjusted by {how}{within}."))
    if fit.ratio_name:
        notes.append(Note("scale", "Each ratio is the first level's over the second's."))
    return _listing(fit, "Pairwise contrasts", shown, records, notes)


def _adjusted(fit: Estimates, family: list[Record], adjust: str | None) -> list[Record]:
    t, p = (np.array([record[key] for record in family]) for key in ("statistic", "p_value"))
    tests = int(np.count_nonzero(~np.isnan(t)))
    if adjust in (None, "none") or tests < 2:
        return family
    level, df = fit.level, np.array([record.get("df", fit.covariance.df) for record in family], float)
    if adjust == "tukey":
        groups, critical = math.ceil((1 + math.sqrt(1 + 8 * tests)) / 2), np.full(len(df), np.nan)
        if tests > _MOST_EXACT_DF and fit.covariance.has_own_df:
            df = np.exp(np.floor(100 * np.log(df)) / 100)
        for own in np.unique(df[~np.isnan(t)]).tolist():
            p[df == own] = range_upper(np.abs(t[df == own]) * math.sqrt(2), groups, own)
            critical[df == own] = range_critical(level, groups, own) / math.sqrt(2)
    else:
        p, critical = adjusted(p, str(adjust)), t_critical(1 - (1 - level) / tests, df)
    for row, value, multiple in zip(family, p.tolist(), critical.tolist(), strict=True):
        half = multiple * row["std_error"]
        row.update(p_value=value, conf_low=row["estimate"] - half, conf_high=row["estimate"] + half)
    return family


def slopes(grid: Grid, predictor: str, by: Names, at: Mapping[str, Any] | None) -> Listing:
    fit = grid.fit
    node = grid.predictor(predictor)
    if node in fit.design.levels:
        raise FitlineError(f"{label(node)} is a factor and has no slope. Use contrasts().")
    column, points = columns_of(node)[0], grid.points(None, by, at)[1]
    users = [other for other in fit.design.formula.appearance if column in columns_of(other)]
    named_as_term = isinstance(node, Name) or folded(str(predictor)) != folded(column)
    is_linear = users == [node] and width_of(node) == 1 and named_as_term
    rows = [_term_slope(grid, p, node) if is_linear else _curve_slope(grid, p, column) for p in points]
    records, name = _estimates(fit, np.array(rows)), label(node) if is_linear else column
    notes = _notes(grid, points[0].at(column, 0.0) if is_linear else points[0], records)
    shown = [point.shown or {"term": name} for point in points]
    return _listing(fit, f"Simple slopes of {name}", shown, records, [*notes])


def _term_slope(grid: Grid, point: Point, node: Node) -> Floats:
    """The row is linear in the term, so any step is exact; one of the term's own size loses no digits."""
    size = max(map(abs, grid.tally.span(node.name))) if isinstance(node, Name) else 1.0
    step = 2.0 ** math.frexp(size)[1]
    above, below = (grid.row(replace(point, nudge=(node, side * step))) for side in (1, -1))
    return (above - below) / (2 * step)


def _curve_slope(grid: Grid, point: Point, column: str) -> Floats:
    low, high = grid.tally.span(column)
    here = float(point.values.get(column, grid.tally.mean(column)))
    step = 1e-5 * (min(here, high - low) if low > 0 < here else high - low) or 1.0
    below, middle, above = (grid.row(point.at(column, here + side * step)) for side in (-1, 0, 1))
    bend, sizes = np.abs(above - 2 * middle + below)[:-1], grid.fit.basis.norms * grid.fit.design.unit[:-1]
    if (bend > np.maximum(0.01 * np.abs(above - below)[:-1], 1e-7 * sizes / math.sqrt(grid.tally.n))).any():
        raise FitlineError(
            f"The fitted curve steps or bends at {column} = {here:g}, so it has no slope there."
        )
    return (above - below) / (2 * step)
