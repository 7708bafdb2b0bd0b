"""Any other table of results, such as an ANOVA or contrasts, with a title, labels and even decimals."""

import math
from collections.abc import Callable, Sequence

from fitline.formula.titles import Labels
from fitline.numerics.distributions import ratio
from fitline.render.publication.table import (
    PublicationTable,
    as_note,
    check_known,
    ratio_rounder,
    rounder,
)
from fitline.results.blocks import Heading, Record
from fitline.results.notes import fact_of
from fitline.results.numbers import fixed
from fitline.results.result import Listing

_SHORT = {"Sum sq.": "SS", "Mean sq.": "MS", "Std. error": "SE"}
Show = Callable[[Record], str]


def _limits(low: str, high: str, show: Callable[[float], str]) -> Show:
    return lambda row: f"[{show(row[low])}, {show(row[high])}]" if math.isfinite(row[low] + row[high]) else ""


def _even_columns(rows: Sequence[Record], header: Sequence[str]) -> dict[str, Show]:
    """By heading, for the columns whose decimals vary in a terminal."""
    found: dict[str, Show] = {}
    interval = next((title for title in header if title.endswith((" CI", " interval"))), "")
    if "sum_sq" in rows[0]:
        squares = rounder((ratio(row["sum_sq"], row["df"]), math.nan) for row in rows)
        found |= {
            "Sum sq.": lambda row: squares(row["sum_sq"]),
            "Mean sq.": lambda row: squares(ratio(row["sum_sq"], row["df"])),
        }
    elif interval and "Estimate" not in header and "ratio" in rows[0]:
        ratios, name = ratio_rounder(rows), header[header.index(interval) - 1]
        found |= {
            name: lambda row: ratios(row["ratio"]),
            interval: _limits("ratio_low", "ratio_high", ratios),
        }
    elif interval:
        show = rounder(
            (row["estimate"], row.get("std_error", (row["conf_high"] - row["conf_low"]) / 4)) for row in rows
        )
        name = "Estimate" if "Estimate" in header else header[header.index(interval) - 1]
        found |= {name: lambda row: show(row["estimate"]), interval: _limits("conf_low", "conf_high", show)}
        found["Std. error"] = lambda row: show(row["std_error"])
    for title, key in (("df", "df"), ("Error df", "df_residual")):
        if any((row.get(key) or 0) % 1 > 0.005 for row in rows):
            found[title] = lambda row, key=key: fixed(row.get(key), 1)  # type: ignore[misc]
    return found


def listing_table(listing: Listing, labels: Labels, keep: Sequence[str] | None) -> PublicationTable:
    table, records = listing.table, listing.shown_rows or listing.rows
    names = [row[0] for row in table.rows]
    check_known(labels, [*listing.titles, *names, *table.header], "label")
    check_known(keep or (), names, "keep")

    def title(name: str) -> str:
        if name in labels or ":" not in name or not labels.keys() & set(name.split(":")):
            return labels.get(name) or listing.titles.get(name, name)
        return " × ".join(map(title, name.split(":")))

    even, cells = _even_columns(records, table.header), []
    is_by_term = "term" in records[0]
    for row, record in zip(table.rows, records, strict=True):
        if keep is None or row[0] in (*keep, "Residuals"):
            figures = list(zip(table.header, row, strict=True))[table.labels :]
            first = title(row[0]) if is_by_term else row[0]
            cells.append(
                [
                    first,
                    *row[1 : table.labels],
                    *(even[name](record) if name in even else cell for name, cell in figures),
                ]
            )
    header = [
        title(name) if name in (*listing.titles, *labels) else _SHORT.get(name, name) for name in table.header
    ]
    header[0] = (header[0] or "Term") if is_by_term else header[0].replace("contrast", "Contrast")
    heading = next((block.text for block in listing.lead if isinstance(block, Heading)), "Results")
    note = as_note(fact_of(own) for own in listing.notes if own.kind != "reading")
    return PublicationTable(heading, header, cells, note, listing.rows, label_columns=table.labels)
