"""What every reader gives: named columns in parts that can be read again, not yet judged."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from fitline.data.variable import Variable
from fitline.numerics.arrays import Floats

Column = Floats | pl.Series
# Like map, given the address of any Dask scheduler too. The engine has the one that uses every core.
Runner = Callable[[Callable[[Any], Any], Iterable[Any], str | None], Iterable[Any]]


def run_here(work: Callable[[Any], Any], items: Iterable[Any], scheduler: str | None) -> Iterable[Any]:
    return map(work, items)


@dataclass(frozen=True)
class Cells:
    columns: Mapping[str, Column]
    size: int
    locate: Callable[[int], str] | None = None  # a row's place in its file, such as "line 8"


class Part(Protocol):
    def read(self, names: Sequence[str], numeric: Collection[str] = (), decimal: str = ".") -> Cells:
        """A `numeric` column may come back as floats, if it holds plain numbers with this decimal mark."""


@dataclass(frozen=True)
class MemoryPart:
    columns: Mapping[str, Column]
    size: int

    def read(self, names: Sequence[str], numeric: Collection[str] = (), decimal: str = ".") -> Cells:
        return Cells({name: self.columns[name] for name in names}, self.size)


@dataclass(frozen=True)
class Spelling:
    """What a file as a whole shows of how its values are written."""

    typed: bool = False  # every value was typed or printed, so "NA" and "12" mean what they say
    decimal_hint: str | None = ""  # what settles "1.234" and "1,234"; see numbers.decimal_hint
    letter_flags: bool = False  # a letter after a number is a flag, as in Eurostat's tables, and no unit


class Store:
    """The defaults suit typed data that lies in memory."""

    title = "The data"
    names: Sequence[str]
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()  # the notes that may explain why a column is not found
    paths: Sequence[Path] = ()
    row_names: str | None = None  # a column that labels the rows and is no variable
    spelling = Spelling()
    can_change = False  # between passes, unseen by the files' sizes and times
    is_borrowed = False  # its memory is the user's, who can change it
    is_copy = False  # it lies in a temporary file, out of a cluster's reach
    is_on_dask = False  # its parts are Dask's delayed objects
    worth_caching = True
    index: Any = None  # of a pandas frame

    def parts(self, names: Sequence[str]) -> Iterable[Part]:
        raise NotImplementedError

    def known(self, name: str) -> Variable | None:
        """What the storage says of a column; None for text, which has to be judged from its cells."""
        return None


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
