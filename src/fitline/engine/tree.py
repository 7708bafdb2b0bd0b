"""One chunk's outcome, and the fixed tree in which outcomes merge wherever they were computed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from fitline.data.source import Chunk
from fitline.errors import FitlineError, RowError

T = TypeVar("T")
Summarise = Callable[[Chunk], T | None]  # None for a chunk that has nothing to add
Merge = Callable[[T, T], T]


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """An error travels as a value, so that the first in the data is reported, with its true row."""

    summary: T | None = None
    error: FitlineError | None = None
    sizes: tuple[int, ...] = ()
    checksums: tuple[Mapping[str, int], ...] = ()


def summarise_part(load: Callable[[], Chunk], summarise: Summarise[T], first_row: int) -> Outcome[T]:
    try:
        # Values that are not finite are looked for where they matter, and reported by row.
        with np.errstate(all="ignore"):
            chunk = load()
            summary = (
                summarise(replace(chunk, first_row=first_row) if first_row else chunk) if chunk.size else None
            )
    except FitlineError as error:
        return Outcome(error=error)
    return Outcome(summary, None, (chunk.size,), (chunk.checksums,))


def merge_outcomes(merge: Merge[T], left: Outcome[T], right: Outcome[T]) -> Outcome[T]:
    if left.error or right.error:
        shifted = right.error.shifted(sum(left.sizes)) if isinstance(right.error, RowError) else right.error
        return Outcome(error=left.error or shifted)
    a, b = left.summary, right.summary
    try:
        with np.errstate(all="ignore"):
            summary = b if a is None else a if b is None else merge(a, b)
    except FitlineError as error:
        return Outcome(error=error)
    return Outcome(summary, None, left.sizes + right.sizes, left.checksums + right.checksums)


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
