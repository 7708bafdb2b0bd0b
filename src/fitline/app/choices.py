"""A formula as the controls that build it, and back. What no control stands for is kept as a term of its
own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, product

from fitline.app.analysis import key_of
from fitline.data.source import Source
from fitline.formula.nodes import Name, Node, Text, spell, spell_name, walk
from fitline.formula.terms import Formula, read_formula
from fitline.results.blocks import Record

_MOST_CROSSED, _MOST_REFERENCES = 25, 30
_RESPONSE_FORMS = {
    "log({})": "Logarithm",
    "log1p({})": "Logarithm of 1 more",
    "sqrt({})": "Square root",
    "I(1/{})": "Reciprocal",
    "logit({})": "Logit",
    "diff({})": "Change",
}
_PREDICTOR_FORMS = {
    "log({})": "Logarithm",
    "sqrt({})": "Square root",
    "center({})": "Centred",
    "scale({})": "Standardised",
    "{0} + I({0}^2)": "With its square",
    "ns({}, 3)": "Smooth curve",
    "factor({})": "As categories",
    "lag({})": "Previous value",
    "diff({})": "Change",
}


@dataclass(frozen=True)
class Choices:
    response: str = ""  # a column
    response_form: str = ""
    forms: Mapping[str, str] = field(default_factory=dict)  # the terms of each predictor's column
    interactions: Sequence[tuple[str, ...]] = ()  # of those columns
    others: Sequence[str] = ()
    random: str = ""  # the grouping, as a formula spells it
    varying: Sequence[str] = ()  # columns whose slopes are random
    absorbed: Sequence[str] = ()

    def crossed(self, columns: Sequence[str]) -> str:
        forms = (self.forms[name] for name in columns)
        return ":".join(f"({form})" if " + " in form else form for form in forms)

    @property
    def formula(self) -> str:
        if not self.response:
            return ""
        terms = [*self.forms.values(), *map(self.crossed, self.interactions), *self.others]
        if self.random:
            terms.append(
                f"({' + '.join(['1', *(self.forms[name] for name in self.varying)])} | {self.random})"
            )
        right = " + ".join(terms)
        if self.absorbed:
            right = f"{right or '1'} | {' + '.join(self.absorbed)}"
        return f"{self.response_form} ~ {right}".strip()

    @property
    def signature(self) -> str:
        """The same for the same choices, in whatever order the controls list them."""
        lists = (self.others, self.varying, self.absorbed, map(self.crossed, self.interactions))
        return key_of([self.response_form, self.forms, self.random, *map(sorted, lists)])

    def blocks(self, steps: Mapping[str, int]) -> list[str]:
        """An interaction enters no earlier than its columns, and any other term with the first block."""
        entering = defaultdict(list, {1: [*self.others]})
        for name, form in self.forms.items():
            entering[steps.get(name, 1)].append(form)
        for columns in self.interactions:
            step = max(steps.get(name, 1) for name in (*columns, interaction_name(columns)))
            entering[step].append(self.crossed(columns))
        return [" + ".join(terms) for _, terms in sorted(entering.items()) if terms]

    def possible_interactions(self) -> list[tuple[str, ...]]:
        """Pairs, and the triples whose pairs are all there."""
        chosen = {frozenset(columns): columns for columns in self.interactions}
        names = list(self.forms)[:_MOST_CROSSED]
        triples = (
            three
            for three in combinations(names, 3)
            if all(frozenset(two) in chosen for two in combinations(three, 2))
        )
        return list(({frozenset(own): own for own in (*combinations(names, 2), *triples)} | chosen).values())


def interaction_name(columns: Sequence[str]) -> str:
    return " × ".join(columns)


def _raw_names(node: Node) -> Iterator[str]:
    for part in walk(node):
        if isinstance(part, Name):
            yield from _raw_names(part.computed) if part.computed else [part.name]


def formula_in(text: str, source: Source) -> Formula:
    """Even one that has no predictors yet, or names a column that the data lacks."""
    whole = f"{text} 1" if text.rstrip().endswith("~") else text
    return read_formula(whole, source.columns, partial(_column_of, source))


def _column_of(source: Source, name: str) -> str:
    return source.resolve(name) if source.has(name) else name


def choices_of(text: str, source: Source) -> Choices:
    if not text.strip():
        return Choices()
    formula = formula_in(text, source)

    def columns(*nodes: Node) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_column_of(source, name) for node in nodes for name in _raw_names(node)))

    mains: dict[str, list[Node]] = defaultdict(list)
    crossed: dict[tuple[str, ...], list[tuple[Node, ...]]] = defaultdict(list)
    for term in formula.terms:
        if len(term) == len(own := columns(*term)) == 1:
            mains[own[0]].append(term[0])
        else:
            crossed[own].append(term)
    interactions, others = [], [] if formula.intercept else ["0"]
    for own, terms in crossed.items():
        if len(own) > 1 and set(terms) == set(product(*(mains.get(name, ()) for name in own))):
            interactions.append(own)
        else:
            others += [":".join(map(spell, term)) for term in terms]
    others += [f"offset({spell(node)})" for node in formula.offsets]
    forms = {name: " + ".join(map(spell, nodes)) for name, nodes in mains.items()}
    found = Choices(columns(formula.response)[0], spell(formula.response), forms, interactions, others)
    if formula.absorbs:
        return replace(found, absorbed=["^".join(map(spell, factor)) for factor in formula.groups])
    if not formula.random:
        return found
    block, *further = formula.random
    varying = columns(*formula.varying)
    if (
        further
        or not block.intercept
        or set(block.terms) != {(n,) for v in varying for n in mains.get(v, ())}
    ):
        alone = replace(formula, terms=(), offsets=(), intercept=True).rewritten()
        return replace(found, others=[*others, alone.removeprefix(f"{found.response_form} ~ ")])
    return replace(found, random=":".join(map(spell, formula.groups[0])), varying=varying)


def _levels(column: Record) -> list[str]:
    levels = list(column["levels"] or ())
    return levels if len(levels) <= _MOST_REFERENCES and column["kind"] != "logical" else []


def _may_count(column: Record) -> bool:
    is_number = column["kind"] == "number" and column["min"] is not None
    return is_number and column["min"] >= 0 and column["min"] % 1 == column["max"] % 1 == 0


def _out_of(column: Record, others: Iterable[Record]) -> dict[str, str]:
    """For successes among trials."""
    totals = [
        row["name"]
        for row in (others if _may_count(column) else ())
        if row is not column and _may_count(row) and all(row[end] >= column[end] for end in ("min", "max"))
    ]
    name = spell_name(column["name"])
    return {f"cbind({name}, {spell_name(n)} - {name})": f"Out of {n}" for n in totals[:_MOST_REFERENCES]}


def response_forms(column: Record | None, others: Iterable[Record] = ()) -> dict[str, str]:
    if column is None:
        return {}
    name = spell_name(column["name"])
    if column["scale"] == "interval":
        forms = {form.format(name): words for form, words in _RESPONSE_FORMS.items()}
        return {name: "As it is"} | forms | _out_of(column, others)
    scored = {f"as.numeric({name})": "As scores"} if column["scale"] == "ordinal" else {}
    alone = {f"I({name} == {spell(Text(level))})": f"{level}, against the rest" for level in _levels(column)}
    return {name: "As it is"} | scored | alone


def predictor_forms(column: Record | None) -> dict[str, str]:
    if column is None:
        return {}
    name = spell_name(column["name"])
    if column["scale"] == "interval":
        return {name: "As it is"} | {form.format(name): words for form, words in _PREDICTOR_FORMS.items()}
    levels = _levels(column)
    found = {name: f"Against {levels[0]}" if levels else "As it is"}
    found |= {f"relevel({name}, {spell(Text(level))})": f"Against {level}" for level in levels[1:]}
    return found | ({f"as.numeric({name})": "As scores"} if column["scale"] == "ordinal" else {})
