"""Delimited text: its encoding and separator, then the table within it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise

from fitline.data.cells.numbers import decimal_hint, readings
from fitline.data.content import Content, as_utf8
from fitline.data.options import ReadOptions, option
from fitline.data.store import Part, Runner, Spelling, Store
from fitline.data.table.blocks import SPACES, WIDE_GAP, Line, OpenQuoteError, Text, detect_encoding, lines_of
from fitline.data.table.body import find_body
from fitline.data.table.grid import Grid, Place
from fitline.data.table.header import HEAD_ROWS, Layout, find_layout
from fitline.errors import FitlineError
from fitline.results.notes import Hinted

HEAD_BYTES = 1 << 19
_CACHED_BYTES = 1 << 28
_OTHER_FORMATS = ("<!doctype", "<html", "<?xml", "<table", "%pdf", '{"', "[{", "{\n", "[\n")


class TextStore(Store):
    """A table among lines of text, which a workbook's sheet is made into as well."""

    def __init__(self, text: Text, place: Place, options: ReadOptions, run: Runner) -> None:
        content = text.content
        self.title, self.is_copy = content.title, content.path is None
        self.worth_caching = content.size() <= _CACHED_BYTES
        self.can_change = not self.worth_caching
        head, encoding = _head(text, options.header_row or 0)
        lines = _first_lines(text, head, HEAD_ROWS + (options.header_row or 0))
        layout = find_layout(lines, text.separator, options.header_row, self.title, place.unit)
        layout = replace(layout, start=text.after_lines(0, content.size(), layout.last_header_line))
        rows = [line for line in lines if line.number > layout.last_header_line]
        if text.separator == "," and len(layout.header) == len(layout.names) - 1 and layout.row_names:
            _check_row_names(text, layout, rows)

        grid = Grid(text, layout, place, run, None if self.is_copy else options.scheduler)
        body = find_body(grid, options.footer_rows)
        self._parts, self.names, self.row_names = body.parts, layout.columns, layout.row_names
        self.doubts = [*layout.notes, *filter(None, [body.next_table])]
        self.notes = [*self.doubts, *body.notes]
        if grid.check_encoding(encoding) == "cp1252" and text.encoding is None:
            self.notes.append(
                Hinted(
                    f"{self.title} is not UTF-8, and was read as Windows-1252.",
                    f"If its text looks garbled, name the right encoding with {option('encoding', 'NAME')}.",
                )
            )
        if any(span.has_flags for span in grid.spans):
            self.notes.append("Dropped the flag that ends some rows as provisional; their values are used.")
        is_eurostat = "\\" in "".join(layout.header[:1]) or any(":" in line.cells for line in rows)
        hint = "," if any(span.has_decimal_comma for span in grid.spans) else layout.decimal_hint
        self.spelling = Spelling(True, hint, is_eurostat)

    def parts(self, names: Sequence[str]) -> list[Part]:
        return list(self._parts)


def open_text(content: Content, suffix: str, options: ReadOptions, run: Runner) -> Store:
    options.allow_only("a text file", "header_row", "footer_rows", "separator", "encoding")
    encoding = options.encoding
    start = content.read(0, 1 << 12)
    if encoding is None and b"\0" in start.rstrip(b"\0"):
        encoding = detect_encoding(start, content.title)
    if encoding is not None and not "a\n".encode(encoding).endswith(b"a\n"):
        content, encoding = as_utf8(content, encoding), "utf-8"  # so that a line ends at a newline's byte
    text = Text(content, encoding, ",")
    head = _head(text, 0)[0].decode()
    if head.lstrip()[:9].lower().startswith(_OTHER_FORMATS):
        raise FitlineError(f"{content.title} is a web page, XML, JSON or PDF, not a table. Save it as CSV.")
    separator = options.delimiter or _find_separator(head, options.header_row or 1)
    return TextStore(replace(text, separator=separator), Place("line", suffix), options, run)


def _head(text: Text, lines_above: int) -> tuple[bytes, str | None]:
    size = text.content.size()
    return text.utf8(0, text.end_of_line(text.after_lines(0, size, lines_above) + HEAD_BYTES, size))


def _first_lines(text: Text, head: bytes, count: int) -> list[Line]:
    try:
        return list(islice(lines_of(text.split(head)), count))
    except OpenQuoteError as error:
        # If the head's end is not the cause, the pass over the rows reports it.
        return _first_lines(text, b"".join(head.splitlines(keepends=True)[: error.args[0] - 1]), count)


def _find_separator(head: str, header_row: int) -> str:
    if stated := re.match(r'"?sep=(.)"?[\r\n]', head):
        return stated[1]
    # What clevercsv is shown is the lines' skeleton: no comments, alignment or quoted text.
    table = "\n".join(head.splitlines()[header_row - 1 :][:2000])
    bare = re.sub(r'(?<![^\s,;|])"[^"]*"', '"q"', table).replace(",\t", ", ").replace(";\t", "; ")
    lines = [line.strip(" ") for line in bare.splitlines() if line.strip() and line[0] != "#"][:100]
    marks = _possible_separators(lines)
    if len(marks) < 2 and marks != [SPACES]:
        return [*marks, ","][0]
    import clevercsv

    sample = re.sub(" +", " ", "\n".join(line[:1000] for line in lines))
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=marks) if marks else None
    separator = str(dialect.delimiter or ",") if dialect else ","
    by_gaps, by_spaces = ({len(re.split(gap, line)) for line in lines} for gap in (" {2,}", " +"))
    has_spaced_values = len(by_gaps) == 1 < min(by_gaps) and len(by_spaces) > 1
    return WIDE_GAP if separator == SPACES and has_spaced_values else separator


def _possible_separators(lines: Sequence[str]) -> list[str]:
    """Names and values hold commas and spaces too, so the rarest mark that divides a header and all its rows
    has no rival."""
    for mark in "\t;|,":
        table = lines[next((k for k, line in enumerate(lines) if mark in line.rstrip(mark)), len(lines)) :]
        is_header = table and not re.search(rf"^\d|\d{re.escape(mark)}\d", table[0])
        if (
            is_header
            and 4 * len(table) > len(lines)
            and len(table) > 1
            and all(mark in line for line in table)
        ):
            return [mark]
    return [mark for mark in "\t;|, " if 2 * sum(mark in line for line in lines) > len(lines)]


def _check_row_names(text: Text, layout: Layout, rows: Sequence[Line]) -> None:
    """An extra field in every row may as well come from a comma within a number."""
    if text.content.read(layout.start, layout.start + 1) == b'"':
        return
    firsts = [line.cells[0] for line in rows if len(line.cells) == len(layout.names)]
    is_numbered = firsts == [str(k) for k in range(1, len(firsts) + 1)] or not firsts[0][:1].isdigit()
    marks = {"."} if decimal_hint(line.cells for line in rows) == "." else {".", ","}
    for a, b in pairwise(range(len(layout.names))):
        joined = (",".join(line.cells[a : b + 1]) for line in rows if len(line.cells) == len(layout.names))
        if not is_numbered or all(marks & readings(cell).keys() for cell in joined):
            raise FitlineError(
                f"In {text.content.title}, line {rows[0].number} has one field more than the header. Is a "
                "comma inside a number, or a name missing? Quote such numbers, or add the name."
            )
