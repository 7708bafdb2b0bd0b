"""A heat map of correlations, and the scatter plots behind them."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.correlation.matrix import CorrelationTable
from fitline.correlation.wording import METHODS
from fitline.render.plots.style import BLUE, footnote, literal, points, smoother, styled
from fitline.results.numbers import proportion
from fitline.results.typography import with_minus

MOST_SCATTERED, _MOST_NUMBERED, _MOST_TICKS, _MOST_POINTS = 7, 16, 60, 5000


def _title(table: CorrelationTable, name: str) -> str:
    return table.data.source.variable(name).label or name


def heat_map(table: CorrelationTable) -> Figure:
    count, methods = len(table.columns), {row["method"]: None for row in table.rows}
    matrix = np.array(table.matrix, float)
    matrix[np.triu_indices(count)] = np.nan
    side = float(np.clip(2.4 + 0.5 * count, 4.2, 11))
    with styled(side + 1, side) as figure:
        axes = figure.subplots()
        image = axes.imshow(matrix[1:, :-1], cmap=colormaps["RdBu"], vmin=-1, vmax=1, interpolation="nearest")
        step, names = -(-count // _MOST_TICKS), [literal(_title(table, name), 28) for name in table.columns]
        size = 10 if count <= 25 else 7
        slant: Any = {"rotation": 45 if count <= 25 else 90, "rotation_mode": "anchor"}
        axes.set_xticks(
            range(0, count - 1, step), names[:-1:step], ha="right", va="center", fontsize=size, **slant
        )
        axes.set_yticks(range(0, count - 1, step), names[1::step], fontsize=size)
        axes.spines[:].set_visible(False)
        for (i, j), row in zip(
            combinations(range(count), 2), table.rows if count <= _MOST_NUMBERED else (), strict=False
        ):
            mark = METHODS[row["method"]][0] + " " if len(methods) > 1 and row["method"] != "pearson" else ""
            colour = "white" if abs(row["estimate"] or 0) > 0.6 else "black"
            text = mark + (with_minus(proportion(row["estimate"], 2)) or "-")
            axes.text(i, j - 1, text, ha="center", va="center", fontsize=8.5, color=colour)
        if _MOST_NUMBERED < count <= _MOST_TICKS:  # in grey, nothing else would show the sign
            down, across = np.nonzero(matrix[1:, :-1] < -0.1)
            axes.scatter(across, down, marker="_", color="black", s=4000 / count / 4, linewidths=0.8)
        name = METHODS[next(iter(methods))][1] if len(methods) == 1 else "Association (η and V have no sign)"
        figure.colorbar(image, ax=axes, shrink=0.7, label=name + (", partial" if table.given else ""))
    return figure


def scatter_matrix(table: CorrelationTable) -> Figure:
    """With too many columns, those in the strongest pairs."""
    strongest = dict.fromkeys(
        name for row in table.strongest(len(table.rows)) for name in (row["x"], row["y"])
    )
    chosen = list(strongest | dict.fromkeys(table.columns))[:MOST_SCATTERED]
    names = [name for name in table.columns if name in chosen]
    values, is_sample = table.data.sampled(names, _MOST_POINTS, extremes=True)
    rng, count = np.random.default_rng(0), len(names)
    spread = {
        name: v + rng.uniform(-0.15, 0.15, len(v)) * (name in table.data.coding.levels)
        for name, v in values.items()
    }

    def name_axis(axes: Axes, which: str, name: str) -> None:
        axis, coding = getattr(axes, f"{which}axis"), table.data.coding
        axis.set_label_text(literal(_title(table, name), 48 if count == 2 else 18))
        if (levels := coding.levels.get(name)) and len(levels.labels) <= 7:
            at = [levels.value_of(k) if name in coding.scored else k + 1 for k in range(len(levels.labels))]
            if name in coding.ordered:
                at = [coding.ordered[name].order.index(label) + 1 for label in levels.labels]
            axis.set_ticks(
                at,
                [literal(text, 10) for text in levels.labels],
                rotation=90 if which == "x" and count > 2 else 0,
            )

    with styled(*((6.0, 4.4) if count == 2 else (1.45 * count + 1,) * 2)) as figure:
        if count == 2:
            axes = figure.subplots()
            points(axes, spread[names[0]], spread[names[1]])
            if not table.data.coding.levels.keys() & set(names):
                smoother(axes, values[names[0]], values[names[1]])
            name_axis(axes, "x", names[0])
            name_axis(axes, "y", names[1])
        else:
            grid = figure.subplots(count, count, sharex="col", squeeze=False)
            for (i, j), axes in np.ndenumerate(grid):
                axes.set_visible(j <= i)
                axes.locator_params(nbins=3)
                axes.tick_params(labelsize=8, labelleft=j == 0 and i > 0, left=i != j)
                if j < i:
                    points(axes, spread[names[j]], spread[names[i]], crowd=4 * len(values[names[i]]))
                elif (
                    j == i and (known := values[names[i]][~np.isnan(values[names[i]])]).size and np.ptp(known)
                ):
                    counts, edges = np.histogram(known - known.min(), 15)
                    axes.stairs(counts, edges + known.min(), fill=True, color=BLUE, alpha=0.45)
            for k, name in enumerate(names):
                name_axis(grid[-1, k], "x", name)
                name_axis(grid[k, 0], "y", name) if k else grid[0, 0].set_ylabel(
                    literal(_title(table, name), 18)
                )
        remarks = [f"The {count} columns in the strongest pairs."] if count < len(table.columns) else []
        if is_sample:
            remarks.append(f"A seeded sample of {_MOST_POINTS:,} rows, with the extremes.")
        footnote(figure, " ".join(remarks + (["Not adjusted for the controls."] if table.given else [])))
    return figure
