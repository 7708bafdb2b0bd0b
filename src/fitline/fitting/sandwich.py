"""Covariances that allow for an uneven spread, clusters or serial correlation.

Each is root meat root'. Its meat sums the rows' scores, weight × residual × x root, in its own way and merges
over chunks. The fit and the checks both come here.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.levels import level_key
from fitline.data.options import option
from fitline.data.store import Column
from fitline.errors import FitlineError, counted, quoted
from fitline.fitting.batch import FittedBatch
from fitline.fitting.estimates import Covariance
from fitline.fitting.options import Spec
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.basis import Basis
from fitline.numerics.rows import Rows
from fitline.numerics.serial import LongRun, default_lags

_FEW_CLUSTERS = 30
_DEPENDENCE = ("constant_variance", "independence")


def has_no_residual(batch: FittedBatch) -> Mask:
    return batch.leverage > 1 - 1e-9


@dataclass(frozen=True)
class _Products:
    total: Floats

    def merge(self, other: "_Products") -> "_Products":
        return _Products(self.total + other.total)


@dataclass(frozen=True)
class Heteroscedastic:
    """White's (1980), and MacKinnon and White's (1985)."""

    kind: str
    needs_order = False

    @property
    def name(self) -> str:
        return f"robust ({self.kind.upper()})"

    @property
    def leverage_power(self) -> int:
        return {"hc2": 1, "hc3": 2}.get(self.kind, 0)

    def meat(self, batch: FittedBatch, x: Rows, basis: Basis) -> _Products:
        squares = (batch.weights * batch.residuals) ** 2
        if self.leverage_power:
            pooled = batch.weights * batch.fit.covariance.variance
            squares = np.where(
                has_no_residual(batch), pooled, squares * (1 + batch.odds) ** self.leverage_power
            )
        return _Products(basis.weighted_products(x, squares))

    def covariance(self, meat: _Products, basis: Basis, n: int, classical: Covariance) -> Covariance:
        total = meat.total * (_inflation(n, classical) if self.kind == "hc1" else 1.0)
        words = f"heteroscedasticity-{self.name}"
        return Covariance(classical.variance, classical.df, total, self.kind, words, ("constant_variance",))


@dataclass(frozen=True)
class NeweyWest:
    lags: int
    order: str | None
    name, leverage_power, needs_order = "Newey-West", 0, True

    def meat(self, batch: FittedBatch, x: Rows, basis: Basis) -> LongRun:
        scores = batch.weights * batch.residuals
        runs = (LongRun.of(x.take(b).dot(basis.root) * scores[b, None], self.lags) for b in x.blocks())
        return reduce(LongRun.merge, runs)

    def covariance(self, meat: LongRun, basis: Basis, n: int, classical: Covariance) -> Covariance:
        total = meat.total * _inflation(n, classical)
        return Covariance(classical.variance, classical.df, total, "hac", self.description(), _DEPENDENCE)

    def description(self) -> str:
        ordering = f"ordered by {self.order}" if self.order else "in file order"
        return f"Newey-West (HAC) with {counted(self.lags, 'lag')}, rows {ordering}"


@dataclass(frozen=True)
class _ClusterSums:
    column: str
    keys: np.ndarray
    scores: Any  # a sparse (clusters, p) matrix, since a cluster meets few of a large factor's levels
    spellings: dict[str, str]  # each name by its key as a level

    def merge(self, other: "_ClusterSums") -> "_ClusterSums":
        from scipy import sparse

        keys, index = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        joined = sparse.csr_array((np.ones(len(index)), (index, np.arange(len(index)))))
        scores = joined @ sparse.vstack([self.scores, other.scores], format="csr")
        spellings = _unambiguous(self.column, [*self.spellings.items(), *other.spellings.items()])
        return _ClusterSums(self.column, keys, scores, spellings)


@dataclass(frozen=True)
class Clustered:
    """Liang and Zeger's (1986), scaled as in Stata."""

    column: str
    name, leverage_power, needs_order = "clustered", 0, False

    def meat(self, batch: FittedBatch, x: Rows, basis: Basis) -> _ClusterSums:
        column, declared = batch.selection.columns[self.column], batch.design.variables[self.column].declared
        keys, codes = np.unique(cluster_keys(column, self.column), return_inverse=True)
        names = column.unique(maintain_order=True) if isinstance(column, pl.Series) and not declared else ()
        spellings = _unambiguous(self.column, [(level_key(name), name) for name in names])
        return _ClusterSums(
            self.column, keys, x.group_sums(codes, len(keys), batch.weights * batch.residuals), spellings
        )

    def covariance(self, meat: _ClusterSums, basis: Basis, n: int, classical: Covariance) -> Covariance:
        count, step = len(meat.keys), max(1, (1 << 22) // len(basis.root))
        if count < 2:
            raise FitlineError(
                f"Clustered standard errors need at least two clusters, but {quoted(self.column)} has one."
            )
        blocks = (meat.scores[start : start + step] @ basis.root for start in range(0, count, step))
        scale = count / (count - 1) * _inflation(n, classical) * (n - 1) / n
        total = np.asarray(sum(np.dot(block.T, block) for block in blocks)) * scale
        return Covariance(
            classical.variance, count - 1, total, "cluster", self.description(count), _DEPENDENCE
        )

    def description(self, count: int) -> str:
        return f"clustered by {self.column} ({count:,} clusters, {count - 1:,} df)"


Sandwich = Heteroscedastic | NeweyWest | Clustered


def sandwich_of(spec: Spec, n: int) -> Sandwich | None:
    """For a fit of n rows; None for classical errors."""
    match spec.se:
        case "cluster":
            return Clustered(str(spec.cluster))
        case "hac":
            if spec.lags is not None and spec.lags >= n:
                raise FitlineError(f"lags must be fewer than the {n:,} rows used, not {spec.lags:,}.")
            return NeweyWest(default_lags(n) if spec.lags is None else spec.lags, spec.order)
        case "classical":
            return None
    return Heteroscedastic(str(spec.se))


def cluster_notes(covariance: Covariance, df_model: int) -> list[str]:
    notes, count = [], covariance.df + 1
    if covariance.kind == "cluster" and df_model >= count:
        notes.append("The overall F is undefined: it needs more clusters than coefficients.")
    if covariance.kind == "cluster" and count < _FEW_CLUSTERS:
        notes.append(f"With only {count} clusters, clustered standard errors tend to be too small.")
    return notes


def _inflation(n: int, classical: Covariance) -> float:
    return n / classical.df if classical.df else math.nan


def cluster_keys(column: Column, name: str) -> np.ndarray:
    if isinstance(column, pl.Series):
        return column.hash().to_numpy()
    if np.abs(column).max() >= 2**53:
        raise FitlineError(
            f"The codes in {quoted(name)} are too long to tell apart as numbers. "
            "Store them as text, and declare them nominal."
        )
    return column


def _unambiguous(column: str, spellings: list[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, name in spellings:
        if found.setdefault(key, name) != name:
            raise FitlineError(
                f"The clusters {quoted(found[key])} and {quoted(name)} of {quoted(column)} differ only in "
                "case, "
                "spacing or a full stop. If they are one, spell them alike; "
                f"if not, pass {option('scales', column + '=nominal')}."
            )
    return found
