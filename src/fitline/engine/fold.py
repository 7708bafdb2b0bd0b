"""Passes over a Source. Memory, a large file and a cluster differ only in who runs the loop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, repeat
from typing import Any

import numpy as np
import polars as pl

from fitline.data.source import Chunk, Loader, Source
from fitline.data.store import Column, Part
from fitline.engine import cluster
from fitline.engine.threads import in_order
from fitline.engine.tree import Merge, Outcome, Summarise, T, merge_in_tree, merge_outcomes, summarise_part

# Told (parts done, parts in all if known) as a pass goes; the command line draws its bar from this.
on_progress: ContextVar[Callable[[int, int | None], None]] = ContextVar(
    "on_progress", default=lambda done, total: None
)


def is_distributed(source: Source) -> bool:
    return source.options.scheduler is not None or source.store.delayed_parts is not None


def fold(source: Source, names: Sequence[str], summarise: Summarise[T], merge: Merge[T]) -> T | None:
    """The merged summary of all chunks of these columns, or None if no chunk gave one."""
    if is_distributed(source):
        loader = source.loader(names)
        source.check_files()
        with cluster.connected(source.options.scheduler) as client:
            on_progress.get()(0, None)
            outcome = cluster.run_graph(
                client, _remote_parts(source, loader), _first_rows(source), loader, summarise, merge
            )
    else:
        outcome = merge_in_tree(_outcomes(source, names, summarise), partial(merge_outcomes, merge))
    _conclude(source, outcome)
    return outcome.summary


def first(source: Source, names: Sequence[str], summarise: Summarise[T]) -> T | None:
    """The summary of the first chunk that gives one."""
    loader = source.loader(names)
    source.check_files()
    seen: Outcome[T] = Outcome()
    for outcome in _one_by_one(source, loader, summarise):
        seen = merge_outcomes(lambda a, b: a, seen, outcome)
        if seen.error:
            raise seen.error
        if seen.summary is not None:
            break
    return seen.summary


def each(source: Source, names: Sequence[str], summarise: Summarise[T]) -> Iterator[T]:
    """Every chunk's summary in turn, computed here: for results as long as the data."""
    seen: Outcome[T] = Outcome()
    for outcome in _outcomes(source, names, summarise):
        seen = merge_outcomes(lambda a, b: a, seen, replace(outcome, summary=None))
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
    source.confirm(list(outcome.sizes), outcome.checksums, outcome.notes)


def _first_rows(source: Source) -> Iterator[int]:
    return chain(accumulate(source.sizes or [], initial=0), repeat(0))


def _remote_parts(source: Source, loader: Loader) -> list[Any]:
    return list((source.store.delayed_parts or source.store.parts)(loader.columns))


def _one_by_one(source: Source, loader: Loader, summarise: Summarise[T]) -> Iterator[Outcome[T]]:
    if not is_distributed(source):
        for k, part in enumerate(source.store.parts(loader.columns)):
            yield summarise_part(partial(_load, source, loader, k, part), summarise, 0)
        return
    for part in _remote_parts(source, loader):
        with cluster.connected(source.options.scheduler) as client:
            outcome = cluster.run_graph(client, [part], repeat(0), loader, summarise, lambda a, b: a)
        yield outcome


def _load(source: Source, loader: Loader, index: int, part: Part) -> Chunk:
    cached = source.cache.get(index)
    if cached and cached.columns.keys() >= loader.readings.keys():
        return replace(cached, columns={name: cached.columns[name] for name in loader.readings})
    chunk = loader(part)
    if source.store.worth_caching and (not cached or len(chunk.columns) >= len(cached.columns)):
        source.cache[index] = chunk
    return chunk


def _outcomes(source: Source, names: Sequence[str], summarise: Summarise[T]) -> Iterator[Outcome[T]]:
    loader = source.loader(names)
    source.check_files()
    parts, report = source.store.parts(loader.columns), on_progress.get()
    total = len(parts) if isinstance(parts, list) else source.sizes and len(source.sizes)
    tasks = (
        partial(summarise_part, partial(_load, source, loader, k, part), summarise, first_row)
        for (k, part), first_row in zip(enumerate(parts), _first_rows(source), strict=False)
    )
    with closing(in_order(tasks)) as outcomes:  # type: ignore[type-var]
        for done, outcome in enumerate(outcomes, 1):
            report(done, total or None)
            yield outcome
            if outcome.error:
                return
