"""What a flaw does to the conclusions, in numbers."""

import math
from typing import Any, NamedTuple

import numpy as np

from fitline.diagnostics.evidence import Evidence
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.sandwich import Sandwich
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.basis import Basis
from fitline.numerics.distributions import t_two_sided
from fitline.numerics.rows import Rows
from fitline.results.numbers import beside_error, percent

_MOST_WATCHED = 40


def _watched(fit: Fit) -> Ints:
    """The coefficients that conclusions rest on: the slopes, numeric ones first."""
    kept = np.flatnonzero(fit.solution.kept)
    slopes = kept[fit.design.formula.intercept :] if fit.df_model else kept
    return slopes[np.argsort(fit.design.indicators[slopes], kind="stable")[:_MOST_WATCHED]]


def _called(fit: Fit, j: int) -> str:
    if not fit.df_model:
        return "the mean"
    return (
        "the slope"
        if fit.df_model == 1 and not fit.design.indicators[j]
        else f"the coefficient of {fit.design.names[j]}"
    )


def _significant(fit: Fit, t: Floats, df: float) -> np.ndarray:
    return np.asarray(t_two_sided(t, df) < 1 - fit.level)


def _standing(before: bool, after: bool) -> str:
    if before == after:
        return "stays significant" if after else "stays non-significant"
    return "becomes significant" if after else "is no longer significant"


def with_other_errors(evidence: Evidence, sandwich: Sandwich) -> str:
    """A sentence on what these standard errors would change, measured on the rows at hand."""
    fit, sample = evidence.fit, evidence.sample.without_extremes()
    if fit.method.resists_outliers:
        return ""
    watched, weights = _watched(fit), sample.weights
    # Each row's pull on the watched coefficients stands in for its columns.
    pull = sample.x.dot(fit.solution.root @ fit.uncentred[watched, :-1].T)
    basis, df = Basis(np.eye(len(watched)), np.ones(len(watched))), max(sample.n - fit.rank, 1)
    classical = Covariance(float(weights @ sample.residuals**2) / df, df)
    meat: Any = sandwich.meat(sample, Rows.of(pull), basis)
    other = sandwich.covariance(meat, basis, sample.n, classical)
    assert other.meat is not None
    ratios = np.sqrt(np.maximum(other.meat.diagonal(), 1e-300) / (weights @ pull**2 * classical.variance))
    t = np.array([fit.coefficients[j]["statistic"] for j in watched])
    before, after = _significant(fit, t, fit.covariance.df), _significant(fit, t / ratios, other.df)
    k = int(np.argmax(10 * (before != after) + np.abs(np.log(ratios)).clip(max=9)))
    change = f"{percent(abs(ratios[k] - 1))} {'larger' if ratios[k] > 1 else 'smaller'}"
    standing = _standing(before[k], after[k])
    return f" For {_called(fit, watched[k])}, the {sandwich.name} error is {change}; it {standing}."


class Deletion(NamedTuple):
    shift: float  # the greatest of any coefficient, in standard errors; infinite if a conclusion is lost
    fall: float  # in the residual SD, as a share
    words: str


def without_rows(evidence: Evidence, index: Ints) -> Deletion:
    """For these positions in the sample."""
    fit, sample, watched = evidence.fit, evidence.sample, _watched(evidence.fit)
    # A sampled row stands for others like it; one that was added for being extreme stands for itself.
    copies = np.where(sample.drawn[index], fit.n / sample.drawn.sum(), 1.0)
    root_weights = np.sqrt(sample.weights[index] * copies)
    q = sample.x.take(index).dot(fit.solution.root) * root_weights[:, None]
    e = sample.residuals[index] * root_weights
    _, sizes, right = np.linalg.svd(q, full_matrices=False)
    left_over = 1 - sizes**2
    gain = np.where(left_over > 1e-8, sizes**2 / np.maximum(left_over, 1e-8), 0.0)
    push = q.T @ e
    move = push + right.T @ (gain * (right @ push))
    rss = max(fit.solution.rss - e @ e - push @ move, 0.0)
    df = max(fit.df_residual - copies.sum(), 1.0)
    fall = 1 - math.sqrt(rss / df / fit.covariance.variance)

    directions, before = fit.uncentred[watched, :-1], fit.uncentred[watched, -1]
    after, errors = before - directions @ move, np.nan_to_num(fit.standard_errors(directions), nan=np.inf)
    lengths = (directions**2).sum(axis=1)
    widening = np.sqrt(1 + (directions @ right.T) ** 2 @ gain / lengths) * (1 - fall)
    shifts = np.abs(after - before) / np.sqrt(lengths * fit.covariance.variance)
    with np.errstate(divide="ignore", invalid="ignore"):
        was, now = (
            _significant(fit, before / errors, fit.covariance.df),
            _significant(fit, after / (errors * widening), min(df, fit.covariance.df)),
        )
    k = int(np.argmax(shifts + 1000 * (was != now)))
    unit = fit.y_unit / fit.design.unit[watched[k]]
    old, new = (beside_error(value[k] * unit, abs(after[k] - before[k]) * unit) for value in (before, after))
    verb = "rises" if after[k] > before[k] else "falls"
    words = f"{_called(fit, watched[k])} {verb} from {old} to {new} and {_standing(was[k], now[k])}"
    if ((directions @ right[left_over <= 1e-8].T) ** 2).sum(axis=1).max() > 1e-6 * lengths.max():
        return Deletion(math.inf, fall, "a coefficient cannot be estimated at all")
    return Deletion(math.inf if (was & ~now).any() else float(shifts.max()), fall, words)
