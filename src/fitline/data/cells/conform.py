"""A column of new data, held as a model's column of that name was."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitline.data.cells.levels import missing
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.errors import FitlineError, RowError, quoted
from fitline.results.numbers import exact


def conformed(column: Column, new: Variable, fitted: Variable) -> Column:
    if new == fitted:
        return column
    name = quoted(fitted.name)
    if new.kind == "date" and fitted.kind != "date" and not missing(column).all():
        raise FitlineError(f"{name} holds dates in the new data, but did not in the fit.")
    if isinstance(column, np.ndarray):
        codes = [
            code
            for code in map(replace(fitted, value_labels=()).code_of, fitted.missing_values)
            if code is not None
        ]
        column = np.where(np.isin(column, codes), np.nan, column) if codes else column
        if fitted.kind != "text":
            return column
        labels = dict(new.value_labels)
        values = pl.Series(column, nan_to_null=True)
        spelt = {value: labels.get(value) or exact(value) for value in values.drop_nulls().unique()}
        return values.replace_strict(spelt, default=None, return_dtype=pl.String)
    column = column.set(column.is_in(fitted.missing_values), None) if fitted.missing_values else column
    if fitted.kind == "text":
        return column
    numbers = {value: fitted.code_of(value) for value in column.drop_nulls().unique(maintain_order=True)}
    for value, number in numbers.items():
        if number is None:
            before = f"{name} held {'dates' if fitted.kind == 'date' else 'numbers'} in the fit, but "
            raise RowError(
                before, int((column == value).arg_true()[0]) + 1, f" of the new data has {quoted(value)}."
            )
    return column.replace_strict(numbers, default=None, return_dtype=pl.Float64).to_numpy()
