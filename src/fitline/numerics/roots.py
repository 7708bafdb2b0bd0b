"""Where a test changes its answer."""

from collections.abc import Callable

import numpy as np

from fitline.numerics.arrays import Floats, Mask

_PARTS, _ROUNDS = 16, 14


def boundaries(test: Callable[[Floats], Mask], starts: Floats, stops: Floats) -> Floats:
    """Between each start and its stop, the last point at which `test` is as at the start, to full precision.

    `test` takes and gives arrays (brackets, points).
    """
    rows = np.arange(len(starts))
    for _ in range(_ROUNDS if len(rows) else 0):
        points = np.linspace(starts, stops, _PARTS + 1, axis=1)
        passed = test(points)
        k = np.maximum(np.argmax(passed != passed[:, :1], axis=1), 1)
        starts, stops = points[rows, k - 1], points[rows, k]
    return starts
