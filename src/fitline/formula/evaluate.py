"""The values of a formula's variables on some rows."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.levels import level_key
from fitline.data.options import option
from fitline.data.store import Column
from fitline.data.variable import LOGICAL_LABELS, Variable
from fitline.errors import FitlineError, RowError, listing, quoted
from fitline.formula.functions import FUNCTIONS, NOT_FINITE
from fitline.formula.learners import MOST_DEGREE, Learner, Use
from fitline.formula.nodes import (
    Call,
    Chain,
    Name,
    Node,
    Number,
    Text,
    Unary,
    columns_of,
    label,
    spell,
    unwrapped,
)
from fitline.formula.parser import COMPARISONS
from fitline.numerics.arrays import Floats
from fitline.numerics.double_double import DD
from fitline.results.numbers import exact

Constants = Mapping[str, tuple[float, ...]]  # what a call learnt from the data, by its spelling

_ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "&": np.logical_and,
    "|": np.logical_or,
}
_COMPARE = dict(
    zip(
        COMPARISONS,
        (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
        strict=True,
    )
)


def use_of(call: Call, constants: Constants | None = None) -> Use:
    use = _unlearnt(call)
    return replace(use, learnt=constants[use.text]) if constants and use.text in constants else use


@lru_cache(1024)
def _unlearnt(call: Call) -> Use:
    given = {
        name: node.value if isinstance(node, Text) and name == "ref" else _setting(node)
        for name, node in call.settings
    }
    return Use(spell(call), label(call.operand), {**FUNCTIONS[call.function].settings, **given})


def _setting(node: Node) -> Any:
    if isinstance(node, Number) and node.text in ("TRUE", "FALSE"):
        return bool(node.value)
    return constant(node)


def learner_of(node: Node) -> Learner | None:
    return FUNCTIONS[node.function].learner(use_of(node)) if isinstance(node, Call) else None


def constant(node: Node) -> float:
    """The value of an expression that names no column."""
    with np.errstate(all="ignore"):
        value = float(Evaluator({}, {}, {}, strict=False).numbers(node))
    if not np.isfinite(value):
        raise FitlineError(f"{spell(node)} in the formula is not a finite number.")
    return value


def is_basis(node: Node) -> bool:
    """It stands for several columns."""
    return isinstance(node, Call) and FUNCTIONS[node.function].width is not None


def width_of(node: Node) -> int:
    """How many columns a numeric predictor has."""
    return width(use_of(node)) if isinstance(node, Call) and (width := FUNCTIONS[node.function].width) else 1


def is_logical(node: Node) -> bool:
    node = unwrapped(node)
    if isinstance(node, Chain):
        return node.operators[0] in (*COMPARISONS, "&", "|")
    return isinstance(node, Unary) and node.operator == "!"


def factor_operand(node: Node) -> Node:
    """What is inside any factor() and relevel()."""
    node = unwrapped(node)
    return (
        factor_operand(node.operand)
        if isinstance(node, Call) and FUNCTIONS[node.function].is_factor
        else node
    )


def as_factor(node: Node, variables: Mapping[str, Variable]) -> Variable | None:
    """The variable whose levels code this predictor, or None if it is numeric."""
    inner = factor_operand(node)
    if is_logical(inner):
        return Variable(label(node), "logical", "nominal", value_labels=LOGICAL_LABELS)
    variable = variables[inner.name] if isinstance(inner, Name) else Variable(label(node))
    return variable if variable.categorical or inner is not unwrapped(node) else None


@dataclass(frozen=True)
class Evaluator:
    """`strict` refuses a value that is not finite, naming the row by `row_of`; else it stays NaN or inf."""

    columns: Mapping[str, Column]
    variables: Mapping[str, Variable]
    constants: Constants
    strict: bool = True
    row_of: Callable[[int], int] = field(default=lambda index: index + 1)

    def categories(self, node: Node) -> Column:
        inner = factor_operand(node)
        return self.columns[inner.name] if isinstance(inner, Name) else self.numbers(inner)

    def numbers(self, node: Node) -> Any:
        match node:
            case Name(name):
                variable = self.variables[name]
                if variable.kind == "text" or (
                    variable.scale == "nominal" and len(variable.value_labels) not in (1, 2)
                ):
                    raise FitlineError(
                        f"{quoted(name)} holds {'text' if variable.kind == 'text' else 'nominal codes'}, "
                        "but is used as a number. A response, "
                        "a weight and arithmetic need numbers; to score its levels, "
                        f"pass {option('scales', name + '=interval')}."
                    )
                return self.columns[name]
            case Number(value):
                return np.float64(value)
            case Unary(sign, operand):
                values = self.numbers(operand)
                return -values if sign == "-" else _or_missing(values == 0, values) if sign == "!" else values
            case Chain((left, right), (sign,)) if sign in COMPARISONS:
                return self._compare(left, sign, right)
            case Chain(operands, signs) if all(sign in _ARITHMETIC for sign in signs):
                values = self.numbers(operands[0])
                for sign, operand in zip(signs, operands[1:], strict=True):
                    other = self.numbers(operand)
                    result = _ARITHMETIC[sign](values, other)
                    values = _or_missing(result, values + other) if sign in "&|" else result
                    self._check(
                        values, node, "That divides by zero, or overflows." if sign == "/" else NOT_FINITE
                    )
                return values
            case Call(function) if FUNCTIONS[function].evaluate and not is_basis(node):
                return self._call(node)
        raise FitlineError(
            f"{spell(node)} cannot be used as a number in a formula; it can only be a term of its own."
        )

    def _call(self, call: Call) -> Any:
        function = FUNCTIONS[call.function]
        if function.evaluate is None or (learner_of(call) and not columns_of(call)):
            raise FitlineError(f"{spell(call)} must name a column.")
        values = function.evaluate(self.numbers(call.operand), use_of(call, self.constants))
        self._check(values[-1] if function.width else values, call, function.domain)
        return values

    def _compare(self, left: Node, sign: str, right: Node) -> Any:
        left, right = unwrapped(left), unwrapped(right)
        named = [self.variables[side.name] for side in (left, right) if isinstance(side, Name)]
        a, b = (self._comparable(side, named[0] if named else None, sign) for side in (left, right))
        if not isinstance(a, pl.Series) and not isinstance(b, pl.Series):
            return _or_missing(_COMPARE[sign](a, b), a - b)
        if not all(isinstance(side, pl.Series | str) for side in (a, b)):
            raise FitlineError(f"{spell(left)} {sign} {spell(right)} compares text with numbers.")
        return _COMPARE[sign](a, b).cast(pl.Float64).to_numpy()

    def _comparable(self, node: Node, beside: Variable | None, sign: str) -> Any:
        """Text as keys that ignore spelling, or as ranks if ordered; labels and dates as numbers."""
        if isinstance(node, Name) and self.variables[node.name].kind != "text":
            return self.columns[node.name]
        if beside is None or not isinstance(node, Name | Text | Number):
            return self.numbers(node)
        literal = node.value if isinstance(node, Text) else spell(node)
        if beside.kind != "text" and not isinstance(node, Name):
            if isinstance(node, Number) and beside.kind == "date":
                raise FitlineError(
                    f'{quoted(beside.name)} holds dates: compare it with one, as in "2024-01-31".'
                )
            code = beside.code_of(node.value)
            if code is None:
                raise FitlineError(f"{quoted(beside.name)} has no value {quoted(literal)} to compare with.")
            return np.float64(code)
        text = pl.Series(self.columns[node.name]) if isinstance(node, Name) else pl.Series([literal])
        keys = text.replace({value: level_key(value) for value in text.drop_nulls().unique()})
        if sign in ("==", "!="):
            return keys if isinstance(node, Name) else keys[0]
        ranks = {level_key(str(level)): float(k) for k, level in enumerate(beside.order)}
        if not ranks or not set(keys.drop_nulls()) <= set(ranks):
            raise FitlineError(
                f"{sign} needs the order of the levels of {quoted(beside.name)}, "
                "and one of them to compare with."
            )
        return keys.replace_strict(ranks, return_dtype=pl.Float64).to_numpy()

    def _check(self, values: Any, node: Node, remedy: str) -> None:
        if not self.strict or np.isfinite(values).all():
            return
        names = columns_of(node)
        if not names:
            raise FitlineError(f"{spell(node)} in the formula is not a finite number.")
        index = int(np.argmin(np.isfinite(values)))
        shown = {name: self.columns[name][index] for name in names}
        where = listing(
            f"{quoted(name)} is {v if isinstance(v, str) else exact(v)}" for name, v in shown.items()
        )
        raise RowError(f"{spell(node)} is undefined at ", self.row_of(index), f", where {where}. {remedy}")

    def numeric_columns(self, node: Node, precise: bool) -> list[Floats | DD]:
        """The columns of a numeric predictor; with `precise`, sums and products keep a second double."""
        if not isinstance(node, Call) or not is_basis(node):
            values = self.numbers(node)
            return [self._precise(node) if precise and not isinstance(node, Name) else values]
        columns: list[Any] = self._call(node)
        if precise and use_of(node).settings.get("raw"):
            return [self._precise(node.operand) ** k for k in range(1, len(columns) + 1)]
        return columns

    def _precise(self, node: Node) -> DD:
        node = unwrapped(node)
        match node:
            case Chain((base, Number(power)), ("^",)) if power in range(1, MOST_DEGREE + 1):
                return self._precise(base) ** int(power)
            case Chain(operands, signs) if set(signs) <= {"+", "-", "*"}:
                total = self._precise(operands[0])
                for sign, other in zip(signs, map(self._precise, operands[1:]), strict=True):
                    total = total * other if sign == "*" else total + other if sign == "+" else total - other
                return total
        return DD.of(self.numbers(node))


def _or_missing(truth: Any, source: Any) -> Any:
    return np.where(np.isnan(source), np.nan, truth)
