"""A fitted model: frozen, and holding nothing as long as the data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fitline.data.chunk import Chunk
from fitline.data.variable import DOUBLE_ROUNDING
from fitline.errors import FitlineError
from fitline.fitting.batch import FittedBatch
from fitline.fitting.estimates import Estimates
from fitline.fitting.group_effects import GroupEffects
from fitline.fitting.methods import Generalised, Method
from fitline.fitting.options import Spec
from fitline.fitting.tally import Tally
from fitline.fitting.variance_model import VarianceModel
from fitline.formula.definition import Derivation
from fitline.formula.nodes import columns_of
from fitline.formula.selection import Selection
from fitline.numerics.arrays import ROUNDOFF, Floats
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.rows import Rows
from fitline.results.blocks import Record
from fitline.results.notes import Note


@dataclass(frozen=True)
class Pooling:
    """Of a fit that is pooled over imputations."""

    imputations: int
    complete_rows: int
    on_complete_rows: Mapping[str, Sequence[float]]  # each term's estimate and standard error


@dataclass(frozen=True)
class Fit(Estimates):
    """Estimates, with the rows and the method that they came from."""

    spec: Spec
    tally: Tally
    method: Method
    branches: tuple[bool, ...] | None  # of the response's transformation; None if it cannot be undone
    most_leverage: float = math.inf  # at weight 1; beyond it a new row is outside the cloud
    residual_shape: Quadrature | None = None  # of the standardised residuals, for smearing
    variance_model: VarianceModel | None = None
    notes: tuple[Note, ...] = ()
    derivation: Derivation = field(default_factory=Derivation)
    excluded: int = 0  # by where
    groups: GroupEffects | None = None
    pooling: Pooling | None = None
    chosen: str | None = None  # how the advice led to this model, for a methods section

    @property
    def n(self) -> int:
        return self.tally.n

    @property
    def parameters(self) -> int:
        """Of the mean, with any absorbed effects."""
        return self.rank + self.method.absorbed

    @property
    def is_penalised(self) -> bool:
        """By Firth's penalty, as asked or because of separation."""
        return self.spec.method == "firth" or (
            isinstance(self.method, Generalised) and bool(self.method.separation)
        )

    @property
    def variances_estimated(self) -> int:
        """Parameters of the likelihood beside those of the mean."""
        return self.family.name in ("gamma", "negative_binomial") if self.family else self.method.variances

    @property
    def df_residual(self) -> int:
        return self.n - self.parameters

    @property
    def df_model(self) -> int:
        return self.rank - self.design.formula.intercept

    @property
    def sigma(self) -> float:
        return math.sqrt(self.covariance.variance) * self.y_unit

    @cached_property
    def mss(self) -> float:
        """The model's sum of squares, in working units."""
        explained = self.solution.effects[self.design.formula.intercept :]
        return float(explained @ explained)

    @cached_property
    def rounding_floor(self) -> float:
        """A sum of squares this small is explained by the rounding of the response's last digit."""
        squares = self.gram[-1, -1] + self.design.centre[-1] ** 2 * self.gram[0, 0]
        return float(squares * (4 * ROUNDOFF * self.design.rounding[-1] / DOUBLE_ROUNDING) ** 2)

    @property
    def constant_response(self) -> bool:
        return not self.family and self.mss + self.solution.rss <= self.rounding_floor

    @property
    def perfect(self) -> bool:
        if self.family:
            return not self.covariance.variance > 1e-24
        return self.solution.rss <= self.rounding_floor or not self.covariance.variance > 0

    @cached_property
    def statistics(self) -> Record:
        found = {"sigma": self.sigma, **self.method.statistics(self)}
        if self.pooling:  # the imputed values would count as evidence
            found["log_likelihood"] = math.nan
        deviance, parameters = -2 * found["log_likelihood"], self.parameters + self.variances_estimated
        return found | {"aic": deviance + 2 * parameters, "bic": deviance + math.log(self.n) * parameters}

    @property
    def has_lagged_response(self) -> bool:
        formula = self.design.formula
        return self.derivation.looks_back(formula.predictor_columns, columns_of(formula.response))

    def at(self, selection: Selection, strict: bool = True) -> FittedBatch:
        positions = selection.positions()
        return FittedBatch(self.design, selection, positions + 1, strict, self, positions)

    def in_chunk(self, chunk: Chunk) -> FittedBatch:
        """The chunk's rows that the fit uses."""
        is_complete = self.n == self.tally.rows and not self.design.rule.fills
        selection = self.design.rule.select(chunk, trusted=chunk.columns if is_complete else ())
        positions = selection.positions()
        row, place = chunk.row_numbers(positions), positions + chunk.before.cases
        return FittedBatch(self.design, selection, row, True, self, place)

    def variances(self, x: Rows) -> Floats:
        """Of these rows' errors at weight 1, in working units."""
        return (
            self.variance_model.variance(x) if self.variance_model else np.full(x.n, self.covariance.variance)
        )

    def require_least_squares(self, what: str) -> None:
        if self.method.resists_outliers:
            raise FitlineError(
                f"{what} belongs to least squares, and does not apply to a robust fit. "
                'Refit with method="ols".'
            )

    def require_linear(self, what: str) -> None:
        if self.family:
            raise FitlineError(f"{what} belongs to linear models. For this one, use check() and advise().")

    def require_residuals(self, what: str) -> None:
        if self.perfect:
            cause = "there are as many coefficients as rows" if not self.df_residual else "the fit is perfect"
            raise FitlineError(f"{what} is undefined, because {cause}.")
