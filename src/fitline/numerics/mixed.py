"""The profiled likelihood of y = X b + Z u + e, with one grouping factor, from each group's sums.

The effects u of a group have the covariance sigma² L L'. With Z_g'Z_g = R'R and Z_g'[X y] = R'S, the
cross-products under the errors' inverse covariance are G = within + sum of S' (I + R L L'R')^-1 S, a sum
in which nothing cancels (after Bates, Mächler, Bolker and Walker 2015).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.errors import FitlineError
from fitline.numerics.arrays import Floats, Mask

_STEP = 1e-5


def inverse_roots(products: Floats) -> Floats:
    """For each Z_g'Z_g (groups, q, q), a P for which Z_g P has orthonormal or zero columns."""
    if products.shape[1] == 1:
        return np.divide(1, np.sqrt(products), out=np.zeros_like(products), where=products > 0)
    values, vectors = np.linalg.eigh(products)
    return np.asarray(vectors / np.sqrt(np.where(values > 1e-12 * values[:, -1:], values, np.inf))[:, None])


def _inverses(matrices: Floats) -> Floats:
    return 1 / matrices if matrices.shape[1] == 1 else np.linalg.inv(matrices)


def _times(a: Floats, b: Floats) -> Floats:
    return a * b if a.shape[-1] == 1 else a @ b


@dataclass(frozen=True)
class MixedSums:
    roots: Floats  # R (groups, q, q)
    sums: Floats  # S (groups, q, p + 1)
    within: Floats  # (p + 1, p + 1) of what Z leaves of [X y]
    free: Mask  # (q, q) the entries of L that are parameters
    n: int


@dataclass(frozen=True)
class Profile:
    """At one value of L's free entries, with b and sigma at their best."""

    data: MixedSums
    is_restricted: bool
    theta: Floats

    def at(self, theta: Floats) -> "Profile":
        return Profile(self.data, self.is_restricted, theta)

    @cached_property
    def factor(self) -> Floats:
        factor = np.zeros(self.data.free.shape)
        factor[self.data.free] = self.theta
        return factor

    @cached_property
    def _scaled(self) -> Floats:
        roots = self.data.roots
        return (roots.reshape(-1, roots.shape[2]) @ self.factor).reshape(roots.shape)

    @cached_property
    def _covariances(self) -> Floats:
        return np.asarray(np.eye(len(self.factor)) + _times(self._scaled, self._scaled.mT))

    @cached_property
    def _precisions(self) -> Floats:
        return _inverses(self._covariances)

    @cached_property
    def _weighted(self) -> Floats:
        return _times(self._precisions, self.data.sums)

    @cached_property
    def gram(self) -> Floats:
        width = len(self.data.within)
        gram = self.data.within + self.data.sums.reshape(-1, width).T @ self._weighted.reshape(-1, width)
        return (gram + gram.T) / 2

    @cached_property
    def lower(self) -> Floats:
        return np.linalg.cholesky(self.gram)

    @property
    def df(self) -> int:
        return self.data.n - (len(self.data.within) - 1) * self.is_restricted

    @property
    def variance(self) -> float:
        return float(self.lower[-1, -1] ** 2 / self.df)

    @cached_property
    def deviance(self) -> float:
        """-2 log likelihood, restricted or not, for X and y as they are in the sums."""
        logs = np.log(self._covariances) if len(self.factor) == 1 else np.linalg.slogdet(self._covariances)[1]
        of_x = 2 * np.log(self.lower.diagonal()[:-1]).sum() * self.is_restricted
        return float(logs.sum() + of_x + self.df * (1 + math.log(2 * math.pi * self.variance)))

    @cached_property
    def gradient(self) -> Floats:
        roots = self.data.roots
        scales = np.append(np.full(len(self.gram) - 1, self.is_restricted), self.df**0.5)
        pulls = _times(roots.mT, self._weighted).reshape(-1, len(scales)) @ (
            np.linalg.inv(self.lower).T * scales
        )
        pulls = pulls.reshape(len(roots), len(self.factor), -1)
        slope = _times(roots.mT, _times(self._precisions, roots)).sum(axis=0)
        slope -= np.tensordot(pulls, pulls, ([0, 2], [0, 2]))
        return np.asarray(2 * slope @ self.factor)[self.data.free]

    @cached_property
    def _neighbours(self) -> list[tuple["Profile", "Profile", float]]:
        sizes = np.broadcast_to(np.linalg.norm(self.factor, axis=1)[:, None], self.factor.shape)[
            self.data.free
        ]
        steps = _STEP * np.maximum(sizes, self.least_visible)
        return [(self.at(self.theta + d), self.at(self.theta - d), 2 * d.sum()) for d in np.diag(steps)]

    @cached_property
    def least_visible(self) -> float:
        """The size of L at which a typical group's effect matches the error of its mean."""
        return float(1 / math.sqrt((self.data.roots**2).sum() / len(self.data.roots)))

    @cached_property
    def hessian(self) -> Floats:
        rows = np.array([(above.gradient - below.gradient) / step for above, below, step in self._neighbours])
        return np.asarray((rows + rows.T) / 2)

    @cached_property
    def inverse_hessian_root(self) -> Floats:
        """(k, parameters), without the directions in which the likelihood is flat."""
        scale = np.array([step for *_, step in self._neighbours]) / (2 * _STEP)
        values, vectors = np.linalg.eigh(self.hessian * scale * scale[:, None])
        is_curved = values > max(1e-8 * values[-1], 1e-7)
        return np.asarray((vectors[:, is_curved] / np.sqrt(values[is_curved])).T * scale)

    def covariance_slopes(self) -> Floats:
        """How b's covariance, in units in which it is I, moves with each independent error of L: (k, p,
        p)."""
        lower = self.lower[:-1, :-1]

        def relative(other: Profile) -> Floats:
            half = np.linalg.solve(other.lower[:-1, :-1], lower)
            return np.asarray(half.T @ half * (other.variance / self.variance))

        slopes = np.array(
            [(relative(above) - relative(below)) / step for above, below, step in self._neighbours]
        )
        return np.tensordot(self.inverse_hessian_root, slopes, 1)

    def effects(self, sums: Floats) -> tuple[Floats, Floats]:
        """Each group's predicted u for the columns whose S is `sums`, (groups, q, k); and a root of u's
        covariance given the data and b, over sigma, (groups, q, q)."""
        inner = np.eye(len(self.factor)) + _times(self._scaled.mT, self._scaled)
        roots = self.factor @ np.linalg.cholesky(_inverses(inner))
        return self.factor @ _times(self._scaled.mT, _times(self._precisions, sums)), roots


