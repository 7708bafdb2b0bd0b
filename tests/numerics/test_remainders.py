"""Nearly dependent columns in many rows, against rational arithmetic and the exact tier."""

from fractions import Fraction

import numpy as np
import pytest
from support import close, column, rational_fit, same_fit

import fitline as fl
from fitline.fitting import least_squares as fitting


def data_with(seed, n=5000):
    rng = np.random.default_rng(seed)
    x, z, year = rng.normal(10, 2, n), rng.lognormal(size=n), rng.integers(1960, 2025, n) * 1.0
    data = {"x": x, "z": z, "year": year, "twin": x - 3 * z, "g": rng.choice(list("abc"), n)}
    data |= {"near": x + z + 1e-3 * rng.normal(size=n), "w": rng.uniform(1, 4, n), "big": 1e9 * x + 1e6 * z}
    return data | {"y": x + z + 0.01 * year + rng.normal(size=n), "tight": x + 1e-3 * rng.normal(size=n)}


@pytest.fixture
def without_the_exact_tier(monkeypatch):
    def forbid():
        monkeypatch.setattr(fitting, "EXACT_CELLS", 0)
        monkeypatch.setattr("fitline.fitting.tally.exact_moments", None)

    return forbid


@pytest.mark.parametrize("seed", range(3))
def test_a_square_of_years_keeps_its_digits(seed, without_the_exact_tier):
    data = data_with(seed)
    without_the_exact_tier()
    model = fl.lm("y ~ x + year + I(year^2)", data)
    columns = [
        [1] * 5000,
        data["x"].tolist(),
        data["year"].tolist(),
        [Fraction(v) ** 2 for v in data["year"]],
    ]
    estimates, variances, rss = rational_fit(columns, data["y"].tolist())
    errors = np.sqrt(variances * rss / (5000 - 4))
    close(column(model.records(), "std_error"), errors, 1e-11)
    close(np.array(list(model.coef.values())) / errors, estimates / errors, 0, 1e-11 * 5000**0.5)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"se": "hc3"}])
@pytest.mark.parametrize(
    "formula",
    ["y ~ x + z + twin + g", "y ~ twin + x + z", "y ~ x + z + near", "tight ~ x + z", "y ~ x + big"],
)
def test_it_agrees_with_the_exact_tier(formula, options, without_the_exact_tier):
    data = data_with(4)
    exact = fl.lm(formula, data, **options)
    without_the_exact_tier()
    same_fit(fl.lm(formula, data, **options), exact)


@pytest.mark.parametrize("gap", [1e-7, 1e-11, 1e-13, 1e-15, 0])
def test_the_rank_is_that_of_the_exact_tier(gap, monkeypatch):
    data = data_with(5)
    data["near"] = data["twin"] + gap * np.random.default_rng(6).normal(size=5000)
    exact = fl.lm("y ~ x + z + near", data)
    monkeypatch.setattr(fitting, "EXACT_CELLS", 0)
    same_fit(fl.lm("y ~ x + z + near", data), exact)
