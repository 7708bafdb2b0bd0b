"""Naming what separates a response, so that some coefficient has no finite estimate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fitline.data.source import Source
from fitline.errors import listing
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.fitting.passes import over_batches
from fitline.formula.evaluate import factor_operand, is_logical, width_of
from fitline.formula.nodes import Node, label
from fitline.numerics.arrays import Floats
from fitline.numerics.families import Family
from fitline.results.numbers import number

_MOST_CELLS = 100_000


@dataclass(frozen=True)
class Separation:
    cause: str  # a clause, such as "every row with stage = IV has died = yes"
    terms: tuple[str, ...]


@dataclass(frozen=True)
class _Sides:
    """For each predictor, among the rows that are not at the upper bound, and those not at the lower."""

    counts: dict[tuple[Node, ...], Floats]  # of a factor or of crossed ones, (2, *levels)
    reach: dict[Node, Floats]  # of a number, (2, 2): its greatest value, and minus its least

    def merge(self, other: "_Sides") -> "_Sides":
        counts: Any = {nodes: own + other.counts[nodes] for nodes, own in self.counts.items()}
        return _Sides(counts, {node: np.maximum(own, other.reach[node]) for node, own in self.reach.items()})


def _sides(family: Family, batch: FittedBatch) -> _Sides:
    design, y, counts, reach = batch.design, batch.response, {}, {}
    sides = y < (1 if family.is_binomial else np.inf), y > 0
    for nodes in (tuple(member.node for member in term.members) for term in design.terms):
        shape = [len(design.levels[node].labels) if node in design.levels else 0 for node in nodes]
        if 0 < math.prod(shape) <= _MOST_CELLS:
            codes = np.ravel_multi_index([design.codes(node, batch.values) for node in nodes], shape)
            counts[nodes] = np.array([np.bincount(codes, side, math.prod(shape)) for side in sides], float)
            counts[nodes] = counts[nodes].reshape(2, *shape)
        elif shape == [0] and width_of(node := nodes[0]) == 1:
            [x] = batch.values.numeric_columns(node, precise=False)
            reach[node] = np.array(
                [[(sign * np.asarray(x)[side]).max(initial=-np.inf) for sign in (1, -1)] for side in sides]
            )
    return _Sides(counts, reach)


def _with_levels(node: Node, levels: list[str]) -> str:
    name = label(factor_operand(node))
    if is_logical(factor_operand(node)):
        return f"{'with' if levels == ['TRUE'] else 'without'} {name}"
    others = f" or {len(levels) - 5:,} more levels" if levels[5:] else ""
    return f"with {name} = {' or '.join(levels[:5])}{others}"


def _plain_causes(fit: Fit, sides: _Sides, outcomes: tuple[str, str]) -> Iterator[tuple[str, str]]:
    for node, counts in ((nodes[0], counts) for nodes, counts in sides.counts.items() if len(nodes) == 1):
        for others, outcome in zip(counts[::-1], outcomes, strict=True):
            if pure := [
                level
                for level, n, m in zip(
                    fit.design.levels[node].labels, others, counts.sum(axis=0), strict=True
                )
                if m and not n
            ]:
                yield label(node), f"every row {_with_levels(node, pure)} has {outcome}"
    for node, reach in sides.reach.items():
        for k, sign, where in ((0, 1, "above"), (1, -1, "below")):
            for own, other, outcome in ((0, 1, outcomes[0]), (1, 0, outcomes[1])):
                # The other side must end where this one begins, or be a single value.
                is_split = reach[other, k] <= -reach[own, 1 - k] and reach[other, k] < reach[own, k]
                if is_split and outcome:
                    yield (
                        label(node),
                        f"every row with {label(node)} {where} {number(sign * reach[other, k] + 0.0)} has "
                        f"{outcome}",
                    )


def _pure_cells(fit: Fit, sides: _Sides, outcomes: tuple[str, str]) -> Iterator[tuple[str, str]]:
    for nodes, counts in sides.counts.items():
        for others, outcome in zip(counts[::-1], outcomes, strict=True):
            for cell in np.argwhere((others == 0) & counts.any(axis=0)):
                where = " and ".join(
                    _with_levels(node, [fit.design.levels[node].labels[k]])
                    for node, k in zip(nodes, cell, strict=True)
                )
                yield ":".join(map(label, nodes)), f"every row {where} has {outcome}"


def name_separation(fit: Fit, family: Family, source: Source, direction: Floats) -> Separation:
    """`direction` is over the columns."""
    design, response = fit.design, label(fit.design.formula.response)
    low, high = design.outcome_labels
    outcomes = (f"{response} = {low}", f"{response} = {high}" if family.is_binomial else "")
    if design.formula.trials is not None:
        outcomes = ("no successes", "no failures")
    sides = over_batches(fit, source, partial(_sides, family))
    if causes := [*_plain_causes(fit, sides, outcomes)] or [*_pure_cells(fit, sides, outcomes)]:
        return Separation(
            listing((cause for _, cause in causes), 4),
            tuple(dict.fromkeys(term for term, _ in causes)),
        )
    sizes = np.abs(direction) * fit.basis.norms
    terms = tuple(term.label for term in design.terms if sizes[term.span].max() > 1e-3 * sizes.max())
    return Separation(
        f"a combination of {listing(terms, 5)} predicts {response} without error in some rows", terms
    )
