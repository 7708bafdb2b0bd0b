"""A formula bound to learnt levels and constants: it turns selected rows into rows of [X y]."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, product
from typing import Any

import numpy as np

from fitline.data.cells.levels import Levels
from fitline.data.variable import DOUBLE_ROUNDING, Variable
from fitline.errors import RowError, quoted, suggestion
from fitline.formula.evaluate import Constants, Evaluator, is_basis, is_logical, is_spline, width_of
from fitline.formula.nodes import Call, Name, Node, columns_of, label, unwrapped
from fitline.formula.selection import RowRule, Selection
from fitline.formula.terms import Formula
from fitline.formula.transform import Transform, transform_of
from fitline.numerics.arrays import Floats, Ints, Mask, centre_and_unit
from fitline.numerics.double_double import DD
from fitline.numerics.rows import Dummies, Rows
from fitline.results.numbers import exact

INTERCEPT = "(Intercept)"


@dataclass(frozen=True)
class Member:
    """A predictor as one term codes it."""

    node: Node
    levels: Levels | None
    contrasts: bool = False  # the first level has no column

    @cached_property
    def width(self) -> int:
        return width_of(self.node) if self.levels is None else len(self.levels.labels) - self.contrasts

    def names(self) -> list[str]:
        name = label(self.node)
        if self.levels is not None:
            return [f"{name}[{level}]" for level in self.levels.labels[self.contrasts :]]
        return [f"{name}[{k + 1}]" for k in range(self.width)] if is_basis(self.node) else [name]


@dataclass(frozen=True)
class Term:
    """Its columns are the products of its members' columns, the first member varying fastest."""

    members: tuple[Member, ...]
    start: int
    width: int

    @property
    def label(self) -> str:
        return ":".join(label(member.node) for member in self.members)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.width)

    @property
    def nodes(self) -> frozenset[Node]:
        return frozenset(member.node for member in self.members)

    @property
    def factors(self) -> list[Member]:
        return [member for member in self.members if member.levels is not None]

    @property
    def is_factor(self) -> bool:
        """A factor on its own."""
        return len(self.members) == len(self.factors) == 1

    def names(self) -> list[str]:
        return [
            ":".join(parts[::-1]) for parts in product(*(member.names() for member in self.members[::-1]))
        ]


