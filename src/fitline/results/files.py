"""Writing a file whole or not at all, and never over data that was read."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from fitline.errors import FitlineError, quoted
from fitline.results.markup import csv_of

PathLike = str | os.PathLike[str]

_NEVER_DATA = (".html", ".htm", ".md", ".tex", ".docx", ".png", ".svg", ".pdf")
# What this process has read, kept for good, since a result outlives its model. A path still finds a file
# that was touched, and an identity one that was renamed.
_inputs: dict[Path, tuple[int, ...]] = {}
# Once a frame has read files that cannot be named: its title, and the files written since then.
_unknown: dict[str, set[tuple[int, ...]]] = {}


def identity(path: Path | int) -> tuple[int, ...]:
    """Changes when the file does; empty where there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def protect(path: Path) -> None:
    if known := identity(path):
        _inputs[path.resolve()] = known


def protect_open(descriptor: int) -> None:
    """The file, if any, that a shell has put behind standard input."""
    _inputs[Path(f"/dev/fd/{descriptor}")] = identity(descriptor)


def protect_unknown(title: str) -> None:
    _unknown.clear()
    _unknown[title] = set()


def check_target(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise FitlineError(f"Give the name of a file to write, not {type(path).__name__}.")
    target = Path(path).expanduser().resolve()
    if not (known := identity(target)):
        return target
    if not target.is_file():
        raise FitlineError(f"Cannot write {quoted(path)}: it is a folder or a device.")
    if any(known == then or known[:2] == identity(read)[:2] for read, then in list(_inputs.items())):
        raise FitlineError(f"{quoted(path)} is an input file, and would be lost. Choose another name.")
    for title, written in list(_unknown.items()):
        if known not in written and _could_be_data(target):
            raise FitlineError(
                f"{title} may have been read from {quoted(path)}, which would then be lost. "
                "Choose another name, or delete that file first."
            )
    return target


def check_report_name(path: PathLike) -> None:
    check_target(path)
    if Path(path).suffix.lower() not in (".html", ".htm", ".docx", ""):
        raise FitlineError(
            f"A report's name must end in .html or .docx, not {quoted(path)}. "
            "For tables in LaTeX use save(), or -o."
        )


def _could_be_data(path: Path) -> bool:
    if path.suffix.lower() in _NEVER_DATA:
        return False
    with suppress(OSError), path.open("rb") as file:
        return not file.read(17).startswith(b'{"fitline_model"')
    return True


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file to write into, which takes the place of `path` only once it is complete."""
    target = check_target(path)
    draft = target.with_name(f".fitline-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        for written in _unknown.values():
            written.add(identity(target))
    except (OSError, pl.exceptions.ComputeError) as error:
        raise FitlineError(
            f"Cannot write {quoted(path)}: {getattr(error, 'strerror', None) or error}."
        ) from None
    finally:
        if draft.exists():
            draft.unlink()


def write(path: PathLike, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_frames(frames: Iterator[pl.DataFrame], path: PathLike) -> None:
    """One chunk is in memory at a time; Parquet pieces wait on disk until they are joined."""
    kind = check_target(path).suffix.lower()
    if kind not in (".csv", ".parquet"):
        raise FitlineError(f"Rows are streamed to .csv or .parquet files, not to {quoted(path)}.")
    with replacing(path) as file, tempfile.TemporaryDirectory(prefix="fitline-") as folder:
        pieces = []
        for k, frame in enumerate(frames):
            if kind == ".csv":
                file.write(csv_of(frame, with_header=k == 0).encode())
            else:
                pieces.append(Path(folder, f"{k}.parquet"))
                frame.write_parquet(pieces[-1], compression="uncompressed")
        if pieces:
            pl.scan_parquet(pieces, glob=False).sink_parquet(file)
