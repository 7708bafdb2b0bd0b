"""One column: its description, and corrections to its scale, levels, label and missing codes."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from fitline.app.analysis import Analysis, Entries, Settings, given, without
from fitline.app.faults import Fault
from fitline.app.fields import OPTIONS, SCALES, first, number_in
from fitline.app.jobs import Stages
from fitline.app.running import Running
from fitline.app.screens.screen import Screen
from fitline.app.showing import Wanted, code_of, ends_of, shown
from fitline.codebook.hints import order_of_words
from fitline.errors import FitlineError, quoted
from fitline.results.numbers import exact

_OF_READING = {"scales": "scale", "levels": "order of levels", "missing_values": "missing codes"}
_OF_ROWS = {"labels": "label", "value_labels": "names of codes"}
_MOST_LEVELS, _SCORES = 100, "scores"


@dataclass(frozen=True)
class Level:
    code: str  # as the file has it
    name: str
    own_name: str | None  # the file's name for a numeric code, which may be empty; None for text


def corrections(analysis: Analysis) -> dict[str, list[str]]:
    """What has been said of each column."""
    found: dict[str, list[str]] = {}
    for key, words in (_OF_READING | _OF_ROWS).items():
        for name in {**analysis.reading, **analysis.rows}.get(key, ()):
            found.setdefault(name, []).append(words)
    return found


def _corrected(analysis: Analysis, name: str, said: Settings) -> Analysis:
    def merged(settings: Settings, keys: Settings) -> dict[str, Any]:
        changed = {key: given({**settings.get(key, {}), name: said[key]}) for key in keys if key in said}
        return given({**settings, **changed})

    return replace(
        analysis, reading=merged(analysis.reading, _OF_READING), rows=merged(analysis.rows, _OF_ROWS)
    )


def without_corrections(analysis: Analysis, name: str) -> Analysis:
    return _corrected(analysis, name, dict.fromkeys(_OF_READING | _OF_ROWS))


def _levels(work: Running, name: str) -> list[Level]:
    """Of every row, since an order must name the levels that a filter leaves out too. Any that the order
    lacks come last."""
    reading, named = work.analysis.reading, work.analysis.rows.get("value_labels", {}).get(name, {})
    stored, order = work.changing(rows={}), reading.get("levels", {}).get(name, [])
    if order or (named and name not in reading.get("scales", ())):
        stored = stored.changing(reading={**without(reading, "levels"), "scales": {name: "nominal"}})
    variable, found = stored.source.variable(name), []
    labels = stored.run(stored.of_data("describe", [name])).rows[0]["levels"] or ()
    for label in labels if len(labels) <= _MOST_LEVELS else ():
        if variable.kind != "number" or (value := variable.code_of(label)) is None:
            found.append(Level(label, label, None))
        else:
            own = dict(variable.value_labels).get(value, "")
            found.append(Level(exact(value), named.get(exact(value), own), own))
    return sorted(found, key=lambda level: order.index(level.code) if level.code in order else len(order))


def _stages(work: Running, query: Entries) -> Stages:
    name, said = first(query, "name"), {**work.analysis.reading, **work.analysis.rows}
    codes, order = (said.get(key, {}).get(name, []) for key in ("missing_values", "levels"))
    chosen = said.get("scales", {}).get(name)
    scale = replace(OPTIONS["scales"], choices={"": "As in the file", **SCALES})
    scores = replace(scale, choices={**scale.choices, _SCORES: "Scores 1, 2, 3… in this order"})
    chosen = _SCORES if order and chosen == "interval" else chosen
    is_stored = name not in said.get("define", ())
    yield {
        "name": name,
        "label": OPTIONS["labels"].showing(said.get("labels", {}).get(name)),
        "scale": is_stored and (scores if chosen == _SCORES else scale).showing(chosen),
        "codes": is_stored and OPTIONS["missing_values"].showing("; ".join(codes)),
        "fault": _doubt_about(codes),
        "is_corrected": name in corrections(work.analysis),
    }
    with suppress(FitlineError):  # the description says what is wrong
        levels = _levels(work, name) if is_stored else []
        if order and levels and levels[0].own_name is None:  # text, which has no numbers of its own
            yield {"scale": scores.showing(chosen)}
        yield {"levels": levels, "has_new_levels": order and any(own.code not in order for own in levels)}
    try:
        wanted = Wanted("Description", work.of_data("describe", [name]), downloads={})
        column = work.run(wanted.call).rows[0]
        yield {
            "column": column,
            "ends": ends_of(column),
            "results": [shown(work, wanted)],
            "code": code_of(work, [wanted]),
        }
    except FitlineError as error:
        yield {"complaint": str(error)}


def _order(form: Entries, missing: list[str]) -> list[str]:
    order = list(form["level"])
    for key, step in (("up", -1), ("down", 1)):
        if first(form, key) in order and 0 <= (k := order.index(first(form, key))) + step < len(order):
            order[k], order[k + step] = order[k + step], order[k]
    return [code for code in order if code not in missing]


def _codes_in(text: str) -> list[str]:
    """A comma with a space parts numbers, but may be part of a level."""
    pieces = [code.strip() for code in re.split(r";|,\s", text) if code.strip()]
    are_numbers = None not in map(number_in, pieces)
    return pieces if are_numbers else [code.strip() for code in text.split(";") if code.strip()]


def _doubt_about(codes: list[str]) -> Fault | None:
    code = next((code for code in codes if "," in code), None)
    said = f"{quoted(code)} is taken as one code. If it is two, put a semicolon between them."
    return None if code is None else Fault("missing_values", said)


def _of_levels(form: Entries, missing: list[str], had_order: bool) -> dict[str, Any]:
    """Levels are scored only in an order that the user has seen."""
    scale, is_text = first(form, "scales"), "level_name" not in form
    order, is_moved = _order(form, missing), "up" in form or "down" in form
    said: dict[str, Any] = {"levels": order if had_order or is_moved else None}
    if scale == "interval" or not (scale or is_moved):
        said["levels"] = None
    elif not scale:  # an order alone would make it ordinal
        said["scales"] = first(form, "found_scale") or "nominal"
    elif scale == "ordinal" and is_text and not said["levels"]:
        said["levels"] = order_of_words(order) or order
    if not is_text:
        names = dict(zip(form["level"], map(str.strip, form["level_name"]), strict=True))
        said["value_labels"] = given(names) if list(names.values()) != form["own_name"] else None
    return said


def _edited(analysis: Analysis, form: Entries) -> Analysis:
    name = first(form, "name")
    if "forget" in form:
        return without_corrections(analysis, name)
    missing = _codes_in(first(form, "missing_values"))
    scale = first(form, "scales").replace(_SCORES, "interval")
    said = {"labels": first(form, "labels").strip(), "scales": scale, "missing_values": missing}
    of_levels = (
        _of_levels(form, missing, name in analysis.reading.get("levels", ())) if "level" in form else {}
    )
    return _corrected(analysis, name, said | of_levels)


SCREEN = Screen("column", "Column", "column.html", _stages, _edited)
