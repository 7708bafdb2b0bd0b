"""Do residuals follow their neighbours, or drift along a series?"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitline.diagnostics.dependence import (
    ALPHA,
    LEAST_DESIGN_EFFECT,
    Dependence,
    codes_of,
    lies_in_clusters,
)
from fitline.diagnostics.evidence import Evidence, Refit
from fitline.diagnostics.structure import MANY_LEVELS
from fitline.diagnostics.time_order import is_cross_section, is_dated, persistence, time_column
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import f_upper, normal_upper
from fitline.results.notes import Hinted

LEAST_SERIAL, _NOTABLE_SERIAL, _STRONG_SERIAL, _FEWEST_PAIRS = 0.2, 0.45, 0.75, 8
_EXPECTED = 3.0  # so much more of the false alarms go to neighbours in time that err alike
_SLOW, _SMOOTH = 0.7, 0.85  # correlations of a predictor's neighbours


def _is_smooth(values: Floats) -> bool:
    """As a series is. Beside a sorted response a predictor rises too, but each step undoes half of the
    last."""
    return persistence(values) > _SMOOTH and not persistence(np.diff(values)) < -0.25


def _is_surely_in_time(evidence: Evidence) -> bool:
    is_slow = any(persistence(covariate.values) > _SLOW for covariate in evidence.covariates)
    return evidence.is_series and (is_slow or is_dated(evidence.sample))


def _is_split(y: Floats) -> bool:
    """As where the controls come first, and then the cases."""
    middle = slice(len(y) // 4, 3 * len(y) // 4)
    gaps = (np.minimum.accumulate(own[::-1])[::-1][1:] - np.maximum.accumulate(own)[:-1] for own in (y, -y))
    return len(y) > 2 * MANY_LEVELS and any((gap[middle] > 0).any() for gap in gaps)


def _sorted_by_response(evidence: Evidence) -> bool:
    """Sorting by y, even within groups, makes any residuals look serial.

    A predictor that runs as steadily, as time does in a series or a panel, explains the order instead.
    """

    in_one_cell = np.ones(evidence.sample.drawn.sum() - 1, bool)
    steps = (
        c.values
        for c in evidence.covariates
        if len(c.distinct) < MANY_LEVELS or np.mean(np.diff(c.values) == 0) > 0.9
    )
    for codes in (*(codes for _, codes in evidence.factors), *steps):
        in_one_cell &= np.diff(codes[evidence.sample.drawn]) == 0
    in_one_cell |= in_one_cell.mean() < 0.6  # the file is not sorted by the factors

    def turns(values: Floats) -> list[int]:
        steps = np.diff(values[evidence.sample.drawn])[in_one_cell]
        return sorted((int((steps > 0).sum()), int((steps < 0).sum())))

    sample = evidence.sample
    back, forth = turns(sample.y if sample.fit.family else sample.y + sample.offset / sample.fit.y_unit)
    rises = np.diff(sample.response[sample.drawn])
    if np.mean(rises == 0) > 0.5 and rises.min() * rises.max() == 0 and not time_column(sample):
        return True
    runs_in_time = any(
        (found := turns(c.values))[0] <= back and found[1] > 0.6 * sample.drawn.sum()
        for c in evidence.covariates
    )
    is_smooth = any(
        _is_smooth(c.values[sample.drawn]) for c in evidence.covariates if len(c.distinct) >= MANY_LEVELS
    )
    if runs_in_time or is_smooth or time_column(sample):
        return False
    is_least = (sample.response == sample.response.min())[sample.drawn]
    by_chance = 2 * is_least.mean() * (1 - is_least.mean()) * len(is_least)
    has_zeros_apart = by_chance > 20 and np.count_nonzero(np.diff(is_least)) < 0.1 * by_chance
    is_split = not evidence.is_series and _is_split(sample.response[sample.drawn])
    return (back <= 0.2 * forth and forth > 0) or has_zeros_apart or is_split


def between_neighbours(
    refit: Refit, unit: tuple[str, ...], apart: Sequence[tuple[str, ...]] = ()
) -> Dependence:
    """Between neighbours within each unit; with `apart`, only between those in different groups of each."""
    evidence, spec = refit.evidence, refit.evidence.fit.spec
    if spec.frequencies is not None:
        return Dependence(skipped="Rows with frequencies have no order to judge.")
    if spec.order is None and spec.panel is None and _sorted_by_response(evidence):
        return Dependence(
            skipped=Hinted(
                "The rows, or runs of them, are sorted by the response, so their order says nothing.",
                "Pass order= if they have one in time.",
            )
        )
    runs = np.cumsum(np.diff(evidence.sample.place, prepend=0) != 1)
    units = codes_of(evidence, unit) if unit else np.zeros(len(runs), np.intp)
    order = np.argsort(units, kind="stable")
    first, second = order[:-1], order[1:]
    is_pair = (units[first] == units[second]) & (runs[first] == runs[second])
    is_pair &= refit.kept[first] & refit.kept[second]
    for codes in (codes_of(evidence, names) for names in apart):
        is_pair &= codes[first] != codes[second]
    if apart and is_pair.mean() < 0.4:
        return Dependence(skipped="Too few rows to judge.")
    first, second, e = first[is_pair], second[is_pair], refit.residuals
    # Fitting makes the residuals of independent errors anticorrelated, and wholly so in a group of two.
    root = refit.root_precision
    shared = refit.projection.shared_leverage(first, second) * root[first] * root[second]
    is_free = shared**2 < 0.999 * (1 - refit.leverage[first]) * (1 - refit.leverage[second])
    if (pairs := len(first)) < _FEWEST_PAIRS or is_free.sum() < _FEWEST_PAIRS / 2:
        return Dependence(skipped=f"Too few rows{' in each group' if unit else ''} to judge.")
    excess = float(e[first] @ e[second]) / refit.rss + float(shared.sum()) / refit.df
    z, correlation = excess / math.sqrt(pairs / refit.n / (refit.df + 2)), excess * refit.n / pairs
    follows_order = spec.order is not None or bool((second - first == 1).all())
    is_allowed_for = follows_order if spec.se == "hac" else bool(unit) and lies_in_clusters(evidence, units)
    found = Dependence(
        "serial",
        max(-0.99, min(0.99, correlation)),
        2 * normal_upper(abs(z)) / (_EXPECTED if z > 0 and not unit and _is_surely_in_time(evidence) else 1),
        abs(correlation) >= LEAST_SERIAL,
        within=unit,
        pairs=(first, second),
        clusters=units,
        is_allowed_for=is_allowed_for,
    )
    if not found.found or unit or evidence.is_series or abs(correlation) >= _STRONG_SERIAL:
        return found
    if is_cross_section(evidence.sample):
        # Most files are sorted somehow, which does no harm unless a predictor follows the same order.
        return replace(
            found,
            matters=False,
            is_doubtful=abs(correlation) > _NOTABLE_SERIAL or found.widens_an_error(evidence),
        )
    return found


def with_drift(refit: Refit, serial: Dependence) -> Dependence:
    """A slow predictor meets the residuals' slow waves, which neighbours hardly show."""
    evidence = refit.evidence
    least = _SLOW if is_dated(evidence.sample) or not is_cross_section(evidence.sample) else math.inf
    is_slow = any(persistence(covariate.values) > least for covariate in evidence.covariates)
    if serial.found or serial.skipped or not (evidence.is_series and is_slow and evidence.sample.complete):
        return serial
    n = evidence.sample.n
    count = min(max(round(0.3 * n ** (2 / 3)), 3), 40)
    waves = refit.adding(np.cos(np.pi * np.outer(np.arange(n) + 0.5, np.arange(1, count + 1)) / n))
    if (df := refit.df - waves.df) < 1 or waves.exhausted:
        return serial
    f = (refit.rss - waves.rss) / df / (waves.rss / waves.df)
    drift = replace(
        serial, correlation=(f - 1) / (f + 1), p_value=f_upper(f, df, waves.df) / 2, is_drift=True
    )
    return replace(drift, matters=True) if drift.p_value < ALPHA and f > LEAST_DESIGN_EFFECT else serial
