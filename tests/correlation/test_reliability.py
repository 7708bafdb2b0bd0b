import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import close, column, said

import fitline as fl


def answers(seed, signs, n=200):
    rng = np.random.default_rng(seed)
    scores = 3 + rng.normal(size=(n, 1)) * signs + rng.normal(size=(n, len(signs)))
    return pd.DataFrame(np.clip(np.rint(scores), 1, 5)).add_prefix("q")


def alpha(frame):
    return frame.shape[1] / (frame.shape[1] - 1) * (1 - frame.var().sum() / frame.sum(axis=1).var())


def test_figures():
    frame = answers(0, [1, 1, 0.5, 1])
    frame.iloc[:5, 1] = np.nan
    found, complete = fl.reliability(frame, list(frame), level=0.9), frame.dropna()
    assert found.n == 195
    close(found.alpha, alpha(complete))
    close([found.conf_low, found.conf_high], 1 - (1 - found.alpha) * stats.f.ppf([0.95, 0.05], 194, 194 * 3))
    rests = [complete.drop(columns=name) for name in frame]
    close(column(found.rows, "alpha_without"), list(map(alpha, rests)))
    close(
        column(found.rows, "item_total"),
        [complete[q].corr(rest.sum(axis=1)) for q, rest in zip(frame, rests, strict=True)],
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("signs", "reverse"),
    [
        ([1, 1, 1, 1], []),
        ([-1, 1, 1, 1], ["q0"]),
        ([1, -1, 1, -1, 1, -1], ["q1", "q3", "q5"]),
        ([1, -1], ["q1"]),
    ],
)
def test_reverse_keyed_items_are_named(signs, reverse, seed):
    frame = answers(seed, signs)
    found = fl.reliability(frame, list(frame))
    assert found.reverse_keyed == reverse
    mended = fl.reliability(frame, list(frame), define={name: f"6 - {name}" for name in reverse})
    assert not mended.reverse_keyed
    assert not reverse or f"would be {mended.alpha:.3f}".replace("0.", ".") in said(found)


def test_an_unrelated_item_is_rarely_called_reversed():
    assert (
        sum(bool(fl.reliability(answers(seed, [1, 1, 1, 0], 100)).reverse_keyed) for seed in range(100)) <= 6
    )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"a": [1, 2, 4], "b": [2, 2, 2]}, "constant"),
        ({"a": [1, 2, 4], "b": [5, 4, 2]}, "add up"),
        ({"a": [1, 2, None], "b": [2, 1, 3]}, "at least 3"),
    ],
)
def test_refusals(data, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.reliability(data, ["a", "b"])


def test_a_level_that_nobody_chose_keeps_its_place():
    codes, words = (
        answers(0, [1, 1, 1]).replace({"q0": {3: 4}}),
        ["never", "rarely", "sometimes", "often", "always"],
    )
    data = fl.read(codes.map(lambda code: words[int(code) - 1]), levels=dict.fromkeys(codes, words))
    close(fl.reliability(data, list(codes)).alpha, alpha(codes))
    close(fl.cor(data, method="pearson").matrix, codes.corr())
    close(fl.read(data, define={"s": "row_sum(q0, q1, q2)"}).to_polars()["s"], codes.sum(axis=1))
    with pytest.raises(fl.FitlineError, match="not among the ordered levels"):
        fl.lm("as.numeric(q0) ~ as.numeric(q1)", data).predict({"q1": ["Often", "daily"]})
