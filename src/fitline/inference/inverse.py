"""Calibration: the x that gives a measured y, with the x's whose prediction band holds that y."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.dates import date_text
from fitline.data.store import Column
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.fit import Fit
from fitline.fitting.tally import RESPONSE
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Name, label
from fitline.formula.selection import Selection
from fitline.inference.prediction import Request, band
from fitline.numerics.arrays import Floats
from fitline.results import numbers
from fitline.results.blocks import Block, Record, paragraphs, tabulate
from fitline.results.notes import Note, noted
from fitline.results.result import Result


@dataclass(frozen=True, repr=False)
class Inverse(Result):
    """An end of the interval is None where it is unbounded."""

    predictor: str
    estimate: float
    conf_low: float
    conf_high: float
    level: float
    solutions: list[Record]
    notes: list[Note]

    def blocks(self) -> Sequence[Block]:
        columns: dict[str, Callable[[Record], str]] = {
            "": lambda row: self.predictor,
            "Estimate": lambda row: numbers.beside_error(
                row["estimate"], (row["conf_high"] - row["conf_low"]) / 4
            ),
            f"{numbers.level_name(self.level)} interval": lambda row: numbers.interval(
                row["conf_low"], row["conf_high"]
            ),
        }
        return [tabulate(self.solutions, columns), *paragraphs(self.notes)]


def _fixed_value(fit: Fit, name: str, value: Any) -> str | float:
    variable = fit.design.variables.get(name)
    if variable is None:
        raise FitlineError(f"The model has no predictor {quoted(name)}.")
    if variable.kind == "text":
        return str(value)
    code = (
        variable.code_of(value if isinstance(value, str) else float(value))
        if isinstance(value, str | Real)
        else None
    )
    if code is None or not math.isfinite(code):
        raise FitlineError(f"{quoted(name)} needs one number, not {value!r}.")
    return code


def inverse(fit: Fit, y: float, at: Mapping[str, Any] | None) -> Inverse:
    design, transform, weight_column = fit.design, fit.design.transform, fit.spec.weights
    if not isinstance(y, Real) or not math.isfinite(y):
        raise FitlineError(f"inverse() needs one finite number, not {y!r}.")
    if not isinstance(at, Mapping | None):
        raise FitlineError('at is a dict of values by predictor, such as at={"group": "a"}.')
    fixed = {name: _fixed_value(fit, name, value) for name, value in (at or {}).items()}
    needed = [
        *design.formula.needed_columns,
        *(design.formula.group_columns if design.formula.absorbs else ()),
    ]
    free = [name for name in dict.fromkeys(needed) if name not in fixed]
    if (
        len(free) != 1
        or Name(free[0]) in map(factor_operand, design.levels)
        or design.variables[free[0]].categorical
    ):
        raise FitlineError(
            "inverse() solves for one numeric predictor, "
            f"but this leaves {listing(map(quoted, free)) or 'none'}. "
            'Fix the others, as in --at group=a (in Python, at={"group": "a"}).'
        )
    if (
        not fit.family
        and weight_column is not None
        and weight_column not in free
        and not float(fixed.get(weight_column, 0)) > 0
    ):
        raise FitlineError(
            f"The fit is weighted, so the measurement needs its weight: at={{{quoted(weight_column)}: ...}}."
        )
    with np.errstate(all="ignore"):
        target = float((fit.family.of_mean if fit.family else transform.forward)(np.float64(y)))
    undone = transform.backward(np.array(target), fit.branches) if fit.branches is not None else math.nan
    if fit.family:
        if not math.isfinite(target) or y <= 0:
            raise FitlineError(
                "inverse() needs "
                f"{'a chance between 0 and 1' if fit.family.is_binomial else 'a mean above 0'}, not {y:g}."
            )
        undone, weight_column = y, None
    if not math.isfinite(target) or not abs(undone - y) <= 1e-6 * max(
        abs(y), abs(fit.tally.mean(RESPONSE)), 1e-6
    ):
        raise FitlineError(f"{label(design.formula.response)} is undefined at {y:g}, or cannot be undone.")
    name, request = free[0], Request(level=fit.level)

    def gap_and_slack(x: Floats) -> Floats:
        """The line less y, and how far inside the prediction band y lies."""
        columns: dict[str, Column] = {
            k: pl.Series([v] * len(x)) if isinstance(v, str) else np.full(len(x), v) for k, v in fixed.items()
        }
        columns[name] = x
        with np.errstate(all="ignore"):
            weights = 1.0 if weight_column is None else np.asarray(columns[weight_column])
            found = band(fit, Selection(columns, len(x)), weights, request, strict=False)
            return np.array([found.centre - target, found.half_width - np.abs(found.centre - target)])

    low, high = fit.tally.span(name)
    outwards = (high - low) * np.geomspace(1e-3, 1e9, 600)
    towards_zero = np.outer([low, high], np.geomspace(1e-15, 1, 200)).ravel()
    grid = np.unique(
        np.concatenate([np.linspace(low, high, 1001), low - outwards, high + outwards, towards_zero, [0.0]])
    )
    gaps = gap_and_slack(grid)[0]
    crossings = np.flatnonzero(np.isfinite(gaps[:-1] + gaps[1:]) & ((gaps[:-1] > 0) != (gaps[1:] > 0)))
    found_roots = [_boundary(lambda x: gap_and_slack(x)[0] > 0, grid[k], grid[k + 1]) for k in crossings]
    # A change of sign at a pole or a step is no solution.
    size = np.nanmax(np.abs(gaps[(grid >= low) & (grid <= high)]), initial=0.0)
    roots = [root for root in found_roots if abs(gap_and_slack(np.array([root]))[0, 0]) <= 1e-6 * size]
    if not roots:
        raise FitlineError(
            f"No value of {quoted(name)} gives {label(transform.base)} = {y:g}: "
            "the fitted curve never reaches it."
        )
    roots.sort(key=lambda root: max(low - root, root - high, 0.0))

    grid = np.union1d(grid, roots)
    inside = (gap_and_slack(grid)[1] >= 0) | np.isin(grid, roots)

    def end(root: float, side: int) -> float:
        path = np.flatnonzero(side * grid >= side * root)[::side]
        if inside[path].all():
            return side * math.inf
        k = int(np.argmin(inside[path]))
        return (
            _boundary(lambda x: ~(gap_and_slack(x)[1] >= 0), grid[path[k - 1]], grid[path[k]])
            if fit.covariance.df
            else math.nan
        )

    solutions = [
        {"estimate": r, "conf_low": end(r, -1), "conf_high": end(r, 1), "extrapolated": not low <= r <= high}
        for r in roots
    ]
    best, notes = solutions[0], []
    if len(solutions) > 1:
        within = sum(not solution["extrapolated"] for solution in solutions)
        notes.append(
            f"There are several solutions ({len(solutions)}, with {within} in the data's range); "
            "the first is reported as the estimate."
        )
    if math.isinf(best["conf_low"]) or math.isinf(best["conf_high"]):
        notes.append(f"The interval is unbounded: the slope is too uncertain to pin {name} down.")
    if design.formula.random and fit.groups:
        named = {k: pl.Series([v]) if isinstance(v, str) else np.array([v]) for k, v in fixed.items()}
        if (
            not set(design.formula.group_columns) <= named.keys()
            or fit.groups.groupings[0].code(named)[0] < 0
        ):
            notes.append("This is for a new group, since at= names none that was in the data.")
    if fit.family:
        notes.append("This is where the fitted mean has that value, and the interval is that of the mean.")
    if best["extrapolated"]:
        notes.append(
            "The estimate is extrapolated: "
            f"{name} runs from {numbers.number(low)} to {numbers.number(high)} in the data."
        )
    if design.variables[name].kind == "date":
        notes.append(f"That is {date_text(best['estimate'])}.")
    ends = best["conf_low"], best["conf_high"]
    return Inverse(name, best["estimate"], *ends, fit.level, solutions, noted("general", notes))


def _boundary(test: Callable[[Floats], Any], start: float, stop: float) -> float:
    """Where `test` first changes between two points."""
    for _ in range(9):
        points = np.linspace(start, stop, 65)
        passed = test(points)
        k = int(np.argmax(passed != passed[0])) or 1
        start, stop = points[k - 1], points[k]
    return float(start)
