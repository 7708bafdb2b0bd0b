"""Would a column that the model leaves out turn a slope round, or counts into rates? That is for the
user to weigh."""

import math
from collections.abc import Iterator

import numpy as np

from fitline.data.cells.levels import missing
from fitline.diagnostics.consequences import called, watched_coefficients
from fitline.diagnostics.evidence import Evidence, standardised
from fitline.diagnostics.generalised.refits import FreeFit
from fitline.diagnostics.structure import repeating
from fitline.diagnostics.time_order import are_years, is_even
from fitline.errors import listing, quoted
from fitline.formula.nodes import spell_name
from fitline.numerics.arrays import Floats
from fitline.results.notes import Note

_LEAST_T, _MOST_LEVELS, _MOST_EXPLAINED, _MOST_OVERLAP = 2.5, 12, 0.9, 0.8
_LEAST_SWING = 3.0  # in standard errors, where the new sign is not sure and the model adjusts for little
_WORTH_A_REFIT = 0.3  # of a coefficient, that is left
_NEAR_ONE, _LEAST_EXPOSED = 0.35, 0.2
_MOST_ALIKE = 0.8  # the share of the response that a column holds


def _only_rises_or_falls(values: Floats) -> bool:
    steps = np.sign(np.diff(values))
    return bool(abs(steps.sum()) >= 0.95 * np.abs(steps).sum())


def _columns(evidence: Evidence) -> Iterator[tuple[str, Floats]]:
    sample = evidence.sample
    amounts = (own.raw for own in evidence.covariates[:_MOST_LEVELS] if len(own.distinct) > 2)
    orders = [np.argsort(values, kind="stable") for values in (sample.response, *amounts)]
    for name, variable in sample.unused.items():
        column = sample.selection.columns[name]
        if isinstance(column, np.ndarray) and not variable.categorical:
            is_own = np.isfinite(column).all() and not any(_only_rises_or_falls(column[at]) for at in orders)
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
    if fit.groups or fit.method.resists_outliers or not sample.unused or not sample.complete:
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
        variance = fit.covariance.variance if fit.family else rss / max(fit.df_residual - z.shape[1], 1)
        scale = np.sign(before) / np.sqrt(variances * variance)
        old, new = before * scale, (before - shared @ own) * scale
        if fit.family and (new < _WORTH_A_REFIT * old).any():  # that was only a first step
            line = FreeFit.of(evidence).adding(columns).line * root
            new = directions @ np.linalg.lstsq(np.hstack([q, z]), line)[0][: q.shape[1]] * scale
        is_turned = (new < -_LEAST_T) | ((new < 0) & (old - new > _LEAST_SWING) & (fit.df_model <= 2))
        for k in np.flatnonzero(is_turned) if rss > (1 - _MOST_EXPLAINED) * (e @ e) else ():
            turned.setdefault(watched[k], []).append(name)
    for j, names in list(turned.items())[:2]:
        which = listing(map(quoted, names), 3).replace(" and ", " or ")
        yield Note(
            "caution",
            f"With {which} in the model, {called(fit, j)} would change its sign. "
            "Whether to allow for that depends on your question.",
        )


def likely_exposure(evidence: Evidence) -> str:
    """A remark on an unused column that counts rise in step with, which would make them rates."""
    fit, sample = evidence.fit, evidence.sample
    if not (fit.family and fit.family.is_count and fit.family.link == "log") or fit.design.formula.offsets:
        return ""
    refit, found = evidence.start(), {}
    for name, variable in sample.unused.items():
        column = sample.selection.columns[name]
        if not isinstance(column, np.ndarray) or variable.kind != "number" or not column.min() > 0:
            continue
        left = refit.projection.residuals(np.log(column)) * refit.root_precision
        along, size = float(left @ refit.residuals), float(left @ left) or np.inf
        power, share = along / size * math.sqrt(fit.covariance.variance), along**2 / size / refit.rss
        if abs(power - 1) < _NEAR_ONE and _LEAST_EXPOSED < share < _MOST_EXPLAINED:
            found[name] = share
    if not found:
        return ""
    name = spell_name(max(found, key=found.__getitem__))
    return f"The counts rise in step with {name}. If that is their exposure, add offset(log({name}))."
