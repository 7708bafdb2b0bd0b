"""Excel and ODS workbooks. A sheet becomes delimited text, so that one rule reads every table."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from typing import Any
from xml.etree.ElementTree import ParseError

from fitline.data.cells.numbers import UNCALCULATED, decimal_hint
from fitline.data.content import Content, copying
from fitline.data.options import ReadOptions
from fitline.data.readers.sheet_facts import SheetFacts, ods_facts, xls_facts, xlsx_facts
from fitline.data.readers.text import TextStore
from fitline.data.store import Runner, Store
from fitline.data.table.blocks import Text
from fitline.data.table.grid import Place
from fitline.data.table.header import HEAD_ROWS
from fitline.errors import FitlineError, counted, listing, quoted, suggestion
from fitline.results.notes import Hinted
from fitline.results.numbers import exact

MOST_BYTES = 1 << 29
MOST_CELLS = 20_000_000
_LOOKS_GROUPED = re.compile(r"-?\d{1,3}\.\d{3}")
_ODS_DURATION = re.compile(r"PT(\d+)H(\d\d)M([\d.]+)S")  # calamine leaves those over a day as they are stored
_SERIAL_ZERO = datetime(1899, 12, 31)


class _Book:
    """calamine allocates the whole rectangle that a sheet spans, so each is measured before it is loaded."""

    def __init__(self, content: Content) -> None:
        import python_calamine

        self.title, self.data = content.title, content.read()
        self.archive = zipfile.ZipFile(io.BytesIO(self.data)) if self.data.startswith(b"PK") else None
        members = [] if self.archive is None else self.archive.infolist()
        if sum(member.file_size for member in members) > MOST_BYTES:
            raise FitlineError(
                f"{self.title} would unpack past the limit of {MOST_BYTES >> 20} MB. Save it as CSV."
            )
        self.members = {member.filename for member in members}
        self.ods = ods_facts(self.archive) if self.archive and "content.xml" in self.members else None
        for facts in (self.ods or {}).values():  # the sheets of ODS are all loaded at once
            self._check_extent(facts.extent)
        self.book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(self.data))

    def _check_extent(self, cells: int) -> None:
        if cells > MOST_CELLS:
            raise FitlineError(
                f"A sheet of {self.title} spans {cells:,} cells, past the limit of {MOST_CELLS:,}. Delete "
                "stray cells far from the table, or save it as CSV."
            )

    def sheet(self, name: str) -> tuple[Any, SheetFacts]:
        if self.ods is not None:
            return self.book.get_sheet_by_name(name, load_merged_cells=False), self.ods[name]
        if self.archive is None:
            facts = xls_facts(self.data, name)
        else:
            facts = (
                xlsx_facts(self.archive, name, MOST_CELLS)
                if "xl/workbook.xml" in self.members
                else SheetFacts()
            )
        self._check_extent(facts.extent)
        sheet = self.book.get_sheet_by_name(name, load_merged_cells=True)
        self._check_extent((sheet.total_height + 1) * (sheet.total_width + 1))
        return sheet, replace(facts, merged=sheet.merged_cell_ranges)

    def chosen(self, wanted: str | int | None) -> tuple[Any, SheetFacts]:
        from python_calamine import SheetTypeEnum, SheetVisibleEnum

        names = self.book.sheet_names
        if wanted is None:
            cover = None  # it is read only if no table follows
            for about in self.book.sheets_metadata:
                if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet:
                    sheet, facts = self.sheet(about.name)
                    if sheet.height > 2 and sheet.width > 1:
                        return sheet, facts
                    cover = cover or ((sheet, facts) if sheet.height else None)
            if cover is None:
                raise FitlineError(f"{self.title} is empty.")
            return cover
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        by_name = {name.strip().lower(): name for name in names}
        choices = by_name | by_number if isinstance(wanted, int) else by_number | by_name
        if (key := str(wanted).strip().lower()) not in choices:
            raise FitlineError(
                f"{self.title} has no sheet {quoted(wanted)} (numbers start at 1). "
                f"{suggestion(key, names, 'sheets')}"
            )
        return self.sheet(choices[key])


@contextmanager
def _opened(content: Content) -> Iterator[_Book]:
    from python_calamine import CalamineError

    try:
        yield _Book(content)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, KeyError) as error:
        raise FitlineError(
            f"{content.title} is damaged, cut short, protected or no workbook: {error}."
        ) from None


def sheets_of(content: Content) -> list[str]:
    with _opened(content) as book:
        return list(book.book.sheet_names)


def open_workbook(content: Content, suffix: str, options: ReadOptions, run: Runner) -> Store:
    options.allow_only("a workbook", "sheet", "header_row", "footer_rows")
    with _opened(content) as book:
        sheet, facts = book.chosen(options.sheet)
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    typed = [[value for value in row if isinstance(value, str)] for row in values[:HEAD_ROWS]]
    _fill_in(values, facts)
    with copying(f"Sheet {quoted(sheet.name)} of {content.title}") as (text, file):
        lines = io.StringIO()
        csv.writer(lines, lineterminator="\n").writerows(
            [_text(v, options.decimal) for v in row] for row in values
        )
        file.write(lines.getvalue().encode(errors="replace"))
    store = TextStore(Text(text, "utf-8", ","), Place("sheet row", suffix), options, run)
    store.spelling = replace(store.spelling, decimal_hint=decimal_hint(typed))
    others = [quoted(name) for name in book.book.sheet_names if name != sheet.name]
    if others and options.sheet is None:
        note = Hinted(f"Read sheet {quoted(sheet.name)}.", f"--sheet chooses from {listing(others)}.")
        store.notes, store.doubts = [note, *store.notes], [note, *store.doubts]
    if hidden := sum(
        row < len(values) and any(value != "" for value in values[row]) for row in facts.hidden_rows
    ):
        store.notes = [*store.notes, f"The sheet has {counted(hidden, 'hidden row')}, read like the others."]
    return store


def _fill_in(values: list[list[Any]], facts: SheetFacts) -> None:
    """Mark the formulas without a result, spread merged cells, and tell long durations from dates."""
    width = max([len(values[0]) if values else 0, *(column + 1 for _, column in facts.uncalculated)])
    height = max((row + 1 for row, _ in facts.uncalculated), default=0)
    values += [[] for _ in range(height - len(values))]
    for row in values:
        row += [""] * (width - len(row))
    for top, left in facts.uncalculated:
        values[top][left] = UNCALCULATED
    for (top, left), (bottom, _) in facts.merged:
        for row in values[top + 1 : bottom + 1] if left < width else ():
            row[left] = values[top][left]  # a cell merged downwards applies to each of its rows
    # Shown as a time of day, 26 hours are stored as a moment early in 1900.
    moments = [(j, value) for row in values for j, value in enumerate(row) if isinstance(value, date)]
    for j in {j for j, _ in moments} - {j for j, value in moments if (value.year, value.month) > (1900, 2)}:
        for row in values:
            if isinstance(row[j], date):
                row[j] = datetime.fromisoformat(row[j].isoformat()) - _SERIAL_ZERO


def _text(value: Any, decimal: str | None) -> str:
    if isinstance(value, str) and value.startswith("PT") and (long := _ODS_DURATION.fullmatch(value)):
        return ":".join(long.groups())
    if isinstance(value, str):
        return " ".join(
            value.replace("\0", "").strip().splitlines()
        )  # a line of the text is a row of the sheet
    if isinstance(value, float):
        text = exact(value)
        text += "0" if _LOOKS_GROUPED.fullmatch(text) else ""  # a stored 1.234 is never 1234
        return text.replace(".", decimal or ".")
    return str(getattr(value, "value", value))
