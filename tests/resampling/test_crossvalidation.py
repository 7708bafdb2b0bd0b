"""cv() and score() against fits made one by one through the public functions."""

import numpy as np
import polars as pl
import pytest
from support import close, said, simulated

import fitline as fl
from fitline.resampling import crossvalidation

DATA = pl.DataFrame(simulated(40)).with_columns(
    t=pl.int_range(pl.len()), site=pl.int_range(pl.len()) % 7, count=(pl.col("y") / 4).round()
)
KEYS = "rmse", "mae", "r_squared", "coverage"


def figures(observed, found):
    y, fit = np.asarray(observed), found["fit"].to_numpy()
    covered = (found["lower"].to_numpy() <= y) & (y <= found["upper"].to_numpy())
    squares = np.mean((y - fit) ** 2)
    return [np.sqrt(squares), np.abs(y - fit).mean(), 1 - squares / y.var(), covered.mean()]


@pytest.mark.parametrize(
    ("fit", "formula", "options", "unit"),
    [
        (fl.lm, "y ~ x + g + offset(z)", {"level": 0.6}, "t"),
        (fl.lm, "log(y) ~ poly(x, 2) + z", {"weights": "w", "level": 0.6}, "t"),
        (fl.lm, "y ~ ns(x, 3)", {"se": "hc3", "floor": 30}, "t"),
        (fl.lm, "sqrt(y) ~ x + g", {"cluster": "site", "se": "classical"}, "site"),
        (fl.lm, "y ~ x + (1 | site)", {}, "site"),
        (fl.lm, "y ~ x | g", {}, "t"),
        (fl.glm, "count ~ x + z", {"family": "poisson"}, "t"),
    ],
)
def test_leaving_one_out_equals_refitting_without_each(fit, formula, options, unit):
    parts = DATA.partition_by(unit)
    found = [fit(formula, DATA.filter(pl.col(unit) != own[unit][0]), **options).predict(own) for own in parts]
    y, ours = (
        pl.concat(parts)["count" if fit is fl.glm else "y"],
        fit(formula, DATA, **options).cv("loo").to_dict(),
    )
    close([ours[key] for key in KEYS], figures(y, pl.concat(found)), 1e-6)


@pytest.mark.parametrize("options", [{}, {"order": "t"}, {"weights": "w", "level": 0.5}])
def test_the_sums_of_the_folds_give_what_refits_give(options, monkeypatch):
    model = fl.lm("log(y) ~ x * g + z", DATA, **options)
    quick = model.cv(4).to_dict()
    monkeypatch.setattr(crossvalidation, "_is_exact_in_sums", lambda fit: False)
    close([quick[key] for key in KEYS], [model.cv(4).to_dict()[key] for key in KEYS])


def test_in_time_only_the_past_trains():
    found = fl.lm("y ~ x", DATA.sample(fraction=1, shuffle=True, seed=0), order="t").cv("loo").to_dict()
    steps = [fl.lm("y ~ x", DATA[:k]).predict(DATA[k]) for k in range(40 - found["n"], 40)]
    close([found[key] for key in KEYS], figures(DATA["y"].tail(found["n"]), pl.concat(steps)))


@pytest.mark.parametrize("options", [{}, {"se": "hc1"}])
@pytest.mark.parametrize("folds", [5, "loo"])
@pytest.mark.parametrize("name", ["A first", "z last"])
def test_a_level_that_no_training_row_has_is_counted(options, folds, name):
    found = fl.lm("y ~ x + g", DATA.with_columns(DATA["g"].scatter(3, name)), **options).cv(folds)
    assert (found.n, found.n_unscored) == (39, 1)
    assert "1 with a level" in said(found)


def test_large_data_is_streamed_in_folds_that_no_chunking_changes(tmp_path):
    data = pl.DataFrame(simulated(150_000))
    data.write_parquet(tmp_path / "a.parquet", row_group_size=20_000)
    one, other = (fl.lm("y ~ x + z + g", own).cv().to_dict() for own in (data, tmp_path / "a.parquet"))
    close([one[key] for key in KEYS], [other[key] for key in KEYS])
    close([one["rmse"], one["coverage"]], [1, 0.95], 0.01)


def test_a_saved_model_scores_new_rows_and_counts_those_that_it_cannot(tmp_path):
    fl.lm("log(y) ~ half + g", DATA[:25], define={"half": "x / 2"}).save(tmp_path / "m.json")
    model, new = fl.load(tmp_path / "m.json"), DATA[25:]
    found = model.score(new.with_columns(new["g"].scatter(0, "new"), new["y"].scatter(1, None))).to_dict()
    close([found[key] for key in KEYS], figures(DATA["y"][27:], model.predict(DATA[27:])))
    assert found["n_unscored"] == 2


def test_chances_are_scored_as_scikit_learn_scores_them():
    from sklearn import metrics

    data = pl.DataFrame(simulated(300)).with_columns(
        high=pl.when(pl.col("y") > 42).then(pl.lit("yes")).otherwise(pl.lit("no"))
    )
    model, new = fl.glm("high ~ z + w", data[:200]), data[200:]
    y, chances, found = new["high"] == "yes", model.predict(new)["fit"], model.score(new).to_dict()
    theirs = [
        score(y, chances) for score in (metrics.log_loss, metrics.roc_auc_score, metrics.brier_score_loss)
    ]
    close([found[key] for key in ("log_loss", "auc", "brier")], theirs)
    with pytest.raises(fl.FitlineError, match="no chance for"):
        model.score(new.with_columns(high=pl.lit("maybe")))


def test_models_of_different_kinds_are_compared_on_the_same_folds():
    models = fl.lm("count ~ x", DATA), fl.lm("log(count) ~ x", DATA), fl.glm("count ~ x", DATA)
    assert [row["rmse"] for row in fl.compare(*models, cv=5).rows] == [
        m.cv(5).figures["rmse"] for m in models
    ]
    with pytest.raises(fl.FitlineError, match="different folds"):
        fl.compare(models[0], fl.lm("count ~ x", DATA, cluster="site"), cv=5)


def test_absorbed_clusters_and_senseless_folds_are_refused():
    with pytest.raises(fl.FitlineError, match="absorbed effects cannot predict"):
        fl.lm("y ~ x | site", DATA, cluster="site").cv()
    for folds in (1, 2.5, "all", True):
        with pytest.raises(fl.FitlineError, match="folds must be"):
            fl.lm("y ~ x", DATA).cv(folds)
