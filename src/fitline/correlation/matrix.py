"""cor() and cov(): choose each pair's coefficient, compute them, and lay them out."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from fitline.correlation.columns import Columns, choose_columns, name_list
from fitline.correlation.inference import CorrelationOptions
from fitline.correlation.nominal import nominal_rows
from fitline.correlation.partial import partial_rows
from fitline.correlation.pearson import pair_moments, pearson_rows
from fitline.correlation.polychoric import polychoric_rows
from fitline.correlation.rank import rank_rows
from fitline.correlation.wording import METHODS, cautions, in_words
from fitline.data.source import Source
from fitline.errors import FitlineError, listing
from fitline.numerics.distributions import adjusted
from fitline.results import blocks, numbers
from fitline.results.blocks import Block, Heading, Paragraph, Record, Table, paragraphs, tabulate, whole
from fitline.results.notes import Note, noted
from fitline.results.result import Result, Square

MATRIX_COLUMNS, STRONGEST_PAIRS, PAIRS_IN_FULL = 9, 20, 10
_CAUTION_ROWS = 200_000
_ADJUSTMENTS = {
    "holm": "Holm's method",
    "bh": "Benjamini and Hochberg's method",
    "bonferroni": "Bonferroni's method",
}


@dataclass(frozen=True, repr=False, eq=False)
class CorrelationTable(Result):
    rows: list[Record]
    columns: list[str]
    matrix: list[list[float | None]]
    given: list[str]
    alternative: str
    level: float
    notes: list[Note]
    data: Columns = field(repr=False)
    options: CorrelationOptions = field(repr=False)

    @property
    def adjustment(self) -> str | None:
        return _ADJUSTMENTS.get(self.options.adjust or "")

    def to_dict(self) -> Record:
        # The rows are plain already, and there can be half a million of them.
        copies = {
            "rows": [dict(row) for row in self.rows],
            "columns": [*self.columns],
            "matrix": [[*row] for row in self.matrix],
        }
        return copies | {
            "given": [*self.given],
            "alternative": self.alternative,
            "level": self.level,
            "n_excluded": self.data.source.whole.excluded,
            "notes": list(map(str, self.notes)),
        }

    def strongest(self, count: int) -> list[Record]:
        return sorted(
            (row for row in self.rows if row["estimate"] is not None), key=lambda row: -abs(row["estimate"])
        )[:count]

    def pair_table(self, rows: Sequence[Record]) -> Table:
        def estimate(row: Record) -> str:
            return f"{METHODS[row['method']][0]} = {numbers.proportion(row['estimate']) or 'undefined'}"

        def interval(row: Record) -> str:
            return (
                ""
                if row["conf_low"] is None
                else f"[{numbers.proportion(row['conf_low'], 2)}, {numbers.proportion(row['conf_high'], 2)}]"
            )

        columns: dict[str, Callable[[Record], str]] = {
            "Pair": lambda row: f"{row['x']}, {row['y']}",
            "Estimate": estimate,
            f"{numbers.level_name(self.level)} CI": interval,
        }
        columns |= {"n": blocks.field("n", whole), "p": blocks.field("p_value", numbers.p_value)}
        if "p_adjusted" in self.rows[0]:
            columns["Adjusted p"] = blocks.field("p_adjusted", numbers.p_value)
        return tabulate(rows, columns)

    def _matrix_blocks(self) -> Iterator[Block]:
        by_pair = {(row["x"], row["y"]): row for row in self.rows}
        mixed = len({row["method"] for row in self.rows}) > 1

        def cell(row: Record) -> str:
            p = row.get("p_adjusted", row["p_value"])
            mark = METHODS[row["method"]][0] if mixed and row["method"] != "pearson" else ""
            return (
                mark
                + (numbers.proportion(row["estimate"], 2) or "-")
                + ("*" if p is not None and p < 0.05 else " ")
            )

        count = len(self.columns)
        body = [
            [f"{i + 1} {y}", *(cell(by_pair[x, y]) for x in self.columns[:i]), *[""] * (count - 1 - i)]
            for i, y in enumerate(self.columns)
        ]
        yield Table(["", *(f"{j} " for j in range(1, count))], body)
        yield Paragraph(f"* {'adjusted ' if 'p_adjusted' in self.rows[0] else ''}p < .05")

    def blocks(self) -> Sequence[Block]:
        shown: list[Block] = list(self._matrix_blocks()) if 2 < len(self.columns) <= MATRIX_COLUMNS else []
        if len(self.rows) <= PAIRS_IN_FULL:
            shown.append(self.pair_table(self.rows))
        else:
            strongest = self.strongest(5 if shown else STRONGEST_PAIRS)
            shown += [
                Heading(f"The {len(strongest)} strongest of {len(self.rows):,} pairs"),
                self.pair_table(strongest),
            ]
        lead = self.rows if len(self.rows) == 1 else self.strongest(1)
        return [*shown, *(Paragraph(in_words(row)) for row in lead), *paragraphs(self.notes)]


def _automatic(first: str, second: str) -> str:
    roles = {first, second}
    if "nominal" in roles:
        return "eta" if "interval" in roles else "cramers_v"
    return "spearman" if "ordinal" in roles else "pearson"


def columns_to_correlate(source: Source, named: object, options: CorrelationOptions) -> Columns:
    controls = [] if options.given is None else name_list(options.given, "given")
    if controls and options.method in ("kendall", "polychoric"):
        raise FitlineError(
            f'Partial correlation has no test for {METHODS[options.method][1]}. Use method="spearman".'
        )
    nominal_ok = options.method == "auto" and not controls
    return choose_columns(source, named, controls, nominal_ok, options.missing == "listwise")


def correlate(source: Source, named: object, options: CorrelationOptions) -> CorrelationTable:
    columns = columns_to_correlate(source, named, options)
    method, adjust, controls = options.method, options.adjust, list(columns.controls)
    pairs = list(combinations(columns.names, 2))
    by_method: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for x, y in pairs:
        by_method[_automatic(columns.roles[x], columns.roles[y]) if method == "auto" else method].append(
            (x, y)
        )
    found: list[Record] = []
    for kind, some in by_method.items():
        if kind in ("eta", "cramers_v"):
            found += nominal_rows(columns, some, kind)
        elif kind == "polychoric":
            found += polychoric_rows(columns, some, options)
        elif controls:
            found += partial_rows(columns, some, kind, options)
        else:
            found += (
                pearson_rows(columns, some, options)
                if kind == "pearson"
                else rank_rows(columns, some, kind, options)
            )
    by_pair = {(row["x"], row["y"]): row for row in found}
    rows = [by_pair[pair] for pair in pairs]
    if adjust is not None:
        p_values = np.array([row["p_value"] for row in rows], float)
        for row, value in zip(rows, adjusted(p_values, adjust).tolist(), strict=True):
            row["p_adjusted"] = value
    for row in rows:
        row.update(
            [(key, None) for key, value in row.items() if type(value) is float and not math.isfinite(value)]
        )

    notes = [*_cautions(columns, rows), *noted("method", _notes(columns, rows, options))]
    notes += [*noted("coding", columns.notes), *source.notes(columns.read)]
    matrix = _matrix(columns.names, rows)
    return CorrelationTable(
        rows, columns.names, matrix, controls, options.alternative, options.level, notes, columns, options
    )


def _matrix(names: Sequence[str], rows: Sequence[Record]) -> list[list[float | None]]:
    matrix: list[list[float | None]] = [[None] * len(names) for _ in names]
    for (i, j), row in zip(combinations(range(len(names)), 2), rows, strict=True):
        matrix[i][j] = matrix[j][i] = row["estimate"]
        if row["estimate"] is not None:
            matrix[i][i] = matrix[j][j] = 1.0
    return matrix


def _cautions(columns: Columns, rows: Sequence[Record]) -> list[Note]:
    x, y = rows[0]["x"], rows[0]["y"]
    is_measured = {columns.roles[x], columns.roles[y]} == {"interval"}
    if len(rows) > 1 or not is_measured or columns.controls or rows[0]["estimate"] is None:
        return []
    values, is_sample = columns.sampled([x, y], _CAUTION_ROWS)
    return noted(
        "caution", cautions((x, y), values[x], values[y], rows[0]["method"] == "pearson", not is_sample)
    )


def _notes(columns: Columns, rows: Sequence[Record], options: CorrelationOptions) -> Iterator[str]:
    kinds, method, adjust = {row["method"]: None for row in rows}, options.method, options.adjust
    used = listing(METHODS[kind][1] for kind in kinds)
    binary = "pearson" in kinds and any(columns.roles[name] == "binary" for name in columns.names)
    tests = listing({row["test"]: None for row in rows if row["test"]})
    yield (
        f"Method: {used}{', chosen by measurement scale' if method == 'auto' else ''}"
        f"{' (r with a binary variable is point-biserial, or phi)' if binary else ''}."
        f"{f' p-values: {tests}.' if tests else ''}"
    )
    if method == "polychoric":
        yield (
            "Each item is taken for a normal variable cut into classes. The intervals take those cuts as "
            "known."
        )
    if columns.controls:
        yield f"Partial correlations, given {listing(columns.controls)}."
    if method == "pearson" and (
        ordinal := [name for name in columns.names if columns.roles[name] == "ordinal"]
    ):
        yield f"The ordered levels of {listing(ordinal)} are taken as scores."
    if options.alternative != "two-sided":
        yield f"Tests and intervals of signed coefficients are one-sided ({options.alternative} than 0)."
    if adjust is not None:
        yield (
            f"Adjusted for {sum(row['p_value'] is not None for row in rows):,} "
            f"tests by {_ADJUSTMENTS[adjust]}."
        )
    fewest = min(row["n"] for row in rows)
    most = max(row["n"] for row in rows)
    total = columns.source.whole.cases
    counts = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    how = "listwise" if columns.coding.listwise else "pairwise"
    yield f"n = {counts}" + (f" of {total:,} rows, after {how} deletion." if fewest < total else ".")
    reasons = {row["reason"]: row for row in rows if row["reason"]}
    if len(rows) > 1 and reasons:
        yield f"Undefined where {listing(reasons)}."


@dataclass(frozen=True, repr=False, eq=False)
class Covariances(Square):
    columns: list[str]
    matrix: list[list[float]]
    n: list[list[int]]
    n_excluded: int
    notes: list[Note]

    def names(self) -> list[str]:
        return self.columns


def covary(source: Source, named: object, missing: str) -> Covariances:
    columns = choose_columns(source, named, [], False, missing == "listwise", fewest=1)
    moments = pair_moments(columns, columns.names)
    counts = moments.centred.n.astype(int)
    notes = [
        "Covariances with divisor n - 1; "
        f"n = {' to '.join(f'{n:,}' for n in sorted({counts.min(), counts.max()}))} ({missing})."
    ]
    return Covariances(
        columns.names,
        moments.covariance().tolist(),
        counts.tolist(),
        source.whole.excluded,
        [*noted("method", notes), *noted("coding", columns.notes), *source.notes(columns.names)],
    )
