"""The distributions and links of generalised linear models, as functions of the linear predictor."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import normal_quantile, special

_Curve = tuple[Floats, Any, Floats, Any]  # the mean, 1 - mean for a probability, mean', and mean'' / mean'
_MOST_LOG_VARIANCE = 2.0  # beyond it a gamma's upper quantiles fall as its variance grows
_MOST_COUNTED = 1e7  # beyond it counts are as good as amounts


def _logit(eta: Floats) -> _Curve:
    against = np.exp(-np.minimum(np.maximum(eta, -300.0), 300.0))
    mean = 1 / (1 + against)
    rest = against * mean
    return mean, rest, mean * rest, rest - mean


def _probit(eta: Floats) -> _Curve:
    eta = np.clip(eta, -25.0, 25.0)
    return special().ndtr(eta), special().ndtr(-eta), np.exp(-eta * eta / 2) / math.sqrt(2 * math.pi), -eta


def _cloglog(eta: Floats) -> _Curve:
    hazard = np.exp(np.clip(eta, -300.0, 5.7))
    rest = np.exp(-hazard)
    return -np.expm1(-hazard), rest, hazard * rest, 1 - hazard


def _log(eta: Floats) -> _Curve:
    mean = np.exp(np.minimum(np.maximum(eta, -300.0), 300.0))
    return mean, None, mean, 1.0


def _inverse(eta: Floats) -> _Curve:
    mean = 1 / np.where(eta > 0, eta, np.nan)
    return mean, None, -mean * mean, -2 * mean


@dataclass(frozen=True)
class Link:
    of_mean: Callable[[Any], Any]
    curve: Callable[[Floats], _Curve]


LINKS = {
    "logit": Link(lambda p: np.log(p / (1 - p)), _logit),
    "probit": Link(normal_quantile, _probit),
    "cloglog": Link(lambda p: np.log(-np.log1p(-p)), _cloglog),
    "log": Link(np.log, _log),
    "inverse": Link(np.reciprocal, _inverse),
}
_FOR_CHANCES = ("logit", "probit", "cloglog")
LINKS_OF = {"binomial": _FOR_CHANCES, "quasibinomial": _FOR_CHANCES, "gamma": ("log", "inverse")}
LINKS_OF |= dict.fromkeys(("poisson", "quasipoisson", "negative_binomial"), ("log",))
_TITLES = {
    ("binomial", "logit"): "logistic regression",
    ("binomial", "probit"): "probit regression",
    ("quasibinomial", "logit"): "quasi-binomial logistic regression",
    ("poisson", "log"): "Poisson regression",
    ("quasipoisson", "log"): "quasi-Poisson regression",
    ("negative_binomial", "log"): "negative binomial regression",
}


@dataclass(frozen=True)
class Family:
    name: str
    link: str
    theta: float = math.inf  # of the negative binomial, whose variance is mean + mean² / theta

    @property
    def title(self) -> str:
        name, article = self.name.replace("quasi", "quasi-"), "an" if self.link == "inverse" else "a"
        general = f"{name} regression with {article} {self.link} link"
        return _TITLES.get((self.name, self.link), general)

    @property
    def is_binomial(self) -> bool:
        return self.link in _FOR_CHANCES

    @property
    def is_count(self) -> bool:
        return not self.is_binomial and self.name != "gamma"

    @property
    def has_likelihood(self) -> bool:
        return not self.name.startswith("quasi")

    @property
    def estimates_dispersion(self) -> bool:
        return self.name == "gamma" or not self.has_likelihood

    @property
    def is_canonical(self) -> bool:
        """The observed information is then the expected."""
        return self.link in ("logit", "inverse") or (self.is_count and self.theta == math.inf)

    @property
    def has_ratios(self) -> bool:
        return self.link in ("logit", "log")

    def of_mean(self, mean: Any) -> Any:
        return LINKS[self.link].of_mean(mean)

    def mean_limits(self, low: Any, high: Any) -> list[Floats]:
        """From limits on the link's scale. Under the inverse, the mean grows without end as that nears 0."""
        ends = [self.at(low).mean, self.at(high).mean]
        return [ends[1], np.where(low <= 0, np.inf, ends[0])] if self.link == "inverse" else ends

    def at(self, eta: Floats) -> "Expected":
        return Expected(self, *LINKS[self.link].curve(eta))


