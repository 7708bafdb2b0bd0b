"""Do neighbouring rows, or rows of one group, err alike, and do the standard errors allow for it?"""

from dataclasses import replace
from typing import Any

from fitline.diagnostics.consequences import with_other_errors
from fitline.diagnostics.dependence import ALPHA, Dependence
from fitline.diagnostics.evidence import Evidence
from fitline.diagnostics.finding import Finding, no_sign, slight
from fitline.diagnostics.serial import LEAST_SERIAL
from fitline.diagnostics.trends import Trends
from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.formula.nodes import calls_in, spell, spell_name
from fitline.results.notes import Hinted
from fitline.results.numbers import percent, proportion


def errors_for(evidence: Evidence, dependence: Dependence) -> dict[str, Any]:
    """The options for standard errors that allow for it, and for the clusters already named; if any do."""
    fit = evidence.fit
    if dependence.kind == "seasons":
        return {}
    if not dependence.within:
        is_in_time = evidence.is_series and (fit.spec.order is not None or not fit.spec.clusters)
        return {"se": "hac", "cluster": None, "lags": None} if is_in_time else {}
    names = list(dict.fromkeys([*fit.spec.clusters[:1], dependence.within[0]]))
    if dependence.within == (fit.spec.order,) and fit.spec.panel is not None:
        names = [fit.spec.clusters[0] if fit.spec.clusters else fit.spec.panel, *dependence.within]
    return {"se": "cluster", "cluster": names, "lags": None}


def _where(fit: Fit, dependence: Dependence) -> str:
    unit, order = ":".join(dependence.within), fit.spec.order
    if dependence.kind != "serial":
        return f"within clusters of {unit}" if unit in fit.spec.clusters else f"within each level of {unit}"
    ordering = f"the order of {order}" if order else "file order"
    return f"with their neighbours in {ordering}{f' within {unit}' if unit else ''}"


def _trend_message(fit: Fit, trends: Trends) -> str:
    names = listing(trends.predictors, 4)
    if not trends.wanders:
        return (
            f"The response and {names} both trend over time, "
            "and a trend of its own explains what the model leaves. "
            "Two trends look related whether or not they are, and no standard errors mend that. "
            f"Add {fit.spec.order or 'time'} as a predictor, or model the changes with diff()."
        )
    if not names and any(call.function == "diff" for call in calls_in(fit.design.formula.response)):
        return "Even these changes wander, so that HAC errors are too small. Look for a shift in the trend."
    if not names:
        return (
            "They wander like a random walk (a unit root cannot be ruled out), "
            "so that even HAC errors are too "
            "small. Look for a curve, or model the changes with diff()."
        )
    also = f", as {names} {'do' if trends.predictors[1:] else 'does'}"
    return (
        f"They wander like a random walk (a unit root cannot be ruled out){also}. "
        "Such series look related whether "
        "or not they are, and no standard errors mend that. Model the changes, with diff() on both sides."
    )


def _remedy(evidence: Evidence, dependence: Dependence) -> str:
    """It starts with a space, unless it has a hint."""
    fit = evidence.fit
    if not fit.design.formula.random:
        if not (errors := errors_for(evidence, dependence)):
            return Hinted(
                "Nothing shows that order to be one in time. "
                "The rows may be grouped or sorted by something that the model lacks.",
                'If it is time, pass order= or se="hac".',
            )
        effect = with_other_errors(evidence, **errors)
        if dependence.within == (fit.spec.order,):
            return f"{effect} Or absorb the periods, with | {spell_name(str(fit.spec.order))}."
        if dependence.within or fit.spec.order:
            return effect
        return (
            f"{effect} If the order is not time, the rows may be grouped by something that the model lacks."
        )
    group = ":".join(map(spell_name, fit.design.formula.group_columns))
    if dependence.covariate is not None:
        slope = spell(dependence.covariate.node)
        return f" Its standard error is too small. Let it vary: (1 + {slope} | {group})."
    if not dependence.within or dependence.within[0] in evidence.sample.unused:
        return (
            " The rows may be grouped by something that the model lacks, so standard errors may be too small."
        )
    return Hinted(
        "The random effects do not allow for this, so standard errors may be too small. "
        "Let the effect of time, or of a factor, vary by group.",
        "Or leave out the random effects and pass cluster=.",
    )


def independence_finding(
    evidence: Evidence, dependence: Dependence, trends: Trends | None, subject: str
) -> Finding:
    fit, where = evidence.fit, _where(evidence.fit, dependence)
    if dependence.skipped:
        return Finding("independence", "skipped", dependence.skipped)
    if not dependence.found:
        if trends:
            return Finding("independence", "warn", _trend_message(fit, trends), blames=trends.predictors)
        if dependence.p_value < ALPHA and not dependence.matters and dependence.kind == "serial":
            seen = f"The residuals correlate {where} (r = {proportion(dependence.correlation, 2)})"
            if abs(dependence.correlation) < LEAST_SERIAL:
                return slight("independence", seen)
            if dependence.is_doubtful:
                return Finding(
                    "independence", "skipped", f"{seen}, but that order seems not to be one in time."
                )
            harmless = "but no predictor follows that order enough for its standard error to suffer"
            return Finding("independence", "ok", f"{seen}, {harmless}.")
        if dependence.within and dependence.within[0] in evidence.sample.unused:
            return no_sign("independence", "of groups among the other columns that matter", fit.n)
        return no_sign("independence", f"that residuals correlate {where}", fit.n)
    blamed = list(dependence.within or filter(None, [fit.spec.order]))
    if dependence.kind == "seasons":
        assert dependence.clusters is not None
        unnamed = (
            f"Add a column for them, which repeats every {dependence.clusters.max() + 1} rows, as a factor."
        )
        remedy = f"Add factor({dependence.within[0]})." if dependence.within else unnamed
        seen = f"{subject} follow the seasons, so that predictions are biased in each. {remedy}"
        return Finding("independence", "warn", seen, [], dependence.p_value, dependence.correlation, blamed)
    if dependence.is_drift:
        seen = f"{subject} drift slowly along the series."
    elif dependence.covariate is None:
        seen = f"{subject} correlate {where} (r = {proportion(dependence.correlation, 2)})."
    else:
        seen = (
            f"The effect of {dependence.covariate.label} differs between levels of "
            f"{':'.join(dependence.within)} "
            f"({percent(dependence.correlation)} of the residual variance)."
        )
        blamed.append(dependence.covariate.label)
    found = Finding("independence", "warn", seen, [], dependence.p_value, dependence.correlation, blamed)
    if fit.has_lagged_response and dependence.kind == "serial":
        bias = "Beside a lagged response that biases the coefficients, which no standard errors mend."
        return replace(found, message=f"{seen} {bias} Add further lags, of the response and the predictors.")
    if trends:
        return replace(
            found, message=f"{seen} {_trend_message(fit, trends)}", blames=blamed + trends.predictors
        )
    if dependence.is_allowed_for:
        return replace(found, status="ok", message=f"{seen} The standard errors allow for this.")
    if isinstance(remedy := _remedy(evidence, dependence), Hinted):
        return replace(found, message=Hinted(f"{seen} {remedy.fact}", remedy.hint))
    return replace(found, message=seen + remedy)
