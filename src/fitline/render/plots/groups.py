"""The same model in several groups: a panel for each, or for many groups their estimates in order."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from fitline.render.plots.fit import FitPanel
from fitline.render.plots.scene import Scene
from fitline.render.plots.style import BLUE, GREY, footnote, literal, styled
from fitline.results.numbers import level_name

_MOST_TERMS, _MOST_INTERVALS = 9, 300


def _grid(count: int) -> tuple[int, int]:
    across = count if count <= 3 else 2 if count == 4 else 3 if count in (5, 6, 9) else 4
    return math.ceil(count / across), across


def small_multiples(scenes: Mapping[str, Scene], x: str | None) -> Figure:
    panels = {title: FitPanel(scene, x) for title, scene in scenes.items()}
    first, (down, across) = next(iter(panels.values())), _grid(len(panels))
    # Axes and colours can be shared only where they mean the same in every panel.
    is_alike = all(panel.coding == first.coding for panel in panels.values())
    with styled(max(3.0 * across, 5.5), 2.8 * down + 0.9) as figure:
        grid = figure.subplots(down, across, squeeze=False).ravel()
        for axes, (title, panel) in zip(grid, panels.items(), strict=False):
            panel.draw(axes)
            axes.set_title(f"{literal(title, 24)} (n = {panel.scene.fit.n:,})")
            if not is_alike and panel.levels:
                panel.legend(axes, fontsize=6)
        for axes in grid[len(panels) :]:
            axes.remove()
        used = grid[: len(panels)]
        ends = np.array([[axes.get_xlim(), axes.get_ylim()] for axes in used])
        for k, axes in enumerate(used):
            axes.set_ylim(ends[:, 1].min(), ends[:, 1].max())
            axes.set_xlim(
                (ends[:, 0].min(), ends[:, 0].max()) if first.categories is None else tuple(ends[k, 0])
            )
            axes.set_ylabel("" if k % across else axes.get_ylabel())
        if is_alike or not first.levels:
            first.legend(figure, loc="outside upper center", ncols=3)
        held = "Other predictors are held at each group's typical values. " if first.others else ""
        footnote(
            figure,
            held
            + (
                "Large groups are shown by a seeded sample."
                if any(s.caption for s in scenes.values())
                else ""
            ),
        )
    return figure


def ranked_estimates(coefficients: pl.DataFrame, level: float) -> Figure:
    terms = coefficients.drop_nulls("estimate").partition_by("term", maintain_order=True)
    down, across = _grid(len(shown := terms[:_MOST_TERMS]))
    with styled(max(3.2 * across, 5.5), 2.8 * down + 0.5) as figure:
        for k, rows in enumerate(shown, 1):
            axes, rows = figure.add_subplot(down, across, k), rows.sort("estimate")
            ranks, estimates = np.arange(1, rows.height + 1), rows["estimate"].to_numpy()
            some = slice(None, None, -(-rows.height // _MOST_INTERVALS))
            low, high = (rows[end].to_numpy()[some] for end in ("conf_low", "conf_high"))
            axes.vlines(ranks[some], low, high, color=BLUE, alpha=0.3, linewidth=0.8)
            axes.plot(ranks, estimates, ".", color=BLUE, markersize=3, rasterized=rows.height > 2000)
            bottom, top = np.nanquantile([*low, *high, *estimates[some]], [0.02, 0.98])
            axes.set_ylim(
                *axes.yaxis.get_major_locator().nonsingular(
                    min(bottom, estimates[0]), max(top, estimates[-1])
                )
            )
            axes.axhline(0, color=GREY, linewidth=0.8)
            axes.set(title=literal(rows["term"][0], 30), xlabel="Groups, in order of the estimate")
        more = f" Showing {_MOST_TERMS} of {len(terms):,} terms." if len(terms) > _MOST_TERMS else ""
        footnote(
            figure,
            f"Lines are {level_name(level)} intervals, "
            f"of up to {_MOST_INTERVALS} evenly spaced groups.{more}",
        )
    return figure
