"""Do single rows decide the conclusions? Also words the findings on outlying rows, of either kind."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitline.diagnostics.consequences import without_rows
from fitline.diagnostics.evidence import Evidence, Refit
from fitline.diagnostics.finding import Finding
from fitline.diagnostics.outliers import LEAST_FALL, LEAST_SHIFT, RowNamer
from fitline.numerics.arrays import Ints, Mask
from fitline.numerics.distributions import f_upper
from fitline.results.notes import Note
from fitline.results.numbers import percent

LONE_SHARE = 0.9  # of a predictor's variation, held by one row
DOMINANT_COOK, _HEAVY_COOK, _NOTED_COOK = 2.0, 0.65, 0.3
_HIGH_LEVERAGE, _NOTED_LEVERAGE, _NOTED_RESIDUAL = 0.4, 0.3, 3.0
_VERY_FAR = 6.0
_MOST_LISTED, _MOST_REVERSED = 100, 10
_REMOTE, _REVERSAL_ALPHA = 6.0, 0.001  # in median distances from the median


def _numbers(evidence: Evidence, index: Ints) -> list[int]:
    return sorted(set(evidence.sample.row[index[:_MOST_LISTED]].tolist()))


def dominant_rows(refit: Refit) -> Mask:
    """Rows set aside whose Cook's distance is so large that no other flaw may explain them away."""
    sample, fit = refit.evidence.sample, refit.evidence.fit
    on_line = sample.line_leverage / sample.unit_leverage * fit.parameters / fit.rank if fit.groups else 1.0
    return np.asarray(sample.drawn & ~refit.kept & (sample.cooks_distance * on_line > DOMINANT_COOK))


def reversing_rows(refit: Refit) -> Mask:
    """A remote handful that turns a slope round. They hide each other, and a curve would pass through
    them."""
    evidence, weights = refit.evidence, refit.precision * refit.kept
    for covariate in () if evidence.per_group else evidence.covariates[:_MOST_REVERSED]:
        distance = np.abs(covariate.values - np.median(covariate.values))
        is_remote = (distance > _REMOTE * np.median(distance)) & refit.kept
        if not 0 < is_remote.sum() <= 0.15 * refit.n or not np.median(distance):
            continue
        rest = refit.keeping(refit.kept & ~is_remote)
        x = (covariate.values - np.average(covariate.values, weights=weights)) * weights
        lines = evidence.sample.line / math.sqrt(evidence.fit.covariance.variance)
        before, after = (
            x @ (lines + evidence.response - own.residuals / own.root_precision) for own in (refit, rest)
        )
        if before * after < 0 and not rest.exhausted:
            f = (refit.rss - rest.rss) / is_remote.sum() / (rest.rss / rest.df)
            if f_upper(f, int(is_remote.sum()), rest.df) < _REVERSAL_ALPHA:
                return np.asarray(is_remote & (np.abs(rest.scaled) > 2.5))
    return np.zeros(len(weights), bool)


def outlier_findings(refit: Refit, outlying: Mask, name_rows: RowNamer) -> tuple[Finding, Finding]:
    """Wild rows count as influence where they are also remote and move the line, and else as outliers."""
    evidence, fit = refit.evidence, refit.evidence.fit
    outliers = Finding("outliers", "ok", "No row lies further from the line than chance allows.")
    influence = (
        _lone_row(evidence, name_rows)
        or _deciding_row(evidence, name_rows)
        or (None if outlying.any() else _deciding_stray(evidence, name_rows))
        or _most_influential(evidence, name_rows)
    )
    index = np.flatnonzero(outlying)
    index = index[np.argsort(-np.abs(refit.scaled[index]), kind="stable")]
    if not index.size:
        return outliers, influence
    one, distance = np.ptp(evidence.sample.row[index]) == 0, float(np.abs(refit.scaled[index]).max())
    names = name_rows(evidence.sample.row[index])
    how_far = "far" if distance > 1000 else f"{'' if one else 'up to '}{distance:.1f} SDs"
    seen = (
        f"{names[0].upper()}{names[1:]} {'lies' if one else 'lie'} {how_far} from the line through the others"
    )
    seen += ", in SDs of the rows nearby" if np.ptp(refit.precision / evidence.sample.weights) > 1e-9 else ""
    rows, them = _numbers(evidence, index), "it" if one else "them"
    if fit.method.resists_outliers:
        return Finding(
            "outliers", "ok", f"{seen}; the robust fit gives {them} little weight.", rows, size=distance
        ), influence
    shift, fall, effect, _ = without_rows(evidence, index)
    if shift < LEAST_SHIFT and fall < LEAST_FALL:
        return Finding(
            "outliers", "ok", f"{seen}, but that changes nothing of note.", rows, size=distance
        ), influence
    typical = refit.leverage[refit.kept].mean()
    is_remote = refit.leverage[index] / (1 + refit.leverage[index]) > min(3 * typical, 0.5)
    dominates = (is_remote & (evidence.sample.cooks_distance[index] > DOMINANT_COOK)).any()
    if shift >= 1 and (is_remote.mean() > 0.5 or dominates):
        outliers = replace(outliers, message="No row lies far from the line but those that pull it.")
        message = f"{seen}, at unusual predictor values. Without {them} {effect}."
        return outliers, Finding("influence", "warn", message, rows, size=distance)
    tighter = f"; the residual SD is {percent(fall)} smaller" if fall >= LEAST_FALL else ""
    message = f"{seen}. Without {them} {effect}{tighter}."
    return Finding("outliers", "warn", message, rows, size=distance, is_mild=shift < LEAST_SHIFT), influence


