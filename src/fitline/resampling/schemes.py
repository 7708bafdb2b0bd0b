"""How a resample is drawn: how often it holds each unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.data.cells.levels import factorise
from fitline.errors import FitlineError
from fitline.fitting.sampling import Sample
from fitline.numerics.arrays import Floats, Ints
from fitline.resampling.units import Units, clusters_of, periods_of

FEWEST_UNITS, MANY_PIECES = 3, 20


def _tallied(draws: Ints, size: int) -> Ints:
    """How often each of `size` values is in each row of draws, which it overwrites."""
    draws += size * np.arange(len(draws))[:, None]
    return np.bincount(draws.ravel(), minlength=len(draws) * size).reshape(len(draws), size)


def _with_replacement(size: int, count: int, rng: np.random.Generator) -> Ints:
    return _tallied(rng.integers(size, size=(count, size)), size)


@dataclass(frozen=True)
class Scheme:
    words: str
    codes: Ints | None  # each row's unit, unless it is its own
    size: int
    pieces: float  # how many independent ones a resample has
    block: int = 1
    ways: Sequence[Ints] = ()  # for crossed clusters, each unit's cluster of either kind

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, size). Blocks run round the end (Politis and Romano 1992). Crossed clusters are drawn
        apart, and their counts multiplied (Owen 2007)."""
        if self.ways:
            first, second = (_with_replacement(way.max() + 1, count, rng)[:, way] for way in self.ways)
            return first * second * 1.0
        if self.block == 1:
            return _with_replacement(self.size, count, rng).astype(float)
        starts = rng.integers(self.size, size=(count, -(-self.size // self.block), 1))
        draws = (starts + np.arange(self.block)).reshape(count, -1)[:, : self.size] % self.size
        return _tallied(draws, self.size).astype(float)


def _block_length(rows: Sample, periods: Ints) -> int:
    """Andrews' (1991) rule for the most persistent score, and at least the cube root of the periods."""
    scores = rows.x.dot(rows.fit.solution.root[:, :50]).T * (rows.weights * rows.residuals)
    sums, size = np.array([np.bincount(periods, score) for score in scores]), int(periods.max()) + 1
    with np.errstate(invalid="ignore"):
        rho = (
            np.nan_to_num((sums[:, 1:] * sums[:, :-1]).sum(axis=1) / (sums**2).sum(axis=1))
            .max()
            .clip(0, 0.97)
        )
    return int(
        np.clip(
            round((max(1.5 * (2 * rho / (1 - rho**2)) ** 2, 1.0) * size) ** (1 / 3)), 1, max(size // 4, 1)
        )
    )


def scheme_for(rows: Sample) -> Scheme:
    fit = rows.fit
    clusters, periods = clusters_of(fit), periods_of(fit)
    if not clusters and fit.groups and (main := fit.groups.groupings[fit.groups.main]).count >= MANY_PIECES:
        clusters = [Units("clusters", tuple(main.names))]  # drawing rows would empty the small groups
    if periods and (fit.spec.se == "hac" or not clusters):
        codes = periods.codes(rows)
        size, block = int(codes.max()) + 1, _block_length(rows, codes)
        found = Scheme(f"blocks of {block} neighbouring {periods.words}", codes, size, size / block, block)
    elif len(clusters) == 2:
        ways = [units.codes(rows) for units in clusters]
        examples, cells = factorise([way * 1.0 for way in ways])
        words = f"{clusters[0].words} and {clusters[1].words}"
        fewer = min(int(way.max()) + 1 for way in ways)
        found = Scheme(words, cells, len(examples), fewer, ways=[way[examples] for way in ways])
    elif clusters:
        size = int((codes := clusters[0].codes(rows)).max()) + 1
        found = Scheme(f"the {size:,} {clusters[0].words}", codes, size, size)
    else:
        found = Scheme(f"the {rows.n:,} rows", None, rows.n, rows.n)
    if found.pieces < FEWEST_UNITS:
        raise FitlineError(f"There is too little to resample: {found.words}.")
    return found
