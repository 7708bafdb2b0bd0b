"""Numbers held as the unevaluated sum of two doubles, about 32 digits (Dekker 1971)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fitline.numerics.arrays import Floats, Ints, power_of_two_above

EXACT_BLOCK = 4096  # 2**12 products of two 20-bit slices add up within a double's 53 bits
_SLICE_BITS = 20
_SLICES = 4


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    s = a + b
    v = s - a
    return s, (a - (s - v)) + (b - v)


def _halves(a: Any) -> tuple[Any, Any]:
    t = 134217729.0 * a
    high = t - (t - a)
    return high, a - high


@dataclass(slots=True)
class DD:
    hi: Any
    lo: Any

    @classmethod
    def of(cls, values: Any) -> Self:
        return cls(values, np.zeros(np.shape(values)))

    @classmethod
    def _tidy(cls, hi: Any, lo: Any) -> Self:
        s = hi + lo
        return cls(s, lo - (s - hi))

    def __getitem__(self, index: Any) -> "DD":
        return DD(self.hi[index], self.lo[index])

    def __setitem__(self, index: Any, value: "DD") -> None:
        self.hi[index], self.lo[index] = value.hi, value.lo

    @property
    def T(self) -> "DD":
        return DD(self.hi.T, self.lo.T)

    def scaled(self, powers_of_two: Any) -> "DD":
        return DD(self.hi * powers_of_two, self.lo * powers_of_two)

    def plus(self, doubles: Any) -> "DD":
        s, e = _two_sum(self.hi, doubles)
        return DD._tidy(s, e + self.lo)

    def __neg__(self) -> "DD":
        return DD(-self.hi, -self.lo)

    def __add__(self, other: "DD") -> "DD":
        s, e = _two_sum(self.hi, other.hi)
        return DD._tidy(s, e + (self.lo + other.lo))

    def __sub__(self, other: "DD") -> "DD":
        return self + -other

    def __mul__(self, other: "DD") -> "DD":
        p = self.hi * other.hi
        (a, b), (c, d) = _halves(self.hi), _halves(other.hi)
        e = ((a * c - p) + a * d + b * c) + b * d
        return DD._tidy(p, e + (self.hi * other.lo + self.lo * other.hi))

    def __truediv__(self, other: "DD") -> "DD":
        q = self.hi / other.hi
        return DD._tidy(q, (self - other * DD(q, 0.0)).hi / other.hi)

    def __pow__(self, exponent: int) -> "DD":
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half


def _slices(a: DD) -> tuple[Floats, Floats]:
    """Split each row of `a` (k, n), scaled below 1, into slices (4, k, n) that add up to it.

    The first three hold 20 bits each on a common grid; the last holds whatever is left, where
    rounding costs less than 2**-110 (Ozaki, Ogita, Oishi and Rump 2012).
    """
    scale = power_of_two_above(np.abs(a.hi).max(axis=1, keepdims=True, initial=0.0))
    rest = a.hi / scale
    slices = np.empty((_SLICES, *rest.shape))
    for k, piece in enumerate(slices[:-1], 1):
        if k == _SLICES - 1:
            rest, tail = _two_sum(rest, a.lo / scale)
        grid = 1.5 * 2.0 ** (52 - k * _SLICE_BITS)
        np.add(rest, grid, out=piece)
        piece -= grid
        rest -= piece
    np.add(rest, tail, out=slices[-1])
    return slices, scale


def exact_products(a: DD, b: DD) -> DD:
    """a b' for a (j, n) and b (k, n), to about 32 digits of each row's largest value."""
    j, k = len(a.hi), len(b.hi)
    total = DD.of(np.zeros((j, k)))
    for start in range(0, a.hi.shape[1], EXACT_BLOCK):
        block = np.s_[:, start : start + EXACT_BLOCK]
        left, left_scale = _slices(a[block])
        right, right_scale = (left, left_scale) if b is a else _slices(b[block])
        n = left.shape[2]
        parts = np.dot(left.reshape(-1, n), right.reshape(-1, n).T).reshape(_SLICES, j, _SLICES, k)
        # Slices of equal depth share a grid, so these sums do not round; the deepest are tiny.
        product = DD(*_two_sum(parts[0, :, 0], parts[0, :, 1] + parts[1, :, 0]))
        product = product.plus(parts[0, :, 2] + parts[1, :, 1] + parts[2, :, 0])
        deep = parts[3].sum(axis=1) + parts[:3, :, 3].sum(axis=0)
        product = product.plus(deep + (parts[1, :, 2] + parts[2, :, 1] + parts[2, :, 2]))
        product = product.scaled(left_scale * right_scale.T)
        total = total + product if start else product
    return total


def exact_group_sums(codes: Ints, values: DD, groups: int) -> DD:
    """Sums by group of each row of `values` (k, n), as (k, groups)."""
    slices, scale = _slices(values)
    total = DD.of(np.zeros((len(scale), groups)))
    for piece in slices:
        total = total.plus(np.array([np.bincount(codes, row, groups) for row in piece]))
    return total.scaled(scale)
