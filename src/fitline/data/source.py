"""A Source: typed columns in chunks that can be read again, and that notices when they differ."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np

from fitline.data.convert import Reading, convert
from fitline.data.judge import Evidence, judge
from fitline.data.levels import level_key
from fitline.data.options import ReadOptions, Value, as_values
from fitline.data.store import Cells, Column, Part, Store
from fitline.data.variable import LOGICAL_LABELS, Variable, declare, fold, match_name
from fitline.errors import DataChangedError, counted, listing, quoted
from fitline.numerics.arrays import checksum
from fitline.results import files
from fitline.results.numbers import exact


@dataclass(frozen=True)
class Chunk:
    """Floats with NaN for missing, or string Series with nulls, by the names they were asked for."""

    columns: Mapping[str, Column]
    size: int
    first_row: int = 0  # rows before this chunk; known from the second pass on
    checksums: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Loader:
    """Turns a part into a chunk. It is small, so that it can be sent to a worker."""

    readings: Mapping[str, tuple[str, Reading]]  # by the name asked for: the column, and how to read it
    with_checksums: bool

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for column, _ in self.readings.values()))

    @cached_property
    def _numeric(self) -> set[str]:
        return {column for column, how in self.readings.values() if how.kind == "number" and how.plain}

    def __call__(self, part: Part) -> Chunk:
        cells = part.read(self.columns, self._numeric)
        columns = {name: convert(cells, column, how) for name, (column, how) in self.readings.items()}
        sums = {name: _checksum(values) for name, values in columns.items()} if self.with_checksums else {}
        return Chunk(columns, cells.size, checksums=sums, notes=cells.notes)


def _checksum(column: Column) -> int:
    return checksum(column.view(np.uint64) if isinstance(column, np.ndarray) else column.hash().to_numpy())


class Source:
    """Data with declared scales and level order, as `fitline.read` returns it."""

    def __init__(self, store: Store, options: ReadOptions, path: str | None = None) -> None:
        self.store, self.options, self.path = store, options, path
        self.cache: dict[int, Chunk] = {}
        self.sizes: list[int] | None = None  # of the parts, once a pass has seen them all
        self._identities = [files.identity(path) for path in store.paths]
        self._checksums: dict[tuple[int, str], int] = {}
        self._notes = dict.fromkeys(store.notes)
        self._settled: dict[str, tuple[Variable, Reading]] = {}
        self._markers: dict[str, tuple[str, ...]] = {}
        self._exact_names = set(store.names)
        self._scales = {self.resolve(name): scale for name, scale in options.scales.items()}
        self._levels = {self.resolve(name): as_values(order) for name, order in options.levels.items()}
        self._missing: Mapping[str, tuple[Value, ...]]
        if isinstance(given := options.missing_values, Mapping):
            self._missing = {self.resolve(name): as_values(codes) for name, codes in given.items()}
        else:
            self._missing = dict.fromkeys(store.names, as_values(given)) if as_values(given) else {}

    @property
    def columns(self) -> list[str]:
        """The names of the variables."""
        return [name for name in self.store.names if name != self.store.row_names]

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self.store.names:
            found[fold(name)].append(name)
        return dict(found)

    def resolve(self, name: str) -> str:
        if name in self._exact_names:
            return name
        doubts = [note for note in self.store.notes if re.search("above the table|no header|--sheet", note)]
        return match_name(str(name), self._by_folded, "".join(f" {note}" for note in doubts))

    def variable(self, name: str) -> Variable:
        variable = self._settle(self.resolve(name))[0]
        return variable if variable.name == name else replace(variable, name=name)

    def variables(self, names: Sequence[str]) -> dict[str, Variable]:
        """As variable() for each, but the first part is read once for all that have to be judged."""
        columns = dict.fromkeys(map(self.resolve, names))
        unjudged = [c for c in columns if c not in self._settled and self.store.known(c) is None]
        if len(unjudged) > 1:
            self.check_files()
            head = next(iter(self.store.parts(unjudged))).read(unjudged, ())
            self._settled.update((column, self._judge(column, head)) for column in unjudged)
        return {name: self.variable(name) for name in names}

    def loader(self, names: Sequence[str]) -> Loader:
        self.variables([name for name in names if name not in self._settled])
        columns = {name: self.resolve(name) for name in names}
        return Loader({name: (c, self._settle(c)[1]) for name, c in columns.items()}, self.store.can_change)

    def notes(self, names: Sequence[str]) -> list[str]:
        """What was skipped or assumed in reading these columns."""
        own = [note for name in names for note in self.variable(name).notes]
        by_markers = defaultdict(list)
        for name in names:
            if markers := self._markers.get(self.resolve(name)):
                by_markers[listing(map(quoted, markers))].append(name)
        gaps = [f"Read {markers} as missing in {listing(where)}." for markers, where in by_markers.items()]
        return [*self._notes, *gaps, *own]

    def _settle(self, column: str) -> tuple[Variable, Reading]:
        if column not in self._settled:
            self._settled[column] = self._judge(column)
        return self._settled[column]

    def _judge(self, column: str, head: Cells | None = None) -> tuple[Variable, Reading]:
        store, scale, order = self.store, self._scales.get(column), self._levels.get(column, ())
        codes = self._missing.get(column, ())
        variable, reading = store.known(column), _with_missing(codes)
        if variable is None:
            self.check_files()
            blank = replace(reading, levels=tuple(map(_spelt, order)))
            options = self.options
            evidence = Evidence(
                column, blank, scale, store.from_text, options.decimal, store.decimal_hint, options.date_order
            )
            verdict = judge(self._cells(column, head), evidence)
            reading, kind = verdict.reading, verdict.reading.kind
            self._markers[column] = verdict.markers
            labels = LOGICAL_LABELS if kind == "logical" else ()
            found = "nominal" if kind in ("text", "logical") else "interval"
            variable = Variable(column, kind, found, value_labels=labels, notes=verdict.notes)
        variable = declare(variable, scale, order)
        if variable.kind == "date":
            variable = variable.noting(f"{quoted(column)} counts in days since 1970-01-01.")
        if codes:
            variable = replace(variable, missing_values=tuple(map(_spelt, codes)))
            self._notes[
                f"Any {listing(map(quoted, variable.missing_values))} counts as missing, as asked."
            ] = None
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

    def _cells(self, column: str, head: Cells | None) -> Iterator[Cells]:
        if head is not None:
            yield head
        for part in islice(self.store.parts([column]), head is not None, None):
            yield part.read([column], ())

    def check_files(self) -> None:
        for path, before in zip(self.store.paths, self._identities, strict=True):
            if (now := files.identity(path)) != before:
                how = "has changed" if now else "has gone"
                raise DataChangedError(
                    f"{quoted(path.name)} {how} since it was first read. Read and fit it again."
                )

    def confirm(self, sizes: list[int], checksums: Sequence[Mapping[str, int]], notes: Sequence[str]) -> None:
        """Record what a whole pass found, and refuse if an earlier pass found something else."""
        self.check_files()
        same = self.sizes in (None, sizes) and all(
            self._checksums.setdefault((k, name), value) == value
            for k, sums in enumerate(checksums)
            for name, value in sums.items()
        )
        if not same:
            raise DataChangedError(
                f"{self.store.title} has changed, or changed its order, between two passes over it. "
                "Fit it again, from a copy that stays the same."
            )
        self.sizes = sizes
        self._notes.update(dict.fromkeys(notes))

    def __repr__(self) -> str:
        return (
            f"<fitline data with {counted(len(self.columns), 'column')}: {listing(map(repr, self.columns))}>"
        )


def _spelt(value: Value) -> str:
    return value if isinstance(value, str) else exact(value)


_AS_STORED = Reading()


def _with_missing(codes: Sequence[Value]) -> Reading:
    spelt = tuple(map(_spelt, codes))
    return Reading(missing_text=spelt, missing_keys=tuple(map(level_key, spelt))) if codes else _AS_STORED
