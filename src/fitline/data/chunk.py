"""Some rows of the data, and where they came from.

Analyses count cases: a row that is filtered out makes none; one with a frequency, that many.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from operator import add
from typing import NamedTuple, TypeVar

import numpy as np

from fitline.data.cells.levels import take
from fitline.data.store import Column
from fitline.errors import RowError
from fitline.numerics.arrays import Ints

T = TypeVar("T")


class Extent(NamedTuple):
    """Of a part, or of several."""

    rows: int = 0
    cases: int = 0
    excluded: int = 0  # cases that were filtered out
    uncounted: int = 0  # rows whose frequency is missing

    def plus(self, other: "Extent") -> "Extent":
        return Extent._make(map(add, self, other))


NOTHING = Extent()


@dataclass(frozen=True)
class Chunk:
    """Floats with NaN for missing, or string Series with nulls, by the names they were asked for."""

    columns: Mapping[str, Column]
    size: int
    before: Extent = NOTHING  # the earlier parts; known from the second pass on
    extent: Extent = NOTHING  # of the part that it was read from
    origin: Ints | None = None  # each row's place in that part, where some were left out
    counts: Ints | None = None  # each row's frequency
    checksums: Mapping[str, int] = field(default_factory=dict)

    def row_numbers(self, index: Ints) -> Ints:
        """In the user's data, from 1."""
        return (index if self.origin is None else self.origin[index]) + (self.before.rows + 1)

    def take(self, index: Ints) -> "Chunk":
        """These rows, each counted once."""
        columns = {name: take(column, index) for name, column in self.columns.items()}
        origin = index if self.origin is None else self.origin[index]
        return replace(self, columns=columns, size=len(index), origin=origin, counts=None)

    def holding(self, wanted: Ints | None = None) -> tuple[Ints, Ints]:
        """Which of the sorted cases `wanted`, by default all, are here; and the row that holds each."""
        first, count = self.before.cases, self.extent.cases
        if wanted is None:
            here = np.arange(count)
        else:
            here = wanted[slice(*np.searchsorted(wanted, [first, first + count]))] - first
        rows = here if self.counts is None else np.searchsorted(np.cumsum(self.counts), here, "right")
        return here + first, rows

    def passed_to(self, work: Callable[["Chunk"], T]) -> T:
        """work(self), with a faulty row reported by its place in the part."""
        try:
            return work(self)
        except RowError as error:
            raise error if self.origin is None else error.among(self.origin) from None
