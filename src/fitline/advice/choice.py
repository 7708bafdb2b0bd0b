"""Which of the candidates for a linear model to advise: the simplest that does well."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from fitline.advice.bench import Bench, Trial
from fitline.advice.curves import LEAST_CURVE, curve_share, straightened, turns
from fitline.advice.forms import Form
from fitline.advice.generalised import mended
from fitline.advice.linear import Scored, linear_candidates
from fitline.advice.refinements import with_likely_square, with_likely_term, with_powers
from fitline.advice.search import Revision
from fitline.diagnostics.finding import SMALL_SAMPLE
from fitline.formula.nodes import Node

CLEAR_GAIN, CLEAR_LOSS = 0.05, 0.15  # on rows held out
_FAR_WORSE, _NEARLY_ALL = 1.5, 0.9
_LIKELIER, _FAR_LIKELIER, _MOST_FORGIVEN = 0.1, 0.7, 0.4  # in -2 log likelihood for each row; and in loss
_FEW_BEYOND = 0.1
_FLAW, _CURVE = 0.06, 0.01  # what a warning and a curve cost, as a share of the error


def in_a_family(bench: Bench, base: Trial) -> Iterator[Trial]:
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
            yield _with_free_spread(
                bench, with_likely_square(bench, with_powers(bench, mended(bench, trial)[0]))
            )


def _with_free_spread(bench: Bench, trial: Trial) -> Trial:
    """The line estimated the spread. Poisson's may replace that only where nothing hints at more."""
    ratio = next((own.size for own in trial.checks.findings if own.check == "dispersion"), None)
    if trial.spec.family != "poisson" or trial.spec.se != "classical" or (ratio or 0) <= 1:
        return trial
    return bench.tried(trial.revision, replace(trial.spec, family="quasipoisson")) or trial


