"""One chunk's outcome, and the fixed tree in which outcomes merge wherever they were computed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fitline.data.chunk import Chunk, Extent
from fitline.errors import FitlineError, RowError

T = TypeVar("T")
Summarise = Callable[[Chunk], T | None]  # None for a chunk that has nothing to add
Merge = Callable[[T, T], T]


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """An error travels as a value, so that the first in the data is reported, with its true row."""

    summary: T | None = None
    error: FitlineError | None = None
    extents: tuple[Extent, ...] = ()
    checksums: tuple[Mapping[str, int], ...] = ()


def summarise_part(load: Callable[[Extent], Chunk], summarise: Summarise[T], before: Extent) -> Outcome[T]:
    try:
        # Values that are not finite are looked for where they matter, and reported by row.
        with np.errstate(all="ignore"):
            chunk = load(before)
            summary = summarise(chunk) if chunk.size else None
    except FitlineError as error:
        return Outcome(error=error)
    return Outcome(summary, None, (chunk.extent,), (chunk.checksums,))


def by_row(summarise: Summarise[T], chunk: Chunk) -> T | None:
    return chunk.passed_to(summarise)


def by_case(summarise: Summarise[T], merge: Merge[T], chunk: Chunk) -> T | None:
    """As if each row were written out as often as its frequency, in a step for each binary digit of those.

    A summary merged with itself is that of its rows taken twice.
    """
    if chunk.counts is None:
        return chunk.passed_to(summarise)
    total = None
    for digit in reversed(range(int(chunk.counts.max()).bit_length())):
        rows = np.flatnonzero(chunk.counts >> digit & 1)
        found = chunk.take(rows).passed_to(summarise) if len(rows) else None
        total = _either(merge, _either(merge, total, total), found)
    return total


def _either(merge: Merge[T], a: T | None, b: T | None) -> T | None:
    return b if a is None else a if b is None else merge(a, b)


def merge_outcomes(merge: Merge[T], left: Outcome[T], right: Outcome[T]) -> Outcome[T]:
    if left.error or right.error:
        rows = sum(extent.rows for extent in left.extents)
        shifted = right.error.shifted(rows) if isinstance(right.error, RowError) else right.error
        return Outcome(error=left.error or shifted)
    try:
        with np.errstate(all="ignore"):
            summary = _either(merge, left.summary, right.summary)
    except FitlineError as error:
        return Outcome(error=error)
    return Outcome(summary, None, left.extents + right.extents, left.checksums + right.checksums)


def merge_in_tree(items: Iterable[T], merge: Merge[T]) -> T:
    """Merge neighbours of equal depth, as a binary counter carries: few items are held at once."""
    stack: list[T] = []
    for count, item in enumerate(items, 1):
        stack.append(item)
        for _ in range((count & -count).bit_length() - 1):
            stack[-2:] = [merge(stack[-2], stack[-1])]
    while len(stack) > 1:
        stack[-2:] = [merge(stack[-2], stack[-1])]
    return stack[0]
