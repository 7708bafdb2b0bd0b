"""The same summarise-and-merge as a Dask graph. Only summaries travel between workers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from fitline.data.source import Loader
from fitline.data.store import Part
from fitline.engine.tree import Merge, Outcome, Summarise, T, merge_in_tree, merge_outcomes, summarise_part
from fitline.errors import FitlineError, quoted

WAIT_SECONDS = 10


def _summarise(work: tuple[Loader, Summarise[T]], part: Part, first_row: int) -> Outcome[T]:
    loader, summarise = work
    return summarise_part(partial(loader, part), summarise, first_row)


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`; None leaves the choice to Dask's own settings."""
    try:
        import distributed
    except ImportError:
        if address is not None:
            raise FitlineError('A scheduler needs Dask: pip install "dask[distributed]"') from None
    if address is None:
        yield None
        return
    try:
        client = distributed.Client(address, timeout=WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FitlineError(f"Cannot reach a Dask scheduler at {quoted(address)}: {error}.") from None
    with client:
        _require_workers(client)
        try:
            yield client
        except (distributed.KilledWorker, distributed.client.FutureCancelledError, OSError) as error:
            raise FitlineError(f"The Dask cluster at {quoted(address)} failed: {error}") from None


def run_graph(
    client: Any,
    parts: Sequence[Any],
    first_rows: Iterator[int],
    loader: Loader,
    summarise: Summarise[T],
    merge: Merge[T],
) -> Outcome[T]:
    from dask import delayed

    # traverse=False keeps Dask from taking dataclasses apart in search of its own collections.
    # The work is a node of its own, so that it travels once to each worker and not with every task.
    work, job = delayed((loader, summarise), traverse=False), delayed(_summarise)
    join = delayed(partial(merge_outcomes, merge), traverse=False)
    leaves = (
        job(work, part if hasattr(part, "dask") else delayed(part, traverse=False), next(first_rows))
        for part in parts
    )
    graph = merge_in_tree(leaves, join)
    try:
        outcome: Outcome[T] = graph.compute() if client is None else _watched(client, graph)
    except (OSError, ValueError) as error:
        raise FitlineError(f"Dask could not finish: {error}") from None
    return outcome


def _watched(client: Any, graph: Any) -> Any:
    """Dask would wait for ever if every worker were lost."""
    future = client.compute(graph)
    while True:
        with suppress(TimeoutError):
            return future.result(timeout=WAIT_SECONDS)
        if future.done():
            return future.result()
        _require_workers(client)


def _require_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError:
        raise FitlineError(f"The scheduler at {quoted(client.scheduler.address)} has no workers.") from None
