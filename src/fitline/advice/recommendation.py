"""What advise() returns, and its words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fitline.advice.bench import Bench, Trial
from fitline.advice.curves import LEAST_CURVE, curve_share
from fitline.data.source import Source
from fitline.diagnostics.evidence import standardised
from fitline.diagnostics.normality import tests_hold
from fitline.errors import listing
from fitline.fitting.command import fit_command
from fitline.fitting.fit import Fit
from fitline.fitting.imputation.plan import obstacle
from fitline.fitting.options import Spec
from fitline.formula.nodes import columns_of, label
from fitline.results import numbers
from fitline.results.blocks import Block, Items, Paragraph, Record, Verbatim, paragraphs
from fitline.results.notes import Hinted, Note, noted
from fitline.results.result import Result

_MOST_SHOWN, _BOUNDS = 5, ("floor", "ceiling")
_METHODS = {"robust": "a robust fit", "firth": "Firth's penalty"}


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
        f", {key}={row[key]:{'g' if key in _BOUNDS else ''}}"
        for key in ("family", "link", "weights", "se", "method", *_BOUNDS)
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


def _changes(trial: Trial, original: Fit) -> list[str]:
    new, old, spec, was = trial.fit.statistics, original.statistics, trial.spec, original.spec
    changes = []
    if new.get("family") != old.get("family"):
        changes.append(trial.fit.family.title if trial.fit.family else "least squares")
    elif new.get("link") != old.get("link"):
        changes.append(f"the {new['link']} link")
    changes += trial.revision.changes()
    changes += [f"weights of {spec.weights}"] if spec.weights != was.weights else []
    if (spec.se, spec.clusters) != (was.se, was.clusters):
        by = f"standard errors clustered by {listing(spec.clusters)}"
        changes.append(by if spec.clusters else f"{spec.errors_name} standard errors")
    if spec.method != was.method and spec.method in _METHODS:
        changes.append(_METHODS[spec.method])
    bounds = [
        f"a {key} of {value:g}"
        for key in _BOUNDS
        if (value := getattr(spec, key)) != getattr(was, key) and value is not None
    ]
    return changes + ([f"{listing(bounds)} for predictions"] if bounds else [])


def _row(bench: Bench, trial: Trial, chosen: Trial, current: Trial) -> Record:
    spec, family = trial.spec, trial.fit.family
    return {
        "formula": spec.formula,
        "se": spec.se,
        "method": spec.method,
        **({"family": family.name, "link": family.link} if family else {}),
        **({"weights": spec.weights} if spec.weights != current.spec.weights else {}),
        **{key: bound for key in _BOUNDS if (bound := getattr(spec, key)) is not None},
        "changes": _changes(trial, bench.original),
        "warnings": [finding.check for finding in trial.checks.warnings],
        "mean_error": math.nan if trial.revision.is_differenced else bench.held_out(trial).error,
        "recommended": trial is chosen,
        "current": trial is current,
    }


def _standing(fit: Fit) -> dict[str, int]:
    """For each column that has one coefficient of its own: the sign of its effect if that is clear, else
    0."""
    design, found = fit.design, {}
    columns = [tuple(fit.derivation.behind(columns_of(*term.nodes))[0]) for term in design.terms]
    for term, own in zip(design.terms, columns, strict=True):
        if term.width == len(own) == sum(own[0] in other for other in columns) == 1:
            row = fit.coefficients[term.start]
            found[own[0]] = int(np.sign(row["estimate"])) if row["p_value"] < 1 - fit.level else 0
    return found


def _consequences(bench: Bench, chosen: Trial, current: Trial) -> list[str]:
    """What the advice changes in the conclusions, and gains in prediction."""
    said = []
    if bench.sample.complete:
        before, after = _standing(current.fit), _standing(chosen.fit)
        shared = [name for name in before if name in after]
        lost = listing((name for name in shared if before[name] and not after[name]), 4)
        won = listing((name for name in shared if after[name] and not before[name]), 4)
        said += [f"It leaves {lost} no longer significant."] if lost else []
        said += [f"It makes {won} significant."] if won else []
        is_flipped = any(
            form.falls for form in (chosen.revision.response, *chosen.revision.predictors.values())
        )
        said += (
            ["A reciprocal falls as its column rises, so its signs read the other way."] if is_flipped else []
        )
        turned = "" if is_flipped else listing((name for name in shared if before[name] * after[name] < 0), 4)
        said += [f"The effect of {turned} then changes its sign."] if turned else []
    if chosen.revision.is_differenced or (chosen.fit.family and chosen.fit.family.is_binomial):
        return said
    old, new = bench.held_out(current), bench.held_out(chosen)
    if not 0.95 * old.error <= new.error <= 1.1 * old.error:
        way = "falls" if new.error < old.error else "rises"
        errors = f"from {numbers.number(old.error, 3)} to {numbers.number(new.error, 3)}"
        said.append(
            f"On rows held out, the mean error in {label(bench.original.design.transform.base)} {way} "
            f"{errors}."
        )
    return said


def _promise(bench: Bench, chosen: Trial, current: Trial, aside: str) -> str:
    spec, was, first = chosen.spec, current.spec, []
    needs_order = spec.se == "hac" or chosen.revision.is_differenced
    if needs_order and was.se != "hac" and spec.order is None:
        first.append("This takes the rows to be in time order.")
    if spec.method == "robust" and was.method != "robust":
        first.append("Check the rows that a robust fit down-weights for errors.")
    elif 0 < len(rows := [row for finding in current.checks.warnings for row in finding.rows]) <= 3:
        first.append(f"Still check {'rows' if rows[1:] else 'row'} {listing(rows)}, which stood out before.")
    if bench.kind and bench.kind.needs_family and not chosen.fit.family:
        first.append("A generalised model was tried, and predicted rows held out clearly worse.")
    blamed = [
        name
        for finding in current.checks.warnings
        if finding.check == "independence"
        for name in finding.blames
    ]
    if (
        len(spec.clusters) == 1
        and blamed[:1]
        and blamed[0] in bench.sample.unused
        and not {blamed[0]} & {*spec.clusters}
    ):
        first.append(f"Clusters of {spec.clusters[0]} also allow for {blamed[0]}.")
    if chosen.checks.ok and chosen.checks.leads.hint and chosen.spec.formula != was.formula:
        first.append(chosen.checks.leads.hint)
    if chosen.fit.n < bench.sample.n and spec.clusters != was.clusters:
        first.append(f"Rows that have no {listing(spec.clusters)} are left out.")
    left = listing(finding.title.lower() for finding in chosen.checks.warnings)
    outcome = f"helps, but these checks then warn: {left}." if left else "clears every warning."
    if not chosen.fit.family and 0 < curve_share(chosen) < LEAST_CURVE:
        outcome += (
            f" The curve that is left is under {numbers.percent(LEAST_CURVE)} of the response's variance."
        )
    using = f"Using {listing(_changes(chosen, bench.original), 6)} {outcome}"
    return " ".join(filter(None, [using, *_consequences(bench, chosen, current), *first, aside]))


def _origin(chosen: Trial, current: Trial) -> str:
    problems = listing(f.problem for f in current.checks.warnings)
    changes = listing(_changes(chosen, current.fit), 10)
    return (
        f"A first model showed {problems}, so we used {changes}. "
        "That choice was made from the data, and the p-values do not allow for it."
    )


def _no_remedy(current: Trial) -> str:
    fit, flaws = current.fit, current.flaws
    if not flaws:
        collinear = "No transformation mends collinearity: drop or combine the overlapping predictors."
        if current.checks.standing == "unchecked":
            return "Nothing could be checked, so there is no advice to give."
        if current.checks.standing == "remarked":
            return "No check calls for a change, but weigh the remark."
        return "Nothing needs mending." if current.checks.ok else collinear
    if "independence" in flaws and fit.has_lagged_response:
        return "No transformation or standard errors mend this. Add further lags."
    if "independence" in flaws and current.checks.leads.has_trends:
        return "No transformation or standard errors mend this. Add a trend, or model changes with diff()."
    if rows := [row for finding in current.checks.warnings for row in finding.rows]:
        return Hinted(
            f"Find out why {'those rows differ' if rows[1:] else 'that row differs'}, "
            "and mend any wrong entry. "
            "Report the fit both with and without them.",
            "" if fit.groups or fit.family else 'method="robust" follows the other rows.',
        )
    if flaws == ["normality"] and not tests_hold(
        fit.n, float(np.mean(standardised(current.sample.residuals) ** 3))
    ):
        return Hinted(
            "No other form does clearly better, so keep the model. "
            "But check any conclusion that is a close call by resampling.",
            "That is bootstrap(), or fitline bootstrap.",
        )
    if flaws == ["normality"]:
        return (
            "Keep the model. With so many rows its estimates and tests hardly depend on normal errors, "
            "and no other form does clearly better. Only its prediction intervals are rough."
        )
    if flaws == ["independence"] and not any(f.blames for f in current.checks.warnings):
        return Hinted(
            "Find out what the order of the rows means.",
            "If it is time, pass order=; if it follows groups, "
            "add a column for them and pass cluster=. If the file was only sorted, keep the model.",
        )
    left = listing(check.replace("_", " ") for check in flaws)
    return f"None of the remedies tried mends the warning on {left} at a fair price. Report it with the fit."


def recommend(
    bench: Bench, current: Trial, ranked: Sequence[Trial], source: Source, aside: str, asked: Spec
) -> Recommendation:
    """The first of `ranked` is the choice."""
    fit = current.fit
    # Bounds alone are no remedy, unless it was the limits that were wrong.
    unbounded = replace(
        ranked[0], fit=replace(ranked[0].fit, spec=replace(ranked[0].spec, floor=None, ceiling=None))
    )
    helps = _changes(unbounded, fit) or (
        "response" in current.flaws and set(ranked[0].flaws) <= {"normality"}
    )
    chosen = ranked[0] if helps else current
    if not fit.family and fit.df_model and fit.statistics["f_p_value"] > 0.05 and _shows_nothing(chosen):
        p = numbers.p_phrase(fit.statistics["f_p_value"])
        message = f"There is no linear relation beyond chance (overall {p}), and no remedy reveals one."
        return Recommendation(message, None, [_row(bench, current, current, current)], [], None)
    shown: dict[str, Trial] = {}
    for trial in (chosen, *ranked[1:_MOST_SHOWN]):
        shown.setdefault(str(_changes(trial, fit)), trial)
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
        return Recommendation(_no_remedy(current), None, rows, said, None)
    spec = replace(
        chosen.spec, **{key: getattr(asked, key) for key in ("missing", "imputations", "auxiliary", "seed")}
    )
    if asked.missing == "impute" and obstacle(spec, chosen.fit.design.formula):
        spec = spec.without_imputation()
        aside = f"{aside} That model cannot be imputed, so it has only the complete rows.".strip()
    return Recommendation(
        _promise(bench, chosen, current, aside),
        fit_command(spec, source),
        rows,
        said,
        spec,
        _origin(chosen, current),
    )


def _shows_nothing(trial: Trial) -> bool:
    """Where it only reshapes, or changes nothing; a remedy for the errors or the response stands
    regardless."""
    is_plain = trial.spec.se == "classical" and trial.spec.method == "ols" and not trial.fit.family
    has_wild_rows = any(finding.rows for finding in trial.checks.warnings)
    return (
        is_plain
        and not has_wild_rows
        and not {"independence", "linearity"} & set(trial.flaws)
        and trial.spec.floor is None
        and trial.fit.statistics["f_p_value"] > 0.05
    )
