"""What Word and LaTeX share: italic symbols, true minus signs, and columns that fit the page."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fitline.results.blocks import Table

_LETTERS = r"(?:Mdn|SD|SE|df|[BbdFMNnpRrtVz])"
_IN_PROSE = re.compile(
    rf"^Note\.|(?<![\w-]){_LETTERS}(?=²|\([\d.,]| [=<>] [−\-.\d])|(?<=[ (])(?:M|SD|SE|Mdn)(?=[ ,.)])"
)
_IN_HEADING = re.compile(rf"(?<![A-Za-z0-9_-]){_LETTERS}(?![A-Za-z0-9_.-])")
_HYPHEN = re.compile(r"(?<![\w.)\-])-(?=[.\d])")
_FIRST_NUMBER = re.compile(r"[(<>]? ?[-−]?(?=\.?\d)[\d,]*")
_NARROW = dict.fromkeys(" .,:;iljft!|'", 0.28) | dict.fromkeys("()[]-r", 0.34) | dict.fromkeys("mwMW%—", 0.9)
PADDING = 1.0  # between columns, in ems
_LEAST_LABELS, _TIGHT_LABELS = 11.0, 6.5  # the ems that wrapped labels need; and get, to keep a table whole


def with_minus(text: str) -> str:
    return _HYPHEN.sub("−", text)


def with_symbols(text: str, is_heading: bool = False) -> Iterator[tuple[str, bool]]:
    """Its pieces, and whether each is a statistical symbol, which is set in italics."""
    start = 0
    for found in (_IN_HEADING if is_heading else _IN_PROSE).finditer(text):
        yield from ((text[start : found.start()], False), (found[0], True))
        start = found.end()
    yield text[start:], False


def width(text: str) -> float:
    """In ems of a roman type, roughly."""
    return sum(
        _NARROW.get(sign)
        or (
            1.0
            if unicodedata.east_asian_width(sign) in "WF"
            else 0.7
            if sign.isupper() or sign in "−×<>"
            else 0.5
        )
        for sign in text
    )


def at_the_point(cell: str) -> tuple[str, str] | None:
    """What stands before its first number's decimal point, and the rest; None if it starts with no number."""
    found = _FIRST_NUMBER.match(cell)
    return (found[0], cell[found.end() :]) if found else None


@dataclass(frozen=True)
class Column:
    """Its widths are in ems."""

    width: float
    head: float = 0.0  # the widest part before a decimal point
    tail: str = ""  # the widest part from one on


def _column(table: Table, j: int) -> Column:
    cells, title = [row[j] for row in table.rows], table.header[j]
    least = max(map(width, title.split() if len(title) > 12 else [title]), default=0.0)
    if j < table.labels:
        indents = (width(cell) + (k in table.indented) for k, cell in enumerate(cells))
        return Column(max([least, *indents]) + PADDING)
    parts = [found for cell in cells if (found := at_the_point(with_minus(cell)))]
    head = max((width(a) for a, _ in parts), default=0.0)
    tail = max((b for _, b in parts), key=width, default="")
    return Column(max([least, head + width(tail), *map(width, cells)]) + PADDING, head, tail)


@dataclass(frozen=True)
class Panel:
    table: Table
    columns: Sequence[Column]
    size: float  # of the type, in points
    is_wrapped: bool  # its first column


def _with_columns(table: Table, chosen: Sequence[int]) -> Table:
    rows = [[row[j] for j in chosen] for row in table.rows]
    return replace(
        table,
        header=[table.header[j] for j in chosen],
        rows=rows,
        spans=table.spans and [table.spans[j] for j in chosen],
    )


def panels(table: Table, room: float, sizes: Sequence[float]) -> list[Panel]:
    """In the largest type that fits so many points, with its labels wrapped, and in parts if it must be."""
    first, *others = columns = [_column(table, j) for j in range(len(table.header))]
    rest, least = sum(column.width for column in others), min(first.width, _LEAST_LABELS)
    size = next((size for size in sizes if (least + rest) * size <= room), None)
    if size is None and (_TIGHT_LABELS + rest) * sizes[-1] <= room:
        size, least = sizes[-1], _TIGHT_LABELS
    if size is None and len(columns) > table.labels + 1:
        middle = (table.labels + len(columns) + 1) // 2
        left = replace(_with_columns(table, range(middle)), note="")
        right = replace(
            _with_columns(table, [*range(table.labels), *range(middle, len(columns))]), is_continued=True
        )
        return [*panels(left, room, sizes), *panels(right, room, sizes)]
    size = size or sizes[-1]
    labels = min(first.width, max(room / size - rest, least))
    return [Panel(table, [Column(labels), *others], size, labels < first.width)]
