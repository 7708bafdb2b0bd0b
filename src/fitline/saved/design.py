"""A stored design: expressions as trees, variables, levels and computed columns."""

from collections.abc import Sequence
from typing import Any

from fitline.data.cells.levels import Levels
from fitline.data.variable import Variable
from fitline.formula.definition import Definition
from fitline.formula.design import Design
from fitline.formula.evaluate import Constants
from fitline.formula.nodes import Call, Chain, Name, Node, Number, Text, Unary, children
from fitline.formula.selection import RowRule
from fitline.formula.terms import Formula
from fitline.saved.values import Keys, Stored, array

_VARIABLE = Keys(Variable, "name kind scale declared order value_labels label missing_values rounding notes")
_LEVELS = Keys(Levels, "labels counts values value_codes")
_RULE = Keys(RowRule, "weights fills refuse_gaps")


def write_node(node: Node) -> list[Any]:
    """As a tree, since what text means depends on the columns that were there."""
    match node:
        case Name(name, computed):
            return ["name", name, computed and write_node(computed)]
        case Number(value, text):
            return ["number", value, text]
        case Text(value):
            return ["text", value]
        case Unary(operator, operand):
            return ["unary", operator, write_node(operand)]
        case Chain(operands, operators):
            return ["chain", operators, [*map(write_node, operands)]]
    assert isinstance(node, Call)
    settings = [[name, write_node(value)] for name, value in node.settings]
    return ["call", node.function, [*map(write_node, children(node))], settings, node.positional]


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


def write_definition(definition: Definition) -> Stored:
    return {
        "name": definition.name,
        "expression": write_node(definition.node),
        "variables": [_VARIABLE.write(variable) for variable in definition.variables.values()],
        "constants": definition.constants,
        "inputs": definition.inputs,
        "order": definition.order,
        "panel": definition.panel,
    }


def read_definition(stored: Stored) -> Definition:
    node, (variables, constants) = _read_node(stored["expression"]), _variables_and_constants(stored)
    return Definition(
        stored["name"], node, variables, constants, stored["inputs"], stored["order"], stored["panel"]
    )


def _variables_and_constants(stored: Stored) -> tuple[dict[str, Variable], Constants]:
    variables = {variable["name"]: _VARIABLE.read(variable) for variable in stored["variables"]}
    return variables, {call: tuple(map(float, values)) for call, values in stored["constants"].items()}


def write_design(design: Design, random: Sequence[Design] = ()) -> Stored:
    formula = design.formula
    place = {node: k for k, node in enumerate(formula.appearance)}
    return {
        "response": write_node(formula.response),
        "predictors": [write_node(node) for node in formula.appearance],
        "terms": [[place[node] for node in term] for term in formula.terms],
        "intercept": formula.intercept,
        "offsets": [write_node(node) for node in formula.offsets],
        "levels": [_LEVELS.write(design.levels.get(node)) for node in formula.appearance],
        "variables": [_VARIABLE.write(variable) for variable in design.variables.values()],
        "rule": _RULE.write(design.rule),
        "constants": design.constants,
        "centre": design.centre,
        "unit": design.unit,
        "is_generalised": design.is_generalised,
        "outcomes": _LEVELS.write(design.outcomes),
        "is_whole": design.is_whole,
        "groups": [[*map(write_node, factor)] for factor in formula.groups],
        "random": [*map(write_design, random)],
    }


def read_design(plan: Stored, text: str) -> Design:
    variables, constants = _variables_and_constants(plan)

    nodes = tuple(map(_read_node, plan["predictors"]))
    terms = tuple(tuple(nodes[k] for k in term) for term in plan["terms"])
    offsets = tuple(map(_read_node, plan["offsets"]))
    groups: Any = tuple(tuple(map(_read_node, factor)) for factor in plan["groups"])
    random = tuple(read_design(block, text).formula for block in plan["random"])
    return Design(
        Formula(
            text, _read_node(plan["response"]), terms, plan["intercept"], offsets, nodes, (), groups, random
        ),
        variables,
        _RULE.read(plan["rule"]),
        constants,
        {node: _LEVELS.read(levels) for node, levels in zip(nodes, plan["levels"], strict=True) if levels},
        array(plan["centre"]),
        array(plan["unit"]),
        plan["is_generalised"],
        _LEVELS.read(plan["outcomes"]),
        plan["is_whole"],
    )
