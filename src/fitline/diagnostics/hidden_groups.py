"""Do residuals follow groups or seasons that only the unused columns name?"""

from dataclasses import replace

import numpy as np

from fitline.data.cells.levels import missing
from fitline.diagnostics.coding import misfit, smooth_in
from fitline.diagnostics.dependence import (
    ALPHA,
    LEAST_WITHIN_CLUSTER,
    Dependence,
    codes_of,
    in_clusters,
    lies_in_clusters,
)
from fitline.diagnostics.evidence import Refit
from fitline.diagnostics.structure import MANY_LEVELS, Levels, LikelyGroups
from fitline.diagnostics.time_order import are_years, has_clock, row_counter, seasons_of_time
from fitline.errors import listing
from fitline.formula.nodes import columns_of, label, spell_name
from fitline.numerics.distributions import f_upper
from fitline.results.numbers import p_phrase

_MOST_SEASONS, _LEAST_SEASON, _LEAST_AMONG_FEW = 24, 0.3, 0.3
_MOST_FACTORS, _HINT, _LEAST_WIDENING = 3, 0.05, 0.3
_BY_DESIGN = 4.0  # so much more of the false alarms go to groups that were plainly planned


def _in_likely_groups(refit: Refit, likely: LikelyGroups) -> Dependence:
    levels, evidence = likely.levels, refit.evidence
    found = in_clusters(refit if likely.is_by_design else smooth_in(refit, levels), levels.name)
    if not likely.is_by_design:
        least = max(2 * LEAST_WITHIN_CLUSTER, 0.7 * in_clusters(refit, levels.name).correlation)
        return replace(found, matters=found.correlation >= least)
    if not found.skipped and not evidence.per_group and levels.count < 50:
        # Predictors that differ between a few groups take up much of their differences.
        found = replace(found, p_value=min(1.5 * min(misfit(refit, levels)[0], found.p_value), 1.0))
    # Three or four levels are more often a treatment that was left out, which harms no test.
    matters = found.matters and (levels.count > 4 or found.correlation >= _LEAST_AMONG_FEW)
    return replace(found, p_value=found.p_value / _BY_DESIGN, matters=matters)


def strongest_grouping(refit: Refit) -> Dependence | None:
    """The strongest grouping among the unused columns. Beside a known one, it must widen some error."""
    evidence, spec = refit.evidence, refit.evidence.fit.spec
    every = [_in_likely_groups(refit, likely) for likely in evidence.likely_groups]
    every = [
        replace(own, p_value=min(own.p_value * len(every), 1.0), is_allowed_for=False)
        for own in every
        if own.clusters is not None and not lies_in_clusters(evidence, own.clusters)
    ]

    def widens(own: Dependence) -> bool:
        return own.widens_an_error(evidence)

    def rank(own: Dependence) -> tuple[bool, bool, float, bool, float]:
        has_gaps = bool(
            missing(evidence.sample.selection.columns[own.within[0]]).any()
        )  # which would cost rows
        has_many = own.clusters is not None and own.clusters.max() + 1 >= MANY_LEVELS
        return (
            not own.found,
            not (has_many and widens(own)),
            max(own.p_value, 1e-12),
            has_gaps,
            -own.correlation,
        )

    # A slight likeness matters where a predictor differs only between large groups.
    planned = {own.levels.name for own in evidence.likely_groups if own.is_by_design and own.levels.count > 4}
    every = [
        replace(own, matters=own.matters or (own.within[0] in planned and widens(replace(own, matters=True))))
        for own in every
    ]
    # A few groups of any sizes that differ a little are more likely a predictor that was left out.
    loose = {
        own.levels.name
        for own in evidence.likely_groups
        if (own.levels.count < 2 * MANY_LEVELS or own.levels.effective_count < MANY_LEVELS)
        and not own.levels.is_balanced
    }
    every = [
        replace(own, matters=False)
        if own.within[0] in loose and own.correlation < LEAST_WITHIN_CLUSTER
        else own
        for own in every
    ]
    if spec.clusters or spec.panel or evidence.fit.groups or spec.se == "hac":
        every = [replace(own, matters=own.matters and widens(own)) for own in every]
    # Once rows are known to be grouped, a grouping that would widen an error needs less proof of its own.
    least = min((own.p_value for own in every), default=1.0)
    balanced = {own.levels.name for own in evidence.likely_groups if own.levels.is_balanced}
    every += [
        replace(own, p_value=least)
        for own in every
        if own.within[0] in balanced and least < ALPHA < own.p_value < 0.05
    ]
    return min(every, key=rank, default=None)


def in_whole_plots(refit: Refit, unit: tuple[str, ...]) -> Dependence | None:
    """Rows that share a group and a level of some factor, as when whole plots of each block get a variety.
    A factor of two levels has a slope instead."""
    evidence, found = refit.evidence, []
    formula = evidence.fit.design.formula
    for node, codes in evidence.factors[:_MOST_FACTORS]:
        if codes.max() < 2 or node in formula.varying or (name := columns_of(node)[0]) in unit:
            continue
        cells = Levels(name, codes_of(evidence, (*unit, name)), None)
        if cells.is_balanced and cells.sizes.min() > 1:
            p, share = misfit(refit, cells)
            own = Dependence("clusters", max(share, 0.0), p / _BY_DESIGN, share >= 2 * LEAST_WITHIN_CLUSTER)
            is_allowed_for = lies_in_clusters(evidence, cells.codes)
            found.append(
                replace(own, within=(*unit, name), clusters=cells.codes, is_allowed_for=is_allowed_for)
            )
    strongest = min(found, key=lambda own: own.p_value, default=None)
    return strongest and replace(strongest, p_value=strongest.p_value * len(found))


