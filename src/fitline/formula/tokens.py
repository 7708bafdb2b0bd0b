"""An expression's text cut into tokens, and errors that point at a place in it."""

import re
import unicodedata
from collections.abc import Callable, Collection
from typing import NamedTuple, NoReturn

from fitline.errors import FitlineError, quoted
from fitline.formula.nodes import NAME
from fitline.formula.spellings import SIGNS

MOST_CHARACTERS = 200_000
_TOKEN = re.compile(
    rf"""(?P<space>[\s\u200b]+|(?:base|stats|splines|dplyr)::)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
    |(?P<name>{NAME})
    |`(?P<ticked>(?:\\[`\\]|[^`])++)`
    |"(?P<double>(?:\\["\\]|[^"])*+)"|'(?P<single>[^']*)'|[“„‘](?P<curly>[^”“’]*)[”“’]
    |(?P<sign>%in%|%%|\*\*|&&|\|\||[<>=!]=|[-+*/:^~(),=<>!&|.×−–—‐∼˜≤≥≠\[\]])""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    at: int


class Wording:
    """`subject` says where the text was given, as in "the formula"."""

    def __init__(self, text: object, subject: str) -> None:
        if not isinstance(text, str):
            raise FitlineError(f"{subject.capitalize()} must be text, not {type(text).__name__}.")
        if len(text) > MOST_CHARACTERS:
            raise FitlineError(
                f"{subject.capitalize()} is longer than the limit of {MOST_CHARACTERS:,} characters. "
                'In a formula, "." stands for all other columns.'
            )
        self.text, self.subject = unicodedata.normalize("NFC", text), subject

    def fail(self, problem: str, at: int) -> NoReturn:
        shown = f"at character {at + 1} ({quoted(self.text[at : at + 20])})"
        place = shown if at < len(self.text) else "at its end"
        raise FitlineError(f"In {self.subject}, {place}: {problem}{'' if problem[-1] in '.?' else '.'}")

    def unticked(self, columns: Collection[str], is_ambiguous: Callable[[str], bool]) -> list[str]:
        """The names that would need backticks and may stand here without them, longest first."""
        squeezed = "".join(self.text.lower().split())
        odd = (name for name in columns if not re.fullmatch(NAME, name) and re.search(r"[^\W\d]", name))
        present = (name for name in odd if "".join(name.lower().split()) in squeezed)
        return sorted((name for name in present if not is_ambiguous(name)), key=len, reverse=True)

    def tokens(self, unticked: Collection[str] = ()) -> list[Token]:
        spelt = (r"\s+".join(map(re.escape, name.split())) for name in unticked)
        bare = re.compile(rf"(?P<ticked>{'|'.join(spelt) or '(?!)'})(?![\w.])", re.IGNORECASE)
        tokens, at = [], 0
        while at < len(self.text):
            if self.text.startswith(("%/%", "//"), at):
                self.fail("write floor(a / b)", at)
            match = bare.match(self.text, at) or _TOKEN.match(self.text, at)
            if match is None or match.lastgroup is None:
                self.fail(_stray(self.text[at]), at)
            kind, value = match.lastgroup, match[match.lastgroup]
            if kind in ("ticked", "double") and match.re is _TOKEN:
                value = re.sub(r'\\([`"\\])', r"\1", value)
            if kind != "space":
                tokens.append(Token(kind, SIGNS.get(value, value) if kind == "sign" else value, at))
            at = match.end()
        return [*tokens, Token("sign", "", at)]


def _stray(character: str) -> str:
    if character in "`\"'“‘":
        return f"this {character} is not closed"
    if character == "$":
        return "name a column on its own, as x for d$x. Put an unusual name in `backticks`"
    return f"{character!r} has no meaning here. Put an unusual column name in `backticks`"
