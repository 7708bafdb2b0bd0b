"""One pass that profiles columns: exact counts and moments, and a seeded sample for quantiles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.data.cells.levels import count_values, missing
from fitline.data.chunk import Chunk
from fitline.data.options import Value
from fitline.data.source import Source
from fitline.data.store import Column
from fitline.engine.fold import fold
from fitline.numerics.arrays import Floats, checksum
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.quantiles import Distribution

MOST_COUNTED = 1000
SAMPLE_CELLS = 16_000_000


@dataclass(frozen=True)
class Drawn:
    """Values that each survived so many seeded tosses of a coin."""

    parts: Sequence[Floats]
    tosses: int = 0

    @property
    def count(self) -> int:
        return sum(map(len, self.parts))

    def halved(self) -> "Drawn":
        values = np.concatenate(self.parts)
        rng = np.random.default_rng([checksum(values.view(np.uint64)), self.tosses])
        return Drawn([np.compress(rng.integers(2, size=len(values), dtype=bool), values)], self.tosses + 1)

    def within(self, size: int, tosses: int = 0) -> "Drawn":
        return self.halved().within(size, tosses) if self.count > size or self.tosses < tosses else self

    def merge(self, other: "Drawn", size: int) -> "Drawn":
        tosses = max(self.tosses, other.tosses)
        parts = [part for own in (self, other) for part in own.within(size, tosses).parts]
        return Drawn(parts, tosses).within(size)


@dataclass(frozen=True)
class Profile:
    n: int
    missing: int
    infinite: int
    counts: Counter[Value] | None  # of the levels; None once there are too many
    ends: Floats  # the least and the greatest
    moments: Quadrature | None
    sample: Drawn
    size: int
    distribution: Distribution | None  # in place of the sample, where rows have frequencies

    def values(self) -> Floats:
        """In order."""
        if self.distribution is None:
            (values := np.concatenate(self.sample.parts)).sort()
            return values
        count = int(self.distribution.counts.sum())
        return self.distribution.ranked(np.rint(np.linspace(0, count - 1, min(count, self.size))))

    def merge(self, other: "Profile") -> "Profile":
        counts = None if self.counts is None or other.counts is None else self.counts + other.counts
        a, b, c, d = self.moments, other.moments, self.distribution, other.distribution
        return Profile(
            self.n + other.n,
            self.missing + other.missing,
            self.infinite + other.infinite,
            counts if counts is not None and len(counts) <= MOST_COUNTED else None,
            np.array([min(self.ends[0], other.ends[0]), max(self.ends[1], other.ends[1])]),
            a.merge(b) if a and b else a or b,
            self.sample.merge(other.sample, self.size),
            self.size,
            c.merge(d) if c and d else c or d,
        )


def _profile(column: Column, size: int, categorical: bool, counted: bool) -> Profile:
    values = column if isinstance(column, np.ndarray) else np.empty(0)
    ends, absent = [values.min(initial=np.inf), values.max(initial=-np.inf)], 0
    if not np.isfinite(ends).all():
        absent, values = int(missing(column).sum()), values[np.isfinite(values)]
        ends = [values.min(initial=np.inf), values.max(initial=-np.inf)]
    head = column[: 3 * MOST_COUNTED]
    counts = count_values(column) if categorical and len(count_values(head)) <= MOST_COUNTED else None
    return Profile(
        len(column) - absent,
        absent,
        len(column) - absent - len(values) if isinstance(column, np.ndarray) else 0,
        counts if counts is not None and len(counts) <= MOST_COUNTED else None,
        np.array(ends),
        Quadrature.of(values, 2) if len(values) else None,
        Drawn([np.empty(0) if counted else values]).within(size),
        size,
        Distribution.of(values) if counted and len(values) else None,
    )


def _profile_chunk(size: int, categorical: set[str], counted: bool, chunk: Chunk) -> list[Profile]:
    return [_profile(column, size, name in categorical, counted) for name, column in chunk.columns.items()]


def profiles(source: Source, names: Sequence[str], size: int) -> list[Profile] | None:
    categorical = {name for name, variable in source.variables(names).items() if variable.categorical}
    return fold(
        source,
        names,
        partial(_profile_chunk, size, categorical, source.has_frequencies),
        lambda a, b: list(map(Profile.merge, a, b)),
    )
