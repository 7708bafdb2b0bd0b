"""What advise() returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fitline.advice.bench import Bench, Trial
from fitline.advice.words import BOUNDS, changes_of, no_remedy, origin, promise
from fitline.data.source import Source
from fitline.errors import listing
from fitline.fitting.command import fit_command
from fitline.fitting.imputation.plan import obstacle
from fitline.fitting.options import Spec
from fitline.formula.nodes import label
from fitline.results import numbers
from fitline.results.blocks import Block, Items, Paragraph, Record, Verbatim, paragraphs
from fitline.results.notes import Note, noted
from fitline.results.result import Result

_MOST_SHOWN = 5


@dataclass(frozen=True, repr=False, eq=False)
class Recommendation(Result):
    """`rows` are the candidates, best first."""

    message: str
    command: str | None
    rows: list[Record]
    notes: list[Note]
    spec: Spec | None = field(repr=False)  # None where the model should stay as it is
    origin: str | None = field(repr=False, default=None)  # of that model, for a methods section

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
        f", {key}={row[key]:{'g' if key in BOUNDS else ''}}"
        for key in ("family", "link", "weights", "se", "method", *BOUNDS)
        if row.get(key) not in (None, "classical", "ols", "reml", "ml", "logit", "log")
    )
    verdict = (
        f"Warns of {listing(check.replace('_', ' ') for check in row['warnings'])}"
        if row["warnings"]
        else "Passes"
    )
    return f"{row['formula']}{options}{' (current)' if row['current'] else ''}. {verdict}" + (
        "." if math.isnan(row["mean_error"]) else f"; mean error {numbers.number(row['mean_error'], 3)}."
    )


def _row(bench: Bench, trial: Trial, chosen: Trial, current: Trial) -> Record:
    spec, family = trial.spec, trial.fit.family
    return {
        "formula": spec.formula,
        "se": spec.se,
        "method": spec.method,
        **({"family": family.name, "link": family.link} if family else {}),
        **({"weights": spec.weights} if spec.weights != current.spec.weights else {}),
        **{key: bound for key in BOUNDS if (bound := getattr(spec, key)) is not None},
        "changes": changes_of(trial, bench.original),
        "warnings": [finding.check for finding in trial.checks.warnings],
        "mean_error": math.nan if trial.revision.is_differenced else bench.held_out(trial).error,
        "recommended": trial is chosen,
        "current": trial is current,
    }


def recommend(
    bench: Bench, current: Trial, ranked: Sequence[Trial], source: Source, aside: str, asked: Spec
) -> Recommendation:
    """The first of `ranked` is the choice."""
    fit = current.fit
    # Bounds alone are no remedy, unless it was the limits that were wrong.
    unbounded = replace(
        ranked[0], fit=replace(ranked[0].fit, spec=replace(ranked[0].spec, floor=None, ceiling=None))
    )
    helps = changes_of(unbounded, fit) or (
        "response" in current.flaws and set(ranked[0].flaws) <= {"normality"}
    )
    chosen = ranked[0] if helps else current
    if not fit.family and fit.df_model and fit.statistics["f_p_value"] > 0.05 and _shows_nothing(chosen):
        p = numbers.p_phrase(fit.statistics["f_p_value"])
        message = f"There is no linear relation beyond chance (overall {p}), and no remedy reveals one."
        return Recommendation(message, None, [_row(bench, current, current, current)], [], None)
    shown: dict[str, Trial] = {}
    for trial in (chosen, *ranked[1:_MOST_SHOWN]):
        shown.setdefault(str(changes_of(trial, fit)), trial)
    shown["[]"] = current
    rows, notes = [_row(bench, trial, chosen, current) for trial in shown.values()], []
    if len(rows) > 1:
        units = label(fit.design.transform.base)
        notes.append(f"Mean error is on rows held out, in units of {units}; * marks the choice.")
        notes += (
            []
            if bench.sample.complete
            else [f"Candidates were compared on a seeded sample of {bench.sample.n:,} rows."]
        )
    is_same_fit = (chosen.spec.formula, chosen.spec.method) == (fit.spec.formula, fit.spec.method)
    remarks = current.checks.notes if is_same_fit else []  # which need not hold for other estimates
    said = [*noted("method", notes), *(note for note in remarks if note.kind != "rows")]
    if chosen is current:
        return Recommendation(no_remedy(current), None, rows, said, None)
    spec = replace(
        chosen.spec, **{key: getattr(asked, key) for key in ("missing", "imputations", "auxiliary", "seed")}
    )
    if asked.missing == "impute" and obstacle(spec, chosen.fit.design.formula):
        spec = spec.without_imputation()
        aside = f"{aside} That model cannot be imputed, so it has only the complete rows.".strip()
    return Recommendation(
        promise(bench, chosen, current, aside),
        fit_command(spec, source),
        rows,
        said,
        spec,
        origin(chosen, current),
    )


def _shows_nothing(trial: Trial) -> bool:
    """Where it only reshapes, or changes nothing; a remedy for the errors or the response stands
    regardless."""
    is_plain = trial.spec.se == "classical" and trial.spec.method == "ols" and not trial.fit.family
    has_wild_rows = any(finding.rows for finding in trial.checks.warnings)
    return (
        is_plain
        and not has_wild_rows
        and not {"independence", "linearity", "coding"} & set(trial.flaws)
        and trial.spec.floor is None
        and trial.fit.statistics["f_p_value"] > 0.05
    )
