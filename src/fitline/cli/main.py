"""The fitline command.

Exit status: 0, 1 for a warning under check --strict, 2 for bad input, 130 for Ctrl-C, 143 for SIGTERM.
"""

import gc
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fitline.cli.arguments import parse
from fitline.cli.commands import FitOutput, run
from fitline.cli.inputs import given
from fitline.cli.terminal import progress_bar, show, show_notes
from fitline.diagnostics.finding import Checks
from fitline.errors import FitlineError
from fitline.grouped import ByGroup
from fitline.render.rows import RowListing
from fitline.results import files
from fitline.results.blocks import printable
from fitline.results.result import Result


def _check_outputs(args: Namespace) -> None:
    """Before any long work."""
    saved = args.formula if args.command in ("compare", "table") else []
    for path in [*given(args, "file", "new").values(), *saved]:
        files.protect(Path(os.path.expanduser(path)))
    if report := getattr(args, "report", None):
        files.check_report_name(report)
    targets = [files.check_target(path) for path in given(args, "output", "report", "save", "plot").values()]
    if len(set(targets)) < len(targets):
        raise FitlineError("Two outputs have the same name, so one would overwrite the other.")


def _pages(result: Result, as_json: bool) -> Iterable[str]:
    if isinstance(result, RowListing):
        return result.json_pages() if as_json else result.text_pages()
    return [result.to_json() if as_json else str(result)]


def _run(args: Namespace) -> int:
    _check_outputs(args)
    with progress_bar():
        result = run(args)
        if result is not None and args.output:
            result.save(args.output)
        is_shown = result is not None and (args.json or not args.output)
        pages = iter(_pages(result, args.json) if result is not None and is_shown else ())
        first = list(islice(pages, 1))
    for page in chain(first, pages):
        show(page, sys.stdout)
    if not is_shown and isinstance(result, FitOutput) and (doubts := result.model.check().warnings):
        show(
            f"Warnings on: {', '.join(finding.title.lower() for finding in doubts)}. See fitline check.",
            sys.stderr,
        )
    if not is_shown and isinstance(result, ByGroup) and args.output.lower().endswith(".csv"):
        show_notes(result.notes)
    for path in given(args, "output", "report", "save", "plot").values():
        show(f"Wrote {printable(path)}", sys.stderr)
    return int(isinstance(result, Checks) and args.strict and not result.ok)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        if args.command == "app":
            from fitline.app.server import serve

            serve(args.file, args.port, not args.no_browser, lambda line: show(line, sys.stdout))
            return 0
        with warnings.catch_warnings(record=True) as caught:
            status = _run(args)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            show(f"fitline: {printable(message)}", sys.stderr)
        return status
    except FitlineError as error:
        show(f"fitline: {printable(str(error))}", sys.stderr)
        return 2
    except KeyboardInterrupt:
        show("fitline: stopped.", sys.stderr)
        return 130
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        if isinstance(error, BrokenPipeError):
            return 0  # the reader, such as head, has seen enough
        show(f"fitline: Cannot write the output: {error.strerror or error}.", sys.stderr)
        return 2


def _unraisable(report: Any) -> None:
    """Polars and Python each raise for one Ctrl-C, and the second can land in the first one's cleanup."""
    if not isinstance(report.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(report)


def console() -> int:
    """In a process of its own, where collecting what the imports made is a tenth of a short run."""
    gc.freeze()
    sys.unraisablehook = _unraisable
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that drafts are removed
    status = main()
    gc.freeze()
    return status
