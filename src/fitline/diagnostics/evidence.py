"""The rows that the checks look at, and refits of them that allow for the flaws found so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fitline.diagnostics.structure import Levels, LikelyGroups, filed_factors, likely_groups
from fitline.diagnostics.time_order import is_series
from fitline.diagnostics.within import refit_columns
from fitline.fitting.fit import Fit
from fitline.fitting.sampling import Sample
from fitline.formula.design import Member
from fitline.formula.evaluate import is_spline
from fitline.formula.nodes import Call, Node, columns_of, label
from fitline.numerics.arrays import Floats, Ints, Mask, centre_and_unit
from fitline.numerics.projection import PerGroup, Projection
from fitline.numerics.ranks import Coded
from fitline.numerics.rows import Rows

# A row that is set aside keeps a trace of weight, so that a level made only of such rows is still fitted.
_TRACE = 1e-7
STAIRS = 20


def standardised(values: Floats) -> Floats:
    centre, unit = centre_and_unit(values)
    values = (values if unit == 1 else values / unit) - centre
    values -= values.sum() / len(values)
    values /= math.sqrt(values @ values / len(values)) or 1.0
    return values


def skewness(values: Floats) -> float:
    z = standardised(values)
    return float(z * z @ z) / len(z)


@dataclass(frozen=True)
class Covariate:
    node: Node
    raw: Floats

    @property
    def label(self) -> str:
        """poly(x, 2) is checked through x."""
        return columns_of(self.node)[0] if Member(self.node, None).width > 1 else label(self.node)

    @cached_property
    def values(self) -> Floats:
        return standardised(self.raw)

    @cached_property
    def distinct(self) -> Floats:
        return np.unique(self.values)

    @cached_property
    def ranks(self) -> Floats:
        """From -1 to 1."""
        return Coded.of(self.values).centred_ranks() / len(self.values)

    @cached_property
    def stairs(self) -> Ints:
        """Classes of about equal size."""
        return ((self.ranks + 1) * (STAIRS / 2)).astype(np.intp)

    @cached_property
    def bend(self) -> Floats:
        """Its square, less what a line in it accounts for."""
        square = self.values**2
        return np.asarray(square - 1 - self.values * (square @ self.values / len(square)))


@dataclass(frozen=True)
class Evidence:
    sample: Sample
    response: Floats  # the fit's residuals in units of its sigma, which refit just as the response does
    x: Rows
    fitted: Floats
    covariates: Sequence[Covariate]  # one for each numeric column or set of columns
    factors: Sequence[tuple[Node, Ints]]
    per_group: PerGroup | None
    likely_groups: Sequence[LikelyGroups]
    filed_factors: Sequence[Levels]
    is_series: bool

    @classmethod
    def of(cls, sample: Sample) -> "Evidence":
        fit = sample.fit
        design, values = fit.design, sample.values
        numeric: dict[tuple[str, ...], Covariate] = {}
        for node in design.formula.appearance:
            if node not in design.levels and (key := tuple(columns_of(node))) not in numeric:
                along = node.operand if isinstance(node, Call) and is_spline(node) else node
                numeric[key] = Covariate(node, np.asarray(values.numeric_columns(along, precise=False)[0]))
        factors = [(node, design.codes(node, values)) for node in design.levels]
        response = sample.residuals / math.sqrt(fit.covariance.variance)
        fitted = standardised(sample.line + sample.offset / fit.y_unit)
        x, per_group, _ = refit_columns(sample)
        covariates = list(numeric.values())
        numbers = [covariate.raw for covariate in covariates]
        groups = likely_groups(sample, [*numbers, *(codes * 1.0 for _, codes in factors)])
        filed = filed_factors(sample)
        is_filed = bool(filed) or any(
            own.levels.values is None and own.levels.is_filed_together for own in groups
        )
        return cls(
            sample,
            response,
            x,
            fitted,
            covariates,
            factors,
            per_group,
            groups,
            filed,
            is_series(sample, numbers, is_filed),
        )

    @property
    def fit(self) -> Fit:
        return self.sample.fit

    @cached_property
    def directions(self) -> list[Floats]:
        """A column for each predictor, along which dependence would widen its error."""
        dummies = (standardised((codes == codes.max()) * 1.0) for _, codes in self.factors)
        return [*(covariate.values for covariate in self.covariates), *dummies]

    def start(self) -> "Refit":
        return Refit(self, self.x, self.sample.weights, self.sample.drawn)


@dataclass(frozen=True)
class Refit:
    """The model again, perhaps with curves added, with an uneven spread, or with rows set aside."""

    evidence: Evidence
    x: Rows
    precision: Floats
    kept: Mask
    near: Projection | None = field(default=None, repr=False, compare=False)  # of the refit that it came from

    def keeping(self, kept: Mask) -> "Refit":
        near = vars(self).get("projection", self.near)
        return self if np.array_equal(kept, self.kept) else replace(self, kept=kept, near=near)

    def adding(self, columns: Floats) -> "Refit":
        return replace(self, x=self.x.with_columns(columns))

    @cached_property
    def projection(self) -> Projection:
        return Projection(
            self.x,
            np.where(self.kept, self.precision, _TRACE * self.precision),
            self.evidence.per_group,
            self.near,
        )

    @cached_property
    def n(self) -> int:
        return int(self.kept.sum())

    @property
    def df(self) -> int:
        return self.n - self.projection.rank

    @cached_property
    def root_precision(self) -> Floats:
        return np.sqrt(self.precision)

    @cached_property
    def residuals(self) -> Floats:
        """Times the root of their precision, so that all have about one variance."""
        return self.projection.residuals(self.evidence.response) * self.root_precision

    @cached_property
    def rss(self) -> float:
        inside = self.residuals[self.kept]
        return float(inside @ inside)

    @cached_property
    def leverage(self) -> Floats:
        """For a row set aside, the variance of its prediction relative to its own."""
        return self.projection.unit_leverage * self.precision

    @cached_property
    def informative(self) -> Mask:
        """Kept rows whose residual is free to differ from 0."""
        return self.kept & (self.leverage < 0.98)

    @cached_property
    def scaled(self) -> Floats:
        """Residuals of variance 1: studentised for a kept row, and as a prediction error for the others."""
        variance = np.where(self.kept, np.maximum(1 - self.leverage, 1e-6), 1 + self.leverage)
        return self.residuals / np.sqrt(variance * max(self.rss / max(self.df, 1), 1e-300))

    @property
    def exhausted(self) -> bool:
        """Nothing is left to examine: the kept rows fit perfectly, or too few are free."""
        return self.df < 3 or self.rss < 1e-12 * self.df * float(
            self.precision.mean() / self.evidence.sample.weights.mean()
        )