def ranked_candidates(bench: Bench, base: Trial) -> list[Trial]:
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

    def is_likely(scored: Scored) -> bool:
        """Without a curve to mend, a form that fits worse would only nudge some check past its limit."""
        return scored.score <= first or not scored.trial.revision.reshapes or "linearity" in base.flaws

    # A curve of several terms has to predict better than any simpler form.
    simple = min(loss(scored.trial) for scored in candidates if scored.trial.revision.is_simple)
    likeliest = min(candidates, key=lambda scored: scored.score).trial
    # Unless it is a square that clears every warning, where no simpler form is straight.
    is_bent = all("linearity" in own.trial.flaws for own in candidates if not own.trial.revision.is_bendy)
    only_sound = likeliest if is_bent and not (likeliest.flaws or likeliest.revision.has_splines) else None
    ranked = [
        trial
        for trial in (scored.trial for scored in sorted(filter(is_likely, candidates), key=rank))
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
        best = next(
            (trial for trial in same if trial.spec.se != "classical" and best.spec.method == "ols"), best
        )
    if bench.kind.needs_family:
        most = max(loss(best), loss(own)) + CLEAR_LOSS + 12 / n  # a few rows held out say little
        families = (trial for trial in in_a_family(bench, base) if loss(trial) < most)
        best = next(
            (trial for trial in families if bench.held_out(trial).error < _FAR_WORSE * plain.error), best
        )
    else:
        best = _likely_logs(candidates, best, loss)
        bent = straightened(bench, best)
        is_needless = best.revision.predictors and _turns_late(bent) and loss(bent) > loss(best) - 2 * _CURVE
        best = _or_a_link(bench, base, best if is_needless else bent)
        best = with_likely_term(
            bench, best if best is base and not base.spec.clusters else with_powers(bench, best)
        )
        best = with_likely_square(bench, best)
    return [best, *ranked]


def _likely_logs(candidates: Sequence[Scored], best: Trial, loss: Callable[[Trial], float]) -> Trial:
    """Logs in place of a remedy that only hides the skew: a floor, a robust fit, a spline or a root.

    A few large rows decide how a log predicts, so the likelier it is, the more loss it is forgiven.
    """
    n, revision = best.sample.n, best.revision
    is_floored = best.spec.floor is not None and best.spec.weights == candidates[0].trial.spec.weights
    is_hidden = (
        (best.spec.method == "robust" or revision.has_splines or (is_floored and not revision.response.cost))
        if revision.reshapes
        else is_floored and best.spec.method != "robust"
    )
    is_root = bool(revision.response.cost) and not (revision.response.has_log or revision.response.falls)
    if not (is_hidden or is_root) or revision.is_power_law:
        return best
    score = max(own.score for own in candidates if own.trial.revision == revision)
    for own in sorted(candidates, key=lambda own: own.score):
        log, lead = own.trial, (score - own.score) / n
        is_log = log.revision.is_power_law or (revision.has_splines and log.revision.has_only_logs)
        is_log = is_log or (
            revision.is_bendy and log.revision.response.is_log and not log.revision.has_splines
        )
        is_log = is_log and (log.revision.response.is_log or not is_root)
        is_far_ahead = lead > _FAR_LIKELIER and not {"outliers", "influence"} & set(best.flaws)
        is_sound = log.revision.reshapes and log.burden <= best.burden + (
            revision.has_splines or is_far_ahead
        )
        if "outliers" in best.flaws and best.spec.se == "classical" and "linearity" in log.flaws:
            continue  # it only blurs the wild rows
        forgiven = min(CLEAR_GAIN + 2 / n + lead / 4, _MOST_FORGIVEN)
        if is_log and is_sound and lead > _LIKELIER and loss(log) < loss(best) + forgiven:
            return log
    return best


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
    return next((trial for trial in in_a_family(bench, base) if bench.held_out(trial).error < error), best)


def _preferring_logs(
    best: Trial, ranked: Sequence[Trial], likeliest: Trial, loss: Callable[[Trial], float]
) -> Trial:
    """A power law that does nearly as well, since its coefficients have a meaning, as shares."""
    n, laws = best.sample.n, [trial for trial in ranked if trial.revision.is_power_law]
    if not best.revision.has_only_logs and (best.revision.response.cost or best.revision.more_terms):
        is_odd = (
            best.revision.response.cost and not best.revision.response.is_log and best.revision.predictors
        )
        straight = (
            law
            for law in laws
            if (law.burden <= best.burden or (is_odd and set(law.flaws) <= {"outliers"}))
            and "linearity" not in law.flaws
        )
        most = loss(best) + CLEAR_GAIN + 4 / n
        if n < SMALL_SAMPLE and likeliest.revision.is_power_law and not likeliest.flaws:
            most = max(most, loss(likeliest) + CLEAR_GAIN)  # one large row can decide so few held out
        best = next(
            (law for law in straight if loss(law) < most + CLEAR_LOSS * (best.burden - law.burden)), best
        )
    return best


def _intricacy(trial: Trial) -> tuple[bool, bool, bool, bool]:
    revision = trial.revision
    is_raw_spline = revision.has_splines and revision.reaches_far_rows
    return (
        revision.has_splines,
        is_raw_spline,
        revision.is_bendy,
        revision.is_bendy and bool(revision.response.cost),
    )


def _turns_late(trial: Trial) -> bool:
    """A parabola that turns round among the last few rows seldom means it."""
    return any(0 < min(below, 1 - below) < _FEW_BEYOND for *_, below in turns(trial))


def _plainer(best: Trial, ranked: Sequence[Trial], loss: Callable[[Trial], float]) -> Trial:
    """In place of a curve, the easiest to read of the forms that are as sound and not clearly worse."""
    turns_late = _turns_late(best)

    def does_as_well(trial: Trial) -> bool:
        is_law = best.revision.has_splines and trial.revision.is_power_law
        if is_law and loss(trial) < min(loss(best) + CLEAR_GAIN, _NEARLY_ALL * loss(best)):
            return True
        if (
            turns_late
            and trial.revision.has_only_logs
            and trial.revision.predictors
            and loss(trial) < loss(best) + 2 * _CURVE
        ):
            return True
        bends_more = "linearity" in trial.flaws and "linearity" not in best.flaws
        is_as_sound = trial.burden + bends_more <= best.burden and (is_law or not bends_more)
        leaves_more = curve_share(trial) > 2 * max(curve_share(best), LEAST_CURVE)
        return is_as_sound and (is_law or not leaves_more) and loss(trial) < loss(best) + CLEAR_LOSS

    def is_familiar(revision: Revision) -> bool:
        is_usual = (
            revision.response == best.revision.response
            or revision.response.is_log
            or not revision.response.cost
        )
        falls = any(form.falls for form in revision.predictors.values())
        return revision.reshapes and is_usual and not (falls or revision.more_terms)

    others = (trial for trial in ranked if is_familiar(trial.revision) and does_as_well(trial))
    return min((best, *others), key=_intricacy) if best.revision.is_bendy else best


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
