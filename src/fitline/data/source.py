"""A Source: typed columns in chunks that can be read again, and that notices when they differ."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import islice
from operator import methodcaller
from typing import Any, Self

import polars as pl

from fitline.data.cells.census import Census, take_census
from fitline.data.cells.convert import Reading, cleaned, fault
from fitline.data.cells.judge import Context, Doubt, judge, word_among_numbers
from fitline.data.cells.levels import level_key
from fitline.data.chunk import Extent
from fitline.data.loader import Kept, Loader
from fitline.data.options import ReadOptions, Value, as_values
from fitline.data.steps import Preparation, Step
from fitline.data.store import Cells, Column, Part, Runner, Store, run_here
from fitline.data.variable import (
    LOGICAL_LABELS,
    Variable,
    by_folded,
    declaration_notes,
    declare,
    folded,
    match_name,
)
from fitline.errors import DataChangedError, FitlineError, RowError, counted, listing, quoted
from fitline.results import files
from fitline.results.notes import Note, noted
from fitline.results.numbers import as_written


def _census(marks: Mapping[str, str | None], keep: bool, part: Part) -> tuple[list[Census], Cells | None]:
    plain = {column: mark for column, mark in marks.items() if mark}
    cells = part.read(list(marks), plain.keys(), next(iter(plain.values()), "."))
    return [take_census(cells.columns[c], mark) for c, mark in marks.items()], cells if keep else None


class Source:
    """Data with declared scales and level order, as `fitline.read` returns it."""

    def __init__(
        self, store: Store, options: ReadOptions, path: str | None = None, run: Runner = run_here
    ) -> None:
        self.store, self.options, self.path, self._run = store, options, path, run
        self.preparation = Preparation()
        self.extents: list[Extent] = []  # of the parts, once a pass has seen them all
        self._are_cases_known = False  # for this preparation; the rows are the same for any
        self._computed: dict[str, str | int] = {}
        self.is_watched = store.can_change  # each pass takes checksums
        self.is_noted_next = False  # the next pass takes them, for later ones to compare with
        self.is_revisited = False  # by many passes, so that a frame's converted columns are worth keeping
        self._kept: dict[int, Kept] = {}
        self._identities = [files.identity(path) for path in store.paths]
        self._checksums: dict[tuple[int, str], int] = {}
        self._censuses: dict[str, Census] = {}
        self._settled: dict[str, tuple[Variable, Reading]] = {}
        self._markers: dict[str, tuple[str, ...]] = {}
        self._exact_names = set(store.names)
        self._scales = {self._stored(name): scale for name, scale in (options.scales or {}).items()}
        self._levels = {
            self._stored(name): as_values(order) for name, order in (options.levels or {}).items()
        }
        self._missing: Mapping[str, tuple[Value, ...]]
        if isinstance(given := options.missing_values, Mapping):
            self._missing = {self._stored(name): as_values(codes) for name, codes in given.items()}
        else:
            self._missing = dict.fromkeys(store.names, as_values(given)) if given is not None else {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for path in self.store.paths:
            files.protect(path)  # in this process too

    @property
    def columns(self) -> list[str]:
        """The names of the variables."""
        names = dict.fromkeys([*self.store.names, *self.preparation.names("defined")])
        return [n for n in names if n != self.store.row_names and n not in self.preparation.unlisted]

    @property
    def whole(self) -> Extent:
        return reduce(Extent.plus, self.extents, Extent())

    @property
    def has_frequencies(self) -> bool:
        return bool(self.preparation.having("frequency"))

    def prepared(self, preparation: Preparation) -> Self:
        """The same data, and all that is known of it, with other steps."""
        other = copy(self)
        other.preparation, other._kept, other._are_cases_known = preparation, self._kept, False
        other._computed = {**preparation.names("defined", "term"), **preparation.aliases}
        return other

    def on_every_row(self) -> Self:
        """Where an undefined value is marked, since its row may well be one that is filtered out."""
        gates = self.preparation.having("condition", "frequency")
        return self.prepared(self.preparation.without(gates)).changing(undefined="mark")

    def changing(self, **changes: Any) -> Self:
        """With these fields of its preparation changed."""
        return self.prepared(replace(self.preparation, **changes))

    def knowing_rows_of(self, other: "Source") -> Self:
        """So that a chunk knows its rows' numbers from the first pass on."""
        source = self.prepared(self.preparation)
        source.extents = other.extents
        return source

    def naming_groups(self, names: Iterable[str]) -> Self:
        """These columns only name groups, so that 136A among their numbers is one more name, and no slip."""
        computed_from = self.preparation.behind(range(len(self.preparation.steps)))[0]
        keys = [key for key in map(self.key, filter(self.has, names)) if isinstance(key, str)]
        self._take_census(columns := [key for key in keys if key not in (*self._scales, *computed_from)])
        found = {
            c: word_among_numbers(self._censuses[c], self._context(c)) for c in columns if c in self._censuses
        }
        if not (words := {column: word for column, word in found.items() if word is not None}):
            return self
        other = self.prepared(self.preparation)
        other._scales = self._scales | dict.fromkeys(words, "nominal")
        other._censuses = {column: census for column, census in self._censuses.items() if column not in words}
        other._settled, other._kept, other._checksums = dict(self._settled), {}, {}
        for column, word in words.items():
            variable, reading = other._judge(column)
            said = f"{quoted(column)} names groups, so every value in it is a name, such as {quoted(word)}."
            other._settled[column] = replace(variable, declared=False).noting(said), reading
        return other

    def as_typed(self, names: Iterable[str]) -> Self:
        """These columns keep their cells' text, unjudged, if they have no stored type and no step reads
        them."""
        computed_from = self.preparation.behind(range(len(self.preparation.steps)))[0]
        keys = (key for key in map(self.key, names) if isinstance(key, str) and key not in computed_from)
        text = {
            key: (Variable(key, "text", "nominal"), Reading(kind="text", is_clean=True))
            for key in keys
            if self.store.known(key) is None
        }
        if not text:
            return self
        other = self.prepared(self.preparation)
        other._settled, other._kept, other._checksums = self._settled | text, {}, {}
        return other

    def with_step(self, step: Step) -> Self:
        return self.changing(steps=(*self.preparation.steps, step))

    @property
    def scheduler(self) -> str | None:
        return None if self.store.is_copy else self.options.scheduler

    def on(self, scheduler: str) -> Self:
        other = self.prepared(self.preparation)
        other.options = replace(self.options, scheduler=scheduler)
        return other

    @property
    def is_distributed(self) -> bool:
        return self.scheduler is not None or self.store.is_on_dask

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        return by_folded(self.store.names)

    def _stored(self, name: str) -> str:
        if name in self._exact_names:
            return name
        return match_name(str(name), self._by_folded, "".join(f" {note}" for note in self.store.doubts))

    def resolve(self, name: str) -> str:
        """The column, stored or computed, that a name means."""
        if name in self._computed or name in self._exact_names:
            return name
        if not (defined := self.preparation.names("defined").keys() - self._exact_names):
            return self._stored(name)
        return match_name(str(name), by_folded([*self.store.names, *defined]))

    def has(self, name: str) -> bool:
        known = (*self._by_folded, *map(folded, self._computed))
        return name in self._exact_names or folded(name) in known

    def key(self, name: str) -> str | int:
        return self._computed.get(column := self.resolve(name), column)

    def variable(self, name: str) -> Variable:
        key = self.key(name)
        variable = self._settle(key)[0] if isinstance(key, str) else self.preparation.steps[key].variable
        if self.preparation.labels or self.preparation.value_labels:
            variable = self.preparation.labelled(variable)
        return variable if variable.name == name else replace(variable, name=name)

    def variables(self, names: Sequence[str]) -> dict[str, Variable]:
        """As variable() for each, but with one pass for all that have to be judged."""
        self._take_census([key for key in map(self.key, names) if isinstance(key, str)])
        return {name: self.variable(name) for name in names}

    def _behind(self, names: Sequence[str]) -> tuple[list[str], list[int]]:
        return self.preparation.behind(
            [*map(self.key, names), *self.preparation.having("condition", "frequency")]
        )

    def loader(self, names: Sequence[str]) -> Loader:
        self._take_census(columns := self._behind(names)[0] or list(self.store.names[:1]))
        decimal = self.options.decimal or self.store.spelling.decimal_hint or "."
        keys, readings = {name: self.key(name) for name in names}, {c: self._settle(c)[1] for c in columns}
        return Loader(keys, readings, decimal, self.is_watched or self.is_noted_next, self.preparation)

    def first_cells(self, columns: Sequence[str]) -> Mapping[str, Column]:
        """Of the first part, as they stand."""
        parts = list(islice(self.store.parts(columns), 1))
        [cells] = self._run(methodcaller("read", list(columns)), parts, self.scheduler)
        return cells.columns  # type: ignore[no-any-return]

    def kept(self, part: int) -> Kept | None:
        is_worth_it = self.store.worth_caching or (self.is_revisited and self.store.is_borrowed)
        return self._kept.setdefault(part, Kept()) if is_worth_it else None

    def notes(self, names: Sequence[str]) -> list[Note]:
        """How the rows were prepared, and what was skipped or assumed in reading these columns."""
        columns, steps = self._behind(names)
        variables = [self._settle(column)[0] for column in columns]
        variables += [self.preparation.steps[k].variable for k in steps]
        by_markers = defaultdict(list)
        for column in columns:
            if markers := self._markers.get(column):
                by_markers[listing(map(quoted, markers))].append(column)
        is_kept_here = self.options.scheduler is not None and self.scheduler is None
        texts = [
            *self.store.notes,
            *(
                [f"{self.store.title} had to be unpacked, so it was read here and not on the cluster."]
                if is_kept_here
                else []
            ),
            *declaration_notes(variables[: len(columns)]),
            *(f"Read {markers} as missing in {listing(where)}." for markers, where in by_markers.items()),
            *dict.fromkeys(note for variable in variables for note in variable.notes),
        ]
        prepared = self.preparation.notes(self.whole) if self.preparation.steps else []
        return [*prepared, *noted("reading", texts)]

    def _context(self, column: str) -> Context:
        codes, order = (
            tuple(map(as_written, given.get(column, ()))) for given in (self._missing, self._levels)
        )
        blank = Reading(missing_text=codes, missing_keys=tuple(map(level_key, codes)), levels=order)
        options = self.options
        return Context(
            column, blank, self._scales.get(column), self.store.spelling, options.decimal, options.date_order
        )

    def _take_census(self, columns: Sequence[str]) -> None:
        unseen = (c for c in columns if c not in self._settled and c not in self._censuses)
        marks = {c: self._context(c).plain_decimal for c in unseen if self.store.known(c) is None}
        if not marks:
            return
        self.check_files()
        keep = self.store.worth_caching and self.store.spelling.typed and not self.is_distributed
        whole: list[Census] = []
        work, parts = partial(_census, marks, keep), self.store.parts(list(marks))
        for k, (found, cells) in enumerate(self._run(work, parts, self.scheduler)):
            whole = list(map(Census.merge, whole, found)) if k else found
            if cells is not None:
                self._kept.setdefault(k, Kept()).parsed = cells
        self._censuses.update(zip(marks, whole, strict=True))

    def _settle(self, column: str) -> tuple[Variable, Reading]:
        if column not in self._settled:
            self._settled[column] = self._judge(column)
        return self._settled[column]

    def _judge(self, column: str) -> tuple[Variable, Reading]:
        variable = self.store.known(column)
        scale = self._scales.get(column)
        order = self._levels.get(column, ())
        codes = self._missing.get(column, ())
        reading = replace(self._context(column).blank, levels=()) if codes else _AS_STORED
        if variable is None:
            self._take_census([column])
            verdict = judge(self._censuses[column], self._context(column))
            if isinstance(verdict, Doubt):
                raise self._located(column, verdict)
            reading, self._markers[column] = verdict.reading, verdict.markers
            kind = "number" if reading.kind == "time" else reading.kind
            labels = LOGICAL_LABELS if kind == "logical" else ()
            found = "nominal" if kind in ("text", "logical") else "interval"
            variable = Variable(column, kind, found, value_labels=labels, notes=verdict.notes)
        variable = declare(variable, scale, order)
        if variable.kind == "date":
            variable = variable.noting(f"{quoted(column)} counts in days since 1970-01-01.")
        if codes:
            variable = replace(variable, missing_values=reading.missing_text[: len(codes)])
            marked = [code.replace(reading.decimal, ".") for code in variable.missing_values]
            numbers = (variable.code_of(code) for code in (*variable.missing_values, *marked))
            reading = replace(reading, missing_numbers=tuple(code for code in numbers if code is not None))
        if variable.kind == "text":
            reading = replace(reading, kind="text", levels=tuple(map(str, variable.order)))
            if variable.scale == "interval":
                scored = f"{quoted(column)} is scored 1 to {len(variable.order)} in the order of its levels."
                scores = tuple((float(k), str(level)) for k, level in enumerate(variable.order, 1))
                variable = replace(variable, kind="number", order=(), value_labels=scores).noting(scored)
                reading = replace(reading, kind="score")
        return variable, reading

    def _located(self, column: str, doubt: Doubt) -> FitlineError:
        rows_before, work = 0, partial(_first_fault, column, doubt)
        for size, error in self._run(work, self.store.parts([column]), self.scheduler):
            if error is not None:
                return error.shifted(rows_before) if isinstance(error, RowError) else error
            rows_before += size
        return FitlineError(f"Column {quoted(column)}{doubt.problem}")

    def check_files(self) -> None:
        for path, before in zip(self.store.paths, self._identities, strict=True):
            if (now := files.identity(path)) != before:
                how = "has changed" if now else "has gone"
                raise DataChangedError(
                    f"{quoted(path.name)} {how} since it was first read. Read and fit it again."
                )

    def confirm(self, extents: list[Extent], checksums: Sequence[Mapping[str, int]]) -> None:
        """Record what a whole pass found, and refuse if an earlier pass found something else."""
        self.check_files()
        compared = slice(None if self._are_cases_known else 1)
        before, now = ([extent[compared] for extent in found] for found in (self.extents, extents))
        same = before in ([], now) and all(
            self._checksums.setdefault((k, name), value) == value
            for k, sums in enumerate(checksums)
            for name, value in sums.items()
        )
        if not same:
            raise self.changed()
        self.extents, self._are_cases_known, self.is_noted_next = extents, True, False
        if (
            (conditions := self.preparation.having("condition"))
            and self.whole.excluded
            and not self.whole.cases
        ):
            texts = listing(quoted(self.preparation.steps[k].text) for k in conditions)
            raise FitlineError(f"where={texts} keeps none of the {self.whole.excluded:,} rows.")

    def without_rows(self) -> FitlineError:
        return FitlineError(f"{self.store.title} has no rows: the table is empty.")

    def changed(self) -> DataChangedError:
        return DataChangedError(
            f"{self.store.title} has changed, or changed its order, between two passes over it. "
            "Fit it again, from a copy that stays the same."
        )

    def __repr__(self) -> str:
        return (
            f"<fitline data with {counted(len(self.columns), 'column')}: {listing(map(repr, self.columns))}>"
        )


def _first_fault(column: str, doubt: Doubt, part: Part) -> tuple[int, FitlineError | None]:
    cells = part.read([column])
    rows = (cleaned(pl.Series(cells.columns[column]).cast(pl.String)) == doubt.cell).arg_true()
    return cells.size, fault(cells, rows[0], f"In column {quoted(column)}, ", doubt.problem) if len(
        rows
    ) else None


_AS_STORED = Reading()
