"""The rows under a header: keep the observations, and leave out notes, totals and other tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fitline.data.cells.numbers import UNCALCULATED, is_gap, readings
from fitline.data.options import option
from fitline.data.table.blocks import Line
from fitline.data.table.grid import Grid, TextPart
from fitline.data.table.header import YEAR, are_years, is_comment, is_word, starts_as_number, trimmed
from fitline.data.table.totals import find_totals
from fitline.data.variable import folded
from fitline.errors import FitlineError, counted
from fitline.results.notes import Hinted

_NOTE = re.compile(r"(?i)(?:data )?(?:sources?|notes?|footnotes?|legend|quelle|fuente|fonte)\b|[*†©]")
_MOST_TITLES = 5


@dataclass(frozen=True)
class Body:
    parts: list[TextPart]
    notes: list[str]  # these give lines and never quote rows, since a saved model keeps them
    next_table: str | None = None  # a note on it


def find_body(grid: Grid, footer_rows: int | None) -> Body:
    """`footer_rows` turns off the search for anything but comments and repeated headers."""
    end, skipped, notes, next_table = max(0, len(grid) - (footer_rows or 0)), set[int](), [], None
    ragged = []
    for i in grid.unusual():
        if i >= end:
            break
        if _is_comment(grid[i].cells, len(grid.layout.names)):
            skipped.add(i)
            notes.append("Skipped comment lines within the table.")
        elif _repeats_header(grid, i):
            top = _top_of_titles(grid, i)
            if footer_rows is None and not all(_is_known_title(grid, grid[k]) for k in range(top, i)):
                raise _two_tables(grid, top, i, f" To read both as one, pass {option('footer_rows', '0')}.")
            skipped.update(range(top, i + 1))
            notes.append("Skipped a repeated header and any title over it; the tables are read as one.")
        elif footer_rows is None and _starts_a_table(grid, i):
            end, line = _top_of_titles(grid, i), grid[i]
            next_table = Hinted(
                f"Read only the first table. Another starts at {grid.place(line.number)}.",
                f"--header-row {line.number} reads it.",
            )
        elif len(grid[i].cells) != len(grid.layout.names):
            ragged.append(i)
        notes = list(dict.fromkeys(notes))
    last = end if footer_rows is not None else _end_of_table(grid, end)
    if last < (end if next_table else len(grid)):
        count = counted((end if next_table else len(grid)) - last, "row")
        notes.append(f"Skipped {count} below the table, from {grid.place(grid[last].number)}.")
    for i in ragged:
        if i < last and i not in skipped:
            _check_fields(grid, grid[i])
    if footer_rows is None and (totals := find_totals(grid, last, skipped)):
        notes.append(
            Hinted(
                f"Skipped {counted(len(totals), 'row')} of totals, "
                f"from {grid.place(grid[min(totals)].number)}.",
                "--footer-rows 0 keeps such rows.",
            )
        )
        skipped |= totals
    return Body(grid.parts(last, skipped), notes, next_table)


def _is_comment(cells: Sequence[str], width: int) -> bool:
    return is_comment(cells) and (len(cells) != width or cells[0].startswith("# ") or not any(cells[1:]))


def _repeats_header(grid: Grid, i: int) -> bool:
    header, cells = grid.layout.header, trimmed(grid[i].cells)
    is_clear = len(header) > 1 or bool(grid.layout.numeric)
    return (
        is_clear
        and len(cells) == len(header)
        and all(folded(a) == folded(b) for a, b in zip(cells, header, strict=True))
    )


def _is_title(grid: Grid, line: Line) -> bool:
    """Words that do not fill the table's fields."""
    is_short = len(line.filled) == 1 or len(line.cells) < grid.layout.needed
    return (
        is_short
        and len(grid.layout.columns) > 1
        and not is_gap(line.filled[0])
        and not readings(line.filled[0])
    )


def _top_of_titles(grid: Grid, header: int) -> int:
    top = header
    while top > max(header - _MOST_TITLES, 1) and _is_title(grid, grid[top - 1]):
        top -= 1
    return top


def _is_known_title(grid: Grid, line: Line) -> bool:
    """As at the top of each page of a printout."""

    def wording(text: str) -> str:
        return re.sub(r"[\d\W]+", "", text)

    return wording(" ".join(line.filled)) in map(wording, grid.layout.titles) or is_comment(line.cells)


