"""The data with the fitted line and its bands, on the response's own scale."""

import textwrap
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from fitline.data.cells.levels import Levels
from fitline.data.options import Value
from fitline.data.store import Column
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.fit import Fit
from fitline.fitting.tally import RESPONSE
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Call, Name, Node, columns_of
from fitline.formula.selection import Selection
from fitline.formula.titles import column_titles
from fitline.inference.prediction import Request, predict_rows, undoes_transform
from fitline.inference.readings import weights_of
from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.render.plots.chances import binned_shares
from fitline.render.plots.group_lines import GroupLines
from fitline.render.plots.scene import Scene
from fitline.render.plots.style import (
    BLUE,
    COLOURS,
    GREY,
    LINES,
    MARKERS,
    category_axis,
    date_axis,
    footnote,
    grouped_points,
    label_points,
    literal,
    points,
    styled,
)
from fitline.render.summary import equation
from fitline.render.words.changes import event_name
from fitline.results.numbers import level_name, proportion
from fitline.results.typography import with_minus


class FitPanel:
    """Along `x` or the first numeric predictor, with a line for each level of the first small factor."""

    def __init__(self, scene: Scene, x: str | None) -> None:
        design = scene.fit.design
        factors = {
            inner.name: node for node in design.levels if isinstance(inner := factor_operand(node), Name)
        }
        is_text = {name: design.variables[name].kind == "text" for name in design.formula.predictor_columns}
        names = sorted(is_text, key=lambda name: name in factors or is_text[name])
        if x is not None and x not in names:
            raise FitlineError(
                f"x must be one of the predictors, {listing(map(quoted, names))}, not {quoted(x)}."
            )
        across = x or next(iter(names), None)
        self.across = None if across is not None and across not in factors and is_text[across] else across
        small = (name for name, node in factors.items() if len(design.levels[node].labels) <= len(COLOURS))
        self.split = next((name for name in small if name != self.across), None)
        self.scene, self.factors = scene, factors
        self.others = [
            name for name in design.formula.needed_columns if name not in (self.across, self.split)
        ]
        self.levels = None if self.split is None else design.levels[factors[self.split]]
        self.categories = design.levels[factors[self.across]] if self.across in factors else None
        self.groups = GroupLines.of(scene, self.across) if self.categories is None else None
        if self.groups is not None:  # they take the colours
            self.others += [self.split] if self.split else []
            self.split = self.levels = None
        self.coding = self.across, self.split, self.levels and self.levels.labels

    def draw(self, axes: Axes) -> tuple[Floats, Floats, dict[str, Value]]:
        """Gives where the points are, and the values at which the other predictors were last held."""
        scene, across, split, levels, factors = self.scene, self.across, self.split, self.levels, self.factors
        fit, design, values = scene.fit, scene.fit.design, scene.sample.values
        shown = design.transform.base if undoes_transform(fit, Request()) else design.formula.response
        y = scene.sample.response if shown == design.transform.base else values.numbers(shown)
        count = 1 if levels is None else len(levels.labels)
        groups = np.zeros(len(y), int) if split is None else design.codes(factors[split], values)
        if across is None or self.categories is not None:
            positions = np.zeros(len(y)) if across is None else design.codes(factors[across], values) * 1.0
            jitter = np.random.default_rng(0).uniform(-0.16, 0.16, len(y)) / count
            along = positions + _dodge(groups, count) + jitter
            category_axis(axes, self.categories.labels if self.categories else [""])
        else:
            along = np.asarray(scene.sample.selection.columns[across])
        if self.is_chance:
            self._draw_shares(
                axes,
                positions + _dodge(groups, count) if across is None or self.categories else along,
                y,
                groups,
            )
        elif self.groups is None:
            grouped_points(axes, along, y, groups, ~scene.sample.drawn)
        else:
            self.groups.draw(axes, along, y, partial(self._group_line, along))
        for k in np.unique(groups).tolist():
            held = {name: _typical(scene, name, factors.get(name), groups == k) for name in self.others}
            fixed = held | ({} if split is None or levels is None else {split: levels.value_of(k)})
            if across is None or self.categories is not None:
                _draw_means(scene, axes, across, self.categories, fixed, k, count)
            else:
                own = along[groups == k]
                span = fit.tally.span(across) if split is None else (own.min(), own.max())
                grid = np.unique(own) if _makes_levels(fit, across) else np.linspace(span[0], span[1], 200)
                _draw_line(scene, axes, across, grid, fixed, k, count)
        axes.set_ylim(*np.clip(axes.get_ylim(), *_view(scene, 1.0)))
        axes.set(
            xlabel=scene.title(Name(across)) if across else "",
            ylabel=literal(f"Chance of {event_name(fit)}") if self.is_chance else scene.title(shown),
        )
        if across is not None and self.categories is None and design.variables[across].kind == "date":
            date_axis(axes)
        return along, y, held

    @property
    def is_chance(self) -> bool:
        return bool(self.scene.fit.family and self.scene.fit.family.is_binomial)

    def _draw_shares(self, axes: Axes, along: Floats, y: Floats, groups: Ints) -> None:
        sample = self.scene.sample
        for k in np.unique(groups).tolist():
            if (rows := (groups == k) & sample.drawn).any():
                binned_shares(axes, along[rows], y[rows], sample.trials[rows], self.scene.fit.level, k)
            if self.across is not None and self.categories is None:
                points(axes, along[rows], y[rows], k, crowd=8 * len(y), alpha=0.2)

    def _group_line(self, along: Floats, rows: Mask, named: Mapping[str, Value]) -> tuple[Floats, Floats]:
        """With the other predictors at their typical values in that group."""
        held = {
            name: _typical(self.scene, name, self.factors.get(name), rows, own=True) for name in self.others
        }
        grid = np.linspace(along[rows].min(), along[rows].max(), 40)
        return grid, _predicted(self.scene, {str(self.across): grid}, {**held, **named}, len(grid))[0]["fit"]

    def legend(self, on: Figure | Axes, **placing: Any) -> None:
        level, labels = level_name(self.scene.fit.level), () if self.levels is None else self.levels.labels
        name = column_titles(self.scene.fit.design).get(self.split or "")
        handles: list[Any] = [
            Line2D([], [], color=COLOURS[k], marker=MARKERS[k], linestyle=LINES[k])
            for k in range(len(labels))
        ]
        texts, colour = [literal(f"{name}: {text}", 34) for text in labels], GREY if labels else BLUE
        if self.across is None or self.categories is not None:
            handles += [Line2D([], [], color=colour, linewidth=width) for width in (3.5, 0.8)]
        else:
            dotted = Line2D([], [], color=colour, linewidth=0.7, linestyle=":")
            inner, outer = (Patch(color=colour, alpha=alpha, linewidth=0) for alpha in (0.3, 0.1))
            handles += [inner, dotted if labels else outer]
        texts += [f"{level} confidence", f"{level} prediction"]
        if self.is_chance:
            handles[-1], texts[-1] = Line2D([], [], color=colour, marker="o", linestyle=""), "Observed share"
        for handle, text in self.groups.keys() if self.groups else ():
            handles, texts = [*handles, handle], [*texts, text]
        on.legend(handles, texts, handlelength=2.8, **placing)


