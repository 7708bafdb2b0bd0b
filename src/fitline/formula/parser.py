"""Text to a syntax tree, with R's precedence. Nothing is ever evaluated as Python."""

import math
import re
from collections.abc import Callable, Collection
from functools import cached_property, lru_cache
from typing import NoReturn, TypeVar

from fitline.data.variable import folded
from fitline.errors import FitlineError, listing, quoted, suggestion
from fitline.formula import spellings
from fitline.formula.functions import FUNCTIONS, NEEDED
from fitline.formula.nodes import (
    COMPARISONS,
    Call,
    Chain,
    Dot,
    Name,
    Node,
    Number,
    Text,
    Unary,
    children,
    columns_of,
)
from fitline.formula.tokens import Token, Wording

MOST_DEPTH = 40
_TOO_DEEP = f"it is nested deeper than the limit of {MOST_DEPTH} levels"
T = TypeVar("T")
_BINDING = {"|": 1, "&": 2, "+": 5, "-": 5, "*": 6, "/": 6, "%in%": 7, "%%": 7, ":": 8, "^": 10}
_BINDING |= dict.fromkeys(COMPARISONS, 4)
_PREFIX_BINDING = {"!": 3, "+": 9, "-": 9}
_TRUE = Number(1.0, "TRUE")
_FALSE = Number(0.0, "FALSE")
_PI = Number(math.pi, "pi")
_NA = Number(math.nan, "NA")
# A column of exactly that name comes first.
_CONSTANTS = {"True": _TRUE, "False": _FALSE, "pi": _PI, "np.pi": _PI, "NA": _NA, "np.nan": _NA}
_CONSTANTS |= dict.fromkeys(("Inf", "np.inf"), Number(math.inf, "Inf"))


def parse_formula(text: object, columns: Collection[str] = ()) -> tuple[Node, Node]:
    """The response and the right-hand side."""
    parse = _parse_formula if isinstance(text, str) else _parse_formula.__wrapped__
    return parse(text, tuple(columns))


@lru_cache(16)  # a fit reads its formula more than once
def _parse_formula(text: object, columns: tuple[str, ...]) -> tuple[Node, Node]:
    return _parse(Wording(text, "the formula"), columns, _Parser.formula)


def parse_expression(
    text: object,
    columns: Collection[str] = (),
    subject: str = "the formula",
    resolve: Callable[[str], str] | None = None,
) -> Node:
    """With `resolve`, a name that means no column is pointed at."""
    return _parse(Wording(text, subject), columns, _Parser.whole, resolve)


def _parse(
    wording: Wording,
    columns: Collection[str],
    rule: Callable[["_Parser"], T],
    resolve: Callable[[str], str] | None = None,
) -> T:
    """A name may go without backticks, unless it also reads as an expression in other columns."""

    def makes_sense(text: Wording, rule: Callable[[_Parser], object]) -> bool:
        try:
            rule(parser := _Parser(text, columns))
        except FitlineError:
            return False
        return all(folded(name) in parser.folded_columns for name in parser.names)

    unticked = wording.unticked(columns, lambda name: makes_sense(Wording(name, "a name"), _Parser.whole))
    parser = _Parser(wording, columns, unticked if unticked and not makes_sense(wording, rule) else ())
    tree = rule(parser)
    for name, at in parser.names.items():
        try:
            resolve and resolve(name)
        except FitlineError as error:
            wording.fail(f"{str(error)[0].lower()}{str(error)[1:]}", at)
    return tree


