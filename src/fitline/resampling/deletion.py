"""Least squares without a fold, from sums: the fit of the others is the total less the fold's own.

Over the fit's orthonormal columns q and its residuals e, the training rows have A = sum w q q' and
s = sum w q e. Their fit moves each prediction by q' A⁻¹ s, with the leverage q' A⁻¹ q.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fitline.fitting.batch import FittedBatch
from fitline.inference.prediction import Band, Request, on_scale
from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.numerics.distributions import t_critical
from fitline.resampling.accuracy import NEW_LEVEL, NO_PREDICTION, Errors

Assign = Callable[[FittedBatch], Ints]
_SINGULAR = 1e-10


def _by_fold(folds: Ints) -> Iterator[tuple[int, Ints]]:
    order = np.argsort(folds.astype(np.min_scalar_type(folds.max())), kind="stable")
    ends = np.cumsum(sizes := np.bincount(folds))
    return ((k, order[ends[k] - sizes[k] : ends[k]]) for k in np.flatnonzero(sizes).tolist())


def fold_sums(assign: Assign, count: int, batch: FittedBatch) -> Floats:
    """(folds, r + 2, r + 2): the cross-products of [q e], and in the last corner the number of rows."""
    rank = batch.fit.rank
    rows = np.empty((batch.n, rank + 1))
    rows[:, :-1], rows[:, -1] = batch.x.dot(batch.fit.solution.root), batch.residuals
    if batch.prior_weights is not None:
        rows *= np.sqrt(batch.weights)[:, None]
    sums = np.zeros((count, rank + 2, rank + 2))
    for k, index in _by_fold(assign(batch)):
        own = rows.take(index, axis=0)
        sums[k, :-1, :-1], sums[k, -1, -1] = own.T @ own, len(index)
    return sums


@dataclass(frozen=True)
class Training:
    """For each fold, the fit that predicts it."""

    axes: Floats  # (folds, r, r) the eigenvectors of A
    inverses: Floats  # (folds, r) of its eigenvalues; 0 along what the rows do not determine
    moves: Floats  # (folds, r) A⁻¹ s, on those axes
    variance: Floats
    df: Floats

    @classmethod
    def of(cls, sums: Floats, is_forward: bool) -> "Training":
        others = np.cumsum(sums, axis=0) - sums if is_forward else sums.sum(axis=0) - sums
        sizes, axes = np.linalg.eigh(others[:, :-2, :-2])
        inverses = 1 / np.where(sizes > _SINGULAR, sizes, np.inf)
        pulls = (others[:, None, -2, :-2] @ axes)[:, 0]
        df = others[:, -1, -1] - np.count_nonzero(inverses, axis=1)
        rss = np.maximum(others[:, -2, -2] - (pulls**2 * inverses).sum(axis=1), 0.0)
        return cls(axes, inverses, pulls * inverses, rss / np.where(df > 0, df, np.nan), df)


def _errors(
    batch: FittedBatch, moves: Floats, leverage: Floats, variance: Floats, critical: Floats, is_new: Mask
) -> Errors:
    fit = replace(batch.fit, residual_shape=None)
    if fit.variance_model:  # its shape is that of all the rows
        variance = variance / fit.covariance.variance
        of_row = variance * fit.variances(batch.x) / batch.weights
        variance = variance * fit.covariance.variance
    else:
        of_row = variance / batch.weights
    centre = np.where(is_new, np.nan, batch.fitted + moves * fit.y_unit)
    half = critical * np.sqrt(of_row + variance * leverage) * fit.y_unit
    found = Errors.of(
        batch, on_scale(fit, Band(centre, half, half, leverage, False), batch.weights, Request())
    )
    new = int(is_new.sum())
    return replace(found, unscored=found.unscored - Counter({NO_PREDICTION: new}) + Counter({NEW_LEVEL: new}))


def fold_errors(assign: Assign, training: Training, first: int, batch: FittedBatch) -> Errors:
    """The folds before `first` only train."""
    if first:
        batch = batch.fit.at(batch.selection.take(kept := np.flatnonzero((folds := assign(batch)) >= first)))
        folds = folds[kept]
    else:
        folds = assign(batch)
    q = np.ascontiguousarray(batch.x.dot(batch.fit.solution.root))  # since rows are taken from it
    moves, leverage, is_new = np.empty(batch.n), np.empty(batch.n), np.zeros(batch.n, bool)
    for k, index in _by_fold(folds):
        own = q.take(index, axis=0) @ training.axes[k]
        moves[index], own = own @ training.moves[k], own * own
        leverage[index] = own @ training.inverses[k]
        if not training.inverses[k].all():
            is_new[index] = own @ (training.inverses[k] == 0) > 1e-8 * own.sum(axis=1)
    critical = t_critical(batch.fit.level, np.maximum(training.df, 1))
    return _errors(batch, moves, leverage, training.variance[folds], critical[folds], is_new)


def single_row_errors(batch: FittedBatch) -> Errors:
    """Each row is a fold, and its leverage tells all (Belsley, Kuh and Welsch 1980)."""
    fit, is_new = batch.fit, batch.leverage == 1
    odds, df = batch.leverage / np.where(is_new, 1.0, 1 - batch.leverage), max(fit.df_residual - 1, 1)
    rss = fit.solution.rss - batch.weights * batch.residuals**2 * (1 + odds)
    moves, critical = -odds * batch.residuals, t_critical(fit.level, df)
    return _errors(batch, moves, odds / batch.weights, np.maximum(rss, 0.0) / df, critical, is_new)
