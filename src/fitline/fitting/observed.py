"""A generalised model's rows for its likelihood: held in memory where they are few, and else read on each
pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import each_result, fold, joined
from fitline.engine.tree import T
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.fitting.tally import RESPONSE
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats
from fitline.numerics.families import Family
from fitline.numerics.likelihood import Likelihood, Observed, Over, Sums, added, summed_over
from fitline.numerics.rows import Rows

HELD_CELLS, KEPT_CELLS, _START_ROWS = 2_000_000, 50_000_000, 30_000
_HELD_TOLERANCE, _STREAMED_TOLERANCE = 1e-9, 3e-6


def frequencies_of(batch: FittedBatch, chunk: Chunk) -> Floats | None:
    return None if chunk.counts is None else chunk.counts[batch.selection.positions()] * 1.0


def with_frequencies(batch: FittedBatch, frequencies: Floats | None) -> Floats | None:
    """The rows' weights in the likelihood."""
    weights = batch.prior_weights
    return weights if frequencies is None else frequencies if weights is None else weights * frequencies


def observed(batch: FittedBatch, frequencies: Floats | None = None) -> Observed:
    """Where its columns are too nearly collinear for doubles, over the fit's orthonormal ones."""
    x = batch.fit.basis.well_conditioned(batch.x)
    return Observed(x, batch.response, with_frequencies(batch, frequencies), batch.offset)


@dataclass(frozen=True)
class Held:
    """Every so many rows of the data."""

    pieces: list[tuple[Selection, Floats | None]]

    @classmethod
    def of(cls, batch: FittedBatch, frequencies: Floats | None, stride: int) -> "Held":
        if stride == 1:
            return cls([(batch.selection, frequencies)])
        # Not evenly, which would follow any pattern in the rows.
        index = np.sort(np.random.default_rng(0).integers(batch.n, size=-(-batch.n // stride)))
        return cls([(batch.selection.take(index), None if frequencies is None else frequencies[index])])

    def merge(self, other: "Held") -> "Held":
        return Held(self.pieces + other.pieces)

    def rows(self, fit: Fit) -> tuple[FittedBatch, Floats | None]:
        (first, frequencies), parts = self.pieces[0], [selection for selection, _ in self.pieces]
        if len(parts) > 1:
            columns = {name: joined([part.columns[name] for part in parts]) for name in first.columns}
            weights = None if first.weights is None else np.concatenate([part.weights for part in parts])
            first = Selection(columns, sum(part.n for part in parts), None, weights)
            frequencies = None if frequencies is None else np.concatenate([own for _, own in self.pieces])
        return fit.at(first), frequencies


def stride_of(fit: Fit, source: Source) -> int:
    """1 where all the rows can be held."""
    rows = min(fit.n, source.whole.rows)
    columns = (
        fit.design.width
        if fit.basis.is_ill_conditioned
        else len(fit.design.variables) + len(fit.design.dense_at)
    )
    return 1 if rows * columns <= HELD_CELLS else max(rows // max(_START_ROWS, 200 * fit.rank), 2)


def _over_chunk(fit: Fit, summarise: Callable[[Observed], T], chunk: Chunk) -> T | None:
    batch = fit.in_chunk(chunk)
    return summarise(observed(batch, frequencies_of(batch, chunk))) if batch.n else None


def _streamed(fit: Fit, source: Source, summarise: Callable[[Observed], Sums]) -> Sums:
    work = partial(_over_chunk, fit, partial(summed_over, summarise=summarise))
    return fold(source, list(fit.design.variables), work, added, as_rows=True) or ()


def _over_parts(parts: list[Observed], summarise: Callable[[Observed], Sums]) -> Sums:
    return reduce(added, each_result(partial(summed_over, summarise=summarise), parts, None))


def _passes(fit: Fit, source: Source) -> Over:
    """A frame's rows are in memory already, so the codes of its factors are worth keeping beside them."""
    cells = source.whole.rows * (len(fit.design.terms) + len(fit.design.dense_at))
    if (
        not source.store.is_borrowed
        or source.is_distributed
        or fit.basis.is_ill_conditioned
        or cells > KEPT_CELLS
    ):
        return partial(_streamed, fit, source)
    keep = partial(_over_chunk, fit, lambda rows: [rows])
    return partial(_over_parts, fold(source, list(fit.design.variables), keep, add, as_rows=True) or [])


def likelihood_in(fit: Fit, family: Family, rows: Observed | Source, is_binary: bool = False) -> Likelihood:
    """Its parameters are those of the fit's orthonormal columns."""
    over: Over = partial(summed_over, rows) if isinstance(rows, Observed) else _passes(fit, rows)
    design, root = fit.design, fit.solution.root
    total = fit.gram[0, 0] if design.formula.intercept else fit.n
    # A typical row's move, and that of each level, however rare.
    levels = root[design.indicators[:-1]][design.formula.intercept :]
    gauge = np.vstack([np.eye(fit.rank) / np.sqrt(total), levels])
    gauge *= abs(fit.tally.mean(RESPONSE)) if family.link == "inverse" else 1.0
    tolerance = _HELD_TOLERANCE if isinstance(rows, Observed) else _STREAMED_TOLERANCE
    root = np.eye(fit.rank) if fit.basis.is_ill_conditioned else root
    return Likelihood(family, over, root, gauge, tolerance, is_binary, fit.is_penalised)


def _hold(fit: Fit, chunk: Chunk) -> Held | None:
    batch = fit.in_chunk(chunk)
    return Held.of(batch, frequencies_of(batch, chunk), 1) if batch.n else None


def likelihood_of(fit: Fit, source: Source) -> Likelihood:
    """Of a model that has been fitted, whose maximum is at its effects."""
    assert fit.family is not None
    if stride_of(fit, source) > 1:
        return likelihood_in(fit, fit.family, source)
    held = fold(source, list(fit.design.variables), partial(_hold, fit), Held.merge, as_rows=True)
    assert held is not None
    return likelihood_in(fit, fit.family, observed(*held.rows(fit)))


def constant_only(likelihood: Likelihood) -> Likelihood:
    """The same rows with a constant for their only column."""

    def over(summarise: Callable[[Observed], Sums]) -> Sums:
        return likelihood.over(partial(_on_a_constant, summarise))

    return replace(likelihood, over=over, root=np.eye(1), gauge=np.eye(1), is_penalised=False)


def _on_a_constant(summarise: Callable[[Observed], Sums], rows: Observed) -> Sums:
    return summarise(replace(rows, x=Rows.of_columns(np.ones((1, rows.x.n)))))
