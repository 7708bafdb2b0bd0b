"""A transformed response as a chain of steps, so that it can be undone and its Jacobian counted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.formula.evaluate import Constants, affine_constants, boxcox, constant, setting
from fitline.formula.nodes import Call, Chain, Node, Unary, columns_of, unwrapped
from fitline.numerics.arrays import Floats


@dataclass(frozen=True)
class Step:
    """affine: a x + b. boxcox: with power a (log at 0). power: x^a. exp."""

    kind: str
    a: float = 0.0
    b: float = 0.0

    def forward(self, x: Any) -> Any:
        if self.kind == "affine":
            return self.a * x + self.b
        return (
            np.exp(x)
            if self.kind == "exp"
            else np.power(x, self.a)
            if self.kind == "power"
            else boxcox(x, self.a)
        )

    def log_slope(self, x: Floats) -> Any:
        if self.kind in ("affine", "exp"):
            return x if self.kind == "exp" else np.full_like(x, np.log(abs(self.a)))
        factor = np.log(abs(self.a)) if self.kind == "power" else 0.0
        return (self.a - 1) * np.log(np.abs(x)) + factor if self.a != 1 else np.zeros_like(x)

    def backward(self, z: Floats, negative: bool) -> tuple[Floats, Any]:
        """The inverse, held at the edge of its range, and where it had to be held."""
        if self.kind == "affine":
            return (z - self.b) / self.a, False
        if self.kind == "exp":
            return np.log(np.maximum(z, 0.0)), z <= 0
        if self.kind == "boxcox":
            return (
                (np.exp(np.log1p(np.maximum(self.a * z, -1.0)) / self.a), self.a * z < -1)
                if self.a
                else (np.exp(z), False)
            )
        if self.a > 0 and self.a % 2 == 1:
            return np.sign(z) * np.abs(z) ** (1 / self.a), False
        z = -z if negative and self.a % 2 else z
        return (-1 if negative else 1) * (np.maximum(z, 0.0) + 0.0) ** (1 / self.a), z < 0


@dataclass(frozen=True)
class Transform:
    base: Node  # the response's own scale
    steps: tuple[Step, ...]  # from the base outwards

    @property
    def curved(self) -> bool:
        return any(step.kind != "affine" for step in self.steps)

    def forward(self, values: Any) -> Any:
        for step in self.steps:
            values = step.forward(values)
        return values

    def log_jacobian(self, values: Floats) -> float:
        total = 0.0
        for step in self.steps:
            total += float(step.log_slope(values).sum())
            values = step.forward(values)
        return total

    def branches(self, span: Sequence[float]) -> tuple[bool, ...] | None:
        """For data in `span`, whether each step is given negative values; None if one folds them over."""
        ends, signs = np.array(span, float), []
        for step in self.steps:
            one_to_one = step.kind != "power" or (step.a > 0 and step.a % 2 == 1)
            if (not one_to_one and ends.min() < 0 < ends.max()) or (
                step.kind in ("affine", "power") and not step.a
            ):
                return None
            signs.append(bool(ends.min() < 0))
            with np.errstate(all="ignore"):
                ends = step.forward(ends)
        return tuple(signs)

    def backward(self, values: Floats, branches: Sequence[bool] | None, hold: bool = False) -> Floats:
        """Onto the base's scale. A value outside the range is NaN, or with `hold` stops at the edge."""
        for step, negative in reversed(list(zip(self.steps, branches or (), strict=True))):
            with np.errstate(all="ignore"):
                values, outside = step.backward(values, negative)
            values = values if hold else np.where(outside, np.nan, values)
        return values


def transform_of(response: Node, constants: Constants) -> Transform:
    steps: list[Step] = []
    node = unwrapped(response)
    while peeled := _peel(node, constants):
        node, steps = unwrapped(peeled[0]), peeled[1] + steps
    return Transform(node, tuple(steps))


def _peel(node: Node, constants: Constants) -> tuple[Node, list[Step]] | None:
    """The operand of the outermost operation, and that operation as steps, if it can be undone."""
    log = Step("boxcox", 0.0)
    match node:
        case Unary("-" | "+" as sign, operand):
            return operand, [Step("affine", -1.0 if sign == "-" else 1.0)]
        case Call("log" | "log2" | "log10" as function, operand):
            base = {"log2": 2.0, "log10": 10.0}.get(function) or setting(node, "base", math.e)
            return (
                (operand, [log, *([Step("affine", 1 / math.log(base))] if base != math.e else [])])
                if 0 < base != 1
                else None
            )
        case Call("scale" | "center" | "reverse", operand):
            origin, divisor = affine_constants(node, constants)
            return operand, [Step("affine", 1.0, -origin), Step("affine", 1 / divisor)]
        case Call("log1p", operand):
            return operand, [Step("affine", 1.0, 1.0), log]
        case Call("sqrt" | "exp" as function, operand):
            return operand, [Step("power", 0.5) if function == "sqrt" else Step("exp")]
        case Call("boxcox", operand):
            return operand, [Step("boxcox", setting(node, "lambda", 1.0))]
        case Chain(operands, signs) if set(signs) <= set("+-*/^"):
            left = operands[0] if len(operands) == 2 else Chain(operands[:-1], signs[:-1])
            return _peel_arithmetic(left, signs[-1], operands[-1]) if len(operands) < 20 else None
    return None


def _peel_arithmetic(left: Node, sign: str, right: Node) -> tuple[Node, list[Step]] | None:
    if not columns_of(right):
        c = constant(right)
        if sign == "^":
            return left, [Step("power", c)]
        a, b = {"+": (1.0, c), "-": (1.0, -c), "*": (c, 0.0), "/": (1 / c if c else 0.0, 0.0)}[sign]
        return left, [Step("affine", a, b)]
    if columns_of(left):
        return None
    c = constant(left)
    if sign == "^":
        return (right, [Step("affine", math.log(c)), Step("exp")]) if c > 0 else None
    a, b = {"+": (1.0, c), "-": (-1.0, c)}.get(sign, (c, 0.0))
    return right, [*([Step("power", -1.0)] if sign == "/" else []), Step("affine", a, b)]
