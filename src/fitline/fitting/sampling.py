"""Rows of a fit brought into memory: all of them, or a seeded sample with the most extreme added."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from fitline.data.cells.levels import missing, ordering_values, take, units_of
from fitline.data.chunk import Chunk
from fitline.data.options import ReadOptions
from fitline.data.readers.frames import FrameStore
from fitline.data.source import Source
from fitline.data.steps import Step, Undefined
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.engine.fold import check_can_be_written_out, count, fold, joined, load
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.numerics.distributions import normal_quantile

SAMPLE_ROWS = 20_000
_RUN = 20  # neighbours are sampled together, so that serial correlation can be seen
_EXTREMES, _ROWS_FROM_EACH, _FEWEST_GROUPS = 25, 100, 30
_SEED = 1805


@dataclass(frozen=True)
class Sample(FittedBatch):
    """In the order of `panel=` and `order=` if given, else of the file."""

    drawn: Mask  # False for a row that was added for being extreme
    unused: Mapping[str, Variable] = field(default_factory=dict)  # columns beside those of the model

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {**self.design.variables, **self.unused}

    @property
    def complete(self) -> bool:
        return self.n == self.fit.n and bool(self.drawn.all())

    @cached_property
    def quantile_residuals(self) -> Floats:
        """Dunn and Smyth's (1996), seeded: normal under a family's likelihood. Without one, Pearson's."""
        family, at = self.fit.family, self.expected
        if (
            family is None
            or at is None
            or not family.has_likelihood
            or (self.fit.spec.weights and family.is_count)
        ):
            return self.standardised
        is_share = family.is_binomial and (
            self.design.formula.trials is not None or (self.response % 1).any()
        )
        below, at_most = at.below(
            self.response, self.trials if is_share else 1.0, self.fit.covariance.variance / self.trials
        )
        chances = below + (at_most - below) * np.random.default_rng(_SEED).random(self.n)
        return np.asarray(normal_quantile(chances.clip(1e-16, 1 - 1e-16)))

    def take(self, index: Ints) -> "Sample":
        rows = replace(self.selection.take(index), kept=None)
        return replace(
            self, selection=rows, row=self.row[index], place=self.place[index], drawn=self.drawn[index]
        )

    def with_only(self, names: Collection[str]) -> "Sample":
        """Of the unused columns."""
        unused = {name: variable for name, variable in self.unused.items() if name in names}
        columns = {n: c for n, c in self.selection.columns.items() if n in unused or n not in self.unused}
        return replace(self, selection=replace(self.selection, columns=columns), unused=unused)

    def without_extremes(self) -> "Sample":
        return self if self.drawn.all() else self.take(np.flatnonzero(self.drawn))

    def as_source(self) -> Source:
        """These rows as data in their own right, with the same variables."""
        return in_memory(self.selection.columns, self.variables)


def in_memory(columns: Mapping[str, Column], variables: Mapping[str, Variable]) -> Source:
    plain = {name: replace(own, notes=()) if own.notes else own for name, own in variables.items()}
    size = len(next(iter(columns.values())))
    return Source(FrameStore(list(columns), list(columns.values()), size, plain), ReadOptions())


