"""From the Model screen's form to the plan that it describes."""

import json
import re
from dataclasses import replace

from fitline.app.analysis import Analysis, Entries, Plan, given, without
from fitline.app.analysis_file import read_plan
from fitline.app.choices import Choices
from fitline.app.fields import COUNT_KINDS, KINDS, MODEL_OPTIONS, OPTIONS, first, number_in
from fitline.formula.nodes import spell_name

_OF_CHOICES = (
    "predictor",
    "interaction",
    "other",
    "varying",
    "was_response",
    "response_form",
    "family",
    "floor",
    "ceiling",
    "exposure",
)


def _choices_in(form: Entries) -> Choices:
    def ticked(name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, form.get(name, ()))))

    response = first(form, "response")
    is_new = response != first(form, "was_response")
    keeps_exposure = not is_new and first(form, "family") in ("", *COUNT_KINDS)
    # Those that were there keep their order, and new ones follow.
    kept = {key.removeprefix("form:"): first(form, key) for key in form if key.startswith("form:")}
    names = [name for name in ticked("predictor") if not (is_new and name == response)]
    forms = {name: text for name, text in kept.items() if name in names}
    forms |= {name: spell_name(name) for name in names if name not in forms}
    crossed = [own for own in map(tuple, map(json.loads, ticked("interaction"))) if forms.keys() >= set(own)]
    return Choices(
        response,
        spell_name(response) if is_new else first(form, "response_form"),
        forms,
        crossed,
        [*ticked("other"), *(ticked("exposure") if keeps_exposure else [])],
        first(form, "random"),
        [name for name in ticked("varying") if name in forms],
        ticked("absorbed"),
    )


def _plan_in(form: Entries, old: Plan) -> Plan:
    formula, kind = first(form, "formula").strip(), first(form, "family")
    if "response" not in form:  # the controls had not come yet
        return replace(old, formula=formula)
    options = given({name: OPTIONS[name].entered(form) for name in MODEL_OPTIONS})
    choices = _choices_in(form)
    if formula == first(form, "was_formula"):
        formula = formula if choices.signature == first(form, "was_chosen") else choices.formula
    elif "|" not in formula:  # a tick that ended the typing is sent along with it
        added = [text for name, text in choices.forms.items() if f"form:{name}" not in form]
        formula = " + ".join([formula, *added])
    left, response = formula.rpartition("~")[0], first(form, "was_response")
    is_same = response and re.search(rf"(?i)(?<![\w.]){re.escape(response)}(?![\w.])", left)
    if left and formula != old.formula and not is_same:
        kind, options = "", without(options, "floor", "ceiling")
    if kind != old.kind:
        options = without(options, "link", "intervals")
    if options.get("missing") != "impute":
        options = without(options, "imputations", "auxiliary")
    if options.get("se") != old.options.get("se") and options.get("se") != "hac":
        options = without(options, "lags")
    steps = {
        key.removeprefix("step:"): number_in(first(form, key)) for key in form if key.startswith("step:")
    }
    later = {name: step for name, step in steps.items() if isinstance(step, int) and step > 1}
    return Plan(formula, kind if kind in KINDS else "", options, later)


def _with_response(analysis: Analysis, form: Entries) -> Analysis:
    """Arrow keys pass through other responses, which must not use up the predictors on their way."""
    earlier = analysis.asked.get("model") or {
        key: values
        for key, values in form.items()
        if key in _OF_CHOICES or key.startswith(("form:", "step:"))
    }
    chosen = {key: values for key, values in form.items() if not key.startswith("form:")}
    plan = _plan_in({**chosen, **earlier, "was_chosen": []}, analysis.plan)
    return analysis.with_plan(plan, has_failed="has_failed" in form).asking("model", earlier)


def edited(analysis: Analysis, form: Entries) -> Analysis:
    is_typed = first(form, "formula").strip() != first(form, "was_formula")
    has_new_tick = any(name and f"form:{name}" not in form for name in form.get("predictor", ()))
    if first(form, "response") != first(form, "was_response") and not (is_typed or has_new_tick):
        return _with_response(analysis, form)
    analysis = analysis.asking("model", {})
    if "apply" in form and not is_typed:  # or the advice is for a model that has just been replaced
        return analysis.with_plan(read_plan(json.loads(first(form, "apply"))), is_advised=True)
    if "undo" in form and analysis.before_advice and not is_typed:
        return analysis.with_plan(analysis.before_advice)
    return analysis.with_plan(_plan_in(form, analysis.plan), has_failed="has_failed" in form)
