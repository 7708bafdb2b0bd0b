"""A call of the library, as data. The same record is run, shown as Python and shown as a command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fitline.app.analysis import Settings


@dataclass(frozen=True)
class Output:
    """Stands for the path of a file that a call writes."""

    name: str


@dataclass(frozen=True)
class Command:
    verb: str
    arguments: Sequence[str] = ()
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple[Any, ...] = ()
    options: Settings = field(default_factory=dict)
    on: "Call | None" = None  # whose method it is
    command: Command | None = field(default=None, repr=False)  # where it is not the call's name and options

    def then(self, method: str, *arguments: Any, **options: Any) -> "Call":
        return Call(method, arguments, options, self)

    def in_shell(self, verb: str, **settings: Any) -> "Call":
        return replace(self, command=Command(verb, (), settings))

    @property
    def is_model(self) -> bool:
        return self.name in ("lm", "glm")

    @property
    def output(self) -> Output | None:
        return next((own for own in self.arguments if isinstance(own, Output)), None)

    def inputs(self) -> Iterator["Call"]:
        """Every call that it rests on, each after its own."""
        for own in (self.on, *self.arguments):
            if isinstance(own, Call):
                yield from own.inputs()
                yield own
