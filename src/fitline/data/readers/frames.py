"""Data that is already in memory: Polars, pandas and PyArrow frames, and dicts of sequences."""

import datetime
import numbers
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.dates import time_note
from fitline.data.store import Column, Part, Store, memory_parts
from fitline.data.variable import LOGICAL_LABELS, ROW_NAMES, SINGLE_ROUNDING, Variable, unique_names
from fitline.errors import FitlineError, listing, quoted

_COPIED_ROWS, _COPIED_CELLS = 100_000, 4_000_000  # a small copy is cheaper than noticing a change


class FrameStore(Store):
    """Columns are converted on first use, so that those not in use cost nothing and cannot fail."""

    def __init__(
        self,
        names: Sequence[str],
        columns: Sequence[Any],
        size: int,
        variables: Mapping[str, Variable] | None = None,
    ) -> None:
        self.names, self.size = unique_names(names), size
        self.is_borrowed = size > _COPIED_ROWS or size * len(names) > _COPIED_CELLS
        self._given = dict(zip(self.names, columns, strict=True))
        self._variables: dict[str, Variable | None] = dict(variables or {})
        self._columns: dict[str, Column] = {}

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            try:
                column = column_of(name, self._given[name])
            except OverflowError:
                raise FitlineError(f"Column {quoted(name)} has a number too large for a float.") from None
            self._columns[name] = (
                column.copy() if isinstance(column, np.ndarray) and not self.is_borrowed else column
            )
        return self._columns[name]

    def parts(self, names: Sequence[str]) -> list[Part]:
        return memory_parts({name: self._column(name) for name in names}, self.size, len(self.names))

    def known(self, name: str) -> Variable | None:
        if name not in self._variables:
            self._variables[name] = known_of(name, self._given[name], self._column(name))
        return self._variables[name]


def column_of(name: str, values: Any) -> Column:
    if not isinstance(values, pl.Series) and hasattr(values, "to_pylist"):
        values = pl.Series(values)
    if isinstance(values, pl.Series):
        return values.to_numpy() if values.dtype == pl.Float64 and not values.has_nulls() else values
    return _pandas_column(name, values) if hasattr(values, "iloc") else _array_column(name, values)


def known_of(name: str, given: Any, column: Column) -> Variable | None:
    """What the types of a column, as it was given and as it is held, say of it."""
    if isinstance(given, pl.Series):  # which is slow to deny an attribute
        return typed_variable(name, given.dtype)
    if hasattr(given, "to_pylist") and (variable := arrow_categories(name, given)):
        return variable
    if hasattr(given, "iloc") and hasattr(given.dtype, "categories"):
        return with_categories(name, list(given.dtype.categories), given.dtype.ordered)
    return Variable(name) if isinstance(column, np.ndarray) else typed_variable(name, column.dtype)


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
        return Variable(name, notes=(time_note(quoted(name)),))
    if dtype.is_temporal():
        return Variable(name, "date")
    raise FitlineError(f"Column {quoted(name)} holds {dtype} values, not numbers, dates or text.")


def with_categories(name: str, categories: Sequence[Any], ordered: bool) -> Variable:
    scale = "ordinal" if ordered else "nominal"
    if categories and all(isinstance(c, numbers.Real) and not isinstance(c, bool) for c in categories):
        return Variable(name, "number", scale, True, tuple(map(float, categories)))
    order = dict.fromkeys(filter(None, (str(category).strip() for category in categories)))
    return Variable(name, "text", scale, True, tuple(order))


def arrow_categories(name: str, column: Any) -> Variable | None:
    """Polars drops the order of an Arrow dictionary, so it is taken from PyArrow."""
    if not hasattr(column.type, "ordered"):
        return None
    levels = (
        level for chunk in getattr(column, "chunks", [column]) for level in chunk.dictionary.to_pylist()
    )
    return with_categories(
        name, [level for level in dict.fromkeys(levels) if level is not None], column.type.ordered
    )


