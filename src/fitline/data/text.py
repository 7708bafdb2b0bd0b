"""Bytes to rows of cells: the encoding, the separator, and the splitting."""

import csv
import io
import re
from collections.abc import Callable, Iterator

from fitline.data.layout import Line
from fitline.data.options import option
from fitline.errors import FitlineError

_END = "\x04end"
_WIDE_GAP = "  "  # aligned columns whose values hold single spaces


def detect_encoding(data: bytes, title: str) -> str:
    import chardet

    allowed = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
    encoding = chardet.detect(data, include_encodings=allowed, max_bytes=max(len(data), 1))["encoding"]
    if encoding is None:
        raise FitlineError(f"{title} is a binary file of a kind that fitline does not read, or is damaged.")
    return encoding


def decode(data: bytes, encoding: str | None, title: str) -> str:
    encoding = encoding or detect_encoding(data, title)
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise FitlineError(
            f"{title} is not {encoding} text. Name its encoding with {option('encoding', 'NAME')}."
        ) from None
    if "\0" in text:
        raise FitlineError(f"{title} holds binary data, or is damaged.")
    return text.removeprefix("\ufeff").removesuffix("\x1a")


def find_separator(text: str) -> str:
    if stated := re.match(r'"?sep=(.)"?[\r\n]', text):
        return stated[1]
    import clevercsv

    # Comments, alignment and what is inside quotes would count against the true separator.
    bare = re.sub(r'(?<![^\s,;|])"[^"]*"', '"q"', text[:200_000])
    lines = [line.strip(" ") for line in bare.splitlines() if line.strip() and line[0] != "#"][:100]
    sample = re.sub(" +", " ", "\n".join(lines))
    sample = sample if len(sample) <= 20_000 else sample[:20_000].rpartition("\n")[0] or sample[:20_000]
    # Commas also stand in names and numbers, so they give way to semicolons that divide every line.
    marks = ";\t| " if all(";" in line.rstrip(";") for line in lines) else ",;\t| "
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=marks) if sample else None
    if dialect and dialect.delimiter.strip(" "):
        return str(dialect.delimiter)
    by_gaps, by_spaces = ({len(re.split(gap, line)) for line in lines} for gap in (" {2,}", " +"))
    if len(by_gaps) == 1 < min(by_gaps) and len(by_spaces) > 1:
        return _WIDE_GAP
    return (
        " " if dialect and dialect.delimiter and 2 * sum(" " in line for line in lines) > len(lines) else ","
    )


def split_lines(text: str, separator: str, place: Callable[[int], str] | None) -> Iterator[Line]:
    """Rows of stripped cells, numbered by the line they start on. Without `place`, `text` may be cut off."""
    physical = io.StringIO(text, newline="").readlines()
    if separator == _WIDE_GAP:
        physical, separator = [re.sub(" {2,}", "\t", line.strip()) + "\n" for line in physical], "\t"
    elif separator == " ":
        # The # of a commented header is no field of its own.
        physical = [
            re.sub(r'^# +([^\s"]+)', r'"# \1"', line.replace("\t", " ").strip()) + "\n" for line in physical
        ]
    reader = csv.reader([*physical, _END], delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1 and place is not None:
                # A stray quote swallows the lines after it; only a properly closed one may span lines.
                list(
                    csv.reader(
                        physical[start : reader.line_num],
                        delimiter=separator,
                        skipinitialspace=True,
                        strict=True,
                    )
                )
            if reader.line_num <= len(physical):
                yield Line(start + 1, [cell.strip() for cell in cells])
            start = reader.line_num
    except csv.Error:
        if place is not None:
            raise FitlineError(
                f"A quotation mark opened on {place(start + 1)} is not closed properly, or a cell there is "
                f"longer than {csv.field_size_limit():,} characters. Correct it."
            ) from None
