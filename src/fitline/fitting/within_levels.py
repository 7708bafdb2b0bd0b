"""Predictors that never change within the levels of a finer factor, such as sex beside each subject's
dummy."""

from dataclasses import replace

import numpy as np

from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.formula.design import Term
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import spell
from fitline.numerics.arrays import Mask
from fitline.results.notes import Note


def _constant_within(fit: Fit, factor: Term) -> Mask:
    """The columns of X that are a combination of the factor's dummies and the intercept, and not constant."""
    null = fit.solution.null * fit.basis.norms[:, None]
    null = null[:, null.any(axis=0)]
    null /= np.abs(null).max(axis=0)
    is_own = np.arange(fit.design.width) < fit.design.formula.intercept
    is_own[factor.span] = True
    found = np.zeros(fit.design.width, bool)
    if np.abs(null[factor.span]).max(initial=0.0) > 1e-7:
        # A column is, if some dependency has it alone among the columns outside the factor.
        left, sizes, _ = np.linalg.svd(null[~is_own], full_matrices=False)
        found[~is_own] = (left[:, sizes > 1e-7] ** 2).sum(axis=1) > 1 - 1e-7
    gram = fit.gram[:-1, :-1]
    spread = gram.diagonal() - fit.design.formula.intercept * gram[0] ** 2 / gram[0, 0]
    return np.asarray(found & (spread > 1e-12 * gram.diagonal()))


def _words(fit: Fit, name: str, factor: Term) -> str:
    no_test = "so beside those levels it has no test, and any value shown depends on the reference level"
    if fit.design.formula.absorbs:
        return f"Within the absorbed groups, {name} only follows the levels of {factor.label}, {no_test}."
    group = spell(factor_operand(factor.members[0].node))
    return (
        f"{name} never changes within a level of {factor.label}, {no_test}. "
        f"If the levels are a sample of subjects or sites, write (1 | {group}) in place of {factor.label}."
    )


def without_tests_between_levels(fit: Fit) -> Fit:
    """Such a coefficient compares whichever levels the coding left without a dummy, so it gets no test."""
    design = fit.design
    if fit.rank == design.width:
        return fit
    untested, notes = [], []
    for factor in (term for term in design.terms if term.is_factor):
        is_constant, levels = _constant_within(fit, factor), factor.width + factor.members[0].contrasts
        coarser = [term for term in design.terms if term.width < levels - 1 and is_constant[term.span].all()]
        if design.formula.absorbs:  # what they take up alone is aliased already
            coarser = [term for term in coarser if fit.solution.kept[term.span].any()]
        if coarser:
            untested += [j for term in coarser for j in range(term.start, term.start + term.width)]
            notes.append(Note("aliasing", _words(fit, listing(term.label for term in coarser), factor)))
    covariance = replace(fit.covariance, untested=tuple(sorted(set(untested))))
    return replace(fit, covariance=covariance, notes=(*notes, *fit.notes)) if notes else fit
