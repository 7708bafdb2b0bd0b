"""The cross-tabulation of several factors: the combinations of levels that occur, with their sizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.numerics.group_sums import sums_by

_UNSORTED = 4_000_000  # sorting fewer cells than this would cost more than their repeats do


@dataclass(frozen=True)
class Cells:
    """A combination may be listed more than once."""

    sizes: tuple[int, ...]  # each factor's number of levels
    codes: Sequence[Ints]
    counts: Floats
    weights: Floats | None  # None where they are the counts
    distinct: int = 0  # at least so many of the cells differ

    @classmethod
    def of(cls, sizes: Sequence[int], codes: Sequence[Ints], weights: Floats | None) -> "Cells":
        return cls(tuple(sizes), codes, np.ones(len(codes[0])), weights)._compact()

    @property
    def total_weights(self) -> Floats:
        return self.counts if self.weights is None else self.weights

    def merge(self, other: "Cells") -> "Cells":
        codes = [np.concatenate(pair) for pair in zip(self.codes, other.codes, strict=True)]
        weights = None if self.weights is None else np.concatenate([self.weights, other.total_weights])
        counts = np.concatenate([self.counts, other.counts])
        return Cells(self.sizes, codes, counts, weights, max(self.distinct, other.distinct))._compact()

    def _compact(self) -> "Cells":
        possible, listed = math.prod(self.sizes), len(self.counts)
        if 2 * possible <= listed:
            index = np.ravel_multi_index(tuple(self.codes), self.sizes) if self.sizes[1:] else self.codes[0]
            present = np.flatnonzero(np.bincount(index))
            codes: Sequence[Ints] = np.unravel_index(present, self.sizes)
        elif listed > max(_UNSORTED, 3 * self.distinct):
            index = np.zeros(listed, np.intp)
            for own, size in zip(self.codes, self.sizes, strict=True):
                index = np.unique(index * size + own, return_inverse=True)[1]
            examples = np.empty(index.max() + 1, np.intp)
            examples[index] = np.arange(listed)
            present, codes = np.arange(len(examples)), [own[examples] for own in self.codes]
        else:
            return self
        weights = None if self.weights is None else sums_by(index, self.weights, present[-1] + 1)[present]
        return Cells(
            self.sizes, codes, sums_by(index, self.counts, present[-1] + 1)[present], weights, len(present)
        )

    def level_counts(self, factor: int) -> Floats:
        return sums_by(self.codes[factor], self.counts, self.sizes[factor])

    def without_singletons(self) -> tuple["Cells", list[Mask]]:
        """Rows alone in a level go until none is left. Gives the rest, and the levels that they have."""
        counts = [self.level_counts(factor) for factor in range(len(self.sizes))]
        if not any((own == 1).any() for own in counts):
            return self, [np.ones(size, bool) for size in self.sizes]
        # Where a level has one cell left, the sum of its cells' numbers names that cell.
        numbers = np.arange(len(self.counts))
        sums = [np.zeros(size, np.intp) for size in self.sizes]
        for total, codes in zip(sums, self.codes, strict=True):
            np.add.at(total, codes, numbers)
        is_left, touched = np.ones(len(numbers), bool), [np.arange(size) for size in self.sizes]
        while True:
            lone = [total[at[own[at] == 1]] for total, own, at in zip(sums, counts, touched, strict=True)]
            if not (gone := np.unique(np.concatenate(lone))).size:
                break
            is_left[gone], touched = False, [codes[gone] for codes in self.codes]
            for total, own, at in zip(sums, counts, touched, strict=True):
                np.subtract.at(own, at, 1.0)
                np.subtract.at(total, at, gone)
        kept = [own > 0 for own in counts]
        codes_left = [(np.cumsum(k) - 1)[codes[is_left]] for k, codes in zip(kept, self.codes, strict=True)]
        weights = None if self.weights is None else self.weights[is_left]
        return Cells(tuple(int(k.sum()) for k in kept), codes_left, self.counts[is_left], weights), kept
