"""Sums over the rows of each of very many groups. They merge in time that follows the rows summed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.rows import Rows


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


@dataclass(frozen=True)
class GroupSums:
    """A (count, width) matrix. Rows wait in `pending` until there are more of them than groups."""

    count: int
    width: int
    dense_at: Ints
    summed: Floats | None  # (k, count) of the dense columns
    pending: tuple[tuple[Ints, Floats], ...]  # codes (n,) with values (k, n)
    dummies: Any  # sparse (count, width), since a group meets few of a large factor's levels; or None

    @classmethod
    def of(cls, rows: Rows, codes: Ints, count: int, scale: Floats | None = None) -> "GroupSums":
        """The sum of `scale` times the row."""
        dummies = None
        if rows.factors:
            from scipy import sparse

            entries = []
            for s in rows.factors:
                filled = s.codes < len(s.at)
                values = (1.0 if s.values is None else s.values) * (
                    np.ones(rows.n) if scale is None else scale
                )
                entries.append((values[filled], codes[filled], s.at[s.codes[filled]]))
            values, groups, columns = map(np.concatenate, zip(*entries, strict=True))
            dummies = sparse.csr_array((values, (groups, columns)), shape=(count, rows.width))
        dense = rows.centred if scale is None else rows.centred * scale
        return cls(count, rows.width, rows.dense_at, None, ((codes, dense),), dummies)._settled()

    def _settled(self) -> "GroupSums":
        if self.summed is None and sum(len(codes) for codes, _ in self.pending) < self.count:
            return self
        return GroupSums(self.count, self.width, self.dense_at, self._dense, (), self.dummies)

    @cached_property
    def _dense(self) -> Floats:
        if not self.pending:
            assert self.summed is not None
            return self.summed
        codes, values = (
            parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
            for parts in zip(*self.pending, strict=True)
        )
        sums = np.zeros((len(values), self.count)) if self.summed is None else self.summed.copy()
        for out, column in zip(sums, values, strict=True):
            out += sums_by(codes, column, self.count)
        return sums

    def merge(self, other: "GroupSums") -> "GroupSums":
        summed, dummies = (
            b if a is None else a if b is None else a + b
            for a, b in ((self.summed, other.summed), (self.dummies, other.dummies))
        )
        pending = self.pending + other.pending
        return GroupSums(self.count, self.width, self.dense_at, summed, pending, dummies)._settled()

    def matrix(self, groups: slice | Ints = slice(None)) -> Floats:
        dense = self._dense[:, groups].T
        if np.array_equal(self.dense_at, np.arange(self.width)):
            return dense
        out = np.zeros((len(dense), self.width)) if self.dummies is None else self.dummies[groups].toarray()
        out[:, self.dense_at] = dense
        return out

    def dot(self, b: Floats, groups: slice | Ints) -> Floats:
        """matrix(groups) b, without expanding the dummies."""
        out: Floats = self._dense[:, groups].T @ b[self.dense_at]
        return out if self.dummies is None else out + self.dummies[groups] @ b
