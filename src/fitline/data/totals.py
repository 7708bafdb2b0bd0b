"""Rows that summarise other rows. One is skipped where its label says so and its numbers agree."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from fitline.data.cell_numbers import readings
from fitline.data.layout import Layout, Line
from fitline.data.options import option
from fitline.errors import FitlineError
from fitline.numerics.arrays import Floats

Statistic = Callable[[Floats], Any]

_SUM, _MEAN = "totals?|sum|summe|gesamt|totale|totaal|somme|suma", "mean|average|avg|moyenne|mittelwert"
_DEVIATION = r"st\w*\.? ?dev\w*"
_STATISTICS: dict[str, tuple[Statistic, ...]] = {
    rf".*\b(?:sub-?)?(?:{_SUM})\b.*|all|overall": (np.sum, np.mean),
    rf".*\b(?:{_MEAN})\b.*": (np.mean,),
    "median": (np.median,),
    rf"s\.?d|{_DEVIATION}": (np.std, partial(np.std, ddof=1)),
    "min(?:imum)?": (np.min,),
    "max(?:imum)?": (np.max,),
    "n|count": (len,),
}
_SUMMARY = re.compile(rf"(?i)(?:{'|'.join(f'({words})' for words in _STATISTICS)})\W*")
# Unlike "Max", "N" or "Total Recall", these hardly ever name an observation.
_PLAINLY_SUMMARY = re.compile(rf"(?i)(?:grand |sub-? ?)?(?:{_SUM}|{_MEAN}|median|{_DEVIATION})\W*(?:\(.*\))?")
_MOST_FIELDS, _MOST_LABEL_FIELDS, _NEIGHBOURS = 12, 4, 100


class _Rows:
    def __init__(self, lines: Sequence[Line], layout: Layout) -> None:
        self.lines, self.numeric = lines, layout.numeric[:_MOST_FIELDS]
        self.text = [j for j in range(len(layout.names)) if j not in (*layout.numeric, *layout.unnamed)]
        fields = sorted({0, *self.text})[:_MOST_LABEL_FIELDS]
        self.labels = [
            next((cell for j in fields if _SUMMARY.fullmatch(cell := line.cells[j])), "") for line in lines
        ]
        self.totals = [i for i, label in enumerate(self.labels) if "total" in label.lower()]
        self._columns: dict[tuple[int, str], Floats] = {}

    def _values(self, j: int, mark: str, rows: slice) -> Floats:
        if (j, mark) not in self._columns:
            column = np.array([readings(line.cells[j]).get(mark, np.nan) for line in self.lines])
            column[self.totals] = np.nan
            self._columns[j, mark] = column
        values = self._columns[j, mark][rows]
        return np.asarray(values[np.isfinite(values)])

    def _share(self, i: int, rows: slice, holds: Callable[[float, float, Floats], bool]) -> float:
        """Of row i's numbers, the share for which holds(value, its rounding, the values of `rows`)."""

        def in_field(j: int, cell: str) -> bool:
            return any(
                holds(value, 0.51 / 10 ** len(re.split(r"\D", cell.partition(mark)[2])[0][:15]), others)
                for mark, value in readings(cell).items()
                if len(others := self._values(j, mark, rows)) > 1
            )

        found = [in_field(j, cell) for j in self.numeric if readings(cell := self.lines[i].cells[j])]
        return sum(found) / len(found) if found and self._has_numbers(i) else 0.0

    def _has_numbers(self, i: int) -> bool:
        return any(any(readings(self.lines[i].cells[j]).values()) for j in self.numeric)

    def agreement(self, i: int, rows: slice, statistics: Sequence[Statistic]) -> float:
        def equals(value: float, rounding: float, others: Floats) -> bool:
            return any(abs(value - f(others)) <= max(rounding, 1e-6 * abs(value)) for f in statistics)

        return self._share(i, rows, equals)

    def dwarfing(self, i: int) -> float:
        """Where only a part of the table is at hand, a total shows by exceeding its neighbours' sum."""

        def exceeds(value: float, rounding: float, others: Floats) -> bool:
            return len(others) >= _NEIGHBOURS / 5 and abs(value) > np.abs(others).sum() > 0

        rows = slice(max(i - _NEIGHBOURS, 0), i) if 2 * i >= _NEIGHBOURS else slice(i + 1, i + _NEIGHBOURS)
        return self._share(i, rows, exceeds)

    @cached_property
    def totals_add_up(self) -> bool:
        """Whether most rows labelled as totals sum the group above or below; if not, "Total" is a level."""
        edges, sums = [-1, *self.totals, len(self.lines)], 0
        for a, i, b in zip(edges, self.totals, edges[2:], strict=False):
            groups = [slice(a + 1, i), slice(i + 1, b), *[slice(i)] * (i == self.totals[-1])]
            sums += any(self.agreement(i, rows, [np.sum]) > 0.5 for rows in groups)
        return 2 * sums > len(self.totals)