def polars_store(frame: pl.DataFrame, variables: Mapping[str, Variable] | None = None) -> Store:
    return FrameStore(frame.columns, frame.clone().get_columns(), frame.height, variables)


def _pandas_column(name: str, series: Any) -> Column:
    dtype = series.dtype
    if hasattr(dtype, "categories"):
        numeric = with_categories("", list(dtype.categories), False).kind == "number"
        values = pl.Series(
            [float(c) if numeric else str(c) for c in dtype.categories] + [None],
            dtype=pl.Float64 if numeric else pl.String,
        )
        return values.gather(series.cat.codes.to_numpy().astype(np.int64) % len(values))
    if dtype.name.startswith("period"):
        series = series.dt.start_time
    if getattr(dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    if isinstance(series.dtype, np.dtype):
        return _array_column(name, series.to_numpy())
    if dtype.kind in "iuf":
        single = "32" in dtype.name and dtype.kind == "f"
        return _array_column(name, series.to_numpy(dtype=np.float32 if single else float, na_value=np.nan))
    if getattr(dtype, "storage", "") == "pyarrow":
        return pl.Series(series)
    return _array_column(name, series.to_numpy(dtype=object))


def pandas_store(frame: Any) -> Store:
    frame = frame.copy(deep=False)
    names, columns = [str(name) for name in frame.columns], [column for _, column in frame.items()]
    is_labelled = frame.index.dtype.kind == "O" and frame.index.nlevels == 1 and ROW_NAMES not in names
    if is_labelled:
        names, columns = [ROW_NAMES, *names], [frame.index.to_series(), *columns]
    store = FrameStore(names, columns, len(frame))
    store.index, store.row_names = frame.index, ROW_NAMES if is_labelled else None
    return store


def _array_column(name: str, values: Any) -> Column:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan) if values.dtype.kind in "iuf" else values.tolist()
    if not isinstance(values, np.ndarray):
        plain = all(type(value) in (int, float) for value in values)
        values = np.array(values, float) if plain else np.fromiter(values, object, len(values))
    if values.ndim != 1 or values.dtype.kind in "cV":
        raise FitlineError(f"Column {quoted(name)} must be one sequence of real numbers, dates or text.")
    if values.dtype == np.float64:
        return np.asarray(values)
    if values.dtype.kind in "mM":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind in "iubU" or values.dtype == np.float32:
        return pl.Series(values.astype(values.dtype.newbyteorder("=")))
    return _objects(name, values.astype(str).tolist() if values.dtype.kind == "S" else values.tolist())


def _objects(name: str, values: list[Any]) -> Column:
    values = [
        None
        if type(v).__name__ in ("NAType", "NaTType", "MaskedConstant")
        or (isinstance(v, float | np.floating) and v != v)
        else v
        for v in values
    ]
    values = [getattr(value, "start_time", value) for value in values]  # of a pandas Period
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
    return FrameStore(names, [[given[name]] * size if single[name] else given[name] for name in names], size)


def columns_of_matrix(X: Any) -> dict[str, Any]:
    """A frame's by their names; else x1, x2, ..., or x where X has one dimension."""
    if hasattr(X, "columns"):
        columns = {str(name): X[name] for name in X.columns}
    elif hasattr(X, "iloc"):
        columns = {"x": X}  # with its index, which must be that of y
    else:
        try:
            matrix = X if isinstance(X, np.ndarray) else np.ma.asarray(X)
        except ValueError:
            raise FitlineError("The rows of X differ in length.") from None
        if matrix.ndim not in (1, 2):
            raise FitlineError(f"X must have one or two dimensions, not {matrix.ndim}.")
        matrix = np.asarray(matrix) if isinstance(matrix, np.matrix) else matrix
        columns = (
            {"x": matrix} if matrix.ndim == 1 else {f"x{j}": column for j, column in enumerate(matrix.T, 1)}
        )
    return columns
