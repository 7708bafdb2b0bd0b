"""Coefficients with their covariance: all that tests, means and tables need of any kind of model."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.formula.design import Design
from fitline.numerics.arrays import Floats, Mask, power_of_two_above
from fitline.numerics.basis import Basis
from fitline.numerics.distributions import f_upper, ratio, t_critical, t_two_sided
from fitline.numerics.solve import Solution
from fitline.results.blocks import Record
from fitline.results.notes import Note

INFERENCE_KEYS = "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"


def t_inference(estimates: Floats, errors: Floats, df: Any, level: float) -> dict[str, Floats]:
    statistics = np.divide(estimates, errors, out=np.full(errors.shape, np.nan), where=errors > 0)
    half = t_critical(level, df) * errors
    columns = estimates, errors, statistics, t_two_sided(statistics, df), estimates - half, estimates + half
    return dict(zip(INFERENCE_KEYS, columns, strict=True))


@dataclass(frozen=True)
class Covariance:
    """It is root meat root', for the solution's root; without a meat, variance times root root'."""

    variance: float  # of an error at weight 1, in working units
    df: int
    meat: Floats | None = None
    kind: str = "classical"
    description: str = "classical"
    allows_for: tuple[str, ...] = ()  # the checks whose flaws leave it valid

    @property
    def is_sandwich(self) -> bool:
        return self.meat is not None

    def notes(self, wording: str = "Standard errors: {}.") -> list[Note]:
        """Nothing needs saying of classical errors."""
        return [Note("errors", wording.format(self.description))] if self.is_sandwich else []


@dataclass(frozen=True)
class Estimates:
    design: Design
    gram: Floats  # weighted cross-products of the working columns of [X y]
    solution: Solution
    covariance: Covariance
    level: float

    @property
    def rank(self) -> int:
        return len(self.solution.effects)

    @property
    def y_unit(self) -> float:
        return float(self.design.unit[-1])

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.solution.root, np.sqrt(self.gram.diagonal()[:-1]))

    def standard_errors(self, directions: Floats) -> Floats:
        """In working units, for combinations L of the coefficients given as L root, (k, r)."""
        lengths = np.einsum("kr,kr->k", directions, directions)
        classical: Floats = lengths * self.covariance.variance
        if self.covariance.meat is None:
            return np.sqrt(classical)
        variances = np.einsum("kr,kr->k", directions @ self.covariance.meat, directions)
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
        columns = t_inference(estimates, errors, self.covariance.df, self.level)
        return [dict(zip(columns, row, strict=True)) for row in np.array([*columns.values()]).T.tolist()]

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
        if self.covariance.meat is None or not len(effects):
            return ratio(float(effects @ effects), self.covariance.variance)
        meat, k = self.covariance.meat, len(effects)
        covariance = meat[-k:, -k:] if directions is None else directions.T @ meat @ directions
        if not np.isfinite(covariance).all():
            return math.nan
        values, vectors = np.linalg.eigh(covariance)
        if values[0] <= 1e-11 * max(values[-1], self.covariance.variance):
            return math.nan  # more restrictions than the clusters can support
        return float(((vectors.T @ effects) ** 2 / values).sum())

    def f_test(self, chi_square: float, df: int) -> Record:
        statistic = ratio(chi_square, df)
        return {"statistic": statistic, "p_value": f_upper(statistic, df, self.covariance.df)}
