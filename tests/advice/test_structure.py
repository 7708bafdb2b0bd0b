"""Groups, time, kinds of response and codes: what the checks see in a table, and where the advice leads."""

import json
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import close, said, same_json, warned

import fitline as fl


def pupils(seed=0, schools=30, each=12, spread=1.0):
    """`policy` differs only between schools, and has no effect."""
    rng = np.random.default_rng(seed)
    school = rng.permutation(np.repeat(np.arange(schools), each))
    x, policy = rng.normal(size=len(school)), rng.normal(size=schools)[school]
    y = x + spread * rng.normal(size=schools)[school] + rng.normal(size=len(school))
    return pl.DataFrame({"y": y, "x": x, "policy": policy, "school": 7 * school + 100})


def advised(formula, data, **options):
    return fl.lm(formula, data, **options).advise().model


def test_a_group_outside_the_formula_is_found_in_any_order_and_clustered():
    model = fl.lm("y ~ x + policy", pupils())
    assert [(f.check, f.blames) for f in model.check().warnings] == [("independence", ["school"])]
    same_json(model.advise().model.records(), fl.lm(model.formula, pupils(), cluster="school").records())


def test_a_predictor_of_groups_without_effect_is_seldom_significant_after_the_advice():
    assert sum(advised("y ~ x + policy", pupils(k)).records()[2]["p_value"] < 0.05 for k in range(30)) <= 4


def test_a_few_groups_get_a_random_intercept():
    assert advised("y ~ x", pupils(1, schools=5, spread=2)).formula == "y ~ x + (1 | school)"


def test_groups_are_found_in_the_sample_of_a_large_file(tmp_path):
    pupils(schools=400, each=150).write_parquet(tmp_path / "a.parquet")
    assert advised("y ~ x + policy", tmp_path / "a.parquet").se == "cluster"


def test_a_slope_that_differs_within_groups_is_offered_beside_the_advice():
    data = pupils().with_columns(x=pl.col("x") + 2 * pl.col("policy"), y=pl.col("y") - 3 * pl.col("policy"))
    assert "y ~ x | school" in fl.lm("y ~ x", data.drop("policy")).advise().message


def test_more_columns_cost_no_more_false_alarms():
    def alarms(seed):
        rng = np.random.default_rng(seed)
        others = {f"v{j}": rng.integers(0, 12 + j, 300) for j in range(40)}
        return warned(fl.lm("y ~ x", pupils(seed, each=10, spread=0).with_columns(**others)))

    assert sum(map(bool, map(alarms, range(60)))) <= 6


def test_an_amount_that_was_left_out_is_no_group():
    age = np.random.default_rng(0).integers(20, 60, 360)
    assert warned(fl.lm("y ~ x", pupils(spread=0).with_columns(age=age, y=pl.col("y") + age / 10))) == []


def test_a_messy_unused_column_changes_nothing(write):
    data = pupils()
    messy = data.with_columns(a=pl.Series(["1,5", "2.5", "3 kg", "1/2/03"] * 90), b=None)
    assert str(fl.lm("y ~ x", write(messy.write_csv())).check()) == str(fl.lm("y ~ x", data).check())


@pytest.mark.parametrize("mess", [np.inf, "\ud800", [1]], ids=["infinite", "surrogate", "list"])
def test_nor_does_one_odd_value_in_it(mess):
    data = pupils().to_pandas().assign(**{"^a.*$": "x", "odd": pd.Series([mess, *range(359)], dtype=object)})
    assert warned(fl.lm("y ~ x", data)) == ["independence"]


def test_a_group_is_found_behind_hundreds_of_columns_and_despite_a_gap():
    data = pupils().with_columns(school=pl.when(pl.int_range(360) > 0).then("school"))
    wide = pl.DataFrame(np.random.default_rng(0).integers(1, 6, (360, 300))).hstack(data)
    assert "Rows that have no school are left out" in fl.lm("y ~ x", wide).advise().message


def test_the_copies_of_a_counted_row_are_no_group():
    data = pupils(spread=0).with_row_index("id").with_columns(f=pl.col("id") % 4 + 1)
    assert "independence" not in warned(fl.lm("y ~ x", data, frequencies="f"))


def test_seasons_get_a_term():
    month = np.arange(120) % 12 + 1
    data = {
        "y": np.sin(month / 2) * 3 + NOISE[:120] + np.arange(120) / 20,
        "t": range(1, 121),
        "month": month,
    }
    assert advised("y ~ t", data).formula == "y ~ t + factor(month)"


