"""Temporary copies of input that cannot be read twice, or in pieces, as it stands."""

import gzip
import os
import shutil
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import BinaryIO

from fitline.errors import FitlineError

UNPACKED_FLOOR = 1 << 28
UNPACKED_RATIO = 100


class Spool:
    """A private temporary file that lasts as long as this object."""

    def __init__(self) -> None:
        handle, name = tempfile.mkstemp(prefix="fitline-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


def spooled(stream: BinaryIO) -> Spool:
    spool = Spool()
    with spool.path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return spool


def spooled_as_utf8(path: Path, encoding: str, title: str) -> Spool:
    spool = Spool()
    try:
        with path.open(encoding=encoding) as text, spool.path.open("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(text, copy)
    except UnicodeError:
        raise FitlineError(f"{title} is not {encoding} text throughout; it may be cut short.") from None
    return spool


def unzipped(path: Path, title: str) -> Spool:
    spool = Spool()
    try:
        with path.open("rb") as file, gzip.open(file) as packed, spool.path.open("wb") as copy:
            while block := packed.read(1 << 22):
                # Judged as it goes, so that a large bomb is refused as soon as a small one.
                if copy.tell() + len(block) > max(UNPACKED_FLOOR, UNPACKED_RATIO * file.tell()):
                    raise FitlineError(
                        f"{title} unpacks past the limit for gzip files ({UNPACKED_FLOOR >> 20} MB and "
                        f"{UNPACKED_RATIO} times its size). If you trust it, unpack it first."
                    )
                copy.write(block)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise FitlineError(f"{title} is a damaged or truncated gzip file: {error}.") from None
    return spool
