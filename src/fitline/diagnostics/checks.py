"""All the checks together."""

from dataclasses import replace
from functools import partial

import numpy as np

from fitline.diagnostics.better_forms import at_the_ends, log_of_predictor, log_of_response, moved_by_curve
from fitline.diagnostics.coding import coding_finding, find_codes
from fitline.diagnostics.collinearity import MOST_CHECKED_COLUMNS, TOO_WIDE, collinearity_finding
from fitline.diagnostics.constant_variance import VariancePatternFinder, variance_finding
from fitline.diagnostics.dependence import Dependence
from fitline.diagnostics.evidence import Evidence
from fitline.diagnostics.finding import CHECKS, SMALL_SAMPLE, Checks, Finding, weak_power
from fitline.diagnostics.generalised import checks as generalised
from fitline.diagnostics.independence import independence_finding
from fitline.diagnostics.influence import outlier_findings
from fitline.diagnostics.labels import RowLabels, name_rows
from fitline.diagnostics.leads import leads_of
from fitline.diagnostics.linearity import (
    Curve,
    CurveFinder,
    linearity_finding,
    shapes_of,
    strongest_curve,
)
from fitline.diagnostics.missing_codes import with_missing_codes
from fitline.diagnostics.normality import normality_finding
from fitline.diagnostics.outliers import RowNamer, stray_responses
from fitline.diagnostics.remarks import remarks
from fitline.diagnostics.response import response_finding, response_kind
from fitline.diagnostics.strongest_dependence import find_dependence
from fitline.diagnostics.study import Studies, Study, study_of
from fitline.fitting.fit import Fit
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import label
from fitline.results.notes import Note
from fitline.results.numbers import number

FEWEST_DF, FEWEST_FOR_A_CURVE = 5, 3
_IN_OWN_MODEL = "That is judged in the model that suits the response."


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
    fit: Fit,
    sample: Sample | None,
    labels: RowLabels = lambda rows: {},
    with_notes: bool = True,
    memory: Studies | None = None,
) -> Checks:
    """`sample` may be None where reason_to_skip gives a reason."""
    if (reason := reason_to_skip(fit)) or sample is None:
        return skipped(fit, reason or "")
    with np.errstate(all="ignore"):
        evidence = Evidence.of(sample)
        examine = generalised.examine if fit.family else partial(_examine, {} if memory is None else memory)
        checks = examine(evidence, partial(name_rows, labels))
        checks = _with_strays(checks, sample, partial(name_rows, labels))
        checks = with_missing_codes(checks, sample)
        notes = list(remarks(evidence, checks, partial(name_rows, labels))) if with_notes else []
    if fit.n < SMALL_SAMPLE and any(finding.status == "ok" for finding in checks.findings[:6]):
        notes.append(Note("rows", f"A check that passes is not proof: {weak_power(fit.n)}."))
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


def _examine(memory: Studies, evidence: Evidence, name: RowNamer) -> Checks:
    if evidence.fit.df_residual < FEWEST_DF:
        curve = strongest_curve(evidence.start(), list(shapes_of(evidence)), Dependence())
        found = [linearity_finding([curve], evidence.fit.n, False)] if curve else []
        return _only(evidence.fit, _too_few(evidence.fit), found)
    kind = response_kind(evidence.sample)
    response = response_finding(evidence.sample, kind)
    if kind.name != "yes/no" and not kind.is_lumpy:
        return _of_amounts(evidence, study_of(evidence, memory), name, response)
    refit, findings, curves = evidence.start(), [response], list[Curve]()
    codes = list(find_codes(refit))
    dependence = find_dependence(refit)
    if (
        kind.needs_family
        and dependence.found
        and dependence.kind == "serial"
        and not (dependence.within or evidence.is_series)
    ):
        dependence = Dependence(skipped=_IN_OWN_MODEL)  # in a sorted file, the line's own misfit looks serial
    if not kind.needs_family:
        patterns, variances = VariancePatternFinder(evidence)(refit, dependence)
        curves, refit = CurveFinder(evidence)(
            replace(refit, precision=refit.precision / variances), dependence
        )
        findings += [linearity_finding(curves, evidence.fit.n, False), variance_finding(evidence, patterns)]
        dependence = (
            find_dependence(refit) if curves and not (refit.exhausted or dependence.within) else dependence
        )
    findings += [independence_finding(evidence, dependence, None, "The residuals"), coding_finding(codes)]
    reason = (
        _IN_OWN_MODEL
        if kind.needs_family and response.status == "warn"
        else "That cannot be judged where so many rows lie at a bound."
    )
    return replace(
        _only(evidence.fit, reason, findings), leads=leads_of(evidence, curves, dependence, None, codes)
    )


def _of_amounts(evidence: Evidence, study: Study, name: RowNamer, response: Finding) -> Checks:
    refit, curves, patterns, dependence = study.refit, study.curves, study.patterns, study.dependence
    not_normal, has_outliers = study.shape is not None and study.shape.found, study.outlying.any()
    for_rows = study.for_rows
    for_rows = for_rows if for_rows.evidence is evidence else replace(for_rows, evidence=evidence)
    outliers, influence = outlier_findings(for_rows, study.outlying, name)
    if not_normal and not has_outliers:
        outliers = replace(outliers, message="No row stands apart from the tails of the others.")
    allowed_for = curves or patterns or has_outliers
    subject = "With the other flaws allowed for, the residuals" if allowed_for else "The residuals"
    small = study.small_curve
    remark = (moved_by_curve(evidence, small) or log_of_predictor(refit, small)) if small else ""
    remark = remark or (at_the_ends(small) if small and not (has_outliers or not_normal) else "")
    linearity = linearity_finding(
        curves, evidence.fit.n, refit.n < evidence.sample.drawn.sum(), study.small_curve, study.hint
    )
    if curves and (linearity.size or 0.0) * evidence.sample.residuals.var() < 0.01 * evidence.sample.y.var():
        small_beside = "Still, that is under 1% of the response's variance."
        linearity = replace(linearity, message=f"{linearity.message} {small_beside}")
    findings = [
        replace(linearity, message="The residuals curve slightly: see the remark.") if remark else linearity,
        variance_finding(evidence, patterns),
        normality_finding(study.shape, not_normal, evidence, subject),
        independence_finding(evidence, dependence, study.trends, subject),
    ]
    if refit.exhausted:
        reason = "Nothing is left to judge once the other flaw is allowed for."
        findings = [f if f.status == "warn" else Finding(f.check, "skipped", reason) for f in findings]
    findings += [
        outliers,
        influence,
        collinearity_finding(evidence.fit),
        response,
        coding_finding(study.codes),
    ]
    leads = leads_of(evidence, curves, dependence, study.trends, study.codes, study.hint)
    if not (remark or refit.exhausted or any(finding.status == "warn" for finding in findings)):
        remark = log_of_response(refit)
    return Checks(findings, [], replace(leads, better_form=remark))
