"""Remarks on a model that passes, where another form would still tell more."""

import math

import numpy as np

from fitline.diagnostics.consequences import called, watched_coefficients
from fitline.diagnostics.evidence import Evidence, Refit
from fitline.diagnostics.linearity import Curve
from fitline.formula.nodes import Name, columns_of, spell
from fitline.numerics.arrays import Floats
from fitline.results.numbers import beside_error, percent

_LEAST_SHIFT = 0.3  # of a coefficient
_WIDE = 3.0  # the ratio of the greatest value to the least
_LEAST_GAIN, _FOR_EACH_ROW = 10.0, 0.02  # in -2 log likelihood


def _gains(refit: Refit, rss: float, jacobian: float = 0.0, for_each_row: float = _FOR_EACH_ROW) -> bool:
    gain = refit.n * math.log(refit.rss / max(rss, 1e-300)) - 2 * jacobian
    return gain > max(_LEAST_GAIN, for_each_row * refit.n)


def _is_wide(values: Floats) -> bool:
    return bool(0 < _WIDE * values.min() < values.max())


def log_of_predictor(refit: Refit, curve: Curve) -> str:
    """Where the log leaves the column itself next to nothing to add."""
    own = curve.shape.covariate
    if own is None or not isinstance(own.node, Name) or not _is_wide(own.raw) or refit.evidence.per_group:
        return ""
    fit, logs = refit.evidence.fit, np.log(own.raw)
    terms = [term for term in fit.design.terms if own.node.name in columns_of(*term.nodes)]
    if len(terms) != 1 or len(terms[0].nodes) != 1:
        return ""
    both = refit.adding(logs[:, None])
    left = refit.projection.residuals(logs) * refit.root_precision * refit.kept
    of_log = left @ refit.residuals / (left @ left) * fit.sigma
    slope = fit.coefficients[terms[0].start]["estimate"]
    share = of_log * np.cov(logs, own.raw)[0, 1] / own.raw.var() / slope  # of the slope, that the log takes
    if not (_gains(refit, both.rss) and 0.6 < share < 1.5):
        return ""
    name = spell(own.node)
    return f"The curve in {name} is slight, but log({name}) fits clearly better, most of all at its ends."


def log_of_response(refit: Refit) -> str:
    sample, fit = refit.evidence.sample, refit.evidence.fit
    response, y = fit.design.formula.response, sample.response
    if not isinstance(response, Name) or fit.groups or fit.design.formula.offsets or not _is_wide(y):
        return ""
    left = (refit.projection.residuals(np.log(y)) * refit.root_precision)[refit.kept] / fit.sigma
    if not _gains(refit, float(left @ left), float(np.log(y[refit.kept]).sum()), 10 * _FOR_EACH_ROW):
        return ""
    return (
        f"log({spell(response)}) would fit clearly better. Use it if effects in per cent suit your question."
    )


def moved_by_curve(evidence: Evidence, curve: Curve) -> str:
    """A sentence, where a curve too slight to harm predictions has passed into another coefficient."""
    fit, sample, covariate = evidence.fit, evidence.sample.without_extremes(), curve.shape.covariate
    if covariate is None or fit.groups or fit.method.resists_outliers:
        return ""
    curved = set(columns_of(covariate.node))
    own = {
        j
        for term in fit.design.terms
        if curved & set(columns_of(*term.nodes))
        for j in range(fit.design.width)[term.span]
    }
    if not (watched := [j for j in watched_coefficients(fit) if j not in own]):
        return ""
    root = np.sqrt(sample.weights)[:, None]
    q, z = sample.x.dot(fit.solution.root) * root, curve.shape.columns[evidence.sample.drawn] * root
    along = np.linalg.lstsq(q, z)[0]
    bend = np.linalg.lstsq(z - q @ along, sample.residuals * root[:, 0])[0]
    directions, before = fit.uncentred[watched, :-1], fit.uncentred[watched, -1]
    shifts, errors = directions @ along @ bend, fit.standard_errors(directions)
    sizes = np.abs(shifts) / np.maximum(2 * errors * np.sqrt(fit.n / sample.n), _LEAST_SHIFT * np.abs(before))
    if not sizes[k := int(np.argmax(sizes))] > 1:
        return ""
    unit = fit.y_unit / fit.design.unit[watched[k]]
    old, new = (
        beside_error(value * unit, abs(shifts[k]) * unit, 3) for value in (before[k], before[k] - shifts[k])
    )
    return (
        f"The curve in {covariate.label} is slight, but allowing for it moves {called(fit, watched[k])} "
        f"from {old} to {new}. If that is your question, give {covariate.label} a spline."
    )


def at_the_ends(curve: Curve) -> str:
    if (own := curve.shape.covariate) is None or curve.explained < _FOR_EACH_ROW:
        return ""
    return (
        f"The curve in {own.label} is slight ({percent(curve.explained)} of the residual variance). "
        f"If predictions at its ends matter, give {own.label} a square or a spline."
    )
