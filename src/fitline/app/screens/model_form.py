"""The controls that build a model, and the plan that they describe."""

import json
from dataclasses import replace

from fitline.app.analysis import Analysis, Entries, Plan, given, without
from fitline.app.analysis_file import read_plan
from fitline.app.choices import Choices, choices_of, interaction_name, predictor_forms, response_forms
from fitline.app.fields import KINDS, OPTIONS, Field, first, number_in
from fitline.app.jobs import View
from fitline.app.running import Running
from fitline.errors import FitlineError, listing
from fitline.formula.nodes import spell_name

_MOST_BLOCKS = 6
_OF_RESPONSE = ("floor", "ceiling", "link", "intervals")
_OPTIONS = ("cluster", "order", "panel", "weights", "missing", "imputations", "auxiliary", "se", "lags",
            "method", "level", *_OF_RESPONSE)  # fmt: skip
_COUNTS = ("auto", "poisson", "negative_binomial", "quasipoisson")
_RANDOM = "Rows of one group, such as a school or a patient, may be alike."
_ABSORBED = "Fixed effects: only differences within a group count."


def chosen(work: Running) -> Choices:
    """Beside a typed formula that cannot be read, the controls stay as they were."""
    for plan in (work.analysis.plan, *reversed(work.analysis.tried)):
        try:
            return choices_of(plan.formula, work.source)
        except FitlineError:
            continue
    return Choices()


def _option_fields(work: Running, kind: str) -> dict[str, Field]:
    options, names = work.analysis.plan.options, work.columns
    fields = {name: OPTIONS[name] for name in _OPTIONS}
    fields |= {name: fields[name].of_columns(names.values(), "None") for name in ("order", "panel")}
    fields |= {name: fields[name].of_columns(names.values()) for name in ("cluster", "auxiliary")}
    idle = ["link", "intervals"] if kind == "linear" else []
    idle += [] if options.get("missing") == "impute" else ["imputations", "auxiliary"]
    idle += [] if options.get("se") == "hac" else ["lags"]
    return {
        name: own.showing(options.get(name))
        for name, own in fields.items()
        if name in options or name not in idle
    }


def controls(work: Running, choices: Choices) -> View:
    plan, columns = work.analysis.plan, work.columns
    kind = work.known_kind() if plan.formula else ""
    others = [name for name in columns if name != choices.response or name in choices.forms]
    spelt = {spell_name(name): name for name in others}
    kinds = KINDS | ({"": f"{KINDS[kind]}, to suit the response"} if kind and not plan.kind else {})
    steps = {str(k): f"Block {k}" for k in range(1, _MOST_BLOCKS + 1)}
    pairs = {json.dumps(own): interaction_name(own) for own in choices.possible_interactions()}
    rates = {"": "None"} | {f"offset(log({text}))": name for text, name in spelt.items()}
    exposure = next((term for term in choices.others if term in rates), None) if kind in _COUNTS else None
    further = {term: "No intercept" if term == "0" else term for term in choices.others if term != exposure}
    fields = [
        Field("response", "Response", help="What you want to explain.")
        .of_columns(columns.values(), "Choose…")
        .showing(choices.response),
        Field(
            "response_form", "Form of the response", choices=response_forms(columns.get(choices.response))
        ).showing(choices.response_form),
        replace(OPTIONS["family"], choices=kinds).showing(plan.kind),
        Field("predictor", "Predictors", "checklist")
        .of_columns(columns[name] for name in others)
        .showing([*choices.forms]),
        Field("interaction", "Interactions", "checklist", pairs).showing(
            [*map(json.dumps, choices.interactions)]
        ),
        Field("other", "Other terms", "checklist", further).showing([*further]),
        Field("random", "Random effects for", choices={"": "None", **spelt}, help=_RANDOM).showing(
            choices.random
        ),
        Field("varying", "Slopes that vary by group", "checklist")
        .among(choices.forms)
        .showing([*choices.varying]),
        Field("absorbed", "Absorb the effects of", "selects", spelt, _ABSORBED).showing([*choices.absorbed]),
    ]
    if kind in _COUNTS:
        fields.append(Field("exposure", "Exposure", choices=rates, help="To model a rate.").showing(exposure))
    return {
        "choices": choices,
        "unreadable": listing(row["name"] for row in work.codebook.rows if row["name"] not in columns),
        "is_reshaped": any(form != spell_name(name) for name, form in choices.forms.items()),
        "fields": {own.name: own for own in fields} | _option_fields(work, kind),
        "forms": [
            Field(f"form:{name}", name, choices=predictor_forms(columns.get(name))).showing(form)
            for name, form in choices.forms.items()
        ],
        "steps": [
            Field(f"step:{name}", name, choices=steps).showing(plan.steps.get(name))
            for name in (*choices.forms, *map(interaction_name, choices.interactions))
        ],
    }


def _choices_in(form: Entries) -> Choices:
    def ticked(name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, form.get(name, ()))))

    response = first(form, "response")
    is_new = response != first(form, "was_response")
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
        [*ticked("other"), *ticked("exposure")],
        first(form, "random"),
        [name for name in ticked("varying") if name in forms],
        ticked("absorbed"),
    )


def _plan_in(form: Entries, old: Plan) -> Plan:
    formula, kind = first(form, "formula").strip(), first(form, "family")
    if "response" not in form:  # the controls had not come yet
        return replace(old, formula=formula)
    options = given({name: OPTIONS[name].entered(form) for name in _OPTIONS})
    if formula == first(form, "was_formula") and (choices := _choices_in(form)).signature != first(
        form, "was_chosen"
    ):
        formula = choices.formula
    if formula.rpartition("~")[0].strip() != old.formula.rpartition("~")[0].strip():
        options = without(options, "floor", "ceiling")
    if first(form, "response") != first(form, "was_response"):
        kind = ""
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


def edited(analysis: Analysis, form: Entries) -> Analysis:
    if "apply" in form:
        return analysis.with_plan(read_plan(json.loads(first(form, "apply"))), is_advised=True)
    if "undo" in form and analysis.before_advice:
        return analysis.with_plan(analysis.before_advice)
    return analysis.with_plan(_plan_in(form, analysis.plan))
