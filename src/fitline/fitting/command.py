"""The shell command, or the line of Python, that fits a model again."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fitline.data.options import ReadOptions, as_values
from fitline.data.source import Source
from fitline.fitting.options import ModelOptions, Spec
from fitline.preparing.prepare import GIVEN_WEIGHTS
from fitline.results.numbers import as_written
from fitline.results.shell import assignment, csv_line, shell_line


def _words(value: Any) -> list[str]:
    return list(map(as_written, as_values(value)))


def _flags(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
            continue
        if isinstance(value, Mapping):
            joined = {key: csv_line(_words(item)) for key, item in value.items()}
            texts = [assignment(key, words) for key, words in joined.items()]
        else:
            texts = [value.replace("\t", "tab")] if isinstance(value, str) else _words(value)
        for text in texts:
            yield from [f"{flag}={text}"] if text.startswith("-") else [flag, text]


def shell_command(verb: str, source: Source, arguments: list[str], settings: Mapping[str, Any]) -> str:
    path = source.path or "DATA"
    # Reports are sent on, so the command omits the name of the user's home folder.
    if Path(path).is_relative_to(Path.home()) and Path.home().name:
        path = str("~" / Path(path).relative_to(Path.home()))
    path = f"./{path}" if path.startswith("-") and path != "-" else path
    # After a space a name is no flag, and still finds its column.
    arguments = [f" {word}" if word.startswith("-") else word for word in arguments]
    flags = _flags({**settings, **source.preparation.settings, **source.options.changed(ReadOptions)})
    return shell_line(["fitline", verb, path, *arguments, *flags])


def python_call(function: str, arguments: Sequence[str], settings: Mapping[str, Any]) -> str:
    keywords = (f"{name}={value!r}" for name, value in settings.items())
    return f"fitline.{function}({', '.join([*arguments, *keywords])})"


def fit_settings(spec: Spec) -> dict[str, Any]:
    """The options that have to be given."""
    settings = spec.changed(ModelOptions)
    if spec.se == spec.implied_se:
        del settings["se"]
    if spec.method == ("reml" if spec.family is None else "ml"):  # it is implied
        del settings["method"]
    return settings


def fit_command(spec: Spec, source: Source) -> str:
    settings, function = fit_settings(spec), "lm" if spec.family is None else "glm"
    if spec.weights == GIVEN_WEIGHTS:
        del settings["weights"]
        return python_call(function, [repr(spec.formula), "data", "weights=weights"], settings)
    if source.path is None or not source.preparation.is_one_call:
        return python_call(function, [repr(spec.formula), "data"], settings)
    return shell_command("fit", source, [spec.formula], settings)
