"""The user's options, applied to a Source."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fitline.data.source import Source
from fitline.data.steps import Role, Step
from fitline.data.variable import folded
from fitline.engine.fold import count, load
from fitline.engine.opening import open_source
from fitline.errors import FitlineError, quoted
from fitline.formula.definition import with_separate_parts
from fitline.formula.nodes import Name, columns_of
from fitline.formula.parser import parse_expression
from fitline.formula.terms import read_formula
from fitline.preparing.computing import stored, with_expression, with_parts
from fitline.preparing.options import RowOptions
from fitline.results.numbers import exact
from fitline.results.shell import assignment, csv_line

GIVEN_WEIGHTS = "(weights)"


def prepared(source: Source, options: RowOptions) -> Source:
    labels, codes = options.labels or {}, options.value_labels or {}
    if not labels and not codes:
        return _with_rows(source, options)
    was = source.preparation
    named = {name: tuple((float(code), text) for code, text in own.items()) for name, own in codes.items()}
    flags = {
        "labels": [assignment(name, text) for name, text in labels.items()],
        "value_labels": [
            assignment(name, csv_line(f"{exact(code)}:{text}" for code, text in own))
            for name, own in named.items()
        ],
    }
    source = source.changing(
        labels={**was.labels, **{folded(name): text for name, text in labels.items()}},
        value_labels={**was.value_labels, **{folded(name): own for name, own in named.items()}},
        settings={
            **was.settings,
            **{key: [*was.settings.get(key, ()), *own] for key, own in flags.items() if own},
        },
    )
    source = _with_rows(source, options)
    for name in (*labels, *codes):
        source.resolve(name)
    return source


def _with_rows(source: Source, options: RowOptions) -> Source:
    define, frequencies = options.define or {}, getattr(options, "frequencies", None)
    settings = {"order": options.order, "panel": options.panel, "frequencies": frequencies}
    if not define and options.where is None and not any(value is not None for value in settings.values()):
        return source
    source = _noting(source, {name: value for name, value in settings.items() if value is not None})
    if frequencies is not None and not isinstance(frequencies, str):
        raise FitlineError("frequencies must be the name of a column of the data, or an expression.")
    # Frequencies come as soon as they can, so that the constants of later definitions count the cases.
    names = [name.strip() for name in define]
    counted_from = set(
        map(folded, _columns_in(frequencies, [*source.columns, *names]) if frequencies else ())
    )
    turn = max((k for k, name in enumerate(names, 1) if folded(name) in counted_from), default=0)
    for k, (name, text) in enumerate([("", ""), *zip(names, define.values(), strict=True)]):
        if k:
            source = _with_text(source, "defined", name, text, f"the definition of {quoted(name)}")
            source = _noting(
                source, {"define": [*source.preparation.settings.get("define", ()), assignment(name, text)]}
            )
        if k == turn and frequencies is not None:
            source = _with_frequencies(source, frequencies)
    for name in filter(None, (options.order, options.panel)):
        source.resolve(name)
    return source if options.where is None else with_condition(source, options.where)


def _columns_in(text: str, columns: list[str]) -> list[str]:
    is_name = folded(text) in map(folded, columns)
    return [text] if is_name else columns_of(parse_expression(text, columns, "frequencies"))


def _noting(source: Source, settings: dict[str, Any]) -> Source:
    return source.changing(settings={**source.preparation.settings, **settings})


def _with_text(source: Source, role: Role, name: str, text: Any, subject: str) -> Source:
    node = parse_expression(text, source.columns, subject, source.resolve)
    return with_expression(source, role, name, with_separate_parts(node), text.strip())


def both_conditions(earlier: str | None, later: str) -> str:
    return later if earlier is None else f"({earlier}) & ({later})"


def with_condition(source: Source, text: str) -> Source:
    source = _with_text(source, "condition", "where", text, "where")
    if source.preparation.steps[-1].variable.kind in ("text", "date"):
        raise FitlineError(f'where={quoted(text)} must be true or false, as in where="age >= 18".')
    return _noting(source, {"where": both_conditions(source.preparation.settings.get("where"), text)})


def _with_frequencies(source: Source, text: str) -> Source:
    if source.has(text):
        source = unlisting(with_expression(source, "frequency", "frequencies", Name(text), text), [text])
    else:
        source = _with_text(source, "frequency", "frequencies", text, "frequencies")
    if source.preparation.steps[-1].variable.kind in ("text", "date"):
        raise FitlineError(f"The frequencies in {quoted(text)} must be numbers.")
    return source


def unlisting(source: Source, names: Iterable[str]) -> Source:
    """These are no longer among "all other columns"."""
    unlisted = source.preparation.unlisted | set(map(source.resolve, names))
    return source.changing(unlisted=unlisted)


def with_formula(source: Source, text: str, clusters: Sequence[str] = ()) -> Source:
    """With a column for each part of the formula that needs one."""
    if "(" not in text and "|" not in text and not clusters:
        return source
    formula = read_formula(text, source.columns, source.resolve)
    measured = [*columns_of(formula.response), *formula.needed_columns]
    for name in clusters:
        if "," in name and not source.has(name):
            raise FitlineError(
                f"There is no column {quoted(name)}. For two-way clusters, give --cluster twice, or a list."
            )
    source = source.naming_groups(
        name for name in (*formula.group_columns, *clusters) if name not in measured
    )
    source, settings = with_parts(source, *formula.parts), source.preparation.settings
    steps = source.preparation.steps
    lags = [
        steps[k].text
        for k in source.preparation.behind([*map(source.key, measured)])[1]
        if steps[k].definition and steps[k].definition.is_in_time
    ]
    if formula.groups and lags and settings.get("order") is None and settings.get("panel") is None:
        raise FitlineError(
            f"{lags[0]} would run across the groups. If each is a series, "
            f"pass panel={formula.group_columns[0]!r}; "
            "if all the rows are one series, pass order=."
        )
    return source


def with_weights(source: Source, weights: Any) -> tuple[Source, str | None]:
    """And the name of the column that then holds them."""
    if weights is None or (isinstance(weights, str) and source.has(weights)):
        return source, weights
    if not isinstance(weights, str):
        return _with_given_weights(source, weights), GIVEN_WEIGHTS
    if not columns_of(parse_expression(weights, source.columns, "weights", source.resolve)):
        raise FitlineError(f"weights={quoted(weights)} must name a column.")
    return _with_text(source, "term", weights, weights, "weights"), weights


def _with_given_weights(source: Source, weights: Any) -> Source:
    if not hasattr(weights, "__len__") or getattr(weights, "ndim", 1) != 1 or isinstance(weights, dict | set):
        raise FitlineError(
            "weights must be a column's name, an expression, or a sequence with a value for each row."
        )
    if (
        hasattr(weights, "iloc")
        and source.store.index is not None
        and not weights.index.equals(source.store.index)
    ):
        raise FitlineError(
            "The weights have another index than the data. Make them a column of it, to align them."
        )
    given, every = open_source({GIVEN_WEIGHTS: weights}), source.on_every_row()
    values = load(given, [GIVEN_WEIGHTS]).columns[GIVEN_WEIGHTS]
    if len(values) != count(every).rows:
        raise FitlineError(
            f"There are {len(values):,} weights for {every.whole.rows:,} rows. Give one for each row, "
            "even one that where or a gap leaves out."
        )
    own = values.copy() if isinstance(values, np.ndarray) else values
    step = Step("term", given.variable(GIVEN_WEIGHTS), GIVEN_WEIGHTS, {}, partial(stored, own))
    return source.knowing_rows_of(every).with_step(step)
