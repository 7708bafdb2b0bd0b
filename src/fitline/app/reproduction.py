"""Calls as lines of Python, and as commands."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fitline.app.analysis import DataFile
from fitline.app.calls import Call, Command, Output
from fitline.data.source import Source
from fitline.fitting.command import shell_command
from fitline.results.shell import shell_line

_VARIABLES = {"read": "data", "lm": "model", "glm": "model"}
_WRITERS = ("save", "report", "predict_to", "savefig")
_LINE_WIDTH = 88


def python_code(calls: Sequence[Call]) -> str:
    lines, names = ["import fitline as fl", ""], dict[str, str]()

    def spelt(value: Any) -> str:
        if isinstance(value, Call):
            return names.get(repr(value)) or written(value)
        return repr(value.name if isinstance(value, DataFile | Output) else value)

    def written(call: Call) -> str:
        parts = [*map(spelt, call.arguments), *(f"{key}={spelt(own)}" for key, own in call.options.items())]
        inside = ", ".join(parts)
        if len(inside) > _LINE_WIDTH:
            inside = "".join(f"\n    {part}," for part in parts) + "\n"
        return f"{spelt(call.on) if call.on else 'fl'}.{call.name}({inside})"

    for call in calls:
        for own in (*call.inputs(), call):
            if own.name in _VARIABLES and repr(own) not in names:
                stem = _VARIABLES[own.name]
                count = sum(name.startswith(stem) for name in names.values())
                name = f"{stem}_{count + 1}" if count else stem
                lines.append(f"{name} = {written(own)}")
                names[repr(own)] = name
        lines.append(spelt(call) if call.name in _WRITERS else f"print({spelt(call)})")
    return "\n".join(dict.fromkeys(lines))


def _words(arguments: Sequence[Any]) -> list[str]:
    lists = (own if isinstance(own, list) else [own] for own in arguments if isinstance(own, str | list))
    return [word for own in lists for word in own]


def _command(call: Call) -> Command:
    if call.is_model:
        return Command("fit", _words(call.arguments), call.options)
    own = call.command or Command(call.name.replace("_", "-"), _words(call.arguments), call.options)
    inner = next((c for c in (call.on, *call.arguments) if isinstance(c, Call) and c.name != "read"), None)
    if inner is None:
        return own
    base = _command(inner)
    if call.name in ("table", "compare") and inner.is_model:
        formulas = [model.arguments[0] for model in call.arguments]
        return Command(own.verb, formulas, {**base.settings, **own.settings})
    if call.name == "table":
        own = replace(own, settings={**own.settings, "table": True})
    elif call.output and call.command is None:
        own = Command("", (), {"output": call.output.name})
    verb = own.verb if inner.is_model and own.verb else base.verb
    arguments = [*base.arguments, *own.arguments]
    return Command(verb, arguments, {**base.settings, **own.settings})


def shell_lines(call: Call, run: Callable[[Call], Source]) -> list[str]:
    """Models that differ in more than their formulas are saved one by one."""

    def line(call: Call, command: Command) -> str:
        data = next(own for own in (*call.inputs(), call) if own.name == "read")
        return shell_command(command.verb, run(data), list(command.arguments), command.settings)

    models = [own for own in call.arguments if isinstance(own, Call) and own.is_model]
    if len({repr((model.options, model.arguments[1])) for model in models}) < 2:
        return [line(call, _command(call))]
    if "cv" in call.options:
        return [line(model, _command(model.then("cv", folds=call.options["cv"]))) for model in models]
    paths = [f"model-{k}.json" for k in range(1, len(models) + 1)]
    saving = (
        model.then("save").in_shell("fit", save=path) for model, path in zip(models, paths, strict=True)
    )
    names = [word for name in call.options.get("names", ()) for word in ("--names", name)]
    return [*(line(own, _command(own)) for own in saving), shell_line(["fitline", call.name, *paths, *names])]
