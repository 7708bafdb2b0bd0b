"""An interaction: the line at several values of the moderator, and the slope along a numeric one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.estimates import t_inference
from fitline.formula.nodes import Name, Node, columns_of, label
from fitline.inference import marginal
from fitline.inference.grid import Grid, Point
from fitline.inference.moderation import Moderation
from fitline.numerics.arrays import Floats
from fitline.render.plots.scene import Scene
from fitline.render.plots.style import (
    BLUE,
    COLOURS,
    GREY,
    LINES,
    MARKERS,
    category_axis,
    footnote,
    literal,
    styled,
)
from fitline.render.words.changes import event_name
from fitline.results.numbers import level_name, number

_POINTS = 60


def _roles(grid: Grid, x: str | None, by: str | None) -> tuple[Node, Node]:
    """By default, those of the first interaction, with a numeric one across."""
    design = grid.fit.design
    pairs = [[m.node for m in term.members] for term in design.terms if len(term.members) == 2]
    asked = [None if name is None else grid.predictor(name) for name in (x, by)]
    if asked[0] is not None and asked[1] is not None and asked[0] != asked[1]:
        return asked[0], asked[1]
    for pair in pairs:
        for focal, moderator in (
            ordered := sorted(pair, key=lambda node: node in design.levels),
            ordered[::-1],
        ):
            if asked[0] in (None, focal) and asked[1] in (None, moderator):
                return focal, moderator
    wanted = f" of {listing(map(quoted, filter(None, (x, by))))}" if x or by else ""
    raise FitlineError(f"The model has no interaction{wanted} to draw. Write one as in y ~ x * z.")


def _means(scene: Scene, grid: Grid, points: Sequence[Point]) -> list[Floats]:
    """With their limits, on the response's own scale."""
    fit, rows = scene.fit, np.array([*map(grid.row, points)])
    estimates, errors, df = fit.combine(fit.to_working(rows[:, :-1]))
    found = t_inference(estimates + rows[:, -1], errors, df, fit.level)
    lines = [found[key] for key in ("estimate", "conf_low", "conf_high")]
    if fit.family:
        return [fit.family.at(lines[0]).mean, *fit.family.mean_limits(*lines[1:])]
    return (
        lines
        if fit.branches is None
        else [fit.design.transform.backward(own, fit.branches, hold=True) for own in lines]
    )


def _draw_lines(axes: Axes, scene: Scene, grid: Grid, focal: Node, places: Sequence[Point]) -> None:
    column, levels = columns_of(focal)[0], scene.fit.design.levels.get(focal)
    values = (
        np.linspace(*scene.fit.tally.span(column), _POINTS)
        if levels is None
        else np.arange(len(levels.labels)) * 1.0
    )
    own = (
        [Point().at(column, v) for v in values.tolist()]
        if levels is None
        else grid.points(label(focal), None, None)[0]
    )
    for k, place in enumerate(places):
        middle, low, high = _means(scene, grid, [point.with_(place) for point in own])
        look = {"color": COLOURS[k], "linestyle": LINES[k], "linewidth": 1.8}
        if levels is None:
            axes.fill_between(values, low, high, color=COLOURS[k], alpha=0.13, linewidth=0)
            axes.plot(values, middle, **look)
        else:
            along = values + (k - (len(places) - 1) / 2) * 0.06
            axes.vlines(along, low, high, color=COLOURS[k], linewidth=1)
            axes.plot(along, middle, marker=MARKERS[k], **look)
    if levels is not None:
        category_axis(axes, levels.labels)
    axes.set_xlabel(scene.title(focal if levels else Name(column)))


def _draw_slopes(axes: Axes, found: Moderation) -> None:
    values = np.linspace(*found.span, _POINTS)
    slopes = found.slopes(values)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.fill_between(values, slopes["conf_low"], slopes["conf_high"], color=BLUE, alpha=0.2, linewidth=0)
    axes.plot(values, slopes["estimate"], color=BLUE, linewidth=1.8)
    for k, (start, stop, _) in enumerate(found.regions()):
        shade: dict[str, Any] = {
            "facecolor": "none",
            "edgecolor": "#bbbbbb",
            "hatch": "///",
            "linewidth": 0,
            "zorder": 0,
        }
        axes.axvspan(
            start, stop, label=None if k else f"p < {1 - found.fit.level:.2g}".replace("0.", "."), **shade
        )
    for z in (z for z in found.crossings if found.span[0] < z < found.span[1]):
        axes.axvline(z, color="black", linewidth=0.8, linestyle="--")
        axes.annotate(
            number(z, 3),
            (z, 1),
            (0, 2),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
    axes.set_xlim(*found.span)
    if found.regions():
        axes.legend(loc="best", frameon=True, edgecolor="none")


def interaction_plot(scene: Scene, grid: Grid, x: str | None, by: str | None) -> Figure:
    fit, design = scene.fit, scene.fit.design
    focal, moderator = _roles(grid, x, by)
    is_numeric = moderator not in design.levels
    name = columns_of(moderator)[0] if is_numeric else label(moderator)
    if len(places := grid.points(None, name, None)[1]) > len(COLOURS):
        raise FitlineError(
            f"{quoted(name)} has more than {len(COLOURS)} levels to draw a line for. Put it across, with x=."
        )
    slopes = (
        None
        if focal in design.levels
        else marginal.slopes(
            grid,
            columns_of(focal)[0] if len(columns_of(focal)) == 1 and design.splines else label(focal),
            name,
            None,
        )
    )
    moderation = slopes.moderation if slopes else None
    texts = [
        value if isinstance(value := next(iter(place.shown.values())), str) else number(value, 3)
        for place in places
    ]
    if is_numeric and len(texts) == 3:
        texts = [
            f"{text} ({which})" for text, which in zip(texts, ("mean − SD", "mean", "mean + SD"), strict=True)
        ]
    with styled(9.0 if moderation else 6.0, 4.2) as figure:
        panels = figure.subplots(1, 2 if moderation else 1, squeeze=False)[0]
        _draw_lines(panels[0], scene, grid, focal, places)
        moderator_title = scene.title(Name(name) if is_numeric else moderator)
        panels[0].legend(
            panels[0].get_lines(),
            [literal(text, 30) for text in texts],
            title=moderator_title,
            handlelength=3,
        )
        shown = design.formula.response if fit.branches is None else design.transform.base
        is_chance = fit.family and fit.family.is_binomial
        panels[0].set_ylabel(
            literal(f"Probability of {event_name(fit)}") if is_chance else scene.title(shown)
        )
        if moderation:
            _draw_slopes(panels[1], moderation)
            scale = (
                f" ({fit.family.link} scale)"
                if fit.family
                else " (as transformed)"
                if design.transform.steps
                else ""
            )
            panels[1].set(xlabel=moderator_title, ylabel=f"Slope of {scene.title(focal)}{scale}")
        has_others = len(design.formula.predictor_columns) > 2
        footnote(
            figure,
            f"With {level_name(fit.level)} confidence limits."
            + (" Other predictors are at their means, or averaged over their levels." if has_others else ""),
        )
    return figure
