"""Units that are seen again and again: their common years, and their slopes within."""

import math
from collections.abc import Iterable
from dataclasses import replace

from fitline.advice.bench import Bench, Trial
from fitline.advice.dependence import level_count
from fitline.data.cells.levels import factorise
from fitline.diagnostics.structure import MANY_LEVELS, repeating
from fitline.formula.nodes import columns_of
from fitline.results.numbers import beside_error, p_phrase

_MOST_PERIODS, _CLEAR = 50, 0.05
_SHORT_YEARS = 50  # above which two digits that take turns are years


def _periods(trial: Trial, unit: str, unused: Iterable[str]) -> str | None:
    """An unused column of years, in each of which most units have one row."""
    rows = trial.sample
    for levels in filter(None, (repeating(name, rows, fewest=2) for name in unused if name != unit)):
        cells = len(factorise([rows.selection.columns[unit], levels.codes * 1.0])[0])
        is_time = levels.values is not None and (
            levels.are_years or (levels.values.min() > _SHORT_YEARS and levels.is_cycle)
        )
        if is_time and cells == rows.n > 0.7 * levels.count * level_count(trial, unit):
            return levels.name
    return None


def _moves_a_slope(before: Trial, after: Trial) -> bool:
    old = {row["term"]: row["estimate"] for row in before.fit.coefficients[1:]}
    rows = (row for row in after.fit.coefficients if row["term"] in old)
    return any(abs(row["estimate"] - old[row["term"]]) > 2 * row["std_error"] for row in rows)


def with_periods(bench: Bench, trial: Trial) -> Trial:
    """The years of a panel get a term each, if they clearly differ. Many must also move a slope."""
    spec, revision, units = trial.spec, trial.revision, trial.spec.clusters[:1]
    if not units or bench.original.spec.clusters or revision.blocks or trial.fit.groups:
        return trial
    year = _periods(trial, units[0], bench.sample.unused)
    if year is None or level_count(trial, year) > _MOST_PERIODS or set(spec.clusters[1:]) - {year}:
        return trial
    found = bench.tried(replace(revision, blocks=year), replace(spec, cluster=units[0]))
    if found is None or found.overlaps > trial.overlaps:
        return trial
    [term] = (term for term in found.fit.design.terms if columns_of(*term.nodes) == [year])
    p_values = [row["p_value"] for row in found.fit.coefficients[term.span] if not math.isnan(row["p_value"])]
    is_clear = min(p_values, default=1.0) * term.width < _CLEAR
    return found if is_clear and (term.width < MANY_LEVELS - 1 or _moves_a_slope(trial, found)) else trial


def within_groups(bench: Bench, trial: Trial) -> str:
    """A sentence, where slopes within the groups that were found are not those across them."""
    found = [name for name in trial.spec.clusters[:1] if name in bench.sample.unused]
    if not found or trial.fit.family or trial.fit.design.formula.groups:
        return ""
    year = _periods(trial, found[0], (name for name in bench.sample.unused if name != trial.revision.blocks))
    absorbed = replace(trial.revision, absorbed=[*found, *filter(None, [year])])
    if (fit := bench.fitted(absorbed, replace(trial.spec, cluster=found[0]))) is None:
        return ""
    across = {row["term"]: row for row in trial.fit.coefficients}
    curved = set(columns_of(*(form.node for form in trial.revision.predictors.values() if form.is_bendy)))
    terms = (
        term for term in fit.design.terms if term.width == 1 and not curved & set(columns_of(*term.nodes))
    )
    slopes, said = {fit.design.names[term.start] for term in terms}, []
    for row in (row for row in fit.reported if row["term"] in slopes):
        other = across.get(row["term"], row)
        gap = abs(row["estimate"] - other["estimate"])
        if gap > max(2 * max(row["std_error"], other["std_error"]), 0.25 * abs(other["estimate"])):
            inside, pooled = (beside_error(own["estimate"], gap) for own in (row, other))
            said.append(f"of {row['term']} is {inside} ({p_phrase(row['p_value'])}), against {pooled}")
    if not said:
        return ""
    within = f"Within each {found[0]}{f' and {year}' * bool(year)}"
    return (
        f"{within}, the coefficient {'; that '.join(said[:3])} across all rows. So the advised model "
        f"also compares one {found[0]} with another. If you ask what a change does within one, "
        f"as with a policy, fit {fit.spec.formula} with the same errors."
    )
