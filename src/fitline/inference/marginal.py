"""Marginal means, their pairwise contrasts, and simple slopes."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from fitline.data.cells.levels import level_key
from fitline.data.variable import folded
from fitline.errors import FitlineError, check_choice, listing, quoted, suggestion
from fitline.fitting.estimates import Estimates
from fitline.formula.evaluate import width_of
from fitline.formula.nodes import Name, Node, columns_of, label
from fitline.formula.titles import every_title
from fitline.inference.grid import MOST_POINTS, Grid, Names, Point, listed
from fitline.inference.moderation import Moderation
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import adjusted, t_critical
from fitline.numerics.dunnett import LargestT
from fitline.numerics.families import Family
from fitline.numerics.studentized_range import range_critical, range_upper
from fitline.results import blocks
from fitline.results.blocks import Heading, Record, estimate_columns, ratio_columns, tabulate, test_columns
from fitline.results.notes import Note
from fitline.results.numbers import exact, number, statistic
from fitline.results.result import Listing

Adjustment = Literal["auto", "tukey", "dunnett", "holm", "bonferroni", "none"]
_MOST_AGAINST_CONTROL = 200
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
        f"{design.variables[name].label or name} = {design.variables[name].spelt(grid.tally.mean(name))}"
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
        | (test_columns(fit.covariance.t_name, fit.covariance.has_own_df) if tested else {})
        | ({"d": blocks.field("cohens_d", statistic)} if rows[0].get("cohens_d") is not None else {}),
        max(1, len(columns)),
    )
    return Listing(rows, notes, table, [Heading(title)], every_title(fit.design))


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


def _pairs(names: list[str], control: Any) -> list[tuple[int, int]]:
    if control is None:
        return list(combinations(range(len(names)), 2))
    text = (
        control
        if isinstance(control, str)
        else exact(float(control))
        if isinstance(control, Real) and not isinstance(control, bool)
        else str(control)
    )
    places = [k for k, name in enumerate(names) if name == text] or [
        k for k, name in enumerate(names) if level_key(name) == level_key(text)
    ]
    if len(places) != 1:
        raise FitlineError(
            f"There is no level {quoted(text)} to be the control. {suggestion(text, names, 'levels')}"
        )
    return [(k, places[0]) for k in range(len(names)) if k != places[0]]


def contrasts(
    grid: Grid,
    factor: Names,
    by: Names,
    at: Mapping[str, Any] | None,
    adjust: Adjustment | None,
    control: Any = None,
) -> Listing:
    check_choice("adjust", adjust, (*get_args(Adjustment), None))
    usual: Adjustment = "tukey" if control is None else "dunnett"
    if adjust in ("tukey", "dunnett") and adjust != usual:
        raise FitlineError("Tukey's method is for all pairs, and Dunnett's for comparisons with a control.")
    fit, adjust = grid.fit, usual if adjust == "auto" else adjust
    points, groups = grid.points(factor, by, at)
    count = len(points) * (len(points) - 1) // 2 if control is None else len(points) - 1
    if not 0 < count * len(groups) <= MOST_POINTS:
        raise FitlineError(
            f"Contrasts need from 1 to {MOST_POINTS:,} pairs, but there are {count * len(groups):,}."
        )
    if adjust == "dunnett" and count > _MOST_AGAINST_CONTROL:
        raise FitlineError(
            f'Dunnett\'s method takes up to {_MOST_AGAINST_CONTROL} levels. Use adjust="holm".'
        )
    names = [
        " ".join(v if isinstance(v, str) else number(v) for v in point.shown.values()) for point in points
    ]
    earlier, later = np.array(_pairs(names, control)).T
    shown, records = [], []
    for group in groups:
        rows = np.array([grid.row(point.with_(group)) for point in points])
        family = _estimates(fit, differences := rows[earlier] - rows[later])
        records += _adjusted(fit, family, adjust, differences) if fit.covariance.df else family
        shown += [
            {"contrast": f"{names[a]} - {names[b]}", **group.shown}
            for a, b in zip(earlier, later, strict=True)
        ]
    sigma = math.sqrt(fit.covariance.variance) * fit.y_unit
    has_d = not fit.family and fit.design.rule.weights is None and sigma > 0
    records = [row | {"cohens_d": row["estimate"] / sigma if has_d else None} for row in records]
    notes = [*_notes(grid, points[0].with_(groups[0]), records)]
    if adjust not in (None, "none") and count > 1:
        how = f"{str(adjust).title()}'s method" + (
            " (the intervals by Bonferroni's)" if adjust == "holm" else ""
        )
        within = ", within each group" if len(groups) > 1 else ""
        notes.append(Note("method", f"p-values and intervals are adjusted by {how}{within}."))
    if fit.ratio_name:
        notes.append(Note("scale", "Each ratio is the first level's over the second's."))
    if has_d:
        notes.append(Note("method", "Cohen's d is the difference over the residual SD."))
    return _listing(
        fit, "Pairwise contrasts" if control is None else "Contrasts with the control", shown, records, notes
    )


def _adjusted(fit: Estimates, family: list[Record], adjust: str | None, rows: Floats) -> list[Record]:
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
    elif adjust == "dunnett":
        directions = fit.to_working(rows[~np.isnan(t), :-1]) @ fit.solution.root
        meat, critical = fit.covariance.meat, np.full(len(df), np.nan)
        largest = LargestT((directions if meat is None else directions @ meat) @ directions.T)
        for own in np.unique(df[~np.isnan(t)]).tolist():
            p[df == own], critical[df == own] = (
                largest.upper(np.abs(t[df == own]), own),
                largest.critical(level, own),
            )
    else:
        p, critical = adjusted(p, str(adjust)), t_critical(1 - (1 - level) / tests, df)
    for row, value, multiple in zip(family, p.tolist(), critical.tolist(), strict=True):
        half = multiple * row["std_error"]
        row.update(p_value=value, conf_low=row["estimate"] - half, conf_high=row["estimate"] + half)
    return family


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Slopes(Listing):
    johnson_neyman: list[float] | None  # where there is one numeric moderator
    moderation: Moderation | None = field(repr=False)


def region_words(found: Moderation, moderator: str) -> str:
    """'negative where z is below 3'"""
    low, high = found.span

    def where(start: float, stop: float) -> str:
        if (start, stop) == (low, high):
            return f"at every observed value of {moderator}"
        ends = number(start, 3), number(stop, 3)
        stretch = (
            f"below {ends[1]}"
            if start == low
            else f"above {ends[0]}"
            if stop == high
            else f"between {ends[0]} and {ends[1]}"
        )
        return f"for {moderator} {stretch}"

    parts = [
        f"{'positive' if sign > 0 else 'negative'} {where(start, stop)}"
        for start, stop, sign in found.regions()
    ]
    return (
        f"significantly {listing(parts)}"
        if parts
        else f"not significant at any observed value of {moderator}"
    )


def _moderator(grid: Grid, points: list[Point], by: Names) -> str | None:
    """The one numeric column that `by` names, if nothing else differs between the points."""
    if (
        len(names := listed(by)) != 1
        or (node := grid.predictor(names[0], or_offset=True)) in grid.fit.design.levels
    ):
        return None
    column = columns_of(node)[0]
    is_alone = all(
        point.at(column, 0.0).values == points[0].at(column, 0.0).values and point.levels == points[0].levels
        for point in points
    )
    return column if is_alone and column in points[0].values and np.ptp(grid.tally.span(column)) else None


def _slope_at(slope: Callable[[Point], Floats], point: Point, column: str, value: float) -> Floats:
    return slope(point.at(column, value))


def slopes(grid: Grid, predictor: str, by: Names, at: Mapping[str, Any] | None) -> Slopes:
    fit = grid.fit
    node = grid.predictor(predictor)
    if node in fit.design.levels:
        raise FitlineError(f"{label(node)} is a factor and has no slope. Use contrasts().")
    column, points = columns_of(node)[0], grid.points(None, by, at)[1]
    users = [other for other in fit.design.formula.appearance if column in columns_of(other)]
    named_as_term = isinstance(node, Name) or folded(str(predictor)) != folded(column)
    is_linear = users == [node] and width_of(node) == 1 and named_as_term
    slope = partial(_term_slope, grid, node=node) if is_linear else partial(_curve_slope, grid, column=column)
    records, name = _estimates(fit, np.array([*map(slope, points)])), label(node) if is_linear else column
    notes, found = [*_notes(grid, points[0].at(column, 0.0) if is_linear else points[0], records)], None
    if (
        (moderator := _moderator(grid, points, by))
        and moderator != column
        and not math.isnan(records[0]["p_value"])
    ):
        found = Moderation(fit, partial(_slope_at, slope, points[0], moderator), grid.tally.span(moderator))
        notes.insert(0, Note("method", f"The slope is {region_words(found, moderator)} (Johnson-Neyman)."))
    shown = [point.shown or {"term": name} for point in points]
    table = _listing(fit, f"Simple slopes of {name}", shown, records, notes)
    return Slopes(**vars(table), johnson_neyman=found.crossings if found else None, moderation=found)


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
