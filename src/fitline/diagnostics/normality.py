"""Are the residuals skewed, heavy-tailed, or split in two?"""

import math
from dataclasses import dataclass

import numpy as np

from fitline.diagnostics.dependence import Dependence
from fitline.diagnostics.evidence import Evidence, Refit
from fitline.diagnostics.finding import Finding, no_sign, slight
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import normal_quantile, normal_upper
from fitline.results.numbers import percent

ALPHA = 0.007
LEAST_SKEW, LEAST_KURTOSIS, MOST_FLATNESS = 0.6, 1.5, -1.3
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Shape:
    n: int
    p_value: float
    skewness: float
    kurtosis: float  # excess

    @property
    def matters(self) -> bool:
        return abs(self.skewness) >= LEAST_SKEW or not MOST_FLATNESS < self.kurtosis < LEAST_KURTOSIS

    @property
    def found(self) -> bool:
        return self.p_value < ALPHA and self.matters


def normal_scores(n: int) -> Floats:
    return np.asarray(normal_quantile((np.arange(1, n + 1) - 0.375) / (n + 0.25)))


def find_shape(refit: Refit, dependence: Dependence) -> Shape | None:
    """Shapiro and Francia's test, with Royston's (1993) p-value."""
    values = np.sort(refit.scaled[refit.informative])
    n = len(values)
    if n < _FEWEST_ROWS or refit.exhausted or values[0] == values[-1]:
        return None
    z, scores = (values - values.mean()) / values.std(), normal_scores(n)
    discrepancy = max(1 - float(z @ scores) ** 2 / (n * float(scores @ scores)), 1e-300)
    u = math.log(min(max(n / dependence.inflation(refit.informative * 1.0, 3), 5), 5000))
    v = math.log(u)
    p = normal_upper((math.log(discrepancy) + 1.2725 - 1.0521 * (v - u)) / (1.0308 - 0.26758 * (v + 2 / u)))
    squares = z * z
    return Shape(n, p, float(squares @ z) / n, float(squares @ squares) / n - 3)


def tests_hold(n: int, skewness: float) -> bool:
    """Whether the estimates are near normal all the same. The bound for skew is Cochran's, relaxed for a test
    on both sides."""
    return n >= max(100, 10 * skewness**2)


def normality_finding(shape: Shape | None, found: bool, evidence: Evidence, subject: str) -> Finding:
    if shape is None:
        return Finding("normality", "skipped", "Too few rows to judge.")
    if not found:
        if shape.p_value < ALPHA:
            measure = (
                f"skewness {shape.skewness:.1f}"
                if abs(shape.skewness) > 0.2
                else f"excess kurtosis {shape.kurtosis:.1f}"
            )
            return slight("normality", f"The residuals are not quite normal ({measure})")
        return no_sign("normality", "that the residuals are far from normal", evidence.fit.n)
    if is_skewed := abs(shape.skewness) >= LEAST_SKEW and shape.kurtosis < 8 * shape.skewness**2:
        seen = (
            f"are skewed to the {'right' if shape.skewness > 0 else 'left'} (skewness {shape.skewness:.1f})"
        )
    else:
        seen = (
            f"{'have heavy tails' if shape.kurtosis > 0 else 'fall into separate clumps'} "
            f"(excess kurtosis {shape.kurtosis:.1f})"
        )
    n, sample = evidence.fit.n, evidence.sample
    z = (evidence.response * np.sqrt(sample.weights))[sample.drawn]
    effect = (
        f"With {n:,} rows that alone does the tests no harm, but"
        if tests_hold(n, shape.skewness)
        else f"With {n:,} rows p-values are rough, and"
    )
    below, above = (percent(float((side * z > 1.96).mean())) for side in (-1, 1))
    outside = f"{below} of rows lie over 2 SDs below the line and {above} above, for 2.5% each if normal"
    is_lopsided = is_skewed and abs(np.mean(z > 1.96) - np.mean(z < -1.96)) > 0.015
    if not is_lopsided and shape.kurtosis > 0:
        far = float((np.abs(z) > 3).mean())
        outside = f"{percent(far)} of rows lie over 3 SDs from the line, for 0.3% if normal" * (far > 0.004)
    harm = f"mislead: {outside}" if outside else "may be too wide or too narrow"
    message = f"{subject} {seen}. {effect} prediction intervals {harm}."
    return Finding(
        "normality", "warn", message, [], shape.p_value, shape.skewness if is_skewed else shape.kurtosis
    )
