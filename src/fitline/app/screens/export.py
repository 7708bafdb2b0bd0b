"""Whole files to take away."""

from fitline.app.analysis import Entries
from fitline.app.calls import Call, Output
from fitline.app.examples import FOLDER
from fitline.app.jobs import Stages
from fitline.app.running import Running
from fitline.app.screens.screen import Screen
from fitline.app.screens.tool import prerequisites, verdict
from fitline.app.showing import code_of


def _written(subject: Call, method: str, name: str) -> Call:
    return subject.then(method, Output(name)).in_shell("fit", **{method: name})


def _stages(work: Running, query: Entries) -> Stages:
    if not (yield from prerequisites(work, needs_model=False)):
        return
    offer = work.offer
    yield {
        "is_example": work.file.path.parent == FOLDER,
        "data": {
            kind: offer(work.data.then("save", Output(f"prepared.{kind}"))) for kind in ("csv", "parquet")
        },
    }
    if not (yield from prerequisites(work, needs_model=True)):
        return
    reports = {kind: _written(work.fit, "report", f"report.{kind}") for kind in ("html", "docx")}
    saved = _written(work.fit, "save", "model.json")
    yield {
        "reports": {kind: offer(call) for kind, call in reports.items()},
        "saved": offer(saved),
        "code": code_of(work, [work.fit, reports["html"], saved]),
        "doing": "Checking the model",
    }
    yield verdict(work)


SCREEN = Screen("export", "Files", "export.html", _stages)
