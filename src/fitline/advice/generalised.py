"""advise() for a generalised model: another family or link, other forms of the predictors, other errors."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.advice.forms import Form, predictor_forms
from fitline.advice.recommendation import Recommendation, candidate_row, listed_notes, promise
from fitline.advice.search import Revision
from fitline.data.source import Source
from fitline.diagnostics.checks import reason_to_skip, run_checks
from fitline.diagnostics.finding import Checks
from fitline.errors import FitlineError, listing
from fitline.fitting.command import fit_command
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import fit_model
from fitline.fitting.options import Spec
from fitline.fitting.sampling import Sample, draw_sample
from fitline.formula.nodes import Call, Name, Node, Number, columns_of
from fitline.numerics.families import LINKS_OF

_MENDABLE = ("linearity", "dispersion", "independence", "events")
_MOST_ROUNDS, _MOST_CHECKED, _MOST_SHOWN = 5, 3, 5
_LINK_COST = 10.0  # in deviance: another link changes what every coefficient means


@dataclass(frozen=True)
class _Tried:
    revision: Revision
    fit: Fit
    checks: Checks

    @property
    def flaws(self) -> list[str]:
        is_mended = self.fit.is_penalised
        found = (finding.check for finding in self.checks.warnings)
        return [check for check in found if check in _MENDABLE and not (check == "events" and is_mended)]

    @property
    def burden(self) -> float:
        """A curve counts by its size, so that mending one of two is progress."""
        bent = sum(len(finding.blames) for finding in self.checks.warnings if finding.check == "linearity")
        return (
            len(self.flaws)
            + bent / 10
            + 0.5 * any(finding.check == "separation" for finding in self.checks.warnings)
        )


class _Search:
    def __init__(self, original: Fit, sample: Sample) -> None:
        self.original, self.source, self.n = original, sample.as_source(), sample.n
        self.forms = {
            node: [*forms[1:], *self._splines(sample, node)]
            for node, forms in predictor_forms(sample, math.log(sample.n) + 2).items()
        }

    def _splines(self, sample: Sample, node: Node) -> Iterator[Form]:
        [name] = columns_of(node)
        for df in (3, 5):
            if len(np.unique(sample.selection.columns[name])) > 3 * df:
                spline = Call("ns", Name(name), (("df", Number(df, str(df))),), 1)
                yield Form(spline, "a spline in {}", (df - 1) * math.log(sample.n) + 4)

    def fitted(self, revision: Revision, spec: Spec) -> Fit | None:
        text = revision.formula(self.original)
        written = text if revision.changes() else self.original.design.formula.rewritten()
        try:
            fit = fit_model(replace(spec, formula=written, missing="drop", intervals="wald"), self.source)
        except FitlineError:
            return None
        settled = replace(
            spec,
            formula=text,
            family=fit.spec.family,
            intervals="auto" if spec.se != "classical" else spec.intervals,
        )
        return replace(fit, spec=settled, derivation=self.original.derivation)

    def checked(self, revision: Revision, fit: Fit | None) -> Iterator[_Tried]:
        if fit is not None and not reason_to_skip(fit):
            yield _Tried(revision, fit, run_checks(fit, draw_sample(fit, self.source, size=fit.n)))

    def _reshaped(self, now: _Tried) -> Iterator[_Tried]:
        """The likeliest few, by deviance and simplicity."""
        spec, revision = now.fit.spec, now.revision
        blames = " ".join(name for f in now.checks.warnings if f.check == "linearity" for name in f.blames)
        nodes = [
            node
            for node in self.forms
            if re.search(rf"(?<!\w){re.escape(columns_of(node)[0])}(?!\w)", blames)
        ] or list(self.forms)[:5]
        options = [
            (replace(revision, predictors={**revision.predictors, node: form}), spec, 0.0)
            for node in nodes
            for form in self.forms[node]
        ]
        for term in now.checks.leads.interactions:
            options.append((replace(revision, more_terms=[*revision.more_terms, term]), spec, 0.0))
        links: Any = LINKS_OF[str(spec.family)]
        options += [
            (revision, replace(spec, link=link), _LINK_COST)
            for link in links
            if link != now.fit.statistics["link"]
        ]
        fits = [(own, fit, cost) for own, other, cost in options if (fit := self.fitted(own, other))]
        scale = min((fit.covariance.variance for _, fit, _ in fits), default=1.0)

        def score(option: tuple[Revision, Fit, float]) -> float:
            own, fit, cost = option
            found = fit.statistics
            misfit = (
                -2 * found["log_likelihood"]
                if spec.family == "negative_binomial"
                else found["deviance"] / scale
            )
            return float(misfit + own.cost(self.n) + cost)

        for own, fit, _ in sorted(fits, key=score)[:_MOST_CHECKED]:
            yield from self.checked(own, fit)

    def remedies(self, now: _Tried) -> Iterator[_Tried]:
        """In the order in which one flaw can cause another to be seen."""
        spec, flaws, changes = now.fit.spec, now.flaws, []
        if "dispersion" in flaws:
            families = {"poisson": ["negative_binomial", "quasipoisson"], "binomial": ["quasibinomial"]}
            families |= {"negative_binomial": ["quasipoisson"], "quasipoisson": ["negative_binomial"]}
            others = () if "event" in now.fit.statistics else families.get(str(spec.family), ())
            changes += [{"family": name} for name in others]
            changes.append({"se": "hc3" if spec.cluster is None else "cluster"})
        changes += [dict(now.checks.leads.errors)] if "independence" in flaws else []
        changes += [{"method": "firth"}] if "events" in flaws else []
        for change in changes:
            yield from self.checked(now.revision, self.fitted(now.revision, replace(spec, **change)))  # type: ignore[arg-type]
        if "linearity" in flaws:
            yield from self._reshaped(now)


def _changes(tried: _Tried, original: Fit) -> list[str]:
    new, old = tried.fit.statistics, original.statistics
    changes = [
        f"the {new[key].replace('_', ' ')} {key}" for key in ("family", "link") if new[key] != old[key]
    ]
    is_penalised = tried.fit.spec.method == "firth" and original.spec.method != "firth"
    return [*changes, *tried.revision.changes(), *(["Firth's penalty"] if is_penalised else [])]


def advise_generalised(fit: Fit, source: Source, sample: Sample, checks: Checks) -> Recommendation:
    rows, formula = sample.without_extremes(), fit.design.formula
    search, current = _Search(fit, rows), _Tried(Revision(Form(formula.response, "", 0.0)), fit, checks)
    best, every = current, [current]
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ROUNDS):
            for tried in search.remedies(best):
                every.append(tried)
                if tried.burden < best.burden:
                    best = tried
                    break
            else:
                break
        best = best if len(best.flaws) < len(current.flaws) else current
        shown = list(
            {
                id(t): t for t in [best, *sorted(every, key=lambda t: t.burden)[: _MOST_SHOWN - 1], current]
            }.values()
        )
        table = [
            candidate_row(t.fit, t.checks, _changes(t, fit), rows, t is best, t is current) for t in shown
        ]
    notes = listed_notes(fit, sample, len(table))
    if best is not current:
        spec = replace(best.fit.spec, missing=fit.spec.missing)
        return Recommendation(
            promise(best.fit, best.checks, _changes(best, fit), fit),
            fit_command(spec, source),
            table,
            notes,
            spec,
        )
    if checks.ok:
        return Recommendation("Nothing needs mending.", None, table, notes, None)
    left = listing(finding.title.lower() for finding in checks.warnings)
    outcome = (
        "No family, form of a predictor or standard errors that were tried mend"
        if current.flaws
        else "No refit can mend"
    )
    return Recommendation(
        f"{outcome} the warning on {left}. It says what to look at.", None, table, notes, None
    )
