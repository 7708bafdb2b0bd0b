"""The one exception that bad input raises, and helpers that word it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any


class FitlineError(ValueError):
    """The data, the formula or an option cannot be used; the message says how to mend it."""


class RowError(FitlineError):
    """A fault at a row of one chunk. The engine shifts it to its place in the whole data."""

    def __init__(self, before: str, row: int, after: str) -> None:
        super().__init__(before, row, after)

    def __str__(self) -> str:
        return "{}row {}{}".format(*self.args)

    def shifted(self, rows: int) -> "RowError":
        before, row, after = self.args
        return RowError(before, row + rows, after)

    def among(self, places: Any) -> "RowError":
        """For a fault found in some rows, which had these places, from 0, among all."""
        before, row, after = self.args
        return RowError(before, int(places[row - 1]) + 1, after)


class NoSuchAttributeError(FitlineError, AttributeError):
    """It names what to use instead."""


class DataChangedError(FitlineError):
    """A later pass over the data did not find what an earlier one did."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(text: object) -> str:
    whole = str(text)
    return f'"{whole}"' if len(whole) <= 80 else f'"{whole[:77]}..."'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(word: str, known: Sequence[str], plural: str) -> str:
    """A sentence that offers the nearest known name, or lists them."""
    by_lower = {name.lower(): name for name in known}
    near = get_close_matches(word.lower()[:200], by_lower, n=1)
    if near:
        return f"Did you mean {quoted(by_lower[near[0]])}?"
    return f"The {plural} are {listing(map(quoted, known), 12)}." if known else f"There are no {plural}."


def check_choice(option: str, value: object, choices: Sequence[object]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        allowed = ", ".join(str(choice) for choice in choices if choice is not None)
        raise FitlineError(f"{option} cannot be {value!r}. Choose from: {allowed}.")


class MissingFontWarning(UserWarning):
    """A figure has letters that no installed font can draw."""
