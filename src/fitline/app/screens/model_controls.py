"""The controls that build a model, set to the present plan."""

import json
from collections.abc import Iterator
from dataclasses import replace

from fitline.app.analysis import Plan
from fitline.app.choices import Choices, choices_of, interaction_name, predictor_forms, response_forms
from fitline.app.faults import Fault
from fitline.app.fields import COUNT_KINDS, KINDS, MODEL_OPTIONS, OPTIONS, Field
from fitline.app.jobs import View
from fitline.app.running import Running
from fitline.errors import FitlineError, listing
from fitline.formula.nodes import spell_name

_BLOCKS = {str(k): f"Block {k}" for k in range(1, 7)}
_RESPONSE = Field("response", "Response", help="What you want to explain.")
_RESPONSE_FORM = Field("response_form", "Form of the response")
_PREDICTORS = Field("predictor", "Predictors", "checklist")
_INTERACTIONS = Field("interaction", "Interactions", "checklist")
_EXPOSURE = Field("exposure", "Exposure", help="To model a rate.")
_RANDOM = Field("random", "Random effects for", help="Rows of one school or one patient may be alike.")
_VARYING = Field("varying", "Slopes that vary by group", "checklist")
_ABSORBED = Field(
    "absorbed", "Absorb the effects of", "selects", help="Only differences within a group count."
)
_NEEDS_A_FORM = (
    "It has several categories, and there is no ordinal or multinomial model. Take one against the rest, "
    "or their scores if they are ordered."
)


def chosen(work: Running) -> Choices:
    """Beside a typed formula that cannot be read, the controls stay as they were."""
    for plan in (work.analysis.plan, *reversed(work.analysis.tried)):
        try:
            return choices_of(plan.formula, work.source)
        except FitlineError:
            continue
    return Choices()


def _option_fields(work: Running, plan: Plan, choices: Choices, kind: str) -> dict[str, Field]:
    options, names = plan.options, work.columns
    fields = {name: OPTIONS[name] for name in MODEL_OPTIONS}
    fields |= {name: fields[name].of_columns(names.values(), "None") for name in ("order", "panel")}
    fields |= {name: fields[name].of_columns(names.values()) for name in ("cluster", "auxiliary")}
    numeric = [spell_name(name) for name in choices.forms if names.get(name, {}).get("sd")]
    hints = [*(f"1 / {name}{power}" for name in numeric[:3] for power in ("", "^2")), *map(spell_name, names)]
    fields["weights"] = fields["weights"].among(hints)
    idle = ["link", "intervals"] if kind == "linear" else []
    idle += [] if options.get("missing") == "impute" else ["imputations", "auxiliary"]
    idle += [] if options.get("se") == "hac" else ["lags"]
    return {
        name: own.showing(options.get(name))
        for name, own in fields.items()
        if name in options or name not in idle
    }


def _formula_fields(work: Running, choices: Choices, kind: str) -> Iterator[Field]:
    columns, own_kind = work.columns, work.analysis.plan.kind
    others = [row for name, row in columns.items() if name != choices.response or name in choices.forms]
    spelt = {spell_name(row["name"]): row["name"] for row in others}
    yield _RESPONSE.of_columns(columns.values(), None if choices.response else "Choose…").showing(
        choices.response
    )
    forms = response_forms(columns.get(choices.response), columns.values())
    yield replace(_RESPONSE_FORM, choices=forms).showing(choices.response_form)
    suited = {"": f"{KINDS[kind]}, to suit the response"} if kind and not own_kind else {}
    yield replace(OPTIONS["family"], choices=KINDS | suited).showing(own_kind)
    yield _PREDICTORS.of_columns(others).showing([*choices.forms])
    pairs = {json.dumps(own): interaction_name(own) for own in choices.possible_interactions()}
    yield replace(_INTERACTIONS, choices=pairs).showing([*map(json.dumps, choices.interactions)])
    rates = {"": "None"} | {f"offset(log({text}))": name for text, name in spelt.items()}
    if (exposure := next((term for term in choices.others if term in rates), None)) or kind in COUNT_KINDS:
        yield replace(_EXPOSURE, choices=rates).showing(exposure)
    further = {term: "No intercept" if term == "0" else term for term in choices.others if term != exposure}
    yield Field("other", "Other terms", "checklist", further).showing([*further])
    yield replace(_RANDOM, choices={"": "None", **spelt}).showing(choices.random)
    yield _VARYING.among(choices.forms).showing([*choices.varying])
    yield replace(_ABSORBED, choices=spelt).showing([*choices.absorbed])


def controls(work: Running, plan: Plan, choices: Choices) -> View:
    """`work` may be without the plan's time, if the data cannot be prepared with it."""
    columns = work.columns
    response = columns.get(choices.response, {})
    is_many = len(response.get("levels") or ()) > 2 and choices.response_form == spell_name(choices.response)
    kind = work.known_kind() if plan.formula and not is_many else ""
    fields = {own.name: own for own in _formula_fields(work, choices, kind)}
    return {
        "form_fault": Fault("response_form", _NEEDS_A_FORM) if is_many else None,
        "absent": [name for name in choices.forms if not work.source.has(name)],
        "choices": choices,
        "unreadable": listing(row["name"] for row in work.codebook.rows if row["name"] not in columns),
        "is_reshaped": any(form != spell_name(name) for name, form in choices.forms.items()),
        "fields": fields | _option_fields(work, plan, choices, kind),
        "forms": [
            Field(f"form:{name}", name, choices=predictor_forms(columns.get(name))).showing(form)
            for name, form in choices.forms.items()
        ],
        "steps": [
            Field(f"step:{name}", name, choices=_BLOCKS).showing(plan.steps.get(name))
            for name in (*choices.forms, *map(interaction_name, choices.interactions))
        ],
    }
