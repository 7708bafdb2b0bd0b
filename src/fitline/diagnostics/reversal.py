"""Would a column or a slight curve that the model leaves out change a slope? That is for the user to
weigh."""

from collections.abc import Iterator

import numpy as np

from fitline.data.cells.levels import missing
from fitline.diagnostics.consequences import called, watched_coefficients
from fitline.diagnostics.evidence import Evidence, standardised
from fitline.diagnostics.linearity import Curve
from fitline.diagnostics.structure import repeating
from fitline.diagnostics.time_order import are_years, is_even
from fitline.errors import listing
from fitline.formula.nodes import columns_of
from fitline.numerics.arrays import Floats
from fitline.results.notes import Note
from fitline.results.numbers import beside_error

_LEAST_T, _MOST_LEVELS, _MOST_EXPLAINED, _MOST_OVERLAP = 2.5, 12, 0.9, 0.8
_LEAST_SHIFT = 0.3  # of a coefficient
_MOST_ALIKE = 0.8  # the share of the response that a column holds


def _columns(evidence: Evidence) -> Iterator[tuple[str, Floats]]:
    sample = evidence.sample
    by_response = np.argsort(sample.response, kind="stable")
    for name, variable in sample.unused.items():
        column = sample.selection.columns[name]
        if isinstance(column, np.ndarray) and not variable.categorical:
            steps = np.sign(np.diff(column[by_response]))
            is_own = np.isfinite(column).all() and abs(steps.sum()) < 0.95 * np.abs(steps).sum()
            is_label = is_even(column) and not are_years(column) and not evidence.is_series
            if is_own and not is_label and np.corrcoef(column, sample.response)[0, 1] ** 2 < _MOST_ALIKE:
                yield name, standardised(column)[:, None]
        elif (
            not missing(column).any()
            and (levels := repeating(name, sample, fewest=2))
            and levels.count <= _MOST_LEVELS
        ):
            yield name, (levels.codes[:, None] == np.arange(1, levels.count)) * 1.0


def reversal_notes(evidence: Evidence) -> Iterator[Note]:
    """A column that nearly restates the response or a predictor is passed over."""
    fit, sample = evidence.fit, evidence.sample
    if fit.family or fit.groups or fit.method.resists_outliers or not sample.unused or not sample.complete:
        return
    watched = [j for j in watched_coefficients(fit) if abs(fit.coefficients[j]["statistic"]) > 2]
    root = np.sqrt(sample.weights)
    q, e = sample.x.dot(fit.solution.root) * root[:, None], sample.residuals * root
    directions, before = fit.uncentred[watched, :-1], fit.uncentred[watched, -1]
    turned: dict[int, list[str]] = {}
    for name, columns in _columns(evidence) if watched else ():
        z = (columns - np.average(columns, 0, sample.weights)) * root[:, None]
        left = z - q @ (along := q.T @ z)
        if ((left**2).sum(axis=0) <= (1 - _MOST_OVERLAP) * (z**2).sum(axis=0)).any():
            continue
        inverse = np.linalg.pinv(left.T @ left)
        own = inverse @ (left.T @ e)
        rss, shared = float(((e - left @ own) ** 2).sum()), directions @ along
        variances = (directions**2).sum(axis=1) + ((shared @ inverse) * shared).sum(axis=1)
        t = (before - shared @ own) / np.sqrt(variances * rss / max(fit.df_residual - z.shape[1], 1))
        for k in (
            np.flatnonzero(t * np.sign(before) < -_LEAST_T) if rss > (1 - _MOST_EXPLAINED) * (e @ e) else ()
        ):
            turned.setdefault(watched[k], []).append(name)
    for j, names in list(turned.items())[:2]:
        which = listing(names, 3).replace(" and ", " or ")
        yield Note(
            "caution",
            f"With {which} in the model, {called(fit, j)} would change its sign. "
            "Whether to allow for that depends on your question.",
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
