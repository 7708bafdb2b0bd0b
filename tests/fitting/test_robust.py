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
