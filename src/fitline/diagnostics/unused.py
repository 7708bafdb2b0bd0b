"""The data's other columns, for the rows of a sample. The school, the subject or the year is usually
there."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fitline.data.cells.levels import take
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.data.store import Column
from fitline.diagnostics.structure import MANY_LEVELS
from fitline.engine.fold import fold, joined
from fitline.engine.tree import T
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import columns_of
from fitline.numerics.arrays import Ints

MOST_SCREENED, MOST_READ, MOST_OF_LARGE_DATA = 2000, 200, 8
LARGE_CELLS, _SCREENED_ROWS = 5_000_000, 20_000


def _tried(read: Callable[[], T]) -> T | None:
    """Nobody asked for these columns, so whatever is wrong with one must not stop the checks."""
    with suppress(Exception):
        return read()
    return None


def _promise(cells: Column) -> int:
    """Of being a group or a time: 2 for many names or whole numbers that repeat, 1 for few, or for rising
    values."""
    values = pl.Series("cells", cells).head(_SCREENED_ROWS)
    count = values.n_unique()
    if count <= 2 or count > 0.95 * len(values) or (values.dtype.is_float() and (values % 1 != 0).any()):
        return int(count > 2 and values.is_sorted())
    return 1 + (count >= MANY_LEVELS)


def _worth_reading(sample: Sample, source: Source) -> list[str]:
    fit = sample.fit
    used = {*fit.design.variables, *fit.derivation.behind(columns_of(fit.design.formula.response))[0]}
    used = {source.resolve(name) for name in used if source.has(name)} | {fit.spec.frequencies or ""}
    names = [name for name in source.columns if name not in used and source.key(name) == name][:MOST_SCREENED]
    is_small = min(len(names), MOST_READ) * source.whole.rows <= LARGE_CELLS
    if is_small and len(names) <= MOST_READ:
        return names
    cells = _tried(partial(source.first_cells, names)) or {
        name: own[name] for name in names[:MOST_READ] if (own := _tried(partial(source.first_cells, [name])))
    }
    promise = {name: _tried(partial(_promise, column)) or 0 for name, column in cells.items()}
    likely = sorted(filter(promise.get, promise), key=promise.__getitem__, reverse=True)
    return likely[: MOST_READ if is_small else MOST_OF_LARGE_DATA]


def _pick(rows: Ints, chunk: Chunk) -> list[Chunk]:
    return [chunk.take(np.flatnonzero(np.isin(chunk.row_numbers(np.arange(chunk.size)), rows, kind="table")))]


def _read(sample: Sample, source: Source, names: Sequence[str]) -> Sample:
    source = source.naming_groups(names)
    names = [name for name in names if _tried(partial(source.variable, name))]
    rows, index = np.unique(sample.row, return_inverse=True)
    # With one of the model's columns, so that rows that have moved are noticed.
    wanted = [*names, *list(sample.design.variables)[:1]]
    chunks = fold(source, wanted, partial(_pick, rows), lambda a, b: a + b, as_rows=True) if names else []
    columns = {name: take(joined([chunk.columns[name] for chunk in chunks or []]), index) for name in names}
    selection = replace(sample.selection, columns={**sample.selection.columns, **columns})
    return replace(sample, selection=selection, unused=source.variables(names))


def with_unused(sample: Sample, source: Source) -> Sample:
    if not (names := _worth_reading(sample, source)):
        return sample
    if found := _tried(partial(_read, sample, source, names)):
        return found
    for name in names:  # one has spoilt the pass for all
        if found := _tried(partial(_read, sample, source, [name])):
            sample = replace(found, unused={**sample.unused, **found.unused})
    return sample
