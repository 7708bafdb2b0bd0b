"""Exact quantiles, from a summary that merges: the distinct values and how often each occurs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fitline.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Distribution:
    values: Floats
    counts: Ints

    @classmethod
    def of(cls, values: Floats) -> "Distribution":
        return cls(*np.unique(values, return_counts=True))

    def merge(self, other: "Distribution") -> "Distribution":
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")  # which merges two sorted runs in one sweep
        values, counts = values[order], np.concatenate([self.counts, other.counts])[order]
        starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
        return Distribution(values[starts], np.add.reduceat(counts, starts))

    def between(self, low: float, high: float) -> "Distribution":
        inside = (self.values >= low) & (self.values <= high)
        return Distribution(self.values[inside], self.counts[inside])

    def ranked(self, ranks: ArrayLike) -> Floats:
        """The values at these places, from 0, in sorted order."""
        return np.asarray(self.values[np.searchsorted(np.cumsum(self.counts), ranks, "right")])

    def quantiles(self, shares: ArrayLike) -> Floats:
        """As R's default, type 7."""
        return _between_ranks(self.ranked, self.counts.sum(), shares)


def _between_ranks(ranked: Callable[[Ints], Floats], count: int, shares: ArrayLike) -> Floats:
    places = np.asarray(shares) * (count - 1)
    below, above = ranked(np.array([np.floor(places), np.ceil(places)], np.intp))
    return np.asarray(below + (above - below) * (places % 1))


def quantiles_of_sorted(values: Floats, shares: ArrayLike) -> Floats:
    return _between_ranks(values.take, len(values), shares)