@dataclass(frozen=True)
class Design:
    """Computation uses working columns, column / unit - centre; the response is the last column."""

    formula: Formula
    variables: Mapping[str, Variable]  # every column that is read
    rule: RowRule
    constants: Constants
    levels: Mapping[Node, Levels]
    centre: Floats
    unit: Floats
    is_generalised: bool = False  # the response is taken as it is, and any offset is left to the link
    outcomes: Levels | None = None  # of a yes/no response that is not 0 and 1
    is_whole: bool = False  # a generalised model's response, in the rows fitted

    @cached_property
    def terms(self) -> list[Term]:
        terms: list[Term] = []
        start = int(self.formula.intercept)
        spans_intercept = self.formula.intercept
        margins: dict[frozenset[Node], list[frozenset[Node]]] = {}  # earlier terms' factors, by their numbers
        for nodes in self.formula.terms:
            factors = frozenset(node for node in nodes if node in self.levels)
            earlier = margins.setdefault(frozenset(nodes) - factors, [])
            members = []
            for node in nodes:
                covered = node in factors and (
                    len(nodes) == 1 or any(factors - {node} <= other for other in earlier)
                )
                members.append(Member(node, self.levels.get(node), covered and spans_intercept))
                spans_intercept |= node in factors
            earlier.append(factors)
            terms.append(Term(tuple(members), start, math.prod(member.width for member in members)))
            start += terms[-1].width
        return terms

    @cached_property
    def splines(self) -> list[Term]:
        return [term for term in self.terms if any(map(is_spline, term.nodes))]

    @cached_property
    def width(self) -> int:
        """Of X."""
        return self.formula.intercept + sum(term.width for term in self.terms)

    @cached_property
    def names(self) -> list[str]:
        return ([INTERCEPT] if self.formula.intercept else []) + [
            name for term in self.terms for name in term.names()
        ]

    @cached_property
    def transform(self) -> Transform:
        response = self.formula.response
        return Transform(response, ()) if self.is_generalised else transform_of(response, self.constants)

    @property
    def outcome_labels(self) -> tuple[str, ...]:
        """Of a yes/no response: the other outcome, and the event."""
        return ("0", "1") if self.outcomes is None else self.outcomes.labels

    @property
    def event(self) -> str:
        """Of a yes/no response, such as "stage = IV"."""
        response = unwrapped(self.formula.response)
        if (
            isinstance(response, Name)
            and isinstance(counts := response.computed, Call)
            and self.formula.trials
        ):
            return label(counts.operand)
        return (
            label(response)
            if is_logical(response) or self.is_share
            else f"{label(response)} = {self.outcome_labels[1]}"
        )

    @property
    def chance_of(self) -> str:
        return f"the {'mean' if self.is_share else 'chance'} of {self.event}"

    @property
    def is_share(self) -> bool:
        """Of a binomial response that is neither a yes or no nor a pair of counts."""
        return not self.is_whole and self.outcomes is None and self.formula.trials is None

    def response(self, values: Evaluator) -> Floats:
        """On its own scale, before any transformation."""
        if self.outcomes is None:
            return np.asarray(values.numbers(self.transform.base))
        return self.outcomes.code(values.categories(self.formula.response)) * 1.0

    @cached_property
    def indicators(self) -> Mask:
        """The columns of [X y] that hold only 0 and 1 by construction."""
        mask = np.zeros(self.width + 1, bool)
        mask[0] = self.formula.intercept
        for term in self.terms if self.levels else ():
            mask[term.span] = len(term.factors) == len(term.members)
        return mask

    @cached_property
    def rounding(self) -> Floats:
        """For each column of [X y], the relative error that its inputs may carry."""
        errors = np.full(self.width + 1, DOUBLE_ROUNDING)
        if any(variable.rounding > DOUBLE_ROUNDING for variable in self.variables.values()):
            spans = [(term.span, term.nodes - self.levels.keys()) for term in self.terms]
            for span, nodes in [*spans, (slice(-1, None), frozenset([self.formula.response]))]:
                errors[span] = max(
                    (self.variables[name].rounding for name in columns_of(*nodes)), default=DOUBLE_ROUNDING
                )
        return errors

    @cached_property
    def plain(self) -> dict[str, int]:
        """Data columns that stand in [X y] as they are and nowhere else, with their places there."""
        formula = self.formula
        if self.rule.fills:
            return {}
        alone = [(term.members[0].node, term.start) for term in self.terms if len(term.members) == 1]
        if not formula.offsets and self.outcomes is None:
            alone.append((formula.response, self.width))
        places = {node.name: at for node, at in alone if isinstance(node, Name) and node not in self.levels}
        derived = [node for node in (*formula.appearance, formula.response) if not isinstance(node, Name)]
        elsewhere = {*columns_of(*derived, *formula.offsets), self.rule.weights}
        return {name: at for name, at in places.items() if name not in elsewhere}

    def reference_levels(self) -> dict[str, str]:
        members = (member for term in self.terms for member in term.factors if member.contrasts)
        return {label(member.node): member.levels.labels[0] for member in members if member.levels}

    def evaluator(self, selection: Selection, strict: bool = True) -> Evaluator:
        return Evaluator(selection.columns, self.variables, self.constants, strict, selection.row_of)

    def offset(self, values: Evaluator) -> Any:
        return sum((values.numbers(node) for node in self.formula.offsets), 0.0)

    def codes(self, node: Node, values: Evaluator) -> Ints:
        levels, column = self.levels[node], values.categories(node)
        codes = levels.code(column)
        if len(codes) and codes.min() < 0:
            found: dict[Any, int | None] = {}
            for index in np.flatnonzero(codes < 0).tolist():
                value = column[index]
                if (
                    code := found[value] if value in found else found.setdefault(value, levels.find(value))
                ) is None:
                    shown = value if isinstance(value, str) else exact(value)
                    advice = suggestion(shown, levels.labels, "levels")
                    before = f"The fit never saw level {quoted(shown)} of {quoted(label(node))}, which is at "
                    raise RowError(before, values.row_of(index), f". {advice}")
                codes[index] = code
        return codes

    def rows(
        self, selection: Selection, *, response: bool = False, precise: bool = False, strict: bool = True
    ) -> Rows:
        """X, or [X y] with `response`."""
        values = self.evaluator(selection, strict)
        nodes = self.formula.appearance
        predictors = [
            self.codes(node, values) if node in self.levels else values.numeric_columns(node, precise)
            for node in nodes
        ]
        y: Any = None
        if response and self.is_generalised:
            y = self.response(values)
        elif response:
            y = values.numbers(self.formula.response)
            if self.formula.offsets:
                y = _as_dd(y).plus(-self.offset(values)) if precise else y - self.offset(values)
        return self.assemble(selection.n, predictors, y, precise)

    @cached_property
    def _layout(self) -> list[tuple[list[tuple[int, int]], list[tuple[int, Member]], Ints]]:
        """For each dense column or set of dummies: its (predictor, column) numbers, factors and places."""
        number = {node: k for k, node in enumerate(self.formula.appearance)}
        layout = []
        for term in self.terms:
            strides = accumulate((member.width for member in term.members), operator.mul, initial=1)
            at, factors, numbers = np.array([term.start]), [], []
            for member, stride in zip(term.members, strides, strict=False):
                if member.levels is None:
                    numbers.append([(number[member.node], k, k * stride) for k in range(member.width)])
                else:
                    at = (at[:, None] + stride * np.arange(member.width)).ravel()
                    factors.append((number[member.node], member))
            for choice in product(*numbers):
                layout.append(([part[:2] for part in choice], factors, at + sum(part[2] for part in choice)))
        return layout

    @cached_property
    def dense_at(self) -> Ints:
        """The places in [X y] of the columns that involve no factor."""
        places = [int(at[0]) for _, factors, at in self._layout if not factors]
        return np.array(([0] if self.formula.intercept else []) + places + [self.width])

    @cached_property
    def _rescales(self) -> bool:
        return bool((self.unit != 1).any())

    def assemble(
        self, n: int, predictors: Sequence[Any], y: Floats | DD | None = None, precise: bool = False
    ) -> Rows:
        """From each predictor's codes or numeric columns, in their order of appearance."""
        dense: list[tuple[Any, Any]] = [(np.broadcast_to(1.0, n), None)] if self.formula.intercept else []
        dummies = []
        for numbers, factors, at in self._layout:
            values = (
                reduce(_precise_product if precise else operator.mul, [predictors[k][j] for k, j in numbers])
                if numbers
                else None
            )
            if factors:
                dummies.append(
                    Dummies(at, _cells(factors, predictors, len(at)), *self._in_units(values, at[0]))
                )
            else:
                dense.append(self._in_units(values, at[0]))
        if y is not None:
            dense.append(self._in_units(y, -1))
        at = self.dense_at[: len(dense)]
        high, low = [hi for hi, _ in dense], [lo for _, lo in dense]
        return Rows(n, self.width + (y is not None), high, at, self.centre[at], dummies, low)

    def _in_units(self, values: Any, at: int) -> tuple[Floats | None, Floats | None]:
        high, low = (values.hi, values.lo) if isinstance(values, DD) else (values, None)
        if not self._rescales or high is None:
            return high, low
        return high / self.unit[at], None if low is None else low / self.unit[at]

    def centres_from(self, selection: Selection) -> tuple[Floats, Floats]:
        """A provisional centre and a unit for each column, from some rows."""
        rows = self.rows(selection, response=True)
        centre, unit = np.zeros(self.width + 1), np.ones(self.width + 1)
        for at, column in list(zip(rows.dense_at, rows.dense, strict=True))[self.formula.intercept :]:
            centre[at], unit[at] = centre_and_unit(column)
        for dummies in rows.factors:
            if dummies.values is not None:
                unit[dummies.at] = centre_and_unit(dummies.values)[1]
        return centre * self.formula.intercept, unit

    def centred(self, centre: Floats, unit: Floats) -> "Design":
        design = replace(self, centre=centre, unit=unit)
        # The layout does not depend on the centre, and is slow to derive for thousands of terms.
        design.__dict__.update(
            {k: self.__dict__[k] for k in ("terms", "width", "_layout", "dense_at") if k in self.__dict__}
        )
        return design


def _as_dd(values: Floats | DD) -> DD:
    return values if isinstance(values, DD) else DD.of(values)


def _precise_product(a: Floats | DD, b: Floats | DD) -> DD:
    return _as_dd(a) * _as_dd(b)


def _cells(factors: Sequence[tuple[int, Member]], predictors: Sequence[Any], count: int) -> Ints:
    """Each row's column among some dummies, or `count` for a row at a reference level."""
    cells = np.zeros(1, np.intp)
    for k, member in factors:
        # A reference level adds so much that the row ends beyond the last column.
        step = np.array([count] * member.contrasts + list(range(member.width)))
        cells = cells * member.width + step[predictors[k]] if len(factors) > 1 else step[predictors[k]]
    return np.minimum(cells, count) if len(factors) > 1 else cells