@dataclass(frozen=True)
class Expected:
    """What a family expects of some rows, each at a weight and a dispersion of 1."""

    family: Family
    mean: Floats
    rest: Any
    slope: Floats
    bend: Any

    @cached_property
    def variance(self) -> Floats:
        family, mean = self.family, self.mean
        if family.is_binomial:
            return self.slope if family.link == "logit" else mean * self.rest
        if not family.is_count:
            return mean * mean
        return mean if family.theta == math.inf else mean + mean * mean / family.theta

    @property
    def _slope_is_variance(self) -> bool:
        return self.family.is_canonical and self.family.link != "inverse"

    @cached_property
    def information(self) -> Floats:
        return self.slope if self._slope_is_variance else self.slope * (self.slope / self.variance)

    @property
    def _variance_growth(self) -> Any:
        """d log variance / d eta"""
        family, mean = self.family, self.mean
        by_mean = (
            self.rest - mean
            if family.is_binomial
            else 1 + 2 * mean / family.theta
            if family.is_count
            else 2 * mean
        )
        return by_mean * (self.slope / self.variance)

    @property
    def information_growth(self) -> Any:
        """d log information / d eta"""
        return 2 * self.bend - self._variance_growth

    def errors(self, y: Floats) -> Floats:
        """y - mean, to full precision near a probability of 1."""
        return y - self.mean if self.rest is None else y * self.rest - (1 - y) * self.mean

    def score(self, errors: Floats) -> Floats:
        return errors if self._slope_is_variance else errors * (self.slope / self.variance)

    def curvature(self, score: Floats) -> Floats:
        """The observed information. With these links it is never negative, but for rounding."""
        if self.family.is_canonical:
            return self.information
        return np.asarray(np.maximum(self.information - score * (self.bend - self._variance_growth), 0.0))

    def deviances(self, y: Floats, is_binary: bool = False) -> Floats:
        family, mean = self.family, self.mean
        if is_binary:
            return np.asarray(-2 * np.log(y * mean + (1 - y) * self.rest))
        if family.is_binomial:
            return 2 * (_y_log(y, mean) + _y_log(1 - y, self.rest))
        if not family.is_count:
            return np.asarray(2 * ((y - mean) / mean - np.log(y / mean)))
        # In these forms no terms of the size of y cancel.
        gap, theta = y - mean, family.theta
        if theta == math.inf:
            return np.asarray(2 * (y * np.log1p(gap / mean + (y == 0)) - gap))
        own = np.where(y > 0, theta * gap / (mean * (y + theta)), 0.0)
        return np.asarray(2 * (y * np.log1p(own) - theta * np.log1p(gap / (mean + theta))))

    def below(self, y: Floats, trials: Any, dispersion: Any) -> tuple[Floats, Floats]:
        """P(Y < y) and P(Y <= y), where the family has a likelihood."""
        family, functions = self.family, special()
        if not family.is_count and not family.is_binomial:
            return (chance := functions.gammainc(1 / dispersion, y / (self.mean * dispersion))), chance

        def at_most(k: Floats) -> Floats:
            above = np.maximum(k, 0) + 1
            if family.is_binomial:
                found = np.where(
                    k >= trials, 1.0, functions.betainc(np.maximum(trials - k, 1e-9), above, self.rest)
                )
            elif family.theta == math.inf:
                found = functions.gammaincc(above, self.mean)
            else:
                found = functions.betainc(family.theta, above, family.theta / (family.theta + self.mean))
            return np.where(k < 0, 0.0, found)

        count = np.rint(y * trials)
        return at_most(count - 1), at_most(count)


def _y_log(y: Floats, mean: Floats) -> Floats:
    """y log(y / mean), which is 0 at y = 0."""
    return np.asarray(y * np.log(np.where(y > 0, y / mean, 1.0)))


def predictive_limits(
    family: Family, mean: Floats, dispersion: Any, log_variance: Floats, tail: Any, is_whole: bool
) -> list[Floats]:
    """Limits with at most `tail` beyond each, for a new count or amount.

    The mean is itself uncertain, by `log_variance`. That adds to the squared coefficient of variation.
    """
    functions, uncertain = special(), np.exp(np.minimum(log_variance, _MOST_LOG_VARIANCE))
    own = dispersion / mean + 1 / family.theta if family.is_count else dispersion
    spread = (1 + own) * uncertain - 1
    amounts = [
        invert(1 / spread, tail) * mean * spread for invert in (functions.gammaincinv, functions.gammainccinv)
    ]
    if not (family.is_count and is_whole):
        return amounts
    extra = 1 / family.theta + np.maximum(dispersion - 1, 0.0) / mean
    size = 1 / np.maximum((1 + extra) * uncertain - 1, 1e-7 / np.maximum(mean, 1.0))
    none = np.exp(-size * np.log1p(mean / size))
    counts = (
        np.where(none >= q, 0.0, np.ceil(functions.nbdtrik(q, size, size / (size + mean)) - 1e-9) + 0.0)
        for q in (tail, 1 - tail)
    )
    return [np.where(mean > _MOST_COUNTED, np.rint(a), k) for a, k in zip(amounts, counts, strict=True)]
