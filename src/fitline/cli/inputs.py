"""From parsed flags to data and models."""

from argparse import Namespace
from typing import Any

from fitline import api
from fitline.cli.arguments import assignments, values_of
from fitline.data.options import ReadOptions
from fitline.data.source import Source
from fitline.errors import FitlineError, quoted
from fitline.fitting.options import ModelOptions
from fitline.grouped import Models
from fitline.model import Model
from fitline.options import options_of


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """The flags that were typed, so that defaults are stated only in the Python functions."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def declared(args: Namespace, declaration: type) -> dict[str, Any]:
    found = given(args, *(option.name for option in options_of(declaration)))
    found |= {key: assignments(found[key], f"--{key}") for key in ("define", "labels") if key in found}
    if "value_labels" in found:
        found["value_labels"] = {
            name: _codes(own) for name, own in lists(args.value_labels, "--value-labels").items()
        }
    return found


def _codes(texts: list[str]) -> dict[float, str]:
    try:
        return {float(code): label.strip() for code, label in (text.split(":", 1) for text in texts)}
    except ValueError:
        raise FitlineError(
            "--value-labels takes numbers and their names, as in sex=1:male,2:female."
        ) from None


def lists(texts: list[str] | None, flag: str) -> dict[str, list[str]]:
    return {name: values_of(text) for name, text in assignments(texts, flag).items()}


def read(args: Namespace) -> Source:
    codes = args.missing_values or []
    by_column = lists([text for text in codes if "=" in text], "--missing-values")
    everywhere = [value for text in codes if "=" not in text for value in values_of(text)]
    if by_column and everywhere:
        raise FitlineError("Give --missing-values either for all columns or by column, not both.")
    scales = [
        part for text in args.scales or [] for part in (values_of(text) if text.count("=") > 1 else [text])
    ]
    by_name = {"scales": assignments(scales, "--scales"), "levels": lists(args.levels, "--levels")}
    parsed: dict[str, Any] = {
        name: value or None for name, value in (by_name | {"missing_values": by_column or everywhere}).items()
    }
    return api.read(args.file, **declared(args, ReadOptions) | parsed)


def read_new(args: Namespace) -> Source:
    """The reading flags describe the new file if the model is a saved one; else only some apply to it."""
    if args.formula is None:
        return read(Namespace(**vars(args) | {"file": args.new}))
    return api.read(args.new, **given(args, "decimal", "date_order"))


def by_group(args: Namespace) -> Models:
    if args.formula is None:
        raise FitlineError("--by needs the data and a formula, not a saved model.")
    if unused := [name for name in ("save", "report", "standardized") if getattr(args, name, None)]:
        raise FitlineError(f"--{unused[0]} is for one model. Choose a group with --where in place of --by.")
    fits = api.fitted(args.formula, read(args), by=args.by, **declared(args, ModelOptions))
    assert isinstance(fits, Models)
    return fits


def are_saved(args: Namespace) -> bool:
    return not args.formula or args.file.lower().endswith(".json")


def models(args: Namespace) -> list[Model]:
    if are_saved(args):
        paths = [args.file, *args.formula]
        return [model(Namespace(**vars(args) | {"file": path, "formula": None})) for path in paths]
    source = read(args)
    return [api.one_model(formula, source, **declared(args, ModelOptions)) for formula in args.formula]


def model(args: Namespace) -> Model:
    if args.formula is not None:
        return api.one_model(args.formula, read(args), **declared(args, ModelOptions))
    if not args.file.lower().endswith(".json"):
        raise FitlineError(
            f'A formula must follow {quoted(args.file)}, such as "y ~ x". A saved model ends in .json.'
        )
    unused = declared(args, ModelOptions) | (
        {} if getattr(args, "new", None) else declared(args, ReadOptions)
    )
    if args.command == "predict":
        unused.pop("level", None)
    if unused:
        raise FitlineError(f"--{next(iter(unused)).replace('_', '-')} does not apply to a saved model.")
    return api.load(args.file)
