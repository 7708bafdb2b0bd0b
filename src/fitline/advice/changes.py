"""The model of changes from one row to the next, for series whose levels no standard errors can save."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fitline.advice.bench import Bench, Trial, with_columns_for
from fitline.advice.forms import FAMILIAR_SPAN, response_forms
from fitline.advice.search import Revision
from fitline.data.source import Source
from fitline.diagnostics.checks import run_checks
from fitline.diagnostics.serial import LEAST_SERIAL
from fitline.diagnostics.time_order import is_dated, is_even, persistence
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import fit_model
from fitline.fitting.options import Spec
from fitline.fitting.sampling import draw_sample
from fitline.formula.evaluate import is_basis
from fitline.formula.nodes import Node, columns_of
from fitline.numerics.arrays import Floats

_SURELY_IN_TIME, _DRIFTING, _SHORT = 0.9, 0.6, 100
# Past these correlations of neighbours, in the residuals and in a predictor, HAC errors are far too small.
_PERSISTENT, _SLOW, _WITH_SLOW = 0.75, 0.75, 0.45


def _can_be_differenced(fit: Fit, spec: Spec) -> bool:
    formula = fit.design.formula
    is_plain = all(len(term) == 1 and not is_basis(term[0]) for term in formula.terms)
    has_more = fit.design.levels or formula.groups or formula.offsets or spec.panel or spec.weights
    return spec.se == "hac" and is_plain and not (has_more or fit.has_lagged_response)


def _needs_it(trial: Trial, series: Sequence[Floats]) -> bool:
    """`series` are the predictors other than time."""
    leads, slowness = trial.checks.leads, [persistence(values) for values in series]
    smooth = sum(own > _SURELY_IN_TIME for own in slowness)
    is_sure = smooth == len(series) or (smooth and (leads.has_trends or leads.serial > _SURELY_IN_TIME))
    if not (is_sure or is_dated(trial.sample)):
        return False
    if any((np.diff(values) == 0).mean() > 0.8 for values in series):
        return leads.has_trends and len(series) > 1  # the change of a step is a single row
    most = _WITH_SLOW if max(slowness, default=0.0) > _SLOW else _PERSISTENT
    return leads.has_trends or leads.serial > (most if series else _SURELY_IN_TIME)


def _scales(bench: Bench, base: Trial, clocks: Sequence[Node]) -> Iterator[Revision]:
    """As they are, and in logs, whose changes are rates of growth."""
    yield base.revision
    log = next((form for form in response_forms(bench.sample)[1:] if form.is_log), None)
    forms = ((node, form) for node, own in bench.forms.items() for form in own[1:])
    if log and bench.sample.response.min() > 0:
        logs = {node: form for node, form in forms if form.is_log and node not in clocks}
        spans = {node: bench.original.tally.span(columns_of(node)[0]) for node in logs}
        wide = {node: logs[node] for node, (least, most) in spans.items() if 0 < FAMILIAR_SPAN * least < most}
        yield replace(base.revision, response=log, predictors=wide)
        if any(form.strands_rows for form in wide.values()):
            kept = {node: form for node, form in wide.items() if not form.strands_rows}
            yield replace(base.revision, response=log, predictors=kept)


def _checked(revision: Revision, spec: Spec, source: Source) -> Trial | None:
    try:  # on all the rows, since a sample has gaps
        fit = fit_model(spec, source := with_columns_for(spec, source))
        rows = draw_sample(fit, source)
    except FitlineError:
        return None
    return Trial(revision, fit, run_checks(fit, rows), rows)


def _differenced(bench: Bench, base: Trial, revision: Revision, source: Source) -> Trial | None:
    """None where the steps grow or shrink with time, as along a smooth curve. In a short series HAC errors
    have few degrees of freedom, so they stay only if neighbouring steps are alike."""
    spec = replace(base.spec, formula=revision.formula(bench.original), floor=None, ceiling=None)
    if (trial := _checked(revision, spec, source)) is None:
        return None
    rows = trial.sample.without_extremes()
    if revision.dropped and abs(np.corrcoef(rows.residuals, rows.place)[0, 1]) > _DRIFTING:
        return None
    is_free = abs(persistence(rows.residuals)) < LEAST_SERIAL and bench.original.spec.se != "hac"
    is_free = is_free and trial.fit.n < _SHORT and trial.fit.df_model > 0
    plain = _checked(revision, replace(spec, se="hc3", lags=None), source) if is_free else None
    return plain if plain and "independence" not in plain.flaws else trial


def in_changes(bench: Bench, base: Trial, best: Trial, source: Source) -> Trial | None:
    """A plain curve in time may mend a series. But a spline, or a curve in a predictor that wanders, can be
    bent to fit any series, so there the user's own terms decide."""
    if best.fit.family or not _can_be_differenced(bench.original, base.spec) or base.revision.predictors:
        return None
    columns = {
        node: np.asarray(base.sample.values.numbers(node))
        for node in bench.original.design.formula.appearance
    }
    clocks = [node for node, values in columns.items() if is_even(values)]
    series = [values for node, values in columns.items() if node not in clocks]
    is_plain = (
        not best.revision.has_splines
        if not series
        else best.revision.has_only_logs and not base.checks.leads.has_trends
    )
    judged = best if is_plain else base
    if not _needs_it(judged, series):
        return None
    revisions = (replace(own, is_differenced=True, dropped=clocks) for own in _scales(bench, base, clocks))
    trials = filter(None, (_differenced(bench, base, own, source) for own in revisions))
    jacobian = 2 * float(np.log(bench.sample.response).mean())

    def misfit(trial: Trial) -> float:
        """For each row, on the response's own scale. A warning counts as a fifth more variance."""
        spread = 2 * math.log(trial.fit.sigma or 1e-300) + (jacobian if trial.revision.response.cost else 0.0)
        is_like_best = trial.revision.response.is_log == best.revision.response.is_log
        return spread + 0.2 * trial.burden - 4 * is_like_best / trial.fit.n

    return min(trials, key=misfit, default=None)