def _add_equation(axes: Axes, fit: Fit, along: Floats, y: Floats) -> None:
    """In the upper corner that the points leave free."""
    if fit.family:
        raise FitlineError("A generalised model has no equation in the response's own units to show.")
    r_squared = proportion(fit.statistics["r_squared"], 3)
    lines = [
        *textwrap.wrap(with_minus(equation(fit, is_labelled=True)), 56),
        *([f"R² = {r_squared}"] if r_squared else []),
    ]
    side = "left" if np.cov(along, y)[0, 1] >= 0 else "right"
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8}
    text = "\n".join(literal(line, 200) for line in lines)
    axes.text(
        0.03 if side == "left" else 0.97,
        0.97,
        text,
        transform=axes.transAxes,
        ha=side,
        va="top",
        bbox=box,
        in_layout=False,
    )


def fit_plot(scene: Scene, x: str | None, with_equation: bool = False) -> Figure:
    panel = FitPanel(scene, x)
    with styled(6.8, 4.8) as figure:
        along, y, held = panel.draw(axes := figure.subplots())
        columns = 3 if figure.get_figwidth() > 6 else 2 if figure.get_figwidth() > 3 else 1
        panel.legend(axes, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns)
        if with_equation:
            _add_equation(axes, scene.fit, along, y)
        footnote(figure, _caption(scene, held, panel.factors, panel.split))
        label_points(axes, along, y, scene.labels)
    return figure


def _makes_levels(fit: Fit, name: str) -> bool:
    """As time does in factor(cycle(time, 12)), where a value between those seen may have no level."""
    factors = (node for node in fit.design.levels if isinstance(node, Call) and node.function == "factor")
    return name in columns_of(*factors)


def _typical(scene: Scene, name: str, factor: Node | None, group: Mask, own: bool = False) -> Value:
    """The commonest level, or the mean within the group, so that each line runs through its own points."""
    if factor is not None:
        levels = scene.fit.design.levels[factor]
        counts = (
            np.bincount(scene.fit.design.codes(factor, scene.sample.values)[group]) if own else levels.counts
        )
        return levels.value_of(int(np.argmax(counts)))
    column = scene.sample.selection.columns[name]
    if isinstance(column, np.ndarray) and _makes_levels(scene.fit, name):
        return float(np.quantile(column[group], 0.5, method="nearest"))
    if not isinstance(column, np.ndarray):
        return str(column.mode().sort()[0])
    drawn = group & scene.sample.drawn
    return scene.fit.tally.mean(name) if group.all() or not drawn.any() else float(column[drawn].mean())


