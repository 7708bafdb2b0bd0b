"""On a real cluster of worker processes on loopback."""

import os
import socket
import time

import dask
import dask.dataframe as dd
import distributed
import pandas as pd
import pytest
from support import close, same_checks, same_fit, same_json, simulated

import fitline as fl
from fitline.engine import cluster
from fitline.fitting import observed

FORMULA = "log(y) ~ poly(x, 2) + scale(z) * g"
FRAME = pd.DataFrame(simulated(40_000)).sort_values("g", ignore_index=True)


@pytest.fixture(scope="module")
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**settings) as workers, distributed.Client(workers) as client:
        yield client


@pytest.mark.parametrize("options", [{}, {"se": "hc3", "weights": "w"}, {"lags": 3}], ids=str)
def test_a_dask_frame(options, client):
    frame = dd.from_pandas(FRAME, npartitions=5)
    model, expected = fl.lm(FORMULA, frame, **options), fl.lm(FORMULA, FRAME, **options)
    same_fit(model, expected)
    same_checks(model, expected)
    assert model.to_dict() == fl.lm(FORMULA, frame, **options).to_dict()


@pytest.mark.parametrize(
    ("groups", "options"), [("| unit + g", {"cluster": "unit"}), ("+ (1 | unit)", {})], ids=str
)
def test_groups(groups, options, client):
    frame = FRAME.assign(unit=[f"u{k % 500}" for k in range(len(FRAME))])
    sources = dd.from_pandas(frame, npartitions=5), frame
    model, expected = (fl.lm(f"y ~ x + z {groups}", source, **options) for source in sources)
    same_fit(model, expected, 1e-7)
    same_checks(model, expected)


@pytest.mark.parametrize("held", [0, 10**9])
def test_a_generalised_model(held, client, monkeypatch):
    expected = fl.glm("I(y > 42) ~ x + z + g", FRAME, intervals="wald")
    monkeypatch.setattr(observed, "HELD_CELLS", held)
    model = fl.glm(expected.formula, dd.from_pandas(FRAME, npartitions=5), intervals="wald")
    close(*(m.to_polars().drop("term", "p_value").to_numpy() for m in (model, expected)), 1e-4)


def test_files_are_read_by_the_workers(client, tmp_path, run):
    for k in range(2):
        FRAME[k * 20_000 : (k + 1) * 20_000].to_csv(tmp_path / f"{k}.csv", index=False)
    pattern, address = str(tmp_path / "*.csv"), client.scheduler.address
    with distributed.get_task_stream(client) as stream:
        same_fit(fl.lm(FORMULA, pattern, scheduler=address), fl.lm(FORMULA, FRAME))
    assert stream.data
    source = fl.read(pattern, scheduler=address)
    close(fl.cor(source, ["y", "x"]).rows[0]["estimate"], FRAME["y"].corr(FRAME["x"]))
    close(fl.describe(source).rows[0]["sd"], FRAME["y"].std())
    assert run("fit", pattern, "y ~ x + z + g", "--scheduler", address) == run(
        "fit", pattern, "y ~ x + z + g"
    )


def test_a_worker_killed_in_mid_fit(client, tmp_path):
    passes, killed = tmp_path / "passes", tmp_path / "killed"

    def die_once(part, partition_info=None):
        if partition_info and partition_info["number"] == 3:
            with passes.open("a") as file:
                file.write(".")
            if passes.stat().st_size == 2:
                killed.touch()
                os._exit(1)
        return part

    frame = dd.from_pandas(FRAME, npartitions=6).map_partitions(die_once, meta=FRAME[:0])
    same_fit(fl.lm("y ~ scale(x) + z", frame), fl.lm("y ~ scale(x) + z", FRAME))
    assert killed.exists()


def test_a_bad_value_on_a_worker_is_the_usual_error(client):
    frame = dd.from_pandas(FRAME.assign(x=FRAME["x"].mask(FRAME.index == 35_000, -1)), npartitions=5)
    with pytest.raises(fl.FitlineError, match='row 35001, where "x" is -1'):
        fl.lm("y ~ log(x)", frame)


def test_types_are_those_of_pandas(client):
    frame = FRAME[::-100].assign(b=(FRAME["z"] > 0).astype("boolean")).reset_index(drop=True)
    lazy = dd.from_pandas(frame, npartitions=3).astype({"g": "category"})
    same_fit(fl.lm("y ~ 0 + b + g", lazy), fl.lm("y ~ 0 + b + g", frame))


def test_a_frame_that_cannot_be_read(client, write):
    path = write("y,x\n1,2\n3,5\n4,4\n")
    frame = dd.read_csv(path)
    path.unlink()
    with pytest.raises(fl.FitlineError, match="could not finish"):
        fl.lm("y ~ x", frame)


def test_losing_every_worker_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 1)
    settings = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**settings) as workers,
        cluster.connected(workers.scheduler_address) as client,
    ):
        workers.scale(0)
        with pytest.raises(fl.FitlineError, match="has no workers"):
            cluster.run_graph(client, [dask.delayed(time.sleep)(20)], iter([0]), None, None, None)


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(fl.FitlineError, match="Cannot reach"):
            fl.lm("y ~ x", FRAME, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_a_current_client_without_workers(monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 1)
    with (
        distributed.Client(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"),
        pytest.raises(fl.FitlineError, match="has no workers"),
    ):
        fl.lm("y ~ x", dd.from_pandas(FRAME, npartitions=2))


def test_prepared_rows_and_groups(client, tmp_path):
    frame = FRAME.assign(count=FRAME.index % 4, unit=FRAME.index % 30)
    frame.to_parquet(tmp_path / "a.parquet")
    options = {
        "where": "x > 2 & g != 'b'",
        "define": {"r": "scale(x) / w"},
        "frequencies": "count",
        "panel": "unit",
    }
    formula, lazy = "y ~ r + g", dd.from_pandas(frame, npartitions=3)
    same_fit(*(fl.lm("y ~ lag(z)", data, panel="unit", where="x > 2") for data in (lazy, frame)))
    same_fit(
        fl.lm(f"{formula} + ns(z, 3)", lazy, **options), fl.lm(f"{formula} + ns(z, 3)", frame, **options)
    )
    fits = fl.lm(formula, tmp_path / "a.parquet", by="unit", scheduler=client.scheduler.address, **options)
    same_json(fits.records(), fl.lm(formula, frame, by="unit", **options).records())
    assert fl.read(lazy, where="x > 2").to_polars().equals(fl.read(frame, where="x > 2").to_polars())
