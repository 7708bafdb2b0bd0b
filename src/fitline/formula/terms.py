"""A syntax tree expanded into terms, by R's rules. Only the names of the columns are needed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain

from fitline.errors import FitlineError, quoted
from fitline.formula.definition import with_computed_parts
from fitline.formula.groups import Factor, as_groups, is_bar, split_groups
from fitline.formula.nodes import (
    COMPARISONS,
    Call,
    Chain,
    Dot,
    Name,
    Node,
    Number,
    Text,
    Unary,
    columns_of,
    label,
    spell,
    spell_name,
    walk,
    with_names,
)
from fitline.formula.parser import parse_formula

MOST_COLUMNS = 5000
_Terms = dict[frozenset[int], None]  # an ordered set of sets of predictors


@dataclass(frozen=True)
class Formula:
    text: str
    response: Node
    terms: tuple[tuple[Node, ...], ...]  # stably sorted by degree
    intercept: bool
    offsets: tuple[Node, ...]
    appearance: tuple[Node, ...]  # the predictors, in the order that they first appear
    notes: tuple[str, ...] = ()
    groups: tuple[Factor, ...] = ()  # whose effects are absorbed, or else the one that has random effects
    random: tuple["Formula", ...] = ()  # what varies by group, in blocks that do not correlate

    @property
    def trials(self) -> Name | None:
        """Of a response cbind(yes, no), which itself stands for the share of yes."""
        counts = self.response.computed if isinstance(self.response, Name) else None
        if not isinstance(counts, Call) or counts.function != "cbind":
            return None
        total = Call("row_sum", counts.operand, (), 0, counts.more)
        return Name(spell(total), total)

    @property
    def absorbs(self) -> bool:
        return bool(self.groups) and not self.random

    @cached_property
    def group_columns(self) -> list[str]:
        return columns_of(*chain(*self.groups))

    @cached_property
    def varying(self) -> list[Node]:
        """The predictors that have random slopes."""
        return [node for block in self.random for node in block.appearance]

    @cached_property
    def predictor_columns(self) -> list[str]:
        return columns_of(*self.appearance)

    @cached_property
    def needed_columns(self) -> list[str]:
        """For a prediction, beside those that name its groups."""
        return columns_of(*self.appearance, *self.offsets, *self.varying)

    @cached_property
    def parts(self) -> list[Node]:
        return [
            self.response,
            *filter(None, [self.trials]),
            *self.appearance,
            *self.offsets,
            *self.varying,
            *chain(*self.groups),
        ]

    @cached_property
    def columns(self) -> list[str]:
        return columns_of(*self.parts)

    def rewritten(
        self,
        response: Node | None = None,
        change: Callable[[Node], Node] = lambda node: node,
        more: Iterable[str] = (),
        varying: Node | None = None,
    ) -> str:
        """Formula text for the same terms, with predictors exchanged, `more` added, and one more
        `varying`."""
        right = [*self._written(change), *more, *(f"offset({spell(node)})" for node in self.offsets)]
        groups = [("^" if self.absorbs else ":").join(map(spell, factor)) for factor in self.groups]
        for k, block in enumerate(self.random):
            added = [] if k or varying is None else [spell(change(varying))]
            right.append(
                f"({' + '.join(['1'] * block.intercept + block._written(change) + added)} | {groups[0]})"
            )
        text = f"{spell(response or self.response)} ~ {' + '.join(right) or '1'}"
        return f"{text} | {' + '.join(groups)}" if self.absorbs else text

    def _written(self, change: Callable[[Node], Node]) -> list[str]:
        terms = [":".join(spell(change(node)) for node in term) for term in self.terms]
        return terms if self.intercept else ["0", *terms]

    def absorbing(self, node: Node) -> str:
        """Formula text with this factor's terms left out, and its effects absorbed."""
        terms, own = tuple(term for term in self.terms if node not in term), (as_groups(node),)
        return replace(self, terms=terms, groups=(*self.groups * self.absorbs, *own), random=()).rewritten()


