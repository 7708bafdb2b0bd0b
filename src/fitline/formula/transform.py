"""A transformed response as a chain of steps, so that it can be undone and its Jacobian counted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.formula.evaluate import Constants, constant, use_of
from fitline.formula.functions import FUNCTIONS
from fitline.formula.nodes import Call, Chain, Node, Unary, columns_of, unwrapped
from fitline.formula.steps import Step
from fitline.numerics.arrays import Floats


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
        for k, step in enumerate(self.steps):
            values = self.steps[k - 1].forward(values) if k else values
            total += float(step.log_slope(values).sum())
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
    match node:
        case Unary("-" | "+" as sign, operand):
            return operand, [Step("affine", -1.0 if sign == "-" else 1.0)]
        case Call(function, operand) if steps := FUNCTIONS[function].steps(use_of(node, constants)):
            return operand, steps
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
