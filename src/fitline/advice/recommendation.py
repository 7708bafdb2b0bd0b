"""What advise() returns, and its words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fitline.diagnostics.finding import Checks
from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.fitting.options import Spec
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import label
from fitline.inference.prediction import Request, predict_rows
from fitline.results import numbers
from fitline.results.blocks import Block, Items, Paragraph, Record, Verbatim, paragraphs
from fitline.results.notes import Note, noted
from fitline.results.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class Recommendation(Result):
    """`rows` are the candidates, best first."""

    message: str
    command: str | None
    rows: list[Record]
    notes: list[Note]
    spec: Spec | None = field(repr=False)  # None where the model should stay as it is

    def brief(self) -> list[Block]:
        return [Paragraph(self.message), *([Verbatim([self.command])] if self.command else [])]

    def candidates(self) -> list[Block]:
        pairs = [
            (f"{k}{'*' if row['recommended'] else ''}", _summary(row)) for k, row in enumerate(self.rows, 1)
        ]
        return [*([Items(pairs)] if len(pairs) > 1 else []), *paragraphs(self.notes)]

    def blocks(self) -> Sequence[Block]:
        return [*self.candidates(), *self.brief()]


def _summary(row: Record) -> str:
    options = "".join(
        f", {key}={row[key]}"
        for key in ("family", "link", "se", "method")
        if row.get(key) not in (None, "classical", "ols", "reml", "ml", "logit", "log")
    )
    verdict = (
        f"Warns of {listing(check.replace('_', ' ') for check in row['warnings'])}"
        if row["warnings"]
        else "Passes"
    )
    return (
        f"{row['formula']}{options}{' (current)' if row['current'] else ''}. {verdict}; "
        f"mean error {numbers.number(row['mean_error'], 3)}."
    )


def candidate_row(
    fit: Fit, checks: Checks, changes: list[str], sample: Sample, recommended: bool, current: bool
) -> Record:
    rows = sample.without_extremes()
    weights = np.ones(rows.n) if rows.prior_weights is None else rows.prior_weights
    predicted = predict_rows(fit, rows.selection, weights, Request("confidence"), strict=False)["fit"]
    errors = np.abs(rows.response - predicted)
    known = ~np.isnan(errors)
    return {
        "formula": fit.spec.formula,
        "se": fit.spec.se,
        "method": fit.spec.method,
        **({"family": fit.family.name, "link": fit.family.link} if fit.family else {}),
        "changes": changes,
        "warnings": [finding.check for finding in checks.warnings],
        "mean_error": float(np.average(errors[known], weights=weights[known])) if known.any() else math.nan,
        "recommended": recommended,
        "current": current,
    }


def promise(fit: Fit, checks: Checks, changes: list[str], original: Fit) -> str:
    spec, changes = fit.spec, list(changes)
    first, left = "", listing(finding.title.lower() for finding in checks.warnings)
    if (spec.se, spec.clusters) != (original.spec.se, original.spec.clusters):
        changes.append(f"{spec.errors_name} standard errors")
        if spec.se == "hac" and spec.order is None:
            first = "If the rows are grouped, and not in time order, add the group or --cluster instead. "
    if spec.method == "robust" and original.spec.method != "robust":
        changes.append("a robust fit")
        first = "Check the rows that a robust fit down-weights for errors. "
    return f"{first}Using {listing(changes, 5)} " + (
        f"helps, but a warning on {left} remains:" if left else "clears every warning:"
    )


def listed_notes(fit: Fit, sample: Sample, count: int) -> list[Note]:
    units = label(fit.design.transform.base)
    legend = f"Mean error is the mean absolute error in units of {units}; * marks the choice."
    notes = [legend] if count > 1 else []
    if not sample.complete and count > 1:
        notes.append(f"Candidates were compared on a seeded sample of {sample.n:,} rows.")
    return noted("method", notes)
