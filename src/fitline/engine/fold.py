"""Passes over a Source. Memory, a large file and a cluster differ only in who runs the loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, repeat
from typing import Any

import numpy as np
import polars as pl

from fitline.data.chunk import Chunk, Extent
from fitline.data.source import Source
from fitline.data.store import Column
from fitline.engine import cluster
from fitline.engine.progress import READING, on_progress
from fitline.engine.threads import in_order
from fitline.engine.tree import (
    Merge,
    Outcome,
    Summarise,
    T,
    by_case,
    by_row,
    merge_in_tree,
    merge_outcomes,
    summarise_part,
)
from fitline.errors import FitlineError

MOST_WRITTEN_OUT = 20_000_000


def each_result(work: Callable[[Any], T], parts: Iterable[Any], scheduler: str | None) -> Iterator[T]:
    """The data layer's Runner: work(part) for each part in order, on this machine's cores or on Dask."""
    total, report = len(parts) if isinstance(parts, list) else None, partial(on_progress.get(), READING)
    if scheduler is not None or (isinstance(parts, list) and hasattr(parts[0], "dask")):
        report(0, None)
        with cluster.connected(scheduler) as client:
            computed = cluster.run_each(client, work, list(parts))
        yield from computed
        return
    with closing(in_order(partial(work, part) for part in parts)) as results:
        for done, result in enumerate(results, 1):
            report(done, total)
            yield result


def fold(
    source: Source, names: Sequence[str], summarise: Summarise[T], merge: Merge[T], *, as_rows: bool = False
) -> T | None:
    """The merged summary of all cases in these columns, or None if no chunk gave one.

    With `as_rows`, it is for `summarise` to heed any frequencies.
    """
    summarise = partial(by_row, summarise) if as_rows else partial(by_case, summarise, merge)
    if source.is_distributed:
        loader = source.loader(names)
        source.check_files()
        with cluster.connected(source.scheduler) as client:
            on_progress.get()(READING, 0, None)
            parts = source.store.parts(list(loader.readings))
            outcome = cluster.run_graph(client, parts, _starts(source), loader, summarise, merge)
    else:
        outcome = merge_in_tree(_outcomes(source, names, summarise), partial(merge_outcomes, merge))
    _conclude(source, outcome)
    return outcome.summary


def count(source: Source) -> Extent:
    """A pass that only counts, after which each chunk knows the numbers of its rows and cases."""
    fold(source, [], lambda chunk: None, lambda a, b: a, as_rows=True)
    return source.whole


def first(source: Source, names: Sequence[str], summarise: Summarise[T]) -> T | None:
    """The summary of the first chunk that gives one."""
    seen: Outcome[T] = Outcome()
    for outcome in _one_by_one(source, names, partial(by_row, summarise)):
        seen = merge_outcomes(lambda a, b: a, seen, outcome)
        if seen.error:
            raise seen.error
        if seen.summary is not None:
            break
    return seen.summary


def each(source: Source, names: Sequence[str], summarise: Summarise[T]) -> Iterator[T]:
    """Every chunk's summary in turn, for results as long as the data."""
    seen: Outcome[T] = Outcome()
    for outcome in (_one_by_one if source.store.is_on_dask else _outcomes)(
        source, names, partial(by_row, summarise)
    ):
        seen = merge_outcomes(lambda a, b: a, seen, replace(outcome, summary=None))
        if seen.error:
            break
        if outcome.summary is not None:
            yield outcome.summary
    _conclude(source, seen)


def load(source: Source, names: Sequence[str], keep: Callable[[Chunk], Chunk] = lambda chunk: chunk) -> Chunk:
    """The cases of these columns in memory, or what `keep` leaves of them."""
    chunks = fold(source, names, lambda chunk: [keep(chunk)], lambda a, b: a + b, as_rows=True)
    if not chunks:
        is_text = {name: source.variable(name).kind == "text" for name in names}
        return Chunk(
            {name: pl.Series(dtype=pl.String) if is_text[name] else np.empty(0) for name in names}, 0
        )
    if chunks[0].counts is not None:
        check_can_be_written_out(source)
        chunks = [chunk.take(chunk.holding()[1]) for chunk in chunks]
    columns = {name: joined([chunk.columns[name] for chunk in chunks]) for name in chunks[0].columns}
    return Chunk(columns, sum(chunk.size for chunk in chunks))


def check_can_be_written_out(source: Source) -> None:
    if source.has_frequencies and source.whole.cases > max(MOST_WRITTEN_OUT, source.whole.rows):
        raise FitlineError(
            f"This needs every case in memory, but the frequencies sum to {source.whole.cases:,}, past the "
            f"limit of {MOST_WRITTEN_OUT:,}. Least squares, Pearson's r, crosstab and describe have no limit."
        )


def joined(pieces: list[Any]) -> Column:
    if len(pieces) == 1:
        return pieces[0]  # type: ignore[no-any-return]
    return np.concatenate(pieces) if isinstance(pieces[0], np.ndarray) else pl.concat(pieces)


def _conclude(source: Source, outcome: Outcome[T]) -> None:
    if outcome.error:
        source.check_files()  # a changed file explains whatever else went wrong
        raise outcome.error
    source.confirm(list(outcome.extents), outcome.checksums)


def _starts(source: Source) -> Iterator[Extent]:
    return chain(accumulate(source.extents, Extent.plus, initial=Extent()), repeat(Extent()))


def _one_by_one(source: Source, names: Sequence[str], summarise: Summarise[T]) -> Iterator[Outcome[T]]:
    loader = source.loader(names)
    source.check_files()
    parts = zip(source.store.parts(list(loader.readings)), _starts(source), strict=False)
    if not source.is_distributed:
        for k, (part, before) in enumerate(parts):
            yield summarise_part(partial(loader, part, source.kept(k)), summarise, before)
        return
    with cluster.connected(source.scheduler) as client:
        for part, before in parts:
            yield cluster.run_graph(client, [part], repeat(before), loader, summarise, lambda a, b: a)


def _outcomes(source: Source, names: Sequence[str], summarise: Summarise[T]) -> Iterator[Outcome[T]]:
    loader = source.loader(names)
    source.check_files()
    parts, report = source.store.parts(list(loader.readings)), partial(on_progress.get(), READING)
    total = len(parts) if isinstance(parts, list) else len(source.extents)
    tasks = (
        partial(summarise_part, partial(loader, part, source.kept(k)), summarise, before)
        for (k, part), before in zip(enumerate(parts), _starts(source), strict=False)
    )
    with closing(in_order(tasks)) as outcomes:
        for done, outcome in enumerate(outcomes, 1):
            report(done, total or None)
            yield outcome
            if outcome.error:
                return
