"""Do the rows that were dropped for a gap differ from those that were used?"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from operator import add
from typing import Any

import numpy as np

from fitline.data.cells.levels import count_values, missing, take
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import fold
from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.fitting.imputation.plan import obstacle
from fitline.formula.nodes import columns_of
from fitline.numerics.distributions import chi_square_upper, t_two_sided
from fitline.results.notes import Hinted, Note
from fitline.results.numbers import percent

LARGE_SHARE, ALPHA, LEAST_DIFFERENCE = 0.1, 0.02, 0.2
_FEWEST_ROWS = 5


def _sums(fit: Fit, names: list[str], chunk: Chunk) -> list[Any]:
    """Of the rows used and then of the others: each level's count, or the count, sum and sum of squares."""
    is_used, found = ~np.logical_or.reduce([*map(missing, chunk.columns.values())]), list[Any]()
    for name in names:
        for part in (take(chunk.columns[name], rows) for rows in (is_used, ~is_used)):
            if fit.design.variables[name].categorical or not isinstance(part, np.ndarray):
                found.append(count_values(part))
            else:
                values = part[np.isfinite(part)] - fit.tally.mean(name)
                found.append(np.array([len(values), values.sum(), values @ values]))
    return found


def _difference(used: Any, dropped: Any) -> tuple[float, float]:
    """A p-value, and the difference in standard deviations."""
    if isinstance(used, Counter):
        table = np.array([[side[level] for level in used + dropped] for side in (used, dropped)], float)
        sizes = table.sum(axis=1)
        if sizes.min() < _FEWEST_ROWS or (df := table.shape[1] - 1) < 1:
            return 1.0, 0.0
        expected = np.outer(sizes, table.sum(axis=0)) / sizes.sum()
        statistic = float(((table - expected) ** 2 / expected).sum())
        return chi_square_upper(statistic, df), float(np.sqrt(max(statistic - df, 0.0) * (1 / sizes).sum()))
    sizes, sums, squares = np.array([used, dropped]).T
    if sizes.min() < _FEWEST_ROWS or not (left := float((squares - sums**2 / sizes).sum())) > 0:
        return 1.0, 0.0
    gap = abs(float(np.diff(sums / sizes)[0])) / np.sqrt(left / (sizes.sum() - 2))
    return float(t_two_sided(gap / np.sqrt((1 / sizes).sum()), sizes.sum() - 2)), gap


def selection_notes(fit: Fit, source: Source) -> Iterator[Note]:
    tally, formula = fit.tally, fit.design.formula
    if sum(tally.gaps.values()) < LARGE_SHARE * tally.rows or fit.design.rule.fills:
        return
    if (share := 1 - fit.n / tally.rows) < LARGE_SHARE:
        return
    names = [name for name in formula.columns if name not in formula.group_columns]
    sums = fold(
        source, list(fit.design.variables), partial(_sums, fit, names), lambda a, b: [*map(add, a, b)]
    )
    assert sums is not None
    found = {name: _difference(*sums[2 * k : 2 * k + 2]) for k, name in enumerate(names)}
    differing = [
        name for name, (p, size) in found.items() if p < ALPHA / len(names) and size >= LEAST_DIFFERENCE
    ]
    is_by_lag = any(found.is_in_time for found in fit.derivation.definitions)
    if differing and not is_by_lag:
        seen = (
            f"The {percent(share)} of rows that were dropped differ from the rest in {listing(differing, 4)}"
        )
        # A row without its response has next to nothing to add.
        unanswered = max(fit.tally.gaps.get(name, 0) for name in columns_of(formula.response))
        is_futile = unanswered > 0.8 * (fit.tally.rows - fit.n)
        offer = (
            ""
            if is_futile or obstacle(fit.spec, formula)
            else 'To use them, pass missing="impute" (--missing impute).'
        )
        yield Note("caution", Hinted(f"{seen}, so the estimates may be biased.", offer))
