"""Remedies for a generalised model: another family or link, other forms of the predictors, other errors."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fitline.advice.bench import Bench, Trial
from fitline.advice.curves import curve_in, reshapings
from fitline.advice.dependence import allowing_for_dependence

_MENDABLE = ("linearity", "dispersion", "independence", "events")
_MOST_ROUNDS, _STRAIGHTER = 5, 0.7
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


def _burden(trial: Trial) -> float:
    """Each curve counts a little, so that mending one of two is progress; one in a predictor counts more."""
    leads, curve = trial.checks.leads, curve_in(trial)
    curves = len(curve.blames if curve else ()) + len(leads.curved) + len(leads.interactions)
    return len(_flaws(trial)) + curves / 20 + 0.5 * ("separation" in trial.flaws)


def _curve_size(trial: Trial) -> float:
    return (curve.size or 0.0) if (curve := curve_in(trial)) else 0.0


def _is_progress(trial: Trial, best: Trial) -> bool:
    """Mending the greatest curve may only show the next."""
    is_straighter = _curve_size(trial) < _STRAIGHTER * _curve_size(best)
    return _burden(trial) < _burden(best) + 0.2 * is_straighter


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
        yield from reshapings(bench, now)


def mended(bench: Bench, start: Trial) -> list[Trial]:
    """The choice, and then the others that were checked."""
    best, every, steps = start, [start], [start]
    for _ in range(_MOST_ROUNDS):
        for trial in filter(None, _remedies(bench, best)):
            every.append(trial)
            if _is_progress(trial, best):
                steps.append(best := trial)
                break
        else:
            break
    # Several more terms that leave much of a curve are not worth having.
    if _curve_size(best) > _curve_size(start) / 3:
        most = len(start.revision.changes()) + 1
        best = [trial for trial in steps if len(trial.revision.changes()) <= most][-1]
    if best.fit.family and best.fit.family.name == "negative_binomial" and best.fit.family.theta == math.inf:
        best = bench.tried(best.revision, replace(best.spec, family="poisson")) or best
    return [best, *sorted(every, key=_burden)]
