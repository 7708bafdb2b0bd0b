"""SPSS, Stata and SAS files, with their labels, scales, dates and missing codes."""

import io
import re
import struct
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from fitline.data.cells.dates import time_note
from fitline.data.content import Content
from fitline.data.options import ReadOptions
from fitline.data.readers.frames import polars_store
from fitline.data.store import Store
from fitline.data.variable import SINGLE_ROUNDING, Variable
from fitline.errors import FitlineError, listing, quoted
from fitline.results.notes import Hinted
from fitline.results.numbers import exact

PACKAGES = {
    "sav": "SPSS",
    "por": "SPSS portable",
    "dta": "Stata",
    "sas7bdat": "SAS",
    "xport": "SAS transport",
}
_TRANSPORT_RECORD = 80
_MOST_CODES = 20
_FROM_1582, _FROM_1960 = -141_428, -3653  # days from 1970 to the packages' zeros
# By display format: the stored units in a day, and the day of a stored 0 (None for a time or a duration).
_CLOCKS: dict[str, dict[str, tuple[int, int | None]]] = {
    "SPSS": {
        r"[DM]?TIME[\d.]*": (86400, None),
        r"(?:[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*": (86400, _FROM_1582),
    },
    "Stata": {
        r"%-?t[cC][HhMmSsAap.:_!+]+": (86_400_000, None),
        r"%-?t[cC].*": (86_400_000, _FROM_1960),
        r"%-?t?d.*": (1, _FROM_1960),
    },
    "SAS": {
        r"(?:TIME|TIMEAMPM|HHMM|MMSS|HOUR|TOD|(?:IS|[EB])8601T[MZ]|NLTIME)[\d.]*": (86400, None),
        r"(?:DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|(?:IS|[EB])8601D[NTXZ])[\d.]*": (
            86400,
            _FROM_1960,
        ),
        r"(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(?:WEEK|WORD)DAT[EX]|JULIAN"
        r"|YEAR|MONTH|MONNAME|DOWNAME|QTRR?|WEEK[UVW]|WEEKDAY"
        r"|NLDATE[A-Z]*|EURDF(?:DD|DE|MY)|(?:IS|[EB])8601DA)[\d.]*": (1, _FROM_1960),
    },
}
_STATA_PERIODS = {"w": "weeks", "m": "months", "q": "quarters", "h": "half-years"}


def open_package(content: Content, kind: str, options: ReadOptions) -> Store:
    import pyreadstat

    package, title = PACKAGES[kind], content.title
    options.allow_only(f"{package} files", *(() if kind == "por" else ("encoding",)))
    if kind == "xport" and content.size() % _TRANSPORT_RECORD:
        raise FitlineError(f"{title} is cut short: it ends within a record.")

    def read(**settings: Any) -> Any:
        settings |= {"encoding": options.encoding} if options.encoding else {}
        return getattr(pyreadstat, f"read_{kind}")(content.path or io.BytesIO(content.read()), **settings)

    try:
        # Its own conversion knows only some date formats, and wraps durations at 24 hours.
        frame, about = read(output_format="polars", disable_datetime_conversion=True)
        if kind == "sav":  # only this way of reading lists the missing codes, but it leaves them in the data
            about.missing_ranges = read(output_format="dict", user_missing=True, metadataonly=True)[
                1
            ].missing_ranges
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise FitlineError(f"{title} is damaged, cut short or no {package} file: {error}.") from None
    columns = list(map(partial(_describe, about, package.split()[0]), frame))
    store = polars_store(
        pl.DataFrame([c for c, _ in columns]), {variable.name: variable for _, variable in columns}
    )
    store.title, store.is_borrowed = title, False
    if kind == "sav" and (weight := _weight_variable(content.read(0, 80), about)):
        store.notes = [
            Hinted(
                f"The file was saved under WEIGHT BY {weight}. That may mean counts or survey weights, "
                f"so the rows are not weighted by it.",
                f"If it holds counts, pass frequencies={quoted(weight)} (--frequencies {weight}).",
            )
        ]
    return store


