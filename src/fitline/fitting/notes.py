"""What a reader of a fit must be told: rows left out, reference levels, aliasing and the like."""

import math
from collections.abc import Iterator

import numpy as np

from fitline.errors import counted, listing, quoted
from fitline.fitting.fit import Fit
from fitline.fitting.least_squares import large_factor
from fitline.fitting.methods import Absorbing, Generalised, Mixed
from fitline.formula.nodes import Name, label
from fitline.results.notes import Hinted, Note, noted

_EXTREME_LOG_RATIO = 20.0
_NAMED_ALIASES, _FEW_GROUPS = 8, 5
_PLURAL = {"is": "are", "was": "were"}


def dropped_rows(fit: Fit, verb: str = "is") -> str | None:
    """'3 rows: x is missing in 2 and ...'"""
    tally = fit.tally
    by_count = sorted(tally.gaps.items(), key=lambda gap: -gap[1])
    causes = [f"{name} {verb} missing in {count:,}" for name, count in by_count]
    if tally.zero_weights:
        causes.append(f"the weight {verb} 0 in {tally.zero_weights:,}")
    if isinstance(fit.method, Absorbing) and (alone := fit.method.singletons):
        causes.append(f"{alone:,} {verb if alone == 1 else _PLURAL[verb]} alone in an absorbed group")
    return f"{counted(tally.rows - fit.n, 'row')}: {listing(causes, 20)}" if causes else None


def dropped_notes(fit: Fit) -> list[Note]:
    return [Note("rows", f"Dropped {rows}.")] if (rows := dropped_rows(fit)) else []


def fit_notes(fit: Fit) -> Iterator[Note]:
    design, spec, tally = fit.design, fit.spec, fit.tally
    has_sandwich = spec.se != "classical"
    yield from dropped_notes(fit)
    if tally.filled and not fit.pooling:
        cells = listing(
            f"{count:,} in {name} with {_fill(fit, name)}" for name, count in tally.filled.items()
        )
        filled = (
            f"Filled {counted(sum(tally.filled.values()), 'missing cell')} by {spec.missing} substitution"
        )
        harm = "That biases the estimates, and the standard errors are too small, since guesses count as data"
        yield Note("rows", Hinted(f"{filled}: {cells}. {harm}.", 'missing="impute" avoids both.'))
    if design.levels and (references := design.reference_levels()):
        pairs = "; ".join(f"{name} = {level}" for name, level in references.items())
        yield Note("coding", f"Reference {'levels' if len(references) > 1 else 'level'}: {pairs}.")
    if fit.rank < design.width:
        yield from noted("aliasing", _alias_notes(fit))
    if spec.weights is not None:
        yield Note(
            "method",
            f"Weighted by {spec.weights}, taken as numbers of trials."
            if fit.family and fit.family.name == "binomial" and not has_sandwich
            else f"Weighted by {spec.weights}, taken as precisions (not as frequencies or survey weights).",
        )
    if has_sandwich or fit.pooling:
        yield from fit.covariance.notes("Standard errors and tests: {}.")
    elif spec.cluster is not None:
        only = f"{listing(spec.clusters)} is used only to check independence"
        yield Note("errors", f"The standard errors are classical, as asked; {only}.")
    if not design.formula.intercept and fit.method.has_sums_of_squares:
        yield Note("method", "Without an intercept R² is uncentred, and not comparable with the usual R².")
    response = design.formula.response
    if (
        not design.outcomes
        and isinstance(response, Name)
        and design.variables[response.name].scale == "ordinal"
    ):
        yield Note(
            "coding", f"{response.name} is ordinal; as the response, its codes are taken as equally spaced."
        )
    if factor := large_factor(design):
        absorbed = design.formula.absorbing(factor.members[0].node)
        yield Note(
            "method",
            Hinted("", f"For the same slopes without a row for each level of {factor.label}: {absorbed}"),
        )
    if design.formula.groups and fit.has_lagged_response:
        yield Note(
            "caution",
            "Beside the effects of units, a lagged response biases the coefficients unless the periods "
            "are many (Nickell's bias).",
        )
    if isinstance(fit.method, Generalised):
        yield from _family_notes(fit, fit.method)
    if isinstance(fit.method, Mixed):
        yield from noted("caution", _random_notes(fit, fit.method))
    yield from noted("scale", scale_notes(fit))
    yield from noted("undefined", _undefined(fit))


def _undefined(fit: Fit) -> Iterator[str]:
    if not fit.df_residual and fit.covariance.df != math.inf:
        yield "There are as many coefficients as rows, so errors and tests are undefined."
    elif fit.constant_response:
        where = " within the groups" if fit.groups else ""
        yield f"The response is constant{where}, so R² and F are undefined."
    elif fit.perfect:
        yield "The fit is perfect, to within rounding, so standard errors and tests mean nothing."
    elif fit.covariance.is_sandwich:
        yield from _without_errors(fit)


