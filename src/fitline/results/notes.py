"""What a reader of a result must be told."""

from collections.abc import Iterable
from typing import Literal

Kind = Literal[
    "reading",  # what was skipped or assumed in the data
    "rows",  # which were used
    "coding",  # of levels and terms
    "aliasing",
    "errors",  # the standard errors and tests
    "scale",  # of the response
    "method",
    "undefined",  # why a number is absent
    "caution",  # the result may mislead
    "general",
]


class Note(str):
    """A sentence, with a kind by which code can find it without reading it."""

    kind: Kind

    def __new__(cls, kind: Kind, text: str) -> "Note":
        note = super().__new__(cls, text)
        note.kind = kind
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.kind, str(self)


def noted(kind: Kind, texts: Iterable[str]) -> list[Note]:
    return [Note(kind, text) for text in texts]


def of_kind(kind: Kind, notes: Iterable[Note]) -> list[Note]:
    return [note for note in notes if note.kind == kind]
