"""A quick weighted refit of well-conditioned rows in memory, for checks and reweighting."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.basis import Basis
from fitline.numerics.moments import cross_products
from fitline.numerics.rows import Rows
from fitline.numerics.solve import independent_factor, unit_diagonal

_FEW_ROWS = 2000


@dataclass(frozen=True)
class PerGroup:
    """Columns z (q, n) that have coefficients of their own in each group."""

    codes: Ints
    z: Floats

    def orthonormal(self, weights: Floats) -> Floats:
        """(q, n), by Gram-Schmidt within every group. A column is 0 in a group where it adds nothing."""
        found: list[Floats] = []
        for column in self.z:
            whole = np.bincount(self.codes, weights * column**2)
            for earlier in found:
                column = column - earlier * np.bincount(self.codes, weights * earlier * column)[self.codes]
            left = np.bincount(self.codes, weights * column**2)
            found.append(column / np.sqrt(np.where(left > 1e-10 * whole, left, np.inf))[self.codes])
        return np.array(found)


class Projection:
    """Least squares on `rows`, and any columns `per_group`, with `weights`.

    A row of weight 0 is predicted but not fitted.
    """

    def __init__(
        self, rows: Rows, weights: Floats, per_group: PerGroup | None = None, near: "Projection | None" = None
    ) -> None:
        """`near` has other weights for some of the same rows, and saves summing over the rest again."""
        self.weights, self._per_group = weights, per_group
        self._own: Floats = np.zeros((0, rows.n))
        self._groups: Any = None
        if per_group is not None:
            from scipy import sparse

            self._own = per_group.orthonormal(weights)
            q = len(self._own)
            places = (per_group.codes[:, None] * q + np.arange(q)).ravel()
            self._groups = sparse.csr_array((self._own.T.ravel(), places, np.arange(rows.n + 1) * q))
            left = self._within(whole := rows.expanded())
            rows = Rows.of(left * (weights @ left**2 > 1e-8 * (weights @ whole**2)))
        self.rows = rows
        self._gram = (
            near._reweighted(weights) if near and near.rows is rows else cross_products(rows, weights)
        )
        self._largest: Floats = np.maximum(
            self._gram.diagonal(), near._largest if near and near.rows is rows else 0.0
        )
        scaled, norms = unit_diagonal(self._gram)
        self.basis = Basis(independent_factor(scaled, 1e-10)[1] / norms[:, None], norms)
        self.rank: int = self.basis.root.shape[1] + round(float((self._own**2).sum(axis=0) @ weights))
        self.df = int(np.count_nonzero(weights)) - self.rank

    def _reweighted(self, weights: Floats) -> Floats:
        """The cross-products with these weights. Where a column would lose nearly all of its size, so would
        its digits, and they are summed afresh."""
        changed = np.flatnonzero(weights != self.weights)
        if len(changed) < len(weights) / 8 and len(weights) > _FEW_ROWS:
            rows, more = self.rows.take(changed), (weights - self.weights)[changed]
            gram = self._gram + cross_products(rows, more.clip(0)) - cross_products(rows, (-more).clip(0))
            if (gram.diagonal() > self._largest / 4).all():
                return gram
        return cross_products(self.rows, weights)

    def _within(self, v: Floats) -> Floats:
        return v if self._groups is None else v - self._groups @ (self._groups.T @ (v.T * self.weights).T)

    def coefficients(self, v: Floats) -> Floats:
        """For v (n,) or (n, k)."""
        return self.basis.root @ (self.basis.root.T @ self.rows.t_dot((v.T * self.weights).T))

    def residuals(self, v: Floats) -> Floats:
        """What the rows leave of v (n,) or (n, k); the second step mends the first one's rounding."""
        v = self._within(v)
        for _ in range(2 if v.ndim == 1 or self.basis.is_ill_conditioned else 1):
            v = v - self.rows.dot(self.coefficients(v))
        return v

    def squares_left(self, v: Floats) -> Floats:
        """The weighted sums of squares of residuals(v), for v (n, k), to the rounding of v's own."""
        v = self._within(v)
        along = self.basis.root.T @ self.rows.t_dot(weighted := (v.T * self.weights).T)
        return np.asarray(np.maximum(np.einsum("nk,nk->k", weighted, v) - (along**2).sum(axis=0), 0.0))

    @cached_property
    def unit_leverage(self) -> Floats:
        """Each row's leverage if its weight were 1."""
        return np.asarray(self.basis.leverage(self.rows) + (self._own**2).sum(axis=0))

    def shared_leverage(self, first: Ints, second: Ints) -> Floats:
        """The hat matrix's entries for these pairs of rows, if their weights were 1."""
        q = self.rows.dot(self.basis.root)
        if (second - first == 1).all():  # which spares two copies
            shared: Floats = np.einsum("nr,nr->n", q[:-1], q[1:])[first]
        else:
            shared = np.einsum("nr,nr->n", q[first], q[second])
        if self._per_group is not None:
            is_same = self._per_group.codes[first] == self._per_group.codes[second]
            shared += (self._own[:, first] * self._own[:, second]).sum(axis=0) * is_same
        return shared
