"""Coefficients with their covariance: all that tests, means and tables need of any kind of model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fitline.formula.design import Design
from fitline.numerics.arrays import Floats, Mask, power_of_two_above
from fitline.numerics.basis import Basis
from fitline.numerics.cr2 import ClusterFreedom
from fitline.numerics.distributions import f_upper, ratio, t_critical, t_two_sided
from fitline.numerics.families import Family
from fitline.numerics.mixed import Satterthwaite
from fitline.numerics.rubin import Rubin
from fitline.numerics.solve import Solution, independent_factor
from fitline.results.blocks import Record
from fitline.results.notes import Note

INFERENCE_KEYS = "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"
RATIO_KEYS = "ratio", "ratio_low", "ratio_high"
DEPENDENCE = ("constant_variance", "independence")


def t_inference(estimates: Floats, errors: Floats, df: Any, level: float) -> dict[str, Floats]:
    statistics = np.divide(estimates, errors, out=np.full(errors.shape, np.nan), where=errors > 0)
    half = t_critical(level, df) * errors
    columns = estimates, errors, statistics, t_two_sided(statistics, df), estimates - half, estimates + half
    return dict(zip(INFERENCE_KEYS, columns, strict=True))


@dataclass(frozen=True)
class Covariance:
    """It is root meat root', for the solution's root; without a meat, variance times root root'."""

    variance: float  # of an error at weight 1, in working units
    df: float  # infinite where the dispersion is known
    meat: Floats | None = None
    kind: str = "classical"
    description: str = "classical"
    allows_for: tuple[str, ...] = ()  # the checks whose flaws leave it valid
    seen: Floats | None = None  # (r, m) a basis of the directions that a sandwich can measure, if not all
    # Where tests differ in their degrees of freedom: those of each coefficient, and if known, of any
    # combination.
    coefficient_df: Floats | None = None
    freedom: ClusterFreedom | Satterthwaite | Rubin | None = None
    untested: tuple[int, ...] = ()  # coefficients that mean nothing alone
    limits: Floats | None = None  # (p, 2) of the coefficients' intervals, where they come from a profile

    @property
    def t_name(self) -> str:
        return "z" if self.df == math.inf else "t"

    @property
    def f_name(self) -> str:
        return "χ²" if self.df == math.inf else "F"

    @property
    def has_own_df(self) -> bool:
        return self.coefficient_df is not None

    def unseen(self, directions: Floats) -> Floats:
        """The squared length of each row's part that the sandwich cannot measure."""
        if self.seen is None:
            return np.zeros(len(directions))
        return np.asarray(
            np.einsum("kr,kr->k", directions, directions) - ((directions @ self.seen) ** 2).sum(axis=1)
        )

    def sees(self, directions: Floats) -> Mask:
        return np.asarray(self.unseen(directions) <= 1e-9 * np.einsum("kr,kr->k", directions, directions))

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
    family: Family | None = field(default=None, kw_only=True)  # with one, all this is on its link's scale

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
        is_seen, variances = self.covariance.sees(directions), np.full(len(directions), np.nan)
        seen = directions if is_seen.all() else directions[is_seen]
        variances[is_seen] = np.einsum("kr,kr->k", seen @ self.covariance.meat, seen)
        # As for a level whose rows fit exactly: the sandwich has nothing to measure there.
        return np.sqrt(np.where(variances >= 1e-13 * classical, variances, np.nan))

    def _over_coefficients(self, directions: Floats) -> Floats:
        """The rows L over the user's coefficients, in working units, for which L root is `directions`."""
        working = directions @ self.solution.root.T @ self.gram[:-1, :-1]
        return np.asarray(working + np.outer(working[:, 0], self.design.centre[:-1]))

    def degrees_of_freedom(self, directions: Floats, quickly: bool = False) -> Any:
        """For each row of `directions` (k, r), or one number for all.

        Where only the coefficients' are known, or `quickly`, it is their harmonic mean by share of the
        variance.
        """
        covariance = self.covariance
        if covariance.coefficient_df is None:
            return covariance.df
        if covariance.freedom is not None and not quickly:
            return np.minimum(
                covariance.freedom.each(directions), covariance.df if covariance.is_sandwich else np.inf
            )
        shares = self._over_coefficients(directions) ** 2 * (self.uncentred[:, :-1] ** 2).sum(axis=1)
        with np.errstate(invalid="ignore"):
            return shares.sum(axis=1) / (
                shares @ (1 / np.nan_to_num(covariance.coefficient_df, nan=covariance.df))
            )

    def testable(self, columns: Sequence[int]) -> Floats:
        """Orthonormal directions (r, k) of everything about these slopes that can be estimated."""
        rows, null = self.solution.root[columns], self.solution.null
        if null.size and len(columns):
            norms = np.where(self.basis.norms > 0, self.basis.norms, 1.0)
            scaled = null * norms[:, None]
            left, sizes, _ = np.linalg.svd((scaled / np.abs(scaled).max(axis=0))[columns])
            free = left[:, (sizes > max(1e-8, 10 * self.design.rounding.max())).sum() :]
            rows = free.T @ (rows * norms[columns, None])
        return np.linalg.qr(rows.T)[0]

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

    def combine(self, combinations: Floats) -> tuple[Floats, Floats, Any]:
        """Estimates and standard errors of working rows L (k, p), in the response's units; and their df."""
        sizes = power_of_two_above(np.abs(combinations).max(axis=1))  # so that their squares stay in range
        combinations = combinations / sizes[:, None]
        estimates = combinations @ self.solution.beta + combinations[:, 0] * self.design.centre[-1]
        units = np.where(self.estimable(combinations), self.y_unit * sizes, np.nan)
        directions = combinations @ self.solution.root
        return (
            estimates * units,
            self.standard_errors(directions) * units,
            self.degrees_of_freedom(directions),
        )

    def inference(self, estimates: Floats, errors: Floats, df: Any) -> list[Record]:
        """Each estimate with its t test and interval."""
        columns = t_inference(estimates, errors, df, self.level)
        if self.covariance.has_own_df:
            columns["df"] = np.where(np.isnan(errors), np.nan, df)
        return [dict(zip(columns, row, strict=True)) for row in np.array([*columns.values()]).T.tolist()]

    @property
    def ratio_name(self) -> str:
        """What the exponential of a coefficient is, if it has a name."""
        if self.family is None or not self.family.has_ratios:
            return ""
        return "Odds ratio" if self.family.is_binomial else "Rate ratio" if self.family.is_count else "Ratio"

    def with_ratios(self, rows: list[Record]) -> list[Record]:
        """For differences on the scale of a log or a logit."""
        if not self.ratio_name:
            return rows
        with np.errstate(over="ignore"):
            ratios = np.exp(
                [[row[key] for key in ("estimate", "conf_low", "conf_high")] for row in rows]
            ).tolist()
        return [row | dict(zip(RATIO_KEYS, own, strict=True)) for row, own in zip(rows, ratios, strict=True)]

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
        covariance, errors = self.covariance, self.standard_errors(self.uncentred[:, :-1]) * units
        errors[list(covariance.untested)] = np.nan
        df = covariance.coefficient_df if covariance.has_own_df else covariance.df
        rows = self.inference(estimates * units, errors, df)
        if covariance.limits is not None:
            limits = covariance.limits * np.where(np.isnan(errors), np.nan, units)[:, None]
            rows = [
                row
                | {key: end for key, end in zip(("conf_low", "conf_high"), ends, strict=True) if end == end}
                for row, ends in zip(rows, limits.tolist(), strict=True)
            ]
        if isinstance(covariance.freedom, Rubin):
            shares = covariance.freedom.missing_information(self.uncentred[:, :-1]).tolist()
            rows = [row | {"missing_information": share} for row, share in zip(rows, shares, strict=True)]
        rows = self.with_ratios(rows)
        return [{"term": name, **row} for name, row in zip(self.design.names, rows, strict=True)]

    @property
    def reported(self) -> list[Record]:
        """The coefficients without the intercept, where that is only the average of absorbed effects."""
        return self.coefficients[self.design.formula.absorbs :]

    def wald(self, effects: Floats, directions: Floats | None = None) -> float:
        """The chi-square of effects along orthonormal `directions` (r, k), by default the last k."""
        if self.covariance.meat is None or not len(effects):
            return ratio(float(effects @ effects), self.covariance.variance)
        meat, k = self.covariance.meat, len(effects)
        if isinstance(self.covariance.freedom, Rubin):
            return self.covariance.freedom.chi_square(effects, self._rows(k, directions))
        covariance = meat[-k:, -k:] if directions is None else directions.T @ meat @ directions
        is_seen = self.covariance.seen is None or (
            k <= self.covariance.seen.shape[1] and self.covariance.sees(self._rows(k, directions)).all()
        )
        if (
            not is_seen
            or (k > self.covariance.df and self.covariance.allows_for == DEPENDENCE)
            or not np.isfinite(covariance).all()
        ):
            return math.nan
        size = max(covariance.diagonal().max(), self.covariance.variance) or 1.0
        kept, root = independent_factor(covariance / size, 1e-11)
        # A sandwich may not support so many restrictions.
        return float(((effects @ root) ** 2).sum() / size) if kept.all() else math.nan

    def _rows(self, count: int, directions: Floats | None) -> Floats:
        return np.eye(count, self.rank, self.rank - count) if directions is None else directions.T

    def f_test(self, chi_square: float, df: int, directions: Floats | None = None) -> Record:
        """For `directions` as in wald(). With a known dispersion it is chi-square. It has `df_residual`
        where that is the test's own."""
        statistic = ratio(chi_square, df)
        if not self.covariance.has_own_df:
            shown = statistic * df if self.covariance.df == math.inf else statistic
            return {"statistic": shown, "p_value": f_upper(statistic, df, self.covariance.df)}
        scale, below = (
            (math.nan, math.nan) if math.isnan(statistic) else self._f_reference(self._rows(df, directions))
        )
        statistic *= scale
        return {"statistic": statistic, "p_value": f_upper(statistic, df, below), "df_residual": below}

    def _f_reference(self, rows: Floats) -> tuple[float, float]:
        """A factor for the F along these orthonormal rows, and its denominator's degrees of freedom."""
        q, covariance = len(rows), self.covariance
        if isinstance(covariance.freedom, Rubin):
            return 1.0, covariance.freedom.joint_df(rows)
        if not covariance.is_sandwich:  # Fai and Cornelius (1996), on the principal axes of the coefficients
            over = self._over_coefficients(rows) * self.design.unit[:-1]
            each = self.degrees_of_freedom(np.linalg.svd(over, full_matrices=False)[0].T @ rows)
            mean = float((each / (each - 2)).sum()) if each.min() > 2 else math.nan
            return 1.0, float(each.min()) if math.isnan(mean) else 2 * mean / (mean - q)
        # Hotelling's T², since the sandwich is estimated in every direction at once.
        wishart = covariance.freedom.wishart(rows) if isinstance(covariance.freedom, ClusterFreedom) else None
        if wishart is None:
            wishart = q / float((1 / self.degrees_of_freedom(rows)).sum()) + q - 1
        below = (wishart := min(wishart, covariance.df)) - q + 1
        return (below / wishart, below) if below > 0 else (math.nan, math.nan)
