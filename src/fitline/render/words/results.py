"""A Results paragraph: the fit as a whole, and then the effects that matter, clearest first."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from fitline.errors import FitlineError, listing
from fitline.fitting.fit import Fit
from fitline.formula.nodes import Name, Node, columns_of, label
from fitline.inference import marginal
from fitline.inference.grid import Grid, Point
from fitline.numerics.arrays import Floats
from fitline.render.phrases import group_counts, overall_test
from fitline.render.words.changes import (
    change,
    has_plain_effects,
    name_and_unit,
    name_of,
    readable_step,
    response_name,
    response_scale,
    sentence,
    step_in,
    with_unit,
)
from fitline.render.words.effects import Effect, effects_of, is_product, is_tangled, tested_together
from fitline.render.words.methods import in_words
from fitline.results import numbers
from fitline.results.blocks import Record

_MOST_TOLD, _MOST_LEVELS, _CURVE_POINTS = 6, 5, 41


def overall(fit: Fit) -> list[str]:
    found, test = fit.statistics, f", {text}" if (text := overall_test(fit)) else ""
    response = in_words(fit, fit.design.formula.response)
    if not fit.df_model:
        return []
    if fit.family and found["deviance_explained"] >= 0:
        return [
            f"The predictors accounted for {numbers.percent(found['deviance_explained'])} of the "
            f"deviance{test}."
        ]
    if not math.isnan(found.get("within_r_squared", math.nan)):
        share = numbers.percent(found["within_r_squared"])
        return [
            f"Within the {group_counts(fit, True)}, "
            f"the predictors accounted for {share} of the variance in {response}{test}."
        ]
    if not math.isnan(found.get("marginal_r_squared", math.nan)):
        shares = (numbers.percent(found[f"{key}_r_squared"]) for key in ("marginal", "conditional"))
        return [
            f"The fixed effects accounted for {next(shares)} of the variance in {response}, "
            f"and the whole model for {next(shares)}."
        ]
    if math.isnan(found["r_squared"]) or not fit.design.formula.intercept:
        return []
    adjusted = f" (adjusted R² = {text})" if (text := numbers.proportion(found["adj_r_squared"], 2)) else ""
    return [
        f"The model accounted for {numbers.percent(found['r_squared'])} of the variance in "
        f"{response}{adjusted}{test}."
    ]


@dataclass(frozen=True)
class Narrator:
    fit: Fit
    grid: Grid
    ranges: Mapping[str, tuple[float, float]]  # the middle of each column's values, where that is known

    @cached_property
    def effects(self) -> list[Effect]:
        return effects_of(self.fit)

    def name(self, effect: Effect) -> str:
        if is_tangled(self.fit, effect):
            return f"{listing(in_words(self.fit, term.members[0].node) for term in effect.terms)} together"
        if len(effect.nodes) > 1:
            return f"the interaction of {listing(self._column_name(node) for node in effect.nodes)}"
        return self._column_name(effect.nodes[0])

    def _column_name(self, node: Node) -> str:
        names = columns_of(node)
        return name_of(
            self.fit, Name(names[0]) if len(names) == 1 and node not in self.fit.design.levels else node
        )

    def _t_test(self, row: Record, sign: float = 1.0) -> str:
        df, symbol = row.get("df", self.fit.covariance.df), self.fit.covariance.t_name
        if math.isnan(row["p_value"]):
            return ""
        return (
            f"{symbol}{'' if symbol == 'z' else f'({numbers.degrees(df)})'} = "
            f"{numbers.statistic(sign * row['statistic'])}, {numbers.p_phrase(row['p_value'])}"
        )

    def test_of(self, effect: Effect, is_signed: bool = True) -> str:
        test = effect.test
        if is_signed and sum(term.width for term in effect.terms) == 1:
            return self._t_test(self.fit.coefficients[effect.terms[0].start])
        return ("Wald " if self.fit.family else "") + numbers.f_phrase(
            test["statistic"], test["df"], test.get("df_residual", self.fit.covariance.df), test["p_value"]
        )

    def _amount(self, row: Record, step: float = 1.0) -> str:
        """For the end of a sentence."""
        sign = math.copysign(1, step * response_scale(self.fit))
        return ", ".join(filter(None, [*self._change(row, step), self._t_test(row, sign)]))

    def _change(self, row: Record, step: float, is_repeat: bool = False) -> tuple[str, str]:
        if math.isnan(row["estimate"]):
            raise FitlineError("The data do not determine this effect.")
        return change(self.fit, row, step, is_repeat)

    def _amounts(self, rows: Sequence[Record], step: float = 1.0) -> Iterator[str]:
        """For a list, in which the response is named once."""
        for k, row in enumerate(rows):
            size, interval = self._change(row, step, k > 0)
            yield f"{size} ({interval}, {numbers.p_phrase(row['p_value'])})" if interval else size

    def _against_first(self, node: Node, rows: Sequence[Record]) -> str:
        first, *others = levels = self.fit.design.levels[node].labels
        name = f"{self._column_name(node)} = "
        each = "" if all(level[:1].isalpha() for level in levels) else name
        parts = (
            f"{each}{level} had {amount}" for level, amount in zip(others, self._amounts(rows), strict=True)
        )
        return f"compared with {name}{first}, {listing(parts)}"

    def _predicted(self, points: Sequence[Point]) -> Floats:
        """On the response's own scale."""
        fit, rows = self.fit, np.array([*map(self.grid.row, points)])
        line = fit.combine(fit.to_working(rows[:, :-1]))[0] + rows[:, -1]
        if fit.family:
            return fit.family.at(line).mean
        return line if fit.branches is None else fit.design.transform.backward(line, fit.branches, hold=True)

    def _value(self, value: float, spread: float) -> str:
        if self.fit.family and self.fit.family.is_binomial:
            return numbers.percent(value)
        unit = (
            name_and_unit(self.fit, self.fit.design.transform.base)[1]
            if self.fit.branches is not None
            else ""
        )
        return with_unit(numbers.beside_error(value, spread, 3), unit)

    def _at(self, column: str, value: float) -> str:
        variable, (low, high) = self.fit.design.variables[column], self.fit.tally.span(column)
        if variable.kind == "date":
            return variable.spelt(round(value))
        shown = numbers.exact(value) if value % 1 == 0 else numbers.beside_error(value, high - low, 3)
        return with_unit(shown, name_and_unit(self.fit, Name(column))[1])

    def _course(self, column: str, place: Point) -> str:
        """'rose from 3 at x = 1 to 8 at 5, and then fell to 6 at 9'"""
        values = np.linspace(*self.ranges.get(column, self.fit.tally.span(column)), _CURVE_POINTS)
        y = self._predicted([place.at(column, value) for value in values.tolist()])
        moving = np.flatnonzero(np.abs(np.diff(y)) > 1e-9 * np.ptp(y))  # a level stretch is no turn
        stops = [0, *moving[1:][np.diff(np.diff(y)[moving] > 0)].tolist(), len(y) - 1]
        spread = float(np.ptp(y))
        if len(stops) > 4:
            low, high = (
                f"{self._value(y[k], spread)} at {self._at(column, values[k])}"
                for k in (y.argmin(), y.argmax())
            )
            return f"rose and fell several times, between {low} and {high}"
        at = [f"{self._value(y[k], spread)} at {self._at(column, values[k])}" for k in stops]
        ways = ["rose" if y[b] > y[a] else "fell" for a, b in pairwise(stops)]
        later = (f", and then {way} to {place}" for way, place in zip(ways[1:], at[2:], strict=True))
        return f"{ways[0]} from {at[0]} to {at[1]}{''.join(later)}"

    def _curve(self, effect: Effect) -> Iterator[str]:
        [column] = columns_of(*(node for term in effect.terms for node in term.nodes))
        name, course = self.name(effect), self._course(column, Point())
        yield (
            f"Across the values of {name}, the predicted {response_name(self.fit).removeprefix('the ')} "
            f"{course}{self._exposure}, {self.test_of(effect, False)}."
        )

    @property
    def _exposure(self) -> str:
        names = columns_of(*self.fit.design.formula.offsets)
        return f", at the mean of {listing(name_of(self.fit, Name(name)) for name in names)}" if names else ""

    def _factor(self, effect: Effect) -> Iterator[str]:
        fit, term, name = self.fit, effect.terms[0], self.name(effect)
        levels = fit.design.levels[effect.nodes[0]].labels
        steps = readable_step(fit, term, 0) and has_plain_effects(fit)
        yield f"The categories of {name} differed in {response_name(fit)}, {self.test_of(effect)}."
        if steps and len(levels) <= _MOST_LEVELS:
            rows = fit.coefficients[term.span]
            yield sentence(self._against_first(effect.nodes[0], rows))
            return
        means = self._predicted(self.grid.points(label(effect.nodes[0]), None, None)[0])
        low, high = (
            f"{self._value(means[k], float(np.ptp(means)))} for {levels[k]}"
            for k in (np.nanargmin(means), np.nanargmax(means))
        )
        yield f"The predicted value ranged from {low} to {high}{self._exposure}."

    def _place(self, moderator: Node, row: Record) -> str:
        value, name = next(iter(row.values())), self._column_name(moderator)
        return (
            f"for {name} = {value}"
            if isinstance(value, str)
            else f"at {name} = {self._at(columns_of(moderator)[0], value)}"
        )

    def _interaction(self, effect: Effect) -> Iterator[str]:
        fit, is_clear = self.fit, effect.test["p_value"] < 1 - self.fit.level
        focal, moderator, *more = sorted(effect.nodes, key=lambda node: node in fit.design.levels)
        names = self._column_name(focal), listing(map(self._column_name, [moderator, *more]))
        depended = (
            f"association of {names[0]} with {response_name(fit)} depended on {names[1]}, "
            f"{self.test_of(effect)}"
        )
        yield f"The {depended}." if is_clear else f"There was no clear evidence that the {depended}."
        if more or not is_clear:
            for node in (focal, moderator, *more):
                with suppress(FitlineError):
                    yield from self._averaged(node)
        elif focal in fit.design.levels:
            yield from self._cells(focal, moderator)
        else:
            yield from self._simple_slopes(focal, moderator)

    def _is_straight(self, node: Node) -> bool:
        column = columns_of(node)[0]
        return sum(column in columns_of(other) for other in self.fit.design.formula.appearance) == 1

    def _is_category(self, node: Node) -> bool:
        return node in self.fit.design.levels or self.fit.tally.span(columns_of(node)[0]) == (0, 1)

    def _averaged(self, node: Node) -> Iterator[str]:
        fit = self.fit
        shared = (own for term in fit.design.terms if node in term.nodes for own in term.nodes)
        others = [own for own in dict.fromkeys(shared) if own != node]
        names = listing(dict.fromkeys(map(self._column_name, others)))
        held = f"Averaged over {names}" if any(map(self._is_category, others)) else f"At the mean of {names}"
        if node in fit.design.levels:
            if has_plain_effects(fit) and len(levels := fit.design.levels[node].labels) <= _MOST_LEVELS:
                rows = marginal.contrasts(self.grid, label(node), None, None, "none", levels[0]).rows
                yield f"{held}, and {self._against_first(node, rows)}."
        elif (step := step_in(fit, node)) and self._is_straight(node):
            [row] = marginal.slopes(self.grid, label(node), None, None).rows
            if has_plain_effects(fit):
                yield f"{held}, {step.words} was associated with {self._amount(row, step.size)}."
            elif row["p_value"] < 1 - fit.level:
                yield (
                    f"{held}, the predicted {response_name(fit).removeprefix('the ')} across "
                    f"{self._column_name(node)} "
                    f"{self._course(columns_of(node)[0], Point())}{self._exposure}, "
                    f"{numbers.p_phrase(row['p_value'])}."
                )

    def _cells(self, focal: Node, moderator: Node) -> Iterator[str]:
        levels, groups = (self.fit.design.levels[node].labels for node in (focal, moderator))
        if len(levels) > len(groups):
            yield from self._cells(moderator, focal)
        elif len(levels) == 2 and len(groups) <= _MOST_LEVELS and has_plain_effects(self.fit):
            rows = marginal.contrasts(self.grid, label(focal), label(moderator), None, "none", levels[0]).rows
            name = self._column_name(moderator)
            parts = (
                f"{amount} for {name} = {group}"
                for group, amount in zip(groups, self._amounts(rows), strict=True)
            )
            yield f"Compared with {levels[0]}, {self._column_name(focal)} = {levels[1]} had {listing(parts)}."

    def _simple_slopes(self, focal: Node, moderator: Node) -> Iterator[str]:
        fit, column = self.fit, columns_of(moderator)[0]
        is_factor, step = moderator in fit.design.levels, step_in(fit, focal)
        at = None if is_factor or self.grid.source else {column: list(fit.tally.span(column))}
        by = label(moderator) if is_factor else column
        if len(points := self.grid.points(None, by, at)[1]) > _MOST_LEVELS:
            return
        if not (step and has_plain_effects(fit) and self._is_straight(focal)):
            response = response_name(fit).removeprefix("the ")
            for point in points:
                place = self._place(moderator, point.shown)
                yield (
                    f"{place[0].upper()}{place[1:]}, the predicted {response} "
                    f"{self._course(columns_of(focal)[0], point)}."
                )
            return
        found = marginal.slopes(self.grid, label(focal), by, at)
        parts = (
            f"{amount} {self._place(moderator, row)}"
            for row, amount in zip(found.rows, self._amounts(found.rows, step.size), strict=True)
        )
        yield sentence(f"{step.words} was associated with {listing(parts)}")
        if found.moderation and not self._is_category(moderator):
            region = marginal.region_words(found.moderation, self._column_name(moderator))
            yield f"By the Johnson-Neyman method, the association was {region}."

    def _told(self, effect: Effect) -> Iterator[str]:
        fit, term = self.fit, effect.terms[0]
        step = (
            readable_step(fit, term, 0)
            if len(effect.terms) == term.width == 1 and has_plain_effects(fit)
            else None
        )
        if is_tangled(self.fit, effect):
            for own in filter(partial(is_product, self.fit), effect.terms):
                yield (
                    f"The test of {self.name(effect)} gave {self.test_of(effect)}, and that of the product "
                    f"{self.test_of(tested_together(self.fit, [own]))}."
                )
        elif step:
            row = fit.coefficients[term.start]
            amount = self._amount(row, step.size)
            if row["p_value"] >= 1 - fit.level:
                yield (
                    f"The estimate for {step.words.rstrip(',')} was {amount}, which is no clear evidence of "
                    "an association."
                )
            else:
                yield sentence(f"{step.words} was associated with {amount}")
        elif len(term.members) > 1:
            yield from self._interaction(effect)
        elif term.is_factor:
            yield from self._factor(effect)
        else:
            yield from self._curve(effect)

    def told(self, effect: Effect) -> list[str]:
        """As far as the effect can be put in numbers; at the least, its test."""
        found: list[str] = []
        with suppress(FitlineError, ValueError):
            found.extend(self._told(effect))
        return found or [f"The test of {self.name(effect)} gave {self.test_of(effect)}."]

    def sentences(self, keep: Sequence[str] | None) -> list[str]:
        fit = self.fit
        estimable = fit.estimable(np.eye(fit.design.width))
        tested = [
            own
            for own in self.effects
            if own.test["df"] and all(estimable[term.span].all() or term.factors for term in own.terms)
        ]
        if keep is None:
            clear = (
                own
                for own in tested
                if not own.test["p_value"] >= 1 - fit.level or len(own.nodes) > 1 or len(tested) == 1
            )
            told = sorted(
                clear, key=lambda own: (len(own.nodes) == 1, np.nan_to_num(own.test["p_value"], nan=1.0))
            )[:_MOST_TOLD]
        else:
            told = [
                own
                for own in tested
                if any({term.label, *columns_of(*term.nodes)} & set(keep) for term in own.terms)
            ]
        found = list(dict.fromkeys(text for own in told for text in self.told(own)))
        rest = [own for own in tested if own not in told] if keep is None else []
        if more := [self.name(own) for own in rest if own.test["p_value"] < 1 - fit.level]:
            found.append(f"There were also associations with {listing(more)}.")
        if unclear := [own for own in rest if own.test["p_value"] >= 1 - fit.level]:
            names = listing(
                (f"{self.name(own)} ({numbers.p_phrase(own.test['p_value'])})" for own in unclear), 6
            )
            found.append(f"No clear association was found with {names}.")
        if lost := listing(self.name(own) for own in self.effects if own not in tested):
            found.append(f"The data cannot separate {lost} from the other terms.")
        if found and len(self.effects) > 1:
            found.append("Each estimate is adjusted for the other predictors.")
        return found
