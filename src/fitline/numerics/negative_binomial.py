"""The negative binomial's theta by maximum likelihood, in turn with the coefficients."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import special
from fitline.numerics.families import Family
from fitline.numerics.likelihood import MOST_STEPS, Likelihood, Observed, Point, Sums

_MOST_THETA = 1e6  # times the mean; beyond it the counts are Poisson


@dataclass(frozen=True)
class Histogram:
    """The weight of each value of the response. The gamma functions of a likelihood need no more."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, y: Floats, weights: Floats | None) -> "Histogram":
        """Of whole numbers from 0."""
        if y.max() < 4 * len(y) + 1000:
            totals = np.bincount(y.astype(np.intp), weights)
            return cls(np.flatnonzero(totals) * 1.0, totals[totals > 0] * 1.0)
        values, codes = np.unique(y, return_inverse=True)
        return cls(values, np.bincount(codes, weights) * 1.0)

    def merge(self, other: "Histogram") -> "Histogram":
        return Histogram.of(np.append(self.values, other.values), np.append(self.weights, other.weights))

    def saturated(self, theta: float) -> float:
        """The log likelihood of counts that are each their own mean."""
        y, functions = self.values, special()
        if theta == math.inf:
            return float(self.weights @ (functions.xlogy(y, y) - y - functions.gammaln(y + 1)))
        ways = -functions.betaln(y + 1, theta) - np.log(y + theta)
        return float(
            self.weights @ (ways + functions.xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta))
        )


def _excess(family: Family, beta: Floats, rows: Observed) -> Sums:
    mean = rows.expected(family, beta).mean
    return rows.weighted((rows.y - mean) ** 2 - rows.y).sum(), rows.weighted(mean * mean).sum()


def _theta_sums(family: Family, beta: Floats, rows: Observed) -> Sums:
    """The first two derivatives of the log likelihood in theta, but for their gamma functions."""
    mean, theta = rows.expected(family, beta).mean, family.theta
    gap = (mean - rows.y) / (mean + theta)
    return rows.weighted(gap - np.log1p(mean / theta)).sum(), rows.weighted(
        (mean / theta - gap) / (mean + theta)
    ).sum()


def with_theta(poisson: Likelihood, start: Point, counts: Histogram) -> tuple[Likelihood, Point]:
    """From the Poisson fit, which is also the answer if the counts vary no more than it allows."""
    excess, squares = poisson.over(partial(_excess, poisson.family, poisson.root @ start.g))
    most = _MOST_THETA * max(float(np.average(counts.values, weights=counts.weights)), 1.0)
    if not excess > 0 and start.pearson < 1.5 * counts.weights.sum():
        return poisson, start
    theta = float(np.clip(squares / excess, 0.05, most / 10)) if excess > 0 else 1.0
    point = start
    functions = special()
    for _ in range(2 * MOST_STEPS):
        likelihood = replace(poisson, family=replace(poisson.family, theta=theta))
        if not (point := likelihood.maximum(point.g)).has_converged:
            break
        slope, bend = likelihood.over(partial(_theta_sums, likelihood.family, likelihood.root @ point.g))
        slope += counts.weights @ (functions.psi(counts.values + theta) - functions.psi(theta))
        bend += counts.weights @ (functions.zeta(2, counts.values + theta) - functions.zeta(2, theta))
        curvature = -(slope + theta * bend)  # in log theta, over theta
        step = float(np.clip(slope / curvature, -1.0, 1.0)) if curvature > 0 else math.copysign(1.0, slope)
        # Where theta is large the likelihood is so flat that rounding keeps it moving, to no effect.
        if abs(step) < poisson.tolerance or abs(step * slope * theta) < 1e-15 * counts.weights.sum():
            is_better = (
                counts.saturated(theta) - point.objective / 2
                > counts.saturated(math.inf) - start.objective / 2
            )
            return (likelihood, point) if is_better or poisson.is_penalised else (poisson, start)
        if (theta := theta * math.exp(step)) > most:
            return poisson, start
    return likelihood, replace(point, has_converged=False)
