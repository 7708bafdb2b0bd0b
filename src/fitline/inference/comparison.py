"""Comparing fits of the same rows, without going back to the data."""

import math
from collections.abc import Callable, Sequence

from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.fit import Fit
from fitline.formula.nodes import label
from fitline.inference.anova import f_test_along
from fitline.inference.likelihood_ratio import full_likelihood, likelihood_ratio_step
from fitline.inference.nesting import absorbed, column_keys, is_nested
from fitline.numerics.distributions import ratio
from fitline.results import numbers
from fitline.results.blocks import Items, Record, field, tabulate, test_columns, whole
from fitline.results.notes import Hinted, noted
from fitline.results.result import Listing

WALD = "Each is a Wald test with errors that are {}."


def comparable_aic(fit: Fit) -> tuple[float, float]:
    """AIC and BIC for the response on its own scale, by adding the transformation's Jacobian."""
    jacobian = fit.tally.log_jacobian if fit.branches is not None else math.nan
    value, parameters = full_likelihood(fit)
    deviance = -2 * value - 2 * jacobian
    return deviance + 2 * parameters, deviance + math.log(fit.n) * parameters


def check_same_rows(a: Fit, b: Fit) -> None:
    s, t = a.tally, b.tally
    names = f"{quoted(a.spec.formula)} and {quoted(b.spec.formula)}"
    bases = label(a.design.transform.base), label(b.design.transform.base)
    if s.n == t.n and not math.isclose(s.log_weights, t.log_weights, rel_tol=1e-10, abs_tol=1e-9):
        raise FitlineError(f"{names} have different weights, so they cannot be compared.")
    if s.n == t.n and s.fingerprint != t.fingerprint and bases[0].lower() != bases[1].lower():
        raise FitlineError(f"{names} explain different responses, so they cannot be compared.")
    predictors = set(a.design.formula.needed_columns) & set(b.design.formula.needed_columns) - {
        *s.filled,
        *t.filled,
    }
    shared = [name for name in s.columns if name in predictors]
    same_values = all(
        abs(s.mean(name) - t.mean(name)) <= 1e-10 * max(map(abs, s.span(name))) for name in shared
    )
    # With a coarse response, two sets of rows can hold the same values; their places then tell them apart.
    other_places = s.rows == t.rows and s.gaps != t.gaps and s.dropped_rows != t.dropped_rows
    if s.n != t.n or s.fingerprint != t.fingerprint or not same_values or other_places:
        is_computed = a.derivation.definitions or b.derivation.definitions
        raise FitlineError(
            f"{names} were fitted to different rows ({s.n:,} and {t.n:,} of them)"
            f"{' or weights' if a.spec.weights else ''}"
            f"{', or to columns defined differently' if is_computed else ''}, "
            "so they cannot be compared. "
            "Drop the incomplete rows first, or use blocks(), which keeps every step on the same rows."
        )


def _needs_wald(fits: Sequence[Fit]) -> bool:
    """Firth's penalty differs from model to model, so that their likelihoods do not compare."""
    return any(fit.covariance.is_sandwich or fit.is_penalised for fit in fits)


def _kinds(fits: Sequence[Fit]) -> set[str]:
    kinds = {
        "amounts"
        if not fit.family or fit.family.name == "gamma"
        else "counts"
        if fit.family.is_count
        else "chances"
        for fit in fits
    }
    if fits[0].spec.weights is not None and len({fit.family is None for fit in fits}) > 1:
        kinds = {"weighted least squares", "a weighted family"}  # whose likelihood takes weights as counts
    return kinds


def _have_the_same_errors(fits: Sequence[Fit]) -> bool:
    return len({(fit.spec.se, fit.spec.clusters, fit.spec.lags) for fit in fits}) == 1


def has_one_likelihood(fits: Sequence[Fit]) -> bool:
    is_robust = any(fit.method.resists_outliers for fit in fits)
    return not is_robust and len(_kinds(fits)) == 1 and _have_the_same_errors(fits)


def named_models(fits: Sequence[Fit]) -> Items:
    families = (f" ({fit.family.name}, {fit.family.link})" if fit.family else "" for fit in fits)
    return Items(
        [(str(k), fit.spec.formula + own) for k, (fit, own) in enumerate(zip(fits, families, strict=True), 1)]
    )


def any_step(fits: Sequence[Fit], k: int, largest: Fit | None, notes: list[str], number: int) -> Record:
    """From the model before the kth."""
    pair = fits[k - 1 : k + 1]
    is_mixed = any(fit.design.formula.random for fit in fits)
    has_theta = any(
        fit.family and fit.family.name == "negative_binomial" for fit in pair
    ) and not _needs_wald(pair)
    return (
        likelihood_ratio_step(pair, is_nested, notes, number)
        if is_mixed or has_theta
        else _step(pair[0], pair[1], largest, notes, number)
    )


def _own_figures(fits: Sequence[Fit], fit: Fit) -> Record:
    if any(other.design.formula.random for other in fits):
        return dict(zip(("log_likelihood", "parameters"), full_likelihood(fit), strict=True))
    keys = (
        ("deviance", "log_likelihood")
        if any(other.family for other in fits)
        else ("ss_residual", "r_squared")
    )
    return {key: fit.statistics.get(key) for key in ("df_residual", *keys)}


def deviance_columns(fit: Fit) -> dict[str, Callable[[Record], str]]:
    columns = {
        "Res. df": field("df_residual", whole),
        "Deviance": field("deviance"),
        "df": field("df", whole),
    }
    return columns | test_columns(fit.covariance.f_name)


