"""Frames of predictions and influence measures as results that print and save."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import polars as pl

from fitline.errors import FitlineError
from fitline.formula.nodes import label
from fitline.model import Model
from fitline.results import numbers
from fitline.results.blocks import Record, field, tabulate
from fitline.results.result import Listing

MOST_AT_ROWS = 100_000


def grid(values: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Every combination of the values given with --at."""
    if math.prod(map(len, values.values())) > MOST_AT_ROWS:
        raise FitlineError(f"--at makes more than the limit of {MOST_AT_ROWS:,} combinations. Use --new.")
    return dict(zip(values, map(list, zip(*product(*values.values()), strict=True)), strict=True))


def prediction_listing(
    model: Model, frame: pl.DataFrame, at: Mapping[str, list[str]], interval: str, level: float, scale: str
) -> Listing:
    shown: dict[str, Sequence[str | int]]
    shown = {f"{name}_" if name in frame.columns else name: values for name, values in at.items()} or {
        "row": list(range(1, frame.height + 1))
    }
    rows = [
        {name: _typed(values[k]) for name, values in shown.items()} | row
        for k, row in enumerate(frame.iter_rows(named=True))
    ]

    def value(key: str, row: Record) -> str:
        return numbers.beside_error(
            row[key], None if row["lower"] is None else (row["upper"] - row["lower"]) / 4
        )

    columns = {name: field(name, lambda v: v if isinstance(v, str) else numbers.exact(v)) for name in shown}
    columns["Median" if "mean" in frame.columns else "Fit"] = lambda row: value("fit", row)
    columns[f"{numbers.level_name(level)} {interval} interval"] = lambda row: numbers.interval(
        row["lower"], row["upper"]
    )
    columns |= {"Mean": lambda row: value("mean", row)} if "mean" in frame.columns else {}
    columns[""] = lambda row: "extrapolated" if row["extrapolated"] else ""
    design = model.fit.design
    notes = (
        [f"On the scale of {label(design.formula.response)}."]
        if scale == "model"
        else [note for note in model.notes if "redictions" in note]
    )
    if frame["extrapolated"].any():
        notes.append("An extrapolated row lies outside the data, in one predictor or in their combination.")
    if frame["fit"].has_nulls():
        notes.append(
            "A blank row has a missing value, cannot be estimated from this fit, "
            "or falls outside the transformation's range."
        )
    return Listing(rows, notes, tabulate(rows, columns, len(shown)))


def _typed(value: str | int) -> str | float:
    try:
        return value if isinstance(value, int) or not math.isfinite(float(value)) else float(value)
    except ValueError:
        return value


def influence_listing(frame: pl.DataFrame) -> Listing:
    titles = ("Fitted", "Residual", "Leverage", "Std. res.", "Student", "Cook's D", "DFFITS")
    columns = {
        title: field(key, lambda v: numbers.number(v, 3))
        for title, key in zip(titles, frame.columns[1:], strict=True)
    }
    rows = frame.to_dicts()
    return Listing(rows, [], tabulate(rows, {"Row": field("row", str), **columns}))
