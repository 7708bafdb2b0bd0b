"""Rows that summarise other rows. One is skipped where its label says so and its numbers agree.

An ordinary row can agree by chance, so the rows with one kind of label are judged together.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from fitline.data.cells.numbers import lenient_numbers, readings
from fitline.data.options import option
from fitline.data.table.grid import Grid
from fitline.data.table.summary_labels import PLAIN, WORDS, kinds_of
from fitline.errors import FitlineError
from fitline.numerics.arrays import Floats, Ints, Mask

_MOST_FIELDS, _NEIGHBOURS = 12, 20
_TRIALS = 50  # of one kind of label; if most fail, it is a level
_CONVINCING_DIGITS = 3
_UNLABELLED = ("unlabelled", "set apart")


@np.errstate(all="ignore")
def find_totals(grid: Grid, end: int, skipped: set[int]) -> set[int]:
    """Positions in `grid`, before `end`."""
    table = _Table(grid, end, skipped)
    if end < 3 or not table.marks:
        return set()
    unlabelled = _may_be_unlabelled(table)
    if not (unlabelled or table.ends_in_label() or any(span.has_totals for span in grid.spans)):
        return set()
    ledger = _Ledger(table, set(), unlabelled)
    kinds = ledger.confirmed()
    if kinds and any(trial.agrees for kind in ledger.trials.keys() - kinds for trial in ledger.trials[kind]):
        # Rows that agreed by chance were left out of the sums.
        ledger = _Ledger(table, ledger.trials.keys() - kinds, unlabelled)
        kinds = ledger.confirmed()
    totals = {trial.row for kind in kinds for trial in ledger.trials[kind] if trial.agrees}
    for kind, trials in ledger.trials.items():
        for trial in trials:
            if trial.row not in totals and ledger.is_no_observation(trial, kind, kind in kinds):
                raise _disagrees(grid, trial.row, trial.row > ledger.last_ordinary)
    return totals


def _disagrees(grid: Grid, row: int, is_last: bool) -> FitlineError:
    remedy = f"Leave it out with --footer-rows {len(grid) - row}" if is_last else "Delete it"
    return FitlineError(
        f"The row at {grid.place(grid[row].number)}, {grid[row].text()}, is labelled as a summary, but does "
        f"not agree with the others. {remedy}, or keep it with {option('footer_rows', '0')}."
    )


@dataclass
class _Trial:
    row: int
    values: Floats  # NaN for none
    units: Floats  # of the last digit of each
    is_plain: bool  # its label hardly ever names an observation
    is_misplaced: bool  # its label stands among numbers
    run: int = 0  # the last ordinary row before it
    agrees: bool = False
    digits: int = 0  # that agree

    def equals(self, values: Floats, slack: Floats | float = 0.0) -> Mask:
        limit = np.maximum(np.maximum(0.51 * self.units, 1e-6 * np.abs(self.values)), slack)
        return np.asarray(np.abs(self.values - values) <= limit)

    def accept(self, fields: Mask) -> None:
        sizes = np.maximum(np.abs(self.values[fields] / self.units[fields]), 1)
        self.agrees, self.digits = True, int((np.log10(sizes + 0.5) // 1 + 1).sum())


class _Table:
    def __init__(self, grid: Grid, end: int, skipped: set[int]) -> None:
        self.grid, self.end, self.skipped, layout = grid, end, skipped, grid.layout
        self.marks = dict([*layout.numeric.items(), *((j, ".") for j in layout.unseen)][:_MOST_FIELDS])

    def blocks(self) -> Iterator[tuple[Ints, pl.Series, Floats]]:
        """The rows' positions, the kinds of their labels, and their numbers (n, fields)."""
        names, label_fields = self.grid.layout.names, self.grid.layout.label_fields
        for part in self.grid.parts(self.end, self.skipped):
            cells = part.read([names[j] for j in {*label_fields, *self.marks}]).columns
            text = {name: pl.Series(column).str.strip_chars() for name, column in cells.items()}
            numbers = [lenient_numbers(text[names[j]], mark) for j, mark in self.marks.items()]
            kinds = pl.select(pl.coalesce(kinds_of(text[names[j]]) for j in label_fields)).to_series()
            yield part.rows + part.offset, kinds, np.column_stack(numbers)

    def _cells(self, row: int) -> list[str]:
        return [*self.grid[row].cells, *[""] * len(self.grid.layout.names)]

    def ends_in_label(self) -> bool:
        cells = self._cells(self.end - 1)
        return kinds_of(pl.Series([cells[j] for j in self.grid.layout.label_fields])).count() > 0

    def trial(self, row: int) -> _Trial:
        cells = self._cells(row)
        values = [readings(cells[j]).get(mark, np.nan) for j, mark in self.marks.items()]
        decimals = [
            len(re.split(r"\D", cells[j].partition(mark)[2])[0][:15]) for j, mark in self.marks.items()
        ]
        is_plain = any(re.fullmatch(PLAIN, cells[j]) for j in self.grid.layout.label_fields)
        is_misplaced = 0 in self.grid.layout.numeric and cells[0][:1].isalpha() and len(cells[0]) > 2
        return _Trial(
            row, np.where(np.isinf(values), np.nan, values), 0.1 ** np.array(decimals), is_plain, is_misplaced
        )


