"""A fit as it is printed: the equation, the coefficients, the sums of squares and the notes."""

import math

from fitline.fitting.estimates import Estimates
from fitline.fitting.fit import Fit
from fitline.formula.design import Term
from fitline.formula.nodes import label, spell, unwrapped
from fitline.inference.anova import term_test
from fitline.numerics.distributions import ratio
from fitline.results import numbers
from fitline.results.blocks import (
    Block,
    Paragraph,
    Table,
    estimate_columns,
    field,
    paragraphs,
    tabulate,
    test_columns,
)

_EQUATION_TERMS = 8


def equation(fit: Estimates) -> str:
    design = fit.design
    curves = {name for term in design.splines for name in term.names()}
    known = [row for row in fit.coefficients if not math.isnan(row["estimate"]) and row["term"] not in curves]
    text = ""
    for k, row in enumerate(known[:_EQUATION_TERMS]):
        size = numbers.beside_error(abs(row["estimate"]), row["std_error"])
        part = size if k == 0 and design.formula.intercept else f"{size} × {row['term']}"
        text += (
            f" {'-' if row['estimate'] < 0 else '+'} {part}"
            if k
            else ("-" if row["estimate"] < 0 else "") + part
        )
    if len(known) > _EQUATION_TERMS:
        text += f" + ... ({len(known) - _EQUATION_TERMS:,} more)"
    whole_terms = [term.label for term in design.splines] + [
        f"offset({spell(n)})" for n in design.formula.offsets
    ]
    text = " + ".join(filter(None, [text, *whole_terms]))
    return f"{label(unwrapped(design.formula.response))} = {text}"


def coefficient_table(fit: Estimates) -> Table:
    columns = {"": field("term", str), **estimate_columns(fit.level), **test_columns("t")}
    estimate = columns["Estimate"]
    columns["Estimate"] = lambda row: estimate(row) or "aliased"
    return tabulate(fit.coefficients, columns)


def curve_test(fit: Estimates, term: Term) -> str:
    test = term_test(fit, term)
    statistic = numbers.statistic(test["statistic"]) or "undefined"
    return f"F({test['df']}, {fit.covariance.df}) = {statistic}, {numbers.p_phrase(test['p_value'])}"


def curve_notes(fit: Estimates) -> list[str]:
    tests = [f"{term.label} is one term: {curve_test(fit, term)}." for term in fit.design.splines]
    return [" ".join([*tests, "A spline's coefficients mean nothing one by one."])] if tests else []


def sums_table(fit: Fit) -> Table:
    found = fit.statistics

    def line(name: str, key: str, df: int, with_mean: bool = True) -> list[str]:
        mean = numbers.number(ratio(found[key], df), 5) if with_mean else ""
        return [name, numbers.number(found[key], 5), f"{df:,}", mean]

    test = numbers.statistic(found["f_statistic"]), numbers.p_value(found["f_p_value"])
    rows = [
        [*line("Model", "ss_model", fit.df_model), *test],
        [*line("Error", "ss_residual", fit.df_residual), "", ""],
        [*line("Total", "ss_total", fit.df_model + fit.df_residual, with_mean=False), "", ""],
    ]
    return Table(
        ["", "Sum sq.", "df", "Mean sq.", "Wald F" if fit.covariance.is_sandwich else "F", "p"], rows
    )


def correlation(fit: Fit) -> float:
    """Signed for a single slope; otherwise the multiple correlation."""
    if not fit.design.formula.intercept or not fit.df_model:
        return math.nan
    return math.copysign(
        math.sqrt(fit.statistics["r_squared"]), fit.solution.effects[-1] if fit.df_model == 1 else 1.0
    )


def goodness(fit: Fit) -> str:
    parts, r, r_squared = [], correlation(fit), fit.statistics["r_squared"]
    if not math.isnan(r):
        direction = f", {'positive' if r > 0 else 'negative'}" if fit.df_model == 1 and r else ""
        parts.append(
            f"{'r' if fit.df_model == 1 else 'R'} = {numbers.proportion(r)} "
            f"({numbers.strength(r)}{direction})"
        )
    if not math.isnan(r_squared):
        adjusted = numbers.proportion(fit.statistics["adj_r_squared"])
        name = "R²" if fit.design.formula.intercept else "uncentred R²"
        parts.append(
            f"{name} = {numbers.proportion(r_squared)}" + (f" (adjusted {adjusted})" if adjusted else "")
        )
    return "; ".join([*parts, f"{fit.method.scale_name} = {numbers.number(fit.sigma, 3) or 'undefined'}"])


def rows_used(fit: Fit) -> str:
    return f"{fit.n:,} of {fit.tally.rows + fit.excluded:,} rows"


def summary_blocks(fit: Fit) -> list[Block]:
    sums = [sums_table(fit)] if fit.method.has_sums_of_squares else []
    head = [Paragraph(equation(fit)), Paragraph(f"Fitted to {rows_used(fit)}.")]
    return [
        *head,
        coefficient_table(fit),
        *paragraphs(curve_notes(fit)),
        *sums,
        Paragraph(goodness(fit)),
        *paragraphs(fit.notes),
    ]