def read_formula(
    text: str, columns: Sequence[str], resolve: Callable[[str], str] = lambda name: name
) -> Formula:
    """`resolve` gives the column that a name means; a column keeps the first spelling used for it."""
    left, right = parse_formula(text, columns)
    spellings: dict[str, Name] = {}

    def settled(name: Name) -> Name:
        return spellings.setdefault(resolve(name.name), name)

    response = with_computed_parts(with_names(left, settled))
    if not spellings or any(isinstance(node, Dot) for node in walk(response)):
        raise FitlineError(
            f"The response {quoted(spell(response))} must name a column{_ticks_hint(response)}."
        )
    others = [column for column in columns if column not in spellings]
    split = split_groups(with_names(right, settled))
    grouping = {resolve(name.name) for name in chain(*split.factors) if not name.computed}

    def expanded(node: Node, has_constant: bool = False) -> Formula:
        expander = _Expander(lambda: [spellings.setdefault(c, Name(c)) for c in others if c not in grouping])
        return _formula(text.strip(), response, expander, expander.expand(node), has_constant)

    blocks = [part for node, is_whole in split.random for part in _blocks(expanded(node), is_whole)]
    fixed = expanded(split.fixed, has_constant=bool(split.factors) and not blocks)
    if any(response in factor for factor in split.factors):
        raise FitlineError(f"{quoted(label(response))} is the response, and cannot also name the groups.")
    return replace(fixed, groups=split.factors, random=tuple(blocks)) if split.factors else fixed


def _blocks(varying: Formula, may_correlate: bool) -> list[Formula]:
    if varying.offsets:
        raise FitlineError("An offset cannot vary by group. Move it out of the brackets.")
    if may_correlate:
        return [varying]
    slopes = [replace(varying, terms=(term,), intercept=False, appearance=term) for term in varying.terms]
    return [replace(varying, terms=(), appearance=()), *slopes] if varying.intercept else slopes


def _formula(
    text: str, response: Node, expander: "_Expander", expanded: _Terms, has_constant: bool
) -> Formula:
    """Absorbed effects hold a constant, whatever the formula says of the intercept."""
    nodes, intercept = list(expander.predictors), expander.intercept or has_constant
    is_offset = [isinstance(node, Call) and node.function == "offset" for node in nodes]
    terms, offsets = [], []
    for term in sorted(expanded, key=len):
        members = tuple(nodes[k] for k in sorted(term))
        if not any(is_offset[k] for k in term):
            terms.append(members)
        elif len(term) == 1 and isinstance(members[0], Call):
            offsets.append(members[0].operand)
        else:
            raise FitlineError(
                "offset() cannot be part of an interaction. Add it on its own: y ~ x + offset(z)."
            )
    if (response,) in terms:
        raise FitlineError(
            f"{quoted(label(response))} is on both sides of the formula. Remove it from the right."
        )
    if not terms and not intercept:
        raise FitlineError("The formula leaves nothing to estimate. Add a predictor, or keep the intercept.")
    used = tuple(nodes[k] for k in sorted(set().union(*expanded)) if not is_offset[k])
    return Formula(text, response, tuple(terms), intercept, tuple(offsets), used, tuple(expander.notes))


def _ticks_hint(node: Node) -> str:
    name = node.value if isinstance(node, Text) else spell(node)
    return (
        f"; if that is a column's name, write {spell_name(name)}" if isinstance(node, Text | Number) else ""
    )


def too_many_columns(cause: str) -> FitlineError:
    return FitlineError(f"The model would pass the limit of {MOST_COLUMNS:,} columns: {cause}.")


