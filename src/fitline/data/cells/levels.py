"""The levels of a categorical variable: counted by chunk, settled once, then used to code rows."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fitline.data.cells.dates import date_text
from fitline.data.options import Value, option
from fitline.data.store import Column
from fitline.data.variable import Variable, folded
from fitline.errors import FitlineError, RowError, listing, quoted
from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.results.notes import Hinted
from fitline.results.numbers import exact

_GENOTYPE = re.compile(r"(?:([a-z])/?\1[ ;]?)+")

FEW_CELLS = 1000  # which Python goes through before Polars has started


def missing(column: Column) -> Mask:
    return np.isnan(column) if isinstance(column, np.ndarray) else column.is_null().to_numpy()


def take(column: Column, index: Mask | Ints) -> Column:
    if isinstance(column, np.ndarray):
        return column[index]
    return column.filter(index) if index.dtype == bool else column.gather(index)


def ordering_values(column: Column, variable: Variable) -> Floats:
    """Numbers as they are, and text by the place of its level from 1."""
    if isinstance(column, np.ndarray):
        return column
    order = tuple(map(str, variable.order))
    levels = Levels(order, (), order, tuple(range(len(order))))
    present = column.unique(maintain_order=True).drop_nulls()
    codes = {text: levels.find(text) for text in present}
    for text in (text for text, code in codes.items() if code is None):
        before = f"{quoted(text)} is not among the ordered levels of {quoted(variable.name)}, but is at "
        raise RowError(before, int((column == text).arg_true()[0]) + 1, ".")
    return (column.replace_strict(codes, default=None, return_dtype=pl.Float64) + 1).to_numpy()


def factorise(columns: Sequence[Column]) -> tuple[Ints, Ints]:
    """A row for each combination of values that occurs, and each row's combination. Gaps count as a value."""
    codes, count = _distinct(columns[0])
    for column in columns[1:]:
        inner, size = _distinct(column)
        codes, count = _distinct(codes * float(size) + inner)
    examples = np.empty(count, np.intp)
    examples[codes] = np.arange(len(codes))
    return examples, codes


def units_of(column: Column, variable: Variable) -> Ints:
    """A number for each row's unit. Spellings of one level are one unit, unless its scale was declared."""
    if isinstance(column, pl.Series) and not variable.declared:
        column = column.replace({text: level_key(text) for text in column.unique().drop_nulls()})
    return _distinct(column)[0]


def _distinct(values: Column) -> tuple[Ints, int]:
    """Codes, in the values' order if they are numbers; and how many there are."""
    if not len(values):
        return np.empty(0, np.intp), 0
    if isinstance(values, pl.Series):
        keys = values.hash()
        known = keys.unique().sort()
        return keys.replace_strict(known, pl.int_range(len(known), eager=True)).to_numpy(), len(known)
    if values.max() - (least := values.min()) < 4 * len(values):
        offsets = (values - least).astype(np.intp)
        if (offsets + least == values).all():  # close whole numbers need no sorting
            ranks = np.cumsum(np.bincount(offsets) > 0)
            return (ranks - 1)[offsets], int(ranks[-1])
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, len(distinct)


def count_values(column: Column) -> Counter[Value]:
    if len(column) <= FEW_CELLS:
        if isinstance(column, np.ndarray):
            return Counter((column[~np.isnan(column)] + 0.0).tolist())
        return Counter(text for text in column.to_list() if text is not None)
    series = pl.Series(column + 0.0).drop_nans() if isinstance(column, np.ndarray) else column.drop_nulls()
    return Counter(dict(zip(*distinct_counts(series), strict=True)))


