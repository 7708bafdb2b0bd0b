"""Do predictors overlap so much that their separate effects are lost?"""

import math
from itertools import combinations

import numpy as np

from fitline.diagnostics.finding import Finding
from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.formula.design import Term
from fitline.formula.nodes import columns_of, spell
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import f_upper
from fitline.numerics.solve import independent_factor, unit_diagonal
from fitline.results import numbers
from fitline.results.blocks import field, tabulate, whole
from fitline.results.notes import noted
from fitline.results.result import Listing

ALPHA = 0.002
_MOST_PAIRED = 8
HIGH_VIF, EXTREME_VIF = 10, 100
MOST_CHECKED_COLUMNS = 1000
TOO_WIDE = f"The checks are limited to models of {MOST_CHECKED_COLUMNS:,} columns."


def _centred_products(fit: Fit) -> Floats:
    gram = fit.gram[:-1, :-1]
    return gram - np.outer(gram[0], gram[0] / gram[0, 0]) if fit.design.formula.intercept else gram


def _inflation(root_rows: Floats, products: Floats) -> float:
    """Fox and Monette's (1992) generalised VIF: det(the term's block of G^-1) det(its block of G)."""
    lengths = np.abs(np.diagonal(np.linalg.qr(root_rows.T, mode="r")))
    with np.errstate(over="ignore", divide="ignore"):
        return float(np.exp(2 * np.log(lengths).sum() + np.linalg.slogdet(products)[1]))


def vif(fit: Fit) -> Listing:
    fit.require_least_squares("VIF")
    products, estimable = _centred_products(fit), fit.estimable(np.eye(fit.design.width))
    rows = []
    for term in fit.design.terms:
        value = (
            _inflation(fit.solution.root[term.span], products[term.span, term.span])
            if estimable[term.span].all()
            else math.inf
        )
        rows.append(
            {"term": term.label, "vif": value, "df": term.width, "error_factor": value ** (0.5 / term.width)}
        )
    notes = [
        "The error factor, VIF^(1/(2 df)), "
        "is how much wider the term's standard errors are than with no overlap."
    ]
    uses = [name for term in fit.design.terms for name in columns_of(*term.nodes)]
    if len(set(uses)) < len(uses):
        notes.append("A power or an interaction overlaps its own variables by design; that does no harm.")
    if not estimable[1:].all():
        notes.append("An infinite VIF marks a term involved in aliasing.")
    if not fit.design.formula.intercept:
        notes.append("Without an intercept the columns are not centred, which inflates the VIF.")
    columns = {
        "": field("term", str),
        "VIF": field("vif", numbers.statistic),
        "df": field("df", whole),
        "Error factor": field("error_factor", numbers.statistic),
    }
    return Listing(rows, noted("method", notes), tabulate(rows, columns))


def collinearity_finding(fit: Fit) -> Finding:
    """Among main effects only: a square or a product overlaps its own variable by design, and harmlessly."""
    design, kept = fit.design, fit.solution.kept
    main: dict[tuple[str, ...], Term] = {}
    for term in design.terms:
        if len(term.members) == 1:
            main.setdefault(tuple(columns_of(*term.nodes)), term)
    if lost := [term.label for term in design.terms if not kept[term.span].any()]:
        if design.formula.absorbs:
            seen = f"{listing(lost)} cannot be told apart from the absorbed effects and the terms before."
            group = ":".join(map(spell, design.formula.groups[0]))
            remedy = f"Drop it, or if the levels are a sample, use random effects such as (1 | {group})."
            return Finding("collinearity", "warn", f"{seen} {remedy}", blames=lost)
        seen = f"{listing(lost)} cannot be told apart from the terms before, so those absorb the effect."
        return Finding("collinearity", "warn", f"{seen} Drop one of them.", blames=lost)
    terms = [term for term in main.values() if kept[term.span].all()]
    if len(terms) < 2 or not design.formula.intercept:
        reason = (
            "Without an intercept, overlap among predictors is not judged."
            if len(terms) > 1
            else "There is no second predictor to overlap with."
        )
        return Finding("collinearity", "skipped" if len(terms) > 1 else "ok", reason)
    if design.width > MOST_CHECKED_COLUMNS:
        return Finding("collinearity", "skipped", TOO_WIDE)
    index = np.concatenate([np.arange(term.start, term.start + term.width) for term in terms])
    scaled = unit_diagonal(
        np.where(np.eye(len(index)), np.abs(own := _centred_products(fit)[np.ix_(index, index)]), own)
    )[0]
    independent, root = independent_factor(scaled, 1e-14)
    stop, most, high = 0, 1.0, {}
    for term in terms:
        span = slice(stop, stop := stop + term.width)
        value = (
            _inflation(root[span], scaled[span, span]) ** (1 / term.width)
            if independent[span].all()
            else 1e14
        )
        most = max(most, value)
        others, df = len(index) - term.width, fit.n - len(index)
        if value > HIGH_VIF and f_upper((value - 1) * df / others, others, df) < ALPHA / len(terms):
            high[term] = value
    if not high:
        seen = (
            "The predictors overlap enough to make standard errors up to "
            f"{numbers.number(math.sqrt(most), 2)} times as wide, so a large p-value need not mean a small "
            "effect."
        )
        return Finding(
            "collinearity",
            "ok",
            seen if most > HIGH_VIF / 2 else "The predictors do not overlap enough to blur their effects.",
        )
    worst, blamed = max(high.values()), [term.label for term in high]
    overlap = f"{listing(blamed, 4)} {'overlap' if len(high) > 1 else 'overlaps'} with other predictors"
    seen = (
        f"{overlap} (VIF up to {numbers.number(worst, 2)}), "
        f"which makes standard errors up to {numbers.number(math.sqrt(worst), 2)} times as wide."
    )
    blurred = [
        term.label
        for term in high
        if not any(row["p_value"] < 1 - fit.level for row in fit.coefficients[term.span])
    ]
    if not blurred and (worst <= EXTREME_VIF or fit.n > 100 * worst):
        return Finding(
            "collinearity", "ok", f"{seen} Each is significant even so.", size=worst, blames=blamed
        )
    effect = (
        f"{listing(blurred, 4)} may matter despite a large p-value"
        if blurred
        else "Their separate effects are unstable"
    )
    message = f"{seen} {effect}; predictions are not harmed. Drop or combine some."
    return Finding("collinearity", "warn", message, size=worst, blames=blamed)


def masked_pair(fit: Fit) -> str:
    """A remark on two predictors that each seem to have no effect, only because the other stands in."""
    terms = (term for term in fit.design.terms if term.width == len(term.nodes) == 1)
    nulls = [term.start for term in terms if fit.coefficients[term.start]["p_value"] > 1 - fit.level]
    for pair in map(list, combinations(nulls[:_MOST_PAIRED], 2)):
        (a, b), (s, t) = fit.uncentred[pair, :-1], fit.uncentred[pair, -1]
        first, second, both = fit.standard_errors(np.array([a, b, a + b]))
        r, s, t = (both**2 - first**2 - second**2) / (2 * first * second), s / first, t / second
        if (
            0.7 < abs(r) < 1
            and f_upper((s * s - 2 * r * s * t + t * t) / (1 - r * r) / 2, 2, fit.covariance.df) < 0.01
        ):
            names = listing(fit.design.names[j] for j in pair)
            return f"{names} overlap: neither is significant beside the other, but together they clearly are."
    return ""
