"""Some rows of a design matrix, with factors kept as codes instead of dummy columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from fitline.numerics.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Dummies:
    """Columns of which each row fills at most one: a factor, or a factor times a number."""

    at: Ints  # where its columns stand in the matrix
    codes: Ints  # the column that each row fills, or len(at) for none
    values: Floats | None = None  # None means 1
    low: Floats | None = None  # what rounding took from `values`

    def spread(self, by_column: Floats) -> Floats:
        """Each row's value times the entry of `by_column` (width, ...) for its column."""
        own = by_column[self.at]
        picked: Floats = np.concatenate([own, np.zeros((1, *own.shape[1:]))])[self.codes]
        return picked if self.values is None else (picked.T * self.values).T

    def sums(self, values: Floats) -> Floats:
        weights = values if self.values is None else values * self.values
        return np.bincount(self.codes, weights, len(self.at) + 1)[:-1].astype(float, copy=False)


@dataclass(frozen=True)
class Rows:
    """An (n, width) matrix Z. Its dense column j is dense[j] - centre[j], and stands at dense_at[j]."""

    n: int
    width: int
    dense: Sequence[Floats]
    dense_at: Ints
    centre: Floats
    factors: Sequence[Dummies] = ()
    low: Sequence[Floats | None] = ()  # what rounding took from `dense`, where that was kept

    @classmethod
    def of(cls, matrix: Floats) -> "Rows":
        n, width = matrix.shape
        return cls(n, width, list(matrix.T), np.arange(width), np.zeros(width))

    @classmethod
    def of_columns(cls, columns: Floats) -> "Rows":
        """From Z' (width, n), without a copy."""
        rows = cls.of(columns.T)
        vars(rows)["centred"] = columns
        return rows

    @cached_property
    def centred(self) -> Floats:
        """The dense columns, (k, n)."""
        out = np.empty((len(self.dense), self.n))
        for column, centre, row in zip(self.dense, self.centre.tolist(), out, strict=True):
            if column.strides[0] or not self.n:
                np.subtract(column, centre, row)
            else:
                row.fill(column[0] - centre)
        return out

    @cached_property
    def by_row(self) -> Floats:
        """The dense columns, (n, k), with each row's values side by side in memory."""
        if "centred" in vars(self):
            return np.ascontiguousarray(self.centred.T)
        out = np.empty((self.n, len(self.dense)))
        for span in (slice(start, start + 8192) for start in range(0, self.n, 8192)):  # which stay in cache
            for column, centre, own in zip(self.dense, self.centre, out[span].T, strict=True):
                np.subtract(column[span], centre, out=own)
        return out

    def take(self, index: Ints | Mask | slice) -> "Rows":
        def part(values: Floats | None) -> Floats | None:
            return None if values is None else values[index]

        dense = [column[index] for column in self.dense]
        factors = [Dummies(s.at, s.codes[index], part(s.values), part(s.low)) for s in self.factors]
        n = len(dense[0] if dense else factors[0].codes)
        taken = replace(self, n=n, dense=dense, factors=factors, low=[part(low) for low in self.low])
        if isinstance(index, slice) and "centred" in vars(self):
            vars(taken)["centred"] = self.centred[:, index]
        return taken

    def with_columns(self, extra: Floats) -> "Rows":
        """[Z extra] for extra (n, k)."""
        k = extra.shape[1]
        at = np.concatenate([self.dense_at, self.width + np.arange(k)])
        centre = np.concatenate([self.centre, np.zeros(k)])
        return Rows(self.n, self.width + k, [*self.dense, *extra.T], at, centre, self.factors)

    def dot(self, b: Floats, span: slice | None = None) -> Floats:
        """Z b, for b (width,) or (width, k); or that of some rows."""
        if (
            span is not None
            and self.n > span.stop - span.start
            and (self.factors or "centred" not in vars(self))
        ):
            return self.take(span).dot(b)
        out: Floats = (b[self.dense_at].T @ (self.centred if span is None else self.centred[:, span])).T
        for dummies in self.factors:
            out += dummies.spread(b)
        return out

    def t_dot(self, v: Floats) -> Floats:
        """Z' v, for v (n,) or (n, k)."""
        out = np.zeros((self.width, *v.shape[1:]))
        out[self.dense_at] = np.dot(self.centred, v)
        for dummies in self.factors:
            out[dummies.at] = dummies.sums(v) if v.ndim == 1 else np.array([*map(dummies.sums, v.T)]).T
        return out

    def quadratic(self, a: Floats) -> Floats:
        """z' A z for each row z, for symmetric A (width, width), without expanding factors."""
        z, at = self.centred, self.dense_at
        out: Floats = np.einsum("jn,jn->n", np.dot(a[np.ix_(at, at)], z), z)
        for dummies in self.factors:
            out += 2 * np.einsum("nj,jn->n", dummies.spread(a[:, at]), z)
        for s, t in product(self.factors, repeat=2):
            entries = np.pad(a[np.ix_(s.at, t.at)], (0, 1))[s.codes, t.codes]
            for values in (s.values, t.values):
                entries = entries if values is None else entries * values
            out += entries
        return out

    def expanded(self) -> Floats:
        """Z itself: for a few rows only."""
        out = np.zeros((self.n, self.width))
        out[:, self.dense_at] = self.centred.T
        for s in self.factors:
            filled = np.flatnonzero(s.codes < len(s.at))
            out[filled, s.at[s.codes[filled]]] = 1.0 if s.values is None else s.values[filled]
        return out

    def blocks(self, cells: int = 1 << 21) -> list[slice]:
        """Runs of rows short enough to expand."""
        step = max(1, cells // self.width)
        return [slice(start, start + step) for start in range(0, self.n, step)]
