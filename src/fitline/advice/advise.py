"""advise(): settle how the rows hang together, then the kind of model, then the simplest form that does
well."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from fitline.advice.bench import Bench, Trial
from fitline.advice.changes import in_changes
from fitline.advice.curves import straightened
from fitline.advice.dependence import allowing_for_dependence, within_groups
from fitline.advice.forms import Form, as_factor
from fitline.advice.generalised import mended
from fitline.advice.linear import Scored, linear_candidates, without_hac
from fitline.advice.recommendation import Recommendation, recommend
from fitline.advice.search import Revision
from fitline.data.source import Source
from fitline.diagnostics.checks import reason_to_skip
from fitline.diagnostics.finding import SMALL_SAMPLE, Checks
from fitline.diagnostics.response import response_kind
from fitline.diagnostics.study import Studies
from fitline.fitting.fit import Fit
from fitline.fitting.options import Spec
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import Node

CLEAR_GAIN, CLEAR_LOSS = 0.05, 0.15  # on rows held out
_FAR_WORSE, _NEARLY_ALL = 1.5, 0.9
_FAR_LIKELIER = 0.1  # in -2 log likelihood, for each row
_FLAW, _CURVE = 0.06, 0.01  # what a warning and a curve cost, as a share of the error


def advise(
    fit: Fit, source: Source, sample: Sample | None, checks: Checks, asked: Spec, studies: Studies
) -> Recommendation:
    """`fit` is of the complete rows, where the user `asked` for imputation."""
    if (reason := reason_to_skip(fit)) or sample is None:
        return Recommendation(f"There is no advice to give. {reason}", None, [], [], None)
    # An extreme row comes without its group, and would pass for the spread of a family.
    is_drawn_only = fit.groups or fit.family or response_kind(sample).needs_family
    current = Trial(Revision(Form(fit.design.formula.response, "", 0.0)), fit, checks, sample)
    rows = sample.without_extremes() if is_drawn_only else sample
    bench = Bench(rows, asked.missing == "impute", studies, current.flaws)
    with np.errstate(all="ignore"):
        base = _settled(bench, current) if current.flaws else current
        bench.split_as(base)
        if not current.flaws or checks.leads.has_strays:
            ranked = [current]
        elif fit.family:
            ranked = mended(bench, base)
        elif bench.kind and bench.kind.name == "yes/no":
            ranked = [*_in_a_family(bench, base), current]
        elif curved := without_hac(bench, current):
            ranked = [curved, base]
        else:
            ranked = _ranked(bench, base)
            changes = in_changes(bench, base, ranked[0], source)
            ranked = [changes, *ranked] if changes else ranked
        return recommend(bench, current, ranked, source, within_groups(bench, ranked[0]), asked)


def _settled(bench: Bench, current: Trial) -> Trial:
    """With the user's terms, codes as factors, and errors that allow for groups and time."""
    codes = {node: as_factor(node) for node in current.checks.leads.codes}
    trial = bench.tried(replace(current.revision, predictors=codes), current.spec)
    return allowing_for_dependence(bench, trial) if trial else current


def _in_a_family(bench: Bench, base: Trial) -> Iterator[Trial]:
    """For a response that a line does not suit. Groups become clusters."""
    assert bench.kind is not None
    design, spec = base.fit.design, replace(base.spec, method="ml", **bench.own_bounds)
    if design.formula.groups:
        spec = replace(spec, cluster=spec.cluster or design.formula.group_columns[0], se=None, lags=None)
    response = Form(design.transform.base, "{} as it is" if design.transform.steps else "", 0.0)
    revision = replace(base.revision, response=response, group=None, varying=None, is_pooled=True)
    robust = replace(spec, family="quasipoisson", se="hc3" if spec.se == "classical" else spec.se)
    specs = {"yes/no": [replace(spec, family="binomial")], "counts": [replace(spec, family="auto"), robust]}
    specs["bounded"] = [replace(robust, family="quasibinomial")]
    for own in specs.get(bench.kind.name, [robust]):
        if trial := bench.tried(revision, own):
            yield mended(bench, trial)[0]


