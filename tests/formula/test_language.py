import contextlib
import random

import numpy as np
import pytest
from support import close, same_fit, simulated

import fitline as fl
from fitline.formula.nodes import spell
from fitline.formula.parser import parse_expression

DATA = simulated(40)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ x:z + g + x", "(Intercept) g[b] g[c] x x:z"),
        ("y ~ . - w - g", "(Intercept) x z"),
        ("y ~ x:z + x:g", "(Intercept) x:z x:g[a] x:g[b] x:g[c]"),
        ("y ~ g − 1", "g[a] g[b] g[c]"),
        ("y ~ relevel(g, “c”)", '(Intercept) relevel(g, "c")[a] relevel(g, "c")[b]'),
        ("y ~ X", "(Intercept) X"),
    ],
)
def test_terms(formula, terms):
    assert " ".join(fl.lm(formula, DATA).coef) == terms


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("center(x)", DATA["x"] - DATA["x"].mean()),
        ("boxcox(x, 0.3)", (DATA["x"] ** 0.3 - 1) / 0.3),
        ("reverse(x)", DATA["x"].max() + 1 - DATA["x"]),
        ("reverse(x, max = 10)", 11 - DATA["x"]),
        ("I(-x^2 + 2^-1)", 0.5 - DATA["x"] ** 2),
        ("log(x, base = 3)", np.log(DATA["x"]) / np.log(3)),
        ("I(g == 'b' | x > 8)", 1.0 * ((DATA["g"] == "b") | (DATA["x"] > 8))),
    ],
)
def test_functions(term, values):
    close(list(fl.lm(f"y ~ {term}", DATA).coef.values()), np.polyfit(values, DATA["y"], 1)[::-1])


def test_any_name_is_a_column():
    names = {"yield": "y", "log": "x", "Sepal.Width": "z", "dose (mg)": "w", "class": "g"}
    data = {name: DATA[own] for name, own in names.items()}
    found = fl.lm("yield ~ log(log) + Sepal.Width + `dose (mg)` + class", data)
    close(list(found.coef.values()), list(fl.lm("y ~ log(x) + z + w + g", DATA).coef.values()))


def test_a_dot_leaves_out_the_response():
    same_fit(fl.lm("log(y) ~ .", DATA), fl.lm("log(y) ~ x + z + g + w", DATA))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x + x^2", r"I\(x\^2\)"),
        ("y ~ x +", "at its end"),
        ("y ~ x z", "character 7"),
        ("y = x", 'no "~"'),
        ("y ~ __import__('os')", "no function"),
        ("y ~ x * (1 | g)", "on its own"),
        ("y ~ " + "(" * 100 + "x" + ")" * 100, "limit of 40"),
        ("y ~ " + "x + " * 60_000 + "x", "limit of 200,000"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_formula_is_explained(formula, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm(formula, DATA)


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice([*"xzgwxzg.012", "'b'", "0.5", "1e308", "TRUE", "`y`"])
    a, b = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    one = ["I", "log", "sqrt", "exp", "scale", "center", "reverse", "factor", "offset", "abs", "-", "!", ""]
    two = ["poly", "boxcox", "relevel", "log", "scale", "reverse"]
    sign = rng.choice(["+", "+", "-", "*", ":", "/", "^", "%in%", ">", "==", "&"])
    return rng.choice(
        [f"{rng.choice(one)}({a})"] * 3 + [f"{rng.choice(two)}({a}, {b})"] + [f"{a} {sign} {b}"] * 3
    )


def test_any_formula_fits_or_raises_fitline_error():
    rng, fitted = random.Random(0), 0
    for k in range(6000):
        response = "y" if k % 4 else random_expression(rng, 2).replace("x", "y")
        text = f"{response} ~ {random_expression(rng, 3)}"
        if k % 5 == 0:
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice("()`\"',=~\\\0é ") + text[at + 1 :]
        with contextlib.suppress(fl.FitlineError):
            fitted += len(fl.lm(text, DATA).predict({name: DATA[name][:2] for name in DATA})) == 2
    assert fitted > 600


def test_spelling_parses_back_to_the_same_tree():
    rng, parsed = random.Random(1), []
    for _ in range(1000):
        with contextlib.suppress(fl.FitlineError):
            parsed.append(parse_expression(random_expression(rng, 4)))
    assert len(parsed) > 500
    assert [parse_expression(spell(node)) for node in parsed] == parsed
