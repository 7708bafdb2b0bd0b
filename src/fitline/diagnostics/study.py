"""What the residuals of a measured response show. Flaws mimic each other, so each is judged after allowing
for the others."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from fitline.diagnostics.coding import Coded, find_codes
from fitline.diagnostics.constant_variance import VariancePattern, VariancePatternFinder
from fitline.diagnostics.dependence import Dependence
from fitline.diagnostics.evidence import Covariate, Evidence, Refit
from fitline.diagnostics.influence import dominant_rows, reversing_rows
from fitline.diagnostics.linearity import (
    FEW_ROWS,
    Curve,
    CurveFinder,
    allowance,
    hinted_curve,
    strongest_curve,
)
from fitline.diagnostics.normality import Shape, find_shape
from fitline.diagnostics.outliers import outlying_rows, set_outliers_aside
from fitline.diagnostics.strongest_dependence import find_dependence, in_time, in_unused_groups
from fitline.diagnostics.time_order import has_clock, is_even
from fitline.diagnostics.trends import Trends, find_trends
from fitline.numerics.arrays import Mask
from fitline.numerics.projection import PerGroup

_FAN_SHARE = 0.1
_FEWEST_IN_A_BEND, _BY_DEGREES = 6, 5.0  # rows, and the SDs by which the nearest lies off the line


@dataclass(frozen=True)
class Study:
    refit: Refit  # with every flaw allowed for
    for_rows: Refit  # from which outlying rows are measured
    curves: list[Curve]
    small_curve: Curve | None
    hint: Curve | None
    patterns: list[VariancePattern]
    shape: Shape | None
    outlying: Mask
    dependence: Dependence
    trends: Trends | None
    codes: list[Coded]


Studies = dict[Hashable, Study]  # of models for the same rows


def _study(evidence: Evidence) -> Study:
    find_curves, find_patterns = CurveFinder(evidence), VariancePatternFinder(evidence)
    # One outlying row can look like any flaw, so such rows are set aside before anything else is judged.
    straight = set_outliers_aside(evidence.start())
    straight = _unless_a_fan(_unless_a_bend(straight), find_patterns)
    reversing = reversing_rows(straight)
    straight = straight.keeping(straight.kept & ~reversing)
    first_look, dominant = straight, dominant_rows(straight) | reversing
    grouped = in_unused_groups(
        straight, *([evidence.start()] if straight.n < 0.97 * evidence.sample.n else [])
    )
    curves, refit = find_curves(straight, grouped)
    patterns, variances = find_patterns(refit, grouped)
    dependence = (
        find_dependence(replace(refit, precision=refit.precision / variances) if patterns else refit)
        if not refit.exhausted
        else Dependence()
    )
    dependence = grouped if grouped.found else dependence

    if curves or patterns or dependence.found:
        # Rows that only looked outlying come back, and each flaw must now stand with the others allowed for.
        if curves or patterns:
            kept = set_outliers_aside(replace(refit, precision=refit.precision / variances)).kept & ~dominant
            straight, refit = straight.keeping(kept), refit.keeping(kept)
        patterns, variances = find_patterns(refit, dependence)
        curves, refit = find_curves(replace(straight, precision=straight.precision / variances), dependence)
        refit = refit.keeping(set_outliers_aside(refit).kept & ~dominant)
        dependence = dependence if grouped.found or refit.exhausted else find_dependence(refit)

    curves = curves or _within_clusters(refit, find_curves, dependence)
    shape = find_shape(refit, dependence)
    not_normal = shape is not None and shape.found
    if (
        shape is not None
        and evidence.sample.drawn.sum() - refit.n > 1
        and shape.p_value < 0.02
        and not evidence.fit.method.resists_outliers
    ):
        # Several far rows, and the rest lean the same way: they are the tip of a long tail.
        shape = find_shape(
            refit.keeping(evidence.sample.drawn & ~outlying_rows(refit, long_tailed=True)), dependence
        )
        not_normal = shape is not None and shape.found
    outlying = outlying_rows(refit, not_normal, uneven=bool(patterns)) | dominant
    dependence, trends = _with_trends(first_look, refit, curves, dependence, grouped.found)
    is_many = not curves and evidence.sample.n > FEW_ROWS
    small = strongest_curve(refit, find_curves.shapes, dependence, least_size=0.0) if is_many else None
    hint = None if curves else hinted_curve(refit, find_curves.shapes, dependence)
    codes = list(find_codes(_with_smooth_curves(straight, curves)))
    # A curve can bend to meet a remote row, so such a row's distance is taken from the straight fit.
    for_rows = first_look if dominant.any() else refit
    return Study(refit, for_rows, curves, small, hint, patterns, shape, outlying, dependence, trends, codes)


def _with_trends(
    straight: Refit, refit: Refit, curves: list[Curve], dependence: Dependence, is_grouped: bool
) -> tuple[Dependence, Trends | None]:
    """Where the series trend or wander, that is the dependence to report. Seasons come first, since their
    long swings would pass for it."""
    evidence, fit = refit.evidence, refit.evidence.fit
    if dependence.kind == "seasons":
        return dependence, None
    is_one_run = dependence.kind == "serial" and not fit.groups and not fit.spec.extra_columns
    serial = dependence if is_one_run or refit.exhausted or is_grouped else in_time(refit)
    bends_in_series = any(own.shape.covariate and not is_even(own.shape.covariate.raw) for own in curves)
    if serial and not (serial.found or serial.within) and bends_in_series and has_clock(evidence.sample):
        serial = in_time(straight)  # a curve in one series can follow all the turns of another
    trends = find_trends(straight, serial)
    return serial if trends and serial else dependence, trends


def _fills_a_setting(aside: Mask, covariate: Covariate) -> bool:
    """All the rows at one of a few settings are no wrong entries: there the line is wrong."""
    if not 2 < len(covariate.distinct) <= len(aside) / _FEWEST_IN_A_BEND:
        return False
    codes = covariate.distinct.searchsorted(covariate.values)
    sizes = np.bincount(codes)
    return bool(((np.bincount(codes, aside) == sizes) & (sizes >= _FEWEST_IN_A_BEND)).any())


def _unless_a_bend(trimmed: Refit) -> Refit:
    """The steep end of a curve can be set aside too. Those rows leave the line by degrees, where a block of
    wrong entries would jump from it."""
    drawn = trimmed.evidence.sample.drawn
    aside = drawn & ~trimmed.kept
    if aside.sum() >= _FEWEST_IN_A_BEND and any(
        _fills_a_setting(aside, own) for own in trimmed.evidence.covariates
    ):
        return trimmed.keeping(drawn)
    if aside.sum() < _FEWEST_IN_A_BEND or np.abs(trimmed.scaled[aside]).min() > _BY_DEGREES:
        return trimmed
    is_one_sided = abs(np.sign(trimmed.residuals[aside]).mean()) > 0.8
    for covariate in trimmed.evidence.covariates if is_one_sided else ():
        along = covariate.values * np.sign(np.median(covariate.values[aside]))
        beyond = np.count_nonzero(along[drawn] >= np.quantile(along[aside], 0.2))
        is_at_end = beyond <= min(1.5 * aside.sum(), drawn.sum() / 2)
        if is_at_end and np.diff(np.sort(along[drawn])).max() < 0.2 * np.ptp(along[drawn]):
            return trimmed.keeping(drawn)
    return trimmed


def _unless_a_fan(trimmed: Refit, find_patterns: VariancePatternFinder) -> Refit:
    """In a few rows, the whole wide end of a fan can be set aside. Those rows lie on both sides of the line,
    and stop standing out once the spread is allowed for."""
    aside = trimmed.evidence.sample.drawn & ~trimmed.kept
    above = int((trimmed.residuals[aside] > 0).sum())
    if aside.sum() < _FAN_SHARE * len(aside) or min(above, aside.sum() - above) < 2:
        return trimmed
    whole = trimmed.keeping(trimmed.evidence.sample.drawn)
    patterns, variances = find_patterns(whole, Dependence())
    if not patterns:
        return trimmed
    return (
        whole
        if set_outliers_aside(replace(whole, precision=whole.precision / variances)).n == whole.n
        else trimmed
    )


def _with_known_covariates(evidence: Evidence, memory: Studies) -> Evidence:
    """Those of an earlier study have been sorted and ranked already."""
    known = {own.node: own for study in memory.values() for own in study.refit.evidence.covariates}
    pairs = ((own, known.get(own.node, own)) for own in evidence.covariates)
    return replace(
        evidence, covariates=[old if np.array_equal(old.raw, own.raw) else own for own, old in pairs]
    )


def study_of(evidence: Evidence, memory: Studies) -> Study:
    """Bounds and robust errors change what a flaw means, but not what the residuals show. Nor does a refit
    to the sample alone."""
    spec, formula = evidence.fit.spec, evidence.fit.design.formula
    if spec.se not in ("classical", "hc3") or evidence.fit.groups:
        return _study(evidence)
    rows = hash(evidence.sample.response.tobytes())  # a refit can put them in another order
    key = formula.response, formula.terms, formula.offsets, spec.weights, spec.method, spec.order, rows
    if key not in memory:
        memory[key] = _study(_with_known_covariates(evidence, memory))
    return memory[key]


def _within_clusters(refit: Refit, finder: CurveFinder, dependence: Dependence) -> list[Curve]:
    """A large curve in each group, which the differences between the groups can hide."""
    evidence, codes = refit.evidence, dependence.clusters
    if not dependence.found or dependence.kind != "clusters" or codes is None or evidence.per_group:
        return []
    within = replace(refit, evidence=replace(evidence, per_group=PerGroup(codes, np.ones((1, len(codes))))))
    bends = [shape for shape in finder.shapes if shape.kind == "bend"]
    curve = strongest_curve(within, bends, Dependence(), least_size=0.5)
    return [replace(curve, explained=curve.explained * within.rss / refit.rss)] if curve else []


def _with_smooth_curves(straight: Refit, curves: list[Curve]) -> Refit:
    """Allowing for the curves, but not for those in a few values, which may be what codes look like."""
    for shape in (curve.shape for curve in curves):
        if shape.covariate and len(shape.covariate.distinct) > 20:
            straight = straight.adding(allowance(shape, straight))
    return straight
