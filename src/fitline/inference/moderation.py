"""The slope of one predictor along a numeric moderator, and where it is significant (Johnson and Neyman
1936)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.fitting.estimates import Estimates, t_inference
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.roots import boundaries

_POINTS, _POINTS_ON_A_CURVE = 4000, 60


@dataclass(frozen=True)
class Moderation:
    fit: Estimates
    row_at: Callable[[float], Floats]  # the slope as a combination of the coefficients, with any offset
    span: tuple[float, float]  # of the moderator in the data

    @cached_property
    def _line(self) -> tuple[Floats, Floats] | None:
        """The row at the low end and its change over the span, if it is straight in between."""
        low, high = self.span
        first, *inner, last = (self.row_at(low + share * (high - low)) for share in (0, 0.3, 0.8, 1))
        bends = np.abs(np.array(inner) - first - np.outer([0.3, 0.8], last - first))
        return (first, last - first) if (bends <= 1e-7 * (np.abs(first) + np.abs(last))).all() else None

    @property
    def is_straight(self) -> bool:
        return self._line is not None

    def slopes(self, values: Floats) -> dict[str, Floats]:
        if self._line is None:
            rows = np.array([*map(self.row_at, values.tolist())])
        else:
            rows = self._line[0] + np.outer(
                (values - self.span[0]) / (self.span[1] - self.span[0]), self._line[1]
            )
        estimates, errors, df = self.fit.combine(self.fit.to_working(rows[:, :-1]))
        return t_inference(estimates + rows[:, -1], errors, df, self.fit.level)

    def is_significant(self, values: Floats) -> Mask:
        return (self.slopes(values.ravel())["p_value"] < 1 - self.fit.level).reshape(values.shape)

    @cached_property
    def crossings(self) -> list[float]:
        """All of them for a straight line, and for a curve those within the data."""
        low, high = self.span
        grid = np.linspace(low, high, _POINTS_ON_A_CURVE)
        if self._line is not None:
            grid = (low + high) / 2 + (high - low) * np.tan(np.linspace(-1, 1, _POINTS) * (np.pi / 2 - 1e-7))
            estimates = self.slopes(np.array(self.span))["estimate"]
            if change := estimates[1] - estimates[0]:  # about a slope of 0 lies a stretch, however short
                grid = np.union1d(grid, [low - estimates[0] / change * (high - low)])
        k = np.flatnonzero(np.diff(self.is_significant(grid)))
        found: list[float] = boundaries(self.is_significant, grid[k], grid[k + 1]).tolist()
        return found

    def regions(self) -> list[tuple[float, float, int]]:
        """The stretches of the data in which the slope is significant, each with its sign."""
        low, high = self.span
        edges = np.array([low, *(z for z in self.crossings if low < z < high), high])
        middle = self.slopes((edges[:-1] + edges[1:]) / 2)
        found = np.flatnonzero(middle["p_value"] < 1 - self.fit.level)
        return [(edges[k], edges[k + 1], int(np.sign(middle["estimate"][k]))) for k in found]
