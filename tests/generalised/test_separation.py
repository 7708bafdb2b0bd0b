"""Separation is found just where a linear programme finds it, is named, and gets Firth's estimates."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from support import close, column, said, warned

import fitline as fl

ARMS = {"arm": ["a"] * 40 + ["b"] * 4, "y": [1] * 12 + [0] * 32}


def is_separated(x, y, is_binomial):
    side = np.where(y == 0, -1, is_binomial)
    towards, level = x[side != 0] * side[side != 0, None], x[side == 0]
    found = linprog(
        -towards.sum(axis=0), -towards, np.zeros(len(towards)), level, np.zeros(len(level)), (-1, 1)
    )
    return -found.fun > 1e-7


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["binomial", "poisson"]),
    st.sampled_from(["normal", "poisson", "lognormal"]),
)
def test_against_a_linear_programme(seed, family, shape):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n := rng.integers(8, 30)), getattr(rng, shape)(size=(n, 2))])
    eta = x @ rng.normal(0, 2, 3)
    y = (rng.logistic(size=n) < eta) * 1 if family == "binomial" else rng.poisson(np.exp(eta.clip(max=3) - 1))
    assume(np.ptp(y) and np.linalg.matrix_rank(x) == 3)
    model = fl.glm("y ~ a + b", {"y": y, "a": x[:, 1], "b": x[:, 2]}, family=family, intervals="wald")
    assert (model.to_dict()["method"] == "firth") == is_separated(x, y, family == "binomial")


@pytest.mark.parametrize("far", [9999, 99999999])
def test_one_far_row_is_no_separation(far):
    rng = np.random.default_rng(0)
    y = rng.logistic(size=100) < (x := rng.normal(size=100))
    with_it = fl.glm("y ~ x", {"x": [*x, far], "y": [*y, True]})
    close(with_it.coef["x"], fl.glm("y ~ x", {"x": x, "y": y}).coef["x"], 1e-6)


def test_firths_fit_of_a_table_adds_a_half_to_each_cell():
    model = fl.glm("y ~ arm", ARMS)
    close(column(model.records(), "ratio"), [12.5 / 28.5, (0.5 / 4.5) / (12.5 / 28.5)], 1e-7)
    assert "every row with arm = b has y = 0" in said(model)
    assert "separation" in warned(model)


def test_a_level_without_counts_gets_half_of_one():
    model = fl.glm("y ~ 0 + arm", ARMS, family="poisson")
    close(column(model.records(), "ratio"), [12.5 / 40, 0.5 / 4], 1e-7)


@pytest.mark.parametrize("options", [{"se": "hc0"}, {"cluster": "site"}], ids=str)
def test_a_sandwich_gains_nothing_from_rows_without_residuals(options):
    data = ARMS | {"site": np.arange(44) % 11}
    robust, classical = (fl.glm("y ~ arm", data, **own).records()[1] for own in (options, {}))
    assert robust["std_error"] > 0.999 * classical["std_error"]


def test_thresholds_cells_and_combinations_are_named():
    rng = np.random.default_rng(1)
    x, z, a, b = np.arange(60.0), rng.normal(size=60), np.repeat(["p", "q"], 30), np.tile(["r", "s"], 30)
    noise = rng.random(60) < 0.5
    for formula, y, words in [
        ("y ~ x", x > 20, "every row with x above 20"),
        ("y ~ a * b", noise | ((a == "q") & (b == "s")), "every row with a = q and with b = s has"),
        ("y ~ x + z", x + 20 * z > 30, "a combination of x and z"),
    ]:
        assert words in said(fl.glm(formula, {"y": y, "x": x, "z": z, "a": a, "b": b}))
