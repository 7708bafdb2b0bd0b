"""All the checks together. Flaws mimic each other, so each is judged after allowing for the others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.diagnostics.coding import coding_finding, doubtful_codes, find_codes
from fitline.diagnostics.collinearity import MOST_CHECKED_COLUMNS, TOO_WIDE, collinearity_finding
from fitline.diagnostics.constant_variance import VariancePatternFinder, variance_finding
from fitline.diagnostics.dependence import Dependence
from fitline.diagnostics.evidence import Evidence, Refit
from fitline.diagnostics.finding import CHECKS, SMALL_SAMPLE, Checks, Finding, weak_power
from fitline.diagnostics.generalised import checks as generalised
from fitline.diagnostics.independence import independence_finding
from fitline.diagnostics.influence import dominant_rows, leaning_notes, outlier_findings, reversing_rows
from fitline.diagnostics.labels import RowLabels, name_rows
from fitline.diagnostics.leads import leads_of
from fitline.diagnostics.linearity import (
    Curve,
    CurveFinder,
    allowance,
    linearity_finding,
    shapes_of,
    strongest_curve,
)
from fitline.diagnostics.normality import find_shape, normality_finding
from fitline.diagnostics.outliers import RowNamer, outlying_rows, set_outliers_aside, stray_responses
from fitline.diagnostics.response import response_finding, response_kind
from fitline.diagnostics.reversal import reversal_notes
from fitline.diagnostics.strongest_dependence import find_dependence, in_time, in_unused_groups
from fitline.diagnostics.trends import find_trends
from fitline.fitting.fit import Fit
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import label
from fitline.numerics.projection import PerGroup
from fitline.results.notes import Note
from fitline.results.numbers import number

FEWEST_DF, FEWEST_FOR_A_CURVE = 5, 3
_ONLY_LARGE_FLAWS = 200  # in fewer rows, a curve that is real is also large


def _too_few(fit: Fit) -> str:
    return f"Too few rows to judge: {fit.n} for {fit.parameters} coefficients."


def reason_to_skip(fit: Fit) -> str | None:
    if fit.df_residual < (FEWEST_DF if fit.family or fit.groups else FEWEST_FOR_A_CURVE):
        return _too_few(fit)
    if fit.perfect:
        return "The fit is perfect, so there are no residuals to judge."
    if fit.design.width > MOST_CHECKED_COLUMNS:
        return TOO_WIDE
    return None


def skipped(fit: Fit, reason: str) -> Checks:
    if fit.family:
        return Checks(
            [
                *(Finding(check, "skipped", reason) for check in generalised.ON_ROWS),
                *generalised.from_the_fit(fit),
            ],
            [],
        )
    return _only(fit, reason, [])


def _only(fit: Fit, reason: str, findings: list[Finding]) -> Checks:
    """These and collinearity, with the others skipped."""
    known = {finding.check: finding for finding in [*findings, collinearity_finding(fit)]}
    return Checks([known.get(check, Finding(check, "skipped", reason)) for check in CHECKS], [])


def run_checks(
    fit: Fit, sample: Sample | None, labels: RowLabels = lambda rows: {}, with_notes: bool = True
) -> Checks:
    """`sample` may be None where reason_to_skip gives a reason."""
    if (reason := reason_to_skip(fit)) or sample is None:
        return skipped(fit, reason or "")
    with np.errstate(all="ignore"):
        evidence = Evidence.of(sample)
        checks = (generalised.examine if fit.family else _examine)(evidence, partial(name_rows, labels))
        checks = _with_strays(checks, sample, partial(name_rows, labels))
        notes = list(_remarks(evidence, checks, partial(name_rows, labels))) if with_notes else []
    if fit.n < SMALL_SAMPLE and any(finding.status == "ok" for finding in checks.findings[:6]):
        notes.append(Note("rows", f"A pass is not proof: {weak_power(fit.n)}."))
    if not sample.complete:
        drawn = f"a seeded sample of {sample.drawn.sum():,} rows, plus the most extreme of all {fit.n:,}"
        notes.append(Note("rows", f"Checked on {drawn}."))
    if fit.design.formula.random:
        between = "How the groups' effects are spread, and how they follow the predictors, is not checked"
        notes.append(Note("method", f"The checks judge the residuals within groups. {between}."))
    return replace(checks, notes=notes)


def _with_strays(checks: Checks, sample: Sample, name: RowNamer) -> Checks:
    """Where the model or the kind of response has kept the other checks from naming them."""
    is_lumpy = any(finding.check == "outliers" and finding.status == "skipped" for finding in checks.findings)
    if not (is_lumpy or sample.fit.family) or not len(index := stray_responses(sample)):
        return checks
    most, response = np.delete(sample.response, index).max(), label(sample.design.transform.base)
    seen = f"{response} is {number(sample.response[index[0]])} in {name(sample.row[index[:1]])}"
    seen += f", and nearly as great in {name(sample.row[index[1:]])}" if index[1:].size else ""
    message = f"{seen}, but at most {number(most)} elsewhere. Check for a wrong entry before anything else."
    found = Finding("outliers", "warn", message, sorted(sample.row[index].tolist()))
    findings = [found if finding.check == "outliers" else finding for finding in checks.findings]
    return replace(checks, findings=findings, leads=replace(checks.leads, has_strays=True))


def _remarks(evidence: Evidence, checks: Checks, name: RowNamer) -> Iterator[Note]:
    """What no test condemns, but a reader should weigh."""
    yield from doubtful_codes(evidence, checks.leads.codes)
    if not any(finding.rows for finding in checks.warnings):
        yield from leaning_notes(evidence, name)
    yield from reversal_notes(evidence)


def _examine(evidence: Evidence, name: RowNamer) -> Checks:
    if evidence.fit.df_residual < FEWEST_DF:
        curve = strongest_curve(evidence.start(), list(shapes_of(evidence)), Dependence())
        found = [linearity_finding([curve], evidence.fit.n, False)] if curve else []
        return _only(evidence.fit, _too_few(evidence.fit), found)
    kind = response_kind(evidence.sample)
    response = response_finding(evidence.sample, kind)
    if kind.name != "yes/no" and not kind.is_lumpy:
        return _examine_amounts(evidence, name, response)
    refit, findings, terms = evidence.start(), [response], []
    codes = list(find_codes(refit))
    dependence = find_dependence(refit)
    if not kind.needs_family:
        patterns, variances = VariancePatternFinder(evidence)(refit, dependence)
        curves, refit = CurveFinder(evidence)(
            replace(refit, precision=refit.precision / variances), dependence
        )
        findings += [linearity_finding(curves, evidence.fit.n, False), variance_finding(evidence, patterns)]
        terms = [curve.shape.term for curve in curves if curve.shape.term]
        dependence = (
            find_dependence(refit) if curves and not (refit.exhausted or dependence.within) else dependence
        )
    findings += [independence_finding(evidence, dependence, None, "The residuals"), coding_finding(codes)]
    reason = (
        "That is judged in the model that suits the response."
        if kind.needs_family and response.status == "warn"
        else "That cannot be judged where so many rows lie at a bound."
    )
    return replace(
        _only(evidence.fit, reason, findings), leads=leads_of(evidence, terms, dependence, None, codes)
    )


def _examine_amounts(evidence: Evidence, name: RowNamer, response: Finding) -> Checks:
    find_curves, find_patterns = CurveFinder(evidence), VariancePatternFinder(evidence)
    # One outlying row can look like any flaw, so such rows are set aside before anything else is judged.
    straight = set_outliers_aside(evidence.start())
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
    outlying = outlying_rows(refit, not_normal, uneven=bool(patterns))
    # A curve can bend to meet a remote row, so such a row's distance is taken from the straight fit.
    outliers, influence = outlier_findings(first_look if dominant.any() else refit, outlying | dominant, name)
    if not_normal and not (outlying | dominant).any():
        outliers = replace(outliers, message="No row stands apart from the tails of the others.")
    allowed_for = curves or patterns or (outlying | dominant).any()
    subject = "With the other flaws allowed for, the residuals" if allowed_for else "The residuals"

    is_one_run = (
        dependence.kind == "serial" and not evidence.fit.groups and not evidence.fit.spec.extra_columns
    )
    serial = dependence if is_one_run or refit.exhausted or grouped.found else in_time(refit)
    if (trends := find_trends(first_look, serial)) and serial is not None:
        dependence = serial
    is_many = not curves and evidence.sample.n > _ONLY_LARGE_FLAWS
    small = strongest_curve(refit, find_curves.shapes, dependence, least_size=0.0) if is_many else None
    findings = [
        linearity_finding(curves, evidence.fit.n, refit.n < evidence.sample.drawn.sum(), small),
        variance_finding(evidence, patterns),
        normality_finding(shape, not_normal, evidence, subject),
        independence_finding(evidence, dependence, trends, subject),
    ]
    if refit.exhausted:
        reason = "Nothing is left to judge once the other flaw is allowed for."
        findings = [f if f.status == "warn" else Finding(f.check, "skipped", reason) for f in findings]
    codes = list(find_codes(_with_smooth_curves(straight, curves)))
    terms = [curve.shape.term for curve in curves if curve.shape.term]
    findings += [outliers, influence, collinearity_finding(evidence.fit), response, coding_finding(codes)]
    return Checks(findings, [], leads_of(evidence, terms, dependence, trends, codes))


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
