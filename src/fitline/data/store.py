"""What every reader gives: named columns in parts that can be read again, not yet judged."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from fitline.data.variable import Variable
from fitline.numerics.arrays import Floats

Column = Floats | pl.Series


@dataclass(frozen=True)
class Cells:
    columns: Mapping[str, Column]
    size: int
    locate: Callable[[int], str] | None = None  # a row's place in its file, such as "line 8"
    notes: Sequence[str] = ()


class Part(Protocol):
    def read(self, names: Sequence[str], numeric: Collection[str]) -> Cells:
        """The `numeric` columns are expected to hold plain numbers, and may come back as floats."""


@dataclass(frozen=True)
class MemoryPart:
    columns: Mapping[str, Column]
    size: int
    locate: Callable[[int], str] | None = None

    def read(self, names: Sequence[str], numeric: Collection[str]) -> Cells:
        return Cells({name: self.columns[name] for name in names}, self.size, self.locate)


@dataclass(frozen=True)
class Store:
    title: str
    names: Sequence[str]
    parts: Callable[[Sequence[str]], Iterable[Part]]
    # What the storage says of a column; None for text, which has to be judged from its cells.
    known: Callable[[str], Variable | None] = lambda name: None
    notes: Sequence[str] = ()
    paths: Sequence[Path] = ()
    row_names: str | None = None  # a column that labels the rows and is no variable
    from_text: bool = False  # every value was typed or printed, so "NA" and "12" mean what they say
    decimal_hint: str | None = "."  # what settles "1.234" and "1,234"; see cell_numbers.decimal_hint
    can_change: bool = False
    worth_caching: bool = False
    delayed_parts: Callable[[Sequence[str]], list[Any]] | None = None  # of a Dask frame
    index: Any = None  # of a pandas frame
    keep_alive: list[object] = field(default_factory=list)


def rows_per_part(width: int) -> int:
    """Independent of the number of cores, so that a result repeats exactly on any machine."""
    return max(8192, min(131072, (1 << 22) // max(width, 1)))


def memory_parts(columns: Mapping[str, Column], size: int, width: int) -> list[Part]:
    step = rows_per_part(width)
    if size <= step:
        return [MemoryPart(columns, size)]
    step = max(step, min(-(-size // 8), 2 * step))  # longer parts cost less, once there are enough of them
    count = -(-size // (2 * step)) * 2  # an even number of equal parts keeps cores equally busy
    edges = [size * k // count for k in range(count + 1)]
    return [
        MemoryPart({name: column[a:b] for name, column in columns.items()}, b - a) for a, b in pairwise(edges)
    ]
