"""The rows under a header: keep the observations, and leave out blanks, notes and totals."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from fitline.data.cell_numbers import is_gap, readings
from fitline.data.layout import Layout, Line, is_blank, is_comment, starts_as_number, trimmed
from fitline.data.store import MemoryPart, Store
from fitline.data.totals import find_totals
from fitline.errors import FitlineError, counted

_NOTE = re.compile(r"(?i)(?:data )?(?:sources?|notes?|footnotes?|legend|quelle|fuente|fonte)\b|[*†©]")


@dataclass(frozen=True)
class Body:
    lines: list[Line]
    notes: list[str]

    def columns(self, layout: Layout, names: Sequence[str]) -> dict[str, pl.Series]:
        fields = {name: j for j, name in enumerate(layout.names)}
        return {
            name: pl.Series([line.cells[fields[name]] or None for line in self.lines], dtype=pl.String)
            for name in names
        }


def find_body(
    lines: Sequence[Line],
    layout: Layout,
    place: Callable[[int], str],
    *,
    whole: bool = True,
    last: bool = True,
    footer_rows: int | None = None,
) -> Body:
    """`whole` says that these are all of the table's rows, and `last` that they end it."""
    width, header = len(layout.names), list(layout.header)
    filled = [line for line in lines if not is_blank(line.cells)]
    notes = []
    if last:
        end = max(0, len(filled) - footer_rows) if footer_rows is not None else _end_of_table(filled, layout)
        if end < len(filled):
            notes.append(
                f"Skipped {counted(len(filled) - end, 'row')} below the table, from {filled[end].text()}."
            )
        filled = filled[:end]

    rows: list[Line] = []
    for line in filled:
        cells = line.cells
        if header and cells[0] == header[0] and trimmed(cells) == header and layout.numeric:
            while rows and sum(map(bool, rows[-1].cells)) == 1 < width:
                rows.pop()
            notes.append("Skipped a repeated header and any title over it; the tables are read as one.")
        elif is_comment(cells) and (len(cells) != width or cells[0].startswith("# ") or not any(cells[1:])):
            notes.append("Skipped comment lines within the table.")
        else:
            rows.append(line)
    needed = max((j + 1 for j in range(width) if j not in layout.unnamed), default=0)
    for number, cells in rows:
        if len(cells) != width:
            if len(cells) < needed or any(cells[width:]):
                raise _ragged(place(number), cells, needed)
            cells += [""] * (width - len(cells))
    if footer_rows is None and layout.numeric and (totals := find_totals(rows, layout, place, whole, last)):
        notes.append(
            f"Skipped {counted(len(totals), 'row')} of totals, from {rows[min(totals)].text()}. "
            "--footer-rows 0 keeps such rows."
            if whole
            else "Skipped the rows of totals. --footer-rows 0 keeps such rows."
        )
        rows = [line for i, line in enumerate(rows) if i not in totals]
    return Body(rows, list(dict.fromkeys(notes)))


def _ragged(place: str, cells: Sequence[str], width: int) -> FitlineError:
    found = len(cells) if len(cells) < width else len(trimmed(cells))
    cause = "the file cut short, or a value left out" if found < width else "a separator inside a value"
    return FitlineError(
        f"The table has {counted(width, 'column')}, but {place} has {counted(found, 'field')}: "
        f"{Line(0, list(cells)).text()}. Is {cause}? Correct it, or pass --separator, --header-row "
        "or --footer-rows (in Python, options of fitline.read)."
    )


def _end_of_table(lines: Sequence[Line], layout: Layout) -> int:
    """Where the notes begin, among the last rows that do not hold the table's numbers."""
    width = len(layout.names)

    def holds_numbers(cells: Sequence[str]) -> bool:
        found = [cells[j] for j in layout.numeric if j < len(cells)]
        if (
            _NOTE.match(cells[0])
            and ":" in cells[0]
            and len(lines) > 1
            and not _NOTE.match(lines[0].cells[0])
        ):
            return False
        if not layout.numeric:
            return len(cells) >= width and (sum(map(bool, cells)) > 1 or not _NOTE.match(cells[0]))
        dated = sum(starts_as_number(cell) and not re.search(r"[^\W\d]{4}", cell) for cell in found)
        return any(map(readings, found)) or (dated > 0 and (len(cells) >= width or width == 1))

    start = len(lines)
    while start > 1 and not holds_numbers(lines[start - 1].cells):
        start -= 1
    for i in range(start, len(lines)):
        cells = lines[i].cells
        first = next(cell for cell in cells if cell)
        alone = sum(map(bool, cells)) == 1 and not is_gap(first)
        prose = alone and (len(first.split()) > 5 or (cells.index(first) in layout.numeric and " " in first))
        set_apart = lines[i].number > lines[i - 1].number + 1 and not all(map(is_gap, filter(None, cells)))
        if len(cells) < width - len(layout.unnamed) or prose or set_apart or is_comment(cells):
            return i
        if _NOTE.match(first) and not is_gap(first):
            return i
    return len(lines)


def grid_store(
    lines: Sequence[Line], layout: Layout, title: str, unit: str, suffix: str, footer_rows: int | None
) -> Store:
    """A table that is wholly in memory as text. `suffix` follows a line's number in messages."""
    data = [line for line in lines if line.number > layout.last_header_line]
    body = find_body(data, layout, lambda number: f"{unit} {number}{suffix}", footer_rows=footer_rows)
    numbers = [line.number for line in body.lines]
    part = MemoryPart(
        body.columns(layout, layout.columns), len(numbers), lambda row: f"{unit} {numbers[row]}{suffix}"
    )
    notes = (*layout.notes, *body.notes)
    return Store(
        title,
        layout.columns,
        lambda names: [part],
        notes=notes,
        row_names=layout.row_names,
        from_text=True,
        worth_caching=True,
    )
