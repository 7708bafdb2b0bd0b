"""Which kinds of dependence a fit is tested for, and which of them is reported."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitline.diagnostics.dependence import (
    Dependence,
    codes_of,
    in_clusters,
    in_slopes,
    lasting,
    lies_in_clusters,
)
from fitline.diagnostics.evidence import Evidence, Refit
from fitline.diagnostics.hidden_groups import (
    in_seasons,
    in_whole_plots,
    is_stretch_of_time,
    strongest_grouping,
)
from fitline.diagnostics.serial import between_neighbours, with_drift
from fitline.diagnostics.structure import MANY_LEVELS
from fitline.diagnostics.time_order import has_clock


def _groups(evidence: Evidence) -> list[tuple[str, ...]]:
    return [grouping.names for grouping in evidence.fit.groups.groupings] if evidence.fit.groups else []


def _units(evidence: Evidence) -> list[tuple[str, ...]]:
    """What the rows may be series of."""
    spec = evidence.fit.spec
    filed = [(levels.name,) for levels in evidence.filed_factors if levels.count >= MANY_LEVELS][:1]
    groups = _groups(evidence)[:3] or ([] if evidence.is_series else filed)
    return [(spec.panel,)] if spec.panel else [own for own in groups if own != (spec.order,)]


def _finer_clusters(evidence: Evidence, unit: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Neighbours that share one of these are allowed for."""
    names = evidence.fit.spec.clusters
    if not names or lies_in_clusters(evidence, codes_of(evidence, unit)):
        return []
    return [
        (name,)
        for name in names
        if codes_of(evidence, (*unit, name)).max() == codes_of(evidence, (name,)).max()
    ]


def _has_one_row_at_a_time(evidence: Evidence) -> bool:
    order = evidence.fit.spec.order
    return order is not None and codes_of(evidence, (order,)).max() + 1 == evidence.sample.n


def in_time(refit: Refit) -> Dependence | None:
    """The serial correlation, where rows are one series or a panel. Clusters by unit allow for any
    pattern."""
    spec, units = refit.evidence.fit.spec, _units(refit.evidence)
    if _has_one_row_at_a_time(refit.evidence) or not (units or spec.clusters):
        found = find_dependence(refit) if refit.evidence.likely_groups else Dependence()
        return None if found.found and found.within else between_neighbours(refit, ())
    return between_neighbours(refit, units[0]) if units and spec.se == "hac" else None


def _candidates(refit: Refit) -> Iterator[Dependence | None]:
    evidence, spec = refit.evidence, refit.evidence.fit.spec
    groups, is_mixed = _groups(evidence), bool(evidence.fit.design.formula.random)
    slopes = [in_slopes(refit, unit) for unit in groups[:3]]
    # Slopes that differ look serial too, and only random effects can mend them as such.
    yield from slopes if is_mixed else ()
    grouped = None if spec.panel and spec.se == "hac" else strongest_grouping(refit)
    within_units = [
        between_neighbours(refit, unit, _finer_clusters(evidence, unit)) for unit in _units(evidence)
    ]
    if grouped and grouped.found and within_units and not (groups or spec.panel):
        # Samples within each batch make neighbours alike too, and are what a remedy needs.
        yield grouped if grouped.correlation > within_units[0].correlation else None
    yield from within_units
    yield from () if is_mixed else slopes
    yield from (in_whole_plots(refit, unit) for unit in groups[:1])
    periods = [spec.order] if spec.panel is not None and spec.order is not None else []
    for name in dict.fromkeys([*spec.clusters, *periods]):
        if (name,) not in groups:
            yield in_clusters(refit, name)
    named = [*(groups or _units(evidence)), *((name,) for name in spec.clusters)]
    has_one_order = spec.panel is None and (
        not named or spec.order is None or _has_one_row_at_a_time(evidence)
    )
    serial = between_neighbours(refit, (), apart=named) if has_one_order else None
    serial = with_drift(refit, serial) if serial and not named else serial
    is_grouped = grouped and grouped.found and not (serial and is_stretch_of_time(refit, grouped, serial))
    in_runs = is_grouped and not (
        grouped and grouped.clusters is not None and np.diff(grouped.clusters).all()
    )
    if (not in_runs or has_clock(evidence.sample)) and (seasons := in_seasons(refit)):
        yield seasons
    elif in_runs or (is_grouped and not has_clock(evidence.sample)):
        yield from (grouped, serial)
    else:
        yield from (serial, grouped and replace(grouped, matters=False))
    if spec.panel is not None and spec.se == "hac" and (spec.panel,) not in groups:
        yield lasting(refit, spec.panel)


def in_unused_groups(*refits: Refit) -> Dependence:
    """Judged before any curve, since one in a predictor that differs between groups would take up theirs."""
    for refit in refits if refits[0].evidence.likely_groups else ():
        found = Dependence() if refit.exhausted else find_dependence(refit)
        if found.found and found.kind == "clusters" and found.within[0] in refit.evidence.sample.unused:
            return found
    return Dependence()


def find_dependence(refit: Refit) -> Dependence:
    """The first that is found and not allowed for; else the first found; else the first that was judged."""
    every = [found for found in _candidates(refit) if found]
    judged = [found for found in every if not found.skipped]
    judged = [replace(found, p_value=min(found.p_value * len(judged), 1.0)) for found in judged]
    if not judged:
        return every[0] if every else Dependence(skipped="Too few rows to judge.")
    return min(
        judged,
        key=lambda own: (
            not own.found,
            own.found and own.is_allowed_for,
            not own.found and own.kind == "slopes",
        ),
    )
