"""Time and memory of `fitline fit`, checks included, as a file grows; and the size of what a pass merges.

Usage: python benchmarks/scaling.py   (needs 2.5 GB of temporary space; memory is measured on Linux only)
"""

import pickle
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

import polars as pl
from tables import FITLINE, simulated

import fitline as fl
from fitline.engine import fold


def seconds_and_megabytes(*command):
    """The peak of anonymous memory: the kernel can drop the pages of a mapped file at any time."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            if status.exists() and (found := re.search(r"RssAnon:\s*(\d+)", status.read_text())):
                peak = max(peak, int(found[1]))
            time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1024


def summary_sizes(path, formula):
    """By pass, the pickled size of each chunk's outcome."""
    sizes, summarise_part = defaultdict(list), fold.summarise_part

    def measured(load, summarise, before):
        outcome = summarise_part(load, summarise, before)
        sizes[summarise.args[0].func.__name__].append(len(pickle.dumps(outcome)))
        return outcome

    with mock.patch.object(fold, "summarise_part", measured):
        fl.lm(formula, path).check()
    return sizes


if __name__ == "__main__":
    print("| File | Rows | Seconds | Peak MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("csv", "parquet"):
            path = Path(folder, f"table.{kind}")
            for millions in (3, 10, 30):
                piece, formula = simulated(1_000_000, 10)
                getattr(pl.concat([piece.lazy().select(pl.all().round(3))] * millions), f"sink_{kind}")(path)
                seconds, peak = min(seconds_and_megabytes(FITLINE, "fit", path, formula) for _ in range(2))
                print(f"| {kind} | {millions} million | {seconds:.1f} | {peak:.0f} |", flush=True)
        for name, sizes in summary_sizes(path, formula).items():
            print(f"{name}: {len(sizes)} chunks, {sum(sizes) / len(sizes):,.0f} bytes each")
