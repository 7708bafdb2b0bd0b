"""The one rule that decides what a column of text cells holds. docs/reading.md states it in words."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitline.data.cells import dates
from fitline.data.cells.census import Census
from fitline.data.cells.convert import Reading, cleaned
from fitline.data.cells.levels import FEW_CELLS
from fitline.data.cells.numbers import (
    DITTO,
    LETTER_FLAG,
    MISSING_NUMBER,
    MISSING_TEXT,
    NUMBER,
    SIGN_FLAG,
    SYMBOL,
    UNCALCULATED,
    is_gap,
    readings,
    undressed,
)
from fitline.data.options import option
from fitline.data.store import Spelling
from fitline.errors import listing, quoted
from fitline.results.numbers import exact

_MOST_CODES = 20
_WORD = re.compile(r"(?!(?i:true|false|inf|ditto))[A-Za-z](?:[A-Za-z _-]*[A-Za-z])?[0-9]?")
_MEASUREMENT = (
    r"^(?:[<>~≤≥]=? ?|[A-Z]{3} )?[-+−]?[.,]?[0-9][0-9.,: ]*[^0-9\-–]{0,8}$|^[0-9]+[-/.][0-9]+[-/.][0-9]+[ T]"
)


@dataclass(frozen=True)
class Context:
    """What is known of a column besides its cells."""

    column: str
    blank: Reading  # holds the user's missing values and declared levels
    scale: str | None
    spelling: Spelling
    decimal: str | None
    date_order: str | None

    @property
    def plain_decimal(self) -> str | None:
        """The mark under which a cell that parses is a number without more ado, if there is one."""
        if not self.spelling.typed or self.scale in ("nominal", "ordinal") or self.blank.levels:
            return None
        return self.decimal or ("." if self.spelling.decimal_hint == "" else self.spelling.decimal_hint)


@dataclass(frozen=True)
class Verdict:
    reading: Reading
    notes: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()  # seen, and read as missing


@dataclass(frozen=True)
class Doubt:
    """The column cannot be read without a guess. `problem` follows the place of `cell` in the message."""

    cell: str
    problem: str


@dataclass(frozen=True)
class _Cells:
    """Different cells, and how often each occurs."""

    text: pl.Series
    counts: pl.Series

    def where(self, mask: pl.Series) -> "_Cells":
        return _Cells(self.text.filter(mask), self.counts.filter(mask))

    def share(self, mask: pl.Series) -> float:
        return float(self.counts.filter(mask).sum()) / self.total

    @property
    def total(self) -> int:
        return int(self.counts.sum())


def _are_plain_words(census: Census, blank: Reading) -> bool:
    """As the levels of most factors are. No rule has more to say of them, and each takes a while to ask."""
    if (
        census.plain
        or blank.levels
        or blank.missing_text
        or len(census.cells) > FEW_CELLS
        or not census.is_complete
    ):
        return False
    return all(_WORD.fullmatch(cell) and not is_gap(cell) for cell in census.cells.to_list())


def judge(census: Census, context: Context) -> Verdict | Doubt:
    blank, name, decimal = context.blank, quoted(context.column), context.plain_decimal or "."
    if census.cells.is_empty():
        return Verdict(replace(blank, kind="number", decimal=decimal))
    if _are_plain_words(census, blank):
        return Verdict(_as_text(context, is_clean=True))
    every = _Cells(cleaned(census.cells), census.counts)
    if census.plain:
        spelt = pl.Series(
            [exact(v).replace(".", decimal) if math.isfinite(v) else "inf" for v in census.plain]
        )
        counts = pl.Series([census.plain_count - len(spelt) + 1] + [1] * (len(spelt) - 1))
        every = _Cells(pl.concat([every.text, spelt]), pl.concat([every.counts, counts]))
    every = every.where(~every.text.is_in(["", *blank.missing_text]))
    if doubt := _unless_values(every.text, context):
        return doubt
    gaps = every.text.str.contains(MISSING_NUMBER)
    cells, markers = every.where(~gaps), every.text.filter(gaps).unique(maintain_order=True)
    as_text = _text_verdict(census, every.text, context)
    if cells.text.is_empty():
        return as_text if blank.levels else Verdict(replace(blank, kind="number"), markers=tuple(markers))
    if cells.text.str.to_lowercase().is_in(["true", "false"]).all() and "None" not in markers:
        is_declared = context.scale in ("nominal", "ordinal") or blank.levels
        return as_text if is_declared else Verdict(replace(blank, kind="logical"), markers=tuple(markers))
    if not cells.text.str.contains(r"\d|(?i)^[+-]?inf").any():
        return as_text

    flags = (
        _flags_of(cells.text, context.spelling.letter_flags or ":" in markers)
        if context.spelling.typed
        else ""
    )
    bare = pl.select(undressed(pl.lit(cells.text).str.replace(flags or "^()$", "${1}"))).to_series()
    numeric = bare.str.contains(NUMBER["."]) | bare.str.contains(NUMBER[","])
    if context.scale in ("nominal", "ordinal") or blank.levels:
        are_codes = (
            not flags and (numeric & (bare.str.len_bytes() < 16)).all() and markers.is_in(MISSING_TEXT).all()
        )
        if not are_codes or set(markers) & set(blank.levels) or _would_merge(bare, census, context):
            return as_text
    distinct, notes = cells.text.n_unique(), ()
    outcome: Verdict | Doubt | None
    if cells.share(numeric) >= 0.5 or cells.text.filter(numeric).n_unique() >= max(3, distinct / 2):
        outcome = _number_verdict(cells.where(numeric), bare.filter(numeric), flags, context)
        if not context.spelling.typed and context.scale is None:
            are_few = distinct <= min(_MOST_CODES, cells.total / 2)
            if are_few and cells.text.str.contains("^[0-9]+$").all() and markers.is_empty():
                return Verdict(
                    as_text.reading, (f"{name} holds whole numbers as text: taken as categories.",)
                )
            notes = (f"{name} holds numbers as text: read as numbers.",)  # type: ignore[assignment]
    elif (outcome := _time_verdict(cells, context) or _date_verdict(cells, context)) is None:
        return _unless_measurements(cells, numeric, context) or as_text
    return (
        outcome
        if isinstance(outcome, Doubt)
        else Verdict(outcome.reading, notes + outcome.notes, tuple(markers))
    )


def word_among_numbers(census: Census, context: Context) -> str | None:
    """A cell that has a letter and is no mark of a gap, in a column that holds numbers too."""
    cells = cleaned(census.cells.cast(pl.String))
    is_number = cells.str.contains(NUMBER["."]) | cells.str.contains(NUMBER[","])
    is_marker = cells.str.contains(MISSING_NUMBER) | cells.is_in(context.blank.missing_text)
    words = cells.filter(cells.str.contains(r"\pL") & ~is_number & ~is_marker)
    return words[0] if len(words) and (census.plain_count or is_number.any()) else None


def _unless_values(cells: pl.Series, context: Context) -> Doubt | None:
    """Cells that stand for a value which the file does not hold."""
    if context.spelling.typed and UNCALCULATED in cells:
        remedy = "Open the workbook in a spreadsheet, recalculate it and save it."
        return Doubt(UNCALCULATED, f" has a formula that was never calculated. {remedy}")
    marks = cells.filter(cells.is_in(DITTO) & ~cells.is_in(context.blank.levels))
    if context.spelling.typed and len(marks):
        return Doubt(marks[0], f" has a ditto mark, {marks[0]}. Write the value out in every row.")
    return None


def _would_merge(codes: pl.Series, census: Census, context: Context) -> bool:
    """Codes stay numbers, so that 2 sorts before 10, unless that would merge some, as 250.1 and 250.10."""
    if context.scale != "nominal":
        return False
    values = codes.unique().cast(pl.Float64, strict=False).drop_nulls()
    return values.n_unique() < len(values) or not (
        census.is_complete or codes.str.contains("^(?:0|[1-9][0-9]*)$").all()
    )


def _usual_gaps(context: Context) -> list[str]:
    return [
        marker for marker in MISSING_TEXT if context.spelling.typed and marker not in context.blank.levels
    ]


def _as_text(context: Context, is_clean: bool) -> Reading:
    gaps = (*context.blank.missing_text, *_usual_gaps(context))
    return replace(context.blank, kind="text", is_clean=is_clean, missing_text=gaps)


def _text_verdict(census: Census, cells: pl.Series, context: Context) -> Verdict:
    blank, seen = context.blank, cells.filter(cells.is_in(_usual_gaps(context))).unique(maintain_order=True)
    is_clean = census.is_complete and not (census.plain or len(seen) or blank.levels or blank.missing_text)
    return Verdict(_as_text(context, is_clean and cells.equals(census.cells)), markers=tuple(seen))


def _unless_measurements(cells: _Cells, numeric: pl.Series, context: Context) -> Doubt | None:
    """Many different cells like "12 kg" or "<5" are more likely measurements than levels."""
    near = cells.text.str.contains(_MEASUREMENT)
    are_many = cells.text.n_unique() > min(_MOST_CODES, max(4, cells.total / 2))
    if context.scale is not None or cells.share(near) < 0.5 or not are_many:
        return None
    cell = cells.text.filter(near & ~numeric)[0]
    return Doubt(
        cell,
        f" has {quoted(cell)}, which is not a plain number, date or time. Keep only the numbers, or, "
        "if these "
        f"are categories, pass {option('scales', f'{context.column}=nominal')}.",
    )


def _flags_of(cells: pl.Series, with_letters: bool) -> str:
    """The pattern of the flags here. A few values that all have one are levels, as hotels' stars are."""
    pattern = LETTER_FLAG if with_letters else SIGN_FLAG
    flagged = cells.str.contains(pattern)
    return pattern if flagged.any() and (len(cells) > 7 or not flagged.all()) else ""


