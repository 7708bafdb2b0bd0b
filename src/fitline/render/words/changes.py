"""A step in a predictor and what goes with it in the response, each in its own units."""

import math
import re
from typing import NamedTuple

import numpy as np

from fitline.fitting.fit import Fit
from fitline.formula.design import Term
from fitline.formula.evaluate import is_logical
from fitline.formula.nodes import Name, Node, columns_of, unwrapped
from fitline.formula.steps import LOG
from fitline.formula.titles import titled
from fitline.formula.transform import Transform, transform_of
from fitline.results import numbers
from fitline.results.blocks import Record

_WITH_UNIT = re.compile(r"(.*\S) [(\[]([^()\[\]\d][^()\[\]]{0,14})[)\]]")
# A symbol, a plural or a rate; not a remark such as "baseline".
_UNIT = re.compile(
    r"(?!(?:log|ln|raw|z|std|mean|sum|pre|post|T\d)$)(?:\S{1,5}|[^-]*[a-z]s|.*(?:/|%| per ).*)"
)


class Step(NamedTuple):
    words: str  # such as "each additional 10 years of age"
    size: float  # in units of the term


def name_and_unit(fit: Fit, node: Node) -> tuple[str, str]:
    """A label such as "Age (years)" gives both."""
    title, node = titled(fit.design, node), unwrapped(node)
    is_labelled = isinstance(node, Name) and fit.design.variables[node.name].label
    found = _WITH_UNIT.fullmatch(title) if is_labelled else None
    return (found[1], found[2]) if found and _UNIT.fullmatch(found[2]) else (title, "")


def name_of(fit: Fit, node: Node) -> str:
    return name_and_unit(fit, node)[0]


def with_unit(text: str, unit: str) -> str:
    return f"{text}{'' if unit in ('', '%') else ' '}{unit}"


def log_factor(transform: Transform) -> float | None:
    """k where the variable is k times the natural log of its base, else None."""
    if transform.steps[:1] == (LOG,) and all(step.kind == "affine" for step in transform.steps[1:]):
        return math.prod(step.a for step in transform.steps[1:])
    return None


def response_name(fit: Fit) -> str:
    design = fit.design
    if fit.family and fit.family.is_binomial:
        return f"the {'mean' if design.is_share else 'probability'} of {event_name(fit)}"
    return name_of(fit, design.transform.base if fit.branches is not None else design.formula.response)


def event_name(fit: Fit) -> str:
    response, event = unwrapped(fit.design.formula.response), fit.design.event
    is_column = isinstance(response, Name) and event.startswith(response.name)
    return (
        name_of(fit, response) + event[len(response.name) :]
        if is_column and isinstance(response, Name)
        else event
    )


def has_plain_effects(fit: Fit) -> bool:
    """Whether a coefficient is a difference, a percentage or a ratio of the response itself."""
    if fit.family:
        return bool(fit.ratio_name)
    transform = fit.design.transform
    return not transform.curved or fit.branches is None or log_factor(transform) is not None


def step_in(fit: Fit, node: Node) -> Step | None:
    """For a numeric predictor whose coefficient can be read; else None."""
    transform, name = transform_of(node, fit.design.constants), name_of(fit, node)
    if is_logical(node):
        return Step(f"having {name}", 1.0)
    if (factor := log_factor(transform)) is not None:
        return Step(f"a 10% higher {name_of(fit, transform.base)}", factor * math.log(1.1))
    if transform.curved or not isinstance(base := transform.base, Name):
        return None
    (name, unit), (low, high) = name_and_unit(fit, base), fit.tally.span(base.name)
    scale = math.prod(step.a for step in transform.steps)
    if high - low == 1 and low in (0, 1):
        return Step(f"a value of {high:g} rather than {low:g} for {name}", scale)
    size = 1.0 if 1.5 < high - low < 200 or high == low else 10.0 ** math.floor(math.log10((high - low) / 4))
    unit = (
        "days"
        if fit.design.variables[base.name].kind == "date"
        else {"%": "percentage points"}.get(unit, unit or "units")
    )
    one = unit.removesuffix("s") if len(unit) > 3 and "/" not in unit else unit
    amount = one if size == 1 else f"{size:,g} {unit}" if size < 1e6 else f"{size:,.0f} {unit}"
    return Step(f"each additional {amount} of {name}", size * scale)


def level_step(fit: Fit, term: Term, k: int) -> Step:
    [member] = term.members
    assert member.levels is not None
    return Step(
        f"being in the {member.levels.labels[k + 1]} category of {name_of(fit, member.node)}, "
        f"rather than {member.levels.labels[0]},",
        1.0,
    )


