"""The functions of the expression language: one row for each, with all that is known of it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fitline.data.variable import Variable
from fitline.formula import cut, learners, rowwise
from fitline.formula.learners import Learner, Use
from fitline.formula.steps import LOG, Step, boxcox, logit
from fitline.numerics.quadrature import Recurrence
from fitline.numerics.splines import b_splines, natural_splines

NEEDED = object()  # in place of a setting's default
LISTS = ("knots", "Boundary.knots", "breaks", "labels")  # the settings that take c(...)
NOT_FINITE = "The result is too large, or not a real number."


@dataclass(frozen=True)
class Function:
    evaluate: Callable[[Any, Use], Any] | None  # of its operand, or a list of several; None if it only marks
    settings: Mapping[str, Any] = field(default_factory=dict)  # in order, with their defaults
    domain: str | None = NOT_FINITE  # what to say of a value outside it; None if a gap is a proper result
    steps: Callable[[Use], list[Step]] = lambda use: []  # they give its inverse and its derivative
    learner: Callable[[Use], Learner | None] = lambda use: None  # of the constants that it takes from data
    width: Callable[[Use], int] | None = None  # where it gives a list of columns
    operands: int | None = 1  # None for any number
    takes: Literal["numbers", "scores", "codes", "dates", "anything"] = "numbers"
    variable: Callable[[Use, list[Variable]], Variable] = lambda use, operands: Variable("")  # that it makes
    has_own_gaps: Callable[[Use], bool] = lambda use: False  # they are not just those of its operands
    usage: str = ""  # added to a complaint about its arguments
    gives_text: bool = False  # or may
    is_factor: bool = False
    is_spline: bool = False
    is_analytic: bool = False  # it takes complex numbers, by which it can be differentiated
    in_time: bool = False  # it is given the operand and the operand's earlier values


def _plain(ufunc: Callable[[Any], Any], *steps: Step, domain: str = NOT_FINITE) -> Function:
    return Function(lambda x, use: ufunc(x), domain=domain, steps=lambda use: [*steps], is_analytic=True)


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


def _summary(learner: Learner) -> Function:
    """One number for the whole column, whose gaps are always skipped."""
    return Function(
        lambda x, use: np.full(np.shape(x), use.learnt[0]),
        {"na.rm": True},
        learner=lambda use: learner,
        usage=". Within each row, use row_mean(a, b), pmin(a, b) or pmax(a, b)",
    )


def _spline(evaluate: Callable[[Any, Use], Any], **degree: int) -> Function:
    settings = {"df": None, "knots": None, **degree, "intercept": False, "Boundary.knots": None}
    return Function(
        evaluate, settings, learner=lambda use: learners.KNOTS, width=learners.spline_width, is_spline=True
    )


def _with_gaps(evaluate: Callable[[Any, Use], Any], settings: Any = None, **more: Any) -> Function:
    return Function(evaluate, settings or {}, None, has_own_gaps=lambda use: True, **more)


def _extreme(*ufuncs: Any) -> Function:
    evaluate = partial(rowwise.extreme, *ufuncs)
    return Function(
        evaluate, {"na.rm": False}, None, operands=None, has_own_gaps=lambda use: bool(use["na.rm"])
    )


_FACTOR = Function(
    None,
    variable=lambda use, v: v[0] if v[0].categorical else replace(v[0], scale="nominal", declared=True),
    usage=". To order its levels, pass levels= to fitline.read; to name them, use ifelse() or cut()",
    is_factor=True,
)
_LOGARITHM = "A logarithm needs values above 0: leave such rows out, or shift, as in log(x + 1)."
FUNCTIONS = {
    "I": _plain(np.positive),
    "log": Function(
        lambda x, use: np.log(x) if use["base"] == math.e else np.log(x) / np.log(use["base"]),
        {"base": math.e},
        _LOGARITHM,
        lambda use: _log_steps(use["base"]),
        is_analytic=True,
    ),
    "log2": _plain(np.log2, *_log_steps(2), domain=_LOGARITHM),
    "log10": _plain(np.log10, *_log_steps(10), domain=_LOGARITHM),
    "log1p": _plain(np.log1p, Step("affine", 1.0, 1.0), LOG, domain=_LOGARITHM),
    "exp": _plain(np.exp, Step("exp")),
    "sqrt": _plain(np.sqrt, Step("power", 0.5), domain="A square root needs values of 0 or more."),
    "abs": _plain(lambda x: x * np.sign(np.real(x))),
    "sin": _plain(np.sin),
    "cos": _plain(np.cos),
    "asinh": _plain(np.arcsinh, Step("asinh")),
    "logit": _plain(logit, Step("logit"), domain="A logit needs shares above 0 and below 1."),
    "floor": Function(lambda x, use: np.floor(x)),
    "ceiling": Function(lambda x, use: np.ceil(x)),
    "round": Function(rowwise.rounded, {"digits": 0}),
    "boxcox": Function(
        lambda x, use: boxcox(x, use["lambda"]),
        {"lambda": NEEDED},
        "Box-Cox needs values above 0.",
        lambda use: [Step("boxcox", use["lambda"])],
    ),
    "center": _affine(lambda use: use.learnt, lambda use: learners.CENTRE),
    "scale": _affine(lambda use: use.learnt, lambda use: learners.SCALE, center=True, scale=True),
    "standardize": _affine(
        lambda use: use.learnt, lambda use: learners.STANDARDISE, center=True, rescale=True, ddof=0
    ),
    "mean": _summary(learners.CENTRE),
    "sd": _summary(learners.DEVIATION),
    "median": _summary(learners.MEDIAN),
    "min": _summary(learners.LEAST),
    "max": _summary(learners.GREATEST),
    "reverse": _affine(
        lambda use: ((use.learnt or [use["max"]])[0] + 1, -1.0),
        lambda use: learners.TOP_OF_SCALE if use["max"] is None else None,
        max=None,
    ),
    "poly": Function(
        _polynomials,
        {"degree": NEEDED, "raw": False},
        learner=lambda use: None if use["raw"] else learners.POLYNOMIALS,
        width=learners.degree,
    ),
    "ns": _spline(lambda x, use: natural_splines(x, use.learnt, use["intercept"])),
    "bs": _spline(lambda x, use: b_splines(x, use.learnt, int(use["degree"]), use["intercept"]), degree=3),
    "cut": _with_gaps(
        cut.intervals,
        {"breaks": NEEDED, "labels": None, "include.lowest": False, "right": True, "dig.lab": 3},
        learner=cut.learner,
        variable=cut.variable,
        gives_text=True,
    ),
    "ifelse": _with_gaps(
        rowwise.choose,
        operands=3,
        takes="anything",
        gives_text=True,
        variable=lambda use, v: rowwise.shared_variable(v[1:]),
    ),
    "is.na": _with_gaps(rowwise.is_missing, takes="anything", variable=lambda use, v: rowwise.LOGICAL),
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "row_mean": _with_gaps(partial(rowwise.score, True), {"min": None}, operands=None, takes="scores"),
    "row_sum": _with_gaps(partial(rowwise.score, False), {"min": None}, operands=None, takes="scores"),
    "cbind": _with_gaps(rowwise.share_of_yes, operands=2),
    "year": Function(lambda x, use: 1970 + rowwise.months_since_1970(x) // 12, takes="dates"),
    "month": Function(lambda x, use: 1 + rowwise.months_since_1970(x) % 12, takes="dates"),
    "cycle": Function(rowwise.season_of, {"frequency": NEEDED}),
    "lag": _with_gaps(
        lambda x, use: x[1], {"k": 1}, takes="anything", variable=lambda use, v: v[0], in_time=True
    ),
    "diff": _with_gaps(lambda x, use: x[0] - x[1], {"lag": 1}, in_time=True),
    "as.numeric": Function(lambda x, use: x, takes="codes"),
    "factor": _FACTOR,
    "as.factor": _FACTOR,
    "c": Function(None, operands=None),
    "relevel": Function(None, {"ref": NEEDED}, is_factor=True),
    "offset": Function(None),
}
