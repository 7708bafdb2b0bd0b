"""Partial correlation: from one table of cross-products for all pairs that share their rows, or where too
much cancels there, from the same fit as a regression on the controls."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from fitline.correlation.columns import Columns
from fitline.correlation.inference import KEYS, CorrelationOptions, record, undefined
from fitline.engine.opening import open_source
from fitline.fitting.fit_model import estimate
from fitline.fitting.options import Spec
from fitline.numerics.arrays import Floats, centre_and_unit
from fitline.numerics.moments import fast_moments
from fitline.numerics.ranks import Coded
from fitline.numerics.rows import Dummies, Rows
from fitline.numerics.solve import independent_factor, unit_diagonal
from fitline.results.blocks import Record

Pair = tuple[str, str]
_LEAST_LEFT = 1e-3  # of a sum of squares, for plain doubles to do
_MOST_LEVELS = 300


def _together(
    values: Mapping[str, Floats], controls: Sequence[str], nominal: set[str], pairs: Sequence[Pair]
) -> Floats:
    """r, 1 - r² and the degrees of freedom of each pair, as (3, pairs); NaN where they are in doubt."""
    n, unknown = len(values[pairs[0][0]]), np.full((3, len(pairs)), np.nan)
    width, dummies = 1, []
    for levels in (Coded.of(values[name]) for name in controls if name in nominal):
        dummies.append(Dummies(width + np.arange(len(levels.ties) - 1), levels.codes))
        width += len(levels.ties) - 1
    amounts = [name for name in controls if name not in nominal]
    amounts += [name for name in values if name not in controls]
    if n < 2 or width > _MOST_LEVELS:
        return unknown
    centre, unit = np.array([(0.0, 1.0), *(centre_and_unit(values[name]) for name in amounts)]).T
    if (unit != 1).any():
        return unknown
    at = np.r_[0, width + np.arange(len(amounts))]
    dense = [np.broadcast_to(1.0, n), *(values[name] for name in amounts)]
    gram = fast_moments(Rows(n, at[-1] + 1, dense, at, centre, dummies)).gram
    if not np.isfinite(gram).all() or (gram.diagonal()[at] < 1e-20 * n * centre**2).any():
        return unknown
    scaled, k = unit_diagonal(gram)[0], width + len(controls) - len(dummies)
    kept, root = independent_factor(scaled[:k, :k], 1e-9)
    if not kept.all():
        return unknown
    shared = root.T @ scaled[:k]
    left = scaled - shared.T @ shared
    room = left.diagonal() / (1 + ((root @ shared) ** 2).sum(axis=0))
    place = dict(zip(amounts, at[1:].tolist(), strict=True))
    i, j = np.array([(place[x], place[y]) for x, y in pairs]).T
    with np.errstate(all="ignore"):
        r = left[i, j] / np.sqrt(left[i, i] * left[j, j])
        is_sure = (1 - r * r) * np.minimum(room[i], room[j]) > _LEAST_LEFT
    return np.where(is_sure & (np.abs(r) < 1), [r, 1 - r * r, np.full(len(r), n - k - 1)], np.nan)


def _alone(
    values: Mapping[str, Floats], controls: Sequence[str], nominal: set[str], pair: Pair, method: str
) -> Record | tuple[float, float, float]:
    """The same three figures; or where there are none, the pair's row with the reason."""
    (x, y), n = pair, len(values[pair[0]])
    constant = [name for name in (x, y, *controls) if n < 2 or np.ptp(values[name]) == 0]
    if x in constant or y in constant:
        return undefined(x, y, method, n, constant[0])
    names = [name for name in (y, *controls, x) if name not in constant]
    terms = [f"factor(v{k})" if name in nominal else f"v{k}" for k, name in enumerate(names)]
    data = {f"v{k}": values[name] for k, name in enumerate(names)}
    fit = estimate(Spec(f"v0 ~ {' + '.join(terms[1:])}"), open_source(data))[0]
    effect, rss = float(fit.solution.effects[-1]), fit.solution.rss
    if not fit.solution.kept[-1] or effect**2 + rss <= 100 * fit.rounding_floor:
        reason = f"nothing of {y if fit.solution.kept[-1] else x} is left after the controls"
        return record(x, y, method, n, reason=reason)
    return effect / math.sqrt(effect**2 + rss), rss / (effect**2 + rss), fit.df_residual


def partial_rows(
    columns: Columns, pairs: Sequence[Pair], method: str, options: CorrelationOptions
) -> list[Record]:
    """Loads the columns. For Spearman's, every variable but a nominal control is ranked first."""
    controls, names = columns.controls, list(dict.fromkeys(name for pair in pairs for name in pair))
    loaded = columns.loaded([*names, *controls])
    nominal = {name for name in controls if columns.roles[name] == "nominal"}
    gaps = {name: absent for name, column in loaded.items() if (absent := np.isnan(column)).any()}
    by_gaps: dict[frozenset[str], list[Pair]] = defaultdict(list)
    for pair in pairs:
        by_gaps[frozenset(gaps.keys() & {*pair, *controls})].append(pair)
    rows: list[Record] = []
    defined, figures = list[tuple[str, str, int]](), []
    for incomplete, some in by_gaps.items():
        used = ~np.any([gaps[name] for name in incomplete], axis=0) if incomplete else slice(None)
        values = {name: loaded[name][used] for name in dict.fromkeys(chain(controls, *some))}
        if method == "spearman":
            values |= {name: Coded.of(values[name]).centred_ranks() for name in values.keys() - nominal}
        quick = _together(values, controls, nominal, some).T.tolist() if pairs[1:] else [[math.nan]]
        for pair, found in zip(some, quick, strict=True):
            own = _alone(values, controls, nominal, pair, method) if math.isnan(found[0]) else found
            if isinstance(own, dict):
                rows.append(own)
            else:
                defined.append((*pair, len(values[pair[0]])))
                figures.append(own)
    return rows + (_tested(defined, np.array(figures).T, method, options) if defined else [])


def _tested(
    pairs: Sequence[tuple[str, str, int]], figures: Floats, method: str, options: CorrelationOptions
) -> list[Record]:
    r, unexplained, df = figures
    t, p = options.t_test(r, unexplained, df)
    if method == "spearman":  # no order of the ranks is rarer than 1 in n!
        p = np.maximum(p, [max(math.exp(-math.lgamma(n + 1)), math.ulp(0.0)) for *_, n in pairs])
    ends = options.interval(r, 1 + r**2 / 2 * (method == "spearman"), df - 1)
    test = "t test" if method == "pearson" else "t approximation"
    numbers = np.array([r, t, df, p, *ends, r * r]).T.tolist()
    return [
        dict(zip(KEYS, (x, y, method, n, own[0], own[1], int(own[2]), *own[3:], test, None), strict=True))
        for (x, y, n), own in zip(pairs, numbers, strict=True)
    ]
