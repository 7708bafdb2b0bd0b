"""Delimited text. A small file is read whole; a large one in byte ranges that stand alone."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from fitline.data.body import Body, find_body, grid_store
from fitline.data.cell_numbers import decimal_hint
from fitline.data.layout import HEAD_ROWS, Layout, find_layout
from fitline.data.options import ReadOptions
from fitline.data.spool import spooled_as_utf8
from fitline.data.store import Cells, Store
from fitline.data.text import decode, detect_encoding, find_separator, split_lines
from fitline.data.totals import has_subtotals
from fitline.errors import FitlineError
from fitline.numerics.arrays import Mask

SMALL_FILE = 1 << 19
BLOCK_BYTES = 1 << 23
_WINDOW = 1 << 15
_CACHED_FILE = 1 << 28
_NEWLINE, _RETURN, _QUOTE, _HASH = b'\n\r"#'


@dataclass(frozen=True)
class TextFile:
    path: Path
    title: str
    suffix: str
    encoding: str | None
    separator: str
    layout: Layout
    footer_rows: int | None


def open_delimited(path: Path, title: str, suffix: str, options: ReadOptions) -> Store:
    options.allow_only("a text file", "header_row", "footer_rows", "separator", "encoding")
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(SMALL_FILE)
        whole = size <= SMALL_FILE
        if not whole and b"\0" not in head:  # a line of UTF-16 does not end at the byte of its newline
            head += file.readline(BLOCK_BYTES)
    encoding = options.encoding or detect_encoding(head, title)
    is_wide = "\n".encode(encoding)[-2:].strip(b"\xbf") != b"\n"
    if not whole and (is_wide or (b"\n" not in head and b"\r" in head)):
        copy = spooled_as_utf8(path, encoding, title)
        store = open_delimited(copy.path, title, suffix, replace(options, encoding="utf-8"))
        return replace(store, keep_alive=[copy])
    text = decode(head, encoding, title)
    if (
        text.lstrip()[:9]
        .lower()
        .startswith(("<!doctype", "<html", "<?xml", "<table", "%pdf", '{"', "[{", "{\n", "[\n"))
    ):
        raise FitlineError(f"{title} is a web page, XML, JSON or PDF, not a table. Save it as CSV.")
    separator = options.delimiter or find_separator(text)
    rows = split_lines(text, separator, (lambda number: f"line {number}{suffix}") if whole else None)
    lines = list(rows if whole else islice(rows, HEAD_ROWS + (options.header_row or 0)))
    top = lines[: HEAD_ROWS + (options.header_row or 0)]
    layout = find_layout(top, options.header_row, title, "line")
    hint = decimal_hint(
        (line.cells[:200] for line in top if line.number > layout.last_header_line), separator
    )
    first_row = text.splitlines()[layout.last_header_line :][:1] if layout.row_names else []
    if separator == "," and len(layout.header) < len(layout.names) and "".join(first_row)[:1].isdigit():
        raise FitlineError(
            f"In {title}, line {layout.last_header_line + 1} has one field more than the header. Is a comma "
            "inside a number, or a name missing? Quote such numbers, or add the name."
        )
    if whole:
        return replace(
            grid_store(lines, layout, title, "line", suffix, options.footer_rows), decimal_hint=hint
        )

    body = [line for line in top if line.number > layout.last_header_line]
    layout = replace(layout, subtotals=has_subtotals(body, layout) if options.footer_rows is None else False)
    described = TextFile(path, title, suffix, options.encoding, separator, layout, options.footer_rows)
    start = sum(map(len, head.splitlines(keepends=True)[: layout.last_header_line]))
    start = start or 3 * head.startswith(b"\xef\xbb\xbf")
    tail = size - _WINDOW - 1024 * (options.footer_rows or 0)
    with path.open("rb") as file:
        # The first block is short, since it is read once more to judge the columns.
        aims = [*range(start + 2 * SMALL_FILE, tail - _WINDOW, BLOCK_BYTES), max(tail, start)]
        edges = sorted({start, size, *(_row_start(file, aim, described) for aim in aims)})
    parts = [TextPart(described, a, b, b == size) for a, b in pairwise(edges)]
    return Store(
        title,
        layout.columns,
        lambda names: parts,
        notes=layout.notes,
        row_names=layout.row_names,
        from_text=True,
        decimal_hint=hint,
        can_change=True,
        worth_caching=size <= _CACHED_FILE,
    )


def _row_start(file: BinaryIO, aim: int, described: TextFile) -> int:
    """The start of a row soon after `aim`. A cut inside a quoted cell would be reported as an open quote."""
    file.seek(aim)
    start = aim + len(file.readline())
    window = file.read(_WINDOW // 2)
    if b'"' not in window:
        return start
    lines = window.decode("latin-1").split("\n")[:-1]
    for k in range(min(len(lines), 100)):
        rows = list(islice(split_lines("\n".join(lines[k : k + 200]), described.separator, None), 4))
        spanned = lines[k : k + rows[1].number - 1] if len(rows) > 1 else ['"']
        if "".join(spanned).count('"') % 2 == 0 and {len(row.cells) for row in rows[:3]} == {
            len(described.layout.names)
        }:
            return start + sum(len(line) + 1 for line in lines[:k])
    return start


@dataclass(frozen=True)
class TextPart:
    file: TextFile
    start: int
    stop: int
    last: bool

    def read(self, names: Sequence[str], numeric: Collection[str]) -> Cells:
        data = self._bytes()
        if not self.last:
            utf8 = data if data.isascii() else decode(data, self.file.encoding, self.file.title).encode()
            filled = self._filled_rows_if_tidy(utf8)
            frame = None if filled is None else self._parse(utf8, names, numeric, len(filled))
            if filled is not None and frame is not None:
                frame = frame if filled.all() else frame.filter(filled)
                return Cells({name: frame[name] for name in names}, frame.height, self._locate)
        body = self._body(data)
        return Cells(body.columns(self.file.layout, names), len(body.lines), self._locate, body.notes)

    def _bytes(self) -> bytes:
        try:
            with self.file.path.open("rb") as file:
                file.seek(self.start)
                return file.read(self.stop - self.start)
        except OSError as error:
            raise FitlineError(
                f"Cannot read {self.file.title} at {self.file.path}: {error.strerror}."
            ) from None

    def _body(self, data: bytes) -> Body:
        file = self.file
        lines = list(split_lines(decode(data, file.encoding, file.title), file.separator, self._place))
        return find_body(
            lines, file.layout, self._place, whole=False, last=self.last, footer_rows=file.footer_rows
        )

    def _place(self, line: int) -> str:
        """Lines are counted only once there is a fault to report."""
        with self.file.path.open("rb") as file:
            for position in range(0, self.start, BLOCK_BYTES):
                line += file.read(min(BLOCK_BYTES, self.start - position)).count(b"\n")
        return f"line {line}{self.file.suffix}"

    def _locate(self, row: int) -> str:
        return self._place(self._body(self._bytes()).lines[row].number)

    def _filled_rows_if_tidy(self, data: bytes) -> Mask | None:
        """Which rows are not empty, if every row has exactly the header's fields: Polars pads short rows."""
        separator, width = self.file.separator.encode(), len(self.file.layout.names)
        if len(separator) > 1 or not data.endswith(b"\n"):
            return None
        raw = np.frombuffer(data, np.uint8)
        ends, separates = np.flatnonzero(raw == _NEWLINE), raw == separator[0]
        if b'"' in data:
            quotes = np.flatnonzero(raw == _QUOTE)
            if len(quotes) % 2 or not np.isin(raw[quotes[::2] - 1], [separator[0], _NEWLINE, _QUOTE]).all():
                return None
            outside = np.repeat(
                np.arange(len(quotes) + 1) % 2 == 0, np.diff(quotes, prepend=0, append=len(raw))
            )
            ends, separates = ends[outside[ends]], separates & outside
        starts = np.append(0, ends[:-1] + 1)
        # Counting in bytes is quick; the total catches a count that wrapped round.
        counts = np.add.reduceat(separates.view(np.uint8), starts, dtype=np.uint8)
        if (counts != (width - 1) % 256).any() or np.count_nonzero(separates) != len(ends) * (width - 1):
            return None
        # A comment, a repeated header or a subtotal has the right fields too.
        suspects = starts[np.isin(raw[starts], [_HASH, _QUOTE, *self.file.layout.names[0].encode()[:1]])]
        if suspects.size and (b"# " in data or self._repeats_header(data)):
            return None
        if self._may_hold_totals(data):
            return None
        filled: Mask = ends - starts - (raw[ends - 1] == _RETURN) >= width
        return filled

    def _may_hold_totals(self, data: bytes) -> bool:
        if self.file.layout.subtotals is not None:
            return self.file.layout.subtotals
        # The single letters are a quick way past blocks of numbers.
        words = [word for word in (b"otal", b"OTAL") if word[:1] in data]
        return any(re.search(word + rb'[sS:]?"?[,;|\t\r\n]', data) for word in words)

    def _repeats_header(self, data: bytes) -> bool:
        names = self.file.layout.header[-2:]
        joins = (self.file.separator, f'"{self.file.separator}"')
        return len(names) == 2 and any(join.join(names).encode() in data for join in joins)

    def _parse(
        self, data: bytes, names: Sequence[str], numeric: Collection[str], rows: int
    ) -> pl.DataFrame | None:
        for floats in (numeric, ()) if numeric else ((),):
            schema = {name: pl.Float64 if name in floats else pl.String for name in self.file.layout.names}
            markers = dict.fromkeys(floats, "NA") if b"N" in data else None
            try:
                scan = pl.scan_csv(
                    data, has_header=False, separator=self.file.separator, schema=schema, null_values=markers
                )
                frame = scan.select(pl.nth([self.file.layout.names.index(name) for name in names])).collect()
            except pl.exceptions.PolarsError:
                continue  # a cell that is no plain number: read as text, so that the typing rule sees it
            return frame if frame.height == rows else None
        return None
