"""All the checks of a generalised model together, each after allowing for the flaws that could mimic it."""

from fitline.diagnostics.coding import coding_finding, find_codes
from fitline.diagnostics.collinearity import collinearity_finding
from fitline.diagnostics.evidence import Evidence
from fitline.diagnostics.finding import Checks, Finding
from fitline.diagnostics.generalised.curves import curve_finding, find_curves
from fitline.diagnostics.generalised.refits import FreeFit
from fitline.diagnostics.generalised.rows import row_findings, set_outliers_aside
from fitline.diagnostics.generalised.spread import dispersion_finding, zeros_finding
from fitline.diagnostics.independence import independence_finding
from fitline.diagnostics.leads import leads_of
from fitline.diagnostics.linearity import hinted_curve, shapes_of
from fitline.diagnostics.outliers import RowNamer
from fitline.diagnostics.strongest_dependence import find_dependence, in_time, in_unused_groups
from fitline.diagnostics.trends import find_trends
from fitline.errors import counted
from fitline.fitting.fit import Fit
from fitline.fitting.methods import Generalised
from fitline.results.notes import Hinted

ON_ROWS = ("linearity", "dispersion", "independence", "outliers", "influence")
FEWEST_EVENTS = 5  # for each coefficient (Vittinghoff and McCulloch 2007)


def _separation_finding(fit: Fit, method: Generalised) -> Finding:
    if method.separation is None:
        is_known = fit.spec.method != "firth"
        message = (
            "Every coefficient has a finite estimate."
            if is_known
            else "Firth's penalty keeps every estimate finite."
        )
        return Finding("separation", "ok", message)
    message = (
        f"{method.separation[0].upper()}{method.separation[1:]}. Firth's estimates are shown, "
        "whose size the data hardly "
        "limits. If that is so by definition, leave out the term or those rows; else merge sparse levels."
    )
    return Finding("separation", "warn", message, blames=list(method.separating))


def _events_finding(fit: Fit, method: Generalised) -> Finding:
    assert fit.family is not None
    if not fit.family.has_likelihood or fit.family.name == "gamma" or not fit.df_model:
        return Finding("events", "ok", "The model does not rest on a number of events.")
    is_by_row = method.is_binary and fit.design.formula.trials is None
    total = fit.n if is_by_row else method.total
    events = total * method.events / method.total
    events = round(min(events, total - events) if fit.family.is_binomial else events)
    seen = f"{counted(events, 'row')} of the rarer outcome" if is_by_row else counted(events, "event")
    seen += f" for {counted(fit.df_model, 'coefficient')}"
    if events >= FEWEST_EVENTS * fit.df_model:
        return Finding("events", "ok", f"Enough: {seen}.", size=events / fit.df_model)
    remedy = "Use fewer terms" + ("." if fit.is_penalised else ', or method="firth".')
    message = Hinted(
        f"Only {seen}: under {FEWEST_EVENTS} each, effects are exaggerated and intervals rough.", remedy
    )
    return Finding("events", "warn", message, size=events / fit.df_model)


def from_the_fit(fit: Fit) -> list[Finding]:
    """Those that need no rows."""
    assert isinstance(fit.method, Generalised)
    return [_separation_finding(fit, fit.method), _events_finding(fit, fit.method), collinearity_finding(fit)]


def examine(evidence: Evidence, name: RowNamer) -> Checks:
    fit, straight = evidence.fit, FreeFit.of(evidence)
    grouped = in_unused_groups(straight.linear)
    curves, refit = find_curves(straight, grouped)
    outlying, refit = set_outliers_aside(refit)
    dependence = grouped if grouped.found else find_dependence(refit.linear)
    if curves and (len(outlying) or dependence.found):
        curves, refit = find_curves(straight.keeping(refit.kept), dependence)
    if trends := find_trends(straight.linear, serial := in_time(refit.linear)):
        dependence = serial or dependence
    subject = (
        "With the other flaws allowed for, the residuals" if curves or len(outlying) else "The residuals"
    )
    findings = [
        curve_finding(fit, curves),
        dispersion_finding(refit),
        *([zeros_finding(refit)] if refit.has_theta else []),
        independence_finding(evidence, dependence, trends, subject),
        *row_findings(refit, outlying, name),
    ]
    codes = list(find_codes(straight.linear))
    hint = None if curves else hinted_curve(refit.linear, list(shapes_of(evidence)), dependence)
    leads = leads_of(evidence, curves, dependence, trends, codes, hint)
    return Checks([*findings, *from_the_fit(fit), coding_finding(codes)], [], leads)
