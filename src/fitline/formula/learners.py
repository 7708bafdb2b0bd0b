"""How functions take their constants from the data: a summary that merges, and what follows from it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fitline.errors import FitlineError, quoted
from fitline.numerics.arrays import Floats
from fitline.numerics.quadrature import Quadrature
from fitline.results.numbers import exact

MOST_DEGREE = 30
Learnt = tuple[float, ...]


@dataclass(frozen=True)
class Use:
    """One call of a function. Indexing gives its settings."""

    text: str
    operand: str
    settings: Mapping[str, Any]
    learnt: Learnt = ()

    def __getitem__(self, name: str) -> Any:
        return self.settings[name]


@dataclass(frozen=True)
class Learner:
    summarise: Callable[[Floats, Floats | None, Use], Any]  # of values with their weights
    constants: Callable[[Any, Use], Learnt]
    note: Callable[[Use], str] | None = None


@dataclass(frozen=True)
class _Greatest:
    value: float

    def merge(self, other: "_Greatest") -> "_Greatest":
        return _Greatest(max(self.value, other.value))


def degree(use: Use) -> int:
    if use["degree"] not in range(1, MOST_DEGREE + 1):
        raise FitlineError(
            f"The degree in {use.text} must be a whole number from 1 to the limit of {MOST_DEGREE}."
        )
    return int(use["degree"])


def _moments(values: Floats, weights: Floats | None, use: Use) -> Quadrature:
    return Quadrature.of(values, degree(use) + 1 if "degree" in use.settings else 2, weights)


def _recurrence(moments: Quadrature, use: Use) -> Learnt:
    steps = moments.recurrence()
    if len(steps.b) < degree(use):
        raise FitlineError(f"{use.text} needs more than {degree(use)} different values. Lower the degree.")
    return (moments.origin, steps.total, *steps.a[:-1].tolist(), *steps.b.tolist())


def _origin_and_divisor(moments: Quadrature, use: Use) -> Learnt:
    """Each setting is a number, or says whether to use the data's."""
    mean, spread = moments.mean_and_spread()
    origin = mean if use["center"] is True else float(use["center"])
    deviation = math.hypot(spread, mean - origin) * math.sqrt(moments.count / max(moments.count - 1, 1))
    divisor = deviation if use["scale"] is True else 1.0 if use["scale"] is False else use["scale"]
    if not divisor:
        raise FitlineError(f"{use.text} is undefined, because {quoted(use.operand)} does not vary.")
    return origin, divisor


def _top_note(use: Use) -> str:
    return (
        f"{use.text} is {exact(use.learnt[0] + 1)} - {use.operand}, as the greatest value in the data is "
        f"{exact(use.learnt[0])}. If the scale goes higher, give its top with max=."
    )


CENTRE = Learner(_moments, lambda moments, use: (moments.mean_and_spread()[0], 1.0))
SCALE = Learner(_moments, _origin_and_divisor)
POLYNOMIALS = Learner(_moments, _recurrence)
GREATEST = Learner(
    lambda x, weights, use: _Greatest(float(x.max())), lambda top, use: (top.value,), _top_note
)
