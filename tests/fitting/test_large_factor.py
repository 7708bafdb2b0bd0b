"""A factor with most of the columns is eliminated first, and the answers are those of the general solver."""

import numpy as np
import pytest
from support import PANEL, close, same_json

import fitline as fl
from fitline.fitting import least_squares

FORMULAS = [
    "y ~ x + factor(unit) + kind",
    "y ~ 0 + factor(unit) + x",
    "y ~ factor(unit)",
    "y ~ arm + region + x + factor(unit)",
    "y ~ factor(unit) + x + arm + I(2 * x + unit)",
    "I(y + 1000000 * unit) ~ x + factor(unit)",
]


@pytest.mark.parametrize("options", [{}, {"weights": "w", "se": "hc3"}, {"cluster": "year"}], ids=str)
@pytest.mark.parametrize("formula", FORMULAS)
def test_the_same_answers(formula, options, monkeypatch, tmp_path):
    general = fl.lm(formula, PANEL, **options)
    monkeypatch.setattr(least_squares, "LARGE_FACTOR", 5)
    monkeypatch.setattr("fitline.saved.wide.LARGE_FACTOR", 5)
    model = fl.lm(formula, PANEL, **options)
    assert model.internals.solution.reduced is not None
    model.save(tmp_path / "model.json")
    for own in (model, fl.load(tmp_path / "model.json")):
        same_json(own.to_dict(), general.to_dict(), but=["notes"])
        assert set(general.notes) < set(own.notes)
        close(own.predict(PANEL).to_numpy(), general.predict(PANEL).to_numpy(), 1e-8)
        same_json(own.anova(1).rows, general.anova(1).rows)


@pytest.mark.parametrize("options", [{}, {"se": "hc1"}, {"cluster": "g"}], ids=str)
def test_it_is_saved_in_a_size_that_follows_the_levels(options, tmp_path):
    rng = np.random.default_rng(0)
    data = {
        "g": [f"g{k % 1100}" for k in range(4400)],
        "x": rng.normal(size=4400),
        "y": rng.normal(size=4400),
    }
    fl.lm("y ~ x + g", data, **options).save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 300 * 1100


def test_beside_random_effects_it_is_saved_whole(monkeypatch, tmp_path):
    monkeypatch.setattr(least_squares, "LARGE_FACTOR", 5)
    model = fl.lm("y ~ x + factor(year) + (1 | unit)", PANEL)
    model.save(tmp_path / "model.json")
    same_json(fl.load(tmp_path / "model.json").records(), model.records())
