"""where, define, weights and frequencies give what the same rows, prepared by hand, would give."""

import json
import shlex
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from support import SURVEY, close, column, said, same_checks, same_fit, same_json

import fitline as fl

FRAME = pd.read_csv(SURVEY)
FORMULA = "log(y) ~ ns(x, 3) + scale(z) * h + m + cut(w, 3)"
OPTIONS = [
    {},
    {"weights": "1 / x"},
    {"se": "hc3", "missing": "median"},
    {"cluster": "site", "missing": "mean"},
]
ANALYSES = {
    "pearson": lambda data, **rows: fl.cor(data, ["x", "y", "m"], **rows),
    "ranks": lambda data, **rows: fl.cor(data, ["x", "m"], method="kendall", **rows),
    "mixed": lambda data, **rows: fl.cor(data, ["y", "g", "nest"], missing="listwise", **rows),
    "partial": lambda data, **rows: fl.cor(data, ["x", "y"], given="g", **rows),
    "cov": lambda data, **rows: fl.cov(data, ["x", "m"], **rows),
    "crosstab": lambda data, **rows: fl.crosstab(data, "g", "h", **rows),
    "describe": lambda data, **rows: fl.describe(data, ["m", "g", "dose"], **rows),
    "reliability": lambda data, **rows: fl.reliability(data, ["z", "m", "y"], **rows),
    "blocks": lambda data, **rows: fl.blocks("y", ["x", "cut(m, 2)"], data, **rows),
    "robust": lambda data, **rows: fl.lm("y ~ x + g", data, method="robust", **rows).vcov(),
}


@pytest.fixture(params=range(3))
def pieces(request, tmp_path):
    """Random rows to keep and random frequencies, in files of random lengths; and the cases, written out."""
    rng = np.random.default_rng(request.param)
    frame = FRAME.assign(keep=rng.choice([0, 1, 1, 1, np.nan], 90), count=rng.integers(0, 6, 90))
    frame.loc[:9, "keep"] = 0
    for k, (start, stop) in enumerate(pairwise([0, 10, *np.sort(rng.integers(10, 90, 4)), 90])):
        pl.from_pandas(frame)[start:stop].write_parquet(tmp_path / f"{k}.parquet")
    kept = frame[frame["keep"] == 1]
    return str(tmp_path / "*.parquet"), kept, kept.loc[kept.index.repeat(kept["count"])]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_fit(options, pieces):
    files, kept, cases = pieces
    model, expected = fl.lm(FORMULA, files, where="keep == 1", **options), fl.lm(FORMULA, kept, **options)
    same_fit(model, expected)
    assert (model.n_excluded, model.n_dropped) == (90 - len(kept), expected.n_dropped)
    assert model.influence()["row"].to_list() == list(expected.influence().index + 1)
    assert column(model.check().records(), "status") == column(expected.check().records(), "status")
    counted = fl.lm(FORMULA, files, where="keep == 1", frequencies="count", **options)
    same_fit(counted, expected := fl.lm(FORMULA, cases, **options))
    close(counted.predict(FRAME)["upper"], expected.predict(FRAME)["upper"], 1e-6)
    close(
        counted.influence()["cooks_distance"], expected.influence()["cooks_distance"].groupby(level=0).first()
    )


@pytest.mark.parametrize("analyse", ANALYSES.values(), ids=ANALYSES)
def test_other_analyses(analyse, pieces):
    files, kept, cases = pieces
    for frequencies, rows in ((None, kept), ("count", cases)):
        found = analyse(files, where="keep == 1", frequencies=frequencies).to_dict()
        same_json(found, analyse(rows).to_dict(), but=("notes", "n_excluded"))


def test_billions_of_cases_are_not_written_out():
    small, scale = FRAME.assign(count=FRAME["dose"]), 10**8
    large = small.assign(count=small["count"] * scale)
    few, many = (fl.lm("y ~ x + g", data, frequencies="count", se="hc0") for data in (small, large))
    assert many.n == few.n * scale
    close(list(many.coef.values()), list(few.coef.values()))
    close(np.array(many.vcov().matrix) * scale, few.vcov().matrix)
    assert "seeded sample" in said(many.check())
    assert (
        fl.describe(large, ["x"], frequencies="count").rows[0]["median"]
        == FRAME["x"].repeat(FRAME["dose"]).median()
    )
    close(*(fl.crosstab(data, "g", "h", frequencies="count").cramers_v for data in (small, large)))
    with pytest.raises(fl.FitlineError, match="limit of 20,000,000"):
        fl.cor(large, ["x", "y"], method="spearman", frequencies="count")


