import json

import numpy as np
import polars as pl
import pytest
from support import SURVEY, TREES, close, column

import fitline as fl

FORMULA = "y ~ x * h + g"
MODEL = fl.lm(FORMULA, SURVEY)
PREPARING = ["--where", "z > 3", "--define", "far=x >= 5", "--frequencies", "dose"]
PREPARED = {"where": "z > 3", "define": {"far": "x >= 5"}, "frequencies": "dose"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["anova", FORMULA, "--type", 3], lambda: MODEL.anova(3)),
        (["check", FORMULA], MODEL.check),
        (["test", FORMULA, "g[b] = g[c]"], lambda: MODEL.test("g[b] = g[c]")),
        (["means", FORMULA, "g,h", "--at", "x=2,3"], lambda: MODEL.means(["g", "h"], at={"x": [2, 3]})),
        (["contrasts", FORMULA, "g", "--by", "h"], lambda: MODEL.contrasts("g", by="h")),
        (["slopes", FORMULA, "x", "--by", "h"], lambda: MODEL.slopes("x", by="h")),
        (["vif", FORMULA], MODEL.vif),
        (["tests", FORMULA], MODEL.tests),
        (["boxcox", FORMULA], MODEL.boxcox),
        (["compare", "y ~ x", FORMULA], lambda: fl.compare(fl.lm("y ~ x", SURVEY), MODEL)),
        (
            ["blocks", "y", "x", "g + m", "--se", "hc3"],
            lambda: fl.blocks("y", ["x", "g + m"], SURVEY, se="hc3"),
        ),
        (["table", FORMULA, "--style", "economics"], lambda: fl.table(MODEL, style="economics")),
        (["predict", "y ~ x", "--inverse", "-1e1"], lambda: fl.lm("y ~ x", SURVEY).inverse(-10)),
        (["cor", "y", "x", "--given", "z", "g"], lambda: fl.cor(SURVEY, ["y", "x"], given=["z", "g"])),
        (["cov", "y", "m"], lambda: fl.cov(SURVEY, ["y", "m"])),
        (["crosstab", "g", "h"], lambda: fl.crosstab(SURVEY, "g", "h")),
        (
            ["describe", "--missing-values", "-99,4"],
            lambda: fl.describe(fl.read(SURVEY, missing_values=[-99, 4])),
        ),
        (["vcov", FORMULA], MODEL.vcov),
        (
            ["estimate", "y ~ w + h", "-w/(2*h[yes])"],
            lambda: fl.lm("y ~ w + h", SURVEY).estimate("-w/(2*h[yes])"),
        ),
        (["estimate", "y ~ w + h", "-h[yes]/w"], lambda: fl.lm("y ~ w + h", SURVEY).estimate("-h[yes]/w")),
        (["reliability", "z", "m", *PREPARING], lambda: fl.reliability(SURVEY, ["z", "m"], **PREPARED)),
        (["crosstab", "g", "far", *PREPARING], lambda: fl.crosstab(SURVEY, "g", "far", **PREPARED)),
        (["fit", "y ~ far", "--by", "g", *PREPARING], lambda: fl.lm("y ~ far", SURVEY, by="g", **PREPARED)),
        (["cor", "x", "y", "--by", "g", *PREPARING], lambda: fl.cor(SURVEY, ["x", "y"], by="g", **PREPARED)),
        (["describe", "x", "--by", "g", "--by", "h"], lambda: fl.describe(SURVEY, ["x"], by=["g", "h"])),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_command_prints_what_python_gives(arguments, expected, run):
    verb, *rest = arguments
    assert run(verb, SURVEY, *rest) == (0, f"{expected()}\n", "")
    assert json.loads(run(verb, SURVEY, *rest, "--json")[1]) == expected().to_dict()


def test_fit_as_json_adds_the_checks(run):
    assert json.loads(run("fit", SURVEY, FORMULA, "--json")[1]) == MODEL.to_dict() | {
        "checks": MODEL.check().to_dict()
    }


def test_read_writes_the_prepared_rows_and_says_what_it_did(run, tmp_path):
    expected = fl.read(SURVEY, where="z > 3", define={"far": "x >= 5"}).to_polars()
    status, _, errors = run("read", SURVEY, *PREPARING[:4], "-o", tmp_path / "kept.parquet")
    assert status == 0
    assert pl.read_parquet(tmp_path / "kept.parquet").equals(expected)
    assert f"Kept {expected.height} of 90 rows" in errors
    assert json.loads(run("read", SURVEY, *PREPARING[:4], "--json")[1])["rows"] == expected.to_dicts()


def test_a_saved_model_predicts_at_raw_values(run, tmp_path):
    run("fit", SURVEY, "y ~ far", *PREPARING, "--save", tmp_path / "model.json")
    rows = json.loads(run("predict", tmp_path / "model.json", "--at", "x=1,9", "--json")[1])["rows"]
    close(column(rows, "fit"), np.cumsum(list(fl.lm("y ~ far", SURVEY, **PREPARED).coef.values())))


def test_save_then_predict(run, tmp_path):
    saved, out, model = (
        tmp_path / "model.json",
        tmp_path / "out.csv",
        fl.lm("log(Volume) ~ log(Girth)", TREES),
    )
    run("fit", TREES, model.formula, "--save", saved)
    rows = json.loads(run("predict", saved, "--at", "Girth=10,25", "--json")[1])["rows"]
    close(column(rows, "upper"), model.predict({"Girth": [10, 25]})["upper"])
    assert column(rows, "extrapolated") == [False, True]
    run("predict", saved, "--new", TREES, "-o", out)
    assert pl.read_csv(out).equals(model.predict())


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_pictures(ending, start, run, tmp_path):
    run("plot", TREES, "Volume ~ Girth", "--kind", "qq", "-o", tmp_path / f"a.{ending}")
    assert (tmp_path / f"a.{ending}").read_bytes().startswith(start)


def test_only_a_strict_check_fails_on_a_warning(run):
    statuses = [run("check", TREES, "Volume ~ Girth", *flag)[0] for flag in ([], ["--strict"])]
    assert [*statuses, run("check", TREES, "log(Volume) ~ log(Girth)", "--strict")[0]] == [0, 1, 0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", TREES, "Volume ~ Grith"], 'Did you mean "Girth"'),
        (["fit", TREES, "Volume ~ Girth", "--weigths", "Height"], "--weigths"),
        (["fit", TREES, "Volume ~ Girth", "-o", TREES], "is an input file"),
        (["fit", TREES], "A formula must follow"),
        (["predict", TREES, "Volume ~ Girth"], "Say what to predict"),
        (["cor", "absent.csv"], "There is no file"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(arguments, words, run):
    status, output, errors = run(*arguments)
    assert (status, output, len(errors.splitlines())) == (2, "", 1)
    assert words in errors


def test_saved_models_compare_and_can_be_refreshed(run, tmp_path):
    models, paths = (fl.lm("y ~ x", SURVEY), MODEL), (tmp_path / "a.json", tmp_path / "b.json")
    for model, path in zip(models, paths, strict=True):
        model.save(path)
        fl.load(path).save(path)
    assert run("compare", *paths)[1] == f"{fl.compare(*models)}\n"
    assert run("table", paths[1])[1] == f"{fl.table(MODEL)}\n"
