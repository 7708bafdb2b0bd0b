"""Calibration: the x that gives a measured y, with the x's whose prediction band holds that y."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.dates import date_text
from fitline.data.store import Column
from fitline.errors import FitlineError, quoted
from fitline.fitting.fit import Fit
from fitline.formula.nodes import label
from fitline.inference.readings import Readings, free_predictor, on_model_scale, unreadable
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


def fixed_columns(fit: Fit, at: Mapping[str, Any] | None, size: int) -> dict[str, Column]:
    if not isinstance(at, Mapping | None):
        raise FitlineError('at is a dict of values by predictor, such as at={"group": "a"}.')
    fixed = {name: _fixed_value(fit, name, value) for name, value in (at or {}).items()}
    if not fit.family and not float(fixed.get(fit.spec.weights or "", 1)) > 0:
        raise FitlineError("The weight of the measurement must be above 0.")
    return {k: pl.Series([v] * size) if isinstance(v, str) else np.full(size, v) for k, v in fixed.items()}


def inverse(fit: Fit, y: Any, at: Mapping[str, Any] | None) -> Inverse:
    """`y` is one reading, or several replicates."""
    design, given = fit.design, list(y) if isinstance(y, Iterable) else [y]
    if not given or not all(isinstance(value, Real) and math.isfinite(value) for value in given):
        raise FitlineError(
            f"inverse() needs a finite number, a list of replicates or a table, not {quoted(y)}."
        )
    if fit.family and given[1:]:
        raise FitlineError("A generalised model is solved for its mean, which has no replicates.")
    name = free_predictor(fit, fixed := fixed_columns(fit, at, 1))
    if not (is_finite := np.isfinite(targets := on_model_scale(fit, np.array(given, float)))).all():
        raise unreadable(fit, given[is_finite.argmin()])
    [solutions] = Readings(
        fit, name, targets.mean(keepdims=True), np.array([len(given) * 1.0]), fixed
    ).solutions()
    if not solutions:
        raise FitlineError(
            f"No value of {quoted(name)} gives {label(design.transform.base)} = {np.mean(given):g}: "
            "the fitted curve never reaches it."
        )
    low, high = fit.tally.span(name)
    best, notes = solutions[0], []
    if given[1:]:
        notes.append(f"From the mean of {len(given)} readings, whose scatter is taken to be that of the fit.")
    if len(solutions) > 1:
        within = sum(not solution["extrapolated"] for solution in solutions)
        notes.append(
            f"There are several solutions ({len(solutions)}, with {within} in the data's range); "
            "the first is reported as the estimate."
        )
    if math.isinf(best["conf_low"]) or math.isinf(best["conf_high"]):
        notes.append(f"The interval is unbounded: the slope is too uncertain to pin {name} down.")
    is_named = set(design.formula.group_columns) <= fixed.keys()
    if design.formula.random and fit.groups and (not is_named or fit.groups.groupings[0].code(fixed)[0] < 0):
        notes.append("This is for a new group, since none that was in the data is named.")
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
