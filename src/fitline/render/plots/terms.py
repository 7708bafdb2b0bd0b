"""Plots of a model's terms: coefficients, added-variable plots, and the Box-Cox profile."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from fitline.diagnostics.boxcox import BoxCox
from fitline.errors import FitlineError
from fitline.fitting.estimates import RATIO_KEYS
from fitline.fitting.fit import Fit
from fitline.formula.design import Term
from fitline.formula.nodes import Call
from fitline.formula.titles import coefficient_titles, titled
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import chi_square_critical
from fitline.render.plots.scene import Scene
from fitline.render.plots.style import BLUE, GREY, ORANGE, footnote, label_points, literal, points, styled
from fitline.results.numbers import level_name

MOST_COEFFICIENTS, MOST_PANELS = 40, 12


def _slopes(fit: Fit, most: int, with_curves: bool = False) -> tuple[list[int], str]:
    """The estimated coefficients but the intercept, and a remark if some had to be left out.

    A spline's mean nothing one by one: with `with_curves`, its first stands for the whole curve.
    """
    is_shown = fit.solution.kept.copy()
    for term in fit.design.splines:
        is_shown[term.span] = False
        is_shown[term.start] = with_curves and len(term.members) == 1
    kept = np.flatnonzero(is_shown[fit.design.formula.intercept :]) + fit.design.formula.intercept
    if not len(kept):
        raise FitlineError("This plot needs a model with at least one predictor that is not a spline.")
    shown = sorted(kept[np.argsort(fit.design.indicators[kept], kind="stable")[:most]].tolist())
    remark = f"Showing {most} of {len(kept):,} coefficients. " if len(kept) > most else ""
    return shown, remark + ("Splines are in the fit plot. " if fit.design.splines and not with_curves else "")


def _curve_panel(scene: Scene, term: Term, axes: Axes) -> tuple[Floats, Floats]:
    """A spline's part in the fit, with the residuals about it."""
    fit, sample, [node] = scene.fit, scene.sample, term.nodes
    assert isinstance(node, Call)
    own = np.zeros(fit.design.width)
    own[term.span] = fit.solution.beta[term.span]
    x, curve = sample.values.numbers(node.operand), sample.x.dot(own) * fit.y_unit
    curve -= curve.mean()
    y, order = curve + sample.residuals * fit.y_unit, np.argsort(x)
    points(axes, x, y)
    axes.plot(x[order], curve[order], color=ORANGE)
    axes.set(xlabel=scene.title(node.operand), ylabel=f"{literal(term.label, 22)} + residual")
    return x, y


def coefficient_plot(fit: Fit) -> Figure:
    shown, remark = _slopes(fit, MOST_COEFFICIENTS)
    rows, titles = [fit.coefficients[j] for j in shown], coefficient_titles(fit.design)
    with styled(6.8, 1.3 + 0.3 * len(rows)) as figure:
        axes, at = figure.subplots(), range(len(rows))
        keys = RATIO_KEYS if fit.ratio_name else ("estimate", "conf_low", "conf_high")
        middle, low, high = ([row[key] for row in rows] for key in keys)
        axes.axvline(1 if fit.ratio_name else 0, color=GREY, linewidth=0.8)
        axes.hlines(at, low, high, color=BLUE, linewidth=2)
        axes.plot(middle, at, "o", color=BLUE)
        if fit.ratio_name:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
            if 5 < (width := np.divide(*axes.get_xlim()[::-1])) < 1000:
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            elif width <= 5:
                axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set_yticks(at, [literal(titles[j], 44) for j in shown])
        response = literal(titled(fit.design, fit.design.formula.response), 30)
        axes.set(
            ylim=(len(rows) - 0.5, -0.5),
            xlabel=f"{fit.ratio_name or 'Coefficient'} for {response}, with its {level_name(fit.level)} CI",
        )
        footnote(
            figure, remark + ("Each coefficient is in its own predictor's units." if len(rows) > 1 else "")
        )
    return figure


def added_variable_plots(scene: Scene) -> Figure:
    """Each panel's least-squares slope is that coefficient (Frisch, Waugh and Lovell)."""
    fit, sample = scene.fit, scene.sample
    fit.require_linear("The added-variable plot")
    shown, remark = _slopes(fit, MOST_PANELS, with_curves=True)
    curves = {term.start: term for term in fit.design.splines}
    across = min(len(shown), 2 if len(shown) == 4 else 3)
    down = math.ceil(len(shown) / across)
    with styled(max(3.3 * across, 5), 2.9 * down + 0.4) as figure:
        drawn = []
        for k, j in enumerate(shown, 1):
            axes = figure.add_subplot(down, across, k)
            if j in curves:
                drawn.append((axes, *_curve_panel(scene, curves[j], axes)))
                continue
            root_row, slope = fit.solution.root[j], fit.coefficients[j]["estimate"]
            x = sample.x.dot(fit.solution.root @ root_row) / (root_row @ root_row) * fit.design.unit[j]
            y = sample.residuals * fit.y_unit + slope * x
            points(axes, x, y)
            axes.plot(ends := np.array([x.min(), x.max()]), slope * ends, color=ORANGE)
            response = literal(titled(fit.design, fit.design.formula.response), 22)
            axes.set(
                xlabel=f"{literal(coefficient_titles(fit.design)[j], 26)} | others",
                ylabel=f"{response} | others",
            )
            axes.locator_params(nbins=4)
            drawn.append((axes, x, y))
        footnote(figure, remark + scene.caption)
        for axes, x, y in drawn:
            label_points(axes, x, y, scene.labels)
    return figure


def boxcox_plot(found: BoxCox) -> Figure:
    ends = [
        end if math.isfinite(end) else found.lambda_ + side
        for end, side in ((found.conf_low, -1), (found.conf_high, 1))
    ]
    margin = ends[1] - ends[0]
    powers = np.linspace(ends[0] - margin, ends[1] + margin, 81)
    with styled(5.6, 3.8) as figure:
        axes = figure.subplots()
        axes.plot(
            powers,
            np.array([found.profile(power) for power in powers]) - found.profile(found.lambda_),
            color=BLUE,
        )
        axes.axhline(-chi_square_critical(1 - found.level, 1) / 2, color=GREY, linewidth=0.8, linestyle="--")
        axes.axvspan(ends[0], ends[1], color=BLUE, alpha=0.1, linewidth=0)
        axes.axvline(found.lambda_, color=ORANGE, linewidth=1)
        title = f"Box-Cox profile: λ = {found.lambda_:.2f}, with its {level_name(found.level)} interval"
        axes.set(
            title=title,
            xlabel="λ (1: as it is, 0.5: square root, 0: log)",
            ylabel="Log likelihood, below its peak",
        )
    return figure
