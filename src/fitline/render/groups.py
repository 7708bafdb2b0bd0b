"""The results of groups, side by side or in summary."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fitline.correlation.wording import METHODS
from fitline.diagnostics.finding import Checks
from fitline.errors import listing
from fitline.fitting.by_group import GroupFits
from fitline.fitting.fit import Fit
from fitline.render.publication.models import models_table
from fitline.results import numbers
from fitline.results.blocks import Block, Heading, Items, Paragraph, Record, Table, whole
from fitline.results.notes import Hinted

_QUARTILES = ("Lowest", "Q1", "Median", "Q3", "Highest")


def side_by_side(models: Mapping[str, tuple[Fit, Checks]]) -> list[Block]:
    # The headings say which rows each is of.
    fits = [replace(fit, derivation=replace(fit.derivation, where=None)) for fit, _ in models.values()]
    table = replace(models_table(fits, "apa", {}, list(models)), title="")
    verdicts = [_verdict(label, checks) for label, (_, checks) in models.items()]
    differ = "To test whether the groups differ, fit one model with an interaction. The stars do not show it."
    return [*table.blocks(), Paragraph(differ), Heading("Checks"), Items(verdicts)]


def _verdict(label: str, checks: Checks) -> tuple[str, str]:
    if checks.warnings:
        return (
            f"! {label}",
            f"Warnings on {listing(f.title.lower() for f in checks.warnings)}. See that group's own fit.",
        )
    skipped = [finding for finding in checks.findings if finding.status == "skipped"]
    if len(skipped) > 3:
        return f"- {label}", f"Not checked. {skipped[0].message}"
    return f"✓ {label}", " ".join(["No problem seen.", *checks.notes])


def _spread(values: Sequence[Any] | np.ndarray) -> list[str]:
    """How many are known, and their quartiles."""
    known = (found := np.array(values, float))[np.isfinite(found)]
    points = np.quantile(known, np.linspace(0, 1, 5)).tolist() if len(known) else [None] * 5
    return [whole(len(known)), *(numbers.number(value, 3) for value in points)]


def many_fits(fits: GroupFits, level: float) -> list[Block]:
    body = []
    for (term,), rows in fits.coefficients.group_by("term", maintain_order=True):
        sides = (
            int(rows.select(side.sum()).item()) for side in (pl.col("conf_high") < 0, pl.col("conf_low") > 0)
        )
        body.append([str(term), *_spread(rows["estimate"].to_numpy()), *map(whole, sides)])
    fitted = fits.statistics.filter(pl.col("n") > 0)
    for title, key in (("R²", "r_squared"), ("Residual SD", "sigma")):
        body.append([title, *_spread(fitted[key].to_numpy()), "", ""])
    body.append(
        [
            "n",
            whole(fitted.height),
            *(f"{n:,.0f}" for n in np.quantile(fitted["n"], np.linspace(0, 1, 5))),
            "",
            "",
        ]
    )
    legend = Hinted(
        f"The last two columns count the groups whose {numbers.level_name(level)} interval lies wholly "
        "below or "
        f"above 0; chance alone puts {50 * (1 - level):.2g}% in each. Assumptions are not checked here.",
        "Print one group's model for that. Every estimate is in to_polars(), or in -o FILE.csv.",
    )
    return [Table(["", "Groups", *_QUARTILES, "< 0", "> 0"], body), Paragraph(legend)]


def _by(rows: Sequence[Record], *keys: str) -> dict[str, list[Record]]:
    found: dict[str, list[Record]] = {}
    for row in rows:
        found.setdefault(", ".join(str(row[key]) for key in keys), []).append(row)
    return found


def correlations(rows: list[Record], is_few: bool) -> list[Block]:
    def cell(row: Record) -> str:
        if row["estimate"] is None:
            return "undefined"
        p = row.get("p_adjusted", row["p_value"])
        star = "*" if p is not None and p < 0.05 else ""
        return f"{METHODS[row['method']][0]} = {numbers.proportion(row['estimate'], 2)}{star} ({row['n']:,})"

    pairs = _by(rows, "x", "y")
    if not is_few:
        body = [[pair, *_spread([row["estimate"] for row in own])] for pair, own in pairs.items()]
        return [
            Table(["Pair", "Groups", *_QUARTILES], body),
            Paragraph("The spread of each coefficient over the groups."),
        ]
    table = Table(["Pair", *_by(rows, "group")], [[pair, *map(cell, own)] for pair, own in pairs.items()])
    used = listing(METHODS[method][1] for method in _by(rows, "method") if method in METHODS)
    adjusted = "p, adjusted within each group," if "p_adjusted" in rows[0] else "p"
    return [table, Paragraph(f"Method: {used}, with n in brackets. * {adjusted} < .05")]


def many_descriptions(rows: list[Record]) -> list[Block]:
    body = [
        [name, *_spread([row["mean"] for row in own])]
        for name, own in _by(rows, "name").items()
        if any(row["mean"] is not None for row in own) and own[0]["kind"] != "date"
    ]
    return [
        Table(["", "Groups", *_QUARTILES], body),
        Paragraph("The spread of each variable's mean over the groups."),
    ]
