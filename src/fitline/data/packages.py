"""SPSS, Stata and SAS files, with their labels, scales and missing codes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fitline.data.frames import polars_store, typed_variable
from fitline.data.options import ReadOptions
from fitline.data.store import Store
from fitline.data.variable import SINGLE_ROUNDING, Variable
from fitline.errors import FitlineError, counted, listing, quoted
from fitline.results.numbers import exact

READERS = {"sav": "SPSS", "por": "SPSS portable", "dta": "Stata", "sas7bdat": "SAS", "xport": "SAS transport"}


def open_package(path: Path, kind: str, title: str, options: ReadOptions) -> Store:
    import pyreadstat

    options.allow_only(f"{READERS[kind]} files", *(() if kind == "por" else ("encoding",)))
    settings: dict[str, Any] = {"user_missing": True} if kind == "sav" else {}
    if options.encoding:
        settings["encoding"] = options.encoding
    try:
        frame, about = getattr(pyreadstat, f"read_{kind}")(path, output_format="polars", **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise FitlineError(f"{title} is damaged, cut short or no {READERS[kind]} file: {error}.") from None
    columns = [_describe(column, about) for column in frame]
    variables = {variable.name: variable for _, variable in columns}
    store = polars_store(pl.DataFrame([column for column, _ in columns]))
    return replace(store, title=title, known=variables.get)


def _describe(column: pl.Series, about: Any) -> tuple[pl.Series, Variable]:
    name, notes = column.name, []
    ranges = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, [])]
    for low, high in ranges:
        coded = column.is_between(pl.lit(low), pl.lit(high)).fill_null(False)
        if coded.any():
            ends = dict.fromkeys(end if isinstance(end, str) else f"{end:g}" for end in (low, high))
            cells = counted(int(coded.sum()), "cell")
            notes.append(f"In {quoted(name)}, {' to '.join(ends)} is missing, as the file says ({cells}).")
            column = column.set(coded, None)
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
