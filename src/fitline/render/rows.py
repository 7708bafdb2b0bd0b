"""Frames of predictions and influence measures as results that print and save."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import polars as pl

from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.notes import scale_notes
from fitline.formula.nodes import label
from fitline.inference.prediction import Request
from fitline.results import numbers
from fitline.results.blocks import Block, Record, field, paragraphs, tabulate
from fitline.results.notes import Note, noted
from fitline.results.result import Listing, Result
from fitline.results.text import to_text

MOST_AT_ROWS, PAGE_ROWS = 100_000, 5000


def grid(values: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Every combination of the values."""
    if math.prod(map(len, values.values())) > MOST_AT_ROWS:
        raise FitlineError(f"--at makes more than the limit of {MOST_AT_ROWS:,} combinations. Use --new.")
    return dict(zip(values, map(list, zip(*product(*values.values()), strict=True)), strict=True))


@dataclass(frozen=True, repr=False, eq=False)
class RowListing(Result):
    """A row for each row of the data. It prints a page at a time, so that memory does not grow with them."""

    frames: Callable[[], Iterable[pl.DataFrame]]
    listing: Callable[[pl.DataFrame, int], Listing]  # of some rows, given how many came before
    last_notes: Callable[[], Sequence[Note]] = tuple  # known once every row has been seen

    def _pages(self) -> Iterator[Listing]:
        before = 0
        for frame in self.frames():
            for page in frame.iter_slices(PAGE_ROWS) if frame.height or before else [frame]:
                yield self.listing(page, before)
                before += page.height

    @cached_property
    def _whole(self) -> Listing:
        whole = self.listing(pl.concat(self.frames()), 0)
        return replace(whole, notes=[*whole.notes, *self.last_notes()])

    def to_dict(self) -> Record:
        return self._whole.to_dict()

    def blocks(self) -> Sequence[Block]:
        return self._whole.blocks()

    def text_pages(self) -> Iterator[str]:
        notes: dict[str, None] = {}
        for page in self._pages():
            notes |= dict.fromkeys(page.notes)
            yield to_text([page.table])
        if notes := notes | dict.fromkeys(self.last_notes()):
            yield "\n" + to_text(paragraphs(list(notes)))

    def json_pages(self) -> Iterator[str]:
        notes: dict[str, None] = {}
        held = '{\n  "rows": ['  # until it is known whether a comma must follow
        for k, page in enumerate(page for page in self._pages() if page.rows):
            notes |= dict.fromkeys(page.notes)
            yield held + ("," if k else "")
            held = ",\n".join(f"    {json.dumps(row, allow_nan=False)}" for row in page.records())
        yield f'{held}\n  ],\n  "notes": {json.dumps([*notes, *self.last_notes()])}\n}}'


def prediction_listing(
    fit: Fit, at: Mapping[str, list[str]], request: Request, frame: pl.DataFrame, before: int
) -> Listing:
    shown: dict[str, Sequence[str | int]]
    shown = {f"{name}_" if name in frame.columns else name: values for name, values in at.items()}
    shown = shown or {"row": range(1, before + frame.height + 1)}
    rows = [
        {name: _typed(values[k]) for name, values in shown.items()} | row
        for k, row in enumerate(frame.iter_rows(named=True), before)
    ]

    def value(key: str, row: Record) -> str:
        return numbers.beside_error(
            row[key], None if row["lower"] is None else (row["upper"] - row["lower"]) / 4
        )

    columns = {name: field(name, lambda v: v if isinstance(v, str) else numbers.exact(v)) for name in shown}
    columns["Median" if "mean" in frame.columns else "Fit"] = lambda row: value("fit", row)
    family = fit.family
    is_for_mean = family and (family.is_binomial or request.scale == "model")
    title = (
        f"{numbers.level_name(request.level)} {'confidence' if is_for_mean else request.interval} interval"
    )
    columns[title] = lambda row: numbers.interval(row["lower"], row["upper"])
    columns |= {"Mean": lambda row: value("mean", row)} if "mean" in frame.columns else {}
    columns[""] = lambda row: ", ".join(
        key.replace("_", " ") for key in ("extrapolated", "new_group") if row.get(key)
    )
    if family:
        subject = fit.design.chance_of if family.is_binomial else "the mean"
        notes = [
            f"The fit is {subject}{f', on the {family.link} scale' if request.scale == 'model' else ''}."
        ]
    elif request.scale == "model":
        notes = [f"On the scale of {label(fit.design.formula.response)}."]
    else:
        notes = list(scale_notes(fit))
    if frame["extrapolated"].any():
        notes.append("An extrapolated row lies outside the data, in one predictor or in their combination.")
    if frame["fit"].has_nulls():
        notes.append(
            "A blank row has a missing value, cannot be estimated from this fit, "
            "or falls outside the transformation's range."
        )
    return Listing(rows, noted("general", notes), tabulate(rows, columns, len(shown)))


def _typed(value: str | int) -> str | float:
    try:
        return value if isinstance(value, int) or not math.isfinite(float(value)) else float(value)
    except ValueError:
        return value


def influence_listing(frame: pl.DataFrame, before: int) -> Listing:
    titles = ("Fitted", "Residual", "Leverage", "Std. res.", "Student", "Cook's D", "DFFITS")
    columns = {
        title: field(key, lambda v: numbers.number(v, 3))
        for title, key in zip(titles, frame.columns[1:], strict=True)
    }
    rows = frame.to_dicts()
    return Listing(rows, [], tabulate(rows, {"Row": field("row", str), **columns}))


def data_listing(frame: pl.DataFrame, before: int) -> Listing:
    rows = frame.with_columns(pl.selectors.temporal().cast(pl.String)).to_dicts()
    columns = {
        name: field(name, lambda v: f"{v:.7g}" if isinstance(v, float) else str(v)) for name in frame.columns
    }
    return Listing(rows, [], tabulate(rows, columns, 0))
