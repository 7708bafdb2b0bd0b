import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLES, SURVEY, R, close, column, said, same_values

import fitline as fl

FRAME, SOME = pd.read_csv(SURVEY), ["y", "x", "z", "m"]
SIDES = pytest.mark.parametrize("side", ["two-sided", "greater", "less"])


def pair(*arguments, **options):
    return fl.cor(*arguments, **options).rows[0]


@SIDES
def test_pearson(side):
    same_values(pair(SURVEY, ["y", "m"], alternative=side), R["pearson"][side])


@SIDES
@pytest.mark.parametrize("case", R["ranks"])
def test_ranks(case, side):
    method, n, name = case.split()
    same_values(
        pair(FRAME[: int(n)], [name, "time"], method=method, alternative=side), R["ranks"][case][side]
    )


def test_matrices():
    close(fl.cov(SURVEY, SOME).matrix, R["cov"])
    close(fl.cor(SURVEY, SOME, method="spearman", missing="listwise").matrix, R["listwise_spearman"])
    for method in ("spearman", "kendall"):
        close(fl.cor(SURVEY, SOME, method=method).matrix, FRAME[SOME].corr(method))
    for method, expected in R["adjusted"].items():
        close(column(fl.cor(SURVEY, SOME, adjust=method).rows, "p_adjusted"), expected)
    assert column(fl.cor(SURVEY, SOME).rows, "n") == [90, 90, 87, 90, 87, 87]


def test_partial_and_eta():
    same_values(pair(SURVEY, ["y", "w"], given=["z", "g"]), R["partial"])
    partial = pair(SURVEY, ["y", "w"], given=["z", "g"])
    close([partial["conf_low"], partial["conf_high"]], R["partial_interval"])
    same_values(pair(SURVEY, ["y", "g"]), R["eta"])


def test_crosstabs():
    found = fl.crosstab(SURVEY, "g", "dose")
    same_values(found.to_dict(), R["chi_square"])
    assert found.counts == pd.crosstab(FRAME["g"], FRAME["dose"]).to_numpy().tolist()
    close([found.cramers_v], [math.sqrt(R["chi_square"]["statistic"] / 90 / 2)])
    sparse = fl.crosstab(FRAME[:16], "h", "e")
    close(sparse.fisher_p_value, R["fisher"])
    close(sparse.phi, (FRAME["h"][:16] == "yes").corr(FRAME["e"][:16] == "yes"))
    assert "Fisher's exact test: p" in str(sparse)


def test_ordinal_measures_equal_counts_of_pairs():
    found = fl.crosstab(SURVEY, "dose", "site")
    a, b = np.array([np.sign(p - q) for p, q in combinations(FRAME[["dose", "site"]].to_numpy(), 2)]).T
    close([found.gamma, found.somers_d], [a @ b / np.abs(a * b).sum(), a @ b / np.abs(a).sum()])
    close([found.tau_b, found.ordinal_p_value], list(R["ordinal"].values()))


@pytest.mark.parametrize("rows", [20, 300_000])
@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e12)])
def test_pearson_at_extreme_scales(scale, offset, rows):
    x, y = np.random.default_rng(0).integers(0, 50, (2, rows))
    close(pair(x * scale + offset, x + y)["estimate"], np.corrcoef(x, x + y)[0, 1], 1e-12)


@pytest.mark.parametrize("method", ["spearman", "kendall"])
def test_a_perfect_ranking_never_has_a_p_of_zero(method):
    for n in (12, 15, 60):
        close(pair(range(n), range(n), method=method)["p_value"], 2 / math.factorial(n))
    assert pair(range(2000), range(2000), method=method)["p_value"] > 0
    assert pair(range(60), range(60), method=method, alternative="less")["p_value"] == 1


def test_auto_goes_by_scale_and_leaves_out_identifiers():
    frame = FRAME[["y", "h", "dose", "g"]].assign(id=range(1, 91), name=[f"case {k}" for k in range(90)])
    found = fl.cor(fl.read(frame, scales={"dose": "ordinal"}))
    assert found.columns == ["y", "h", "dose", "g"]
    assert column(found.rows, "method") == [
        "pearson",
        "spearman",
        "eta",
        "spearman",
        "cramers_v",
        "cramers_v",
    ]
    assert said(found).count("Left out") == 2
    assert fl.cor(frame[["id", "y"]]).columns == ["id", "y"]
    with pytest.raises(fl.FitlineError, match="is nominal"):
        fl.cor(SURVEY, ["y", "g"], method="pearson")


@pytest.mark.parametrize("method", ["pearson", "spearman", "kendall"])
def test_a_constant_or_empty_column_is_undefined_with_the_reason(method):
    rows = fl.cor({"y": [1, 3, 2, 5], "same": [0.1] * 4, "none": [None] * 4}, method=method).rows
    assert column(rows, "estimate") == [None] * 3
    assert "same is constant" in rows[0]["reason"]
    assert "too few rows" in rows[1]["reason"]


@pytest.mark.parametrize(("k", "words"), [(2, "clear curve"), (3, "without row 3"), (4, "without row 8")])
def test_anscombe_is_told_when_r_misleads(k, words):
    assert words in said(fl.cor(EXAMPLES / "anscombe.csv", [f"x{k}", f"y{k}"]))
    assert "This " not in said(fl.cor(EXAMPLES / "anscombe.csv", ["x1", "y1"]))


def test_a_wide_matrix_shows_its_strongest_pairs_in_80_columns():
    text = str(fl.cor(EXAMPLES / "mtcars.csv"))
    assert "The 20 strongest of 55 pairs" in text
    assert max(map(len, text.splitlines())) <= 80
