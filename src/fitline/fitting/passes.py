"""A pass over the rows that a fit uses, in batches that are short enough to expand."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import fold
from fitline.engine.tree import Merge, T
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit

_BATCH_CELLS = 1 << 21


def merged(a: Any, b: Any) -> Any:
    """Of two summaries, or of two tuples of them. None stands for one that is not wanted."""
    return tuple(map(merged, a, b)) if isinstance(a, tuple) else None if a is None else a.merge(b)


def _over_chunk(
    fit: Fit, summarise: Callable[[FittedBatch], T], merge: Merge[T], width: int, chunk: Chunk
) -> T | None:
    batch = fit.in_chunk(chunk)
    return reduce(merge, map(summarise, batch.runs(max(_BATCH_CELLS // width, 1)))) if batch.n else None


def over_batches(
    fit: Fit, source: Source, summarise: Callable[[FittedBatch], T], merge: Merge[T] = merged, width: int = 1
) -> T:
    """`width` is the number of columns that `summarise` makes for each row."""
    width = max(width, fit.design.width if fit.groups else 1)
    found = fold(
        source, list(fit.design.variables), partial(_over_chunk, fit, summarise, merge, width), merge
    )
    assert found is not None
    return found
