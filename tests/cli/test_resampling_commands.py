"""The commands give what the methods give."""

import json

import pytest
from support import EXAMPLES

import fitline as fl

AIR, FORMULA = EXAMPLES / "airquality.csv", "Ozone ~ Wind + Solar.R"


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("cv --folds 4 --seed 2", lambda model: model.cv(4, seed=2)),
        ("cv --folds loo", lambda model: model.cv("loo")),
        (f"score --new {AIR}", lambda model: model.score(AIR)),
        (
            "bootstrap --resamples 99 --estimate=-1/Wind",
            lambda model: model.bootstrap(99, estimate="-1/Wind"),
        ),
        ("anova --missing impute --auxiliary Temp --imputations 3", lambda _: imputed().anova()),
    ],
)
def test_a_command(run, words, call):
    command, *flags = words.split(" ", 2) if words.startswith("score") else words.split()
    status, out, _ = run(command, AIR, FORMULA, *flags, "--json")
    assert (status, json.loads(out)) == (0, call(fl.lm(FORMULA, AIR)).to_dict())


def imputed():
    return fl.lm(FORMULA, AIR, missing="impute", auxiliary=["Temp"], imputations=3)