def _starts_a_table(grid: Grid, i: int) -> bool:
    """Whether row i is another table's header. Where it may as well be a row of this one, that is refused."""
    layout, names, cells = grid.layout, grid[i].filled, grid[i].cells
    if not 0 < i < len(grid) - 1 or len(names) < 2 or len(set(names)) < len(names):
        return False
    top = _top_of_titles(grid, i)
    is_known = any(cells[j] in seen for j, seen in layout.levels.items() if j < len(cells))
    has_other_width = len(trimmed(cells)) != len(layout.header) == layout.needed
    stands_apart = grid.follows_gap(top) and (top < i or has_other_width)
    over_numbers = [a for a, b in zip(cells, grid[i + 1].cells, strict=False) if a and starts_as_number(b)]
    are_names = bool(over_numbers) and all(map(is_word, over_numbers))
    are_names |= are_years(over_numbers) and not any(re.fullmatch(YEAR, cell) for cell in grid[0].cells[1:])
    if is_known or not (top < i or grid.follows_gap(i)):
        return False
    if are_names and stands_apart and (len(over_numbers) > 1 or has_other_width):
        return True
    if are_names and (len(over_numbers) > 1 or stands_apart or not layout.numeric):
        raise _two_tables(grid, top, i)
    if stands_apart and layout.levels and not layout.numeric:
        raise _two_tables(grid, top, i)
    return False


def _two_tables(grid: Grid, top: int, header: int, more: str = "") -> FitlineError:
    return FitlineError(
        f"Another table seems to start at {grid.place(grid[top].number)}, {grid[top].text()}. "
        "Read the first with "
        f"--footer-rows {len(grid) - top}, or the second with "
        f"{option('header_row', str(grid[header].number))}.{more}"
    )


def _check_fields(grid: Grid, line: Line) -> None:
    cells, width = line.cells, grid.layout.needed
    if len(cells) >= width and not (len(cells) > len(grid.layout.names) and any(cells[width:])):
        return
    found = len(cells) if len(cells) < width else len(trimmed(cells))
    cause = "the file cut short, or a value left out" if found < width else "a separator inside a value"
    raise FitlineError(
        f"The table has {counted(width, 'column')}, "
        f"but {grid.place(line.number)} has {counted(found, 'field')}: "
        f"{line.text()}. Is {cause}? Correct it, or pass --separator, --header-row "
        "or --footer-rows (in Python, options of fitline.read)."
    )


def _end_of_table(grid: Grid, end: int) -> int:
    """Where the notes begin, among the last rows that do not hold the table's numbers."""
    layout, width = grid.layout, len(grid.layout.names)

    def is_remark(cell: str) -> bool:
        return (":" in cell and _NOTE.match(cell) is not None) or (
            cell.endswith(":") and "time" in cell.lower()
        )

    notes_are_rows = end < 2 or _NOTE.match(grid[0].cells[0]) is not None or is_remark(grid[0].cells[0])

    def holds_numbers(cells: Sequence[str]) -> bool:
        found = [cells[j] for j in layout.numeric if j < len(cells)]
        if is_remark(cells[0]) and not notes_are_rows:
            return False
        if not layout.numeric:
            return len(cells) >= width and (sum(map(bool, cells)) > 1 or not _NOTE.match(cells[0]))
        dated = sum(starts_as_number(cell) and not re.search(r"[^\W\d]{4}", cell) for cell in found)
        return (
            UNCALCULATED in found
            or any(map(readings, found))
            or (dated > 0 and (len(cells) >= width or width == 1))
        )

    start = end
    while start > 1 and not holds_numbers(grid[start - 1].cells):
        start -= 1
    for i in range(start, end):
        cells, (first, *others) = grid[i].cells, grid[i].filled
        is_alone = not others and not is_gap(first)
        is_prose = is_alone and (
            len(first.split()) > 5 or (cells.index(first) in layout.numeric and " " in first)
        )
        set_apart = grid.follows_gap(i) and not all(map(is_gap, cells))
        is_note = (
            is_comment(cells) or is_remark(first) or (_NOTE.match(first) is not None and not is_gap(first))
        )
        if len(cells) < width - len(layout.unnamed) or is_prose or set_apart or is_note:
            return i
    return end
