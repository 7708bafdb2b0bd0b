"""Cross-products of every pair of columns over the rows that have both. They add over chunks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.double_double import DD, EXACT_BLOCK, exact_products


@dataclass(frozen=True)
class Centred:
    """Each (k, k), about the means of the pair's own rows."""

    n: Floats
    products: Floats
    squares: Floats  # of column i, in the rows that it shares with column j
    unexplained: Floats  # 1 - r²
    doubtful: np.ndarray  # too much cancelled for plain doubles


@dataclass(frozen=True)
class PairSums:
    """Entry (i, j) of each layer, over rows with both: the count, and the sums of x_i, x_i² and x_i x_j."""

    layers: DD  # (4, k, k)

    def merge(self, other: "PairSums") -> "PairSums":
        return PairSums(self.layers + other.layers)

    def centred(self, centre: Floats, rounding: Floats) -> Centred:
        n, sums, raw, products = (self.layers[k] for k in range(4))
        means = sums / DD.of(np.maximum(n.hi, 1))
        squares, products = raw - sums * means, products - sums * means.T
        floor = np.maximum(1e-28 * raw.hi, n.hi * ((means.hi + centre[:, None]) * rounding[:, None]) ** 2)
        varies = squares.hi > floor
        scale = 2.0 ** -(np.frexp(np.where(varies, squares.hi, 1.0))[1] // 2)
        own, shared = squares.scaled(scale**2), products.scaled(scale * scale.T)
        both = own * own.T
        with np.errstate(divide="ignore", invalid="ignore"):
            unexplained = np.where(varies & varies.T, (both - shared * shared).hi / both.hi, np.nan)
            kept = squares.hi / raw.hi
        unexplained[unexplained < 1e-28] = 0.0
        doubtful = ((kept < 1e-3) | (unexplained * np.minimum(kept, kept.T) < 1e-3)) & ~np.eye(
            len(centre), dtype=bool
        )
        return Centred(
            n.hi, products.hi, np.where(varies, squares.hi, 0.0), unexplained, doubtful | doubtful.T
        )


def pair_sums(columns: Sequence[Floats], centre: Floats, exact: bool) -> PairSums:
    k, n = len(columns), len(columns[0])
    layers = DD.of(np.zeros((4, k, k)))
    step = EXACT_BLOCK if exact or k > 32 else 8 * EXACT_BLOCK
    for start in range(0, n, step):
        block = np.array([column[start : start + step] for column in columns])
        absent = np.isnan(block)
        has_gaps = bool(absent.any())
        present = (~absent if has_gaps else ~absent[:1]).astype(float)
        counts = np.dot(present, present.T)
        if exact:
            x = DD.of(np.where(absent, centre[:, None], block)).plus(-centre[:, None])
            found = (
                DD.of(counts),
                exact_products(x, DD.of(present)),
                exact_products(x * x, DD.of(present)),
                exact_products(x, x),
            )
            for layer, part in enumerate(found):
                layers[layer] = layers[layer] + part
            continue
        block -= centre[:, None]
        if has_gaps:
            np.putmask(block, absent, 0.0)
        layers.hi[0] += counts
        layers.hi[1] += np.dot(block, present.T)
        layers.hi[3] += np.dot(block, block.T)
        layers.hi[2] += np.dot(np.square(block, out=block), present.T)
    return PairSums(layers)
