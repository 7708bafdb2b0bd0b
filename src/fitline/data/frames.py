"""Data that is already in memory: Polars, pandas and PyArrow frames, and dicts of sequences."""

import datetime
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from fitline.data.layout import ROW_NAMES
from fitline.data.store import Column, Part, Store, memory_parts
from fitline.data.variable import LOGICAL_LABELS, SINGLE_ROUNDING, Variable, unique_names
from fitline.errors import FitlineError, listing, quoted

_COPIED_ROWS = 100_000  # a copy of a small array is cheaper than noticing that it has changed


def typed_variable(name: str, dtype: Any) -> Variable | None:
    """What a Polars type says; None for strings."""
    if dtype.is_numeric() or dtype == pl.Null:
        single = dtype.is_float() and dtype != pl.Float64
        return Variable(name, rounding=SINGLE_ROUNDING) if single else Variable(name)
    if dtype == pl.String:
        return None
    if dtype == pl.Boolean:
        return Variable(name, "logical", "nominal", value_labels=LOGICAL_LABELS)
    if isinstance(dtype, pl.Enum):
        return with_categories(name, dtype.categories.to_list(), ordered=True)
    if dtype == pl.Categorical:
        return Variable(name, "text", "nominal", declared=True)
    if dtype in (pl.Duration, pl.Time):
        return Variable(name, notes=(f"{quoted(name)} counts in days.",))
    if dtype.is_temporal():
        return Variable(name, "date")
    raise FitlineError(f"Column {quoted(name)} holds {dtype} values, not numbers, dates or text.")


def with_categories(name: str, categories: Sequence[Any], ordered: bool) -> Variable:
    scale = "ordinal" if ordered else "nominal"
    if categories and all(isinstance(c, numbers.Real) and not isinstance(c, bool) for c in categories):
        return Variable(name, "number", scale, True, tuple(map(float, categories)))
    order = dict.fromkeys(filter(None, (str(category).strip() for category in categories)))
    return Variable(name, "text", scale, True, tuple(order))


def _store(
    names: Sequence[str],
    size: int,
    load: Callable[[str], Column],
    known: Callable[[str], Variable | None] | None = None,
) -> Store:
    """Columns are converted on first use, so that those not in use cost nothing and cannot fail."""

    @cache
    def column(name: str) -> Column:
        try:
            return load(name)
        except OverflowError:
            raise FitlineError(f"Column {quoted(name)} has a number too large for a float.") from None

    def by_type(name: str) -> Variable | None:
        found = column(name)
        return Variable(name) if isinstance(found, np.ndarray) else typed_variable(name, found.dtype)

    def parts(wanted: Sequence[str]) -> list[Part]:
        return memory_parts({name: column(name) for name in wanted}, size, len(names))

    return Store(
        "The data", names, parts, lambda name: (known and known(name)) or by_type(name), decimal_hint=""
    )


def polars_store(frame: pl.DataFrame) -> Store:
    frame = frame.clone()

    def load(name: str) -> Column:
        series = frame.get_column(name)
        shares_memory = series.dtype == pl.Float64 and not series.has_nulls() and series.n_chunks() == 1
        return series.to_numpy() if shares_memory else series

    return replace(_store(frame.columns, frame.height, load), worth_caching=True)


def arrow_categories(table: Any, name: str) -> Variable | None:
    """Polars drops the order of an Arrow dictionary, so it is taken from PyArrow."""
    column = table.column(name)
    if not hasattr(column.type, "ordered") or not column.num_chunks:
        return None
    return with_categories(
        name, column.unify_dictionaries().chunk(0).dictionary.to_pylist(), column.type.ordered
    )


def arrow_store(table: Any) -> Store:
    names = unique_names(table.column_names)
    table = table.rename_columns(names)
    return _store(
        names,
        table.num_rows,
        lambda name: pl.Series(table.column(name)),
        lambda name: arrow_categories(table, name),
    )


