"""The Box-Cox power for the response, by profile likelihood given the predictors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fitline.diagnostics.within import MOST_FURTHER_LEVELS, refit_columns
from fitline.errors import FitlineError, quoted
from fitline.fitting.sampling import Sample
from fitline.fitting.tally import RESPONSE
from fitline.formula.nodes import label
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import chi_square_critical
from fitline.numerics.projection import Projection
from fitline.results import numbers
from fitline.results.blocks import Block, Paragraph, paragraphs
from fitline.results.notes import Note, noted
from fitline.results.result import Result

BOXCOX_ROWS = 500_000
_FAMILIAR = {
    1.0: "no transformation",
    0.0: "a log",
    0.5: "a square root",
    -1.0: "a reciprocal",
    2.0: "a square",
}


@dataclass(frozen=True, repr=False, eq=False)
class BoxCox(Result):
    lambda_: float
    conf_low: float
    conf_high: float
    level: float
    notes: list[Note]
    profile: Callable[[float], float] = field(repr=False)

    def blocks(self) -> Sequence[Block]:
        interval = f"{numbers.level_name(self.level)} CI [{self.conf_low:.2f}, {self.conf_high:.2f}]"
        return [Paragraph(f"Box-Cox λ = {self.lambda_:.3f}, {interval}"), *paragraphs(self.notes)]


def profile_likelihood(sample: Sample) -> tuple[Callable[[float], float], float]:
    """The log likelihood by power, up to a constant, and the greatest |power| that is safe to try."""
    y, (x, per_group, is_whole) = sample.response, refit_columns(sample)
    if not is_whole:
        raise FitlineError(
            f"Box-Cox is limited to {MOST_FURTHER_LEVELS} absorbed levels beside the largest factor's."
        )
    # Logs of y over its geometric mean stay small, however large y is or however little it varies.
    middle = float(np.median(y))
    near = np.abs(y - middle) < middle / 2
    logs = np.where(near, np.log1p((y - middle) / middle * near), np.log(y) - math.log(middle))
    log_mean, logs = math.log(middle) + float(logs.mean()), logs - logs.mean()
    projection = Projection(x, sample.weights, per_group)
    has_constant = np.abs(projection.residuals(np.ones(sample.n))).max() < 1e-8

    profile = partial(_log_likelihood, projection, logs, None if has_constant else log_mean)
    return profile, 30 / max(float(np.abs(logs).max()), 0.0 if has_constant else abs(log_mean) / 5, 1e-300)


def _log_likelihood(projection: Projection, logs: Floats, log_mean: float | None, power: float) -> float:
    """`log_mean` is None where the model absorbs a constant."""
    z = np.expm1(power * logs) / power if power else logs
    if log_mean is not None:
        z = z - (math.expm1(-power * log_mean) / power if power else -log_mean)
    return -len(z) / 2 * math.log(max(float(projection.weights @ projection.residuals(z) ** 2), 1e-300))


def best_power(profile: Callable[[float], float], limit: float, tolerance: float) -> float:
    """A coarse grid, then golden sections."""
    grid = np.sinh(np.linspace(-1, 1, 13) * math.asinh(limit))
    k = int(np.argmax([profile(power) for power in grid]))
    low, high = grid[max(k - 1, 0)], grid[min(k + 1, len(grid) - 1)]
    inner = low + 0.618034 * (high - low)
    value = profile(inner)
    while abs(high - low) > tolerance * max(1.0, abs(inner)):
        other = low + 0.381966 * (high - low)
        if (tried := profile(other)) > value:
            high, inner, value = inner, other, tried
        else:
            low, high = high, other
    return float(inner)


def boxcox(sample: Sample) -> BoxCox:
    from scipy.optimize import brentq

    fit = sample.fit
    fit.require_least_squares("Box-Cox")
    fit.require_linear("Box-Cox")
    name, (least, most) = label(fit.design.transform.base), fit.tally.span(RESPONSE)
    if least <= 0:
        raise FitlineError(
            f"Box-Cox needs a positive response, but {quoted(name)} goes down to {least:.6g}. "
            "Shift it first, as in I(y + 1)."
        )
    if fit.design.formula.offsets or least == most or fit.df_residual < 2:
        raise FitlineError("Box-Cox needs a response that varies, spare rows, and a model without an offset.")
    profile, limit = profile_likelihood(sample)
    power = best_power(profile, limit, 1e-7)
    floor = profile(power) - chi_square_critical(1 - fit.level, 1) / 2
    low, high = (
        brentq(lambda p: profile(p) - floor, power, end) if profile(end) < floor else end * math.inf
        for end in (-limit, limit)
    )
    notes = [f"For {name}, given the predictors."]
    if familiar := [f"{words} (λ = {value:g})" for value, words in _FAMILIAR.items() if low <= value <= high]:
        notes.append(f"The interval includes {', '.join(familiar)}.")
    if not fit.design.formula.intercept:
        notes.append(f"Without an intercept, λ may depend on the units of {name}.")
    if math.isinf(low) or math.isinf(high):
        notes.append("The likelihood is too flat to bound λ.")
    if not sample.complete:
        notes.append(f"From a seeded sample of {sample.n:,} of the {fit.n:,} rows.")
    return BoxCox(power, low, high, fit.level, noted("method", notes), profile)
