"""The pictures that go with the checks."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.diagnostics.finding import Finding
from fitline.diagnostics.normality import normal_scores
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.fit import Fit
from fitline.formula.nodes import Name
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import normal_quantile, special
from fitline.render.plots.kinds import ALONG_A_PREDICTOR
from fitline.render.plots.scene import Scene
from fitline.render.plots.style import (
    BLUE,
    GREY,
    date_axis,
    footnote,
    grouped_points,
    label_points,
    literal,
    smoother,
    styled,
)

Drawn = tuple[Floats, Floats]  # where each row was put, for labelling once the layout is settled


def _standardised(scene: Scene) -> Floats:
    sample, fit = scene.sample, scene.fit
    if fit.method.resists_outliers:
        return np.asarray(sample.residuals * np.sqrt(sample.weights / fit.covariance.variance))
    return sample.quantile_residuals


def _name(scene: Scene) -> str:
    return (
        "Quantile residual"
        if scene.fit.family and scene.fit.family.has_likelihood
        else "Standardised residual"
    )


def _scatter(scene: Scene, axes: Axes, x: Floats, y: Floats, zero: bool, smooth: bool) -> Drawn:
    grouped_points(axes, x, y, np.zeros(len(x), int), ~scene.sample.drawn)
    if zero:
        axes.axhline(0, color=GREY, linewidth=0.8)
    if smooth:
        smoother(axes, x[scene.sample.drawn], y[scene.sample.drawn])
    axes.locator_params(axis="x", nbins=5)
    if scene.along is not None and scene.fit.design.variables[scene.along].kind == "date":
        date_axis(axes)
    return x, y


def _fitted_label(scene: Scene) -> str:
    if family := scene.fit.family:
        return f"Fitted value, on the {family.link} scale"
    return f"Fitted {scene.title(scene.fit.design.formula.response)}"


def _measured_predictors(fit: Fit) -> list[str]:
    return [
        name for name in fit.design.formula.predictor_columns if not fit.design.variables[name].categorical
    ]


def _across(scene: Scene, axes: Axes) -> Floats:
    if (name := scene.along) is None:
        axes.set_xlabel(_fitted_label(scene))
        return scene.sample.fitted
    if name not in (names := _measured_predictors(scene.fit)):
        raise FitlineError(
            f"x must be a numeric predictor ({listing(map(quoted, names))}), not {quoted(name)}."
        )
    axes.set_xlabel(scene.title(Name(name)))
    return np.asarray(scene.sample.selection.columns[name])


def _against_fitted(scene: Scene, axes: Axes) -> Drawn:
    axes.set(
        title=f"Residuals against {'fitted values' if scene.along is None else 'a predictor'}",
        ylabel=_name(scene)
        if scene.fit.family
        else "Weighted residual"
        if scene.fit.spec.weights
        else "Residual",
    )
    residuals = scene.sample.residuals * scene.fit.y_unit * np.sqrt(scene.sample.weights)
    residuals = _standardised(scene) if scene.fit.family else residuals
    return _scatter(scene, axes, _across(scene, axes), residuals, zero=True, smooth=True)


def _quantiles(scene: Scene, axes: Axes) -> Drawn:
    axes.set(
        title="Normal Q-Q, with a 95% pointwise envelope",
        xlabel="Normal quantile",
        ylabel=_name(scene),
    )
    y, drawn = _standardised(scene), scene.sample.drawn
    x = np.full(len(y), np.nan)
    known = np.flatnonzero(~np.isnan(y) & drawn)
    n = len(known)
    if n:
        x[known[np.argsort(y[known])]] = scores = normal_scores(n)
        # The added rows are the most extreme of all, so their place is among all rows.
        for side in (1, -1):
            far = np.flatnonzero(~drawn & (side * y > (side * y[known]).max()))
            x[far[np.argsort(-side * y[far])]] = -side * normal_quantile(
                (np.arange(len(far)) + 0.625) / scene.fit.n
            )
        k = np.unique(np.rint(np.concatenate([(ends := np.geomspace(1, n, 80)), n + 1 - ends]))).astype(int)
        low, high = (normal_quantile(special().betaincinv(k, n + 1 - k, tail)) for tail in (0.025, 0.975))
        axes.fill_between(scores[k - 1], low, high, color=BLUE, alpha=0.13, linewidth=0)
        axes.plot(scores[[0, -1]], scores[[0, -1]], color=GREY, linewidth=0.8)
    return _scatter(scene, axes, x, y, zero=False, smooth=False)


def _scale_location(scene: Scene, axes: Axes) -> Drawn:
    axes.set(title="Scale-location", ylabel="√|standardised residual|")
    return _scatter(
        scene, axes, _across(scene, axes), np.sqrt(np.abs(_standardised(scene))), zero=False, smooth=True
    )


def _leverage(scene: Scene, axes: Axes) -> Drawn:
    axes.set(title="Leverage", xlabel="Leverage", ylabel="Standardised residual")
    residuals = (
        scene.sample.standardised if scene.fit.family else _standardised(scene)
    )  # Cook's are Pearson's
    leverage = scene.sample.leverage
    # A row of leverage 1 has no residual, but is the very row to show.
    drawn = _scatter(scene, axes, leverage, np.where(leverage == 1, 0.0, residuals), zero=True, smooth=False)
    right, reach = 1.1 * leverage.max(), 1.15 * np.nanmax(np.abs(drawn[1]), initial=2.0)
    if not scene.fit.method.resists_outliers:
        h = np.linspace(right / 200, min(right, 1.0), 200)
        for distance, dashes in ((0.5, "--"), (1.0, ":")):
            limit = np.sqrt(distance * scene.fit.parameters * (1 - h) / h)
            axes.plot(h, limit, h, -limit, color=GREY, linewidth=0.9, linestyle=dashes)
        axes.set_title("Leverage, with Cook's distance 0.5 and 1")
    axes.set(xlim=(0, right), ylim=(-reach, reach))
    return drawn


def _in_order(scene: Scene, axes: Axes) -> Drawn:
    order, sample = scene.fit.spec.order, scene.sample
    axes.set(
        title="Residuals in order",
        xlabel=literal(f"Position in the order of {order}") if order else "Row",
        ylabel=_name(scene),
    )
    x = np.where(sample.drawn, sample.place + 1.0, np.nan) if order else sample.row * 1.0
    axes.locator_params(axis="x", integer=True)
    if sample.n <= 300:
        axes.plot(x, _standardised(scene), color=BLUE, linewidth=0.6, alpha=0.4)
    return _scatter(scene, axes, x, _standardised(scene), zero=True, smooth=False)


PANELS: dict[str, Callable[[Scene, Axes], Drawn]] = {
    "residuals-fitted": _against_fitted,
    "qq": _quantiles,
    "scale-location": _scale_location,
    "leverage": _leverage,
    "order": _in_order,
}
_PICTURES = {
    "linearity": "residuals-fitted",
    "constant_variance": "scale-location",
    "normality": "qq",
    "dispersion": "qq",
    "independence": "order",
    "outliers": "residuals-fitted",
    "influence": "leverage",
}


def picture_of(finding: Finding, fit: Fit) -> tuple[str, str | None] | None:
    """The kind of residual plot that shows it, with the predictor across if it warns of one among several."""
    blamed = [name for name in finding.blames[:1] if name in _measured_predictors(fit)]
    along = blamed[0] if blamed and finding.status == "warn" else None
    if finding.check == "coding" and along:
        return "residuals-fitted", along
    if (kind := _PICTURES.get(finding.check)) is None:
        return None
    return kind, along if kind in ALONG_A_PREDICTOR and len(fit.design.terms) > 1 else None


def residual_plots(scene: Scene, kinds: list[str]) -> Figure:
    single = len(kinds) == 1
    with styled(*((5.0, 3.6) if single else (9.0, 9.6))) as figure:
        mosaic: list[list[str]] = [kinds] if single else [kinds[:2], kinds[2:4], kinds[4:] * 2]
        panels = figure.subplot_mosaic(mosaic)  # type: ignore[arg-type]
        drawn = {kind: PANELS[kind](scene, panels[kind]) for kind in kinds}
        footnote(figure, scene.caption)
        for kind, (x, y) in drawn.items():
            label_points(panels[kind], x, y, scene.labels)
    return figure
