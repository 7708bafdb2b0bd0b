"""The coefficients' covariance, and functions of them by the delta method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.data.variable import Variable
from fitline.errors import FitlineError, quoted
from fitline.fitting.estimates import Estimates
from fitline.formula.evaluate import Evaluator
from fitline.formula.functions import FUNCTIONS
from fitline.formula.nodes import Call, Chain, Node, Unary, columns_of, walk
from fitline.formula.parser import parse_expression
from fitline.inference.hypothesis import marked
from fitline.numerics.distributions import t_critical
from fitline.results.blocks import (
    Block,
    estimate_columns,
    field,
    paragraphs,
    tabulate,
    test_columns,
)
from fitline.results.notes import Note
from fitline.results.result import Result, Square

_COMPLEX_STEP = (
    1e-30  # of a coefficient's size; f(b + ih) has h f'(b) as its imaginary part, with no cancellation
)


@dataclass(frozen=True, repr=False, eq=False)
class CoefficientCovariance(Square):
    terms: list[str]
    matrix: list[list[float]]
    notes: list[Note]

    def names(self) -> list[str]:
        return self.terms


def vcov(fit: Estimates) -> CoefficientCovariance:
    """Rows and columns are undefined where the coefficient has no standard error."""
    has_error = np.isfinite([row["std_error"] for row in fit.coefficients])
    root = fit.uncentred[:, :-1] * np.where(has_error, fit.y_unit / fit.design.unit[:-1], np.nan)[:, None]
    meat = fit.covariance.meat
    matrix = (root * fit.covariance.variance if meat is None else root @ meat) @ root.T
    shown = slice(fit.design.formula.absorbs, None)
    return CoefficientCovariance(
        fit.design.names[shown], ((matrix + matrix.T) / 2)[shown, shown].tolist(), fit.covariance.notes()
    )


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Result):
    expression: str
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float
    df: float
    level: float
    notes: list[Note]

    def blocks(self) -> Sequence[Block]:
        columns = {
            "": field("expression", str),
            **estimate_columns(self.level),
            **test_columns("z" if self.df == np.inf else "t"),
        }
        return [tabulate([vars(self)], columns), *paragraphs(self.notes)]


@dataclass(frozen=True)
class Function:
    """A smooth function of some coefficients."""

    node: Node
    places: list[int]

    @classmethod
    def of(cls, fit: Estimates, expression: str) -> "Function":
        if not isinstance(expression, str):
            raise FitlineError('Write the function of the coefficients as text, such as "a / b".')
        text, places, _ = marked(fit, expression)
        try:
            node = parse_expression(text)
        except FitlineError:
            raise FitlineError(
                f"Cannot read {quoted(expression)}. "
                'Write arithmetic in the coefficients, such as "exp(a) / b".'
            ) from None
        for part in walk(node):
            signs = (
                part.operators
                if isinstance(part, Chain)
                else (part.operator,)
                if isinstance(part, Unary)
                else ()
            )
            if not set(signs) <= set("(+-*/^") or (
                isinstance(part, Call) and not FUNCTIONS[part.function].is_analytic
            ):
                raise FitlineError(
                    f"{quoted(expression)} must be smooth: arithmetic, with such functions as log and exp."
                )
        names = columns_of(node)
        if not names or any(len(places[name]) > 1 for name in names):
            raise FitlineError(
                f"{quoted(expression)} must be a function of single coefficients, such as x or g[b]."
            )
        return cls(node, [places[name][0] for name in names])

    def __call__(self, values: Any) -> Any:
        """`values` has a row for each of its places."""
        columns = dict(zip(columns_of(self.node), values, strict=True))
        with np.errstate(all="ignore"):
            return Evaluator(columns, {name: Variable(name) for name in columns}, {}, strict=False).numbers(
                self.node
            )


def estimate(fit: Estimates, expression: str) -> Estimate:
    at = (evaluated := Function.of(fit, expression)).places
    beta = np.array([fit.coefficients[j]["estimate"] for j in at])
    steps = _COMPLEX_STEP * np.where(beta == 0, 1.0, np.abs(beta))
    value, gradient = evaluated(beta[:, None]), np.zeros((1, fit.design.width))
    np.add.at(gradient[0], at, evaluated(beta[:, None] + 1j * np.diag(steps)).imag / steps)
    if (
        not np.isfinite([*value, *gradient[0]]).all()
        or not fit.estimable(working := fit.to_working(gradient))[0]
    ):
        raise FitlineError(
            f"{quoted(expression)} is undefined at these estimates, or involves an aliased term."
        )
    [row] = fit.inference(value, *fit.combine(working)[1:])
    df = row.pop("df", fit.covariance.df)
    notes = [Note("method", "By the delta method, which is exact only for a linear function.")]
    # If the function is far from straight within a coefficient's interval, so symmetric an interval misleads.
    reach = t_critical(fit.level, df) * np.array([fit.coefficients[j]["std_error"] for j in at])
    above, below = (evaluated(beta[:, None] + side * np.diag(reach)) - value for side in (1, -1))
    if not (np.abs(above + below) <= 0.5 * np.abs(above - below).max()).all() and np.isfinite(reach).all():
        rough = (
            "The function bends sharply within the coefficients' intervals, as a ratio does when its divisor"
        )
        notes.append(Note("caution", f"{rough} could be 0. The interval and the test are then unreliable."))
    return Estimate(expression, **row, df=df, level=fit.level, notes=notes + fit.covariance.notes())
