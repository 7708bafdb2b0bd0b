"""Does the response follow a curve on the link's scale?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from fitline.diagnostics import linearity
from fitline.diagnostics.dependence import Dependence
from fitline.diagnostics.evidence import Evidence
from fitline.diagnostics.finding import Finding, no_sign
from fitline.diagnostics.generalised.refits import FreeFit
from fitline.diagnostics.linearity import Curve, Shape, allowance, shapes_of, strongest_curve
from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.numerics.distributions import f_upper

_MOST_CURVES, _MOST_TRIED = 3, 6
_LEAST_SIZE_FOR_BINARY = 0.1  # since a yes or no holds so little information
_MANY_ZEROS = 0.3  # which make a response hardly finer than that
_SKEWED = 10.0  # range over median
SCALES = {"logit": "log odds", "log": "log of the mean", "inverse": "inverse of the mean"}


def _logs_of_skewed(evidence: Evidence) -> Iterator[Shape]:
    """Such a predictor's few far rows can so hold the fit that no score test sees its curve."""
    for covariate in evidence.covariates:
        raw = covariate.raw + (covariate.raw.min() == 0 and covariate.raw.max() > 5)
        if raw.min() > 0 and np.ptp(raw) > _SKEWED * np.median(raw) and len(covariate.distinct) > 5:
            yield Shape("wave", covariate.label, partial(np.log, raw[:, None] / raw.max()), 0.5, covariate)


def find_curves(straight: FreeFit, dependence: Dependence) -> tuple[list[Curve], FreeFit]:
    """A score test proposes each. It trusts rows of extreme chance too much, so a refit must bear it out."""
    shapes, refit = list(shapes_of(straight.evidence)), straight
    curves: list[Curve] = []
    budget = linearity.ALPHA / max(sum(shape.share for shape in shapes), 1.0)
    is_coarse = straight.is_binary or np.mean(straight.evidence.sample.response == 0) > _MANY_ZEROS
    least = _LEAST_SIZE_FOR_BINARY if is_coarse else linearity.LEAST_SIZE
    for _ in range(_MOST_TRIED):
        if len(curves) == _MOST_CURVES or not (
            curve := strongest_curve(refit.linear, shapes, dependence, least)
        ):
            break
        bent = refit.adding(curve.shape.columns)
        df, gain = bent.rank - refit.rank, (refit.deviance - bent.deviance) / bent.dispersion
        if df > 0 and f_upper(gain / df, df, bent.df) < 3 * budget * curve.shape.share:
            curves.append(curve)
            refit = refit.adding(
                allowance(curve.shape, refit.linear) if refit.df > 100 else curve.shape.columns
            )
            shapes = [shape for shape in shapes if shape.name != curve.shape.name]
        else:
            shapes = [shape for shape in shapes if shape is not curve.shape]
    if curves or dependence.found or refit.df <= 5:
        return curves, refit
    for shape in islice(_logs_of_skewed(straight.evidence), _MOST_TRIED):
        bent = refit.adding(shape.columns)
        gain = (refit.deviance - bent.deviance) / bent.dispersion
        if (p := f_upper(gain, 1, bent.df)) < budget * shape.share and gain > least**2 * refit.df:
            return [Curve(shape, False, gain / (gain + bent.df), p)], bent
    return curves, refit


def curve_finding(fit: Fit, curves: list[Curve]) -> Finding:
    assert fit.family is not None
    scale = SCALES.get(fit.family.link, f"{fit.family.link} of the chance")
    if not curves:
        return no_sign("linearity", f"of a curve in the {scale} that matters", fit.n)
    first, name = curves[0], curves[0].shape.name
    seen = {
        "bend": f"The {scale} bends in {name}: "
        f"the model is too {'low' if first.upwards else 'high'} at both ends.",
        "fitted": f"The {scale} bends in the fitted values, so the link may not suit, or a term is missing.",
        "interaction": f"{name} interact: the effect of one depends on the other.",
    }.get(first.shape.kind, f"The {scale} follows a curve in {name}.")
    also = (
        f" It also depends on {listing(curve.shape.term or curve.shape.name for curve in curves[1:])}."
        if curves[1:]
        else ""
    )
    found = linearity.linearity_finding(curves, fit.n, has_outliers=False)
    return replace(
        found, message=f"{seen}{also} The coefficients are only averages, and predictions are biased."
    )
