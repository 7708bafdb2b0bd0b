"""A study's "Table 1": its variables, for each group and for all."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fitline.codebook.describe import Codebook, value_text
from fitline.errors import listing
from fitline.formula.titles import Labels
from fitline.render.publication.table import PublicationTable, as_note, check_known
from fitline.results.blocks import Record
from fitline.results.numbers import exact, fixed

_MOST_LEVELS, _SKEWED = 20, 2.0


def _decimals(rows: Sequence[Record]) -> int:
    """Two or three digits of the least spread."""
    least = min((row["sd"] for row in rows if row["sd"]), default=1.0)
    return int(np.clip(1 - np.floor(np.log10(least)), 0 if least >= 100 else 1, 6))


def _measured(row: Record, decimals: int, by_quartiles: bool) -> str:
    if row["median"] is None:
        return ""
    if row["kind"] == "date":
        return value_text(row, "median")
    if by_quartiles:
        return "{} [{}, {}]".format(*(fixed(row[key], decimals) for key in ("median", "q1", "q3")))
    return fixed(row["mean"], decimals) + ("" if row["sd"] is None else f" ({fixed(row['sd'], decimals)})")


def _as_two_levels(rows: Sequence[Record]) -> Sequence[Record]:
    """Numbers are counted if they have two values, as they do when their variance is all that their range
    allows."""
    whole = rows[-1]
    if whole["levels"] or whole["kind"] != "number" or not whole["sd"] or whole["n"] < 4:
        return rows
    low, high, mean, n = (whole[key] for key in ("min", "max", "mean", "n"))
    if not math.isclose(whole["sd"] ** 2 * (n - 1) / n, (mean - low) * (high - mean), rel_tol=1e-9):
        return rows
    upper = [round(row["n"] * (row["mean"] - low) / (high - low)) if row["n"] else 0 for row in rows]
    return [
        row | {"levels": {exact(low): row["n"] - count, exact(high): count}}
        for row, count in zip(rows, upper, strict=True)
    ]


def _lines(title: str, rows: Sequence[Record], labels: Labels) -> Iterator[list[str]]:
    """`rows` has the variable in each group, and last in all."""
    whole = rows[-1]
    if whole["levels"]:
        yield [f"{title}, n (%)", *[""] * len(rows)]
        for level in whole["levels"]:
            counts = ((row["n"], (row["levels"] or {}).get(level, 0)) for row in rows)
            name = labels.get(f"{whole['name']}[{level}]", level)
            yield [name, *(f"{count:,} ({100 * count / n:.1f})" if n else "" for n, count in counts)]
    else:
        by_quartiles, decimals = abs(whole["skewness"] or 0) > _SKEWED, _decimals(rows)
        kind = "median" if whole["kind"] == "date" else "median [quartiles]" if by_quartiles else "M (SD)"
        yield [f"{title}, {kind}", *(_measured(row, decimals, by_quartiles) for row in rows)]
    if whole["missing"]:
        yield ["Missing, n", *(f"{row['missing']:,}" for row in rows)]


def _is_describable(row: Record) -> bool:
    if row["scale"] == "interval":
        return bool(row["n"])
    return 0 < len(row["levels"] or ()) <= _MOST_LEVELS


def sample_table(
    whole: Codebook, groups: Mapping[str, Codebook], by: str, labels: Labels, keep: Sequence[str] | None
) -> PublicationTable:
    books = [{row["name"]: row for row in book.rows} for book in (*groups.values(), whole)]
    known = [f"{name}[{level}]" for name, row in books[-1].items() for level in row["levels"] or ()]
    check_known(labels, [*books[-1], *known, by], "label")
    check_known(keep or (), books[-1], "keep")
    cells = [["n", *(f"{book.n:,}" for book in (*groups.values(), whole))]]
    indented, passed_over = list[int](), []
    for name in keep or books[-1]:
        title = labels.get(name) or books[-1][name]["label"] or name
        if not _is_describable(books[-1][name]) or (keep is None and name in whole.identifiers):
            passed_over.append(title)
            continue
        first, *others = _lines(title, _as_two_levels([book[name] for book in books]), labels)
        indented += range(len(cells) + 1, len(cells) + 1 + len(others))
        cells += [first, *others]
    has_gaps = any(row["missing"] and row["levels"] for row in whole.rows)
    parts = ["Percentages are of the cases with a value." if has_gaps else ""]
    parts += [f"Not shown, as identifiers or empty: {listing(passed_over)}."] if passed_over else []
    by = labels.get(by, by)
    records = [
        {"group": group, **row} for group, book in (*groups.items(), (None, whole)) for row in book.records()
    ]
    return PublicationTable(
        f"Characteristics of the sample{f', by {by}' if groups else ''}",
        ["Characteristic", *groups, "Total"],
        cells,
        as_note(parts),
        records,
        indented=indented,
        has_symbols=False,
    )
