"""The same summarise-and-merge as a Dask graph. Only summaries travel between workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from fitline.data.chunk import Extent
from fitline.data.loader import Loader
from fitline.data.store import Part
from fitline.engine.tree import Merge, Outcome, Summarise, T, merge_in_tree, merge_outcomes, summarise_part
from fitline.errors import FitlineError, quoted

WAIT_SECONDS = 10


def _summarise(work: tuple[Loader, Summarise[T]], part: Part, before: Sequence[int]) -> Outcome[T]:
    loader, summarise = work
    return summarise_part(partial(loader, part, None), summarise, Extent(*before))


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`. Without one, the current client, or None for Dask's threads."""
    try:
        import distributed
    except ImportError:
        if address is not None:
            raise FitlineError('A scheduler needs Dask: pip install "dask[distributed]"') from None
        yield None
        return
    with ExitStack() as stack:
        try:
            if address is None:
                client = distributed.default_client()
            else:
                client = stack.enter_context(
                    distributed.Client(address, timeout=WAIT_SECONDS, set_as_default=False)
                )
        except (OSError, ValueError) as error:
            if address is not None:
                raise FitlineError(f"Cannot reach a Dask scheduler at {quoted(address)}: {error}.") from None
            client = None
        if client is not None:
            _require_workers(client)
        try:
            yield client
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise FitlineError(f"The Dask cluster failed: {error}") from None


def _delayed(part: Any) -> Any:
    """traverse=False keeps Dask from taking dataclasses apart in search of its own collections."""
    from dask import delayed

    return part if hasattr(part, "dask") else delayed(part, traverse=False)


def run_each(client: Any, work: Callable[[Any], T], parts: Sequence[Any]) -> list[T]:
    job = _delayed(work)
    return _computed(client, _delayed(list)([job(_delayed(part)) for part in parts]))  # type: ignore[no-any-return]


def run_graph(
    client: Any,
    parts: Iterable[Any],
    starts: Iterator[Extent],
    loader: Loader,
    summarise: Summarise[T],
    merge: Merge[T],
) -> Outcome[T]:
    # The work is a node of its own, so that it travels once to each worker and not with every task.
    work, job = _delayed((loader, summarise)), _delayed(_summarise)
    leaves = (job(work, _delayed(part), next(starts)) for part in parts)
    outcome: Outcome[T] = _computed(client, merge_in_tree(leaves, _delayed(partial(merge_outcomes, merge))))
    return outcome


def _computed(client: Any, graph: Any) -> Any:
    try:
        return graph.compute() if client is None else _watched(client, graph)
    except FitlineError:
        raise
    except (OSError, ValueError) as error:
        raise FitlineError(f"Dask could not finish: {error}") from None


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