def maximise(data: MixedSums, is_restricted: bool) -> Profile:
    from scipy.optimize import minimize

    identity = np.eye(len(data.free))[data.free]
    first = Profile(data, is_restricted, identity)
    # The likelihood can have a peak at 0 and another beyond, so the start is the best of a wide range.
    sizes = first.least_visible * np.array([0.3, 1, 3, 10, 100, 1e3, 1e5])
    start = min((first.at(size * identity) for size in sizes), key=lambda found: found.deviance).theta
    unit, latest = max(float(np.abs(start).max()), first.least_visible), [first]

    def at(scaled: Floats) -> Profile:
        if not np.array_equal(latest[0].theta, scaled * unit):
            latest[0] = first.at(scaled * unit)
        return latest[0]

    found = minimize(
        lambda scaled: at(scaled).deviance,
        start / unit,
        jac=lambda scaled: at(scaled).gradient * unit,
        hess=lambda scaled: at(scaled).hessian * unit**2,
        method="trust-exact",
        options={"gtol": 1e-5, "maxiter": 500, "initial_trust_radius": 0.5},
    )
    best = at(found.x)
    # The deviance is too flat at its foot to show the last digits, but its gradient shows them.
    root = best.inverse_hessian_root
    if not np.linalg.norm(root @ best.gradient) < 0.01:
        raise FitlineError(
            "The random effects did not converge, so there are no estimates. Let fewer terms vary by group."
        )
    for _ in range(2):
        best = best.at(best.theta - root.T @ (root @ best.gradient))
    return best.at(np.where(np.abs(best.theta) < 1e-4 * first.least_visible, 0.0, best.theta))


@dataclass(frozen=True)
class Satterthwaite:
    """Degrees of freedom from the curvature of the likelihood (Giesbrecht and Burns 1985)."""

    slopes: Floats  # as Profile.covariance_slopes gives
    df: int  # of sigma

    def each(self, directions: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            moves = ((directions @ self.slopes) * directions).sum(axis=2) / (directions**2).sum(axis=1)
        return np.asarray(1 / (1 / self.df + (moves**2).sum(axis=0)))
