"""The one rule that decides what a column of text cells holds. docs/reading.md states it in words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from fitline.data import cell_dates
from fitline.data.cell_numbers import MISSING_NUMBER, MISSING_TEXT, NUMBER, SYMBOL, undressed
from fitline.data.convert import Reading, cleaned, fault
from fitline.data.options import option
from fitline.data.store import Cells
from fitline.errors import FitlineError, listing, quoted

_MOST_CODES = 20
_SAMPLE_CELLS = 20_000


@dataclass(frozen=True)
class Evidence:
    """What is known of a column besides its cells."""

    column: str
    blank: Reading  # holds the user's missing values and declared levels
    scale: str | None
    from_text: bool
    decimal: str | None
    decimal_hint: str | None
    date_order: str | None


@dataclass(frozen=True)
class Verdict:
    reading: Reading
    notes: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()  # seen, and read as missing


@dataclass(frozen=True)
class _Doubt:
    """The cells so far allow two readings; a later part of the file may settle it."""

    cell: str
    problem: str


def judge(parts: Iterable[Cells], evidence: Evidence) -> Verdict:
    """Reads parts until one of them settles the matter. Later parts are held to the same reading."""
    doubt: FitlineError | None = None
    codes: Verdict | None = None
    for part in parts:
        raw = part.columns[evidence.column]
        assert isinstance(raw, pl.Series)
        raw = raw.cast(pl.String)
        outcome = _judge_cells(
            raw.unique(maintain_order=True) if evidence.scale == "nominal" else raw, evidence
        )
        if isinstance(outcome, Verdict) and evidence.scale == "nominal" and outcome.reading.kind == "number":
            codes = codes or outcome  # a later part may yet have a level that is no number
        elif isinstance(outcome, Verdict):
            return outcome
        elif outcome is not None and doubt is None:
            row = int((cleaned(raw) == outcome.cell).arg_true()[0])
            doubt = fault(part, row, f"In column {quoted(evidence.column)}, ", outcome.problem)
    if codes is None and doubt is not None:
        raise doubt
    return codes or Verdict(replace(evidence.blank, kind="number", plain=False))


def _judge_cells(raw: pl.Series, evidence: Evidence) -> Verdict | _Doubt | None:
    blank, name = evidence.blank, quoted(evidence.column)
    if _plainly_numbers(raw, evidence):
        return Verdict(replace(blank, kind="number"))
    every = raw.drop_nulls().gather_every(1 + raw.count() // _SAMPLE_CELLS)
    # How often each cell occurs matters only where some might be numbers or dates.
    words = every.unique(maintain_order=True)
    every = cleaned(every if words.str.contains(r"\d").any() else words)
    every = every.filter(~every.is_in(blank.missing_text) & (every != ""))
    gaps = every.str.contains(MISSING_NUMBER)
    cells = every.filter(~gaps)
    as_text = _text_verdict(every, evidence)
    if cells.is_empty():
        return as_text if as_text.reading.levels else None
    markers = every.filter(gaps).unique(maintain_order=True)
    notes: tuple[str, ...] = ()

    bare = pl.select(undressed(pl.lit(cells))).to_series()
    numeric = bare.str.contains(NUMBER["."]) | bare.str.contains(NUMBER[","])
    if evidence.scale in ("nominal", "ordinal") or blank.levels:
        # Codes stay numbers, so that 2 sorts before 10, unless that would merge some, as 250.1 and 250.10.
        codes = (numeric & (bare.str.len_bytes() < 16)).all() and markers.is_in(MISSING_TEXT).all()
        values = bare.unique().cast(pl.Float64, strict=False).drop_nulls()
        merges = evidence.scale == "nominal" and values.n_unique() < len(values)
        if not codes or merges or set(markers) & set(blank.levels):
            return as_text
    if cells.str.to_lowercase().is_in(["true", "false"]).all() and not markers.is_in(["None"]).any():
        return Verdict(replace(blank, kind="logical", plain=False), markers=tuple(markers))
    distinct, distinct_numbers = cells.n_unique(), cells.filter(numeric).n_unique()
    if _share(numeric) >= 0.5 or distinct_numbers >= max(3, distinct / 2):
        outcome = _number_verdict(cells.filter(numeric), bare.filter(numeric), evidence)
        if not evidence.from_text and evidence.scale is None:
            codes = distinct <= min(_MOST_CODES, len(cells) / 2) and cells.str.contains("^[0-9]+$").all()
            if codes and not len(markers):
                return Verdict(
                    as_text.reading, (f"{name} holds whole numbers as text: taken as categories.",)
                )
            notes = (f"{name} holds numbers as text: read as numbers.",)
    elif dated := _date_verdict(cells, raw, evidence):
        outcome = dated
    else:
        return _unless_measurements(cells, distinct, evidence) or as_text
    return (
        outcome
        if isinstance(outcome, _Doubt)
        else Verdict(outcome.reading, notes + outcome.notes, tuple(markers))
    )


def _share(mask: pl.Series) -> float:
    return mask.sum() / len(mask)  # type: ignore[return-value]


def _plainly_numbers(raw: pl.Series, evidence: Evidence) -> bool:
    point = evidence.decimal == "." or (evidence.decimal is None and evidence.decimal_hint in (".", ""))
    if not (point and evidence.from_text and evidence.scale is None and not evidence.blank.levels):
        return False
    values = raw.cast(pl.Float64, strict=False)
    return values.null_count() == raw.null_count() and values.drop_nans().count() > 0


def _text_verdict(cells: pl.Series, evidence: Evidence) -> Verdict:
    blank = evidence.blank
    usual = [marker for marker in MISSING_TEXT if marker not in blank.levels] if evidence.from_text else []
    seen = cells.filter(cells.is_in(usual)).unique(maintain_order=True)
    return Verdict(
        replace(blank, kind="text", plain=False, missing_text=(*blank.missing_text, *usual)),
        markers=tuple(seen),
    )


def _unless_measurements(cells: pl.Series, distinct: int, evidence: Evidence) -> _Doubt | None:
    """Many different cells like "12 kg", "<5" or "9:30" are more likely measurements than levels."""
    near = cells.str.contains(r"^(?:[<>~≤≥]=? ?|[A-Z]{3} )?[-+−]?[.,]?[0-9][0-9.,: ]*[^0-9\-–]{0,8}$")
    if evidence.scale is None and _share(near) >= 0.5 and distinct > min(_MOST_CODES, max(4, len(cells) / 2)):
        cell = cells.filter(near)[0]
        return _Doubt(
            cell,
            f" has {quoted(cell)}, which is not a plain number. Keep only the numbers, or, if these are "
            f"categories, pass {option('scales', f'{evidence.column}=nominal')}.",
        )
    return None


def _number_verdict(cells: pl.Series, bare: pl.Series, evidence: Evidence) -> Verdict | _Doubt:
    name = quoted(evidence.column)
    point, comma = bare.str.contains(NUMBER["."]), bare.str.contains(NUMBER[","])
    for_point, for_comma = int((point & ~comma).sum()), int((comma & ~point).sum())
    decimal = evidence.decimal or (
        "," if for_comma > for_point else "." if for_point else evidence.decimal_hint
    )
    settled = bool(decimal)
    if not decimal:
        doubtful = cells.filter(bare.str.contains("," if decimal == "" else "[.,]"))
        if len(doubtful):
            return _Doubt(
                doubtful[0],
                f" has {quoted(doubtful[0])}, where the mark could be decimal or group thousands. "
                f"Name the decimal mark with {option('decimal', ', or --decimal .')}.",
            )
        decimal = "."
    symbols = cells.str.extract(f"({SYMBOL})").drop_nulls()
    symbol = symbols.mode().sort()[0] if len(symbols) else ""
    group = re.escape("," if decimal == "." else ".")
    found = {
        "decimal commas": decimal == "," and bare.str.contains(",").any(),
        "thousands separators": bare.str.contains(f"[0-9](?:{group}| |')[0-9]").any(),
        f"{symbol} signs (dropped; the numbers are not rescaled)": bool(symbol),
        "negatives in brackets or with the sign last": cells.str.contains(r"\)$|-$").any(),
    }
    features = [feature for feature, present in found.items() if present]
    reading = replace(
        evidence.blank,
        kind="number",
        decimal=decimal,
        grouping=settled,
        symbol=symbol,
        plain=decimal == "." and not features,
    )
    return Verdict(reading, (f"Read {name} as numbers with {listing(features)}.",) if features else ())


def _date_verdict(cells: pl.Series, raw: pl.Series, evidence: Evidence) -> Verdict | _Doubt | None:
    if _share(cells.str.contains(cell_dates.MIGHT_BE_DATE)) < 0.5:
        return None
    distinct = cleaned(raw.drop_nulls().unique(maintain_order=True))
    distinct = distinct.filter(~distinct.str.contains(MISSING_NUMBER))
    orders = [evidence.date_order] if evidence.date_order else ["dmy", "mdy", "ymd"]
    days = {order: cell_dates.to_days(distinct, order) for order in orders}
    most = max(read.count() for read in days.values())
    if most < len(distinct) / 2:
        return None
    orders = [order for order in orders if days[order].count() == most]
    # Dotted dates are written day first everywhere, and a two-digit year rarely leads.
    if "dmy" in orders and _share(distinct.str.contains(r"^[0-9]{1,2}\.")) > 0.5:
        orders = ["dmy"]
    elif len(orders) > 1 and _share(distinct.str.contains("/")) > 0.5:
        orders = [order for order in orders if order != "ymd"]
    differing = days[orders[0]].ne_missing(days[orders[-1]]) | days[orders[0]].ne_missing(
        days[orders[len(orders) // 2]]
    )
    if differing.any():
        cell = distinct.filter(differing)[0]
        return _Doubt(
            cell,
            f" has {quoted(cell)}, and no date there tells the day from the month or year. "
            f"Say which comes first with {option('date_order', ' or '.join(orders))}.",
        )
    ordered = cell_dates.to_days(distinct, None).count() < most
    how = [cell_dates.ORDER_NAMES[orders[0]]] * ordered
    how += ["two-digit years as 1969 to 2068"] * bool(distinct.str.contains(cell_dates.SHORT_YEAR).any())
    order = orders[0] if ordered or evidence.date_order else None
    notes = (f"Read the dates in {quoted(evidence.column)} with {listing(how)}.",) if how else ()
    return Verdict(replace(evidence.blank, kind="date", date_order=order, plain=False), notes)
