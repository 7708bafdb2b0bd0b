"""The passes that find the groups of rows: first each column's values, then how they combine."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from fitline.data.cells.grouping import Grouping, ValueIndex, distinct
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.data.store import Column
from fitline.engine.fold import fold, joined
from fitline.fitting.learning import no_rows_error
from fitline.formula.design import Design
from fitline.numerics.cells import Cells


def _values(design: Design, names: Sequence[str], chunk: Chunk) -> list[Column] | None:
    used = design.rule.select(chunk)
    return [distinct(used.columns[name]) for name in names] if used.n else None


def _union(left: list[Column], right: list[Column]) -> list[Column]:
    return [distinct(joined([a, b])) for a, b in zip(left, right, strict=True)]


def value_indexes(design: Design, source: Source, names: Sequence[str]) -> dict[str, ValueIndex]:
    """Of the rows that the design uses."""
    found = fold(source, list(design.variables), partial(_values, design, names), _union, as_rows=True)
    if found is None:
        raise no_rows_error(source, design)
    return {
        name: ValueIndex.of(values, design.variables[name]) for name, values in zip(names, found, strict=True)
    }


def _cells(design: Design, indexes: Mapping[str, ValueIndex], chunk: Chunk) -> Cells | None:
    used = design.rule.select(chunk)
    codes = [index.code(used.columns[name]) for name, index in indexes.items()]
    return (
        Cells.of([len(index.values) for index in indexes.values()], codes, used.weights) if used.n else None
    )


def cross_tabulate(
    design: Design, source: Source, factors: Sequence[Sequence[str]]
) -> tuple[list[Grouping], Cells]:
    """Each factor is the combination of some columns."""
    indexes = value_indexes(design, source, list(dict.fromkeys(name for names in factors for name in names)))
    cells = fold(source, list(design.variables), partial(_cells, design, indexes), Cells.merge)
    assert cells is not None
    by_name, groupings, codes = dict(zip(indexes, cells.codes, strict=True)), [], []
    for names in factors:
        own = [by_name[name] for name in names]
        groupings.append(Grouping.of(names, [indexes[name] for name in names], own))
        codes.append(np.asarray(groupings[-1].combined(own)))
    return groupings, Cells(
        tuple(grouping.count for grouping in groupings), codes, cells.counts, cells.weights
    )
