"""Write reference.md from the docstrings of the public names: python docs/reference.py"""

import inspect
from functools import cached_property
from pathlib import Path

import fitline
from fitline.grouped import ByGroup, Models, Steps
from fitline.options import options_of
from fitline.preparing.table import Data
from fitline.results.result import Result
from fitline.sklearn import Regressor

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# Reference

`python docs/reference.py` writes this page from the public docstrings, and a test keeps it current."""


def heading(name, member):
    if not inspect.isfunction(member):
        return f"### `{name}`"
    signature = inspect.signature(member)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return f"### `{name}{inspect.Signature(bare)}`"


def option_table(function):
    """The options that a function takes from a declaration."""
    declaration = getattr(function, "declaration", None)
    rows = [
        f"| `{option.name}` | {option.help[0].upper()}{option.help[1:]}"
        f"{': ' if option.choices else ''}{', '.join(f'`{choice}`' for choice in option.choices)} |"
        for option in (options_of(declaration) if declaration else ())
    ]
    return ["\n".join(["| Option | Meaning |", "|---|---|", *rows])] if rows else []


def entry(name, member):
    if not (text := inspect.getdoc(member)):
        raise ValueError(f"{name} is public, and needs a docstring.")
    return [heading(name, member), text, *option_table(member)]


def members(title, prefix, owner):
    parts = [f"## {title}", inspect.getdoc(owner).split("\n\n")[0]]
    for name, member in vars(owner).items():
        is_shown = inspect.isfunction(member) or isinstance(member, property | cached_property)
        if (
            is_shown
            and not name.startswith("_")
            and name not in ("blocks", "records", "source", "sample", "frames")
        ):
            parts += entry(f"{prefix}.{name}", member)
    return parts


def page():
    public = {name: getattr(fitline, name) for name in fitline.__all__}
    functions = [entry(f"fitline.{name}", f) for name, f in public.items() if inspect.isfunction(f)]
    parts = [HEAD, "## Functions", *(part for found in functions for part in found)]
    parts += members("Models", "model", fitline.Model) + members("Every result", "result", Result)
    parts += members("Data", "data", Data) + members("Results by group", "groups", ByGroup)
    parts += [
        *entry("fits.plot", Models.plot),
        *members("Hierarchical regression", "steps", Steps),
        "## scikit-learn",
        *entry("fitline.sklearn.Regressor", Regressor),
    ]
    return "\n\n".join([*parts, "## Errors", *entry("fitline.FitlineError", fitline.FitlineError)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
