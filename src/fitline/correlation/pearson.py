"""Covariance and Pearson's r for all pairs, in one pass that streams."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from fitline.correlation.columns import Coding, Columns
from fitline.correlation.inference import KEYS, CorrelationOptions, undefined
from fitline.data.chunk import Chunk
from fitline.engine.fold import first, fold
from fitline.errors import FitlineError, quoted
from fitline.numerics.arrays import Floats, centre_and_unit
from fitline.numerics.pairwise import Centred, PairSums, pair_sums
from fitline.results.blocks import Record

_EXACT_WORK = 200_000  # rows times pairs, up to which exact products cost little


@dataclass(frozen=True)
class PairMoments:
    centred: Centred
    unit: Floats

    def covariance(self) -> Floats:
        found = self.centred
        products = np.where((found.squares > 0) & (found.squares.T > 0), found.products, 0.0)
        with np.errstate(over="ignore"):
            return products / np.where(found.n > 1, found.n - 1, np.nan) * self.unit * self.unit[:, None]


def _peek(coding: Coding, names: Sequence[str], chunk: Chunk) -> dict[str, tuple[float, float]] | None:
    columns = replace(coding, listwise=False)(chunk).columns
    found = {}
    for name in names:
        values = np.asarray(columns[name])
        for some in (values[:: max(1, len(values) // 256)], values):
            if name not in found and (some := some[~np.isnan(some)]).size:
                found[name] = centre_and_unit(some)
    return found or None


def _sums(
    coding: Coding, names: Sequence[str], centre: Floats, unit: Floats, exact: bool, chunk: Chunk
) -> PairSums:
    columns = coding(chunk).columns
    values = [
        np.asarray(columns[name]) if u == 1 else np.asarray(columns[name]) / u
        for name, u in zip(names, unit, strict=True)
    ]
    return pair_sums(values, centre, exact or chunk.size * len(names) ** 2 <= _EXACT_WORK)


def pair_moments(columns: Columns, names: Sequence[str]) -> PairMoments:
    """Plain doubles first; columns in a pair where too much cancelled are done again with exact products."""
    source, coding = columns.source, columns.coding
    known: dict[str, tuple[float, float]] = {}
    while (unknown := [name for name in names if name not in known]) and (
        found := first(source, unknown, partial(_peek, coding, unknown))
    ):
        known |= found
    centre, unit = np.array([known.get(name, (0.0, 1.0)) for name in names]).T
    rounding = np.array([source.variable(name).rounding / 20 for name in names])

    def run(index: np.ndarray, exact: bool) -> Centred:
        chosen = [names[k] for k in index]
        summarise = partial(_sums, coding, chosen, centre[index], unit[index], exact)
        sums = fold(source, columns.read if coding.listwise else chosen, summarise, PairSums.merge)
        if sums is None:
            raise source.without_rows()
        if not (finite := np.abs(sums.layers.hi[2]).max(axis=1) < 1e280).all():
            raise FitlineError(
                f"The values of {quoted(chosen[finite.argmin()])} span too many orders of magnitude."
            )
        return sums.centred(centre[index], rounding[index])

    centred = run(np.arange(len(names)), exact=False)
    if (again := np.flatnonzero(centred.doubtful.any(axis=0))).size:
        better = run(again, exact=True)
        for field in fields(Centred):
            getattr(centred, field.name)[np.ix_(again, again)] = getattr(better, field.name)
    return PairMoments(centred, unit)


def pearson_rows(
    columns: Columns, pairs: Sequence[tuple[str, str]], options: CorrelationOptions
) -> list[Record]:
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    place = {name: k for k, name in enumerate(names)}
    found = pair_moments(columns, names).centred
    i, j = np.array([(place[x], place[y]) for x, y in pairs]).T
    n, unexplained = found.n[i, j], found.unexplained[i, j]
    with np.errstate(divide="ignore", invalid="ignore"):
        r = found.products[i, j] / np.sqrt(found.squares[i, j]) / np.sqrt(found.squares[j, i])
        r = np.where(unexplained > 0.1, r, np.sign(r) * np.sqrt(1 - unexplained))
    t, p = options.t_test(r, unexplained, n - 2)
    numbers = np.array([r, t, p, *options.interval(r, 1.0, n - 3), r * r]).T.tolist()
    rows = []
    for (x, y), count, (estimate, statistic, *rest) in zip(
        pairs, n.astype(int).tolist(), numbers, strict=True
    ):
        if estimate != estimate:
            rows.append(undefined(x, y, "pearson", count, y if found.squares[place[x], place[y]] else x))
        else:
            values = x, y, "pearson", count, estimate, statistic, count - 2, *rest, "t test", None
            rows.append(dict(zip(KEYS, values, strict=True)))
    return rows
