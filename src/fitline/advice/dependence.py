"""Remedies for rows that come in groups or in time. Each is judged by whether it suffices here."""

from collections.abc import Iterator
from dataclasses import replace

from fitline.advice.bench import Bench, Trial
from fitline.data.cells.levels import factorise
from fitline.diagnostics.structure import MANY_LEVELS

_FEWEST_CLUSTERS = 5
_MOST_STEPS = 3


def level_count(trial: Trial, name: str) -> int:
    return len(factorise([trial.sample.selection.columns[name]])[0])


def _is_nested(trial: Trial, inner: str, outer: str) -> bool:
    columns = trial.sample.selection.columns
    return len(factorise([columns[inner], columns[outer]])[0]) == level_count(trial, inner)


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
    has_lags = any(own.is_in_time for own in bench.original.derivation.definitions)
    is_plain = is_plain and not (
        has_lags and spec.order is None and spec.panel is None
    )  # they would cross groups
    # Clustered errors have little to go on where the groups are few. A factor cannot predict a new one.
    if is_plain and len(clusters) == 1 and 2 < level_count(now, clusters[0]) < MANY_LEVELS:
        yield bench.tried(replace(revision, group=clusters[0]), replace(spec, method="ols"))
    is_free = clusters and not (revision.blocks or formula.groups) and clusters[-1] not in spec.clusters
    if is_free and level_count(now, clusters[-1]) < (MANY_LEVELS if clusters[1:] else _FEWEST_CLUSTERS):
        blocked = bench.tried(replace(revision, blocks=clusters[-1]), spec)
        yield blocked if blocked and blocked.overlaps <= now.overlaps else None
    if leads.errors:
        errors = dict(leads.errors)
        if errors["se"] == "hac" and spec.order is None and not spec.panel:
            errors["order"] = bench.unused_clock(now)
        elif clusters and min(level_count(now, name) for name in clusters) < (
            MANY_LEVELS if clusters[1:] else _FEWEST_CLUSTERS
        ):
            return
        elif clusters[1:] and _is_nested(now, *clusters[:2]):
            errors["cluster"] = clusters[1:]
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
