"""Both tiers against least squares in exact rational arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from support import close, column, rational_fit

import fitline as fl
from fitline.fitting import least_squares as fitting
from fitline.numerics.moments import fast_moments
from fitline.numerics.rows import Rows
from fitline.numerics.solve import FAST_TOLERANCE, solve_fast


def agrees(model, columns, y, rtol):
    estimates, variances, rss = rational_fit(columns, y)
    close(list(model.coef.values()), estimates, rtol)
    close(column(model.records(), "std_error"), np.sqrt(variances * rss / (len(y) - len(columns))), rtol)
    close(model.ss_residual, rss, rtol)


def overlapping(rng, n, p, closeness, noise, offset=0.0):
    x = offset + rng.normal(size=(n, 1)) + closeness * rng.normal(size=(n, p))
    return x, x @ rng.uniform(1, 2, p) + 7 + noise * rng.normal(size=n)


@pytest.mark.parametrize("start", ["exact", "fast"])
@pytest.mark.parametrize(
    ("closeness", "noise", "offset"), [(1, 1, 0), (1e-4, 1, 0), (1e-8, 1e-3, 0), (1, 1e-8, 0), (1e-2, 1, 1e8)]
)
def test_ill_conditioned_designs_keep_their_digits(closeness, noise, offset, start, monkeypatch):
    if start == "fast":
        monkeypatch.setattr(fitting, "EXACT_CELLS", 0)
    x, y = overlapping(np.random.default_rng(1), 5000, 4, closeness, noise, offset)
    agrees(fl.lsfit(x, y), [[1] * len(y), *x.T.tolist()], y.tolist(), 1e-13 if start == "exact" else 1e-11)


def test_a_polynomial_of_degree_ten():
    rng = np.random.default_rng(2)
    x = rng.uniform(-9, -3, 80)
    y = np.sin(x) + rng.normal(0, 0.01, 80)
    powers = [[Fraction(value) ** k for value in x] for k in range(11)]
    agrees(fl.lm("y ~ poly(x, 10, raw = TRUE)", {"x": x, "y": y}), powers, y.tolist(), 1e-12)


def test_the_exact_tier_across_several_panels():
    rng = np.random.default_rng(3)
    x = rng.integers(0, 4, (90, 55)) + 10**6 * rng.integers(0, 9, (90, 1))
    y = rng.integers(0, 100, 90)
    agrees(fl.lsfit(x, y), [[1] * 90, *x.T.tolist()], y.tolist(), 1e-13)


def test_factors_agree_with_their_dummy_columns():
    rng = np.random.default_rng(4)
    x, g = 1e6 + rng.normal(size=200), rng.integers(0, 3, 200)
    y = x * (1 + g) + rng.normal(size=200)
    dummies = [(g == k) * 1.0 for k in (1, 2)]
    columns = [c.tolist() for c in (np.ones(200), x, *dummies, *(x * d for d in dummies))]
    agrees(fl.lm("y ~ x * factor(g)", {"x": x, "g": g, "y": y}), columns, y.tolist(), 1e-13)


def test_the_fast_tiers_error_bound_holds():
    rng, accepted, refused = np.random.default_rng(5), 0, 0
    for n in [50, 500, 5000] * 20 + [100_000] * 3:
        closeness, noise = 10.0 ** rng.uniform(-3.5, 0, 2)
        x, y = overlapping(rng, n, int(rng.integers(1, 6)), closeness, noise, rng.choice([0, 3]))
        z = np.column_stack([np.ones(n), x, y])
        k = z.shape[1]
        found = solve_fast(fast_moments(Rows.of(z)).gram, np.zeros(k), np.full(k, 1e-14), np.zeros(k, bool))
        estimates, variances, rss = rational_fit(z.T[:-1].tolist(), y.tolist())
        assert abs(found.rss / rss - 1) <= found.error
        assert np.abs((found.root**2).sum(axis=1) / variances - 1).max() <= found.error
        assert (np.abs(found.beta - estimates) <= found.error * np.sqrt(variances * rss)).all()
        accepted += found.error <= FAST_TOLERANCE
        refused += found.error > FAST_TOLERANCE
    assert min(accepted, refused) >= 5


def test_an_exact_polynomial_leaves_exactly_nothing():
    x = np.arange(21.0)
    model = fl.lm("y ~ poly(x, 5, raw = TRUE)", {"x": x, "y": sum(x**k for k in range(6))})
    assert model.ss_residual == 0
    close(list(model.coef.values()), np.ones(6), 1e-15)


@pytest.mark.parametrize("rows", [40, 200_000])
def test_the_later_of_two_collinear_columns_is_named(rows):
    a, b, y = np.random.default_rng(6).normal(size=(3, rows))
    model = fl.lm("y ~ a + b + total", {"a": a, "b": b, "total": 0.1 * a + b + 3, "y": y})
    assert math.isnan(model.coef["total"])
    assert "linear combination of (Intercept), a and b" in model.notes[0]
    close(model.coef["b"], fl.lm("y ~ a + b", {"a": a, "b": b, "y": y}).coef["b"])


def test_single_precision_rounding_is_not_taken_for_a_signal():
    a, b, y = np.random.default_rng(7).normal(size=(3, 50)).astype(np.float32)
    assert math.isnan(fl.lm("y ~ a + b + c", {"a": a, "b": b, "c": a + b, "y": y}).coef["c"])


def test_timestamps_are_kept():
    steps, y = np.arange(30.0), np.random.default_rng(8).normal(size=30)
    close(fl.lsfit(1.7e12 + steps, y).coef["x"], fl.lsfit(steps, y).coef["x"], 1e-14)


def test_each_tier_is_used_where_it_should_be(monkeypatch):
    tiers = []
    for name in ("solve_fast", "solve_exact"):
        solve = getattr(fitting, name)
        monkeypatch.setattr(fitting, name, lambda *a, name=name, solve=solve: tiers.append(name) or solve(*a))
    for n, closeness, expected in [
        (200_000, 1, ["solve_fast"]),
        (200_000, 1e-6, ["solve_fast", "solve_exact"]),
        (200, 1, ["solve_exact"]),
    ]:
        tiers.clear()
        fl.lsfit(*overlapping(np.random.default_rng(3), n, 4, closeness, 1))
        assert tiers == expected
