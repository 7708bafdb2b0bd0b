"""All the rows under a header. One quick pass finds those few that the rules must look at."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import accumulate

import numpy as np
import polars as pl

from fitline.data.cells.numbers import MISSING_NUMBER
from fitline.data.store import Cells, Runner
from fitline.data.table.blocks import Block, Line, OpenQuoteError, Text, mixed_encodings, parse
from fitline.data.table.header import STARTS_AS_NUMBER, YEAR, Layout
from fitline.data.table.summary_labels import SUSPECT, kinds_of
from fitline.errors import DataChangedError, FitlineError
from fitline.numerics.arrays import Ints

_DECIMAL_COMMA = re.compile(rb'[0-9],[0-9]{1,2}(?![^\t;| "\r\n])')


@dataclass(frozen=True)
class Place:
    """Words a line's number, as in 'line 8 of "a.csv"'."""

    unit: str
    suffix: str

    def __call__(self, number: int) -> str:
        return f"{self.unit} {number}{self.suffix}"


@dataclass(frozen=True)
class Span:
    """What the pass found in one block."""

    start: int
    stop: int
    rows: int = 0
    line_count: int = 0
    is_plain: bool = False  # Polars can parse its bytes as they stand
    unusual: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    has_totals: bool = False  # going by the labels
    has_flags: bool = False
    has_decimal_comma: bool = False  # looked for only where the first rows show no decimal mark
    encoding: str | None = None
    ends_unusually: bool = False  # in a gap, or in what may be a title
    ends_in_quote: bool = False  # so it was cut short before that row


def _scan(text: Text, layout: Layout, span: tuple[int, int]) -> Span:
    data, encoding = text.utf8(*span)
    try:
        block = text.split(data)
    except OpenQuoteError as error:
        stop = text.after_lines(*span, error.args[0] - 1)
        return replace(_scan(text, layout, (span[0], stop)), ends_in_quote=True)
    unusual = (block.fields < layout.needed) | (block.fields > len(layout.names))
    after_gap = block.lines[0] - np.append(0, block.lines[1])[:-1] > layout.spacing
    unusual |= after_gap | np.roll(after_gap, 1)  # a title, and the header under it
    raw, has_totals = np.frombuffer(block.data, np.uint8), False
    if len(block) and (raw.max() >= ord("A") or not any(map(str.isalpha, "".join(layout.header)))):
        *labels, probe = parse(block.data, block.separator, [*layout.label_fields, layout.probe])
        has_totals = any(kinds_of(c.filter(c.str.contains(SUSPECT))).count() for c in labels)
        unusual |= labels[0].str.contains("^ *(?:# |//)").fill_null(False).to_numpy()
        unusual |= _may_be_header(probe.fill_null("").str.strip_chars(), layout).to_numpy()
    unusual |= (raw[block.edges[:-1]] == ord("#")) & (block.fields > 1)
    return Span(
        *span,
        rows=len(block),
        line_count=block.line_count,
        is_plain=block.data is data and block.separator == text.separator,
        unusual=np.flatnonzero(unusual),
        has_totals=has_totals,
        has_flags=text.has_closing_flags(data),
        has_decimal_comma=layout.decimal_hint == ""
        and text.separator != ","
        and b"," in data
        and bool(_DECIMAL_COMMA.search(data)),
        encoding=encoding,
        ends_unusually=not len(block)
        or unusual[-1]
        or block.line_count - block.lines[1, -1] >= layout.spacing,
    )


def _may_be_header(probe: pl.Series, layout: Layout) -> pl.Series:
    """By one field: it repeats the header's, or holds a word or a year where the row above has no number."""
    repeats = probe.str.to_lowercase() == "".join(layout.header[layout.probe :][:1]).lower()
    repeats &= probe != ""
    if not layout.numeric or (numbers := probe.str.contains(f"^{STARTS_AS_NUMBER}")).all():
        return repeats
    names = probe.str.contains(f"^{YEAR}$") | ~(numbers | probe.str.contains(MISSING_NUMBER))
    return repeats | (names & ~numbers.shift(1, fill_value=False))


