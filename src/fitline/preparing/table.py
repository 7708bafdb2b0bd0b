"""Data as fitline.read returns it, and as a frame again."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from operator import add
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.levels import Levels, count_values, settle_levels
from fitline.data.chunk import Chunk
from fitline.data.options import Value, option
from fitline.data.source import Source
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.engine.fold import each, fold, load
from fitline.errors import FitlineError, quoted
from fitline.formula.nodes import Name
from fitline.results import files
from fitline.results.result import to_pandas


class Data(Source):
    """What fitline.read returns: pass it as `data` to any other function."""

    def __init__(self, source: Source) -> None:
        vars(self).update(vars(source))

    def frames(self, ordinal_codes: bool = False) -> Iterator[pl.DataFrame]:
        names = [*filter(None, [self.store.row_names if self.store.index is None else None]), *self.columns]
        variables = self.variables(names)
        numeric = [name for name, variable in variables.items() if variable.kind in ("number", "date")]
        found = fold(self, numeric, _not_whole, lambda a, b: a | b, as_rows=True) or set()
        for name in (name for name, is_huge in found if is_huge and self._is_stored_whole(self.key(name))):
            raise FitlineError(
                f"{quoted(name)} has whole numbers too long to be held exactly. If they are codes, "
                "store them "
                f"as text, and pass {option('scales', name + '=nominal')}."
            )
        scales = ("nominal",) if ordinal_codes else ("nominal", "ordinal")
        labelled = [
            name for name in numeric if variables[name].value_labels and variables[name].scale in scales
        ]
        counts = fold(self, labelled, _codes, lambda a, b: [*map(add, a, b)], as_rows=True) or ()
        levels = {
            name: settle_levels(own, variables[name])[0] for name, own in zip(labelled, counts, strict=False)
        }
        typed, is_empty = partial(_frame, variables, {name for name, _ in found}, levels), True
        for frame in each(self, names, typed):
            is_empty = False
            yield frame
        if is_empty:
            yield typed(load(self, names))

    def _is_stored_whole(self, key: str | int) -> bool:
        if isinstance(key, int):
            step = self.preparation.steps[key]
            return isinstance(step.definition.node, Name) and all(
                map(self._is_stored_whole, step.inputs.values())
            )
        cells = self.first_cells([key])[key]
        return isinstance(cells, pl.Series) and not cells.cast(pl.String).str.contains(r"\d[.,eE]").any()

    def to_polars(self) -> pl.DataFrame:
        """The table as fitline understood it: the rows kept, with the defined columns, labels and dates."""
        return pl.concat(self.frames())

    def to_pandas(self) -> Any:
        """As to_polars(). Rows that came from a pandas frame keep its index."""
        frame = self.to_polars()
        return to_pandas(frame, index_of(self))

    def save(self, path: files.PathLike) -> None:
        """Write to_polars() to .csv or .parquet, chunk by chunk.

        CSV cannot hold the order of labels, so there an ordinal column has its codes.
        """
        files.write_frames(self.frames(ordinal_codes=str(path).lower().endswith(".csv")), path)


def index_of(source: Source) -> Any:
    """Of a pandas frame's rows that are kept; None for other data. It must follow a pass."""
    if source.store.index is None or not source.preparation.having("condition", "frequency"):
        return source.store.index
    rows = each(source, [], lambda chunk: chunk.row_numbers(np.arange(chunk.size)) - 1)
    return source.store.index[np.concatenate(list(rows))]


def _not_whole(chunk: Chunk) -> set[tuple[str, bool]]:
    """The columns with fractions, and those (True) with values beyond the exact whole numbers."""
    columns = {name: np.asarray(values) for name, values in chunk.columns.items()}
    huge = {(name, True) for name, values in columns.items() if (np.abs(values) >= 2**53).any()}
    return huge | {(name, False) for name, values in columns.items() if (values > np.floor(values)).any()}


def _codes(chunk: Chunk) -> list[Counter[Value]]:
    return list(map(count_values, chunk.columns.values()))


def _frame(
    variables: Mapping[str, Variable], fractional: set[str], levels: Mapping[str, Levels], chunk: Chunk
) -> pl.DataFrame:
    return pl.DataFrame(
        {
            name: _typed(chunk.columns[name], v, name in fractional, levels.get(name))
            for name, v in variables.items()
        }
    )


def _typed(column: Column, variable: Variable, has_fractions: bool, levels: Levels | None) -> pl.Series:
    if isinstance(column, pl.Series):
        return column.cast(pl.Enum(map(str, variable.order))) if variable.order else column
    if levels is not None:
        return pl.Series([*levels.labels, None], dtype=pl.Enum(levels.labels)).gather(levels.code(column))
    values = pl.Series(column.copy(), nan_to_null=True)
    if variable.kind == "date" and has_fractions:
        return (values * 86_400_000_000).round().cast(pl.Int64).cast(pl.Datetime("us"))
    if variable.kind in ("date", "logical"):
        return values.cast(pl.Int32).cast(pl.Date if variable.kind == "date" else pl.Boolean)
    return values if has_fractions else values.cast(pl.Int64)


def beside(source: Source, judged: Iterable[str], others: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Its rows with as many of `others`, however those are cut. Only some columns are judged, so that an
    identifier keeps its zeros. A name that `others` have too gets an underscore."""
    own = {source.resolve(name) for name in judged if source.has(name)}
    held = next(others)
    for frame in Data(source.as_typed(name for name in source.columns if name not in own)).frames():
        while held.height < frame.height:
            held = pl.concat([held, next(others)])
        renamed = frame.rename({name: f"{name}_" for name in held.columns}, strict=False)
        yield renamed.hstack(held.head(frame.height))
        held = held.slice(frame.height)
