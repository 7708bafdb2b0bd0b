"""Row-by-row work with a fitted root R, where R R' = (X'WX)^-1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.moments import cross_products
from fitline.numerics.rows import Rows


@dataclass(frozen=True)
class Basis:
    """Works through the inverse, which keeps factors as codes, unless that would cost digits."""

    root: Floats  # (p, r)
    norms: Floats  # (p,) of the columns of X

    @cached_property
    def inverse(self) -> Floats:
        return np.asarray(np.dot(self.root, self.root.T))

    @cached_property
    def is_ill_conditioned(self) -> bool:
        return bool((np.linalg.norm(self.root, axis=1) * self.norms).max(initial=0.0) > 300)

    def leverage(self, rows: Rows) -> Floats:
        """x' (X'WX)^-1 x for each row."""
        if rows.factors and not self.is_ill_conditioned and rows.width > 32:
            return rows.quadratic(self.inverse)
        parts = (rows.dot(self.root, span) for span in rows.blocks(1 << 16 if rows.width < 64 else 1 << 19))
        return np.concatenate([np.einsum("nr,nr->n", q, q) for q in parts] or [np.empty(0)])

    def weighted_products(self, rows: Rows, weights: Floats) -> Floats:
        """R' X' diag(weights) X R, (r, r)."""
        if not self.is_ill_conditioned:
            return self.root.T @ cross_products(rows, weights) @ self.root
        total = np.zeros((self.root.shape[1],) * 2)
        for block in rows.blocks():
            q = rows.take(block).dot(self.root) * np.sqrt(weights[block])[:, None]
            total += np.dot(q.T, q)
        return total

    def well_conditioned(self, rows: Rows) -> Rows:
        """Rows that span the same space and are safe to refit in plain doubles."""
        return Rows.of(rows.dot(self.root)) if self.is_ill_conditioned else rows