def _number_verdict(cells: _Cells, bare: pl.Series, flags: str, context: Context) -> Verdict | Doubt:
    point, comma = bare.str.contains(NUMBER["."]), bare.str.contains(NUMBER[","])
    for_point, for_comma = cells.share(point & ~comma), cells.share(comma & ~point)
    decimal = context.decimal or (
        "," if for_comma > for_point else "." if for_point else context.spelling.decimal_hint
    )
    if not decimal:
        doubtful = cells.text.filter(bare.str.contains("," if decimal == "" else "[.,]")).first()
    else:
        doubtful = None if context.decimal else _out_of_scale(cells.text, bare, decimal)
    if doubtful is not None:
        return Doubt(
            str(doubtful),
            f" has {quoted(doubtful)}, where the mark could be decimal or group thousands. "
            f"Name the decimal mark with {option('decimal', ', or --decimal .')}, or correct the cell.",
        )
    grouping, decimal = bool(decimal), decimal or "."
    symbols = cells.text.str.extract(f"({SYMBOL})").drop_nulls()
    symbol = symbols.mode().sort()[0] if len(symbols) else ""
    group = re.escape("," if decimal == "." else ".")
    marks = cells.text.str.extract(flags, 2).drop_nulls().str.strip_chars().unique().sort() if flags else ()
    found = {
        "decimal commas": decimal == "," and bare.str.contains(",").any(),
        "thousands separators": bare.str.contains(f"[0-9](?:{group}| |')[0-9]").any(),
        f"{symbol} signs (dropped; the numbers are not rescaled)": bool(symbol),
        "negatives in brackets or with the sign last": cells.text.str.contains(r"\)$|-$").any(),
        f"flags ({listing(marks)}: dropped, and the values used)": len(marks) > 0,
    }
    features = [feature for feature, present in found.items() if present]
    reading = replace(
        context.blank, kind="number", decimal=decimal, grouping=grouping, symbol=symbol, flags=flags
    )
    note = f"Read {quoted(context.column)} as numbers with {listing(features)}."
    return Verdict(reading, (note,) if features else ())


