"""The long-run covariance of a series of scores, as the mean square of their first cosine transforms
(Lazarus, Lewis, Stock and Watson 2018)."""

from dataclasses import dataclass

import numpy as np

from fitline.numerics.arrays import Floats

FEWEST_PERIODS, FEWEST_COSINES, MOST_COSINES = 8, 3, 100


def cosine_count(scores: Floats, periods: int) -> int:
    """0.4 periods^(2/3), or fewer: as many as keep the bias near a tenth, were the most persistent score
    AR(1).

    The scores (spans, r) may be sums over spans of several periods.
    """
    squares = (scores**2).sum(axis=0)
    is_varying = squares > 1e-16 * squares.max()
    rho = float(((scores[1:] * scores[:-1]).sum(axis=0)[is_varying] / squares[is_varying]).max(initial=0.0))
    safe = 0.18 * len(scores) * (1 - rho) / max(rho, 1e-9) ** 0.5
    return int(np.clip(min(0.4 * periods ** (2 / 3), safe), FEWEST_COSINES, MOST_COSINES))


@dataclass(frozen=True)
class Cosines:
    waves: Floats  # (count, spans), each of mean square 1

    @classmethod
    def of(cls, count: int, lengths: Floats) -> "Cosines":
        middles = (np.cumsum(lengths) - lengths / 2) / lengths.sum()
        return cls(np.sqrt(2) * np.cos(np.pi * np.arange(1, count + 1)[:, None] * middles))

    def sandwich(self, scores: Floats, products: Floats, directions: Floats) -> tuple[Floats, Floats, Floats]:
        """A trend or a step takes up the very waves that the errors are measured by. So, as Bell and
        McCaffrey do for clusters, scale the meat to be unbiased under independent errors, and take
        Satterthwaite's degrees of freedom for `directions` (k, r). `products` is each span's Q'Q, (spans, r,
        r).

        Gives the meat, those degrees of freedom, and the directions (m, r) that cannot be measured.
        """
        taken = np.tensordot(self.waves, products, 1)
        expected = np.tensordot((self.waves**2).mean(axis=0), products, 1) - (taken @ taken).mean(axis=0)
        values, vectors = np.linalg.eigh(expected)
        seen = vectors[:, values > 1e-8]
        scale = seen / np.sqrt(values[values > 1e-8]) @ seen.T
        df = np.full(len(directions), np.nan)
        for k, direction in enumerate(directions @ scale):
            lost = taken @ direction
            form = self.waves * (products @ direction @ direction) @ self.waves.T - lost @ lost.T
            df[k] = np.trace(form) ** 2 / (form**2).sum() if form.any() else np.nan
        transforms = self.waves @ scores @ scale
        return (
            transforms.T @ transforms / len(transforms),
            np.maximum(df, 1.0),
            vectors[:, values <= 1e-8].T,
        )
