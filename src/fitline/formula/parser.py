"""Formula text to a syntax tree, with R's precedence. Nothing is ever evaluated as Python."""

import math
import re
import unicodedata
from typing import NamedTuple, NoReturn

from fitline.errors import FitlineError, listing, quoted, suggestion
from fitline.formula.functions import FUNCTIONS, NEEDED
from fitline.formula.nodes import NAME, Call, Chain, Dot, Name, Node, Number, Text, Unary, columns_of

MOST_CHARACTERS = 200_000
MOST_DEPTH = 40

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(COMPARISONS, 4),
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "%in%": 7,
    ":": 8,
    "^": 10,
}
_PREFIX_BINDING = {"!": 3, "+": 9, "-": 9}
_SPELLINGS = {
    "**": "^",
    "×": "*",
    "−": "-",
    "–": "-",
    "—": "-",
    "‐": "-",
    "∼": "~",
    "˜": "~",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
}
_TOKEN = re.compile(
    rf"""(?P<space>[\s\u200b]+)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
    |(?P<name>{NAME})
    |`(?P<ticked>(?:\\[`\\]|[^`])++)`
    |"(?P<double>(?:\\["\\]|[^"])*+)"|'(?P<single>[^']*)'|[“„‘](?P<curly>[^”“’]*)[”“’]
    |(?P<sign>%in%|\*\*|[<>=!]=|[-+*/:^~(),=<>!&|.×−–—‐∼˜≤≥≠])""",
    re.VERBOSE,
)


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


def parse_formula(text: object) -> tuple[Node, Node]:
    """The response and the right-hand side."""
    parser = _Parser(text)
    if not any(token[:2] == ("sign", "~") for token in parser.tokens):
        raise FitlineError(
            f'The formula {quoted(text)} has no "~". Write it as response ~ predictors, such as y ~ x.'
        )
    if parser.sign == "~":
        parser.fail("the response is missing before the ~")
    response = parser.expression()
    parser.expect("~")
    predictors = parser.expression()
    parser.expect("")
    return response, predictors


def parse_expression(text: object) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.expect("")
    return node


class _Parser:
    def __init__(self, text: object) -> None:
        if not isinstance(text, str):
            raise FitlineError(
                'The formula must be text such as "y ~ x", '
                f"not {type(text).__name__}. It comes before the data."
            )
        if len(text) > MOST_CHARACTERS:
            raise FitlineError(
                f"The formula is longer than the limit of {MOST_CHARACTERS:,} characters. "
                '"." stands for all other columns.'
            )
        self.text, self.depth, self.position = unicodedata.normalize("NFC", text), 0, 0
        self.tokens: list[_Token] = []
        at = 0
        while at < len(self.text):
            match = _TOKEN.match(self.text, at)
            if match is None or match.lastgroup is None:
                found = self.text[at]
                unclosed = found in "`\"'“‘"
                self.fail(
                    f"this {found} is not closed"
                    if unclosed
                    else f"{found!r} has no meaning here. Put an unusual column name in `backticks`",
                    at,
                )
            kind, value = match.lastgroup, match[match.lastgroup]
            if kind in ("ticked", "double"):
                value = re.sub(r'\\([`"\\])', r"\1", value)
            if kind != "space":
                self.tokens.append(
                    _Token(kind, _SPELLINGS.get(value, value) if kind == "sign" else value, at)
                )
            at = match.end()
        self.tokens.append(_Token("sign", "", at))

    @property
    def sign(self) -> str | None:
        token = self.tokens[self.position]
        return token.text if token.kind == "sign" else None

    def take(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def fail(self, problem: str, at: int | None = None) -> NoReturn:
        at = self.tokens[self.position].at if at is None else at
        place = (
            f"at character {at + 1} ({quoted(self.text[at : at + 20])})"
            if at < len(self.text)
            else "at its end"
        )
        raise FitlineError(f"In the formula, {place}: {problem}{'' if problem[-1] in '.?' else '.'}")

    def expect(self, sign: str) -> None:
        if self.sign is None:
            self.fail(
                "an operator such as + is missing. Put a name with spaces, or a leading digit, in `backticks`"
            )
        if self.sign == "=":
            self.fail("use == to compare")
        if self.sign != sign:
            self.fail(f"{quoted(sign)} is missing" if sign == ")" else f"{quoted(self.sign)} is out of place")
        self.position += bool(sign)

    def expression(self, least: int = 1) -> Node:
        self.depth += 1
        if self.depth > MOST_DEPTH:
            self.fail(f"it is nested deeper than the limit of {MOST_DEPTH} levels")
        node = self.operand()
        while (binding := _BINDING.get(self.sign or "", 0)) >= least:
            operands = [node]
            operators: list[str] = []
            while _BINDING.get(self.sign or "") == binding:
                if operators and self.sign in COMPARISONS:
                    self.fail("join two comparisons with &")
                operators.append(self.take().text)
                operands.append(self.expression(binding if operators[-1] == "^" else binding + 1))
            node = Chain(tuple(operands), tuple(operators))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        if self.sign is not None and self.sign not in ("(", ".", *_PREFIX_BINDING):
            self.fail("a column name is missing")
        kind, text, at = self.take()
        if kind == "number":
            if not math.isfinite(value := float(text.replace("−", "-"))):
                self.fail("this number is too large", at)
            return Number(value, text.replace("−", "-"))
        if kind == "name" and self.sign == "(":
            return self.call(text, at)
        if kind == "name" and text in ("TRUE", "FALSE"):
            return Number(float(text == "TRUE"), text)
        if kind != "sign":
            return Name(text) if kind in ("name", "ticked") else Text(text)
        if text == ".":
            return Dot()
        node = Unary(text, self.expression(_PREFIX_BINDING.get(text, 1)))
        if text == "(":
            self.expect(")")
        return node

    def call(self, function: str, at: int) -> Call:
        if function not in FUNCTIONS:
            other = {
                "C": "factor",
                "ln": "log",
                "np.log": "log",
                "np.sqrt": "sqrt",
                "standardize": "scale",
            }.get(function)
            advice = f"Use {other}()." if other else suggestion(function, list(FUNCTIONS), "functions")
            self.fail(
                f"there is no function {quoted(function)}. {advice} A name with brackets needs `backticks`",
                at,
            )
        parameters = list(FUNCTIONS[function].settings)
        self.expect("(")
        operand = self.expression()
        settings: dict[str, Node] = {}
        positional = 0
        while self.sign == ",":
            self.take()
            if self.sign is None and self.tokens[self.position + 1][:2] == ("sign", "="):
                name = self.take().text
                self.take()
            else:
                name = parameters[positional] if positional == len(settings) < len(parameters) else ""
                positional += 1
            if name not in parameters or name in settings:
                self.fail(f"{function}() takes {listing(['one column', *parameters])}", at)
            value = self.expression()
            if value in (Name("T"), Name("F"), Name("True"), Name("False")) and name != "ref":
                value = Number(1.0, "TRUE") if columns_of(value)[0][0] == "T" else Number(0.0, "FALSE")
            if columns_of(value):
                self.fail(
                    f"{name} in {function}() must be a "
                    f"number{', or text in quotes' if name == 'ref' else ''}",
                    at,
                )
            settings[name] = value
        self.expect(")")
        for name, default in FUNCTIONS[function].settings.items():
            if default is NEEDED and name not in settings:
                self.fail(f"{function}() also needs {name}, as in {function}(x, {name} = 2)", at)
        return Call(function, operand, tuple(settings.items()), positional)