def _ranked(bench: Bench, base: Trial) -> list[Trial]:
    """The choice, and then the others from the best."""
    assert bench.kind is not None
    candidates, n = linear_candidates(bench, base), bench.sample.n
    plain, first = bench.held_out(base), candidates[0].score

    def loss(trial: Trial) -> float:
        return bench.held_out(trial).loss_against(plain)

    def rank(scored: Scored) -> float:
        """The likelihood is the steadier guide, and the rows held out the more honest."""
        trial = scored.trial
        flaws = len(trial.flaws) + ("linearity" in trial.flaws)
        cost = trial.revision.cost(n) / (4 * n)
        return (scored.score - first) / (4 * n) + loss(trial) / 2 + cost + flaws * (_FLAW + 6 / n)

    # A curve of several terms has to predict better than any simpler form.
    simple = min(loss(scored.trial) for scored in candidates if scored.trial.revision.is_simple)
    likeliest = min(candidates, key=lambda scored: scored.score).trial
    # Unless it is a square that clears every warning, where no simpler form is straight.
    is_bent = all("linearity" in own.trial.flaws for own in candidates if not own.trial.revision.is_bendy)
    only_sound = likeliest if is_bent and not (likeliest.flaws or likeliest.revision.has_splines) else None
    ranked = [
        trial
        for trial in (scored.trial for scored in sorted(candidates, key=rank))
        if loss(trial) < (simple - _curve_cost(trial) if trial.revision.is_bendy else 2 * CLEAR_LOSS)
        or trial is base
        or (trial is only_sound and loss(trial) < CLEAR_GAIN)
    ]
    own = next(trial for trial in ranked if not trial.revision.reshapes)
    best = next(
        trial for trial in ranked if trial is own or _is_worth_it(trial, own, loss(trial) - loss(own))
    )
    best = _plainer(_preferring_logs(best, ranked, likeliest, loss), ranked, loss)
    best = _simplest(best, ranked, base.checks.leads.curved)
    if "constant_variance" in best.flaws:  # robust errors cost nothing, whatever they do to the limits
        same = (scored.trial for scored in candidates if scored.trial.revision == best.revision)
        best = next((trial for trial in same if trial.spec.se == "hc3" and best.spec.method == "ols"), best)
    if bench.kind.needs_family:
        most = loss(best) + CLEAR_LOSS + 12 / n  # a few rows held out say little
        families = (trial for trial in _in_a_family(bench, base) if loss(trial) < most)
        best = next(
            (trial for trial in families if bench.held_out(trial).error < _FAR_WORSE * plain.error), best
        )
    else:
        best = _or_a_link(bench, base, straightened(bench, _for_skew(candidates, best, loss)))
    return [best, *ranked]


def _for_skew(candidates: Sequence[Scored], best: Trial, loss: Callable[[Trial], float]) -> Trial:
    """A log that is far likelier and predicts as well. It may leave the tails rough, but a floor only hides
    that the response is skewed."""
    if best.revision.reshapes or best.spec.floor is None:
        return best
    n = best.sample.n
    least = min(own.score for own in candidates if own.trial.revision == best.revision) - _FAR_LIKELIER * n
    logs = (own.trial for own in sorted(candidates, key=lambda own: own.score) if own.score < least)
    most = loss(best) + CLEAR_GAIN + 2 / n
    return next(
        (log for log in logs if log.revision.is_power_law and log.burden <= best.burden and loss(log) < most),
        best,
    )


def _or_a_link(bench: Bench, base: Trial, best: Trial) -> Trial:
    """Shares bend towards their bounds, and amounts with some zeros grow by factors though they have no
    log."""
    assert bench.kind is not None
    is_share = bench.kind.ceiling == 1 and (
        best.revision.is_bendy or {"linearity", "independence"} & set(best.flaws)
    )
    is_amount = bench.kind.ceiling is None and bench.sample.response.min() == 0 and best.spec.floor == 0
    if not (is_share or (is_amount and "linearity" in best.flaws and not best.revision.response.is_log)):
        return best
    error = bench.held_out(best).error * (1 + CLEAR_LOSS)
    return next((trial for trial in _in_a_family(bench, base) if bench.held_out(trial).error < error), best)


