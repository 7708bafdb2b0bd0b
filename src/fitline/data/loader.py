"""From a part of the data to a chunk: its cells are converted, and its rows prepared."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fitline.data.cells.convert import Reading, convert
from fitline.data.chunk import Chunk, Extent
from fitline.data.steps import Preparation
from fitline.data.store import Cells, Column, Part
from fitline.numerics.arrays import checksum


@dataclass
class Kept:
    """What a Source remembers of a part between passes."""

    columns: dict[str, Column] = field(default_factory=dict)
    size: int | None = None
    parsed: Cells | None = None  # by the census, and not yet converted


@dataclass(frozen=True)
class Loader:
    """It can be sent to a worker."""

    names: Mapping[str, str | int]  # the stored column or the step behind each name that was asked for
    readings: Mapping[str, Reading]  # by stored column
    decimal: str
    with_checksums: bool
    preparation: Preparation

    def __call__(self, part: Part, kept: Kept | None, before: Extent) -> Chunk:
        kept = kept or Kept()
        wanted = {column: how for column, how in self.readings.items() if column not in kept.columns}
        if wanted or kept.size is None:
            plain = {c for c, how in wanted.items() if how.is_plain and how.decimal == self.decimal}
            cells, kept.parsed = kept.parsed, None
            if cells is None or not all(
                c in cells.columns and (c in plain or isinstance(cells.columns[c], pl.Series)) for c in wanted
            ):
                cells = part.read(list(wanted), plain, self.decimal)
            kept.size = cells.size
            kept.columns.update({column: convert(cells, column, how) for column, how in wanted.items()})
        stored = {column: kept.columns[column] for column in self.readings}
        sums = {name: _checksum(values) for name, values in stored.items()} if self.with_checksums else {}
        columns = (
            stored if self.preparation.steps else {name: stored[str(c)] for name, c in self.names.items()}
        )
        chunk = Chunk(columns, kept.size, before, Extent(kept.size, kept.size), checksums=sums)
        return self.preparation.apply(chunk, self.names) if self.preparation.steps else chunk


def _checksum(column: Column) -> int:
    return checksum(column.view(np.uint64) if isinstance(column, np.ndarray) else column.hash().to_numpy())
