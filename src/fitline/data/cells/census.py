"""The different cells of a whole column, in a summary that merges, so that size changes no verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.data.cells.levels import distinct_counts
from fitline.data.cells.numbers import DITTO, MISSING_NUMBER, plain_numbers
from fitline.data.store import Column
from fitline.numerics.arrays import Floats

MOST_CELLS = 5000
_EXAMPLES = 50  # of plain numbers, and of the cells of one shape


@dataclass(frozen=True)
class Census:
    """Plain numbers are only counted. Past MOST_CELLS, other cells are known by examples of each shape."""

    cells: pl.Series  # as they stand, in the order that they first come
    counts: pl.Series
    is_complete: bool = True
    plain_count: int = 0
    plain: tuple[float, ...] = ()  # some of them, the largest first

    def merge(self, other: "Census") -> "Census":
        cells, counts = self.cells, self.counts
        if len(other.cells):
            both = pl.DataFrame(
                {"cell": pl.concat([cells, other.cells]), "count": pl.concat([counts, other.counts])}
            )
            cells, counts = both.group_by("cell", maintain_order=True).sum().get_columns()
        return _thinned(
            cells,
            counts,
            self.is_complete and other.is_complete,
            self.plain_count + other.plain_count,
            _examples(np.array([*self.plain, *other.plain])),
        )


_NO_CELLS, _NO_COUNTS = pl.Series("cell", dtype=pl.String), pl.Series("count", dtype=pl.Int64)


def take_census(column: Column, decimal: str | None) -> Census:
    """With a `decimal` mark, cells that are plain numbers under it are set apart first."""
    numbers: Floats = column if isinstance(column, np.ndarray) else np.empty(0)
    cells, counts = _NO_CELLS, _NO_COUNTS
    if isinstance(column, pl.Series):
        text = column if column.dtype == pl.String else column.cast(pl.String)
        text = text.drop_nulls() if text.has_nulls() else text
        if decimal and plain_numbers(text.head(_EXAMPLES), decimal).count():
            values = plain_numbers(text, decimal).fill_nan(None)
            numbers, text = values.to_numpy(), text.filter(values.is_null())
        cells, counts = distinct_counts(text)
    gaps = np.isnan(numbers)
    numbers = numbers[~gaps] if gaps.any() else numbers
    return _thinned(cells, counts, True, len(numbers), _examples(numbers))


def _examples(numbers: Floats) -> tuple[float, ...]:
    if not len(numbers):
        return ()
    largest = max(float(numbers.min()), float(numbers.max()), key=abs)
    return tuple(dict.fromkeys([largest, *numbers[: 10 * _EXAMPLES].tolist()]))[:_EXAMPLES]


def _thinned(
    cells: pl.Series, counts: pl.Series, is_complete: bool, plain_count: int, plain: Sequence[float]
) -> Census:
    if len(cells) > MOST_CELLS:
        cell, count = pl.col("cell"), pl.col("count")
        # A shape keeps the first digit of each run, and what tells a date's day from its month.
        day = cell.str.extract(r"^(?:[0-9]{4}-)?([0-9]{1,2}[-/.][0-9]{1,2})(?:[-/.][0-9]|[ T]|$)").fill_null(
            ""
        )
        shape = day + cell.str.replace_all(r"\B[0-9]", "0")
        place = pl.int_range(pl.len()).over("shape")
        frame = (
            pl.DataFrame({"cell": cells, "count": counts})
            .with_columns(shape=shape)
            .with_columns(place=place)
            .with_columns(
                count
                + count.filter(pl.col("place") >= _EXAMPLES).sum().over("shape") * (pl.col("place") == 0)
            )
            .filter(pl.col("place") < _EXAMPLES)
        )
        matters = (
            cell.str.strip_chars().str.contains(MISSING_NUMBER) | cell.is_in(DITTO) | day.is_first_distinct()
        )
        kept = pl.col("place").rank("ordinal") <= MOST_CELLS
        cells, counts = frame.filter(kept | matters).select("cell", "count").get_columns()
        is_complete = False
    return Census(cells, counts, is_complete, plain_count, tuple(plain))
