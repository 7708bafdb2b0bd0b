"""The largest of several correlated |t|, as in Dunnett's (1955) comparisons with a control.

Along a fixed direction u of the r-dimensional sphere, the largest is m(u) times the root of r F(r, df). The
directions are averaged over Richtmyer's even sequence, as a ratio to the same average of single tests, which
is known. That leaves an error of under 0.0001 in p.
"""

import itertools
import math

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import special, t_critical, t_two_sided
from fitline.numerics.roots import boundaries

_CELLS, _FEWEST_DIRECTIONS, _BINS = 1 << 21, 20_000, 400


def _binned(values: Floats) -> tuple[Floats, Floats]:
    """The mean and the count of each filled bin of 0 to 1."""
    bins = (values * _BINS).astype(np.intp)
    counts = np.bincount(bins)
    return np.bincount(bins, values)[counts > 0] / counts[counts > 0], counts[counts > 0] * 1.0


def _primes(count: int) -> list[int]:
    found = (n for n in itertools.count(2) if all(n % k for k in range(2, math.isqrt(n) + 1)))
    return list(itertools.islice(found, count))


class LargestT:
    def __init__(self, covariance: Floats) -> None:
        errors = np.sqrt(covariance.diagonal())
        sizes, axes = np.linalg.eigh(covariance / errors / errors[:, None])
        root = axes[:, sizes > 1e-10] * np.sqrt(sizes[sizes > 1e-10])
        self.count, self.rank = root.shape
        places = np.arange(1, max(_CELLS // self.count, _FEWEST_DIRECTIONS))
        draws = special().ndtri(np.outer(np.sqrt(_primes(self.rank)), places) % 1)
        each = np.abs(root @ draws) / np.sqrt(np.einsum("rn,rn->n", draws, draws))
        self.largest, self.single = _binned(each.max(axis=0)), _binned(each.ravel())

    def upper(self, t: Floats, df: float) -> Floats:
        """P(the largest |t| > t)"""

        def beyond(lengths: Floats, counts: Floats) -> Floats:
            squares = (t[..., None] / np.maximum(lengths, 1e-12)) ** 2
            if df == np.inf:
                return np.asarray(special().chdtrc(self.rank, squares) @ counts)
            return np.asarray(special().fdtrc(self.rank, df, squares / self.rank) @ counts)

        with np.errstate(invalid="ignore"):
            share = np.nan_to_num(beyond(*self.largest) / beyond(*self.single), nan=1.0)
        return np.asarray(np.minimum(t_two_sided(t, df) * self.count * share, 1.0))

    def critical(self, level: float, df: float) -> float:
        ends = np.array([[t_critical(1 - (1 - level) / tests, df)] for tests in (0.9, 1.1 * self.count)])
        return float(boundaries(lambda t: self.upper(t, df) < 1 - level, *ends)[0])
