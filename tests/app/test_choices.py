"""Any formula can be taken apart into controls and put together again."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXAMPLES

import fitline as fl
from fitline.app.choices import choices_of, predictor_forms, response_forms
from fitline.formula.terms import read_formula

DATA = fl.read({name: [1.0, 2.0] for name in ("y", "a", "b", "g", "dose (mg)")})
PARTS = ["a", "log(a)", "I(a^2)", "b", "cut(b, 3)", "`dose (mg)`", "factor(g)", "I(a / b)", "ns(b, 3)"]
ENDINGS = ["", " - 1", " + offset(b)", " | g", " | g^b + a", " + (1 | g)", " + (1 + a | g)", " + (a || g)"]
TERMS = st.lists(st.sampled_from(PARTS), min_size=1, max_size=3, unique=True).flatmap(
    lambda parts: st.sampled_from([":".join(parts), " * ".join(parts)])
)


def meaning(text):
    def terms(formula):
        return set(map(frozenset, formula.terms)), formula.intercept

    found = read_formula(text, DATA.columns, DATA.resolve)
    return found.response, terms(found), found.offsets, found.groups, [*map(terms, found.random)]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(["y", "log(Y)", "cbind(y, g)"]),
    st.lists(TERMS, min_size=1, max_size=4),
    st.sampled_from(ENDINGS),
)
def test_the_controls_hold_the_whole_formula(response, terms, ending):
    text = f"{response} ~ {' + '.join(terms)}{ending}"
    assert meaning(choices_of(text, DATA).formula) == meaning(text)


def test_what_has_a_control_is_no_other_term():
    found = choices_of("log(y) ~ (a + I(a^2)) * g + b + (1 + b | g)", DATA)
    assert (found.response, found.interactions, found.others) == ("y", [("a", "g")], [])
    assert (found.forms["a"], found.random, found.varying) == ("a + I(a^2)", "g", ("b",))
    assert found.blocks({"g": 3}) == ["a + I(a^2) + b", "g + (a + I(a^2)):g"]


@pytest.mark.parametrize("name", ["age", "education", "sex"])
def test_every_form_on_offer_can_be_fitted(name):
    data = fl.read(EXAMPLES / "survey.csv", levels={"education": ["primary", "secondary", "tertiary"]})
    [column] = fl.describe(data, [name]).rows
    for form in predictor_forms(column):
        assert choices_of(fl.lm(f"trust ~ {form}", data).formula, data).forms == {name: form}
    for form in response_forms(column).keys() - {name, f"logit({name})"}:
        assert choices_of(fl.lm(f"{form} ~ trust", data).formula, data).response_form == form
