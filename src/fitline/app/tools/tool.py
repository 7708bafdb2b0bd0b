"""What a tool is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fitline.app.analysis import Settings
from fitline.app.fields import Field
from fitline.app.running import Running
from fitline.app.showing import Wanted
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Name


@dataclass(frozen=True)
class Tool:
    slug: str
    title: str
    about: str
    fields: Callable[[Running], Iterable[Field]]
    wanted: Callable[[Running, Settings], Iterable[Wanted]]
    prompt: str = ""  # while nothing is wanted
    takes_file: str = ""  # what a file of new rows must hold


def no_fields(work: Running) -> list[Field]:
    return []


def starting_at(field: Field, *values: Any) -> Field:
    return replace(field, values=[str(value) for value in values])


def factor_levels(work: Running) -> dict[str, Sequence[str]]:
    """Of each column that the model takes as a factor."""
    levels = work.model.internals.design.levels
    named = ((factor_operand(node), own.labels) for node, own in levels.items())
    return {node.name: labels for node, labels in named if isinstance(node, Name)}


def predictors(work: Running) -> list[str]:
    return work.model.internals.design.formula.predictor_columns


def numeric_predictors(work: Running) -> list[str]:
    factors = factor_levels(work)
    return [name for name in predictors(work) if name not in factors]
