"""The forms that a column may take, as far as its values allow, and what each costs in simplicity."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fitline.diagnostics.evidence import skewness
from fitline.diagnostics.response import response_kind
from fitline.diagnostics.time_order import is_even
from fitline.fitting.sampling import Sample
from fitline.fitting.tally import RESPONSE
from fitline.formula.evaluate import is_spline
from fitline.formula.nodes import Call, Name, Node, Number, columns_of, spell, walk, with_names
from fitline.formula.parser import parse_expression
from fitline.numerics.arrays import Floats

_NARROW_SPAN = 1.2  # as of a column that is a log already
FAMILIAR_SPAN = 1.5  # below this ratio of the greatest value to the least, every power is nearly a line
_BY_FACTORS = 3.0
_WIDE_SPAN, _MAGNITUDES = 5.0, 50.0  # from which a curve in the log is unlike one in the column
_UNDOING, _MOST_SETTINGS = 15.0, 12
_SMALL_SHARE = 0.2  # below it a logit is hardly more than a log, and the values may be no shares
_MOST_CODES = 7  # so few consecutive whole numbers may stand for groups


@dataclass(frozen=True)
class Form:
    node: Node
    words: str  # with {} for the column's name
    cost: float  # in units of -2 log likelihood: how much better it must fit to be worth it
    squared: bool = False  # the column's square is added as well
    falls: bool = False  # as the column rises, which turns the sign of its effects
    is_wide: bool = False  # a log of a column whose common values differ by factors
    strands_rows: bool = False  # a log that leaves the least values far from all others

    @property
    def is_bendy(self) -> bool:
        return self.squared or is_spline(self.node)

    @property
    def is_log(self) -> bool:
        return _is_log(self.node) and not self.squared

    @property
    def has_log(self) -> bool:
        return any(map(_is_log, walk(self.node)))


def _is_log(node: Node) -> bool:
    return isinstance(node, Call) and node.function in ("log", "log1p", "log2", "log10")


_parsed = lru_cache(100)(parse_expression)


def _form(template: str, column: Node, words: str, cost: float) -> Form:
    return Form(with_names(_parsed(template), lambda x: column), words, cost)


def _powers(column: Node, least: float, most: float, values: Floats) -> Iterator[Form]:
    yield _form("x", column, "{} without a transformation", 2.0)
    if least > 0:
        yield _form("log(x)", column, "the log of {}", 4.0)
        yield replace(_form("I(1/x)", column, "the reciprocal of {}", 9.0), falls=True)
    elif least == 0 and most > 5 and (most > 30 or not (values % 1).any()):  # else the 1 would be most of it
        yield _form("log(x + 1)", column, "the log of {} + 1", 7.0)
    if least >= 0:
        yield _form("sqrt(x)", column, "the square root of {}", 11.0 if least > 0 else 7.0)


def _after(given: Node, form: Form) -> Form:
    """A log that the user wrote was meant, often for an elasticity."""
    return replace(form, cost=form.cost + _UNDOING) if _is_log(given) and not form.has_log else form


def response_forms(sample: Sample) -> list[Form]:
    """The current form first."""
    fit = sample.fit
    formula, base = fit.design.formula, fit.design.transform.base
    current = Form(formula.response, "", 0.0)
    is_date = isinstance(base, Name) and fit.design.variables[base.name].kind == "date"
    if formula.offsets or is_date or not isinstance(base, Name) or base.computed or fit.branches is None:
        return [current]
    (least, most), kind = fit.tally.span(RESPONSE), response_kind(sample)
    forms = list(_powers(base, least, most, sample.response))
    is_free = not (kind.is_lumpy or current.is_log)  # no power spreads out a heap, and a log was meant
    forms = forms if is_free and least <= most / FAMILIAR_SPAN else forms[:1]
    if is_free and least > 0 and most < 1 and np.median(sample.response) > _SMALL_SHARE:
        forms.append(_form("logit(x)", base, "the logit of {}", 5.0))
    return [current, *(_after(current.node, form) for form in forms if form.node != current.node)]


def as_factor(node: Node) -> Form:
    return _form("factor(x)", node, "{} as a factor", 0.0)


def bent(log: Form, n: int) -> list[Form]:
    """The log with its square, and a spline in it."""
    spline = _form("ns(x, 3)", log.node, f"a spline in {log.words}", 2 * math.log(n) + 8)
    return [Form(log.node, f"{log.words} and its square", math.log(n) + 6, squared=True), spline][
        : 1 + (n > 30)
    ]


def _curves(name: str, distinct: int, n: int, span: float) -> Iterator[Form]:
    """`span` is the ratio of the greatest value to the least, or 0 unless all are positive."""
    yield Form(Name(name), "a square term for {}", math.log(n) + 4, squared=True)
    if span > _WIDE_SPAN and distinct > 3:
        in_log = bent(_form("log(x)", Name(name), "the log of {}", 0.0), n)
        yield from in_log if span > _MAGNITUDES and distinct > 5 else in_log[:1]
    for df in (3, 5, 9):
        if distinct > (2 if n > 5 * distinct else 3) * df and n > 10 * df:
            spline = Call("ns", Name(name), (("df", Number(df, str(df))),), 1)
            yield Form(spline, "a spline in {}", (df - 1) * math.log(n) + 4)


def _log_of_dose(name: str, doses: Floats, n: int) -> Iterator[Form]:
    """Doses start with a control at 0 and then rise by factors, in units in which adding 1 may mean
    nothing."""
    if (
        3 < len(doses) <= min(2 * _MOST_SETTINGS, n / 2)
        and doses[0] == 0
        and (doses[1:] > 1.05 * doses[:-1]).all()  # 200 and 202 are labels
        and doses[-1] > _WIDE_SPAN * 4 * doses[1]
    ):
        shift = np.format_float_positional(doses[1], 1, fractional=False, trim="-")
        log = _form(f"log(x + {shift})", Name(name), f"the log of {{}} + {shift}", 7.0)
        yield from (log, *bent(log, n))


def _log_strands_rows(values: Floats) -> bool:
    raw, logged = (skewness(own) for own in (values, np.log(values + (values.min() == 0))))
    return bool(-logged > max(abs(raw), 1.0))


def _is_ragged(sample: Sample, name: str) -> bool:
    """The response goes up and down with its few values, which then are labels and no amounts."""
    codes = np.unique(sample.selection.columns[name], return_inverse=True)[1]
    steps = np.sign(np.diff(np.bincount(codes, sample.y) / np.bincount(codes)))
    return bool(np.count_nonzero(np.diff(steps)) > 1)


def predictor_forms(sample: Sample) -> dict[Node, list[Form]]:
    """For each predictor that is one column of more than two values, used once, as it is or in one of these
    forms.

    The current form is first.
    """
    fit, design = sample.fit, sample.fit.design
    uses = Counter(name for node in design.formula.appearance for name in columns_of(node))
    found: dict[Node, list[Form]] = {}
    for node in design.formula.appearance:
        name, *others = columns_of(node)
        is_computed = any(isinstance(part, Name) and part.computed for part in walk(node))
        if (
            node in design.levels
            or others
            or is_computed
            or uses[name] > 1
            or design.variables[name].categorical
        ):
            continue
        values = np.unique(column := np.asarray(sample.selection.columns[name]))
        (least, most), distinct = fit.tally.span(name), len(values)
        forms = [
            *_powers(Name(name), least, most, values),
            *_log_of_dose(name, values, sample.n),
        ]
        # A log that the user wrote can bend and still be a log.
        square = Form(node, f"a square term for {spell(node)}", math.log(sample.n) + 4, squared=True)
        own_square = [square] if _is_log(node) and distinct > 3 else []
        if node not in [form.node for form in forms] or distinct <= 2:
            found |= {node: [Form(node, "", 0.0), *own_square]} if own_square else {}
            continue
        if design.variables[name].kind == "date" or least > most / FAMILIAR_SPAN:
            forms = forms[: 1 + (design.variables[name].kind != "date" and distinct > 0.5 * sample.n)]
            forms = forms[:1] if least > most / _NARROW_SPAN else forms
        if (
            2 < distinct == most - least + 1 <= min(_MOST_CODES, sample.n / 3)
        ):  # a log of such steps would mean nothing
            forms = [forms[0], replace(as_factor(Name(name)), cost=2.0 * distinct)]
        elif 3 < distinct <= min(_MOST_SETTINGS, sample.n / 8) and _is_ragged(sample, name):
            forms.append(replace(as_factor(Name(name)), cost=(distinct - 2) * math.log(sample.n) + 4))
        low, high = np.quantile(column[:: sample.n // 1000 + 1], [0.05, 0.95])
        is_wide, strands = (
            high > _BY_FACTORS * low,
            least >= 0 and _log_strands_rows(column[:: sample.n // 1000 + 1]),
        )
        forms = [
            replace(form, is_wide=is_wide, strands_rows=strands) if form.is_log else form for form in forms
        ]
        changed = (_after(node, form) for form in forms if form.node != node)
        curves = _curves(name, distinct, sample.n, most / least if least > 0 and not is_even(column) else 0.0)
        curves = (form for form in curves if not (own_square and form.node == node))
        found[node] = [
            Form(node, "", 0.0),
            *changed,
            *own_square,
            *(_after(node, form) for form in curves),
        ]
    return found


def described(form: Form) -> str:
    return form.words.replace("{}", columns_of(form.node)[0])
