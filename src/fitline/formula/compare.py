"""Comparing a column with values as they are typed: levels, labels and dates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.levels import level_key, missing
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.errors import FitlineError, quoted, suggestion
from fitline.numerics.arrays import Floats, Mask
from fitline.results.numbers import exact


def _key(variable: Variable) -> Callable[[str], str]:
    """Spellings of a level are equal, unless the declared levels keep them apart."""
    is_distinct = len({level_key(str(level)) for level in variable.order}) == len(variable.order)
    return level_key if is_distinct else str


def as_text(value: str | float) -> str:
    return value if isinstance(value, str) else exact(value)


def code_of(value: str | float, variable: Variable) -> float:
    """For a column that holds no text."""
    if variable.kind == "date" and not isinstance(value, str):
        raise FitlineError(f'{quoted(variable.name)} holds dates: compare it with one, as in "2024-01-31".')
    if (code := variable.code_of(value)) is None:
        labels = [label for _, label in variable.value_labels]
        advice = f" {suggestion(str(value), labels, 'labels')}" if labels else ""
        raise FitlineError(f"{quoted(variable.name)} has no value {quoted(value)} to compare with.{advice}")
    # A number stored in single precision is not the double that was typed.
    return float(np.float32(code)) if variable.rounding > 1e-8 else code


def is_among(column: Column, variable: Variable, values: Sequence[str | float]) -> Mask:
    known = [value for value in values if value == value]
    if not getattr(column, "shape", ()):
        raise FitlineError("The left side of %in% must name a column.")
    if isinstance(column, np.ndarray):
        found = np.isin(column, [code_of(value, variable) for value in known])
    else:
        key = _key(variable)
        wanted = {key(as_text(value)) for value in known}
        spellings = [text for text in column.unique().drop_nulls() if key(text) in wanted]
        found = column.is_in(spellings).fill_null(False).to_numpy()
    return found | missing(column) if len(known) < len(values) else found


def keys(text: pl.Series, variable: Variable) -> pl.Series:
    key = _key(variable)
    return text.replace({value: key(value) for value in text.drop_nulls().unique()})


def ranks(text: Any, variable: Variable, sign: str) -> Floats:
    found = keys(pl.Series([text]) if isinstance(text, str) else text, variable)
    places = {_key(variable)(str(level)): float(k) for k, level in enumerate(variable.order)}
    if not places or not set(found.drop_nulls()) <= set(places):
        raise FitlineError(
            f"{sign} needs the order of the levels of {quoted(variable.name)}, "
            "and one of them to compare with."
        )
    return found.replace_strict(places, return_dtype=pl.Float64).to_numpy()
