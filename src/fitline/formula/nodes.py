"""The syntax tree of a formula, and its spelling."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

NAME = r"(?:[^\W\d]|\.+[^\W\d])[\w.\u0300-\u036f\u0900-\u0dff]*"
_PLAIN_NAME = re.compile(NAME)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_TIGHT = ("^", ":", "/")


@dataclass(frozen=True)
class Name:
    name: str
    computed: "Node | None" = field(default=None, compare=False)  # the expression that the name spells


@dataclass(frozen=True)
class Number:
    value: float = field(compare=False)  # NA would not equal itself
    text: str


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Dot:
    """Every column that is not in the response."""


@dataclass(frozen=True)
class Unary:
    operator: str  # + - ! or ( for brackets
    operand: "Node"


@dataclass(frozen=True)
class Chain:
    """Operands joined, left to right, by operators that bind equally. Flat, so long sums do not recurse."""

    operands: tuple["Node", ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    function: str
    operand: "Node"
    settings: tuple[tuple[str, "Node"], ...]  # by parameter name
    positional: int = 0  # how many settings were given without their names
    more: tuple["Node", ...] = ()  # operands after the first

    def setting(self, name: str) -> "Node | None":
        return dict(self.settings).get(name)


Node = Name | Number | Text | Dot | Unary | Chain | Call


def spell_name(name: str) -> str:
    if _PLAIN_NAME.fullmatch(name) and name not in ("TRUE", "FALSE"):
        return name
    return "`" + re.sub(r"[`\\]", r"\\\g<0>", name) + "`"


def spell(node: Node) -> str:
    """Formula text that parses back to the same tree, spaced as R prints it."""
    match node:
        case Name(name, computed):
            return name if computed else spell_name(name)
        case Number(_, text):
            return text
        case Text(value):
            return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
        case Dot():
            return "."
        case Unary(operator, operand):
            return f"({spell(operand)})" if operator == "(" else operator + spell(operand)
        case Chain(operands, operators):
            joints = ["", *(sign if sign in _TIGHT else f" {sign} " for sign in operators)]
            return "".join(joint + spell(operand) for joint, operand in zip(joints, operands, strict=True))
        case Call(function, operand, settings, positional, more):
            rest = [
                spell(v) if k < positional else f"{name} = {spell(v)}" for k, (name, v) in enumerate(settings)
            ]
            return f"{function}({', '.join([spell(operand), *map(spell, more), *rest])})"


def label(node: Node) -> str:
    """The name that results give a variable: a bare column goes without backticks."""
    return node.name if isinstance(node, Name) else spell(node)


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Unary | Call):
        return (node.operand, *node.more) if isinstance(node, Call) else (node.operand,)
    return node.operands if isinstance(node, Chain) else ()


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def calls_in(*nodes: Node) -> list[Call]:
    return [part for node in nodes for part in walk(node) if isinstance(part, Call)]


def columns_of(*nodes: Node) -> list[str]:
    return list(dict.fromkeys(part.name for node in nodes for part in walk(node) if isinstance(part, Name)))


def mapped(node: Node, change: Callable[[Node], Node]) -> Node:
    """With each of its children changed."""
    if isinstance(node, Chain):
        return replace(node, operands=tuple(map(change, node.operands)))
    if isinstance(node, Call):
        return replace(node, operand=change(node.operand), more=tuple(map(change, node.more)))
    return replace(node, operand=change(node.operand)) if isinstance(node, Unary) else node


def with_names(node: Node, change: Callable[[Name], Node]) -> Node:
    return change(node) if isinstance(node, Name) else mapped(node, lambda child: with_names(child, change))


def unwrapped(node: Node) -> Node:
    """Without I() and brackets."""
    while (isinstance(node, Call) and node.function == "I") or (
        isinstance(node, Unary) and node.operator == "("
    ):
        node = node.operand
    return node
