"""The rows as they were understood, and how the file is read, filtered and added to."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from fitline.app.analysis import Analysis, Entries, given, without
from fitline.app.faults import data_fault
from fitline.app.fields import OPTIONS, SCALES, first, number_in
from fitline.app.jobs import Stages, View
from fitline.app.running import Running
from fitline.app.screens import drafts
from fitline.app.screens.column import corrections, without_corrections
from fitline.app.screens.screen import Screen
from fitline.app.showing import ends_of
from fitline.codebook.excerpt import run_of_rows
from fitline.data.opening import sheet_names
from fitline.data.variable import folded
from fitline.errors import FitlineError, counted
from fitline.results.blocks import Record

_LAYOUT = ("header_row", "footer_rows", "separator", "decimal", "date_order", "encoding")
_ROWS_IN_PAGE, _COLUMNS_IN_PAGE = 50, 40


@dataclass(frozen=True)
class Page:
    start: int
    size: int
    total: int

    @classmethod
    def asked(cls, query: Entries, name: str, size: int, total: int) -> "Page":
        start = number_in(first(query, name))
        return cls(start if isinstance(start, int) and 0 <= start < total else 0, size, total)

    @property
    def end(self) -> int:
        return min(self.start + self.size, self.total)


def summary(column: Record) -> str:
    if column["levels"]:
        return counted(len(column["levels"]), "level")
    return " to ".join(ends_of(column))


def _sheets(work: Running) -> list[str]:
    with suppress(FitlineError, OSError):  # reading the file says what is wrong with it
        return work.results.get("sheets", partial(sheet_names, work.file.path))
    return []


def _controls(work: Running) -> View:
    reading, rows = work.analysis.reading, work.analysis.rows
    sheets = _sheets(work)
    sheet = OPTIONS["sheet"].among(sheets, "The first with a table").showing(reading.get("sheet"))
    return {
        "sheet": sheet if len(sheets) > 1 or sheet.value else None,
        "layout": [OPTIONS[name].showing(reading.get(name)) for name in _LAYOUT],
        "where": OPTIONS["where"].showing(rows.get("where")),
        "defined": rows.get("define", {}),
        "corrections": corrections(work.analysis),
    }


def _column_controls(work: Running, analysis: Analysis) -> View:
    """`work` may be of fewer choices than `analysis`, if some of those fail."""
    entries, frequencies = analysis.asked.get("data", {}), analysis.rows.get("frequencies")
    numeric = [name for name, row in work.columns.items() if row["kind"] == "number"]
    fields = {field.name: field.answered(entries) for field in drafts.fields(work, entries)}
    return {
        "drafts": fields,
        "expressions": drafts.EXAMPLES,
        "about_items": drafts.about_items(work, fields["draft_score_items"].values),
        "frequencies": OPTIONS["frequencies"].among(numeric, "Each row is one case").showing(frequencies),
        "complaint": drafts.complaint(analysis, entries),
    }


def _grid(work: Running, query: Entries) -> View:
    book, sought = work.codebook, first(work.analysis.asked.get("data", {}), "find")
    defined = work.analysis.rows.get("define", {})
    found = [row for row in book.rows if folded(sought) in folded(f"{row['name']} {row['label'] or ''}")]
    found.sort(key=lambda row: row["name"] not in defined)  # so that a new column is seen at once
    across = Page.asked(query, "column", _COLUMNS_IN_PAGE, len(found))
    kept = work.run(work.changing(rows=without(work.analysis.rows, "frequencies")).of_data("describe")).n
    down, columns = Page.asked(query, "row", _ROWS_IN_PAGE, kept), found[across.start : across.end]
    readable = [row["name"] for row in columns if row["name"] in work.columns]
    unreadable = [row["name"] for row in columns if row["name"] not in (*readable, *defined)]
    source = work.results.get(repr((work.data, unreadable)), partial(work.source.as_typed, unreadable))
    try:  # with the cells that are at fault, as text
        table = run_of_rows(source, [*readable, *unreadable], down.start, down.size)
    except FitlineError:
        table = run_of_rows(work.source, readable, down.start, down.size)
    return {
        "book": book,
        "sought": sought,
        "across": across,
        "down": down,
        "columns": [row | {"summary": summary(row), "words": SCALES.get(row["scale"])} for row in columns],
        "rows": [(row[0], dict(zip(table.header[1:], row[1:], strict=True))) for row in table.rows],
    }


def _stages(work: Running, query: Entries) -> Stages:
    yield _controls(work)
    if fault := data_fault(work):
        yield {"fault": fault}
        if not data_fault(stored := work.changing(rows={})):
            yield _column_controls(stored, work.analysis)
        return
    yield _column_controls(work, work.analysis) | _grid(work, query)


def _definitions(form: Entries) -> Iterator[tuple[str, str]]:
    for key in form:
        if key.startswith("define:") and (name := key.removeprefix("define:")) not in form.get(
            "undefine", ()
        ):
            yield name, first(form, key).strip()


def _edited(analysis: Analysis, form: Entries) -> Analysis:
    def entered(*names: str) -> dict[str, object]:
        return {name: OPTIONS[name].entered(form) for name in names if name in form}

    reading = given({**analysis.reading, **entered("sheet", *_LAYOUT)})
    rows = given({**analysis.rows, **entered("where", "frequencies"), "define": dict(_definitions(form))})
    analysis = replace(analysis, reading=reading, rows=rows)
    for name in (*form.get("undefine", ()), *form.get("uncorrect", ())):
        analysis = without_corrections(analysis, name)
    typed = {
        key: values for key, values in form.items() if key in ("find", "add") or key.startswith("draft_")
    }
    entries = {**without(analysis.asked.get("data", {}), "add"), **typed}
    return drafts.added(analysis.asking("data", entries), entries)


SCREEN = Screen("data", "Data", "data.html", _stages, _edited)
