"""What a flaw does to the conclusions, in numbers."""

import math

import numpy as np

from fitline.diagnostics.evidence import Evidence
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.distributions import t_two_sided
from fitline.numerics.serial import LongRun, default_lags
from fitline.regression.fit import Fit
from fitline.regression.residual_pass import cluster_keys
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
    return np.asarray(t_two_sided(t, df) < 1 - fit.spec.level)


def _standing(before: bool, after: bool) -> str:
    if before == after:
        return "stays significant" if after else "stays non-significant"
    return "becomes significant" if after else "is no longer significant"


def with_other_errors(evidence: Evidence, kind: str) -> str:
    """A sentence on what hc3, hac or cluster errors would change, measured on the rows at hand."""
    fit, sample = evidence.fit, evidence.sample.without_extremes()
    if fit.is_robust:
        return ""
    watched, weights, df = _watched(fit), sample.weights, fit.df_residual
    pull = sample.x.dot(fit.solution.root @ fit.uncentred[watched, :-1].T)
    scores = pull * (weights * sample.residuals)[:, None]
    inflation = sample.n / max(sample.n - fit.rank, 1)
    if kind == "hac":
        variances = LongRun.of(scores, default_lags(sample.n)).total.diagonal() * inflation
    elif kind == "cluster" and (name := fit.spec.cluster) is not None:
        codes = np.unique(cluster_keys(sample.selection.columns[name], name), return_inverse=True)[1]
        df = int(codes.max())
        variances = (
            np.array([(np.bincount(codes, column) ** 2).sum() for column in scores.T]) * (df + 1) / max(df, 1)
        )
    else:
        variances = ((scores / np.maximum(1 - sample.leverage, 1e-3)[:, None]) ** 2).sum(axis=0)
    classical = weights @ pull**2 * float(weights @ sample.residuals**2) * inflation / sample.n
    ratios = np.sqrt(np.maximum(variances, 1e-300) / classical)
    t = np.array([fit.coefficients[j]["statistic"] for j in watched])
    before, after = _significant(fit, t, fit.errors.df), _significant(fit, t / ratios, df)
    k = int(np.argmax(10 * (before != after) + np.abs(np.log(ratios)).clip(max=9)))
    change = f"{percent(abs(ratios[k] - 1))} {'larger' if ratios[k] > 1 else 'smaller'}"
    name = {"hac": "Newey-West", "cluster": "clustered", "hc3": "robust (HC3)"}[kind]
    return (
        f" For {_called(fit, watched[k])}, the {name} error is {change}; it {_standing(before[k], after[k])}."
    )


def without_rows(evidence: Evidence, index: Ints) -> tuple[float, float, str]:
    """Without these sample rows: the greatest shift in SEs, the fall in residual SD, and words."""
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
    fall = 1 - math.sqrt(rss / df / fit.errors.variance)

    directions, before = fit.uncentred[watched, :-1], fit.uncentred[watched, -1]
    after, errors = before - directions @ move, np.nan_to_num(fit.standard_errors(directions), nan=np.inf)
    lengths = (directions**2).sum(axis=1)
    widening = np.sqrt(1 + (directions @ right.T) ** 2 @ gain / lengths) * (1 - fall)
    shifts = np.abs(after - before) / np.sqrt(lengths * fit.errors.variance)
    with np.errstate(divide="ignore", invalid="ignore"):
        was, now = (
            _significant(fit, before / errors, fit.errors.df),
            _significant(fit, after / (errors * widening), min(df, fit.errors.df)),
        )
    k = int(np.argmax(shifts + 1000 * (was != now)))
    unit = fit.y_unit / fit.design.unit[watched[k]]
    old, new = (beside_error(value[k] * unit, abs(after[k] - before[k]) * unit) for value in (before, after))
    verb = "rises" if after[k] > before[k] else "falls"
    words = f"{_called(fit, watched[k])} {verb} from {old} to {new} and {_standing(was[k], now[k])}"
    if ((directions @ right[left_over <= 1e-8].T) ** 2).sum(axis=1).max() > 1e-6 * lengths.max():
        return math.inf, fall, "a coefficient cannot be estimated at all"
    return float(shifts.max() + 1000 * (was & ~now).any()), fall, words
