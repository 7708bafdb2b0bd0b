"""Options are declared once, as a dataclass's fields. Checks, keywords, flags and refit commands follow."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, wraps
from numbers import Integral
from types import UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

from fitline.errors import FitlineError, check_choice

P = ParamSpec("P")
Call = TypeVar("Call")
Made = TypeVar("Made")
MOST_SEED = 2**63 - 1
Level = Annotated[float, "LEVEL", "the confidence level"]


@dataclass(frozen=True)
class Option:
    """From a field written as `name: Annotated[type, "PLACEHOLDER", "help"] = default`."""

    name: str
    types: tuple[Any, ...]  # the members of its union, without their parameters
    choices: tuple[str, ...]
    default: Any
    placeholder: str
    help: str


@cache
def options_of(declaration: type) -> list[Option]:
    found = []
    for field in fields(declaration):
        if get_origin(field.type) is Annotated:
            kind, placeholder, words = get_args(field.type)
            members = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
            choices = tuple(choice for m in members if get_origin(m) is Literal for choice in get_args(m))
            types = tuple(get_origin(member) or member for member in members)
            found.append(Option(field.name, types, choices, field.default, placeholder, words))
    return found


class Options:
    """The base of a frozen dataclass of options."""

    def __post_init__(self) -> None:
        declaration: type = type(self)
        for option in options_of(declaration):
            value = getattr(self, option.name)
            if option.choices and value is not option.default:
                value = value.lower() if isinstance(value, str) else value
                object.__setattr__(self, option.name, value)
                check_choice(option.name, value, option.choices)
            if option.name == "level":
                check_level(value)

    def among(self, declaration: type) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in options_of(declaration)}

    def changed(self, declaration: type) -> dict[str, Any]:
        """Those that are not at their defaults."""
        given = ((option, getattr(self, option.name)) for option in options_of(declaration))
        return {option.name: value for option, value in given if repr(value) != repr(option.default)}


def check_level(level: object) -> None:
    if not isinstance(level, float) or not 0 < level < 1:
        raise FitlineError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def check_count(name: str, value: object, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise FitlineError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def called_as(call: Callable[P, Call]) -> Callable[[Callable[[Call], Made]], Callable[P, Made]]:
    """Give a function of one dataclass that dataclass's signature, for editors and for help()."""

    def decorate(function: Callable[[Call], Made]) -> Callable[P, Made]:
        @wraps(function)
        def public(*arguments: P.args, **options: P.kwargs) -> Made:
            return function(call(*arguments, **options))

        call.__init__.__qualname__ = function.__name__  # as a misspelt option is reported
        returned = function.__annotations__["return"]
        public.__signature__ = inspect.signature(call).replace(return_annotation=returned)  # type: ignore[attr-defined]
        public.declaration = call  # type: ignore[attr-defined]
        return public

    return decorate
