"""A fit as it is printed: the equation, the coefficients, the sums of squares and the notes."""

import math

from fitline.fitting.estimates import Estimates
from fitline.fitting.fit import Fit
from fitline.formula.nodes import label, spell, unwrapped
from fitline.formula.titles import every_title
from fitline.numerics.distributions import ratio
from fitline.render import generalised
from fitline.render.phrases import curve_test, group_counts, groups_named
from fitline.render.words.changes import clearest_effect
from fitline.results import numbers
from fitline.results.blocks import (
    Block,
    Paragraph,
    Record,
    Table,
    estimate_columns,
    field,
    paragraphs,
    tabulate,
    test_columns,
)

_EQUATION_TERMS = 8
_OTHER_SHARES = {
    "within_r_squared": "within R²",
    "icc": "ICC",
    "marginal_r_squared": "R² of the fixed terms",
    "conditional_r_squared": "R² with the groups",
}


def equation(fit: Fit, is_labelled: bool = False) -> str:
    if fit.family:
        return generalised.headline(fit)
    design = fit.design
    titles = every_title(design) if is_labelled else {}
    curves = {name for term in design.splines for name in term.names()}
    known = [row for row in fit.reported if not math.isnan(row["estimate"]) and row["term"] not in curves]
    text = ""
    for k, row in enumerate(known[:_EQUATION_TERMS]):
        size = numbers.beside_error(abs(row["estimate"]), row["std_error"])
        part = (
            size
            if row is fit.coefficients[0] and design.formula.intercept
            else f"{size} × {titles.get(row['term'], row['term'])}"
        )
        sign = "+" if row["estimate"] >= 0 else "−" if is_labelled else "-"  # labelled text is for a paper
        text += f" {sign} {part}" if k else sign.strip("+") + part
    if len(known) > _EQUATION_TERMS:
        text += f" + ... ({len(known) - _EQUATION_TERMS:,} more)"
    whole_terms = [term.label for term in design.splines] + [
        f"offset({spell(n)})" for n in design.formula.offsets
    ]
    effects = [f"{'absorbed' if design.formula.absorbs else 'random'} effects of {groups_named(fit)}"]
    text = " + ".join(filter(None, [text, *whole_terms, *(effects if design.formula.groups else [])]))
    response = label(unwrapped(design.formula.response))
    return f"{titles.get(response, response)} = {text}"


def coefficient_table(fit: Fit) -> Table:
    if fit.ratio_name:
        return generalised.ratio_table(fit)
    columns = {
        "": field("term", str),
        **estimate_columns(fit.level),
        **test_columns(fit.covariance.t_name, fit.covariance.has_own_df),
    }
    estimate = columns["Estimate"]
    columns["Estimate"] = lambda row: estimate(row) or "aliased"
    return tabulate(fit.reported, columns)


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
        [
            "Within groups" if fit.groups else "",
            "Sum sq.",
            "df",
            "Mean sq.",
            "Wald F" if fit.covariance.is_sandwich else "F",
            "p",
        ],
        rows,
    )


def correlation(fit: Fit) -> float:
    """Signed for a single slope; otherwise the multiple correlation."""
    if not fit.design.formula.intercept or not fit.df_model or fit.groups or fit.family:
        return math.nan
    return math.copysign(
        math.sqrt(fit.statistics["r_squared"]), fit.solution.effects[-1] if fit.df_model == 1 else 1.0
    )


def goodness(fit: Fit) -> str:
    if fit.family:
        return generalised.deviance_line(fit)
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
    for key, name in _OTHER_SHARES.items():
        if not math.isnan(value := fit.statistics.get(key, math.nan)):
            parts.append(f"{name} = {numbers.proportion(value)}")
    return "; ".join([*parts, f"{fit.method.scale_name} = {numbers.number(fit.sigma, 3) or 'undefined'}"])


def rows_used(fit: Fit) -> str:
    return f"{fit.n:,} of {fit.tally.rows + fit.excluded:,} rows"


def random_table(fit: Fit) -> Table:
    pairs = fit.statistics.get("random_correlations", [])

    def correlations(row: Record) -> str:
        own = [
            pair for pair in pairs if pair["terms"][1] == row["term"] and not math.isnan(pair["correlation"])
        ]
        return ", ".join(f"{numbers.proportion(p['correlation'], 2)} with {p['terms'][0]}" for p in own)

    columns = {"Random effects": field("group", str), "": field("term", str), "SD": field("sd")}
    return tabulate(fit.statistics["random"], columns | ({"Correlation": correlations} if pairs else {}), 2)


def beside_complete_rows(fit: Fit) -> list[Block]:
    """The estimates that imputation has moved by half a standard error or more."""
    if fit.pooling is None or not (others := fit.pooling.on_complete_rows):
        return []
    n, body = fit.pooling.complete_rows, []

    def shown(estimate: float, error: float) -> str:
        return f"{numbers.beside_error(estimate, error)} ({numbers.number(error, 3)})"

    for row in (row for row in fit.reported if row["term"] in others):
        if abs(row["estimate"] - others[row["term"]][0]) > row["std_error"] / 2:
            own = shown(row["estimate"], row["std_error"])
            body.append(
                [row["term"], own, shown(*others[row["term"]]), numbers.percent(row["missing_information"])]
            )
    if not body:
        return [Paragraph(f"The {n:,} complete rows alone give nearly the same estimates.")]
    return [
        Paragraph(f"The {n:,} complete rows alone give other estimates (and standard errors):"),
        Table(["", "Imputed", "Complete rows", "Information missing"], body),
    ]


def details(fit: Fit) -> list[Block]:
    """What a table for a paper leaves out."""
    return [Paragraph(equation(fit)), *beside_complete_rows(fit), *paragraphs(fit.notes)]


def summary_blocks(fit: Fit) -> list[Block]:
    is_mixed = bool(fit.design.formula.random)
    second = [random_table(fit)] if is_mixed else [sums_table(fit)] if fit.method.has_sums_of_squares else []
    how = f" by {fit.spec.method.upper()}" if is_mixed else ""
    among = f", in {group_counts(fit)}" if fit.groups else ""
    return [
        Paragraph(equation(fit)),
        Paragraph(f"Fitted{how} to {rows_used(fit)}{among}."),
        *([coefficient_table(fit)] if fit.reported else []),
        *beside_complete_rows(fit),
        *paragraphs(clearest_effect(fit)),
        *paragraphs(curve_notes(fit)),
        *second,
        Paragraph(goodness(fit)),
        *paragraphs(fit.notes),
    ]
