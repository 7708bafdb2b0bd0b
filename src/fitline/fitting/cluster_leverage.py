"""The pass that finds each cluster's block of the hat matrix, for CR2 and to see what one cluster alone
decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.data.cells.grouping import Grouping
from fitline.data.source import Source
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.fitting.lone_columns import lone_directions
from fitline.fitting.passes import over_batches
from fitline.numerics import cr2
from fitline.numerics.absorb import Absorber
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.group_moments import GroupMoments

# No test has fewer degrees of freedom than (1 - h) / h, where h is the greatest leverage of a cluster.
AMPLE_DF = 200
MOST_CELLS = 12_000_000


@dataclass(frozen=True)
class Examined:
    basis: Floats | None  # (r, columns) of the fit's directions that were examined; None for all
    columns: int
    lone: Floats  # (k, columns) directions that one cluster alone determines
    others: Ints  # the clusters that were not examined
    factors: Sequence[Floats] = ()  # as numerics.cr2 has them
    residuals: Sequence[Floats] = ()
    inflation: float = 1.0  # for absorbed effects whose leverage was left out


@dataclass(frozen=True)
class _Blocks:
    """A long cluster is held as its cross-products, and a short one as its rows."""

    products: Floats
    codes: list[Ints]
    rows: list[Floats]

    def merge(self, other: "_Blocks") -> "_Blocks":
        return _Blocks(self.products + other.products, self.codes + other.codes, self.rows + other.rows)


def _blocks(
    grouping: Grouping, slots: Ints, long: int, root: Floats, extra: Sequence[Floats], batch: FittedBatch
) -> _Blocks:
    """`slots` numbers the `long` clusters and then the short ones, and is -1 for the others."""
    codes = slots[batch.codes_of(grouping)]
    index = slice(None) if codes.min() >= 0 else np.flatnonzero(codes >= 0)
    columns, codes = [*batch.x.take(index).dot(root).T], codes[index]
    if extra and batch.placement is not None:
        columns += [*batch.placement.summed(extra)[index].T]
    rows, is_long = np.array([*columns, batch.residuals[index]]) * np.sqrt(batch.weights[index]), codes < long
    own = rows if is_long.all() else rows[:, is_long]
    products = (
        GroupMoments.of(list(own), None, codes[is_long], long, centred=False).products
        if long
        else np.zeros(0)
    )
    return _Blocks(products, [codes[~is_long]], [rows[:, ~is_long].T])


def examine_clusters(
    fit: Fit,
    source: Source,
    grouping: Grouping,
    loads: Floats,
    basis: Floats | None,
    absorber: Absorber | None,
    nested: Sequence[int],
    wants_all: bool,
) -> Examined:
    """`loads` has each cluster's rows and leverage. Those of most leverage come first, as far as memory
    allows."""
    (sizes, leverage), columns = loads.T, fit.rank if basis is None else basis.shape[1]
    heavy = int((leverage > 1 / (AMPLE_DF + 1)).sum())
    if not heavy or not columns:
        return Examined(basis, columns, np.empty((0, columns)), np.arange(grouping.count))
    extra = absorber.directions_beyond(nested, MOST_CELLS) if absorber else []
    width = columns + (extra[0].shape[1] if extra else 0) + 1
    order = np.argsort(-leverage, kind="stable")
    affordable = max(int((np.cumsum(np.minimum(sizes[order], width) * width) <= MOST_CELLS).sum()), 1)
    chosen, others = np.split(order, [affordable if wants_all else min(affordable, heavy)])
    slots, long = np.full(grouping.count, -1), int((sizes[chosen] >= width).sum())
    slots[chosen[np.argsort(sizes[chosen] < width, kind="stable")]] = np.arange(len(chosen))

    root = fit.solution.root if basis is None else fit.solution.root @ basis
    found = over_batches(fit, source, partial(_blocks, grouping, slots, long, root, extra or []), width=width)
    pairs = [cr2.from_products(np.moveaxis(found.products, -1, 0))] if long else []
    if long < len(chosen):
        pairs += map(
            cr2.from_rows, cr2.stacked_by_cluster(np.concatenate(found.codes), np.concatenate(found.rows))
        )
    factors, lone = zip(*(cr2.set_apart_lone(own) for own, _ in pairs), strict=True)
    if extra is None or affordable < heavy:  # then what one cluster determines may have been missed
        plain = lone_directions(fit, source, grouping)
        lone += (np.pad(plain if basis is None else plain @ basis, ((0, 0), (0, width - 1 - columns))),)
    left_out = absorber.rank - absorber.among(nested).rank if absorber and extra is None else 0
    residuals, inflation = [own for _, own in pairs], 1 + left_out / fit.df_residual
    return Examined(basis, columns, np.concatenate(lone)[:, :columns], others, factors, residuals, inflation)
