"""Which rows of a chunk a model uses: gaps are filled, refused or dropped, and counted."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from fitline.data.cells.grouping import Grouping
from fitline.data.cells.levels import missing, take
from fitline.data.chunk import Chunk
from fitline.data.options import Value
from fitline.data.store import Column
from fitline.errors import RowError, quoted
from fitline.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Selection:
    columns: Mapping[str, Column]
    n: int
    kept: Ints | None = None  # positions in the chunk; None for all
    weights: Floats | None = None
    gaps: Counter[str] = field(default_factory=Counter)
    filled: Counter[str] = field(default_factory=Counter)
    zero_weights: int = 0

    def positions(self) -> Ints:
        return np.arange(self.n) if self.kept is None else self.kept

    def take(self, index: Ints) -> "Selection":
        columns = {name: take(column, index) for name, column in self.columns.items()}
        weights = None if self.weights is None else self.weights[index]
        return Selection(columns, len(index), self.positions()[index], weights)

    def row_of(self, index: int) -> int:
        return int(index if self.kept is None else self.kept[index]) + 1


@dataclass(frozen=True)
class RowRule:
    weights: str | None = None
    fills: Mapping[str, Value] = field(default_factory=dict)
    refuse_gaps: bool = False
    within: tuple[Grouping, ...] = ()  # a row must be in one of the groups of each

    def select(self, chunk: Chunk, trusted: Collection[str] = ()) -> Selection:
        """Columns in `trusted` are not searched: the caller will notice a gap in its sums."""
        columns = dict(chunk.columns)
        gaps: Counter[str] = Counter()
        filled: Counter[str] = Counter()
        dropped, infinite = None, {}
        for name, column in chunk.columns.items():
            is_array = isinstance(column, np.ndarray)
            if name in trusted or (
                np.isfinite(column).all() if isinstance(column, np.ndarray) else not column.has_nulls()
            ):
                continue
            absent = missing(column)
            if is_array and (is_infinite := np.isinf(column)).any():
                infinite[name] = is_infinite
            if not (count := int(absent.sum())):
                continue
            if self.refuse_gaps:
                before = f"Column {quoted(name)} has a missing value at "
                raise RowError(before, int(absent.argmax()) + 1, ', and missing="error" refuses those.')
            if name in self.fills:
                fill, filled[name] = self.fills[name], count
                columns[name] = (
                    np.where(absent, fill, column)
                    if isinstance(column, np.ndarray)
                    else column.fill_null(fill)
                )
            else:
                gaps[name], dropped = count, absent if dropped is None else dropped | absent
        zero_weights = 0
        if self.weights is not None:
            weights = np.asarray(columns[self.weights])
            check_weights(weights, self.weights)
            if (zero := weights == 0).any():
                zero_weights, dropped = int(zero.sum()), zero if dropped is None else dropped | zero
        for grouping in self.within:
            outside = grouping.code(columns) < 0
            dropped = outside if dropped is None else dropped | outside
        for name, is_infinite in infinite.items():
            if (is_infinite := is_infinite if dropped is None else is_infinite & ~dropped).any():
                before = f"Column {quoted(name)} has an infinite value at "
                raise RowError(
                    before, int(is_infinite.argmax()) + 1, ". Correct it, or pass --missing-values inf."
                )
        kept = None if dropped is None else np.flatnonzero(~dropped)
        if kept is not None:
            if trusted:
                return self.select(chunk)
            columns = {name: take(column, kept) for name, column in columns.items()}
            filled = +Counter({name: int(missing(chunk.columns[name])[kept].sum()) for name in filled})
        used = None if self.weights is None else np.asarray(columns[self.weights])
        n = chunk.size if kept is None else len(kept)
        return Selection(columns, n, kept, used, gaps, filled, zero_weights)


def check_weights(weights: Floats, name: str) -> None:
    if (negative := weights < 0).any():
        before = f"The weights in {quoted(name)} must not be negative, but "
        raise RowError(before, int(negative.argmax()) + 1, f" has {weights[negative.argmax()]:g}.")
