"""The stored format of an analysis, key by key. It holds choices, and neither data nor paths."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fitline.app.analysis import MOST_TRIED, Analysis, Plan
from fitline.app.fields import KINDS
from fitline.errors import FitlineError, quoted
from fitline.version import __version__

FORMAT, ENDING, MOST_BYTES = 1, ".fitline", 20_000_000
Test = Callable[[Any], bool]


def _is(*types: type) -> Test:
    return lambda value: type(value) in types


def _list_of(test: Test) -> Test:
    return lambda value: isinstance(value, list) and all(map(test, value))


def _dict_of(test: Test) -> Test:
    return lambda value: isinstance(value, dict) and all(map(test, value.values()))


def _some_of(tests: Mapping[str, Test]) -> Test:
    """No other key, so that a file from a stranger cannot name a scheduler to connect to."""
    return lambda value: isinstance(value, dict) and all(k in tests and tests[k](v) for k, v in value.items())


def _all_of(tests: Mapping[str, Test]) -> Test:
    return lambda value: _some_of(tests)(value) and value.keys() == tests.keys()


_TEXT, _NUMBER, _TEXTS = _is(str), _is(int, float), _list_of(_is(str))
_PLAN = _all_of(
    {
        "formula": _TEXT,
        "kind": lambda kind: _TEXT(kind) and kind in KINDS,
        "options": _some_of(
            dict.fromkeys(
                ("weights", "se", "missing", "method", "link", "intervals", "order", "panel"), _TEXT
            )
            | dict.fromkeys(("lags", "imputations", "level", "floor", "ceiling"), _NUMBER)
            | dict.fromkeys(("cluster", "auxiliary"), _TEXTS)
        ),
        "steps": _dict_of(_is(int)),
    }
)
_ANALYSIS = _all_of(
    {
        "fitline_analysis": _is(int),
        "written_by": _TEXT,
        "data": _TEXT,
        "reading": _some_of(
            dict.fromkeys(("sheet", "separator", "decimal", "encoding", "date_order"), _TEXT)
            | dict.fromkeys(("header_row", "footer_rows"), _NUMBER)
            | dict.fromkeys(("missing_values", "levels"), _dict_of(_TEXTS))
            | {"scales": _dict_of(_TEXT)}
        ),
        "rows": _some_of(
            dict.fromkeys(("where", "frequencies"), _TEXT)
            | dict.fromkeys(("define", "labels"), _dict_of(_TEXT))
            | {"value_labels": _dict_of(_dict_of(_TEXT))}
        ),
        "model": _PLAN,
        "before_advice": lambda plan: plan is None or _PLAN(plan),
        "tried": _list_of(_PLAN),
        "asked": _dict_of(_dict_of(_TEXTS)),
    }
)


def plan_keys(plan: Plan) -> dict[str, Any]:
    return {"formula": plan.formula, "kind": plan.kind, "options": plan.options, "steps": plan.steps}


def read_plan(keys: Any) -> Plan:
    if not _PLAN(keys):
        raise FitlineError("That is not a model that fitline wrote.")
    return Plan(keys["formula"], keys["kind"], keys["options"], keys["steps"])


def analysis_text(analysis: Analysis) -> str:
    keys = {
        "fitline_analysis": FORMAT,
        "written_by": __version__,
        "data": analysis.file.title if analysis.file else analysis.made_with,
        "reading": analysis.reading,
        "rows": analysis.rows,
        "model": plan_keys(analysis.plan),
        "before_advice": analysis.before_advice and plan_keys(analysis.before_advice),
        "tried": [plan_keys(plan) for plan in analysis.tried],
        "asked": analysis.asked,
    }
    return json.dumps(keys, indent=1) + "\n"


def is_analysis(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ENDING or b'"fitline_analysis":' in file.read(40)


def read_analysis(path: Path) -> Analysis:
    name = quoted(path.name)
    if path.stat().st_size > MOST_BYTES:
        raise FitlineError(f"{name} is past the limit of {MOST_BYTES // 10**6} MB for a saved analysis.")
    try:
        keys = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise FitlineError(f"{name} is no saved analysis, or is damaged: it is not complete JSON.") from None
    number = keys.get("fitline_analysis") if isinstance(keys, dict) else None
    if isinstance(number, int) and number > FORMAT:
        raise FitlineError(
            f"{name} is in analysis format {number}, newer than format {FORMAT}, which this fitline reads. "
            "Upgrade fitline."
        )
    if not _ANALYSIS(keys):
        raise FitlineError(f"{name} is no saved analysis, or was edited: it has other keys or values.")
    return Analysis(
        made_with=keys["data"],
        reading=keys["reading"],
        rows=keys["rows"],
        plan=read_plan(keys["model"]),
        before_advice=keys["before_advice"] and read_plan(keys["before_advice"]),
        tried=tuple(map(read_plan, keys["tried"][-MOST_TRIED:])),
        asked=keys["asked"],
    )