class _Expander:
    def __init__(self, others: Callable[[], Sequence[Name]]) -> None:
        self.others, self.intercept = others, True
        self.predictors: dict[Node, int] = {}
        self.notes: list[str] = []

    def single(self, node: Node) -> frozenset[int]:
        return frozenset([self.predictors.setdefault(node, len(self.predictors))])

    def expand(self, node: Node, adding: bool | None = True) -> _Terms:
        """`adding` is False under a minus, and None inside a product, where 0 and 1 mean nothing."""
        flipped = adding if adding is None else not adding
        match node:
            case Number(value) if value in (0, 1) and adding is not None:
                self.intercept = bool(value) == adding
                return {}
            case Number() | Text():
                raise FitlineError(
                    f"{spell(node)} cannot be a term. Put arithmetic inside I(), "
                    f"as in I(1/x) or I(2 * x){_ticks_hint(node)}."
                )
            case Dot():
                return self.limited(map(self.single, self.others()))
            case Call("cbind"):
                raise FitlineError(
                    "cbind(yes, no) can only be the response. Join predictors with +, as in x + I(x^2)."
                )
            case Name() | Call():
                if not columns_of(node) or any(isinstance(part, Dot) for part in walk(node)):
                    raise FitlineError(f"The term {spell(node)} must name a column.")
                return {self.single(with_computed_parts(node)): None}
            case Chain((_, Call("c")), ("%in%",)):
                return self.expand(Call("I", node, ()))
            case Unary("(", Chain(_, (operator,)) as comparison) if operator in COMPARISONS:
                return self.expand(Call("I", comparison, ()))
            case Unary("(" | "+", operand):
                return self.expand(operand, adding)
            case Unary("-", operand):
                self.remove({}, operand, flipped)
                return {}
            case Chain(operands, ("+" | "-", *_) as operators):
                terms = self.expand(operands[0], adding)
                for operator, operand in zip(operators, operands[1:], strict=True):
                    if operator == "+":
                        terms.update(self.expand(operand, adding))
                        self.check_size(terms)
                    else:
                        self.remove(terms, operand, flipped)
                return terms
            case Chain((base, exponent), ("^",)):
                return self.power(node, self.expand(base, None), exponent)
            case Chain(operands, ("*" | "/" | ":" | "%in%", *_) as operators) if "%%" not in operators:
                terms = self.expand(operands[0], None)
                for operator, operand in zip(operators, operands[1:], strict=True):
                    terms = self.product(operator, terms, self.expand(operand, None), operand)
                return terms
        if is_bar(node):
            raise FitlineError(
                f'({spell(node)}) must be added on its own, as in y ~ x + (1 | g). For "or", use I(a | b).'
            )
        raise FitlineError(f"Put {quoted(spell(node))} inside I(), as in I(year > 1990).")

    def remove(self, terms: _Terms, operand: Node, adding: bool | None) -> None:
        unwanted = self.expand(operand, adding)
        if unwanted and not unwanted.keys() & terms.keys():
            self.notes.append(
                f'"- {spell(operand)}" removes nothing from the model. For a difference, write I(a - b).'
            )
        for term in unwanted:
            terms.pop(term, None)

    def product(self, operator: str, left: _Terms, right: _Terms, operand: Node) -> _Terms:
        if not left or not right:
            raise FitlineError(f'One side of "{operator}" has no terms, beside {quoted(spell(operand))}.')
        if left == right and [*map(len, left)] == [1]:
            raise FitlineError(
                f"A term crossed with itself is only itself. For a square, write I({spell(operand)}^2)."
            )
        if operator == "%in%":
            return self.crossed(left, [reduce(frozenset.union, right)])
        if operator == "/":
            return self.limited(chain(left, self.crossed([reduce(frozenset.union, left)], right)))
        both = self.crossed(left, right)
        return both if operator == ":" else self.limited(chain(left, right, both))

    def power(self, node: Node, base: _Terms, exponent: Node) -> _Terms:
        if len(base) < 2 or not isinstance(exponent, Number) or exponent.value % 1 or exponent.value < 1:
            raise FitlineError(
                "In a formula, ^ crosses the terms of a sum, "
                f"so {spell(node)} is not a power. Write I({spell(node)})."
            )
        terms = newest = base
        for _ in range(min(int(exponent.value), len(base)) - 1):
            newest = {term: None for term in self.crossed(newest, base) if term not in terms}
            terms = self.limited(chain(terms, newest))
        return terms

    def crossed(self, left: Iterable[frozenset[int]], right: Iterable[frozenset[int]]) -> _Terms:
        left, right = list(left), list(right)
        if len(left) * len(right) > 100 * MOST_COLUMNS:
            raise too_many_columns("the formula crosses too many terms")
        return self.limited(a | b for a in left for b in right)

    def limited(self, terms: Iterable[frozenset[int]]) -> _Terms:
        found: _Terms = {}
        for term in terms:
            found[term] = None
            self.check_size(found)
        return found

    @staticmethod
    def check_size(terms: _Terms) -> None:
        if len(terms) > MOST_COLUMNS:
            raise too_many_columns("the formula expands to too many terms. Cross fewer of them")