def _dodge(group: Any, count: int) -> Any:
    return (group - (count - 1) / 2) * 0.7 / count


def _weight_follows_x(scene: Scene) -> bool:
    fit, behind = scene.fit, scene.fit.derivation.behind
    names = fit.design.formula.needed_columns
    return (
        not fit.family and fit.spec.weights is not None and set(behind([fit.spec.weights])[0]) <= set(names)
    )


def _predicted(
    scene: Scene, varying: Mapping[str, Column], fixed: Mapping[str, Value], n: int
) -> list[dict[str, Floats]]:
    """With the prediction band, then with the confidence band."""
    fit = scene.fit
    columns = {name: pl.Series([v] * n) if isinstance(v, str) else np.full(n, v) for name, v in fixed.items()}
    weights = np.full(n, np.median(scene.sample.trials))
    if _weight_follows_x(scene):
        weights = weights_of(fit, {**columns, **varying}, n)
    requests = (Request(kind, level=fit.level) for kind in ("prediction", "confidence"))
    rows, limits = Selection({**columns, **varying}, n), _view(scene, 2.0)
    found = (predict_rows(fit, rows, weights, request, strict=False) for request in requests)
    return [{key: np.clip(values, *limits) for key, values in band.items()} for band in found]


def _view(scene: Scene, margin: float) -> tuple[float, float]:
    """A band that is transformed back can run to infinity, and must then leave the picture."""
    is_curved = scene.fit.design.transform.curved or (scene.fit.family and not scene.fit.family.is_binomial)
    if not (is_curved and undoes_transform(scene.fit, Request())):
        return -np.inf, np.inf
    low, high = scene.fit.tally.span(RESPONSE)
    return low - margin * (high - low or 1.0), high + margin * (high - low or 1.0)


def _draw_line(
    scene: Scene, axes: Axes, name: str, grid: Floats, fixed: Mapping[str, Value], k: int, count: int
) -> None:
    wide, narrow = _predicted(scene, {name: grid}, fixed, len(grid))
    if scene.fit.family and scene.fit.family.is_binomial:
        pass  # a yes or no has no prediction band
    elif count == 1:
        axes.fill_between(grid, wide["lower"], wide["upper"], color=BLUE, alpha=0.1, linewidth=0, zorder=0)
    else:
        axes.plot(grid, wide["lower"], grid, wide["upper"], color=COLOURS[k], linewidth=0.7, linestyle=":")
    axes.fill_between(grid, narrow["lower"], narrow["upper"], color=COLOURS[k], alpha=0.22, linewidth=0)
    outline = [withStroke(linewidth=3.4, foreground="white")]  # keeps the line clear of dense points
    colour = COLOURS[k] if count > 1 else "#003E62"
    axes.plot(
        grid,
        narrow["fit"],
        color=colour,
        linewidth=1.8,
        linestyle=LINES[k],
        path_effects=outline,
        zorder=2 if scene.sample.n > 100 else 0.9,
    )


def _draw_means(
    scene: Scene,
    axes: Axes,
    name: str | None,
    levels: Levels | None,
    fixed: Mapping[str, Value],
    k: int,
    count: int,
) -> None:
    values = [] if levels is None else [levels.value_of(code) for code in range(len(levels.labels))]
    varying = (
        {} if name is None else {name: pl.Series(values) if isinstance(values[0], str) else np.array(values)}
    )
    wide, narrow = _predicted(scene, varying, fixed, max(len(values), 1))
    at = np.arange(len(wide["fit"])) + _dodge(k, count) + 0.24 / count
    axes.vlines(at, wide["lower"], wide["upper"], color=COLOURS[k], linewidth=0.8)
    axes.vlines(at, narrow["lower"], narrow["upper"], color=COLOURS[k], linewidth=3.5)
    axes.plot(at, narrow["fit"], MARKERS[k], color="white", markeredgecolor=COLOURS[k], markersize=7)


def _caption(scene: Scene, held: Mapping[str, Value], factors: Mapping[str, Node], split: str | None) -> str:
    def spelt(name: str, value: Value) -> str:
        if name in factors:
            levels = scene.fit.design.levels[factors[name]]
            return levels.labels[levels.find(value) or 0]
        if isinstance(value, str):
            return value
        return "the group's mean" if split else scene.fit.design.variables[name].spelt(value)

    titles = column_titles(scene.fit.design)
    at = listing((f"{titles[name]} = {spelt(name, value)}" for name, value in held.items()), 4)
    parts = [f"Drawn at {at}; the points vary in these too."] if held else []
    if scene.fit.groups:
        parts.append(
            f"The thick line is for {'a new' if scene.fit.groups.are_random else 'the average'} group."
        )
    if (
        scene.fit.spec.weights
        and not _weight_follows_x(scene)
        and not (scene.fit.family and scene.fit.family.is_binomial)
    ):
        parts.append("Prediction limits are for the median weight.")
    return literal(" ".join([*parts, scene.caption]).strip(), 1000)
