"""A model as versioned JSON. It holds summaries only: no rows of data, and no code.

Every stored key is written out here. Other keys need a new format number and a migration, since the files in
tests/saved must open for good.
"""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fitline.data.cells.levels import Levels
from fitline.data.variable import Variable
from fitline.diagnostics.finding import Checks, Finding
from fitline.errors import FitlineError, quoted
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.methods import LeastSquares, MMEstimator
from fitline.fitting.options import Spec
from fitline.fitting.robust import ROBUST_ERRORS
from fitline.fitting.sandwich import Clustered, NeweyWest
from fitline.fitting.tally import RESPONSE, Tally
from fitline.fitting.variance_model import VarianceModel
from fitline.formula.definition import Definition, Derivation
from fitline.formula.design import Design
from fitline.formula.evaluate import Constants
from fitline.formula.nodes import Call, Chain, Name, Node, Number, Text, Unary, children, spell_name
from fitline.formula.parser import parse_expression
from fitline.formula.selection import RowRule
from fitline.formula.terms import Formula
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.solve import Solution
from fitline.results import files
from fitline.results.notes import Note
from fitline.version import __version__

FORMAT = 2
_MOST_BYTES = 1 << 31
Stored = dict[str, Any]


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _array(value: Any) -> Any:
    return None if value is None else np.array(value, float)


class _Keys:
    """How one class is stored: `plain` keys, and others with the function that reads each back.

    A key is its attribute's name, so to rename an attribute, map it here.
    """

    def __init__(self, kind: Callable[..., Any], plain: str, **readers: Callable[[Any], Any]) -> None:
        self.kind, self.readers = kind, dict.fromkeys(plain.split(), _frozen) | readers

    def write(self, value: Any) -> Stored | None:
        return None if value is None else {key: getattr(value, key) for key in self.readers}

    def read(self, stored: Stored | None) -> Any:
        return (
            None
            if stored is None
            else self.kind(**{key: read(stored[key]) for key, read in self.readers.items()})
        )


_SPEC = _Keys(
    Spec,
    "formula weights se cluster lags order missing method level complete_in where define panel frequencies",
)
_VARIABLE = _Keys(Variable, "name kind scale declared order value_labels label missing_values rounding notes")
_LEVELS = _Keys(Levels, "labels counts values value_codes")
_RULE = _Keys(RowRule, "weights fills refuse_gaps")
_TALLY = _Keys(
    Tally,
    "rows n gaps filled zero_weights log_weights fingerprint dropped_rows columns",
    log_jacobian=float,
    profiles=_array,
)
_SOLUTION = _Keys(
    Solution,
    "rss error",
    kept=np.array,
    beta=_array,
    root=_array,
    effects=_array,
    null=_array,
    first_row=_array,
)
_COVARIANCE = _Keys(Covariance, "df kind description allows_for", variance=float, meat=_array)
_SHAPE = _Keys(Quadrature, "origin size count", nodes=_array, weights=_array)
_VARIANCE_MODEL = _Keys(VarianceModel, "lowest highest gain", direction=_array, curve=_array)
_FINDING = _Keys(Finding, "check status message p_value size", rows=list, blames=list)


def _write_node(node: Node) -> list[Any]:
    """As a tree, since what text means depends on the columns that were there."""
    match node:
        case Name(name, computed):
            return ["name", name, computed and _write_node(computed)]
        case Number(value, text):
            return ["number", value, text]
        case Text(value):
            return ["text", value]
        case Unary(operator, operand):
            return ["unary", operator, _write_node(operand)]
        case Chain(operands, operators):
            return ["chain", operators, [*map(_write_node, operands)]]
    assert isinstance(node, Call)
    settings = [[name, _write_node(value)] for name, value in node.settings]
    return ["call", node.function, [*map(_write_node, children(node))], settings, node.positional]


def _read_node(stored: list[Any]) -> Node:
    match stored:
        case ["name", name, computed]:
            return Name(name, computed and _read_node(computed))
        case ["number", value, text]:
            return Number(float(value), text)
        case ["text", value]:
            return Text(value)
        case ["unary", operator, operand]:
            return Unary(operator, _read_node(operand))
        case ["chain", operators, operands]:
            return Chain(tuple(map(_read_node, operands)), tuple(operators))
    _, function, (first, *more), settings, positional = stored
    named = tuple((name, _read_node(value)) for name, value in settings)
    return Call(function, _read_node(first), named, positional, tuple(map(_read_node, more)))


