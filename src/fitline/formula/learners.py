"""How functions take their constants from the data: a summary that merges, and what follows from it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.errors import FitlineError, listing, quoted
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import ratio
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.quantiles import Distribution
from fitline.results.notes import Hinted
from fitline.results.numbers import exact

MOST_DEGREE, MOST_SPLINE_DF = 30, 100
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
class Ends:
    least: float
    greatest: float

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, use: Use) -> "Ends":
        return cls(float(values.min()), float(values.max()))

    def merge(self, other: "Ends") -> "Ends":
        return Ends(min(self.least, other.least), max(self.greatest, other.greatest))


def numbers_in(use: Use, name: str) -> Learnt:
    """A setting that lists numbers."""
    given: Learnt = use[name] or ()
    if not all(isinstance(value, float) and not math.isnan(value) for value in given):
        raise FitlineError(f"{name} in {use.text} must be numbers.")
    return given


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
    return Hinted(
        f"{use.text} is {exact(use.learnt[0] + 1)} - {use.operand}, as the greatest value in the data is "
        f"{exact(use.learnt[0])}.",
        "If the scale goes higher, give its top with max=.",
    )


def _standardised(moments: Quadrature, use: Use) -> Learnt:
    mean, spread = moments.mean_and_spread()
    if use["rescale"] and (not spread or moments.count <= use["ddof"]):
        raise FitlineError(f"{use.text} is undefined, because {quoted(use.operand)} does not vary.")
    divisor = spread * math.sqrt(moments.count / (moments.count - use["ddof"])) if use["rescale"] else 1.0
    return mean if use["center"] else 0.0, divisor


def _distribution(values: Floats, weights: Floats | None, use: Use) -> Distribution:
    return Distribution.of(values)


def _columns_without_knots(use: Use) -> int:
    return (degree(use) if "degree" in use.settings else 1) + bool(use["intercept"])


def spline_width(use: Use) -> int:
    least = _columns_without_knots(use)
    if use["knots"] is not None or use["df"] is None:
        return least + len(numbers_in(use, "knots"))
    if use["df"] not in range(least, MOST_SPLINE_DF + 1):
        raise FitlineError(
            f"df in {use.text} must be a whole number from {least} to the limit of {MOST_SPLINE_DF}."
        )
    return int(use["df"])


def _knots(values: Distribution, use: Use) -> Learnt:
    """The boundaries, then the knots between them: by default at evenly spaced quantiles."""
    ends = sorted(numbers_in(use, "Boundary.knots")) or values.values[[0, -1]].tolist()
    if (
        len(ends) != 2
        or not -math.inf < ends[0] < ends[1] < math.inf
        or not values.between(*ends).counts.size
    ):
        raise FitlineError(f"{use.text} needs two different boundary knots, with values between them.")
    if use["knots"] is not None:
        inner = np.sort(numbers_in(use, "knots"))
        if len(inner) > MOST_SPLINE_DF or not ((ends[0] < inner) & (inner < ends[1])).all():
            raise FitlineError(
                f"{use.text} takes up to {MOST_SPLINE_DF} knots, "
                f"between {exact(ends[0])} and {exact(ends[1])}."
            )
        return (*ends, *inner.tolist())
    shares = np.linspace(0, 1, spline_width(use) - _columns_without_knots(use) + 2)[1:-1]
    inner = values.between(*ends).quantiles(shares)
    # Where ties put a knot on a boundary, R moves it an eighth of the way to the next.
    for end, nearest in zip(ends, (np.min, np.max), strict=True):
        if (is_there := inner == end).any():
            if is_there.all():
                raise FitlineError(
                    f"{use.text}: so many values are {exact(end)} that every knot would be. Give knots."
                )
            inner[is_there] += (nearest(inner[~is_there]) - end) / 8
    return (*ends, *inner.tolist())


def _knots_note(use: Use) -> str:
    low, high, *inner = (f"{value:.6g}" for value in use.learnt)
    return f"{use.text} has {f'knots at {listing(inner)}' if inner else 'no knots'} between {low} and {high}."


def _deviation(moments: Quadrature, use: Use) -> Learnt:
    return (moments.mean_and_spread()[1] * math.sqrt(ratio(moments.count, moments.count - 1)),)


CENTRE = Learner(_moments, lambda moments, use: (moments.mean_and_spread()[0], 1.0))
SCALE = Learner(_moments, _origin_and_divisor)
STANDARDISE = Learner(_moments, _standardised)
DEVIATION = Learner(_moments, _deviation)
POLYNOMIALS = Learner(_moments, _recurrence)
KNOTS = Learner(_distribution, _knots, _knots_note)
MEDIAN = Learner(_distribution, lambda values, use: (float(values.quantiles(0.5)),))
LEAST = Learner(Ends.of, lambda ends, use: (ends.least,))
GREATEST = Learner(Ends.of, lambda ends, use: (ends.greatest,))
TOP_OF_SCALE = replace(GREATEST, note=_top_note)
