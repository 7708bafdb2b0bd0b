"""The table that fitline.table() returns, and what its kinds share."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from fitline.errors import FitlineError, quoted, suggestion
from fitline.formula.design import INTERCEPT
from fitline.results import markup, numbers
from fitline.results.blocks import Block, Record, Table
from fitline.results.numbers import fixed
from fitline.results.result import Result

STARS = {"apa": (0.05, 0.01, 0.001), "economics": (0.1, 0.05, 0.01)}
_MOST_DECIMALS = 6


@dataclass(frozen=True, repr=False, eq=False)
class PublicationTable(Result):
    title: str
    header: list[str]
    cells: list[list[str]]
    note: str
    rows: list[Record]  # the figures behind it, unrounded
    number: int = 1
    spans: Sequence[str] = field(repr=False, default=())
    indented: Collection[int] = field(repr=False, default=())
    footer: int = field(repr=False, default=0)
    label_columns: int = field(repr=False, default=1)
    has_symbols: bool = field(repr=False, default=True)

    @property
    def _table(self) -> Table:
        layout = self.spans, self.indented, self.footer, self.has_symbols
        return Table(self.header, self.cells, self.label_columns, self.title, self.number, self.note, *layout)

    def blocks(self) -> Sequence[Block]:
        return [self._table]

    def to_csv(self) -> str:
        return markup.to_csv([self._table.flat_header, *self.cells, [self.note]])


def check_known(names: Iterable[str], known: Iterable[str], purpose: str) -> None:
    known = list(dict.fromkeys(known))
    if unknown := [name for name in names if name not in known]:
        raise FitlineError(
            f"There is no {quoted(unknown[0])} to {purpose}. {suggestion(unknown[0], known, 'names')}"
        )


def stars(p_value: float | None, limits: Sequence[float]) -> str:
    return "*" * sum(p_value is not None and p_value < limit for limit in limits)


def star_key(limits: Sequence[float]) -> list[str]:
    return [f"{'*' * k}p < {f'{limit:g}'.lstrip('0')}." for k, limit in enumerate(limits, 1)]


def as_note(parts: Iterable[str]) -> str:
    return f"Note. {text}" if (text := " ".join(filter(None, parts))) else ""


def decimals_for(pairs: Iterable[tuple[float, float]]) -> int:
    """For a column of estimates with their errors: two digits of the larger of each pair, and one of the
    error. At least two decimals, unless every error is 100 or more."""
    sizes = [
        (max(abs(value), error), error if error > 0 else abs(value))
        for value, error in pairs
        if math.isfinite(value)
    ]
    places = [
        max(1 - math.floor(math.log10(larger)), -math.floor(math.log10(error)))
        for larger, error in sizes
        if error > 0
    ]
    if sizes and min(error for _, error in sizes) >= 100:
        return 0
    return max([2, *(own for own in places if own <= _MOST_DECIMALS)])


def rounder(pairs: Iterable[tuple[float, float]]) -> Callable[[float], str]:
    """One number of decimals for all; a value that would vanish in them, or run on, gets an exponent."""
    pairs = list(pairs)
    decimals = decimals_for(pairs)
    tiny = {
        value
        for pair in pairs
        if 0 < max(abs(pair[0]), pair[1]) < 10.0 ** (1 - _MOST_DECIMALS)
        for value in pair
    }
    return lambda value: (
        numbers.number(value, 3) if value in tiny or abs(value) >= 1e12 else fixed(value, decimals)
    )


def ratio_rounder(rows: Iterable[Record]) -> Callable[[float], str]:
    """Enough decimals to tell each ratio from 0, and from its limits. One that needs more than the column's
    gets its own, or it would read 1.000 [1.000, 1.000]."""
    needs = [
        (row, -math.floor(math.log10(max(row["ratio"] * min(row["std_error"], 0.1), 1e-15))))
        for row in rows
        if 0 < row["ratio"] < math.inf and row["std_error"] > 0 and row.get("term") != INTERCEPT
    ]
    decimals = min(max([2, *(count for _, count in needs if count <= 5)]), 4)
    own = {
        row[key]: count
        for row, count in needs
        if count > decimals and 0.5 < row["ratio"] < 2
        for key in ("ratio", "ratio_low", "ratio_high")
    }
    return lambda value: (
        numbers.ratio(value, None)
        if value >= 1e5 or value < 10.0**-decimals
        else fixed(value, own.get(value, decimals))
    )
