"""Some rows of the data as a model sees them, and each row's residual, leverage and influence under a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.formula.design import Design
from fitline.formula.evaluate import Evaluator
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.rows import Rows

if TYPE_CHECKING:
    from fitline.fitting.fit import Fit


@dataclass(frozen=True)
class Batch:
    design: Design
    selection: Selection
    row: Ints  # counted from 1 in the data
    strict: bool  # a value outside a function's domain is refused, and not left as NaN

    @property
    def n(self) -> int:
        return self.selection.n

    @cached_property
    def values(self) -> Evaluator:
        return self.design.evaluator(self.selection, self.strict)

    @cached_property
    def x(self) -> Rows:
        return self.design.rows(self.selection, strict=self.strict)

    @cached_property
    def offset(self) -> Any:
        return self.design.offset(self.values)

    @cached_property
    def y(self) -> Floats:
        """Less any offset, in working units."""
        y = self.values.numbers(self.design.formula.response) - self.offset
        return np.asarray(y / self.design.unit[-1] - self.design.centre[-1])

    @property
    def response(self) -> Floats:
        """On its own scale, before any transformation."""
        return np.asarray(self.values.numbers(self.design.transform.base))

    @cached_property
    def weights(self) -> Floats:
        return np.ones(self.n) if self.selection.weights is None else self.selection.weights


@dataclass(frozen=True)
class FittedBatch(Batch):
    """In closed form (Belsley, Kuh and Welsch 1980). What divides by 1 - leverage is NaN at leverage 1."""

    fit: "Fit"

    @cached_property
    def line(self) -> Floats:
        """In working units, without any offset."""
        return self.x.dot(self.fit.solution.beta)

    @cached_property
    def fitted(self) -> Floats:
        """On the model's scale."""
        return np.asarray((self.line + self.design.centre[-1]) * self.fit.y_unit + self.offset)

    @cached_property
    def residuals(self) -> Floats:
        """In working units."""
        return self.y - self.line if self.fit.solution.rss else np.zeros(self.n)

    @cached_property
    def unit_leverage(self) -> Floats:
        """If the row's weight were 1."""
        return self.fit.basis.leverage(self.x)

    @cached_property
    def leverage(self) -> Floats:
        leverage = self.weights * self.unit_leverage
        return np.where(leverage > 1 - 1e-10, 1.0, leverage)

    @cached_property
    def odds(self) -> Floats:
        """leverage / (1 - leverage)"""
        return self.leverage / np.where(
            (self.leverage < 1) & (not self.fit.perfect), 1 - self.leverage, np.nan
        )

    @cached_property
    def standardised(self) -> Floats:
        return self.residuals * np.sqrt(self.weights * (1 + self.odds) / self.fit.covariance.variance)

    @cached_property
    def cooks_distance(self) -> Floats:
        return self.standardised**2 * self.odds / self.fit.rank
