"""The fitline command.

Exit status: 0, 1 for a warning under check --strict, 2 for bad input, 130 for Ctrl-C.
"""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from fitline.cli.arguments import parse
from fitline.cli.commands import COMMANDS
from fitline.cli.inputs import given
from fitline.cli.terminal import progress_bar, show
from fitline.diagnostics.finding import Checks
from fitline.errors import FitlineError
from fitline.results import files
from fitline.results.blocks import printable


def _check_outputs(args: Namespace) -> None:
    """Before any long work."""
    saved = args.formula if args.command in ("compare", "table") else []
    for path in [*given(args, "file", "new").values(), *saved]:
        files.protect(Path(os.path.expanduser(path)))
    targets = [files.check_target(path) for path in given(args, "output", "report", "save", "plot").values()]
    if len(set(targets)) < len(targets):
        raise FitlineError("Two outputs have the same name, so one would overwrite the other.")


def _run(args: Namespace) -> int:
    _check_outputs(args)
    with progress_bar():
        result = COMMANDS[args.command](args)
        if result is not None and args.output:
            result.save(args.output)
        text = "" if result is None else result.to_json() if args.json else "" if args.output else str(result)
    if text:
        show(text, sys.stdout)
    elif args.command == "fit" and (warnings := result.model.check().warnings):  # type: ignore[union-attr]
        show(
            f"Warnings on: {', '.join(finding.title.lower() for finding in warnings)}. See fitline check.",
            sys.stderr,
        )
    for path in given(args, "output", "report", "save", "plot").values():
        show(f"Wrote {printable(path)}", sys.stderr)
    return int(isinstance(result, Checks) and args.strict and not result.ok)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(parse(sys.argv[1:] if argv is None else argv))
    except FitlineError as error:
        show(f"fitline: {printable(str(error))}", sys.stderr)
        return 2
    except KeyboardInterrupt:
        show("fitline: stopped.", sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as head, has seen enough; Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def console() -> int:
    """In a process of its own, where collecting what the imports made is a tenth of a short run."""
    gc.freeze()
    status = main()
    gc.freeze()
    return status
