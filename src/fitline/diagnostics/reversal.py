"""Would a column that the model leaves out turn a slope round? That is for the user to weigh."""

from collections.abc import Iterator

import numpy as np

from fitline.data.cells.levels import missing
from fitline.diagnostics.consequences import called, watched_coefficients
from fitline.diagnostics.evidence import Evidence, standardised
from fitline.diagnostics.structure import repeating
from fitline.errors import listing
from fitline.numerics.arrays import Floats
from fitline.results.notes import Note

_LEAST_T, _MOST_LEVELS, _MOST_EXPLAINED, _MOST_OVERLAP = 2.5, 12, 0.9, 0.8
_MOST_ALIKE = 0.8  # the share of the response that a column holds


def _columns(evidence: Evidence) -> Iterator[tuple[str, Floats]]:
    sample = evidence.sample
    by_response = np.argsort(sample.response, kind="stable")
    for name, variable in sample.unused.items():
        column = sample.selection.columns[name]
        if isinstance(column, np.ndarray) and not variable.categorical:
            steps = np.sign(np.diff(column[by_response]))
            is_own = np.isfinite(column).all() and abs(steps.sum()) < 0.95 * np.abs(steps).sum()
            if is_own and np.corrcoef(column, sample.response)[0, 1] ** 2 < _MOST_ALIKE:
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
