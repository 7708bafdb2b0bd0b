"""SPSS, Stata and SAS files, with their labels, scales and missing codes."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from fitline.data.frames import polars_store, typed_variable
from fitline.data.options import ReadOptions
from fitline.data.store import Store
from fitline.data.variable import SINGLE_ROUNDING, Variable
from fitline.errors import FitlineError, listing, quoted
from fitline.results.numbers import exact

_TRANSPORT_RECORD = 80
READERS = {"sav": "SPSS", "por": "SPSS portable", "dta": "Stata", "sas7bdat": "SAS", "xport": "SAS transport"}


def open_package(path: Path, kind: str, title: str, options: ReadOptions) -> Store:
    import pyreadstat

    options.allow_only(f"{READERS[kind]} files", *(() if kind == "por" else ("encoding",)))
    read = partial(getattr(pyreadstat, f"read_{kind}"), path, output_format="polars")
    read = partial(read, encoding=options.encoding) if options.encoding else read
    if kind == "xport" and path.stat().st_size % _TRANSPORT_RECORD:
        raise FitlineError(f"{title} is cut short: it ends within a record.")
    try:
        frame, about = read()
        if kind == "sav":  # only this way of reading lists the missing codes, but it leaves them in the data
            about.missing_ranges = read(user_missing=True, metadataonly=True)[1].missing_ranges
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise FitlineError(f"{title} is damaged, cut short or no {READERS[kind]} file: {error}.") from None
    columns = [_describe(column, about) for column in frame]
    variables = {variable.name: variable for _, variable in columns}
    store = polars_store(pl.DataFrame([column for column, _ in columns]))
    return replace(store, title=title, known=variables.get)


def _describe(column: pl.Series, about: Any) -> tuple[pl.Series, Variable]:
    name, notes = column.name, []
    ranges = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, [])]
    if ranges and column.has_nulls() and not column.dtype.is_temporal():
        spans = (
            dict.fromkeys(end if isinstance(end, str) else f"{end:g}" for end in span) for span in ranges
        )
        notes.append(f"In {quoted(name)}, {listing(map(' to '.join, spans))} is missing, as the file says.")
    labels = about.variable_value_labels.get(name, {})
    measure = about.variable_measure.get(name)
    variable = typed_variable(name, column.dtype)
    if variable is None:
        present = set(column.drop_nulls().unique()) - {""}
        order = tuple(dict.fromkeys(labels.get(value, value).strip() for value in sorted(present)))
        ordinal = measure == "ordinal" and bool(labels)
        variable = Variable(
            name, "text", "ordinal" if ordinal else "nominal", ordinal, order if labels else ()
        )
        column = column.replace(labels) if labels else column
    elif variable.kind == "number":
        coded_labels = {
            float(code): label
            for code, label in labels.items()
            if not isinstance(code, str) and not any(low <= code <= high for low, high in ranges)
        }
        present = set(column.cast(pl.Float64).drop_nulls().drop_nans().unique())
        labelled = bool(present) and present <= set(coded_labels)
        scale = (
            measure
            if measure in ("nominal", "ordinal")
            else "nominal"
            if labelled and measure != "scale"
            else "interval"
        )
        if scale != "interval":
            notes.append(
                f"{quoted(name)} is {scale}, as the file says; --scales {name}=interval makes it a number."
            )
        elif (used := sorted(present & set(coded_labels))) and not labelled:
            shown = listing(f"{exact(code)} ({coded_labels[code]})" for code in used)
            notes.append(f"In {quoted(name)}, labelled values count as numbers: {shown}.")
        declared = measure in ("nominal", "ordinal", "scale") or labelled
        variable = replace(
            variable, scale=scale, declared=declared, value_labels=tuple(sorted(coded_labels.items()))
        )
        if about.readstat_variable_types.get(name) == "float":
            variable = replace(variable, rounding=SINGLE_ROUNDING)
    return column, replace(variable, label=about.column_names_to_labels.get(name) or "", notes=tuple(notes))
