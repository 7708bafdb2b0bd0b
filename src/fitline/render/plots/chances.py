"""Pictures of a yes/no model: observed shares in bins, calibration, and the ROC curve."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.errors import FitlineError
from fitline.inference.classification import Ranked
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import normal_quantile
from fitline.render.plots.scene import Scene
from fitline.render.plots.style import BLUE, COLOURS, GREY, MARKERS, footnote, literal, styled
from fitline.results.numbers import level_name, proportion


def binned_shares(axes: Axes, x: Floats, y: Floats, trials: Floats, level: float, group: int = 0) -> None:
    """Each with Wilson's interval. Equal values of x stay in one bin."""
    count, values = int(np.clip(max(len(x), trials.sum()) ** 0.4, 3, 15)), np.unique(x)
    edges = (
        values[:-1] if len(values) <= 1.5 * count else np.unique(np.quantile(x, np.arange(1, count) / count))
    )
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    n, z = np.bincount(bins, trials), normal_quantile((1 + level) / 2)
    at, share = np.bincount(bins, trials * x) / n, np.bincount(bins, trials * y) / n
    middle = (share * n + z * z / 2) / (n + z * z)
    half = z * np.sqrt(n * share * (1 - share).clip(0) + z * z / 4) / (n + z * z)
    axes.vlines(at, middle - half, middle + half, color=COLOURS[group], linewidth=0.9, alpha=0.6)
    axes.plot(at, share, MARKERS[group], color=COLOURS[group], markersize=5.5, linestyle="", zorder=3)


def _rows(scene: Scene, kind: str) -> tuple[Floats, Floats, Floats]:
    sample, family = scene.sample.without_extremes(), scene.fit.family
    if family is None or not family.is_binomial or sample.expected is None:
        raise FitlineError(f'The "{kind}" plot needs a yes/no response, fitted by glm().')
    return sample.expected.mean, sample.response, sample.trials


def calibration_plot(scene: Scene) -> Figure:
    chances, y, trials = _rows(scene, "calibration")
    with styled(5.0, 4.6) as figure:
        axes = figure.subplots()
        binned_shares(axes, chances.round(12), y, trials, scene.fit.level)
        top = min(1.02, 1.05 * max(axes.get_ylim()[1], chances.max()))
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        axes.set(
            xlim=(-0.02 * top, top), ylim=(-0.02 * top, top), title="Calibration", xlabel="Fitted chance"
        )
        axes.set_ylabel(literal(f"Observed share with {scene.fit.design.event}"))
        footnote(
            figure,
            f"In bins, with {level_name(scene.fit.level)} intervals.\n{scene.caption}".strip(),
        )
    return figure


def roc_plot(scene: Scene) -> Figure:
    chances, y, trials = _rows(scene, "roc")
    ranked = Ranked.of(chances, y * trials, (1 - y) * trials)
    with styled(5.0, 4.6) as figure:
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
        axes.plot(
            *(np.cumsum(np.append(0, side[::-1])) / side.sum() for side in (ranked.others, ranked.events)),
            color=BLUE,
        )
        axes.set(
            title=f"ROC curve: AUC = {proportion(ranked.auc)}", xlabel="1 − specificity", ylabel="Sensitivity"
        )
        footnote(figure, scene.caption)
    return figure
