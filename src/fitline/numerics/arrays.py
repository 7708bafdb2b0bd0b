"""Names for array types, and small helpers on them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

ROUNDOFF = 2.0**-53


def power_of_two_above(values: Floats) -> Floats:
    """The least power of two above each magnitude (1 for 0): scaling by it never rounds."""
    result: Floats = np.ldexp(1.0, np.minimum(np.frexp(values)[1], 1023))
    return result


def centre_and_unit(values: Floats) -> tuple[float, float]:
    """A provisional centre, and a power of two to divide by, which is 1 unless squares would leave the
    range of floats. The centre is the median, rounded to the spread so that it gives no row's value away;
    a constant is its own centre, and cancels exactly."""
    ordered = np.sort(values[:: max(1, len(values) // 256)])
    size = max(-float(ordered[0]), float(ordered[-1])) or float(np.abs(values).max())
    unit = 1.0 if size == 0 or 1e-30 < size < 1e30 else float(power_of_two_above(np.array(size)))
    low, middle, high = (float(ordered[len(ordered) * k // 4]) / unit for k in (1, 2, 3))
    if not 0 < high - low < math.inf:
        return middle, unit
    return middle - math.remainder(middle, 2.0 ** (math.frexp(high - low)[1] - 2)), unit


def checksum(words: NDArray[np.uint64]) -> int:
    """Changes with any value and with nearly any reordering, at the speed of a sum."""
    lanes = 1021
    whole = len(words) // lanes * lanes
    folded = np.concatenate([words[:whole].reshape(-1, lanes).sum(axis=0), words[whole:]])
    return unordered_hash(folded + np.arange(len(folded), dtype=np.uint64))


def unordered_hash(words: NDArray[np.uint64]) -> int:
    """A hash that adds over chunks, modulo 2**64."""
    mixed = words >> np.uint64(32)
    mixed ^= words
    return (int(np.dot(mixed, mixed)) + int(mixed.sum())) % 2**64
