"""Terms that no check demands, but that are worth having once a model changes anyway."""

from dataclasses import replace

from fitline.advice.bench import Bench, Trial
from fitline.advice.curves import curve_share, further_forms, misfit
from fitline.diagnostics.evidence import skewness
from fitline.formula.nodes import spell

_SLIGHT = 0.15  # of the response's variance
_LONG_TAIL = 3.0  # skewness
_LEAST_GAIN = 3.0  # in deviance, for a log in place of its column
_MOST_LOGS = 5


def with_likely_term(bench: Bench, best: Trial) -> Trial:
    """Once the first form has proved wrong, an interaction needs less proof of its own. One that the checks
    name may also give each level of a factor its own spline."""
    leads, revision = best.checks.leads, best.revision
    term = next(iter(leads.interactions), "") if revision.has_splines else leads.likely_term
    if not term or "linearity" not in bench.first_flaws or revision.more_terms:
        return best
    has_factor = any(spell(node) in term.split(":") for node in best.fit.design.levels)
    if revision.is_bendy and not (revision.has_splines and has_factor):
        return best
    trial = bench.tried(replace(revision, more_terms=[term]), best.spec)
    if trial and "constant_variance" in trial.flaws and trial.spec.method == "ols":
        trial = bench.tried(trial.revision, trial.spec.with_robust_errors())
    if trial is None or trial.rests_on_few_rows or trial.burden > best.burden or "linearity" in trial.flaws:
        return best
    return trial if bench.held_out(trial).loss_against(bench.held_out(best)) < 0 else best


def with_likely_square(bench: Bench, best: Trial) -> Trial:
    """Where the form changes anyway, a predictor whose slope all but surely turns gets its square."""
    node, revision = best.checks.leads.likely_bend, best.revision
    if (
        node is None
        or node in revision.predictors
        or revision.is_bendy
        or not (revision.reshapes or best.fit.family)
    ):
        return best
    square = next((form for form in bench.forms.get(node, ()) if form.squared and form.node == node), None)
    trial = square and bench.tried(
        replace(revision, predictors={**revision.predictors, node: square}), best.spec
    )
    is_sound = trial and not trial.rests_on_few_rows and trial.burden <= best.burden
    return trial if trial and is_sound else best


def with_powers(bench: Bench, now: Trial) -> Trial:
    """Logs of predictors, where the model changes anyway and they fit better. A log link would make each
    effect exponential, where an amount more often acts as a power; and a long tail would set its slope."""
    fit, values = now.fit, bench.sample.values
    if (
        fit.design.formula.random
        or now.spec.method == "robust"
        or now.spec.weights != bench.original.spec.weights
    ):
        return now
    has_log_link = fit.statistics.get("link") == "log"
    logs = [
        (node, form)
        for node, form in further_forms(bench, now)
        if form.is_log and ((has_log_link and form.is_wide) or skewness(values.numbers(node)) > _LONG_TAIL)
    ]
    revision = now.revision
    for node, log in logs[:_MOST_LOGS]:
        logged = replace(revision, predictors={**revision.predictors, node: log})
        if found := bench.fitted(logged, now.spec):
            scale = (found.covariance.variance if found.family else 1) * now.checks.leads.design_effect**0.5
            if (misfit(fit) - misfit(found)) / scale > max(_LEAST_GAIN, found.n / 100):
                revision, fit = logged, found
    trial = None if fit is now.fit else bench.checked(revision, fit)
    # A better fit can bring a slight misfit to light, which was there before.
    is_sound = trial and set(trial.flaws) <= {*now.flaws, "outliers", "linearity"}
    return trial if trial and is_sound and curve_share(trial) < curve_share(now) + _SLIGHT else now
