"""A tool's screen: its fields beside its results."""

import json
from collections.abc import Generator
from functools import partial

from fitline.app.analysis import Analysis, Entries, without
from fitline.app.analysis_file import read_plan
from fitline.app.faults import FieldError, data_fault, model_fault
from fitline.app.fields import first
from fitline.app.jobs import Stages, View
from fitline.app.running import Running
from fitline.app.screens.screen import Screen
from fitline.app.showing import code_of, shown
from fitline.app.tools.tool import Tool
from fitline.errors import FitlineError


def prerequisites(work: Running, needs_model: bool) -> Generator[View, None, bool]:
    """Whether the data reads and the model fits. If not, the screen points to the one where that is
    mended."""
    if fault := data_fault(work):
        yield {"obstacle": ("model" if fault.field == "order" else "data", fault.message)}
        return False
    if not needs_model:
        return True
    if not work.analysis.plan.is_complete:
        yield {"obstacle": ("model", "")}
        return False
    yield {"doing": "Fitting the model"}
    if fault := model_fault(work):
        yield {"obstacle": ("model", fault.message)}
    return fault is None


def verdict(work: Running) -> View:
    """No result of a model is shown without it."""
    return {"checks": work.run(work.fit.then("check"))}


def _stages(tool: Tool, needs_model: bool, work: Running, query: Entries) -> Stages:
    yield {"tool": tool, "new_rows": work.analysis.new_rows.get(tool.slug)}
    if not (yield from prerequisites(work, needs_model)):
        return
    entries = work.analysis.asked.get(tool.slug, {})
    try:
        fields = [field.answered(entries) for field in tool.fields(work)]
        yield {"fields": fields, "doing": "Checking the model" if needs_model else tool.title}
        if needs_model:
            yield verdict(work)
        wanted = list(tool.wanted(work, {field.name: field.setting for field in fields}))
    except FitlineError as error:
        yield {"complaint": str(error), "fault": error.fault if isinstance(error, FieldError) else None}
        return
    results = []
    for own in wanted:
        yield {"doing": own.title}
        results.append(shown(work, own))
        yield {"results": [*results]}
    sound = [own for own, result in zip(wanted, results, strict=True) if not result.error]
    yield {"is_waiting": not wanted, "code": code_of(work, sound) if sound else None}


def _edited(tool: Tool, analysis: Analysis, form: Entries) -> Analysis:
    if "forget_file" in form:
        return analysis.with_new_rows(tool.slug, None)
    if "adopt" in form:
        return analysis.with_plan(read_plan(json.loads(first(form, "adopt"))))
    return analysis.asking(tool.slug, without(form, "forget_file"))


def screen_of(tool: Tool, needs_model: bool = True) -> Screen:
    return Screen(
        tool.slug, tool.title, "tool.html", partial(_stages, tool, needs_model), partial(_edited, tool)
    )
