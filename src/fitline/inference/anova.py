"""ANOVA by term, from the stored moments. A hypothesis is a set of directions among the fit's effects."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np

from fitline.data.source import Source
from fitline.errors import FitlineError, check_choice, listing
from fitline.fitting.estimates import Estimates
from fitline.fitting.fit import Fit
from fitline.formula.design import Member, Term
from fitline.formula.nodes import label
from fitline.formula.titles import every_title
from fitline.inference.deviance import RatioTests
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import ratio
from fitline.results import numbers
from fitline.results.blocks import Heading, Record, field, tabulate, test_columns, whole
from fitline.results.notes import Hinted, Note, noted
from fitline.results.result import Listing

_MEANINGS = {
    1: "each term after those before it",
    2: "each term after all that do not contain it",
    3: "each term after all others",
}


def anova(fit: Fit, kind: int | str, source: Source | None = None) -> Listing:
    """With its `source`, a generalised model of classical errors gets likelihood-ratio tests."""
    check_choice("type", kind, (1, 2, 3, "I", "II", "III"))
    kind = len(kind) if isinstance(kind, str) else kind
    fit.require_least_squares("ANOVA")
    by_ratio = RatioTests(fit, source) if source and fit.family and not fit.covariance.is_sandwich else None
    rows = [_row(fit, term, _test(fit, term, kind, by_ratio)) for term in fit.design.terms]
    notes = [*_undefined(fit, rows), *noted("method", _remarks(fit, kind, by_ratio is not None))]
    notes += fit.covariance.notes(
        "Wald tests, with errors that are {}."
        if fit.family
        else "F and p are Wald tests with errors that are {}; the sums of squares are the ordinary ones."
    )
    if fit.method.has_sums_of_squares:
        undefined = dict.fromkeys(("statistic", "p_value", "partial_eta_squared"))
        sums = {"df": fit.df_residual, "sum_sq": fit.statistics["ss_residual"]}
        rows.append({"term": "Residuals", **sums, **undefined})
    heading = Heading(f"ANOVA, type {'I' * kind}: {_MEANINGS[kind]}")
    return Listing(rows, notes, tabulate(rows, _shown(fit)), [heading], every_title(fit.design))


def _relatives(fit: Estimates, term: Term) -> list[Term]:
    return [other for other in fit.design.terms if term.nodes < other.nodes]


def _test(fit: Fit, term: Term, kind: int, by_ratio: RatioTests | None) -> Record:
    if kind == 1:
        later = [other for other in fit.design.terms if other.start > term.start]
        return by_ratio(*_added(fit, term, later)) if by_ratio else _type_one(fit, term, later)
    if kind == 3 and (_relatives(fit, term) or _has_a_column_per_level(fit, term)):
        directions = _type_three(fit, term)
        return by_ratio(directions, directions[:, :0]) if by_ratio else f_test_along(fit, directions)
    return by_ratio(*_added(fit, term, _relatives(fit, term))) if by_ratio else term_test(fit, term)


def _row(fit: Fit, term: Term, test: Record) -> Record:
    squares = test["sum_sq"] if fit.method.has_sums_of_squares else math.nan
    eta = ratio(squares, squares + fit.solution.rss) if test["df"] else math.nan
    row = {
        "term": term.label,
        **test,
        "sum_sq": squares * fit.y_unit * fit.y_unit,
        "partial_eta_squared": eta,
    }
    return row | dict.fromkeys(
        ("statistic", "p_value", "partial_eta_squared") * fit.constant_response, math.nan
    )


def _undefined(fit: Fit, rows: Sequence[Record]) -> Iterator[Note]:
    for row in rows:
        if not row["df"]:
            yield Note("undefined", f"{row['term']} adds nothing to the other terms, so it has no test.")
        elif math.isnan(row["statistic"]) and fit.covariance.is_sandwich and not fit.perfect:
            yield Note("undefined", f"These standard errors cannot support a test of {row['term']}.")
        elif math.isnan(row["statistic"]) and fit.family and not fit.perfect:
            yield Note("undefined", f"The fit without {row['term']} did not converge, so it has no test.")


def _remarks(fit: Fit, kind: int, is_by_ratio: bool) -> Iterator[str]:
    if is_by_ratio:
        scaled = ", as F since the dispersion is estimated" if fit.covariance.f_name == "F" else ""
        yield f"Tests of the {'penalised ' if fit.is_penalised else ''}likelihood ratio{scaled}."
    elif fit.family and not fit.covariance.is_sandwich:
        yield "Wald tests, since a saved model has no rows to refit for the likelihood ratio."
    elif fit.design.formula.random:
        yield "Wald tests on Satterthwaite's degrees of freedom. A mixed model has no sums of squares."
    if fit.design.formula.absorbs:
        yield "Every term is tested after the absorbed effects."
    terms = fit.design.terms if kind == 3 else []
    others = (node for term in terms for other in _relatives(fit, term) for node in other.nodes - term.nodes)
    if held := sorted({label(node) for node in others if node not in fit.design.levels}):
        at_zero = f"Terms that interact with {listing(held)} are tested with it held at 0."
        yield Hinted(at_zero, "Use center() to test at the mean.")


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
    names = {"F": fit.covariance.f_name}
    return {names.get(title, title): show for title, show in _COLUMNS.items() if title not in hidden}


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


def _added(fit: Estimates, term: Term, others: Sequence[Term]) -> tuple[Floats, Floats]:
    """The directions that the term adds to those of the other terms, and theirs."""
    wide, narrow = fit.testable(_columns([term, *others])), fit.testable(_columns(others))
    return wide @ np.linalg.svd(wide.T @ narrow)[0][:, narrow.shape[1] :] if narrow.size else wide, narrow


def _type_one(fit: Estimates, term: Term, later: Sequence[Term]) -> Record:
    if fit.solution.reduced is not None:  # its directions do not follow the columns' order
        return f_test_along(fit, _added(fit, term, later)[0])
    before, count = fit.solution.kept[: term.start].sum(), fit.solution.kept[term.span].sum()
    return f_test_along(fit, np.eye(fit.rank, count, -before))


def term_test(fit: Estimates, term: Term) -> Record:
    """Its type II test. With a sandwich car::Anova takes a difference, which has no small-sample theory."""
    added, narrow = _added(fit, term, _relatives(fit, term))
    if not narrow.size or not fit.covariance.is_sandwich or fit.covariance.has_own_df:
        return f_test_along(fit, added)
    whole, part = (
        fit.wald(own.T @ fit.solution.effects, own) for own in (np.hstack([added, narrow]), narrow)
    )
    return f_test_along(fit, added, whole - part)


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
