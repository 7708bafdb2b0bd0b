"""Turn a chunk of cells into floats or clean text, by a reading decided beforehand."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.data.cells import dates
from fitline.data.cells.levels import level_key
from fitline.data.cells.numbers import MISSING_NUMBER, SYMBOL, plain_numbers, to_number, undressed
from fitline.data.options import option
from fitline.data.store import Cells, Column
from fitline.errors import FitlineError, RowError, listing, quoted
from fitline.numerics.arrays import Floats
from fitline.results.shell import shell_word

_PER_DAY = {"ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}


@dataclass(frozen=True)
class Reading:
    kind: str = "number"  # number, text, date, time, logical, or score: text ranked by `levels`
    is_clean: bool = False  # text whose every cell stands as it is
    decimal: str = "."
    grouping: bool = False  # the decimal mark is certain, so the other one may group thousands
    symbol: str = ""
    flags: str = ""  # the pattern of those to drop
    date_order: str | None = None
    missing_text: tuple[str, ...] = ()
    missing_keys: tuple[str, ...] = ()  # levels that are missing in any spelling
    missing_numbers: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()

    @property
    def is_plain(self) -> bool:
        """Whether a cell that parses as a number is that number. Beside "50%", a bare 0.5 is in doubt."""
        return self.kind == "number" and self.symbol != "%"


def fault(cells: Cells, row: int, before: str, after: str) -> FitlineError:
    return (
        FitlineError(before + cells.locate(row) + after) if cells.locate else RowError(before, row + 1, after)
    )


def cleaned(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.normalize("NFC")


def convert(cells: Cells, column: str, reading: Reading) -> Column:
    """Floats with NaN for missing, or, for text, a string Series with nulls."""
    raw = cells.columns[column]
    if reading.is_clean:
        return raw
    if reading.kind in ("text", "score"):
        return _text(cells, column, reading)
    if isinstance(raw, pl.Series):
        raw = _parse(cells, column, raw, reading) if raw.dtype == pl.String else to_floats(raw)
    if reading.missing_numbers:
        return np.where(np.isin(raw, reading.missing_numbers), np.nan, raw)
    return raw


def to_floats(series: pl.Series) -> Floats:
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime | pl.Duration):
        return np.asarray(np.true_divide(series.to_physical().to_numpy(), _PER_DAY[dtype.time_unit]))
    if dtype == pl.Time:
        return np.asarray(np.true_divide(series.to_physical().to_numpy(), _PER_DAY["ns"]))
    if dtype != pl.Float64:
        series = (series.to_physical() if dtype == pl.Date else series).cast(pl.Float64)
    return series.to_numpy()


def _by_distinct(raw: pl.Series, rule: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = raw.gather(raw.hash().arg_unique()).drop_nulls()  # thrice as quick as unique() on text
    result = rule(cleaned(distinct))
    if result.dtype == pl.String and result.equals(distinct):
        return raw
    return raw.replace_strict(distinct, result, default=None, return_dtype=result.dtype)


def _text(cells: Cells, column: str, reading: Reading) -> Column:
    def blanked(text: pl.Series) -> pl.Series:
        spellings = [t for t in text if level_key(t) in reading.missing_keys] if reading.missing_keys else []
        return text.set(text.is_in(["", *reading.missing_text, *spellings]), None)

    def as_declared(text: pl.Series) -> pl.Series:
        spelling = {level_key(level): level for level in reading.levels}
        found = [t if t is None or t in reading.levels else spelling.get(level_key(t)) for t in text]
        return pl.Series(found, dtype=pl.String)

    text = _by_distinct(pl.Series(cells.columns[column]).cast(pl.String), blanked)
    if not reading.levels:
        return text
    known = _by_distinct(text, as_declared)
    if known.null_count() > text.null_count():
        row = int((known.is_null() & text.is_not_null()).arg_true()[0])
        before = f"The levels of {quoted(column)} are {listing(map(quoted, reading.levels))}, but "
        raise fault(cells, row, before, f" has {quoted(text[row])}. Correct it, or add it to the levels.")
    return (
        known if reading.kind == "text" else to_floats(known.cast(pl.Enum(reading.levels)).to_physical()) + 1
    )


def _parse(cells: Cells, column: str, raw: pl.Series, reading: Reading) -> Floats:
    # Most cells need only a cast; the full rule then sees those that are left.
    if not reading.is_plain:
        quick = pl.repeat(None, len(raw), dtype=pl.Float64, eager=True)
    else:
        quick = plain_numbers(raw, reading.decimal)
    left = (quick.is_null() & raw.is_not_null()).arg_true()
    if left.is_empty():
        return quick.to_numpy()
    text = raw.gather(left).str.strip_chars()
    gaps = text.str.contains(MISSING_NUMBER) | text.is_in(reading.missing_text)
    text, left = text.filter(~gaps), left.filter(~gaps)
    values = _values(text, reading)
    if values.has_nulls():
        stray = int(values.is_null().arg_true()[0])
        raise fault(cells, left[stray], *_stray_message(column, text[stray], reading))
    return quick.scatter(left, values).to_numpy()


def _values(text: pl.Series, reading: Reading) -> pl.Series:
    if reading.kind == "date":
        return _by_distinct(text, lambda distinct: dates.to_days(distinct, reading.date_order))
    if reading.kind == "time":
        return _by_distinct(text, dates.duration_days)
    if reading.kind == "logical":
        return (
            text.str.to_lowercase().replace_strict({"false": 0.0, "true": 1.0}, default=None).cast(pl.Float64)
        )
    symbol, value = pl.col("text").str.extract(f"({SYMBOL})"), to_number(pl.col("bare"), reading.decimal)
    # Beside "50%", a bare 0.5 could mean either 50% or 0.5%.
    sound = (symbol == reading.symbol).fill_null((value == 0) | (reading.symbol != "%"))
    if not reading.grouping:
        sound &= ~pl.col("bare").str.contains(",", literal=True)
    text = text.str.replace(reading.flags, "${1}") if reading.flags else text
    frame = text.to_frame("text").with_columns(bare=undressed(pl.col("text")))
    return frame.select(pl.when(sound).then(value)).to_series()


def _stray_message(column: str, cell: str, reading: Reading) -> tuple[str, str]:
    held = {"date": "dates", "time": "times", "logical": "TRUE and FALSE"}.get(reading.kind, "numbers")
    if reading.symbol:
        held += f" with {reading.symbol}"
    elif reading.kind == "number" and ("," if reading.decimal == "." else ".") in cell:
        held += f' whose decimal mark (--decimal) is "{reading.decimal}"'
    is_open_class = re.fullmatch(r"[0-9]+ ?\+", cell)  # such as 3+, which is no gap
    as_gap = "" if is_open_class else f", or pass {option('missing_values', shell_word(cell[:40]))}"
    nominal = shell_word(column + "=nominal")
    remedy = f"Correct it{as_gap}. If the column holds categories, pass --scales {nominal}."
    return f"Column {quoted(column)} holds {held}, but ", f" has {quoted(cell)}. {remedy}"
