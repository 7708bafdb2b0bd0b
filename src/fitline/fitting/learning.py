"""The passes that come before the fit: substitutes for gaps, constants of scale() and poly(), levels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.data.cells.levels import Levels, count_values, settle_levels
from fitline.data.chunk import Chunk
from fitline.data.options import Value, option
from fitline.data.source import Source
from fitline.data.variable import Variable, check_can_order
from fitline.engine.fold import first, fold
from fitline.errors import FitlineError, listing, quoted, suggestion
from fitline.fitting.options import Spec
from fitline.formula.design import Design
from fitline.formula.evaluate import Evaluator, as_factor, factor_operand, is_spline, learner_of, use_of
from fitline.formula.nodes import Call, Name, Node, Text, calls_in, columns_of, label, spell, walk
from fitline.formula.selection import RowRule, Selection
from fitline.formula.terms import MOST_COLUMNS, Formula, read_formula, too_many_columns
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.quantiles import Distribution
from fitline.results.notes import Note, noted

_MOST_SINGLE_ROW_LEVELS = 20
_Learnt = dict[Any, Any]  # by node: a Counter of values, or a summary that merges


@dataclass(frozen=True)
class Prepared:
    design: Design
    notes: list[Note]
    first_size: int  # rows in the first chunk


def prepare(source: Source, design: Design, scale_on_used_rows: bool = False) -> Prepared:
    is_learnt = len(design.centre) > 0
    design, notes = (design, []) if is_learnt else learn_design(source, design, scale_on_used_rows)
    peeked = first(source, list(design.variables), partial(_peek, design))
    if peeked is None:
        raise no_rows_error(source, design)
    first_size, centre, unit = peeked
    return Prepared(design if is_learnt else design.centred(centre, unit), noted("coding", notes), first_size)


def _factors(formula: Formula, variables: Mapping[str, Variable]) -> dict[Node, Variable]:
    return {node: found for node in formula.appearance if (found := as_factor(node, variables))}


def unlearnt_design(spec: Spec, source: Source) -> Design:
    """It knows its columns and which rows it uses, but no levels or constants yet, unless the spec has
    them."""
    if spec.learnt is not None:
        return spec.learnt
    formula = spec.parsed or read_formula(spec.formula, source.columns, source.resolve)
    variables = source.variables([*formula.columns, *spec.extra_columns])
    if spec.weights is not None and variables[spec.weights].kind in ("text", "date"):
        raise FitlineError(f"The weights in {quoted(spec.weights)} must be numbers.")
    if spec.order is not None:
        check_can_order(variables[spec.order])
    fills = (
        _fills(spec, formula, _factors(formula, variables), source)
        if spec.missing in ("mean", "median")
        else {}
    )
    rule = RowRule(spec.weights, fills, spec.missing == "error")
    return Design(formula, variables, rule, {}, {}, np.empty(0), np.empty(0), spec.family is not None)


def learn_design(
    source: Source, design: Design, scale_on_used_rows: bool = False
) -> tuple[Design, list[str]]:
    """As in R, scale() and poly() learn from every row that has their column, used or not."""
    formula, variables = design.formula, design.variables
    factors, notes = _factors(formula, variables), list(formula.notes)
    if design.is_generalised and (outcome := as_factor(formula.response, variables)):
        factors[formula.response] = outcome
    roots = (formula.response, *formula.appearance, *formula.offsets)
    pending = list(dict.fromkeys(part for root in roots for part in calls_in(root) if learner_of(part)))
    while pending or len(design.levels) < len(factors):
        # A call nested in another is learnt a pass earlier.
        calls = [call for call in pending if not any(part in pending for part in walk(call.operand))]
        learners = {call: learner for call in calls if (learner := learner_of(call))}
        ready = [
            f for f in factors if f not in design.levels and not any(part in pending for part in walk(f))
        ]
        summarise = partial(_learn_chunk, design, calls, ready, scale_on_used_rows)
        try:
            learnt = fold(source, list(variables), summarise, _merge_learnt) or {}
        except _TooManyLevelsError as error:
            raise _too_wide(formula, error.args[0], "more levels than that") from None
        if any(not learnt.get(node) for node in [*calls, *ready]):
            raise no_rows_error(source, design)
        constants = {}
        for call, learner in learners.items():
            constants[spell(call)] = learner.constants(learnt[call], use_of(call))
            notes += [learner.note(use_of(call, constants))] if learner.note else []
        levels = {node: _levels(node, learnt[node], factors[node], notes) for node in ready}
        for node in ready:
            if len(levels[node].labels) < 2:
                raise _one_level_error(node, levels[node].labels[0], source, design)
        design = replace(
            design, constants={**design.constants, **constants}, levels={**design.levels, **levels}
        )
        pending = [call for call in pending if call not in calls]

    if design.is_generalised and formula.response in factors:
        design = _with_outcomes(design)
    if design.width > MOST_COLUMNS:
        widest = max(design.terms, key=lambda term: term.width)
        if widest.is_factor:
            raise _too_wide(formula, widest.members[0].node, f"{widest.width:,} of them")
        raise too_many_columns(f"{widest.label} alone has {widest.width:,}. Use fewer levels or interactions")
    return design.centred(np.zeros(design.width + 1), np.ones(design.width + 1)), notes


def _with_outcomes(design: Design) -> Design:
    levels, response = dict(design.levels), design.formula.response
    if len((outcomes := levels.pop(response)).labels) > 2:
        raise FitlineError(
            f"{quoted(label(response))} has {len(outcomes.labels):,} levels "
            f"({listing(map(quoted, outcomes.labels), 5)}), "
            "but the response must be numbers or have two. Compare one with the rest, "
            f"as in I({spell(response)} == "
            f"{spell(Text(outcomes.labels[-1]))}), or keep two with where=."
        )
    return replace(design, levels=levels, outcomes=outcomes)


class _TooManyLevelsError(FitlineError):
    """Of the node that is its argument."""

    def __str__(self) -> str:
        return f"{quoted(label(self.args[0]))} has more than the limit of {MOST_COLUMNS:,} levels."


def _too_wide(formula: Formula, factor: Node, how_many: str) -> FitlineError:
    return too_many_columns(
        f"{quoted(label(factor))} has {how_many}. If it names groups, absorb it with the formula "
        f'"{formula.absorbing(factor)}". If it identifies rows, leave it out'
    )


def _peek(design: Design, chunk: Chunk) -> tuple[int, Any, Any] | None:
    for size in dict.fromkeys((min(chunk.size, 2048), chunk.size)):
        head = Chunk({name: column[:size] for name, column in chunk.columns.items()}, size)
        if (selection := design.rule.select(head)).n:
            _check_powers(design, selection)
            return chunk.size, *design.centres_from(selection)
    return None


def _check_powers(design: Design, selection: Selection) -> None:
    """x^λ - 1 keeps few of the digits of a tiny x^λ, or none."""
    formula = design.formula
    for call in calls_in(formula.response, *formula.appearance):
        if call.function == "boxcox" and (power := use_of(call)["lambda"]):
            x = design.evaluator(selection).numbers(call.operand)
            if np.min(x) > 0 and np.ptp(x) and np.max(x**power) < 1e-3 and np.ptp(x**power) < 1e-8:
                inner, size = spell(call.operand), f"{np.median(x):.1g}"
                raise FitlineError(
                    f"{spell(call)} rounds to nearly a constant, since these values to that power are tiny. "
                    f"Rescale them, which gives the same tests: boxcox({inner} / {float(size):g}, {power:g})."
                )


def _causes_of_dropping(source: Source, design: Design) -> str | None:
    """None where there are no rows at all."""

    def count(chunk: Chunk) -> Counter[str]:
        selection = design.rule.select(chunk)
        return selection.gaps + Counter({"": selection.zero_weights})

    gaps = fold(source, list(design.variables), count, lambda a, b: a + b)
    if gaps is None:
        return None
    return listing(
        f"{quoted(name)} is missing in {n:,}" if name else f"the weight is 0 in {n:,}"
        for name, n in gaps.most_common()
    )


def no_rows_error(source: Source, design: Design) -> FitlineError:
    if (causes := _causes_of_dropping(source, design)) is None:
        return source.without_rows()
    rows = source.whole.cases
    return FitlineError(
        f"No rows are left to use: of {rows:,} rows, {causes or 'no value suits its function'}."
    )


def _one_level_error(node: Node, level: str, source: Source, design: Design) -> FitlineError:
    problem = f"{quoted(label(node))} has only the level {quoted(level)} in the rows used."
    if causes := _causes_of_dropping(source, design):
        return FitlineError(
            f"{problem} The other rows are dropped: {causes}. Leave out one of these columns."
        )
    return FitlineError(problem if node == design.formula.response else f"{problem} Leave it out.")


def _learn_chunk(
    design: Design, calls: Sequence[Call], factors: Sequence[Node], on_used_rows: bool, chunk: Chunk
) -> _Learnt:
    selection = design.rule.select(chunk)
    used = design.evaluator(selection)
    learnt: _Learnt = {node: count_values(used.categories(node)) for node in factors}
    for call in calls:
        own = Chunk({name: chunk.columns[name] for name in columns_of(call)}, chunk.size)
        # A spline is not standardised, and keeps its knots.
        rows = (
            selection
            if on_used_rows and not is_spline(call)
            else RowRule(fills=design.rule.fills).select(_finite_or_missing(own))
        )
        values = np.atleast_1d(
            Evaluator(rows.columns, design.variables, design.constants, strict=False).numbers(call.operand)
        )
        used.numbers(call.operand)  # a value that the fit would need but cannot have is reported by row
        if (values := values[np.isfinite(values)]).size and (learner := learner_of(call)):
            learnt[call] = learner.summarise(values, rows.weights, use_of(call))
    return _within_limit(learnt)


def _finite_or_missing(chunk: Chunk) -> Chunk:
    columns = {
        name: np.where(np.isinf(c), np.nan, c) if isinstance(c, np.ndarray) else c
        for name, c in chunk.columns.items()
    }
    return Chunk(columns, chunk.size)


def _merge_learnt(left: _Learnt, right: _Learnt) -> _Learnt:
    merged = {**left, **right}
    for key in left.keys() & right.keys():
        a, b = left[key], right[key]
        merged[key] = a + b if isinstance(a, Counter) else a.merge(b)
    return _within_limit(merged)


def _within_limit(learnt: _Learnt) -> _Learnt:
    for node, found in learnt.items():
        if isinstance(found, Counter) and len(found) > MOST_COLUMNS:
            raise _TooManyLevelsError(node)
    return learnt


def _levels(node: Node, counts: Counter[Value], variable: Variable, notes: list[str]) -> Levels:
    levels, said = settle_levels(
        {0.0: 0, 1.0: 0, **counts} if variable.kind == "logical" else counts, variable
    )
    notes.extend(note for note in said if note not in notes)
    name = quoted(label(node))
    if len(levels.labels) > _MOST_SINGLE_ROW_LEVELS and len(levels.labels) > 0.95 * sum(levels.counts):
        raise FitlineError(
            f"{name} has {len(levels.labels):,} levels in {sum(levels.counts):,} rows, "
            "so it identifies rows and "
            f"cannot be a factor. Leave it out (as in y ~ . - {spell(node)}), "
            "or, if it is a measurement, pass "
            f"{option('scales', variable.name + '=interval')}."
        )
    for call in reversed([call for call in calls_in(node) if call.function == "relevel"]):
        if (code := levels.find(wanted := use_of(call)["ref"])) is None:
            advice = suggestion(str(wanted), levels.labels, "levels")
            shown = spell(call.settings[0][1])
            raise FitlineError(f"{spell(call)}: the rows used have no level {shown}. {advice}")
        levels = levels.starting_with(code)
    return levels


def _fills(
    spec: Spec, formula: Formula, factors: Mapping[Node, Variable], source: Source
) -> dict[str, Value]:
    """From all observed values of each predictor. The response, weights and the like are never filled."""
    fixed = {
        source.resolve(name)
        for name in [
            *columns_of(formula.response, *formula.offsets),
            *formula.group_columns,
            *spec.extra_columns,
        ]
    }
    names = [name for name in formula.predictor_columns if source.resolve(name) not in fixed]
    coded = {inner.name for node in factors if isinstance(inner := factor_operand(node), Name)}
    coded |= {name for name in names if source.variable(name).categorical}

    def summarise(chunk: Chunk) -> _Learnt:
        learnt: _Learnt = {}
        for name, column in chunk.columns.items():
            if name in coded or not isinstance(column, np.ndarray):
                learnt[Name(name)] = count_values(column)
            elif (values := column[np.isfinite(column)]).size:
                learnt[Name(name)] = (
                    Quadrature.of(values, 1) if spec.missing == "mean" else Distribution.of(values)
                )
        return _within_limit(learnt)

    fills: dict[str, Value] = {}
    learnt = fold(source, names, summarise, _merge_learnt) if names else None
    for node, found in (learnt or {}).items():
        if isinstance(found, Quadrature):
            fills[node.name] = found.mean_and_spread()[0]
        elif isinstance(found, Distribution):
            fills[node.name] = float(found.quantiles(0.5))
        elif found:
            levels = settle_levels(found, source.variable(node.name))[0]
            fills[node.name] = levels.value_of(int(np.argmax(levels.counts)))
    return fills
