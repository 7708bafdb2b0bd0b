"""However the rows are cut up, the answers are those of one chunk in memory."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from support import close, column, same_checks, same_fit, same_json, simulated

import fitline as fl
from fitline.fitting import least_squares as fitting

FORMULA = "log(y) ~ poly(x, 2) + scale(z) * g"


def sorted_with_gaps(n):
    """The levels b and c first appear in late chunks, and z is missing throughout the first."""
    frame = pl.DataFrame(simulated(n)).sort("g", "x").with_row_index("t")
    return frame.with_columns(z=pl.when(pl.col("t") > n // 20).then("z"), site=pl.col("t") % 37)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "options", [{"weights": "w"}, {"se": "hc3", "missing": "mean"}, {"cluster": "site"}, {"lags": 5}], ids=str
)
def test_any_chunking(options, seed, tmp_path, monkeypatch):
    frame, rng = sorted_with_gaps(300), np.random.default_rng(seed)
    edges = [0, 1, 10, 10, *np.sort(rng.integers(10, 300, 9)), 300]
    for k, (start, stop) in enumerate(pairwise(edges)):
        frame[start:stop].write_parquet(tmp_path / f"part-{k}.parquet")
    whole = fl.lm(FORMULA, frame, **options)
    if seed % 2:
        monkeypatch.setattr(fitting, "EXACT_CELLS", 0)
    pieces = fl.lm(FORMULA, str(tmp_path / "*.parquet"), **options)
    same_fit(pieces, whole)
    same_json(pieces.means("g").records(), whole.means("g").records())
    assert pieces.check().to_dict() == whole.check().to_dict()
    close(pieces.influence().to_numpy(), whole.influence().to_numpy(), 1e-7)
    close(pieces.predict().to_numpy(), whole.predict().to_numpy(), 1e-7)


@pytest.mark.parametrize(
    ("groups", "options"),
    [
        ("| site + I(t %% 5)", {"cluster": "site", "weights": "w"}),
        ("+ (1 + z | site)", {}),
        ("", {"cluster": ["site", "g"]}),
        ("", {"se": "hac"}),
    ],
    ids=str,
)
def test_groups_in_any_chunks(groups, options, tmp_path):
    frame = sorted_with_gaps(300).with_columns(site=pl.format("s{}", "site"))
    for k, (start, stop) in enumerate(pairwise([0, 1, 10, 10, 60, 77, 200, 300])):
        frame[start:stop].write_parquet(tmp_path / f"part-{k}.parquet")
    sources = (str(tmp_path / "*.parquet"), frame)
    pieces, whole = (fl.lm(f"log(y) ~ x + z {groups}", source, **options) for source in sources)
    close(*(model.to_polars().drop("term").to_numpy() for model in (pieces, whole)), 1e-6)
    close(pieces.predict().to_numpy(), whole.predict().to_numpy(), 1e-7)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    frame, folder = sorted_with_gaps(300_000), tmp_path_factory.mktemp("large")
    frame.write_csv(folder / "a.csv")
    frame.write_parquet(folder / "a.parquet")
    return frame, {
        "csv": folder / "a.csv",
        "parquet": folder / "a.parquet",
        "lazy": pl.scan_csv(folder / "a.csv"),
    }


@pytest.mark.parametrize("kind", ["csv", "parquet", "lazy"])
def test_large_sources_agree_with_memory(kind, large):
    frame, data, names = large[0], large[1][kind], ["y", "x", "z"]
    streamed, whole = (fl.lm(FORMULA, source, se="hc1") for source in (data, frame))
    same_fit(streamed, whole)
    same_checks(streamed, whole)
    close(fl.cov(data, names).matrix, frame[names].to_pandas().cov())
    close(fl.cor(data, names).matrix, frame[names].to_pandas().corr())
    close(column(fl.describe(data, names).rows, "sd"), frame[names].std().row(0))


def test_the_fast_tier_agrees_with_numpy(large):
    frame = large[0].drop_nulls()
    x = np.column_stack([np.ones(len(frame)), frame["x"], frame["z"], frame["g"] == "b", frame["g"] == "c"])
    close(list(fl.lm("y ~ x + z + g", large[0]).coef.values()), np.linalg.lstsq(x, frame["y"])[0], 1e-10)


def test_an_error_in_a_late_chunk_has_its_true_row():
    data = simulated(300_000)
    data["x"][[250_000, 290_000]] = 0
    with pytest.raises(fl.FitlineError, match="row 250001,"):
        fl.lm("y ~ log(x)", data)


def test_a_file_that_changed_is_noticed(tmp_path):
    pl.DataFrame(simulated(50)).write_parquet(tmp_path / "a.parquet")
    model = fl.lm("y ~ x", tmp_path / "a.parquet")
    pl.DataFrame(simulated(50, seed=1)).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(fl.FitlineError, match="has changed"):
        model.influence()
    assert "Not run" in str(model)


def test_an_array_changed_in_place_is_noticed_or_harmless():
    small, large = simulated(50), simulated(200_000)
    models = [fl.lm("y ~ x", data) for data in (small, large)]
    small["y"][7] = large["y"][7] = 0
    close(models[0].residuals.sum(), 0, atol=1e-10)
    with pytest.raises(fl.FitlineError, match="has changed"):
        models[1].check()


def test_a_small_lazy_query_is_run_once_whatever_its_order():
    query = pl.LazyFrame(simulated(200)).sort(pl.int_range(pl.len()).shuffle())
    same_fit(fl.lm("y ~ scale(x) + g", query, missing="median"), fl.lm("y ~ scale(x) + g", simulated(200)))
