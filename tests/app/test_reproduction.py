"""On every screen, the Python and the command that are shown give the numbers that are shown."""

import re
import shlex
import shutil

import pytest
from support import EXAMPLES

from fitline.app.analysis import Analysis, DataFile, Plan
from fitline.app.running import Running
from fitline.app.screens.sections import SCREENS
from fitline.app.showing import for_the_page
from fitline.app.workspace import Workspace
from fitline.results.blocks import Paragraph, Table


def example(name):
    return DataFile(f"{name}.csv", EXAMPLES / f"{name}.csv")


FEW = {"bootstrap": {"resamples": ["100"]}}
CASES = {
    "wellbeing": Analysis(
        example("wellbeing"),
        reading={"missing_values": {"age": ["40", "41"]}},
        rows={
            "define": {"-long, hours=h": "pmax(hours - 40, 0)"},
            "where": "hours >= 25",
            "labels": {"age": "Age, in years", "-long, hours=h": "Overtime"},
            "value_labels": {"sex": {"1": "men", "2": "women"}},
        },
        plan=Plan("strain ~ age + sex + hours * support", options={"se": "hc3"}, steps={"support": 2}),
        tried=(Plan("strain ~ age + sex", options={"se": "hc3"}),),
        asked={**FEW, "inverse": {"y": ["30; 31"]}, "predict": {"at:age": ["30; 90"]}},
    ),
    "births": Analysis(
        example("births"),
        plan=Plan("low ~ pounds + smoker + hypertension"),
        tried=(Plan("low ~ pounds", options={"link": "probit"}),),
        asked={**FEW, "figures": {"kind": ["coefficients"], "width": ["4"]}},
    ),
    "standards": Analysis(
        example("standards"),
        plan=Plan("signal ~ conc", options={"weights": "1 / conc^2", "level": 0.9}),
        asked={**FEW, "inverse": {"by": ["sample"]}, "figures": {"equation": ["yes"]}},
        new_rows={"inverse": example("unknowns"), "predict-file": example("standards")},
    ),
}
EMPTY = {
    "wellbeing": "data crosstab reliability classification predict-file limits",
    "births": "data reliability slopes imputation predict-file inverse limits",
    "standards": "data crosstab reliability means slopes compare imputation classification",
}


@pytest.mark.parametrize("name", CASES)
def test_every_screen(name, tmp_path, monkeypatch, run, capsys):
    shutil.copytree(EXAMPLES, tmp_path / "own")
    monkeypatch.chdir(tmp_path / "own")
    work = Running(Workspace(tmp_path), CASES[name])
    for slug, screen in SCREENS.items():
        view = {}
        for more in screen.stages(work, {"name": work.source.columns[:1]}):
            view |= more
        if not view.get("code"):
            assert slug in EMPTY[name].split(), (slug, view.get("complaint"), view.get("results"))
            continue
        results = [*view.get("results", ()), *filter(None, [view.get("table")])]
        blocks = [block for result in results for block in result.blocks]
        tables = [block for block in blocks if isinstance(block, Table)]
        numbers = {
            own for table in tables for row in table.rows for own in re.findall(r"\d*\.\d+", " ".join(row))
        }
        for block in map(for_the_page, blocks):
            assert not isinstance(block, Paragraph) or not re.search(r'--\w|\w=[" .,]', block.text), block

        exec(view["code"].python, {})
        printed = capsys.readouterr().out
        if not slug.startswith("predict"):  # a frame prints other digits
            assert {own for own in numbers if own not in printed} == set(), slug
        outcomes = [run(*shlex.split(line)[1:]) for line in view["code"].shell.splitlines()]
        assert [errors for status, _, errors in outcomes if status] == [], view["code"].shell
        printed = "".join(output for _, output, _ in outcomes)
        assert {own for own in numbers if own not in printed} == set(), view["code"].shell


def test_columns_whose_names_look_like_flags(tmp_path, write, run):
    path = write("y,k=v,-d\n" + "".join(f"{k * k % 7},{k % 5},{k % 3}\n" for k in range(30)))
    analysis = Analysis(
        DataFile(str(path), path),
        reading={"missing_values": {"k=v": ["4"]}},
        rows={"labels": {"k=v": "a=b"}},
        plan=Plan("y ~ `k=v` + `-d`"),
    )
    for slug in ("correlations", "predict"):
        *_, last = SCREENS[slug].stages(Running(Workspace(tmp_path), analysis), {})
        assert run(*shlex.split(last["code"].shell.splitlines()[0])[1:])[::2] == (0, "")
