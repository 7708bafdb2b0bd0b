"""What the user asked to fit, checked before any data is read."""

from dataclasses import dataclass, replace

from fitline.errors import FitlineError, check_choice, check_level

HC_KINDS = ("hc0", "hc1", "hc2", "hc3")
MOST_LAGS = 5000


@dataclass(frozen=True)
class Spec:
    formula: str
    weights: str | None = None
    se: str | None = None
    cluster: str | None = None
    lags: int | None = None
    order: str | None = None
    missing: str = "drop"
    method: str = "ols"
    level: float = 0.95
    complete_in: tuple[str, ...] = ()  # further columns that a row must have, so that models share their rows

    def checked(self) -> "Spec":
        """With `se` settled."""
        se = self.se.lower() if isinstance(self.se, str) else self.se
        check_choice("se", se, (None, "classical", *HC_KINDS, "cluster", "hac"))
        check_choice("missing", self.missing, ("drop", "mean", "median", "error"))
        check_choice("method", self.method, ("ols", "robust"))
        check_level(self.level)
        for name in ("weights", "cluster", "order"):
            if not isinstance(getattr(self, name), str | None):
                raise FitlineError(f"{name} must be the name of a column of the data.")
        lags = self.lags
        if lags is not None and (isinstance(lags, bool) or lags not in range(MOST_LAGS + 1)):
            raise FitlineError(f"lags must be a whole number from 0 to {MOST_LAGS:,}, not {lags!r}.")
        se = se or ("cluster" if self.cluster is not None else "hac" if lags is not None else "classical")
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
        return replace(self, se=se, lags=None if lags is None else int(lags))

    @property
    def extra_columns(self) -> list[str]:
        return [
            name for name in (self.weights, self.cluster, self.order, *self.complete_in) if name is not None
        ]
