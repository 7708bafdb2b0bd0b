"""From each earlier format to the next."""

from fitline.fitting.cluster_errors import cr1_description
from fitline.fitting.robust import ROBUST_ERRORS
from fitline.fitting.series_errors import newey_west_description
from fitline.fitting.tally import RESPONSE
from fitline.formula.nodes import spell_name
from fitline.formula.parser import parse_expression
from fitline.saved.design import read_design, write_node
from fitline.saved.keys import TALLY
from fitline.saved.values import Stored

_PLAIN_DESIGN: Stored = {
    "groups": [],
    "random": [],
    "is_generalised": False,
    "outcomes": None,
    "is_whole": False,
}


def from_format_1(fit: Stored, checks: Stored) -> None:
    spec, errors = fit["spec"], fit["errors"]
    kind, words, allows_for = spec["se"], "classical", ["constant_variance", "independence"]
    if spec["method"] == "robust":
        kind, words, allows_for = "robust", ROBUST_ERRORS, []
    elif kind == "cluster":
        words = cr1_description(spec["cluster"], f"{errors['clusters']:,}", errors["clusters"] - 1)
    elif kind == "hac":
        words = newey_west_description(errors["lags"], spec["order"])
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
        plan[key] = [write_node(parse_expression(text, columns)) for text in plan[key]]
    plan["response"] = write_node(parse_expression(plan["response"], columns))
    plan |= _PLAIN_DESIGN
    span = TALLY.read(fit["tally"]).span(RESPONSE)
    fit["branches"] = read_design(fit["design"], spec["formula"]).transform.branches(span)
    fit["downweighted"] = fit["downweighted"] if kind == "robust" else None
    for part in (fit, checks):
        part["notes"] = [["general", text] for text in part["notes"]]
    for finding in checks["findings"]:
        finding |= {"p_value": None, "size": None, "blames": []}


def from_format_2(fit: Stored, checks: Stored) -> None:
    fit["design"] |= _PLAIN_DESIGN
    fit["errors"] |= {"seen": None, "coefficient_df": None, "freedom": None, "untested": [], "limits": None}
    fit["spec"] |= {"family": None, "link": None, "intervals": "auto", "floor": None, "ceiling": None}
    if fit["spread"]:
        fit["spread"]["most_beyond"] = 3.0
    downweighted = fit.pop("downweighted")
    fit["method"] = (
        ["least_squares", {}] if downweighted is None else ["robust", {"downweighted": downweighted}]
    )
    fit |= {"groups": None, "eliminated": None, "family": None}


def from_format_3(fit: Stored, checks: Stored) -> None:
    fit["spec"] |= {"imputations": None, "auxiliary": None, "seed": 0}
    fit |= {"pooling": None, "chosen": None}
    for finding in checks["findings"]:
        finding["fact"] = finding["message"]


MIGRATIONS = (from_format_1, from_format_2, from_format_3)