class _Parser:
    def __init__(self, wording: Wording, columns: Collection[str], unticked: Collection[str] = ()) -> None:
        self.wording, self.columns, self.tokens = wording, columns, wording.tokens(unticked)
        self.depth = self.position = 0
        self.is_among_terms = False  # where | names groups, and || differs from it
        self.names: dict[str, int] = {}  # with where each first stands

    @cached_property
    def folded_columns(self) -> set[str]:
        return set(map(folded, self.columns))

    @property
    def sign(self) -> str | None:
        token = self.tokens[self.position]
        return token.text if token.kind == "sign" else None

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def fail(self, problem: str, at: int | None = None) -> NoReturn:
        self.wording.fail(problem, self.tokens[self.position].at if at is None else at)

    def formula(self) -> tuple[Node, Node]:
        if not any(token[:2] == ("sign", "~") for token in self.tokens):
            raise FitlineError(
                f'The formula {quoted(self.wording.text)} has no "~". '
                "Write it as response ~ predictors, such as y ~ x."
            )
        if self.sign == "~":
            self.fail("the response is missing before the ~")
        response = self.expression()
        self.expect("~")
        if self.sign == "~":
            self.fail("a formula has only one ~")
        self.is_among_terms = True
        return self.shallow(response), self.whole()

    def shallow(self, node: Node) -> Node:
        """Operators of several strengths make a tree deeper than its brackets are."""
        level: list[Node] = [node]
        for _ in range(2 * MOST_DEPTH):
            if not (level := [child for part in level for child in children(part)]):
                return node
        self.fail(_TOO_DEEP, 0)

    def whole(self) -> Node:
        node = self.expression()
        self.expect("")
        return self.shallow(node)

    def expect(self, sign: str) -> None:
        if self.sign is None:
            before, here = self.tokens[self.position - 1], self.tokens[self.position]
            if advice := spellings.WORDS.get(here.text.lower()) or spellings.WORDS.get(before.text):
                self.fail(advice)
            spaced = [name for name in self.columns if " " in name]
            near = suggestion(f"{before.text} {here.text}", spaced, "names with spaces") if spaced else ""
            self.fail(
                "an operator such as + is missing, or a name is misspelt. "
                f"An unusual name can go in `backticks`. {near}".strip()
            )
        if self.sign == "=":
            self.fail("use == to compare")
        if self.sign == "[":
            self.fail("name a column on its own. To keep some rows use where=, and for earlier ones lag(x)")
        if self.sign != sign:
            is_closing = sign in (")", "]")
            self.fail(f"{quoted(sign)} is missing" if is_closing else f"{quoted(self.sign)} is out of place")
        self.position += bool(sign)

    def expression(self, least: int = 1) -> Node:
        self.depth += 1
        if self.depth > MOST_DEPTH:
            self.fail(_TOO_DEEP)
        node = self.operand()
        while (binding := _BINDING.get(self.sign or "", 0)) >= least:
            operands = [node]
            operators: list[str] = []
            while _BINDING.get(self.sign or "") == binding:
                if operators and self.sign in COMPARISONS:
                    self.fail("join two comparisons with &, and put each in brackets")
                token = self.take()
                is_double = self.is_among_terms and self.wording.text.startswith("||", token.at)
                operators.append("||" if is_double else token.text)
                operands.append(self.expression(binding if operators[-1] == "^" else binding + 1))
                if operators[-1] in COMPARISONS and _NA in operands:
                    self.fail("nothing compares with NA. Write is.na(x)", self.tokens[self.position - 1].at)
            node = Chain(tuple(operands), tuple(operators))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        if self.sign is not None and self.sign not in ("(", "[", ".", *_PREFIX_BINDING):
            self.fail("write ! for not" if self.sign == "~" else "a column name is missing")
        kind, text, at = self.take()
        if kind == "number":
            if not math.isfinite(value := float(text.replace("−", "-"))):
                self.fail("this number is too large", at)
            return Number(value, text.replace("−", "-"))
        if kind == "name" and self.sign == "(":
            self.take()
            return self.call(spellings.our_function(text), at)
        if kind == "name" and (constant := self.constant(text)):
            return constant
        if kind in ("name", "ticked"):
            self.names.setdefault(text, at)
            return Name(text)
        if kind != "sign":
            return Text(text)
        if text in ".[":
            return Dot() if text == "." else self.call("c", at, "]")
        node = Unary(text, self.expression(_PREFIX_BINDING.get(text, 1)))
        if text == "(" and self.sign == ",":  # a tuple of Python's
            self.take()
            return self.call("c", at, first=node.operand)
        if text == "(":
            self.expect(")")
        return node

    def constant(self, name: str) -> Number | None:
        if name in ("TRUE", "FALSE"):
            return _TRUE if name == "TRUE" else _FALSE
        if name not in _CONSTANTS or name in self.columns:
            return None
        # Names match despite case, so pi can mean a column PI; but not in a sine.
        is_column = (
            name == "pi" and name in self.folded_columns and not re.search(r"(sin|cos)\(", self.wording.text)
        )
        return None if is_column else _CONSTANTS[name]

    def arguments(self, closing: str) -> list[tuple[str, Node]]:
        """Each with its name, or with none."""
        found = []
        while self.sign != closing:
            name = ""
            if self.sign is None and self.tokens[self.position + 1][:2] == ("sign", "="):
                name = spellings.our_setting(self.take().text)
                self.take()
            found.append((name, self.expression()))
            if self.sign != ",":
                break
            self.take()
        self.expect(closing)
        return found

    def call(self, name: str, at: int, closing: str = ")", first: Node | None = None) -> Node:
        if name not in FUNCTIONS and name not in spellings.FOREIGN:
            advice = spellings.instead_of(name) or suggestion(name, list(FUNCTIONS), "functions")
            self.fail(f"there is no function {quoted(name)}. {advice}", at)
        known, was_among_terms, self.is_among_terms = dict(self.names), self.is_among_terms, False
        given = [*([("", first)] if first else []), *self.arguments(closing)]
        self.is_among_terms = was_among_terms
        node = self.foreign(name, given, at) if name in spellings.FOREIGN else self.own(name, given, at)
        if name != "Treatment":
            self.names = {column: self.names.get(column, at) for column in (*known, *columns_of(node))}
        return node

    def foreign(self, name: str, given: list[tuple[str, Node]], at: int) -> Node:
        if len(given) not in spellings.FOREIGN[name]:
            self.fail(f"{name}() has the wrong number of arguments", at)
        node = spellings.translated(name, [value for _, value in given])
        return self.fail(f"{name}() cannot be used so. {node}", at) if isinstance(node, str) else node

    def own(self, name: str, given: list[tuple[str, Node]], at: int) -> Call:
        function = FUNCTIONS[name]
        unnamed = next((k for k, (key, _) in enumerate(given) if key), len(given))
        count = function.operands or max(unnamed, 1)
        by_place = dict(enumerate(function.settings, count))
        settings = {
            key or by_place.get(k, "") if key or k < unnamed else "": value
            for k, (key, value) in enumerate(given)
            if k >= count
        }
        if (
            unnamed < count
            or len(settings) < len(given) - count
            or settings.keys() - function.settings.keys()
        ):
            operands = {
                1: "one column",
                2: "the counts of yes and of no",
                3: "a test and two values",
                None: "some values",
            }[function.operands]
            self.fail(f"{name}() takes {listing([operands, *function.settings])}{function.usage}", at)
        for key, default in function.settings.items():
            if default is NEEDED and key not in settings:
                self.fail(f"{name}() also needs {key}, as in {name}(x, {key} = 2)", at)
            if settings.get(key) in (Name("T"), Name("F")) and key != "ref":
                settings[key] = _TRUE if settings[key] == Name("T") else _FALSE
            if key in settings and columns_of(settings[key]):
                text = ", or text in quotes" if key in ("ref", "labels") else ""
                self.fail(f"{key} in {name}() must be a number{text}{function.usage}", at)
        first, *more = (value for _, value in given[:count])
        return Call(name, first, tuple(settings.items()), unnamed - count, tuple(more))
