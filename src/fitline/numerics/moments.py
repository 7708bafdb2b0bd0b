"""Cross-products Z'WZ of some rows, in two tiers. They add over chunks."""

import threading
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.double_double import DD, EXACT_BLOCK, exact_group_sums, exact_products
from fitline.numerics.group_sums import sums_by
from fitline.numerics.rows import Dummies, Rows


@dataclass(frozen=True)
class Moments:
    gram: Floats  # (width, width)
    tail: Floats | None  # the exact tier's second double
    lowest: Floats  # of each centred dense column
    highest: Floats
    sums: Floats | None = None  # of each, unweighted, where they were asked for in one chunk

    def merge(self, other: "Moments") -> "Moments":
        lowest, highest = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        if self.tail is None:
            return Moments(self.gram + other.gram, None, lowest, highest)
        total = DD(self.gram, self.tail) + DD(other.gram, other.tail)
        return Moments(total.hi, total.lo, lowest, highest)


_RUN = 4096  # rows that are summed one by one; the bound in solve.py rests on it
_CACHED_CELLS = 1 << 17
_by_thread = threading.local()


def _scratch(size: int) -> Floats:
    """Kept between chunks, since fresh pages cost as much as a pass over them."""
    if len(getattr(_by_thread, "buffer", ())) < size:
        _by_thread.buffer = np.empty(size)
    return np.asarray(_by_thread.buffer)


def fast_moments(rows: Rows, weights: Floats | None = None, with_sums: bool = False) -> Moments:
    """By BLAS syrk on cache-sized blocks. A missing or infinite value shows in the result."""
    k = len(rows.dense)
    # Not powers of two, whose rows would compete for the same cache lines. Columns that lie
    # interleaved in memory, as in a C-ordered array, must stay in cache until all are copied.
    step = 31_256 if k <= 64 and all(column.strides[0] <= 8 for column in rows.dense) else 4360
    gram, square = np.zeros((rows.width, rows.width)), np.zeros((k, k))
    lowest, highest = np.full(k, np.inf), np.full(k, -np.inf)
    centres, totals = rows.centre.tolist(), np.zeros(k) if with_sums else None
    buffer = _scratch(k * min(step, rows.n))
    for start in range(0, rows.n, step):
        span = slice(start, min(start + step, rows.n))
        block = buffer[: k * (span.stop - start)].reshape(k, span.stop - start)
        for column, centre, out in zip(rows.dense, centres, block, strict=True):
            if column.strides[0]:
                np.subtract(column[span], centre, out)
            else:
                out.fill(column[0] - centre)
        np.minimum(lowest, block.min(axis=1), out=lowest)
        np.maximum(highest, block.max(axis=1), out=highest)
        if not np.isfinite(highest - lowest).all():
            return Moments(gram + np.nan, None, lowest, highest)
        if totals is not None:
            totals += block.sum(axis=1)
        root = None if weights is None else np.sqrt(weights[span])
        if root is not None:
            block *= root
        square += _lower_products(block)
        for s in rows.factors:
            values, codes = _product(s, span, root), s.codes[span]
            sums = [np.bincount(codes, z if values is None else z * values, len(s.at) + 1) for z in block]
            gram[np.ix_(rows.dense_at, s.at)] += np.reshape(sums, (k, len(s.at) + 1))[:, :-1]
    square = np.where(np.tri(k, dtype=bool), square, square.T)
    if not rows.factors:
        gram[np.ix_(rows.dense_at, rows.dense_at)] = square
        return Moments(gram, None, lowest, highest, totals)
    gram[:, rows.dense_at] = gram[rows.dense_at].T
    gram[np.ix_(rows.dense_at, rows.dense_at)] = square
    for s, t in combinations_with_replacement(rows.factors, 2):
        values = _product(s, slice(None), _product(t, slice(None), weights))
        if s is t:
            gram[s.at, s.at] = sums_by(s.codes, values, len(s.at) + 1, _RUN)[:-1]
        else:
            shape = len(s.at) + 1, len(t.at) + 1
            cells = sums_by(s.codes * shape[1] + t.codes, values, shape[0] * shape[1], _RUN).reshape(shape)
            gram[np.ix_(s.at, t.at)] = cells[:-1, :-1]
            gram[np.ix_(t.at, s.at)] = cells[:-1, :-1].T
    return Moments(gram, None, lowest, highest, totals)


