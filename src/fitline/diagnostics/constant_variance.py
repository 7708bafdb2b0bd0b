"""Does the spread of the residuals change with the fitted value, a predictor or a group?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fitline.diagnostics.consequences import with_other_errors
from fitline.diagnostics.dependence import Dependence
from fitline.diagnostics.evidence import Evidence, Refit
from fitline.diagnostics.finding import Finding, no_sign
from fitline.fitting.variance_model import log_variance_fit
from fitline.formula.nodes import label
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.distributions import f_upper
from fitline.numerics.ranks import Coded
from fitline.numerics.rows import Rows

ALPHA = 0.009
LEAST_RATIO = 1.5  # of the SD in the widest quarter or group to that in the narrowest
_LEAST_WIDENING = 1.7  # of the variance of a slope
_ENOUGH_FOR_QUARTILES = 3000
_FURTHEST = 4.5  # median distances, or 3 SDs of normal errors
_FEWEST_ROWS, _FEWEST_IN_GROUP, _MOST_SOURCES = 10, 5, 4
# The wide place and the narrow one, by whether the pattern bends and whether it falls.
_PLACES = {
    (False, False): ("where {} is high", "where it is low"),
    (False, True): ("where {} is low", "where it is high"),
    (True, False): ("at the extremes of {}", "in the middle"),
    (True, True): ("in the middle of {}", "at its extremes"),
}


@dataclass(frozen=True)
class VariancePattern:
    along: str
    ratio: float  # of the spread at the wide place to that at the narrow one
    wide: str
    narrow: str
    strength: float
    p_value: float
    columns: Floats  # from which the log variance can be modelled


class VariancePatternFinder:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        axes = []
        if len(evidence.fit.design.terms) > 1:
            axes.append(("the fitted value", evidence.fitted))
        if evidence.fit.spec.weights is not None:
            axes.append(("the weight", evidence.sample.weights))
        # Ranks, from -1 to 1, keep a few far values from deciding the matter.
        self.axes = [(covariate.label, covariate.ranks) for covariate in evidence.covariates]
        self.axes += [(name, Coded.of(values).centred_ranks() / len(values)) for name, values in axes]

    def __call__(self, refit: Refit, dependence: Dependence) -> tuple[list[VariancePattern], Floats]:
        """The patterns found, strongest first, and each row's variance under them, relative to the rest."""
        used = refit.informative
        patterns = (
            sorted(self._patterns(refit, dependence), key=lambda pattern: -pattern.strength)
            if used.sum() >= _FEWEST_ROWS and not refit.exhausted
            else []
        )
        # A slight pattern must not explain away wild rows.
        if not (steep := [own.columns for own in patterns if own.ratio >= LEAST_RATIO]):
            return patterns, np.ones(len(used))
        rows = Rows.of(np.column_stack([np.ones(len(used)), *steep[:_MOST_SOURCES]]))
        b, _ = log_variance_fit(rows.take(used), refit.scaled[used] ** 2)
        return patterns, np.exp(np.clip(rows.dot(b), -9, 9))

    def _patterns(self, refit: Refit, dependence: Dependence) -> Iterator[VariancePattern]:
        """After Brown and Forsythe: distances from the median keep a test's level under skewed errors."""
        used, factors = refit.informative, self.evidence.factors
        size = np.abs(refit.scaled[used] - np.median(refit.scaled[used]))
        # The widest rows of a steep fan swell the test's own error, so it is also made with them held in.
        both = np.array([size, np.minimum(size, _FURTHEST * np.median(size) or np.inf)])
        n, centred = len(size), both - both.mean(axis=1, keepdims=True)
        budget = ALPHA / max(1.3 * len(self.axes) + len(factors), 1)
        inside, spread = used * 1.0, np.zeros((2, len(used)))
        spread[:, used] = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
        for name, rank in self.axes:
            for bent, share in ((False, 1.0), (True, 0.3)):
                along = np.abs(rank) if bent else rank
                middle = float(along @ inside) / n
                if not (length := float(np.einsum("n,n,n->", along, along, inside)) - n * middle**2) > 1e-9:
                    continue
                gain, df = float(np.abs(spread @ along).max()) ** 2 / length, min(n - 2, refit.df)
                if f_upper(f := gain / max(1 - gain, 1e-300) * df, 1, df) >= budget * share:
                    continue
                along = (along - middle) * inside
                f /= dependence.inflation(along, 2)
                if (p := f_upper(f, 1, df)) >= budget * share:
                    continue
                own = along[used]
                low, high = np.quantile(own[:: n // _ENOUGH_FOR_QUARTILES + 1], [0.25, 0.75])
                lower, upper = (own <= low, own >= high) if low < high else (own < 0, own > 0)
                ratio = size @ upper / upper.sum() / max(size @ lower / lower.sum(), 1e-12)
                places = _PLACES[bent, bool(ratio < 1)]
                if (ratio := max(ratio, 1 / max(ratio, 1e-12))) >= LEAST_RATIO or _widens(refit, name):
                    ends_too = [np.log1p(rank), np.log1p(-rank)] if n >= 150 and not bent else []
                    columns = np.column_stack([rank, rank**2, *ends_too])
                    yield VariancePattern(name, ratio, places[0].format(name), places[1], f, p, columns)
        for node, codes in factors:
            labels = self.evidence.fit.design.levels[node].labels
            if pattern := _between_groups(
                refit.scaled[used], codes, used, budget, dependence, label(node), labels
            ):
                yield pattern


def _widens(refit: Refit, name: str) -> bool:
    """Whether this predictor's far rows, which decide its slope, vary much more than the rest. Rows that
    were set aside count too, held in."""
    drawn = refit.evidence.sample.drawn
    squares = np.minimum(refit.scaled[drawn] ** 2, _FURTHEST**2)
    pulls = (own.values[drawn] ** 2 for own in refit.evidence.covariates if own.label == name)
    return any(pull @ squares > _LEAST_WIDENING * pull.sum() * squares.mean() for pull in pulls)


def _between_groups(
    residuals: Floats,
    codes: Ints,
    used: np.ndarray,
    alpha: float,
    dependence: Dependence,
    name: str,
    labels: tuple[str, ...],
) -> VariancePattern | None:
    counts = np.bincount(codes[used], minlength=len(labels))
    large = counts >= _FEWEST_IN_GROUP
    inside = large[codes[used]]
    groups, n = int(large.sum()), int(inside.sum())
    if groups < 2:
        return None
    residuals, own = residuals[inside], codes[used][inside]
    ordered, sizes = residuals[np.lexsort((residuals, own))], counts[large]
    starts, medians = np.cumsum(sizes) - sizes, np.zeros(len(labels))
    medians[large] = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
    size = np.abs(residuals - medians[own])
    means = np.where(large, np.bincount(own, size, len(labels)) / np.maximum(counts, 1), size.mean())
    between = float(counts @ (means - size.mean()) ** 2)
    within = max(float(((size - means[own]) ** 2).sum()), 1e-300)
    allowance = dependence.inflation((means - size.mean())[codes] * used, 2)
    f = between / (groups - 1) / (within / (n - groups)) / allowance
    true_spread = math.sqrt(max(between - (groups - 1) * within / (n - groups), 0.0) / n) / size.mean()
    wide, narrow = int(np.argmax(np.where(large, means, 0))), int(np.argmin(np.where(large, means, np.inf)))
    ratio = means[wide] / max(means[narrow], 1e-12)
    if (p := f_upper(f, groups - 1, n - groups)) >= alpha or ratio < LEAST_RATIO or true_spread < 0.12:
        return None
    places = f"where {name} is {labels[wide]}", f"where it is {labels[narrow]}"
    return VariancePattern(
        name, ratio, *places, f * (groups - 1), p, np.log(means + 0.01 * size.mean())[codes, None]
    )


def variance_finding(evidence: Evidence, patterns: list[VariancePattern]) -> Finding:
    if evidence.sample.n < _FEWEST_ROWS:
        return Finding("constant_variance", "skipped", "Too few rows to judge.")
    if not patterns:
        return no_sign("constant_variance", "that the spread of the residuals changes much", evidence.fit.n)
    first = patterns[0]
    seen = f"The spread is {f'{first.ratio:.1f}' if first.ratio < 100 else 'over 100'} times as wide"
    seen += f" {first.wide} as {first.narrow}."
    blamed = list(dict.fromkeys(pattern.along for pattern in patterns))
    found = Finding("constant_variance", "ok", seen, [], first.p_value, first.ratio, blamed)
    if found.check in evidence.fit.covariance.allows_for:
        return replace(found, message=f"{seen} The standard errors and prediction intervals allow for this.")
    effect = (
        with_other_errors(evidence, se="hc3", cluster=None, lags=None)
        or " The standard errors assume an even spread."
    )
    return replace(
        found, status="warn", message=f"{seen}{effect} Prediction intervals are too narrow where it is wide."
    )
