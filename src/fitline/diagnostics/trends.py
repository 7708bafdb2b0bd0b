"""Do the series trend or wander, so that they would look related even if they were not?"""

from dataclasses import dataclass

import numpy as np

from fitline.diagnostics.dependence import ALPHA, Dependence
from fitline.diagnostics.evidence import Refit, standardised
from fitline.diagnostics.time_order import is_even
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import f_upper

# The 5% points of periods × (1 - r) for a unit root in the residuals rise by about 6 for each predictor that
# wanders too, and for a trend (Phillips and Ouliaris 1990).
_UNIT_ROOT, _FOR_EACH, _LEAST_PERSISTENCE = 14.5, 6.0, 0.6
_LEAST_TREND = 0.5  # the share of a series' variance that a straight line in time explains


@dataclass(frozen=True)
class Trends:
    wanders: bool  # the residuals may have a unit root; else the model lacks a trend in time
    predictors: list[str]  # that trend or wander too


def find_trends(straight: Refit, dependence: Dependence | None) -> Trends | None:
    """`straight` allows for no curve, since a curve in a trending predictor would take up the trend."""
    evidence, fit = straight.evidence, straight.evidence.fit
    if dependence is None or dependence.pairs is None or dependence.clusters is None:
        return None
    if not evidence.is_series and not dependence.within:
        return None
    drawn, (first, second) = evidence.sample.drawn, dependence.pairs
    periods = (drawn.sum() if fit.groups and dependence.within else fit.n) / len(
        np.unique(dependence.clusters[drawn])
    )

    def step_size(values: Floats) -> float:
        """1 - r, from the steps between neighbours, which suits a sample of short runs too."""
        return float(((values[second] - values[first]) ** 2).mean() / (2 * values[drawn].var() or np.inf))

    if dependence.found and dependence.correlation > 0:
        slow = [
            c.label
            for c in evidence.covariates
            if not is_even(c.raw[drawn]) and 0 < step_size(c.values) < min(_UNIT_ROOT / periods, 0.4)
        ]
        size = step_size(evidence.response)
        spent = min(len(slow), 5) + any(is_even(c.raw[drawn]) for c in evidence.covariates)
        if size < 1 - _LEAST_PERSISTENCE and periods * size < _UNIT_ROOT + _FOR_EACH * spent:
            return Trends(True, slow)
    is_in_time = dependence.found or fit.spec.order is not None or fit.spec.se == "hac"
    return _shared_trend(straight, dependence) if is_in_time and not dependence.within else None


def _shared_trend(refit: Refit, dependence: Dependence) -> Trends | None:
    sample, kept = refit.evidence.sample, refit.kept
    time = standardised(np.where(kept, sample.place, 0) * 1.0)

    def trends(values: Floats) -> bool:
        return bool(np.corrcoef(values[kept], time[kept])[0, 1] ** 2 > _LEAST_TREND)

    trending = [covariate for covariate in refit.evidence.covariates if trends(covariate.values)]
    is_clock = any(is_even(covariate.raw[kept]) for covariate in trending)
    if not trending or is_clock or not trends(sample.y) or refit.df < 5:
        return None
    left = refit.projection.residuals(time) * refit.root_precision * kept
    if (size := float(left @ left)) < 1e-3 * float(refit.precision @ (time * kept) ** 2):
        return None
    gain = float(left @ refit.residuals) ** 2 / size
    f = gain / max(refit.rss - gain, 1e-300) * (refit.df - 1) / dependence.inflation(left)
    return (
        Trends(False, [covariate.label for covariate in trending])
        if f_upper(f, 1, refit.df - 1) < ALPHA
        else None
    )
