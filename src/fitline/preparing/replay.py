"""A model's computed columns, made again from the raw columns of new data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fitline.data.source import Source
from fitline.errors import FitlineError, quoted
from fitline.formula.definition import Derivation
from fitline.preparing.computing import with_definition


def derivation_of(source: Source, names: Collection[str]) -> Derivation:
    if not (steps := source.preparation.steps):
        return Derivation()
    keys = {name: source.key(name) for name in names}
    used = [k for k in source.preparation.behind(keys.values())[1] if steps[k].definition]

    def renumbered(inputs: Mapping[str, str | int]) -> dict[str, str | int]:
        return {
            name: key if isinstance(key, str) else used.index(key) if key in used else name
            for name, key in inputs.items()
        }

    definitions = tuple(replace(steps[k].definition, inputs=renumbered(steps[k].inputs)) for k in used)
    return Derivation(definitions, renumbered(keys), source.preparation.settings.get("where"))


def replayed(source: Source, derivation: Derivation, names: Sequence[str], optional: str | None) -> Source:
    """Where the raw columns are absent, a computed one may be given instead."""
    wanted = [*names, *filter(None, [optional])]
    raw_names, places = derivation.behind(wanted)
    if not places:
        return source
    # Data that was read with the model's definitions has learnt constants of its own, so they are made anew.
    own, steps = [(found.name, found.node) for found in derivation.definitions], source.preparation.steps
    repeated = [
        k
        for k in source.preparation.having("defined")
        if (steps[k].variable.name, steps[k].definition.node) in own
    ]
    given = source = source.prepared(source.preparation.without(repeated))
    computed = {derivation.definitions[k].name for k in places}.difference(raw_names)
    keys: dict[str | int, str | int] = {
        name: given.key(name) for name in raw_names if given.has(name) and given.resolve(name) not in computed
    }
    lacking: dict[str | int, str] = {}  # for what cannot be computed, the raw column that it lacks
    for k in places:
        definition = derivation.definitions[k]
        if not (absent := [key for key in definition.inputs.values() if key not in keys]):
            inputs = {name: keys[key] for name, key in definition.inputs.items()}
            source = with_definition(source.changing(aliases=inputs), "unnamed", definition.name, definition)
            keys[k] = len(source.preparation.steps) - 1
        elif given.has(definition.name) and given.key(definition.name) not in [
            keys.get(name) for name in raw_names
        ]:
            keys[k] = given.key(definition.name)
        else:
            lacking[k] = lacking.get(absent[0], str(absent[0]))
    outputs = {name: derivation.outputs.get(name, name) for name in wanted}
    for name in (name for name in names if outputs[name] in lacking):
        raise FitlineError(
            f"The new data has no column {quoted(lacking[outputs[name]])}, from which {name} is computed."
        )
    if optional is not None and outputs[optional] in lacking and given.has(optional):
        raise FitlineError(
            f"The new data has no column {quoted(lacking[outputs[optional]])}, which the weights need."
        )
    return source.changing(aliases={name: keys[key] for name, key in outputs.items() if key in keys})
