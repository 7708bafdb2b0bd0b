"""by=: the groups of rows, each of which can be had as data in its own right."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from fitline.data.cells.levels import Levels, factorise, missing, settle_levels, take
from fitline.data.chunk import Chunk
from fitline.data.options import ReadOptions
from fitline.data.readers.frames import FrameStore
from fitline.data.source import Source
from fitline.data.steps import Preparation, Step, Undefined
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.engine.fold import fold, joined
from fitline.errors import DataChangedError, FitlineError, RowError, counted, listing, quoted, suggestion
from fitline.formula.nodes import Name, Text, spell
from fitline.numerics.arrays import Ints
from fitline.preparing.prepare import with_condition
from fitline.results.notes import Note, noted
from fitline.results.numbers import exact

MOST_GROUPS, HANDFUL = 200_000, 8
_COUNT = "(frequency)"
T = TypeVar("T")


@dataclass(frozen=True)
class Keys:
    """The combinations of values that occur, with the number of cases of each."""

    columns: Sequence[Column]
    counts: Ints

    @classmethod
    def of(cls, by: Sequence[str], chunk: Chunk) -> tuple["Keys", Chunk, Ints]:
        """With the rows that are in a group, and the key of each."""
        if (absent := np.logical_or.reduce([missing(chunk.columns[name]) for name in by])).any():
            chunk = chunk.take(np.flatnonzero(~absent))
        examples, codes = factorise([chunk.columns[name] for name in by])
        return cls([take(chunk.columns[name], examples) for name in by], np.bincount(codes)), chunk, codes

    def union(self, other: "Keys") -> tuple["Keys", Ints, Ints]:
        """With the places in it of these keys, and of the others."""
        columns = [joined([a, b]) for a, b in zip(self.columns, other.columns, strict=True)]
        examples, codes = factorise(columns)
        if len(examples) > MOST_GROUPS:
            raise FitlineError(f"by= makes more than the limit of {MOST_GROUPS:,} groups.")
        counts = np.bincount(codes, np.append(self.counts, other.counts)).astype(np.int64)
        keys = Keys([take(column, examples) for column in columns], counts)
        return keys, codes[: len(self.counts)], codes[len(self.counts) :]


class Groups:
    """In level order. Several keys make one group where they spell the same level."""

    def __init__(self, source: Source, by: Sequence[str], keys: Keys | None = None) -> None:
        keys = keys or fold(source, by, lambda chunk: Keys.of(by, chunk)[0], lambda a, b: a.union(b)[0])
        if keys is None or not len(keys.counts):
            raise FitlineError(f"No row has a value of {listing(map(quoted, by))}, so there are no groups.")
        self.source, self.by, self.variables = source, by, list(source.variables(by).values())
        self.levels: list[Levels] = []
        self.notes: list[Note] = []
        for column, variable in zip(keys.columns, self.variables, strict=True):
            counts: Counter[Any] = Counter()
            for value, count in zip(
                column.tolist() if isinstance(column, np.ndarray) else column,
                keys.counts.tolist(),
                strict=True,
            ):
                counts[value] += count
            levels, said = settle_levels(counts, variable)
            self.levels.append(levels)
            self.notes += noted("coding", said)
        codes = [levels.code(column) * 1.0 for levels, column in zip(self.levels, keys.columns, strict=True)]
        examples, self.of_key = factorise(codes)
        self.codes = np.array(codes, int).T[examples]  # for each group, its level of each column
        self.sizes = np.bincount(self.of_key, keys.counts).astype(np.int64)
        if outside := source.whole.cases - int(self.sizes.sum()):
            self.notes.append(
                Note("rows", f"{counted(outside, 'row')} in no group, for want of {listing(by)}.")
            )

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def labels(self) -> list[str]:
        return [
            ", ".join(levels.labels[k] for levels, k in zip(self.levels, row, strict=True))
            for row in self.codes.tolist()
        ]

    @cached_property
    def names(self) -> list[Any]:
        """As results give them: numbers for a column of plain numbers, and else the labels."""
        if len(self.by) > 1 or self.variables[0].kind != "number" or self.variables[0].value_labels:
            return self.labels
        values = [float(value) for value in self.levels[0].values]
        return list(map(int, values)) if all(value % 1 == 0 for value in values) else values

    def find(self, group: Any) -> int:
        parts = group if isinstance(group, tuple) else (group,)
        if len(parts) == len(self.by):
            values = (
                part if isinstance(part, str) or not hasattr(part, "__float__") else float(part)
                for part in parts
            )
            codes = [
                levels.find(v if isinstance(v, float) else str(v))
                for levels, v in zip(self.levels, values, strict=True)
            ]
            if None not in codes and (matches := (self.codes == codes).all(axis=1)).any():
                return int(matches.argmax())
        if group in self.labels:
            return self.labels.index(group)
        raise FitlineError(
            f"There is no group {quoted(group)}. {suggestion(str(group), self.labels, 'groups')}"
        )

    def condition(self, k: int) -> str:
        """The where= that keeps one group."""

        def test(variable: Variable, levels: Levels, code: int) -> str:
            value = levels.value_of(code)
            if variable.kind == "date" and float(value) % 1:  # a label may round the time
                return f"as.numeric({spell(Name(variable.name))}) == {exact(float(value))}"
            text = levels.labels[code] if variable.kind == "date" else value
            literal = spell(Text(text)) if isinstance(text, str) else exact(text)
            return f"{spell(Name(variable.name))} == {literal}"

        return " & ".join(map(test, self.variables, self.levels, self.codes[k].tolist()))

    def only(self, k: int) -> Source:
        return with_condition(self.source, self.condition(k))

    def results(
        self, wanted: Ints, names: Sequence[str], work: Callable[[Source], T]
    ) -> Iterator[T | FitlineError]:
        """work() for each of these groups, or why it failed. Beyond a handful, their rows are loaded once."""
        sources = (
            self._loaded(wanted, names) if len(wanted) > HANDFUL else ((self.only(k), None) for k in wanted)
        )
        for source, rows in sources:
            try:
                yield work(source)
            except DataChangedError:
                raise
            except FitlineError as error:
                yield error.among(rows) if isinstance(error, RowError) and rows is not None else error

    def _loaded(self, wanted: Ints, names: Sequence[str]) -> Iterator[tuple[Source, Ints]]:
        """Each with its rows' places in the data."""
        read = list(dict.fromkeys([*names, *self.by]))
        pieces = fold(
            self.source.changing(undefined="mark"),  # which then spoils only its own group
            read,
            partial(_pick, self.by, self.levels, self.codes[wanted], names),
            lambda a, b: a + b,
            as_rows=True,
        )
        group, rows, *columns = (joined(list(piece)) for piece in zip(*pieces or (), strict=True))
        variables = {name: replace(v, notes=()) for name, v in self.source.variables(names).items()}
        counting = Step("frequency", Variable(""), _COUNT, {_COUNT: _COUNT}, _counts)
        preparation = Preparation((counting,) if self.source.has_frequencies else ())
        order = np.argsort(group, kind="stable")
        for index in np.split(order, np.cumsum(np.bincount(group, minlength=len(wanted)))[:-1]):
            own = [take(column, index) for column in columns]
            store = FrameStore([_COUNT, *names], own, len(index), variables)
            yield Source(store, ReadOptions()).prepared(preparation), np.asarray(rows, int)[index]


def _counts(chunk: Chunk, undefined: Undefined) -> Column:
    return chunk.columns[_COUNT]


def _pick(
    by: Sequence[str], levels: Sequence[Levels], wanted: Ints, names: Sequence[str], chunk: Chunk
) -> list[list[Any]]:
    """For the rows of the wanted groups: their group among those, place, frequency, and columns."""
    codes = [
        np.append(own, found.code(chunk.columns[name])) * 1.0
        for own, found, name in zip(wanted.T, levels, by, strict=True)
    ]
    examples, combined = factorise(codes)
    group = np.full(len(examples), -1)
    group[combined[: len(wanted)]] = np.arange(len(wanted))
    group = group[combined[len(wanted) :]]
    index = np.flatnonzero(group >= 0)
    counts = np.ones(len(index)) if chunk.counts is None else chunk.counts[index] * 1.0
    return [
        [
            group[index],
            chunk.row_numbers(index) - 1,
            counts,
            *(take(chunk.columns[name], index) for name in names),
        ]
    ]
