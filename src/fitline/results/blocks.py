"""What a result is made of. Every string is plain text; each format escapes it in its own way."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from fitline.results import numbers
from fitline.results.notes import fact_of

Record = dict[str, Any]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # leading columns of text; the others are aligned to the right
    title: str = ""  # with one, it is a table for a paper
    number: int = 1
    note: str = ""
    spans: Sequence[str] = ()  # for each column, a heading that it shares with its neighbours
    indented: Collection[int] = ()  # rows
    footer: int = 0  # the last rows, which describe the whole
    has_symbols: bool = True  # its header is the program's own, and holds no names
    is_continued: bool = False

    def spanning(self) -> list[tuple[str, int, int]]:
        """Each shared heading, with its first column and how many it has."""
        runs = ((text, [j for j, _ in run]) for text, run in groupby(enumerate(self.spans), itemgetter(1)))
        return [(text, columns[0], len(columns)) for text, columns in runs]

    @property
    def flat_header(self) -> list[str]:
        """Where a format has only one line for it."""
        spans = self.spans or [""] * len(self.header)
        return [f"{above} {own}".strip() for above, own in zip(spans, self.header, strict=True)]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Items:
    """Short labels, each with its sentences."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Verbatim:
    """Lines that must not be wrapped: a command, or a character plot."""

    lines: Sequence[str]


Block = Table | Heading | Paragraph | Items | Verbatim

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out control characters, which would otherwise steer a terminal or break a table."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def field(key: str, show: Callable[[Any], str] = numbers.number) -> Callable[[Record], str]:
    return lambda record: "" if record.get(key) is None else show(record[key])


def whole(value: int) -> str:
    return f"{value:,}"


def tabulate(
    records: Sequence[Record], columns: Mapping[str, Callable[[Record], str]], labels: int = 1
) -> Table:
    # A space ends the name of a user's column, which keeps it apart from one of ours.
    return Table(
        [title.rstrip() for title in columns],
        [[show(record) for show in columns.values()] for record in records],
        labels,
    )


def estimate_columns(level: float) -> dict[str, Callable[[Record], str]]:
    return {
        "Estimate": lambda row: numbers.beside_error(row["estimate"], row["std_error"]),
        "Std. error": field("std_error", lambda value: numbers.number(value, 3)),
        f"{numbers.level_name(level)} CI": lambda row: numbers.interval(row["conf_low"], row["conf_high"]),
    }


def ratio_interval(row: Record) -> str:
    ends = [numbers.ratio(row[end], row["std_error"]) for end in ("ratio_low", "ratio_high")]
    return f"[{ends[0]}, {ends[1]}]" if all(ends) else ""


def ratio_columns(name: str, level: float) -> dict[str, Callable[[Record], str]]:
    return {
        name: lambda row: numbers.ratio(row["ratio"], row["std_error"]),
        f"{numbers.level_name(level)} CI": ratio_interval,
    }


def test_columns(statistic: str, with_df: bool = False) -> dict[str, Callable[[Record], str]]:
    df = {"df": field("df", numbers.degrees)} if with_df else {}
    return {statistic: field("statistic", numbers.statistic), **df, "p": field("p_value", numbers.p_value)}


def paragraphs(notes: Sequence[str]) -> list[Block]:
    return [Paragraph(note) for note in notes]


def without_hints(blocks: Sequence[Block]) -> list[Block]:
    """For a document, whose reader has no command line."""
    found: list[Block] = []
    for block in blocks:
        if isinstance(block, Paragraph):
            found += [Paragraph(fact)] if (fact := fact_of(block.text)) else []
        elif isinstance(block, Items):
            found.append(Items([(label, fact_of(text)) for label, text in block.pairs]))
        else:
            found.append(block)
    return found