def _preferring_logs(
    best: Trial, ranked: Sequence[Trial], likeliest: Trial, loss: Callable[[Trial], float]
) -> Trial:
    """A power law that does nearly as well, since its coefficients have a meaning, as shares."""
    n, laws = best.sample.n, [trial for trial in ranked if trial.revision.is_power_law]
    if not best.revision.has_only_logs and best.revision.response.cost:
        straight = (law for law in laws if law.burden <= best.burden and "linearity" not in law.flaws)
        most = loss(best) + CLEAR_GAIN + 4 / n
        if n < SMALL_SAMPLE and likeliest.revision.is_power_law and not likeliest.flaws:
            most = max(most, loss(likeliest) + CLEAR_GAIN)  # one large row can decide so few held out
        best = next(
            (law for law in straight if loss(law) < most + CLEAR_LOSS * (best.burden - law.burden)), best
        )
    return best


def _plainer(best: Trial, ranked: Sequence[Trial], loss: Callable[[Trial], float]) -> Trial:
    """A curve that is easier to read, and does about as well."""
    sound = [trial for trial in ranked if trial.burden <= best.burden and trial.revision.reshapes]
    sound = [trial for trial in sound if "linearity" in best.flaws or "linearity" not in trial.flaws]
    if best.revision.has_splines:
        slack = CLEAR_LOSS if "linearity" in best.flaws else CLEAR_GAIN
        most = min(loss(best) + CLEAR_GAIN, _NEARLY_ALL * loss(best))
        laws = (trial for trial in ranked if trial.revision.is_power_law and loss(trial) < most)
        others = (
            trial for trial in sound if not trial.revision.has_splines and loss(trial) < loss(best) + slack
        )
        best = next(chain(laws, others), best)
    if best.revision.is_bendy and best.revision.response.cost:
        most = loss(best) + (CLEAR_GAIN if best.flaws else CLEAR_LOSS)
        own = (trial for trial in sound if not (trial.revision.response.cost or trial.revision.has_splines))
        best = next(
            (trial for trial in own if set(trial.flaws) <= set(best.flaws) and loss(trial) < most), best
        )
    return best


def _curve_cost(trial: Trial) -> float:
    """A spline that leaves a curve has given up plain coefficients for little."""
    return CLEAR_GAIN if trial.revision.has_splines and "linearity" in trial.flaws else _CURVE


def _is_worth_it(trial: Trial, own: Trial, loss: float) -> bool:
    """Another form changes what the coefficients mean, so it must mend something or predict clearly
    better."""
    mends = trial.burden < own.burden or ("linearity" in own.flaws and "linearity" not in trial.flaws)
    mends = mends and (
        trial.revision.has_only_logs or "linearity" in own.flaws or len(trial.flaws) < len(own.flaws)
    )
    mends = mends and bool(trial.revision.response.cost or {"linearity", "influence"} & set(own.flaws))
    return loss < (CLEAR_LOSS if mends else -CLEAR_GAIN)


def _simplest(best: Trial, ranked: Sequence[Trial], curved: Sequence[Node]) -> Trial:
    """A part of its changes, if that clears the warnings too and still mends the curves that were seen."""

    def steps(trial: Trial) -> set[str | None]:
        return {*trial.revision.changes(), trial.spec.se, trial.spec.method} - {"classical", "ols", "reml"}

    parts = (trial for trial in ranked if not trial.flaws and steps(trial) < steps(best))
    mended = best.revision.predictors.keys() & set(curved)
    parts = (
        trial for trial in parts if trial.revision.response.cost or mended <= trial.revision.predictors.keys()
    )
    return (
        best if best.revision.is_power_law else min(parts, key=lambda trial: len(steps(trial)), default=best)
    )
