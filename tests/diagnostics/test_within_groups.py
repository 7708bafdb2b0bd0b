"""The checks of models with groups, and of series that trend."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support import warned

import fitline as fl


def panel(seed, units=40, periods=8, rho=0.0, slopes=0.0, bend=0.0, shocks=0.0):
    rng = np.random.default_rng(seed)
    g, t = np.divmod(np.arange(units * periods), periods)
    x = 2 * rng.normal(size=units)[g] + rng.normal(size=len(g))
    errors = (
        lfilter([1], [1, -rho], rng.normal(size=(units, periods))).ravel()
        + shocks * rng.normal(size=periods)[t]
    )
    y = 5 * rng.normal(size=units)[g] + (1 + slopes * rng.normal(size=units)[g]) * x + bend * x**2 + errors
    return {"g": g, "t": t, "x": x, "y": y}


def independence(model):
    return next(finding for finding in model.check().findings if finding.check == "independence")


@pytest.mark.parametrize("formula", ["y ~ x | g", "y ~ x | g + t", "y ~ x + (1 | g)"])
def test_sound_groups_pass_and_flaws_within_them_are_found(formula):
    assert sum(bool(warned(fl.lm(formula, panel(seed)))) for seed in range(30)) <= 3
    assert warned(fl.lm(formula, panel(0, bend=0.3))) == ["linearity"]
    assert warned(fl.lm(formula, panel(0, rho=0.7))) == ["independence"]


def test_a_wrong_entry_is_named_although_it_is_ordinary_among_all_rows():
    data = panel(1)
    data["y"][17] += 8
    assert [finding.rows for finding in fl.lm("y ~ x | g", data).check().warnings] == [[18]]


def test_clusters_allow_only_for_what_lies_within_them():
    data = panel(2, rho=0.7, periods=12)
    assert fl.lm("y ~ x | g", data).advise().model.internals.spec.cluster == "g"
    assert "allow for this" in independence(fl.lm("y ~ x | g", data, cluster="g")).message
    assert independence(fl.lm("y ~ x | g", data, cluster="t")).status == "warn"


def test_shocks_common_to_a_period_are_seen_in_a_panel():
    options = {"order": "t", "panel": "g", "cluster": "g"}
    assert independence(fl.lm("y ~ x | g", panel(3, shocks=1), **options)).blames == ["t"]
    assert not warned(fl.lm("y ~ x | g + t", panel(3, shocks=1), **options))


def test_slopes_that_differ_are_advised_a_random_slope():
    advice = fl.lm("y ~ x + (1 | g)", panel(4, slopes=0.7)).advise()
    assert advice.model.formula == "y ~ x + (1 + x | g)"


def test_a_large_shuffled_panel_is_sampled_by_whole_groups():
    data, order = panel(5, units=10_000, rho=0.6), np.random.default_rng(0).permutation(80_000)
    model = fl.lm("y ~ x | g", {name: values[order] for name, values in data.items()}, order="t")
    assert warned(model) == ["independence"]


@pytest.mark.parametrize("options", [{}, {"se": "hac"}, {"lags": 4}], ids=str)
def test_trends_and_random_walks_warn_under_any_errors(options):
    rng, t = np.random.default_rng(0), np.arange(120)
    walks = [{"t": t, "x": x.cumsum(), "y": y.cumsum()} for x, y in rng.normal(size=(20, 2, 120))]
    assert (
        sum("no standard errors mend" in independence(fl.lm("y ~ x", w, **options)).message for w in walks)
        >= 17
    )
    trends = {"t": t, "x": t / 10 + rng.normal(size=120), "y": t / 10 + rng.normal(size=120)}
    assert "both trend" in independence(fl.lm("y ~ x", trends, order="t", **options)).message
    assert independence(fl.lm("y ~ x + t", trends, order="t", **options)).status == "ok"
    assert independence(fl.lm("diff(y) ~ diff(x)", walks[0], **options)).status == "ok"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x | t", {}),
        ("y ~ x + (1 | t)", {}),
        ("y ~ x", {"cluster": "t"}),
        ("y ~ x", {"se": "hac", "order": "t", "panel": "g"}),
    ],
)
def test_a_remedy_for_the_periods_does_not_clear_the_units(formula, options):
    assert independence(fl.lm(formula, panel(6, periods=20), **options)).status == "warn"


def test_random_walks_in_clusters_of_time_warn():
    x, y = np.random.default_rng(1).normal(size=(2, 300)).cumsum(axis=1)
    data = {"x": x, "y": y, "t": np.arange(300), "year": np.arange(300) // 12}
    assert "random walk" in independence(fl.lm("y ~ x", data, cluster="year", order="t")).message
