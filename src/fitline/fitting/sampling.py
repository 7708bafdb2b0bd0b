"""Rows of a fit brought into memory: all of them, or a seeded sample with the most extreme added."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.convert import to_floats
from fitline.data.cells.levels import take
from fitline.data.options import ReadOptions
from fitline.data.readers.frames import FrameStore
from fitline.data.source import Chunk, Source
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.engine.fold import fold, load
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats, Ints, Mask

SAMPLE_ROWS = 20_000
_RUN = 20  # neighbours are sampled together, so that serial correlation can be seen
_EXTREMES = 25
_SEED = 1805


@dataclass(frozen=True)
class Sample(FittedBatch):
    """In the order of `order=` if given, else of the file."""

    place: Ints  # in that order; neighbours in the data differ by 1
    drawn: Mask  # False for a row that was added for being extreme

    @property
    def complete(self) -> bool:
        return self.n == self.fit.n and bool(self.drawn.all())

    def take(self, index: Ints) -> "Sample":
        columns = {name: take(column, index) for name, column in self.selection.columns.items()}
        weights = None if self.selection.weights is None else self.selection.weights[index]
        rows = Selection(columns, len(index), weights=weights)
        return replace(
            self, selection=rows, row=self.row[index], place=self.place[index], drawn=self.drawn[index]
        )

    def without_extremes(self) -> "Sample":
        return self if self.drawn.all() else self.take(np.flatnonzero(self.drawn))

    def as_source(self) -> Source:
        """These rows as data in their own right, with the same variables."""
        variables = {
            name: replace(variable, notes=()) for name, variable in self.fit.design.variables.items()
        }
        columns = self.selection.columns
        return Source(FrameStore(list(columns), list(columns.values()), self.n, variables), ReadOptions())


def ordering_values(column: Column, variable: Variable) -> Floats:
    if isinstance(column, np.ndarray):
        return column
    return to_floats(column.cast(pl.Enum(map(str, variable.order))).to_physical())


def sample_size(fit: Fit) -> int:
    """Fewer rows for a wide model, but always several for each column."""
    return max(min(SAMPLE_ROWS, 2_000_000 // len(fit.design.dense_at)), 5 * fit.design.width)


def draw_sample(fit: Fit, source: Source, size: int | None = None, extremes: bool = True) -> Sample:
    """The sample depends on the rows' numbers alone, and not on how the data is cut into chunks."""
    design, names, total = fit.design, list(fit.design.variables), fit.tally.rows
    size = size or sample_size(fit)
    wanted = places = None
    if fit.n > size:
        runs = -(-total // _RUN)
        starts = np.random.default_rng(_SEED).choice(runs, -(-size * runs // fit.n), replace=False)
        places = (np.sort(starts)[:, None] * _RUN + np.arange(_RUN)).ravel()
        wanted = places = places[places < total]
        if (order := fit.spec.order) is not None:
            keys = ordering_values(load(source, [order]).columns[order], design.variables[order])
            wanted = np.argsort(keys, kind="stable")[places]
            places, wanted = places[np.argsort(wanted)], np.sort(wanted)
    picked = fold(source, names, partial(_pick, fit, wanted, extremes), _merge_picked)
    assert picked is not None
    frame = pl.concat(picked)
    columns = {name: frame.to_series(j) for j, name in enumerate(names, 4)}
    values: dict[str, Column] = {
        name: c if c.dtype == pl.String else c.to_numpy() for name, c in columns.items()
    }
    weights = None if design.rule.weights is None else np.asarray(values[design.rule.weights])
    row, drawn = frame["row"].to_numpy(), frame["drawn"].to_numpy()
    if wanted is not None and places is not None:
        place = np.where(
            drawn, places[np.minimum(np.searchsorted(wanted, row), len(places) - 1)], total + 2 * row + 2
        )
    elif fit.spec.order is not None:
        keys = ordering_values(values[fit.spec.order], design.variables[fit.spec.order])
        place = np.argsort(np.argsort(keys, kind="stable"))
    else:
        place = np.arange(len(row))
    sample = Sample(
        design, Selection(values, frame.height, weights=weights), row + 1, True, fit, place, drawn
    )
    return sample if (np.diff(place) > 0).all() else sample.take(np.argsort(place))


def _pick(fit: Fit, wanted: Ints | None, extremes: bool, chunk: Chunk) -> list[pl.DataFrame]:
    """[the rows drawn, the most extreme others], each with row, drawn, residual and influence first."""
    batch = fit.in_chunk(chunk)
    drawn, extreme, scores = np.ones(batch.n, bool), np.empty(0, np.intp), [np.zeros(batch.n)] * 2
    if wanted is not None:
        here = wanted[slice(*np.searchsorted(wanted, [chunk.first_row, chunk.first_row + chunk.size]))]
        drawn = np.zeros(chunk.size, bool)
        drawn[here - chunk.first_row] = True
        drawn = drawn if batch.selection.kept is None else drawn[batch.selection.kept]
    if wanted is not None and extremes and batch.n:
        # The second score is high for an influential row, and for one that the line has to pass through.
        influence = np.nan_to_num(fit.rank * batch.cooks_distance + batch.odds**2, nan=np.inf)
        scores, count = [batch.weights * batch.residuals**2, influence], min(_EXTREMES, batch.n)
        extreme = np.union1d(*(np.argpartition(np.where(drawn, 0, -s), count - 1)[:count] for s in scores))

    def frame(index: Ints) -> pl.DataFrame:
        columns: list[Any] = [take(batch.selection.columns[name], index) for name in fit.design.variables]
        first = {
            "row": batch.row[index] - 1,
            "drawn": drawn[index],
            "residual": scores[0][index],
            "influence": scores[1][index],
        }
        return pl.DataFrame(first | {str(j): column for j, column in enumerate(columns)})

    return [frame(np.flatnonzero(drawn)), frame(extreme[~drawn[extreme]])]


def _merge_picked(left: list[pl.DataFrame], right: list[pl.DataFrame]) -> list[pl.DataFrame]:
    drawn, extreme = (a.vstack(b) for a, b in zip(left, right, strict=True))
    tops = (
        np.argsort(-extreme[score].to_numpy(), kind="stable")[:_EXTREMES]
        for score in ("residual", "influence")
    )
    return [drawn, extreme[np.union1d(*tops)]]
