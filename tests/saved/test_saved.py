import json
from pathlib import Path

import pytest
from support import SURVEY, R, same_columns, simulated

import fitline as fl

MODELS = [
    ("y ~ x * g + z", {}),
    ("log(y) ~ poly(x, 2) + scale(z) + relevel(g, 'b')", {"se": "hc3"}),
    ("sqrt(y) ~ x + h + offset(z / 10)", {"weights": "w", "cluster": "site"}),
    ("y ~ 0 + x + I(2 * x) + I(z > 5)", {"lags": 2, "order": "time"}),
    ("y ~ x + g", {"method": "robust"}),
    ("y ~ 1", {"level": 0.9}),
]


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_a_loaded_model_prints_and_predicts_exactly_as_before(formula, options, tmp_path):
    model = fl.lm(formula, SURVEY, **options)
    model.save(tmp_path / "model.json")
    loaded = fl.load(tmp_path / "model.json")
    assert str(loaded) == str(model)
    assert loaded.to_dict() == model.to_dict()
    assert loaded.predict(R["new"]).equals(model.predict(R["new"]))
    with pytest.raises(fl.FitlineError, match="holds no rows"):
        loaded.advise()


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    fl.lm("log(y) ~ x + g", simulated(100_000)).save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 8000


def test_format_1_opens():
    model = fl.load(Path(__file__).with_name("format-1.json"))
    assert model.formula == "y ~ poly(x, 2) + scale(z) + h"
    found = model.predict(R["new"])
    same_columns(found.to_dicts(), R["weighted_predictions"][model.formula]["prediction"])
    assert found["extrapolated"].to_list() == [False, False, True]
    assert "Checks" in str(model)


def test_format_1_opens_with_every_optional_part():
    model = fl.load(Path(__file__).with_name("format-1-full.json"))
    fresh = fl.lm(model.formula, SURVEY, cluster="site", se="cr1", missing="mean")
    new = R["new"] | {"m": [None, 4, 5]}
    inside = fresh.predict(new)[:2].select(
        "fit", "mean"
    )  # beyond the data it keeps its own model of the spread
    same_columns(model.predict(new)[:2].to_dicts(), inside.to_dict(), 1e-3)
    same_columns(model.anova().rows, {"p_value": [row["p_value"] for row in fresh.anova().rows]})


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace('"n":90', '"n":91'), "damaged or was edited"),
        (lambda text: json.dumps(json.loads(text) | {"fitline_model": 99}), "Upgrade fitline"),
        (lambda text: json.dumps({"fitline_model": 1}), "damaged"),
        (lambda text: "[1, 2]", "not a saved fitline model"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, words, write):
    text = Path(__file__).with_name("format-1.json").read_text()
    with pytest.raises(fl.FitlineError, match=words):
        fl.load(write(damage(text), "model.json"))