class Grid(Sequence[Line]):
    """Rows by their position among those that are not blank. Blocks are read when they are asked for."""

    def __init__(self, text: Text, layout: Layout, place: Place, run: Runner, scheduler: str | None) -> None:
        self.text, self.layout, self.place = text, layout, place
        self.spans: list[Span] = []
        guesses, survey = text.spans(layout.start), partial(_scan, text, layout)
        start = layout.start
        for (guess, stop), span in zip(guesses, run(survey, guesses, scheduler), strict=True):
            # A block that began within a quoted cell is done again, from where that row starts.
            self.spans.append(span if guess == start else survey((start, stop)))
            if self.spans[-1].stop < guess:
                break  # the quote is still open, a whole block later
            start = self.spans[-1].stop
        self.offsets = list(accumulate((span.rows for span in self.spans), initial=0))
        self.lines_before = list(
            accumulate((s.line_count for s in self.spans), initial=layout.last_header_line)
        )
        if self.spans[-1].ends_in_quote:
            raise open_quote(place(self.lines_before[-1] + 1))
        self.encodings = {span.encoding for span in self.spans} - {None}
        self._block = lru_cache(2)(lambda k: _block_of(text, self.spans[k]))

    def __len__(self) -> int:
        return self.offsets[-1]

    def __getitem__(self, position: int) -> Line:  # type: ignore[override]
        k = bisect_right(self.offsets, position) - 1
        return self._block(k).line(position - self.offsets[k], self.lines_before[k])

    def follows_gap(self, position: int) -> bool:
        return position > 0 and self[position - 1].gap_to(self[position]) > self.layout.spacing

    def unusual(self) -> Iterator[int]:
        """Ragged rows, comments, possible headers, and rows that follow a gap."""
        for k, span in enumerate(self.spans):
            first = np.arange(min(span.rows, 2 if k and self.spans[k - 1].ends_unusually else 0))
            yield from (np.union1d(first, span.unusual) + self.offsets[k]).tolist()

    def parts(self, end: int, skipped: Collection[int]) -> list["TextPart"]:
        """The rows before `end`, but for those skipped."""
        left_out, parts = np.array(sorted(skipped), np.intp), list[TextPart]()
        fields = {name: j for j, name in enumerate(self.layout.names)}
        for span, offset, lines_before in zip(self.spans, self.offsets, self.lines_before, strict=False):
            if offset < end or not parts:
                size = min(span.rows, end - offset)
                own = left_out[slice(*np.searchsorted(left_out, [offset, offset + size]))] - offset
                brief = replace(span, unusual=own[:0])
                parts.append(
                    TextPart(
                        self.text,
                        fields,
                        set(self.layout.numeric),
                        brief,
                        size,
                        own,
                        offset,
                        lines_before,
                        self.place,
                    )
                )
        return parts

    def check_encoding(self, of_head: str | None) -> str | None:
        """The one encoding of the whole text, or None for plain ASCII."""
        found = (self.encodings | {of_head}) - {None}
        if len(found) > 1:
            raise mixed_encodings(self.text.content.title)
        return next(iter(found), None)


def open_quote(place: str) -> FitlineError:
    return FitlineError(f"A quotation mark opened on {place} is not closed properly. Correct it.")


def _bytes_of(text: Text, span: Span) -> bytes:
    return replace(text, encoding=span.encoding).utf8(span.start, span.stop)[0]


def _block_of(text: Text, span: Span) -> Block:
    return text.split(_bytes_of(text, span))


@dataclass(frozen=True)
class TextPart:
    text: Text
    fields: Mapping[str, int]
    numeric: Collection[int]
    span: Span
    end: int  # of the table, among this block's rows
    skipped: Ints
    offset: int
    lines_before: int
    place: Place

    @property
    def rows(self) -> Ints:
        """Of the block, those that are observations."""
        return np.delete(np.arange(self.end), self.skipped)

    def read(self, names: Sequence[str], numeric: Collection[str] = (), decimal: str = ".") -> Cells:
        data, separator = self._data()
        size, fields = self.end - len(self.skipped), {name: self.fields[name] for name in names}
        # Beside decimal commas a point groups thousands, which the parser would take for a decimal one.
        is_clear = decimal == "." or (separator != "," and b"." not in data)
        floats = {j for name, j in fields.items() if is_clear and name in numeric and j in self.numeric}
        parsed = parse(data, separator, list(fields.values()), floats, decimal if floats else ".")
        columns = dict(zip(fields.values(), parsed, strict=True))
        if any(len(column) != size for column in parsed):
            raise DataChangedError(f"{self.text.content.title} has changed since it was first read.")
        if gaps := [j for j in floats if columns[j].has_nulls()]:
            for j, cells in zip(gaps, parse(data, separator, gaps), strict=True):
                if cells.null_count() < columns[j].null_count():
                    columns[j] = cells  # some cell is neither blank nor a plain number
        found = {
            n: columns[j] if columns[j].dtype == pl.String else columns[j].to_numpy()
            for n, j in fields.items()
        }
        return Cells(found, size, self._locate)

    def _data(self) -> tuple[bytes, str]:
        span = self.span
        if span.is_plain and self.end == span.rows and not len(self.skipped):
            return _bytes_of(self.text, span), self.text.separator
        block = _block_of(self.text, span)
        return block.keeping(np.isin(np.arange(len(block)), self.rows, kind="table")).data, block.separator

    def _locate(self, row: int) -> str:
        number = self.lines_before + _block_of(self.text, self.span).lines[0, self.rows[row]]
        return self.place(int(number))
