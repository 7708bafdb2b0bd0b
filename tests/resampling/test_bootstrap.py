"""bootstrap() against resamples that are written out and fitted, and against sandwich errors."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from support import close, column, said, simulated

import fitline as fl
from fitline.engine import threads
from fitline.resampling.refits import refits_of
from fitline.resampling.schemes import scheme_for

DATA = pl.DataFrame(simulated(120)).with_columns(
    site=pl.int_range(pl.len()) % 24, count=(pl.col("y") / 4 + 3 * pl.col("w")).round()
)


@pytest.mark.parametrize(
    ("fit", "formula", "options"),
    [
        (fl.lm, "log(y) ~ x * g", {"weights": "w"}),
        (fl.lm, "y ~ x + z", {"cluster": "site"}),
        (fl.lm, "y ~ x + z | site", {"cluster": "site"}),
        (fl.lm, "y ~ x + z | site + g", {"cluster": "site"}),
        (fl.glm, "count ~ x + g + offset(log(w))", {"family": "poisson"}),
        (fl.glm, "I(y > 42) ~ z + w", {"link": "probit", "cluster": "site"}),
    ],
)
def test_each_resample_has_the_coefficients_of_its_rows_written_out(fit, formula, options):
    rows = fit(formula, DATA, **options).sample
    counts = (scheme := scheme_for(rows)).draw(3, np.random.default_rng(0))
    for own, found in zip(counts, refits_of(rows, scheme)[0](counts), strict=True):
        written = DATA[
            np.repeat(np.arange(120), (own if scheme.codes is None else own[scheme.codes]).astype(int))
        ]
        theirs = list(fit(formula, written, **options).coef.values())
        close(found[-len(theirs) :], theirs, 1e-4, 1e-5)


def errors(result):
    return column(result.records(), "std_error")


def test_rows_clusters_and_blocks_give_about_the_errors_of_their_sandwiches():
    rng, unit = np.random.default_rng(0), np.arange(3000) // 20
    x, e = lfilter([1], [1, -0.6], rng.normal(size=(2, 3000)))
    data = {"x": x, "y": e * (1 + np.abs(x)), "unit": unit}
    for options in ({"se": "hc0"}, {"cluster": "unit"}, {"lags": 20}):
        model = fl.lm("y ~ x", data, **options)
        close(errors(model.bootstrap()), errors(model), 0.1)


def test_a_group_that_is_drawn_twice_is_two_groups():
    data = DATA.with_columns(y=pl.col("y") + 3 * pl.col("site").sin())
    model = fl.lm("y ~ x + z + g + (1 | site)", data)
    close(errors(model.bootstrap(100)), errors(model), 0.35)


def test_a_function_of_the_coefficients_gets_a_row():
    rows = fl.lm("y ~ x + z", DATA).bootstrap(estimate="2 * x + 1").rows
    close(
        [rows[-1][key] for key in ("estimate", "conf_low")],
        [2 * rows[1][key] + 1 for key in ("estimate", "conf_low")],
    )


def test_resamples_without_a_level_are_counted_and_spoil_no_other_row():
    found = fl.lm("y ~ x + g", DATA.with_columns(DATA["g"].scatter(0, "rare"))).bootstrap(1000)
    assert column(found.rows, "resamples") == [1000] * 4 + [1000 - found.n_failed]
    assert abs(found.n_failed - 1000 / np.e) < 50
    assert "g[rare]" in said(found)


def test_separated_resamples_are_counted_and_left_out():
    data = {"x": np.arange(16.0), "y": [0] * 7 + [1, 0] + [1] * 7}
    found = fl.glm("y ~ x", data).bootstrap(200)
    assert found.n_failed > 100
    assert found.rows[1]["conf_high"] < 5


def test_the_seed_alone_decides_the_answer(monkeypatch):
    model = fl.lm("y ~ x", simulated(2000))
    first = model.bootstrap().rows
    monkeypatch.setattr(threads, "core_count", lambda: 1)
    assert model.bootstrap().rows == first != model.bootstrap(seed=1).rows
