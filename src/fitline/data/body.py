"""The rows under a header: keep the observations, and leave out blanks, notes and totals."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from fitline.data.cell_numbers import is_gap, readings
from fitline.data.layout import Layout, Line, is_blank, is_comment, starts_as_number, trimmed
from fitline.data.options import option
from fitline.data.store import MemoryPart, Store
from fitline.errors import FitlineError, counted

_TOTAL = re.compile(
    r"(?i)(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt|totale|totaal|somme|suma)\W*(?:\(.*\))?"
)
_SUMMARY = re.compile(
    r"(?i)(?:.*\b(?:sub-?)?(?:totals?|sum|summe|gesamt|mean|average|avg)\b.*"
    r"|all|overall|median|s\.?d|st\w*\.? ?dev\w*"
    r"|min(?:imum)?|max(?:imum)?|n|count|moyenne|mittelwert)\W*"
)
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
    if footer_rows is None and layout.numeric:
        rows = _without_totals(rows, layout, place, whole, last, notes)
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


def _without_totals(
    rows: list[Line], layout: Layout, place: Callable[[int], str], whole: bool, last: bool, notes: list[str]
) -> list[Line]:
    """A row goes when its label says that it is a summary and its numbers agree."""
    label_fields = sorted({0, *(j for j in range(len(layout.names)) if j not in layout.numeric)})[:4]
    labels = [next((c for j in label_fields if _SUMMARY.fullmatch(c := line.cells[j])), "") for line in rows]
    end = len(rows)
    while last and end > 1 and labels[end - 1]:
        end -= 1
    unlabelled = whole and end == len(rows) > 4
    is_total = ["total" in label.lower() for label in labels]
    if not unlabelled and end == len(rows) and not any(is_total):
        return rows
    sums = _Sums(rows, layout, is_total)
    dropped, since = set(), 0
    for i in range(end):
        if is_total[i]:
            dropped |= {i} if sums.adds_up(i, since, i, every=True) else set()
            since = i + 1
    if 2 * len(dropped) <= sum(is_total[:end]):
        dropped = set()  # a level named "Total" that only sometimes looks like one
    ordinary = {label for i, label in enumerate(labels[:end]) if i not in dropped}
    footer = [i for i in range(end, len(rows)) if labels[i] not in ordinary]
    verified = any(sums.adds_up(i, start, end) for i in footer for start in {0, since})
    in_numbers = any(labels[i] == rows[i].cells[0] for i in footer) and 0 in layout.numeric
    says_total = [i for i in footer if _TOTAL.fullmatch(labels[i])]
    if verified or in_numbers or (says_total and not whole):
        dropped.update(footer)
    elif says_total:
        line = rows[says_total[0]]
        raise FitlineError(
            f"The row at {place(line.number)}, {line.text()}, is labelled as a total, but is not the sum of "
            f"those above. Leave it out with {option('footer_rows', str(len(rows) - end))}, "
            "or keep it with 0."
        )
    elif unlabelled and not any(rows[-1].cells[j] for j in label_fields if j not in layout.numeric):
        dropped |= {end - 1} if sums.adds_up(end - 1, 0, end - 1, every=True, least=2) else set()
    if dropped:
        first = rows[min(dropped)].text()
        notes.append(
            f"Skipped {counted(len(dropped), 'row')} of totals, "
            f"from {first}. --footer-rows 0 keeps such rows."
        )
    return [line for i, line in enumerate(rows) if i not in dropped]


class _Sums:
    """Running sums of the numeric fields, under either decimal mark, without the rows marked as totals."""

    def __init__(self, rows: Sequence[Line], layout: Layout, is_total: Sequence[bool]) -> None:
        self.rows, self.fields, self.is_total = rows, layout.numeric[:12], is_total
        self._running: dict[tuple[int, str], tuple[list[float], list[int]]] = {}

    def _matches(self, j: int, cell: str, start: int, stop: int, means: bool) -> bool:
        for mark, value in readings(cell).items():
            if (j, mark) not in self._running:
                found = [
                    {} if total else readings(r.cells[j])
                    for r, total in zip(self.rows, self.is_total, strict=True)
                ]
                values = accumulate((f.get(mark, 0.0) for f in found), initial=0.0)
                self._running[j, mark] = list(values), list(accumulate((mark in f for f in found), initial=0))
            totals, counts = self._running[j, mark]
            total, count = totals[stop] - totals[start], counts[stop] - counts[start]
            decimals = len(re.match(r"\d*", cell.partition(mark)[2])[0])  # type: ignore[index]
            shown = 0.51 * 10.0**-decimals if decimals else 0.0
            targets = [total, total / count] if means and count else [total]
            if (
                count > 1
                and value
                and any(math.isclose(value, t, rel_tol=1e-6, abs_tol=shown) for t in targets)
            ):
                return True
        return False

    def adds_up(self, i: int, start: int, stop: int, every: bool = False, least: int = 1) -> bool:
        """Whether row i sums rows start to stop: in nearly every field, or as a sum or mean in any."""
        cells = [(j, cell) for j in self.fields if readings(cell := self.rows[i].cells[j])]
        matches = (self._matches(j, cell, start, stop, not every) for j, cell in cells)
        if least > 1:
            return len(cells) >= least and all(matches)
        return 2 * sum(matches) >= len(cells) > 0 if every else any(matches)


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