def _weight_variable(header: bytes, about: Any) -> str | None:
    """pyreadstat does not report it. The header gives its place in a row, in units of 8 bytes from 1."""
    order = "<" if struct.unpack_from("<i", header, 64)[0] in (2, 3) else ">"
    (wanted,), place = struct.unpack_from(f"{order}i", header, 76), 1
    for name, width in about.variable_storage_width.items():
        if place == wanted:
            return str(name)
        # A string of over 255 bytes is stored in segments, of which all but the last hold 252 in 256.
        segments = (width - 1) // 252 if width > 256 else 0
        place += 32 * segments + -(-(width - 252 * segments) // 8)
    return "a variable" if wanted else None


def _describe(about: Any, package: str, column: pl.Series) -> tuple[pl.Series, Variable]:
    name = column.name
    ranges = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, [])]
    shown_as = about.original_variable_types.get(name) or ""
    clock = next(
        (found for pattern, found in _CLOCKS[package].items() if re.fullmatch(pattern, shown_as)), None
    )
    notes: list[str] = []
    if ranges and column.has_nulls():
        spans = (
            dict.fromkeys(end if isinstance(end, str) else f"{end:g}" for end in span) for span in ranges
        )
        notes.append(f"In {quoted(name)}, {listing(map(' to '.join, spans))} is missing, as the file says.")
    if column.dtype == pl.String:
        column, variable = _text(column, about)
    elif clock is not None:
        per_day, zero = clock
        column = (column.cast(pl.Float64) + (zero or 0) * per_day) / per_day
        variable = (
            Variable(name, notes=(time_note(quoted(name)),)) if zero is None else Variable(name, "date")
        )
    else:
        variable = _numbers(column, about, ranges)
        if period := re.match("%-?t([wmqh])", shown_as):
            notes.append(f"{quoted(name)} counts in {_STATA_PERIODS[period[1]]} since the start of 1960.")
    label = about.column_names_to_labels.get(name) or ""
    return column, replace(variable, label=label, notes=(*notes, *variable.notes))


def _text(column: pl.Series, about: Any) -> tuple[pl.Series, Variable]:
    name, labels = column.name, about.variable_value_labels.get(column.name, {})
    dots = (column.str.strip_chars() == ".").fill_null(False) & ("." not in labels)
    notes = (f'Read "." as missing in {name}.',) if dots.any() else ()
    column = column.set(dots, None)
    present = set(column.drop_nulls().unique()) - {""}
    order = (
        tuple(dict.fromkeys(labels.get(value, value).strip() for value in sorted(present))) if labels else ()
    )
    ordinal = about.variable_measure.get(name) == "ordinal" and bool(labels)
    variable = Variable(name, "text", "ordinal" if ordinal else "nominal", ordinal, order, notes=notes)
    return column.replace(labels) if labels else column, variable


def _numbers(column: pl.Series, about: Any, missing: list[tuple[Any, Any]]) -> Variable:
    name, measure, notes = column.name, about.variable_measure.get(column.name), list[str]()
    labels = {
        float(code): label
        for code, label in about.variable_value_labels.get(name, {}).items()
        if not isinstance(code, str) and not any(low <= code <= high for low, high in missing)
    }
    values = column.cast(pl.Float64).drop_nulls().drop_nans()
    present = set(values.unique())
    labelled = bool(present) and present <= set(labels)
    if measure in ("nominal", "ordinal") and _are_measurements(present - set(labels), len(values)):
        # SPSS calls a new variable nominal unless it is told otherwise.
        notes.append(
            Hinted(
                f"The file calls {quoted(name)} {measure}, but its values look like measurements, "
                "and are read "
                f"as numbers.",
                f"--scales {name}={measure} makes it a factor.",
            )
        )
        measure = None
    guess = "nominal" if labelled and measure != "scale" else "interval"
    scale = measure if measure in ("nominal", "ordinal") else guess
    if scale == "interval" and (used := sorted(present & set(labels))) and not labelled:
        shown = listing(f"{exact(code)} ({labels[code]})" for code in used)
        notes.append(f"In {quoted(name)}, labelled values count as numbers: {shown}.")
    declared = measure in ("nominal", "ordinal", "scale") or labelled
    variable = Variable(
        name,
        scale=scale,
        file_scale=scale,
        declared=declared,
        value_labels=tuple(sorted(labels.items())),
        notes=tuple(notes),
    )
    return (
        replace(variable, rounding=SINGLE_ROUNDING)
        if about.readstat_variable_types.get(name) == "float"
        else variable
    )


def _are_measurements(unlabelled: set[float], rows: int) -> bool:
    """Codes are whole numbers that repeat, and are few, or run from 1, or lie far apart as identifiers do."""
    count = len(unlabelled)
    if any(value % 1 for value in unlabelled):
        return count > min(_MOST_CODES, rows / 2)
    if count <= 5 or (min(unlabelled) in (0, 1) and max(unlabelled) <= count < rows):
        return False
    return count > rows / 2 or (count > _MOST_CODES and count > 0.3 * (max(unlabelled) - min(unlabelled)))
