"""What a flaw does to the conclusions, in numbers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fitline.data.source import Source
from fitline.diagnostics.evidence import Evidence
from fitline.errors import FitlineError, counted, listing
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import estimate
from fitline.fitting.residual_pass import with_residual_pass
from fitline.fitting.sampling import Sample
from fitline.fitting.sandwich import sandwich_of
from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.numerics.distributions import t_two_sided
from fitline.results.blocks import Record
from fitline.results.numbers import beside_error, percent

_MOST_WATCHED, _FEW_DF = 40, 5
_WORTH_A_REFIT = 1.0  # a shift, in classical standard errors


def watched_coefficients(fit: Fit) -> Ints:
    """The coefficients that conclusions rest on: the slopes, numeric ones first."""
    kept = np.flatnonzero(fit.solution.kept)
    slopes = kept[fit.design.formula.intercept :] if fit.df_model else kept
    tested = [j for j in slopes if not math.isnan(fit.coefficients[j]["std_error"])]
    slopes = np.array(tested) if tested else slopes
    return slopes[np.argsort(fit.design.indicators[slopes], kind="stable")[:_MOST_WATCHED]]


def called(fit: Fit, j: int) -> str:
    if not fit.df_model:
        return "the mean"
    return (
        "the slope"
        if fit.df_model == 1 and not fit.design.indicators[j]
        else f"the coefficient of {fit.design.names[j]}"
    )


def _significant(fit: Fit, t: Floats, df: Floats) -> np.ndarray:
    return np.asarray(t_two_sided(t, df) < 1 - fit.level)


def _standing(before: bool, after: bool) -> str:
    if before == after:
        return "stays significant" if after else "stays non-significant"
    return "becomes significant" if after else "is no longer significant"


def _degrees(fit: Fit, rows: Sequence[Record]) -> Floats:
    return np.array([row.get("df", fit.covariance.df) for row in rows], float)


def weak_tests(fit: Fit) -> str:
    """A sentence, where robust errors leave a test that finds nothing with next to no power."""
    slopes = fit.coefficients[fit.design.formula.intercept :] if fit.covariance.is_sandwich else []
    weak = (
        row["term"] for row in slopes if row["p_value"] > 1 - fit.level and row.get("df", math.inf) < _FEW_DF
    )
    if not (names := listing(weak, 3)):
        return ""
    said = f"The test of {names} has under {_FEW_DF} degrees of freedom, so it may well miss a real effect."
    if fit.spec.se == "hac" and fit.spec.lags is None and not fit.spec.panel:
        lags = max(round(0.75 * fit.n ** (1 / 3)), 1)
        said += f" Newey-West errors with {counted(lags, 'lag')} err the other way: report both."
    return said


def _refitted(fit: Fit, source: Source, **options: Any) -> Fit:
    spec = replace(
        fit.spec,
        parsed=fit.design.formula,
        missing="drop",
        intervals="wald" if fit.family else "auto",
        **options,
    )
    plain, absorber = estimate(spec, source)
    sandwich = sandwich_of(plain, source)
    return with_residual_pass(plain, sandwich, source, absorber) if sandwich else plain


def with_other_errors(evidence: Evidence, **options: Any) -> str:
    """A sentence on what the standard errors of these options would change, measured on the rows at hand."""
    fit, source = evidence.fit, evidence.sample.without_extremes().as_source()
    if fit.method.resists_outliers or fit.design.formula.random:
        return ""
    try:
        other = _refitted(fit, source, **options)
        same = fit if evidence.sample.complete else _refitted(fit, source)
    except FitlineError as obstacle:
        return f" Other errors cannot be had yet. {obstacle}"
    theirs, ours = (
        {row["term"]: row for row in own.coefficients if row["std_error"] > 0} for own in (other, same)
    )
    if not (
        watched := [
            j for j in watched_coefficients(fit) if fit.design.names[j] in theirs.keys() & ours.keys()
        ]
    ):
        return ""
    # The dummies of a factor of many levels are seldom what was asked about.
    nuisance = {j for term in fit.design.terms if term.width > 3 for j in range(term.start, term.span.stop)}
    watched = [j for j in watched if j not in nuisance] or watched
    rows = [fit.coefficients[j] for j in watched]
    ratios = np.array([theirs[row["term"]]["std_error"] / ours[row["term"]]["std_error"] for row in rows])
    t = np.array([row["statistic"] for row in rows])
    df = _degrees(other, [theirs[row["term"]] for row in rows])
    before, after = _significant(fit, t, _degrees(fit, rows)), _significant(fit, t / ratios, df)
    k = int(np.argmax(10 * (before != after) + np.maximum(np.log(ratios), -np.log(ratios) / 5).clip(max=9)))
    change = f"{percent(abs(ratios[k] - 1))} {'larger' if ratios[k] > 1 else 'smaller'}"
    standing = _standing(before[k], after[k])
    standing += ", on fewer degrees of freedom" if ratios[k] < 1 and before[k] and not after[k] else ""
    clusters = listing(other.spec.clusters)
    error = f"error clustered by {clusters}" if clusters else f"{other.spec.errors_name} error"
    return f" For {called(fit, watched[k])}, the {error} is {change}; it {standing}."


def _with_groups(part: Sample, q: Floats) -> Floats:
    """Rows of the fit's orthonormal columns, and then of those of their groups' effects."""
    if (placed := part.placement) is None:
        return q
    main = placed.effects.main
    codes = np.unique(placed.codes[main], return_inverse=True)[1]
    own = placed.own_directions(main)[:, None] * (codes[:, None] == np.arange(codes.max() + 1))[..., None]
    # Absorbed groups hold the intercept.
    shared = q * (np.arange(q.shape[1]) >= part.design.formula.absorbs)
    return np.hstack([shared, placed.directions, own.reshape(part.n, -1)])


class Deletion(NamedTuple):
    shift: float  # the greatest of any coefficient, in standard errors; infinite if a conclusion is lost
    fall: float  # in the residual SD, as a share
    words: str
    turns_a_test: bool = True


def _significant_without(sample: Sample, index: Ints, watched: Ints, guess: Mask) -> Mask:
    """Robust errors rest on the very rows that are left out, so no formula gives them."""
    fit = sample.fit
    try:
        rest = _refitted(fit, sample.take(np.delete(np.arange(sample.n), index)).as_source())
    except FitlineError:
        return guess
    p_values = {row["term"]: row["p_value"] for row in rest.coefficients}
    return np.array([p_values.get(fit.design.names[j], 1.0) < 1 - fit.level for j in watched])


def without_rows(evidence: Evidence, index: Ints) -> Deletion:
    """For these positions in the sample."""
    fit, sample, watched = evidence.fit, evidence.sample, watched_coefficients(evidence.fit)
    # A sampled row stands for others like it; one that was added for being extreme stands for itself.
    copies = np.where(sample.drawn[index], fit.n / sample.drawn.sum(), 1.0)
    root_weights = np.sqrt(sample.weights[index] * copies)
    part = sample.take(index)
    q = _with_groups(part, part.x.dot(fit.solution.root)) * root_weights[:, None]
    e = sample.residuals[index] * root_weights
    _, sizes, right = np.linalg.svd(q, full_matrices=False)
    left_over = 1 - sizes**2
    gain = np.where(left_over > 1e-8, sizes**2 / np.maximum(left_over, 1e-8), 0.0)
    push = q.T @ e
    move = push + right.T @ (gain * (right @ push))
    rss = max(fit.solution.rss - e @ e - push @ move, 0.0)
    df = max(fit.df_residual - copies.sum(), 1.0)
    fall = 0.0 if fit.family else 1 - math.sqrt(rss / df / fit.covariance.variance)

    directions, before = fit.uncentred[watched, :-1], fit.uncentred[watched, -1]
    move = move[: fit.rank]
    right = right[:, : fit.rank]
    own_df = _degrees(fit, [fit.coefficients[j] for j in watched])
    after, errors = before - directions @ move, np.nan_to_num(fit.standard_errors(directions), nan=np.inf)
    lengths = (directions**2).sum(axis=1)
    widening = np.sqrt(1 + (directions @ right.T) ** 2 @ gain / lengths) * (1 - fall)
    shifts = np.abs(after - before) / np.sqrt(lengths * fit.covariance.variance)
    with np.errstate(divide="ignore", invalid="ignore"):
        was = _significant(fit, before / errors, own_df)
        now = _significant(fit, after / (errors * widening), np.minimum(df, own_df))
    if fit.covariance.is_sandwich and sample.complete and shifts.max() > _WORTH_A_REFIT:
        now = _significant_without(sample, index, watched, now)
    k = int(np.argmax(shifts + 1000 * (was != now)))
    unit = fit.y_unit / fit.design.unit[watched[k]]
    step = 0.0 if shifts[k] < 1e-6 else abs(after[k] - before[k]) * unit
    old, new = (beside_error(value[k] * unit, step) for value in (before, after))
    verb = "rises" if after[k] > before[k] else "falls"
    words = f"{called(fit, watched[k])} {verb} from {old} to {new}"
    words = f"{called(fit, watched[k])} remains {old}" if shifts[k] < 1e-6 else words
    words += f" and {_standing(was[k], now[k])}" if math.isfinite(errors[k]) else ""
    if ((directions @ right[left_over <= 1e-8].T) ** 2).sum(axis=1).max() > 1e-6 * lengths.max():
        return Deletion(math.inf, fall, "a coefficient cannot be estimated at all")
    shift = math.inf if (was & ~now).any() else float(shifts.max())
    return Deletion(shift, fall, words, bool((was != now).any()))


def delayed_effects(fit: Fit) -> str:
    """A sentence, where a model of changes finds nothing."""
    nulls = (row["term"] for row in fit.coefficients if row["p_value"] > 1 - fit.level)
    names = listing((name for name in nulls if name.startswith("diff(")), 3)
    if not names or "lag(" in fit.spec.formula:
        return ""
    return f"{names} shows only what follows within the same row. For later effects, add terms with lag()."
