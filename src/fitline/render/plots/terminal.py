"""Residuals against fitted values, in characters."""

import numpy as np

from fitline.fitting.sampling import Sample
from fitline.results.blocks import Block, Heading, Verbatim
from fitline.results.numbers import beside_error, number

_HEIGHT, _WIDTH = 11, 60
_SHADES = "·•●"


def residual_plot(sample: Sample) -> list[Block]:
    """A heavier dot marks more rows."""
    x, y = sample.fitted, sample.residuals * sample.fit.y_unit * np.sqrt(sample.weights)
    low, high, reach = float(x.min()), float(x.max()), float(np.abs(y).max())
    across = (x - low) / (high - low) if high > low else np.full(len(x), 0.5)
    counts = np.zeros((_HEIGHT, _WIDTH))
    cells = np.rint([(1 - y / reach) / 2 * (_HEIGHT - 1), across * (_WIDTH - 1)]).astype(int)
    np.add.at(counts, tuple(cells), 1)
    shades = np.digitize(counts, [1, counts.max() / 8, counts.max() / 2] if counts.max() > 8 else [1, 1, 2])
    ticks = {0: number(reach, 2), _HEIGHT // 2: "0", _HEIGHT - 1: number(-reach, 2)}
    margin = max(map(len, ticks.values()))
    lines = [
        f"{ticks.get(k, ''):>{margin}} │"
        + "".join((("─" if k == _HEIGHT // 2 else " ") + _SHADES)[shade] for shade in row)
        for k, row in enumerate(shades)
    ]
    left, right = (beside_error(end, (high - low) / 10) for end in (low, high))
    lines.append(f"{'':{margin + 2}}{left}{right:>{_WIDTH - len(left)}}")
    title = f"{'Weighted residuals' if sample.fit.spec.weights else 'Residuals'} against fitted values"
    return [
        Heading(title + (" (a seeded sample, with the extremes)" if not sample.complete else "")),
        Verbatim(lines),
    ]
