"""All the checks together. Flaws mimic each other, so each is judged after allowing for the others."""

from dataclasses import replace
from functools import partial

import numpy as np

from fitline.diagnostics.collinearity import MOST_CHECKED_COLUMNS, TOO_WIDE, collinearity_finding
from fitline.diagnostics.constant_variance import VariancePatternFinder, variance_finding
from fitline.diagnostics.dependence import Dependence, find_dependence, in_time
from fitline.diagnostics.evidence import Evidence
from fitline.diagnostics.finding import CHECKS, SMALL_SAMPLE, Checks, Finding, Leads, weak_power
from fitline.diagnostics.generalised import checks as generalised
from fitline.diagnostics.independence import errors_for, independence_finding
from fitline.diagnostics.influence import dominant_rows, outlier_findings
from fitline.diagnostics.labels import RowLabels, name_rows
from fitline.diagnostics.linearity import CurveFinder, linearity_finding
from fitline.diagnostics.normality import find_shape, normality_finding
from fitline.diagnostics.outliers import RowNamer, outlying_rows, set_outliers_aside
from fitline.diagnostics.trends import find_trends
from fitline.fitting.fit import Fit
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import label
from fitline.results.notes import Note

FEWEST_DF = 5


def reason_to_skip(fit: Fit) -> str | None:
    if fit.df_residual < FEWEST_DF:
        return f"Too few rows to judge: {fit.n} for {fit.parameters} coefficients."
    if fit.perfect:
        return "The fit is perfect, so there are no residuals to judge."
    if fit.design.width > MOST_CHECKED_COLUMNS:
        return TOO_WIDE
    return None


def _skipped(fit: Fit, reason: str, *first: Finding) -> Checks:
    if fit.family:
        return Checks(
            [
                *(Finding(check, "skipped", reason) for check in generalised.ON_ROWS),
                *generalised.from_the_fit(fit),
            ],
            [],
        )
    rest = [Finding(check, "skipped", reason) for check in CHECKS[len(first) : -1]]
    return Checks([*first, *rest, collinearity_finding(fit)], [])


def run_checks(fit: Fit, sample: Sample | None, labels: RowLabels = lambda rows: {}) -> Checks:
    """`sample` may be None where reason_to_skip gives a reason."""
    if (reason := reason_to_skip(fit)) or sample is None:
        return _skipped(fit, reason or "")
    base = fit.design.transform.base
    if not fit.family and len(np.unique(sample.response)) == 2:
        message = (
            f"{label(base)} takes only two values, "
            "and a line is the wrong model for a yes/no response: it can "
            "predict chances below 0 or above 1. Use logistic regression: glm(), or --family binomial."
        )
        return _skipped(fit, "They do not apply to a yes/no response.", Finding("linearity", "warn", message))
    with np.errstate(all="ignore"):
        checks = (generalised.examine if fit.family else _examine)(
            Evidence.of(sample), partial(name_rows, labels)
        )
    notes = []
    if fit.n < SMALL_SAMPLE and any(finding.status == "ok" for finding in checks.findings[:-1]):
        notes.append(Note("caution", f"A pass is not proof: {weak_power(fit.n)}."))
    if not sample.complete:
        drawn = f"a seeded sample of {sample.drawn.sum():,} rows, plus the most extreme of all {fit.n:,}"
        notes.append(Note("rows", f"Checked on {drawn}."))
    if fit.design.formula.random:
        between = "How the groups' effects are spread, and how they follow the predictors, is not checked"
        notes.append(Note("caution", f"The checks judge the residuals within groups. {between}."))
    return replace(checks, notes=notes)


def _examine(evidence: Evidence, name: RowNamer) -> Checks:
    find_curves, find_patterns = CurveFinder(evidence), VariancePatternFinder(evidence)
    # One outlying row can look like any flaw, so such rows are set aside before anything else is judged.
    straight = set_outliers_aside(evidence.start())
    first_look, dominant = straight, dominant_rows(straight)
    curves, refit = find_curves(straight, Dependence())
    patterns, variances = find_patterns(refit, Dependence())
    dependence = (
        find_dependence(replace(refit, precision=refit.precision / variances) if patterns else refit)
        if not refit.exhausted
        else Dependence()
    )

    if curves or patterns or dependence.found:
        # Rows that only looked outlying come back, and each flaw must now stand with the others allowed for.
        if curves or patterns:
            kept = set_outliers_aside(replace(refit, precision=refit.precision / variances)).kept & ~dominant
            straight, refit = straight.keeping(kept), refit.keeping(kept)
        patterns, variances = find_patterns(refit, dependence)
        curves, refit = find_curves(replace(straight, precision=straight.precision / variances), dependence)
        refit = refit.keeping(set_outliers_aside(refit).kept & ~dominant)
        dependence = find_dependence(refit) if not refit.exhausted else dependence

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
    allowed_for = curves or patterns or (outlying | dominant).any()
    subject = "With the other flaws allowed for, the residuals" if allowed_for else "The residuals"

    is_series = (
        dependence.kind == "serial" and not evidence.fit.groups and not evidence.fit.spec.extra_columns
    )
    serial = dependence if is_series or refit.exhausted else in_time(refit)
    if (trends := find_trends(first_look, serial)) and serial is not None:
        dependence = serial
    findings = [
        linearity_finding(curves, evidence.fit.n, refit.n < evidence.sample.drawn.sum()),
        variance_finding(evidence, patterns),
        normality_finding(shape, not_normal, evidence, subject),
        independence_finding(evidence, dependence, trends, subject),
    ]
    if refit.exhausted:
        reason = "Nothing is left to judge once the other flaw is allowed for."
        findings = [f if f.status == "warn" else Finding(f.check, "skipped", reason) for f in findings]
    leads = Leads(
        [curve.shape.term for curve in curves if curve.shape.term],
        errors_for(evidence.fit, dependence),
        dependence.covariate.node if dependence.covariate else None,
        trends is not None,
    )
    return Checks([*findings, outliers, influence, collinearity_finding(evidence.fit)], [], leads)
