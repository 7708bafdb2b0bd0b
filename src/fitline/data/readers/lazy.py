"""Frames that are computed as they are read: Polars' lazy ones, and Dask's."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from fitline.data.readers.columnar import reading, select
from fitline.data.readers.frames import column_of, known_of, typed_variable, with_categories
from fitline.data.store import MemoryPart, Part, Store, rows_per_part
from fitline.data.variable import Variable
from fitline.results import files


class LazyStore(Store):
    title = "The LazyFrame"
    can_change = True
    worth_caching = False

    def __init__(self, scan: pl.LazyFrame) -> None:
        with reading(self.title):
            self.scan, self.schema, plan = scan, scan.collect_schema(), scan.explain(optimized=False)
        self.names = self.schema.names()
        # A small result is kept whole: after a join or a group_by, a second run may reorder its rows.
        self._small: list[MemoryPart] = []
        for listed in re.findall(r"SCAN ?(.*)", plan):
            # The plan names a scan's file only where there is just one.
            if (path := Path(listed.strip("[]"))).is_file():
                files.protect(path)
            else:
                files.protect_unknown(self.title)

    def known(self, name: str) -> Variable | None:
        return typed_variable(name, self.schema[name])

    def parts(self, names: Sequence[str]) -> Iterator[Part]:
        if kept := [part for part in self._small if part.columns.keys() >= set(names)]:
            yield kept[0]
            return
        step = rows_per_part(len(self.schema))
        with reading(self.title):
            for k, frame in enumerate(_even_batches(select(self.scan, names), step)):
                if k == 0 and frame.height < step:
                    with suppress(pl.exceptions.PolarsError):  # a column that is not in use may be unreadable
                        frame = self.scan.collect()
                    self._small.append(MemoryPart(frame.to_dict(), frame.height))
                yield MemoryPart(frame.to_dict(), frame.height)


def _even_batches(scan: pl.LazyFrame, step: int) -> Iterator[pl.DataFrame]:
    """Cut at the same rows on every pass, whatever sizes the engine delivers."""
    waiting = pl.DataFrame(schema=scan.collect_schema())
    for batch in scan.collect_batches(chunk_size=step):
        waiting = pl.concat([waiting, batch])
        while waiting.height >= step:
            yield waiting.head(step)
            waiting = waiting.slice(step)
    yield waiting


def _partition(frame: Any, names: Sequence[str]) -> Part:
    return MemoryPart({name: column_of(name, frame.iloc[:, j]) for j, name in enumerate(names)}, len(frame))


class DaskStore(Store):
    title = "The Dask frame"
    can_change = is_on_dask = True
    worth_caching = False

    def __init__(self, frame: Any) -> None:
        self.frame, self._original = frame, {str(name): name for name in frame.columns}
        self.names = list(self._original)
        files.protect_unknown(self.title)

    def parts(self, names: Sequence[str]) -> list[Any]:
        import dask

        partitions = self.frame[[self._original[name] for name in names]].to_delayed()
        return [dask.delayed(_partition)(partition, tuple(names)) for partition in partitions]

    def known(self, name: str) -> Variable | None:
        import pandas

        column = self.frame[self._original[name]]
        if hasattr(column.dtype, "categories") and not column.cat.known:
            # These come in the order of the partitions, where pandas would sort them.
            return with_categories(name, sorted(column.cat.as_known().dtype.categories), column.dtype.ordered)
        if column.dtype.kind == "b":
            return typed_variable(name, pl.Boolean)
        if pandas.api.types.is_object_dtype(column.dtype):
            return None
        empty = pandas.Series([], dtype=column.dtype)
        return known_of(name, empty, column_of(name, empty))
