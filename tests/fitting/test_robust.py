import numpy as np
import pytest
from support import close, simulated

import fitline as fl


@pytest.mark.parametrize("n", [50, 5000])
def test_a_fifth_of_the_rows_bad_at_high_leverage(n):
    data, bad = simulated(n), n // 5
    data["x"][:bad] += 25
    model = fl.lm("y ~ x + z + g", data, method="robust")
    close(model.coef["x"], 2, atol=0.15)
    assert fl.lm("y ~ x + z + g", data).coef["x"] < 0.5
    assert set(range(1, bad + 1)) == set(model.to_dict()["downweighted"]) & set(range(bad + 1))
    assert model.to_dict() == fl.lm("y ~ x + z + g", data, method="robust").to_dict()


def test_standard_errors_match_the_scatter_of_the_estimates():
    slopes = [fl.lm("y ~ x", simulated(100, seed), method="robust").records()[1] for seed in range(40)]
    close(np.mean([row["std_error"] for row in slopes]), np.std([row["estimate"] for row in slopes]), 0.25)


@pytest.mark.parametrize("seed", range(10))
def test_a_robust_fit_of_a_response_that_is_mostly_zero_is_refused(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.lognormal(size=(2, 300))
    y = (rng.random(300) < 0.3) * (1.0 if seed % 2 else rng.lognormal(size=300))
    with pytest.raises(fl.FitlineError, match="Half of the rows"):
        fl.lm("y ~ x + z", {"y": y, "x": x, "z": z}, method="robust")


def test_a_robust_fit_sees_past_a_code_that_dwarfs_the_noise():
    x = np.arange(30.0)
    y = np.where(x == 3, 999_999_999.0, 1 + x / 10 + np.random.default_rng(0).normal(0, 0.02, 30))
    close(fl.lm("y ~ x", {"y": y, "x": x}, method="robust").coef["x"], 0.1, atol=0.002)


def test_a_robust_fit_with_a_level_of_next_to_no_weight():
    (x, e), g = np.random.default_rng(0).normal(size=(2, 100)), np.arange(100) % 6
    data = {"x": x, "g": g, "y": x + e, "w": np.where(g == 0, 1e-16, 1)}
    close(fl.lm("y ~ x + factor(g)", data, weights="w", method="robust").coef["x"], 1, atol=0.4)
