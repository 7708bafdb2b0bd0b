"""An analysis at work: the calls that its choices stand for, and their results."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from fitline import api
from fitline.app.analysis import Analysis, DataFile, Settings, given, key_of, without
from fitline.app.calls import Call
from fitline.app.choices import formula_in
from fitline.app.fields import Field, number_in
from fitline.app.memo import Memo
from fitline.app.workspace import Workspace
from fitline.codebook.describe import Codebook
from fitline.data.options import ReadOptions
from fitline.data.source import Source
from fitline.errors import FitlineError
from fitline.formula.nodes import spell
from fitline.model import Model
from fitline.options import options_of
from fitline.results.blocks import Record

_RESULTS = 64
_READING = [option.name for option in options_of(ReadOptions)]
TIME = ("order", "panel")


def _opened(file: DataFile, reading: Settings) -> Source:
    source = api.read(file.path, **reading)
    source.path = file.name  # which is what reports and commands call it
    return source


@dataclass(frozen=True)
class Running:
    workspace: Workspace
    analysis: Analysis

    @property
    def file(self) -> DataFile:
        assert self.analysis.file is not None
        return self.analysis.file

    @cached_property
    def version(self) -> str:
        return self.file.version()

    @cached_property
    def results(self) -> Memo:
        key = repr((self.file, self.version, self.analysis.reading))
        return self.workspace.readings.get(key, partial(Memo, _RESULTS))

    def offer(self, call: Call) -> str:
        """The key of its download."""
        self.workspace.downloads[key := key_of((call, self.version))] = call, self.version
        return key

    def run(self, call: Call) -> Any:
        return self.results.get(repr(call), partial(self._result, call))

    def _result(self, call: Call) -> Any:
        if call.name == "read":
            if not (rows := without(call.options, *_READING)):
                return _opened(call.arguments[0], call.options)
            # In two steps, so that a new filter does not judge every cell again.
            return api.read(self.run(replace(call, options=without(call.options, *rows))), **rows)
        function = getattr(self.run(call.on) if call.on else api, call.name)
        return function(*map(self.value_of, call.arguments), **call.options)

    def value_of(self, argument: Any) -> Any:
        return self.run(argument) if isinstance(argument, Call) else argument

    def changing(self, **changes: Any) -> "Running":
        return Running(self.workspace, replace(self.analysis, **changes))

    @property
    def as_stored(self) -> Call:
        return Call("read", (self.file,), self.analysis.reading)

    @cached_property
    def data(self) -> Call:
        """The model's time is given here, since a computed column may lag."""
        rows = without(self.analysis.rows, "frequencies")
        rows["value_labels"] = {
            name: {number_in(code): text for code, text in codes.items()}
            for name, codes in rows.get("value_labels", {}).items()
        }
        time = {
            key: name for key in TIME if (name := self.analysis.plan.options.get(key)) and self._has(name)
        }
        return Call("read", (self.file,), given({**self.analysis.reading, **rows, **time}))

    def _has(self, name: str) -> bool:
        return name in self.analysis.rows.get("define", ()) or self.run(self.as_stored).has(name)

    @property
    def source(self) -> Source:
        source: Source = self.run(self.data)
        return source

    def of_data(self, function: str, *arguments: Any, **options: Any) -> Call:
        return Call(function, (self.data, *arguments), given(options | self._frequencies))

    @property
    def _frequencies(self) -> dict[str, Any]:
        return given({"frequencies": self.analysis.rows.get("frequencies")})

    @property
    def codebook(self) -> Codebook:
        self.run(self.as_stored)  # which keeps it among the latest results
        book: Codebook = self.run(self.of_data("describe"))
        return book

    @cached_property
    def columns(self) -> dict[str, Record]:
        """Those that can be read."""
        return {row["name"]: row for row in self.codebook.rows if row["scale"] != "unreadable"}

    @cached_property
    def kind(self) -> str:
        """With the one that suits the response, where none was chosen."""
        plan, source = self.analysis.plan, self.source
        if plan.kind:
            return plan.kind
        response = spell(formula_in(plan.formula, source).response)
        return self.run(Call("suited_family", (response, self.data))) or "linear"

    @cached_property
    def fit(self) -> Call:
        plan = self.analysis.plan
        options = without(plan.options, *self.data.options) | self._frequencies
        if self.kind == "linear":
            return Call("lm", (plan.formula, self.data), options)
        return Call("glm", (plan.formula, self.data), {"family": self.kind, **options})

    @property
    def model(self) -> Model:
        model: Model = self.run(self.fit)
        return model

    def answered(self, screen: str, field: Field) -> Field:
        """For a field on whose value the next ones depend."""
        return field.answered(self.analysis.asked.get(screen, {}))

    def known_kind(self) -> str:
        with suppress(FitlineError):
            return self.kind
        return ""
