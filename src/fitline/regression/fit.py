"""A fitted model: frozen, and holding nothing as long as the data."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.data.variable import DOUBLE_ROUNDING
from fitline.errors import FitlineError
from fitline.formula.design import Design
from fitline.numerics.arrays import ROUNDOFF, Floats, Mask, power_of_two_above
from fitline.numerics.basis import Basis
from fitline.numerics.distributions import f_upper, ratio, t_critical, t_two_sided
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.rows import Rows
from fitline.numerics.solve import Solution
from fitline.regression.spec import Spec
from fitline.regression.spread import Spread
from fitline.regression.tally import Tally
from fitline.results.blocks import Record


@dataclass(frozen=True)
class Errors:
    """The estimates' covariance is root meat root'; without a meat, variance times root root'."""

    variance: float  # of an error at weight 1, in working units
    df: int
    meat: Floats | None = None
    clusters: int | None = None
    lags: int | None = None


@dataclass(frozen=True)
class Fit:
    spec: Spec
    design: Design
    tally: Tally
    gram: Floats  # of the working columns of [X y]
    solution: Solution
    errors: Errors
    branches: tuple[bool, ...] | None  # of the response's transformation; None if it cannot be undone
    most_leverage: float = math.inf  # at weight 1; beyond it a new row is outside the cloud
    residual_shape: Quadrature | None = None  # of the standardised residuals, for smearing
    spread: Spread | None = None
    downweighted: tuple[int, ...] = ()  # rows that a robust fit gave little weight
    notes: tuple[str, ...] = ()

    @property
    def n(self) -> int:
        return self.tally.n

    @property
    def rank(self) -> int:
        return len(self.solution.effects)

    @property
    def df_residual(self) -> int:
        return self.n - self.rank

    @property
    def df_model(self) -> int:
        return self.rank - self.design.formula.intercept

    @property
    def y_unit(self) -> float:
        return float(self.design.unit[-1])

    @property
    def sigma(self) -> float:
        return math.sqrt(self.errors.variance) * self.y_unit

    @property
    def is_robust(self) -> bool:
        return self.spec.method == "robust"

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.solution.root, np.sqrt(self.gram.diagonal()[:-1]))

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
        return self.mss + self.solution.rss <= self.rounding_floor

    @property
    def perfect(self) -> bool:
        return self.solution.rss <= self.rounding_floor or not self.errors.variance > 0

    @property
    def r_squared(self) -> float:
        return (
            math.nan
            if self.constant_response or self.is_robust
            else self.mss / (self.mss + self.solution.rss)
        )

    @property
    def log_likelihood(self) -> float:
        if not self.solution.rss or self.is_robust:
            return math.nan
        log_variance = math.log(self.solution.rss / self.n) + 2 * math.log(self.y_unit)
        return 0.5 * (self.tally.log_weights - self.n * (math.log(2 * math.pi) + 1 + log_variance))

    def in_y_squared(self, squares: float) -> float:
        return squares * self.y_unit * self.y_unit

    def require_least_squares(self, what: str) -> None:
        if self.is_robust:
            raise FitlineError(
                f"{what} belongs to least squares, and does not apply to a robust fit. "
                'Refit with method="ols".'
            )

    def require_residuals(self, what: str) -> None:
        if self.perfect:
            cause = "there are as many coefficients as rows" if not self.df_residual else "the fit is perfect"
            raise FitlineError(f"{what} is undefined, because {cause}.")

    def line(self, rows: Rows) -> Floats:
        """Fitted values in the response's units, without any offset."""
        return np.asarray((rows.dot(self.solution.beta) + self.design.centre[-1]) * self.y_unit)

    def standard_errors(self, directions: Floats) -> Floats:
        """In working units, for combinations L of the coefficients given as L root, (k, r)."""
        lengths = np.einsum("kr,kr->k", directions, directions)
        classical: Floats = lengths * self.errors.variance
        if self.errors.meat is None:
            return np.sqrt(classical)
        variances = np.einsum("kr,kr->k", directions @ self.errors.meat, directions)
        # As for a dummy that is also the cluster: the sandwich has nothing to measure there.
        return np.sqrt(np.where(variances >= 1e-13 * classical, variances, np.nan))

    def estimable(self, combinations: Floats) -> Mask:
        """For rows L (k, p) over the working columns."""
        null, norms = self.solution.null, np.where(self.basis.norms > 0, self.basis.norms, 1.0)
        slack = 1e-7 * np.abs(combinations) @ np.abs(null)
        slack += max(1e-10, 10 * self.design.rounding.max()) * np.outer(
            np.abs(combinations / norms).max(axis=1), np.abs(null.T * norms).max(axis=1)
        )
        return np.asarray((np.abs(combinations @ null) <= slack).all(axis=1))

    def to_working(self, combinations: Floats) -> Floats:
        """Rows L (k, p) over the user's coefficients, as rows over the working ones."""
        scaled = combinations / self.design.unit[:-1]
        return scaled - np.outer(scaled[:, 0], self.design.centre[:-1])

    def combine(self, combinations: Floats) -> tuple[Floats, Floats]:
        """Estimates and standard errors of working rows L (k, p), in the response's units."""
        sizes = power_of_two_above(np.abs(combinations).max(axis=1))  # so that their squares stay in range
        combinations = combinations / sizes[:, None]
        estimates = combinations @ self.solution.beta + combinations[:, 0] * self.design.centre[-1]
        units = np.where(self.estimable(combinations), self.y_unit * sizes, np.nan)
        return estimates * units, self.standard_errors(combinations @ self.solution.root) * units

    def inference(self, estimates: Floats, errors: Floats) -> list[Record]:
        """Each estimate with its t test and interval."""
        statistics = np.divide(estimates, errors, out=np.full(len(errors), np.nan), where=errors > 0)
        half = t_critical(self.spec.level, self.errors.df) * errors
        columns = (
            estimates,
            errors,
            statistics,
            t_two_sided(statistics, self.errors.df),
            estimates - half,
            estimates + half,
        )
        keys = "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"
        return [dict(zip(keys, row, strict=True)) for row in np.array(columns).T.tolist()]

    @cached_property
    def uncentred(self) -> Floats:
        """[root beta] (p, r + 1) for the user's columns, in working units."""
        both = np.column_stack([self.solution.root, self.solution.beta])
        both[0] = self.solution.first_row
        return both

    @cached_property
    def coefficients(self) -> list[Record]:
        estimates = self.uncentred[:, -1].copy()
        # What is left of a true zero after cancellation at 32 digits.
        estimates[np.abs(estimates) * self.basis.norms < 1e-27 * math.sqrt(self.gram[-1, -1])] = 0.0
        units = np.where(self.solution.kept, self.y_unit / self.design.unit[:-1], np.nan)
        rows = self.inference(estimates * units, self.standard_errors(self.uncentred[:, :-1]) * units)
        return [{"term": name, **row} for name, row in zip(self.design.names, rows, strict=True)]

    def wald(self, effects: Floats, directions: Floats | None = None) -> float:
        """The chi-square of effects along orthonormal `directions` (r, k), by default the last k."""
        if self.errors.meat is None or not len(effects):
            return ratio(float(effects @ effects), self.errors.variance)
        meat, k = self.errors.meat, len(effects)
        covariance = meat[-k:, -k:] if directions is None else directions.T @ meat @ directions
        if not np.isfinite(covariance).all():
            return math.nan
        values, vectors = np.linalg.eigh(covariance)
        if values[0] <= 1e-11 * max(values[-1], self.errors.variance):
            return math.nan  # more restrictions than the clusters can support
        return float(((vectors.T @ effects) ** 2 / values).sum())

    def f_test(self, chi_square: float, df: int) -> dict[str, Any]:
        statistic = ratio(chi_square, df)
        return {"statistic": statistic, "p_value": f_upper(statistic, df, self.errors.df)}

    @cached_property
    def statistics(self) -> Record:
        rss, likelihood, parameters = self.solution.rss, self.log_likelihood, self.rank + 1
        undefined = self.constant_response or self.is_robust
        overall = self.f_test(
            math.nan if undefined else self.wald(self.solution.effects[self.design.formula.intercept :]),
            self.df_model,
        )
        sums = {"ss_model": self.mss, "ss_residual": rss, "ss_total": self.mss + rss}
        unexplained = math.nan if undefined else rss / (self.mss + rss)
        return {
            "sigma": self.sigma,
            "r_squared": self.r_squared,
            "adj_r_squared": 1 - unexplained * ratio(self.df_model + self.df_residual, self.df_residual),
            "f_statistic": overall["statistic"],
            "f_p_value": overall["p_value"],
            "df_model": self.df_model,
            "df_residual": self.df_residual,
            **{key: math.nan if self.is_robust else self.in_y_squared(value) for key, value in sums.items()},
            "log_likelihood": likelihood,
            "aic": 2 * parameters - 2 * likelihood,
            "bic": math.log(self.n) * parameters - 2 * likelihood,
        }

    def describe_errors(self) -> str:
        spec, errors = self.spec, self.errors
        if self.is_robust:
            return "asymptotic errors of the MM-estimator"
        if spec.se == "cluster":
            return f"clustered by {spec.cluster} ({errors.clusters:,} clusters, {errors.df:,} df)"
        if spec.se == "hac":
            ordering = f"ordered by {spec.order}" if spec.order else "in file order"
            return f"Newey-West (HAC) with {errors.lags} lag{'s' * (errors.lags != 1)}, rows {ordering}"
        return (
            "classical" if spec.se == "classical" else f"heteroscedasticity-robust ({str(spec.se).upper()})"
        )
