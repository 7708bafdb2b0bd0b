"""Data opened so that its passes run on this engine, once it is clear that they can run at all."""

import os
import threading
from typing import Any

import polars as pl

from fitline.data.opening import open_data
from fitline.data.options import ReadOptions
from fitline.data.source import Source
from fitline.engine import cluster
from fitline.engine.fold import each_result
from fitline.errors import FitlineError

_PROBE_SECONDS = 3.0
_trusted_process = os.getpid()


def open_source(data: Any, options: ReadOptions | None = None) -> Source:
    _check_fork()
    if isinstance(data, Source) and options is None:
        return data
    source = open_data(data, options or ReadOptions(), each_result)
    if source.store.is_on_dask:
        with cluster.connected(source.scheduler):
            pass  # it refuses a cluster without workers, on which even typing the columns would wait for ever
    return source


def _check_fork() -> None:
    """A fork loses the threads that Polars had started, and then any query waits for them for ever."""
    global _trusted_process
    if os.getpid() == _trusted_process:
        return
    probe = threading.Thread(target=pl.LazyFrame({"a": [2, 1]}).sort("a").collect, daemon=True)
    probe.start()
    probe.join(_PROBE_SECONDS)
    if probe.is_alive():
        raise FitlineError(
            "This process was forked from one that had used Polars, which cannot work after that. "
            'Start processes with "spawn", as in multiprocessing.get_context("spawn").Pool().'
        )
    _trusted_process = os.getpid()
