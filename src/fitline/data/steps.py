"""Columns that are computed as each chunk is loaded, and the rows that they keep or count."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fitline.data.chunk import Chunk, Extent
from fitline.data.store import Column
from fitline.data.variable import Variable, folded
from fitline.errors import FitlineError, RowError, counted, quoted
from fitline.numerics.arrays import Floats, Mask
from fitline.results.notes import Note

MOST_FREQUENCY = 10**10
# A term is a part of an expression that has to be a column in its own right, such as lag(x).
Role = Literal["defined", "term", "condition", "frequency", "unnamed"]
# What becomes of a value outside a function's domain: an error; NaN or infinity as it comes; or infinity.
Undefined = Literal["refuse", "leave", "mark"]


def needed_for(
    keys: Collection[str | int], inputs: Sequence[Mapping[str, str | int]]
) -> tuple[list[str], list[int]]:
    """The stored columns and the steps behind these, each in order, given the inputs of every step."""
    needed = dict.fromkeys(keys)
    for k in reversed(range(len(inputs))):
        needed |= dict.fromkeys(inputs[k].values() if k in needed else ())
    return [k for k in needed if isinstance(k, str)], sorted(k for k in needed if isinstance(k, int))


@dataclass(frozen=True)
class Step:
    role: Role
    variable: Variable
    text: str
    inputs: Mapping[str, "str | int"]  # by name: a stored column, or the place of an earlier step
    compute: Callable[[Chunk, Undefined], Column]  # from its inputs
    definition: Any = None  # by which it can be computed for other data


@dataclass(frozen=True)
class Preparation:
    steps: tuple[Step, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)  # all that were given, as flags take them
    unlisted: frozenset[str] = frozenset()  # columns that "all the others" does not include
    undefined: Undefined = "refuse"
    aliases: Mapping[str, str | int] = field(default_factory=dict)  # names that come before all others
    # By folded name, since they may be given before their column is defined.
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, tuple[tuple[float, str], ...]] = field(default_factory=dict)

    def labelled(self, variable: Variable) -> Variable:
        key = folded(variable.name)
        if key in self.value_labels:
            if variable.kind == "text":
                raise FitlineError(
                    f"value_labels names numeric codes, but {quoted(variable.name)} holds text."
                )
            scale = variable.scale if variable.declared or variable.categorical else "nominal"
            variable = replace(variable, value_labels=self.value_labels[key], scale=scale, declared=True)
        return replace(variable, label=self.labels[key]) if key in self.labels else variable

    def having(self, *roles: Role) -> list[int]:
        return [k for k, step in enumerate(self.steps) if step.role in roles]

    def names(self, *roles: Role) -> dict[str, int]:
        """A later step replaces an earlier one of the same name."""
        return {self.steps[k].variable.name: k for k in self.having(*roles)}

    def behind(self, keys: Collection[str | int]) -> tuple[list[str], list[int]]:
        return needed_for(keys, [step.inputs for step in self.steps])

    @property
    def is_one_call(self) -> bool:
        """Whether `settings` repeat it. They put definitions before conditions, and each name once."""
        defined, first = self.having("defined"), min(self.having("condition"), default=len(self.steps))
        read = self.behind(self.having("condition"))
        names = {*read[0], *(self.steps[k].variable.name for k in read[1] if k < first)}
        late = (self.steps[k] for k in defined if k > first)
        has_moved = any(step.definition.constants or step.variable.name in names for step in late)
        return len(self.names("defined")) == len(defined) and not has_moved

    def without(self, places: Collection[int]) -> "Preparation":
        """These steps have no name or effect, and only serve later ones."""
        return replace(
            self,
            steps=tuple(replace(s, role="unnamed") if k in places else s for k, s in enumerate(self.steps)),
        )

    def apply(self, stored: Chunk, wanted: Mapping[str, str | int]) -> Chunk:
        kept = self._kept(stored)
        values = kept.passed_to(partial(self._computed, set(wanted.values()), self.undefined))
        return replace(kept, columns={name: values[key] for name, key in wanted.items()})

    def _computed(self, keys: Collection[str | int], undefined: Undefined, stored: Chunk) -> dict[Any, Any]:
        values: dict[Any, Any] = dict(stored.columns)
        places = self.behind(keys)[1]
        last_use = {key: k for k in places for key in self.steps[k].inputs.values() if key not in keys}
        for k in places:
            inputs = {name: values[key] for name, key in self.steps[k].inputs.items()}
            values[k] = self.steps[k].compute(replace(stored, columns=inputs), undefined)
            values.update({key: None for key in self.steps[k].inputs.values() if last_use.get(key) == k})
        return values

    def _kept(self, stored: Chunk) -> Chunk:
        if not (gates := self.having("condition", "frequency")):
            return stored
        values, keep = self._computed(gates, "leave", stored), np.ones(stored.size, bool)
        for k in self.having("condition"):
            problem = f"where={quoted(self.steps[k].text)} must be true or false, but "
            _refuse((values[k] != 0) & (values[k] != 1) & ~np.isnan(values[k]), values[k], problem, ".")
            keep &= values[k] == 1
        if not (places := self.having("frequency")):
            rows = np.flatnonzero(keep)
            extent = Extent(stored.size, len(rows), stored.size - len(rows))
            return replace(stored if keep.all() else stored.take(rows), extent=extent)
        given = values[places[0]]
        is_count = (given >= 0) & (given <= MOST_FREQUENCY) & (given % 1 == 0)
        name = quoted(self.steps[places[0]].text)
        problem = f"The frequencies in {name} must be whole numbers from 0 to {MOST_FREQUENCY:,}, but "
        advice = ". They are counts of rows. For precisions use weights=; fitline has no survey weights."
        if self.undefined != "leave":
            _refuse(keep & ~is_count & ~np.isnan(given), given, problem, advice)
        counts = np.where(is_count, given, 0).astype(np.int64)
        rows = np.flatnonzero(keep & (counts > 0))
        sums = counts[rows].sum(), counts[~keep].sum(), (keep & ~is_count).sum()
        return replace(stored.take(rows), counts=counts[rows], extent=Extent(stored.size, *map(int, sums)))

    def notes(self, whole: Extent) -> list[Note]:
        defined = [f"{self.steps[k].variable.name} = {self.steps[k].text}" for k in self.having("defined")]
        notes = [Note("coding", f"Defined {'; '.join(defined)}.")] if defined else []
        if conditions := [self.steps[k].text for k in self.having("condition")]:
            kept = f"{whole.cases:,} of {counted(whole.cases + whole.excluded, 'row')}"
            notes.append(Note("rows", f"Kept {kept}, where {' and where '.join(conditions)}."))
        for k in self.having("frequency"):
            gaps = f" Left out {counted(whole.uncounted, 'row')} without one." if whole.uncounted else ""
            notes.append(
                Note("rows", f"Each row counts as often as its value of {self.steps[k].text}.{gaps}")
            )
        return notes


def _refuse(faulty: Mask, values: Floats, before: str, after: str) -> None:
    if faulty.any():
        raise RowError(before, int(faulty.argmax()) + 1, f" has {values[faulty.argmax()]:g}{after}")