def _step(before: Fit, after: Fit, largest: Fit | None, notes: list[str], number: int) -> Record:
    """The F test between neighbours; as in R, the error term is that of the largest model that holds both."""
    small, large = sorted((before, after), key=lambda fit: fit.parameters)
    df, pair = large.parameters - small.parameters, f"Models {number - 1} and {number}"
    same_scale = small.design.transform.steps == large.design.transform.steps
    a, b = small.design.formula, large.design.formula
    same_total = same_scale and (a.intercept, a.offsets) == (b.intercept, b.offsets)
    step: Record = (
        {"r_squared_change": after.statistics["r_squared"] - before.statistics["r_squared"]}
        if same_total and not small.family
        else {}
    )
    if small.family and large.family and small.family.link != large.family.link:
        notes.append(f"{pair} differ in their link, so they get no test. Compare their AIC.")
    elif not is_nested(small, large):
        notes.append(
            f"{pair} {'are not nested as written' if same_scale else 'transform the response differently'}, "
            f"so they get no {large.covariance.f_name} test. Compare their AIC"
            + (", or, if the data nests them, add the smaller's terms to the larger" if same_scale else "")
            + "."
        )
    elif not df:
        notes.append(f"{pair} are the same model in different forms.")
    elif not _needs_wald([small, large]):
        scale = largest if largest is not None and is_nested(large, largest) else large
        less, more = (
            fit.statistics["deviance"] if fit.family else fit.solution.rss for fit in (large, small)
        )
        step |= {"df": df, **scale.f_test(ratio(max(more - less, 0.0), scale.covariance.variance), df)}
    else:
        known = set(column_keys(small))
        added = [j for j, key in enumerate(column_keys(large)) if key not in known]
        test = f_test_along(large, large.testable(added))
        if (
            test["df"] == df
            and known <= set(column_keys(large))
            and same_total
            and absorbed(small) == absorbed(large)
        ):
            step |= {key: test[key] for key in ("df", "statistic", "p_value")}
            step |= {"df_denominator": test["df_residual"]} if "df_residual" in test else {}
        else:
            notes.append(
                f"{pair} get no robust F: for that, "
                "the larger must hold the smaller's terms as they are written."
            )
    return step


NO_STEP = dict.fromkeys(("r_squared_change", "df", "statistic", "p_value"))
STEP_COLUMNS = {
    "R²": field("r_squared", numbers.proportion),
    "ΔR²": field("r_squared_change", numbers.proportion),
    "df": field("df", whole),
    **test_columns("F"),
}
_SQUARES_COLUMNS = {"Res. df": field("df_residual", whole), "Res. SS": field("ss_residual"), **STEP_COLUMNS}
_LIKELIHOOD_COLUMNS = {
    "Parameters": field("parameters", whole),
    "Log lik.": field("log_likelihood", numbers.statistic),
    "df": field("df", whole),
    **test_columns("χ²"),
}


def compare(fits: Sequence[Fit]) -> Listing:
    if len(fits) < 2:
        raise FitlineError("compare() needs at least two models.")
    for fit in fits:
        fit.require_least_squares("A comparison by F and AIC")
    if len(kinds := sorted(_kinds(fits))) > 1:
        raise FitlineError(
            f"Models of {listing(kinds)} have likelihoods of different kinds, which cannot be compared. "
            "Compare how they predict, with cv=10."
        )
    for k, fit in enumerate(fits):
        for earlier in fits[:k]:
            check_same_rows(earlier, fit)
    if not _have_the_same_errors(fits):
        kinds = sorted({fit.covariance.description for fit in fits})
        raise FitlineError(f"The models have different standard errors: {listing(kinds)}. Fit them alike.")
    is_mixed = any(fit.design.formula.random for fit in fits)
    notes: list[str] = []
    largest, rows = max(fits, key=lambda fit: fit.parameters), []
    for k, fit in enumerate(fits):
        aic, bic = comparable_aic(fit)
        own, step = _own_figures(fits, fit), any_step(fits, k, largest, notes, k + 1) if k else {}
        rows.append(
            {"model": k + 1, "formula": fit.spec.formula, **own, **NO_STEP, **step, "aic": aic, "bic": bic}
        )
    if any(fit.design.transform.steps for fit in fits):
        notes.append(
            f"AIC and BIC are on the scale of {label(fits[0].design.transform.base)}; "
            "R² and the sums of squares are on each model's own."
        )
    if any(fit.family and not fit.family.has_likelihood for fit in fits):
        notes.append("A quasi family has no likelihood, and so no AIC.")
    elif any(fit.pooling for fit in fits):
        notes.append("An imputed model has no AIC. Each test is made in the imputations of the larger model.")
    elif any(math.isnan(row["aic"]) for row in rows):
        notes.append(
            "AIC is undefined for a perfect fit, "
            "and where a transformation has no finite slope at some value, as sqrt at 0."
        )
    if any(fit.is_penalised for fit in fits):
        notes.append(
            Hinted(
                "Beside Firth's penalty the test is Wald's.", "anova() gives the penalised likelihood ratio."
            )
        )
    if is_mixed:
        notes.insert(
            0, "Compared by maximum likelihood (ML), since REML cannot compare different fixed terms."
        )
    columns = {
        "": field("model", str),
        **(
            _LIKELIHOOD_COLUMNS
            if is_mixed
            else deviance_columns(largest)
            if any(fit.family for fit in fits)
            else _SQUARES_COLUMNS
        ),
    }
    columns |= {
        name: field(name.lower(), lambda value: f"{value:.1f}" if math.isfinite(value) else "")
        for name in ("AIC", "BIC")
    }
    said = [*largest.covariance.notes(WALD), *noted("method", notes)]
    return Listing(rows, said, tabulate(rows, columns), [named_models(fits)])
