"""Sums over the rows of each of very many groups. They merge in time that follows the rows summed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.rows import Rows

_MANY_ROWS = 20_000


def sums_by(codes: Ints, values: Floats | None, count: int, run: int = 65_536) -> Floats:
    """Of `values`, or of 1 for each row."""
    if values is None:
        return np.bincount(codes, minlength=count).astype(float)
    # bincount adds one by one; short runs keep its rounding error from growing with the rows.
    step = max(run, 4 * count)
    total = np.bincount(codes[:step], values[:step], count).astype(float, copy=False)
    for start in range(step, len(codes), step):
        total += np.bincount(codes[start : start + step], values[start : start + step], count)
    return total


def _is_summed_by_row(n: int, width: int) -> bool:
    return n >= _MANY_ROWS and width >= 3


def _summed(codes: Ints, rows: Floats, scale: Floats | None, count: int) -> Floats:
    """(count, k) from rows (n, k)."""
    if not _is_summed_by_row(*rows.shape):
        sums = [sums_by(codes, column if scale is None else column * scale, count) for column in rows.T]
        return np.array(sums).reshape(rows.shape[1], count).T
    from scipy import sparse

    # One visit to each group's row of sums, where a sum for each column would make k.
    values, starts = np.ones(len(codes)) if scale is None else scale, np.arange(len(codes) + 1)
    return np.asarray(sparse.csc_array((values, codes, starts), shape=(count, len(codes))) @ rows)


@dataclass(frozen=True)
class GroupSums:
    """A (count, width) matrix. Rows wait in `pending` until there are more of them than groups."""

    count: int
    width: int
    dense_at: Ints
    summed: Floats | None  # (count, k) of the dense columns
    pending: tuple[tuple[Ints, Floats], ...]  # codes (n,) with values (n, k)
    dummies: Any  # sparse (count, width), since a group meets few of a large factor's levels; or None

    @classmethod
    def of(cls, rows: Rows, codes: Ints, count: int, scale: Floats | None = None) -> "GroupSums":
        """The sum of `scale` times the row."""
        dummies = None
        if rows.factors:
            from scipy import sparse

            entries, weights = [], np.ones(rows.n) if scale is None else scale
            for s in rows.factors:
                filled, values = s.codes < len(s.at), weights if s.values is None else weights * s.values
                entries.append((values[filled], codes[filled], s.at[s.codes[filled]]))
            values, groups, columns = map(np.concatenate, zip(*entries, strict=True))
            dummies = sparse.csr_array((values, (groups, columns)), shape=(count, rows.width))
        if rows.n >= count:
            values = rows.by_row if _is_summed_by_row(rows.n, len(rows.dense)) else rows.centred.T
            return cls(count, rows.width, rows.dense_at, _summed(codes, values, scale, count), (), dummies)
        dense = rows.by_row if scale is None else rows.by_row * scale[:, None]
        return cls(count, rows.width, rows.dense_at, None, ((codes, dense),), dummies)

    @cached_property
    def _dense(self) -> Floats:
        if not self.pending:
            assert self.summed is not None
            return self.summed
        codes, values = map(np.concatenate, zip(*self.pending, strict=True))
        sums = _summed(codes, values, None, self.count)
        return sums if self.summed is None else sums + self.summed

    def merge(self, other: "GroupSums") -> "GroupSums":
        summed, dummies = (
            b if a is None else a if b is None else a + b
            for a, b in ((self.summed, other.summed), (self.dummies, other.dummies))
        )
        both = GroupSums(self.count, self.width, self.dense_at, summed, self.pending + other.pending, dummies)
        if sum(len(codes) for codes, _ in both.pending) < self.count:
            return both
        return replace(both, summed=both._dense, pending=())

    def matrix(self) -> Floats:
        if np.array_equal(self.dense_at, np.arange(self.width)):
            return self._dense
        out = np.zeros((self.count, self.width)) if self.dummies is None else self.dummies.toarray()
        out[:, self.dense_at] = self._dense
        return out

    def dot(self, b: Floats, groups: slice | Ints) -> Floats:
        """matrix()[groups] b, without expanding the dummies."""
        out: Floats = self._dense[groups] @ b[self.dense_at]
        return out if self.dummies is None else out + self.dummies[groups] @ b