def _may_be_unlabelled(table: _Table) -> str | None:
    """The kind of summary that a last row without text could be. Any table of numbers ends in such a row, so
    the whole is read only for one that stands apart or stands out."""
    grid, last = table.grid, table.end - 1
    above = [i for i in range(max(last - _NEIGHBOURS, 0), last) if i not in table.skipped]
    if last < 4 or last in table.skipped or any(grid[last].cells[j] for j in grid.layout.text_fields):
        return None
    if grid.follows_gap(last):
        return "set apart"
    values = np.abs(table.trial(last).values)
    count = np.count_nonzero(~np.isnan(values))
    near = np.fmax.reduce(np.abs([table.trial(i).values for i in above]), initial=0)
    lacks_label = any(all(grid[i].cells[j] for i in above) for j in grid.layout.text_fields)
    return "unlabelled" if lacks_label or 1 < count <= 2 * np.count_nonzero(values > near) else None


class _Group:
    """Statistics of some rows, field by field."""

    def __init__(self, origin: Floats) -> None:
        self.origin = origin  # near the values, so that their squares keep their digits
        self.count, self.sums, self.squares = np.zeros((3, len(origin)))
        self.low, self.high = np.full(len(origin), np.inf), np.full(len(origin), -np.inf)

    def add(self, values: Floats) -> None:
        self.count += (~np.isnan(values)).sum(axis=0)
        self.sums += np.nansum(values - self.origin, axis=0)
        self.squares += np.nansum((values - self.origin) ** 2, axis=0)
        self.low = np.fmin(self.low, np.fmin.reduce(values, initial=np.inf))
        self.high = np.fmax(self.high, np.fmax.reduce(values, initial=-np.inf))

    def statistic(self, name: str) -> list[Floats]:
        """In each of its usual definitions."""
        n = np.where(self.count > 1, self.count, np.nan)
        variances = [np.maximum(self.squares - self.sums**2 / n, 0) / divisor for divisor in (n - 1, n)]
        return {
            "mean": [self.origin + self.sums / n],
            "sd": [np.sqrt(variance) for variance in variances],
            "variance": variances,
            "error": [np.sqrt(variances[0] / n)],
            "min": [self.low],
            "max": [self.high],
            "range": [self.high - self.low],
            "count": [n],
        }.get(name, [])