def test_repeated_rows_are_not_taken_for_a_series():
    model = fl.lm("y ~ .", FRAME[["y", "x", "dose"]], frequencies="dose")
    assert list(model.coef) == ["(Intercept)", "x"]
    assert model.check().findings[3].status == "skipped"
    assert model.tests().to_dict()["durbin_watson"]["p_value"] is None


def test_a_large_sample_is_that_of_the_rows_kept():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300_000)
    frame = pl.DataFrame({"x": x, "y": x + rng.normal(size=len(x)), "keep": rng.random(len(x)) < 0.5})
    same_checks(fl.lm("y ~ x", frame, where="keep"), fl.lm("y ~ x", frame.filter("keep")))
    row = int(np.flatnonzero(frame["keep"])[-7])
    frame[row, "y"] = 500
    assert row + 1 in [row for f in fl.lm("y ~ x", frame, where="keep").check().findings for row in f.rows]
    frame[row, "x"] = -50
    with pytest.raises(fl.FitlineError, match=f"row {row + 1},"):
        fl.lm("y ~ log(x + 20)", frame, where="keep")


def test_a_definition_need_hold_only_in_the_rows_kept():
    define = {"far": "log(x - 5)"}
    assert fl.lm("y ~ far", FRAME, define=define, where="x > 5").n == (FRAME["x"] > 5).sum()
    first = FRAME.index[(FRAME["x"] <= 5) & (FRAME["x"] > 4)][0] + 1
    with pytest.raises(fl.FitlineError, match=f"undefined at row {first},"):
        fl.lm("y ~ far", FRAME, define=define, where="x > 4")


def test_new_rows_are_raw_and_are_not_filtered(tmp_path):
    define = {
        "z": "10 - z",
        "score": "row_mean(scale(z), m, min = 1)",
        "level": "ifelse(g == 'a', 'one', 'other')",
    }
    data = fl.read(FRAME, define=define)
    model = fl.lm("y ~ score + z + level", data, where="x > 3", weights="1 / x^2")
    model.save(tmp_path / "model.json")
    expected = model.predict()["upper"]
    for kept in (model, fl.load(tmp_path / "model.json")):
        for new in (FRAME, data):
            close(kept.predict(new)["upper"][FRAME["x"] > 3], expected)
    assert "z = 10 - z" in said(fl.load(tmp_path / "model.json"))
    direct = model.predict({"score": [1], "z": [4], "level": ["one"], "x": [1]})
    close(direct["fit"], [np.dot(list(model.coef.values()), [1, 1, 6, 0])])
    with pytest.raises(fl.FitlineError, match='no column "m", from which score'):
        model.predict({"z": [4], "g": ["a"], "x": [1]})


def test_a_replaced_column_is_not_taken_raw():
    model = fl.lm("y ~ x", FRAME, define={"x": "x / w"})
    with pytest.raises(fl.FitlineError, match='no column "w"'):
        model.predict({"x": [1]})


