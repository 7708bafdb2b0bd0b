"""lag() and diff(). They need rows that may lie anywhere, so their columns are loaded, for every row."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.levels import missing, ordering_values, units_of
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.data.store import Column
from fitline.data.variable import check_can_order
from fitline.engine.fold import load
from fitline.errors import FitlineError, counted, quoted
from fitline.formula.compare import as_text
from fitline.formula.definition import Definition
from fitline.formula.evaluate import use_of
from fitline.formula.functions import FUNCTIONS
from fitline.formula.learners import Learnt
from fitline.formula.nodes import Call
from fitline.formula.rowwise import months_since_1970
from fitline.numerics.arrays import Floats, Ints
from fitline.results.notes import Hinted
from fitline.results.numbers import exact

# What a step of time is counted in. Saved models hold these numbers.
ROWS, UNITS, MONTHS, SECONDS = range(4)
_MONTHLY_SLACK = 4  # days, since a month's first or last working day moves


def lagged(
    source: Source, definition: Definition, read: Callable[[Chunk], Chunk]
) -> tuple[Source, Definition, Column, str]:
    """The source, now knowing its rows; the definition with its step of time; the values; and a note."""
    call, order = definition.node, definition.variables.get(definition.order or "")
    assert isinstance(call, Call)
    use, every = use_of(call, definition.constants), source.on_every_row()
    [back] = use.settings.values()
    if source.preparation.settings.get("frequencies") is not None:
        raise FitlineError(f"{use.text} needs rows in time, which rows with frequencies are not.")
    if back % 1 or abs(back) > 2**31:
        raise FitlineError(f"{use.text} needs a whole number of steps.")
    if order is not None:
        check_can_order(order)
    data = load(every, list(definition.variables), partial(_inputs, definition, read))
    if not data.size:
        raise source.without_rows()
    x, is_date, timing = pl.Series(data.columns["x"]), bool(order and order.kind == "date"), (ROWS, 1.0)
    if order is None and definition.panel is None:
        before = x.shift(int(back))
    else:
        earlier, timing = _earlier_rows(definition, data, int(back), use.learnt, is_date)
        before = x.gather(pl.Series(earlier).set(pl.Series(earlier < 0), None))
    evaluate: Any = FUNCTIONS[call.function].evaluate
    values = evaluate([x, before], use)
    if x.dtype != pl.String:  # the difference of two marks would be a gap
        values = np.where(np.isinf(before.to_numpy()), np.inf, values.to_numpy())
    definition = replace(definition, constants={**definition.constants, use.text: timing})
    return source.knowing_rows_of(every), definition, values, _note(definition, *timing, is_date)


def _earlier_rows(
    definition: Definition, data: Chunk, back: int, learnt: Learnt, is_date: bool
) -> tuple[Ints, Any]:
    """Each row's earlier row, or -1; and the clock with its step."""
    order, panel, units = definition.order, definition.panel, np.zeros(data.size, np.intp)
    times = np.arange(data.size, dtype=float) if order is None else np.asarray(data.columns["time"])
    if panel is not None:
        units = units_of(data.columns["unit"], definition.variables[panel])
    placed = np.flatnonzero(np.isfinite(times) & (panel is None or ~missing(data.columns["unit"])))
    next_unit, later = np.diff(units[placed]), np.diff(times[placed])
    if ((next_unit < 0) | ((next_unit == 0) & (later < 0))).any():
        placed = placed[np.lexsort([times[placed], units[placed]])]
    units, times = units[placed], times[placed]
    _check_no_repeats(definition, data, placed, (np.diff(units) == 0) & (np.diff(times) == 0))
    clock, step = learnt or ((ROWS, 1.0) if order is None else _step_of(np.unique(times), is_date))
    earlier, found = np.full(data.size, -1), _find(units, _on_clock(times, clock), back, back * step)
    earlier[placed] = np.where(found < 0, -1, placed[found])
    return earlier, (clock, step)


