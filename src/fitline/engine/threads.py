"""Work spread over this machine's cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator
from itertools import chain, islice
from typing import Any, TypeVar

T = TypeVar("T")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _BlasLimit(ContextDecorator):
    """The limit belongs to the whole process, so the first pass to start sets it and the last lifts it.

    Small work between passes takes it too, since BLAS's threads spin for a while after theirs is done.
    """

    def __init__(self) -> None:
        self.lock, self.passes = threading.Lock(), 0
        self.libraries: Any = None

    def __enter__(self) -> None:
        from threadpoolctl import ThreadpoolController

        with self.lock:
            self.libraries = self.libraries or ThreadpoolController()
            if not self.passes:
                self.limit = self.libraries.limit(limits=1, user_api="blas")
            self.passes += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.passes -= 1
            if not self.passes:
                self.limit.restore_original_limits()


ONE_BLAS_THREAD = _BlasLimit()


def in_order(tasks: Iterable[Callable[[], T]]) -> Generator[T]:
    """Each task's result, in order. Only a few tasks run ahead, which bounds memory."""
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if len(first) < 2:
        yield from (task() for task in first)
        return
    cores = core_count()
    running: deque[Future[T]] = deque()
    # One stream of blocks per core beats BLAS's own threads, and the two would compete.
    with ONE_BLAS_THREAD, ThreadPoolExecutor(cores) as pool:
        try:
            for task in chain(first, tasks):
                running.append(pool.submit(task))
                if len(running) > 2 * cores:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
