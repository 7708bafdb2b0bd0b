"""Delimited text as blocks of whole rows. Text of any size is cut and split by this one path."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.data.content import Content
from fitline.data.options import option
from fitline.errors import FitlineError, quoted
from fitline.numerics.arrays import Ints, Mask

BLOCK_BYTES = 1 << 23
SPACES, WIDE_GAP = " ", "  "  # between aligned columns; the second where values hold single spaces
_NEWLINE, _RETURN, _QUOTE = b'\n\r"'
_LINE_END = re.compile(rb"\r*\n|\r")
# A whole run of bytes beyond ASCII that is valid UTF-8, as hardly any in Windows-1252 is.
_UTF8_LETTER = re.compile(
    rb"(?<![\x80-\xff])(?:[\xc2-\xd9][\x80-\xbf]|[\xe2-\xe7][\x80-\xbf]{2})+(?![\x80-\xff])"
)
_FLAG_WORDS = (b"Provisional", b"provisional", b"Preliminary", b"preliminary")
_CLOSING_FLAG = re.compile(rb"(?m)[ \t](?:%b)[ \t]*(?=\r?$)" % b"|".join(_FLAG_WORDS))


class Line(NamedTuple):
    number: int
    cells: list[str]
    last: int  # the line on which it ends

    def gap_to(self, later: "Line") -> int:
        """1 for the very next line."""
        return later.number - self.last

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def text(self) -> str:
        return quoted(", ".join(self.filled)[:60])


class OpenQuoteError(Exception):
    """Its argument is the line, within a block, of a quotation mark that is not closed there."""


def detect_encoding(data: bytes, title: str) -> str:
    import chardet

    allowed = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
    encoding = chardet.detect(data, include_encodings=allowed, max_bytes=max(len(data), 1))["encoding"]
    if encoding is None:
        raise FitlineError(f"{title} is a binary file of a kind that fitline does not read, or is damaged.")
    return codecs.lookup(encoding).name.removesuffix("-sig")


def mixed_encodings(title: str) -> FitlineError:
    return FitlineError(
        f"{title} mixes UTF-8 with another encoding, which could split a level in two. "
        f"Save it in one, or name the one to use with {option('encoding', 'NAME')}."
    )


@dataclass(frozen=True)
class Block:
    """Rows that are not blank, as UTF-8 that Polars splits exactly as they are counted here."""

    data: bytes
    separator: str
    edges: Ints  # row i is data[edges[i] : edges[i + 1]]
    fields: Ints
    lines: Ints  # (2, rows): those of the block on which each row starts and ends
    line_count: int

    def __len__(self) -> int:
        return len(self.fields)

    def line(self, row: int, lines_before: int = 0) -> Line:
        text = self.data[self.edges[row] : self.edges[row + 1]].decode()
        cells = text.split(self.separator)
        if '"' in text:
            mark = re.escape(self.separator)
            fields = re.findall(rf'{mark}(?:"((?:[^"]|"")*+)"|([^{mark}]*))', self.separator + text)
            cells = [plain or inner.replace('""', '"') for inner, plain in fields]
        first, last = self.lines[:, row].tolist()
        return Line(lines_before + first, [cell.strip() for cell in cells], lines_before + last)

    def keeping(self, kept: Mask) -> "Block":
        if kept.all():
            return self
        lengths = np.diff(self.edges)
        data = np.frombuffer(self.data, np.uint8)[np.repeat(kept, lengths)].tobytes()
        edges = np.append(0, np.cumsum(lengths[kept]))
        return Block(data, self.separator, edges, self.fields[kept], self.lines[:, kept], self.line_count)


@dataclass(frozen=True)
class Text:
    """`encoding` writes ASCII as ASCII does, or is None if it is to be detected."""

    content: Content
    encoding: str | None
    separator: str

    def spans(self, start: int) -> list[tuple[int, int]]:
        """Runs of whole lines. A cut may yet fall within a quoted cell."""
        spans, size = list[tuple[int, int]](), self.content.size()
        while not spans or start < size:
            spans.append((start, start := self.end_of_line(start + BLOCK_BYTES, size)))
        return spans

    def end_of_line(self, position: int, size: int) -> int:
        while position < size:
            window = self.content.read(position, position + (1 << 16))
            if found := re.search(rb"[\r\n]+(?=[^\r\n])", window):
                return position + found.end()
            position += (1 << 16) - 1
        return size

    def after_lines(self, start: int, stop: int, count: int) -> int:
        """The position `count` lines on."""
        while count and start < stop:
            window = self.content.read(start, self.end_of_line(start + (1 << 16), stop))
            ends = [found.end() for found in islice(_LINE_END.finditer(window), count)]
            count -= len(ends)
            start += len(window) if count else ends[-1]
        return min(start, stop)

    def utf8(self, start: int, stop: int) -> tuple[bytes, str | None]:
        """These bytes in UTF-8, and the encoding that they were in, unless they are plain ASCII."""
        # Loggers and old editors pad the end of a file.
        data, title = self.content.read(start, stop).rstrip(b"\0\x1a"), self.content.title
        if b"\0" in data:
            raise FitlineError(f"{title} holds binary data, or is damaged.")
        if data.isascii():
            return data, None
        encoding = self.encoding or detect_encoding(data, title)
        if self.encoding is None and encoding != "utf-8" and _UTF8_LETTER.search(data):
            raise mixed_encodings(title)
        try:
            text = data.decode(encoding)
        except UnicodeError:
            raise FitlineError(
                f"{title} is not {encoding} text. Name its encoding with {option('encoding', 'NAME')}."
            ) from None
        return data.removeprefix(codecs.BOM_UTF8) if encoding == "utf-8" else text.removeprefix(
            "\ufeff"
        ).encode(), encoding

    def has_closing_flags(self, data: bytes) -> bool:
        """Weather stations end a row with a word that belongs to no column."""
        is_aligned = self.separator in (SPACES, WIDE_GAP)
        return is_aligned and any(word in data for word in _FLAG_WORDS) and bool(_CLOSING_FLAG.search(data))

    def split(self, data: bytes) -> Block:
        separator, is_empty = self.separator, not data
        if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
            data = _LINE_END.sub(b"\n", data)
        if self.has_closing_flags(data):
            data = _CLOSING_FLAG.sub(b"", data)
        if separator in (SPACES, WIDE_GAP):
            data, separator = _unaligned(data, separator)
        data += b"" if data.endswith(b"\n") else b"\n"
        if not separator.isascii() or not _is_quoted_regularly(data, separator):
            data, separator = _requoted(data, separator), ","
        block = _indexed(data, separator)
        block = block.keeping(~_blank_rows(block))
        return replace(block, line_count=0) if is_empty else block


def _unaligned(data: bytes, gap: str) -> tuple[bytes, str]:
    """With one character between fields."""
    text = pl.Series([data]).cast(pl.String)
    if gap == SPACES and not text.str.contains(r"(?mR)  |\t|^[ #]| $")[0]:
        return data, gap
    text = text.str.replace_all(r"(?mR)^[ \t]+|[ \t]+$", "")
    if gap == WIDE_GAP:
        return text.str.replace_all(r"[ \t]{2,}", "\t")[0].encode(), "\t"
    # The # of a commented header is no field of its own.
    text = text.str.replace_all(r"[ \t]{2,}|\t", " ").str.replace_all(r'(?m)^# ([^\s"]+)', '"# ${1}"')
    return text[0].encode(), " "


def _is_quoted_regularly(data: bytes, separator: str) -> bool:
    """Whether each quotation mark opens a field, closes one, or is doubled within one."""
    if b'"' not in data:
        return True
    raw = np.frombuffer(data, np.uint8)
    quotes, bounds = np.flatnonzero(raw == _QUOTE), [ord(separator), _NEWLINE, _RETURN]
    opens, closes = quotes[::2], quotes[1::2]
    may_be_ditto = np.isin(raw[opens + 1], bounds) & (raw[opens - 1] != _QUOTE)
    beside = np.concatenate([raw[opens - 1], raw[closes + 1]])
    return len(opens) == len(closes) and bool(
        np.isin(beside, [*bounds, _QUOTE]).all() and not may_be_ditto.any()
    )


def _indexed(data: bytes, separator: str) -> Block:
    raw = np.frombuffer(data, np.uint8)
    newlines, separates = np.flatnonzero(raw == _NEWLINE), raw == ord(separator)
    closing = np.arange(len(newlines))  # the newlines that end a row
    if b'"' in data:
        quotes = np.flatnonzero(raw == _QUOTE)
        outside = np.repeat(np.arange(len(quotes) + 1) % 2 == 0, np.diff(quotes, prepend=0, append=len(raw)))
        closing, separates = np.flatnonzero(outside[newlines]), separates & outside
    edges = np.append(0, newlines[closing] + 1)
    # Counting in bytes is quick; the total shows whether a count wrapped round.
    counts = np.add.reduceat(separates.view(np.uint8), edges[:-1], dtype=np.uint8).astype(np.intp)
    if counts.sum() != np.count_nonzero(separates):
        counts = np.diff(np.searchsorted(np.flatnonzero(separates), edges))
    lines = np.array([np.append(1, closing + 2)[:-1], closing + 1])
    return Block(data, separator, edges, counts + 1, lines, len(newlines))


def _requoted(data: bytes, separator: str) -> bytes:
    """The same rows on the same lines, with commas and regular quotes."""
    mark = re.escape(separator)
    proper = r'"(?:[^"]|"")*+"'
    # A mark that fills its field is a ditto mark, unless the next one plainly closes it.
    closes = rf'"["{mark}\r\n]'
    before_field = rf'"(?={mark})(?![^"\n]*+{closes}|[^"]*+(?<![{mark}\n]){closes})'
    ditto = rf'{before_field}|"(?=[\r\n])(?![^"]*+(?<!{mark}){closes})'
    text = re.sub(
        rf"(?<![^{mark}\n])(?:({ditto})|{proper})", lambda m: '""""' if m[1] else m[0], data.decode()
    )
    lines, out = io.StringIO(text, newline="").readlines(), io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    reader, start = csv.reader([*lines, "end"], delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:
                # A stray quote swallows the lines after it; only a properly closed one may span lines.
                spanned = lines[start : reader.line_num]
                list(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            if start < len(lines):
                writer.writerow(cells)
            start = reader.line_num
    except csv.Error:
        raise OpenQuoteError(start + 1) from None
    return out.getvalue().encode()


def _blank_rows(block: Block) -> Mask:
    """Empty, or a rule drawn with dashes or backticks."""
    raw, starts = np.frombuffer(block.data, np.uint8), block.edges[:-1]
    blank: Mask = np.diff(block.edges) - (raw[block.edges[1:] - 2] == _RETURN) <= block.fields
    signs = list(f'{block.separator} \t\r\n"-=:+`'.encode())
    maybe = np.isin(raw[starts], signs) & np.isin(raw[np.minimum(starts + 1, len(raw) - 1)], signs)
    for row in np.flatnonzero(maybe & ~blank).tolist():
        filled = block.line(row).filled
        text = "".join(filled)
        blank[row] = not text or (len(text) > max(2 * len(filled), 3) and not text.strip("-=:+`"))
    return blank


def lines_of(block: Block) -> Iterator[Line]:
    return map(block.line, range(len(block)))


def parse(
    data: bytes, separator: str, fields: Sequence[int], floats: Collection[int] = (), decimal: str = "."
) -> list[pl.Series]:
    """These fields of each row, as text or as floats. A float is null where it is no plain number."""
    schema = {str(j): pl.Float64 if j in floats else pl.String for j in range(max(fields) + 1)}
    if not data:
        return [pl.Series(dtype=schema[str(j)]) for j in fields]
    looks_packed = data.startswith(b"x")  # Polars would take "x^" for the signature of zlib
    scan = pl.scan_csv(
        b"\n" + data if looks_packed else data,
        has_header=False,
        skip_lines=int(looks_packed),
        separator=separator,
        schema=schema,
        decimal_comma=decimal == ",",
        ignore_errors=True,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )
    frame = scan.select(dict.fromkeys(map(str, fields)).keys()).collect()
    return [frame[str(j)] for j in fields]
