"""What is known about a column: its kind of value, its measurement scale and its levels."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from fitline.data.cells.dates import date_text, duration_days, to_days
from fitline.data.options import Value, option
from fitline.errors import FitlineError, listing, quoted, suggestion
from fitline.results.notes import Hinted
from fitline.results.numbers import number
from fitline.results.shell import shell_word

ROW_NAMES = "(row name)"
DOUBLE_ROUNDING = 1e-14
SINGLE_ROUNDING = 2.5e-7
LOGICAL_LABELS = ((0.0, "FALSE"), (1.0, "TRUE"))


@dataclass(frozen=True)
class Variable:
    """Its values arrive as strings if `kind` is text, and else as floats (dates in days since 1970)."""

    name: str
    kind: str = "number"  # number, text, date or logical
    scale: str = "interval"
    declared: bool = False  # the file or the user gave the scale
    order: tuple[Value, ...] = ()  # of the levels, where the file or the user gave one
    value_labels: tuple[tuple[float, str], ...] = ()
    label: str = ""
    missing_values: tuple[str, ...] = ()  # that the user named; they apply to new data too
    rounding: float = DOUBLE_ROUNDING  # relative differences below this may be mere rounding
    notes: tuple[str, ...] = ()
    file_scale: str = field(default="", compare=False)  # as a statistics package stored it

    @property
    def categorical(self) -> bool:
        return self.scale != "interval"

    def noting(self, *notes: str) -> "Variable":
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def spelt(self, value: float) -> str:
        return date_text(value) if self.kind == "date" else dict(self.value_labels).get(value, number(value))

    def code_of(self, value: Value) -> float | None:
        """The number that a label, a date, a time or a spelling stands for."""
        if self.kind == "date" and isinstance(value, str):
            return to_days(pl.Series([value]), None)[0]  # type: ignore[no-any-return]
        if isinstance(value, str) and ":" in value and not self.value_labels:
            return duration_days(pl.Series([value]))[0]  # type: ignore[no-any-return]
        labelled = {folded(label): code for code, label in self.value_labels}
        try:
            return (
                labelled[folded(value)]
                if isinstance(value, str) and folded(value) in labelled
                else float(value)
            )
        except ValueError:
            return None


def declaration_notes(variables: Sequence[Variable]) -> Iterator[str]:
    """One for all the columns of which the same was said."""
    by_codes, by_scale = defaultdict(list), defaultdict(list)
    for variable in variables:
        if variable.missing_values:
            by_codes[listing(map(quoted, variable.missing_values))].append(variable.name)
        if variable.categorical and variable.scale == variable.file_scale:
            by_scale[variable.scale].append(variable.name)
    for codes, names in by_codes.items():
        yield f"Any {codes} counts as missing in {listing(dict.fromkeys(names))}, as asked."
    for scale, names in by_scale.items():
        yield Hinted(
            f"{listing(map(quoted, names))} {'are' if names[1:] else 'is'} {scale}, as the file says.",
            f"--scales {shell_word(f'{names[0]}=interval')} makes {'that one' if names[1:] else 'it'} a "
            "number.",
        )


def folded(text: str) -> str:
    """Text without differences of case, padding or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def declare(variable: Variable, scale: str | None, order: Sequence[Value]) -> Variable:
    """Apply the user's scale and level order. An order alone makes the variable ordinal."""
    name = quoted(variable.name)
    if order and variable.kind == "text":
        spelt = (value if isinstance(value, str) else f"{value:.15g}" for value in order)
        variable = replace(variable, order=tuple(unicodedata.normalize("NFC", value) for value in spelt))
    elif order:
        codes = [variable.code_of(value) for value in order]
        if None in codes:
            raise FitlineError(f"Column {name} has no level {quoted(order[codes.index(None)])}.")
        variable = replace(variable, order=tuple(code for code in codes if code is not None))
    if scale or order:
        variable = replace(variable, scale=scale or "ordinal", declared=True)
    if variable.kind == "text" and variable.scale != "nominal" and not variable.order:
        raise FitlineError(
            f"Column {name} is {variable.scale}, but holds text whose order is not known. "
            f"Give it with {option('levels', f'{variable.name}=low,middle,high')}."
        )
    return variable


def unique_names(header: Sequence[str]) -> list[str]:
    """Blank names become V1, V2, ...; a repeated name gets its column's number."""
    names = [name or f"V{j}" for j, name in enumerate(header, 1)]
    seen: set[str] = set()
    repeated = {name for name in names if name in seen or seen.add(name)}  # type: ignore[func-returns-value]
    return [f"{name} (column {j})" if name in repeated else name for j, name in enumerate(names, 1)]


def check_can_order(variable: Variable) -> None:
    if variable.kind == "text" and not variable.order:
        name = quoted(variable.name)
        raise FitlineError(f"order={name} holds text. It needs numbers, dates, or declared levels.")


def by_folded(names: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(folded(name), []).append(name)
    return found


def match_name(name: str, by_folded: Mapping[str, list[str]], hint: str = "") -> str:
    """The column that `name` means, despite case and padding, where only one can be meant."""
    key = folded(name)
    matches = by_folded.get(key) or [
        found for other, names in by_folded.items() if other.startswith(f"{key} (column ") for found in names
    ]
    if name in matches:
        return name
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise FitlineError(
            f"{quoted(name)} could mean {listing(map(quoted, matches))}. Write the one you mean exactly, "
            "in backticks within a formula."
        )
    known = [found for names in by_folded.values() for found in names]
    raise FitlineError(f"There is no column {quoted(name)}. {suggestion(name, known, 'columns')}{hint}")
