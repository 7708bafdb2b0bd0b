"""Imputation against Rubin's rules by hand, against the truth of simulations, and with the other features."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit
from support import close, column, said, same_json, simulated

import fitline as fl
from fitline.engine import threads


def lose(values, by, rng, rate=-1.0):
    gone = rng.random(len(values)) < expit(1.5 * (by - by.mean()) / by.std() + rate)
    return pl.Series(values).scatter(np.flatnonzero(gone), None)


def gappy(n=200, seed=0):
    data, rng = simulated(n, seed), np.random.default_rng(seed + 1)
    return pl.DataFrame(
        data | {"x": lose(data["x"], data["y"], rng), "g": lose(data["g"], data["z"], rng, -2)}
    )


@pytest.mark.parametrize(
    ("fit", "formula", "options"),
    [
        (fl.lm, "log(y) ~ x * g + z", {}),
        (fl.lm, "y ~ x + g", {"se": "hc3", "weights": "w"}),
        (fl.glm, "I(y > 42) ~ x + g", {"intervals": "wald"}),
    ],
)
def test_it_pools_the_fits_of_its_completed_tables_by_rubins_rules(fit, formula, options):
    model = fit(formula, gappy(), missing="impute", imputations=6, **options)
    fits = [fit(formula, table, **options) for table in model.imputations().partition_by("imputation")]
    b, errors = (np.array([column(own.records(), key) for own in fits]) for key in ("estimate", "std_error"))
    between, df = b.var(axis=0, ddof=1) * (1 + 1 / 6), fits[0].df_residual
    share = between / (total := between + (errors**2).mean(axis=0))
    df = 1 / (share**2 / 5 + (df + 3) / ((df + 1) * df * (1 - share)))
    rows = model.records()
    close(column(rows, "estimate"), b.mean(axis=0), 1e-7)
    close(column(rows, "std_error"), np.sqrt(total), 1e-7)
    close(column(rows, "df"), df, 1e-6)
    close(column(rows, "p_value"), 2 * stats.t.sf(np.abs(b.mean(axis=0)) / np.sqrt(total), df), 1e-5)
    odds = share / (1 - share)
    close(column(rows, "missing_information"), (odds + 2 / (df + 3)) / (odds + 1), 1e-6)


def test_a_factor_gets_the_d1_test_and_one_coefficient_its_t_squared():
    model = fl.lm("y ~ x + g", gappy(), missing="impute", imputations=8)
    fits = [fl.lm("y ~ x + g", table) for table in model.imputations().partition_by("imputation")]
    b = np.array([list(own.coef.values())[2:] for own in fits])
    inverse = np.linalg.inv(np.mean([np.array(own.vcov())[2:, 2:] for own in fits], axis=0))
    increase = np.trace(inverse @ np.cov(b.T)) * (1 + 1 / 8) / 2
    x, g, _ = model.anova().rows
    close(g["statistic"], b.mean(axis=0) @ inverse @ b.mean(axis=0) / 2 / (1 + increase))
    close(
        [x["statistic"], x["df_residual"]], [model.records()[1]["statistic"] ** 2, model.records()[1]["df"]]
    )


def square(x, z, rng):
    return fl.lm, "y ~ x + I(x^2)", x, x + x * x + rng.normal(size=len(x)), "I(x^2)", 1.0


def crossed(x, z, rng):
    return fl.lm, "y ~ x * z", x, x + z + x * z + rng.normal(size=len(x)), "x:z", 1.0


def logged(x, z, rng):
    return fl.lm, "y ~ log(x) + z", np.exp(x), x + z + rng.normal(size=len(x)), "log(x)", 1.0


def levels(x, z, rng):
    codes = (np.outer(z, [0, 1, -1]) + rng.gumbel(size=(len(x), 3))).argmax(axis=1)
    y = np.array([0, 2, -1])[codes] + z + rng.normal(size=len(x))
    return fl.lm, "y ~ x + z", np.array(list("abc"))[codes], y, "x[b]", 2.0


def counts(x, z, rng):
    return fl.glm, "y ~ x + z", x, rng.poisson(np.exp(1 + 0.5 * x) * rng.gamma(3, 1 / 3, len(x))), "x", 0.5


@pytest.mark.parametrize("kind", [square, crossed, logged, levels, counts])
def test_it_recovers_the_fit_of_the_whole_data_where_gaps_follow_the_response(kind):
    rng = np.random.default_rng(1)
    z = rng.normal(size=3000)
    fit, formula, x, y, term, truth = kind(z / 2 + rng.normal(size=3000), z, rng)
    data = {"x": lose(x, np.log1p(y) if fit is fl.glm else y, rng), "y": y, "z": z}
    row = next(r for r in fit(formula, data, missing="impute", imputations=8).records() if r["term"] == term)
    assert (
        abs(row["estimate"] - fit(formula, data | {"x": x}).coef[term]) < 3 * row["std_error"] < 0.25 * truth
    )


def test_an_auxiliary_column_mends_gaps_in_the_response_that_depend_on_it():
    rng = np.random.default_rng(2)
    x = rng.normal(size=2000)
    y = x + rng.normal(size=2000)
    data = {"x": x, "proxy": (proxy := y + rng.normal(0, 0.4, 2000)), "y": lose(y, proxy, rng, 0)}
    assert fl.lm("y ~ x", data).coef["(Intercept)"] < -0.25
    model = fl.lm("y ~ x", data, missing="impute", auxiliary=["proxy"])
    assert model.n == 2000
    close(list(model.coef.values()), list(fl.lm("y ~ x", {"x": x, "y": y}).coef.values()), 0, 0.05)
    assert "give other estimates" in str(model)


def test_only_possible_values_are_drawn_and_those_seen_stay():
    rng = np.random.default_rng(3)
    z = rng.normal(size=300)
    whole = {"rating": 1.0 + rng.binomial(4, expit(z)), "count": rng.poisson(30 * np.exp(z)) * 1.0}
    whole |= {
        "amount": np.maximum(z, 0),
        "share": expit(z + rng.normal(size=300)),
        "is": z > rng.normal(size=300),
    }
    data = pl.DataFrame({name: lose(values, z, rng, -2) for name, values in whole.items()})
    found = fl.lm("rating ~ count + amount + share + `is`", data, missing="impute").imputations()
    assert set(found["rating"]) == {1, 2, 3, 4, 5}
    assert set(found["is"]) == {False, True}
    assert (found["count"] % 1 == 0).all()
    assert (
        min(found["count"].min(), found["amount"].min(), found["share"].min(), 1 - found["share"].max()) >= 0
    )
    assert (found["share"].head(300) == data["share"]).all()


def test_the_seed_alone_decides_the_answer(monkeypatch, tmp_path):
    def fit(data, **options):
        return fl.lm("y ~ x + g + z", data, missing="impute", **options).records()

    (data := gappy(6000)).write_parquet(tmp_path / "a.parquet")
    first = fit(data, imputations=40)
    monkeypatch.setattr(threads, "core_count", lambda: 1)
    assert fit(tmp_path / "a.parquet", imputations=40) == first
    assert fit(data, imputations=40, seed=1) != first


def test_more_gaps_get_more_imputations():
    data = gappy()
    incomplete = 100 * (1 - len(data.drop_nulls()) / len(data))
    assert fl.lm("y ~ x + g", data, missing="impute").to_dict()["imputations"] == round(incomplete) > 20


def test_without_gaps_it_is_the_plain_fit():
    assert fl.lm("y ~ z", gappy(), missing="impute").records() == fl.lm("y ~ z", gappy()).records()


def test_the_checks_see_the_complete_rows_and_the_advice_keeps_imputing():
    data = gappy().with_columns(y=(pl.col("y") / 6).exp())
    model = fl.lm("y ~ x + z", data, missing="impute")
    same_json(model.check().records(), fl.lm("y ~ x + z", data).check().records())
    advised = model.advise().model
    assert (advised.formula.split("~")[0], advised.n) == ("log(y) ", 200)


def test_frequencies_are_written_out():
    data = gappy(80).with_columns(count=pl.int_range(pl.len()) % 3 + 1)
    written = data.select(pl.all().repeat_by("count").explode())
    one, other = (
        fl.lm("y ~ x", data, missing="impute", frequencies="count"),
        fl.lm("y ~ x", written, missing="impute"),
    )
    same_json(one.records(), other.records())


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | g)", {}, "groups of g"),
        ("y ~ x", {"cluster": "g"}, "groups of g"),
        ("y ~ x", {"se": "hac"}, "order in time"),
        ("y ~ lag(z)", {}, "looks back"),
        ("y ~ x", {"method": "robust"}, "outliers"),
        ("y ~ x + twice", {"define": {"twice": "x^2"}}, "same column"),
        ("y ~ few", {"define": {"few": "ifelse(z > 2, z, NA)"}}, '"few" has a value in only'),
        ("y ~ x", {"imputations": 1}, "imputations must be"),
        ("y ~ x", {"auxiliary": ["nothing"]}, "no column"),
    ],
)
def test_what_cannot_be_imputed_is_refused_with_the_reason(formula, options, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm(formula, gappy(), missing="impute", **options)


def test_dropped_rows_are_pointed_out_only_where_they_differ():
    assert "differ from the rest in y" in said(fl.lm("y ~ x + z", gappy()))
    data, rng = simulated(200), np.random.default_rng(1)
    at_random = ({**data, "x": np.where(rng.random(200) < 0.3, np.nan, data["x"])} for _ in range(60))
    assert sum("differ" in said(fl.lm("y ~ x + z + g", own)) for own in at_random) <= 3


def test_describe_counts_the_patterns_of_gaps():
    found = fl.describe(
        {"a": [1, None, None, None, 5], "b": [1, 2, None, 4, 5], "c": [1, 2, 3, 4, 5]}
    ).to_dict()
    assert [(own["missing"], own["n"]) for own in found["missing_patterns"]] == [
        ([], 2),
        (["a"], 2),
        (["a", "b"], 1),
    ]


def test_a_skewed_response_keeps_its_mean_although_it_stops_at_zero():
    rng = np.random.default_rng(4)
    y = np.where(rng.random(2000) < 0.5, np.nan, rng.lognormal(size=2000))
    model = fl.lm("y ~ 1", {"y": y}, missing="impute")
    close(model.coef["(Intercept)"], np.nanmean(y), 0.02)
    assert model.imputations()["y"].min() >= 0


def test_a_term_that_only_imputed_values_would_determine_is_refused():
    data = pl.DataFrame(simulated(100))
    with pytest.raises(fl.FitlineError, match=r"say nothing of g\[c\]"):
        fl.lm("y ~ x + g", data.with_columns(pl.when(pl.col("g") != "c").then("y")), missing="impute")
    with pytest.raises(fl.FitlineError, match="twice is constant or a combination"):
        fl.lm("y ~ x + twice", gappy().with_columns(twice=2 * pl.col("x")), missing="impute")


def test_orthogonal_polynomials_keep_their_size_and_a_constant_auxiliary_is_passed_over():
    model = fl.lm("y ~ poly(x, 2)", gappy().with_columns(one=1), missing="impute", auxiliary="one")
    close(list(model.coef.values())[1], list(fl.lm("y ~ poly(x, 2)", simulated(200)).coef.values())[1], 0.05)
