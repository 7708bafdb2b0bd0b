"""Rows that summarise other rows. One is skipped where its label says so and its numbers agree."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.data.cells.numbers import lenient_numbers, readings
from fitline.data.options import option
from fitline.data.table.blocks import Line
from fitline.data.table.grid import MEAN_WORDS, SUMS_UP, TOTAL_WORDS, Grid
from fitline.errors import FitlineError
from fitline.numerics.arrays import Floats, Ints, Mask

_DEVIATION = r"st\w*\.? ?dev\w*"
_STATISTICS = {
    rf".*\b(?:sub-?)?(?:{TOTAL_WORDS})\b.*|all|overall": ("sum", "mean"),
    rf".*\b(?:{MEAN_WORDS})\b.*": ("mean",),
    "median": ("median",),
    rf"s\.?d|{_DEVIATION}": ("sd", "population sd"),
    "min(?:imum)?": ("min",),
    "max(?:imum)?": ("max",),
    "n|count": ("count",),
}
_SUMMARY = re.compile(rf"(?i)(?:{'|'.join(f'({words})' for words in _STATISTICS)})\W*")
# Unlike "Max", "N" or "Total Recall", these hardly ever name an observation.
_PLAINLY_SUMMARY = re.compile(
    rf"(?i)(?:grand |sub-? ?)?(?:{TOTAL_WORDS}|{MEAN_WORDS}|median|{_DEVIATION})\W*(?:\(.*\))?"
)
_MOST_FIELDS, _MOST_FOOTER_ROWS, _NEIGHBOURS = 12, 30, 100
_TRIALS = 100  # rows of one label that are tried; its later rows follow their majority


def find_totals(grid: Grid, end: int, skipped: set[int]) -> set[int]:
    """Positions in `grid`, before `end`."""
    table = _Table(grid, end, skipped)
    ledger = _Ledger(table)
    totals = ledger.totals() if any(span.has_totals for span in grid.spans) else set()
    totals |= _footer(_Table(grid, end, skipped | totals), totals)
    for row in ledger.oversized():
        if row not in totals:
            raise _disagrees(grid, row, "Delete it, or keep it with " + option("footer_rows", "0"))
    return totals


def _disagrees(grid: Grid, row: int, remedy: str) -> FitlineError:
    return FitlineError(
        f"The row at {grid.place(grid[row].number)}, {grid[row].text()}, is labelled as a summary, "
        f"but does not agree with the others. {remedy}."
    )


@dataclass(frozen=True)
class _Claim:
    """A row's numbers (NaN for none), and the place of the last digit of each."""

    row: int
    values: Floats
    units: Floats

    def equals(self, values: Floats, slack: Floats | float = 0.0) -> Floats:
        limit = np.maximum(np.maximum(0.51 * self.units, 1e-6 * np.abs(self.values)), slack)
        return np.asarray(np.abs(self.values - values) <= limit, float)

    def share(self, agrees: Floats | Mask) -> Floats:
        """Of its numbers; a row of zeros proves nothing."""
        count = np.count_nonzero(~np.isnan(self.values))
        return np.asarray(agrees.sum(axis=-1) / max(count, 1) * np.nan_to_num(self.values).any())


class _Table:
    def __init__(self, grid: Grid, end: int, skipped: set[int]) -> None:
        self.grid, self.end, self.skipped = grid, end, skipped
        self.marks = dict(list(grid.layout.numeric.items())[:_MOST_FIELDS])

    def blocks(self, end: int) -> Iterator[tuple[Ints, list[pl.Series], Floats]]:
        """The rows' positions, their labels, and their numbers (n, fields)."""
        names, label_fields = self.grid.layout.names, self.grid.layout.label_fields
        for part in self.grid.parts(end, self.skipped):
            cells = part.read([names[j] for j in {*label_fields, *self.marks}]).columns
            text = {name: pl.Series(column).str.strip_chars() for name, column in cells.items()}
            numbers = [lenient_numbers(text[names[j]], mark) for j, mark in self.marks.items()]
            yield part.rows + part.offset, [text[names[j]] for j in label_fields], np.column_stack(numbers)

    def claim(self, row: int) -> _Claim:
        cells = [*self.grid[row].cells, *[""] * len(self.grid.layout.names)]
        values = [readings(cells[j]).get(mark, np.nan) for j, mark in self.marks.items()]
        decimals = [
            len(re.split(r"\D", cells[j].partition(mark)[2])[0][:15]) for j, mark in self.marks.items()
        ]
        return _Claim(row, np.array(values), 0.1 ** np.array(decimals))

    def label(self, line: Line) -> str:
        cells = (line.cells[j] for j in self.grid.layout.label_fields if j < len(line.cells))
        return next(filter(_SUMMARY.fullmatch, cells), "")