def _without_errors(fit: Fit) -> Iterator[str]:
    is_lost = np.isnan([row["std_error"] for row in fit.coefficients]) & fit.solution.kept
    is_lost[: fit.design.formula.absorbs] = False
    if names := listing((fit.design.names[j] for j in np.flatnonzero(is_lost)), 4):
        cause = "the residuals hold no information on that"
        if fit.spec.clusters:
            cause = (
                "one cluster alone determines that, and nothing shows how much such clusters differ by chance"
            )
        yield f"There is no standard error for {names}: {cause}."
    elif (
        fit.df_model
        and math.isnan(fit.statistics["overall_statistic" if fit.family else "f_statistic"])
        and not fit.method.resists_outliers
    ):
        yield "The overall test is undefined: these errors cannot support so many coefficients at once."


def _family_notes(fit: Fit, method: Generalised) -> Iterator[Note]:
    family = fit.family
    assert family is not None
    if method.separation:
        what = "separated" if family.is_binomial else "separated by zeros"
        yield Note(
            "caution",
            f"The response is {what}: {method.separation}. Maximum likelihood then has no finite estimate, "
            "so these are Firth's penalised ones. They show the direction of that effect, "
            "but hardly its size.",
        )
    elif fit.spec.method == "firth":
        yield Note("method", "Estimated with Firth's penalty, which lessens the bias of small samples.")
    if family.is_count and method.was_chosen:
        why = (
            "vary so much that Poisson fits worse, by AIC"
            if family.theta < math.inf
            else "are not overdispersed, so Poisson suffices"
        )
        yield Note("method", f"The family was chosen from the response: the counts {why}.")
    elif family.name == "negative_binomial" and family.theta == math.inf:
        yield Note(
            "method", "The counts are not overdispersed, so θ is infinite and this is the Poisson fit."
        )
    if fit.covariance.limits is not None:
        yield Note("errors", "The intervals come from the profile likelihood, and the tests are Wald's.")
        is_lost = np.isnan(fit.covariance.limits).any(axis=1) & fit.solution.kept
        if names := listing(fit.design.names[j] for j in np.flatnonzero(is_lost)):
            yield Note("errors", f"For {names} the profile does not reach a limit, so Wald's stands in.")
    is_extreme = np.abs(fit.solution.beta) > _EXTREME_LOG_RATIO * fit.design.unit[:-1]
    is_extreme[: fit.design.formula.intercept] = False
    if fit.ratio_name and not method.separation and is_extreme.any():
        names = listing((fit.design.names[j] for j in np.flatnonzero(is_extreme)), 4)
        unit = "If one unit is more than its values differ by, rescale it, as in I(100 * x)"
        yield Note("scale", f"The ratio for {names} is extreme. {unit}.")


def _random_notes(fit: Fit, method: Mixed) -> Iterator[str]:
    *rows, _ = fit.statistics["random"]
    [(group, count)] = fit.statistics["groups"].items()
    if flat := [row["term"] for row in rows if row["sd"] == 0]:
        what = "" if len(flat) == len(rows) else f" in {listing(flat)}"
        yield (
            f"The levels of {group} differ{what} no more than chance would make them, so that variance is "
            "estimated at zero. This is an answer, and no failure of the fit."
        )
    elif method.is_singular:
        yield (
            "The random effects are perfectly correlated (a singular fit): the data cannot tell them apart. "
            "The coefficients stand. To simplify, write || for |, or let fewer terms vary."
        )
    if count < _FEW_GROUPS:
        yield f"With only {count} levels of {group}, their variance is poorly known. Consider a factor."


def scale_notes(fit: Fit) -> Iterator[str]:
    if fit.branches is None:
        response = label(fit.design.formula.response)
        yield f"{response} cannot be undone for these values, so predictions stay on its scale."
    elif fit.design.transform.curved:
        base = label(fit.design.transform.base)
        yield f"Predictions of {base} are medians; a smearing estimate of the mean is beside them."


def _fill(fit: Fit, name: str) -> str:
    value, variable = fit.design.rule.fills[name], fit.design.variables[name]
    return quoted(value) if isinstance(value, str) else variable.spelt(value)


def _alias_notes(fit: Fit) -> Iterator[str]:
    design, gram = fit.design, fit.gram[:-1, :-1]
    centre = design.centre[:-1]
    sizes = np.sqrt(gram.diagonal() + centre**2 * gram[0, 0])
    aliased = np.flatnonzero(~fit.solution.kept)
    for j, null in list(zip(aliased, fit.solution.null.T, strict=True))[:_NAMED_ALIASES]:
        weights = null * fit.basis.norms
        weights[0] = (null[0] - null @ centre) * sizes[0]
        floor = max(1e-7, 100 * design.rounding.max()) * np.abs(weights).max()
        others = [design.names[k] for k in np.flatnonzero(np.abs(weights) > floor) if k != j]
        if design.formula.absorbs and (sizes[j] or not design.indicators[j]):
            others = [name for name in others if name != design.names[0]]
            cause = f"the absorbed effects{f', with {listing(others)},' if others else ''} explain it wholly"
        elif not sizes[j]:
            cause = "no rows have this combination" if design.indicators[j] else "it is 0 in every row used"
        elif others == design.names[:1] and design.formula.intercept:
            cause = "it is constant, like the intercept"
        else:
            cause = f"it is a linear combination of {listing(others)}"
        yield f"{design.names[j]} is aliased and has no estimate: {cause}."
    if len(aliased) > _NAMED_ALIASES:
        yield f"Also aliased: {listing(design.names[j] for j in aliased[_NAMED_ALIASES:])}."
