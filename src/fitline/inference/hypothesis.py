"""F tests of linear hypotheses written with the names of coefficients."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.errors import FitlineError, quoted, suggestion
from fitline.fitting.estimates import Estimates
from fitline.formula.nodes import NAME, Chain, Name, Node, Number, Unary
from fitline.formula.parser import parse_expression
from fitline.numerics.arrays import Floats
from fitline.results import numbers
from fitline.results.blocks import Block, Paragraph, Record, estimate_columns, field, paragraphs, tabulate
from fitline.results.notes import Note
from fitline.results.result import Result

_MARK = "fitline_coefficient_"  # with a number, stands in for a name while an equation is parsed


@dataclass(frozen=True, repr=False)
class HypothesisTest(Result):
    df: int
    df_residual: float
    statistic: float
    p_value: float
    level: float
    restrictions: list[Record]  # each left side less its right side
    notes: list[Note]

    def blocks(self) -> Sequence[Block]:
        table = tabulate(
            self.restrictions, {"Left - right": field("hypothesis", str), **estimate_columns(self.level)}
        )
        test = numbers.f_phrase(self.statistic, self.df, self.df_residual, self.p_value)
        return [table, Paragraph(test), *paragraphs(self.notes)]


def linear_hypothesis(fit: Estimates, hypothesis: str | Sequence[str]) -> HypothesisTest:
    if not isinstance(hypothesis, str | list | tuple):
        raise FitlineError('Write the hypothesis as text, such as "a = b, c = 0".')
    labels, rows = _restrictions(
        fit, hypothesis if isinstance(hypothesis, str) else ", ".join(map(str, hypothesis))
    )
    combinations = fit.to_working(rows[:, :-1])
    estimates, errors, own_df = fit.combine(combinations)
    if np.isnan(estimates).any():
        raise FitlineError(
            f"{quoted(labels[np.isnan(estimates).argmax()])} cannot be tested: it involves an aliased term."
        )
    gaps = estimates + rows[:, -1]
    directions = combinations @ fit.solution.root
    lengths = np.hypot.reduce(np.abs(directions), axis=1)
    left, sizes, right = np.linalg.svd(directions / lengths[:, None], full_matrices=False)
    df, observed = int((sizes > 1e-11).sum()), gaps / fit.y_unit / lengths
    projected = left[:, :df].T @ observed
    if np.abs(observed - left[:, :df] @ projected).max() > 1e-7 * np.abs(observed).max():
        raise FitlineError("These equations contradict each other.")
    test = fit.f_test(fit.wald(projected / sizes[:df], right[:df].T), df, right[:df].T)
    notes = fit.covariance.notes()
    if math.isnan(test["statistic"]):
        notes.append(
            Note(
                "undefined",
                "These standard errors cannot support this test: too few clusters or periods bear on it.",
            )
        )
    if df < len(labels):
        notes.append(Note("method", "Some equations follow from the others, and are counted once."))
    records = [
        {"hypothesis": text, **row}
        for text, row in zip(labels, fit.inference(gaps, errors, own_df), strict=True)
    ]
    return HypothesisTest(
        df,
        test.get("df_residual", fit.covariance.df),
        test["statistic"],
        test["p_value"],
        fit.level,
        records,
        notes,
    )


def marked(fit: Estimates, text: str) -> tuple[str, dict[str, list[int]], list[str]]:
    """The text with a plain stand-in for each name; each stand-in's columns; and the names, by its number."""
    design = fit.design
    columns = {term.label: list(range(term.start, term.start + term.width)) for term in design.terms}
    has_intercept = design.formula.intercept and not design.formula.absorbs
    columns |= {name: [j] for j, name in enumerate(design.names) if j >= design.formula.absorbs} | (
        {"Intercept": [0]} if has_intercept and "Intercept" not in columns else {}
    )
    columns = {":".join(name.split(":")[::-1]): at for name, at in columns.items()} | columns
    # Names hold commas, brackets and operators, so they are found first, longest first, however spaced.
    names = sorted(columns, key=len, reverse=True)
    spellings = (r"\s*".join(map(re.escape, name.replace(" ", ""))) for name in names if name[0] in text)
    present = [name for name in names if name[0] in text]
    pattern = "|".join(
        f"(`{s}`)|((?<![\\w.]){s}(?![\\w.\\[]))" if re.match(r"\D", n) else f"(`{s}`)|((?!))"
        for n, s in zip(present, spellings, strict=True)
    )
    text = re.sub(
        pattern or "(?!)", lambda m: f" {_MARK}{names.index(present[((m.lastindex or 1) - 1) // 2])} ", text
    )
    if stray := re.search(rf"`.*?`|(?<![\w.])(?!{_MARK}\d+ |pi\b)(?>{NAME})(\[.*?\]|(?!\())", text):
        raise FitlineError(
            f"The model has no coefficient {quoted(stray[0])}. "
            f"{suggestion(stray[0], design.names[design.formula.absorbs :], 'coefficients')}"
        )
    return text, {f"{_MARK}{k}": columns[name] for k, name in enumerate(names)}, names


