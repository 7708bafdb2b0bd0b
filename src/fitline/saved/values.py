"""The means by which values and classes are stored."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Stored = dict[str, Any]


def frozen(value: Any) -> Any:
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def array(value: Any) -> Any:
    return None if value is None else np.array(value, float)


def number(value: Any) -> Any:
    """A whole number stays whole; infinity is stored as text."""
    return float(value) if isinstance(value, str) else value


def arrays(values: list[Any]) -> tuple[Any, ...]:
    return tuple(map(array, values))


class Keys:
    """How one class is stored: `plain` keys, and others with the function that reads each back.

    A key is its attribute's name, so to rename an attribute, map it here.
    """

    def __init__(self, kind: Callable[..., Any], plain: str, **readers: Callable[[Any], Any]) -> None:
        self.kind, self.readers = kind, dict.fromkeys(plain.split(), frozen) | readers

    def write(self, value: Any) -> Stored | None:
        return None if value is None else {key: getattr(value, key) for key in self.readers}

    def read(self, stored: Stored | None) -> Any:
        return (
            None
            if stored is None
            else self.kind(**{key: read(stored[key]) for key, read in self.readers.items()})
        )


def write_one_of(kinds: Mapping[str, Keys], value: Any) -> list[Any] | None:
    """For a value that may be of several classes: its kind's name, and its keys."""
    return next(([name, keys.write(value)] for name, keys in kinds.items() if type(value) is keys.kind), None)


def read_one_of(kinds: Mapping[str, Keys], stored: list[Any] | None) -> Any:
    return None if stored is None else kinds[stored[0]].read(stored[1])
