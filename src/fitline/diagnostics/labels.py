"""Rows by the names that their table gives them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import load
from fitline.errors import FitlineError, listing
from fitline.fitting.fit import Fit

NAMED, _JUDGED = 5, 10_000
RowLabels = Callable[[Sequence[int]], Mapping[int, str]]


def _label_column(source: Source, in_model: Collection[str]) -> str | None:
    """Row names, or a text column among the first few whose values are all different."""
    for name in source.store.names[:3]:
        with suppress(FitlineError):  # a column that is not in the model need not be readable
            cells = None if name in in_model or source.key(name) != name else source.first_cells([name])[name]
            if isinstance(cells, pl.Series) and cells.dtype in (pl.String, pl.Categorical):
                cells = cells.head(_JUDGED).cast(pl.String)
                is_distinct = cells.drop_nulls().n_unique() >= 0.95 * len(cells)
                if is_distinct and cells.str.contains(r"\pL").any() and source.variable(name).kind == "text":
                    return name
    return None


def row_labels(fit: Fit, source: Source, rows: Sequence[int]) -> dict[int, str]:
    if not rows or (name := _label_column(source, fit.design.formula.columns)) is None:
        return {}
    wanted = np.unique(rows)

    def pick(chunk: Chunk) -> Chunk:
        here = np.flatnonzero(np.isin(chunk.row_numbers(np.arange(chunk.size)), wanted, kind="table"))
        return chunk.take(here)

    try:
        # With one of the model's columns, so that rows that have moved are noticed.
        found = load(source, list(dict.fromkeys([name, *list(fit.design.variables)[:1]])), pick).columns[name]
    except FitlineError:
        return {}
    return {
        row: text[:40] for row, text in zip(wanted.tolist(), found, strict=True) if text and text != str(row)
    }


def name_rows(labels: RowLabels, rows: np.ndarray) -> str:
    """'row 6 (Maine)', or 'rows 6, 9 and 12': the first few of `rows`."""
    rows = rows[np.sort(np.unique(rows, return_index=True)[1])]  # a row with a frequency comes several times
    shown = sorted(rows[:NAMED].tolist())
    known = labels(shown)
    names = [f"{row} ({known[row]})" if row in known else str(row) for row in shown]
    more = [f"{len(rows) - NAMED:,} more"] if len(rows) > NAMED else []
    return f"{'rows' if len(rows) > 1 else 'row'} {listing(names + more)}"
