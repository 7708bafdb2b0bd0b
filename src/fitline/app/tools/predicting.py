"""From predictors to the response, and back."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from fitline.app.analysis import Settings, given
from fitline.app.calls import Call, Output
from fitline.app.faults import FieldError
from fitline.app.fields import OPTIONS, Field, number_in
from fitline.app.running import Running
from fitline.app.showing import Wanted, ends_of
from fitline.app.tools.tool import Tool, factor_levels, no_fields, numeric_predictors, starting_at
from fitline.codebook.describe import value_text
from fitline.codebook.excerpt import run_of_rows
from fitline.errors import FitlineError, counted, quoted
from fitline.formula.nodes import columns_of
from fitline.inference.calibration import is_straight_line
from fitline.inference.prediction import Request, raw_columns
from fitline.inference.readings import other_columns
from fitline.render.rows import grid, prediction_listing
from fitline.results.blocks import Block, Paragraph

_AT, _MOST_LISTED, _SHOWN_ROWS, _SHOWN_COLUMNS = "at:", 500, 100, 8
_SEVERAL = "Separate several with semicolons."


def _typed_values(text: str, field: str, are_numbers: bool) -> list[str]:
    if mark := re.search(r"(\d+),(\d+)", text):
        said = "Write decimals with a point, leave out thousands marks, and separate values with a semicolon."
        raise FieldError(field, f"Is {mark[0]} one number or two? {said}")
    values = [value for value in re.split(r"\s*;\s*|,\s+", text.strip()) if value]
    for value in (value for value in values if are_numbers and number_in(value) is None):
        raise FieldError(field, f"{quoted(value)} is not a number.")
    return values


def _value_field(work: Running, name: str) -> Field:
    column = work.columns.get(work.source.resolve(name)) if work.source.has(name) else None
    levels = factor_levels(work).get(name) or list((column and column["levels"]) or ())
    field = Field(_AT + name, (column and column["label"]) or name, "text")
    if 0 < len(levels) <= _MOST_LISTED:
        return replace(field, widget="select").among(levels)
    if column is None or column["median"] is None:
        return field
    is_group = name in work.model.internals.design.formula.group_columns
    span = f"From {' to '.join(ends_of(column))} in the data."
    return starting_at(replace(field, help=span), value_text(column, "min" if is_group else "median"))


def _needed(work: Running) -> list[str]:
    fit = work.model.internals
    weighed_by = fit.derivation.behind([fit.spec.weights])[0] if fit.spec.weights else []
    return list(dict.fromkeys([*raw_columns(fit), *weighed_by]))


def _entered(asked: Settings) -> dict[str, str]:
    return {key.removeprefix(_AT): text for key, text in asked.items() if key.startswith(_AT)}


def _as_numbers(texts: list[str]) -> Sequence[object]:
    numbers = list(map(number_in, texts))
    return texts if None in numbers else numbers


def _listing(work: Running, at: dict[str, list[str]], interval: str, frame: pl.DataFrame) -> Sequence[Block]:
    fit = work.model.internals
    request = Request(interval, level=fit.level)  # type: ignore[arg-type]
    return prediction_listing(fit, at, request, frame, 0).blocks()


def _for_values(work: Running, asked: Settings) -> Iterator[Wanted]:
    if any(own.is_in_time for own in work.model.internals.derivation.definitions):
        raise FitlineError(
            "This model needs the rows before each one. Put them in a file, and use “From a file”."
        )
    entered = _entered(asked)
    typed = [name for name in entered if _value_field(work, name).widget == "text"]
    values = {name: [text] for name, text in entered.items()}
    for name in typed:
        values[name] = _typed_values(
            entered[name], _AT + name, work.model.source.variable(name).kind == "number"
        )
    if values and all(values.values()):
        rows, options = grid(values), {"interval": asked["interval"]}
        new = rows | {name: _as_numbers(rows[name]) for name in typed}
        call = work.fit.then("predict", new, **options).in_shell("predict", at=values, **options)
        written = work.fit.then("predict_to", Output("predictions.csv"), new, **options, with_data=True)
        yield Wanted("Predictions", call, partial(_listing, work, rows, asked["interval"]), {"CSV": written})


def _new_rows(work: Running, slug: str) -> Call | None:
    file, reading = work.analysis.new_rows.get(slug), work.analysis.reading
    spelling = given({key: reading.get(key) for key in ("decimal", "date_order")})
    return None if file is None else Call("read", (file,), spelling)


def _file_listing(work: Running, new: Call, interval: str, frame: pl.DataFrame) -> Sequence[Block]:
    source = work.run(new)
    used = [source.resolve(name) for name in _needed(work) if source.has(name)]
    naming = [name for name in source.columns[:1] if name not in used]
    head = run_of_rows(source.as_typed(naming), [*naming, *used][:_SHOWN_COLUMNS], 0, _SHOWN_ROWS)
    at = {name: [row[j] for row in head.rows] for j, name in enumerate(head.header)}
    said = f"{counted(frame.height, 'row')}, {frame['extrapolated'].sum():,} of them extrapolated."
    if frame.height > _SHOWN_ROWS:
        said += f" These are the first {_SHOWN_ROWS}; the download has all."
    return [Paragraph(said), *_listing(work, at, interval, frame.head(_SHOWN_ROWS))]


def _for_file(work: Running, asked: Settings) -> Iterator[Wanted]:
    if new := _new_rows(work, "predict-file"):
        name = new.arguments[0].name
        call = work.fit.then("predict", new, **asked).in_shell("predict", new=name, **asked)
        written = work.fit.then("predict_to", Output("predictions.csv"), new, **asked, with_data=True)
        listing = partial(_file_listing, work, new, asked["interval"])
        yield Wanted("Predictions", call, listing, {"CSV": written})
        fit = work.model.internals
        if all(map(work.run(new).has, fit.derivation.behind(columns_of(fit.design.formula.response))[0])):
            score = work.fit.then("score", new).in_shell("score", new=name)
            yield Wanted("Against the known responses", score)


def _inverse_fields(work: Running) -> Iterator[Field]:
    if not (numeric := numeric_predictors(work)):
        return
    yield (x := work.answered("inverse", Field("x", "Find").among(numeric)))
    yield from (_value_field(work, name) for name in other_columns(work.model.internals) if name != x.value)
    if new := _new_rows(work, "inverse"):
        yield Field("by", "Replicates share").among(work.run(new).columns, "Each row is a sample")
    else:
        yield Field("y", "Reading", "text", help=f"Several are replicates of one sample. {_SEVERAL}")


def _inverse(work: Running, asked: Settings) -> Iterator[Wanted]:
    fixed = _entered(asked)
    if asked and (new := _new_rows(work, "inverse")):
        options = given({"at": fixed, "by": asked["by"]})
        call = work.fit.then("inverse", new, **options)
        yield Wanted("Unknowns", call.in_shell("inverse", new=new.arguments[0].name, **options))
    elif texts := _typed_values(asked.get("y", ""), "y", are_numbers=True):
        readings = _as_numbers(texts)
        call = work.fit.then("inverse", readings, **given({"at": fixed}))
        yield Wanted("Read back", call.in_shell("predict", inverse=",".join(texts), at=fixed))


def _limits(work: Running, asked: Settings) -> Iterator[Wanted]:
    fit = work.model.internals
    if is_straight_line(fit):
        yield Wanted("Limits", work.fit.then("limits"))
    if not fit.family and len(other_columns(fit)) == len(numeric_predictors(work)) == 1:
        yield Wanted("Recovery", work.fit.then("recovery"))


TOOLS = [
    Tool(
        "predict",
        "From typed values",
        f"The response that the model expects at these values. {_SEVERAL}",
        lambda work: [*(_value_field(work, name) for name in _needed(work)), OPTIONS["interval"]],
        _for_values,
        "Give a value for every predictor.",
    ),
    Tool(
        "predict-file",
        "From a file",
        "A prediction for each row of another file.",
        lambda work: [OPTIONS["interval"]],
        _for_file,
        "Choose a file of new rows.",
        takes_file="It needs the predictors' columns, under the same names.",
    ),
    Tool(
        "inverse",
        "Read x from y",
        "The value of a predictor that gives a reading, as from a calibration line.",
        _inverse_fields,
        _inverse,
        "Type a reading, or choose a file of them. The model needs a numeric predictor.",
        takes_file="Or a file of readings, under the response's name.",
    ),
    Tool(
        "limits",
        "Limits and recovery",
        "For a calibration: how little can be detected, and how well the standards read back.",
        no_fields,
        _limits,
        "This is for a linear model of one numeric predictor, such as signal ~ amount.",
    ),
]
