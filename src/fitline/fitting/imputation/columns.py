"""The values that a column can take, and the standardised features by which it predicts others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.levels import count_values, missing, settle_levels
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.numerics.arrays import Floats, Ints

FEW_VALUES, _BINS = 12, 20
_HEAP, _SKEWED, _TAIL_ROWS = 0.15, 0.5, 10
# A tail so many times sparser than an even spread is open, by so many SDs: its far values may be the gaps.
_THIN, _OPEN, _REACH = 3.0, 5.0, 8.0


@dataclass(frozen=True)
class Discrete:
    """Levels; or bins of an amount with a heap, from which a value that was seen is drawn."""

    values: Floats  # NaN for a gap. Text is held as its codes.
    edges: Floats  # the least value of each level
    scores: Floats  # (levels, d), their features
    labels: pl.Series | None

    @cached_property
    def _donors(self) -> tuple[Floats, Ints]:
        seen = np.sort(self.values[~np.isnan(self.values)])
        return seen, np.append(np.searchsorted(seen, self.edges), len(seen))

    def codes(self, values: Floats) -> Ints:
        return np.searchsorted(self.edges, values, "right") - 1

    def features(self, values: Floats) -> Floats:
        """(..., d, n) for values (..., n)."""
        return self.scores[self.codes(values)].mT

    def drawn(self, codes: Ints, rng: np.random.Generator) -> Floats:
        seen, starts = self._donors
        return np.asarray(seen[rng.integers(starts[codes], starts[codes + 1])])

    def as_column(self, values: Floats) -> Column:
        return values if self.labels is None else self.labels.gather(values.astype(np.intp))


@dataclass(frozen=True)
class Continuous:
    """An amount that is normal, given the other columns, after a power (0 for the log)."""

    values: Floats
    power: float
    centre: float
    spread: float
    bounds: tuple[float, float]
    is_whole: bool

    def standardised(self, values: Any) -> Floats:
        return np.asarray((_powered(values, self.power) - self.centre) / self.spread)

    def features(self, values: Floats) -> Floats:
        return self.standardised(values)[..., None, :]

    def from_standardised(self, features: Floats) -> Floats:
        scaled = features * self.spread + self.centre
        return np.asarray(np.clip(scaled ** (1 / self.power) if self.power else np.exp(scaled), *self.bounds))

    def as_column(self, values: Floats) -> Column:
        return values


Imputable = Discrete | Continuous


def _powered(values: Any, power: float) -> Any:
    return np.power(values, power) if power else np.log(values)


def _skew(values: Floats) -> float:
    scaled = (values - values.mean()) / (values.std() or 1.0)
    return float((scaled * scaled * scaled).mean())


def _power(seen: Floats, is_logged: bool) -> float:
    """The one that leaves them least skewed."""
    if seen[0] > 0 and is_logged:
        return 0.0
    if seen[0] < 0 or _skew(seen) < _SKEWED:
        return 1.0
    return min([1.0, 0.5, 0.0][: 2 + (seen[0] > 0)], key=lambda power: abs(_skew(_powered(seen, power))))


def _bounds(seen: Floats, is_whole: bool) -> tuple[float, float]:
    """Beyond the values seen as far as their tails thin out, so that a sharp end stays an end."""
    k, least, most = min(_TAIL_ROWS, len(seen) // 3), float(seen[0]), float(seen[-1])
    tails = np.array([seen[k] - least, most - seen[-1 - k]])
    spread, is_open = seen.std() or 1.0, tails > _THIN * (most - least) * k / len(seen)
    low, high = [least, most] + np.maximum(_REACH * tails**2 / spread, _OPEN * spread * is_open) * [-1, 1]
    if least >= 0:
        low = max(low, 1.0 if is_whole and least else least / 100)
        high = min(high, 1.0 if most <= 1 else 100.0 if 90 < most <= 100 and seen[-1 - k] > 85 else high)
    return float(low), float(high)


def _by_level(column: Column, variable: Variable) -> Discrete:
    levels = settle_levels(count_values(column), variable)[0]
    count = len(levels.labels)
    if isinstance(column, np.ndarray):
        values, labels = column, None
        edges = np.sort(np.array(levels.values, float))
        places = levels.code(edges)
    else:
        values, edges = np.where(missing(column), np.nan, levels.code(column)), np.arange(count) * 1.0
        labels, places = pl.Series([levels.value_of(code) for code in range(count)]), np.arange(count)
    if variable.scale == "ordinal" and count > 2:
        return Discrete(values, edges, ((places - places.mean()) / places.std())[:, None], labels)
    indicators = np.eye(count)[places, 1:] - np.array(levels.counts[1:]) / sum(levels.counts)
    return Discrete(values, edges, indicators, labels)


def imputable(
    column: Column, variable: Variable, *, is_factor: bool, is_logged: bool = False, is_cut: bool = False
) -> Imputable:
    """`is_cut`: the formula makes levels of it, which only the values seen are sure to have."""
    if is_factor or not isinstance(column, np.ndarray):
        return _by_level(column, variable)
    seen = np.sort(column[np.isfinite(column)])
    distinct, counts = np.unique(seen, return_counts=True)
    is_whole, power = not (distinct % 1).any(), _power(seen, is_logged)
    scaled = _powered(seen, power)
    centre, spread = float(scaled.mean()), float(scaled.std()) or 1.0
    is_few = len(distinct) <= min(FEW_VALUES, len(seen) / 2)
    if not (is_few or is_cut or (counts.max() > 4 and counts.max() >= _HEAP * len(seen))):
        return Continuous(column, power, centre, spread, _bounds(seen, is_whole), is_whole)
    edges = distinct
    if len(distinct) > _BINS:
        heap = distinct[counts.argmax() :][:2]
        edges = np.union1d(seen[np.arange(_BINS) * len(seen) // _BINS], heap)
    codes = np.searchsorted(edges, seen, "right") - 1
    scores = (np.bincount(codes, scaled) / np.bincount(codes) - centre) / spread
    return Discrete(column, edges, scores[:, None], None)
