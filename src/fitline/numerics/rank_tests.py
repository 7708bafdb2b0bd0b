"""Null distributions of Spearman's and Kendall's statistics.

Each function gives P(at least this positive).
"""

import math
from functools import cache

import numpy as np

from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.distributions import normal_upper, special

EXACT_SPEARMAN, EXACT_KENDALL, EDGEWORTH_SPEARMAN = 13, 49, 1289


@cache
def _squared_differences(n: int) -> Floats:
    """P(sum of d² <= 2 k) for each k, counted over subsets of the ranks already placed."""
    size = (n**3 - n) // 3 + 1
    ways = {0: np.eye(1, size)[0]}
    for position in range(n):
        following: dict[int, Floats] = {}
        for used, counts in ways.items():
            for rank in (rank for rank in range(n) if not used >> rank & 1):
                step = (rank - position) ** 2
                following.setdefault(used | 1 << rank, np.zeros(size))[step:] += counts[: size - step]
        ways = following
    return np.asarray(np.cumsum(ways.popitem()[1][::2]) / math.factorial(n))


def spearman_upper(rho: float, n: int) -> float:
    """Without ties."""
    most = (n**3 - n) / 6
    if n <= EXACT_SPEARMAN:
        return float(_squared_differences(n)[round((1 - rho) * most / 2)])
    corrected = rho - 1 / most
    # Best and Roberts' (1975) Edgeworth series, which R uses too.
    x, b = corrected * math.sqrt(n - 1), 1 / n
    y = x * x
    series = 0.0879 + 0.0151 * b - y * (0.0072 - 0.0831 * b + y * b * (0.0131 - 0.00046 * y))
    series = 0.2274 + b * (0.2531 + 0.1745 * b) + y * (-0.0758 + b * (0.1033 + 0.3932 * b) - y * b * series)
    edgeworth = normal_upper(x) + x * b * series * math.exp(-y / 2)
    # The series fails far out, even going negative; a symmetric beta with the exact kurtosis does not.
    kurtosis = 3 * (25 * n**3 - 38 * n**2 - 35 * n + 72) / (25 * n * (n + 1) * (n - 1))
    shape = (6 / (3 - kurtosis) - 3) / 2
    beta = float(special().betainc(shape, shape, min(1.0, max(0.0, (1 - x / math.sqrt(2 * shape + 1)) / 2))))
    return min(1.0, edgeworth) if 5e-4 < beta < 1 - 5e-4 else beta


@cache
def _inversion_counts(n: int) -> Floats:
    chances = np.ones(1)
    for k in range(2, n + 1):
        chances = np.convolve(chances, np.full(k, 1 / k))
    return np.cumsum(chances)


def kendall_upper(score: int, n: int) -> float:
    """Exact, without ties."""
    return min(1.0, float(_inversion_counts(n)[(n * (n - 1) // 2 - score) // 2]))


def kendall_variance(x_ties: Ints, y_ties: Ints) -> float:
    """Of concordant less discordant pairs under independence, given the ties (Kendall 1970)."""
    n = float(x_ties.sum())
    pairs, triples = [], []
    for ties in (x_ties, y_ties):
        t = ties[ties > 1].astype(float)
        pairs.append(n * (n - 1) - t @ (t - 1))
        triples.append(n * (n - 1) * (n - 2) - t @ ((t - 1) * (t - 2)))
    return float(
        pairs[0] * pairs[1] / (2 * n * (n - 1))
        + (triples[0] * triples[1] / (9 * n * (n - 1) * (n - 2)) if n > 2 else 0.0)
    )


def least_chance(n: int, x_ties: Ints, y_ties: Ints) -> float:
    """A lower bound on the chance of any one pairing of the ranks: no honest p-value is smaller."""
    arrangements = max(float(special().gammaln(ties + 1).sum()) for ties in (x_ties, y_ties))
    return max(math.exp(arrangements - math.lgamma(n + 1)), math.ulp(0.0))