def distinct_counts(series: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Its values in the order that they first come, and how often each does."""
    if len(series) <= FEW_CELLS:
        counts = Counter(series.to_list())
        return pl.Series(series.name, list(counts), series.dtype), pl.Series(
            list(counts.values()), dtype=pl.Int64
        )
    keys = series.hash()  # 64-bit keys group far more quickly than text
    return series.gather(keys.arg_unique().sort()), keys.unique_counts().cast(pl.Int64)


@dataclass(frozen=True)
class Levels:
    labels: tuple[str, ...]
    counts: tuple[int, ...]
    values: tuple[Value, ...]  # every value seen, in level order; several may spell one level
    value_codes: tuple[int, ...]

    @cached_property
    def _lookup(self) -> dict[Value, int]:
        return dict(zip(self.values, self.value_codes, strict=True))

    def value_of(self, code: int) -> Value:
        return self.values[self.value_codes.index(code)]

    def find(self, value: Value) -> int | None:
        """The level that a value, a label or an unambiguous other spelling stands for."""
        if value in self._lookup:
            return self._lookup[value]
        text = value if isinstance(value, str) else exact(value)
        if text in self.labels:
            return self.labels.index(text)
        spellings = [*zip(self.labels, range(len(self.labels)), strict=True), *self._lookup.items()]
        key = level_key(text)
        matches = {code for v, code in spellings if (level_key(v) if isinstance(v, str) else exact(v)) == key}
        return matches.pop() if len(matches) == 1 else None

    def code(self, column: Column) -> Ints:
        """Each row's level from 0, or -1 where it is missing or unknown."""
        table = np.array([*self.value_codes, -1])
        if not self.values:
            return np.full(len(column), -1)
        if isinstance(column, np.ndarray):
            known = np.array(self.values)
            order = np.argsort(known)
            position = order[np.minimum(np.searchsorted(known[order], column), len(known) - 1)]
            return np.where(known[position] == column, table[position], -1)
        if len(column) <= FEW_CELLS:
            return np.array([self._lookup.get(text, -1) for text in column.to_list()], np.intp)
        places = column.cast(pl.Enum(map(str, self.values)), strict=False).to_physical()
        codes: Ints = table[places.cast(pl.Int64).fill_null(-1).to_numpy()]
        return codes

    def starting_with(self, code: int) -> "Levels":
        order = [code, *(k for k in range(len(self.labels)) if k != code)]
        place = np.argsort(order).tolist()
        labels, counts = tuple(self.labels[k] for k in order), tuple(self.counts[k] for k in order)
        return Levels(labels, counts, self.values, tuple(place[k] for k in self.value_codes))


def level_key(text: str) -> str:
    """Equal for two spellings of one level. Case counts only in genotypes: AA, Aa, aa."""
    key = folded(unicodedata.normalize("NFKC", text))
    key = key[:-1] if key.endswith(".") and re.match(r"[^\W\d]", key[-2:]) else key
    return text.strip() if _GENOTYPE.fullmatch(key) else key


def sort_key(label: str) -> tuple[str, str]:
    """As R sorts in an English locale: accents and case only break ties, lower case first."""
    key = folded(label)
    return unicodedata.normalize("NFKD", key).encode("ascii", "ignore").decode() or key, label.swapcase()


def settle_levels(counts: Mapping[Value, int], variable: Variable) -> tuple[Levels, list[str]]:
    """Order the values that occur, and merge spellings that differ only in case, spacing or a full stop."""
    notes: list[str] = []
    if variable.kind == "text" and not variable.order:
        groups = _merge_spellings(counts, variable, notes)
    else:
        place = {value: k for k, value in enumerate(variable.order)}
        groups = [[value] for value in sorted(counts, key=lambda v: (place.get(v, len(place)), v))]
        if place and (extra := [value for value in counts if value not in place]):
            raise FitlineError(
                f"Column {quoted(variable.name)} has {listing(map(quoted, extra))}, not among its declared "
                "levels. Add it to the levels, or to the missing values."
            )
    if variable.kind != "text" and any(abs(float(value)) >= 2**53 for value in counts):
        raise FitlineError(
            f"The codes in {quoted(variable.name)} are too long to tell apart as numbers. Store them as "
            f"text, and pass {option('scales', variable.name + '=nominal')}."
        )
    labels = [label_of(group[0], variable) for group in groups]
    uses = Counter(labels)
    labels = [
        a if uses[a] == 1 else f"{a} ({exact(float(g[0]))})" for a, g in zip(labels, groups, strict=True)
    ]
    totals = tuple(sum(counts[value] for value in group) for group in groups)
    codes = tuple(code for code, group in enumerate(groups) for _ in group)
    return Levels(tuple(labels), totals, tuple(value for group in groups for value in group), codes), notes


def label_of(value: Value, variable: Variable) -> str:
    if isinstance(value, str):
        return value
    if variable.kind == "date":
        return date_text(value)
    return next((label for code, label in variable.value_labels if code == value), f"{value:.15g}")


def _merge_spellings(counts: Mapping[Value, int], variable: Variable, notes: list[str]) -> list[list[Value]]:
    by_key = defaultdict(list)
    for value in sorted(map(str, counts), key=lambda text: (-counts[text], not text.istitle(), text)):
        by_key[level_key(value)].append(value)
    groups: list[list[Value]] = []
    merged = []
    for spellings in by_key.values():
        groups.append([*spellings])
        merged += [f"{quoted(other)} as {quoted(spellings[0])}" for other in spellings[1:]]
    if merged:
        notes.append(
            Hinted(
                f"In {quoted(variable.name)}, took {listing(merged)}.",
                "Declare the levels to keep them apart.",
            )
        )
    return sorted(groups, key=lambda group: sort_key(str(group[0])))
