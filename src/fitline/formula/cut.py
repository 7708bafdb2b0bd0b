"""cut(): numbers to intervals, with R's breaks and labels."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from fitline.data.variable import Variable
from fitline.errors import FitlineError
from fitline.formula.learners import Ends, Learner, Learnt, Use, numbers_in
from fitline.numerics.arrays import Floats

MOST_INTERVALS = 5000


def _even_breaks(ends: Ends, use: Use) -> Learnt:
    [count], margin = numbers_in(use, "breaks"), (ends.greatest - ends.least) / 1000
    if count not in range(2, MOST_INTERVALS + 1) or not margin:
        raise FitlineError(f"{use.text} needs from 2 to {MOST_INTERVALS:,} intervals, and values that vary.")
    inner = np.linspace(ends.least, ends.greatest, int(count) + 1)[1:-1].tolist()
    return (ends.least - margin, *inner, ends.greatest + margin)


def learner(use: Use) -> Learner | None:
    return Learner(Ends.of, _even_breaks) if len(use["breaks"]) == 1 else None


def _breaks(use: Use) -> list[float]:
    breaks = sorted(use.learnt or numbers_in(use, "breaks"))
    if len(set(breaks)) < len(breaks):
        raise FitlineError(f"The breaks of {use.text} must all differ.")
    return breaks


def _labels(use: Use) -> list[str]:
    """None for labels = FALSE, which numbers the intervals."""
    breaks, given = _breaks(use), use["labels"]
    if given is not None:
        labels = [] if given == (False,) else [v if isinstance(v, str) else f"{v:.15g}" for v in given]
        if labels and not len(set(labels)) == len(labels) == len(breaks) - 1:
            raise FitlineError(f"{use.text} needs {len(breaks) - 1} different labels, one for each interval.")
        return labels
    spelt = (
        [f"{value + 0.0:.{digits}g}" for value in breaks] for digits in range(max(int(use["dig.lab"]), 1), 18)
    )
    texts = [
        {"inf": " Inf", "-inf": "-Inf"}.get(t, t) for t in next(s for s in spelt if len(set(s)) == len(s))
    ]
    labels = [f"({a},{b}]" if use["right"] else f"[{a},{b})" for a, b in pairwise(texts)]
    if use["include.lowest"]:
        end = 0 if use["right"] else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return labels


def variable(use: Use, operands: list[Variable]) -> Variable:
    labels = tuple(_labels(use))
    return Variable("", "text", "ordinal", order=labels) if labels else Variable("")


def intervals(x: Floats, use: Use) -> Any:
    breaks = _breaks(use)
    codes = np.searchsorted(breaks, x, "left" if use["right"] else "right")
    if use["include.lowest"]:
        codes = np.where(x == breaks[0], 1, np.where(x == breaks[-1], len(breaks) - 1, codes))
    if labels := _labels(use):
        return pl.Series([None, *labels, None], dtype=pl.String).gather(np.atleast_1d(codes))
    return np.where((codes > 0) & (codes < len(breaks)), codes, np.nan)
