"""Likelihood-ratio tests of a generalised model's terms, by refitting without them."""

import math

import numpy as np

from fitline.data.source import Source
from fitline.fitting.fit import Fit
from fitline.fitting.observed import likelihood_of
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import ratio
from fitline.results.blocks import Record


class RatioTests:
    """Under Firth's penalty they compare penalised likelihoods. Theta stays as it is."""

    def __init__(self, fit: Fit, source: Source) -> None:
        self.fit, self.likelihood = fit, likelihood_of(fit, source)
        self.best = self.likelihood.at(fit.solution.effects).objective

    def _without(self, directions: Floats) -> float:
        """The least objective with the effects along these orthonormal directions (r, k) at 0."""
        if not directions.size:
            return self.best
        free = np.linalg.qr(directions, mode="complete")[0][:, directions.shape[1] :]
        projected = free @ (free.T @ self.fit.solution.effects)
        starts = (self.likelihood.at(start) for start in (projected, 0 * projected))
        start = min(starts, key=lambda point: np.nan_to_num(point.objective, nan=math.inf))
        found = self.likelihood.maximum(start.g, free)
        return found.objective if found.has_converged else math.nan

    def __call__(self, added: Floats, absent: Floats) -> Record:
        """Of the directions `added`, in the model that lacks those `absent`."""
        df = added.shape[1]
        rise = self._without(np.hstack([added, absent])) - self._without(absent) if df else math.nan
        return {"df": df, **self.fit.f_test(ratio(max(rise, 0.0), self.fit.covariance.variance), df)}
