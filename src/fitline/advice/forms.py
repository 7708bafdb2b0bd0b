"""The forms that a column may take, as far as its values allow, and what each costs in simplicity."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitline.fitting.fit import Fit
from fitline.fitting.sampling import Sample
from fitline.fitting.tally import RESPONSE
from fitline.formula.nodes import Call, Name, Node, columns_of, spell, spell_name
from fitline.formula.parser import parse_expression

_UNFAMILIAR = 12.0
_MOST_CODES = 7  # so few consecutive whole numbers may stand for groups


@dataclass(frozen=True)
class Form:
    node: Node
    words: str  # with {} for the column's name
    cost: float  # in units of -2 log likelihood: how much better it must fit to be worth it
    squared: bool = False  # the column's square is added as well

    @property
    def is_log(self) -> bool:
        return isinstance(self.node, Call) and self.node.function in ("log", "log1p", "log2", "log10")


def _form(template: str, column: str, words: str, cost: float) -> Form:
    return Form(parse_expression(template.replace("x", column)), words, cost)


def _powers(column: str, least: float, most: float) -> Iterator[Form]:
    yield _form("x", column, "{} as it is", 2.0)
    if least > 0:
        yield _form("log(x)", column, "the log of {}", 4.0)
        yield _form("I(1/x)", column, "the reciprocal of {}", 6.0)
    elif least == 0 and most > 5:
        yield _form("log(x + 1)", column, "the log of {} + 1", 7.0)
    if least >= 0:
        yield _form("sqrt(x)", column, "the square root of {}", 6.0)


def response_forms(fit: Fit, power: float | None) -> list[Form]:
    """The current form first. `power` is the Box-Cox estimate, where there is one."""
    formula, base = fit.design.formula, fit.design.transform.base
    current = Form(formula.response, "", 0.0)
    is_date = isinstance(base, Name) and fit.design.variables[base.name].kind == "date"
    if formula.offsets or is_date or not isinstance(base, Name) or fit.branches is None:
        return [current]
    column = spell(base)
    forms = list(_powers(column, *fit.tally.span(RESPONSE)))
    if formula.intercept:
        forms.append(_form("log(reverse(x))", column, "the log of {} reverse-scored", _UNFAMILIAR))
        forms.append(_form("sqrt(reverse(x))", column, "the square root of {} reverse-scored", _UNFAMILIAR))
    if power is not None and abs(power) <= 3 and (rounded := round(power, 1)) not in (-1, 0, 0.5, 1):
        node = parse_expression(f"boxcox({column}, {rounded:g})")
        forms.append(Form(node, f"a Box-Cox power of {rounded:g} for {{}}", _UNFAMILIAR))
    return [current, *(form for form in forms if form.node != current.node)]


def predictor_forms(sample: Sample, square_cost: float) -> dict[Node, list[Form]]:
    """For each predictor that is one column, used once, as it is or in one of these forms.

    The current form is first.
    """
    fit, design = sample.fit, sample.fit.design
    uses = Counter(name for node in design.formula.appearance for name in columns_of(node))
    found = {}
    for node in design.formula.appearance:
        name, *others = columns_of(node)
        if node in design.levels or others or uses[name] > 1 or design.variables[name].categorical:
            continue
        forms = list(_powers(spell_name(name), *fit.tally.span(name)))
        if node in [form.node for form in forms]:
            (least, most), distinct = fit.tally.span(name), len(np.unique(sample.selection.columns[name]))
            if design.variables[name].kind == "date":
                forms = forms[:1]
            elif 2 < distinct == most - least + 1 <= _MOST_CODES:
                forms.append(_form("factor(x)", spell_name(name), "{} as a factor", 2.0 * distinct))
            elif least > most / 1.5:
                forms = forms[:2]  # as with calendar years: every power is nearly a line
            squared = Form(Name(name), "{} and its square", square_cost, squared=True)
            found[node] = [Form(node, "", 0.0), *(form for form in forms if form.node != node), squared]
    return found


def described(form: Form) -> str:
    return form.words.replace("{}", columns_of(form.node)[0])
