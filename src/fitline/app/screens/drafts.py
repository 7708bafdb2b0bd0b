"""A condition, a computed column or a scale score, put together from fields and then added to the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fitline.app.analysis import Analysis, Entries, without
from fitline.app.faults import Fault
from fitline.app.fields import Field, first, number_in
from fitline.app.running import Running
from fitline.errors import FitlineError, quoted
from fitline.formula.nodes import Text, spell, spell_name
from fitline.results.numbers import exact

_TESTS = {
    "==": "is",
    "!=": "is not",
    ">=": "is at least",
    ">": "is more than",
    "<=": "is at most",
    "<": "is less than",
    "known": "is not missing",
}


def _spelt(work: Running, name: str, level: str) -> str:
    """By its code where it has one, so that a condition survives a new name for it."""
    variable = work.source.variable(name)
    if variable.kind == "logical":
        return level
    code = variable.code_of(level) if variable.kind == "number" else None
    return spell(Text(level)) if code is None else exact(code)


def about_items(work: Running, items: Sequence[str]) -> Entries:
    """What scoring them must know of the data, which travels with the form."""
    rows = [work.columns[name] for name in items]
    values = [row[end] for row in rows for end in ("min", "max") if row[end] is not None]
    nominal = [row for row in rows if row["scale"] == "nominal"]
    for row in nominal:
        values += (work.source.variable(row["name"]).code_of(level) or 0.0 for level in row["levels"] or ())
    seen = [exact(end(values)) for end in (min, max) if values]
    return {"draft_score_seen": seen, "draft_score_nominal": ["", *(row["name"] for row in nominal)]}


EXAMPLES = {
    "Arithmetic": "kg / m^2,  log(x),  sqrt(x),  abs(x),  round(x, 1)",
    "Tests": 'age >= 18 & site != "B",  x %in% c(1, 2),  is.na(x)',
    "Recoding": 'ifelse(age < 18, "child", "adult"),  cut(age, c(0, 18, 65, 120))',
    "Across a row": "row_mean(a, b, c),  row_sum(a, b),  pmin(a, b),  pmax(a, b)",
    "Down a column": "mean(x),  sd(x),  center(x),  scale(x),  lag(x),  diff(x)",
    "Dates": "year(d),  month(d)",
}


def fields(work: Running, entries: Entries) -> Iterator[Field]:
    columns = work.columns
    tested = Field("draft_where_column", "Column").of_columns(columns.values(), "Choose…").answered(entries)
    yield tested
    yield Field("draft_where_test", "Test", choices=_TESTS)
    if levels := columns.get(tested.value, {}).get("levels"):
        yield Field("draft_where_level", "Value", choices={_spelt(work, tested.value, k): k for k in levels})
    else:
        yield Field("draft_where_value", "Value", "text")
    yield Field("draft_column_name", "Name", "text")
    yield Field("draft_column_text", "Expression", "expression")
    yield Field("draft_score_name", "Name of the score", "text")
    numeric = (row for row in columns.values() if row["kind"] == "number")
    yield (items := Field("draft_score_items", "Items", "checklist").of_columns(numeric).answered(entries))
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
    parts |= {name: f"as.numeric({parts[name]})" for name in parts.keys() & set(draft.get("nominal", ()))}
    seen = [float(end) for end in draft.get("seen", ())]
    for name in parts.keys() & set(draft.get("reversed", ())):
        if low is None or high is None:
            raise FitlineError(
                "To reverse an item, give the lowest and the highest answer that the scale allows."
            )
        if seen and not low <= seen[0] <= seen[1] <= high:
            raise FitlineError(
                f"The answers run from {seen[0]:g} to {seen[1]:g}, beyond {low} to {high}. "
                "Correct those two, "
                "or give the items their missing codes first."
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
        if not name:
            raise FitlineError("Give the new column a name.")
        if name in defined:
            raise FitlineError(
                f"{quoted(name)} is computed already. Change it above, or choose another name."
            )
        if not (
            text := _score(draft)
            if prefix == "draft_score_"
            else first(draft, "text").strip().removeprefix("=")
        ):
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
