"""Remedies for a generalised model: another family or link, other forms of the predictors, other errors."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fitline.advice.bench import Bench, Trial
from fitline.advice.dependence import allowing_for_dependence
from fitline.advice.forms import predictor_forms
from fitline.advice.search import Revision
from fitline.fitting.fit import Fit
from fitline.formula.nodes import columns_of
from fitline.numerics.families import LINKS_OF

_MENDABLE = ("linearity", "dispersion", "independence", "events")
_MOST_ROUNDS, _MOST_CHECKED = 5, 3
_LINK_COST = 10.0  # in deviance: another link changes what every coefficient means
_OTHER_FAMILIES = {
    "poisson": ["negative_binomial", "quasipoisson"],
    "binomial": ["quasibinomial"],
    "negative_binomial": ["quasipoisson"],
}


def _flaws(trial: Trial) -> list[str]:
    return [
        check
        for check in trial.flaws
        if check in _MENDABLE and not (check == "events" and trial.fit.is_penalised)
    ]


def _bent(trial: Trial) -> list[str]:
    return [
        name for finding in trial.checks.warnings if finding.check == "linearity" for name in finding.blames
    ]


def _burden(trial: Trial) -> float:
    """Each curve counts a little, so that mending one of two is progress."""
    return len(_flaws(trial)) + len(_bent(trial)) / 10 + 0.5 * ("separation" in trial.flaws)


def _reshaped(bench: Bench, now: Trial) -> Iterator[Trial | None]:
    """The likeliest few, by deviance and simplicity."""
    spec, revision, blames = now.spec, now.revision, " ".join(_bent(now))
    forms = {
        node: own[1:]
        for node, own in predictor_forms(bench.sample).items()
        if node not in revision.predictors
    }
    nodes = [node for node in forms if re.search(rf"(?<!\w){re.escape(columns_of(node)[0])}(?!\w)", blames)]
    options = [
        (replace(revision, predictors={**revision.predictors, node: form}), spec, 0.0)
        for node in nodes or list(forms)[:5]
        for form in forms[node]
    ]
    terms = now.checks.leads.interactions
    options += [(replace(revision, more_terms=[*revision.more_terms, term]), spec, 0.0) for term in terms]
    links: Any = LINKS_OF[str(spec.family)]
    options += [
        (revision, replace(spec, link=link), _LINK_COST)
        for link in links
        if link != now.fit.statistics["link"]
    ]
    # The errors play no part in the deviance, and a sandwich would cost most of the time.
    plain: Any = {"se": "classical", "cluster": None, "lags": None}
    fits = [
        (own, other, cost, fit)
        for own, other, cost in options
        if (fit := bench.fitted(own, replace(other, **plain)))
    ]
    scale = (
        min((fit.covariance.variance for *_, fit in fits), default=1.0) * now.checks.leads.design_effect**0.5
    )

    def score(own: Revision, cost: float, fit: Fit) -> float:
        found = fit.statistics
        misfit = -2 * found["log_likelihood"] if spec.family == "negative_binomial" else found["deviance"]
        return float(misfit / scale + own.cost(bench.sample.n) + cost)

    for own, other, *_ in sorted(fits, key=lambda row: score(row[0], *row[2:]))[:_MOST_CHECKED]:
        yield bench.tried(own, other)


def _remedies(bench: Bench, now: Trial) -> Iterator[Trial | None]:
    """In the order in which one flaw can cause another to be seen."""
    spec, flaws = now.spec, _flaws(now)
    changes: list[Any] = []
    if "dispersion" in flaws:
        others = () if "event" in now.fit.statistics else _OTHER_FAMILIES.get(str(spec.family), ())
        changes += [
            *({"family": name} for name in others),
            {"se": spec.with_robust_errors().se},
        ]
    changes += [{"method": "firth"}] if "events" in flaws else []
    yield from (bench.tried(now.revision, replace(spec, **change)) for change in changes)
    if "independence" in flaws:
        yield allowing_for_dependence(bench, now)
    if "linearity" in flaws:
        yield from _reshaped(bench, now)


def mended(bench: Bench, start: Trial) -> list[Trial]:
    """The choice, and then the others that were checked."""
    best, every = start, [start]
    for _ in range(_MOST_ROUNDS):
        for trial in filter(None, _remedies(bench, best)):
            every.append(trial)
            if _burden(trial) < _burden(best) and not trial.rests_on_few_rows:
                best = trial
                break
        else:
            break
    return [best, *sorted(every, key=_burden)]
