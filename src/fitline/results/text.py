"""Blocks as plain text for a terminal."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from fitline.results.blocks import Block, Heading, Items, Paragraph, Table, Verbatim, printable

WIDTH = 80
_GAP = "  "
_UNBROKEN = re.compile(r"\b\S{1,3} [<=] [-.\d]| × ")


def to_text(blocks: Sequence[Block]) -> str:
    lines: list[str] = []
    previous: Block | None = None
    for block in blocks:
        runs_on = isinstance(previous, Paragraph) and isinstance(block, Paragraph | Verbatim)
        if previous is not None and not runs_on and not isinstance(previous, Heading):
            lines.append("")
        lines.extend(line.rstrip() for line in _lines(block))
        previous = block
    return "\n".join(lines)


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Heading(text) | Paragraph(text):
            yield from _wrap(text, "", "  ")
        case Verbatim(lines):
            yield from (_GAP + printable(line) for line in lines)
        case Items(pairs):
            width = min(22, max((_width(label) for label, _ in pairs), default=0))
            for label, text in pairs:
                lead = _GAP + _pad(printable(label), width, left=True) + _GAP
                if len(lead) > width + 4:
                    yield from _wrap(label, _GAP, _GAP)
                    lead = " " * (width + 4)
                yield from _wrap(text, lead, " " * (width + 4)) or [lead]
        case Table():
            yield from [*_wrap(f"Table {block.number}. {block.title}", "", "  "), ""] if block.title else []
            yield from _table(block)
            yield from ["", *_wrap(block.note, "", "  ")] if block.note else []


def _wrap(text: str, first: str, rest: str) -> list[str]:
    glued = _UNBROKEN.sub(lambda match: match[0].replace(" ", "\0"), printable(text))
    lines = textwrap.wrap(glued, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _pad(text: str, width: int, left: bool) -> str:
    space = " " * (width - _width(text))
    return text + space if left else space + text


def _table(table: Table) -> Iterator[str]:
    """Long labels get a line of their own; columns that still do not fit go on in a second panel."""
    grid = [
        [printable(cell) for cell in row] for row in [*filter(None, [table.spans]), table.header, *table.rows]
    ]
    for k in table.indented:
        grid[k - len(table.rows)][0] = _GAP + grid[k - len(table.rows)][0]
    widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
    room = WIDTH - sum(width + len(_GAP) for width in widths[1:]) - len(_GAP)
    widths[0] = min(widths[0], room if room >= 6 else 24)
    repeated = list(range(table.labels if sum(widths[: table.labels]) < WIDTH // 2 else 1))
    panels = [list(repeated)]
    for column in range(len(repeated), len(widths)):
        too_wide = sum(widths[j] + len(_GAP) for j in [*panels[-1], column]) > WIDTH
        if too_wide and panels[-1] != repeated:
            panels.append(list(repeated))
        panels[-1].append(column)
    for panel in panels:
        if panel is not panels[0]:
            yield ""
        for row in grid:
            cells = [_pad(row[j], widths[j], left=j < table.labels) for j in panel]
            if _width(row[0]) > widths[0]:
                yield from _wrap(row[0], _GAP, _GAP * 2)
                cells[0] = " " * widths[0]
            yield _GAP + _GAP.join(cells)