def _most_influential(evidence: Evidence, name_rows: RowNamer) -> Finding:
    """Some row always has the greatest Cook's distance. That is no flaw, but its effect is worth knowing."""
    sample, message = evidence.sample, "No remote row pulls the line further than chance allows."
    if sample.complete and not evidence.fit.method.resists_outliers:
        k = np.argmax(np.where(sample.leverage < 0.999, sample.cooks_distance, 0.0), keepdims=True)
        effect = without_rows(evidence, k).words
        message += f" The most influential is {name_rows(sample.row[k])}: without it {effect}."
    return Finding("influence", "ok", message)


def _deciding_row(evidence: Evidence, name_rows: RowNamer) -> Finding | None:
    """A remote row draws the line to itself, so it need not look wild to decide a test."""
    sample, fit = evidence.sample, evidence.fit
    is_remote = (sample.leverage > max(_HIGH_LEVERAGE, 4 * fit.rank / fit.n)) & (sample.leverage < 0.999)
    k = np.argmax(np.where(is_remote, sample.cooks_distance, 0.0), keepdims=True)
    if fit.groups or not sample.complete or not is_remote[k[0]] or sample.cooks_distance[k[0]] < _NOTED_COOK:
        return None
    if (deletion := without_rows(evidence, k)).shift < 2 or not deletion.turns_a_test:
        return None
    message = (
        f"A conclusion rests on {name_rows(sample.row[k])}, whose predictor values are far from all others. "
        f"Without it {deletion.words}."
    )
    return Finding("influence", "warn", message, [int(sample.row[k[0]])])


def _deciding_stray(evidence: Evidence, name_rows: RowNamer) -> Finding | None:
    """A long tail makes even a very far row likely enough, but not harmless."""
    sample, fit = evidence.sample, evidence.fit
    if fit.method.resists_outliers or not sample.complete:
        return None
    far = np.nan_to_num(np.abs(sample.standardised))
    k = np.argmax(far, keepdims=True)
    if (
        far[k[0]] < _VERY_FAR
        or not (deletion := without_rows(evidence, k)).turns_a_test
        or deletion.shift < 1
    ):
        return None
    message = (
        f"A conclusion rests on {name_rows(sample.row[k])}, which lies {far[k[0]]:.1f} SDs from the line. "
        f"Without it {deletion.words}."
    )
    return Finding("influence", "warn", message, [int(sample.row[k[0]])], size=float(far[k[0]]))


def leaning_notes(evidence: Evidence, name_rows: RowNamer) -> Iterator[Note]:
    """A row need not be wild for a conclusion to rest on it."""
    sample, fit = evidence.sample, evidence.fit
    if not sample.complete or fit.method.resists_outliers or fit.family:
        return

    def note(what: str, k: Ints, words: str) -> Note:
        return Note("caution", f"{what} rests on {name_rows(sample.row[k])}: without it {words}.")

    cooks = np.where(sample.leverage < 0.999, sample.cooks_distance, 0.0)
    k = np.argmax(cooks, keepdims=True)
    if cooks[k[0]] > _NOTED_COOK and (deletion := without_rows(evidence, k)).shift == math.inf:
        yield note("One conclusion", k, deletion.words)
    elif cooks[k[0]] > _HEAVY_COOK and deletion.shift > 1 and fit.df_residual >= 3 * fit.parameters + 10:
        yield note("Much", k, deletion.words)
    else:
        far, leverage = np.nan_to_num(np.abs(sample.standardised)), sample.leverage * (cooks > 0)
        limits = (far, _NOTED_RESIDUAL), (leverage, max(_NOTED_LEVERAGE, 4 * fit.parameters / fit.n))
        for k in (np.argmax(sizes, keepdims=True) for sizes, limit in limits if sizes.max() > limit):
            if (deletion := without_rows(evidence, k)).turns_a_test and deletion.shift > LEAST_SHIFT:
                yield note("One conclusion", k, deletion.words)
                return


def _lone_row(evidence: Evidence, name_rows: RowNamer) -> Finding | None:
    """A row can agree with the line only because the line has to pass through it."""
    sample, fit = evidence.sample, evidence.fit
    for covariate in evidence.covariates:
        squares = (
            sample.weights * (covariate.values - np.average(covariate.values, weights=sample.weights)) ** 2
        )
        k = int(squares.argmax())
        if squares[k] > LONE_SHARE * (1 - 1 / sample.n) * squares.sum() and sample.leverage[k] >= LONE_SHARE:
            shift, _, effect, _ = without_rows(evidence, np.array([k]))
            if (shift >= 1000 and not fit.method.resists_outliers) or sample.leverage[k] > 1 - 1e-8:
                name = name_rows(sample.row[[k]])
                without = "" if fit.method.resists_outliers else f" Without it {effect}."
                message = (
                    f"The slope of {covariate.label} rests on one point, {name}, "
                    f"far from all others.{without}"
                )
                return Finding("influence", "warn", message, [int(sample.row[k])], blames=[covariate.label])
    return None
