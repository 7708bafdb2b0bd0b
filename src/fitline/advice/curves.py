"""Mending a curve that the checks still see, one term at a time."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fitline.advice.bench import Bench, Trial
from fitline.advice.forms import Form, bent
from fitline.advice.search import Revision, deviance, plain_pairs
from fitline.diagnostics.finding import Finding
from fitline.fitting.fit import Fit
from fitline.fitting.options import Spec
from fitline.formula.nodes import Node, columns_of, label, spell
from fitline.formula.parser import parse_expression
from fitline.numerics.families import LINKS_OF

_MOST_CHECKED, _MOST_UNBLAMED, _ROWS_FOR_TWO = 3, 5, 100
_LINK_COST = 10.0  # in deviance: another link changes what every coefficient means
LEAST_CURVE = 0.01  # as a share of the response's variance; a lesser one is not worth another term
_BY_ONE_TERM, _BY_ALL = 0.3, 0.55  # the shares of a curve that must be taken up
_TOLERATED = 0.08  # loss on rows held out, which so few groups or stretches measure roughly


def curve_in(trial: Trial) -> Finding | None:
    return next((finding for finding in trial.checks.warnings if finding.check == "linearity"), None)


def curve_share(trial: Trial) -> float:
    """Of the variance of a linear model's response, on the scale on which it is fitted."""
    curve, rows = curve_in(trial), trial.sample
    share = (curve.size or 0.0) * float(rows.residuals.var() / rows.y.var()) if curve else 0.0
    return share * (
        3 if trial.spec.clusters else 1
    )  # the differences between groups dwarf a curve within them


def further_forms(bench: Bench, now: Trial) -> Iterator[tuple[Node, Form]]:
    """A column that has another form already, or is part of an interaction, can only bend in that form."""
    revision, given = now.revision, {term.label for term in bench.original.design.terms}
    added = (term for term in now.fit.design.terms if term.members[1:] and term.label not in given)
    crossed = {name for term in added for name in columns_of(*term.nodes)} if revision.more_terms else set()
    for node, (own, *others) in bench.forms.items():
        present = revision.predictors.get(node, own)
        is_crossed = columns_of(node)[0] in crossed
        if present is own:
            yield from (
                (node, form) for form in others if not is_crossed or (form.squared and form.node == node)
            )
        elif present.is_log:
            yield from (
                (node, form) for form in bent(present, bench.sample.n) if form.squared or not is_crossed
            )


def _options(bench: Bench, now: Trial) -> Iterator[tuple[Revision, Spec, float]]:
    spec, revision, leads = now.spec, now.revision, now.checks.leads
    forms = list(further_forms(bench, now))
    crossed = [part for term in leads.interactions for part in term.split(":")]
    curved = set(columns_of(*leads.curved))
    blamed = {node for node, _ in forms if curved & set(columns_of(node)) or spell(node) in crossed}
    nodes = blamed or [*dict(forms)][:_MOST_UNBLAMED]
    for node, form in (pair for pair in forms if pair[0] in nodes and not pair[1].falls):
        yield replace(revision, predictors={**revision.predictors, node: form}), spec, 0.0
    is_unexplained = not (leads.curved or leads.interactions or spec.family)
    for term in plain_pairs(now.fit) if is_unexplained else leads.interactions:
        if not revision.has_splines:
            yield replace(revision, more_terms=[*revision.more_terms, term]), spec, 0.0
    links: Any = LINKS_OF.get(str(spec.family), ())
    for link in (link for link in links if link != now.fit.statistics["link"]):
        yield revision, replace(spec, link=link), _LINK_COST


def misfit(fit: Fit) -> float:
    if fit.spec.family == "negative_binomial":
        return float(-2 * fit.statistics["log_likelihood"])
    return float(fit.statistics["deviance"]) if fit.family else deviance(fit)


def reshapings(bench: Bench, now: Trial) -> Iterator[Trial]:
    """The likeliest few, by deviance and simplicity."""
    # The errors play no part in the deviance, and a sandwich would cost most of the time.
    plain: dict[str, Any] = {"se": "classical", "cluster": None, "lags": None}
    plain |= {"method": "ml"} if now.fit.design.formula.random else {}
    fits = [
        (own, spec, cost, fit)
        for own, spec, cost in _options(bench, now)
        if (fit := bench.fitted(own, replace(spec, **plain)))
    ]
    scale = min((fit.covariance.variance for *_, fit in fits if fit.family), default=1.0)
    scale *= now.checks.leads.design_effect**0.5

    y = bench.sample.response
    is_binary = now.fit.family and now.fit.family.is_binomial and not (y % 1).any()
    n = max(int(min(y.sum(), (1 - y).sum())), 2) if is_binary else len(y)  # the rarer outcome is what informs

    def score(own: Revision, cost: float, fit: Fit) -> float:
        return float(misfit(fit) / scale + own.cost(n) + cost)

    for own, spec, *_ in sorted(fits, key=lambda row: score(row[0], *row[2:]))[:_MOST_CHECKED]:
        if (trial := bench.tried(own, spec)) and not trial.rests_on_few_rows:
            yield trial


def _mends(trial: Trial, before: Trial, share: float) -> bool:
    """Whether it takes up so much of the curve that was seen before, and brings no flaw of its own."""
    gain = 1 - (trial.fit.sigma / before.fit.sigma) ** 2
    curve = curve_in(before)
    is_enough = curve_in(trial) is None or (curve is not None and gain > share * (curve.size or 0.0))
    return (
        is_enough and trial.overlaps <= before.overlaps and set(trial.flaws) <= {*before.flaws, "normality"}
    )


def straightened(bench: Bench, start: Trial) -> Trial:
    """A linear model with a term or two more, if they take most of a large curve away.

    The joint search asks much of each change. Here the checks have already shown that one is needed.
    """
    has_own_remedy = start.spec.method == "robust" or start.spec.weights != bench.original.spec.weights
    if (
        has_own_remedy
        or start.revision.response.falls
        or start.revision.has_splines
        or "influence" in start.flaws
    ):
        return start
    now = start
    for _ in range(1 if bench.sample.n < _ROWS_FOR_TWO else 2):
        sound = [
            trial
            for trial in (reshapings(bench, now) if curve_share(now) >= LEAST_CURVE else ())
            if _mends(trial, now, _BY_ONE_TERM)
            and bench.held_out(trial).loss_against(bench.held_out(start)) < _TOLERATED
        ]
        if not sound:
            break
        now = min(sound, key=lambda trial: (curve_share(trial) >= LEAST_CURVE, trial.revision.has_splines))
    return now if now is not start and _mends(now, start, _BY_ALL) else start


def turns(trial: Trial) -> Iterator[tuple[Form, float, float]]:
    """For each square that was added: where its parabola turns, and the share of the rows below that."""
    estimates = {row["term"]: row["estimate"] for row in trial.fit.coefficients}
    for form in (form for form in trial.revision.predictors.values() if form.squared):
        square = label(parse_expression(f"I({spell(form.node)}^2)"))
        if estimates.get(square) and not trial.revision.more_terms:
            at = -estimates.get(label(form.node), math.nan) / (2 * estimates[square])
            yield form, at, float(np.mean(trial.sample.values.numbers(form.node) < at))
