"""A joint search over forms of the response and the predictors, by likelihood on the response's own scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fitline.advice.forms import Form, described, predictor_forms, response_forms
from fitline.data.source import Source
from fitline.diagnostics.boxcox import best_power, profile_likelihood
from fitline.diagnostics.evidence import standardised
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import estimate
from fitline.fitting.options import Spec
from fitline.fitting.sampling import Sample
from fitline.fitting.tally import RESPONSE
from fitline.formula.nodes import Node, spell

_MOST_TRIED = 12  # predictors whose forms are tried, for each form of the response
_LEAST_BEND = 2.0  # the squared t of a predictor's square, below which its forms are not worth a refit


@dataclass(frozen=True)
class Revision:
    response: Form
    predictors: Mapping[Node, Form] = field(default_factory=dict)  # only those that change
    more_terms: Sequence[str] = ()
    varying: Node | None = None  # gets a random slope

    def formula(self, fit: Fit) -> str:
        if not self.changes():
            return fit.spec.formula
        squares = [f"I({spell(form.node)}^2)" for form in self.predictors.values() if form.squared]
        changed = {node: form.node for node, form in self.predictors.items()}
        return fit.design.formula.rewritten(
            self.response.node,
            lambda node: changed.get(node, node),
            [*squares, *self.more_terms],
            self.varying,
        )

    def changes(self) -> list[str]:
        forms = [self.response, *self.predictors.values()]
        added = [f"the interaction {term}" for term in self.more_terms]
        added += [] if self.varying is None else [f"a random slope for {spell(self.varying)}"]
        return [described(form) for form in forms if form.words] + added

    @property
    def is_power_law(self) -> bool:
        return self.response.is_log and all(form.is_log for form in self.predictors.values())

    def cost(self, n: int) -> float:
        # Logs on both sides are one idea, a power law, and not several.
        costs = [
            1.0 if form.is_log and self.response.is_log else form.cost for form in self.predictors.values()
        ]
        return self.response.cost + sum(costs) + len(self.more_terms) * (math.log(n) + 4)


def _deviance(fit: Fit) -> float:
    """Up to a constant that all revisions share."""
    if fit.design.formula.random:
        return float(-2 * fit.statistics["log_likelihood"])
    return fit.n * (math.log(max(fit.solution.rss, fit.rounding_floor, 1e-300)) + 2 * math.log(fit.y_unit))


class Search:
    """Every revision is fitted to the same rows, those of `sample`."""

    def __init__(self, sample: Sample, source: Source) -> None:
        self.fit, self.sample, self.source = sample.fit, sample, source
        self.spec = replace(self.fit.spec, missing="drop")
        self.forms = predictor_forms(sample, math.log(sample.n) + 4)
        self.tried: dict[str, tuple[float, Revision, Fit | None]] = {}

    def on_sample(self, spec: Spec) -> Spec:
        """The user's formula is written out, since the sample lacks the columns that "." and "-" refer to."""
        is_original = spec.formula == self.fit.spec.formula
        return replace(spec, formula=self.fit.design.formula.rewritten()) if is_original else spec

    def score(self, revision: Revision) -> float:
        """-2 log likelihood with the Jacobian, plus the revision's cost: lower is better."""
        text = revision.formula(self.fit)
        if text not in self.tried:
            try:
                method: Any = "ml" if self.fit.design.formula.random else "ols"
                spec = self.on_sample(replace(self.spec, formula=text, method=method))
                fit = estimate(spec, self.source, approximate=True)[0]
                value = _deviance(fit) + revision.cost(self.sample.n) - 2 * self._jacobian(fit)
                self.tried[text] = (value if math.isfinite(value) else math.inf, revision, fit)
            except FitlineError:
                self.tried[text] = (math.inf, revision, None)
        return self.tried[text][0]

    def _jacobian(self, fit: Fit) -> float:
        """A square root is infinitely steep at 0, so a 0 counts as half of the least value above it."""
        if math.isfinite(fit.tally.log_jacobian):
            return fit.tally.log_jacobian
        y = self.sample.response
        return fit.design.transform.log_jacobian(np.where(y == 0, y[y > 0].min(initial=1.0) / 2, y))

    def run(self, missing_terms: Sequence[str], transform: bool) -> list[tuple[float, Revision]]:
        """All revisions tried, best first."""
        self.score(Revision(Form(self.fit.design.formula.response, "", 0.0)))
        for response in response_forms(self.fit, self._power()) if transform else ():
            self.score(Revision(response, more_terms=missing_terms))
            starts = [Revision(response)]
            if response.is_log:
                logs = {node: form for node, forms in self.forms.items() for form in forms[1:] if form.is_log}
                starts.append(Revision(response, logs))
            self._improve(min(starts, key=self.score))
        return sorted(
            ((score, revision) for score, revision, _ in self.tried.values() if score < math.inf),
            key=lambda pair: pair[0],
        )

    def _power(self) -> float | None:
        if self.fit.tally.span(RESPONSE)[0] <= 0 or self.fit.design.formula.offsets:
            return None
        try:
            profile, limit = profile_likelihood(self.sample)
        except FitlineError:
            return None
        return best_power(profile, min(limit, 4.0), 0.02)

    def _improve(self, revision: Revision) -> None:
        """Try the forms of the predictor along which the residuals bend most, until none bends."""
        done: set[Node] = set()
        while len(done) < _MOST_TRIED and (node := self._most_bent(revision, done)) is not None:
            done.add(node)
            others = {key: form for key, form in revision.predictors.items() if key != node}
            options = [
                replace(revision, predictors=others | ({node: form} if form.words else {}))
                for form in self.forms[node]
            ]
            revision = min(options, key=self.score)

    def _most_bent(self, revision: Revision, done: set[Node]) -> Node | None:
        fit = self.tried[revision.formula(self.fit)][2]
        if fit is None or fit.perfect or len(done) == len(self.forms):
            return None
        batch, root_weights = fit.at(self.sample.selection, strict=False), np.sqrt(self.sample.weights)
        values, e = batch.values, batch.residuals * root_weights
        bends = {}
        for node in (node for node in self.forms if node not in done):
            x = standardised(
                values.numbers(revision.predictors[node].node if node in revision.predictors else node)
            )
            bend = x * x
            bend = (bend - 1 - x * (bend @ x) / len(x)) * root_weights
            if (size := float(bend @ bend)) > 1e-9 * float(root_weights @ root_weights):
                bends[node] = float(bend @ e) ** 2 / size / fit.covariance.variance
        best = max(bends, key=bends.__getitem__, default=None)
        return best if best is not None and (bends[best] > _LEAST_BEND or len(self.forms) <= 2) else None
