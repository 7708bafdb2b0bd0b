"""The reference grid: places at which a model is evaluated, and the average row of X at each."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from fitline.data.chunk import Chunk
from fitline.data.options import Value, as_values
from fitline.data.source import Source
from fitline.data.store import Column
from fitline.data.variable import folded
from fitline.engine.fold import fold
from fitline.errors import FitlineError, listing, quoted, suggestion
from fitline.fitting.estimates import Estimates
from fitline.fitting.tally import Tally
from fitline.formula.definition import Derivation
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Name, Node, columns_of, label
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.quadrature import Quadrature
from fitline.results.blocks import Record

MOST_POINTS = 20_000
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Point:
    """Factors that it leaves open are averaged equally, and covariates are at their means."""

    levels: Mapping[Node, int] = field(default_factory=dict)
    values: Mapping[str, Value] = field(default_factory=dict)
    shown: Record = field(default_factory=dict)
    nudge: tuple[Node, float] | None = None

    def with_(self, other: "Point") -> "Point":
        return Point(
            {**self.levels, **other.levels}, {**self.values, **other.values}, self.shown | other.shown
        )

    def at(self, column: str, value: Value) -> "Point":
        return replace(self, values={**self.values, column: value})


def listed(names: Names) -> list[str]:
    if not isinstance(names, str | list | tuple | None):
        raise FitlineError(f"Name predictors as text, or as a list of texts, not {names!r}.")
    return [] if names is None else [names] if isinstance(names, str) else list(map(str, names))


@dataclass(frozen=True)
class Grid:
    fit: Estimates
    tally: Tally  # for the covariates' means and ranges
    derivation: Derivation
    source: Source | None = None  # where given, a covariate's default values are its mean and mean ± SD

    @cached_property
    def factors(self) -> dict[str, Node]:
        """By column, the predictor that has that column's values as its levels."""
        nodes = self.fit.design.levels
        return {inner.name: node for node in nodes if isinstance(inner := factor_operand(node), Name)}

    @cached_property
    def _outer(self) -> dict[str, set[str]]:
        """For each nested factor, the factors that it never appears without."""
        terms = [set(columns_of(*term.nodes)) & self.factors.keys() for term in self.fit.design.terms]
        always = {name: set.intersection(*(t for t in terms if name in t)) for name in self.factors}
        outer = {name: {o for o in others if name not in always[o]} for name, others in always.items()}
        return {name: others for name, others in outer.items() if others}

    @cached_property
    def _entangled(self) -> list[str]:
        """Factors that cannot be averaged on their own: nested, or used twice. Outer ones first."""
        uses = Counter(name for node in self.fit.design.formula.appearance for name in columns_of(node))
        nesting = set(self._outer).union(*self._outer.values())
        names = [name for name in self.factors if uses[name] > 1 or name in nesting]
        if math.prod(len(self.fit.design.levels[self.factors[name]].labels) for name in names) > MOST_POINTS:
            raise FitlineError(f"{listing(names)} make more than the limit of {MOST_POINTS:,} combinations.")
        return sorted(names, key=lambda name: len(self._outer.get(name, ())))

    def row(self, point: Point) -> Floats:
        """The average row of X at a point, with the offset there appended."""
        name = next((name for name in self._entangled if name not in point.values), None)
        if name is None:
            with np.errstate(all="ignore"):  # a value that is not finite is refused by name
                return self._plain_row(point)
        levels = self.fit.design.levels[self.factors[name]]
        rows = np.array([self.row(point.at(name, levels.value_of(k))) for k in range(len(levels.labels))])
        if name in self._outer or any(name in self._outer.get(inner, ()) for inner in point.values):
            occurs = self._have_rows(rows[:, :-1])
            rows = rows[occurs] if occurs.any() else rows
        return np.asarray(rows.mean(axis=0))

    @cached_property
    def _nesting(self) -> tuple[Mask, Floats, Mask]:
        """The dummies of the nested factors, a basis for their rows, and those factors' empty columns."""
        design, gram = self.fit.design, self.fit.gram[:-1, :-1]
        nested = {self.factors[name] for name in set(self._outer).union(*self._outer.values())}
        own = np.zeros(design.width, bool)
        own[0] = design.formula.intercept
        for term in design.terms:
            own[term.span] = bool(term.factors) and {member.node for member in term.factors} <= nested
        dummies = own & design.indicators[:-1]
        sizes, directions = np.linalg.eigh(gram[np.ix_(dummies, dummies)])
        return dummies, directions[:, sizes > 1e-12 * sizes.max(initial=0.0)], own & (gram.diagonal() == 0)

    def _have_rows(self, rows: Floats) -> Mask:
        """Whether these cells occur in the data, which is not whether their means can be estimated."""
        dummies, basis, empty = self._nesting
        left = rows[:, dummies] - rows[:, dummies] @ basis @ basis.T
        return np.asarray((np.abs(left) < 1e-7).all(axis=1) & ~rows[:, empty].any(axis=1))

    def is_averaged(self, node: Node, point: Point) -> bool:
        variables = self.fit.design.variables
        return node not in point.levels and any(
            name not in point.values and (name in self.factors or variables[name].categorical)
            for name in columns_of(node)
        )

    def _plain_row(self, point: Point) -> Floats:
        design, tally = self.fit.design, self.tally
        known = {name: tally.mean(name) for name in tally.columns[:-1]} | dict(point.values)
        columns: dict[str, Column] = {
            name: pl.Series([value]) if isinstance(value, str) else np.array([value])
            for name, value in known.items()
        }
        values = design.evaluator(Selection(columns, 1))
        entries: dict[Node, Floats] = {}
        for node in design.formula.appearance:
            if node in design.levels:
                count = len(design.levels[node].labels)
                if self.is_averaged(node, point):
                    entries[node] = np.full(count, 1 / count)
                else:
                    code = point.levels[node] if node in point.levels else int(design.codes(node, values)[0])
                    entries[node] = np.eye(1, count, code)[0]
            elif text := [name for name in columns_of(node) if name not in known]:
                raise FitlineError(
                    f"{label(node)} has no mean, since {quoted(text[0])} holds text. Add that as a factor."
                )
            else:
                entries[node] = np.ravel(values.numeric_columns(node, precise=False))  # type: ignore[arg-type]
                entries[node] += point.nudge[1] if point.nudge and point.nudge[0] == node else 0.0
        parts = [
            reduce(np.kron, [entries[m.node][m.contrasts :] for m in term.members[::-1]])
            for term in design.terms
        ]
        return np.concatenate(
            [np.ones(int(design.formula.intercept)), *parts, [np.sum(design.offset(values))]]
        )

    def predictor(self, name: str, or_offset: bool = False) -> Node:
        """By its label, or else by its column; a factor wins where a column is used twice."""
        design = self.fit.design
        nodes = sorted(
            [*design.formula.appearance, *(design.formula.offsets if or_offset else ())],
            key=lambda n: (n not in self.factors.values(), n not in design.levels),
        )
        key = folded(str(name)).replace(" ", "").strip("`")
        for spelling in (label, lambda node: " and ".join(columns_of(node))):
            if found := [node for node in nodes if folded(spelling(node)).replace(" ", "") == key]:
                return self._free(next((node for node in found if spelling(node) == name), found[0]))
        if key in (folded(column).replace(" ", "") for column in design.formula.group_columns):
            raise FitlineError(
                f"{quoted(name)} names the model's groups. To compare its levels, make it an ordinary factor."
            )
        advice = suggestion(str(name), [*map(label, nodes)], "predictors")
        raise FitlineError(f"The model has no predictor {quoted(name)}. {advice}")

    def _free(self, node: Node) -> Node:
        for column in columns_of(node):
            if tied := self.derivation.tied(column, self.fit.design.formula.needed_columns):
                raise FitlineError(
                    f"{column} cannot be varied on its own, "
                    f"since {listing(tied)} is computed from the same data. "
                    "Write a square or a product inside the formula, as in x + I(x^2) or x * g."
                )
        return node

    def _axis(self, name: str, wanted: Any) -> list[Point]:
        """A factor's levels, or a covariate's values."""
        node = self.predictor(name, or_offset=True)
        column, levels = columns_of(node)[0], self.fit.design.levels.get(node)
        variable, given = self.fit.design.variables[column], () if wanted is None else as_values(wanted)
        if wanted is not None and not given:
            raise FitlineError(f"at gives no values for {quoted(name)}.")
        is_bare = isinstance(factor_operand(node), Name)
        if levels and (is_bare or not given or variable.categorical or folded(name) != folded(column)):
            codes = [*map(levels.find, given)] or list(range(len(levels.labels)))
            if None in codes:
                raise FitlineError(
                    f"{label(node)} has only the levels {listing(map(quoted, levels.labels))}."
                )
            return [
                Point(
                    {node: k},
                    {column: levels.value_of(k)} if is_bare else {},
                    {label(node): levels.labels[k]},
                )
                for k in codes
                if k is not None
            ]
        values = [variable.code_of(value) for value in given or self._typical_values(node, column)]
        numbers = [value for value in values if value is not None and math.isfinite(value)]
        if len(numbers) < len(values):
            raise FitlineError(f"The values of {quoted(column)} must be {variable.kind}s.")
        return [
            Point({}, {column: value}, {column: variable.spelt(value) if variable.kind == "date" else value})
            for value in numbers
        ]

    def _typical_values(self, node: Node, column: str) -> Sequence[float]:
        fit = self.fit
        if self.source is None:
            raise FitlineError(
                f"{label(node)} is not a factor. Give its values with --at (at=), or use factor({column})."
            )

        def summarise(chunk: Chunk) -> Quadrature | None:
            used = fit.design.rule.select(chunk)
            return Quadrature.of(np.asarray(used.columns[column]), 3) if used.n else None

        found = fold(self.source, list(fit.design.variables), summarise, Quadrature.merge)
        steps = found.recurrence() if found else None
        if steps is None or len(steps.b) < 2:
            return sorted(set(self.tally.span(column)))
        deviation = steps.b[0] * math.sqrt(self.tally.n / (self.tally.n - 1))
        return [self.tally.mean(column) + side * deviation for side in (-1, 0, 1)]

    def _crossed(self, names: Sequence[str], at: Mapping[str, Any]) -> list[Point]:
        """All combinations, the first name varying fastest."""
        axes = [self._axis(name, at.get(name)) for name in names]
        if math.prod(map(len, axes)) > MOST_POINTS:
            raise FitlineError(f"That makes more than the limit of {MOST_POINTS:,} combinations.")
        return [reduce(Point.with_, parts[::-1], Point()) for parts in product(*axes[::-1])]

    def points(self, main: Names, by: Names, at: Mapping[str, Any] | None) -> tuple[list[Point], list[Point]]:
        """The points of `main`, and the groups that `by` and `at` make."""
        if not isinstance(at, Mapping | None):
            raise FitlineError('at is a dict of values by predictor, such as at={"age": [30, 60]}.')
        main, by, at = listed(main), listed(by), at or {}
        by += [name for name in at if name not in by + main]
        if len({self.predictor(name, or_offset=True) for name in main + by}) < len(main + by):
            raise FitlineError("Name each predictor only once.")
        return self._crossed(main, at), self._crossed(by, at)
