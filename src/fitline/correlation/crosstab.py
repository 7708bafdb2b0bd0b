"""A table of counts for two categorical variables, with its tests and measures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.correlation.columns import learn_levels
from fitline.correlation.nominal import chi_square, expected_counts, is_sparse
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import fold
from fitline.errors import FitlineError, counted, quoted
from fitline.numerics.distributions import normal_quantile, normal_upper, special
from fitline.numerics.rank_tests import kendall_variance
from fitline.results import numbers
from fitline.results.blocks import Block, Heading, Paragraph, Record, Table, paragraphs
from fitline.results.notes import Hinted, Note, noted
from fitline.results.result import Result

MOST_LEVELS = 200


@dataclass(frozen=True, repr=False, eq=False)
class Crosstab(Result):
    row_variable: str
    column_variable: str
    row_levels: list[str]
    column_levels: list[str]
    counts: list[list[int]]
    expected: list[list[float]]
    row_percent: list[list[float]]
    column_percent: list[list[float]]
    total_percent: list[list[float]]
    n: int
    statistic: float
    df: int
    p_value: float
    cramers_v: float
    notes: list[Note]
    n_excluded: int
    phi: float | None = None
    fisher_p_value: float | None = None
    # Of the later column, in the later row against the earlier; with 95% intervals.
    odds_ratio: float | None = None
    odds_ratio_low: float | None = None
    odds_ratio_high: float | None = None
    risk_ratio: float | None = None
    risk_ratio_low: float | None = None
    risk_ratio_high: float | None = None
    gamma: float | None = None
    tau_b: float | None = None
    somers_d: float | None = None  # with the column variable as the dependent one
    ordinal_p_value: float | None = None

    def records(self) -> list[Record]:
        grids: Record = {
            "count": self.counts,
            "expected": self.expected,
            "row_percent": self.row_percent,
            "column_percent": self.column_percent,
        }
        return [
            {"row": a, "column": b, **{key: grid[i][j] for key, grid in grids.items()}}
            for i, a in enumerate(self.row_levels)
            for j, b in enumerate(self.column_levels)
        ]

    def _ratio_lines(self) -> list[str]:
        if self.odds_ratio is None:
            return []
        parts = []
        for name in ("odds", "risk"):
            size, low, high = (
                numbers.number(getattr(self, f"{name}_ratio{end}"), 3) for end in ("", "_low", "_high")
            )
            parts.append(
                f"{name} ratio = {size.replace('inf', '∞')}" + (f" (95% CI {low} to {high})" if low else "")
            )
        event, (earlier, later) = f"{self.column_variable} = {self.column_levels[1]}", self.row_levels
        return [f"For {event}, where {self.row_variable} is {later} against {earlier}: {', '.join(parts)}"]

    def blocks(self) -> Sequence[Block]:
        body = []
        for level, counts, shares, expected in zip(
            self.row_levels, self.counts, self.row_percent, self.expected, strict=True
        ):
            body.append([level, "count", *(f"{count:,}" for count in counts), f"{sum(counts):,}"])
            body.append(["", "row %", *(f"{share:.1f}" for share in shares), ""])
            body.append(["", "expected", *(f"{count:,.1f}" for count in expected), ""])
        body.append(
            ["Total", "", *(f"{sum(column):,}" for column in zip(*self.counts, strict=True)), f"{self.n:,}"]
        )
        lines = [f"χ²({self.df}) = {numbers.statistic(self.statistic)}, {numbers.p_phrase(self.p_value)}"]
        if self.fisher_p_value is not None and is_sparse(np.array(self.counts)):
            lines.append(f"Fisher's exact test: {numbers.p_phrase(self.fisher_p_value)}")
        phi = "" if self.phi is None else f", phi = {numbers.proportion(self.phi)}"
        lines.append(
            f"Cramér's V = {numbers.proportion(self.cramers_v)} ({numbers.strength(self.cramers_v)}){phi}"
        )
        lines += self._ratio_lines()
        if self.ordinal_p_value is not None:
            gamma, tau, somers = map(numbers.proportion, (self.gamma, self.tau_b, self.somers_d))
            lines.append(
                f"gamma = {gamma}, τ-b = {tau}, Somers' d = {somers} ({self.column_variable} dependent), "
                f"{numbers.p_phrase(self.ordinal_p_value)}"
            )
        table = Table([self.row_variable, "", *self.column_levels, "Total"], body, labels=2)
        return [
            Heading(f"{self.row_variable} by {self.column_variable}"),
            table,
            *map(Paragraph, lines),
            *paragraphs(self.notes),
        ]


def crosstab(source: Source, a: str, b: str) -> Crosstab:
    if source.resolve(a) == source.resolve(b):
        raise FitlineError("A crosstab needs two different columns.")
    notes: list[str] = []
    found = learn_levels(source, [a, b], notes)
    levels = [known for known in found.values() if known is not None and len(known.labels) <= MOST_LEVELS]
    if len(levels) < 2:
        wide = b if levels and levels[0] is found[a] else a
        raise FitlineError(
            f"{quoted(wide)} has more than the limit of {MOST_LEVELS} different values for a crosstab. "
            "Use cor()."
        )
    height, width = (len(known.labels) for known in levels)

    def count(chunk: Chunk) -> Any:
        i, j = levels[0].code(chunk.columns[a]), levels[1].code(chunk.columns[b])
        return np.bincount((i * width + j)[(i >= 0) & (j >= 0)], minlength=height * width).reshape(
            height, width
        )

    counts = fold(source, [a, b], count, np.add)
    if counts is None or not counts.any():
        raise FitlineError(f"No rows have both {quoted(a)} and {quoted(b)}.")
    present = counts.any(axis=1), counts.any(axis=0)
    counts = counts[np.ix_(*present)]
    if min(counts.shape) < 2:
        raise FitlineError(
            f"{quoted(a if len(counts) < 2 else b)} has only one level in the rows that have both columns."
        )
    n = int(counts.sum())
    extras: Record = {}
    if counts.shape == (2, 2):
        extras |= _two_by_two(counts) | _ratios(counts)
        if not counts.all():
            notes.append(
                Hinted(
                    "With an empty cell a ratio has no interval.",
                    "glm() gives a finite odds ratio, with one.",
                )
            )
    if all(
        source.variable(name).scale != "nominal" or size == 2
        for name, size in zip((a, b), counts.shape, strict=True)
    ):
        extras |= _ordinal(counts)
    if is_sparse(counts):
        advice = (
            "Rely on Fisher's exact test."
            if counts.shape == (2, 2)
            else "Merge rare levels before relying on it."
        )
        notes.append(f"Expected counts are small, so the χ² p-value is rough. {advice}")
    if dropped := source.whole.cases - n:
        notes.append(f"Dropped {counted(dropped, 'row')} with a missing value.")
    labels = [
        [label for label, kept in zip(known.labels, mask, strict=True) if kept]
        for known, mask in zip(levels, present, strict=True)
    ]
    shares = [(100 * counts / counts.sum(axis=axis, keepdims=True)).tolist() for axis in (1, 0, None)]
    statistic, df, p, v = chi_square(counts)
    return Crosstab(
        a,
        b,
        labels[0],
        labels[1],
        counts.tolist(),
        expected_counts(counts).tolist(),
        shares[0],
        shares[1],
        shares[2],
        n,
        statistic,
        df,
        p,
        v,
        [*noted("general", notes), *source.notes([a, b])],
        source.whole.excluded,
        **extras,
    )


def _two_by_two(counts: np.ndarray) -> Record:
    """Fisher's two-sided p adds up the tables with these margins that are no likelier than this one."""
    (a, b), (c, d) = counts.tolist()
    phi = (a * d - b * c) / math.sqrt((a + b) * (c + d) * (a + c) * (b + d))
    if min(a, d) + min(b, c) > 1_000_000:
        return {"phi": phi}
    shift = np.arange(-min(a, d), min(b, c) + 1)
    logs = -special().gammaln(np.array([a + shift, b - shift, c - shift, d + shift]) + 1).sum(axis=0)
    chances = np.exp(logs - logs.max())
    return {
        "phi": phi,
        "fisher_p_value": float(chances[logs <= logs[min(a, d)] + 1e-7].sum() / chances.sum()),
    }


