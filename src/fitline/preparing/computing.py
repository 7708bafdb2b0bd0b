"""From an expression to a step of a Source: its levels are verified and its constants learnt."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.conform import conformed
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.data.steps import Role, Step, Undefined
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.engine.fold import first, fold
from fitline.errors import FitlineError, RowError, quoted, suggestion
from fitline.formula.compare import as_text
from fitline.formula.definition import Definition
from fitline.formula.evaluate import learner_of, listed, use_of
from fitline.formula.nodes import (
    Call,
    Chain,
    Name,
    Node,
    Number,
    Text,
    calls_in,
    columns_of,
    spell,
    unwrapped,
    walk,
)
from fitline.preparing.lags import lagged

_MOST_OFFERED = 2000  # levels, among which the nearest is sought


def with_parts(source: Source, *nodes: Node) -> Source:
    """With a column for each part of these that needs one."""
    names = {part.name: part.computed for node in nodes for part in walk(node) if isinstance(part, Name)}
    for name, node in names.items():
        source = source if node is None else with_expression(source, "term", name, node, name)
    check_levels(source, nodes)
    return source


def with_expression(source: Source, role: Role, name: str, node: Node, text: str) -> Source:
    source = with_parts(source, node)
    definition, settings = Definition(name, node, {}), source.preparation.settings
    if definition.is_in_time:
        definition = replace(definition, order=settings.get("order"), panel=settings.get("panel"))
    timing = filter(None, [definition.order, definition.panel])
    definition = replace(definition, variables=source.variables([*columns_of(node), *timing]))
    notes = []
    for call in reversed(calls_in(node)):  # inner calls first
        if learner := learner_of(call):
            summary = fold(
                source.changing(undefined="leave"),
                columns_of(call),
                partial(_summarise, definition, call),
                lambda a, b: a.merge(b),
            )
            if summary is None:
                raise FitlineError(f"{spell(call)} has no values to learn from.")
            constants = {**definition.constants, spell(call): learner.constants(summary, use_of(call))}
            definition = replace(definition, constants=constants)
            notes += [learner.note(use_of(call, constants))] if learner.note else []
    return with_definition(source, role, text, definition, *notes)


def _summarise(definition: Definition, call: Call, chunk: Chunk) -> Any:
    values, learner = np.asarray(definition.evaluator(chunk, "leave").numbers(call.operand)), learner_of(call)
    known = values[np.isfinite(values)]
    return learner.summarise(known, None, use_of(call)) if learner and known.size else None


def with_definition(source: Source, role: Role, text: str, definition: Definition, *notes: str) -> Source:
    """The definition may have been made for other data."""
    found = source.variables(list(definition.variables))
    inputs, read = {name: source.key(name) for name in found}, partial(_as_defined, definition, found)
    if definition.is_in_time:
        source, definition, values, note = lagged(source, definition, read)
        step = Step(
            role,
            definition.variable.noting(*notes, note),
            text,
            inputs,
            partial(_defined_in_time, definition.name, values),
            definition,
        )
        return source.with_step(step)
    compute = partial(_compute, definition, read)
    # Without rows, what is left to go wrong is a value of the wrong kind.
    compute(
        Chunk(
            {n: pl.Series(dtype=pl.String) if v.kind == "text" else np.empty(0) for n, v in found.items()}, 0
        ),
        "leave",
    )
    return source.with_step(Step(role, definition.variable.noting(*notes), text, inputs, compute, definition))


def _as_defined(definition: Definition, found: Mapping[str, Variable], chunk: Chunk) -> Chunk:
    pairs = ((name, new, definition.variables[name]) for name, new in found.items())
    return replace(
        chunk, columns={name: conformed(chunk.columns[name], new, old) for name, new, old in pairs}
    )


def _compute(definition: Definition, read: Any, chunk: Chunk, undefined: Undefined) -> Column:
    with np.errstate(all="ignore"):
        return definition.values(read(chunk), undefined)


def stored(values: Column, chunk: Chunk, undefined: Undefined) -> Column:
    """For a column that was made for every row at once."""
    if chunk.origin is None:
        return values[chunk.before.rows : chunk.before.rows + chunk.size]
    return values[chunk.origin + chunk.before.rows]


def _defined_in_time(name: str, values: Column, chunk: Chunk, undefined: Undefined) -> Column:
    here = stored(values, chunk, undefined)
    if undefined == "refuse" and isinstance(here, np.ndarray) and (faulty := np.isinf(here)).any():
        cause = (
            ": it rests on a value that is infinite, or outside a function's domain, such as the log of 0."
        )
        raise RowError(f"{name} is undefined at ", int(faulty.argmax()) + 1, cause)
    return here


def _compared(nodes: tuple[Node, ...]) -> Iterator[tuple[str, Any]]:
    """Each column that is compared with a constant, and that constant."""
    for part in (part for node in nodes for part in walk(node) if isinstance(part, Chain)):
        match [*map(unwrapped, part.operands)], part.operators:
            case [Name(name), values], ("%in%",):
                yield from ((name, value) for value in listed(values) if value == value)
            case [Name(name), Text(value) | Number(value)] | [Text(value) | Number(value), Name(name)], (
                sign,
            ):
                yield from [(name, value)] if sign in ("==", "!=", "<", "<=", ">", ">=") else []


def check_levels(source: Source, nodes: tuple[Node, ...]) -> None:
    """A level that does not exist is a slip, which would silently match no row or every row."""
    sought: dict[str, dict[str, None]] = {}
    for name, value in _compared(nodes):
        if (variable := source.variable(name)).kind == "text" and as_text(value) not in variable.order:
            sought.setdefault(name, {})[as_text(value)] = None
    for name, levels in sought.items():
        every = source.on_every_row()
        if first(every, [name], partial(_has_all, name, list(levels))):
            continue
        found = fold(every, [name], partial(_levels, name, list(levels)), _merge_levels) or (set(), set())
        if absent := [level for level in levels if level not in found[0]]:
            known = sorted({*found[1], *map(str, source.variable(name).order)})
            advice = suggestion(absent[0], known, "levels")
            raise FitlineError(f"{quoted(name)} has no level {quoted(absent[0])}. {advice}")


def _levels(name: str, sought: list[str], chunk: Chunk) -> tuple[set[str], set[str]]:
    """Those sought that occur, and some of all that do."""
    values = pl.Series(chunk.columns[name]).unique().drop_nulls().str.strip_chars().str.normalize("NFC")
    present = set(values.filter(values.is_in([level.strip() for level in sought])))
    return {level for level in sought if level.strip() in present}, set(values.sort().head(_MOST_OFFERED))


def _has_all(name: str, sought: list[str], chunk: Chunk) -> list[str]:
    """Never None, so that only the first chunk is asked."""
    return sought if len(_levels(name, sought, chunk)[0]) == len(sought) else []


def _merge_levels(a: tuple[set[str], set[str]], b: tuple[set[str], set[str]]) -> tuple[set[str], set[str]]:
    return a[0] | b[0], a[1] if len(a[1]) >= _MOST_OFFERED else a[1] | b[1]
