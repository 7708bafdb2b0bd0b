"""Least squares on the dummies D of several factors, from their cross-tabulation alone.

The factor with the most levels is eliminated exactly. That leaves S = D2'WD2 - C' (D1'WD1)^-1 C for the
others, with C = D1'WD2, which is factored where it is small and else solved by conjugate gradients.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import combinations
from operator import iadd
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.group_sums import sums_by
from fitline.numerics.solve import independent_factor

MOST_STEPS = 20_000
_TOLERANCE = 1e-12  # of a column's norm
_MOST_FACTORED, _MOST_PRODUCTS = 1000, 2e8


def _crossed(a: Ints, b: Ints, weights: Floats, shape: tuple[int, int]) -> Any:
    from scipy import sparse

    if shape[0] * shape[1] <= 4 * len(weights):
        return np.bincount(a * shape[1] + b, weights, shape[0] * shape[1]).reshape(shape)
    # A counting sort by the first factor. Products with the matrix sum a repeated cell, so no more is needed.
    by_row = sparse.csc_array((weights, a, np.arange(len(a) + 1)), shape=(shape[0], len(a))).tocsr()
    return sparse.csr_array((by_row.data, b.take(by_row.indices), by_row.indptr), shape=shape)


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def _stored(matrix: Any) -> Any:
    """How many numbers each row holds."""
    return (
        np.full(len(matrix), matrix.shape[1] / 8)
        if isinstance(matrix, np.ndarray)
        else np.diff(matrix.indptr)
    )


class Absorber:
    """A table is a list with a (levels, k) array for each factor; a row's value is the sum of its levels'."""

    def __init__(self, sizes: Sequence[int], codes: Sequence[Ints], weights: Floats) -> None:
        self.sizes, self.codes, self.weights = sizes, codes, weights
        self.totals = [sums_by(own, weights, size) for own, size in zip(codes, sizes, strict=True)]
        self.main = int(np.argmax(sizes))
        self.others = [f for f in range(len(sizes)) if f != self.main]
        ends = np.cumsum([0, *(sizes[f] for f in self.others)]).tolist()
        self._spans = {f: slice(ends[k], ends[k + 1]) for k, f in enumerate(self.others)}
        self._width: int = ends[-1]
        self._tables: dict[tuple[int, int], Any] = {}

    def among(self, factors: Sequence[int]) -> "Absorber":
        """Of these factors alone, or of a constant if there are none."""
        if len(factors) == len(self.sizes):
            return self
        if not factors:
            return Absorber([1], [np.zeros(len(self.weights), np.intp)], self.weights)
        return Absorber([self.sizes[f] for f in factors], [self.codes[f] for f in factors], self.weights)

    def _cross(self, f: int, g: int) -> Any:
        if (self.sizes[f], g) < (self.sizes[g], f):
            return self._cross(g, f).T
        if (f, g) not in self._tables:
            self._tables[f, g] = _crossed(
                self.codes[f], self.codes[g], self.weights, (self.sizes[f], self.sizes[g])
            )
        return self._tables[f, g]

    def _to_main(self, v: Floats) -> Floats:
        """(D1'WD1)^-1 C v"""
        total: Floats = reduce(iadd, (self._cross(self.main, f) @ v[span] for f, span in self._spans.items()))
        total /= self.totals[self.main][:, None]
        return total

    def _from_main(self, u: Floats) -> Floats:
        return np.vstack([(u.T @ self._cross(self.main, f)).T for f in self.others])

    @cached_property
    def _diagonal(self) -> Floats:
        return np.concatenate([self.totals[f] for f in self.others])

    def _schur_times(self, v: Floats) -> Floats:
        out = self._diagonal[:, None] * v - self._from_main(self._to_main(v))
        for f, g in combinations(self.others, 2):
            out[self._spans[f]] += self._cross(f, g) @ v[self._spans[g]]
            out[self._spans[g]] += self._cross(f, g).T @ v[self._spans[f]]
        return out

    @cached_property
    def _root(self) -> Floats | None:
        """R with R R' a generalised inverse of S; None where S is too large to factor."""
        if not self.others:
            return np.zeros((0, 0))
        crosses = {f: self._cross(self.main, f) for f in self.others}
        if (
            self._width > _MOST_FACTORED
            or (sum(map(_stored, crosses.values())) ** 2.0).sum() > _MOST_PRODUCTS
        ):
            return None
        schur = np.diag(self._diagonal)
        for f in self.others:
            means = crosses[f] * (1 / self.totals[self.main][:, None])
            for g in self.others:
                shared = 0.0 if f == g else _dense(self._cross(f, g))
                schur[self._spans[f], self._spans[g]] += shared - _dense(means.T @ crosses[g])
        norms = np.sqrt(self._diagonal)
        # The heaviest levels come last, so that the redundant ones, whose pivots are noise, are among them.
        order = np.argsort(norms, kind="stable")
        root = independent_factor((schur / norms / norms[:, None])[np.ix_(order, order)], 1e-11)[1]
        return np.asarray(root[np.argsort(order)] / norms[:, None])

    @property
    def is_direct(self) -> bool:
        return self._root is not None

    @cached_property
    def rank(self) -> int:
        """Of D. For three or more large factors it is an upper bound, from the redundancies of each pair."""
        if self._root is not None:
            return self.sizes[self.main] + len(self._root.T)
        earlier = ([self.main, *self.others[:k]] for k in range(len(self.others)))
        redundant = (
            max(self._components(f, g) for f in fs) for g, fs in zip(self.others, earlier, strict=True)
        )
        return sum(self.sizes) - sum(redundant)

    def _components(self, f: int, g: int) -> int:
        from scipy.sparse.csgraph import connected_components

        # Each level of f joins its levels of g, so a link from one of them to each other is enough.
        size, joined = self.sizes[g], np.empty(self.sizes[f], np.intp)
        joined[self.codes[f]] = self.codes[g]
        for stride in dict.fromkeys((max(len(self.weights) // (30 * size), 1), 1)):  # a few links often do
            ends = joined[self.codes[f][::stride]], self.codes[g][::stride]
            if (count := connected_components(_crossed(*ends, np.ones(len(ends[0])), (size, size)))[0]) == 1:
                break
        return int(count)

    def solve(self, sums: Sequence[Floats], squares: Floats) -> list[Floats]:
        """The table A with D'WD A = `sums`, for k columns whose sums of squares (k,) set the precision."""
        first = sums[self.main] / self.totals[self.main][:, None]
        if not self.others:
            return [first]
        wanted = np.vstack([sums[f] for f in self.others]) - self._from_main(first)
        if (root := self._root) is None:
            rest = self._conjugate_gradients(wanted, squares)
        else:
            rest = root @ (root.T @ wanted)
            rest += root @ (root.T @ (wanted - self._schur_times(rest)))
        return self._table(first, rest)

    def _table(self, first: Floats | float, rest: Floats) -> list[Floats]:
        """The other factors' parts average 0, so that a part of 0 stands for the average level."""
        table = {self.main: first - self._to_main(rest)}
        for f, span in self._spans.items():
            mean = np.average(rest[span], axis=0, weights=self.totals[f])
            table[f], table[self.main] = rest[span] - mean, table[self.main] + mean
        return [table[f] for f in range(len(self.sizes))]

    def _conjugate_gradients(self, wanted: Floats, squares: Floats) -> Floats:
        """Hestenes and Stiefel's, on all columns at once, with the levels' weights as the preconditioner."""
        found, residual = np.zeros_like(wanted), wanted.copy()
        scale = 1 / self._diagonal[:, None]
        direction = residual * scale
        size = np.einsum("lk,lk->k", residual, direction)
        for _ in range(MOST_STEPS):
            if not (is_open := size > _TOLERANCE**2 * squares).any():
                return found
            image = self._schur_times(direction)
            curvature = np.einsum("lk,lk->k", direction, image)
            if not (curvature[is_open] > 0).all():
                break
            step = np.divide(size, curvature, out=np.zeros_like(size), where=is_open)
            found += step * direction
            residual -= step * image
            before, size = size, np.einsum("lk,lk->k", residual, residual * scale)
            direction = (
                residual * scale + np.divide(size, before, out=np.zeros_like(size), where=is_open) * direction
            )
        raise FitlineError(
            "The absorbed effects did not converge, so there are no estimates. The factors are linked by too "
            "few rows, or the weights differ too much. Absorb fewer factors, or coarser ones."
        )

    def null_vector(self) -> list[Floats]:
        """A random table that is 0 on the cells, and so on just the combinations that can be estimated."""
        rng = np.random.default_rng(0)
        drawn = [rng.normal(size=(size, 1)) for size in self.sizes]
        values = sum(part[codes, 0] for part, codes in zip(drawn, self.codes, strict=True))
        sums = [
            sums_by(c, values * self.weights, size)[:, None]
            for c, size in zip(self.codes, self.sizes, strict=True)
        ]
        fitted = self.solve(sums, np.array([self.weights.sum()]))
        return [a - b for a, b in zip(drawn, fitted, strict=True)]

    def directions_beyond(self, factors: Sequence[int], most_cells: float) -> list[Floats] | None:
        """The table of an orthonormal basis for what the rest of D adds to these factors and a constant.

        None if it would be larger than `most_cells`.
        """
        rest, inner = [f for f in range(len(self.sizes)) if f not in factors], self.among(factors)
        width = sum(self.sizes[f] for f in rest)
        if width > _MOST_FACTORED or width * sum(self.sizes) > most_cells:
            return None
        if not rest:
            return [np.zeros((size, 0)) for size in self.sizes]

        def beside_rest(f: int) -> Floats:
            return np.hstack([np.diag(self.totals[f]) if f == g else _dense(self._cross(f, g)) for g in rest])

        totals = np.concatenate([self.totals[f] for f in rest])
        sums = [beside_rest(f) for f in factors] or [totals[None]]
        fitted = inner.solve(sums, totals)
        left = np.vstack([*map(beside_rest, rest)]) - sum(s.T @ a for s, a in zip(sums, fitted, strict=True))
        norms = np.sqrt(totals)
        root = independent_factor(left / norms / norms[:, None], 1e-9)[1] / norms[:, None]
        table = dict(zip(rest, np.split(root, np.cumsum([self.sizes[f] for f in rest])[:-1]), strict=True))
        for f, part in zip(factors or rest[:1], fitted, strict=True):
            table[f] = table.get(f, 0.0) - part @ root
        return [table[f] for f in range(len(self.sizes))]
