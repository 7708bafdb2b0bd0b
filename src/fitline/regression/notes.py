"""What a reader of a fit must be told: rows left out, reference levels, aliasing and the like."""

from collections.abc import Iterator

import numpy as np

from fitline.errors import counted, listing, quoted
from fitline.formula.nodes import Name, label
from fitline.regression.fit import Fit

_NAMED_ALIASES = 8


def dropped_note(fit: Fit) -> str | None:
    tally = fit.tally
    by_count = sorted(tally.gaps.items(), key=lambda gap: -gap[1])
    causes = [f"{name} is missing in {count:,}" for name, count in by_count]
    causes += [f"the weight is 0 in {tally.zero_weights:,}"] * bool(tally.zero_weights)
    return f"Dropped {counted(tally.rows - fit.n, 'row')}: {listing(causes, 20)}." if causes else None


def reference_levels(fit: Fit) -> dict[str, str]:
    members = (member for term in fit.design.terms for member in term.factors if member.contrasts)
    return {label(member.node): member.levels.labels[0] for member in members if member.levels}


def fit_notes(fit: Fit) -> Iterator[str]:
    design, spec, tally = fit.design, fit.spec, fit.tally
    if dropped := dropped_note(fit):
        yield dropped
    if tally.filled:
        cells = (f"{count:,} in {name} with {_fill(fit, name)}" for name, count in tally.filled.items())
        yield (
            f"Filled {counted(sum(tally.filled.values()), 'missing cell')} by {spec.missing} substitution: "
            f"{listing(cells)}. The standard errors do not allow for this."
        )
    if design.levels and (references := reference_levels(fit)):
        pairs = "; ".join(f"{name} = {level}" for name, level in references.items())
        yield f"Reference level{'s' * (len(references) > 1)}: {pairs}."
    if fit.rank < design.width:
        yield from _alias_notes(fit)
    if spec.weights is not None:
        yield f"Weighted by {spec.weights}, taken as precisions (not as frequencies or survey weights)."
    if spec.se != "classical":
        yield f"Standard errors and tests: {fit.describe_errors()}."
    elif spec.cluster is not None:
        yield (
            f"The standard errors are classical, as asked; {spec.cluster} is used only to check independence."
        )
    if not design.formula.intercept and not fit.is_robust:
        yield "Without an intercept R² is uncentred, and not comparable with the usual R²."
    response = design.formula.response
    if isinstance(response, Name) and design.variables[response.name].scale == "ordinal":
        yield f"{response.name} is ordinal; as the response, its codes are taken as equally spaced."
    yield from scale_notes(fit)
    if not fit.df_residual:
        yield "There are as many coefficients as rows, so errors and tests are undefined."
    elif fit.constant_response:
        yield "The response is constant, so R² and F are undefined."
    elif fit.perfect:
        yield "The fit is perfect, to within rounding, so standard errors and tests mean nothing."
    elif (
        fit.errors.meat is not None
        and np.isnan([row["std_error"] for row in fit.coefficients])[fit.solution.kept].any()
    ):
        yield "Some standard errors are undefined: the residuals hold no information on those terms."
    if fit.errors.clusters and fit.df_model >= fit.errors.clusters:
        yield "The overall F is undefined: it needs more clusters than coefficients."


def scale_notes(fit: Fit) -> Iterator[str]:
    design, response = fit.design, fit.design.formula.response
    if fit.branches is None:
        yield f"{label(response)} cannot be undone for these values, so predictions stay on its scale."
    elif design.link.curved:
        yield (
            f"Predictions of {label(design.link.base)} are medians; "
            "a smearing estimate of the mean is beside them."
        )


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
        if not sizes[j]:
            cause = "no rows have this combination" if design.indicators[j] else "it is 0 in every row used"
        elif others == design.names[:1] and design.formula.intercept:
            cause = "it is constant, like the intercept"
        else:
            cause = f"it is a linear combination of {listing(others)}"
        yield f"{design.names[j]} is aliased and has no estimate: {cause}."
    if len(aliased) > _NAMED_ALIASES:
        yield f"Also aliased: {listing(design.names[j] for j in aliased[_NAMED_ALIASES:])}."
