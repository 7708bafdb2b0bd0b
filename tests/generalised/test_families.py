"""Each family and link against R, and against identities."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import GLM, OUTCOMES, close, column, said, same_columns, same_json, same_values

import fitline as fl
from fitline.fitting import observed

FRAME = pl.read_csv(OUTCOMES)
EACH = pytest.mark.parametrize("case", GLM["models"], ids=lambda case: f"{case['family']}-{case['link']}")


def fitted(case, data=OUTCOMES, **options):
    return fl.glm(case["formula"], data, family=case["family"], link=case["link"], **options)


def table(model):
    return model.to_polars().drop("term").to_numpy()


@EACH
def test_estimates_profiles_and_tests(case):
    model = fitted(case)
    same_columns(model.records(), case["coefficients"], 2e-6)
    same_columns(model.records(), case["limits"], 1e-6, 1e-7)
    same_values(model.to_dict(), case["model"], 1e-7)
    same_columns(model.anova().rows, case["anova"], 1e-5)
    same_columns(
        model.influence().to_dicts(), {key: case[key] for key in ("leverage", "cooks_distance")}, 1e-5
    )


@EACH
def test_sandwiches(case):
    close(column(fitted(case, se="hc0").records(), "std_error"), case["hc0"], 1e-6)
    close(column(fitted(case, se="cr1", cluster="site").records(), "std_error"), case["cr1"], 1e-6)


@EACH
def test_predictions(case):
    model = fitted(case)
    mean, row = model.predict(FRAME[:4], interval="confidence"), model.predict(FRAME)
    close(mean["fit"], case["fit"], 1e-7)
    assert (mean["lower"] < mean["fit"]).all() and (mean["fit"] < mean["upper"]).all()
    assert row["lower"].min() >= 0
    if "binomial" in case["family"] and case["link"] != "log":
        assert row["upper"].max() <= 1
    else:
        y = FRAME[case["formula"].split()[0]]
        assert ((row["lower"] <= y) & (y <= row["upper"])).mean() > 0.92


@EACH
def test_streamed_saved_and_counted_rows_agree(case, tmp_path, monkeypatch):
    model = fitted(case, frequencies="w")
    repeated = fitted(case, FRAME[np.repeat(np.arange(len(FRAME)), FRAME["w"])])
    close(table(model), table(repeated), 1e-6, 1e-8)
    model.save(tmp_path / "m.json")
    assert fl.load(tmp_path / "m.json").to_dict() == model.to_dict()
    close(fl.load(tmp_path / "m.json").predict(FRAME).to_numpy(), model.predict(FRAME).to_numpy())
    for k, part in enumerate(FRAME.sort("g").iter_slices(50)):
        part.write_parquet(tmp_path / f"{k}.parquet")
    monkeypatch.setattr(observed, "HELD_CELLS", 0)
    streamed = fitted(case, str(tmp_path / "*.parquet"), frequencies="w", intervals="wald")
    close(table(streamed)[:, :3], table(model)[:, :3], 1e-5)


def test_weights_means_effects_and_comparisons():
    same_columns(
        fl.glm("visits ~ x + g", FRAME, family="poisson", weights="w").records(), GLM["weighted"], 1e-7
    )
    model = fl.glm("ill ~ x + z + g", FRAME)
    same_columns(model.means("g").rows, GLM["means"], 1e-7)
    close(model.classification().auc, GLM["auc"])
    same_values(fl.compare(fl.glm("ill ~ x", FRAME), model).rows[1], GLM["compare"], 1e-7)
    same_values(fl.blocks("ill", ["x", "z + g"], FRAME, family="binomial").rows[1], GLM["compare"], 1e-7)
    same_columns(fl.glm("ill ~ x * z + g", FRAME).effects().rows, GLM["effects"]["logistic"], 1e-5)
    same_columns(fl.lm("cost ~ x * z + g + I(x^2)", FRAME).effects().rows, GLM["effects"]["linear"], 1e-5)


def test_a_rate_is_read_at_any_exposure():
    model = fl.glm("visits ~ g + offset(log(years))", FRAME, family="poisson")
    rates = FRAME.group_by("g").agg(pl.sum("visits") / pl.sum("years")).sort("g")["visits"]
    close(column(model.means("g", at={"years": 100}).rows, "estimate"), 100 * rates)
    assert "At the mean years" in said(model.means("g"))


def test_a_two_by_two_table_has_the_models_odds_ratio():
    data = FRAME.with_columns(old=pl.col("x") > 12)
    found, row = (
        fl.crosstab(data, "old", "ill").to_dict(),
        fl.glm("ill ~ old", data, intervals="wald").records()[1],
    )
    close(
        *(
            [side[name + end] for end in ("", "_low", "_high")]
            for side, name in ((found, "odds_ratio"), (row, "ratio"))
        )
    )
    risks = data.group_by("old").agg(pl.mean("ill")).sort("old")["ill"]
    close(found["risk_ratio"], risks[1] / risks[0])


def test_the_family_and_the_event_follow_from_the_response():
    def family(formula):
        return fl.glm(formula, FRAME).to_dict()["family"]

    assert family("days ~ x") == "negative_binomial"
    assert family("visits ~ x + z + g + offset(log(years))") == "poisson"
    for outcomes in (["no", "yes"], [1, 2], [False, True]):
        model = fl.glm("y ~ x", FRAME.with_columns(y=pl.Series(outcomes).gather(FRAME["ill"])))
        same_json(model.records(), fl.glm("ill ~ x", FRAME).records())
        assert model.to_dict()["event"].lower() == str(outcomes[1]).lower()


def test_groups_share_one_family():
    data = FRAME.with_columns(days=pl.when(pl.col("g") == "a").then("ill").otherwise("days"))
    assert {model.to_dict()["family"] for model in fl.glm("days ~ x", data, by="g").values()} == {
        "negative_binomial"
    }


def test_raw_powers_of_years_fit_as_orthogonal_ones():
    data = FRAME.with_columns(t=pl.col("site") + 2000)
    raw, orthogonal = (fl.glm(f"ill ~ x + {t}", data) for t in ("t + I(t^2) + I(t^3) + I(t^4)", "poly(t, 4)"))
    same_json(raw.records()[1], orthogonal.records()[1])


@pytest.mark.parametrize("mean", [1e6, 1e9])
def test_huge_counts_are_fitted_as_amounts_are(mean):
    for rng in map(np.random.default_rng, range(8)):
        x = rng.normal(size=200)
        data = {"x": x, "y": rng.poisson(mean * np.exp(0.3 * x) * rng.gamma(3, 1 / 3, 200))}
        close(*([*fl.glm("y ~ x", data, family=f).coef.values()] for f in (None, "gamma")), 1e-4)


def test_limits_for_amounts_follow_their_unit():
    limits = [
        fl.glm("y ~ x", FRAME.with_columns(y=pl.col("cost") * unit), family="quasipoisson")
        .predict(FRAME[:5])
        .select("lower", "upper")
        .to_numpy()
        / unit
        for unit in (1e-4, 1)
    ]
    close(*limits, 1e-7)


@pytest.mark.parametrize(
    ("response", "options"), [("visits", {}), ("cost", {"family": "gamma", "link": "inverse"})]
)
def test_limits_hold_the_mean_however_far_out(response, options):
    found = (
        fl.glm(f"{response} ~ x", FRAME, **options).predict({"x": np.linspace(-120, 120, 2000)}).drop_nulls()
    )
    assert (found["lower"] <= found["fit"].ceil()).all() and (found["fit"].floor() <= found["upper"]).all()


def test_poisson_limits_are_its_quantiles_and_widen_under_robust_errors():
    counts = np.random.default_rng(0).poisson(20, 200_000)
    found = fl.glm("y ~ 1", {"y": counts}, family="poisson").predict().row(0)
    assert found[1:3] == tuple(stats.poisson.ppf([0.025, 0.975], counts.mean()))
    found = fl.glm("days ~ 1", FRAME, family="poisson", se="hc3").predict()
    assert (FRAME["days"] <= found["upper"]).mean() > 0.95


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("I(visits - 1) ~ x", {"family": "poisson"}, "cannot have .* = -1, which is at row .* lm"),
        ("days ~ x", {"family": "gamma"}, "= 0, which is at row .*negative_binomial"),
        ("cost ~ x", {}, 'say its family.*"gamma"'),
        ("share ~ x", {"family": "binomial"}, "quasibinomial"),
        ("I(100 * share) ~ x", {"family": "quasibinomial"}, "divide by 100"),
        ("g ~ x", {}, "3 levels"),
        ("cbind(ill, ill - 1) ~ x", {}, "two whole counts"),
        ("cbind(2.5 * ill, 1 - ill) ~ x", {}, "two whole counts"),
        ("I(2 * ill) ~ x + offset(log(years))", {}, "say its family"),
        ("ill ~ x | site", {}, "cluster='site'"),
        ("ill ~ x + (1 | site)", {}, "cluster='site'"),
        ("ill ~ x", {"link": "log"}, "no link"),
        ("ill ~ x", {"intervals": "profile", "se": "hc0"}, "Profile"),
        ("cost ~ x", {"family": "gamma", "method": "firth"}, "yes/no"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(fl.FitlineError, match=words):
        fl.glm(formula, FRAME, **options)


def test_what_does_not_compare_or_classify():
    with pytest.raises(fl.FitlineError, match="different kinds"):
        fl.compare(
            fl.lm("log(cost) ~ x", FRAME, weights="w"), fl.glm("cost ~ x", FRAME, family="gamma", weights="w")
        )
    with pytest.raises(fl.FitlineError, match="different kinds"):
        fl.compare(fl.lm("days ~ x", FRAME), fl.glm("days ~ x", FRAME))
    shares = fl.glm("share ~ x", FRAME, family="quasibinomial")
    assert "share = 1" not in str(shares)
    with pytest.raises(fl.FitlineError, match="cbind"):
        shares.classification()
