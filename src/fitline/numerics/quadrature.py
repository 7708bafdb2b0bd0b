"""A few weighted points with the same first moments as many values: a summary that merges."""

from dataclasses import dataclass

import numpy as np

from fitline.numerics.arrays import Floats, centre_and_unit, power_of_two_above

_MANY, _BINS, _MOST_KEPT = 30_000, 512, 8192


@dataclass(frozen=True)
class Recurrence:
    """Orthonormal polynomials: b[k] p[k+1] = (x - a[k]) p[k] - b[k-1] p[k-1], p[0] = total^-1/2."""

    total: float
    a: Floats
    b: Floats

    def values(self, x: Floats) -> list[Floats]:
        """p[1], p[2], ... at x."""
        before, polynomials = np.zeros_like(x), [np.full_like(x, self.total**-0.5)]
        for a, b in zip(self.a, self.b, strict=False):
            last = polynomials[-1]
            polynomials.append(((x - a) * last - before) / b)
            before = b * last
        return polynomials[1:]


def _two_points(values: Floats) -> tuple[Floats, Floats]:
    """With the values' mean, variance and skewness."""
    unit = float(
        power_of_two_above(np.array(max(values.max(), -values.min())))
    )  # so that cubes stay in range
    values /= unit
    n, mean = len(values), values.mean()
    values -= mean
    squares = values * values
    if not (total := squares.sum()):
        return np.array([mean * unit]), np.array([float(n)])
    recurrence = np.array([[0.0, 0.0], [np.sqrt(total / n), squares @ values / total]])
    nodes, vectors = np.linalg.eigh(recurrence)
    return (mean + nodes) * unit, n * vectors[0] ** 2


def _by_bins(values: Floats) -> tuple[Floats, Floats]:
    """Two points for each narrow bin, with its count, mean and variance."""
    step = float(values.max() - (low := values.min())) / _BINS or 1.0
    places = values - low
    places *= 1 / step
    bins = places.astype(np.intp)
    places -= bins
    counts = np.bincount(bins)
    filled = np.flatnonzero(counts)
    means, squares = (np.bincount(bins, own)[filled] / counts[filled] for own in (places, places * places))
    spreads = np.sqrt(np.maximum(squares - means**2, 0.0))
    return low + step * (filled + means + [-spreads, spreads]).ravel(), np.tile(counts[filled] / 2, 2)


@dataclass(frozen=True)
class Quadrature:
    """A Gauss rule: `size` points match moments up to 2 size - 1 (Golub and Welsch 1969)."""

    origin: float  # points are origin + nodes, so that a large offset costs no digits
    nodes: Floats
    weights: Floats
    size: int
    count: int  # of the values it stands for

    @classmethod
    def of(cls, values: Floats, size: int, weights: Floats | None = None) -> "Quadrature":
        centre, unit = centre_and_unit(values)
        if weights is None and size == 2 and len(values) > _MANY:
            return cls(centre * unit, *_two_points(values - centre * unit), size, len(values))
        weights = np.ones(len(values)) if weights is None else weights
        whole = cls(centre * unit, values - centre * unit, weights, size, len(values))
        return whole.compressed() if len(values) > 1024 else whole

    @classmethod
    def roughly(cls, values: Floats, size: int) -> "Quadrature":
        """For values of about unit size. Of many, the moments beyond the second are only close."""
        if len(values) <= _MANY:
            return cls.of(values, size)
        return cls(0.0, *_by_bins(values), size, len(values))

    def merge(self, other: "Quadrature") -> "Quadrature":
        nodes = np.concatenate([self.nodes, other.nodes + (other.origin - self.origin)])
        weights = np.concatenate([self.weights, other.weights])
        whole = Quadrature(self.origin, nodes, weights, self.size, self.count + other.count)
        return whole.compressed() if len(nodes) > _MOST_KEPT else whole

    def recurrence(self) -> Recurrence:
        """Lanczos steps on the nodes; fewer than `size` where they have fewer distinct values."""
        total, span = float(self.weights.sum()), float(np.abs(self.nodes).max()) or 1.0
        x = self.nodes / span
        vectors = np.empty((self.size, len(x)))
        vectors[0] = np.sqrt(self.weights / total)
        a, b = [], []
        for k in range(1, self.size + 1):
            v = x * vectors[k - 1]
            a.append(v @ vectors[k - 1])
            if k == self.size:
                break
            for _ in range(2):
                v -= (vectors[:k] @ v) @ vectors[:k]
            length = np.linalg.norm(v)
            if length < 1e-11:
                break
            b.append(length)
            vectors[k] = v / length
        return Recurrence(total, np.array(a) * span, np.array(b) * span)

    def mean_and_spread(self) -> tuple[float, float]:
        """The spread is the SD with divisor n."""
        steps = self.recurrence()
        return float(self.origin + steps.a[0]), float(steps.b[0]) if len(steps.b) else 0.0

    def compressed(self) -> "Quadrature":
        steps = self.recurrence()
        nodes, vectors = np.linalg.eigh(np.diag(steps.a) + np.diag(steps.b, -1))
        return Quadrature(self.origin, nodes, steps.total * vectors[0] ** 2, self.size, self.count)
