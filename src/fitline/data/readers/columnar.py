"""Parquet and Arrow files, read piece by piece."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from fitline.data.content import Content
from fitline.data.readers.frames import arrow_categories, typed_variable
from fitline.data.store import Cells, Part, Store, rows_per_part
from fitline.data.variable import Variable
from fitline.errors import FitlineError


@contextmanager
def reading(title: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise FitlineError(f"{title} could not be read; it may be damaged or cut short: {cause}") from None


def select(scan: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
    """By position, since pl.col reads a name like ^a$ as a pattern."""
    positions = {name: j for j, name in enumerate(scan.collect_schema().names())}
    return scan.select(pl.nth([positions[name] for name in names]))


@dataclass(frozen=True)
class _Slice:
    title: str
    scan: pl.LazyFrame
    start: int
    size: int

    def read(self, names: Sequence[str], numeric: Collection[str] = (), decimal: str = ".") -> Cells:
        with reading(self.title):
            frame = select(self.scan, names).slice(self.start, self.size).collect()
        return Cells(frame.to_dict(), frame.height)


class ColumnarStore(Store):
    """One file, or Parquet files in folders named key=value, where each key is a column too."""

    can_change = True
    worth_caching = False

    def __init__(self, contents: Sequence[Content], kind: str, title: str, partitioned: bool = False) -> None:
        self.title, self.kind, self.is_copy = title, kind, contents[0].path is None or kind == "arrow stream"
        self.files: list[Any] = [content.path or content.read() for content in contents]
        self._parts: list[Part] = []
        with reading(title):
            self.schema = self._scan(self.files, partitioned).collect_schema()
            step = 2 * rows_per_part(len(self.schema))
            for content, file in zip(contents, self.files, strict=True):
                scan = self._scan([file], partitioned, self.schema)
                size = scan.select(pl.len()).collect().item()
                self._parts += [
                    _Slice(content.title, scan, start, step) for start in range(0, max(size, 1), step)
                ]
            self.scales = _pandas_scales(self.files[0]) if kind == "parquet" else {}
        self.names = self.schema.names()
        self.row_names = "__index_level_0__" if "__index_level_0__" in self.schema else None
        if len(contents) > 1:
            self.notes = [f"Read {len(contents):,} files as one table."]

    def _scan(
        self, files: list[Any], partitioned: bool, schema: Mapping[str, Any] | None = None
    ) -> pl.LazyFrame:
        if self.kind == "arrow stream":
            return pl.read_ipc_stream(files[0]).lazy()  # it has no index, so it cannot be read in pieces
        if self.kind == "arrow":
            return pl.scan_ipc(files[0], glob=False)
        keys = None
        if partitioned and schema is not None:
            # Typed by all the folders' names, and not by this file's alone.
            named = (part.partition("=")[0] for part in Path(files[0]).parts if "=" in part)
            keys = {key: schema[key] for key in named if key in schema}
        return pl.scan_parquet(files, glob=False, hive_partitioning=partitioned, hive_schema=keys or None)

    def parts(self, names: Sequence[str]) -> list[Part]:
        return self._parts

    def known(self, name: str) -> Variable | None:
        dtype = self.schema[name]
        if dtype == pl.Categorical and (stored := self._stored_categories(name)):
            return stored
        if dtype.is_numeric() and (scale := self.scales.get(name)):
            return Variable(name, scale=scale, declared=True)
        return typed_variable(name, dtype)

    def _stored_categories(self, name: str) -> Variable | None:
        """Polars drops the order of the levels that pandas or R wrote, so it is taken from PyArrow."""
        import pyarrow
        from pyarrow import ipc, parquet

        found: list[Variable] = []
        for file in self.files:
            source = pyarrow.BufferReader(file) if isinstance(file, bytes) else pyarrow.memory_map(str(file))
            batches: Iterator[Any]
            if self.kind == "parquet":
                reader = parquet.ParquetFile(source)
                batches = (reader.read_row_group(k, [name]) for k in range(reader.num_row_groups))
            elif self.kind == "arrow":
                reader = ipc.open_file(source)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = iter(ipc.open_stream(source))
            for batch in batches:
                # Polars' own categoricals have no order.
                if name not in batch.schema.names or b"_PL_CAT" in b"".join(batch.field(name).metadata or ()):
                    return None
                found += filter(None, [arrow_categories(name, batch.column(name))])
                found[:] = [
                    replace(v, order=tuple(dict.fromkeys(x for u in found for x in u.order)))
                    for v in found[:1]
                ]
        return next(iter(found), None)


def _pandas_scales(file: Any) -> dict[str, str]:
    """Parquet stores a categorical of numbers as plain numbers; only pandas' own metadata tells."""
    try:
        columns = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))["columns"]
        return {
            column["name"]: "ordinal" if (column["metadata"] or {}).get("ordered") else "nominal"
            for column in columns
            if column["pandas_type"] == "categorical"
        }
    except (ValueError, LookupError, TypeError):
        return {}  # other writers leave it out, or write it in their own ways