def _ratios(counts: np.ndarray) -> Record:
    """Woolf's interval for the odds ratio, and Katz's for the risk ratio."""
    (a, b), (c, d) = counts.astype(float)
    found: Record = {}
    with np.errstate(all="ignore"):
        odds = d * a / (c * b), (1 / counts).sum()
        risk = d / (c + d) / (b / (a + b)), 1 / d - 1 / (c + d) + 1 / b - 1 / (a + b)
        for name, (size, variance) in (("odds_ratio", odds), ("risk_ratio", risk)):
            reach = np.exp(normal_quantile(0.975) * np.sqrt(variance)) if np.isfinite(variance) else math.nan
            found |= {
                name: float(size),
                f"{name}_low": float(size / reach),
                f"{name}_high": float(size * reach),
            }
    return found


def _ordinal(counts: np.ndarray) -> Record:
    cells = counts.astype(float)
    above = np.cumsum(cells, axis=0) - cells
    left = np.cumsum(above, axis=1) - above
    agree = float((cells * left).sum())
    disagree = float((cells * (above.sum(axis=1, keepdims=True) - left - above)).sum())
    margins = counts.sum(axis=1), counts.sum(axis=0)
    by_row, by_column = ((cells.sum() ** 2 - margin.astype(float) @ margin) / 2 for margin in margins)
    score = agree - disagree
    return {
        "gamma": score / (agree + disagree),
        "tau_b": score / math.sqrt(by_row * by_column),
        "somers_d": float(score / by_row),
        "ordinal_p_value": 2 * normal_upper(abs(score) / math.sqrt(kendall_variance(*margins))),
    }
