"""Series: when their changes are advised, on which scale, and how time is told from the columns."""

from datetime import date

import numpy as np
import pytest
from scipy.signal import lfilter
from support import close

import fitline as fl


def test_the_trend_of_a_random_walk_is_the_mean_of_its_steps():
    steps = np.random.default_rng(1).normal(0.1, 1, 300)
    model = fl.lm("y ~ year", {"year": np.arange(1700, 2000), "y": steps.cumsum()}).advise().model
    assert model.formula == "diff(y) ~ 1"
    close(model.records()[0]["estimate"], steps[1:].mean())


def test_series_that_grow_by_factors_get_the_changes_of_their_logs():
    steps = np.random.default_rng(2).normal(0.03, 0.04, (2, 120))
    x, y = np.exp(steps[0].cumsum()), np.exp((0.5 * steps[0] + steps[1]).cumsum())
    advice = fl.lm("y ~ x", {"year": np.arange(1900, 2020), "x": x, "y": y}).advise()
    assert advice.model.formula == "diff(log(y)) ~ diff(log(x))"


def test_a_random_walk_with_seasons_keeps_them_among_its_changes():
    rng, t = np.random.default_rng(3), np.arange(240)
    y = rng.normal(size=240).cumsum() + 4 * rng.normal(size=12)[t % 12]
    data = {"t": t + 1, "year": 2000 + t // 12, "month": t % 12 + 1, "y": y}
    assert fl.lm("y ~ t", data).advise().model.formula == "diff(y) ~ factor(month)"


@pytest.mark.parametrize(
    "time",
    [
        {"month": 5 + np.arange(150) // 30, "day": 1 + np.arange(150) % 30},
        {"date": np.datetime64("2020-01-01") + np.arange(150) * 3 // 4},
        {"year": 1800 + np.random.default_rng(0).choice([1, 2], 150, p=[0.6, 0.4]).cumsum()},
    ],
    ids=["month and day", "days that repeat", "years with gaps"],
)
def test_time_is_told_from_the_other_columns(time):
    rng = np.random.default_rng(4)
    data = {"x": rng.normal(size=150), "y": lfilter([1], [1, -0.6], rng.normal(size=150))}
    assert fl.lm("y ~ x", data).advise().model.se == "classical"
    assert fl.lm("y ~ x", data | time).advise().model.se == "hac"


def test_smooth_seasons_are_no_random_walk():
    rng, t = np.random.default_rng(5), np.arange(72)
    data = {"time": 1974 + t / 12, "y": 5 * np.cos(np.pi * t / 6) - t / 30 + rng.normal(size=72)}
    assert fl.lm("y ~ time", data).advise().model.formula == "y ~ time + factor(cycle(time, 12))"


def test_a_curve_in_one_series_does_not_hide_that_both_wander():
    def is_differenced(seed):
        x, y = np.random.default_rng(seed).normal(1, 0.6, (2, 35)).cumsum(axis=1)
        return (
            "diff" in fl.lm("y ~ x", {"year": np.arange(1960, 1995), "x": x, "y": y}).advise().model.formula
        )

    assert sum(map(is_differenced, range(20))) >= 18


def test_a_smooth_decay_is_a_curve_and_no_random_walk():
    t = np.arange(200)
    y = (
        20
        + 80 * np.exp(-t / 40)
        + 10 * np.exp(-t / 9)
        + lfilter([0.02], [1, -0.9], np.random.default_rng(6).normal(size=200))
    )
    assert "diff" not in fl.lm("y ~ t", {"t": t, "y": y}).advise().model.formula


def test_quarters_that_no_column_names_are_seen():
    rng, t = np.random.default_rng(7), np.arange(60)
    x = rng.normal(1, 1, 60).cumsum()
    checks = fl.lm("y ~ x", {"x": x, "y": x + np.array([2, 0, -2, 0])[t % 4] + rng.normal(size=60)}).check()
    assert "repeats every 4 rows" in checks.warnings[0].message


def test_differences_own_up_to_taking_the_rows_in_order_whatever_their_errors():
    x, y = np.random.default_rng(0).normal(0.3, 1, (2, 60)).cumsum(axis=1)
    advice = fl.lm("y ~ x", {"x": x, "y": y}).advise()
    assert (advice.model.formula, advice.model.se) == ("diff(y) ~ diff(x)", "hc3")
    assert "in time order" in advice.message


@pytest.mark.parametrize("count", [4, 12])
def test_seasons_that_no_column_names_are_taken_from_a_count_of_the_rows(count):
    rng, t = np.random.default_rng(count), np.arange(144)
    x = lfilter([1], [1, -0.8], rng.normal(size=144))
    data = {"row": t + 1, "x": x, "y": x + 3 * rng.normal(size=count)[t % count] + rng.normal(size=144)}
    assert fl.lm("y ~ x", data).advise().model.formula == f"y ~ x + factor(row %% {count})"


@pytest.mark.parametrize("years", [lambda t: t, lambda t: t.round(2), lambda t: t + 1 / 24])
def test_cycle_gives_the_month_of_a_year_with_decimals(years):
    months = np.arange(60) % 12 + 1
    data = {"time": years(1990 + np.arange(60) / 12), "month": months}
    close([row["estimate"] for row in fl.lm("month ~ cycle(time, 12) - 1", data).records()], [1])
    with pytest.raises(fl.FitlineError, match="whole number of seasons"):
        fl.lm("month ~ cycle(time, 2.5)", data)


def test_a_shift_in_a_series_gets_a_step_and_its_own_wandering_does_not():
    year = np.arange(1900, 2000)

    def advised(seed, shift, carried):
        y = shift * (year > 1930) + lfilter([1], [1, -carried], np.random.default_rng(seed).normal(size=100))
        return fl.lm("y ~ year", {"year": year, "y": y}).advise().model.formula

    assert advised(0, 4, 0) == "y ~ year + I(year > 1930)"
    assert sum(">" in advised(seed, 0, 0.5) for seed in range(60)) <= 1


@pytest.mark.parametrize(
    "labels",
    [
        [f"{1970 + k // 4} Q{k % 4 + 1}" for k in range(200)],
        ["MTWRFSU"[k % 7] for k in range(215) if k % 14 != 3 or k > 210][:200],
        [date(2000, k % 12 + 1, 1).strftime("%B") for k in range(200)],
    ],
    ids=["quarters", "weekdays", "months"],
)
def test_labels_in_words_show_the_rows_to_be_a_series(labels):
    rng = np.random.default_rng(0)
    e, x = np.convolve(rng.normal(size=202), [1, 0.6, 0.3], "valid"), rng.normal(size=200)
    assert fl.lm("y ~ x", {"y": x + e, "x": x, "when": labels}).advise().model.se == "hac"


def test_daily_rows_get_a_term_for_each_month():
    rng, days = np.random.default_rng(1), np.arange("2001-01-01", "2007-01-01", dtype="datetime64[D]")
    x, wave = rng.normal(size=len(days)), np.sin(np.arange(len(days)) * 2 * np.pi / 365.25)
    data = {"y": x + 2 * wave + rng.normal(size=len(days)), "x": x, "day": days}
    assert "factor(month(day))" in fl.lm("y ~ x", data).advise().model.formula


def test_a_clock_as_the_response_of_a_wandering_series_gets_advice():
    walk = 500 + np.random.default_rng(2).normal(size=300).cumsum()
    assert fl.lm("t ~ x", {"t": np.arange(1.0, 301), "x": walk}).advise().message


def test_a_day_and_its_clock_show_the_rows_to_be_a_series():
    rng, minutes = np.random.default_rng(3), 570 + 10 * np.arange(120)
    e, x = np.convolve(rng.normal(size=122), [1, 0.6, 0.3], "valid"), rng.normal(size=120)
    data = {"y": x + e, "x": x, "day": 300 + minutes // 1440, "at": minutes % 1440 // 60 * 100 + minutes % 60}
    assert fl.lm("y ~ x", data).advise().model.se == "hac"
