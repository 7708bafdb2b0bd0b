"""The functions of the expression language: one row for each, with all that is known of it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fitline.formula import learners
from fitline.formula.learners import Learner, Use
from fitline.formula.steps import LOG, Step, boxcox
from fitline.numerics.quadrature import Recurrence

NEEDED = object()  # in place of a setting's default
NOT_FINITE = "The result is too large, or not a real number."


@dataclass(frozen=True)
class Function:
    evaluate: Callable[[Any, Use], Any] | None  # None where it only marks a term
    settings: Mapping[str, Any] = field(default_factory=dict)  # in order, with their defaults
    domain: str = NOT_FINITE  # what to say of a value outside it
    steps: Callable[[Use], list[Step]] = lambda use: []  # they give its inverse and its derivative
    learner: Callable[[Use], Learner | None] = lambda use: None  # of the constants that it takes from data
    width: Callable[[Use], int] | None = None  # where it gives a list of columns
    is_factor: bool = False


def _plain(ufunc: Callable[[Any], Any], *steps: Step, domain: str = NOT_FINITE) -> Function:
    return Function(lambda x, use: ufunc(x), domain=domain, steps=lambda use: [*steps])


def _affine(constants: Callable[[Use], Any], learner: Callable[[Use], Any], **settings: Any) -> Function:
    """(x - origin) / divisor, for the (origin, divisor) that `constants` gives."""

    def steps(use: Use) -> list[Step]:
        origin, divisor = constants(use)
        return [Step("affine", 1.0, -origin), Step("affine", 1 / divisor)]

    return Function(
        lambda x, use: (x - constants(use)[0]) / constants(use)[1], settings, steps=steps, learner=learner
    )


def _log_steps(base: float) -> list[Step]:
    if base == math.e:
        return [LOG]
    return [LOG, Step("affine", 1 / math.log(base))] if 0 < base != 1 else []


def _polynomials(x: Any, use: Use) -> list[Any]:
    if use["raw"]:
        return [x**k for k in range(1, learners.degree(use) + 1)]
    origin, total, *steps = use.learnt
    return Recurrence(total, *np.reshape(steps, (2, -1))).values(x - origin)


_LOGARITHM = "A logarithm needs values above 0: leave such rows out, or shift, as in log(x + 1)."
FUNCTIONS = {
    "I": _plain(np.positive),
    "log": Function(
        lambda x, use: np.log(x) if use["base"] == math.e else np.log(x) / np.log(use["base"]),
        {"base": math.e},
        _LOGARITHM,
        lambda use: _log_steps(use["base"]),
    ),
    "log2": _plain(np.log2, *_log_steps(2), domain=_LOGARITHM),
    "log10": _plain(np.log10, *_log_steps(10), domain=_LOGARITHM),
    "log1p": _plain(np.log1p, Step("affine", 1.0, 1.0), LOG, domain=_LOGARITHM),
    "exp": _plain(np.exp, Step("exp")),
    "sqrt": _plain(np.sqrt, Step("power", 0.5), domain="A square root needs values of 0 or more."),
    "abs": _plain(np.abs),
    "boxcox": Function(
        lambda x, use: boxcox(x, use["lambda"]),
        {"lambda": NEEDED},
        "Box-Cox needs values above 0.",
        lambda use: [Step("boxcox", use["lambda"])],
    ),
    "center": _affine(lambda use: use.learnt, lambda use: learners.CENTRE),
    "scale": _affine(lambda use: use.learnt, lambda use: learners.SCALE, center=True, scale=True),
    "reverse": _affine(
        lambda use: ((use.learnt or [use["max"]])[0] + 1, -1.0),
        lambda use: learners.GREATEST if use["max"] is None else None,
        max=None,
    ),
    "poly": Function(
        _polynomials,
        {"degree": NEEDED, "raw": False},
        learner=lambda use: None if use["raw"] else learners.POLYNOMIALS,
        width=learners.degree,
    ),
    "factor": Function(None, is_factor=True),
    "as.factor": Function(None, is_factor=True),
    "relevel": Function(None, {"ref": NEEDED}, is_factor=True),
    "offset": Function(None),
}
