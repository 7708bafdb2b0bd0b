"""A condition, a computed column or a scale score, put together from fields and then added to the rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from fitline.app.analysis import Analysis, Entries, without
from fitline.app.fields import Field, first, number_in
from fitline.app.running import Fault, Running
from fitline.errors import FitlineError, quoted
from fitline.formula.nodes import Text, spell, spell_name
from fitline.results.blocks import Record

_TESTS = {
    "==": "is",
    "!=": "is not",
    ">=": "is at least",
    ">": "is more than",
    "<=": "is at most",
    "<": "is less than",
    "known": "is not missing",
}
_HELP = "Such as kg / m^2, log(income), or ifelse(age < 18, 1, 0)."


def fields(work: Running, columns: Mapping[str, Record], entries: Entries) -> Iterator[Field]:
    yield (
        tested := Field("draft_where_column", "Column")
        .of_columns(columns.values(), "Choose…")
        .answered(entries)
    )
    yield Field("draft_where_test", "Test", choices=_TESTS)
    column = columns.get(tested.value)
    levels = list((column and column["levels"]) or ())
    is_bare = column is not None and column["kind"] != "text"
    spelt = {
        level
        if is_bare and (level in ("TRUE", "FALSE") or number_in(level) is not None)
        else spell(Text(level)): level
        for level in levels
    }
    yield Field(
        "draft_where_level" if levels else "draft_where_value", "Value", "select" if levels else "text", spelt
    )
    yield Field("draft_column_name", "Name", "text")
    yield Field("draft_column_text", "Expression", "expression", help=_HELP)
    yield Field("draft_score_name", "Name of the score", "text")
    items = Field("draft_score_items", "Items", "checklist")
    yield (
        items := items.of_columns(row for row in columns.values() if row["median"] is not None).answered(
            entries
        )
    )
    yield Field("draft_score_reversed", "Worded the other way", "checklist").among(items.values)
    yield Field("draft_score_low", "Lowest answer", "number", placeholder="such as 1")
    yield Field("draft_score_high", "Highest answer", "number", placeholder="such as 5")
    yield Field("draft_score_how", "Score by", choices={"row_mean": "Their mean", "row_sum": "Their sum"})
    yield Field("draft_score_least", "Answers needed", "number", placeholder="all")


def _condition(draft: Entries) -> str:
    column, test, value = (first(draft, key).strip() for key in ("column", "test", "value"))
    if not column:
        raise FitlineError("Choose a column to test.")
    if test == "known":
        return f"!is.na({spell_name(column)})"
    if not (value := first(draft, "level") or (value and _constant(value))):
        raise FitlineError("Give a value to compare with.")
    return f"{spell_name(column)} {test} {value}"


def _constant(text: str) -> str:
    return spell(Text(text)) if number_in(text) is None else text


def _score(draft: Entries) -> str:
    if len(items := list(filter(None, draft.get("items", ())))) < 2:
        raise FitlineError("Tick two items or more.")
    low, high, least = (number_in(first(draft, key)) for key in ("low", "high", "least"))
    parts = {name: spell_name(name) for name in items}
    for name in parts.keys() & set(draft.get("reversed", ())):
        if low is None or high is None:
            raise FitlineError(
                "To reverse an item, give the lowest and the highest answer that the scale allows."
            )
        parts[name] = f"{low + high} - {parts[name]}"
    needed = "" if least is None else f", min = {least}"
    return f"{first(draft, 'how')}({', '.join(parts.values())}{needed})"


def _with_draft(analysis: Analysis, entries: Entries) -> Analysis:
    prefix, rows = f"draft_{first(entries, 'add')}_", dict(analysis.rows)
    draft = {key.removeprefix(prefix): values for key, values in entries.items() if key.startswith(prefix)}
    if prefix == "draft_where_":
        earlier = rows.get("where", "")
        earlier = f"({earlier})" if "|" in earlier else earlier
        rows["where"] = " & ".join(filter(None, [earlier, _condition(draft)]))
    else:
        name, defined = first(draft, "name").strip(), rows.get("define", {})
        if not name or "=" in name:
            raise FitlineError("Give the new column a name, without an = in it.")
        if name in defined:
            raise FitlineError(
                f"{quoted(name)} is computed already. Change it above, or choose another name."
            )
        if not (text := _score(draft) if prefix == "draft_score_" else first(draft, "text").strip()):
            raise FitlineError("Say how to compute it.")
        rows["define"] = {**defined, name: text}
    return replace(analysis, rows=rows).asking(
        "data", without(entries, "add", *(prefix + key for key in draft))
    )


def added(analysis: Analysis, entries: Entries) -> Analysis:
    """A draft that cannot be added stays in its fields."""
    return (
        _with_draft(analysis, entries) if "add" in entries and not complaint(analysis, entries) else analysis
    )


def complaint(analysis: Analysis, entries: Entries) -> Fault | None:
    try:
        if "add" in entries:
            _with_draft(analysis, entries)
    except FitlineError as error:
        return Fault(f"add:{first(entries, 'add')}", str(error))
    return None
