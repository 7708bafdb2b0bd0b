"""Whether one model is a special case of another."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitline.data.store import Column
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Name
from fitline.formula.selection import Selection

_MOST_PROBED_COLUMNS = 400


def column_keys(fit: Fit) -> list[tuple[str, ...]]:
    """The same for a:b as for b:a."""
    return [tuple(sorted(name.split(":"))) for name in fit.design.names]


def absorbed(fit: Fit) -> set[frozenset[Name]]:
    return set(map(frozenset, fit.design.formula.groups if fit.design.formula.absorbs else ()))


def _absorbs_as_much(small: Fit, large: Fit) -> bool:
    return all(any(factor <= other for other in absorbed(large)) for factor in absorbed(small))


def is_nested(small: Fit, large: Fit) -> bool:
    a, b = small.design, large.design
    if (
        a.transform.steps != b.transform.steps
        or small.parameters > large.parameters
        or not _absorbs_as_much(small, large)
        or a.rule.fills.items() - b.rule.fills.items()
    ):
        return False
    if small.family or large.family:
        kinds = [
            fit.family and (fit.family.link, fit.family.name.replace("negative_binomial", "poisson"))
            for fit in (small, large)
        ]
        if kinds[0] != kinds[1] or small.variances_estimated > large.variances_estimated:
            return False
    is_by_likelihood = a.formula.random or b.formula.random or small.family or large.pooling
    if not is_by_likelihood and large.solution.rss > small.solution.rss + 1e-9 * (
        small.solution.rss + small.mss
    ):
        return False
    if set(a.names) <= set(b.names) and a.formula.offsets == b.formula.offsets:
        return True
    return b.width <= _MOST_PROBED_COLUMNS and _spans(small, large)


def _spans(small: Fit, large: Fit) -> bool:
    """Try both designs on made-up rows: this sees that x lies within poly(x, 2), or a + b within a and b."""
    rng, n = np.random.default_rng(0), 500 + 20 * large.design.width
    columns: dict[str, Column] = {}
    for fit in (large, small):
        for name in fit.design.formula.needed_columns:
            is_text = fit.design.variables[name].kind == "text"
            columns.setdefault(
                name,
                pl.Series([None] * n, dtype=pl.String) if is_text else rng.uniform(*fit.tally.span(name), n),
            )
    for fit in (small, large):
        for node, levels in fit.design.levels.items():
            if isinstance(inner := factor_operand(node), Name):
                drawn = rng.choice(np.array(levels.values), n)
                columns[inner.name] = pl.Series(drawn) if drawn.dtype.kind == "U" else drawn
    rows = Selection(columns, n)
    try:
        with np.errstate(all="ignore"):
            batches = [replace(fit, groups=None).at(rows, strict=False) for fit in (small, large)]
            (inner_x, outer_x), offsets = [b.x.expanded() for b in batches], [b.offset for b in batches]
    except FitlineError:
        return False
    both = np.column_stack([outer_x, inner_x, np.zeros(n) + offsets[0] - offsets[1]])
    both = both[np.isfinite(both).all(axis=1)]
    if len(both) < 5 * both.shape[1]:
        return False
    both /= np.maximum(np.abs(both).max(axis=0), 1e-300)
    width = large.design.width
    outer, inner_rank, together = (
        np.linalg.matrix_rank(m, rtol=1e-10) for m in (both[:, :width], both[:, width:-1], both)
    )
    return bool(together == outer and inner_rank >= small.rank)
