"""where, define, weights and frequencies give what the same rows, prepared by hand, would give."""

import json
import shlex
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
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
    with pytest.raises(fl.FitlineError, match="too long"):
        fl.read(pl.DataFrame({"id": [2**60 + 1, 2**60 + 2]})).to_polars()


def test_a_pandas_index_is_kept():
    frame = FRAME.set_index(FRAME.index * 3 + 100)
    kept = frame[frame["x"] > 5]
    pd.testing.assert_frame_equal(fl.read(frame, where="x > 5").to_pandas(), kept, check_dtype=False)
    model = fl.lm("y ~ x", frame, where="x > 5")
    assert list(model.predict().index) == list(model.influence().index) == list(kept.index)
