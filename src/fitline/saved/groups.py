"""The stored effects of groups, with the values that name them."""

from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.grouping import Grouping, ValueIndex
from fitline.fitting.group_effects import GroupEffects
from fitline.formula.design import Design
from fitline.saved.values import Stored, arrays

_TABLES = "counts", "parts", "roots", "directions", "null"


def _write_index(index: ValueIndex) -> Stored:
    values = index.values
    return {
        "values": values.to_list() if isinstance(values, pl.Series) else values,
        "is_exact": index.is_exact,
    }


def _read_index(stored: Stored) -> ValueIndex:
    values = stored["values"]
    return ValueIndex(
        pl.Series(values) if isinstance(values[0], str) else np.array(values, float), stored["is_exact"]
    )


def write_groups(groups: GroupEffects) -> Stored:
    groupings = [
        {
            "names": grouping.names,
            "indexes": [*map(_write_index, grouping.indexes)],
            "combinations": grouping.combinations and _write_index(grouping.combinations),
        }
        for grouping in groups.groupings
    ]
    return {"groupings": groupings, "overlap": groups.overlap} | {
        key: getattr(groups, key) for key in _TABLES
    }


def read_groups(stored: Stored, slopes: tuple[Design, ...]) -> GroupEffects:
    groupings = tuple(
        Grouping(
            tuple(own["names"]),
            tuple(map(_read_index, own["indexes"])),
            own["combinations"] and _read_index(own["combinations"]),
        )
        for own in stored["groupings"]
    )
    tables: dict[str, Any] = {key: arrays(stored[key]) for key in _TABLES}
    return GroupEffects(groupings, slopes=slopes, overlap=stored["overlap"], **tables)
