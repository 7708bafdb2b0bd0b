"""ANOVA by term, from the stored moments. A hypothesis is a set of directions among the fit's effects."""

import math
from collections.abc import Callable, Sequence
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
    design, rss, has_squares = fit.design, fit.solution.rss, fit.method.has_sums_of_squares
    rows, notes, held = [], [], set()
    for term in design.terms:
        relatives = [other for other in design.terms if term.nodes < other.nodes]
        if kind == 1:
            test = _type_one(fit, term)
        elif kind == 3 and (relatives or _has_a_column_per_level(fit, term)):
            test = f_test_along(fit, _type_three(fit, term))
            held |= {
                label(m.node)
                for other in relatives
                for m in other.members
                if m.levels is None and m.node not in term.nodes
            }
        else:
            test = term_test(fit, term)
        if fit.constant_response:
            test |= {"statistic": math.nan, "p_value": math.nan}
        df, squares = test["df"], test["sum_sq"] if has_squares else math.nan
        eta = ratio(squares, squares + rss) if df and not fit.constant_response else math.nan
        rows.append(
            {
                "term": term.label,
                **test,
                "sum_sq": squares * fit.y_unit * fit.y_unit,
                "partial_eta_squared": eta,
            }
        )
        if not df:
            notes.append(
                Note("undefined", f"{term.label} adds nothing to the other terms, so it has no test.")
            )
        elif math.isnan(test["statistic"]) and fit.covariance.is_sandwich and not fit.perfect:
            notes.append(Note("undefined", f"These standard errors cannot support a test of {term.label}."))
    if has_squares:
        undefined = dict.fromkeys(("statistic", "p_value", "partial_eta_squared"))
        rows.append(
            {"term": "Residuals", "df": fit.df_residual, "sum_sq": fit.statistics["ss_residual"], **undefined}
        )
    else:
        notes.append(
            Note(
                "method",
                "Wald tests on Satterthwaite's degrees of freedom. A mixed model has no sums of squares.",
            )
        )
    if design.formula.absorbs:
        notes.append(Note("method", "Every term is tested after the absorbed effects."))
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
        rows, notes, tabulate(rows, _shown(fit)), [Heading(f"ANOVA, type {'I' * kind}: {meaning[kind]}")]
    )


def _mean_square(row: Record) -> str:
    return numbers.number(ratio(row["sum_sq"], row["df"]))


_COLUMNS = {
    "": field("term", str),
    "Sum sq.": field("sum_sq", lambda value: numbers.number(value, 5)),
    "df": field("df", whole),
    "Mean sq.": _mean_square,
    "Error df": field("df_residual", numbers.degrees),
    **test_columns("F"),
    "Partial η²": field("partial_eta_squared", numbers.proportion),
}


def _shown(fit: Fit) -> dict[str, Callable[[Record], str]]:
    hidden = [] if fit.covariance.has_own_df else ["Error df"]
    hidden += [] if fit.method.has_sums_of_squares else ["Sum sq.", "Mean sq.", "Partial η²"]
    return {title: show for title, show in _COLUMNS.items() if title not in hidden}


def _columns(terms: Sequence[Term]) -> list[int]:
    return [j for term in terms for j in range(term.start, term.start + term.width)]


def f_test_along(fit: Estimates, directions: Floats, chi_square: float | None = None) -> Record:
    """Degrees of freedom, the sum of squares in working units, and the F test under the fit's standard
    errors."""
    effects = directions.T @ fit.solution.effects
    chi_square = fit.wald(effects, directions) if chi_square is None else chi_square
    return {
        "df": len(effects),
        "sum_sq": float(effects @ effects),
        **fit.f_test(chi_square, len(effects), directions),
    }


def _beyond(fit: Estimates, term: Term, others: Sequence[Term], as_difference: bool = False) -> Record:
    """The test of the directions that the term adds to those of the other terms."""
    wide, narrow = fit.testable(_columns([term, *others])), fit.testable(_columns(others))
    if not narrow.size:
        return f_test_along(fit, wide)
    added = wide @ np.linalg.svd(wide.T @ narrow)[0][:, narrow.shape[1] :]
    if not as_difference:
        return f_test_along(fit, added)
    whole, part = (fit.wald(directions.T @ fit.solution.effects, directions) for directions in (wide, narrow))
    return f_test_along(fit, added, whole - part)


def _type_one(fit: Estimates, term: Term) -> Record:
    if fit.solution.reduced is not None:  # its directions do not follow the columns' order
        return _beyond(fit, term, [other for other in fit.design.terms if other.start > term.start])
    before, count = fit.solution.kept[: term.start].sum(), fit.solution.kept[term.span].sum()
    return f_test_along(fit, np.eye(fit.rank, count, -before))


def term_test(fit: Estimates, term: Term) -> Record:
    """Its type II test. With a sandwich car::Anova takes a difference, which has no small-sample theory."""
    relatives = [other for other in fit.design.terms if term.nodes < other.nodes]
    return _beyond(fit, term, relatives, fit.covariance.is_sandwich and not fit.covariance.has_own_df)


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
