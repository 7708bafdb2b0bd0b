"""lag() and diff() against a lookup by unit and time."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter
from support import close, said, same_fit

import fitline as fl

CLOCKS = {
    "years": lambda t: 1990 + 5 * t,
    "weeks": lambda t: pd.Timestamp("2020-01-06") + pd.Timedelta(weeks=t),
    "hours": lambda t: pd.Timestamp("2020-01-06 00:10") + pd.Timedelta(hours=t),
    "month ends": lambda t: pd.Timestamp("2019-12-31") + pd.offsets.MonthEnd(t),
    "last working days": lambda t: pd.Timestamp("2019-12-31") + pd.offsets.BMonthEnd(t),
    "quarters": lambda t: pd.Timestamp("2020-01-01") + pd.DateOffset(months=3 * t),
}


def panel(seed, clock=int):
    """Shuffled, with gaps."""
    rng = np.random.default_rng(seed)
    rows = [
        (unit, t, clock(t), *rng.normal(size=2)) for unit in "abc" for t in range(20) if rng.random() < 0.8
    ]
    return pd.DataFrame(rows, columns=["unit", "t", "when", "x", "y"]).sample(frac=1, random_state=seed)


def earlier(frame, name, k):
    known = frame.set_index(["unit", "t"])[name]
    return known.reindex(list(zip(frame["unit"], frame["t"] - k, strict=True))).to_numpy()


@pytest.mark.parametrize(("seed", "clock"), list(enumerate(CLOCKS.values())), ids=CLOCKS)
def test_gaps_and_panels(seed, clock):
    frame = panel(seed, clock)
    define = {"one": "lag(x)", "next": "lag(x, -2)", "nested": "lag(diff(exp(x)), 2)"}
    found = fl.read(frame, define=define, order="when", panel="unit").to_polars()
    close(found["one"], earlier(frame, "x", 1))
    close(found["next"], earlier(frame, "x", -2))
    close(found["nested"], np.exp(earlier(frame, "x", 2)) - np.exp(earlier(frame, "x", 3)))


def test_lags_come_before_the_filter_and_cross_chunks(tmp_path):
    frame = panel(0)
    for k, part in enumerate(pl.from_pandas(frame).iter_slices(7)):
        part.write_parquet(tmp_path / f"{k}.parquet")
    expected = fl.lm("y ~ before", frame.assign(before=earlier(frame, "x", 1)), where="x > -1")
    data = fl.read(str(tmp_path / "*.parquet"), where="x > -1", order="t", panel="unit")
    close(list(fl.lm("y ~ lag(x)", data).coef.values()), list(expected.coef.values()))


def test_without_an_order_rows_are_counted_within_each_unit():
    frame = panel(1).assign(side=lambda f: np.where(f["x"] > 0, "up", "down"))
    found = fl.read(frame, define={"d": "diff(x)", "was": "lag(side)"}, panel="unit").to_pandas()
    close(found["d"], frame.groupby("unit")["x"].diff())
    assert list(found["was"].fillna("")) == list(frame.groupby("unit")["side"].shift().fillna(""))


def test_irregular_times_count_rows_and_say_so():
    data = {"t": [0.5, 3.25, 1.1, 7, 9.9], "y": [1, 4, 2, 3, 8]}
    model = fl.lm("y ~ lag(y)", data, order="t")
    close(list(model.coef.values()), np.polyfit([1, 2, 4, 3], [2, 4, 3, 8], 1)[::-1])
    assert "no regular step" in said(model)


def test_a_saved_model_keeps_its_step(tmp_path):
    model = fl.lm("y ~ lag(x)", panel(2), order="t", panel="unit")
    model.save(tmp_path / "model.json")
    loaded, (a, b) = fl.load(tmp_path / "model.json"), model.coef.values()
    same_fit(loaded, model)
    close(loaded.predict({"unit": ["z"] * 2, "t": [30, 32], "x": [1, 2]})["fit"], [None, None])
    close(loaded.predict({"unit": ["z"] * 2, "t": [31, 30], "x": [1, 2]})["fit"], [a + 2 * b, None])
    close(loaded.predict({"lag(x)": [2]})["fit"], [a + 2 * b])


def test_a_repeated_time_is_refused():
    with pytest.raises(fl.FitlineError, match=r"only once.* panel="):
        fl.lm("y ~ lag(x)", panel(0), order="t")
    with pytest.raises(fl.FitlineError, match='rows 1 and 3 both have t 4 for unit "a"'):
        fl.lm("y ~ lag(y)", {"y": [1, 2, 3], "t": [4, 4, 4], "unit": list("aba")}, order="t", panel="unit")


def test_dependence_is_sought_within_each_unit():
    rng = np.random.default_rng(0)
    x, errors = rng.normal(size=(2, 12, 40))
    frame = {
        "x": x.ravel(),
        "y": (x + errors.cumsum(axis=0)).ravel(),
        "t": np.arange(480) // 40,
        "u": np.arange(480) % 40,
    }
    model = fl.lm("y ~ x", frame, order="t", panel="u")
    assert model.check().findings[3].status == "warn"
    assert model.advise().model.se == "cluster"


def test_an_undefined_value_matters_only_where_a_kept_row_uses_it():
    frame = (
        panel(0)
        .query("unit == 'a'")
        .sort_values("t")
        .assign(x=lambda f: np.exp(f["x"]), k=lambda f: range(len(f)))
    )
    frame.iloc[3:5, frame.columns.get_loc("x")] = -9
    assert fl.lm("y ~ d", frame, define={"l": "log(x)", "d": "diff(l)"}, where="k > 5").n == len(frame) - 6
    with pytest.raises(fl.FitlineError, match="undefined at row 5"):
        fl.lm("y ~ diff(log(x))", frame, where="k > 3")


def test_a_column_may_be_called_where():
    frame = panel(0)
    renamed = fl.lm("y ~ lag(x)", frame.rename(columns={"unit": "where"}), panel="where", where="t > 3")
    same_fit(renamed, fl.lm("y ~ lag(x)", frame, panel="unit", where="t > 3"))


def test_a_date_is_not_compared_with_arithmetic():
    with pytest.raises(fl.FitlineError, match="2024-01-31"):
        fl.read(panel(0, CLOCKS["weeks"]), where="when > 2020-03-01")


def test_no_standard_errors_clear_serial_errors_beside_a_lagged_response():
    x, shocks = np.random.default_rng(0).normal(size=(2, 400))
    data = {"x": x, "y": lfilter([1], [1, -0.5], x + lfilter([1], [1, -0.5], shocks))}
    for se in ("classical", "hac"):
        model = fl.lm("y ~ lag(y) + x", data, se=se)
        assert model.coef["lag(y)"] > 0.6
        assert "biases the coefficients" in model.check().warnings[0].message
        assert "further lags" in model.advise().message
    assert model.tests().to_dict()["durbin_watson"]["p_value"] is None
    assert fl.lm("y ~ lag(y) + lag(y, 2) + x + lag(x)", data).check().findings[3].status == "ok"
    assert fl.lm("y ~ lag(x) + x", data, se="hac").check().findings[3].status == "ok"
