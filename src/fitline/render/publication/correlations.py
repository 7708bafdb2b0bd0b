"""Correlations with each variable's mean and standard deviation."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from fitline.correlation.columns import Coding
from fitline.correlation.matrix import CorrelationTable
from fitline.correlation.wording import METHODS
from fitline.data.chunk import Chunk
from fitline.engine.fold import fold
from fitline.errors import listing
from fitline.formula.titles import Labels
from fitline.numerics.quadrature import Quadrature
from fitline.render.publication.table import PublicationTable, as_note, check_known, rounder, star_key, stars
from fitline.results import numbers
from fitline.results.blocks import Record

_Moments = list[Quadrature | None]


def _moments(coding: Coding, names: Sequence[str], chunk: Chunk) -> _Moments:
    coded = coding(chunk).columns
    columns = (np.asarray(coded[name]) for name in names)
    return [Quadrature.of(known, 2) if len(known := own[~np.isnan(own)]) else None for own in columns]


def _merged(left: _Moments, right: _Moments) -> _Moments:
    return [a.merge(b) if a and b else a or b for a, b in zip(left, right, strict=True)]


def _summaries(table: CorrelationTable, names: Sequence[str]) -> list[tuple[int, float, float]]:
    """The count, the mean and the SD, of the rows that the correlations could use. Categories have no
    mean."""
    data, found = table.data, []
    moments = fold(data.source, data.read, partial(_moments, data.coding, names), _merged) or []
    for name, own in zip(names, moments, strict=True):
        n, variable = own.count if own else 0, data.source.variable(name)
        is_measured = variable.kind != "date" and (variable.scale != "nominal" or variable.kind == "logical")
        mean, spread = own.mean_and_spread() if own and is_measured and n > 1 else (math.nan, math.nan)
        found.append((int(n), mean, spread * math.sqrt(n / max(n - 1, 1))))
    return found


def correlation_table(
    table: CorrelationTable, limits: Sequence[float], labels: Labels, keep: Sequence[str] | None
) -> PublicationTable:
    check_known(labels, table.data.read, "label")
    check_known(keep or (), table.columns, "keep")
    names, source = list(keep or table.columns), table.data.source
    by_pair = {frozenset((row["x"], row["y"])): row for row in table.rows}
    methods = {row["method"]: None for row in table.rows}

    def title(name: str) -> str:
        return labels.get(name) or source.variable(name).label or name

    def cell(row: Record) -> str:
        mark = METHODS[row["method"]][0] if len(methods) > 1 and row["method"] != "pearson" else ""
        size = numbers.proportion(row["estimate"], 2)
        return size and f"{size}{stars(row.get('p_adjusted', row['p_value']), limits)} {mark}".strip()

    summaries, sizes = _summaries(table, names), sorted({row["n"] for row in table.rows})
    show, has_n = rounder((mean, sd) for _, mean, sd in summaries), len(sizes) > 1
    cells = [
        [f"{i + 1}. {title(name)}", *([f"{n:,}"] if has_n else []), show(mean), show(sd)]
        + [
            cell(by_pair[frozenset((name, other))]) if j < i else "—" if j == i else ""
            for j, other in enumerate(names[:-1])
        ]
        for i, (name, (n, mean, sd)) in enumerate(zip(names, summaries, strict=True))
    ]
    used = listing(METHODS[method][1] for method in methods)
    parts = [
        f"Each pair has the {sizes[0]:,} to {sizes[-1]:,} cases with both values."
        if has_n
        else f"N = {sizes[0]:,}."
    ]
    parts.append(
        f"Coefficients are {used}{f', given {listing(map(title, table.given))}' if table.given else ''}."
    )
    for name in (name for name in names if table.data.roles[name] == "binary"):
        if len(levels := table.data.coding.levels[name].labels) == 2:
            parts.append(f"{title(name)} rises from {levels[0]} to {levels[1]}.")
    parts += [f"The p-values are adjusted by {table.adjustment}."] if table.adjustment else []
    parts += [] if table.alternative == "two-sided" else ["Tests are one-sided."]
    header = ["Variable", *(["n"] if has_n else []), "M", "SD", *map(str, range(1, len(names)))]
    kind = "partial correlations" if table.given else "correlations"
    return PublicationTable(
        f"Means, standard deviations and {kind}",
        header,
        cells,
        as_note([*parts, *star_key(limits)]),
        table.rows,
    )
