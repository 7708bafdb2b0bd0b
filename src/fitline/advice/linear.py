"""The candidates for a linear model: its own terms with sound errors, and the likeliest other forms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fitline.advice.bench import Bench, Trial
from fitline.advice.dependence import allowing_for_dependence
from fitline.advice.forms import predictor_forms
from fitline.advice.search import Revision, Search, margin
from fitline.diagnostics.constant_variance import LEAST_RATIO
from fitline.diagnostics.finding import Leads
from fitline.diagnostics.time_order import is_dated, is_even
from fitline.fitting.tally import RESPONSE
from fitline.formula.evaluate import is_basis
from fitline.formula.nodes import Name, label, spell

_MOST_FORMS, _MOST_SET_ASIDE, _LONG_SERIES = 4, 0.1, 100
_LEAST_FAN = 3.5  # the ratio of spreads from which weights gain much over robust errors


@dataclass(frozen=True)
class Scored:
    trial: Trial
    score: float  # -2 log likelihood on the response's own scale, plus the cost of each change


def _with_weights(bench: Bench, plain: Scored) -> Iterator[Scored]:
    """For a spread that grows with the one predictor, as in a calibration. A series wants logs instead."""
    trial, formula = plain.trial, plain.trial.fit.design.formula
    fan = next(finding for finding in trial.checks.findings if finding.check == "constant_variance")
    if (
        len(formula.appearance) != 1
        or trial.revision.changes()
        or (fan.size or 0) < _LEAST_FAN
        or trial.checks.leads.is_series
    ):
        return
    [node] = formula.appearance
    if not isinstance(node, Name) or trial.fit.design.levels or trial.spec.weights or formula.groups:
        return
    if trial.fit.tally.span(node.name)[0] <= 0 or bench.original.tally.span(node.name)[0] <= 0:
        return
    x = np.asarray(bench.sample.selection.columns[node.name])
    for text, weights in ((f"1/{spell(node)}^2", x**-2.0), (f"1/{spell(node)}", 1 / x)):
        bench.add_column(text, weights)
        found = bench.tried(trial.revision, replace(trial.spec, weights=text))
        if found and not {"constant_variance", "linearity"} & set(found.flaws):
            gain = 2 * (found.fit.statistics["log_likelihood"] - trial.fit.statistics["log_likelihood"])
            yield Scored(found, plain.score - gain)


def _turns_a_slope(plain: Trial, robust: Trial) -> bool:
    remote = [
        row for finding in plain.checks.warnings if finding.check == "influence" for row in finding.rows
    ]
    pairs = list(zip(plain.fit.coefficients, robust.fit.coefficients, strict=True))[
        plain.fit.design.formula.intercept :
    ]
    return len(remote) > 1 and any(
        a["estimate"] * b["estimate"] < 0 and b["p_value"] < 0.05 for a, b in pairs
    )


def _changes_much(plain: Trial, robust: Trial) -> bool:
    """Among many rows a few wild ones are worth a look, but change too little to be worth another method."""
    pairs = zip(plain.fit.coefficients, robust.fit.coefficients, strict=True)
    moves = any(abs(a["estimate"] - b["estimate"]) > 1.5 * a["std_error"] for a, b in pairs)
    return moves or robust.fit.sigma < 0.9 * plain.fit.sigma


def _with_robust_errors(bench: Bench, trial: Trial) -> Trial | None:
    """In a long series HAC errors cost little more than HC3, and allow for a likeness too faint to see."""
    rows, spec = trial.sample, trial.spec
    if rows.n >= _LONG_SERIES and rows.complete and not (rows.fit.groups or spec.panel) and is_dated(rows):
        order = spec.order or bench.unused_clock(trial)
        if found := bench.tried(trial.revision, replace(spec, se="hac", order=order)):
            return found
    return bench.tried(trial.revision, spec.with_robust_errors())


def _variants(bench: Bench, plain: Scored, with_robust: bool = True) -> Iterator[Scored]:
    """Scored by the likelihood of the errors that it allows for, a remedy competes with a transformation."""
    trial, n = plain.trial, bench.sample.n
    spec, flaws, is_lumpy = trial.spec, trial.flaws, bench.kind is not None and bench.kind.is_lumpy
    spread = trial.fit.variance_model
    yield replace(plain, score=plain.score - spread.gain) if spread else plain
    if spec.se != "classical" or spec.method != "ols":
        return
    if "constant_variance" in flaws and "outliers" not in flaws:
        yield from _with_weights(bench, plain)
    if ("constant_variance" in flaws or is_lumpy) and (found := _with_robust_errors(bench, trial)):
        spread = found.fit.variance_model
        yield Scored(found, plain.score - (spread.gain if spread else 0.0) + 6)
    # A remote row that lies on the line has no size, and a robust fit would follow it just the same.
    has_wild_rows = any(f.rows and f.size for f in trial.checks.warnings) and not trial.fit.groups
    if (
        with_robust
        and has_wild_rows
        and (found := bench.tried(trial.revision, replace(spec, method="robust")))
    ):
        if "independence" in found.flaws:
            return  # a run of rows that leave the line together is a curve or a shift
        if "linearity" in found.flaws or ("constant_variance" in found.flaws and "influence" not in flaws):
            return  # its errors are no more to be trusted
        if any(f.check == "constant_variance" and (f.size or 0) < LEAST_RATIO for f in trial.checks.warnings):
            return  # the far rows are wide, and not wrong
        if _turns_a_slope(trial, found):
            return  # several rows that agree may be another population, and then the choice is the user's
        if not _changes_much(trial, found):
            return
        tighter = 2 * n * math.log(trial.fit.sigma / found.fit.sigma)
        yield Scored(
            found,
            plain.score
            - tighter
            + 8
            + 0.05 * n
            + len(found.fit.statistics["downweighted"]) * (2 * math.log(n) + 2),
        )


def _without_wild_rows(bench: Bench, trial: Trial) -> Search | None:
    rows = [row - 1 for finding in trial.checks.warnings for row in finding.rows]
    if not 0 < len(rows) <= max(_MOST_SET_ASIDE * bench.sample.n, 1):
        return None
    rest = bench.sample.take(np.delete(np.arange(bench.sample.n), rows))
    return Search(rest, trial.revision, trial.checks.leads, predictor_forms(rest))


def _likeliest(bench: Bench, base: Trial, search: Search, is_bent: bool) -> list[Revision]:
    """The best with each form of the response, and the simplest that come near them."""
    found = (_without_wild_rows(bench, base) or search).run(is_bent)
    found = [pair for pair in found if not ("influence" in base.flaws and pair[1].reaches_far_rows)]
    # Beside its near twin, a predictor can take any shape that imitates the bend, whatever its own effect.
    twins = {name for f in base.checks.warnings if f.check == "collinearity" for name in f.blames}
    found = [
        pair
        for pair in found
        if not any(f.falls and label(n) in twins for n, f in pair[1].predictors.items())
    ]
    if base.revision.response.is_log:  # it was meant, so only a model that is plain without it may undo it
        found = [pair for pair in found if pair[1].response.is_log or not pair[1].is_bendy]
    # A reciprocal turns every sign round, which is worth it only where it straightens the line by itself.
    may_fall = is_bent and base.spec.se != "hac"  # a series can be bent to fit any other
    found = [
        pair for pair in found if not pair[1].response.falls or (may_fall and len(pair[1].changes()) == 1)
    ]
    # A root would only hide wild rows, or chase what the remedy for the groups has stirred up.
    flaws = set(bench.first_flaws)
    if flaws <= {"independence", "coding"} or (
        "influence" in flaws and not flaws & {"linearity", "normality"}
    ):
        found = [pair for pair in found if pair[1].response.is_log or not pair[1].response.cost]
    if not (is_bent or "influence" in base.flaws or (bench.kind and bench.kind.is_lumpy)):
        found = [pair for pair in found if pair[1].response.cost]  # a predictor's form mends nothing else
    chosen: dict[object, Revision] = {}
    for score, revision in found:
        if revision.reshapes and score < found[0][0] + margin(bench.sample.n):
            chosen.setdefault(
                (revision.response.node, revision.is_bendy, revision.has_splines, bool(revision.more_terms)),
                revision,
            )
    best = list(chosen.values())[:_MOST_FORMS]
    parts = (r for _, r in found if best and r.reshapes and set(r.changes()) < set(best[0].changes()))
    law = next((r for _, r in found if r.is_power_law), None)
    for other in (next(parts, None), law if best and best[0].response.cost else None):
        best += [other] if other and other not in best else []
    return best


def without_hac(bench: Bench, start: Trial) -> Trial | None:
    """Along one sorted predictor, a plain curve or a run of wild rows looks just like serial errors."""
    formula = start.fit.design.formula
    if (
        "independence" not in start.flaws
        or start.checks.leads.errors.get("cluster")
        or start.spec.se != "classical"
    ):
        return None
    if len(formula.appearance) != 1 or start.fit.design.levels or formula.groups:
        return None
    if is_basis(formula.appearance[0]):
        return None  # it is a curve already
    robust = bench.tried(start.revision, replace(start.spec, method="robust"))
    is_trend = is_even(np.asarray(start.sample.values.numbers(formula.appearance[0])))
    tolerated = {"independence"} if is_trend else set()
    if robust and robust.fit.sigma < start.fit.sigma / 3 and set(robust.flaws) <= tolerated:
        return robust
    if set(start.flaws) != {"independence"}:
        return None  # the usual search will try the forms
    revisions = Search(bench.sample, start.revision, Leads(), bench.forms).run(is_bent=True)
    plain = (revision for _, revision in revisions if not revision.has_splines)
    trials = (bench.tried(revision, start.spec) for revision in islice(plain, 2) if revision.reshapes)
    return next(
        (trial for trial in trials if trial and not trial.flaws and not trial.rests_on_few_rows), None
    )


def _reshaped(bench: Bench, base: Trial, search: Search, revisions: list[Revision]) -> Iterator[Scored]:
    plain = replace(base.spec, **bench.own_bounds)
    for k, revision in enumerate(revisions):
        if (trial := bench.tried(revision, plain)) and not trial.rests_on_few_rows:
            if revision.is_bendy and trial.overlaps > base.overlaps:
                continue  # the curve has taken over another predictor's effect
            allowed = trial if "independence" in base.flaws else allowing_for_dependence(bench, trial)
            # A few groups that only this form shows may be a predictor, and would change the question.
            trial = allowed if allowed.revision.group == trial.revision.group else trial
            scored = Scored(trial, search.score(revision))
            yield from _variants(bench, scored, k == 0 and revision.has_only_logs)


def _without_curves_through_wild_rows(found: list[Scored]) -> list[Scored]:
    """Where logs leave a straight line and a remote few off it, a curve would only bend to meet those."""
    lines = (own.trial for own in found if own.trial.revision.has_only_logs and own.trial.revision.predictors)
    settled = [
        line.revision.response
        for line in lines
        if "influence" in line.flaws and "linearity" not in line.flaws
    ]
    return [
        own for own in found if not (own.trial.revision.is_bendy and own.trial.revision.response in settled)
    ]


def linear_candidates(bench: Bench, base: Trial) -> list[Scored]:
    """`base` has the user's terms, and allows for any groups or time. It comes first."""
    search, is_bent = (
        Search(bench.sample, base.revision, base.checks.leads, bench.forms),
        "linearity" in base.flaws,
    )
    own = list(_variants(bench, Scored(base, search.score(base.revision))))
    is_floored = bench.own_bounds["floor"] is None and base.spec.floor == 0
    passes_zero = is_floored and bench.original.tally.span(RESPONSE)[0] > 0
    # HAC errors make every test so cautious that a curve or a fan passes.
    is_excused = base.spec.se == "hac" and bool({"linearity", "constant_variance"} & {*bench.first_flaws})
    if base.burden <= len({"independence", "coding"} & {*base.flaws}) and not (passes_zero or is_excused):
        return own
    found = list(_reshaped(bench, base, search, _likeliest(bench, base, search, is_bent)))
    if found and not is_bent and "linearity" in (first := found[0].trial).flaws:  # skew had hidden a curve
        search = Search(
            bench.sample,
            base.revision,
            replace(base.checks.leads, curved=first.checks.leads.curved),
            bench.forms,
        )
        squares = [
            own for own in _likeliest(bench, base, search, True) if own.is_bendy and not own.has_splines
        ]
        found += _reshaped(bench, base, search, squares[:1])
    return [*own, *_without_curves_through_wild_rows(found)]
