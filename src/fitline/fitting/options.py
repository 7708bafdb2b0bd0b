"""What the user asked to fit, checked before any data is read."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fitline.errors import FitlineError
from fitline.options import Level, Options

MOST_LAGS = 5000
StandardErrors = Literal["classical", "hc0", "hc1", "hc2", "hc3", "cluster", "hac"]


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    weights: Annotated[str | None, "COL", "precision weights"] = None
    se: Annotated[
        StandardErrors | None, "KIND", "the standard errors, unless cluster or lags implies them"
    ] = None
    cluster: Annotated[str | None, "COL", "each row's cluster"] = None
    lags: Annotated[int | None, "N", "the lags of Newey-West errors"] = None
    order: Annotated[str | None, "COL", "the order of the rows in time"] = None
    missing: Annotated[
        Literal["drop", "mean", "median", "error"], "HOW", "what to do with missing values"
    ] = "drop"
    method: Annotated[Literal["ols", "robust"], "HOW", "least squares, or a fit that resists outliers"] = (
        "ols"
    )
    level: Level = 0.95

    @property
    def implied_se(self) -> StandardErrors:
        return "cluster" if self.cluster is not None else "classical" if self.lags is None else "hac"


@dataclass(frozen=True)
class Spec(FitOptions):
    """With `se` settled."""

    formula: str
    complete_in: tuple[str, ...] = ()  # further columns that a row must have, so that models share their rows

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("weights", "cluster", "order"):
            if not isinstance(getattr(self, name), str | None):
                raise FitlineError(f"{name} must be the name of a column of the data.")
        lags, se = self.lags, self.se or self.implied_se
        if lags is not None and (isinstance(lags, bool) or lags not in range(MOST_LAGS + 1)):
            raise FitlineError(f"lags must be a whole number from 0 to {MOST_LAGS:,}, not {lags!r}.")
        if se == "cluster" and self.cluster is None:
            raise FitlineError(
                "Clustered standard errors need cluster=, the column that names each row's cluster."
            )
        if lags is not None and se != "hac":
            raise FitlineError(f'lags applies only to se="hac", not to {se} standard errors.')
        if self.cluster is not None and se not in ("cluster", "classical"):
            raise FitlineError(f'cluster cannot be combined with se="{se}". Leave one of them out.')
        if self.method == "robust" and se != "classical":
            raise FitlineError(f'method="robust" has standard errors of its own, and cannot use {se} ones.')
        object.__setattr__(self, "se", se)
        object.__setattr__(self, "lags", None if lags is None else int(lags))

    @property
    def extra_columns(self) -> list[str]:
        return [
            name for name in (self.weights, self.cluster, self.order, *self.complete_in) if name is not None
        ]
