"""Passes over a Source. Memory, a large file and a cluster differ only in who runs the loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, repeat
from typing import Any

import numpy as np
import polars as pl

from fitline.data.source import Chunk, Source
from fitline.data.store import Column
from fitline.engine import cluster
from fitline.engine.threads import in_order
from fitline.engine.tree import Merge, Outcome, Summarise, T, merge_in_tree, merge_outcomes, summarise_part

# Told (parts done, parts in all if known) as a pass goes; the command line draws its bar from this.
on_progress: ContextVar[Callable[[int, int | None], None]] = ContextVar(
    "on_progress", default=lambda done, total: None
)


def each_result(work: Callable[[Any], T], parts: Iterable[Any], scheduler: str | None) -> Iterator[T]:
    """The data layer's Runner: work(part) for each part in order, on this machine's cores or on Dask."""
    total, report = len(parts) if isinstance(parts, list) else None, on_progress.get()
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


def fold(source: Source, names: Sequence[str], summarise: Summarise[T], merge: Merge[T]) -> T | None:
    """The merged summary of all chunks of these columns, or None if no chunk gave one."""
    if source.is_distributed:
        loader = source.loader(names)
        source.check_files()
        with cluster.connected(source.scheduler) as client:
            on_progress.get()(0, None)
            parts = source.store.parts(list(loader.readings))
            outcome = cluster.run_graph(client, parts, _first_rows(source), loader, summarise, merge)
    else:
        outcome = merge_in_tree(_outcomes(source, names, summarise), partial(merge_outcomes, merge))
    _conclude(source, outcome)
    return outcome.summary


def first(source: Source, names: Sequence[str], summarise: Summarise[T]) -> T | None:
    """The summary of the first chunk that gives one."""
    seen: Outcome[T] = Outcome()
    for outcome in _one_by_one(source, names, summarise):
        seen = merge_outcomes(lambda a, b: a, seen, outcome)
        if seen.error:
            raise seen.error
        if seen.summary is not None:
            break
    return seen.summary


def each(source: Source, names: Sequence[str], summarise: Summarise[T]) -> Iterator[T]:
    """Every chunk's summary in turn, for results as long as the data."""
    seen: Outcome[T] = Outcome()
    for outcome in (_one_by_one if source.store.is_on_dask else _outcomes)(source, names, summarise):
        seen = merge_outcomes(lambda a, b: a, seen, replace(outcome, summary=None))
        if seen.error:
            break
        if outcome.summary is not None:
            yield outcome.summary
    _conclude(source, seen)


def load(
    source: Source, names: Sequence[str], keep: Callable[[Chunk], Chunk | None] = lambda chunk: chunk
) -> Chunk:
    """These columns in memory, or what `keep` leaves of them."""
    chunks = fold(source, names, lambda chunk: [kept] if (kept := keep(chunk)) else None, lambda a, b: a + b)
    if not chunks:
        is_text = {name: source.variable(name).kind == "text" for name in names}
        return Chunk(
            {name: pl.Series(dtype=pl.String) if is_text[name] else np.empty(0) for name in names}, 0
        )
    columns = {name: _joined([chunk.columns[name] for chunk in chunks]) for name in chunks[0].columns}
    return Chunk(columns, sum(chunk.size for chunk in chunks))


def _joined(pieces: list[Any]) -> Column:
    if len(pieces) == 1:
        return pieces[0]  # type: ignore[no-any-return]
    return np.concatenate(pieces) if isinstance(pieces[0], np.ndarray) else pl.concat(pieces)


def _conclude(source: Source, outcome: Outcome[T]) -> None:
    if outcome.error:
        source.check_files()  # a changed file explains whatever else went wrong
        raise outcome.error
    source.confirm(list(outcome.sizes), outcome.checksums)


def _first_rows(source: Source) -> Iterator[int]:
    return chain(accumulate(source.sizes or [], initial=0), repeat(0))


def _one_by_one(source: Source, names: Sequence[str], summarise: Summarise[T]) -> Iterator[Outcome[T]]:
    loader = source.loader(names)
    source.check_files()
    parts = zip(source.store.parts(list(loader.readings)), _first_rows(source), strict=False)
    if not source.is_distributed:
        for k, (part, first_row) in enumerate(parts):
            yield summarise_part(partial(loader, part, source.kept(k)), summarise, first_row)
        return
    with cluster.connected(source.scheduler) as client:
        for part, first_row in parts:
            yield cluster.run_graph(client, [part], repeat(first_row), loader, summarise, lambda a, b: a)


def _outcomes(source: Source, names: Sequence[str], summarise: Summarise[T]) -> Iterator[Outcome[T]]:
    loader = source.loader(names)
    source.check_files()
    parts, report = source.store.parts(list(loader.readings)), on_progress.get()
    total = len(parts) if isinstance(parts, list) else source.sizes and len(source.sizes)
    tasks = (
        partial(summarise_part, partial(loader, part, source.kept(k)), summarise, first_row)
        for (k, part), first_row in zip(enumerate(parts), _first_rows(source), strict=False)
    )
    with closing(in_order(tasks)) as outcomes:
        for done, outcome in enumerate(outcomes, 1):
            report(done, total or None)
            yield outcome
            if outcome.error:
                return
