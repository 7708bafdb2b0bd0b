"""Naming what separates a response, so that some coefficient has no finite estimate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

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


@dataclass(frozen=True)
class Separation:
    cause: str  # a clause, such as "every row with stage = IV has died = yes"
    terms: tuple[str, ...]


@dataclass(frozen=True)
class _Sides:
    """For each predictor, among the rows that are not at the upper bound, and those not at the lower."""

    counts: dict[Node, Floats]  # of a factor, (2, levels)
    reach: dict[Node, Floats]  # of a number, (2, 2): its greatest value, and minus its least

    def merge(self, other: "_Sides") -> "_Sides":
        counts: dict[Node, Floats] = {node: own + other.counts[node] for node, own in self.counts.items()}
        return _Sides(counts, {node: np.maximum(own, other.reach[node]) for node, own in self.reach.items()})


def _sides(family: Family, batch: FittedBatch) -> _Sides:
    design, y, counts, reach = batch.design, batch.response, {}, {}
    sides = y < (1 if family.is_binomial else np.inf), y > 0
    for node in (term.members[0].node for term in design.terms if len(term.members) == 1):
        if node in design.levels:
            codes = design.codes(node, batch.values)
            counts[node] = (
                np.array([np.bincount(codes, side, len(design.levels[node].labels)) for side in sides]) * 1.0
            )
        elif width_of(node) == 1:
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


def _plain_causes(fit: Fit, sides: _Sides, outcomes: tuple[str, str]) -> Iterator[tuple[Node, str]]:
    for node, counts in sides.counts.items():
        for others, outcome in zip(counts[::-1], outcomes, strict=True):
            if pure := [
                level
                for level, n, m in zip(
                    fit.design.levels[node].labels, others, counts.sum(axis=0), strict=True
                )
                if m and not n
            ]:
                yield node, f"every row {_with_levels(node, pure)} has {outcome}"
    for node, reach in sides.reach.items():
        for k, sign, where in ((0, 1, "above"), (1, -1, "below")):
            for own, other, outcome in ((0, 1, outcomes[0]), (1, 0, outcomes[1])):
                # The other side must end where this one begins, or be a single value.
                is_split = reach[other, k] <= -reach[own, 1 - k] and reach[other, k] < reach[own, k]
                if is_split and outcome:
                    yield (
                        node,
                        f"every row with {label(node)} {where} {number(sign * reach[other, k] + 0.0)} has "
                        f"{outcome}",
                    )


def name_separation(fit: Fit, family: Family, source: Source, direction: Floats) -> Separation:
    """`direction` is over the columns."""
    design, response = fit.design, label(fit.design.formula.response)
    low, high = design.outcome_labels
    outcomes = (f"{response} = {low}", f"{response} = {high}" if family.is_binomial else "")
    if design.formula.trials is not None:
        outcomes = ("no successes", "no failures")
    causes = list(_plain_causes(fit, over_batches(fit, source, partial(_sides, family)), outcomes))
    if causes:
        return Separation(
            listing((cause for _, cause in causes), 4),
            tuple(dict.fromkeys(label(node) for node, _ in causes)),
        )
    sizes = np.abs(direction) * fit.basis.norms
    terms = tuple(term.label for term in design.terms if sizes[term.span].max() > 1e-3 * sizes.max())
    return Separation(
        f"a combination of {listing(terms, 5)} predicts {response} without error in some rows", terms
    )
