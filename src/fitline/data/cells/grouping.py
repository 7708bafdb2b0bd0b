"""Groups of rows, named by one column or several. Unlike a factor's levels, there may be millions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.levels import label_of, level_key, sort_key, take
from fitline.data.options import option
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.errors import FitlineError, quoted
from fitline.numerics.arrays import Ints, Mask


def distinct(column: Column) -> Column:
    """Of values without gaps. Numbers come sorted."""
    if isinstance(column, pl.Series):
        return column.gather(column.hash().arg_unique())  # 64-bit keys group far more quickly than text
    if len(column) and column.max() - (least := column.min()) < 4 * len(column):
        offsets = (column - least).astype(np.intp)
        if (offsets + least == column).all():  # close whole numbers need no sorting
            return np.asarray(np.flatnonzero(np.bincount(offsets)) + least)
    return np.asarray(pl.Series(column + 0.0).unique().sort().to_numpy())


def _loose_keys(texts: pl.Series) -> pl.Series:
    """Equal wherever level_key is, and quick."""
    return texts.str.normalize("NFKC").str.to_uppercase().str.to_lowercase().str.replace_all(r"[\s.]", "")


@dataclass(frozen=True, eq=False)
class ValueIndex:
    """The distinct values of a column, sorted. Unless `is_exact`, another spelling of a text finds it too."""

    values: Column
    is_exact: bool = True

    @classmethod
    def of(cls, values: Column, variable: Variable) -> "ValueIndex":
        name = quoted(variable.name)
        if isinstance(values, np.ndarray):
            if np.abs(values).max() >= 2**53:
                raise FitlineError(
                    f"The codes in {name} are too long to tell apart as numbers. "
                    "Store them as text, and declare them nominal."
                )
            return cls(values)
        values, spellings = values.sort(), dict[str, str]()
        for text in () if variable.declared else values.filter(_loose_keys(values).is_duplicated()):
            if (other := spellings.setdefault(level_key(text), text)) != text:
                raise FitlineError(
                    f"The groups {quoted(other)} and {quoted(text)} of {name} differ only in case, "
                    "spacing or a "
                    "full stop. If they are one, spell them alike; "
                    f"if not, pass {option('scales', variable.name + '=nominal')}."
                )
        return cls(values, variable.declared)

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueIndex, (self.values, self.is_exact)

    @cached_property
    def _index(self) -> Any:
        """For text an Enum; for close whole numbers, each one's code from the least on, with -1 at both
        ends."""
        values = self.values
        if isinstance(values, pl.Series):
            return pl.Enum(values)
        if (values % 1).any() or values[-1] - values[0] > 8 * len(values) + 100_000:
            return None
        table = np.full(int(values[-1] - values[0]) + 3, -1)
        table[(values - values[0]).astype(np.intp) + 1] = np.arange(len(values))
        return table

    def code(self, column: Column) -> Ints:
        """Each row's place among the values, or -1."""
        if isinstance(column, pl.Series):
            places = column.cast(self._index, strict=False).to_physical().cast(pl.Int64)
            if places.null_count() > column.null_count() and not self.is_exact:
                places = places.fill_null(self._respelt(column, places.is_null()))
            return np.asarray(places.fill_null(-1).to_numpy())
        if self._index is not None:
            shifted = column - (self.values[0] - 1)
            with np.errstate(invalid="ignore"):
                offsets = shifted.astype(np.intp)
            codes: Ints = self._index.take(offsets, mode="clip")
            return codes if (is_whole := offsets == shifted).all() else np.where(is_whole, codes, -1)
        order, codes = np.argsort(column), np.empty(len(column), np.intp)  # a search in order stays in cache
        codes[order] = np.minimum(np.searchsorted(self.values, column[order]), len(self.values) - 1)
        return np.where(self.values[codes] == column, codes, -1)

    @cached_property
    def _keys(self) -> pl.Series:
        return _loose_keys(pl.Series(self.values))

    def _respelt(self, column: pl.Series, is_unknown: pl.Series) -> pl.Series:
        unknown = column.filter(is_unknown).drop_nulls().unique()
        near = self._keys.is_in((keys := _loose_keys(unknown)).implode()).arg_true()
        known = {level_key(self.values[k]): k for k in near}
        unknown = unknown.filter(keys.is_in(self._keys.gather(near).implode()))
        found = {text: known.get(level_key(text)) for text in unknown}
        return column.replace_strict(found, default=None, return_dtype=pl.Int64)


@dataclass(frozen=True, eq=False)
class Grouping:
    names: tuple[str, ...]
    indexes: tuple[ValueIndex, ...]
    combinations: ValueIndex | None = None  # of several columns: those that occur, by combined()

    @classmethod
    def of(cls, names: Sequence[str], indexes: Sequence[ValueIndex], codes: Sequence[Ints]) -> "Grouping":
        """From each column's codes in the combinations that occur."""
        grouping = cls(tuple(names), tuple(indexes))
        if math.prod(grouping._sizes) >= 2**53:
            raise FitlineError(f"{grouping.label} combines too many values. Make one column of them first.")
        return (
            grouping
            if len(names) == 1
            else replace(grouping, combinations=ValueIndex(distinct(grouping._number(codes))))
        )

    @property
    def label(self) -> str:
        return ":".join(self.names)

    @property
    def _sizes(self) -> list[int]:
        return [len(index.values) for index in self.indexes]

    @property
    def count(self) -> int:
        return len((self.combinations or self.indexes[0]).values)

    def _number(self, codes: Sequence[Ints]) -> Any:
        number = np.ravel_multi_index(tuple(codes), self._sizes, mode="clip") * 1.0
        return np.where(np.minimum.reduce(codes) < 0, -1.0, number)

    def combined(self, codes: Sequence[Ints]) -> Ints:
        """The groups, from each column's codes."""
        return codes[0] if self.combinations is None else self.combinations.code(self._number(codes))

    def code(self, columns: Mapping[str, Column]) -> Ints:
        """Each row's group from 0, or -1 where it is missing or unknown."""
        return self.combined(
            [index.code(columns[name]) for name, index in zip(self.names, self.indexes, strict=True)]
        )

    def keeping(self, kept: Mask) -> "Grouping":
        if kept.all():
            return self
        if self.combinations is not None:
            return replace(self, combinations=ValueIndex(self.combinations.values[kept]))
        return replace(self, indexes=(replace(self.indexes[0], values=take(self.indexes[0].values, kept)),))

    def columns(self) -> dict[str, Column]:
        """Each group's value of each column."""
        if self.combinations is None:
            return {self.names[0]: self.indexes[0].values}
        codes = np.unravel_index(np.asarray(self.combinations.values, np.intp), self._sizes)
        return {
            name: take(index.values, own)
            for name, index, own in zip(self.names, self.indexes, codes, strict=True)
        }

    def in_level_order(self, variables: Mapping[str, Variable]) -> list[tuple[int, str]]:
        """Each group's code and label, ordered as a factor's levels are."""
        keys, labels = [], []
        for name, column in self.columns().items():
            values = column.tolist() if isinstance(column, np.ndarray) else column.to_list()
            place = {value: k for k, value in enumerate(variables[name].order)}
            keys.append(
                [(place.get(v, len(place)), sort_key(v) if isinstance(v, str) else v) for v in values]
            )
            labels.append([label_of(value, variables[name]) for value in values])
        joined, rows = list(map(":".join, zip(*labels, strict=True))), list(zip(*keys, strict=True))
        return [(k, joined[k]) for k in sorted(range(self.count), key=rows.__getitem__)]
