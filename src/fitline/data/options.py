"""What the user may say about a file and its variables."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from fitline.errors import FitlineError, check_choice, quoted
from fitline.options import Options

Value = str | float
Codes = Value | Sequence[Value]
Scale = Literal["nominal", "ordinal", "interval"]
Scheduler = Annotated[str | None, "ADDRESS", "a Dask scheduler whose workers can read the files"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    sheet: Annotated[str | int | None, "NAME", "a workbook's sheet, by name or by number from 1"] = None
    header_row: Annotated[int | None, "N", "the line with the names; 0 for none"] = None
    footer_rows: Annotated[int | None, "N", "rows to skip at the end"] = None
    separator: Annotated[str | None, "CHAR", "one character, or tab or space"] = None
    decimal: Annotated[Literal[".", ","] | None, "MARK", "the decimal mark"] = None
    encoding: Annotated[str | None, "NAME", "the text's encoding"] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, "ORDER", "the order of day, month and year"
    ] = None
    missing_values: Annotated[
        Codes | Mapping[str, Codes] | None, "[COL=]A,B", "further codes for missing"
    ] = None
    scales: Annotated[Mapping[str, Scale] | None, "COL=SCALE", "nominal, ordinal or interval"] = None
    levels: Annotated[Mapping[str, Sequence[Value]] | None, "COL=A,B,C", "the levels in order"] = None
    scheduler: Scheduler = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("header_row", "footer_rows"):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or value < 0):
                raise FitlineError(f"{name} must be a whole number from 0 up, not {value!r}.")
        if not isinstance(self.scales, Mapping | None) or not isinstance(self.levels, Mapping | None):
            raise FitlineError('scales and levels are dicts by column, such as scales={"dose": "ordinal"}.')
        for column, scale in (self.scales or {}).items():
            check_choice(f"The scale of {quoted(column)}", scale, get_args(Scale))
        for column, order in (self.levels or {}).items():
            values = as_values(order)
            if len(values) < 2 or len(set(values)) < len(values):
                raise FitlineError(f"The levels of {quoted(column)} must be two or more different values.")
        if self.separator is not None and (len(self.delimiter or "") != 1 or self.separator in '"\r\n'):
            raise FitlineError(f'separator must be one character, "tab" or "space", not {self.separator!r}.')
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                "".encode(self.encoding)
            except (LookupError, TypeError):
                raise FitlineError(f"Unknown encoding {self.encoding!r}. Try utf-8 or cp1252.") from None

    @property
    def delimiter(self) -> str | None:
        return None if self.separator is None else _SEPARATOR_NAMES.get(self.separator, str(self.separator))

    def allow_only(self, kind: str, *allowed: str) -> None:
        """Refuse an option about the file's layout that this kind of data has no use for."""
        for name in ("sheet", "header_row", "footer_rows", "separator", "encoding"):
            if getattr(self, name) is not None and name not in allowed:
                raise FitlineError(f"The option {name} does not apply to {kind}.")


def as_values(given: object) -> tuple[Value, ...]:
    """One value or several, each as text or a float."""
    many = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(
        float(value) if hasattr(value, "__float__") and not isinstance(value, str) else str(value).strip()
        for value in many
    )


def option(name: str, value: str) -> str:
    """An option as both kinds of user would type it."""
    return f"--{name.replace('_', '-')} {value} (in Python, {name}= in fitline.read)"
