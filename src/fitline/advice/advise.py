"""advise(): refit the promising remedies, check each again, and recommend the simplest that works."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.advice.generalised import advise_generalised
from fitline.advice.recommendation import Recommendation, candidate_row, listed_notes, promise
from fitline.advice.search import Revision, Search
from fitline.data.source import Source
from fitline.diagnostics.checks import reason_to_skip, run_checks
from fitline.diagnostics.finding import Checks
from fitline.errors import FitlineError
from fitline.fitting.command import fit_command
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import fit_model
from fitline.fitting.options import Spec
from fitline.fitting.sampling import Sample, draw_sample
from fitline.results import numbers
from fitline.results.blocks import Record

_MOST_CHECKED, _MOST_SHOWN = 8, 5


@dataclass(frozen=True)
class _Candidate:
    revision: Revision
    fit: Fit
    checks: Checks
    score: float

    @property
    def flaws(self) -> list[str]:
        """No transformation mends collinearity, so it does not count here."""
        return [finding.check for finding in self.checks.warnings if finding.check != "collinearity"]

    @property
    def steps(self) -> set[str | None]:
        return {*self.revision.changes(), self.fit.spec.se, self.fit.spec.method} - {
            "classical",
            "ols",
            "reml",
            "ml",
        }

    @property
    def rank(self) -> float:
        # Clearing a warning outweighs any modest loss of likelihood, but not a much worse fit.
        return self.score + (len(self.flaws) + ("linearity" in self.flaws)) * (15 + 0.15 * self.fit.n)


def advise(fit: Fit, source: Source, sample: Sample | None, checks: Checks) -> Recommendation:
    def unchanged(message: str, rows: Sequence[Record] = ()) -> Recommendation:
        return Recommendation(message, None, list(rows), [], None)

    if (reason := reason_to_skip(fit)) or sample is None:
        return unchanged(f"There is no advice to give. {reason}")
    if fit.family:
        return advise_generalised(fit, source, sample, checks)
    if (
        all(finding.status == "skipped" for finding in checks.findings[1:-1])
        and checks.findings[0].status == "warn"
    ):
        return _logistic(fit, source)
    rows_tried = sample.without_extremes() if fit.groups else sample  # an extreme row comes without its group
    search = Search(rows_tried, rows_tried.as_source())
    flaws = [finding.check for finding in checks.warnings if finding.check != "collinearity"]
    with np.errstate(all="ignore"):
        revisions = search.run(checks.leads.interactions, transform=bool(set(flaws) - {"independence"}))
        if all(revision.changes() for _, revision in revisions):
            return unchanged(
                "There is no advice to give: the model cannot be refitted to a sample of its rows."
            )
        score, revision = next(pair for pair in revisions if not pair[1].changes())
        current = _Candidate(revision, fit, checks, score)
        candidates = sorted(_candidates(search, current, revisions), key=lambda candidate: candidate.rank)
    best = _simplest(candidates)
    helps = len(best.flaws) < len(flaws) or ("linearity" in flaws and "linearity" not in best.flaws)
    no_relation = (
        fit.df_model > 0
        and fit.statistics["f_p_value"] > 0.05
        and not (helps and (best.fit.method.resists_outliers or best.fit.statistics["f_p_value"] < 0.05))
    )
    chosen = best if helps and not no_relation else current
    shown = list({id(c): c for c in [chosen, *candidates[: _MOST_SHOWN - 1], current]}.values())
    with np.errstate(all="ignore"):
        rows = [
            candidate_row(c.fit, c.checks, c.revision.changes(), sample, c is chosen, c is current)
            for c in shown
        ]

    if no_relation:
        message = (
            "There is no linear relation here worth fitting (overall "
            f"{numbers.p_phrase(fit.statistics['f_p_value'])}), and no remedy tried reveals one."
        )
    elif chosen is not current:
        message = promise(chosen.fit, chosen.checks, chosen.revision.changes(), fit)
    elif "independence" in flaws and fit.has_lagged_response:
        message = "No transformation or standard errors mend this. Add further lags."
    elif "independence" in flaws and checks.leads.has_trends:
        message = "No transformation or standard errors mend this. Add a trend, or model changes with diff()."
    elif flaws:
        message = (
            "None of the transformations, robust errors or robust fits tried clears the warnings. "
            "Look at the residual plots for a missing predictor, mixed groups or wrong entries."
        )
    else:
        message = (
            "Nothing needs mending."
            if checks.ok
            else "No transformation mends collinearity: drop or combine the overlapping predictors."
        )
    spec = None if chosen is current else replace(chosen.fit.spec, missing=fit.spec.missing)
    return Recommendation(
        message, fit_command(spec, source) if spec else None, rows, listed_notes(fit, sample, len(rows)), spec
    )


def _logistic(fit: Fit, source: Source) -> Recommendation:
    """For a yes/no response. Groups become clusters."""
    formula = fit.design.formula
    message = "No transformation makes a line right for a yes/no response. Use logistic regression"
    spec = replace(fit.spec, family="binomial", method="ml")
    if formula.groups:
        text = replace(formula, groups=(), random=()).rewritten()
        cluster = spec.cluster or formula.group_columns[0]
        spec = replace(spec, formula=text, cluster=cluster, se=None, lags=None)
        message = f"{message}, with the groups as clusters"
    return Recommendation(f"{message}:", fit_command(spec, source), [], [], spec)


def _simplest(ranked: Sequence[_Candidate]) -> _Candidate:
    """The best, unless a part of its changes clears the warnings too."""
    best = ranked[0]
    if best.revision.is_power_law:
        return best
    parts = (candidate for candidate in ranked if not candidate.flaws and candidate.steps < best.steps)
    return min(parts, key=lambda candidate: len(candidate.steps), default=best)


def _candidates(
    search: Search, current: _Candidate, revisions: Sequence[tuple[float, Revision]]
) -> Iterator[_Candidate]:
    """The current model and the likeliest revisions, each also with the remedy that its warnings call for."""
    found = [current, *_with_remedies(search, current, try_robust=True)]
    changed = [(score, revision) for score, revision in revisions if revision.changes()]
    for k, (score, revision) in enumerate(changed[:_MOST_CHECKED]):
        if k >= 3 and score > min(candidate.rank for candidate in found):
            break
        if candidate := _evaluate(
            search, revision, replace(search.spec, formula=revision.formula(search.fit)), score
        ):
            found += [candidate, *_with_remedies(search, candidate, try_robust=k == 0)]
    yield from found


def _evaluate(search: Search, revision: Revision, spec: Spec, score: float) -> _Candidate | None:
    try:
        fit = fit_model(search.on_sample(spec), search.source)
        fit = replace(fit, spec=replace(fit.spec, formula=spec.formula), derivation=search.fit.derivation)
        sample = None if reason_to_skip(fit) else draw_sample(fit, search.source, size=fit.n)
        return _Candidate(revision, fit, run_checks(fit, sample), score) if sample or fit.perfect else None
    except FitlineError:
        return None


def _with_remedies(search: Search, plain: _Candidate, try_robust: bool) -> Iterator[_Candidate]:
    """Scored by the likelihood of the errors that it allows for, a remedy competes with a transformation."""
    spec, flaws, n = replace(plain.fit.spec, missing="drop"), plain.flaws, search.sample.n
    errors, leads = None, plain.checks.leads
    if "independence" in flaws:
        errors = leads.errors
    elif "constant_variance" in flaws:
        errors = {"se": "hc3" if spec.cluster is None else "cluster"}
    if plain.fit.design.formula.random and "independence" in flaws and leads.varying is not None:
        revision = replace(plain.revision, varying=leads.varying)
        if found := _evaluate(
            search, revision, replace(spec, formula=revision.formula(search.fit)), search.score(revision)
        ):
            yield found
    if (
        errors
        and spec.method == "ols"
        and (found := _evaluate(search, plain.revision, replace(spec, **errors), plain.score))
    ):
        gain = (
            found.fit.variance_model.gain
            if found.fit.variance_model and "constant_variance" in flaws
            else 0.0
        )
        yield replace(found, score=plain.score - gain + 6)
    outlying = any(finding.rows for finding in plain.checks.warnings)
    suits_robust = (
        try_robust and outlying and spec.se == "classical" and spec.method == "ols" and not plain.fit.groups
    )
    if suits_robust and (
        found := _evaluate(search, plain.revision, replace(spec, method="robust"), plain.score)
    ):
        downweighted = found.fit.statistics["downweighted"]
        tighter = 2 * n * math.log(plain.fit.sigma / found.fit.sigma)
        yield replace(found, score=plain.score - tighter + 8 + len(downweighted) * (2 * math.log(n) + 2))
