"""The model: its verdict, each warning beside its picture, the advice, and its table."""

from contextlib import suppress
from dataclasses import dataclass, replace

from fitline.app.analysis import Entries, Plan, without
from fitline.app.calls import Call
from fitline.app.choices import Choices
from fitline.app.faults import data_fault, model_fault
from fitline.app.fields import plan_settings
from fitline.app.jobs import Stages, View
from fitline.app.running import TIME, Running
from fitline.app.screens import model_controls, model_form
from fitline.app.screens.screen import Screen
from fitline.app.screens.tool import prerequisites, verdict
from fitline.app.showing import Shown, Wanted, code_of, plotted, shown, tabled
from fitline.app.tools.publishing import FIGURES
from fitline.codebook.excerpt import numbered_rows
from fitline.diagnostics.finding import Checks, Finding
from fitline.diagnostics.labels import row_labels
from fitline.errors import FitlineError
from fitline.fitting.command import fit_settings
from fitline.fitting.options import Spec
from fitline.render import summary
from fitline.render.plots.residuals import picture_of
from fitline.results.blocks import Block, Paragraph, Table

_LISTED_ROWS, _LISTED_COLUMNS, _MOST_INFLATED = 20, 7, 50


@dataclass(frozen=True)
class Side:
    """A model before or after the advice."""

    title: str
    formula: str
    settings: list[str]
    checks: Checks
    table: Shown
    residuals: Shown


def _figure(work: Running, kind: str) -> Wanted:
    return Wanted(FIGURES[kind], plotted(work.fit, kind))


def _table(work: Running) -> Wanted:
    return tabled("Regression table", work.fit)


def _flagged(work: Running, finding: Finding) -> list[Block]:
    if not (rows := finding.rows[:_LISTED_ROWS]):
        return []
    fit, source = work.model.internals, work.source
    columns = [name for name in fit.derivation.behind(fit.design.formula.columns)[0] if source.has(name)]
    table = numbered_rows(source, columns[:_LISTED_COLUMNS], rows)
    if names := row_labels(fit, work.model.source, rows):
        body = [[row[0], names.get(int(row[0]), ""), *row[1:]] for row in table.rows]
        table = Table(["Row", "Name", *table.header[1:]], body, 2)
    more = len(finding.rows) - len(rows)
    return [table, *([Paragraph(f"And {more:,} more.")] if more else [])]


def _evidence(work: Running, finding: Finding) -> Wanted | None:
    if finding.check != "collinearity":
        kind, x = picture_of(finding, work.model.internals) or ("fit", None)
        return Wanted(f"Residuals along {x}", plotted(work.fit, kind, x=x)) if x else _figure(work, kind)
    is_short = len(work.model.internals.design.terms) <= _MOST_INFLATED
    return Wanted("Variance inflation", work.fit.then("vif")) if is_short else None


def _steps(work: Running, choices: Choices) -> list[Wanted]:
    if len(blocks := choices.blocks(work.analysis.plan.steps)) < 2:
        return []
    if choices.random or choices.absorbed:  # the library then says why it cannot
        blocks[-1] = choices.formula.removeprefix(f"{choices.response_form} ~ ")
    call = Call("blocks", (choices.response_form, blocks, work.data), work.fit.options)
    return [tabled("What each block adds", call)]


def _advised(spec: Spec, plan: Plan) -> Plan:
    options = without(fit_settings(spec), "family", "frequencies")
    options |= {"cluster": list(spec.clusters)} if spec.clusters else {}
    return Plan(spec.formula, spec.family or "linear", options, plan.steps)


def _side(title: str, work: Running) -> Side:
    plan = replace(work.analysis.plan, kind=work.kind)
    table, residuals = (shown(work, own) for own in (_table(work), _figure(work, "residuals-fitted")))
    return Side(title, plan.formula, plan_settings(plan), verdict(work)["checks"], table, residuals)


def _fit(work: Running) -> View:
    fit = work.model.internals
    return {
        "rows_used": summary.rows_used(fit),
        "told": work.model._findings(),
        "table": shown(work, _table(work)),
        "details": summary.details(fit),
        "printed": summary.summary_blocks(fit),
    }


def _stages(work: Running, query: Entries) -> Stages:
    plan = work.analysis.plan
    if (fault := data_fault(work)) and fault.field == "order":
        timeless = work.changing(plan=replace(plan, options=without(plan.options, *TIME)))
        yield model_controls.controls(timeless, plan, model_controls.chosen(timeless)) | {"fault": fault}
        return
    if not (yield from prerequisites(work, needs_model=False)):
        return
    choices = model_controls.chosen(work)
    yield model_controls.controls(work, plan, choices) | {"doing": "Fitting the model"}
    if not plan.is_complete:
        return
    if fault := model_fault(work):
        yield {"fault": fault}
        return
    yield {"doing": "Checking the model"}
    checks = verdict(work)["checks"]
    flagged = {finding.check: _flagged(work, finding) for finding in checks.warnings}
    yield _fit(work) | {
        "checks": checks,
        "flagged": flagged,
        "doing": "Trying remedies" if checks.warnings else "Drawing",
    }
    if checks.warnings:
        advice = work.run(work.fit.then("advise"))
        yield {
            "advice": advice.message,
            "advised": advice.spec and _advised(advice.spec, plan),
            "doing": "Drawing",
        }
    steps, line = _steps(work, choices), _figure(work, "fit")
    evidence = {finding.check: own for finding in checks.warnings if (own := _evidence(work, finding))}
    if before := work.analysis.before_advice:
        with suppress(FitlineError):  # the data has been changed since, so that only the advised model fits
            yield {"sides": [_side("Before", work.changing(plan=before)), _side("After", work)]}
    yield {"evidence": {check: shown(work, own) for check, own in evidence.items()}}
    further = steps if line in evidence.values() else [*steps, line]
    code = code_of(work, [work.fit, _table(work), *further, *evidence.values()])
    yield {"results": [shown(work, own) for own in further], "code": code}


SCREEN = Screen("model", "Model", "model.html", _stages, model_form.edited)
