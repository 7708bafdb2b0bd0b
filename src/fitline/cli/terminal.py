"""Writing to a terminal or a pipe: colour, plain ASCII, and the progress bar."""

import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

from fitline.engine.progress import on_progress
from fitline.results.blocks import paragraphs
from fitline.results.text import to_text

_ASCII = str.maketrans(
    dict(zip("×✓·•●│─▁▂▃▄▅▆▇█²−–", "*+.o@|-_.:-=+*#2--", strict=True))
    | {"χ": "chi", "η": "eta", "λ": "lambda", "ρ": "rho", "τ": "tau", "Δ": "d"}
)
_COLOURS = {"!": "1;33", "✓": "32"}
_PATIENCE_SECONDS = 1.0


def show(text: str, stream: TextIO) -> None:
    if stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        text = re.sub(
            r"(?m)^  ([!✓]) \S+(?: \S+)*?(?=  )",
            lambda found: f"\x1b[{_COLOURS[found[1]]}m{found[0]}\x1b[0m",
            text,
        )
    encoding = stream.encoding or "ascii"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_ASCII)
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


@contextmanager
def progress_bar() -> Iterator[None]:
    """On a terminal, and only once the work has proved long."""
    if not sys.stderr.isatty():
        yield
        return
    start = time.monotonic()
    bar: Any = None

    def report(work: str, done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None and (time.monotonic() - start > _PATIENCE_SECONDS or done == 0):
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(
                Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bar.add_task("")
        if bar is not None and total != 1:
            if done <= 1 or bar.tasks[0].total != total:
                bar.remove_task(bar.task_ids[0])
                bar.add_task(work, total=total)
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        stack.callback(on_progress.reset, on_progress.set(report))
        yield


def show_notes(notes: Sequence[str]) -> None:
    """Beside a file that has no place for them."""
    if notes:
        show(to_text(paragraphs(notes)), sys.stderr)
