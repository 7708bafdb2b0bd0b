"""What the user may say about a file and its variables."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fitline.errors import FitlineError, check_choice, quoted

SCALES = ("nominal", "ordinal", "interval")
Value = str | float
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | int | None = None
    header_row: int | None = None
    footer_rows: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    missing_values: Value | Sequence[Value] | Mapping[str, Value | Sequence[Value]] = ()
    scales: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    scheduler: str | None = None

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("date_order", self.date_order, (None, "dmy", "mdy", "ymd"))
        for name in ("header_row", "footer_rows"):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or value < 0):
                raise FitlineError(f"{name} must be a whole number from 0 up, not {value!r}.")
        if not isinstance(self.scales, Mapping) or not isinstance(self.levels, Mapping):
            raise FitlineError('scales and levels are dicts by column, such as scales={"dose": "ordinal"}.')
        for column, scale in self.scales.items():
            check_choice(f"The scale of {quoted(column)}", scale, SCALES)
        for column, order in self.levels.items():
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
