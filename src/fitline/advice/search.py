"""A joint search over forms of the response and the predictors, by likelihood on the response's own scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from fitline.advice.forms import Form, described, response_forms
from fitline.diagnostics.evidence import Covariate
from fitline.diagnostics.finding import Leads
from fitline.diagnostics.linearity import MOST_CROSSED_LEVELS
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import estimate
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import Call, Node, columns_of, spell, spell_name, unwrapped
from fitline.formula.parser import parse_expression
from fitline.numerics.arrays import Floats

_MOST_CROSSED = 3
_MOST_TRIED = 12  # predictors whose forms are tried, for each form of the response
_FEW_PREDICTORS, _PATIENCE = 8, 3
_LEAST_BEND = 2.0  # the squared t of a predictor's square, below which its forms are not worth a refit


@dataclass(frozen=True)
class Revision:
    response: Form
    predictors: Mapping[Node, Form] = field(default_factory=dict)  # only those that change
    more_terms: Sequence[str] = ()
    varying: Node | None = None  # gets a random slope
    group: str | None = None  # gets a random intercept
    absorbed: Sequence[str] = ()
    season: str | None = None  # is added as a factor
    blocks: str | None = None  # a column of a few groups or periods, which is too
    step: str | None = None  # a test that holds after a shift in a series
    is_pooled: bool = False  # the formula's own groups are left out
    is_differenced: bool = False
    dropped: Sequence[Node] = ()  # whose changes are constant

    def formula(self, fit: Fit) -> str:
        is_same = not (self.changes() or self.absorbed or (self.is_pooled and fit.design.formula.groups))
        return fit.spec.formula if is_same else self.written(fit)

    def written(self, fit: Fit) -> str:
        """With every term spelt out."""
        formula = fit.design.formula
        formula = replace(formula, groups=(), random=()) if self.is_pooled else formula
        formula = replace(formula, terms=tuple(term for term in formula.terms if term[0] not in self.dropped))
        changed = {node: form.node for node, form in self.predictors.items()}

        def wrapped(node: Node) -> Node:
            return Call("diff", unwrapped(node), ()) if self.is_differenced else node

        more = [f"I({spell(form.node)}^2)" for form in self.predictors.values() if form.squared]
        more += [f"I({self.step})"] if self.step else []
        more += [*self.more_terms, *(f"factor({text})" for text in self.added_factors)]
        if self.group:
            more.append(
                f"(1{f' + {spell(self.varying)}' if self.varying else ''} | {spell_name(self.group)})"
            )
        text = formula.rewritten(
            wrapped(self.response.node), lambda node: wrapped(changed.get(node, node)), more, self.varying
        )
        return f"{text} | {' + '.join(map(spell_name, self.absorbed))}" if self.absorbed else text

    def changes(self) -> list[str]:
        forms = [self.response, *self.predictors.values()]
        added = [f"the interaction {term}" for term in self.more_terms]
        added += [] if self.step is None else [f"a step where {self.step}"]
        added += [] if self.season is None else ["a term for each season"]
        added += [] if self.blocks is None else [f"a term for each level of {self.blocks}"]
        added += [] if self.group is None else [f"a random intercept for {self.group}"]
        added += [] if self.varying is None else [f"a random slope for {spell(self.varying)}"]
        added += ["the changes from one row to the next"] if self.is_differenced else []
        added += [f"their mean in place of the slope of {spell(node)}" for node in self.dropped]
        return [described(form) for form in forms if form.words] + added

    @property
    def added_factors(self) -> list[str]:
        return list(filter(None, [self.season, self.blocks and spell_name(self.blocks)]))

    @property
    def reshapes(self) -> bool:
        return bool(self.response.cost or self.more_terms) or any(
            form.cost for form in self.predictors.values()
        )

    @property
    def has_only_logs(self) -> bool:
        forms = (self.response, *self.predictors.values())
        return not self.more_terms and all(form.is_log for form in forms if form.cost)

    @property
    def reaches_far_rows(self) -> bool:
        """A curve in a predictor as it is can turn to meet them."""
        return any(form.is_bendy and not form.has_log for form in self.predictors.values())

    @property
    def has_splines(self) -> bool:
        return any(form.is_bendy and not form.squared for form in self.predictors.values())

    @property
    def is_bendy(self) -> bool:
        return any(form.is_bendy for form in self.predictors.values())

    @property
    def is_simple(self) -> bool:
        """A predictor's reciprocal is no easier to read than its square."""
        return not any(form.is_bendy or form.falls for form in self.predictors.values())

    @property
    def is_power_law(self) -> bool:
        return self.response.is_log and self.has_only_logs

    def cost(self, n: int) -> float:
        # Logs on both sides are one idea, a power law, and not several.
        forms = self.predictors.values()
        costs = [form.cost for form in forms if not (form.is_log and self.response.is_log)]
        by_count = (0.0, 1.0, -1.0) if any(form.is_wide for form in forms) else (0.0, 3.5, 2.5)
        costs += [by_count[min(len(forms) - len(costs), 2)]]
        return (self.response.cost + sum(costs) + len(self.more_terms) * (math.log(n) + 4)) * _dearness(n)


def _dearness(n: int) -> float:
    """In many rows any change gains something, and it must be enough to matter."""
    return max(1, n / 300)


def margin(n: int) -> float:
    """By which a revision may trail the likeliest, and still be worth a trial."""
    return 25 + 0.15 * n


def deviance(fit: Fit) -> float:
    """Up to a constant that all revisions share."""
    if fit.design.formula.random:
        return float(-2 * fit.statistics["log_likelihood"])
    return fit.n * (math.log(max(fit.solution.rss, fit.rounding_floor, 1e-300)) + 2 * math.log(fit.y_unit))