def cross_products(rows: Rows, weights: Floats) -> Floats:
    """Z'WZ alone, for rows that are centred once and weighted many times."""
    if rows.factors:
        return fast_moments(rows, weights).gram
    root, step = np.sqrt(weights), max(_CACHED_CELLS // rows.width, 2000)
    if rows.n < 2000:
        block = rows.centred * root
        return np.asarray(block @ block.T)
    spans = (slice(start, start + step) for start in range(0, rows.n, step))
    lower = np.sum([_lower_products(rows.centred[:, span] * root[span]) for span in spans], axis=0)
    return np.asarray(np.where(np.tri(len(lower), dtype=bool), lower, lower.T))


def _lower_products(block: Floats) -> Floats:
    """block block', valid on and below the diagonal.

    BLAS kernels are much faster on multiples of four rows.
    """
    k = len(block)
    tiled = k if k > 48 or block.shape[1] < 2000 else k // 4 * 4
    products = np.zeros((k, k))
    products[:tiled, :tiled] = np.dot(block[:tiled], block[:tiled].T)
    for j in range(tiled, k):
        products[j, : j + 1] = np.dot(block[: j + 1], block[j])
    return products


def _product(dummies: Dummies, span: slice, other: Floats | None) -> Floats | None:
    if dummies.values is None:
        return other
    return dummies.values[span] if other is None else dummies.values[span] * other


def exact_moments(rows: Rows, weights: Floats | None = None) -> Moments:
    """By error-free products, to about 32 digits."""
    gram = DD.of(np.zeros((rows.width, rows.width)))
    k = len(rows.dense)
    lowest, highest = np.full(k, np.inf), np.full(k, -np.inf)
    dense_square = np.ix_(rows.dense_at, rows.dense_at)
    # Grouped sums are exact over far longer runs than products, and long runs spare wide tables.
    step = 8 * EXACT_BLOCK if rows.factors else EXACT_BLOCK
    for start in range(0, rows.n, step):
        span = slice(start, start + step)
        part = rows.take(span) if rows.n > step else rows
        z = DD.of(np.array(part.dense))
        for out, low in zip(z.lo, part.low, strict=False):
            if low is not None:
                out[:] = low
        z = z.plus(-rows.centre[:, None])
        lowest, highest = np.minimum(lowest, z.hi.min(axis=1)), np.maximum(highest, z.hi.max(axis=1))
        root = None if weights is None else DD(np.sqrt(weights[span]), 0.0)
        z = z if root is None else z * root
        square = exact_products(z, z)
        gram[dense_square] = gram[dense_square] + square if start else square
        _add_exact_dummies(gram, part, z, root)
    return Moments(gram.hi, gram.lo, lowest, highest)


def _add_exact_dummies(gram: DD, rows: Rows, z: DD, root: DD | None) -> None:
    def times(a: DD | None, b: DD | None) -> DD | None:
        return b if a is None else a if b is None else a * b

    def sums(codes: np.ndarray, values: DD | None, groups: int) -> DD:
        if values is None:
            return DD.of(sums_by(codes, None, groups))
        return exact_group_sums(codes, DD(values.hi[None], values.lo), groups)[0]

    def add(first: np.ndarray, second: np.ndarray, cells: DD) -> None:
        gram[np.ix_(first, second)] = total = gram[np.ix_(first, second)] + cells
        gram[np.ix_(second, first)] = total.T

    own = [None if s.values is None else DD(s.values, 0.0 if s.low is None else s.low) for s in rows.factors]
    weighted = [(s, times(values, root)) for s, values in zip(rows.factors, own, strict=True)]
    for s, v in weighted:
        add(rows.dense_at, s.at, exact_group_sums(s.codes, z if v is None else z * v, len(s.at) + 1)[:, :-1])
    for (s, u), (t, v) in combinations_with_replacement(weighted, 2):
        if s is t:
            gram[s.at, s.at] = gram[s.at, s.at] + sums(s.codes, times(u, u), len(s.at) + 1)[:-1]
        else:
            shape = len(s.at) + 1, len(t.at) + 1
            cells = sums(s.codes * shape[1] + t.codes, times(u, v), shape[0] * shape[1])
            add(s.at, t.at, DD(cells.hi.reshape(shape), cells.lo.reshape(shape))[:-1, :-1])
