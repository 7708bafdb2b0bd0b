"""Do a predictor's numbers stand for categories or for subjects, so that its slope means nothing?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitline.diagnostics.evidence import Covariate, Evidence, Refit
from fitline.diagnostics.finding import Finding
from fitline.diagnostics.structure import Levels, repeating
from fitline.errors import listing
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import Name, Node, spell
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import f_upper
from fitline.numerics.projection import PerGroup, Projection
from fitline.results.notes import Note

ALPHA, ALPHA_OF_FEW = 0.002, 0.1
MOST_CODES, FEW_CODES, LEAST_SHARE = 9, 4, 0.3


@dataclass(frozen=True)
class Coded:
    node: Node
    is_identifier: bool
    count: int


def misfit(refit: Refit, levels: Levels) -> tuple[float, float]:
    """The p-value of a mean for each level, beyond the refit; and the share of the variance that they
    take."""
    weights = refit.precision * refit.kept
    free = Projection(refit.x, weights, PerGroup(levels.codes, np.ones((1, len(weights)))))
    rss = float(weights @ free.residuals(refit.evidence.response) ** 2)
    if (
        (df := refit.df - free.df) < 1 or free.df < 3 or not rss > 1e-12 * refit.rss
    ):  # else each level is one row, and its copies
        return 1.0, 0.0
    f = max(refit.rss - rss, 0.0) / df / (rss / free.df)
    return f_upper(f, df, free.df), 1 - rss / free.df / (refit.rss / refit.df)


def smooth_in(refit: Refit, levels: Levels) -> Refit:
    """With a line in the levels' ranks, or a cubic if they are enough."""
    ranks = levels.codes / (levels.count - 1) * 2 - 1
    return refit.adding(ranks[:, None] ** np.arange(1, 4 if levels.count > 6 else 2))


def _has_a_dip(levels: Levels) -> bool:
    """Amounts and ratings have one peak, where categories come in any order."""
    sizes = levels.sizes
    lower_peak = np.minimum(np.maximum.accumulate(sizes), np.maximum.accumulate(sizes[::-1])[::-1])
    return bool((lower_peak - sizes > 3.5 * np.sqrt(lower_peak + sizes)).any())


def _judged(refit: Refit, covariate: Covariate, levels: Levels) -> Coded | None:
    is_numbered = covariate.raw.min() == 1 and covariate.raw.max() == levels.count
    is_in_turn = is_numbered and levels.is_filed_together
    is_coarse = any(
        own.levels.fixes(covariate.raw) for own in refit.evidence.likely_groups
    )  # a subject's age
    raw = np.bincount(levels.codes, refit.evidence.sample.y) / levels.sizes
    is_steady = len(set(np.sign(np.diff(raw)))) == 1
    is_setting = is_steady and not is_numbered  # such as ages or doses
    order = abs(np.corrcoef(np.argsort(np.argsort(raw)), np.arange(levels.count))[0, 1])
    is_amount = (
        order > 0.5 or levels.sizes.max() == 2
    ) and 20 < 20 * covariate.raw.min() < covariate.raw.max()  # such as each town's size
    if (
        levels.count >= 5
        and (levels.is_balanced or is_in_turn)
        and not (is_coarse or is_setting or is_amount)
    ):
        p, share = misfit(smooth_in(refit, levels), levels)
        if p < ALPHA and share >= LEAST_SHARE:
            return Coded(covariate.node, True, levels.count)
    if levels.count > MOST_CODES:
        return None
    found = Coded(covariate.node, False, levels.count)
    if _has_names(refit.evidence.sample, levels):
        return found
    if not is_numbered or levels.sizes.min() == 1:  # a level of one row would only hide that row
        return None
    if levels.count > 3 and (np.diff(levels.sizes) < 0).all() and is_steady:
        return None  # a count of things, with a steady effect
    if levels.count > FEW_CODES and order > 0.8 and not (levels.is_balanced or _has_a_dip(levels)):
        return None  # or with one usual number, as rooms have
    is_few, is_likely = levels.count <= FEW_CODES, levels.count <= FEW_CODES and not levels.is_balanced
    means = np.bincount(levels.codes, refit.residuals) / levels.sizes
    is_ragged = is_few or np.count_nonzero(np.diff(np.sign(np.diff(means)))) > 1
    alpha = ALPHA_OF_FEW if is_likely else ALPHA
    return (
        found
        if (is_ragged and misfit(refit, levels)[0] < alpha) or (is_likely and _has_a_dip(levels))
        else None
    )


def _has_names(sample: Sample, levels: Levels) -> bool:
    """Another column spells them in words."""
    texts = (repeating(name, sample) for name, variable in sample.unused.items() if variable.kind == "text")
    for other in filter(None, texts):
        if levels.fixes(other.codes * 1.0) and other.count > levels.count / 2:
            column = sample.selection.columns[other.name]
            if not pl.Series(column).str.contains(r"\d").any():
                return True
    return False


def _is_in_blocks(values: Floats) -> bool:
    """One batch after another, all of one size."""
    sizes = np.unique(values, return_counts=True)[1] if (np.diff(values) >= 0).all() else np.zeros(1)
    return bool(sizes.min() == sizes.max() > 2)


def doubtful_codes(evidence: Evidence, found: Sequence[Node]) -> Iterator[Note]:
    """No test can tell codes from steps whose means happen to lie on a line."""
    numbered = [
        (node, count)
        for node, raw in ((covariate.node, covariate.raw) for covariate in evidence.covariates)
        if isinstance(node, Name)
        and node not in found
        and raw.min() == 1
        and 2 < (count := raw.max()) <= (MOST_CODES if _is_in_blocks(raw) else FEW_CODES)
        if evidence.sample.n > 2 * count
        and not (raw % 1).any()
        and not evidence.sample.variables[node.name].declared
    ]
    for node, count in numbered[:2]:
        seen = f"{spell(node)} takes only the values 1 to {count:g}, and is fitted as a slope"
        yield Note("coding", f"{seen}. If they are categories, write factor({spell(node)}).")


def find_codes(refit: Refit) -> Iterator[Coded]:
    evidence = refit.evidence
    for covariate in () if refit.exhausted or evidence.per_group else evidence.covariates:
        node = covariate.node
        if isinstance(node, Name) and not node.computed and not evidence.sample.variables[node.name].declared:
            levels = repeating(node.name, evidence.sample)
            if levels and evidence.sample.variables[node.name].kind == "number":
                yield from filter(None, [_judged(refit, covariate, levels)])


def coding_finding(codes: list[Coded]) -> Finding:
    if not codes:
        return Finding("coding", "ok", "No predictor's numbers look like codes for categories or subjects.")
    first, names = codes[0], [spell(coded.node) for coded in codes]
    what = f"{first.count:,} groups" if first.is_identifier else f"{first.count} categories"
    message = (
        f"The numbers in {names[0]} look like codes for {what}. If so, its slope means nothing: "
        f"write factor({names[0]})."
    )
    found = Finding("coding", "warn", message, blames=names)
    return replace(found, message=f"{message} So too for {listing(names[1:], 4)}.") if names[1:] else found
