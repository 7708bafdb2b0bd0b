"""What the user asked to fit, checked before any data is read."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from fitline.errors import FitlineError
from fitline.formula.terms import Formula
from fitline.options import Level
from fitline.preparing.options import CaseOptions

MOST_LAGS = 5000
StandardErrors = Literal["classical", "hc0", "hc1", "hc2", "hc3", "cluster", "hac"]


@dataclass(frozen=True, kw_only=True)
class FitOptions(CaseOptions):
    weights: Annotated[
        str | Collection[Any] | None, "EXPR", "precision weights: a column, an expression or a sequence"
    ] = None
    se: Annotated[
        StandardErrors | None, "KIND", "the standard errors, unless cluster or lags implies them"
    ] = None
    cluster: Annotated[str | None, "COL", "each row's cluster"] = None
    lags: Annotated[int | None, "N", "the lags of Newey-West errors"] = None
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
    weights: str | None = field(default=None, kw_only=True)  # the column that holds them
    complete_in: tuple[str, ...] = ()  # further columns that a row must have, so that models share their rows
    parsed: Formula | None = None  # the formula, where it was read for other rows of the same data

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.cluster, str | None):
            raise FitlineError("cluster must be the name of a column of the data.")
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
        if se == "hac" and self.frequencies is not None:
            raise FitlineError("Newey-West errors need rows in time, which rows with frequencies are not.")
        if se == "hac" and self.panel is not None:
            raise FitlineError(
                f"Newey-West errors are for one series. For a panel, pass cluster={self.panel!r}."
            )
        if self.method == "robust" and se != "classical":
            raise FitlineError(f'method="robust" has standard errors of its own, and cannot use {se} ones.')
        object.__setattr__(self, "se", se)
        object.__setattr__(self, "lags", None if lags is None else int(lags))

    @property
    def extra_columns(self) -> list[str]:
        return [
            name
            for name in (self.weights, self.cluster, self.order, self.panel, *self.complete_in)
            if name is not None
        ]
