"""Refits of a generalised model to its sample, which allow for the flaws found so far."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fitline.diagnostics.evidence import Evidence, Refit
from fitline.fitting.methods import Generalised
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.families import Expected, Family
from fitline.numerics.likelihood import Likelihood, Observed, Point, inverse_root, summed_over
from fitline.numerics.moments import cross_products
from fitline.numerics.negative_binomial import Histogram, with_theta
from fitline.numerics.rows import Rows

_MOST_STEPS = 25


@dataclass(frozen=True)
class FreeFit:
    """With as much spread as the rows have, so that too much of it cannot pass for another flaw: whole counts
    are negative binomial, and other responses but 0 and 1 have a dispersion."""

    evidence: Evidence
    x: Rows
    kept: Mask
    start: Floats  # the linear predictor to begin from, less any offset

    @classmethod
    def of(cls, evidence: Evidence) -> "FreeFit":
        return cls(evidence, evidence.x, evidence.sample.drawn, evidence.sample.line)

    def adding(self, columns: Floats) -> "FreeFit":
        return replace(self, x=self.x.with_columns(columns), start=self.line)

    def keeping(self, kept: Mask) -> "FreeFit":
        return replace(self, kept=kept, start=self.line)

    @property
    def is_binary(self) -> bool:
        method = self.evidence.fit.method
        return (
            isinstance(method, Generalised)
            and method.is_binary
            and self.evidence.fit.design.formula.trials is None
        )

    @cached_property
    def rows(self) -> Observed:
        sample = self.evidence.sample
        prior = np.ones(sample.n) if sample.prior_weights is None else sample.prior_weights
        # Weights of 0 and 1 cannot be told from counts of them, so the checks take each row as one.
        prior = np.ones(sample.n) if self.is_binary else prior
        return Observed(self.x, sample.response, prior * self.kept, sample.offset)

    @cached_property
    def has_theta(self) -> bool:
        fit = self.evidence.fit
        return bool(
            fit.family and fit.family.is_count and fit.spec.weights is None and not (self.rows.y % 1).any()
        )

    @cached_property
    def _likelihood(self) -> tuple[Likelihood, Floats]:
        """And the parameters nearest to `start`."""
        fit, weights = self.evidence.fit, self.evidence.sample.weights * self.kept
        assert fit.family is not None
        root = inverse_root(cross_products(self.x, weights), 1e-10)
        gauge = (
            np.eye(root.shape[1])
            / math.sqrt(weights.sum())
            * (self.rows.y.mean() if fit.family.link == "inverse" else 1)
        )
        family = replace(fit.family, theta=math.inf) if self.has_theta else fit.family
        likelihood = Likelihood(family, partial(summed_over, self.rows), root, gauge, 1e-4)
        return likelihood, self.x.t_dot(weights * self.start) @ root

    @cached_property
    def plain(self) -> Point:
        """In the model's own family, or Poisson for counts. Under separation it is wherever the steps
        stopped."""
        likelihood, start = self._likelihood
        return likelihood.maximum(start, most_steps=_MOST_STEPS)

    @cached_property
    def _free(self) -> tuple[Family, Point, float]:
        likelihood = self._likelihood[0]
        if not self.has_theta:
            return likelihood.family, self.plain, self.plain.deviance
        counts = Histogram.of(self.rows.y, self.rows.weights)
        if self.plain.has_converged:
            likelihood, point = with_theta(likelihood, self.plain, counts)
        else:
            assert self.evidence.fit.family is not None
            likelihood = replace(likelihood, family=self.evidence.fit.family)
            point = likelihood.at(self.plain.g)
        return likelihood.family, point, point.deviance - 2 * counts.saturated(likelihood.family.theta)

    @property
    def family(self) -> Family:
        return self._free[0]

    @property
    def deviance(self) -> float:
        """Comparable between refits of the same rows."""
        return self._free[2]

    @property
    def gain_from_theta(self) -> float:
        """The likelihood ratio of the negative binomial against Poisson."""
        saturated = Histogram.of(self.rows.y, self.rows.weights).saturated(math.inf)
        return max(self.plain.deviance - 2 * saturated - self.deviance, 0.0)

    @property
    def rank(self) -> int:
        return len(self.plain.g)

    @property
    def df(self) -> int:
        return int(self.kept.sum()) - self.rank

    @cached_property
    def line(self) -> Floats:
        return self.x.dot(self._likelihood[0].root @ self._free[1].g)

    @cached_property
    def expected(self) -> Expected:
        return self.family.at(self.line + self.rows.offset)

    @property
    def has_own_scale(self) -> bool:
        return not self.is_binary and not self.has_theta

    @property
    def dispersion(self) -> float:
        """The greater of Pearson's and the deviance's."""
        point, least = self._free[1], float(not self.family.estimates_dispersion)
        return (
            max(max(point.pearson, point.deviance) / max(self.df, 1), least, 1e-300)
            if self.has_own_scale
            else 1.0
        )

    @cached_property
    def prior(self) -> Floats:
        """Of every row, kept or not."""
        return np.asarray(replace(self, kept=np.ones(len(self.kept), bool)).rows.weights)

    @cached_property
    def linear(self) -> Refit:
        """The least squares that it ends in, on which the linear model's checks are score tests."""
        at = self.expected
        working = at.errors(self.rows.y) / at.slope / math.sqrt(self.dispersion)
        precision = np.maximum(self.prior * at.information, 1e-200)
        return Refit(replace(self.evidence, response=working), self.x, precision, self.kept)
