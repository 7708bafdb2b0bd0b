"""Remedies for rows that come in groups or in time. Each is judged by whether it suffices here."""

from collections.abc import Iterator
from dataclasses import replace

from fitline.advice.bench import Bench, Trial
from fitline.data.cells.levels import factorise
from fitline.diagnostics.structure import MANY_LEVELS
from fitline.diagnostics.time_order import time_column
from fitline.results.numbers import beside_error, p_phrase

_FEWEST_CLUSTERS = 5
_MOST_STEPS = 3


def _count(trial: Trial, name: str) -> int:
    return len(factorise([trial.sample.selection.columns[name]])[0])


def _is_nested(trial: Trial, inner: str, outer: str) -> bool:
    columns = trial.sample.selection.columns
    return len(factorise([columns[inner], columns[outer]])[0]) == _count(trial, inner)


def _overlaps(trial: Trial) -> bool:
    return any(finding.check == "collinearity" for finding in trial.checks.warnings)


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
    if is_plain and len(clusters) == 1 and 2 < _count(now, clusters[0]) < MANY_LEVELS:
        yield bench.tried(replace(revision, group=clusters[0]), replace(spec, method="ols"))
    is_free = clusters and not (revision.blocks or formula.groups) and clusters[-1] not in spec.clusters
    if is_free and _count(now, clusters[-1]) < (MANY_LEVELS if clusters[1:] else _FEWEST_CLUSTERS):
        blocked = bench.tried(replace(revision, blocks=clusters[-1]), spec)
        yield blocked if blocked and _overlaps(blocked) <= _overlaps(now) else None
    if leads.errors:
        errors = dict(leads.errors)
        if errors["se"] == "hac" and spec.order is None and not spec.panel:
            errors["order"] = name if (name := time_column(now.sample)) in now.sample.unused else None
        elif clusters and min(_count(now, name) for name in clusters) < (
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


def within_groups(bench: Bench, trial: Trial) -> str:
    """A sentence, where a slope within the groups that were found is not the one across them."""
    found = [name for name in trial.spec.clusters[:1] if name in bench.sample.unused]
    if not found or trial.fit.family or trial.fit.design.formula.groups:
        return ""
    absorbed = replace(trial.revision, absorbed=found[0])
    if (fit := bench.fitted(absorbed, replace(trial.spec, cluster=found[0]))) is None:
        return ""
    across = {row["term"]: row for row in trial.fit.coefficients}
    slopes = {fit.design.names[term.start] for term in fit.design.terms if term.width == 1}
    for row in (row for row in fit.reported if row["term"] in slopes):
        other = across.get(row["term"], row)
        gap = abs(row["estimate"] - other["estimate"])
        if gap > max(2 * max(row["std_error"], other["std_error"]), 0.3 * abs(other["estimate"])):
            inside, pooled = (beside_error(own["estimate"], gap) for own in (row, other))
            return (
                f"Within each {found[0]}, the coefficient of {row['term']} is {inside} "
                f"({p_phrase(row['p_value'])}), against {pooled} across all rows. If you ask what goes with "
                f"a change within one {found[0]}, fit {fit.spec.formula} with the same errors."
            )
    return ""