def plain_pairs(fit: Fit) -> list[str]:
    """The interactions that a model of a few plain terms could have."""
    terms = fit.design.terms
    plain = [
        term.members[0].node for term in terms if len(term.members) == 1 and term.width < MOST_CROSSED_LEVELS
    ]
    pairs = combinations(plain, 2) if len(terms) == len(plain) <= _MOST_CROSSED else ()
    return [f"{spell(a)}:{spell(b)}" for a, b in pairs if columns_of(a) != columns_of(b)]


class Search:
    """Every revision is fitted to the same rows, those of `sample`."""

    def __init__(
        self, sample: Sample, start: Revision, leads: Leads, forms: Mapping[Node, list[Form]]
    ) -> None:
        self.fit, self.sample, self.start, self.leads = sample.fit, sample, start, leads
        added = columns_of(*map(parse_expression, start.added_factors))
        self.source = sample.with_only([start.group or "", *added]).as_source()
        method: Any = "ml" if self.fit.design.formula.random else "ols"
        self.spec = replace(self.fit.spec, missing="drop", method=method)
        self.forms = {node: own for node, own in forms.items() if node not in start.predictors}
        self.tried: dict[str, tuple[float, Revision, Fit | None]] = {}
        self.bends: dict[Node, Floats] = {}

    def _text(self, revision: Revision) -> str:
        """Groups that were found among the unused columns are absorbed, which is quicker."""
        if revision.group:
            revision = replace(revision, group=None, varying=None, absorbed=[revision.group])
        return revision.written(self.fit)

    def score(self, revision: Revision) -> float:
        """-2 log likelihood with the Jacobian, plus the revision's cost: lower is better."""
        if (text := self._text(revision)) not in self.tried:
            try:
                fit = estimate(replace(self.spec, formula=text), self.source, approximate=True)[0]
                cost = revision.cost(self.sample.n) * self.leads.design_effect**0.75
                value = deviance(fit) + cost - 2 * self._jacobian(fit)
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

    def run(self, is_bent: bool) -> list[tuple[float, Revision]]:
        """All revisions tried, best first. Curves and interactions are tried only if the residuals bend."""
        self.forms = {node: [f for f in own if is_bent or not f.is_bendy] for node, own in self.forms.items()}
        chosen = []
        for response in response_forms(self.sample):
            starts = [start := replace(self.start, response=response)]
            if is_bent and (response.is_log or not response.cost) and not self.start.predictors:
                for terms in (self.leads.interactions, *([term] for term in plain_pairs(self.fit))):
                    self.score(replace(start, more_terms=terms))
            if response.is_log:
                logs = {
                    node: form
                    for node, forms in self.forms.items()
                    for form in forms[1:]
                    if form.is_log and not form.strands_rows
                }
                starts.append(replace(start, predictors={**start.predictors, **logs}))
            chosen.append(min(starts, key=self.score))
        within_reach = min(map(self.score, chosen)) + margin(self.sample.n)
        is_narrow = len(self.forms) <= _FEW_PREDICTORS
        for start in (own for own in chosen if not own.response.falls):  # a reciprocal has to do it alone
            is_usual = not start.response.cost and (is_narrow or self.leads.curved)
            if is_usual or (is_narrow and start.response.is_log) or self.score(start) < within_reach:
                self._improve(start, within_reach)
        return sorted(
            ((score, revision) for score, revision, _ in self.tried.values() if score < math.inf),
            key=lambda pair: pair[0],
        )

    def _improve(self, revision: Revision, within_reach: float) -> None:
        """Try the forms of the predictor along which the residuals bend most, until none bends. Among many
        predictors, a few tries that gain nothing end it, or one that leaves the score out of reach."""
        patience = _PATIENCE if len(self.forms) > _FEW_PREDICTORS else math.inf
        done: set[Node] = set()
        while len(done) < _MOST_TRIED and (node := self._most_bent(revision, done, patience > 0)) is not None:
            done.add(node)
            others = {key: form for key, form in revision.predictors.items() if key != node}
            options = [
                replace(revision, predictors=others | ({node: form} if form.words else {}))
                for form in self.forms[node]
            ]
            best = min(options, key=self.score)
            patience -= _PATIENCE if self.score(best) > within_reach else best == revision
            revision = best

    def _most_bent(self, revision: Revision, done: set[Node], is_patient: bool) -> Node | None:
        """Without patience, only among those in which the checks saw this response curve."""
        curved = () if revision.response.cost and not is_patient else self.leads.curved
        fit = self.tried[self._text(revision)][2]
        nodes = [node for node in self.forms if node not in done and (is_patient or node in curved)]
        if fit is None or fit.perfect or not nodes:
            return None
        batch, root_weights = fit.at(self.sample.selection, strict=False), np.sqrt(self.sample.weights)
        values, e = batch.values, batch.residuals * root_weights
        least = _LEAST_BEND * _dearness(self.sample.n) if len(self.forms) > 2 else -1.0
        bends = {}
        for node in nodes:
            if (
                own := revision.predictors[node].node if node in revision.predictors else node
            ) not in self.bends:
                self.bends[own] = Covariate(own, values.numbers(own)).bend * root_weights
            bend = self.bends[own]
            if (size := float(bend @ bend)) > 1e-9 * float(root_weights @ root_weights):
                bends[node] = float(bend @ e) ** 2 / size / fit.covariance.variance
        worth = (node for node, size in bends.items() if size > least or node in curved)
        return max(worth, key=bends.__getitem__, default=None)