def _restrictions(fit: Estimates, text: str) -> tuple[list[str], Floats]:
    """Each equation's text, and its row (p + 1) of weights and a constant, which sum to 0 if it holds."""
    design = fit.design
    text, lookup, names = marked(fit, text)
    labels, rows = [], []
    for equation in re.split("[,;]", text):
        shown = " ".join(re.sub(rf"{_MARK}(\d+)", lambda m: names[int(m[1])], equation).split())
        try:
            sides = [parse_expression(side) for side in re.split("==?", equation)]
        except FitlineError:
            raise FitlineError(
                f'Cannot read the hypothesis {quoted(shown)}. Write equations such as "a = b, c = 0".'
            ) from None
        if len(sides) == 1:
            sides.append(Number(0.0, "0"))
        whole_term = lookup[sides[0].name] if isinstance(sides[0], Name) else []
        if len(whole_term) > 1 and sides[1:] == [Number(0.0, "0")]:
            tested = [j for j in whole_term if fit.solution.kept[j]]
            labels += [f"{design.names[j]} = 0" for j in tested]
            rows += [np.eye(1, design.width + 1, j)[0] for j in tested]
            continue
        vectors = [_linear(side, lookup, design.width, shown) for side in sides]
        for other in vectors[1:]:
            if not (vectors[0] - other)[:-1].any():
                raise FitlineError(f"The hypothesis {quoted(shown)} says nothing about any coefficient.")
            labels.append(shown)
            rows.append(vectors[0] - other)
    return labels, np.array(rows).reshape(-1, design.width + 1)


def _linear(node: Node, columns: dict[str, list[int]], width: int, shown: str) -> Floats:
    match node:
        case Name(name) if len(columns[name]) == 1:
            return np.eye(1, width + 1, columns[name][0]).ravel()
        case Number(value):
            return value * np.eye(1, width + 1, width).ravel()
        case Unary("(" | "+" | "-" as prefix, operand):
            return _linear(operand, columns, width, shown) * (-1 if prefix == "-" else 1)
        case Chain(operands, signs):
            total, *others = (_linear(operand, columns, width, shown) for operand in operands)
            for sign, other in zip(signs, others, strict=True):
                is_constant = not other[:-1].any()
                if sign in ("+", "-"):
                    total = total + other if sign == "+" else total - other
                elif sign == "*" and (is_constant or not total[:-1].any()):
                    total = total * other[-1] if is_constant else other * total[-1]
                elif sign == "/" and is_constant and other[-1]:
                    total = total / other[-1]
                else:
                    break
            else:
                return total
    raise FitlineError(f"The hypothesis {quoted(shown)} must be a linear equation in single coefficients.")
