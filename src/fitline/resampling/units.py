"""What is resampled or held out as one: rows, clusters, or periods."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitline.data.cells.grouping import Grouping, ValueIndex, distinct
from fitline.data.cells.levels import factorise, ordering_values
from fitline.data.source import Source
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.sampling import Sample, draw_sample
from fitline.numerics.arrays import Ints

MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class Units:
    kind: Literal["rows", "clusters", "periods"]
    names: tuple[str, ...] = ()  # the columns that give them

    @property
    def words(self) -> str:
        if self.kind == "clusters":
            return f"clusters of {':'.join(self.names)}"
        return f"values of {self.names[0]}" if self.names else "rows"

    def codes(self, rows: Sample) -> Ints:
        """From 0, and for periods in their order."""
        columns, variables = rows.selection.columns, rows.design.variables
        if not self.names:
            return np.arange(rows.n)
        if self.kind == "periods":
            return factorise([ordering_values(columns[self.names[0]], variables[self.names[0]])])[1]
        indexes = [ValueIndex.of(distinct(columns[name]), variables[name]) for name in self.names]
        codes = [index.code(columns[name]) for index, name in zip(indexes, self.names, strict=True)]
        return np.asarray(Grouping.of(self.names, indexes, codes).combined(codes), np.intp)


def periods_of(fit: Fit) -> Units | None:
    spec = fit.spec
    if spec.order is None:
        return Units("periods") if spec.se == "hac" else None
    return Units("periods", (spec.order,))


def clusters_of(fit: Fit) -> list[Units]:
    """Those of the errors, or else of the random effects, or else of the panel."""
    formula, spec = fit.design.formula, fit.spec
    names: list[tuple[str, ...]] = [(name,) for name in spec.clusters] or (
        [tuple(formula.group_columns)] if formula.random else []
    )
    return [Units("clusters", own) for own in names or ([(spec.panel,)] if spec.panel else [])]


def every_row(fit: Fit, source: Source, work: str) -> Sample:
    if fit.n * (len(fit.design.variables) + fit.rank) > MOST_CELLS:
        raise FitlineError(
            f"{work} holds the rows in memory, up to {MOST_CELLS:,} cells, but these are {fit.n:,} rows of "
            f"{len(fit.design.variables) + fit.rank:,} columns. Take a part of them with where=."
        )
    return draw_sample(fit, source, size=fit.n)
