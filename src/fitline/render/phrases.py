"""Phrases that the summary, the paragraphs and the tables share."""

import math

from fitline.errors import listing
from fitline.fitting.estimates import Estimates
from fitline.fitting.fit import Fit
from fitline.formula.design import Term
from fitline.formula.nodes import label
from fitline.formula.titles import column_titles
from fitline.inference.anova import term_test
from fitline.results import numbers


def groups_named(fit: Estimates) -> str:
    return listing(":".join(map(label, factor)) for factor in fit.design.formula.groups)


def curve_test(fit: Estimates, term: Term) -> str:
    test = term_test(fit, term)
    return numbers.f_phrase(
        test["statistic"], test["df"], test.get("df_residual", fit.covariance.df), test["p_value"]
    )


def overall_test(fit: Fit) -> str:
    """Empty where it is undefined."""
    found, name = fit.statistics, "overall" if fit.family else "f"
    if not fit.df_model or math.isnan(found[f"{name}_statistic"]):
        return ""
    below = found.get(f"{name}_df_residual", fit.covariance.df)
    return numbers.f_phrase(found[f"{name}_statistic"], fit.df_model, below, found[f"{name}_p_value"])


def group_counts(fit: Fit, is_labelled: bool = False) -> str:
    """'11 levels of firm and 20 of year'"""
    titles = column_titles(fit.design) if is_labelled else {}
    counts = fit.statistics["groups"].items()
    return listing(
        f"{count:,}{'' if k else ' levels'} of {titles.get(name, name)}"
        for k, (name, count) in enumerate(counts)
    )
