"""Does the response vary as its family says, and has it as many zeros?"""

import math
from dataclasses import replace

import numpy as np

from fitline.diagnostics.finding import Finding, no_sign
from fitline.diagnostics.generalised.refits import FreeFit
from fitline.numerics.distributions import chi_square_upper, f_upper, normal_upper
from fitline.numerics.ranks import Coded
from fitline.results.notes import Hinted
from fitline.results.numbers import number, percent

ALPHA, ZEROS_ALPHA = 0.008, 0.004
_HINT, _LEAST_HINT = 0.1, 1.3  # a p and a dispersion, short of a warning
LEAST_DISPERSION, LEAST_RATIO, LEAST_EXCESS = 1.2, 1.5, 0.03


def _overdispersion(refit: FreeFit) -> Finding:
    """Pearson's statistic, against a chi-square with its own mean and variance (McCullagh 1986)."""
    fit, kept = refit.evidence.fit, refit.kept
    assert fit.family is not None
    variances = (
        refit.prior * replace(refit.family, theta=math.inf).at(refit.line + refit.rows.offset).variance
    )[kept]
    ratio = refit.plain.pearson / refit.df
    kurtosis = (
        np.minimum(1 / variances, 100.0).mean()
        if fit.family.is_count
        else max((1 / variances - 6 / refit.prior[kept]).clip(max=100).mean(), 0.0)
    )
    df = refit.df * 2 / (2 + kurtosis)
    p, name = chi_square_upper(ratio * df, df), "Poisson" if fit.family.is_count else "binomial"
    if refit.has_theta and ratio > 1:  # on the boundary, so half of chi-square's
        p = min(p, chi_square_upper(refit.gain_from_theta, 1) / 2)
    if ratio < 1 / LEAST_DISPERSION and 1 - p < ALPHA:
        seen = f"The response varies only {number(ratio, 2)} times as much as {name} counts do"
        return Finding(
            "dispersion", "ok", f"{seen}, so the standard errors err on the safe side.", size=ratio
        )
    if p >= _HINT or ratio < (LEAST_DISPERSION if p < ALPHA else _LEAST_HINT):
        return no_sign("dispersion", f"that the response varies more than {name} counts do", fit.n)
    if p >= ALPHA:
        seen = f"The response may vary {number(ratio, 2)} times as much as {name} counts do"
        return Finding("dispersion", "ok", f"{seen}, though not surely enough to warn.", [], p, ratio)
    seen = f"The response varies {number(ratio, 2)} times as much as {name} counts do (overdispersion)."
    if "constant_variance" in fit.covariance.allows_for:
        return Finding("dispersion", "ok", f"{seen} The errors and intervals allow for this.", [], p, ratio)
    other = "negative_binomial" if refit.has_theta else f"quasi{name.lower()}"
    effect = f"The standard errors are too small: they should be {number(math.sqrt(ratio), 2)} times as large"
    return Finding("dispersion", "warn", Hinted(f"{seen} {effect}.", f'Use family="{other}".'), [], p, ratio)


def _uneven(refit: FreeFit) -> Finding:
    """Whether the spread, which is estimated, follows the mean as the family has it."""
    fit, kept = refit.evidence.fit, refit.kept
    assert fit.family is not None
    even = no_sign("dispersion", "that the spread follows the mean otherwise than the family says", fit.n)
    at, y = refit.expected, refit.rows.y
    if fit.family.name == "quasipoisson":
        at = fit.family.at(refit.line + refit.rows.offset)
    # Roots of squares are steadier, but where a count is mostly 0 they would follow its mean.
    squares = (refit.prior * at.errors(y) ** 2 / at.variance / np.maximum(1 - refit.linear.leverage, 0.05))[
        kept
    ]
    rank = Coded.of(at.mean[kept].round(12)).centred_ranks()
    if len(rank) < 30 or not rank.any():
        return even
    pulls = rank * (squares - squares.mean())
    p = f_upper(pulls.sum() ** 2 / max((pulls**2).sum(), 1e-300), 1, refit.df)
    low, high = (
        squares[side].mean() for side in (rank <= np.quantile(rank, 0.25), rank >= np.quantile(rank, 0.75))
    )
    if p >= ALPHA or (ratio := math.sqrt(max(low, high) / max(min(low, high), 1e-300))) < LEAST_RATIO:
        return even
    wide, narrow = ("high", "low") if high > low else ("low", "high")
    seen = (
        f"Against what the family expects, the spread is {number(ratio, 2)} times as wide "
        f"where the mean is {wide} as where it is {narrow}."
    )
    if "constant_variance" in fit.covariance.allows_for:
        return Finding("dispersion", "ok", f"{seen} The standard errors allow for this.", [], p, ratio)
    return Finding("dispersion", "warn", Hinted(seen, 'Use another family, or se="hc3".'), [], p, ratio)


def dispersion_finding(refit: FreeFit) -> Finding:
    fit = refit.evidence.fit
    family = fit.family
    assert family is not None
    if refit.is_binary and fit.spec.weights is not None and not fit.covariance.is_sandwich:
        message = Hinted(
            "A yes or no has no precision, so these errors count each row as often as its weight.",
            'If the weights are such counts, pass them as frequencies=. If not, use se="hc3".',
        )
        return Finding("dispersion", "warn", message)
    if refit.is_binary:
        return Finding("dispersion", "ok", "A single yes or no cannot vary more than its chance allows.")
    return (
        _uneven(refit) if family.estimates_dispersion or family.theta < math.inf else _overdispersion(refit)
    )


def zeros_finding(refit: FreeFit) -> Finding:
    """Against the negative binomial, so that overdispersion alone is not taken for it."""
    at, is_zero = refit.expected, (refit.rows.y == 0)[refit.kept]
    chances = at.below(np.zeros(len(at.mean)), 1.0, 1.0)[1][refit.kept]
    # The fit has already drawn the mean towards the zeros, which leaves their count less room to vary.
    variance = (chances * (1 - chances)).sum() - (chances * at.mean[refit.kept]).sum() ** 2 / at.variance[
        refit.kept
    ].sum()
    excess = float(is_zero.sum() - chances.sum())
    p, size = normal_upper((excess - 0.5) / math.sqrt(max(variance, 1e-9))), excess / len(chances)
    if p >= ZEROS_ALPHA or size < LEAST_EXCESS:
        return no_sign("zeros", "of more zeros than such counts should have", refit.evidence.fit.n)
    message = (
        f"{percent(is_zero.mean())} of the rows are 0, "
        f"where even a negative binomial expects {percent(chances.mean())}. "
        "Some rows may be unable to have any. Prediction intervals mislead. Fit two models: "
        "whether the response is "
        "above 0, and its size where it is."
    )
    return Finding("zeros", "warn", message, [], p, size)