def _out_of_scale(cells: pl.Series, bare: pl.Series, decimal: str) -> str | None:
    """A cell like 1,046 among fractions near 1, which suits them far better if its mark is decimal."""
    group = "," if decimal == "." else "."
    grouped = bare.str.contains(group, literal=True)
    if not grouped.any() or not bare.filter(~grouped).str.contains(decimal, literal=True).any():
        return None
    doubtful = {
        cell: readings(text) for cell, text in zip(cells.filter(grouped), bare.filter(grouped), strict=True)
    }
    if any(len(found) < 2 for found in doubtful.values()):
        return None
    largest = max(abs(readings(text).get(decimal, 0.0)) for text in bare.filter(~grouped))
    least = min(doubtful, key=lambda cell: abs(doubtful[cell][group]))
    return least if largest < abs(doubtful[least][group]) * math.sqrt(1000) else None


def _time_verdict(cells: _Cells, context: Context) -> Verdict | Doubt | None:
    if cells.share(cells.text.str.contains(":", literal=True)) < 0.5:
        return None
    if cells.share(are_times := dates.duration_days(cells.text).is_not_null()) < 0.5:
        return None
    if cells.text.filter(~are_times).str.contains("^[0-9]+:[0-9]+$").any():
        return None  # ratios or ranges, such as 1:5
    times = cells.text.filter(are_times)
    short = times.filter(times.str.contains("^[0-9]+:[0-9]+$"))
    if len(short) == len(times):
        sides = [tuple(map(int, cell.split(":"))) for cell in short]
        if all(a == 1 and b >= 10 for a, b in sides) or len({a + b for a, b in sides}) == 1 < len(sides):
            return None  # dilutions, or shares of one whole
    elif len(short) and not times.str.contains("^(?:[01][0-9]|2[0-3])(?::[0-9]{2}){1,2}$|(?i)m").all():
        return Doubt(
            short[0],
            f" has {quoted(short[0])}, which beside longer times could be hours and minutes, or minutes "
            "and seconds. Write every time as hours:minutes:seconds.",
        )
    note = dates.time_note(quoted(context.column))
    return Verdict(
        replace(context.blank, kind="time"), (f"{note} {short[0]} is hours:minutes." if len(short) else note,)
    )


