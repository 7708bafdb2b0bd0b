"""What the functions that choose or combine values do within each row. Gaps are treated as in R."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from fitline.data.variable import LOGICAL_LABELS, Variable
from fitline.errors import FitlineError
from fitline.formula.learners import Use
from fitline.results.numbers import exact

_EARLY = 0.1  # of a season
LOGICAL = Variable("", "logical", "nominal", value_labels=LOGICAL_LABELS)


def is_missing(x: Any, use: Use) -> Any:
    return (x.is_null().to_numpy() if isinstance(x, pl.Series) else x != x) * 1.0


def share_of_yes(counts: Any, use: Use) -> Any:
    """A gap where there are no trials; and below 0, which no family takes, where a count is."""
    yes, no = counts
    return np.where(np.minimum(yes, no) < 0, -1.0, yes / (yes + no))


def both(a: Any, b: Any) -> Any:
    """One false side settles it, whatever the other."""
    return np.where((a == 0) | (b == 0), 0.0, np.where(np.isnan(a) | np.isnan(b), np.nan, 1.0))


def negated(x: Any) -> Any:
    return np.where(np.isnan(x), np.nan, x == 0)


def either(a: Any, b: Any) -> Any:
    return negated(both(negated(a), negated(b)))


def choose(operands: list[Any], use: Use) -> Any:
    test, *branches = operands
    if not any(isinstance(branch, str | pl.Series) for branch in branches):
        return np.where(np.isnan(test), np.nan, np.where(test != 0, *branches))
    is_true = pl.lit(pl.Series(np.atleast_1d(test), nan_to_null=True)) != 0
    yes, no = (pl.lit(_as_text(branch, use), pl.String) for branch in branches)
    return pl.select(pl.when(is_true).then(yes).when(~is_true).then(no)).to_series()


def _as_text(branch: Any, use: Use) -> Any:
    if isinstance(branch, str | pl.Series):
        return branch
    if np.ndim(branch):
        raise FitlineError(f"{use.text} gives text in some rows and numbers in others. Make both alike.")
    return None if np.isnan(branch) else exact(branch)


def shared_variable(operands: list[Variable]) -> Variable:
    """Of a value that is one of these. One that is NA has no say."""
    known = [variable for variable in operands if variable.name != "NA"] or operands
    if all(variable == known[0] for variable in known):
        return replace(known[0], notes=())
    kinds = {variable.kind for variable in known}
    if "text" in kinds:
        return Variable("", "text", "nominal")
    return LOGICAL if kinds == {"logical"} else Variable("", "date" if kinds == {"date"} else "number")


def extreme(keeping_gaps: Any, skipping_gaps: Any, operands: list[Any], use: Use) -> Any:
    return reduce(skipping_gaps if use["na.rm"] else keeping_gaps, operands)


def score(is_mean: bool, operands: list[Any], use: Use) -> Any:
    fewest = len(operands) if use["min"] is None else use["min"]
    if fewest not in range(1, len(operands) + 1):
        raise FitlineError(f"min in {use.text} must be a whole number from 1 to {len(operands)}.")
    present = sum(~np.isnan(values) for values in operands)
    total = sum(np.where(np.isnan(values), 0.0, values) for values in operands)
    return np.where(present >= fewest, total / np.maximum(present, 1) if is_mean else total, np.nan)


def rounded(x: Any, use: Use) -> Any:
    """To the nearer of the two candidates as they are stored, and to the even one in a tie, as in R."""
    scale = 10.0 ** np.clip(round(use["digits"]), -300, 300)
    below, above = np.floor(x * scale), np.ceil(x * scale)
    down, up = x - below / scale, above / scale - x
    nearest = np.where((down < up) | ((down == up) & (below % 2 == 0)), below, above) / scale
    return np.where(np.abs(x) * scale < 2**52, nearest, x) + 0.0


def season_of(years: Any, use: Use) -> Any:
    """From 1, for years with decimals. Files round those, so that 1990.08 is a February too."""
    count = use["frequency"]
    if count % 1 or count < 1:
        raise FitlineError(f"{use.text} needs a whole number of seasons in a year, such as 4 or 12.")
    return np.floor(years % 1 * count + _EARLY) % count + 1


def months_since_1970(days: Any) -> Any:
    known = np.isfinite(days)
    dates = np.floor(np.where(known, days, 0)).astype(np.int64).astype("datetime64[D]")
    return np.where(known, dates.astype("datetime64[M]").astype(np.int64), np.nan)
