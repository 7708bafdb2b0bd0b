import numpy as np
import pytest
from support import EXAMPLES, SURVEY, R, close, column, same_columns, same_values, simulated

import fitline as fl


@pytest.mark.parametrize(("prefix", "weights"), [("", None), ("weighted_", "w")])
def test_influence(prefix, weights):
    same_columns(
        fl.lm("y ~ x + g + m", SURVEY, weights=weights).influence().to_dicts(), R[prefix + "influence"]
    )


def test_a_row_of_leverage_one_has_no_scaled_residual():
    row = fl.lm("y4 ~ x4", EXAMPLES / "anscombe.csv").influence().row(7, named=True)
    assert (row["leverage"], row["std_residual"], row["cooks_distance"]) == (1, None, None)


def test_vif():
    close(column(fl.lm("y ~ x + z + m + g", SURVEY).vif().rows, "vif"), R["vif"])


@pytest.mark.parametrize("name", R["tests"])
def test_classical_tests(name):
    same_values(fl.lm("y ~ x + z + g", SURVEY).tests().to_dict()[name], R["tests"][name], 1e-6)


def test_boxcox_agrees_with_a_grid_in_r():
    found = fl.lm("y ~ x + z + g", SURVEY).boxcox().to_dict()
    close([found[key] for key in ("lambda", "conf_low", "conf_high")], R["boxcox"], atol=1e-4)


def test_boxcox_is_stable_for_large_values():
    data = simulated(100)
    powers = [fl.lm("y ~ x", data | {"y": data["y"] * scale}).boxcox().lambda_ for scale in (1, 1e150)]
    close(*powers, 1e-5)


def test_durbin_watson_in_a_large_sample():
    t = np.arange(1, 1201)
    data = {"x": np.sin(t / 40), "z": t % 17, "y": t**2 * 37 % 1009 + 0.06 * ((t - 1) ** 2 * 37 % 1009)}
    same_values(fl.lm("y ~ x + z", data).tests().durbin_watson, R["long_durbin_watson"], 1e-6)