def sample_size(fit: Fit) -> int:
    """Fewer rows for a wide model, but always several for each column."""
    return max(
        min(SAMPLE_ROWS, 2_000_000 // (fit.design.width if fit.groups else len(fit.design.dense_at))),
        5 * fit.design.width,
    )


def _in_time_order(fit: Fit, columns: Mapping[str, Column], size: int) -> tuple[Ints, Ints]:
    """The cases by panel and then in time; and each one's place in that order, with a gap between panels."""
    order, panel = fit.spec.order, fit.spec.panel
    times = np.zeros(size) if order is None else ordering_values(columns[order], fit.design.variables[order])
    units = (
        np.zeros(size, np.intp) if panel is None else units_of(columns[panel], fit.design.variables[panel])
    )
    index = np.lexsort([times, units])
    return index, np.arange(size) + units[index]


def _is_used(fit: Fit, chunk: Chunk, undefined: Undefined) -> Floats:
    """It sees rows that where excludes too, so it must refuse none."""
    rule = fit.design.rule
    gaps = [missing(column) for name, column in chunk.columns.items() if name not in rule.fills]
    unweighted = [] if rule.weights is None else [chunk.columns[rule.weights] == 0]
    alone = [grouping.code(chunk.columns) < 0 for grouping in rule.within]
    return np.asarray(~np.logical_or.reduce([*gaps, *unweighted, *alone]), float)


def _some_groups(fit: Fit, size: int) -> Mask | None:
    """Groups of about so many rows in all, where a sample of rows would have too few from each."""
    if fit.groups is None or len(counts := fit.groups.counts[fit.groups.main]) * _ROWS_FROM_EACH <= size:
        return None
    if counts.mean() * _FEWEST_GROUPS > size:
        return None
    run = int(np.clip(size / counts.mean() / 40, 1, _RUN))  # the groups may be periods
    starts = np.random.default_rng(_SEED).permutation(-(-len(counts) // run)) * run
    order = (starts[:, None] + np.arange(run)).ravel()
    order = order[order < len(counts)]
    order = order[counts[order] <= size / 4]
    chosen = np.zeros(len(counts), bool)
    chosen[order[np.cumsum(counts[order]) <= size]] = True
    return chosen


def _cases_in(fit: Fit, chosen: Mask, chunk: Chunk) -> list[Ints]:
    assert fit.groups is not None
    codes = fit.groups.groupings[fit.groups.main].code(chunk.columns)
    rows = np.flatnonzero(chosen[codes] & (codes >= 0))
    if chunk.counts is None:
        return [rows + chunk.before.cases]
    sizes, ends = chunk.counts[rows], np.cumsum(chunk.counts)[rows] + chunk.before.cases
    return [np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)]


def draw_sample(
    fit: Fit, source: Source, size: int | None = None, extremes: bool = True, whole_groups: bool = True
) -> Sample:
    """The sample depends on the cases' numbers alone, and not on how the data is cut into chunks."""
    design, names, total = fit.design, list(fit.design.variables), fit.tally.rows
    if source.has_frequencies and fit.n < total:  # the dropped rows may stand for nearly every case
        inputs = {name: source.key(name) for name in names}
        source = source.with_step(Step("condition", Variable(""), "", inputs, partial(_is_used, fit)))
        total = fit.n
        count(source)
    size, run = size or sample_size(fit), 1 if source.has_frequencies else _RUN
    timing = [] if source.has_frequencies else [name for name in (fit.spec.order, fit.spec.panel) if name]
    wanted = places = None
    if fit.n > size and whole_groups and (chosen := _some_groups(fit, size)) is not None:
        cases = fold(source, names, partial(_cases_in, fit, chosen), lambda a, b: a + b, as_rows=True)
        wanted = np.concatenate(cases or [])
    elif fit.n > size:
        runs = -(-total // run)
        starts = np.random.default_rng(_SEED).choice(runs, -(-size * runs // fit.n), replace=False)
        places = (np.sort(starts)[:, None] * run + np.arange(run)).ravel()
        wanted = places = places[places < total]
        if timing:
            wanted, places = (a[places] for a in _in_time_order(fit, load(source, timing).columns, total))
            places, wanted = places[np.argsort(wanted)], np.sort(wanted)
    else:
        check_can_be_written_out(source)
    picked = fold(source, names, partial(_pick, fit, wanted, extremes), _merge_picked, as_rows=True)
    assert picked is not None
    found = _Picked.joined([*picked[0], picked[1]])
    values, row, case = dict(zip(names, found.columns, strict=True)), found.row, found.case
    weights = None if design.rule.weights is None else np.asarray(values[design.rule.weights])
    place = np.arange(len(row))
    if wanted is not None and places is not None:
        place = np.where(case >= 0, places[np.searchsorted(wanted, case)], 2 * (total + row))
    elif timing:
        index, places = _in_time_order(fit, values, len(row))
        place[index] = places
    sample = Sample(design, Selection(values, len(row), weights=weights), row, True, fit, place, case >= 0)
    return sample if (np.diff(place) > 0).all() else sample.take(np.argsort(place))


@dataclass(frozen=True)
class _Picked:
    row: Ints
    case: Ints  # -1 for an extreme row
    scores: Floats  # (2, n): its squared residual, and its influence
    columns: list[Column]

    @classmethod
    def joined(cls, parts: list["_Picked"]) -> "_Picked":
        parts = [part for part in parts if len(part.row)] or parts[:1]
        rows, cases, scores, columns = zip(
            *((part.row, part.case, part.scores, part.columns) for part in parts), strict=True
        )
        return cls(
            np.concatenate(rows),
            np.concatenate(cases),
            np.hstack(scores),
            [joined(list(own)) for own in zip(*columns, strict=True)],
        )

    def take(self, index: Ints) -> "_Picked":
        return _Picked(
            self.row[index],
            self.case[index],
            self.scores[:, index],
            [take(own, index) for own in self.columns],
        )


_Picks = tuple[list[_Picked], _Picked]  # the cases drawn, and the most extreme other rows


def _pick(fit: Fit, wanted: Ints | None, extremes: bool, chunk: Chunk) -> _Picks:
    batch, (cases, drawn) = fit.in_chunk(chunk), chunk.holding(wanted)
    if batch.selection.kept is not None:
        is_used = np.isin(drawn, batch.selection.kept, kind="table")
        cases, drawn = cases[is_used], np.searchsorted(batch.selection.kept, drawn[is_used])
    extreme, scores = np.empty(0, np.intp), np.broadcast_to(0.0, (2, batch.n))
    if wanted is not None and extremes and batch.n:
        is_drawn = np.bincount(drawn, minlength=batch.n) > 0
        # The second score is high for an influential row, and for one that the line has to pass through.
        influence = np.nan_to_num(fit.parameters * batch.cooks_distance + batch.odds**2, nan=np.inf)
        scores, most = np.array([batch.weights * batch.residuals**2, influence]), min(_EXTREMES, batch.n)
        extreme = np.union1d(*(np.argpartition(np.where(is_drawn, 0, -s), most - 1)[:most] for s in scores))
        extreme = extreme[~is_drawn[extreme]]

    rows = _Picked(
        batch.row,
        np.broadcast_to(-1, batch.n),
        scores,
        [batch.selection.columns[name] for name in fit.design.variables],
    )
    return [replace(rows.take(drawn), case=cases)], rows.take(extreme)


def _merge_picked(left: _Picks, right: _Picks) -> _Picks:
    extreme = _Picked.joined([left[1], right[1]])
    tops = (np.argsort(-score, kind="stable")[:_EXTREMES] for score in extreme.scores)
    return left[0] + right[0], extreme.take(np.union1d(*tops))