def in_seasons(refit: Refit) -> Dependence | None:
    """Among the steps of a series, since its slower waves would hide them."""
    evidence, fit = refit.evidence, refit.evidence.fit
    others = (own.levels for own in evidence.likely_groups if own.levels.is_filed_together)
    is_panel = (
        fit.groups or fit.spec.clusters or fit.spec.panel or any(levels.values is None for levels in others)
    )
    if is_panel or not evidence.is_series or not evidence.sample.complete:
        return None
    cycles = [replace(own.levels, name=spell_name(own.levels.name)) for own in evidence.likely_groups]
    cycles = [levels for levels in cycles if levels.is_cycle]
    if (dated := seasons_of_time(evidence.sample)) and np.count_nonzero(
        np.diff(dated.codes)
    ) >= 2 * dated.count:
        cycles.append(dated)
    if not cycles:  # quarters or months that no column names
        counter = row_counter(evidence.sample)
        names = {count: f"{spell_name(counter)} %% {count}" if counter else "" for count in (4, 12)}
        cycles = [Levels(name, np.arange(evidence.sample.n) % count, None) for count, name in names.items()]
    most = min(_MOST_SEASONS, evidence.sample.n / 3)
    every = (_in_cycle(refit, levels) for levels in cycles if 3 < levels.count <= most)
    return min((own for own in every if own.matters), key=lambda own: own.p_value, default=None)


def _in_cycle(refit: Refit, levels: Levels) -> Dependence:
    """The days of each month count as one row, their mean."""
    starts = np.flatnonzero(np.diff(levels.codes, prepend=-1))
    means = np.add.reduceat(refit.residuals, starts) / np.diff(starts, append=len(levels.codes))
    steps, codes = np.diff(means), levels.codes[starts[1:]]
    between = float((np.bincount(codes, steps - steps.mean()) ** 2 / np.bincount(codes).clip(1)).sum())
    share, df = between / (steps.var() * len(steps)), len(steps) - levels.count
    p = f_upper(share / (levels.count - 1) / max(1 - share, 1e-12) * df, levels.count - 1, df)
    matters, within = p < ALPHA / 10 and share > _LEAST_SEASON, (levels.name,) * bool(levels.name)
    return Dependence("seasons", share, p, matters, within=within, clusters=levels.codes)


def is_stretch_of_time(refit: Refit, grouped: Dependence, serial: Dependence) -> bool:
    """Whether the groups are only the years or the months of one series, which runs on across their ends."""
    if not serial.found or grouped.clusters is None:
        return False
    if np.diff(grouped.clusters).all() and grouped.correlation > serial.correlation:
        return False  # as the units of a panel that is filed by its periods
    recurs = np.count_nonzero(np.diff(grouped.clusters)) > 3 * grouped.clusters.max()
    if recurs and serial.correlation > max(0.5, 3 * grouped.correlation):
        return True
    if not refit.evidence.is_series:
        return bool(np.diff(grouped.clusters).all()) and serial.correlation > 2 * grouped.correlation
    if (
        has_clock(refit.evidence.sample)
        and np.count_nonzero(np.diff(grouped.clusters)) == grouped.clusters.max()
    ):
        return True
    sizes, at_end = np.bincount(grouped.clusters), np.diff(grouped.clusters) != 0
    steps = np.diff(refit.residuals) ** 2
    runs_on = at_end.all() or steps[at_end].mean() < 2.5 * steps[~at_end].mean()
    sample, name = refit.evidence.sample, grouped.within[0]
    column, kind = sample.selection.columns[name], sample.variables[name].kind
    is_in_time = at_end.all() or kind == "date" or (kind == "number" and are_years(np.asarray(column)))
    return bool(runs_on and is_in_time and np.mean(sizes == np.median(sizes)) >= 0.5)


def doubtful_groups(refit: Refit) -> str:
    """A remark. Where a predictor was set for whole groups, a likeness too faint to prove still matters."""
    evidence, fit = refit.evidence, refit.evidence.fit
    if fit.groups or fit.spec.clusters or fit.spec.se == "hac" or refit.exhausted:
        return ""
    for levels in (own.levels for own in evidence.likely_groups if own.is_by_design):
        fixed = [own.label for own in evidence.covariates if levels.fixes(own.raw)]
        fixed += [label(node) for node, codes in evidence.factors if levels.fixes(codes * 1.0)]
        if fixed and levels.count > 4:
            p, share = misfit(refit, levels)
            if p < _HINT and share * (refit.n / levels.effective_count - 1) > _LEAST_WIDENING:
                remedy = f"cluster by {levels.name}" if fit.family else f"add (1 | {spell_name(levels.name)})"
                return (
                    f"Rows that share their {levels.name} may err alike ({p_phrase(p)}), and they also share "
                    f"{listing(fixed, 3)}. If they were sampled together, {remedy}."
                )
    return ""