def _write_definition(definition: Definition) -> Stored:
    return {
        "name": definition.name,
        "expression": _write_node(definition.node),
        "variables": [_VARIABLE.write(variable) for variable in definition.variables.values()],
        "constants": definition.constants,
        "inputs": definition.inputs,
        "order": definition.order,
        "panel": definition.panel,
    }


def _read_definition(stored: Stored) -> Definition:
    node, (variables, constants) = _read_node(stored["expression"]), _variables_and_constants(stored)
    return Definition(
        stored["name"], node, variables, constants, stored["inputs"], stored["order"], stored["panel"]
    )


def _variables_and_constants(stored: Stored) -> tuple[dict[str, Variable], Constants]:
    variables = {variable["name"]: _VARIABLE.read(variable) for variable in stored["variables"]}
    return variables, {call: tuple(map(float, values)) for call, values in stored["constants"].items()}


def _write(fit: Fit, checks: Checks) -> Stored:
    design, formula = fit.design, fit.design.formula
    place = {node: k for k, node in enumerate(formula.appearance)}
    profiles = fit.tally.profiles.copy()
    profiles[:2, ~np.isin(fit.tally.columns, formula.needed_columns)] = np.nan  # they are two rows' responses
    plan = {
        "response": _write_node(formula.response),
        "predictors": [_write_node(node) for node in formula.appearance],
        "terms": [[place[node] for node in term] for term in formula.terms],
        "intercept": formula.intercept,
        "offsets": [_write_node(node) for node in formula.offsets],
        "levels": [_LEVELS.write(design.levels.get(node)) for node in formula.appearance],
        "variables": [_VARIABLE.write(variable) for variable in design.variables.values()],
        "rule": _RULE.write(design.rule),
        "constants": design.constants,
        "centre": design.centre,
        "unit": design.unit,
    }
    stored = {
        "spec": _SPEC.write(fit.spec),
        "design": plan,
        "tally": _TALLY.write(replace(fit.tally, profiles=profiles)),
        "gram": fit.gram,
        "solution": _SOLUTION.write(fit.solution),
        "errors": _COVARIANCE.write(fit.covariance),
        "branches": fit.branches,
        "most_leverage": fit.most_leverage,
        "residual_shape": _SHAPE.write(fit.residual_shape),
        "spread": _VARIANCE_MODEL.write(fit.variance_model),
        "downweighted": fit.method.downweighted if isinstance(fit.method, MMEstimator) else None,
        "notes": [[note.kind, note] for note in fit.notes],
        "definitions": list(map(_write_definition, fit.derivation.definitions)),
        "columns": fit.derivation.outputs,
        "where": fit.derivation.where,
        "excluded": fit.excluded,
    }
    shown = {
        "findings": [_FINDING.write(f) for f in checks.findings],
        "notes": [[n.kind, n] for n in checks.notes],
    }
    return {"fit": stored, "shown": {"checks": shown}}


def _read_design(plan: Stored, text: str) -> Design:
    variables, constants = _variables_and_constants(plan)

    nodes = tuple(map(_read_node, plan["predictors"]))
    terms = tuple(tuple(nodes[k] for k in term) for term in plan["terms"])
    offsets = tuple(map(_read_node, plan["offsets"]))
    return Design(
        Formula(text, _read_node(plan["response"]), terms, plan["intercept"], offsets, nodes),
        variables,
        _RULE.read(plan["rule"]),
        constants,
        {node: _LEVELS.read(levels) for node, levels in zip(nodes, plan["levels"], strict=True) if levels},
        _array(plan["centre"]),
        _array(plan["unit"]),
    )


