"""What the user asked to fit, checked before any data is read."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Annotated, Any, Literal

from fitline.errors import FitlineError
from fitline.formula.design import Design
from fitline.formula.terms import Formula
from fitline.options import MOST_SEED, Level, check_count
from fitline.preparing.options import CaseOptions

MOST_LAGS, MOST_IMPUTATIONS = 5000, 1000
FamilyName = Literal[
    "auto", "binomial", "quasibinomial", "poisson", "quasipoisson", "negative_binomial", "gamma"
]
LinkName = Literal["logit", "probit", "cloglog", "log", "inverse"]
StandardErrors = Literal["classical", "hc0", "hc1", "hc2", "hc3", "cluster", "cr1", "hac"]


@dataclass(frozen=True, kw_only=True)
class FitOptions(CaseOptions):
    weights: Annotated[
        str | Collection[Any] | None, "EXPR", "precision weights: a column, an expression or a sequence"
    ] = None
    se: Annotated[
        StandardErrors | None, "KIND", "the standard errors, unless cluster or lags implies them"
    ] = None
    cluster: Annotated[
        str | list[str] | None, "COL", "each row's cluster; two columns for two-way clusters"
    ] = None
    lags: Annotated[int | None, "N", "the lags of Newey-West errors, or with a panel Driscoll-Kraay's"] = None
    missing: Annotated[
        Literal["drop", "impute", "mean", "median", "error"], "HOW", "what to do with missing values"
    ] = "drop"
    imputations: Annotated[int | None, "N", "how many; by default the percentage of incomplete rows"] = None
    auxiliary: Annotated[str | list[str] | None, "COL", "further columns to impute from"] = None
    seed: Annotated[int, "N", "of anything random"] = 0
    method: Annotated[
        Literal["ols", "robust", "reml", "ml", "firth"],
        "HOW",
        "least squares, one that resists outliers, for random effects REML (their default) or ML, "
        "and for a family ML or Firth's",
    ] = "ols"
    level: Level = 0.95
    floor: Annotated[float | None, "VALUE", "the least that the response can be; predictions stop there"] = (
        None
    )
    ceiling: Annotated[float | None, "VALUE", "the most that it can be"] = None

    @property
    def implied_se(self) -> StandardErrors:
        return "cluster" if self.cluster is not None else "classical" if self.lags is None else "hac"


@dataclass(frozen=True, kw_only=True)
class ModelOptions(FitOptions):
    """With a family, the model is a generalised one."""

    family: Annotated[
        FamilyName | None, "NAME", "the distribution of a yes/no response, a count or an amount"
    ] = None
    link: Annotated[
        LinkName | None, "NAME", "the scale on which effects add, by default the family's first"
    ] = None
    intervals: Annotated[
        Literal["auto", "profile", "wald"],
        "KIND",
        "of a family's coefficients; auto is profile where that is cheap",
    ] = "auto"


@dataclass(frozen=True)
class Spec(ModelOptions):
    """With `se` settled."""

    formula: str
    weights: str | None = field(default=None, kw_only=True)  # the column that holds them
    complete_in: tuple[str, ...] = ()  # further columns that a row must have, so that models share their rows
    parsed: Formula | None = None  # the formula, where it was read for other rows of the same data
    learnt: Design | None = None  # levels, constants and centres, where several fits must share them

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [self.cluster] if isinstance(self.cluster, str) else self.cluster
        if names is not None:
            if (
                not isinstance(names, list | tuple)
                or not names
                or not all(isinstance(name, str) for name in names)
            ):
                raise FitlineError("cluster must be the name of a column of the data, or a list of two.")
            if len(names := list(dict.fromkeys(names))) > 2:
                raise FitlineError(
                    "cluster takes one column or two. For their combination, define one column."
                )
            object.__setattr__(self, "cluster", names[0] if len(names) == 1 else names)
        lags, se = self.lags, self.se or self.implied_se
        if lags is not None and (isinstance(lags, bool) or lags not in range(MOST_LAGS + 1)):
            raise FitlineError(f"lags must be a whole number from 0 to {MOST_LAGS:,}, not {lags!r}.")
        if se in ("cluster", "cr1") and self.cluster is None:
            raise FitlineError(
                "Clustered standard errors need cluster=, the column that names each row's cluster."
            )
        if lags is not None and se != "hac":
            raise FitlineError(f'lags applies only to se="hac", not to {se} standard errors.')
        if self.cluster is not None and se not in ("cluster", "cr1", "classical"):
            raise FitlineError(f'cluster cannot be combined with se="{se}". Leave one of them out.')
        if se == "hac" and self.frequencies is not None:
            raise FitlineError("HAC errors need rows in time, which rows with frequencies are not.")
        if se == "hac" and self.panel is not None and self.order is None:
            raise FitlineError(
                f"HAC errors for a panel need order=, the column of times. Or pass cluster={self.panel!r}."
            )
        if self.method == "robust" and se != "classical":
            raise FitlineError(f'method="robust" has standard errors of its own, and cannot use {se} ones.')
        self._check_imputation()
        for name in ("floor", "ceiling"):
            if (bound := getattr(self, name)) is not None:
                if isinstance(bound, bool) or not isinstance(bound, Real) or not math.isfinite(bound):
                    raise FitlineError(f"{name} must be a number, not {bound!r}.")
                object.__setattr__(self, name, float(bound))
        object.__setattr__(self, "se", se)
        object.__setattr__(self, "lags", None if lags is None else int(lags))

    def _check_imputation(self) -> None:
        check_count("seed", self.seed, 0, MOST_SEED)
        if self.imputations is not None:
            check_count("imputations", self.imputations, 2, MOST_IMPUTATIONS)
        if self.auxiliary is not None:
            names = [self.auxiliary] if isinstance(self.auxiliary, str) else self.auxiliary
            if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
                raise FitlineError("auxiliary must be a list of the names of columns.")
            object.__setattr__(self, "auxiliary", list(names))
        if self.missing != "impute" and (self.imputations or self.auxiliary):
            raise FitlineError(
                f'{"auxiliary" if self.auxiliary else "imputations"} applies only to missing="impute".'
            )
        if self.missing == "impute" and self.intervals == "profile":
            raise FitlineError(
                "Imputed fits are pooled by their standard errors, and have no profile intervals."
            )

    def without_imputation(self) -> "Spec":
        return replace(self, missing="drop", imputations=None, auxiliary=None, seed=0)

    def suited_to(self, formula: Formula) -> "Spec":
        """With the method that its groups call for."""
        if self.family is not None:
            return self._generalised(formula)
        if formula.trials or self.link or self.intervals != "auto" or self.method == "firth":
            what = (
                "cbind(yes, no)"
                if formula.trials
                else "link"
                if self.link
                else "Firth's penalty or a profile"
            )
            raise FitlineError(f"{what} belongs to a generalised model. Use glm(), or --family in the shell.")
        if formula.groups and self.method == "robust":
            raise FitlineError(
                'method="robust" has no absorbed or random effects, since it weighs rows one by one. '
                "Add a few groups as an ordinary factor."
            )
        if not formula.random:
            if self.method in ("reml", "ml"):
                raise FitlineError(f'method="{self.method}" is for random effects, such as y ~ x + (1 | g).')
            return self
        if self.se != "classical":
            raise FitlineError(
                f"Random effects model the errors themselves, and cannot also have {self.errors_name} ones. "
                "For those, leave out the random effects or absorb the groups, as in y ~ x | g."
            )
        return replace(self, method="reml") if self.method == "ols" else self

    def _generalised(self, formula: Formula) -> "Spec":
        if formula.groups:
            raise FitlineError(
                "A generalised model has no absorbed or random effects. To allow for the groups, "
                f"pass cluster={formula.group_columns[0]!r}; a few large ones can be an ordinary factor."
            )
        if self.method in ("robust", "reml"):
            raise FitlineError(
                f'A generalised model is fitted by method="ml" or "firth", not "{self.method}".'
            )
        if self.intervals == "profile" and self.se != "classical":
            raise FitlineError(
                f"Profile intervals rest on the likelihood, and cannot use {self.errors_name} errors."
            )
        return replace(self, method="ml") if self.method == "ols" else self

    def with_robust_errors(self) -> "Spec":
        return replace(self, se="hc3" if self.cluster is None else "cluster")

    @property
    def clusters(self) -> tuple[str, ...]:
        return (self.cluster,) if isinstance(self.cluster, str) else tuple(self.cluster or ())

    @property
    def errors_name(self) -> str:
        if self.se == "hac":
            return "HAC" if self.lags is None else "Newey-West" if self.panel is None else "Driscoll-Kraay"
        names = {"classical": "classical", "cluster": "clustered", "cr1": "clustered"}
        return names.get(str(self.se), f"robust ({str(self.se).upper()})")

    @property
    def extra_columns(self) -> list[str]:
        return [
            name
            for name in (self.weights, *self.clusters, self.order, self.panel, *self.complete_in)
            if name is not None
        ]