def test_a_short_table_in_order_of_temperature_is_not_differenced():
    heat = np.array([0.0, 10, 20, 30, 40, 50, 60, 70, 80, 85, 90, 95, 100, 105])
    assert (
        "diff" not in advised("y ~ heat", {"y": 5 * np.exp(18 * heat / (heat + 240)), "heat": heat}).formula
    )


def test_a_curve_along_a_dose_is_no_series():
    dose = np.arange(18.0, 68)
    assert advised("y ~ dose", {"y": (dose - 30) ** 2 / 200 - 9 + NOISE[:50], "dose": dose}).se == "classical"


def test_unrelated_random_walks_are_differenced():
    significant = 0
    for rng in map(np.random.default_rng, range(20)):
        y, x = rng.normal(size=(2, 120)).cumsum(axis=1)
        model = advised("y ~ x", {"y": y, "x": x, "year": np.arange(1900, 2020)})
        significant += min(row["p_value"] for row in model.records()[1:]) < 0.05
    assert (model.formula, significant <= 3) == ("diff(y) ~ diff(x)", True)


def test_a_file_of_named_things_gets_no_remedy_for_series():
    rng = np.random.default_rng(0)
    x, e = (np.convolve(rng.normal(size=204), np.ones(5), "valid") for _ in range(2))
    data = {"y": x + e, "x": x}
    names = ["".join(rng.choice(list("abcdefgh"), 9)) for _ in x]
    assert (advised("y ~ x", data).se, advised("y ~ x", data | {"town": names}).se) == ("hac", "classical")


RNG = np.random.default_rng(1)
X, NOISE = RNG.normal(size=(2, 400))
KINDS = {
    "negative_binomial": RNG.poisson(np.exp(0.5 * X) * RNG.gamma(1, 1, 400)),
    "quasipoisson": RNG.poisson(np.exp(0.5 * X)) * RNG.gamma(9, 30, 400),
    "binomial": X > NOISE,
}


@pytest.mark.parametrize("family", KINDS)
def test_the_kind_of_response_chooses_the_model(family):
    model = fl.lm("y ~ x", {"y": KINDS[family], "x": X})
    assert warned(model) == ["response"]
    better = model.advise().model
    assert (better.formula, better.to_dict()["family"]) == ("y ~ x", family)
    assert better.predict()["lower"].min() >= 0


def test_a_rating_keeps_its_line_and_gets_possible_limits():
    model = advised("y ~ x", {"y": np.clip(np.rint(5.5 + 0.7 * X + 1.5 * NOISE), 1, 7), "x": X})
    assert (model.formula, model.se, model.predict()["upper"].max(), warned(model)) == ("y ~ x", "hc3", 7, [])


def test_bounds_only_stop_predictions_and_are_saved(tmp_path):
    data = {"y": np.clip(X + NOISE, -1, 2), "x": X}
    free, held = fl.lm("y ~ x", data), fl.lm("y ~ x", data, floor=-1, ceiling=2)
    held.save(tmp_path / "m.json")
    assert held.records() == free.records()
    close(
        *(
            m.predict(data).to_numpy()[:, :3].astype(float).clip(*c)
            for m, c in ((fl.load(tmp_path / "m.json"), (-9, 9)), (free, (-1, 2)))
        )
    )
    with pytest.raises(fl.FitlineError, match=r"reaches 2, beyond its ceiling of 1\.5"):
        fl.lm("y ~ x", data, ceiling=1.5)


def test_codes_and_identifiers_become_factors_and_amounts_do_not():
    code, subject = RNG.choice([1, 2, 3], 400, p=[0.5, 0.1, 0.4]), np.repeat(RNG.permutation(900)[:20], 20)
    assert advised("y ~ x + c", {"y": X + NOISE, "x": X, "c": code}).formula == "y ~ x + factor(c)"
    data = {"y": X + NOISE + 2 * np.sin(subject**2), "x": X, "c": subject}
    assert advised("y ~ x + c", data).formula == "y ~ x + factor(c)"
    children = np.minimum(RNG.poisson(1, 400), 4)
    assert "coding" not in warned(fl.lm("y ~ x + c", {"y": X + NOISE + children, "x": X, "c": children}))


