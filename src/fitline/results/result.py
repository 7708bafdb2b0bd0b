"""The behaviour that all results share: printing, notebooks, dicts, frames and files."""

import dataclasses
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import FitlineError, quoted
from fitline.results import files, latex, markup
from fitline.results.blocks import Block, Record, Table, paragraphs, without_hints
from fitline.results.notes import Note
from fitline.results.numbers import number
from fitline.results.text import to_text


def plain(value: Any) -> Any:
    """The same value in JSON's types, with None for a number that is not finite."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str):
        return str(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if dataclasses.is_dataclass(value):
        shown = (field.name for field in dataclasses.fields(value) if field.repr)
        return {name.rstrip("_"): plain(getattr(value, name)) for name in shown}
    return [plain(item) for item in value]


def to_pandas(frame: pl.DataFrame, index: Any = None) -> Any:
    try:
        import pandas  # noqa: F401
    except ImportError:
        raise FitlineError("to_pandas() needs pandas: pip install pandas") from None
    converted = frame.to_pandas()
    return converted if index is None else converted.set_axis(index)


class Result(ABC):
    """A result prints, shows itself in a notebook, can be pickled, and has these methods.

    A subclass is a frozen dataclass; its fields are its JSON keys, except those with repr=False.
    """

    @abstractmethod
    def blocks(self) -> Sequence[Block]:
        """The result as it is shown."""

    def to_dict(self) -> Record:
        """Plain JSON types, unrounded, with None for what is undefined."""
        values: Record = plain(self)
        return values

    def records(self) -> list[Record]:
        """The rows of the main table."""
        values = self.to_dict()
        scalars = {key: value for key, value in values.items() if not isinstance(value, list | dict)}
        rows: list[Record] = values.get("rows", [scalars])
        return rows

    def to_polars(self) -> pl.DataFrame:
        """The main table as a Polars frame."""
        return pl.DataFrame(self.records(), infer_schema_length=None)

    def to_pandas(self) -> Any:
        """The main table as a pandas frame."""
        return to_pandas(self.to_polars())

    def to_json(self) -> str:
        """to_dict() as JSON."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_markdown(self) -> str:
        """What prints, as Markdown, without hints about options."""
        return markup.to_markdown(without_hints(self.blocks()))

    def to_latex(self) -> str:
        """The same as LaTeX. Tables need the package booktabs."""
        return latex.to_latex(without_hints(self.blocks()))

    def _to_word(self) -> bytes:
        from fitline.results.word import to_word

        return to_word(without_hints(self.blocks()))

    def to_html(self) -> str:
        """What prints, as a fragment of HTML."""
        return markup.to_html(self.blocks())

    def to_csv(self) -> str:
        """The main table as CSV."""
        records = self.records()
        keys = list(dict.fromkeys(key for record in records for key in record))
        return markup.to_csv([keys, *([record.get(key) for key in keys] for record in records)])

    def save(self, path: files.PathLike) -> None:
        """Write in the format that the name ends with: .md .tex .html .docx .csv .json or .txt."""
        writers: dict[str, Callable[[], str | bytes]] = {
            ".md": self.to_markdown,
            ".tex": self.to_latex,
            ".html": lambda: markup.to_html_page(without_hints(self.blocks())),
            ".docx": self._to_word,
            # The byte-order mark is how Excel recognises UTF-8.
            ".csv": lambda: (text := self.to_csv()).encode("utf-8" if text.isascii() else "utf-8-sig"),
            ".json": lambda: self.to_json() + "\n",
            ".txt": lambda: f"{self}\n",
        }
        files.check_target(path)
        suffix = Path(path).suffix.lower()
        if suffix not in writers:
            raise FitlineError(f"Cannot tell the format of {quoted(path)}. End it with {', '.join(writers)}.")
        files.write(path, writers[suffix]())

    def __str__(self) -> str:
        return to_text(self.blocks())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.to_html()


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Listing(Result):
    """One table of records, with notes."""

    rows: list[Record]
    notes: Sequence[Note]
    table: Table = dataclasses.field(repr=False)
    lead: Sequence[Block] = dataclasses.field(repr=False, default=())
    titles: Mapping[str, str] = dataclasses.field(repr=False, default_factory=dict)  # of the names in it
    shown_rows: list[Record] | None = dataclasses.field(repr=False, default=None)  # if in other units

    def blocks(self) -> Sequence[Block]:
        return [*self.lead, self.table, *paragraphs(self.notes)]


class Square(Result):
    """A matrix with the same names down and across, and notes."""

    matrix: list[list[float]]
    notes: list[Note]

    @abstractmethod
    def names(self) -> list[str]: ...

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.matrix, dtype)

    def records(self) -> list[Record]:
        lines = zip(self.names(), plain(self.matrix), strict=True)
        return [{"": name, **dict(zip(self.names(), line, strict=True))} for name, line in lines]

    def blocks(self) -> Sequence[Block]:
        body = [[name, *map(number, line)] for name, line in zip(self.names(), self.matrix, strict=True)]
        return [Table(["", *self.names()], body), *paragraphs(self.notes)]
