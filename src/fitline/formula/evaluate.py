"""The values of a formula's variables on some rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.levels import missing, ordering_values
from fitline.data.options import option
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.errors import FitlineError, RowError, listing, quoted
from fitline.formula import compare
from fitline.formula.functions import FUNCTIONS, LISTS, NOT_FINITE
from fitline.formula.learners import MOST_DEGREE, Learner, Use
from fitline.formula.nodes import (
    COMPARISONS,
    Call,
    Chain,
    Name,
    Node,
    Number,
    Text,
    Unary,
    children,
    columns_of,
    label,
    spell,
    unwrapped,
)
from fitline.formula.rowwise import LOGICAL, both, either, negated
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.double_double import DD

Constants = Mapping[str, tuple[float, ...]]  # what a call learnt from the data, by its spelling

MOST_LISTED = 100_000
_BY_ZERO = "That divides by zero, or overflows."
_ARITHMETIC: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "&": both, "|": either}
_COMPARE = dict(zip(COMPARISONS, (lt, le, gt, ge, eq, ne), strict=True))


def use_of(call: Call, constants: Constants | None = None) -> Use:
    use = _unlearnt(call, spell(call))
    return replace(use, learnt=constants[use.text]) if constants and use.text in constants else use


@lru_cache(1024)
def _unlearnt(call: Call, text: str) -> Use:
    given = {name: _setting(name, node) for name, node in call.settings}
    return Use(text, label(call.operand), {**FUNCTIONS[call.function].settings, **given})


def _setting(name: str, node: Node) -> Any:
    if name in LISTS:
        return listed(node)
    is_switch = isinstance(node, Number) and node.text in ("TRUE", "FALSE")
    return listed(node)[0] if is_switch or (name == "ref" and isinstance(node, Text)) else constant(node)


def listed(node: Node) -> tuple[Any, ...]:
    """The values of c(...), of a range such as 1:5, or of one constant."""
    match unwrapped(node):
        case Call("c") as call:
            return tuple(value for item in children(call) for value in listed(item))
        case Chain((start, stop), (":",)):
            first, last = constant(start), constant(stop)
            if abs(last - first) > MOST_LISTED:
                raise FitlineError(f"{spell(node)} lists more than the limit of {MOST_LISTED:,} values.")
            return tuple((first + np.arange(abs(last - first) // 1 + 1) * np.sign(last - first)).tolist())
        case Text(value):
            return (value,)
        case Number(value, "TRUE" | "FALSE"):
            return (bool(value),)
    return (_number(node),)


def _number(node: Node) -> float:
    if columns_of(node):
        raise FitlineError(f"{spell(node)} must be a number, or text in quotes, and not a column.")
    with np.errstate(all="ignore"):
        return float(Evaluator({}, {}, {}, strict=False).numbers(node))


def learner_of(node: Node) -> Learner | None:
    return FUNCTIONS[node.function].learner(use_of(node)) if isinstance(node, Call) else None


def constant(node: Node) -> float:
    """The value of an expression that names no column."""
    if not np.isfinite(value := _number(node)):
        raise FitlineError(f"{spell(node)} in the formula is not a finite number.")
    return value


def is_basis(node: Node) -> bool:
    """It stands for several columns."""
    return isinstance(node, Call) and FUNCTIONS[node.function].width is not None


def is_spline(node: Node) -> bool:
    return isinstance(node, Call) and FUNCTIONS[node.function].is_spline


def width_of(node: Node) -> int:
    """How many columns a numeric predictor has."""
    return width(use_of(node)) if isinstance(node, Call) and (width := FUNCTIONS[node.function].width) else 1


def is_logical(node: Node) -> bool:
    node = unwrapped(node)
    if isinstance(node, Chain):
        return node.operators[0] in (*COMPARISONS, "&", "|", "%in%")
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
        return replace(LOGICAL, name=label(node))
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
    marks: bool = False  # unless strict, it makes such a value infinite, to tell it from a gap
    judged: Mask | None = None  # the rows whose values count, within a branch of ifelse()

    def categories(self, node: Node) -> Column:
        inner = factor_operand(node)
        return self.columns[inner.name] if isinstance(inner, Name) else self.numbers(inner)

    def values(self, node: Node) -> Any:
        """Numbers, codes or text."""
        match node := unwrapped(node):
            case Name(name):
                return self.columns[name]
            case Text(value):
                return value
            case Call(function) if FUNCTIONS[function].evaluate and not is_basis(node):
                return self._call(node)
        return self.numbers(node)

    def numbers(self, node: Node) -> Any:
        match node:
            case Name(name):
                variable = self.variables[name]
                if variable.kind == "text" or (
                    variable.scale == "nominal" and len(variable.value_labels) not in (1, 2)
                ):
                    raise FitlineError(
                        f"{quoted(name)} holds {'text' if variable.kind == 'text' else 'nominal codes'}, "
                        "but is used as a number. For a yes/no response use glm(), or --family binomial. "
                        "Other "
                        "responses, weights and arithmetic need numbers; to score its levels, pass "
                        f"{option('scales', name + '=interval')}."
                    )
                return self.columns[name]
            case Number(value):
                return np.float64(value)
            case Unary(sign, operand):
                values = self.numbers(operand)
                return -values if sign == "-" else negated(values) if sign == "!" else values
            case Chain((left, right), (sign,)) if sign in COMPARISONS:
                return self._compare(unwrapped(left), sign, unwrapped(right))
            case Chain((*left, right), (*signs, "%in%")) if "%in%" not in signs:
                return (
                    self._is_among(Chain(tuple(left), tuple(signs)) if signs else left[0], listed(right))
                    * 1.0
                )
            case Chain(operands, signs) if all(sign in _ARITHMETIC for sign in signs):
                values = self.numbers(operands[0])
                for sign, operand in zip(signs, operands[1:], strict=True):
                    given = values, self.numbers(operand)
                    if (
                        sign in "&|"
                        and isinstance(operand, Number)
                        and operand.text not in ("TRUE", "FALSE", "NA")
                    ):
                        raise FitlineError(
                            f"In {spell(node)}, {operand.text} is no test. For a choice of values, "
                            "write x %in% c(4, 6)."
                        )
                    values = self._checked(
                        _ARITHMETIC[sign](*given),
                        given,
                        node,
                        _BY_ZERO if sign in ("/", "%%") else NOT_FINITE,
                    )
                return values
            case Call(function) if FUNCTIONS[function].evaluate and not is_basis(node):
                if not isinstance(values := self._call(node), pl.Series):
                    return values
        remedy = "it can only be a term of its own" if isinstance(node, Call) else "it is not one"
        if isinstance(node, Call) and FUNCTIONS[node.function].is_factor:
            remedy += ", and a column of numbers needs no as.numeric()"
        if isinstance(node, Call) and node.function == "c":
            remedy = "compare with a list as in x %in% c(1, 2)"
        raise FitlineError(f"{spell(node)} cannot be used as a number; {remedy}.")

    def operand(self, call: Call, node: Node) -> Any:
        """As the function takes it."""
        takes, bare = FUNCTIONS[call.function].takes, unwrapped(node)
        variable = self.variables[bare.name] if isinstance(bare, Name) else None
        if takes == "dates" and (variable is None or variable.kind != "date"):
            raise FitlineError(f"{spell(call)} needs a column of dates.")
        is_ordered = variable and variable.kind == "text" and variable.scale == "ordinal"
        if variable and (
            (takes == "codes" and (variable.kind != "text" or variable.order))
            or (takes == "scores" and is_ordered)
        ):
            return ordering_values(self.values(node), variable)
        return self.values(node) if takes == "anything" else self.numbers(node)

    def _call(self, call: Call) -> Any:
        function = FUNCTIONS[call.function]
        if function.evaluate is None or function.in_time or (learner_of(call) and not columns_of(call)):
            raise FitlineError(f"{spell(call)} must name a column.")
        if call.function == "ifelse":
            test, judged = self.numbers(call.operand), True if self.judged is None else self.judged
            sides = (judged & (test != 0) & (test == test), judged & (test == 0))
            given = [
                test,
                *(replace(self, judged=s).values(n) for s, n in zip(sides, call.more, strict=True)),
            ]
        else:
            given = [self.operand(call, child) for child in children(call)]
        values = function.evaluate(
            given[0] if function.operands == 1 else given, use_of(call, self.constants)
        )
        if not function.domain:
            return values
        last = self._checked(values[-1] if function.width else values, given, call, function.domain)
        return values if function.width else last

    def _is_among(self, node: Node, values: Sequence[Any]) -> Any:
        node = unwrapped(node)
        variable = self.variables[node.name] if isinstance(node, Name) else Variable(spell(node))
        return compare.is_among(self.values(node), variable, values)

    def _compare(self, left: Node, sign: str, right: Node) -> Any:
        named = [self.variables[side.name] for side in (left, right) if isinstance(side, Name)]
        if not named or named[0].kind != "text":
            a, b = (self._beside(side, named[0] if named else None) for side in (left, right))
        else:
            a, b = (
                compare.as_text(s.value) if isinstance(s, Number) else self.values(s) for s in (left, right)
            )
        if not any(isinstance(side, pl.Series | str) for side in (a, b)):
            return np.where(np.isnan(a) | np.isnan(b), np.nan, _COMPARE[sign](a, b))
        if not named or not all(isinstance(side, pl.Series | str) for side in (a, b)):
            raise FitlineError(f"{spell(left)} {sign} {spell(right)} compares text with numbers.")
        if sign not in ("==", "!="):
            a, b = (compare.ranks(side, named[0], sign) for side in (a, b))
            return np.where(np.isnan(a + b), np.nan, _COMPARE[sign](a, b))
        if len(named) == 2:
            a, b = (compare.keys(side, named[0]) for side in (a, b))
            return _COMPARE[sign](a, b).cast(pl.Float64).to_numpy()
        column, level = (b, a) if isinstance(a, str) else (a, b)
        return np.where(
            missing(column), np.nan, compare.is_among(column, named[0], [level]) == (sign == "==")
        )

    def _beside(self, node: Node, variable: Variable | None) -> Any:
        """A label or a date is the number that it stands for in the column that it is compared with."""
        if variable is not None and not columns_of(node):
            return np.float64(
                compare.code_of(node.value if isinstance(node, Text) else _number(node), variable)
            )
        return self.values(node)

    def _checked(self, values: Any, operands: Sequence[Any], node: Node, remedy: str) -> Any:
        """A gap that was given is passed on."""
        if not self.marks and (not self.strict or np.isfinite(values).all()):
            return values
        faulty = ~np.isfinite(sum(operands, values) if self.marks else values)
        faulty &= True if self.judged is None else self.judged
        for operand in operands:
            faulty = faulty & ~np.isnan(operand)
        if self.marks or not faulty.any():
            return np.where(faulty, np.inf, values)
        if not (names := columns_of(node)):
            raise FitlineError(f"{spell(node)} is not a finite number.")
        index = int(np.argmax(faulty))
        shown = {name: self.columns[name][index] for name in names}
        where = listing(
            f"{quoted(name)} is {'missing' if v is None or v != v else compare.as_text(v)}"
            for name, v in shown.items()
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