def test_codes_in_the_order_of_their_means_are_told_by_their_names_or_else_noted():
    code = np.arange(400) % 3 + 1
    data = {"y": code + NOISE - 5, "c": code}
    assert "If they are categories, write factor(c)" in said(fl.lm("y ~ c", data).check())
    assert (
        advised("y ~ c", data | {"name": np.array(["ash", "oak", "elm"])[code - 1]}).formula
        == "y ~ factor(c)"
    )


def test_a_conclusion_that_rests_on_one_sound_row_is_noted():
    x, y = (
        np.r_[X[:40], 7],
        np.r_[NOISE[:40] - (NOISE[:40] @ X[:40]) / (X[:40] @ X[:40]) * X[:40] + X[:40] / 8, 3],
    )
    assert "conclusion rests on row 41" in fl.lm("y ~ x", {"y": y, "x": x}).check().to_json()


def test_a_column_that_turns_a_slope_is_named_and_left_to_the_user():
    z = X + 0.7 * RNG.normal(size=400)
    model = fl.lm("y ~ x", {"y": X - 2 * z + NOISE, "x": X, "z": z})
    assert 'With "z" in the model, the slope would change its sign' in said(model.check())
    assert model.advise().model is model


@pytest.mark.parametrize("count", [1, 5])
def test_no_curve_is_bent_through_remote_rows(count):
    x, y = np.r_[X[:50], -9 + X[50 : 50 + count] / 9], np.r_[X[:50], [6] * count] + NOISE[: 50 + count]
    model = fl.lm("y ~ x", {"y": y, "x": x})
    assert [f.rows for f in model.check().warnings] == [list(range(51, 51 + count))]
    assert model.advise().model.formula == "y ~ x"


def test_six_points_on_a_parabola():
    x = np.arange(1.0, 7)
    assert "I(x^2)" in advised("y ~ x", {"y": (x - 3) ** 2 - 2 + NOISE[:6] / 10, "x": x}).formula


def test_the_shares_of_two_groups_are_no_wrong_line():
    assert warned(fl.lm("y ~ g", {"y": X > 0.3, "g": NOISE > 0})) == []


def test_a_series_too_long_for_the_sample_is_differenced():
    y, x = np.random.default_rng(0).normal(size=(2, 60_000)).cumsum(axis=1)
    assert advised("y ~ x", {"y": y, "x": x}).formula == "diff(y) ~ diff(x)"


def test_the_verdict_owns_up_to_a_check_that_was_skipped():
    data = pupils(spread=0).select("y", "x")
    assert [
        "that could be made" in fl.lm("y ~ x", rows).check().verdict for rows in (data, data.sort("y"))
    ] == [False, True]


def test_a_wave_gets_a_spline():
    assert "ns(x" in advised("y ~ x", {"y": 3 * np.sin(2.5 * X) + NOISE, "x": X}).formula


def calibration():
    amount = np.repeat([1.0, 2, 5, 10, 20, 50, 100, 200], 5)
    return pl.DataFrame({"y": 40 + amount * (3 + 0.1 * NOISE[:40]), "x": amount})


def test_a_calibration_gets_weights():
    same_json(
        advised("y ~ x", calibration()).records(), fl.lm("y ~ x", calibration(), weights="1/x^2").records()
    )


@pytest.mark.parametrize(
    "frame",
    [
        pupils(),
        calibration(),
        pl.DataFrame({"y": KINDS["quasipoisson"], "x": X}),
        pl.DataFrame({"y": np.clip(80 + 15 * (X + NOISE), 0, 100), "x": X}),
        pl.DataFrame({"y": NOISE.cumsum(), "x": X.cumsum(), "year": range(1600, 2000)}),
    ],
    ids=["groups", "weights", "family", "bounds", "changes"],
)
def test_the_command_reproduces_the_advised_model(frame, write, run):
    advice = fl.lm("y ~ x", write(frame.write_csv())).advise()
    found = json.loads(run(*shlex.split(advice.command)[1:], "--json")[1])
    assert found.pop("checks") == advice.model.check().to_dict()
    assert found == advice.model.to_dict()


def test_seasons_are_found_from_a_date_or_from_decimal_years():
    rng, months = np.random.default_rng(3), np.arange(120)
    y = 50 + 0.1 * months + 3 * np.sin(months * np.pi / 6) + rng.normal(size=120)
    dates = pd.date_range("2001-01-01", periods=120, freq="MS")
    assert "factor(month(t))" in advised("y ~ t", pd.DataFrame({"y": y, "t": dates})).formula
    model = advised("y ~ t", {"y": y, "t": 2001 + months / 12})
    assert model.df_model == 12
    assert model.sigma < 1.2