class _Ledger:
    """Running sums, against which each row labelled as a total or a mean is tried in turn.

    Such a row may close a group or open one, and a group runs between any two labelled rows.
    """

    def __init__(self, table: _Table) -> None:
        self.table = table
        self.running = np.zeros((2, len(table.marks)))  # the observations' sums and counts
        self.first, self.marks = self.running.copy(), deque[Floats](maxlen=_NEIGHBOURS)
        self.opening: deque[tuple[_Claim, str, Floats]] = deque(maxlen=4)  # with the sums just after each
        self.largest = np.zeros(len(table.marks))
        self.tried: dict[str, list[_Claim]] = defaultdict(list)
        self.agreed: set[int] = set()

    def is_total(self, label: str) -> bool:
        return 2 * sum(claim.row in self.agreed for claim in self.tried[label]) > len(self.tried[label])

    def totals(self) -> set[int]:
        found: set[int] = set()
        for rows, labels, values in self.table.blocks(self.table.end):
            label = pl.select(
                pl.coalesce(pl.when(c.str.contains(SUMS_UP)).then(c) for c in labels)
            ).to_series()
            found.update(self._enter(rows, label.str.to_lowercase().str.replace_all(r"\d+", "0"), values))
        self._close_groups()
        return found | {c.row for label, claims in self.tried.items() if self.is_total(label) for c in claims}

    def _enter(self, rows: Ints, label: pl.Series, values: Floats) -> Iterator[int]:
        """Yields the totals that are known by their label alone."""
        self.largest = np.fmax(
            self.largest, np.fmax.reduce(np.abs(values[label.is_null().to_numpy()]), initial=0)
        )
        entries = np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1)
        settled = {name: self.is_total(name) for name, tried in self.tried.items() if len(tried) >= _TRIALS}
        levels = [name for name, is_total in settled.items() if not is_total]
        start = 0
        for k in (~label.is_in(levels)).arg_true().to_list():
            name = label[k]
            if len(self.tried[name]) >= _TRIALS and name not in settled:
                settled[name] = self.is_total(name)
            if settled.get(name) is False:
                continue
            self.running += entries[start:k].sum(axis=0)
            start = k + 1
            self._close_groups()
            if name in settled:
                yield int(rows[k])
            else:
                self._try(self.table.claim(int(rows[k])), name, entries[k])
        self.running += entries[start:].sum(axis=0)

    def _try(self, claim: _Claim, label: str, entry: Floats) -> None:
        self.tried[label].append(claim)
        if _sums_up(claim, label, self.running - np.array([self.first, *self.marks])):
            self.agreed.add(claim.row)
        else:
            self.running += entry
            self.opening.append((claim, label, self.running.copy()))
        self.marks.append(self.running.copy())

    def _close_groups(self) -> None:
        for k, (claim, label, before) in reversed(list(enumerate(self.opening))):
            if _sums_up(claim, label, (self.running - before)[None]):
                self.agreed.add(claim.row)
                del self.opening[k]
                entry = np.array([np.nan_to_num(claim.values), ~np.isnan(claim.values)])
                self.running -= entry
                for later, _, sums in self.opening:
                    sums -= entry * (later.row > claim.row)

    def oversized(self) -> Iterator[int]:
        """Rows that add nothing up, but are too large to pass for observations."""
        for label, claims in self.tried.items():
            limit = self.largest * (1 if _PLAINLY_SUMMARY.fullmatch(label) else 3)
            if self.largest.any() and all(
                claim.share(np.abs(claim.values) > limit) > 0.5 for claim in claims
            ):
                yield claims[0].row


def _sums_up(claim: _Claim, label: str, groups: Floats) -> bool:
    """For groups (k, 2, fields) of sums and counts. A total may give the mean of a rate or of a year."""
    sums, counts = groups[:, 0], np.where(groups[:, 1] > 0, groups[:, 1], np.nan)
    if re.search(rf"\b(?:{MEAN_WORDS})\b", label):
        # A whole number is too easily some group's mean, rounded.
        means = _Claim(claim.row, claim.values, claim.units * (claim.units < 1)).equals(sums / counts)
        return bool((claim.share(means * (counts > 1)) > 0.5).any())
    # Parts that were rounded need not give the rounded total.
    adds = claim.equals(sums + 0 * counts, np.minimum(claim.units * np.sqrt(counts), 0.002 * np.abs(sums)))
    either = np.maximum(adds, claim.equals(sums / counts))
    return bool(((claim.share(either) > 0.5) & (adds * np.abs(sums) > 0).any(axis=1)).any())


