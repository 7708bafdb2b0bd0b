"""Problems as hard as the hardest of NIST's reference sets, solved in rational arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from support import column, rational_fit

import fitline as fl


def like_longley():
    """Six economic series over 16 years, all of which follow the year."""
    rng, year = np.random.default_rng(1967), np.arange(1947, 1963)
    series = [np.rint(size * (1 + 0.04 * (year - 1947) + wobble * rng.normal(size=16))) for size, wobble in
              [(830, 0.01), (234_000, 0.01), (2400, 0.2), (1600, 0.2), (107_000, 0.001)]]  # fmt: skip
    y = np.rint(60_000 + 700 * (year - 1947) - series[2] + 300 * rng.normal(size=16))
    return [[f"{value:.0f}" for value in values] for values in (*series, year, y)], 1


def like_wampler5():
    """A quintic in 0 to 20 whose coefficients are all 1, under far larger noise, orthogonal to it."""
    x, noise = range(21), [0] * 21
    for start in range(15):
        for k in range(7):  # a sixth difference leaves nothing of a quintic
            noise[start + k] += (-1) ** (start + k) * math.comb(6, k) * 400_000
    return [
        list(map(str, x)),
        [str(sum(v**k for k in range(6)) + e) for v, e in zip(x, noise, strict=True)],
    ], 5


def like_filip():
    """A tenth-degree polynomial on a range that lies far from 0."""
    rng = np.random.default_rng(82)
    x = rng.uniform(-8.8, -3.1, 82)
    y = 0.84 + 0.07 * np.tanh(2 * (x + 6)) + 0.003 * rng.normal(size=82)
    return [[f"{value:.9f}" for value in x], [f"{value:.4f}" for value in y]], 10


@pytest.mark.parametrize(
    ("problem", "condition"), [(like_longley, 1e9), (like_wampler5, 1e6), (like_filip, 1e15)]
)
def test_thirteen_correct_digits(problem, condition, write):
    typed, degree = problem()
    *xs, y = ([Fraction(float(cell)) for cell in cells] for cells in typed)
    columns = [[1] * len(y), *([value**k for value in x] for x in xs for k in range(1, degree + 1))]
    assert np.linalg.cond(np.array(columns, float)) > condition
    estimates, variances, rss = rational_fit(columns, y)

    names = [*(f"x{j}" for j in range(len(xs))), "y"]
    path = write("".join(",".join(row) + "\n" for row in [names, *zip(*typed, strict=True)]))
    rows = fl.lm("y ~ ." if degree == 1 else f"y ~ poly(x0, {degree}, raw = TRUE)", path).records()
    errors = np.sqrt(variances * rss / (len(y) - len(columns)))
    # An estimate that chance puts near 0 has no leading digits of its own, so its error sets the scale.
    sizes = errors if problem is like_filip else 0
    assert (np.abs(column(rows, "estimate") - estimates) < 1e-13 * np.maximum(abs(estimates), sizes)).all()
    assert np.abs(column(rows, "std_error") / errors - 1).max() < 1e-13
