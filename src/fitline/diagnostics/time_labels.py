"""Text that gives the rows their times: quarters, months or weekdays."""

import re

import numpy as np
import polars as pl

from fitline.data.cells.levels import factorise
from fitline.diagnostics.structure import repeating
from fitline.fitting.sampling import Sample

_YEAR = r"\b(1[5-9]\d\d|20\d\d)(?:\b|[QMW])"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FEWEST_ROWS = 36


def _are_periods(cells: pl.Series) -> bool:
    """Such as 1970 Q1."""
    if not re.search(_YEAR, cells[0]) or cells.n_unique() < len(cells):
        return False
    years = cells.str.extract(_YEAR).cast(float).to_numpy()
    return bool(years[-1] > years[0] and np.isin(np.diff(years), (0, 1)).all())


def _are_months(cells: pl.Series) -> bool:
    if cells[0][:3].lower() not in _MONTHS:
        return False
    starts = cells.str.slice(0, 3).str.to_lowercase()
    months = starts.replace_strict(_MONTHS, range(12), default=None, return_dtype=pl.Float64).to_numpy()
    steps = np.diff(months) % 12
    return bool(np.mean(steps <= 1) > 0.95 and np.sum(steps == 1) > 24 and np.mean(steps == 1) > 0.15)


def _are_weekdays(cells: pl.Series) -> bool:
    """Seven names that take turns. Seven treatments in every block do too, but never miss one."""
    if cells.n_unique() != 7:
        return False
    codes = factorise([cells])[1]
    steps = np.bincount(7 * codes[:-1] + codes[1:], minlength=49).reshape(7, 7) / (len(codes) - 1)
    return bool(0.8 < steps.max(axis=1).sum() < 1 - 1e-9 and np.trace(steps) < 0.05)


def _has_units(sample: Sample) -> bool:
    """Names under which the file is sorted: each has its own run of times."""
    found = (repeating(name, sample) for name, own in sample.variables.items() if own.kind != "date")
    return any(levels and levels.is_filed_together and not levels.are_years for levels in found)


def has_labelled_times(sample: Sample) -> bool:
    columns = sample.selection.columns.values() if sample.complete else ()
    texts = [cells for cells in columns if isinstance(cells, pl.Series) and not cells.has_nulls()]
    repeat = sample.n >= _FEWEST_ROWS and any(_are_months(own) or _are_weekdays(own) for own in texts)
    return any(map(_are_periods, texts)) or (repeat and not _has_units(sample))