def _date_verdict(cells: _Cells, context: Context) -> Verdict | Doubt | None:
    if cells.share(cells.text.str.contains(dates.MIGHT_BE_DATE)) < 0.5:
        return None
    text = cells.text
    orders = [context.date_order] if context.date_order else ["dmy", "mdy", "ymd"]
    days = {order: dates.to_days(text, order) for order in orders}
    most = max(read.count() for read in days.values())
    if most < len(text) / 2:
        return None
    orders = _usual_orders([order for order in orders if days[order].count() == most], text, days)
    differing = pl.select(
        pl.any_horizontal(days[orders[0]].ne_missing(days[order]) for order in orders)
    ).to_series()
    if differing.any():
        cell = text.filter(differing)[0]
        return Doubt(
            cell,
            f" has {quoted(cell)}, and no date there tells the day from the month or year. "
            f"Say which comes first with {option('date_order', ' or '.join(orders))}.",
        )
    clear = dates.to_days(text, None)
    is_ordered = clear.count() < most
    if is_ordered and (doubt := _unless_half_converted(text, clear, days[orders[0]])):
        return doubt
    how = [dates.ORDER_NAMES[orders[0]]] if is_ordered else []
    if text.str.contains(dates.SHORT_YEAR).any():
        how.append("two-digit years as 1969 to 2068")
    order = orders[0] if is_ordered or context.date_order else None
    notes = (f"Read the dates in {quoted(context.column)} with {listing(how)}.",) if how else ()
    return Verdict(replace(context.blank, kind="date", date_order=order), notes)


def _usual_orders(orders: list[str], text: pl.Series, days: dict[str, pl.Series]) -> list[str]:
    """Dotted dates never start with the month. With dots or slashes the year is usually last, which is
    believed unless it would scatter dates that lie closer together with the year first."""

    def span(order: str) -> float:
        return float(np.ptp(days[order].drop_nulls().to_numpy()))

    is_dotted, is_slashed = (
        2 * text.str.contains(rf"^[0-9]{{1,2}}{mark}").sum() > len(text) for mark in (r"\.", "/")
    )
    if is_dotted and "dmy" in orders:
        orders = [order for order in orders if order != "mdy"]
    if (is_dotted or is_slashed) and "ymd" in orders[1:] and span(orders[0]) < span("ymd"):
        return orders[:-1]
    return orders


def _unless_half_converted(text: pl.Series, clear: pl.Series, days: pl.Series) -> Doubt | None:
    """A spreadsheet that expects the other order converts only the days up to the 12th, and swaps them."""
    date, is_clear = days.floor().cast(pl.Int32).cast(pl.Date), clear.is_not_null()
    could_swap = date.dt.day() <= 12
    swapped = text.filter(is_clear & could_swap & (date.dt.day() != date.dt.month()))
    if (
        len(swapped)
        and not (could_swap & ~is_clear).any()
        and 4 * (could_swap & is_clear).sum() >= 3 * is_clear.sum()
    ):
        return Doubt(
            swapped[0],
            f" has {quoted(swapped[0])}, but dates after the 12th are still text like "
            f"{quoted(text.filter(~could_swap & ~is_clear)[0])}. "
            "A spreadsheet has probably swapped day and month in the "
            "others. Import the original again with this column as text.",
        )
    return None
