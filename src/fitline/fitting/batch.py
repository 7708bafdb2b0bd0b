"""Some rows of the data as a model sees them, and each row's residual, leverage and influence under a fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.data.cells.grouping import Grouping
from fitline.fitting.group_effects import Placement
from fitline.formula.design import Design
from fitline.formula.evaluate import Evaluator
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.families import Expected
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
    def offset(self) -> Any:
        return self.design.offset(self.values)

    @cached_property
    def y(self) -> Floats:
        """Less any offset, in working units; for a generalised model, as it is."""
        if self.design.is_generalised:
            return self.response
        y, unit = self.values.numbers(self.design.formula.response), self.design.unit[-1]
        y = y - self.offset if self.design.formula.offsets else y
        return np.asarray((y if unit == 1 else y / unit) - self.design.centre[-1])

    @property
    def response(self) -> Floats:
        """On its own scale, before any transformation."""
        return self.design.response(self.values)

    @cached_property
    def prior_weights(self) -> Floats | None:
        """The user's, times any trials."""
        weights, trials = self.selection.weights, self.design.formula.trials
        return weights if trials is None else self.trials if weights is None else self.trials * weights

    @property
    def trials(self) -> Floats:
        """Behind a share: those of cbind(), or else the weight."""
        if (trials := self.design.formula.trials) is not None:
            return np.asarray(self.values.numbers(trials))
        return np.ones(self.n) if self.selection.weights is None else self.selection.weights


@dataclass(frozen=True)
class FittedBatch(Batch):
    """In closed form (Belsley, Kuh and Welsch 1980). What divides by 1 - leverage is NaN at leverage 1."""

    fit: "Fit"
    place: Ints  # in the order of the cases; neighbours differ by 1

    def runs(self, size: int) -> Iterator["FittedBatch"]:
        """Its rows, at most so many at a time."""
        if self.n <= size:
            yield self
            return
        used = self.selection
        for span in (slice(start, start + size) for start in range(0, self.n, size)):
            columns = {name: column[span] for name, column in used.columns.items()}
            kept = used.positions()[span]
            rows = Selection(columns, len(kept), kept, None if used.weights is None else used.weights[span])
            yield FittedBatch(self.design, rows, self.row[span], self.strict, self.fit, self.place[span])

    @cached_property
    def placement(self) -> Placement | None:
        return self.fit.groups.place(self.selection, self.strict) if self.fit.groups else None

    def codes_of(self, grouping: Grouping) -> Ints:
        if self.placement is not None:
            for own, codes in zip(self.placement.effects.groupings, self.placement.codes, strict=True):
                if own.names == grouping.names:
                    return codes
        return grouping.code(self.selection.columns)

    @cached_property
    def x(self) -> Rows:
        """Less what any groups account for."""
        rows = self.design.rows(self.selection, strict=self.strict)
        return rows if self.placement is None else self.placement.within(rows)

    @property
    def xy(self) -> Rows:
        """[X y], likewise."""
        rows = self.design.rows(self.selection, response=True)
        return rows if self.placement is None else self.placement.within(rows)

    @cached_property
    def line(self) -> Floats:
        """In working units, with any groups' effects and without any offset."""
        line = self.x.dot(self.fit.solution.beta)
        return line if self.placement is None else line + self.placement.parts[:, -1]

    @cached_property
    def fitted(self) -> Floats:
        """On the model's scale."""
        return np.asarray((self.line + self.design.centre[-1]) * self.fit.y_unit + self.offset)

    @cached_property
    def expected(self) -> Expected | None:
        return self.fit.family.at(self.fitted) if self.fit.family else None

    @cached_property
    def weights(self) -> Floats:
        """With a family, these and the residuals are the working ones, of the least squares that it ends
        in."""
        prior = np.ones(self.n) if self.prior_weights is None else self.prior_weights
        return prior if self.expected is None else prior * self.expected.information

    def weighted(self, values: Floats) -> Floats:
        return values if self.prior_weights is None and not self.fit.family else values * self.weights

    @cached_property
    def residuals(self) -> Floats:
        """In working units."""
        if self.expected is not None:
            return self.expected.errors(self.response) / self.expected.slope
        return self.y - self.line if self.fit.solution.rss else np.zeros(self.n)

    @cached_property
    def line_leverage(self) -> Floats:
        """Through the coefficients alone, if the row's weight were 1."""
        return self.fit.basis.leverage(self.x)

    @cached_property
    def unit_leverage(self) -> Floats:
        """If the row's weight were 1."""
        return (
            self.line_leverage
            if self.placement is None
            else self.line_leverage + self.placement.unit_leverage
        )

    @cached_property
    def leverage(self) -> Floats:
        leverage = self.weighted(self.unit_leverage)
        if self.fit.groups and not self.fit.groups.has_exact_leverage:
            return np.minimum(leverage, 0.95)
        return np.where(is_whole, 1.0, leverage) if (is_whole := leverage > 1 - 1e-10).any() else leverage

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
        return self.standardised**2 * self.odds / self.fit.parameters
