"""Which control an error belongs beside. Choices are added one at a time, until the same error comes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from fitline.app.analysis import Plan, Settings
from fitline.app.running import Running
from fitline.errors import FitlineError

Attempts = Iterator[tuple[str, Running]]  # each with the control that it adds


@dataclass(frozen=True)
class Fault:
    field: str
    message: str


class FieldError(FitlineError):
    """One whose control is known where it is raised."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.fault = Fault(field, message)


def _fault(
    work: Running, use: Callable[[Running], object], attempts: Iterable[tuple[str, Running]]
) -> Fault | None:
    def error_of(own: Running) -> str:
        try:
            use(own)
        except FitlineError as error:
            return str(error)
        return ""

    if not (message := error_of(work)):
        return None
    return Fault(next((name for name, own in attempts if error_of(own) == message), ""), message)


def _growing(settings: Settings) -> Iterator[tuple[str, dict[str, Any]]]:
    items = list(settings.items())
    return ((name, dict(items[:k])) for k, (name, _) in enumerate(items, 1))


def _data_by_degrees(work: Running) -> Attempts:
    bare, rows = work.changing(rows={}, plan=Plan()), work.analysis.rows
    yield "", bare.changing(reading={})
    for name, some in _growing(work.analysis.reading):
        yield name, bare.changing(reading=some)
    for name, some in _growing(rows.get("define", {})):
        yield f"define:{name}", bare.changing(rows={"define": some})
    for name, some in _growing(rows):
        yield name, bare.changing(rows={"define": rows.get("define"), **some})
    yield "order", work


def _model_by_degrees(work: Running) -> Attempts:
    plan = work.analysis.plan
    plainest = "" if work.known_kind() == "binomial" else "linear"  # a line takes no categories
    yield "formula", work.changing(plan=replace(plan, kind=plainest, options={}))
    yield "family", work.changing(plan=replace(plan, options={}))
    for name, some in _growing(plan.options):
        yield name, work.changing(plan=replace(plan, options=some))


def data_fault(work: Running) -> Fault | None:
    """Where the file alone is at fault, no control is named."""
    return _fault(work, lambda own: own.codebook, _data_by_degrees(work))


def model_fault(work: Running) -> Fault | None:
    return _fault(work, lambda own: own.model, _model_by_degrees(work))
