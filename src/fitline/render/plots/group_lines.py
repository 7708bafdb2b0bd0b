"""A line for each group of a model with absorbed or random effects, where they are few."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fitline.data.cells.grouping import Grouping
from fitline.data.options import Value
from fitline.numerics.arrays import Floats, Mask
from fitline.render.plots.scene import Scene
from fitline.render.plots.style import COLOURS, GREY, MARKERS, literal, points

MOST_LINES = 60
Line = Callable[
    [Mask, Mapping[str, Value]], tuple[Floats, Floats]
]  # for a group's rows, and the values that name it


@dataclass(frozen=True)
class GroupLines:
    scene: Scene
    grouping: Grouping

    @classmethod
    def of(cls, scene: Scene, across: str | None) -> "GroupLines | None":
        """Of the first grouping that is small enough, and is not the axis itself."""
        groupings = scene.fit.groups.groupings if scene.fit.groups and across else ()
        return next(
            (cls(scene, own) for own in groupings if own.count <= MOST_LINES and across not in own.names),
            None,
        )

    def _levels(self) -> list[tuple[int, str]]:
        return self.grouping.in_level_order(self.scene.fit.design.variables)

    def draw(self, axes: Axes, x: Floats, y: Floats, line: Line) -> None:
        codes, names = self.scene.sample.codes_of(self.grouping), self.grouping.columns()
        for k, (code, _) in enumerate(self._levels()):
            if (rows := codes == code).any():
                colour = k % len(COLOURS)
                points(
                    axes,
                    x[rows],
                    y[rows],
                    colour,
                    crowd=4 * len(x),
                    marker=MARKERS[(k + k // len(COLOURS)) % len(MARKERS)],
                )
                axes.plot(
                    *line(rows, {name: values[code] for name, values in names.items()}),
                    color=COLOURS[colour],
                    linewidth=0.9,
                )

    def keys(self) -> Iterator[tuple[Any, str]]:
        """For the legend: the groups by name, while each has a colour of its own."""
        label = self.grouping.label
        if self.grouping.count > len(COLOURS):
            yield Line2D([], [], color=GREY, linewidth=0.9), literal(f"each {label}", 26)
            return
        for k, (_, text) in enumerate(self._levels()):
            yield (
                Line2D([], [], color=COLOURS[k], marker=MARKERS[k], linewidth=0.9),
                literal(f"{label}: {text}", 26),
            )