def test_the_order_of_a_cross_section_gets_a_remark_only_where_it_would_widen_an_error():
    rng, towns = np.random.default_rng(4), np.repeat(np.arange(100), 4)
    data = {"name": [f"house {'abcdefghij'[k % 10]}{k}x" for k in range(400)], "x": rng.normal(size=400)}
    data |= {"z": rng.normal(size=100)[towns], "y": rng.normal(size=100)[towns] + rng.normal(size=400)}
    assert fl.lm("y ~ x", data).check().standing == "sound"
    assert fl.lm("y ~ z", data).check().standing == "remarked"


def test_a_test_that_one_remote_row_decides_warns_and_no_robust_fit_is_said_to_clear_it():
    rng = np.random.default_rng(8)
    x, y = np.append(rng.normal(size=24), 7.0), np.append(rng.normal(size=24), 4.0)
    model, rest = fl.lm("y ~ x", {"x": x, "y": y}), fl.lm("y ~ x", {"x": x[:-1], "y": y[:-1]})
    assert model.f_p_value < 0.05 < rest.f_p_value
    assert [(f.check, f.rows) for f in model.check().warnings] == [("influence", [25])]
    assert "clears" not in model.advise().message


def test_a_wild_amount_is_named_before_a_skewed_model_takes_it_in():
    rng = np.random.default_rng(5)
    x = rng.uniform(size=80)
    y = np.append(rng.poisson(40 * x[:-1] ** 3), 900_000)
    for model in (fl.lm("y ~ x", {"x": x, "y": y}), fl.glm("y ~ x", {"x": x, "y": y})):
        assert [80] in [finding.rows for finding in model.check().warnings]
        assert model.advise().command is None


def test_pupils_tested_several_times_are_clustered_by_school_and_not_by_its_size():
    rng = np.random.default_rng(2)
    child = np.repeat(np.arange(600), 4)
    school = child // 15
    y = rng.normal(size=40)[school] / 2 + rng.normal(size=600)[child] + rng.normal(size=2400) / 2
    data = {"size": rng.integers(100, 160, 40)[school], "child": child, "school": 1000 + 37 * school}
    data |= {"y": y, "policy": rng.normal(size=40)[school]}
    same_json(advised("y ~ policy", data).records(), fl.lm("y ~ policy", data, cluster="school").records())


def test_grades_that_were_made_from_the_response_are_no_groups():
    data = pupils(spread=0).drop("school")
    grades = [f"grade {k}" for k in (data["y"] * 1.7).round().clip(-6, 6).cast(int)]
    assert fl.lm("y ~ x", data.with_columns(grade=pl.Series(grades))).check().ok


def test_whole_scores_that_are_not_skewed_are_no_counts():
    rng = np.random.default_rng(3)
    x = rng.normal(size=80)
    assert (
        advised("y ~ x", {"x": x, "y": (9 + 3 * x + rng.normal(0, 4, 80)).round().clip(0)})
        .to_dict()
        .get("family")
        is None
    )


def test_a_treatment_of_whole_plots_without_effect_is_seldom_significant_after_the_advice():
    block, variety, dose = np.indices((6, 3, 4)).reshape(3, -1)

    def is_significant(seed):
        rng = np.random.default_rng(seed)
        y = (
            2 * rng.normal(size=6)[block]
            + 1.5 * rng.normal(size=(6, 3))[block, variety]
            + rng.normal(size=72)
        )
        data = {"block": block, "variety": np.array(list("abc"))[variety], "dose": dose, "y": y + dose}
        return advised("y ~ variety + dose", data).anova().records()[0]["p_value"] < 0.05

    assert sum(map(is_significant, range(20))) <= 3


def test_a_table_written_out_in_order_of_its_response_has_no_order_to_judge():
    x, e = np.random.default_rng(1).normal(size=(2, 2000))
    data = pl.DataFrame({"x": x.round(1), "y": (4 * (x + e)).round()}).sort("y", "x")
    assert fl.lm("y ~ x", data).check().ok


