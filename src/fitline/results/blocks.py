"""What a result is made of. Every string is plain text; each format escapes it in its own way."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fitline.results import numbers

Record = dict[str, Any]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # leading columns of text; the others are aligned to the right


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
    return Table(list(columns), [[show(record) for show in columns.values()] for record in records], labels)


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
