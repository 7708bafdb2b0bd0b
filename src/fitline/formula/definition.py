"""Computed columns: those that the user defines, and parts of an expression that need to be columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from fitline.data.chunk import Chunk
from fitline.data.steps import Undefined, needed_for
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.errors import FitlineError
from fitline.formula.evaluate import Constants, Evaluator, factor_operand, is_logical, use_of
from fitline.formula.functions import FUNCTIONS
from fitline.formula.nodes import (
    COMPARISONS,
    Call,
    Chain,
    Name,
    Node,
    Number,
    Text,
    children,
    columns_of,
    mapped,
    spell,
    unwrapped,
    walk,
)
from fitline.formula.rowwise import LOGICAL


@dataclass(frozen=True)
class Definition:
    name: str
    node: Node
    variables: Mapping[str, Variable]  # of the columns that it reads
    constants: Constants = field(default_factory=dict)
    inputs: Mapping[str, str | int] = field(
        default_factory=dict
    )  # each one's raw column, or earlier definition
    order: str | None = None  # with the panel, for lag() and diff()
    panel: str | None = None

    @property
    def is_in_time(self) -> bool:
        return isinstance(self.node, Call) and FUNCTIONS[self.node.function].in_time

    @property
    def variable(self) -> Variable:
        found = self._variable_of(self.node)
        return replace(
            found, name=self.name, label=found.label if isinstance(self.node, Name) else "", notes=()
        )

    def _variable_of(self, node: Node) -> Variable:
        if is_logical(node := unwrapped(node)):
            return LOGICAL
        match node:
            case Name(name):
                return self.variables[name]
            case Text():
                return Variable("", "text", "nominal")
            case Number(_, text):
                return LOGICAL if text in ("TRUE", "FALSE") else Variable(text)
            case Call("relevel"):
                raise FitlineError(f"{spell(node)} can only be a term of a formula.")
            case Call(function):
                operands = [self._variable_of(child) for child in children(node)]
                return FUNCTIONS[function].variable(use_of(node, self.constants), operands)
        return Variable("")

    def evaluator(self, chunk: Chunk, undefined: Undefined) -> Evaluator:
        return Evaluator(
            chunk.columns, self.variables, self.constants, undefined == "refuse", marks=undefined == "mark"
        )

    def values(self, chunk: Chunk, undefined: Undefined) -> Column:
        found: Any = self.evaluator(chunk, undefined).values(factor_operand(self.node))
        if isinstance(found, str | pl.Series):
            text = pl.Series([found]) if isinstance(found, str) else found
            return text if len(text) == chunk.size else text.new_from_index(0, chunk.size)
        return np.asarray(found, float) if np.shape(found) == (chunk.size,) else np.full(chunk.size, found)


@dataclass(frozen=True)
class Derivation:
    """How a model's columns come from the raw ones."""

    definitions: tuple[Definition, ...] = ()
    outputs: Mapping[str, str | int] = field(default_factory=dict)  # as a definition's inputs
    where: str | None = None

    def behind(self, names: Iterable[str], across_time: bool = True) -> tuple[list[str], list[int]]:
        """The raw columns and the definitions that these columns need."""
        inputs = [found.inputs if across_time or not found.is_in_time else {} for found in self.definitions]
        return needed_for([self.outputs.get(name, name) for name in names], inputs)

    def tied(self, name: str, others: Iterable[str]) -> list[str]:
        """Those that cannot stay as they are while this column changes."""
        own = set(self.behind([name], across_time=False)[0])
        return [
            other
            for other in others
            if other != name and own & set(self.behind([other], across_time=False)[0])
        ]

    def looks_back(self, names: Iterable[str], at: Iterable[str]) -> bool:
        """Whether any of these columns holds earlier values of the raw columns behind `at`."""
        return bool(self._raw_values(names, only_lagged=True) & self._raw_values(at))

    def _raw_values(self, names: Iterable[str], only_lagged: bool = False) -> set[str]:
        """Without the columns that only order a lag."""
        inputs = [{name: found.inputs[name] for name in columns_of(found.node)} for found in self.definitions]
        raw, places = needed_for([self.outputs.get(name, name) for name in names], inputs)
        lags: list[str | int] = [k for k in places if self.definitions[k].is_in_time]
        return set(needed_for(lags, inputs)[0] if only_lagged else raw)


def _needs_a_column(node: Node) -> bool:
    """Rows with a gap are dropped before a formula is evaluated, and its terms are numbers. So what can fill
    a gap, make one, or give text is computed beforehand."""
    if isinstance(node, Chain):
        is_mixed = node.operators[0] in "&|" and any(isinstance(n, Name) and n.computed for n in walk(node))
        return is_mixed or "%in%" in node.operators
    if not isinstance(node, Call) or node.function == "c" or not columns_of(node):
        return False
    parts = [part for branch in node.more for part in walk(branch)]
    if node.function == "ifelse":  # a hinge stays a function of its column, so that it has a slope and a plot
        is_odd = any(isinstance(part, Text) or part == Number(np.nan, "NA") for part in parts)
        return is_odd or not set(columns_of(*node.more)) <= set(columns_of(node.operand))
    return FUNCTIONS[node.function].has_own_gaps(use_of(node))


def with_computed_parts(node: Node) -> Node:
    """In a formula, each part that needs a column becomes a name that spells it."""
    inner = mapped(node, with_computed_parts)
    return Name(spell(node), with_separate_parts(node)) if _needs_a_column(inner) else inner


def with_separate_parts(node: Node) -> Node:
    """The same within a definition, where only lags need one, and what may be text whose levels matter."""
    is_comparison = isinstance(node, Chain) and node.operators[0] in (*COMPARISONS, "%in%")
    reads_levels = is_comparison or (isinstance(node, Call) and FUNCTIONS[node.function].takes == "codes")

    def part(child: Node) -> Node:
        inner = with_separate_parts(child)
        function = FUNCTIONS[child.function] if isinstance(child, Call) else None
        is_separate = function and (function.in_time or (reads_levels and function.gives_text))
        return Name(spell(child), inner) if is_separate else inner

    return mapped(node, part)
