"""What a reader must know to read the advised model aright."""

import math
from collections.abc import Iterator

import numpy as np

from fitline.advice.bench import Bench, Trial
from fitline.advice.curves import turns
from fitline.errors import listing
from fitline.formula.nodes import columns_of, label, spell
from fitline.results import numbers


def _of_changes(chosen: Trial) -> Iterator[str]:
    revision, rows = chosen.revision, chosen.sample
    if revision.dropped and revision.added_factors and rows.complete:  # the constant is then one season's
        mean = float(np.mean(rows.fitted))
        step = (
            f"{numbers.number(100 * math.expm1(mean), 3)}%"
            if revision.response.is_log
            else numbers.number(mean, 3)
        )
        yield f"The trend is the mean change, {step} for each row."
    drift = (
        float(np.corrcoef(rows.residuals, rows.place)[0, 1]) if revision.dropped and rows.complete else 0.0
    )
    if abs(drift) * math.sqrt(rows.n) > 2.5:
        way = "rises" if drift > 0 else "falls"
        yield f"The change itself {way} with time: add {spell(revision.dropped[0])} to follow it."
    if len(chosen.fit.design.terms) > len(revision.added_factors):
        yield "It sees only effects within the same row: for later ones, add terms with lag()."


def _turning_points(chosen: Trial) -> Iterator[str]:
    for form, at, below in turns(chosen):
        name = columns_of(form.node)[0]
        if below in (0, 1):
            yield f"The effect of {name} keeps its direction throughout the data."
            continue
        rows = chosen.sample
        nearest = rows.selection.columns[name][int(np.abs(rows.values.numbers(form.node) - at).argmin())]
        where, share = numbers.number(float(nearest) if form.has_log else at, 3), numbers.percent(below)
        yield f"The effect of {name} turns round near {where}, with {share} of the rows below that."


def _exposures(chosen: Trial) -> Iterator[str]:
    """Counts that rise in step with a column may be rates."""
    fit = chosen.fit
    logs = {label(form.node): node for node, form in chosen.revision.predictors.items() if form.is_log}
    for row in (
        fit.coefficients if fit.family and fit.family.is_count and not fit.design.formula.offsets else ()
    ):
        if row["term"] in logs and abs(row["estimate"] - 1) < min(2.5 * row["std_error"], 0.3):
            name = spell(logs[row["term"]])
            rows = (
                ""
                if row["term"] == f"log({label(logs[row['term']])})"
                else ", on the rows where it is above 0"
            )
            yield f"If {name} is the exposure, model the rate: put offset(log({name})) in its place{rows}."


def provisos(bench: Bench, chosen: Trial, current: Trial) -> Iterator[str]:
    spec, was = chosen.spec, current.spec
    needs_order = spec.se == "hac" or chosen.revision.is_differenced
    if needs_order and was.se != "hac" and spec.order is None:
        yield "This takes the rows to be in time order."
    yield from _of_changes(chosen) if chosen.revision.is_differenced else _exposures(chosen)
    if bench.kind and bench.kind.needs_family and not chosen.fit.family:
        yield "A generalised model was tried, and predicted rows held out clearly worse."
    blamed = [name for own in current.checks.warnings if own.check == "independence" for name in own.blames]
    is_unused = blamed and blamed[0] in chosen.sample.unused and blamed[0] not in spec.clusters
    if len(spec.clusters) == 1 and is_unused:
        yield f"Clustering by {spec.clusters[0]} takes care of {blamed[0]} too."
    yield from _turning_points(chosen)
    if chosen.revision.more_terms:
        yield "Beside an interaction, no one coefficient is a predictor's effect: plot it."
    if chosen.checks.ok and chosen.checks.leads.hint and spec.formula != was.formula:
        yield f"In that model: {chosen.checks.leads.hint}"
    elif (
        (rival := current.checks.leads.rival) and chosen.revision.reshapes and not chosen.revision.more_terms
    ):
        yield f"Unequal slopes would explain about as much: if you have reason to expect them, add {rival}."
    if chosen.fit.n < bench.sample.n and spec.clusters != was.clusters:
        yield f"Rows that have no {listing(spec.clusters)} are left out."
