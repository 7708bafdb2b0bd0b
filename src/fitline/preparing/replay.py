"""A model's computed columns, made again from the raw columns of new data."""

from collections.abc import Collection, Sequence

from fitline.data.source import Source
from fitline.errors import FitlineError, quoted
from fitline.formula.definition import Definition
from fitline.preparing.computing import with_definition


def definitions_of(source: Source, names: Collection[str]) -> tuple[Definition, ...]:
    steps = source.preparation.steps
    behind = source.preparation.behind([*map(source.key, names)])[1] if steps else ()
    return tuple(steps[k].definition for k in behind if steps[k].definition)


def behind(definitions: Sequence[Definition], names: Sequence[str]) -> tuple[list[Definition], list[str]]:
    """The definitions that these columns need, and the raw columns."""
    needed, used = list(names), []
    for definition in reversed(definitions):
        if places := [k for k, name in enumerate(needed) if name.lower() == definition.name.lower()]:
            used.append(definition)
            needed = [
                new for k, n in enumerate(needed) for new in (definition.variables if k in places else [n])
            ]
            needed = list(dict.fromkeys(needed))
    return used[::-1], needed


def replayed(
    source: Source, definitions: Sequence[Definition], names: Sequence[str], optional: str | None
) -> Source:
    """Where the raw columns are absent, the computed one may be given instead."""
    used, raw = behind(definitions, [*names, *filter(None, [optional])])
    done = [
        (step.definition.name, step.definition.node)
        for step in source.preparation.steps
        if step.role == "defined"
    ]
    lacking: dict[str, str] = {}  # by a column that cannot be computed, the raw one that it lacks
    for definition in (found for found in used if (found.name, found.node) not in done):
        absent = [
            lacking.get(name, name)
            for name in definition.variables
            if name in lacking or not source.has(name)
        ]
        if not absent:
            source = with_definition(source, "term", definition.name, definition)
        elif definition.name in raw or not source.has(definition.name):
            lacking[definition.name] = absent[0]
    for name in (name for name in names if name in lacking):
        raise FitlineError(
            f"The new data has no column {quoted(lacking[name])}, from which {name} is computed."
        )
    return source
