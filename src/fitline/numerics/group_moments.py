"""Means and centred cross-products of many groups at once, and their least-squares solutions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats, Ints, Mask

_LONG_GROUP = 4000  # cells, from which a matrix product for each group beats a sum for each pair of columns
_MOST_LOST = 1e4  # the factor by which cancellation may magnify the rounding of the sums


@dataclass(frozen=True)
class GroupMoments:
    """The group is the last axis. Without centring, the means are 0."""

    n: Ints
    weight: Floats
    means: Floats  # (k, groups)
    products: Floats  # (k, k, groups)

    @classmethod
    def of(
        cls, columns: Sequence[Floats], weights: Floats | None, codes: Ints, count: int, centred: bool
    ) -> "GroupMoments":
        def sums(values: Any) -> Any:
            return np.bincount(codes, values, count)

        n, k = sums(None), len(columns)
        weight = n * 1.0 if weights is None else sums(weights)
        means, products = np.zeros((k, count)), np.zeros((k, k, count))
        if count * _LONG_GROUP <= len(codes) * k:
            for g, block, own in _blocks(columns, weights, codes, n):
                if centred:
                    means[:, g] = (block.sum(axis=1) if own is None else block @ own) / weight[g]
                    block -= means[:, g, None]
                block = block if own is None else block * np.sqrt(own)
                products[..., g] = block @ block.T
            return cls(n, weight, means, products)
        if centred:
            means[:] = [sums(c if weights is None else c * weights) for c in columns] / np.where(n, weight, 1)
            columns = [column - mean.take(codes) for column, mean in zip(columns, means, strict=True)]
        weighted = columns if weights is None else [c * weights for c in columns]
        product = np.empty(len(codes))
        for i, j in combinations_with_replacement(range(k), 2):
            products[i, j] = products[j, i] = sums(np.multiply(weighted[i], columns[j], product))
        return cls(n, weight, means, products)

    def spread(self, places: Ints, count: int) -> "GroupMoments":
        """With its groups at these places among `count`, and the others empty."""
        if len(places) == count and (np.diff(places) > 0).all():
            return self
        wider = [np.zeros((*a.shape[:-1], count), a.dtype) for a in vars(self).values()]
        for wide, values in zip(wider, vars(self).values(), strict=True):
            wide[..., places] = values
        return GroupMoments(*wider)

    def merge(self, other: "GroupMoments") -> "GroupMoments":
        """Chan, Golub and LeVeque's (1979) update."""
        weight, gap = self.weight + other.weight, other.means - self.means
        share = other.weight / np.where(weight > 0, weight, 1)
        products = self.products + other.products + gap * (self.weight * share) * gap[:, None]
        return GroupMoments(self.n + other.n, weight, self.means + gap * share, products)


def _blocks(
    columns: Sequence[Floats], weights: Floats | None, codes: Ints, n: Ints
) -> Iterator[tuple[int, Floats, Floats | None]]:
    """Each group that has rows, with a copy of them (k, n) and their weights."""
    order = np.argsort(codes.astype(np.min_scalar_type(len(n))), kind="stable")  # a radix sort, in few bytes
    ends = np.cumsum(n).tolist()
    for g in np.flatnonzero(n).tolist():
        rows = order[ends[g] - n[g] : ends[g]]
        index = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
        yield g, np.array([column[index] for column in columns]), None if weights is None else weights[index]


def solve_groups(
    moments: GroupMoments, intercept: bool, rounding: float
) -> tuple[Floats, Floats, dict[str, Any], Mask]:
    """Of the last column on the others: estimates and errors (groups, p), statistics, and which to trust."""
    swept, means = moments.products.copy(), moments.means
    p, squares = len(swept) - 1, moments.products.diagonal().T
    with np.errstate(all="ignore"):
        for j in range(p):
            pivot = swept[j, j].copy()
            row = swept[j] / pivot
            swept -= swept[:, j, None].copy() * row
            swept[j] = swept[:, j] = row
            swept[j, j] = -1 / pivot
        beta, inverse, rss = swept[:p, p], -swept[:p, :p], swept[p, p]
        variances, df = inverse.diagonal().T, moments.n - p - intercept
        inflation, spread = variances * squares[:p], np.sqrt(squares / moments.weight)
        # How far each column lies from 0, in SDs: its means carry that many roundings.
        offset = (np.abs(means) / spread).max(axis=0)
        lost = np.maximum(
            inflation.max(axis=0, initial=1.0), (squares[p] + (beta**2 * squares[:p]).sum(axis=0)) / rss
        )
        is_sound = (df > 0) & (rss > 0) & (inflation > 0).all(axis=0) & (squares > 1e-250).all(axis=0)
        is_sound &= (lost < _MOST_LOST) & (np.sqrt(lost) * offset < min(10 * _MOST_LOST, 1e-3 / rounding))
        if intercept:
            at_zero = 1 / moments.weight + np.einsum("ig,ijg,jg->g", means[:p], inverse, means[:p])
            beta = np.vstack([means[p] - (means[:p] * beta).sum(axis=0), beta])
            variances = np.vstack([at_zero, variances])
        statistics = {
            "n": moments.n,
            "df_residual": df,
            "sigma": np.sqrt(rss / df),
            "r_squared": 1 - rss / squares[p],
        }
        return beta.T, np.sqrt(variances * rss / df).T, statistics, is_sound