def test_flows_between_places_get_logs_and_their_sizes_are_no_codes():
    rng = np.random.default_rng(7)
    a, b = np.nonzero(~np.eye(10, dtype=bool))
    size, place = np.geomspace(1e5, 7e6, 10).round(), rng.uniform(0, 4000, 10)
    data = {"source": size[a], "target": size[b], "distance": (abs(place[a] - place[b]) + 100).round()}
    data["flow"] = (size[a] * size[b]) ** 0.8 / data["distance"] / 1e4 * np.exp(rng.normal(0, 0.5, 90))
    formula = advised("flow ~ distance + source + target", data).formula
    assert formula == "log(flow) ~ log(distance) + log(source) + log(target)"


def test_subjects_that_are_filed_once_for_each_side_are_groups():
    rng = np.random.default_rng(8)
    dog = np.tile(np.repeat(np.arange(1, 11), [9, 9, 8, 7, 6, 5, 4, 4, 3, 2]), 2)
    x = rng.normal(size=len(dog))
    data = {"dog": dog, "x": x, "y": x + 2 * rng.normal(size=11)[dog] + rng.normal(size=len(dog))}
    assert fl.lm("y ~ x", data).check().warnings[0].blames == ["dog"]


def test_the_copies_of_counted_rows_do_not_make_their_years_codes():
    rng = np.random.default_rng(0)
    data = {"t": np.arange(1, 25), "y": np.arange(24) + rng.normal(size=24) ** 3, "n": rng.integers(1, 3, 24)}
    assert "factor" not in fl.lm("y ~ t", data, frequencies="n").advise().model.formula


def test_wild_rows_in_a_large_file_get_a_robust_fit_in_any_order():
    rng, n = np.random.default_rng(0), 30_000
    x = rng.uniform(1, 10, n)
    y = 2 * x + rng.normal(size=n) + 80 * (np.arange(n) % 6000 == 5)
    assert (
        advised("y ~ x", {"x": x, "y": y, "t": rng.permutation(n)}, order="t").to_dict()["method"] == "robust"
    )


def test_the_advice_does_not_depend_on_names_that_hold_each_other():
    rng, g = np.random.default_rng(0), np.arange(200) // 10
    a, b, c = rng.uniform(1, 10, (3, 200))
    y = 40 + 4 * np.sin(a / 1.3) + (b - 5) * (c - 5) + rng.normal(size=200) + 3 * rng.normal(size=20)[g]
    p, x = (advised(f"y ~ {name} + x1 + x2", {name: a, "x1": b, "x2": c, "y": y, "g": g}) for name in "px")
    close(p.internals.sigma, x.internals.sigma)


def test_no_random_intercept_is_advised_where_a_lag_would_cross_its_groups():
    data = pupils(schools=8, each=25, spread=5).sort("school")
    assert advised("y ~ lag(x)", data).se == "cluster"


def test_a_count_that_nearly_restates_the_response_is_no_group():
    rng = np.random.default_rng(1)
    x, e = rng.normal(size=(2, 60))
    data = pl.DataFrame({"x": x, "y": x + e, "losses": (8 - 2 * (x + e) + rng.normal(0, 0.3, 60)).round()})
    assert not any("losses" in own.blames for own in fl.lm("y ~ x", data.sort("losses")).check().warnings)


def test_the_few_periods_of_a_panel_get_a_term_each():
    rng, (unit, year) = np.random.default_rng(30), np.divmod(np.arange(600), 6)
    x = rng.normal(size=100)[unit] + rng.normal(size=6)[year] + rng.normal(size=600)
    y = x + 2 * rng.normal(size=100)[unit] + rng.normal(size=6)[year] + rng.normal(size=600)
    model = fl.lm("y ~ x", {"unit": unit, "year": 2000 + year, "x": x, "y": y}).advise().model
    assert model.formula == "y ~ x + factor(year)"
    assert model.check().ok


def test_rows_that_still_stand_out_are_named_as_in_the_file():
    rng = np.random.default_rng(31)
    x = rng.uniform(0, 4, 300)
    y = np.exp(x + rng.normal(0, 0.3, 300))
    y[:20], y[200] = np.nan, y[200] / 8
    advice = fl.lm("y ~ x", {"x": x, "y": y}).advise()
    assert [row for finding in advice.model.check().warnings for row in finding.rows] == [201]
    assert "Check row 201 " in advice.message


def test_two_survey_years_get_a_term():
    rng = np.random.default_rng(3)
    year, x = np.repeat([1978, 1981], 150), rng.normal(size=300)
    data = {"y": x + 1.5 * (year > 1980) + rng.normal(size=300), "x": x, "wave": year}
    assert advised("y ~ x", data).formula == "y ~ x + factor(wave)"


