"""The columns to correlate, each with its role, as chunks of floats."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fitline.data.cells.levels import Levels, count_values, ordering_values, settle_levels
from fitline.data.chunk import Chunk
from fitline.data.options import Value, option
from fitline.data.source import Source
from fitline.data.variable import Variable
from fitline.engine.fold import first, fold, load
from fitline.errors import FitlineError, RowError, listing, quoted
from fitline.numerics.arrays import Floats

MOST_COLUMNS = 1000
MOST_LEVELS = 2000
_Counts = dict[str, Counter[Value] | None]  # None once a column has too many values


@dataclass(frozen=True)
class Coding:
    """Turns chunks into floats: a category becomes its level's position, unless `scored` keeps its number."""

    levels: Mapping[str, Levels]
    scored: frozenset[str] = frozenset()
    listwise: bool = False
    ordered: Mapping[str, Variable] = field(
        default_factory=dict
    )  # text, whose unused levels keep their places

    def __call__(self, chunk: Chunk) -> Chunk:
        columns: dict[str, Floats] = {}
        for name, column in chunk.columns.items():
            if isinstance(column, np.ndarray) and (name not in self.levels or name in self.scored):
                if (is_infinite := np.isinf(column)).any():
                    raise RowError(
                        f"Column {quoted(name)} has an infinite value at ",
                        int(is_infinite.argmax()) + 1,
                        ". Correct it.",
                    )
                columns[name] = column
            elif name in self.ordered:
                columns[name] = ordering_values(column, self.ordered[name])
            else:
                codes = self.levels[name].code(column)
                columns[name] = np.where(codes < 0, np.nan, codes + 1.0)
        if self.listwise:
            gaps = np.logical_or.reduce([np.isnan(values) for values in columns.values()])
            columns = {name: np.where(gaps, np.nan, values) for name, values in columns.items()}
        return replace(chunk, columns=columns)


@dataclass(frozen=True)
class Columns:
    source: Source
    names: list[str]
    roles: Mapping[str, str]  # interval, ordinal, binary or nominal
    coding: Coding
    notes: list[str]
    controls: Sequence[str] = ()

    @property
    def read(self) -> list[str]:
        return [*self.names, *self.controls]

    def loaded(self, names: Sequence[str]) -> dict[str, Floats]:
        chunk = load(self.source, self.read if self.coding.listwise else names, self.coding)
        return {name: np.asarray(chunk.columns[name], float) for name in names}

    def sampled(
        self, names: Sequence[str], most: int, extremes: bool = False
    ) -> tuple[dict[str, Floats], bool]:
        """All rows or a seeded `most` of them, perhaps with the extremes; and whether that is a sample."""
        total = self.source.whole.cases
        if total <= most:
            return self.loaded(names), False
        wanted = np.sort(np.random.default_rng(1896).choice(total, most, replace=False))
        chunk = load(
            self.source,
            self.read if self.coding.listwise else names,
            partial(_picked, self.coding, wanted, extremes),
        )
        return {name: np.asarray(chunk.columns[name]) for name in names}, True


def _picked(coding: Coding, wanted: np.ndarray, extremes: bool, chunk: Chunk) -> Chunk:
    here = chunk.holding(wanted)[1]
    columns = {name: np.asarray(values) for name, values in coding(chunk).columns.items()}
    if extremes:
        ends = [np.nan_to_num(side * v, nan=-np.inf).argmax() for v in columns.values() for side in (1, -1)]
        here = np.sort(np.append(here, np.setdiff1d(ends, here)))
    return Chunk({name: values[here] for name, values in columns.items()}, len(here))


def _count(chunk: Chunk) -> _Counts:
    counts = {name: count_values(column) for name, column in chunk.columns.items()}
    return {name: found if len(found) <= MOST_LEVELS else None for name, found in counts.items()}


def _merge_counts(left: _Counts, right: _Counts) -> _Counts:
    totals = {name: None if a is None or (b := right[name]) is None else a + b for name, a in left.items()}
    return {
        name: None if total is None or len(total) > MOST_LEVELS else total for name, total in totals.items()
    }


def learn_levels(source: Source, names: Sequence[str], notes: list[str]) -> dict[str, Levels | None]:
    counts = (fold(source, names, _count, _merge_counts) if names else None) or {
        name: Counter() for name in names
    }
    levels: dict[str, Levels | None] = dict.fromkeys(names)
    for name, found in counts.items():
        if found is not None:
            levels[name], said = settle_levels(found, source.variable(name))
            notes += said
    return levels


