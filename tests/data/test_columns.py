"""The rule that types a column, and declared scales."""

from datetime import date
from unittest.mock import patch

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import close, said

import fitline as fl
from fitline.data.cells import judge
from fitline.data.cells.census import take_census
from fitline.data.cells.convert import Reading
from fitline.data.store import Spelling

Y = [3.0, 1, 4, 1, 5, 9]


@pytest.fixture
def table(write):
    def table(*cells, separator=",", **options):
        lines = [f'{y:g}{separator}"{cell}"' for y, cell in zip(Y, cells, strict=False)]
        return fl.read(write("\n".join([f"y{separator}x", *lines])), **options)

    return table


def slope(data):
    return fl.lm("y ~ x", data).coef["x"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "2.000", "17,25", "3"], [1234.5, 2000, 17.25, 3]),
        (["1 234.5", "12'000", "1e3", "+4"], [1234.5, 12000, 1000, 4]),
        (["€5", "(€7)", "€9.50", "-€1"], [5, -7, 9.5, -1]),
        (["1,20,000", "5.5", "2,500", "7"], [120000, 5.5, 2500, 7]),
    ],
)
def test_numbers_as_written(cells, values, table):
    close(slope(table(*cells)), slope({"y": Y[:4], "x": values}))


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]
)
def test_dates_count_in_days(spelling, table):
    days = [date(2021, 3, 4), date(2021, 5, 27), date(2022, 1, 13), date(2023, 12, 1)]
    found = slope(table(*(day.strftime(spelling) for day in days)))
    close(
        [found, slope({"y": Y[:4], "x": days})], [slope({"y": Y[:4], "x": [d.toordinal() for d in days]})] * 2
    )


@pytest.mark.parametrize(
    ("cells", "flag", "option", "values"),
    [
        (["1,234", "2,500", "7,000"], "--decimal", {"decimal": "."}, [1234, 2500, 7000]),
        (["1,234", "2,500", "7,000"], "--decimal", {"decimal": ","}, [1.234, 2.5, 7]),
        (["01/02/2024", "01/03/2024", "02/03/2024"], "--date-order", {"date_order": "dmy"}, [0, 29, 30]),
        (["1", "2", "lost", "4"], "--missing-values", {"missing_values": "lost"}, [1, 2, None, 4]),
    ],
)
def test_doubt_names_the_column_the_line_and_the_option(cells, flag, option, values, table):
    with pytest.raises(fl.FitlineError, match=rf'"x".* line \d .*{flag}'):
        slope(table(*cells))
    close(slope(table(*cells, **option)), slope({"y": Y[: len(values)], "x": values}))


def test_measurements_with_units_do_not_become_a_factor(table):
    with pytest.raises(fl.FitlineError, match="not a plain number"):
        slope(table(*(f"{k} kg" for k in range(6))))


def test_genotypes_keep_their_case(table):
    assert list(fl.lm("y ~ x", table(*["AA", "Aa", "aa"] * 2)).coef)[1:] == ["x[Aa]", "x[AA]"]


def test_declared_levels_set_the_order_and_refuse_others(table):
    cells, levels = ["mild", "none", "severe"] * 2, {"x": ["none", "mild", "severe"]}
    assert list(fl.lm("y ~ x", table(*cells, levels=levels)).coef)[1:] == ["x[mild]", "x[severe]"]
    close(slope(table(*cells, levels=levels, scales={"x": "interval"})), slope({"y": Y, "x": [2, 1, 3] * 2}))
    with pytest.raises(fl.FitlineError, match='line 7 has "grave"'):
        fl.lm("y ~ x", table(*cells[:5], "grave", levels=levels))


def test_a_declared_scale_decides_the_coding(table):
    cells = [10, 2, 1] * 2
    assert list(fl.lm("y ~ x", table(*cells)).coef)[1:] == ["x"]
    assert list(fl.lm("y ~ x", table(*cells, scales={"x": "nominal"})).coef)[1:] == ["x[2]", "x[10]"]


def test_an_ordered_categorical_keeps_its_order(tmp_path):
    frame = pd.DataFrame({"y": Y, "x": pd.Categorical(list("lhm") * 2, list("lmxh"), ordered=True)})
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (frame, tmp_path / "a.parquet"):
        assert list(fl.lm("y ~ x", data).coef)[1:] == ["x[m]", "x[h]"]
        assert fl.cor(data).rows[0]["method"] == "spearman"


def test_a_categorical_of_numbers_stays_one_in_parquet(tmp_path):
    pd.DataFrame({"y": Y, "x": pd.Categorical([1, 2, 3] * 2, ordered=True)}).to_parquet(
        tmp_path / "a.parquet"
    )
    assert list(fl.lm("y ~ x", tmp_path / "a.parquet").coef)[1:] == ["x[2]", "x[3]"]


def test_missing_codes_apply_to_new_rows_too(table):
    model = fl.lm("y ~ x", table(1, 2, 999, 4, 6, missing_values={"x": 999}))
    assert model.n == 4
    assert '"999" counts as missing' in said(model)
    assert model.predict({"x": [999]})["fit"][0] is None


def test_an_ambiguous_name_is_refused(write):
    with pytest.raises(fl.FitlineError, match="could mean"):
        fl.lm("y ~ x", write("y,x,x\n1,2,3\n2,4,1\n3,1,1\n"))


def test_missing_codes_match_however_they_are_spelt(table):
    assert fl.lm("y ~ x", table("1,5", "-99,90", "2,5", "4", missing_values="-99,9")).n == 3
    assert fl.lm("y ~ x", table("a", "b", "Refused", "a", "b", missing_values="refused")).n == 4


def test_nominal_codes_that_differ_only_as_text_stay_apart(table):
    model = fl.lm("y ~ x", table(*["250.1", "250.10"] * 2, scales={"x": "nominal"}))
    assert list(model.coef)[1:] == ["x[250.10]"]


PIECES = ["a", "B", "na", "None", "nd", "inf", "True", "ditto", "May", "USD", "e", "Q", " ", "-", "1", "20"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join), min_size=1, max_size=3),
    st.booleans(),
    st.sampled_from([None, "nominal", "interval"]),
)
def test_the_short_cut_for_plain_words_agrees_with_the_whole_rule(cells, typed, scale):
    census = take_census(pl.Series(cells), None)
    context = judge.Context("x", Reading(), scale, Spelling(typed=typed), None, None)
    with patch.object(judge, "_are_plain_words", return_value=False):
        whole = judge.judge(census, context)
    assert judge.judge(census, context) == whole
