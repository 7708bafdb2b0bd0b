"""Find the table in its first rows: its header, and what above it is no data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fitline.data.cells.numbers import decimal_hint, is_gap, readings
from fitline.data.options import option
from fitline.data.table.blocks import Line
from fitline.data.variable import ROW_NAMES, unique_names
from fitline.errors import FitlineError, counted
from fitline.results.notes import Hinted

HEAD_ROWS = 400
STARTS_AS_NUMBER = r"[-+−<>~($€£¥₹ ]*[.,]?\d"
YEAR = r"(?:1[89]|20)\d\d(?:-?[MQS]\d\d?|-\d\d)?"  # or a part of one
_MOST_LABEL_FIELDS = 8
_SETTING = re.compile(
    r"(?i)(?:instrument|device|software|version|serial|user|operator|method|protocol|experiment|wavelength"
    r"|interval|plate (?:type|number))\b"
)
_LONG_WORD = re.compile(r"(?i)(?<![a-z])(?!jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec|gmt|utc)[a-z]{3}")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|.*[%°/²³$€£].*|in .+|units?|deg ?[cf]"
    r"|[kmcµunpd]?(?:g|m|l|s|mol|w|j|v|pa|hz)\d?|h|min|ha|t|lbs?|oz|ft"
    r"|in|(?:sec|second|minute|hour|day|week|month|year|yr|count|point|percent|euro|dollar)s?"
    r"|usd|eur|ppm|mmhg|\w*(?:joule|met(?:er|re)|gram|lit(?:er|re)|tonne)s?|n|[cfk]"
    r"|volts?|ts|rn|avg|smp|max|tot|std"  # as data loggers label their channels
)


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]  # one for each field of a row
    unnamed: frozenset[int]  # fields with neither a name nor a value
    numeric: dict[int, str]  # fields that mostly start as numbers do, with their decimal marks
    unseen: tuple[int, ...]  # named fields that are empty in the first rows
    decimal_hint: str | None
    levels: dict[int, set[str]]  # the values that repeat, in fields of few words
    header: tuple[str, ...]
    titles: tuple[str, ...]  # the lines above it
    last_header_line: int
    spacing: int  # lines from one row to the next, as a rule
    row_names: str | None
    notes: tuple[str, ...]
    start: int = 0  # the byte at which the rows begin

    @property
    def columns(self) -> list[str]:
        return [name for j, name in enumerate(self.names) if j not in self.unnamed]

    @property
    def needed(self) -> int:
        """The fields that every row must have."""
        return max((j + 1 for j in range(len(self.names)) if j not in self.unnamed), default=0)

    @property
    def text_fields(self) -> list[int]:
        return [j for j in range(len(self.names)) if j not in self.numeric and j not in self.unnamed]

    @property
    def label_fields(self) -> list[int]:
        """Where a row may be called a total."""
        first = min(set(range(len(self.names))) - self.unnamed, default=0)
        return sorted({first, *self.text_fields})[:_MOST_LABEL_FIELDS]

    @property
    def probe(self) -> int:
        """One field that tells a header from a row."""
        return max(self.numeric, default=max(self.needed - 1, 0))


def trimmed(cells: Sequence[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return list(cells[:end])


def is_comment(cells: Sequence[str]) -> bool:
    is_value = (is_gap(cells[0]) and len(cells[0]) > 2) or re.fullmatch("#[0-9A-Fa-f]{6}", cells[0])
    return cells[0].startswith(("#", "//")) and not is_value


def starts_as_number(cell: str) -> bool:
    return re.match(STARTS_AS_NUMBER, cell) is not None


def _is_quantity(cell: str) -> bool:
    """Such as 5, "12 kg" or "3 March", but not "2nd floor"."""
    return starts_as_number(cell) and not _LONG_WORD.search(cell)


def is_word(cell: str) -> bool:
    return not starts_as_number(cell) and not is_gap(cell)


def are_years(cells: Sequence[str]) -> bool:
    """Several, in order, as they head columns."""
    in_order = list(cells) in (sorted(set(cells)), sorted(set(cells), reverse=True))
    return len(cells) > 1 and in_order and all(re.fullmatch(YEAR, cell) for cell in cells)


def find_layout(
    lines: Sequence[Line], separator: str, header_row: int | None, title: str, unit: str
) -> Layout:
    if not lines:
        raise FitlineError(f"{title} is empty.")
    header: int | None
    if header_row:
        first = sum(line.number < header_row for line in lines)
        if first == len(lines) or lines[first].number != header_row:
            raise FitlineError(f"header_row is {header_row}, but that {unit} of {title} is empty or absent.")
        shape, header = _Shape(lines[first + 1 :] or lines[first:]), first
    else:
        first = 0 if header_row == 0 else _end_of_settings(lines)
        shape = _Shape(lines[first:])
        found, data = (None, 0) if header_row == 0 else shape.find_header()
        header, first = None if found is None else first + found, first + data
    start = first if header is None else header + 1
    if header is not None:
        start += shape.count_labels(lines[header:], 0 if header_row else first - start)

    notes = []
    above = lines[: start if header is None else header]
    if above and not header_row:
        notes.append(f"Skipped {counted(len(above), unit)} above the table.")
    labels = [] if header is None else lines[header + 1 : start]
    if labels:
        notes.append(
            f"Skipped {counted(len(labels), unit)} of units or labels, from {unit} {labels[0].number}."
        )
    if header is None and header_row is None:
        notes.append(
            Hinted(
                "Found no header, so the columns are V1, V2 and so on.",
                f"If there is one, pass {option('header_row', '1')}.",
            )
        )
    cells = (
        []
        if header is None
        else _names_in(lines[header], labels[:1] if shape.width == len(lines[header].cells) else [])
    )
    if header_row is None and cells and all(map(readings, cells)):
        notes.append(
            Hinted(
                f"Took the numbers of {unit} {lines[start - 1].number} for the names.",
                "If it is data, pass --header-row 0.",
            )
        )
    rows = [line for line in lines[start:] if not is_comment(line.cells)]
    if cells and cells[-1] and len(cells) == shape.width - 1 and shape.has_row_names(rows):
        cells = ["", *cells]
        notes.append("The header has one name too few, so the first field is taken for row names, as in R.")
    width = max(len(trimmed(cells)), shape.width if not cells or len(cells) >= shape.width else len(cells))
    cells = [*cells, *[""] * width][:width]
    used = {j for line in rows for j, cell in enumerate(line.cells) if cell}
    unnamed = frozenset(j for j in range(width) if not cells[j] and j not in used)
    has_row_names = header is not None and not cells[0] and 0 in used and shape.has_row_names(rows)
    names = unique_names([ROW_NAMES, *cells[1:]] if has_row_names else cells)
    steps = Counter(a.gap_to(b) for a, b in pairwise(rows))
    return Layout(
        tuple(names),
        unnamed,
        {j: mark for j, mark in shape.decimal_marks().items() if j < width},
        tuple(j for j in range(width) if cells[j] and j not in used),
        decimal_hint((line.cells[:200] for line in rows), separator),
        shape.levels,
        () if header is None else tuple(trimmed(lines[header].cells)),
        tuple(" ".join(line.filled) for line in above),
        lines[start - 1].last if start else 0,
        2 if steps[2] > max(steps[1], 2) else 1,
        names[0] if has_row_names else None,
        tuple(notes),
    )


def _names_in(header: Line, labels: Sequence[Line] = ()) -> list[str]:
    """A column without a name takes its label, as the later items of one question do."""
    below = [*(labels[0].cells if labels else ()), *[""] * len(header.cells)]
    cells = [
        cell or (label if j else "") for j, (cell, label) in enumerate(zip(header.cells, below, strict=False))
    ]
    cells = [" ".join(cell.split()) for cell in cells]
    return [re.sub("^# (?!of )", "", cells[0]), *cells[1:]]


def _end_of_settings(lines: Sequence[Line]) -> int:
    """Where the header stands under an instrument's settings, which hold numbers as the rows do."""
    numbered: list[Line] = []
    for i, line in enumerate(lines[:-1]):
        names, rows = line.filled, lines[i + 1 : i + 4]
        if numbered and len(set(names)) == len(names) > 1 and all(map(is_word, names)):
            below = next((row for row in rows if any(map(starts_as_number, row.cells))), None)
            set_apart = lines[i - 1].gap_to(line) > 1
            is_narrower = all(len(other.filled) < len(names) for other in numbered)
            if below is None or len(below.filled) < len(names) - 1:
                continue
            if is_narrower or (starts_as_number(below.filled[0]) or set_apart):
                return i
        if any(map(starts_as_number, names)) and not is_comment(line.cells):
            numbered.append(line)
            if not _are_settings(numbered, lines[i - len(numbered)] if i >= len(numbered) else None):
                return 0
    return 0


