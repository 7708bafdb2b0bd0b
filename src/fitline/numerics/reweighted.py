"""The same regression under many sets of weights at once."""

import numpy as np

from fitline.numerics.arrays import Floats, Ints, Mask

_MOST_TABLE_CELLS = 30_000_000
_RIDGE = 1e-11


class Products:
    """The cross-products of rows z (n, k), when each unit's rows share a weight."""

    def __init__(self, z: Floats, units: Ints | None) -> None:
        """Without `units`, each row is one."""
        self.z, self.units, self.pairs = z, units, np.triu_indices(z.shape[1])
        self.table: Floats | None = None
        if (len(z) if units is None else units.max() + 1) * len(self.pairs[0]) <= _MOST_TABLE_CELLS:
            columns = np.ascontiguousarray(z.T)
            each = (columns[i] * columns[j] for i, j in zip(*self.pairs, strict=True))
            self.table = np.array([own if units is None else np.bincount(units, own) for own in each]).T

    def __call__(self, weights: Floats) -> Floats:
        """(b, k, k) for weights (b, units)."""
        if self.table is None:
            scaled = (
                self.z * np.sqrt(own if self.units is None else own[self.units])[:, None] for own in weights
            )
            return np.array([rows.T @ rows for rows in scaled])
        found, (i, j) = np.empty((len(weights), self.z.shape[1], self.z.shape[1])), self.pairs
        found[:, i, j] = found[:, j, i] = weights @ self.table
        return found


def solve_each(grams: Floats, pulls: Floats, directions: Floats) -> tuple[Floats, Mask]:
    """For grams (b, r, r) near the identity: the solutions (b, r), and whether each determines each of
    `directions` (p, r). The ridge times the inverse projects onto what a gram leaves free."""
    inverses = np.linalg.inv(grams + _RIDGE * np.eye(grams.shape[1]))
    is_known = np.ones((len(grams), len(directions)), bool)
    if len(singular := np.flatnonzero(_RIDGE * np.einsum("brr->b", inverses) > 1e-5)):
        free = _RIDGE * ((directions @ inverses[singular]) * directions).sum(axis=2)
        is_known[singular] = free <= 1e-5 * (directions**2).sum(axis=1)
    return (inverses @ pulls[..., None])[..., 0], is_known