def _read(fit: Stored, checks: Stored) -> tuple[Fit, Checks]:
    spec = _SPEC.read(fit["spec"])
    return Fit(
        design=_read_design(fit["design"], spec.formula),
        gram=_array(fit["gram"]),
        solution=_SOLUTION.read(fit["solution"]),
        covariance=_COVARIANCE.read(fit["errors"]),
        level=spec.level,
        spec=spec,
        tally=_TALLY.read(fit["tally"]),
        method=LeastSquares() if fit["downweighted"] is None else MMEstimator(tuple(fit["downweighted"])),
        branches=_frozen(fit["branches"]),
        most_leverage=float(fit["most_leverage"]),
        residual_shape=_SHAPE.read(fit["residual_shape"]),
        variance_model=_VARIANCE_MODEL.read(fit["spread"]),
        notes=tuple(Note(*note) for note in fit["notes"]),
        derivation=Derivation(tuple(map(_read_definition, fit["definitions"])), fit["columns"], fit["where"]),
        excluded=fit["excluded"],
    ), Checks(list(map(_FINDING.read, checks["findings"])), [Note(*note) for note in checks["notes"]])


def _from_format_1(fit: Stored, checks: Stored) -> None:
    spec, errors = fit["spec"], fit["errors"]
    kind, words, allows_for = spec["se"], "classical", ["constant_variance", "independence"]
    if spec["method"] == "robust":
        kind, words, allows_for = "robust", ROBUST_ERRORS, []
    elif kind == "cluster":
        words = Clustered(spec["cluster"]).description(errors["clusters"])
    elif kind == "hac":
        words = NeweyWest(errors["lags"], spec["order"]).description()
    elif kind == "classical":
        allows_for = []
    else:
        words, allows_for = f"heteroscedasticity-robust ({kind.upper()})", allows_for[:1]
    errors |= {"kind": kind, "description": words, "allows_for": allows_for}
    spec |= dict.fromkeys(("where", "define", "panel", "frequencies"))
    fit |= {"definitions": [], "columns": {}, "where": None, "excluded": 0}
    plan = fit["design"]
    # A column called pi or NA was a column. Other names have their backticks.
    columns = [
        variable["name"] for variable in plan["variables"] if spell_name(variable["name"]) == variable["name"]
    ]
    for key in ("predictors", "offsets"):
        plan[key] = [_write_node(parse_expression(text, columns)) for text in plan[key]]
    plan["response"] = _write_node(parse_expression(plan["response"], columns))
    span = _TALLY.read(fit["tally"]).span(RESPONSE)
    fit["branches"] = _read_design(fit["design"], spec["formula"]).transform.branches(span)
    fit["downweighted"] = fit["downweighted"] if kind == "robust" else None
    for part in (fit, checks):
        part["notes"] = [["general", text] for text in part["notes"]]
    for finding in checks["findings"]:
        finding |= {"p_value": None, "size": None, "blames": []}


def _in_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so those are spelt out."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _in_json(value.tolist())
    if isinstance(value, Mapping):
        return {key: _in_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_in_json(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def save_model(fit: Fit, checks: Checks, path: files.PathLike) -> None:
    body = _in_json(_write(fit, checks))
    head = {
        "fitline_model": FORMAT,
        "written_by": __version__,
        "formula": fit.spec.formula,
        "sha256": _digest(body),
    }
    files.write(path, json.dumps(head | body, allow_nan=False, separators=(",", ":")) + "\n")


def load_model(path: files.PathLike) -> tuple[Fit, Checks]:
    try:
        with Path(path).expanduser().open("rb") as stream:
            start = stream.read(256)
            is_json = start.lstrip().startswith((b"{", b"\xef\xbb\xbf"))
            saved = json.loads(start + stream.read(_MOST_BYTES)) if is_json else None
    except OSError as error:
        raise FitlineError(f"Cannot read {quoted(path)}: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError):
        raise FitlineError(f"{quoted(path)} is damaged or cut short: it is not complete JSON.") from None
    if not isinstance(saved, dict) or type(number := saved.get("fitline_model")) is not int:
        raise FitlineError(
            f"{quoted(path)} is not a saved fitline model. Make one with model.save() or --save."
        )
    if number > FORMAT:
        raise FitlineError(
            f"{quoted(path)} is in model format {number}, newer than format {FORMAT}, "
            "which this fitline reads. Upgrade fitline."
        )
    with suppress(KeyError, TypeError, ValueError, IndexError):
        fit, checks = saved["fit"], saved["shown"]["checks"]
        is_intact = saved["sha256"] == _digest({key: saved[key] for key in ("fit", "shown")})
        if is_intact and saved["formula"] == fit["spec"]["formula"]:
            if number == 1:
                _from_format_1(fit, checks)
            return _read(fit, checks)
    raise FitlineError(f"{quoted(path)} is damaged or was edited: its contents do not match its checksum.")