def test_samples_within_the_levels_of_a_factor_are_the_clusters():
    rng, sample = np.random.default_rng(0), np.repeat(np.arange(36), 2)
    data = {"y": 3 * rng.normal(size=36)[sample] + rng.normal(size=72), "sample": [f"s{k}" for k in sample]}
    advice = fl.lm("y ~ batch", data | {"batch": [f"b{k // 3}" for k in sample]}).advise()
    assert advice.model.check().ok and "cluster='sample'" in advice.command


def test_years_that_move_every_unit_alike_get_a_term_each():
    rng, (unit, year) = np.random.default_rng(1), np.divmod(np.arange(800), 4)
    x = rng.normal(size=800)
    y = x + 4 * rng.normal(size=200)[unit] + 0.5 * year + rng.normal(size=800)
    model = advised("y ~ x", {"y": y, "x": x, "unit": unit, "wave": 1997 + year})
    assert (model.formula, model.se) == ("y ~ x + factor(wave)", "cluster")


def test_counts_in_step_with_a_size_get_its_log_and_word_of_an_offset():
    rng = np.random.default_rng(2)
    size = rng.lognormal(1, 0.8, 80)
    advice = fl.lm("y ~ size", {"y": rng.poisson(size), "size": size}).advise()
    assert advice.model.formula == "y ~ log(size)" and "offset(log(size))" in advice.message


def test_the_units_of_a_panel_that_is_filed_by_year_are_its_clusters():
    rng, (year, unit) = np.random.default_rng(3), np.divmod(np.arange(528), 48)
    x = year + 0.5 * rng.normal(size=528)
    y = -x + 4 * rng.normal(size=48)[unit] + np.sin(year) + rng.normal(size=528)
    data = {"y": y, "x": x, "unit": [f"u{k}" for k in unit], "year": 1985 + year}
    assert "cluster='unit'" in fl.lm("y ~ x", data).advise().command


def test_the_advice_says_where_a_parabola_turns():
    rng = np.random.default_rng(4)
    x = rng.uniform(-2, 8, 300)
    message = fl.lm("y ~ x", {"y": -((x - 4) ** 2) + rng.normal(0, 0.1, 300), "x": x}).advise().message
    assert "turns round near 4.00" in message


def test_a_floor_does_not_clear_a_line_that_itself_falls_below_it():
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 10, 200)
    checks = fl.lm("y ~ x", {"y": np.exp(0.6 * x + rng.normal(0, 0.5, 200)), "x": x}, floor=0).check()
    assert "response" in [finding.check for finding in checks.warnings]


def test_a_predictor_whose_long_tail_would_set_its_slope_gets_its_log_beside_the_clusters():
    data = pupils(2, schools=80, each=4).with_columns(
        x=(1.6 * pl.col("x")).exp(), y=pl.col("y") - 0.55 * pl.col("x")
    )
    assert advised("y ~ x", data).formula == "y ~ log(x)"


def test_a_label_for_the_cells_of_a_design_is_no_grouping():
    rng, (a, b) = np.random.default_rng(6), np.divmod(np.repeat(np.arange(6), 12), 2)
    data = {"a": [f"a{k}" for k in a], "b": [f"b{k}" for k in b], "cell": [f"c{k}" for k in 2 * a + b]}
    assert advised("y ~ a + b", data | {"y": 3.0 * a * b + rng.normal(size=72)}).formula == "y ~ a + b + a:b"


def test_two_groups_with_curves_of_their_own_get_a_spline_each():
    rng = np.random.default_rng(7)
    x, g = rng.uniform(-3, 3, 400), rng.integers(0, 2, 400)
    data = {"y": 4 * np.tanh(2 * (x - 0.5 * g)) + rng.normal(0, 0.5, 400), "x": x, "g": [f"g{k}" for k in g]}
    assert advised("y ~ x + g", data).formula.endswith("):g")


def test_a_few_giants_off_a_power_law_get_no_curve_to_meet_them():
    rng = np.random.default_rng(8)
    x = np.append(rng.normal(0, 3, 62).clip(-6, 8), [9.2, 9.4, 11.4])
    y = 2 + 0.75 * x + rng.normal(0, 0.7, 65) - 5.5 * (x > 9)
    assert advised("y ~ x", {"y": np.exp(y), "x": np.exp(x)}).formula == "log(y) ~ log(x)"