def readable_step(fit: Fit, term: Term, k: int) -> Step | None:
    """For the kth coefficient of a term that stands alone."""
    member = term.members[0]
    if len(term.members) > 1 or (not member.contrasts if member.levels else term.width > 1):
        return None
    return (
        level_step(fit, term, k)
        if member.levels and not is_logical(member.node)
        else step_in(fit, member.node)
    )


def raw_columns(fit: Fit, term: Term) -> frozenset[str]:
    """A lag or a difference stands for itself."""
    behind = fit.derivation.behind
    return frozenset(
        raw for name in columns_of(*term.nodes) for raw in behind([name], across_time=False)[0] or [name]
    )


def _rounded_alike(values: list[float]) -> list[str]:
    """To two digits of the estimate, and to a sixth of the interval."""
    estimate, low, high = values
    unit = min(abs(estimate) / 10 or math.inf, abs(high - low) / 6 if high > low else math.inf)
    unit = max(unit, abs(high - low) / 200) if high > low else unit
    if not 1e-7 < unit < 1e8 or max(map(abs, values)) > 1e12:
        return [numbers.number(value, 3) for value in values]
    decimals = max(0, -math.floor(math.log10(unit)))
    return ["" if math.isnan(value) else f"{round(value, decimals) + 0.0:,.{decimals}f}" for value in values]


def response_scale(fit: Fit) -> float:
    """Of the model's response, for a unit of the response as it is told."""
    if fit.family or fit.branches is None:
        return 1.0
    return log_factor(fit.design.transform) or math.prod(own.a for own in fit.design.transform.steps)


def change(fit: Fit, row: Record, step: float = 1.0, is_repeat: bool = False) -> tuple[str, str]:
    """What `step` units of a coefficient come to, such as "12% higher Volume"; and its interval."""
    estimate, *ends = (step * row[key] for key in ("estimate", "conf_low", "conf_high"))
    level, transform = numbers.level_name(fit.level), fit.design.transform
    if fit.family:
        size, low, high = (
            numbers.ratio(math.exp(v) if v < 709 else math.inf, abs(ends[1] - ends[0]) / 4)
            for v in (estimate, *sorted(ends))
        )
        kind = "rate" if fit.design.formula.offsets else "mean"
        subject = (
            f"odds of {event_name(fit)}" if fit.family.is_binomial else f"{kind} of {response_name(fit)}"
        )
        subject = subject.split()[0] if is_repeat else subject
        return f"{size} times the {subject}", f"{level} CI [{low}, {high}]" if low and high else ""
    name, unit = name_and_unit(
        fit, transform.base if fit.branches is not None else fit.design.formula.response
    )
    if fit.branches is not None and (factor := log_factor(transform)) is not None:
        estimate, *ends = (100 * math.expm1(min(value / factor, 700)) for value in (estimate, *ends))
        unit = "%"
    else:
        estimate, *ends = (value / response_scale(fit) for value in (estimate, *ends))
        unit = {"%": "percentage points"}.get(unit, unit or "units")
    sign = 1 if estimate >= 0 else -1
    size, low, high = _rounded_alike([sign * estimate, *sorted(sign * end for end in ends)])
    ways = ("higher", "lower")[::sign]
    interval = f"{level} CI [{low}, {high}]" if low and high else ""
    if low.startswith("-"):
        share = "%" if unit == "%" else ""
        interval = f"{level} CI from {low[1:]}{share} {ways[1]} to {high}{share} {ways[0]}"
    return f"{with_unit(size, unit)} {ways[0]}{'' if is_repeat else f' {name}'}", interval


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def clearest_effect(fit: Fit) -> list[str]:
    """For a table of ratios: how to read one row, that of the plain term with the least p-value."""
    if not fit.ratio_name:
        return []
    columns = {term: raw_columns(fit, term) for term in fit.design.terms[:200]}
    alone = [
        term for term, own in columns.items() if sum(bool(own & other) for other in columns.values()) == 1
    ]
    estimable = fit.estimable(np.eye(fit.design.width)) if alone else np.empty(0, bool)
    rows = [
        (fit.coefficients[term.start + k], step)
        for term in alone
        for k in range(term.width)
        if estimable[term.start + k]
        and fit.coefficients[term.start + k]["p_value"] >= 0
        and (step := readable_step(fit, term, k))
    ]
    if not rows:
        return []
    row, step = min(rows, key=lambda pair: pair[0]["p_value"])
    size, interval = change(fit, row, step.size)
    doubt = ", so it could be chance" if row["conf_low"] <= 0 <= row["conf_high"] else ""
    alike = (
        ", among rows alike in the other predictors" if len(fit.design.formula.predictor_columns) > 1 else ""
    )
    return [sentence(f"{step.words} goes with {size} ({interval}{doubt}){alike}")]
