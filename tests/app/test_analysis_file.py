"""format-1.fitline was written by a release, and is never written again."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from support import EXAMPLES, same_fit

import fitline as fl
from fitline.app.analysis import DataFile
from fitline.app.analysis_file import analysis_text, read_analysis
from fitline.app.running import Running
from fitline.app.workspace import Workspace

GOLDEN = Path(__file__).with_name("format-1.fitline")


def test_format_1_opens_whole(tmp_path):
    analysis, path = read_analysis(GOLDEN), EXAMPLES / "wellbeing.csv"
    written, stored = (
        json.loads(text) | {"written_by": ""} for text in (analysis_text(analysis), GOLDEN.read_text())
    )
    assert written == stored
    expected = fl.lm(
        "log(strain) ~ sex + overtime * support",
        fl.read(path, missing_values={"age": 40}, levels={"sex": [2, 1]}),
        define={"overtime": "pmax(hours - 40, 0)"},
        where="age >= 25",
        value_labels={"sex": {1: "men", 2: "women"}},
        se="hc3",
    )
    same_fit(Running(Workspace(tmp_path), replace(analysis, file=DataFile(path.name, path))).model, expected)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:200], "not complete JSON"),
        (lambda text: "[" * 100_000, "not complete JSON"),
        (lambda text: "[]", "no saved analysis"),
        (lambda text: text.replace('"fitline_analysis": 1', '"fitline_analysis": 2'), "Upgrade fitline"),
        (lambda text: text.replace('"hc3"', "[]"), "was edited"),
    ],
)
def test_what_cannot_be_opened(write, change, words):
    with pytest.raises(fl.FitlineError, match=words):
        read_analysis(write(change(GOLDEN.read_text()), "a.fitline"))


def test_the_examples_are_those_of_the_manual():
    from fitline.app.examples import EXAMPLES as OWN

    for example in OWN.values():
        assert example.analysis.file.path.read_bytes() == (EXAMPLES / example.analysis.file.name).read_bytes()
