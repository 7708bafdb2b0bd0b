"""Measured responses read back to x: where the line gives each, and the x's whose prediction band holds
it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.data.cells.levels import take
from fitline.data.chunk import Chunk
from fitline.data.store import Column
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.fit import Fit
from fitline.fitting.tally import RESPONSE
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Name, label
from fitline.formula.selection import Selection
from fitline.inference.prediction import Request, band
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.roots import boundaries
from fitline.results.blocks import Record

_AT_ONCE = 200


def other_columns(fit: Fit) -> list[str]:
    formula = fit.design.formula
    return list(dict.fromkeys([*formula.needed_columns, *(formula.group_columns if formula.absorbs else ())]))


def free_predictor(fit: Fit, fixed: Mapping[str, Any]) -> str:
    design, free = fit.design, [name for name in other_columns(fit) if name not in fixed]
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
    return free[0]


def on_model_scale(fit: Fit, readings: Floats) -> Floats:
    """NaN for a reading that the response's transformation or link cannot take."""
    transform = fit.design.transform
    with np.errstate(all="ignore"):
        if fit.family:
            return np.where(readings > 0, fit.family.of_mean(readings), np.nan)
        found = transform.forward(readings)
        undone = transform.backward(found, fit.branches) if fit.branches is not None else np.nan
        size = np.maximum(np.abs(readings), max(abs(fit.tally.mean(RESPONSE)), 1e-6))
        return np.where(np.abs(undone - readings) <= 1e-6 * size, found, np.nan)


def unreadable(fit: Fit, reading: float) -> FitlineError:
    if fit.family:
        needed = "a chance between 0 and 1" if fit.family.is_binomial else "a mean above 0"
        return FitlineError(f"inverse() needs {needed}, not {reading:g}.")
    return FitlineError(
        f"{label(fit.design.formula.response)} is undefined at {reading:g}, or cannot be undone."
    )


def weights_of(fit: Fit, columns: Mapping[str, Column], size: int) -> Floats:
    """Of rows with these columns. An expression is worked out from them."""
    name, derivation = fit.spec.weights, fit.derivation
    if name is None or fit.family:
        return np.ones(size)
    if name in columns:
        return np.asarray(columns[name])
    values: dict[Any, Column] = {derivation.outputs.get(own, own): column for own, column in columns.items()}
    for k in derivation.behind([name])[1]:
        inputs = derivation.definitions[k].inputs
        if k not in values and all(key in values for key in inputs.values()):
            chunk = Chunk({own: values[key] for own, key in inputs.items()}, size)
            values[k] = derivation.definitions[k].values(chunk, "leave")
    if (key := derivation.outputs.get(name, name)) not in values:
        raise FitlineError(
            f"The fit is weighted, so the measurement needs its weight: at={{{quoted(name)}: ...}}."
        )
    return np.asarray(values[key])


@dataclass(frozen=True)
class Readings:
    """Each of the arrays has an entry for each unknown."""

    fit: Fit
    predictor: str
    targets: Floats  # the mean of its replicates, on the model's scale
    replicates: Floats
    fixed: Mapping[str, Column]  # the other predictors, and any weight

    @cached_property
    def _known(self) -> dict[str, Column]:
        """With the response, which a weight may be computed from."""
        fit, base = self.fit, self.fit.design.transform.base
        if fit.spec.weights is None or fit.family or not isinstance(base, Name):
            return dict(self.fixed)
        return {base.name: fit.design.transform.backward(self.targets, fit.branches), **self.fixed}

    @np.errstate(all="ignore")
    def _gap_and_slack(self, which: Ints, x: Floats) -> Floats:
        """For x (unknowns, points): the line less the reading, and how far inside the band the reading
        lies."""
        index = np.repeat(which, x.shape[1])
        columns = {name: take(column, index) for name, column in self._known.items()} | {
            self.predictor: x.ravel()
        }
        weights = weights_of(self.fit, columns, x.size) * self.replicates[index]
        found = band(
            self.fit, Selection(columns, x.size), weights, Request(level=self.fit.level), strict=False
        )
        gap = found.centre - self.targets[index]
        return np.array([gap, found.half_width - np.abs(gap)]).reshape(2, *x.shape)

    @cached_property
    def _grid(self) -> Floats:
        low, high = self.fit.tally.span(self.predictor)
        outwards = (high - low) * np.geomspace(1e-3, 1e9, 300)
        towards_zero = np.outer([low, high], np.geomspace(1e-15, 1, 60)).ravel()
        return np.unique(
            np.concatenate(
                [np.linspace(low, high, 501), low - outwards, high + outwards, towards_zero, [0.0]]
            )
        )

    def _ends(self, which: Ints, roots: Floats, is_inside: np.ndarray, side: int) -> Floats:
        """Of each root's interval; `is_inside` is over the grid."""
        grid = self._grid[::side]
        is_out = (side * grid > side * roots[:, None]) & ~is_inside[:, ::side]
        k = is_out.argmax(axis=1)
        starts = side * np.maximum(side * grid[np.maximum(k - 1, 0)], side * roots)
        found = boundaries(
            lambda x: ~(self._gap_and_slack(which, x)[1] >= 0) & (x != roots[:, None]), starts, grid[k]
        )
        return np.where(is_out.any(axis=1), found if self.fit.covariance.df else np.nan, side * math.inf)

    def _solved(self, some: Ints) -> list[list[Record]]:
        grid, (low, high) = self._grid, self.fit.tally.span(self.predictor)
        gaps, slack = self._gap_and_slack(some, np.tile(grid, (len(some), 1)))
        own, k = np.nonzero(np.isfinite(gaps[:, :-1] + gaps[:, 1:]) & np.diff(gaps > 0, axis=1))
        roots = boundaries(lambda x: self._gap_and_slack(some[own], x)[0] > 0, grid[k], grid[k + 1])
        found: list[list[Record]] = [[] for _ in some]
        if not len(roots):
            return found
        # A change of sign at a pole or a step is no solution.
        sizes = np.nanmax(np.abs(gaps[:, (grid >= low) & (grid <= high)]), axis=1, initial=0.0)
        is_root = np.abs(self._gap_and_slack(some[own], roots[:, None])[0, :, 0]) <= 1e-6 * sizes[own]
        ends = [self._ends(some[own], roots, slack[own] >= 0, side) for side in (-1, 1)]
        beyond = np.maximum(np.maximum(low - roots, roots - high), 0.0)
        for j in np.argsort(beyond, kind="stable").tolist():
            if is_root[j]:
                limits = {"conf_low": float(ends[0][j]), "conf_high": float(ends[1][j])}
                found[own[j]].append({"estimate": float(roots[j]), **limits, "extrapolated": bool(beyond[j])})
        return found

    def solutions(self) -> Iterator[list[Record]]:
        """For each unknown, those in or nearest the data's range first."""
        for start in range(0, len(self.targets), _AT_ONCE):
            yield from self._solved(np.arange(start, min(start + _AT_ONCE, len(self.targets))))
