"""A quick weighted refit of well-conditioned rows in memory, for checks and reweighting."""

from functools import cached_property

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.basis import Basis
from fitline.numerics.moments import fast_moments
from fitline.numerics.rows import Rows
from fitline.numerics.solve import independent_factor, unit_diagonal


class Projection:
    """Least squares on `rows` with `weights`; a row of weight 0 is predicted but not fitted."""

    def __init__(self, rows: Rows, weights: Floats) -> None:
        self.rows, self.weights = rows, weights
        scaled, norms = unit_diagonal(fast_moments(rows, weights).gram)
        self.basis = Basis(independent_factor(scaled, 1e-10)[1] / norms[:, None], norms)
        self.rank: int = self.basis.root.shape[1]
        self.df = int(np.count_nonzero(weights)) - self.rank

    def coefficients(self, v: Floats) -> Floats:
        """For v (n,) or (n, k)."""
        return self.basis.root @ (self.basis.root.T @ self.rows.t_dot((v.T * self.weights).T))

    def residuals(self, v: Floats) -> Floats:
        """What the rows leave of v (n,) or (n, k); the second step mends the first one's rounding."""
        for _ in range(2 if v.ndim == 1 or self.basis.is_ill_conditioned else 1):
            v = v - self.rows.dot(self.coefficients(v))
        return v

    @cached_property
    def unit_leverage(self) -> Floats:
        """Each row's leverage if its weight were 1."""
        return self.basis.leverage(self.rows)
