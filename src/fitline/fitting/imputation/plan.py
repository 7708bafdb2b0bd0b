"""What is to be imputed from what, and what cannot be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.data.cells.levels import count_values, missing, take
from fitline.data.source import Source
from fitline.data.store import Column
from fitline.engine.fold import count, load
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.imputation.columns import Discrete, Imputable, imputable
from fitline.fitting.options import Spec
from fitline.formula.design import Design
from fitline.formula.evaluate import as_factor, factor_operand, learner_of
from fitline.formula.nodes import Name, calls_in, columns_of, spell
from fitline.formula.selection import check_weights
from fitline.formula.terms import Formula
from fitline.formula.transform import transform_of
from fitline.numerics.arrays import Ints
from fitline.preparing.replay import derivation_of

MOST_CELLS, MOST_FEATURES, MOST_LEVELS = 50_000_000, 300, 30
_FEWEST_SEEN, _ENOUGH_SEEN, _LEAST_SHARE_SEEN = 5, 100, 0.1


def obstacle(spec: Spec, formula: Formula) -> str | None:
    """Why a model cannot be imputed."""
    if groups := [*formula.group_columns, *spec.clusters, *filter(None, [spec.panel])]:
        return (
            f"Imputation would ignore the groups of {groups[0]}, and so understate how alike their rows are. "
            "Enter them as an ordinary factor if they are few, or leave the incomplete rows out."
        )
    if spec.se == "hac":
        return "Imputation would ignore the order in time, which HAC errors are there to allow for."
    if spec.method == "robust":
        return 'Imputation assumes normal errors, which the outliers behind method="robust" would spoil.'
    return None


@dataclass(frozen=True)
class Plan:
    design: Design  # it has learnt nothing yet
    columns: Mapping[str, Column]  # of the model, in the rows that are kept
    predictors: Mapping[str, Imputable]
    response: str | None  # where it is one column
    outcome: Imputable | None
    auxiliary: Mapping[str, Imputable]
    rows: Ints  # the places of those kept, among all the cases
    total: int
    dropped_for: Mapping[str, int]
    zero_weights: int

    @cached_property
    def modelled(self) -> dict[str, Imputable]:
        return {
            **({self.response: self.outcome} if self.response and self.outcome else {}),
            **self.predictors,
        }

    @cached_property
    def gaps(self) -> dict[str, Ints]:
        found = {name: np.flatnonzero(np.isnan(column.values)) for name, column in self.modelled.items()}
        return {name: rows for name, rows in found.items() if len(rows)}

    @cached_property
    def incomplete(self) -> Ints:
        return np.unique(np.concatenate([np.empty(0, np.intp), *self.gaps.values()]))


def width_of(column: Imputable) -> int:
    return column.scores.shape[1] if isinstance(column, Discrete) else 1


def _response_column(design: Design) -> str | None:
    """Where the response is one column, as it is or in a form that can be undone."""
    formula = design.formula
    if design.is_generalised:
        base = factor_operand(formula.response)
    else:  # the constants of scale() do not matter here
        constants = {spell(call): (0.0, 1.0) for call in calls_in(formula.response) if learner_of(call)}
        base = transform_of(formula.response, constants).base
    return base.name if isinstance(base, Name) and not formula.trials else None


def _check_enough_seen(name: str, column: Column, beside: tuple[str, Column] | None) -> None:
    n, is_seen = len(column), ~missing(column)
    seen, remedy = int(is_seen.sum()), "Leave it out of the model."
    if seen < n and (seen < _FEWEST_SEEN or seen < min(_LEAST_SHARE_SEEN * n, _ENOUGH_SEEN)):
        raise FitlineError(
            f"{quoted(name)} has a value in only {seen:,} of {n:,} rows, too few to impute the rest from. "
            f"{remedy}"
        )
    if beside and seen < n and (both := int((is_seen & ~missing(beside[1])).sum())) < _FEWEST_SEEN:
        raise FitlineError(
            f"Only {both} rows have both {quoted(name)} and {quoted(beside[0])}, "
            f"too few to learn how they are related. {remedy}"
        )


def _check_independent(source: Source, names: Sequence[str], incomplete: Sequence[str]) -> None:
    derivation = derivation_of(source, names)
    for name in incomplete:
        if any(derivation.definitions[k].is_in_time for k in derivation.behind([name])[1]):
            raise FitlineError(f"{quoted(name)} looks back in time, and imputation would ignore that order.")
        if others := derivation.tied(name, names):
            raise FitlineError(
                f"{quoted(name)} and {listing(map(quoted, others))} are computed from the same column, "
                "so their "
                "imputed values would not agree. Write the arithmetic in the formula, as in x + I(x^2)."
            )


def _imputables(
    design: Design, source: Source, columns: Mapping[str, Column], names: Sequence[str]
) -> dict[str, Imputable]:
    nodes = [*design.formula.appearance, *design.formula.offsets]
    factors = [factor_operand(node) for node in nodes if as_factor(node, design.variables)]
    logs = [call.operand for call in calls_in(*nodes) if call.function in ("log", "log2", "log10")]
    cut = columns_of(*(node for node in factors if not isinstance(node, Name)))
    return {
        name: imputable(
            columns[name],
            source.variable(name),
            is_factor=Name(name) in factors or source.variable(name).categorical,
            is_logged=Name(name) in logs,
            is_cut=name in cut,
        )
        for name in names
    }


def _check_size(plan: Plan) -> None:
    widths = {name: width_of(column) for name, column in {**plan.predictors, **plan.auxiliary}.items()}
    if sum(widths.values()) > MOST_FEATURES:
        widest = max(widths, key=widths.__getitem__)
        raise FitlineError(
            f"Imputation takes up to {MOST_FEATURES} predictors and levels, but there are "
            f"{sum(widths.values()):,}" + (f", most in {quoted(widest)}." if widths[widest] > 1 else ".")
        )
    for name in (name for name in plan.gaps if widths.get(name, 0) >= MOST_LEVELS):
        raise FitlineError(
            f"{quoted(name)} has {widths[name] + 1} levels, "
            f"past the limit of {MOST_LEVELS} for a column that is "
            f'imputed. Merge some, or keep the rows that have it with where="!is.na({name})".'
        )


def make_plan(spec: Spec, source: Source, design: Design) -> Plan:
    formula, response = design.formula, _response_column(design)
    predictors = [name for name in formula.needed_columns if name not in columns_of(formula.response)]
    own = [*filter(None, [response]), *predictors]
    asked = [*map(source.resolve, spec.auxiliary or ()), *spec.complete_in]
    extra = [name for name in dict.fromkeys(asked) if name not in {*map(source.resolve, formula.columns)}]
    names = list(dict.fromkeys([*design.variables, *extra]))
    source.is_noted_next = source.store.is_borrowed
    if (total := count(source).cases) * len(names) > MOST_CELLS:
        raise FitlineError(
            f"Imputation holds the rows in memory, up to {MOST_CELLS:,} cells, "
            f"but these are {total:,} rows of "
            f"{len(names)} columns. Take a part of them with where=."
        )
    if not total:
        raise source.without_rows()
    columns = dict(load(source, names).columns)
    # Weights, an order and a response of several columns are not imputed.
    needed = {name: missing(columns[name]) for name in design.variables if name not in (*own, *extra)}
    is_weightless = np.zeros(total, bool)
    if spec.weights is not None:
        check_weights(weights := np.asarray(columns[spec.weights]), spec.weights)
        needed[spec.weights], is_weightless = np.isnan(weights), weights == 0
    rows = np.flatnonzero(~np.logical_or.reduce([*needed.values(), is_weightless]))
    if not len(rows):
        raise FitlineError(f"No rows are left to use: none has {listing(map(quoted, needed))}.")
    columns = {name: take(column, rows) for name, column in columns.items()}
    for name in (*own, *extra):
        if isinstance(column := columns[name], np.ndarray) and np.isinf(column).any():
            raise FitlineError(
                f"Column {quoted(name)} has an infinite value. Correct it, or pass --missing-values inf."
            )
        _check_enough_seen(
            name, column, (response, columns[response]) if response and name in predictors else None
        )
    _check_independent(source, own, [name for name in own if missing(columns[name]).any()])
    extra = [name for name in extra if len(count_values(columns[name])) > 1]
    found = _imputables(design, source, columns, [*own, *extra])
    used = {*formula.columns, spec.weights, spec.order}
    plan = Plan(
        replace(design, variables={name: own for name, own in design.variables.items() if name in used}),
        columns,
        {name: found[name] for name in predictors},
        response,
        found.get(response or ""),
        {name: found[name] for name in extra},
        rows,
        total,
        {name: int(gaps.sum()) for name, gaps in needed.items() if gaps.any()},
        int(is_weightless.sum()),
    )
    _check_size(plan)
    return plan
