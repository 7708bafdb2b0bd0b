"""The bytes of an input: a file, or a copy of what cannot be read twice or in pieces as it stands."""

import bz2
import gzip
import io
import lzma
import shutil
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fitline.errors import FitlineError, listing, quoted

UNPACKED_FLOOR = 1 << 28
UNPACKED_RATIO = 100
_DECOMPRESSORS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
PACKED = (*_DECOMPRESSORS, "zip")
_SEEKING = threading.RLock()  # a copy has one position, which all threads share


class _Copy:
    """A temporary file without a name, so that nothing is left behind however the process ends."""

    def __init__(self, data: bytes = b"") -> None:
        self.file = tempfile.SpooledTemporaryFile(1 << 26)  # noqa: SIM115
        self.file.write(data)

    def __del__(self) -> None:
        self.file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        with _SEEKING:
            self.file.seek(0)
            return _Copy, (self.file.read(),)


@dataclass(frozen=True)
class Content:
    title: str
    holder: Path | _Copy

    @property
    def path(self) -> Path | None:
        return self.holder if isinstance(self.holder, Path) else None

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        if isinstance(self.holder, _Copy):
            with _SEEKING:
                self.holder.file.seek(0)
                yield self.holder.file
            return
        try:
            file = self.holder.open("rb")
        except OSError as error:
            raise FitlineError(f"Cannot read {self.title} at {self.holder}: {error.strerror}.") from None
        with file:
            yield file

    def size(self) -> int:
        with self.opened() as file:
            return file.seek(0, io.SEEK_END)

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        with self.opened() as file:
            file.seek(start)
            return file.read(-1 if stop is None else stop - start)


@contextmanager
def copying(title: str) -> Iterator[tuple[Content, IO[bytes]]]:
    """A new Content, and the file through which to fill it."""
    copy = _Copy()
    try:
        yield Content(title, copy), copy.file
        copy.file.flush()
    except OSError as error:
        raise FitlineError(f"Cannot make a temporary copy of {title}: {error.strerror or error}.") from None


def copy_of(stream: IO[bytes], title: str) -> Content:
    with copying(title) as (content, copy):
        shutil.copyfileobj(stream, copy)
    return content


def as_utf8(content: Content, encoding: str) -> Content:
    with content.opened() as file, copying(content.title) as (converted, copy):
        text = io.TextIOWrapper(file, encoding, newline="")
        try:
            while piece := text.read(1 << 20):
                copy.write(piece.encode())
        except UnicodeError:
            raise FitlineError(
                f"{content.title} is not {encoding} text throughout; it may be cut short."
            ) from None
        finally:
            text.detach()
    return converted


def unpacked(content: Content, kind: str) -> Content:
    with content.opened() as file, copying(content.title) as (result, copy):
        try:
            packed = _only_member(file, content.title) if kind == "zip" else _DECOMPRESSORS[kind](file)
            # Judged as it goes, so that a large bomb is refused as soon as a small one.
            while (size := copy.tell()) <= max(UNPACKED_FLOOR, UNPACKED_RATIO * file.tell()):
                copy.write(packed.read(1 << 22))
                if copy.tell() == size:
                    return result
        except (
            EOFError,
            gzip.BadGzipFile,
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
            RuntimeError,
        ) as error:
            raise FitlineError(
                f"{content.title} is a damaged, truncated or locked {kind} file: {error}."
            ) from None
    raise FitlineError(
        f"{content.title} unpacks past the limit for {kind} files ({UNPACKED_FLOOR >> 20} MB and "
        f"{UNPACKED_RATIO} times its size). If you trust it, unpack it first."
    )


def _only_member(file: IO[bytes], title: str) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir()
        and not member.filename.startswith("__MACOSX/")
        and not Path(member.filename).name.lower().startswith((".", "thumbs.db", "desktop.ini"))
    ]
    if len(names) != 1:
        held = listing(map(quoted, names)) or "no file"
        raise FitlineError(f"{title} is a zip archive that holds {held}. Unpack the table that you want.")
    return archive.open(names[0])
