"""Columns that are 0 outside one cluster or period, whose chance variation a sandwich therefore cannot
see."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.data.cells.grouping import Grouping
from fitline.data.source import Source
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.fitting.passes import over_batches
from fitline.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class _Reach:
    """For each column, the first and the last group in which it is not 0."""

    first: Ints
    last: Ints

    def merge(self, other: "_Reach") -> "_Reach":
        return _Reach(np.minimum(self.first, other.first), np.maximum(self.last, other.last))


def _reach(grouping: Grouping, batch: FittedBatch) -> _Reach:
    rows, codes = batch.design.rows(batch.selection), batch.codes_of(grouping)
    first, last = np.full(rows.width + 1, grouping.count), np.full(rows.width + 1, -1)
    for at, column in zip(rows.dense_at, rows.dense, strict=True):
        own = codes[column != 0]
        first[at], last[at] = own.min(initial=grouping.count), own.max(initial=-1)
    for dummies in rows.factors:
        at = np.append(dummies.at, -1)[dummies.codes]
        at = at if dummies.values is None else np.where(dummies.values != 0, at, -1)
        np.minimum.at(first, at, codes)
        np.maximum.at(last, at, codes)
    return _Reach(first[:-1], last[:-1])


def lone_directions(fit: Fit, source: Source, grouping: Grouping) -> Floats:
    """(k, r), each of length 1."""
    reach, centre = over_batches(fit, source, partial(_reach, grouping)), fit.design.centre[:-1]
    is_lone, gram = (reach.first == reach.last) & fit.solution.kept, fit.gram[:-1, :-1]
    directions = (gram[is_lone] + np.outer(centre[is_lone], gram[0])) @ fit.solution.root
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))


def orthogonal_to(rows: Floats) -> Floats:
    """A basis (r, m) of the directions at right angles to rows (k, r) of length up to 1."""
    _, sizes, right = np.linalg.svd(rows, full_matrices=len(rows) < rows.shape[1])
    return np.asarray(right[(sizes > 1e-5).sum() :].T)
