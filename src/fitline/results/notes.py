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


class Hinted(str):
    """A fact, and then how to act on it with an option or a command. A document shows only the fact."""

    fact: str
    hint: str

    def __new__(cls, fact: str, hint: str) -> "Hinted":
        text = super().__new__(cls, f"{fact} {hint}".strip())
        text.fact, text.hint = fact, hint
        return text

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.fact, self.hint


def fact_of(text: str) -> str:
    return getattr(text, "fact", text)


class Note(str):
    """A sentence, with a kind by which code can find it without reading it."""

    kind: Kind
    fact: str

    def __new__(cls, kind: Kind, text: str) -> "Note":
        note = super().__new__(cls, text)
        note.kind, note.fact = kind, str(fact_of(text))
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.kind, str(self)


def noted(kind: Kind, texts: Iterable[str]) -> list[Note]:
    return [Note(kind, text) for text in texts]


def of_kind(kind: Kind, notes: Iterable[Note]) -> list[Note]:
    return [note for note in notes if note.kind == kind]
