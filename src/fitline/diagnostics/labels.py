"""Rows by the names that their table gives them."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import polars as pl

from fitline.data.source import Chunk, Source
from fitline.engine.fold import first, load
from fitline.errors import FitlineError, listing
from fitline.regression.fit import Fit

NAMED = 5


def _is_label(name: str, chunk: Chunk) -> bool:
    column = pl.Series(chunk.columns[name])
    return column.drop_nulls().n_unique() >= 0.95 * len(column)


def _label_column(source: Source, in_model: Collection[str]) -> str | None:
    """Row names, or a text column among the first few whose values are all different."""
    for name in source.store.names[:3]:
        try:
            if (
                name not in in_model
                and source.variable(name).kind == "text"
                and first(source, [name], partial(_is_label, name))
            ):
                return name
        except FitlineError:
            continue  # a column that is not in the model need not be readable
    return None


def row_labels(fit: Fit, source: Source, rows: Sequence[int]) -> dict[int, str]:
    if not rows or (name := _label_column(source, fit.design.formula.columns)) is None:
        return {}
    wanted = np.unique(rows)

    def pick(chunk: Chunk) -> Chunk:
        here = wanted[(wanted > chunk.first_row) & (wanted <= chunk.first_row + chunk.size)]
        return Chunk({name: chunk.columns[name][here - chunk.first_row - 1]}, len(here))

    try:
        # With one of the model's columns, so that rows that have moved are noticed.
        found = load(source, list(dict.fromkeys([name, *list(fit.design.variables)[:1]])), pick).columns[name]
    except FitlineError:
        return {}
    return {
        row: text[:40] for row, text in zip(wanted.tolist(), found, strict=True) if text and text != str(row)
    }


def name_rows(fit: Fit, source: Source, rows: np.ndarray) -> str:
    """'row 6 (Maine)', or 'rows 6, 9 and 12': the first few of `rows`."""
    shown = sorted(rows[:NAMED].tolist())
    labels = row_labels(fit, source, shown)
    names = [f"{row} ({labels[row]})" if row in labels else str(row) for row in shown]
    more = [f"{len(rows) - NAMED:,} more"] * (len(rows) > NAMED)
    return f"row{'s' * (len(rows) > 1)} {listing(names + more)}"
