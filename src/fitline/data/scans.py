"""Typed data that is read piece by piece: Parquet and Arrow files, lazy frames and Dask frames."""

import importlib.util
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fitline.data.frames import (
    arrow_categories,
    pandas_categories,
    pandas_column,
    typed_variable,
    with_categories,
)
from fitline.data.store import Cells, MemoryPart, Part, Store, rows_per_part
from fitline.data.variable import Variable
from fitline.errors import FitlineError


def _failed(title: str, error: BaseException) -> FitlineError:
    return FitlineError(
        f"{title} could not be read; it may be damaged or cut short: {str(error).splitlines()[0]}"
    )


def _select(scan: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
    """By position, since pl.col reads a name like ^a$ as a pattern."""
    positions = {name: j for j, name in enumerate(scan.collect_schema().names())}
    return scan.select(pl.nth([positions[name] for name in names]))


@dataclass(frozen=True)
class ScanPart:
    path: Path
    kind: str
    title: str
    start: int = 0
    size: int = 0

    def scan(self) -> pl.LazyFrame:
        return (pl.scan_parquet if self.kind == "parquet" else pl.scan_ipc)(self.path, glob=False)

    def read(self, names: Sequence[str], numeric: Collection[str]) -> Cells:
        try:
            frame = _select(self.scan(), names).slice(self.start, self.size).collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise _failed(self.title, error) from None
        return Cells(frame.to_dict(), frame.height)


def open_columnar(path: Path, kind: str, title: str) -> Store:
    try:
        scan = ScanPart(path, kind, title).scan()
        schema, size = scan.collect_schema(), scan.select(pl.len()).collect().item()
        scales = _pandas_scales(path) if kind == "parquet" else {}
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _failed(title, error) from None
    step = 2 * rows_per_part(len(schema))
    parts = [ScanPart(path, kind, title, start, step) for start in range(0, max(size, 1), step)]

    def known(name: str) -> Variable | None:
        if schema[name] == pl.Categorical and size and importlib.util.find_spec("pyarrow"):
            return _stored_categories(path, kind, name) or typed_variable(name, schema[name])
        if schema[name].is_numeric() and (scale := scales.get(name)):
            return Variable(name, scale=scale, declared=True)
        return typed_variable(name, schema[name])

    index = "__index_level_0__" if "__index_level_0__" in schema else None
    return Store(
        title, schema.names(), lambda names: parts, known, row_names=index, decimal_hint="", can_change=True
    )


def _pandas_scales(path: Path) -> dict[str, str]:
    """Parquet stores a categorical of numbers as plain numbers; only pandas' own metadata tells."""
    columns = json.loads(pl.read_parquet_metadata(path).get("pandas", "{}")).get("columns", [])
    return {
        column["name"]: "ordinal" if column["metadata"]["ordered"] else "nominal"
        for column in columns
        if column["pandas_type"] == "categorical"
    }


def _stored_categories(path: Path, kind: str, name: str) -> Variable | None:
    """The order of an ordered categorical that pandas or R wrote."""
    dataset = importlib.import_module("pyarrow.dataset").dataset(
        path, format="parquet" if kind == "parquet" else "ipc"
    )
    if not getattr(dataset.schema.field(name).type, "ordered", False):
        return None
    return arrow_categories(dataset.head(1, columns=[name]), name)


def lazy_store(scan: pl.LazyFrame) -> Store:
    title = "The LazyFrame"
    try:
        schema = scan.collect_schema()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise _failed(title, error) from None
    # A small result is kept whole: after a join or a group_by, a second run may order its rows differently.
    small: list[MemoryPart] = []

    def parts(names: Sequence[str]) -> Iterator[Part]:
        if kept := [part for part in small if part.columns.keys() >= set(names)]:
            yield kept[0]
            return
        step = rows_per_part(len(schema))
        try:
            for k, frame in enumerate(_even_batches(_select(scan, names), step)):
                if k == 0 and frame.height < step:
                    with suppress(pl.exceptions.PolarsError):  # a column that is not in use may be unreadable
                        frame = scan.collect()
                    small.append(MemoryPart(frame.to_dict(), frame.height))
                yield MemoryPart(frame.to_dict(), frame.height)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise _failed(title, error) from None

    return Store(
        title,
        schema.names(),
        parts,
        lambda name: typed_variable(name, schema[name]),
        decimal_hint="",
        can_change=True,
    )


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
    return MemoryPart({name: pandas_column(frame.iloc[:, j]) for j, name in enumerate(names)}, len(frame))


def dask_store(frame: Any) -> Store:
    import dask
    import pandas

    original = {str(name): name for name in frame.columns}

    def delayed_parts(names: Sequence[str]) -> list[Any]:
        partitions = frame[[original[name] for name in names]].to_delayed()
        return [dask.delayed(_partition)(partition, tuple(names)) for partition in partitions]

    def known(name: str) -> Variable | None:
        column = frame[original[name]]
        if hasattr(column.dtype, "categories"):
            if column.cat.known:
                return pandas_categories(name, column.dtype)
            # These come in the order of the partitions, where pandas would sort them.
            return with_categories(name, sorted(column.cat.as_known().dtype.categories), column.dtype.ordered)
        if column.dtype.kind == "b":
            return typed_variable(name, pl.Boolean)
        empty = pandas.Series([], dtype=column.dtype) if column.dtype.kind != "O" else None
        converted = None if empty is None else pandas_column(empty)
        if isinstance(converted, pl.Series):
            return typed_variable(name, converted.dtype)
        return None if converted is None else Variable(name)

    def parts(names: Sequence[str]) -> Iterator[Part]:
        try:
            yield from (part.compute() for part in delayed_parts(names))
        except (OSError, ValueError) as error:
            raise _failed("The Dask frame", error) from None

    return Store(
        "The Dask frame",
        list(original),
        parts,
        known,
        decimal_hint="",
        can_change=True,
        delayed_parts=delayed_parts,
    )
