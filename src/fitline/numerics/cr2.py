"""Bell and McCaffrey's (2002) bias-reduced cluster sandwich, and the degrees of freedom of its tests.

With Q the orthonormal columns of the weighted design, a cluster enters only through H = Q_g'Q_g and its score
Q_g'e_g. Here H = F'F, where the rows of F are orthogonal and their squared lengths are H's eigenvalues.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.numerics.arrays import Floats, Ints

_AT_ONE = 1 - 1e-8  # an eigenvalue past this is a direction that its cluster alone determines
_BATCH_CELLS, _FEW_DIRECTIONS, _PROBES = 1 << 22, 100, 32


def stacked_by_cluster(codes: Ints, rows: Floats) -> Iterator[Floats]:
    """Arrays (clusters, m, k) of the rows (n, k). Clusters of like size go together, padded with zeros."""
    order = np.argsort(codes, kind="stable")
    _, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
    classes = np.ceil(2 * np.log2(sizes))
    for own in (classes == value for value in np.unique(classes)):
        within = np.arange(sizes[own].max())
        index = order[np.minimum(starts[own, None] + within, len(order) - 1)]
        yield rows[index] * (within < sizes[own, None])[..., None]


def from_rows(stack: Floats) -> tuple[Floats, Floats]:
    """F (clusters, m, r) and the residuals in its coordinates, from rows [Q_g e_g], where m <= r."""
    q = stack[..., :-1]
    rotated = np.linalg.eigh(q @ q.mT)[1].mT @ stack
    return rotated[..., :-1], rotated[..., -1]


def from_products(products: Floats) -> tuple[Floats, Floats]:
    """The same from [Q_g e_g]'[Q_g e_g], (clusters, r + 1, r + 1)."""
    values, vectors = np.linalg.eigh(products[:, :-1, :-1])
    lengths = np.sqrt(np.where(values > 1e-14 * values[:, -1:], values, 0.0))
    along = (products[:, None, -1, :-1] @ vectors)[:, 0]
    return vectors.mT * lengths[..., None], np.divide(
        along, lengths, out=np.zeros_like(along), where=lengths > 0
    )


def _eigenvalues(factors: Floats) -> Floats:
    return np.asarray(np.einsum("gmr,gmr->gm", factors, factors))


def set_apart_lone(factors: Floats) -> tuple[Floats, Floats]:
    """F without the directions that one cluster alone determines, and those directions (k, r)."""
    is_lone = _eigenvalues(factors) > _AT_ONE
    return factors * ~is_lone[..., None], factors[is_lone]


def adjusted_scores(factors: Floats, residuals: Floats) -> Floats:
    """(I - H)^(-1/2) Q_g'e_g, (clusters, r)."""
    return np.asarray(np.einsum("gmr,gm->gr", factors, residuals / np.sqrt(1 - _eigenvalues(factors))))


def _across_clusters(u: Floats, are_many: bool) -> Floats:
    """The sum of squares of U U' off its diagonal, for each U of (k, clusters, r).

    For many large ones it is estimated from seeded random signs (Hutchinson 1990).
    """
    diagonal = np.einsum("kgr,kgr->kg", u, u)
    if are_many and min(u.shape[1:]) > 6 * _PROBES:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (u.shape[1], _PROBES))
        return np.asarray(
            ((u @ (u.mT @ signs) - diagonal[..., None] * signs) ** 2).sum(axis=(1, 2)) / _PROBES
        )
    products = u @ u.mT if u.shape[1] < u.shape[2] else u.mT @ u
    return np.asarray(np.maximum((products**2).sum(axis=(1, 2)) - (diagonal**2).sum(axis=1), 0.0))


@dataclass(frozen=True)
class ClusterFreedom:
    """The sandwich's variance of a combination c is a quadratic form in the errors, with the matrix
    P = diag(o) - U U', where b_g = F c / sqrt(1 - eigenvalues), o_g = |b_g|² and row g of U is F'b_g."""

    stacks: Sequence[Floats]  # of F; the columns past the model's own are those of absorbed effects
    basis: Floats  # (r, columns of the model) from the fit's directions to those of F
    others: int  # clusters that have no F, and are taken to share alike what the rest leave

    @property
    def cells(self) -> int:
        return sum(stack.size for stack in self.stacks)

    @cached_property
    def _adjustments(self) -> list[Floats]:
        return [1 / np.sqrt(1 - _eigenvalues(stack))[..., None] for stack in self.stacks]

    def _parts(self, directions: Floats) -> tuple[Floats, list[Floats]]:
        """For directions (k, columns): U as (clusters, k, r), and F c for each stack as (clusters, m, k)."""
        along: list[Floats] = [stack[..., : directions.shape[1]] @ directions.T for stack in self.stacks]
        u = [(t * scale).mT @ f for f, t, scale in zip(self.stacks, along, self._adjustments, strict=True)]
        return np.concatenate(u), along

    def each(self, directions: Floats) -> Floats:
        """Satterthwaite's, tr(P)² / tr(P²), for each row of `directions` (k, r)."""
        step = max(1, _BATCH_CELLS // sum(stack[:, 0].size for stack in self.stacks))
        found = [np.empty(0)]
        for start in range(0, len(directions), step):
            own = directions[start : start + step] @ self.basis
            u, along = self._parts(own)
            shares = np.concatenate([(t * t).sum(axis=1) for t in along])
            across = _across_clusters(
                np.ascontiguousarray(u.swapaxes(0, 1)), len(directions) > _FEW_DIRECTIONS
            )
            total = (own**2).sum(axis=1) if self.others else shares.sum(axis=0)
            rest = (total - shares.sum(axis=0)) ** 2 / max(self.others, 1)
            with np.errstate(invalid="ignore", divide="ignore"):
                found.append(total**2 / ((shares**2).sum(axis=0) + across + rest))
        return np.asarray(np.maximum(np.concatenate(found), 1.0))

    def wishart(self, directions: Floats) -> float | None:
        """The degrees of freedom of the Wishart that matches the sandwich along orthonormal `directions`
        (q, r) in total variance (Pustejovsky and Tipton 2018). None where that would take too long."""
        q, clusters, r = len(directions), sum(map(len, self.stacks)), self.stacks[0].shape[2]
        if self.others or q * min(clusters, r) > 1500:
            return None
        u, along = self._parts(directions @ self.basis)

        def spread(blocks: Floats) -> float:
            return float((np.trace(blocks, axis1=1, axis2=2) ** 2).sum() + (blocks * blocks.mT).sum())

        if clusters <= r:
            flat = u.reshape(-1, r)
            across = spread(
                (flat @ flat.T).reshape(clusters, q, clusters, q).swapaxes(1, 2).reshape(-1, q, q)
            )
        else:
            flat = u.reshape(clusters, -1)
            products = (flat.T @ flat).reshape(q, r, q, r)
            across = float((products**2).sum() + (products * products.swapaxes(0, 2)).sum())
        return q * (q + 1) / (across - spread(u @ u.mT) + sum(spread(t.mT @ t) for t in along))
