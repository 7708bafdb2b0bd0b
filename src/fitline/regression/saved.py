"""A fit as versioned JSON. It holds summaries only: no rows of data, and no code.

The keys of format 1 are the fields of the dataclasses below. Renaming one needs a new format
number and a migration here; tests/regression/format-1.json must open for good.
"""

import dataclasses
import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fitline.data.cells.levels import Levels
from fitline.data.variable import Variable
from fitline.errors import FitlineError, quoted
from fitline.formula.design import Design
from fitline.formula.nodes import spell
from fitline.formula.parser import parse_expression
from fitline.formula.selection import RowRule
from fitline.formula.terms import Formula
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.solve import Solution
from fitline.regression.fit import Errors, Fit
from fitline.regression.prediction import needed_columns
from fitline.regression.spec import Spec
from fitline.regression.spread import Spread
from fitline.regression.tally import RESPONSE, Tally
from fitline.results import files
from fitline.version import __version__

FORMAT = 2
_MOST_BYTES = 1 << 31


def _encode(value: Any) -> Any:
    """JSON has no infinity or NaN, so those are spelt out."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _encode(value.tolist())
    if dataclasses.is_dataclass(value):
        return {field.name: _encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def save_fit(fit: Fit, shown: Mapping[str, Any], path: files.PathLike) -> None:
    """`shown` is whatever else printing needs, already in JSON's types."""
    design, formula = fit.design, fit.design.formula
    place = {node: k for k, node in enumerate(formula.appearance)}
    content = {field.name: getattr(fit, field.name) for field in dataclasses.fields(fit)}
    # The ends of the response's range are two rows' own values.
    profiles = fit.tally.profiles.copy()
    profiles[:2, ~np.isin(fit.tally.columns, needed_columns(fit))] = np.nan
    content["tally"] = dataclasses.replace(fit.tally, profiles=profiles)
    content["design"] = {
        "response": spell(formula.response),
        "predictors": [spell(node) for node in formula.appearance],
        "terms": [[place[node] for node in term] for term in formula.terms],
        "intercept": formula.intercept,
        "offsets": [spell(node) for node in formula.offsets],
        "levels": [design.levels.get(node) for node in formula.appearance],
        "variables": list(design.variables.values()),
        **{name: getattr(design, name) for name in ("rule", "constants", "centre", "unit")},
    }
    body = _encode({"fit": content, "shown": shown})
    head = {
        "fitline_model": FORMAT,
        "written_by": __version__,
        "formula": fit.spec.formula,
        "sha256": _digest(body),
    }
    files.write(path, json.dumps(head | body, allow_nan=False, separators=(",", ":")) + "\n")


def load_fit(path: files.PathLike) -> tuple[Fit, dict[str, Any]]:
    try:
        file = Path(path).expanduser()
        with file.open("rb") as stream:
            start = stream.read(256)
            text = (
                start + stream.read(_MOST_BYTES)
                if start.lstrip().startswith((b"{", b"\xef\xbb\xbf"))
                else b"null"
            )
        saved = json.loads(text)
    except OSError as error:
        raise FitlineError(f"Cannot read {quoted(path)}: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError):
        raise FitlineError(f"{quoted(path)} is damaged or cut short: it is not complete JSON.") from None
    if not isinstance(saved, dict) or type(saved.get("fitline_model")) is not int:
        raise FitlineError(
            f"{quoted(path)} is not a saved fitline model. Make one with model.save() or --save."
        )
    if saved["fitline_model"] > FORMAT:
        raise FitlineError(
            f"{quoted(path)} is in model format {saved['fitline_model']}, newer than format {FORMAT}, "
            "which this fitline reads. Upgrade fitline."
        )
    try:
        intact = saved["sha256"] == _digest({key: saved[key] for key in ("fit", "shown")})
        if intact and saved["fitline_model"] >= 1 and saved["formula"] == saved["fit"]["spec"]["formula"]:
            return _decode(saved["fit"]), saved["shown"]
    except (KeyError, TypeError, ValueError, IndexError):
        pass
    raise FitlineError(f"{quoted(path)} is damaged or was edited: its contents do not match its checksum.")


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _build(kind: Any, saved: Mapping[str, Any] | None, *arrays: str, floats: tuple[str, ...] = ()) -> Any:
    if saved is None:
        return None
    values = {key: _frozen(value) for key, value in saved.items() if key not in arrays}
    values |= {key: None if saved[key] is None else np.array(saved[key], float) for key in arrays}
    return kind(**values | {key: float(saved[key]) for key in floats})


def _decode(saved: Mapping[str, Any]) -> Fit:
    spec, plan = _build(Spec, saved["spec"]), saved["design"]
    nodes = tuple(map(parse_expression, plan["predictors"]))
    terms = tuple(tuple(nodes[k] for k in term) for term in plan["terms"])
    offsets = tuple(map(parse_expression, plan["offsets"]))
    design = Design(
        Formula(spec.formula, parse_expression(plan["response"]), terms, plan["intercept"], offsets, nodes),
        {variable["name"]: _build(Variable, variable) for variable in plan["variables"]},
        _build(RowRule, plan["rule"]),
        {call: tuple(values) for call, values in plan["constants"].items()},
        {node: _build(Levels, levels) for node, levels in zip(nodes, plan["levels"], strict=True) if levels},
        np.array(plan["centre"], float),
        np.array(plan["unit"], float),
    )
    solution = _build(Solution, saved["solution"], "kept", "beta", "root", "effects", "null", "first_row")
    tally = _build(Tally, saved["tally"], "profiles", floats=("log_jacobian",))
    return Fit(
        spec,
        design,
        tally,
        np.array(saved["gram"], float),
        dataclasses.replace(solution, kept=solution.kept.astype(bool)),
        _build(Errors, saved["errors"], "meat", floats=("variance",)),
        _frozen(saved["branches"]) if "branches" in saved else design.link.branches(tally.span(RESPONSE)),
        float(saved["most_leverage"]),
        _build(Quadrature, saved["residual_shape"], "nodes", "weights"),
        _build(Spread, saved["spread"], "direction", "curve"),
        tuple(saved["downweighted"]),
        tuple(saved["notes"]),
    )
