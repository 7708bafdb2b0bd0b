"""Phrases that the summary, the prose and the tables share."""

from fitline.errors import listing
from fitline.fitting.estimates import Estimates
from fitline.fitting.fit import Fit
from fitline.formula.design import Term
from fitline.formula.nodes import label
from fitline.inference.anova import term_test
from fitline.results import numbers


def groups_named(fit: Estimates) -> str:
    return listing(":".join(map(label, factor)) for factor in fit.design.formula.groups)


def curve_test(fit: Estimates, term: Term) -> str:
    test = term_test(fit, term)
    return numbers.f_phrase(
        test["statistic"], test["df"], test.get("df_residual", fit.covariance.df), test["p_value"]
    )


def group_counts(fit: Fit) -> str:
    """'11 levels of firm and 20 of year'"""
    counts = fit.statistics["groups"].items()
    return listing(f"{count:,}{'' if k else ' levels'} of {name}" for k, (name, count) in enumerate(counts))
