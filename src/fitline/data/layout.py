"""Find the table in rows of cells: its header, and what above it is no data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fitline.data.cell_numbers import is_gap, readings
from fitline.data.options import option
from fitline.data.variable import unique_names
from fitline.errors import FitlineError, counted, quoted

ROW_NAMES = "(row name)"
HEAD_ROWS = 400
_STARTS_AS_NUMBER = re.compile(r"[-+−<>~($€£¥₹ ]*[.,]?\d")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|.*[%°/²³$€£].*|in .+|units?"
    r"|[kmcµunpd]?(?:g|m|l|s|mol|w|j|v|pa|hz)\d?|h|min|ha|t|lbs?|oz|ft"
    r"|in|(?:sec|second|minute|hour|day|week|month|year|yr|count|point|percent|euro|dollar)s?"
    r"|usd|eur|ppm|mmhg|\w*(?:joule|met(?:er|re)|gram|lit(?:er|re)|tonne)s?|n|[cfk]"
)


class Line(NamedTuple):
    number: int
    cells: list[str]

    def text(self) -> str:
        return quoted(", ".join(filter(None, self.cells))[:60])


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]  # one for each field of a row
    unnamed: frozenset[int]  # fields with neither a name nor a value
    numeric: tuple[int, ...]  # fields that mostly start as numbers do
    header: tuple[str, ...]
    last_header_line: int
    row_names: str | None
    notes: tuple[str, ...]
    subtotals: bool | None = None  # of a large file; see totals.has_subtotals

    @property
    def columns(self) -> list[str]:
        return [name for j, name in enumerate(self.names) if j not in self.unnamed]


def trimmed(cells: Sequence[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return list(cells[:end])


def is_blank(cells: Sequence[str]) -> bool:
    """Empty, or a rule drawn with dashes or backticks."""
    text = "".join(cells)
    return not text or (len(text) > 2 * sum(map(bool, cells)) and len(text) > 3 and not text.strip("-=:+`"))


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith(("#", "//")) and not (is_gap(cells[0]) and len(cells[0]) > 2)


def starts_as_number(cell: str) -> bool:
    return _STARTS_AS_NUMBER.match(cell) is not None


def find_layout(head: Sequence[Line], header_row: int | None, title: str, unit: str) -> Layout:
    lines = [line for line in head if not is_blank(line.cells)]
    if not lines:
        raise FitlineError(f"{title} is empty.")
    if header_row:
        lines = [line for line in lines if line.number >= header_row]
        if not lines or lines[0].number != header_row:
            raise FitlineError(f"header_row is {header_row}, but that {unit} of {title} is empty or absent.")
    body = _Body(lines[1:] if header_row and len(lines) > 1 else lines)
    header, units, start = (
        (0, [], 1) if header_row else (None, [], 0) if header_row == 0 else body.find_header()
    )
    notes = []
    if above := (start if header is None else header):
        notes.append(f"Skipped {counted(above, unit)} above the table, from {lines[0].text()}.")
    if units:
        notes.append(f"Skipped {unit} {units[0].number}, taken for units or labels: {units[0].text()}.")
    if header is None and header_row is None:
        notes.append(
            "Found no header, so the columns are V1, V2 and so on. "
            f"If there is one, pass {option('header_row', '1')}."
        )
    cells = [] if header is None else _header_cells(lines[header])
    if header_row is None and cells and all(map(readings, cells)):
        notes.append(f"Took {lines[start - 1].text()} for the names. If it is data, pass --header-row 0.")
    data = lines[start:]
    if cells and cells[-1] and len(cells) == body.width - 1 and body.has_row_names(data):
        cells = ["", *cells]
        notes.append("The header has one name too few, so the first field is taken for row names, as in R.")
    width = max(len(trimmed(cells)), body.width if not cells or len(cells) >= body.width else len(cells))
    cells = [*cells, *[""] * width][:width]
    used = {j for line in data if not is_comment(line.cells) for j, cell in enumerate(line.cells) if cell}
    unnamed = frozenset(j for j in range(width) if not cells[j] and j not in used)
    has_row_names = header is not None and not cells[0] and 0 in used and body.has_row_names(data)
    names = unique_names([ROW_NAMES, *cells[1:]] if has_row_names else cells)
    last = lines[start - 1].number if start else 0
    numeric = tuple(j for j in body.numeric if j < width)
    header_cells = () if header is None else tuple(trimmed(lines[header].cells))
    return Layout(
        tuple(names), unnamed, numeric, header_cells, last, names[0] if has_row_names else None, tuple(notes)
    )


def _header_cells(line: Line) -> list[str]:
    cells = [" ".join(cell.split()) for cell in line.cells]
    return [re.sub("^# (?!of )", "", cells[0]), *cells[1:]]


class _Body:
    """The shape that most rows have, against which the rows at the top are judged."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        rows = [line.cells for line in lines if not is_comment(line.cells)] or [line.cells for line in lines]
        several = [row for row in rows if sum(map(bool, row)) > 1]
        rows = several if 4 * len(several) >= len(rows) or len(several) > 2 else rows
        with_numbers = [row for row in rows if any(map(starts_as_number, row))]
        rows = with_numbers if 2 * len(with_numbers) >= len(rows) else rows
        lengths = Counter(map(len, reversed(rows)))
        self.width = lengths.most_common(1)[0][0]
        rows = [row for row in rows if len(row) == self.width]
        columns = list(zip(*rows[len(rows) // 3 :], strict=True))
        self.filled = [j for j, column in enumerate(columns) if any(column)]
        self.numeric = [
            j
            for j, column in enumerate(columns)
            if 2 * sum(map(starts_as_number, column)) > sum(not is_gap(cell) for cell in column)
        ]
        self.repeated = [{cell for cell in column if cell} for column in columns]

    def has_row_names(self, data: Sequence[Line]) -> bool:
        """A first field that differs in every row, and a last one that is not a mere trailing separator."""
        rows = [line.cells for line in data if len(line.cells) == self.width]
        firsts = [row[0] for row in rows]
        measured = any(re.fullmatch(r"-?\d+[.,]\d+", first) for first in firsts)
        return len(set(firsts)) == len(firsts) and not measured and any(row[-1] for row in rows)

    def _fits(self, cells: Sequence[str]) -> bool:
        return len(trimmed(cells)) <= self.width <= len(cells) + 1

    def _is_data(self, cells: Sequence[str]) -> bool:
        if is_comment(cells) or len(cells) < self.width - 1:
            return False
        found = [cells[j] for j in self.numeric if j < len(cells) and not is_gap(cells[j])]
        return bool(found) and 2 * sum(map(starts_as_number, found)) > len(found)

    def _could_name(self, cells: Sequence[str]) -> bool:
        named = sum(not is_gap(cell) or cell in ("na", "Na", "#") for cell in cells)
        return self._fits(cells) and named >= max(
            0.5 * len(self.filled), min(2, len(self.filled) - (not cells[0]))
        )

    def _is_units(self, cells: Sequence[str]) -> bool:
        found = [cells[j] for j in self.numeric if j < len(cells) and not is_gap(cells[j])]
        if not found:
            return "-" in cells and set(cells) <= {"", "-"}  # every column is without a unit
        return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in found) >= len(found)

    def _names_are_numbers(self, cells: Sequence[str]) -> bool:
        """A header like "Country, 2019, 2020" or "id, 1st, 2nd"."""
        found = [cells[j] for j in self.numeric if j < len(cells)]
        if sum(
            bool(re.search(r"[^\W\d_]", cell)) and not is_gap(cell) and not readings(cell) for cell in found
        ):
            return not any(
                cell in seen for cell, seen in zip(cells, self.repeated, strict=False) if not readings(cell)
            )
        years = [cell for cell in found if re.fullmatch(r"(?:1[89]|20)\d\d", cell)]
        return len(years) == len(found) > 1 and years in (sorted(set(years)), sorted(set(years))[::-1])

    def find_header(self) -> tuple[int | None, list[Line], int]:
        """Positions in `lines`: the header, any rows of units, and the first row of data."""
        lines = self.lines
        plain = [i for i, line in enumerate(lines) if not is_comment(line.cells) or line.cells[0] == "#"]
        if not self.numeric or len(lines) == 1:
            first = next((i for i in plain if self._could_name(lines[i].cells)), 0)
            return first, [], first + 1
        if len(lines) > 2 and lines[2].cells[0].startswith('{"ImportId"'):
            return 0, [*lines[1:3]], 3  # as Qualtrics exports: names, questions, identifiers
        data = [i for i in plain if self._is_data(lines[i].cells)]
        # A lone "Exported, 2024-05-01" above the header also looks like data; a table goes on.
        first = next((i for i in data if not self._is_preamble(i, data)), data[0] if data else len(lines))
        candidates = [i for i in plain if i < first and self._could_name(lines[i].cells)]
        if (
            first < len(lines)
            and self._names_are_numbers(lines[first].cells)
            and not self._names_all(candidates)
        ):
            return first, [], first + 1
        if not candidates:
            commented = first > 0 and is_comment(lines[first - 1].cells)
            if commented and len(trimmed(_header_cells(lines[first - 1]))) == self.width:
                return first - 1, [], first
            # Names too few or too many for the rows still name them; the first such row is then reported.
            if first > 0 and not commented and 1 < len(lines[first - 1].cells) <= self.width + 2:
                return first - 1, [], first
            return None, [], first
        header = candidates.pop()
        while candidates and self._follows_a_header(header, candidates[-1]):
            header = candidates.pop()
        below = lines[header + 1 : header + 2] if header + 1 < first else []
        units = [line for line in below if self._is_units(line.cells)]
        return header, units, header + 1 + len(units)

    def _names_all(self, candidates: Sequence[int]) -> bool:
        return (
            bool(candidates)
            and len(set(filter(None, self.lines[candidates[-1]].cells))) >= len(self.filled) - 1
        )

    def _is_preamble(self, i: int, data: Sequence[int]) -> bool:
        """Few rows like data, then a gap or a row of names, then the table proper."""
        cells = self.lines[i].cells
        is_full = len(self.filled) > 2 and sum(map(bool, cells)) >= len(self.filled)
        if data.index(i) >= 5 or is_full or starts_as_number(cells[0]) or cells[0] in self.repeated[0]:
            return False
        later = self.lines[i + 1 : i + 8]
        return any(
            self._could_name(line.cells)
            and not any(starts_as_number(cell) or (cell and is_gap(cell)) for cell in line.cells)
            and (0 in self.numeric or len(self.filled) > 2 or line.number > before.number + 1)
            for before, line in zip(self.lines[i:], later, strict=False)
        )

    def _follows_a_header(self, i: int, above: int) -> bool:
        """Whether row i is units or data under the row above, and not names under a title or group names."""
        cells, upper = self.lines[i].cells, self.lines[above].cells
        distinct, upper_distinct = (len(set(filter(None, row))) for row in (cells, upper))
        if above != i - 1 or upper_distinct < distinct - (not upper[0]) or any(map(starts_as_number, upper)):
            return False
        is_data = any(
            cell in seen for cell, seen in zip(cells, self.repeated, strict=False) if cell not in upper
        )
        has_numbers = any(readings(cell) for cell in cells)
        return self._is_units(cells) or is_data or has_numbers or upper_distinct > distinct
