"""describe(): each variable's scale, summary and levels, with hints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.codebook.hints import ROW_NUMBER, frequency_hint, level_hints, number_hints
from fitline.codebook.patterns import missing_patterns
from fitline.codebook.profile import MOST_COUNTED, SAMPLE_CELLS, Profile, profiles
from fitline.data.cells.dates import date_text
from fitline.data.cells.levels import settle_levels
from fitline.data.source import Source
from fitline.data.variable import Variable
from fitline.engine.fold import count
from fitline.engine.threads import in_order
from fitline.errors import DataChangedError, FitlineError, counted, listing
from fitline.numerics.quantiles import quantiles_of_sorted
from fitline.results import numbers
from fitline.results.blocks import (
    Block,
    Heading,
    Items,
    Paragraph,
    Record,
    field,
    paragraphs,
    tabulate,
    whole,
)
from fitline.results.notes import Note, noted
from fitline.results.result import Result

_FEW_ROWS = 20_000  # for which threads cost more than they save
BARS = " ▁▂▃▄▅▆▇█"
_KEYS = ("name", "label", "scale", "kind", "n", "missing", "mean", "sd", "min", "q1", "median", "q3", "max",
         "skewness", "levels", "histogram", "hints")  # fmt: skip


@dataclass(frozen=True, repr=False, eq=False)
class Codebook(Result):
    n: int
    n_excluded: int
    rows: list[Record]
    missing_patterns: list[Record]
    notes: list[Note]

    @property
    def identifiers(self) -> list[str]:
        return [row["name"] for row in self.rows if ROW_NUMBER in row["hints"]]

    def records(self) -> list[Record]:
        return [
            {**row, "levels": levels_text(row, MOST_COUNTED) or None, "histogram": _bars(row)}
            for row in super().records()
        ]

    def _patterns(self) -> list[tuple[str, str]]:
        found = [(own["n"], listing(own["missing"]) or "nothing missing") for own in self.missing_patterns]
        others = self.n - sum(count for count, _ in found)
        found += [(others, "other patterns")] if others else []
        return [(counted(count, "row"), words) for count, words in found if len(found) > 2]

    def blocks(self) -> Sequence[Block]:
        name = {"": field("name", str)}
        overview = name | {
            "Scale": field("scale", str),
            "n": field("n", whole),
            "Missing": field("missing", whole),
        }
        overview |= {
            "Mean": lambda row: value_text(row, "mean"),
            "SD": field("sd"),
            "Skew": field("skewness", numbers.statistic),
            "Shape": _bars,
        }
        shown: list[Block] = [
            Paragraph(f"{counted(self.n, 'row')}, {counted(len(self.rows), 'variable')}"),
            tabulate(self.rows, overview, 2),
        ]
        if measured := [row for row in self.rows if row["median"] is not None]:
            titles = {"Min": "min", "Q1": "q1", "Median": "median", "Q3": "q3", "Max": "max"}
            shown.append(
                tabulate(
                    measured, name | {title: partial(value_text, key=key) for title, key in titles.items()}
                )
            )
        sections = {
            "Levels": [(row["name"], levels_text(row, 10)) for row in self.rows if row["levels"]],
            "Missing together": self._patterns(),
            "Labels": [(row["name"], row["label"]) for row in self.rows if row["label"]],
            "Worth a look": [(row["name"], hint) for row in self.rows for hint in row["hints"]],
        }
        for title, pairs in sections.items():
            shown += [Heading(title), Items(pairs)] if pairs else []
        return [*shown, *paragraphs(self.notes)]


def value_text(row: Record, key: str) -> str:
    if (value := row[key]) is None:
        return ""
    if row["kind"] == "date":
        return date_text(value)[:10]
    return (
        numbers.exact(value)
        if value % 1 == 0 and abs(value) < 1e9
        else numbers.beside_error(value, row["sd"])
    )


def levels_text(row: Record, most: int) -> str:
    return listing((f"{level} ({count:,})" for level, count in (row["levels"] or {}).items()), most)


def _bars(row: Record) -> str:
    counts = row["histogram"] or [0]
    return "".join(BARS[math.ceil(8 * count / (max(counts) or 1))] for count in counts).ljust(10)


def _profiled(source: Source, names: Sequence[str], size: int) -> Sequence[Profile | FitlineError]:
    """One unreadable column must not hide the others, nor cost a pass for each of them."""
    try:
        if (found := profiles(source, names, size)) is not None:
            return found
    except DataChangedError:
        raise
    except FitlineError as error:
        if len(names) == 1:
            return [error]
        if source.preparation.having("condition", "frequency"):
            count(source)  # a fault in these is no column's
        half = len(names) // 2
        return [*_profiled(source, names[:half], size), *_profiled(source, names[half:], size)]
    raise source.without_rows()


def describe(source: Source, named: Sequence[str] | None) -> Codebook:
    names = source.columns if named is None else list(dict.fromkeys(named))
    if not [source.resolve(name) for name in names]:
        raise FitlineError(f"{source.store.title} has no columns: it is empty.")
    size = max(20_000, SAMPLE_CELLS // len(names))
    found = dict(zip(names, _profiled(source, names, size), strict=True))
    if not (readable := [name for name in names if isinstance(found[name], Profile)]):
        raise next(error for error in found.values() if isinstance(error, FitlineError))
    tasks = [
        partial(_row, source.variable(name), own)
        if isinstance(own, Profile)
        else partial(_unreadable, name, own)
        for name, own in found.items()
    ]
    done = list(in_order(tasks) if source.whole.rows > _FEW_ROWS else (task() for task in tasks))
    rows, notes = [row for row, _ in done], [note for _, own in done for note in own]
    for row, hint in frequency_hint(rows, source.whole.cases) if named is None else ():
        row["hints"].append(hint)
    if any(row["median"] is not None and row["n"] > size for row in rows):
        notes.append(
            f"{'Histograms' if source.has_frequencies else 'Quartiles and histograms'} come from a seeded "
            f"sample of up to {size:,} values; "
            "the other figures are exact."
        )
    patterns = missing_patterns(source, [row["name"] for row in rows if row["missing"]])
    said = [*noted("general", notes), *source.notes(readable)]
    return Codebook(source.whole.cases, source.whole.excluded, rows, patterns, said)


def _unreadable(name: str, error: FitlineError) -> tuple[Record, list[str]]:
    return dict.fromkeys(_KEYS) | {"name": name, "scale": "unreadable", "hints": [str(error)]}, []


def _row(variable: Variable, profile: Profile) -> tuple[Record, list[str]]:
    """With any notes on its levels."""
    notes: list[str] = []
    row: Record = dict.fromkeys(_KEYS) | {
        "name": variable.name,
        "label": variable.label or None,
        "scale": variable.scale,
    }
    row |= {"kind": variable.kind, "n": profile.n, "missing": profile.missing, "hints": []}
    if not profile.n:
        return row | {"hints": ["Has no values."]}, notes
    if variable.categorical:
        labels = None
        if profile.counts is not None:
            try:
                levels, notes = settle_levels(profile.counts, variable)
            except FitlineError as error:
                return _unreadable(variable.name, error)
            labels = levels.labels
            row["levels"] = dict(zip(labels, levels.counts, strict=True))
            row["histogram"] = list(levels.counts) if len(labels) <= 10 else None
        row["hints"] += level_hints(variable, labels, profile.n)
    if profile.infinite:
        row["hints"].append(f"Has {counted(profile.infinite, 'infinite value')}, left out of these figures.")
    if profile.moments is not None and variable.scale != "nominal":
        values, (low, high) = profile.values(), profile.ends.tolist()
        steps, n = profile.moments.recurrence(), profile.moments.count
        mean, spread = profile.moments.mean_and_spread()
        quantiles = (
            profile.distribution.quantiles if profile.distribution else partial(quantiles_of_sorted, values)
        )
        row |= dict(zip(("q1", "median", "q3"), quantiles([0.25, 0.5, 0.75]).tolist(), strict=True))
        row |= {"min": low, "max": high, "mean": mean}
        row["sd"] = spread * math.sqrt(n / (n - 1)) if n > 1 else None
        if spread and n > 2:
            # The second Lanczos coefficient is the mean plus the skewness in SDs; adjusted as SPSS does.
            row["skewness"] = float(steps.a[1] - steps.a[0]) / spread * math.sqrt(n * (n - 1)) / (n - 2)
        if not variable.categorical:
            edges = 2 * (low / 2 + np.arange(1, 10) / 10 * (high / 2 - low / 2))  # halves cannot overflow
            ends = values.searchsorted(np.maximum(edges, np.nextafter(low, np.inf)))
            row["histogram"] = np.diff(ends, prepend=0, append=len(values)).tolist()
            if low == high:
                row["hints"].append("Is constant.")
            elif variable.kind == "number":
                row["hints"] += number_hints(variable, values, profile.ends, n > len(values))
    return row, notes
