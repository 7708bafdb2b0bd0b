"""From whatever the user passed as data to a Source."""

import glob
import os
import re
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fitline.data.content import PACKED, Content, copy_of, unpacked
from fitline.data.options import ReadOptions
from fitline.data.readers import frames, lazy
from fitline.data.readers.columnar import ColumnarStore
from fitline.data.readers.joined import JoinedStore
from fitline.data.readers.packages import PACKAGES, open_package
from fitline.data.readers.text import open_text
from fitline.data.readers.workbook import open_workbook, sheets_of
from fitline.data.source import Source
from fitline.data.store import Runner, Store
from fitline.errors import FitlineError, quoted, suggestion
from fitline.results import files

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK\x03\x04",
    "parquet": rb"PAR1[\x00-\x1f]",
    "arrow": rb"ARROW1\0",
    "arrow stream": rb"\xff\xff\xff\xff",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "sav": rb"\$FL[23]",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_BINARY_ENDINGS = re.compile(r"\.(?:xls[xmb]|ods|z?sav|dta|sas7bdat|parquet|arrows?|feather)")


def open_data(data: Any, options: ReadOptions, run: Runner) -> Source:
    if isinstance(data, str | os.PathLike):
        return Source(_open_paths(os.fsdecode(data), options, run), options, os.fsdecode(data), run)
    options.allow_only("data that is already read")
    if not isinstance(data, Source):
        return Source(_open_frame(data), options, None, run)
    if data.preparation.steps:
        raise FitlineError("Reading options come before where and define. Give them to the first read().")
    return Source(data.store, replace(data.options, **options.changed(ReadOptions)), data.path, run)


def sheet_names(path: Path) -> list[str]:
    """Empty unless the file is a workbook."""
    content = Content(quoted(path.name), path)
    return sheets_of(content) if path.is_file() and _kind_of(content) == "workbook" else []


def _open_frame(data: Any) -> Store:
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, pl.DataFrame):
        return frames.polars_store(data)
    if isinstance(data, pl.LazyFrame):
        return lazy.LazyStore(data)
    if isinstance(data, Mapping):
        return frames.mapping_store(data)
    if library == "dask" and hasattr(data, "columns"):
        return lazy.DaskStore(data)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return frames.pandas_store(data)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return frames.FrameStore(data.column_names, data.columns, data.num_rows)
    if names := getattr(getattr(data, "dtype", None), "names", None):
        return frames.mapping_store({name: data[name] for name in names})
    raise FitlineError(
        f"Cannot read data of type {type(data).__name__}. Pass a path, a pandas, Polars, PyArrow or Dask "
        "frame, or a dict of columns; for bare arrays use fitline.lsfit."
    )


def _open_paths(text: str, options: ReadOptions, run: Runner) -> Store:
    try:
        path = Path(os.path.expanduser(text))
        if text == "-" or path.is_fifo():
            with open(sys.stdin.fileno() if text == "-" else path, "rb", closefd=text != "-") as stream:
                files.protect_open(stream.fileno())
                content = copy_of(stream, "Standard input" if text == "-" else quoted(text))
            return _open_file(content, "", options, run)
        paths = [found.absolute() for found in _files_at(path, text)]
        for found in paths:
            files.protect(found)
        contents = [Content(quoted(found.name), found) for found in paths]
        if path.is_dir() or (len(paths) > 1 and all(_is_partition(found) for found in paths)):
            options.allow_only("Parquet files")
            store: Store = ColumnarStore(contents, "parquet", quoted(path.name), partitioned=True)
        elif len(paths) == 1:
            store = _open_file(contents[0], "", options, run)
        else:
            store = JoinedStore([_open_file(c, f" of {c.title}", options, run) for c in contents], options)
    except OSError as error:
        raise FitlineError(f"Cannot read {quoted(text)}: {error.strerror or error}.") from None
    store.paths = paths
    return store


def _files_at(path: Path, text: str) -> list[Path]:
    if path.is_dir():
        # Writers keep their own records in files and folders that start with one of these signs.
        visible = (
            p for p in path.rglob("*") if not any(part[0] in "._" for part in p.relative_to(path).parts)
        )
        found = [p for p in visible if p.is_file()]
        if not found or not all(_kind_of(Content(quoted(p.name), p)) == "parquet" for p in found):
            raise FitlineError(
                f"{quoted(text)} is a folder, and not one of Parquet files alone. "
                "Name a file, or a pattern such as data/*.csv."
            )
    else:
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))
        if not (found := [p for p in matches if not p.is_dir()]):
            beside = [other.name for other in path.parent.glob("*")] if path.parent.is_dir() else []
            near = suggestion(path.name, beside, "files")
            raise FitlineError(
                f"There is no file {quoted(text)}. {near if near.endswith('?') else ''}".strip()
            )
    return sorted(found, key=_natural)


def _is_partition(path: Path) -> bool:
    return path.suffix == ".parquet" and "=" in path.parent.name


def _natural(path: Path) -> list[str]:
    """So that part-2 comes before part-10."""
    return [piece.zfill(30) if piece.isdigit() else piece for piece in re.split(r"(\d+)", str(path))]


def _kind_of(content: Content) -> str:
    """By the first bytes, since names mislead."""
    start = content.read(0, 64)
    if not start:
        raise FitlineError(f"{content.title} is empty.")
    kind = next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, start)), "text")
    if kind == "zip":
        with content.opened() as file:
            names = zipfile.ZipFile(file).namelist() if zipfile.is_zipfile(file) else None
        if names is None or any(name.startswith("xl/") or name == "content.xml" for name in names):
            return "workbook"
    return kind


def _open_file(content: Content, suffix: str, options: ReadOptions, run: Runner) -> Store:
    """`suffix` follows a line's number in messages."""
    ending, kind = content.path.suffix.lower() if content.path else "", _kind_of(content)
    if kind in PACKED:
        kind = _kind_of(content := unpacked(content, kind))
    if kind in ("parquet", "arrow", "arrow stream"):
        options.allow_only("Parquet and Arrow files")
        return ColumnarStore([content], kind, content.title)
    if kind == "workbook":
        return open_workbook(content, suffix, options, run)
    if kind in PACKAGES or (kind == "text" and ending == ".por"):
        return open_package(content, kind if kind in PACKAGES else "por", options)
    if _BINARY_ENDINGS.fullmatch(ending):
        raise FitlineError(
            f"{content.title} is named as a {ending} file, but is not one. If it is text, rename it to .csv."
        )
    return open_text(content, suffix, options, run)
