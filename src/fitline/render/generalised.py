"""A generalised model as it is printed: ratios first, and a sentence that a reader can repeat."""

import math
from collections.abc import Callable

from fitline.fitting.fit import Fit
from fitline.fitting.methods import Generalised
from fitline.formula.nodes import label, spell, unwrapped
from fitline.render.phrases import overall_test
from fitline.results import numbers
from fitline.results.blocks import (
    Record,
    Table,
    estimate_columns,
    field,
    ratio_columns,
    tabulate,
    test_columns,
)

_LINE = 80  # beyond it the estimates give way, since the ratios say the same


def headline(fit: Fit) -> str:
    method = fit.method
    assert fit.family is not None and isinstance(method, Generalised)
    design, name = fit.design, fit.family.title
    subject = (
        design.chance_of
        if fit.family.is_binomial
        else f"the mean of {label(unwrapped(design.formula.response))}"
    )
    if method.is_binary and fit.spec.weights is None and design.formula.trials is None:
        subject += f", which holds in {method.events:,.0f} rows"
    offsets = "".join(f", with the offset {spell(node)}" for node in design.formula.offsets)
    return f"{name[0].upper()}{name[1:]} of {subject}{offsets}"


def ratio_table(fit: Fit) -> Table:
    estimates = estimate_columns(fit.level)
    columns: dict[str, Callable[[Record], str]] = {"": field("term", str)}
    columns |= ratio_columns(fit.ratio_name, fit.level)
    columns[fit.ratio_name] = lambda row: numbers.ratio(row["ratio"], row["std_error"]) or "aliased"
    tests = test_columns(fit.covariance.t_name, fit.covariance.has_own_df)
    whole = tabulate(
        fit.coefficients, columns | {"Estimate": estimates["Estimate"], "SE": estimates["Std. error"]} | tests
    )
    width = sum(2 + max(map(len, column)) for column in zip(whole.header, *whole.rows, strict=True))
    return whole if width <= _LINE else tabulate(fit.coefficients, columns | tests)


def deviance_line(fit: Fit) -> str:
    assert fit.family is not None
    found = fit.statistics
    parts = [f"Deviance {numbers.number(found['deviance'])} on {fit.df_residual:,} df"]
    if fit.df_model and found["deviance_explained"] >= 0:
        parts[0] += f", {numbers.percent(found['deviance_explained'])} less than without predictors"
    if test := overall_test(fit):
        parts.append(test)
    if fit.family.estimates_dispersion:
        parts.append(f"dispersion = {numbers.number(found['dispersion'], 3) or 'undefined'}")
    if fit.family.theta < math.inf:
        parts.append(f"θ = {numbers.number(fit.family.theta, 3)}")
    return "; ".join(parts + ([f"AIC = {found['aic']:.1f}"] if math.isfinite(found["aic"]) else []))
