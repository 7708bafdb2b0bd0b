"""Covariances that allow for an uneven spread, clusters or serial correlation.

Each is root meat root'. Its meat sums the rows' scores, weight × residual × x root, in its own way and merges
over chunks.
"""

from dataclasses import dataclass

import numpy as np

from fitline.data.source import Source
from fitline.errors import FitlineError
from fitline.fitting.batch import FittedBatch
from fitline.fitting.cluster_errors import Clustered
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.series_errors import ByPeriod, NeweyWest
from fitline.numerics.absorb import Absorber
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.distributions import ratio


def has_no_residual(batch: FittedBatch) -> Mask:
    return batch.leverage > 1 - 1e-9


@dataclass(frozen=True)
class _Products:
    total: Floats

    def merge(self, other: "_Products") -> "_Products":
        return _Products(self.total + other.total)


@dataclass(frozen=True)
class Heteroscedastic:
    """White's (1980), and MacKinnon and White's (1985)."""

    kind: str
    needs_order = False

    @property
    def leverage_power(self) -> int:
        return {"hc2": 1, "hc3": 2}.get(self.kind, 0)

    def meat(self, batch: FittedBatch) -> _Products:
        squares = batch.weighted(batch.residuals) ** 2
        if self.leverage_power:
            with np.errstate(divide="ignore", invalid="ignore"):
                squares /= (1 - batch.leverage) ** self.leverage_power
            if (lone := has_no_residual(batch)).any():
                squares[lone] = batch.weights[lone] * batch.fit.covariance.variance
        return _Products(batch.fit.basis.weighted_products(batch.x, squares))

    def covariance(
        self, meat: _Products, fit: Fit, source: Source, absorber: Absorber | None
    ) -> tuple[Covariance, list[str]]:
        total, notes = meat.total * (ratio(fit.n, fit.df_residual) if self.kind == "hc1" else 1.0), []
        if self.leverage_power and fit.groups and not fit.groups.has_exact_leverage:
            notes.append(
                "The leverage of so many absorbed effects is taken to add up, as in a balanced panel."
            )
        words = f"heteroscedasticity-robust ({self.kind.upper()})"
        return Covariance(
            fit.covariance.variance, fit.covariance.df, total, self.kind, words, ("constant_variance",)
        ), notes


Sandwich = Heteroscedastic | NeweyWest | ByPeriod | Clustered


def sandwich_of(fit: Fit, source: Source) -> Sandwich | None:
    """None for classical errors."""
    spec = fit.spec
    match spec.se:
        case "cluster" | "cr1":
            return Clustered.learn(fit, source)
        case "hac" if spec.panel is not None:
            return ByPeriod.of_times(fit, source)
        case "hac" if spec.lags is None:
            return ByPeriod.of_rows(fit)
        case "hac" if spec.lags is not None:
            if spec.lags >= fit.n:
                raise FitlineError(f"lags must be fewer than the {fit.n:,} rows used, not {spec.lags:,}.")
            return NeweyWest(spec.lags)
        case "classical":
            return None
    return Heteroscedastic(str(spec.se))
