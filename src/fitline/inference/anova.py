"""ANOVA by term, from the stored moments. A hypothesis is a set of directions among the fit's effects."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from fitline.errors import FitlineError, check_choice, listing
from fitline.fitting.estimates import Estimates
from fitline.fitting.fit import Fit
from fitline.formula.design import Member, Term
from fitline.formula.nodes import label
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import ratio
from fitline.results import numbers
from fitline.results.blocks import Heading, Record, field, tabulate, test_columns, whole
from fitline.results.notes import Note
from fitline.results.result import Listing


def anova(fit: Fit, kind: int | str) -> Listing:
    check_choice("type", kind, (1, 2, 3, "I", "II", "III"))
    kind = len(kind) if isinstance(kind, str) else kind
    fit.require_least_squares("ANOVA")
    design, rss = fit.design, fit.solution.rss
    rows, notes, held = [], [], set()
    for term in design.terms:
        relatives = [other for other in design.terms if term.nodes < other.nodes]
        if kind == 1:
            before, count = fit.solution.kept[: term.start].sum(), fit.solution.kept[term.span].sum()
            df, squares, chi_square = wald_along(fit, np.eye(fit.rank, count, -before))
        elif kind == 3 and (relatives or _has_a_column_per_level(fit, term)):
            df, squares, chi_square = wald_along(fit, _type_three(fit, term))
            held |= {
                label(m.node)
                for other in relatives
                for m in other.members
                if m.levels is None and m.node not in term.nodes
            }
        else:
            df, squares, chi_square = _type_two(fit, term, relatives)
        test = fit.f_test(math.nan if fit.constant_response else chi_square, df)
        eta = ratio(squares, squares + rss) if df and not fit.constant_response else math.nan
        sums = {"term": term.label, "df": df, "sum_sq": squares * fit.y_unit * fit.y_unit}
        rows.append({**sums, **test, "partial_eta_squared": eta})
        if not df:
            notes.append(
                Note("undefined", f"{term.label} adds nothing to the other terms, so it has no test.")
            )
    undefined = dict.fromkeys(("statistic", "p_value", "partial_eta_squared"))
    rows.append(
        {"term": "Residuals", "df": fit.df_residual, "sum_sq": fit.statistics["ss_residual"], **undefined}
    )
    if held:
        at_zero = f"Terms that interact with {listing(sorted(held))} are tested with it held at 0."
        notes.append(Note("method", f"{at_zero} Use center() to test at the mean."))
    notes += fit.covariance.notes(
        "F and p are Wald tests with errors that are {}; the sums of squares are the ordinary ones."
    )
    meaning = {
        1: "each term after those before it",
        2: "each term after all that do not contain it",
        3: "each term after all others",
    }
    return Listing(
        rows, notes, tabulate(rows, _COLUMNS), [Heading(f"ANOVA, type {'I' * kind}: {meaning[kind]}")]
    )


def _mean_square(row: Record) -> str:
    return numbers.number(ratio(row["sum_sq"], row["df"]))


_COLUMNS = {
    "": field("term", str),
    "Sum sq.": field("sum_sq", lambda value: numbers.number(value, 5)),
    "df": field("df", whole),
    "Mean sq.": _mean_square,
    **test_columns("F"),
    "Partial η²": field("partial_eta_squared", numbers.proportion),
}


def _columns(terms: Sequence[Term]) -> list[int]:
    return [j for term in terms for j in range(term.start, term.start + term.width)]


def testable(fit: Estimates, columns: Sequence[int]) -> Floats:
    """Orthonormal directions (r, k) of everything about these slopes that can be estimated."""
    rows, null = fit.solution.root[columns], fit.solution.null
    if null.size and len(columns):
        norms = np.where(fit.basis.norms > 0, fit.basis.norms, 1.0)
        scaled = null * norms[:, None]
        left, sizes, _ = np.linalg.svd((scaled / np.abs(scaled).max(axis=0))[columns])
        free = left[:, (sizes > max(1e-8, 10 * fit.design.rounding.max())).sum() :]
        rows = free.T @ (rows * norms[columns, None])
    return np.linalg.qr(rows.T)[0]


def wald_along(fit: Estimates, directions: Floats) -> tuple[int, float, float]:
    """Degrees of freedom, sum of squares, and the Wald chi-square under the fit's standard errors."""
    effects = directions.T @ fit.solution.effects
    return len(effects), float(effects @ effects), fit.wald(effects, directions)


def _type_two(fit: Estimates, term: Term, relatives: Sequence[Term]) -> tuple[int, float, float]:
    """The directions that the term adds to those of the terms that contain it."""
    wide, narrow = testable(fit, _columns([term, *relatives])), testable(fit, _columns(relatives))
    if not narrow.size:
        return wald_along(fit, wide)
    df, squares, chi_square = wald_along(fit, wide @ np.linalg.svd(wide.T @ narrow)[0][:, narrow.shape[1] :])
    if fit.covariance.is_sandwich:
        chi_square = wald_along(fit, wide)[2] - wald_along(fit, narrow)[2]  # as car::Anova does
    return df, squares, chi_square


def term_test(fit: Estimates, term: Term) -> Record:
    """Its type II test."""
    df, _, chi_square = _type_two(
        fit, term, [other for other in fit.design.terms if term.nodes < other.nodes]
    )
    return {"df": df, **fit.f_test(chi_square, df)}


def _has_a_column_per_level(fit: Estimates, term: Term) -> bool:
    """Its coefficients then hold at the reference levels of the other factors."""
    levels = fit.design.levels.keys()
    is_coded_in_full = bool(term.factors) and not any(member.contrasts for member in term.members)
    return is_coded_in_full and any(
        other is not term and other.nodes - levels == term.nodes - levels for other in fit.design.terms
    )


def _type_three(fit: Estimates, term: Term) -> Floats:
    """The term's contrasts, averaged with equal weights over other factors, at 0 of other covariates."""
    design = fit.design
    own = {member.node: member for member in term.members}
    numeric = term.nodes - design.levels.keys()
    combinations = np.zeros((term.width, design.width))

    def comparisons(member: Member) -> Floats:
        if member.levels is None:
            return np.eye(member.width)
        identity = np.eye(len(member.levels.labels))
        return identity[1:] - identity[0] if member.contrasts else identity

    for other in design.terms:
        if other.nodes - design.levels.keys() != numeric:
            continue
        theirs = {member.node: member for member in other.members}
        blocks = []
        for node in (node for node in design.formula.appearance if node in own or node in theirs):
            if node not in theirs:
                blocks.append(comparisons(own[node]).sum(axis=1, keepdims=True))
                continue
            count = theirs[node].width + theirs[node].contrasts
            by_level = comparisons(own[node]) if node in own else np.full((1, count), 1 / count)
            blocks.append(by_level[:, theirs[node].contrasts :])
        combinations[:, other.span] = reduce(np.kron, blocks[::-1])
    working = fit.to_working(combinations)
    if not fit.estimable(working).all():
        raise FitlineError(
            f"The type III hypothesis for {term.label} is undefined, because some combinations of levels "
            "have no rows or some terms are aliased. Use type 2."
        )
    return np.linalg.qr((working @ fit.solution.root).T)[0]
