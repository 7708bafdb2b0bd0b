"""From whatever the user passed as data to a Source."""

import glob
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from fitline.data import frames, scans
from fitline.data.delimited import open_delimited
from fitline.data.options import ReadOptions, option
from fitline.data.packages import READERS, open_package
from fitline.data.source import Source
from fitline.data.spool import spooled, unzipped
from fitline.data.store import Cells, Part, Store
from fitline.data.variable import Variable, fold
from fitline.data.workbook import open_workbook
from fitline.errors import FitlineError, listing, quoted, suggestion
from fitline.results import files

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "parquet": rb"PAR1[\x00-\x1f]",
    "arrow": rb"ARROW1\0",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "sav": rb"\$FL[23]",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_BINARY_ENDINGS = {
    ".xlsx",
    ".xlsm",
    ".xlsb",
    ".ods",
    ".sav",
    ".zsav",
    ".dta",
    ".sas7bdat",
    ".parquet",
    ".arrow",
    ".feather",
}


def open_data(data: Any, options: ReadOptions | None = None) -> Source:
    if isinstance(data, Source) and options is None:
        return data
    options = options or ReadOptions()
    if isinstance(data, str | os.PathLike):
        return Source(_open_paths(os.fsdecode(data), options), options, os.fsdecode(data))
    options.allow_only("data that is already read")
    return Source(_open_frame(data), options)


def _open_frame(data: Any) -> Store:
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, Source):
        return data.store
    if isinstance(data, pl.DataFrame):
        return frames.polars_store(data)
    if isinstance(data, pl.LazyFrame):
        return scans.lazy_store(data)
    if isinstance(data, Mapping):
        return frames.mapping_store(data)
    if library == "dask" and hasattr(data, "columns"):
        return scans.dask_store(data)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return frames.pandas_store(data)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return frames.arrow_store(sys.modules["pyarrow"].table(data))
    if names := getattr(getattr(data, "dtype", None), "names", None):
        return frames.mapping_store({name: data[name] for name in names})
    raise FitlineError(
        f"Cannot read data of type {type(data).__name__}. Pass a path, a pandas, Polars, PyArrow or Dask "
        "frame, or a dict of columns; for bare arrays use fitline.lsfit."
    )


def _open_paths(text: str, options: ReadOptions) -> Store:
    try:
        path = Path(os.path.expanduser(text))
        if text == "-" or path.is_fifo():
            with open(sys.stdin.fileno() if text == "-" else path, "rb", closefd=text != "-") as stream:
                copy = spooled(stream)
            store = _open_file(copy.path, "Standard input" if text == "-" else quoted(text), "", options)
            return replace(store, keep_alive=[*store.keep_alive, copy])
        paths = (
            [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)), key=_natural)
        )
        if not paths:
            beside = [other.name for other in path.parent.glob("*")] if path.parent.is_dir() else []
            near = suggestion(path.name, beside, "files")
            raise FitlineError(
                f"There is no file {quoted(text)}. {near if near.endswith('?') else ''}".strip()
            )
        stores = []
        for path in paths:
            if path.is_dir():
                raise FitlineError(
                    f"{quoted(path)} is a folder. Name a file, or a pattern such as data/*.csv."
                )
            files.protect(path)
            suffix = f" of {quoted(path.name)}" * (len(paths) > 1)
            stores.append(_open_file(path.absolute(), quoted(path.name), suffix, options))
    except OSError as error:
        raise FitlineError(f"Cannot read {quoted(text)}: {error.strerror or error}.") from None
    return replace(
        stores[0] if len(stores) == 1 else _joined(stores, options), paths=[path.absolute() for path in paths]
    )


def _natural(path: Path) -> list[str]:
    """So that part-2 comes before part-10."""
    return [piece.zfill(30) if piece.isdigit() else piece for piece in re.split(r"(\d+)", str(path))]


def _open_file(path: Path, title: str, suffix: str, options: ReadOptions, packed: bool = False) -> Store:
    """The kind of file is told by its first bytes, since names mislead."""
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise FitlineError(f"{title} is empty.")
    ending = path.suffix.lower()
    kind = next(
        (kind for kind, sign in _SIGNATURES.items() if re.match(sign, start)),
        "por" if ending == ".por" else "",
    )
    if kind == "gzip" and not packed:
        copy = unzipped(path, title)
        store = _open_file(copy.path, title, suffix, options, packed=True)
        return replace(store, keep_alive=[*store.keep_alive, copy])
    if kind in ("parquet", "arrow"):
        options.allow_only("Parquet and Arrow files")
        return scans.open_columnar(path, kind, title)
    if kind == "workbook":
        return open_workbook(path, title, suffix, options)
    if kind in READERS:
        return open_package(path, kind, title, options)
    if ending in _BINARY_ENDINGS:
        raise FitlineError(
            f"{title} is named as a {ending} file, but is not one. If it is text, rename it to .csv."
        )
    return open_delimited(path, title, suffix, options)


@dataclass(frozen=True)
class _RenamedPart:
    part: Part
    own: Mapping[str, str]

    def read(self, names: Sequence[str], numeric: Collection[str]) -> Cells:
        cells = self.part.read([self.own[name] for name in names], {self.own[name] for name in numeric})
        return replace(cells, columns={name: cells.columns[self.own[name]] for name in names})


def _joined(stores: Sequence[Store], options: ReadOptions) -> Store:
    """Several files as one table; their columns match by name."""
    first = stores[0]

    def own(store: Store, name: str) -> str:
        matches = (
            [name] if name in store.names else [other for other in store.names if fold(other) == fold(name)]
        )
        if len(matches) != 1:
            raise FitlineError(f"{store.title} has no column {quoted(name)}, which {first.title} has.")
        return matches[0]

    def parts(names: Sequence[str]) -> Iterator[Part]:
        for store in stores:
            renamed = {name: own(store, name) for name in names}
            yield from (_RenamedPart(part, renamed) for part in store.parts(list(renamed.values())))

    def known(name: str) -> Variable | None:
        found = [store.known(own(store, name)) for store in stores]
        kinds = [variable and (variable.kind, variable.value_labels) for variable in found]
        for store, kind in zip(stores, kinds, strict=True):
            if kind != kinds[0]:
                raise FitlineError(
                    f"Column {quoted(name)} is stored differently in {first.title} and {store.title}. "
                    "Save it with one type, even where it is empty."
                )
        return max(found, key=lambda variable: len(variable.order) if variable else 0)

    hints = {store.decimal_hint: store.title for store in stores if store.decimal_hint != ""}
    if "." in hints and len(hints) > 1 and options.decimal is None:
        raise FitlineError(
            f"{listing(hints.values())} seem to differ in their decimal mark. Save them alike, "
            f"or name the mark with {option('decimal', '.')}."
        )
    return replace(
        first,
        title=f"{first.title} and the files with it",
        parts=parts,
        known=known,
        notes=[
            f"Read {len(stores):,} files as one table.",
            *dict.fromkeys(n for s in stores for n in s.notes),
        ][:10],
        decimal_hint=next(iter(hints)) if len(hints) == 1 else None if hints else "",
        can_change=True,
        worth_caching=False,
        keep_alive=list(stores),
    )