def _footer(table: _Table, subtotals: set[int]) -> set[int]:
    """The summaries that end the table. A label that repeats is a level, as "N" is beside "Y"."""
    grid, end = table.grid, table.end
    start = end
    while start > max(1, end - _MOST_FOOTER_ROWS) and (
        start - 1 in table.skipped or table.label(grid[start - 1])
    ):
        start -= 1
    labels = {i: table.label(grid[i]) for i in range(start, end) if i not in table.skipped}
    if start == end:
        return {end - 1} if _is_unlabelled_summary(table) else set()
    uses = Counter(labels.values())
    for _, columns, _ in table.blocks(start) if labels else ():
        uses.update(label for column in columns for label in column.filter(column.is_in(list(uses))).unique())
    start = max((i + 1 for i, label in labels.items() if uses[label] > 1), default=start)
    claims = [table.claim(i) for i in labels if i >= start]
    statistics = _statistics(table, start, claims) if claims else []

    def is_summary(claim: _Claim, found: dict[str, Floats]) -> bool:
        label, kind = labels[claim.row], _SUMMARY.fullmatch(labels[claim.row])
        assert kind is not None and kind.lastindex is not None
        is_plain, names = bool(_PLAINLY_SUMMARY.fullmatch(label)), [*_STATISTICS.values()][kind.lastindex - 1]
        if (0 in table.marks and label == grid[claim.row].cells[0]) or (
            is_plain and np.isnan(claim.values).all()
        ):
            return True
        needed = 0.0 if is_plain else 0.5 if "mean" in names else 0.99
        return bool(claim.share(np.max([claim.equals(found[name]) for name in names], axis=0)) > needed)

    agreeing = [
        claim.row for claim, found in zip(claims, statistics, strict=True) if is_summary(claim, found)
    ]
    first = min([*agreeing, *(i for i in subtotals if i >= start), end])
    plain = [claim.row for claim in claims if _PLAINLY_SUMMARY.fullmatch(labels[claim.row])]
    if plain and first == end:
        leave = option("footer_rows", str(len(grid) - plain[0]))
        raise _disagrees(grid, plain[0], f"Leave it out with {leave}, or keep it with 0")
    return {claim.row for claim in claims if claim.row >= first or claim.row in plain}


def _statistics(table: _Table, end: int, claims: list[_Claim]) -> list[dict[str, Floats]]:
    """Of the rows before `end`, for each claim. Its own value stands for the median, if it can be that."""
    claimed, slack = np.array([c.values for c in claims]), 0.51 * np.array([c.units for c in claims])
    count, sums, squares = np.zeros((3, len(table.marks)))
    low, high, sides = count + np.inf, count - np.inf, np.zeros((2, *claimed.shape))
    origin = np.nan_to_num(
        table.claim(end - 1).values
    )  # near the values, so that their squares keep their digits
    for _, _, values in table.blocks(end):
        count, sums = count + (~np.isnan(values)).sum(axis=0), sums + np.nansum(values - origin, axis=0)
        squares = squares + np.nansum((values - origin) ** 2, axis=0)
        low = np.fmin(low, np.fmin.reduce(values, initial=np.inf))
        high = np.fmax(high, np.fmax.reduce(values, initial=-np.inf))
        for k, (value, margin) in enumerate(zip(claimed, slack, strict=True)):
            sides[:, k] += (values < value - margin).sum(axis=0), (values > value + margin).sum(axis=0)
    count = np.where(count > 1, count, np.nan)
    spread = np.sqrt(np.maximum(squares - sums**2 / count, 0))
    found = {
        "sum": sums + origin * count,
        "mean": sums / count + origin,
        "count": count,
        "min": low,
        "max": high,
    }
    found |= {"sd": spread / np.sqrt(count - 1), "population sd": spread / np.sqrt(count)}
    medians = np.where(sides.max(axis=0) <= count / 2, claimed, np.nan)
    return [found | {"median": median} for median in medians]


def _is_unlabelled_summary(table: _Table) -> bool:
    """A last row without text whose numbers are the sums of those above or, if set apart, their means."""
    grid, last = table.grid, table.end - 1
    if last < 4 or any(grid[last].cells[j] for j in grid.layout.text_fields):
        return False
    claim = table.claim(last)
    above = [i for i in range(max(last - _NEIGHBOURS, 0), last) if i not in table.skipped]
    set_apart = grid.follows_gap(last)
    lacks_label = any(all(grid[i].cells[j] for i in above) for j in grid.layout.text_fields)
    if not set_apart and not lacks_label:
        # Any table of numbers ends in such a row, so the whole is read only for one that stands out.
        near = np.fmax.reduce(np.abs([table.claim(i).values for i in above[-20:]]), initial=0)
        if np.count_nonzero(~np.isnan(claim.values)) < 2 or claim.share(np.abs(claim.values) > near) < 0.5:
            return False
    found = _statistics(table, last, [claim])[0]
    agrees = np.maximum(claim.equals(found["sum"]), claim.equals(found["mean"]) * set_apart)
    return bool(claim.share(agrees) == 1)
