"""The page's controls, and its names for the library's options."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from fitline.app.analysis import Entries, Plan
from fitline.errors import counted
from fitline.results.blocks import Record
from fitline.results.numbers import as_written

Widget = Literal["select", "selects", "checklist", "text", "expression", "number"]


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    widget: Widget = "select"
    choices: Mapping[str, str] = field(default_factory=dict)  # the words for each value
    help: str = ""
    placeholder: str = ""
    values: Sequence[str] = ()
    tags: Mapping[str, str] = field(default_factory=dict)  # beside the choices of a checklist

    @property
    def is_plural(self) -> bool:
        return self.widget in ("selects", "checklist")

    @property
    def value(self) -> str:
        return self.values[0] if self.values else ""

    def showing(self, setting: Any) -> "Field":
        """Even a value that is no longer among its choices, since that one is in force."""
        values = [] if setting is None else setting if isinstance(setting, list) else [as_written(setting)]
        unknown = {value: value for value in values if value and value not in self.choices}
        return replace(self, values=values, choices={**self.choices, **unknown})

    def among(self, names: Iterable[str], nothing: str | None = None) -> "Field":
        first = {} if nothing is None else {"": nothing}
        return replace(self, choices=first | {name: name for name in names})

    def of_columns(self, columns: Iterable[Record], nothing: str | None = None) -> "Field":
        """From rows of the codebook."""
        found = {row["name"]: row for row in columns}
        titles = {name: f"{name}: {row['label']}" for name, row in found.items() if row["label"]}
        tags = {name: counted(len(row["levels"]), "level") for name, row in found.items() if row["levels"]}
        return replace(self, choices={**self.among(found, nothing).choices, **titles}, tags=tags)

    def answered(self, entries: Entries) -> "Field":
        """What was entered, if that is still among its choices; else the field keeps its default."""
        is_free = self.widget in ("text", "expression", "number")
        values = [value for value in entries.get(self.name, ()) if is_free or value in self.choices]
        if values or (self.is_plural and entries.get(self.name) == [""]):
            return replace(self, values=values)
        return self if self.values or self.widget != "select" else replace(self, values=[*self.choices][:1])

    @property
    def setting(self) -> Any:
        """As the library takes it."""
        if self.is_plural:
            return list(dict.fromkeys(filter(None, self.values)))
        if self.widget == "number" or self.name == "level":
            return number_in(self.value)
        return self.value if self.widget == "select" else self.value.strip()

    def entered(self, entries: Entries) -> Any:
        return replace(self, values=entries.get(self.name, ())).setting


def number_in(text: str) -> int | float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    if not math.isfinite(value) or "_" in text:
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def first(entries: Entries, name: str) -> str:
    return next(iter(entries.get(name, ())), "")


KINDS = {
    "": "As suits the response",
    "linear": "Linear",
    "binomial": "Yes or no (logistic)",
    "auto": "Counts",
    "poisson": "Counts: Poisson",
    "negative_binomial": "Counts: negative binomial",
    "quasipoisson": "Amounts with zeros (quasi-Poisson)",
    "gamma": "Positive amounts (gamma)",
    "quasibinomial": "Shares from 0 to 1",
}
COUNT_KINDS = ("auto", "poisson", "negative_binomial", "quasipoisson")
_FOUND = {"": "Work it out"}
_ERRORS = {
    "": "As the model implies",
    "classical": "Classical",
    "hc3": "Robust (HC3)",
    "hac": "For a series (HAC)",
    "cluster": "Clustered (CR2)",
    "cr1": "Clustered as in Stata (CR1)",
    **{kind: f"Robust ({kind.upper()})" for kind in ("hc0", "hc1", "hc2")},
}
_METHODS = {
    "": "The usual",
    "robust": "Resistant to outliers",
    "firth": "With Firth's penalty",
    "ml": "Maximum likelihood",
}
_MISSING = {
    "": "Leave out the row",
    "impute": "Multiple imputation",
    "mean": "Fill with the mean",
    "median": "Fill with the median",
}
_SEPARATORS = {",": "Comma", ";": "Semicolon", "tab": "Tab", "space": "Spaces", "|": "Bar"}
_DATE_ORDERS = {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}
_ENCODINGS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16": "Unicode (UTF-16)",
    "cp1252": "Western European",
    "mac_roman": "Western European, old Mac",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp1258": "Vietnamese",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp932": "Japanese",
    "cp949": "Korean",
}
SCALES = {"interval": "Numbers", "ordinal": "Ordered categories", "nominal": "Categories"}
_INTERVALS = {"prediction": "For a new case", "confidence": "For the mean"}
_ADJUSTMENTS = {"holm": "Holm", "bonferroni": "Bonferroni"}

OPTIONS = {
    own.name: own
    for own in (
        Field("sheet", "Sheet"),
        Field("header_row", "Line with the names", "number", help="0 if there is none."),
        Field("footer_rows", "Rows to skip at the end", "number"),
        Field("separator", "Separator", choices=_FOUND | _SEPARATORS),
        Field("decimal", "Decimal mark", choices=_FOUND | {".": "Point", ",": "Comma"}),
        Field("date_order", "Order of dates", choices=_FOUND | _DATE_ORDERS),
        Field("encoding", "Encoding", choices=_FOUND | _ENCODINGS),
        Field(
            "scales", "Scale", choices=SCALES, help="Categories can be put in order, and their codes named."
        ),
        Field("levels", "Order of levels"),
        Field("missing_values", "Missing codes", "text", help="Separate several with semicolons."),
        Field("labels", "Label", "text", help="What tables, figures and text call this column."),
        Field("where", "Keep rows where", "expression", placeholder="every row is kept"),
        Field("define", "Compute a column"),
        Field("frequencies", "Frequencies in the data", help="How many cases each row stands for."),
        Field("family", "Kind of model", choices=KINDS),
        Field("link", "Link", choices={"": "The usual"} | {k: k for k in ("probit", "cloglog", "inverse")}),
        Field("intervals", "Intervals", choices={"": "The usual", "profile": "Profile", "wald": "Wald"}),
        Field(
            "weights",
            "Weights",
            "expression",
            help="For precision: a column, or 1 over a predictor or its square.",
        ),
        Field("cluster", "Cluster errors by", "selects", help="Allows for groups without modelling them."),
        Field("order", "Time"),
        Field("panel", "Unit followed over time"),
        Field("se", "Standard errors", choices=_ERRORS),
        Field("lags", "Newey-West lags", "number"),
        Field("method", "Method", choices=_METHODS),
        Field("missing", "Missing values", choices=_MISSING),
        Field("imputations", "Imputations", "number", placeholder="as many as needed"),
        Field("auxiliary", "Also impute from", "selects"),
        Field("level", "Confidence level", choices={"": "95%", "0.9": "90%", "0.99": "99%"}),
        Field("floor", "Least possible response", "number"),
        Field("ceiling", "Greatest possible response", "number"),
        Field("interval", "Interval", choices=_INTERVALS),
        Field("adjust", "Adjust p-values", choices=_ADJUSTMENTS),
        Field("folds", "Folds", choices={"10": "10", "5": "5", "loo": "Leave one out"}),
        Field("cv", "Cross-validate", choices={"": "If nothing else compares them", "10": "In 10 folds"}),
        Field("at", "At these values"),
        Field("new", "From a file"),
        Field("x", "Across"),
        Field("by", "For each"),
    )
}


MODEL_OPTIONS = ("cluster", "order", "panel", "weights", "missing", "imputations", "auxiliary", "se", "lags",
                 "method", "level", "floor", "ceiling", "link", "intervals")  # fmt: skip


def plan_settings(plan: Plan) -> list[str]:
    """Its kind and options, in the page's words."""
    said = [KINDS[plan.kind]] if plan.kind else []
    for name, setting in plan.options.items():
        own = OPTIONS[name].showing(setting)
        said.append(f"{own.label}: {', '.join(own.choices[value] for value in own.values)}")
    return said


def plan_words(plan: Plan) -> str:
    return "; ".join([plan.formula, *plan_settings(plan)])
