"""Which of a model's terms are read together, and their test."""

from collections.abc import Sequence
from dataclasses import dataclass

from fitline.fitting.fit import Fit
from fitline.formula.design import Term
from fitline.formula.evaluate import is_logical
from fitline.formula.nodes import Chain, Name, Node, unwrapped
from fitline.inference.anova import f_test_along
from fitline.render.words.changes import (
    raw_columns,
)
from fitline.results.blocks import Record

_MOST_TERMS = 200


@dataclass(frozen=True)
class Effect:
    """Terms that are read together: one alone, the powers of one column, or an interaction."""

    terms: Sequence[Term]
    test: Record

    @property
    def nodes(self) -> list[Node]:
        return [member.node for member in self.terms[0].members]


def tested_together(fit: Fit, terms: Sequence[Term]) -> Effect:
    columns = [j for term in terms for j in range(term.start, term.span.stop)]
    return Effect(terms, f_test_along(fit, fit.testable(columns)))


def is_product(fit: Fit, term: Term) -> bool:
    """An interaction that was multiplied out by hand."""
    node, defined = unwrapped(term.members[0].node), fit.derivation.definitions
    node = next((unwrapped(found.node) for found in defined if Name(found.name) == node), node)
    return len(term.members) == 1 and isinstance(node, Chain) and set(node.operators) == {"*"}


def is_tangled(fit: Fit, effect: Effect) -> bool:
    return len({raw_columns(fit, term) for term in effect.terms}) > 1


def effects_of(fit: Fit) -> list[Effect]:
    """Terms that lie within an interaction are told with it."""
    columns = {term: raw_columns(fit, term) for term in fit.design.terms[:_MOST_TERMS]}
    products = [own for term, own in columns.items() if is_product(fit, term)]
    grouped: dict[frozenset[str] | Term, list[Term]] = {}
    for term, own in columns.items():
        if not any(own < other and len(outer.members) > 1 for outer, other in columns.items()):
            whole = next((other for other in products if own < other), None)
            is_step = len(term.members) == 1 and (term.is_factor or is_logical(term.members[0].node))
            grouped.setdefault(whole or (term if is_step else own), []).append(term)
    return [tested_together(fit, terms) for terms in grouped.values()]
