"""Remedies for rows that come in groups or in time. Each is judged by whether it suffices here."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitline.advice.bench import Bench, Trial, with_columns_for
from fitline.data.cells.levels import factorise
from fitline.data.source import Source
from fitline.diagnostics.checks import run_checks
from fitline.diagnostics.structure import MANY_LEVELS, is_even, persistence, time_column
from fitline.errors import FitlineError
from fitline.fitting.fit_model import fit_model
from fitline.fitting.sampling import draw_sample
from fitline.formula.evaluate import width_of
from fitline.formula.nodes import Node

_FEWEST_CLUSTERS = 5
_MOST_STEPS, _SURELY_IN_TIME = 3, 0.9
# Past these correlations of neighbours, in the residuals and in a predictor, HAC errors are far too small.
_PERSISTENT, _SLOW, _WITH_SLOW = 0.75, 0.75, 0.45


def _count(trial: Trial, name: str) -> int:
    return len(factorise([trial.sample.selection.columns[name]])[0])


def _remedies(bench: Bench, now: Trial) -> Iterator[Trial | None]:
    leads, spec, revision = now.checks.leads, now.spec, now.revision
    formula, clusters = now.fit.design.formula, leads.errors.get("cluster") or []
    if formula.random and leads.varying is not None:
        yield bench.tried(replace(revision, varying=leads.varying), spec)
    if bench.original.spec.method == "robust":  # which has no other errors, and must not be given up for them
        return
    if leads.season:
        yield bench.tried(replace(revision, season=leads.season), spec)
    if (formula.random and not revision.group) or (now.fit.has_lagged_response and not clusters):
        return
    is_plain = spec.se == "classical" and not (formula.groups or spec.family)
    # Clustered errors have little to go on where the groups are few.
    if is_plain and len(clusters) == 1 and _count(now, clusters[0]) < MANY_LEVELS:
        yield bench.tried(replace(revision, group=clusters[0]), replace(spec, method="ols"))
    if leads.errors:
        errors = dict(leads.errors)
        if errors["se"] == "hac" and spec.order is None and not spec.panel:
            errors["order"] = name if (name := time_column(now.sample)) in now.sample.unused else None
        elif clusters and min(_count(now, name) for name in clusters) < (
            MANY_LEVELS if clusters[1:] else _FEWEST_CLUSTERS
        ):
            return
        plain = replace(revision, group=None, varying=None)
        yield bench.tried(plain, replace(spec, method=spec.method if spec.family else "ols", **errors))


def allowing_for_dependence(bench: Bench, trial: Trial) -> Trial:
    for _ in range(_MOST_STEPS):
        if "independence" not in trial.flaws:
            break
        others = (other for other in _remedies(bench, trial) if other and other.spec != trial.spec)
        if (found := next(others, None)) is None:
            break
        trial = found
    return trial


def _clocks(trial: Trial) -> list[Node]:
    values = trial.sample.values
    return [node for node in trial.fit.design.formula.appearance if is_even(np.asarray(values.numbers(node)))]


def in_changes(bench: Bench, trial: Trial, source: Source) -> Trial | None:
    """The model of changes from one row to the next, where no errors can save that of the levels."""
    fit, leads = trial.fit, trial.checks.leads
    formula = fit.design.formula
    is_plain = (
        all(len(term) == 1 and width_of(term[0]) == 1 for term in formula.terms) and not fit.design.levels
    )
    if not is_plain or fit.family or formula.groups or formula.offsets or fit.has_lagged_response:
        return None
    if trial.spec.se != "hac" or trial.spec.panel or trial.spec.weights:
        return None
    clocks = _clocks(trial)
    others = [
        np.asarray(trial.sample.values.numbers(node)) for node in formula.appearance if node not in clocks
    ]
    is_slow = any(persistence(values) > _SLOW for values in others)
    is_dated = trial.spec.order is not None or time_column(trial.sample) is not None
    are_smooth = [persistence(values) > _SURELY_IN_TIME for values in others]
    if not (is_dated or all(are_smooth) or (any(are_smooth) and leads.serial > _SURELY_IN_TIME)):
        return None
    if any((np.diff(values) == 0).mean() > 0.8 for values in others) and not (
        leads.has_trends and others[1:]
    ):
        return None  # the change of a step is a single row
    if not others or not (leads.has_trends or leads.serial > (_WITH_SLOW if is_slow else _PERSISTENT)):
        return None
    revision = replace(trial.revision, is_differenced=True, dropped=clocks)
    spec = replace(trial.spec, formula=revision.formula(bench.original), floor=None, ceiling=None)
    try:  # on all the rows, since a sample has gaps
        fit = fit_model(spec, source := with_columns_for(spec, source))
        rows = draw_sample(fit, source)
    except FitlineError:
        return None
    return Trial(revision, fit, run_checks(fit, rows), rows)


def within_groups(bench: Bench, trial: Trial) -> str:
    """A sentence, where a slope within the groups that were found is not the one across them."""
    found = [name for name in trial.spec.clusters[:1] if name in bench.sample.unused]
    if not found or trial.fit.family or trial.fit.design.formula.groups:
        return ""
    absorbed = replace(trial.revision, absorbed=found[0])
    if (fit := bench.fitted(absorbed, replace(trial.spec, cluster=found[0]))) is None:
        return ""
    across = {row["term"]: row for row in trial.fit.coefficients}
    for row in fit.reported:
        other = across.get(row["term"], row)
        gap = abs(row["estimate"] - other["estimate"])
        if gap > max(2 * np.hypot(row["std_error"], other["std_error"]), 0.3 * abs(other["estimate"])):
            how = "has the other sign" if row["estimate"] * other["estimate"] < 0 else "has another size"
            return (
                f"Within each {found[0]}, the effect of {row['term']} {how}. "
                f"For that narrower question, fit {fit.spec.formula}."
            )
    return ""
