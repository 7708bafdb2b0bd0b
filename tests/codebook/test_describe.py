import numpy as np
from scipy.stats import skew
from support import SURVEY, R, close, same_values

import fitline as fl


def by_name(data):
    return {row["name"]: row for row in fl.describe(data).rows}


def test_figures():
    rows = by_name(SURVEY)
    same_values(rows["m"], R["describe"] | {"n": 87, "missing": 3})
    assert (rows["g"]["scale"], sum(rows["g"]["levels"].values())) == ("nominal", 90)
    values = np.random.default_rng(0).gamma(2, size=200_000)
    close(by_name({"v": values})["v"]["skewness"], skew(values, bias=False))


def test_hints():
    rng = np.random.default_rng(1)
    rows = by_name(
        {
            "id": range(101, 161),
            "age": [*rng.integers(18, 80, 58), 999, -99],
            "income": [*rng.normal(50, 5, 59), 512.5],
            "pain": ["mild", "none", "severe"] * 20,
            "item": rng.integers(1, 6, 60),
            "height": rng.normal(170, 8, 60),
        }
    )
    hints = {name: " ".join(row["hints"]) for name, row in rows.items()}
    assert "identifier" in hints["id"]
    assert "--missing-values age=-99,999" in hints["age"]
    assert "the farthest is 512.5" in hints["income"]
    assert "--levels pain=none,mild,severe" in hints["pain"]
    assert "--scales item=ordinal" in hints["item"]
    assert not hints["height"]
    assert (rows["pain"]["scale"], rows["item"]["scale"], rows["age"]["max"]) == ("nominal", "interval", 999)


def test_an_unreadable_column_does_not_hide_the_others(write):
    rows = by_name(write("a,b\n1,2\n2,8.O\n6,4\n"))
    assert rows["a"]["mean"] == 3
    assert 'line 3 has "8.O"' in rows["b"]["hints"][0]


def test_the_counts_of_a_frequency_table_are_pointed_out():
    table = {"a": ["x", "x", "y", "y"], "b": ["u", "v", "u", "v"], "n": [12, 30, 7, 51]}
    assert "--frequencies n" in fl.describe(table).rows[2]["hints"][-1]
    assert not fl.describe(table | {"n": [12, 30.5, 7, 51]}).rows[2]["hints"]