def _row_numbers(chunk: Chunk) -> list[str]:
    def counts_rows(name: str, values: Floats) -> bool:
        named = re.search(r"(?i)(^|[\W_])(id|no|row|index|case|subject|obs)$", name)
        is_consecutive = (
            len(values) > 2
            and bool((np.diff(values[:1000]) == 1).all())
            and bool((np.diff(values) == 1).all())
        )
        # A few steps of 1 may as well be doses.
        return is_consecutive and (named is not None or (values[0] in (0, 1) and len(values) >= 10))

    return [name for name, column in chunk.columns.items() if counts_rows(name, np.asarray(column))]


def name_list(given: object, what: str) -> list[str]:
    if isinstance(given, str):
        return [given]
    try:
        return [str(name) for name in given]  # type: ignore[attr-defined]
    except TypeError:
        raise FitlineError(f"{what} must be a list of column names, not {given!r}.") from None


def choose_columns(
    source: Source, named: object, controls: Sequence[str], nominal_ok: bool, listwise: bool, fewest: int = 2
) -> Columns:
    taken = {source.resolve(name) for name in controls}
    names = (
        [name for name in source.columns if name not in taken]
        if named is None
        else name_list(named, "columns")
    )
    if len({source.resolve(name) for name in names} | taken) < len(names) + len(controls):
        raise FitlineError("Name each column only once, among the columns and those given.")
    if len(names) > MOST_COLUMNS:
        raise FitlineError(
            f"{len(names):,} columns are more than the limit of {MOST_COLUMNS:,} for a matrix. Name fewer."
        )
    variables = source.variables([*names, *controls])
    notes: list[str] = []
    found = learn_levels(
        source, [name for name, variable in variables.items() if variable.categorical], notes
    )
    levels = {name: known for name, known in found.items() if known is not None}
    roles = {
        name: "binary" if name in levels and len(levels[name].labels) <= 2 else v.scale
        for name, v in variables.items()
    }

    def leave_out(unwanted: Sequence[str], reason: str) -> None:
        if named is None and unwanted and len(names) - len(unwanted) >= fewest:
            names[:] = [name for name in names if name not in unwanted]
            notes.append(f"Left out {listing(map(quoted, unwanted))}: {reason}.")

    nominal = [name for name in names if roles[name] == "nominal"]
    leave_out(
        [n for n in nominal if n not in levels or len(levels[n].labels) > 0.9 * sum(levels[n].counts)],
        "an identifier, or too many levels",
    )
    if not nominal_ok:
        leave_out([name for name in nominal if name in names], "nominal, so this method does not apply")
    if named is None and (numeric := [name for name in names if roles[name] == "interval"]):
        leave_out(first(source.on_every_row(), numeric, _row_numbers) or [], "it only numbers the rows")
    for name in [*names, *controls]:
        if (
            name in found
            and name not in levels
            and (roles[name] == "nominal" or variables[name].kind == "text")
        ):
            raise FitlineError(
                f"{quoted(name)} has more than the limit of {MOST_LEVELS:,} levels. Leave it out."
            )
        if roles[name] == "nominal" and not nominal_ok and name in names:
            raise FitlineError(
                f"{quoted(name)} is nominal: its levels have no order, so this method does not apply. Give "
                f"their order with {option('levels', name + '=low,middle,high')}, or let cor choose."
            )
        if roles[name] == "binary" and len(levels[name].labels) == 2:
            notes.append(
                f"For the sign, {name} rises from {quoted(levels[name].labels[0])} "
                f"to {quoted(levels[name].labels[1])}."
            )
    if len(names) < fewest:
        raise FitlineError(
            "At least two columns are needed, "
            f"but there {'is only ' + quoted(names[0]) if names else 'are none'}."
        )
    scored = frozenset(
        name
        for name, v in variables.items()
        if roles[name] != "nominal" and v.kind != "text" and list(v.order) == sorted(v.order)
    )
    ordered = {name: v for name, v in variables.items() if (v.kind, v.scale) == ("text", "ordinal")}
    return Columns(source, names, roles, Coding(levels, scored, listwise, ordered), notes, controls)
