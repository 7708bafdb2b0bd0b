"""Writing a file whole or not at all, and never over data that was read."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from fitline.errors import FitlineError, quoted

PathLike = str | os.PathLike[str]

# Identities, not names, so that a link or another spelling of the path is recognised too.
_inputs: set[tuple[int, ...]] = set()


def identity(path: Path) -> tuple[int, ...]:
    """Changes when the file does; empty where there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def protect(path: Path) -> None:
    if known := identity(path):
        _inputs.add(known)


def check_target(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise FitlineError(f"Give the name of a file to write, not {type(path).__name__}.")
    target = Path(path).expanduser().resolve()
    if identity(target) in _inputs:
        raise FitlineError(f"{quoted(path)} is an input file, and would be lost. Choose another name.")
    if target.exists() and not target.is_file():
        raise FitlineError(f"Cannot write {quoted(path)}: it is a folder or a device.")
    return target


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
    except OSError as error:
        raise FitlineError(f"Cannot write {quoted(path)}: {error.strerror or error}.") from None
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
                file.write(frame.write_csv(include_header=k == 0).encode())
            else:
                pieces.append(Path(folder, f"{k}.parquet"))
                frame.write_parquet(pieces[-1], compression="uncompressed")
        if pieces:
            pl.scan_parquet(pieces, glob=False).sink_parquet(file)
