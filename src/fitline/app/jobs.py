"""Work in a thread of its own, which shows its stages as they come and stops when no page waits for it."""

import asyncio
import logging
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from fitline.engine.progress import READING, on_progress
from fitline.errors import FitlineError

View = dict[str, Any]
Stages = Iterator[View]  # each adds to what is shown; its key "doing" says what comes next
PATIENCE_SECONDS, _KEPT = 3.0, 24


class Cancelled(BaseException):
    """Not an Exception, so that no handler in the library takes it for a fault of the data."""


class Job:
    def __init__(self, stages: Callable[[], Stages]) -> None:
        self.view: View = {"doing": READING}
        self.stage, self.is_done, self.is_cancelled = 0, False, False
        self.share: float | None = None
        self.wanted_at = time.monotonic()
        self.thread = threading.Thread(target=self._run, args=[stages], daemon=True)
        self.thread.start()

    def _report(self, work: str, done: int, total: int | None) -> None:
        self.is_cancelled |= time.monotonic() - self.wanted_at > PATIENCE_SECONDS
        if self.is_cancelled:
            raise Cancelled
        self.share = done / total if total and total > 2 else None

    def _run(self, stages: Callable[[], Stages]) -> None:
        on_progress.set(self._report)
        try:
            for more in stages():
                self.view, self.stage = self.view | more, self.stage + 1
                self._report("", 0, None)
        except Cancelled:
            return
        except FitlineError as error:
            self.view = self.view | {"failure": str(error)}
        except Exception as error:
            logging.getLogger("fitline").exception("A fault in fitline:")
            said = (
                f"This failed through a fault in fitline ({type(error).__name__}). The terminal has the "
                "details."
            )
            self.view = self.view | {"failure": said}
        self.stage, self.is_done = self.stage + 1, True

    def status(self) -> View:
        """A view is read after its stage, so that it is never older than the stage says."""
        flags = {"is_done": self.is_done, "is_cancelled": self.is_cancelled, "stage": self.stage}
        return flags | {"share": self.share} | self.view

    async def wait(self, seconds: float, stage: float = math.inf) -> None:
        """Until it is done, or has passed this stage."""
        end = time.monotonic() + seconds
        while not (self.is_done or self.is_cancelled or self.stage > stage or time.monotonic() > end):
            self.wanted_at = time.monotonic()
            await asyncio.sleep(0.01)


class Jobs:
    """A reload or a second tab joins the job that is running, or finds its result."""

    def __init__(self) -> None:
        self._jobs: OrderedDict[Hashable, Job] = OrderedDict()

    def joined(self, key: Hashable, stages: Callable[[], Stages]) -> Job:
        job = self._jobs.pop(key, None)
        self._jobs[key] = job = job if job and not job.is_cancelled else Job(stages)
        for old in [old for old, own in self._jobs.items() if not own.thread.is_alive()][:-_KEPT]:
            del self._jobs[old]
        return job

    def cancel(self, key: Hashable) -> Job | None:
        if (job := self._jobs.get(key)) and not job.is_done:
            job.is_cancelled = True
        return job

    def leave(self, key: Hashable) -> None:
        """It stops in a moment, unless another tab is waiting for it."""
        if job := self._jobs.get(key):
            job.wanted_at = min(job.wanted_at, time.monotonic() - 0.9 * PATIENCE_SECONDS)

    def close(self) -> None:
        for key in self._jobs:
            self.cancel(key)
        end = time.monotonic() + PATIENCE_SECONDS
        for job in self._jobs.values():
            job.thread.join(max(end - time.monotonic(), 0))
