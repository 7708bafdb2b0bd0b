"""A few rows as they were understood, under the numbers that they have in the user's data."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np

from fitline.data.cells.levels import label_of
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.data.variable import Variable
from fitline.engine.fold import count, each
from fitline.results.blocks import Table


def _cell(value: str | float | None, variable: Variable) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value % 1 and variable.kind == "number" and not variable.categorical:
        return f"{value:.8g}"
    return label_of(value, variable)


def _chunks(source: Source, names: Sequence[str]) -> Iterator[Chunk]:
    if not source.extents:
        count(source)
    return each(source, names, lambda chunk: chunk)


def _table(source: Source, names: Sequence[str], places: Iterator[tuple[Chunk, int]]) -> Table:
    variables = source.variables(names)
    body = [
        [
            str(chunk.row_numbers(np.array([k]))[0]),
            *(_cell(chunk.columns[name][k], variable) for name, variable in variables.items()),
        ]
        for chunk, k in places
    ]
    return Table(["Row", *variables], body, 0, has_symbols=False)


def run_of_rows(source: Source, names: Sequence[str], start: int, size: int) -> Table:
    """`start` counts the rows that are kept, from 0."""
    places = ((chunk, k) for chunk in _chunks(source, names) for k in range(chunk.size))
    return _table(source, names, islice(places, start, start + size))


def numbered_rows(source: Source, names: Sequence[str], rows: Collection[int]) -> Table:
    places = (
        (chunk, k)
        for chunk in _chunks(source, names)
        for k in np.flatnonzero(np.isin(chunk.row_numbers(np.arange(chunk.size)), list(rows))).tolist()
    )
    return _table(source, names, islice(places, len(rows)))
