from itertools import combinations

import numpy as np
import pytest
from support import EXAMPLES, SURVEY, TREES, close, simulated

import fitline as fl
from fitline.render.plots.kinds import PLOT_KINDS
from fitline.render.plots.style import rendered

DATA = simulated(30)
MODELS = {
    "factors": lambda: fl.lm("y ~ x * g + h", SURVEY, weights="w", order="time"),
    "one point": lambda: fl.lm("y4 ~ x4", EXAMPLES / "anscombe.csv"),
    "constant axis": lambda: fl.lm("y ~ same + g", DATA | {"same": 1.0}),
    "dollars": lambda: fl.lm(r"y ~ `$\bad{$`", DATA | {r"$\bad{$": DATA["x"]}),
}


@pytest.mark.parametrize("kind", ["fit", "residuals", "added-variable", "coefficients", "boxcox"])
@pytest.mark.parametrize("name", MODELS)
def test_every_plot_draws(name, kind):
    assert rendered(MODELS[name]().plot(kind), "png", 40).startswith(b"\x89PNG")


def test_the_line_spans_the_data_on_the_responses_own_scale():
    model = fl.lm("log(Volume) ~ log(Girth)", TREES)
    axes = model.plot().axes[0]
    x, y = axes.lines[-1].get_data()
    assert (axes.get_xlabel(), axes.get_ylabel(), x.min(), x.max()) == ("Girth", "Volume", 8.3, 20.6)
    close(y, model.predict({"Girth": x})["fit"])


def test_each_groups_line_runs_through_its_own_points():
    data = simulated(300)
    data["z"] += 5 * (data["g"] == "c")
    data["y"] -= 5 * (data["g"] == "c")
    lines = [line for line in fl.lm("y ~ x + z + g", data).plot().axes[0].lines if line.get_linewidth() > 1.2]
    assert len({line.get_linestyle() for line in lines}) > 1  # for greyscale
    for line, level in zip(lines, "abc", strict=True):
        rows = data["g"] == level
        close(np.interp(data["x"][rows].mean(), *line.get_data()), data["y"][rows].mean())


def test_an_added_variable_line_has_the_coefficients_slope():
    model = fl.lm("y ~ x + z", DATA)
    for axes, name in zip(model.plot("added-variable").axes, "xz", strict=True):
        close(np.polyfit(*axes.collections[0].get_offsets().T, 1)[0], model.coef[name])


def test_named_rows_are_labelled_without_overlap():
    data = simulated(200) | {"name": [f"plot {k}" for k in range(200)]}
    data["y"][:6] += 20
    texts = fl.lm("y ~ x", {"name": data["name"]} | data).plot("qq").axes[0].texts
    assert texts
    assert {text.get_text() for text in texts} <= set(data["name"][:6])
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(texts, 2))


def test_a_sample_keeps_the_extremes_and_says_so():
    data = simulated(300_000)
    data["y"][123_456] = 500
    figure = fl.lm("y ~ x", data).plot()
    assert "seeded sample" in figure.get_supxlabel()
    assert figure.axes[0].get_ylim()[1] > 500


@pytest.mark.parametrize("kind", ["heatmap", "scatter"])
def test_correlation_plots_with_a_constant_column(kind):
    assert b"<svg" in rendered(fl.cor(DATA | {"same": 1.0}).plot(kind), "svg")


def test_an_unknown_kind_lists_the_known():
    with pytest.raises(fl.FitlineError, match=", ".join(PLOT_KINDS)):
        fl.lm("y ~ x", DATA).plot("pie")


def test_an_infinite_band_runs_off_the_top():
    y = [0.1, 1.5, 0.3, 4, 2, 9, 5, 16]
    axes = fl.lm("I(1/y) ~ x", {"x": range(8), "y": y}).plot().axes[0]
    band = axes.collections[1].get_paths()[0].vertices
    assert band[:, 1].max() > axes.get_ylim()[1]
    assert axes.get_ylim()[1] < 2 * max(y)


@pytest.mark.parametrize("x", ["time", "z"])
def test_a_column_that_is_both_a_trend_and_a_season(x):
    rng, time = np.random.default_rng(0), 1960 + np.arange(42) / 4
    data = {"time": time, "z": rng.normal(size=42), "y": time + rng.normal(size=42)}
    model = fl.lm("y ~ time + z + factor(round(12 * (time - floor(time))))", data)
    along, line = model.plot(x=x).axes[0].lines[0].get_data()
    assert np.isfinite(line).all() and (x == "z" or np.array_equal(along, time))


def test_residuals_against_a_predictor():
    model = fl.lm("Volume ~ Girth + Height", TREES)
    axes = model.plot("residuals-fitted", x="Height").axes[0]
    along, up = axes.collections[0].get_offsets().T
    assert np.array_equal(along, fl.read(TREES).to_polars()["Height"]) and np.allclose(up, model.residuals)