def _inputs(definition: Definition, read: Callable[[Chunk], Chunk], chunk: Chunk) -> Chunk:
    chunk, call = read(chunk), definition.node
    assert isinstance(call, Call)
    columns = {"x": definition.evaluator(chunk, "mark").operand(call, call.operand)}
    if np.ndim(columns["x"]) == 0 and not isinstance(columns["x"], pl.Series):
        raise FitlineError(f"{call.function}() must name a column.")
    if (order := definition.order) is not None:
        columns["time"] = ordering_values(chunk.columns[order], definition.variables[order])
    if definition.panel is not None:
        columns["unit"] = chunk.columns[definition.panel]
    return Chunk(columns, chunk.size)


def _check_no_repeats(definition: Definition, data: Chunk, placed: Ints, repeats: Any) -> None:
    if not repeats.any():
        return
    one, other = placed[repeats.argmax() :][:2].tolist()
    order, time = definition.variables[str(definition.order)], data.columns["time"][one]
    shown = (
        order.order[int(time) - 1]
        if order.kind == "text"
        else order.spelt(time)
        if order.kind == "date"
        else exact(time)
    )
    if definition.panel is None:
        within = (
            ". If the rows belong to several units, such as firms or people, name that column with panel="
        )
    else:
        within = f" for {definition.panel} {quoted(as_text(data.columns['unit'][one]))}"
    raise FitlineError(
        f"{definition.name} needs each time only once, but rows {one + 1} and {other + 1} "
        f"both have {order.name} {shown}{within}."
    )


def _on_clock(times: Floats, clock: float) -> Floats:
    if clock == ROWS:
        return np.arange(len(times), dtype=float)
    return (
        months_since_1970(times) if clock == MONTHS else np.rint(times * 86400) if clock == SECONDS else times
    )


def _step_of(distinct: Floats, is_date: bool) -> tuple[int, float]:
    """The greatest common divisor of the differences; or one row, where time has no regular step."""
    clock = (MONTHS if _is_monthly(distinct) else SECONDS) if is_date else UNITS
    ticks = _on_clock(distinct, clock)
    if (ticks % 1).any() or np.abs(ticks).max(initial=0) >= 2**53:
        return ROWS, 1.0
    gaps = np.diff(ticks).astype(np.int64)
    step = int(np.gcd.reduce(gaps)) or 1
    return (ROWS, 1.0) if is_date and len(gaps) and step != gaps.min() else (clock, float(step))


def _is_monthly(days: Floats) -> bool:
    months = months_since_1970(days).astype(np.int64)
    edges = ((months + k).astype("datetime64[M]").astype("datetime64[D]").astype(float) for k in (0, 1))
    return (
        len(days) > 1
        and bool(np.diff(months).all())
        and any(np.ptp(days - edge) <= _MONTHLY_SLACK for edge in edges)
    )


def _find(units: Ints, times: Floats, rows: int, back: float) -> Ints:
    """Among rows sorted by unit and time, the row of the same unit that much earlier, or -1."""
    found = np.arange(len(times)) - rows
    is_found = (found >= 0) & (found < len(times))
    found = np.where(is_found, found, 0)
    # Only after a gap can the row lie elsewhere than that many rows back.
    sought = np.flatnonzero(~is_found | (units[found] != units) | (times[found] != times - back))
    keys, wanted = (
        units + 1j * times,
        units[sought] + 1j * (times[sought] - back),
    )  # complex numbers sort by both
    nearest = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    found[sought] = np.where(keys[nearest] == wanted, nearest, -1)
    return found


def _note(definition: Definition, clock: float, step: float, is_date: bool) -> str:
    within = "" if definition.panel is None else f" within {definition.panel}"
    if definition.order is None and definition.panel is None:
        return Hinted(
            "Lags follow the order of the rows, as one series.",
            "If they belong to several units, pass panel=.",
        )
    if definition.order is None:
        return f"Lags follow the order of the rows{within}."
    if clock == ROWS:
        return f"{definition.order} has no regular step, so lags count rows{within}, whatever the gaps."
    size, noun = (
        (step, "month") if clock == MONTHS else (step, "second") if step % 86400 else (step // 86400, "day")
    )
    length = counted(int(size), noun) if is_date else exact(step)
    return f"Lags follow {definition.order}{within} in steps of {length}; a gap gives a missing value."