class _Ledger:
    """One pass, which tries each labelled row in turn against the rows so far.

    A sum may close or open a group that runs between any two labelled rows. Another statistic is of the rows
    since the last summary, or of all.
    """

    def __init__(self, table: _Table, levels: set[str], unlabelled: str | None) -> None:
        self.table, self.levels, origin = table, levels, np.nan_to_num(table.trial(0).values)
        self.whole, self.group, self.after_summary = _Group(origin), _Group(origin), False
        self.running = np.zeros((2, len(origin)))  # the observations' sums, and how many are not 0
        self.marks = deque[Floats](maxlen=_TRIALS)
        self.opening = deque[tuple[_Trial, Floats]](maxlen=4)  # with the running sums just after each
        self.largest, self.last_ordinary = np.zeros(len(origin)), -1
        self.trials: dict[str, list[_Trial]] = defaultdict(list)
        for rows, kinds, values in table.blocks():
            if unlabelled and len(rows) and rows[-1] == table.end - 1 and kinds[-1] is None:
                kinds = kinds.scatter(len(rows) - 1, unlabelled)
            self._enter(rows, kinds, values)
        self._close_groups()

    def _enter(self, rows: Ints, kinds: pl.Series, values: Floats) -> None:
        ordinary = np.abs(values[kinds.is_null().to_numpy()])
        self.largest = np.fmax(self.largest, np.fmax.reduce(ordinary, initial=0))
        start = 0
        for k in [*(~kinds.is_in(list(self.levels))).arg_true().to_list(), len(rows)]:
            if k < len(rows) and kinds[k] in self.levels:
                continue
            if k > start:
                self._add(values[start:k])
                self.last_ordinary = int(rows[k - 1])
            if k < len(rows):
                self._try(self.table.trial(int(rows[k])), kinds[k])
            start = k + 1

    def _add(self, values: Floats) -> None:
        self.group = _Group(self.group.origin) if self.after_summary else self.group
        self.after_summary = False
        self.group.add(values)
        self.whole.add(values)
        self.running += _entry(values)

    def _try(self, trial: _Trial, kind: str) -> None:
        self._close_groups()
        trial.run, name = self.last_ordinary, _statistic_named(kind)
        if name == "sum":
            self._try_sums(trial, self.running - np.array([0 * self.running, *self.marks]))
        if not trial.agrees and kind != "unlabelled":
            self._try_statistic(trial, "mean" if name == "sum" else name)
        if kind in _UNLABELLED and trial.agrees:
            mean = self.whole.statistic("mean")[0]
            matches = trial.equals(self.running[0]) | (trial.equals(mean) & (kind == "set apart"))
            trial.agrees = bool((matches | np.isnan(trial.values)).all())
        trial.agrees |= trial.is_misplaced or (trial.is_plain and bool(np.isnan(trial.values).all()))
        trial.agrees |= (
            self.after_summary and name not in ("sum", "mean") and not kind.endswith("*")
        )  # as SD follows Mean
        trials = self.trials[kind]
        if trials and trials[-1].row == trial.row - 1 and not kind.endswith("*"):
            trial.agrees = False  # a level runs on, and a summary does not
        if trial.agrees:
            self.after_summary = True
        else:
            self._add(trial.values[None])
            if name == "sum":
                self.opening.append((trial, self.running.copy()))
        self.marks.append(self.running.copy())
        trials.append(trial)
        if len(trials) == _TRIALS and not _most_agree(trials):
            self.levels.add(kind)

    def _try_sums(self, trial: _Trial, groups: Floats) -> None:
        """For groups (k, 2, fields). A value that any row could have, such as a rate, says nothing."""
        sums, counts = groups[:, 0], groups[:, 1]
        # Parts that were rounded need not give the rounded total.
        adds = trial.equals(sums, np.minimum(trial.units * np.sqrt(np.abs(counts)), 0.002 * np.abs(sums))) & (
            counts > 0
        )
        telling, stands_out = adds & (counts > 1), np.abs(trial.values) > self.largest
        is_sum = telling.sum(axis=1) > (stands_out & ~adds).sum(axis=1)
        # Among many fields, one will add up by chance.
        is_sum &= (telling & stands_out).any(axis=1) | (
            2 * adds.sum(axis=1) >= np.count_nonzero(np.nan_to_num(trial.values))
        )
        is_sum |= (adds | np.isnan(trial.values)).all(axis=1) & adds.any(axis=1)  # of a group of one
        if is_sum.any():
            best = int(np.argmax(is_sum * adds.sum(axis=1)))
            trial.accept(telling[best])

    def _try_statistic(self, trial: _Trial, name: str) -> None:
        for group in (self.group, self.whole):
            telling = ~np.isnan(trial.values) & (
                group.low < group.high
            )  # a constant would agree with any row
            if name == "median":
                trial.agrees |= bool(
                    telling.any()
                    and ((group.low <= trial.values) & (trial.values <= group.high))[telling].all()
                )
            for values in group.statistic(name):
                agree = trial.equals(values) & telling
                needed = 1 if trial.is_plain and group is self.whole else max(telling.sum(), 1)
                if agree.sum() >= needed and not trial.agrees:
                    trial.accept(agree)

    def _close_groups(self) -> None:
        for k, (trial, before) in reversed(list(enumerate(self.opening))):
            self._try_sums(trial, (self.running - before)[None])
            if trial.agrees:
                del self.opening[k]
                self.running -= (entry := _entry(trial.values[None]))
                for later, sums in self.opening:
                    sums -= entry * (later.row > trial.row)

    def confirmed(self) -> set[str]:
        """The kinds of label that mark summaries."""
        likely = {kind: trials for kind, trials in self.trials.items() if _most_agree(trials)}
        sure = {kind for kind, trials in likely.items() if self._is_convincing(kind, trials)}
        runs = {trial.run for kind in sure for trial in likely[kind] if trial.agrees}
        return sure | {kind for kind, trials in likely.items() if all(trial.run in runs for trial in trials)}

    def _is_convincing(self, kind: str, trials: list[_Trial]) -> bool:
        agreeing = [trial for trial in trials if trial.agrees]
        ends_table = trials[-1].row > self.last_ordinary and trials[-1].agrees
        has_digits = sum(trial.digits for trial in agreeing) >= _CONVINCING_DIGITS
        if ends_table and (len(trials) == 1 or (has_digits and len(agreeing) > 0.9 * len(trials))):
            return True
        stands_out = any((np.abs(trial.values) > self.largest).any() and trial.digits for trial in agreeing)
        evidence = [stands_out, has_digits, len(agreeing) == len(trials)]
        return _statistic_named(kind) == "sum" and sum(evidence) >= 2

    def is_no_observation(self, trial: _Trial, kind: str, among_totals: bool) -> bool:
        """Whether a row that sums nothing up cannot pass for an ordinary one either."""
        trials = self.trials[kind]
        if trial.is_plain and (among_totals or (len(trials) == 1 and trial.row > self.last_ordinary)):
            return True
        limit = self.largest * (1 if trial.is_plain or among_totals else 3)
        dwarfs = (
            2 * np.sum(np.abs(t.values) > limit) > np.sum(~np.isnan(t.values))
            for t in ([trial] if among_totals else chain([trial], trials))
        )
        is_total = _statistic_named(kind) == "sum" and kind not in _UNLABELLED
        return bool(is_total and self.largest.any() and all(dwarfs))


def _entry(values: Floats) -> Floats:
    values = np.nan_to_num(values)
    return np.array([values.sum(axis=0), (values != 0).sum(axis=0)])


def _statistic_named(kind: str) -> str:
    word = kind.rstrip("*").removeprefix("grand ")
    return next((name for name, words in WORDS.items() if re.fullmatch(words, word)), "sum")


def _most_agree(trials: list[_Trial]) -> bool:
    """A row that agrees in many digits counts for several."""
    weight = sum(max(1, trial.digits / 2) for trial in trials if trial.agrees)
    return weight > sum(not trial.agrees for trial in trials)
