"""Questions about the data, before any model."""

from collections.abc import Iterator
from dataclasses import replace

from fitline.app.analysis import Settings, given
from fitline.app.calls import Output
from fitline.app.fields import OPTIONS, Field
from fitline.app.running import Running
from fitline.app.showing import Wanted, plotted, tabled
from fitline.app.tools.tool import Tool, starting_at
from fitline.formula.nodes import spell_name

_AT_FIRST, _FEW_LEVELS = 6, 12
_METHODS = {
    "": "As suits each pair",
    "pearson": "Pearson",
    "spearman": "Spearman",
    "kendall": "Kendall",
    "polychoric": "Polychoric",
}
_GAPS = {"": "Use each pair's rows", "listwise": "Use only complete rows"}
_ADJUSTMENTS = {"": "No", **OPTIONS["adjust"].choices, "bh": "Benjamini and Hochberg"}


def _measured(work: Running) -> list[str]:
    identifiers = work.codebook.identifiers
    return [name for name, row in work.columns.items() if row["sd"] and name not in identifiers]


def _groupings(work: Running) -> list[str]:
    return [name for name, row in work.columns.items() if 1 < len(row["levels"] or ()) <= _FEW_LEVELS]


def _column(work: Running, name: str, label: str, nothing: str) -> Field:
    return Field(name, label).of_columns(work.columns.values(), nothing)


def _correlation_fields(work: Running) -> Iterator[Field]:
    yield starting_at(
        Field("columns", "Columns", "checklist").of_columns(work.columns.values()),
        *_measured(work)[:_AT_FIRST],
    )
    yield Field("method", "Method", choices=_METHODS)
    yield Field("given", "Control for", "selects").of_columns(work.columns.values())
    yield _column(work, "by", "For each", "All rows together")
    yield replace(OPTIONS["adjust"], choices=_ADJUSTMENTS)
    yield Field("missing", "Missing values", choices=_GAPS)


def _correlations(work: Running, asked: Settings) -> Iterator[Wanted]:
    options = dict(asked)
    if len(columns := [name for name in options.pop("columns") if name not in asked["given"]]) < 2:
        return
    found = work.of_data("cor", columns, **options)
    if asked["by"]:
        yield Wanted("Correlations", found)
        return
    report = found.then("report", Output("correlations.html")).in_shell("", report="correlations.html")
    yield Wanted(
        "Correlations",
        found,
        downloads={"CSV": found.then("save", Output("correlations.csv")), "Report": report},
    )
    if len(columns) > 2:
        yield Wanted("Heat map", plotted(found, "heatmap"))
    yield Wanted("Scatter plots", plotted(found, "scatter"))
    yield tabled("Correlations for a paper", found)


def _crosstab_fields(work: Running) -> Iterator[Field]:
    likely = _groupings(work)
    yield starting_at(_column(work, "a", "Down", "Choose…"), *likely[:1])
    yield starting_at(_column(work, "b", "Across", "Choose…"), *likely[1:2])


def _crosstab(work: Running, asked: Settings) -> Iterator[Wanted]:
    if asked["a"] and asked["b"]:
        yield Wanted("Crosstab", work.of_data("crosstab", asked["a"], asked["b"]))


def _description_fields(work: Running) -> Iterator[Field]:
    likely = [*_measured(work)[:_AT_FIRST], *_groupings(work)[:_AT_FIRST]]
    yield starting_at(Field("columns", "Columns", "checklist").of_columns(work.columns.values()), *likely)
    yield _column(work, "by", "For each", "All rows together")


def _descriptions(work: Running, asked: Settings) -> Iterator[Wanted]:
    if columns := [name for name in work.columns if name in asked["columns"] and name != asked["by"]]:
        found = work.of_data("describe", columns, by=asked["by"])
        yield tabled("The sample", found)
        if not asked["by"]:
            yield Wanted("In detail", found)


def _reliability_fields(work: Running) -> Iterator[Field]:
    items = (row for row in work.columns.values() if row["scale"] != "nominal" or row["kind"] == "number")
    ticked = Field("items", "Items", "checklist").of_columns(items)
    yield (ticked := work.answered("reliability", ticked))
    yield Field("reversed", "Worded the other way", "checklist").among(ticked.values)


def _reliability(work: Running, asked: Settings) -> Iterator[Wanted]:
    """Recoded items get names of their own, since a filter may test the originals."""
    names, defined = [], dict(work.analysis.rows.get("define", {}))
    for name in asked["items"]:
        is_reversed = name in asked["reversed"]
        if is_reversed or work.columns[name]["scale"] == "nominal":
            codes = f"as.numeric({spell_name(name)})"
            name += " reversed" if is_reversed else " as codes"
            defined[name] = f"reverse({codes})" if is_reversed else codes
        names.append(name)
    if len(names) > 1:
        recoded = work.changing(rows=given({**work.analysis.rows, "define": defined}))
        yield Wanted("Reliability", recoded.of_data("reliability", names))


TOOLS = [
    Tool(
        "correlations",
        "Correlations",
        "How closely each pair of columns goes together.",
        _correlation_fields,
        _correlations,
        "Tick two columns or more.",
    ),
    Tool(
        "crosstab",
        "Crosstab",
        "Counts of one column's categories by another's.",
        _crosstab_fields,
        _crosstab,
        "Choose two columns of categories.",
    ),
    Tool(
        "describe",
        "Descriptions",
        "Means, spreads and counts, in all or by group.",
        _description_fields,
        _descriptions,
        "Tick the columns to describe.",
    ),
    Tool(
        "reliability",
        "Reliability",
        "Whether a scale's items measure one thing.",
        _reliability_fields,
        _reliability,
        "Tick two items or more.",
    ),
]
