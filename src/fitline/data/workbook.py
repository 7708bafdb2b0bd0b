"""Excel and ODS workbooks. Cells become text, so that one rule types the columns of every file."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from fitline.data.body import grid_store
from fitline.data.cell_numbers import decimal_hint
from fitline.data.layout import HEAD_ROWS, Line, find_layout
from fitline.data.options import ReadOptions
from fitline.data.store import Store
from fitline.errors import FitlineError, listing, quoted, suggestion
from fitline.results.numbers import exact

MOST_BYTES = 1 << 29
MOST_CELLS = 20_000_000
_LOOKS_GROUPED = re.compile(r"-?\d{1,3}\.\d{3}")


def open_workbook(path: Path, title: str, suffix: str, options: ReadOptions) -> Store:
    import python_calamine

    options.allow_only("a workbook", "sheet", "header_row", "footer_rows")
    try:
        _check_unpacked_size(path, title)
        with path.open("rb") as file:
            book = python_calamine.CalamineWorkbook.from_filelike(file)
        merges = not _is_ods(path)  # calamine cannot list the merged cells of ODS
        sheet = _choose_sheet(book, options.sheet, title, merges)
        _check_cells((sheet.total_height + 1) * (sheet.total_width + 1), title)
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise FitlineError(
            f"{title} is damaged, cut short, protected or no workbook: {error}. Unpack a zip archive first."
        ) from None
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in values[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = values[top][left]  # a cell merged downwards applies to each of its rows
    lines = [
        Line(number, [_text(value, options.decimal) for value in row]) for number, row in enumerate(values, 1)
    ]
    title = f"Sheet {quoted(sheet.name)} of {title}"
    layout = find_layout(
        lines[: HEAD_ROWS + (options.header_row or 0)], options.header_row, title, "sheet row"
    )
    store = grid_store(lines, layout, title, "sheet row", suffix, options.footer_rows)
    typed = ([value for value in row if isinstance(value, str)] for row in values[:HEAD_ROWS])
    others = [quoted(name) for name in book.sheet_names if name != sheet.name and options.sheet is None]
    notes = [f"Read sheet {quoted(sheet.name)}; --sheet chooses from {listing(others)}."] if others else []
    return replace(store, notes=(*notes, *store.notes), decimal_hint=decimal_hint(typed, ""))


def _is_ods(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, "content.xml").exists()


def _check_cells(cells: int, title: str) -> None:
    if cells > MOST_CELLS:
        raise FitlineError(
            f"A sheet of {title} spans {cells:,} cells, past the limit of {MOST_CELLS:,}. Delete stray "
            "cells far from the table, or save it as CSV."
        )


def _check_unpacked_size(path: Path, title: str) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise FitlineError(
                f"{title} would unpack past the limit of {MOST_BYTES >> 20} MB. Save it as CSV."
            )
        # calamine allocates the whole rectangle that a sheet spans, however empty it is.
        for name in (name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)):
            with archive.open(name) as sheet:
                span = re.search(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"', sheet.read(4096))
            if span:
                columns = sum((letter - 64) * 26**k for k, letter in enumerate(span[1][::-1]))
                _check_cells(columns * int(span[2]), title)


def _choose_sheet(book: Any, wanted: str | int | None, title: str, merges: bool) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = book.sheet_names
    if wanted is None:
        first = None
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=merges)
                if sheet.height > 2 and sheet.width > 1:
                    return sheet
                first = first or (sheet if sheet.height else None)  # a cover sheet, unless nothing follows
        if first is None:
            raise FitlineError(f"{title} is empty.")
        return first
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    by_name = {name.strip().lower(): name for name in names}
    choices = by_name | by_number if isinstance(wanted, int) else by_number | by_name
    if (key := str(wanted).strip().lower()) not in choices:
        raise FitlineError(
            f"{title} has no sheet {quoted(wanted)} (numbers start at 1). {suggestion(key, names, 'sheets')}"
        )
    return book.get_sheet_by_name(choices[key], load_merged_cells=merges)


def _text(value: Any, decimal: str | None) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        text = exact(value)
        text += "0" * bool(_LOOKS_GROUPED.fullmatch(text))  # a stored 1.234 is never 1234
        return text.replace(".", decimal or ".")
    return str(getattr(value, "value", value))
