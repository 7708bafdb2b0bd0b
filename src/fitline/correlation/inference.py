"""Tests and intervals that the coefficients share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Annotated, Any, Literal

import numpy as np

from fitline.numerics.distributions import normal_quantile, special
from fitline.options import Level
from fitline.preparing.options import CaseOptions
from fitline.results.blocks import Record

KEYS = ("x", "y", "method", "n", "estimate", "statistic", "df", "p_value", "conf_low", "conf_high",
        "r_squared", "test", "reason")  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class ReliabilityOptions(CaseOptions):
    level: Level = 0.95


@dataclass(frozen=True, kw_only=True)
class CovarianceOptions(CaseOptions):
    missing: Annotated[Literal["pairwise", "listwise"], "HOW", "how incomplete rows are left out"] = (
        "pairwise"
    )


@dataclass(frozen=True, kw_only=True)
class CorrelationOptions(CovarianceOptions):
    method: Annotated[
        Literal["auto", "pearson", "spearman", "kendall", "polychoric"], "HOW", "the coefficient"
    ] = "auto"
    given: Annotated[str | Sequence[str] | None, "COL", "columns to control for"] = None
    adjust: Annotated[
        Literal["holm", "bh", "bonferroni"] | None, "HOW", "adjust p-values for their number"
    ] = None
    alternative: Annotated[Literal["two-sided", "greater", "less"], "SIDE", "the tests' alternative"] = (
        "two-sided"
    )
    level: Level = 0.95

    def p_value(self, upper: Any, lower: Any) -> Any:
        """From the chances of a result at least as positive, and at least as negative."""
        if self.alternative == "two-sided":
            return np.minimum(1.0, 2 * np.minimum(upper, lower))
        return upper if self.alternative == "greater" else lower

    def t_test(self, r: Any, unexplained: Any, df: Any) -> tuple[Any, Any]:
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where(df > 0, r * np.sqrt(np.divide(df, unexplained)), np.nan)
        if self.alternative == "two-sided":
            return t, 2 * special().stdtr(df, -np.abs(t))
        return t, special().stdtr(df, -t if self.alternative == "greater" else t)

    def interval(self, r: Any, variance: Any, count: Any) -> tuple[Any, Any]:
        """On Fisher's z scale, where the estimate has variance / count."""
        tail = (1 - self.level) / (2 if self.alternative == "two-sided" else 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            half = np.where(count > 0, -normal_quantile(tail) * np.sqrt(np.divide(variance, count)), np.nan)
            z = np.arctanh(r)
        low, high = np.tanh(z - half), np.tanh(z + half)
        return (
            0 * low - 1 if self.alternative == "less" else low,
            0 * high + 1 if self.alternative == "greater" else high,
        )


def record(x: str, y: str, method: str, n: int, **found: Any) -> Record:
    return tested(*(dict.fromkeys(KEYS) | {"x": x, "y": y, "method": method, "n": n} | found).values())


def tested(*values: Any) -> Record:
    """A pair's row, from its values in the order of KEYS."""
    numbers = (float(v) if isinstance(v, np.ndarray | np.floating) else v for v in values)
    return dict(zip_longest(KEYS, numbers))


def undefined(x: str, y: str, method: str, n: int, constant: str) -> Record:
    reason = (
        f"{constant} is constant in the rows used" if n > 1 else "there are too few rows with both values"
    )
    return record(x, y, method, n, reason=reason)
