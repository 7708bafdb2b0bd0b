"""How far long work has come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from contextvars import ContextVar, copy_context
from functools import partial

from fitline.engine.threads import in_order
from fitline.engine.tree import T

READING = "Reading the data"
Report = Callable[[str, int, int | None], None]


def _silent(work: str, done: int, total: int | None) -> None:
    pass


# Told (the work, steps done, steps in all if known); the command line draws its bar from this.
on_progress: ContextVar[Report] = ContextVar("on_progress", default=_silent)


def _quietly(task: Callable[[], T]) -> T:
    on_progress.set(_silent)
    return task()


def in_steps(work: str, tasks: Sequence[Callable[[], T]]) -> Iterator[T]:
    """Each task's result in order, on this machine's cores. Their own passes report nothing."""
    report = on_progress.get()
    with closing(in_order(partial(copy_context().run, _quietly, task) for task in tasks)) as results:
        for done, result in enumerate(results, 1):
            report(work, done, len(tasks))
            yield result
