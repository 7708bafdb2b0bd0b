"""Comparing models with random effects, by their likelihoods under ML."""

import math
from collections.abc import Callable, Sequence

from fitline.fitting.fit import Fit
from fitline.fitting.methods import Mixed
from fitline.numerics.distributions import chi_square_upper
from fitline.results.blocks import Record


def full_likelihood(fit: Fit) -> tuple[float, int]:
    """The log likelihood and its number of parameters. A restricted one cannot compare fixed terms."""
    value = (
        fit.method.full_log_likelihood if isinstance(fit.method, Mixed) else fit.statistics["log_likelihood"]
    )
    return value, fit.parameters + fit.variances_estimated


def _random_blocks(fit: Fit) -> list[set[tuple[str, str]]]:
    groups = fit.groups
    return (
        [{(groups.groupings[0].label, name) for name in block.names} for block in groups.slopes]
        if groups
        else []
    )


def likelihood_ratio_step(
    pair: Sequence[Fit], is_nested: Callable[[Fit, Fit], bool], notes: list[str], number: int
) -> Record:
    small, large = sorted(pair, key=lambda fit: full_likelihood(fit)[1])
    (low, fewer), (high, more) = full_likelihood(small), full_likelihood(large)
    names, outer = f"Models {number - 1} and {number}", _random_blocks(large)
    holds_random = all(any(block <= other for other in outer) for block in _random_blocks(small))
    if not holds_random or not is_nested(small, large) or not math.isfinite(high - low):
        notes.append(f"{names} are not nested as written, so they get no test. Compare their AIC.")
        return {}
    if more == fewer:
        notes.append(f"{names} are the same model in different forms.")
        return {}
    if small.variances_estimated != large.variances_estimated:
        notes.append(
            f"{names} differ in a variance, which cannot be below 0, so this p is up to twice too large."
        )
    statistic = max(2 * (high - low), 0.0)
    return {"df": more - fewer, "statistic": statistic, "p_value": chi_square_upper(statistic, more - fewer)}
