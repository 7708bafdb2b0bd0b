"""One column: its description, and corrections to its scale, levels, label and missing codes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from fitline.app.analysis import Analysis, Entries, Settings, given, without
from fitline.app.fields import OPTIONS, SCALES, first
from fitline.app.jobs import Stages
from fitline.app.running import Running
from fitline.app.screens.screen import Screen
from fitline.app.showing import Wanted, code_of, ends_of, shown
from fitline.errors import FitlineError
from fitline.results.numbers import exact

_OF_READING = {"scales": "scale", "levels": "order of levels", "missing_values": "missing codes"}
_OF_ROWS = {"labels": "label", "value_labels": "names of codes"}
_MOST_LEVELS = 100


@dataclass(frozen=True)
class Level:
    code: str  # as the file has it
    name: str
    count: int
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


def _levels(work: Running, name: str) -> Iterator[Level]:
    """Of every row, since an order must name the levels that a filter leaves out too."""
    named = work.analysis.rows.get("value_labels", {}).get(name, {})
    scale = work.analysis.reading.get("scales", {}).get(name)
    is_text = (
        work.run(work.changing(reading=without(work.analysis.reading, "scales")).as_stored)
        .variable(name)
        .kind
        == "text"
    )
    scales = {name: "nominal" if is_text or named else scale}
    stored = work.changing(rows={}, reading=given({**work.analysis.reading, "scales": given(scales)}))
    variable = stored.source.variable(name)
    counts = stored.run(stored.of_data("describe", [name])).rows[0]["levels"]
    for label, count in counts.items() if counts and len(counts) <= _MOST_LEVELS else ():
        if variable.kind != "number" or (value := variable.code_of(label)) is None:
            yield Level(label, label, count, None)
        else:
            own = dict(variable.value_labels).get(value, "")
            yield Level(exact(value), named.get(exact(value), own), count, own)


def _stages(work: Running, query: Entries) -> Stages:
    name, said = first(query, "name"), {**work.analysis.reading, **work.analysis.rows}
    codes = "; ".join(said.get("missing_values", {}).get(name, ()))
    scale = replace(OPTIONS["scales"], choices={"": "As in the file", **SCALES})
    is_stored = name not in said.get("define", ())
    yield {
        "name": name,
        "label": OPTIONS["labels"].showing(said.get("labels", {}).get(name)),
        "scale": is_stored and scale.showing(said.get("scales", {}).get(name)),
        "codes": is_stored and OPTIONS["missing_values"].showing(codes),
        "is_corrected": name in corrections(work.analysis),
    }
    with suppress(FitlineError):  # the description says what is wrong
        yield {"levels": list(_levels(work, name)) if is_stored else []}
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


def _edited(analysis: Analysis, form: Entries) -> Analysis:
    name = first(form, "name")
    if "forget" in form:
        return without_corrections(analysis, name)
    missing = [code.strip() for code in first(form, "missing_values").split(";") if code.strip()]
    scale = first(form, "scales")
    said: dict[str, Any] = {
        "labels": first(form, "labels").strip(),
        "scales": scale,
        "missing_values": missing,
    }
    if "level" in form:
        is_text, is_moved = "level_name" not in form, "up" in form or "down" in form
        has_order = is_moved or name in analysis.reading.get("levels", ())
        needs_order = scale in ("ordinal", "interval") if is_text else False
        said["levels"] = _order(form, missing) if needs_order or (has_order and scale != "interval") else None
        if is_moved and not scale:  # an order alone would make it ordinal
            said["scales"] = first(form, "found_scale") or "nominal"
        if not is_text:
            names = dict(zip(form["level"], map(str.strip, form["level_name"]), strict=True))
            said["value_labels"] = given(names) if list(names.values()) != form["own_name"] else None
    return _corrected(analysis, name, said)


SCREEN = Screen("column", "Column", "column.html", _stages, _edited)
