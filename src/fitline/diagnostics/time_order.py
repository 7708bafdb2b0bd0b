"""What the columns say of the order of the rows: whether it is one in time. No name is looked at."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from fitline.diagnostics.structure import MANY_LEVELS, Levels, repeating
from fitline.diagnostics.time_labels import has_labelled_times
from fitline.fitting.sampling import Sample
from fitline.formula.evaluate import Evaluator
from fitline.formula.nodes import spell_name
from fitline.formula.parser import parse_expression
from fitline.numerics.arrays import Floats

_SERIES_PERSISTENCE, _LONG_RUN = 0.4, 50
_SURVEY_ATTRIBUTES = 3  # a series may have one or two, such as a treatment
_PERIOD = r"(1[5-9]|20)\d\d|^\pL{0,9}[ -]?[\d./: -]+$"  # 1990 Q1, or week 12


def is_even(values: Floats) -> bool:
    """Whether they step as time does, but for gaps and the lengths of months."""
    steps = np.diff(values)
    if not len(steps) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return bool((np.abs(steps / np.median(steps) - 1) < 0.11).mean() > 0.75)


def are_years(values: Floats) -> bool:
    return bool(1000 < values.min() <= values.max() < 2200)


def _are_dates(values: Floats) -> bool:
    """Years in order: evenly spaced, or whole and recent."""
    is_spaced = (
        (np.diff(values) > 0).all() and not (values % 1).any() and 1700 < values[0] < values[-1] < 2100
    )
    return are_years(values) and (is_even(values) or bool(is_spaced))


def _counts_up(values: Floats) -> bool:
    return bool((values[0] in (0, 1) or len(values) > 2 * _LONG_RUN) and values[1] == values[0] + 1)


def time_column(sample: Sample) -> str | None:
    """One with a value for each row: dates, years, or a predictor that counts up from the start."""
    found = []
    for name, variable in sample.variables.items():
        values = sample.selection.columns[name]
        if not isinstance(values, np.ndarray) or variable.categorical:
            continue
        may_be = (
            variable.kind == "date" or values[0] in (0, 1) or are_years(values[:1]) or not sample.drawn[0]
        )
        may_be = may_be or (name not in sample.unused and _counts_up(values))
        if may_be and np.isfinite(values).all():
            values = values[sample.drawn]
            if variable.kind == "date" and len(np.unique(values)) == len(values):
                found.append((0, name))
            elif _are_dates(values) or (name not in sample.unused and is_even(values) and _counts_up(values)):
                found.append((1, name))
    response = sample.design.transform.base
    return next((name for _, name in sorted(found) if name != getattr(response, "name", None)), None)


def seasons_of_time(sample: Sample) -> Levels | None:
    """The months of a date, or the seasons of years with decimals. Its name is the expression that gives
    them."""
    if (name := time_column(sample)) is None:
        return None
    values, column = np.asarray(sample.selection.columns[name]), spell_name(name)
    if sample.variables[name].kind == "date":
        text = f"month({column})"
    elif are_years(values) and (count := round(1 / abs(float(np.median(np.diff(values)))))) > 1:
        text = f"cycle({column}, {count})"
    else:
        return None
    months = np.asarray(
        Evaluator(sample.selection.columns, sample.variables, {}).numbers(parse_expression(text))
    )
    return Levels(text, np.unique(months, return_inverse=True)[1], None)


def row_counter(sample: Sample) -> str | None:
    """A column that rises by 1 from each row to the next."""
    response = getattr(sample.design.transform.base, "name", None)
    for name, variable in sample.variables.items():
        values = sample.selection.columns[name]
        is_number = isinstance(values, np.ndarray) and variable.kind == "number" and not variable.categorical
        if is_number and name != response and values[0] % 1 == 0 and (np.diff(values) == 1).all():
            return name
    return None


def persistence(values: Floats) -> float:
    """The correlation of neighbours, from the steps between them."""
    steps, centred = values[1:] - values[:-1], values - values.sum() / len(values)
    return float(1 - steps @ steps / len(steps) / (2 * (centred @ centred) / len(values) or np.nan))


def _names_things(sample: Sample) -> bool:
    """A column of names, such as of towns, where the labels of periods would hold numbers."""
    texts = (
        column for name in sample.unused if isinstance(column := sample.selection.columns[name], pl.Series)
    )
    return any(c.n_unique() > 0.7 * len(c) and c.str.contains(_PERIOD).sum() < 0.9 * len(c) for c in texts)


def _starts_afresh(values: Floats) -> bool:
    """It runs one way for a while, and then again from its start."""
    steps = np.diff(values)
    steps = steps * np.sign(np.sign(steps).sum())
    return bool(0 < (steps < 0).mean() < 0.25 and np.median(steps[steps < 0]) < -0.4 * np.ptp(values))


def _is_sort_key(values: Floats) -> bool:
    """It runs one way, as a series that only grows does too; but with ties, even steps or fresh starts."""
    steps = np.diff(values)
    if (steps >= 0).all() or (steps <= 0).all():
        return bool((steps == 0).any()) or is_even(values) or len(values) < _LONG_RUN
    return _starts_afresh(values)


def _attributes(sample: Sample) -> Iterator[str]:
    """A yes or no, or a category, that changes often from row to row belongs to separate things."""
    for name, variable in sample.variables.items():
        levels = repeating(name, sample, fewest=2)
        if not levels or not (levels.count == 2 or variable.categorical):
            continue
        often = 0.05 if levels.count > 2 else max(0.6 * (1 - 1 / levels.effective_count), 0.1)
        is_periodic = levels.is_cycle or levels.is_weekly or levels.repeats_every(12)
        if not is_periodic and np.diff(levels.codes).astype(bool).mean() > often:
            yield name


def is_cross_section(sample: Sample) -> bool:
    """Whether the columns show that the rows are separate things, or that the file was sorted."""
    is_survey = len(list(islice(_attributes(sample), _SURVEY_ATTRIBUTES))) == _SURVEY_ATTRIBUTES
    return is_survey or _names_things(sample) or any(_stretches(sample))


def _stretches(sample: Sample) -> Iterator[Levels]:
    """Columns of a few values by which the file is sorted. Years and months would be many."""
    for name in sample.variables:
        levels = repeating(name, sample, fewest=2)
        is_filed = levels and levels.count < MANY_LEVELS and levels.is_filed_together
        if levels and is_filed and (levels.values is None or not are_years(levels.values)):
            yield levels


def _is_slow(values: Floats, sample: Sample, stretches: Sequence[Levels]) -> bool:
    """Also within each stretch, since sorting by anything makes neighbours alike."""
    within = (values - (np.bincount(own.codes, values) / own.sizes)[own.codes] for own in stretches)
    return all(persistence(own[sample.drawn]) > _SERIES_PERSISTENCE for own in (values, *within))


def _has_calendar(sample: Sample) -> bool:
    """Two columns that give the time together: a year and its months or quarters, a month and its days, or
    a day and its hours."""
    columns = [own[sample.drawn] for own in sample.selection.columns.values() if isinstance(own, np.ndarray)]
    parts = [own for own in columns if own.min() == 1 and own.max() in (4, 12, 30, 31)]
    clocks = [own for own in columns if 1200 < own.max() < 2400 and (own % 100 < 60).all()]  # as 930 for 9:30
    wholes = [own for own in columns if own[-1] > own[0]] if parts or clocks else []
    if any(is_even(1440 * days + own // 100 * 60 + own % 100) for days in wholes for own in clocks):
        return True
    return any(
        is_even(whole * part.max() + part)
        for whole in wholes
        for part in parts
        if (are_years(whole) if part.max() <= 12 else 1 <= whole.min() < whole.max() <= 12)
    )


def _follows_a_date(sample: Sample) -> bool:
    """A few rows may share a day, or be out of turn."""
    dates = (
        np.asarray(sample.selection.columns[name])
        for name, own in sample.variables.items()
        if own.kind == "date"
    )
    steps = (np.diff(own[sample.drawn]) for own in dates)
    return any(np.mean(own > 0) > 0.5 and np.mean(own < 0) < 0.15 for own in steps)


def has_clock(sample: Sample) -> bool:
    """Whether the columns give each row a time of its own."""
    return bool(time_column(sample)) or _has_calendar(sample) or has_labelled_times(sample)


def is_dated(sample: Sample) -> bool:
    return sample.fit.spec.order is not None or has_clock(sample)


def is_series(sample: Sample, predictors: Sequence[Floats], is_filed_by_factor: bool) -> bool:
    """Whether the order of the rows is one in time. A file that is sorted by something is no series."""
    spec, drawn = sample.fit.spec, sample.drawn
    if spec.se == "hac" or sample.fit.has_lagged_response or is_dated(sample) or _follows_a_date(sample):
        return True
    if is_filed_by_factor or not any(_is_slow(values, sample, []) for values in predictors):
        return False
    moving = [values for values in predictors if (np.diff(values[drawn]) == 0).mean() < 0.5]
    slow = [values for values in moving if not _is_sort_key(values[drawn]) and _is_slow(values, sample, [])]
    if (
        any(_starts_afresh(values[drawn]) for values in moving)
        or _names_things(sample)
        or any(_attributes(sample))
    ):
        return False
    stretches = list(_stretches(sample))
    return any(_is_slow(values, sample, stretches) for values in slow)
