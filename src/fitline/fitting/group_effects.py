"""What groups add to a fit, whether their effects are absorbed or random.

Each column of [X y] has a part that the groups account for. A row less those parts is fitted as any other is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from fitline.data.cells.grouping import Grouping
from fitline.errors import FitlineError, RowError, quoted
from fitline.formula.compare import as_text
from fitline.formula.design import Design
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.numerics.rows import Rows

MOST_COLUMNS, MOST_TABLE_CELLS = 1000, 200_000_000


def check_size(design: Design, groupings: Sequence[Grouping], terms: int = 1) -> None:
    levels = sum(grouping.count for grouping in groupings)
    if design.width > MOST_COLUMNS or levels * terms * design.width > MOST_TABLE_CELLS:
        raise FitlineError(
            f"Beside groups, a model is limited to {MOST_COLUMNS:,} columns, and to {MOST_TABLE_CELLS:,} "
            f"columns times groups. This one has {design.width:,} and {levels:,}. "
            "Absorb its largest factor too."
        )


def with_last(table: Floats, last: Floats | float = 0.0) -> Floats:
    return np.concatenate([table, np.broadcast_to(last, (1, *table.shape[1:]))])


def varying_columns(slopes: Sequence[Design], selection: Selection, strict: bool = True) -> Floats:
    """Z', (q, n): what a group's effects multiply."""
    blocks = [design.rows(selection, strict=strict).expanded().T for design in slopes]
    return np.vstack(blocks) if blocks else np.ones((1, selection.n))


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """Each tuple has an array for each grouping, with a row for each group and a last one for the average
    group, or a new one. A row of data takes the sum of its groups' rows."""

    groupings: tuple[Grouping, ...]
    counts: tuple[Floats, ...]  # of rows; without the last row
    parts: tuple[Floats, ...]  # (groups + 1, q, columns of [X y])
    slopes: tuple[Design, ...] = ()  # the q columns that have random effects; absorbed ones have a constant
    # A row's leverage gains |z root|² from each root, and the squared sum of its directions, less `overlap`.
    roots: tuple[Floats | None, ...] = ()  # (groups + 1, q, q)
    directions: tuple[Floats, ...] = ()
    overlap: float = 0.0
    null: tuple[Floats, ...] = ()  # where the groups are not all linked: it sums to 0 for those that are

    @property
    def are_random(self) -> bool:
        return bool(self.slopes)

    @property
    def main(self) -> int:
        """The grouping with the most groups."""
        return int(np.argmax([grouping.count for grouping in self.groupings]))

    @property
    def has_exact_leverage(self) -> bool:
        return sum(root is not None for root in self.roots) == 1

    def place(self, selection: Selection, strict: bool) -> "Placement":
        """Rows without the groups' columns are in the average group."""
        codes = []
        for grouping in self.groupings:
            is_named = all(name in selection.columns for name in grouping.names)
            codes.append(grouping.code(selection.columns) if is_named else np.full(selection.n, -1))
            if strict and is_named and not self.are_random and selection.n and codes[-1].min() < 0:
                at = int(codes[-1].argmin())
                level = ":".join(as_text(selection.columns[name][at]) for name in grouping.names)
                raise RowError(
                    f"The fit has no effect for level {quoted(level)} of {quoted(grouping.label)}, "
                    "which is at ",
                    selection.row_of(at),
                    ". Absorbed effects predict only groups that had two rows or more; "
                    "random effects predict new ones.",
                )
        has_slopes = any(design.terms for design in self.slopes)
        return Placement(self, codes, varying_columns(self.slopes, selection, strict) if has_slopes else None)


@dataclass(frozen=True)
class Placement:
    """Some rows among the groups."""

    effects: GroupEffects
    codes: Sequence[Ints]  # -1 for the average group
    z: Floats | None  # (q, n); None for a constant

    def summed(self, tables: Sequence[Floats]) -> Floats:
        return reduce(
            iadd, (table.take(codes, axis=0) for table, codes in zip(tables, self.codes, strict=True))
        )

    def _along_z(self, picked: Floats) -> Floats:
        return picked[:, 0] if self.z is None else np.einsum("qn,nqk->nk", self.z, picked)

    @cached_property
    def parts(self) -> Floats:
        """(n, columns of [X y])"""
        return self._along_z(self.summed(self.effects.parts))

    def within(self, rows: Rows) -> Rows:
        """X or [X y], less the groups' parts."""
        return Rows.of_columns(
            ((rows.expanded() if rows.factors else rows.by_row) - self.parts[:, : rows.width]).T
        )

    @cached_property
    def directions(self) -> Floats:
        return (
            self.summed(self.effects.directions)
            if self.effects.directions
            else np.zeros((len(self.codes[0]), 0))
        )

    def own_directions(self, k: int) -> Floats:
        """(n, q), in the coordinates of each row's own group of the kth grouping."""
        root = self.effects.roots[k]
        return (
            np.zeros((len(self.codes[k]), 0))
            if root is None
            else self._along_z(root.take(self.codes[k], axis=0))
        )

    @cached_property
    def unit_leverage(self) -> Floats:
        parts = [self.directions, *map(self.own_directions, range(len(self.codes)))]
        return np.asarray(sum(np.einsum("nk,nk->n", part, part) for part in parts) - self.effects.overlap)

    @property
    def is_new(self) -> Mask:
        return np.asarray(np.minimum.reduce(self.codes) < 0)

    @property
    def is_linked(self) -> Mask:
        if not self.effects.null:
            return np.ones(len(self.codes[0]), bool)
        return np.asarray((np.abs(self.summed(self.effects.null)[:, 0]) < 1e-6) | self.is_new)