def pandas_column(series: Any) -> Column:
    dtype = series.dtype
    if hasattr(dtype, "categories"):
        numeric = with_categories("", list(dtype.categories), False).kind == "number"
        values = pl.Series(
            [float(c) if numeric else str(c) for c in dtype.categories] + [None],
            dtype=pl.Float64 if numeric else pl.String,
        )
        return values.gather(series.cat.codes.to_numpy().astype(np.int64) % len(values))
    if getattr(dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    if isinstance(series.dtype, np.dtype):
        return array_column(str(series.name), series.to_numpy())
    if dtype.kind in "iuf":
        return array_column(
            str(series.name),
            series.to_numpy(
                dtype=np.float32 if "32" in dtype.name and dtype.kind == "f" else float, na_value=np.nan
            ),
        )
    if getattr(dtype, "storage", "") == "pyarrow":
        return pl.Series(series)
    return array_column(str(series.name), series.to_numpy(dtype=object))


def pandas_categories(name: str, dtype: Any) -> Variable | None:
    return (
        with_categories(name, list(dtype.categories), dtype.ordered) if hasattr(dtype, "categories") else None
    )


def pandas_store(frame: Any) -> Store:
    frame = frame.copy(deep=False)
    frame.columns = names = unique_names([str(name) for name in frame.columns])
    labelled = frame.index.dtype.kind == "O" and frame.index.nlevels == 1 and ROW_NAMES not in names

    def load(name: str) -> Column:
        return (
            pl.Series(frame.index.astype(str).tolist())
            if name == ROW_NAMES and labelled
            else pandas_column(frame[name])
        )

    def known(name: str) -> Variable | None:
        return None if name == ROW_NAMES else pandas_categories(name, frame[name].dtype)

    store = _store([ROW_NAMES] * labelled + names, len(frame), load, known)
    return replace(
        store,
        index=frame.index,
        row_names=ROW_NAMES if labelled else None,
        can_change=len(frame) > _COPIED_ROWS,
    )


def array_column(name: str, values: Any) -> Column:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan) if values.dtype.kind in "iuf" else values.tolist()
    if not isinstance(values, np.ndarray):
        plain = all(type(value) in (int, float) for value in values)
        values = np.array(values, float) if plain else np.fromiter(values, object, len(values))
    if values.ndim != 1 or values.dtype.kind in "cV":
        raise FitlineError(f"Column {quoted(name)} must be one sequence of real numbers, dates or text.")
    if values.dtype == np.float64:
        return np.asarray(values.copy() if len(values) <= _COPIED_ROWS else values)
    if values.dtype.kind in "mM":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind in "iubU" or values.dtype == np.float32:
        return pl.Series(values.astype(values.dtype.newbyteorder("=")))
    return _objects(name, values.astype(str).tolist() if values.dtype.kind == "S" else values.tolist())


def _objects(name: str, values: list[Any]) -> Column:
    values = [
        None
        if type(v).__name__ in ("NAType", "NaTType") or (isinstance(v, float | np.floating) and v != v)
        else v
        for v in values
    ]
    kinds = {type(value) for value in values if value is not None}

    def all_are(*bases: type) -> bool:
        return all(issubclass(kind, bases) for kind in kinds)

    if kinds and all_are(bool, np.bool_):
        return pl.Series([None if value is None else bool(value) for value in values], dtype=pl.Boolean)
    if all_are(numbers.Real, Decimal, np.bool_):
        return np.array([np.nan if value is None else float(value) for value in values])
    if all_are(datetime.timedelta):
        return pl.Series(values)
    if any(issubclass(kind, list | tuple | dict | set | np.ndarray | complex) for kind in kinds):
        raise FitlineError(f"Column {quoted(name)} must be one sequence of real numbers, dates or text.")
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def mapping_store(data: Mapping[Any, Any]) -> Store:
    """A single value stands for a whole column of it."""
    names = unique_names([str(key) for key in data])
    given: dict[str, Any] = {
        name: v[()] if isinstance(v, np.ndarray) and not v.ndim else v
        for name, v in zip(names, data.values(), strict=True)
    }
    single = {
        name: isinstance(values, str) or not hasattr(values, "__len__") for name, values in given.items()
    }
    for name, values in given.items():
        if isinstance(values, Mapping | set) or hasattr(values, "__next__"):
            raise FitlineError(
                f"Column {quoted(name)} must be a list or an array, not a {type(values).__name__}."
            )
    lengths = {name: len(values) for name, values in given.items() if not single[name]}
    if len(set(lengths.values())) > 1:
        raise FitlineError(
            f"The columns differ in length: {listing(f'{quoted(a)} has {n}' for a, n in lengths.items())}."
        )
    indexes = [values.index for values in given.values() if hasattr(values, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise FitlineError(
            "These pandas Series have different indexes. Put them in one DataFrame to align them."
        )
    size = max(lengths.values(), default=1)

    def load(name: str) -> Column:
        values = [given[name]] * size if single[name] else given[name]
        if isinstance(values, pl.Series):
            return values
        if hasattr(values, "iloc"):
            return pandas_column(values)
        if hasattr(values, "to_pylist"):
            return pl.Series(values)
        return array_column(name, values)

    def known(name: str) -> Variable | None:
        return (
            pandas_categories(name, getattr(given[name], "dtype", None))
            if not isinstance(given[name], pl.Series)
            else None
        )

    return replace(_store(names, size, load, known), can_change=size > _COPIED_ROWS)
