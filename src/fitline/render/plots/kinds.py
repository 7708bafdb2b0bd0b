"""The kinds of figure that a model has, what each takes, and which function draws it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, get_args

from fitline.diagnostics.boxcox import BoxCox
from fitline.errors import FitlineError, check_choice, listing
from fitline.fitting.fit import Fit
from fitline.inference.grid import Grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fitline.render.plots.scene import Scene

PlotKind = Literal["fit", "residuals", "residuals-fitted", "qq", "scale-location", "leverage", "order",
                   "added-variable", "coefficients", "boxcox", "calibration", "roc",
                   "interaction"]  # fmt: skip
PLOT_KINDS = get_args(PlotKind)
ALONG_A_PREDICTOR = ("fit", "interaction", "residuals-fitted", "scale-location")


@dataclass(frozen=True)
class PlotRequest:
    kind: str
    x: str | None
    by: str | None
    equation: bool

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, PLOT_KINDS)
        if self.x is not None and self.kind not in ALONG_A_PREDICTOR:
            raise FitlineError(f"x applies only to the {listing(ALONG_A_PREDICTOR)} plots.")
        if (self.by is not None and self.kind != "interaction") or (self.equation and self.kind != "fit"):
            raise FitlineError('by applies only to the "interaction" plot, and equation to the "fit" plot.')

    def figure(
        self, fit: Fit, scene: Callable[[], "Scene"], grid: Callable[[], Grid], boxcox: Callable[[], BoxCox]
    ) -> "Figure":
        """The rows are asked for only by the kinds that need them, since a saved model has none."""
        from fitline.render.plots import chances, interaction, residuals, terms
        from fitline.render.plots.fit import fit_plot

        match self.kind:
            case "coefficients":
                return terms.coefficient_plot(fit)
            case "boxcox":
                return terms.boxcox_plot(boxcox())
            case "roc":
                return chances.roc_plot(scene())
            case "calibration":
                return chances.calibration_plot(scene())
            case "added-variable":
                return terms.added_variable_plots(scene())
            case "fit":
                return fit_plot(scene(), self.x, self.equation)
            case "interaction":
                return interaction.interaction_plot(scene(), grid(), self.x, self.by)
        panels = list(residuals.PANELS) if self.kind == "residuals" else [self.kind]
        return residuals.residual_plots(replace(scene(), along=self.x), panels)