def _are_settings(rows: Sequence[Line], above: Line | None) -> bool:
    """Each starts with a word. Under a header that they fill they are a table, unless their words tell."""
    last = rows[-1].filled
    if not is_word(last[0]):
        return False
    if above is None or any(_SETTING.match(line.filled[0]) for line in (above, *rows)):
        return True
    is_headed = len(above.filled) == len(last) > 1 and all(map(is_word, above.filled))
    is_even = all(len(row.filled) == len(last) and readings(row.filled[-1]) for row in rows)
    return not (is_headed and is_even and len(rows) > 1)


class _Shape:
    """The shape that most rows have, against which the rows at the top are judged."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        rows = [line.cells for line in lines if not is_comment(line.cells)] or [line.cells for line in lines]
        several = [row for row in rows if sum(map(bool, row)) > 1]
        rows = several if 4 * len(several) >= len(rows) or len(several) > 2 else rows
        with_numbers = [row for row in rows if any(map(starts_as_number, row))]
        rows = with_numbers if 2 * len(with_numbers) >= len(rows) else rows
        self.width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        rows = [row for row in rows if len(row) == self.width]
        self.columns = list(zip(*rows[len(rows) // 3 :], strict=True))
        self.filled = [j for j, column in enumerate(self.columns) if any(column)]
        self.numeric = [
            j
            for j, column in enumerate(self.columns)
            if 2 * sum(map(_is_quantity, column)) > sum(not is_gap(cell) for cell in column)
        ]
        self.values = [set(filter(None, column)) for column in self.columns]
        self.levels = {
            j: {level for level, count in Counter(self.columns[j]).items() if count > 1}
            for j in self.filled
            if j not in self.numeric and 2 * len(self.values[j]) <= sum(map(bool, self.columns[j]))
        }

    def decimal_marks(self) -> dict[int, str]:
        overall = decimal_hint(column[:20] for column in self.columns[:200]) or "."
        return {j: decimal_hint([self.columns[j][:50]]) or overall for j in self.numeric}

    def has_row_names(self, data: Sequence[Line]) -> bool:
        """A first field that differs in every row, and a last one that is not a mere trailing separator."""
        rows = [line.cells for line in data if len(line.cells) == self.width]
        firsts = [row[0] for row in rows]
        measured = any(re.fullmatch(r"-?\d+[.,]\d+", first) for first in firsts)
        return len(set(firsts)) == len(firsts) and not measured and any(row[-1] for row in rows)

    def _in_numeric_fields(self, cells: Sequence[str]) -> list[str]:
        return [cells[j] for j in self.numeric if j < len(cells) and not is_gap(cells[j])]

    def _fits(self, cells: Sequence[str]) -> bool:
        return len(trimmed(cells)) <= self.width <= len(cells) + 1

    def _is_data(self, cells: Sequence[str]) -> bool:
        found = self._in_numeric_fields(cells)
        is_full = not is_comment(cells) and self._fits(cells)
        return is_full and 2 * sum(map(starts_as_number, found)) > len(found)

    def _could_name(self, cells: Sequence[str]) -> bool:
        named = sum(not is_gap(cell) or cell in ("na", "Na", "#") for cell in cells)
        return self._fits(cells) and named >= max(
            0.5 * len(self.filled), min(2, len(self.filled) - (not cells[0]))
        )

    def is_units(self, cells: Sequence[str]) -> bool:
        # In aligned text, the units of the first columns may be left out.
        found = self._in_numeric_fields([""] * (self.width - len(cells)) + list(cells))
        if not found:
            return "-" in cells and set(cells) <= {"", "-"}  # every column is without a unit
        return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in found) >= len(found)

    def count_labels(self, lines: Sequence[Line], before_data: int) -> int:
        """How many rows under the header, which is the first of `lines`, hold labels or units."""
        header, *rows = (line.cells for line in lines)
        if (last := _import_ids(lines[:3])) is not None:
            return last
        count = int(bool(rows) and self._is_labels(rows[0], header, rows[1:]))
        while count < min(before_data, 2) and self.is_units(rows[count]):
            count += 1
        return count

    def _is_labels(self, cells: Sequence[str], header: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
        """A survey's export words each question, or names its kind of answer, under the header."""
        if not cells[0] and (header[0].lower() == "respondent id" or cells.count("Response") > 1):
            return True
        judged = [j for j in (*self.numeric, *self.levels) if j < len(cells) and not is_gap(cells[j])]
        if not judged or any(map(readings, cells)):
            return False
        if any(row[j] == cells[j] for row in below for j in judged if j < len(row)):
            return False

        def letters(text: str) -> str:
            return re.sub(r"[\W_]", "", text).lower()

        pairs = [(cell, name) for cell, name in zip(cells, header, strict=False) if cell]
        restated = [cell.lower() != name.lower() for cell, name in pairs if letters(cell) == letters(name)]
        numbered = sum(re.fullmatch(r"Q\d[\d_.]*", header[j]) is not None for j in judged if j < len(header))
        asks = any(cells[j].endswith("?") or cells[j] == "Response" for j in judged)
        return asks or any(restated) or len(restated) > 1 or numbered > 1

    def _names_are_numbers(self, cells: Sequence[str]) -> bool:
        """A header like "Country, 2019, 2020" or "id, 1st, 2nd"."""
        found = [cells[j] for j in self.numeric if j < len(cells)]
        bare = [cells[j] for j in self.numeric if j < len(cells) and readings(self.columns[j][-1])]
        if any(re.search(r"[^\W\d_]", cell) and not is_gap(cell) and not readings(cell) for cell in bare):
            return not self._recurs(cell if not readings(cell) else "" for cell in cells)
        return are_years(found) and not any(re.fullmatch(YEAR, self.columns[j][-1]) for j in self.numeric)

    def _recurs(self, cells: Iterable[str]) -> bool:
        return any(cell in seen for cell, seen in zip(cells, self.values, strict=False))

    def find_header(self) -> tuple[int | None, int]:
        """Positions in `lines`: the header, and the first row that is surely data."""
        lines = self.lines
        plain = [i for i, line in enumerate(lines) if not is_comment(line.cells) or line.cells[0] == "#"]
        if (ids := _import_ids(lines[:8])) is not None:
            return max(ids - 2, 0), ids + 1
        if not self.numeric or len(lines) == 1:
            header = next((i for i in plain if self._could_name(lines[i].cells)), 0)
            cells = lines[header].cells
            others = [line.cells for line in lines if line.cells != cells and len(line.cells) == len(cells)]
            is_data = all(any(row[j] == cell for row in others) for j, cell in enumerate(cells))
            return (None, header) if is_data else (header, header + 1)
        first = next((i for i in plain if self._is_data(lines[i].cells)), len(lines))
        candidates = [i for i in plain if i < first and self._could_name(lines[i].cells)]
        names_all = any(len(set(lines[i].filled)) >= len(self.filled) - 1 for i in candidates)
        if first < len(lines) and self._names_are_numbers(lines[first].cells) and not names_all:
            return first, first + 1
        if not candidates:
            while (
                first and len(lines[first - 1].cells) > self.width and _is_quantity(lines[first - 1].cells[0])
            ):
                first -= 1  # a row of another length
            above = lines[first - 1]
            if first and is_comment(above.cells):
                return first - 1 if len(trimmed(_names_in(above))) == self.width else None, first
            # Names too few or too many for the rows still name them; the first such row is then reported.
            return first - 1 if first and 1 < len(above.cells) <= self.width + 2 else None, first
        header = candidates.pop()
        if (
            candidates
            and candidates[-1] == header - 2
            and all(self.is_units(lines[i].cells) for i in (header - 1, header))
        ):
            header = candidates.pop()
        while candidates and candidates[-1] == header - 1 and self._follows_a_header(header):
            header = candidates.pop()
        return header, first

    def _follows_a_header(self, i: int) -> bool:
        """Whether row i is units, labels or data under the row above, and not names under group names."""
        cells, upper = self.lines[i].cells, self.lines[i - 1].cells
        below = [line.cells for line in self.lines[i + 1 :]]
        if self._is_labels(cells, upper, below) and all(upper[j] for j in self.numeric[:1] if j < len(upper)):
            return len(set(self.lines[i - 1].filled)) >= len(set(self.lines[i].filled)) or not cells[0]
        distinct, upper_distinct = (len(set(filter(None, row))) for row in (cells, upper))
        if upper_distinct < distinct - (not upper[0]) or any(map(starts_as_number, upper)):
            return False
        is_data = self._recurs(cell if cell not in upper else "" for cell in cells)
        return self.is_units(cells) or is_data or any(map(readings, cells)) or upper_distinct > distinct


def _import_ids(lines: Sequence[Line]) -> int | None:
    """Qualtrics ends its labels with a row of these."""
    return next((i for i, line in enumerate(lines) if any(c[2:10] == "ImportId" for c in line.cells)), None)