def test_new_data_read_with_the_same_definitions_gets_the_models_constants():
    define = {"x": "2 * x", "s": "scale(x)"}
    model = fl.lm("y ~ s", fl.read(FRAME, define=define), define={"s": "s + x", "x": "2 * x"})
    close(model.predict(fl.read(FRAME[:4], define=define))["fit"], model.fitted[:4])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + X", {"define": {"x": "log(x)", "X": "z^2"}}),
        ("y ~ GRÖSSE", {"define": {"größe": "log(größe)"}}),
        ("y ~ B + lag(A)", {"define": {"a": "x^2", "b": "A + 1", "v": "w^2"}, "weights": "V"}),
        ("y ~ x + I(x^2) + sqrt(z)", {"weights": "x^2"}),
        ("y ~ pi + I(np.pi * z)", {}),
        ("y ~ " + "np.square(0.1 * " * 14 + "x" + " + 1)" * 14, {}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_names_mean_in_new_data_what_they_did_in_the_fit(formula, options, tmp_path):
    frame = FRAME.assign(größe=FRAME["w"], pi=FRAME["dose"])
    (model := fl.lm(formula, frame, **options)).save(tmp_path / "model.json")
    for kept in (model, fl.load(tmp_path / "model.json")):
        close(kept.predict(frame)["upper"], model.predict()["upper"])


def test_a_computed_column_is_not_taken_for_its_raw_one():
    model = fl.lm("y ~ X", FRAME, define={"X": "x^2"})
    close(model.predict({"X": [4.0]})["fit"], model.predict({"x": [2.0]})["fit"])


def test_a_column_is_not_varied_apart_from_one_made_of_it():
    model = fl.lm("y ~ x + square + g", FRAME, define={"square": "x^2"})
    with pytest.raises(fl.FitlineError, match="square is computed from the same"):
        model.slopes("x")
    same_json(model.contrasts("g").records(), fl.lm("y ~ x + I(x^2) + g", FRAME).contrasts("g").records())


def test_a_table_says_how_its_models_rows_and_columns_differ():
    note = fl.table(fl.lm("y ~ x", FRAME), fl.lm("y ~ x", FRAME, define={"y": "log(y)"}, where="z > 3")).note
    assert "Cases where z > 3 in Model 2. y is taken as log(y) in Model 2." in note


@pytest.mark.parametrize(("define", "frequencies"), [({}, "dose * 2"), ({"dose": "dose * 2"}, "DOSE")])
def test_constants_count_the_cases(define, frequencies):
    model = fl.lm("y ~ s", FRAME, define=define | {"s": "scale(x)"}, frequencies=frequencies)
    same_fit(
        model, fl.lm("y ~ s", FRAME.loc[FRAME.index.repeat(2 * FRAME["dose"])], define={"s": "scale(x)"})
    )


def test_rows_that_are_left_out_spoil_nothing():
    frame = FRAME.assign(count=np.where(FRAME["m"].isna(), 10**10, 1000), bad=FRAME["dose"] - 2)
    assert "seeded sample" in said(fl.lm("y ~ m", frame, frequencies="count").check())
    define = {"far": "log(x - 5)", "s": "scale(far)"}
    assert fl.lm("y ~ s", frame, define=define, frequencies="bad", where="bad > 0 & x > 5").n > 0


def test_single_precision_compares_as_typed():
    frame = pl.DataFrame({"k": pl.Series([-0.1, 0.1, 0.3], dtype=pl.Float32)})
    assert [
        fl.read(frame, where=test).to_polars().height for test in ("k != -0.1", "k >= -0.1", "k <= 0.1")
    ] == [2, 3, 2]


def test_a_refit_that_one_command_cannot_say_is_given_in_python():
    advice = fl.lm(
        "ey ~ s", fl.read(SURVEY, where="x > 2"), define={"ey": "exp(y / 5)", "s": "scale(x)"}
    ).advise()
    assert advice.command.startswith("fitline.lm(")


def test_labels_keep_their_order_on_the_way_out(tmp_path):
    about = {"variable_value_labels": {"q": {1: "Low", 3: "High"}}, "variable_measure": {"q": "ordinal"}}
    pyreadstat.write_sav(pd.DataFrame({"q": [3, 1, 2, np.nan]}), tmp_path / "a.sav", **about)
    found = (data := fl.read(tmp_path / "a.sav")).to_polars()["q"]
    assert (found.to_list(), found.dtype) == (["High", "Low", "2", None], pl.Enum(["Low", "2", "High"]))
    data.save(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().split() == ["q", "3", "1", "2"]


def test_weights_as_a_sequence():
    for weights in (FRAME["w"], list(FRAME["w"]), FRAME["w"].to_numpy()):
        same_fit(
            fl.lm("y ~ x", FRAME, weights=weights, where="z > 4"),
            fl.lm("y ~ x", FRAME[FRAME["z"] > 4], weights="w"),
        )


def test_the_refit_command_carries_it_all(run):
    data = fl.read(SURVEY, where="g != 'c'", define={"top": "pmax(x, z)"})
    advice = fl.lm(
        "ey ~ top", data, define={"ey": "exp(y / 5)"}, where="w > 1", weights="1 / w", frequencies="dose"
    ).advise()
    status, printed, _ = run(*shlex.split(advice.command)[1:], "--json")
    assert status == 0
    same_json(json.loads(printed)["coefficients"], advice.model.to_dict()["coefficients"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"where": "g == 'B'"}, 'no level "B". Did you mean "b"'),
        ({"where": "g %in% c('a', 'bb')"}, 'no level "bb"'),
        ({"where": "x > 2 & zz < 3"}, r'character 9 .* no column "zz"'),
        ({"where": "x > 2 or z < 3"}, r"write \| for or"),
        ({"where": "g = 'a'"}, "use =="),
        ({"where": "2 < x < 5"}, "join two comparisons"),
        ({"where": "dose == 1 | 3"}, "3 is no test"),
        ({"where": "x" + " %in% 1" * 2000}, "cannot be used"),
        ({"where": "(" * 30 + "x" + "^1 * 1 + 1 > 0 & x > 0 | x > 1)" * 30}, "limit of 40"),
        ({"where": "x > 100"}, "keeps none of the 90"),
        ({"where": "x"}, "true or false"),
        ({"where": "g"}, "true or false"),
        ({"where": "g > 'a'"}, "order of the levels"),
        ({"where": FRAME["x"] > 2}, "must be text"),
        ({"where": "(" * 50 + "x > 1" + ")" * 50}, "limit of 40"),
        ({"where": "__import__('os').getcwd()"}, "no function"),
        ({"define": "a = x"}, "dict"),
        ({"define": {"a": "b + 1", "b": "x"}}, 'definition of "a".* no column "b"'),
        ({"define": {"a": "g + 1"}}, "holds text"),
        ({"frequencies": "w"}, "whole numbers"),
        ({"frequencies": "dose - 2"}, "whole numbers"),
        ({"frequencies": "dose", "se": "hac"}, "rows in time"),
        ({"weights": [1, 2]}, "2 weights for 90 rows"),
        ({"weights": FRAME["w"][::-1]}, "another index"),
        ({"weights": "x - 5"}, "must not be negative"),
        ({"weights": "1 / ww"}, 'no column "ww"'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(options, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm("y ~ x", FRAME, **options)


def test_the_table_as_it_was_understood(write):
    path = write(
        "day;paid;cost;n;note\n31.01.2024;TRUE;1,5;2;=1+1\n01.02.2024;FALSE;NA;3;b\n02.02.2024;;2,5;4;c\n"
    )
    data = fl.read(path, define={"total": "cost * n"}, where="day < '2024-02-02'")
    expected = {
        "day": [date(2024, 1, 31), date(2024, 2, 1)],
        "paid": [True, False],
        "cost": [1.5, None],
        "n": [2, 3],
    }
    assert data.to_polars().to_dict(as_series=False) == expected | {"note": ["=1+1", "b"], "total": [3, None]}
    data.save(path.with_name("out.csv"))
    assert path.with_name("out.csv").read_text().splitlines()[1] == "2024-01-31,true,1.5,2,'=1+1,3"


def test_long_codes_are_not_rounded_on_the_way_out():
    late = pl.DataFrame({"id": [*range(200_000), -(2**60) - 1]})
    for define in (None, {"id": "id"}):
        with pytest.raises(fl.FitlineError, match="too long"):
            fl.read(late, define=define).to_polars()
    assert fl.read({"debt": [1e17, 2.5]}).to_polars()["debt"][0] == 1e17


def test_a_pandas_index_is_kept():
    frame = FRAME.set_index(FRAME.index * 3 + 100)
    kept = frame[frame["x"] > 5]
    pd.testing.assert_frame_equal(fl.read(frame, where="x > 5").to_pandas(), kept, check_dtype=False)
    model = fl.lm("y ~ x", frame, where="x > 5")
    assert list(model.predict().index) == list(model.influence().index) == list(kept.index)