def has_subtotals(head: Sequence[Line], layout: Layout) -> bool | None:
    """What the first rows of a large file say of rows labelled as totals; None if they have none."""
    rows = _Rows([line for line in head if len(line.cells) == len(layout.names)], layout)
    if rows.totals == [0] and rows.dwarfing(0) > 0.5:
        return None
    return rows.totals_add_up if rows.totals else None


def find_totals(
    lines: Sequence[Line], layout: Layout, place: Callable[[int], str], whole: bool, last: bool
) -> set[int]:
    """Positions in `lines`. `whole` says that these are all the rows, and `last` that they end the table."""
    rows = _Rows(lines, layout)
    if whole or layout.subtotals is not None:
        found = set(rows.totals if (rows.totals_add_up if whole else layout.subtotals) else ())
    else:
        found = {i for i in rows.totals if rows.dwarfing(i) > 0.5}
    found |= _footer(rows, found, place, whole) if last and len(lines) > 2 else set()
    if not whole and layout.subtotals is None:
        for i in rows.totals:
            if i not in found and _PLAINLY_SUMMARY.fullmatch(rows.labels[i]):
                raise FitlineError(
                    f"The row at {place(lines[i].number)}, {lines[i].text()}, is labelled as a total. "
                    f"Delete such rows, or keep them with {option('footer_rows', '0')}."
                )
    return found


def _footer(rows: _Rows, subtotals: set[int], place: Callable[[int], str], whole: bool) -> set[int]:
    """The summaries that end the table. A label that repeats is a level, as "N" is beside "Y"."""
    lines, labels = rows.lines, rows.labels
    uses = Counter(label for i, label in enumerate(labels) if i not in subtotals)
    end = len(lines)
    while end > 1 and labels[end - 1] and (end - 1 in subtotals or uses[labels[end - 1]] == 1):
        end -= 1
    if end == len(lines):
        return {end - 1} if _is_unlabelled_summary(rows, whole) else set()

    def is_summary(i: int) -> bool:
        plain, kind = _PLAINLY_SUMMARY.fullmatch(labels[i]), _SUMMARY.fullmatch(labels[i])
        if i in subtotals or (0 in rows.numeric and labels[i] == lines[i].cells[0]):
            return True
        if not whole:
            return bool(plain) or rows.dwarfing(i) > 0.5
        statistics = list(_STATISTICS.values())[kind.lastindex - 1] if kind and kind.lastindex else ()
        needed = 0.0 if plain else 0.5 if np.mean in statistics else 0.99
        return rows.agreement(i, slice(end), statistics) > needed

    first = next((i for i in range(end, len(lines)) if is_summary(i)), len(lines))
    for i in range(end, first):
        if _PLAINLY_SUMMARY.fullmatch(labels[i]) and first == len(lines):
            raise FitlineError(
                f"The row at {place(lines[i].number)}, {lines[i].text()}, is labelled as a summary, but does "
                "not agree with those above. Leave it out with "
                f"{option('footer_rows', str(len(lines) - i))}, or keep it with 0."
            )
    return {i for i in range(end, len(lines)) if i >= first or _PLAINLY_SUMMARY.fullmatch(labels[i])}


def _is_unlabelled_summary(rows: _Rows, whole: bool) -> bool:
    """A last row without text whose numbers are the sums of those above or, if set apart, their means."""
    i, (before, line) = len(rows.lines) - 1, rows.lines[-2:]
    if i < 4 or any(line.cells[j] for j in rows.text):
        return False
    set_apart = line.number > before.number + 1
    lacks_label = any(all(other.cells[j] for other in rows.lines[:i]) for j in rows.text)
    if not (set_apart or lacks_label or sum(bool(line.cells[j]) for j in rows.numeric) > 1):
        return False
    statistics: list[Statistic] = [np.sum, np.mean] if set_apart else [np.sum]
    return (rows.agreement(i, slice(i), statistics) if whole else rows.dwarfing(i)) == 1
