"""Times imputation beside R's mice, and cross-validation and the bootstrap beside their usual stand-ins.

Usage: python benchmarks/resampling.py [RSCRIPT]   (default: Rscript, with mice installed)
"""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

import fitline as fl

RNG = np.random.default_rng(0)
MICE = """a <- commandArgs(TRUE); d <- read.csv(a[1], stringsAsFactors = TRUE, na.strings = "")
suppressMessages(library(mice))
fit <- function(t) glm(as.formula(a[2]), a[3], t)
cat(system.time(pool(lapply(complete(mice(d, m = 20, printFlag = FALSE), "all"), fit)))[["elapsed"]])"""


def best(run):
    return min(timeit.repeat(run, number=1, repeat=3))


def table(n, p):
    x = RNG.normal(size=(n, p)) + RNG.normal(size=(n, 1))
    return pl.DataFrame(x, [f"x{j}" for j in range(p)]).with_columns(y=x.mean(axis=1) + RNG.normal(size=n))


def show(work, peer, ours, theirs):
    print(f"| {work} | {peer} | {ours:.3g} s | {theirs:.3g} s | {theirs / ours:.1f} |", flush=True)


def imputation(rscript, n, p, family):
    frame = table(n, p).with_columns(g=pl.Series(RNG.choice(list("abcd"), n)))
    frame = frame.with_columns(y=(pl.col("y") > 0) * 1) if family == "binomial" else frame
    frame = frame.with_columns(
        pl.when(pl.Series(RNG.random(n) > 0.1)).then(name) for name in frame.drop("y").columns
    )
    formula, fit = "y ~ " + " + ".join(frame.drop("y").columns), fl.lm if family == "gaussian" else fl.glm
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder, "gaps.csv"))
        theirs = subprocess.run([rscript, "-e", MICE, path, formula, family], check=True, capture_output=True)
    ours = best(lambda: fit(formula, frame, missing="impute", imputations=20).to_dict())
    show(f"20 imputations, {family}, {n:,} × {p + 1}", "mice", ours, float(theirs.stdout))


def folds(n, p):
    frame = table(n, p)
    x, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
    theirs = best(lambda: cross_val_score(LinearRegression(), x, y, cv=10))
    show(f"Ten folds, {n:,} × {p}", "scikit-learn", best(lambda: fl.lm("y ~ .", frame).cv()), theirs)


def resamples(n, p, count):
    frame = table(n, p)
    x, y = np.c_[np.ones(n), frame.drop("y").to_numpy()], frame["y"].to_numpy()
    theirs = best(lambda: [np.linalg.lstsq(x[rows], y[rows]) for rows in RNG.integers(n, size=(count, n))])
    ours = best(lambda: fl.lm("y ~ .", frame).bootstrap(count))
    show(f"{count:,} resamples, {n:,} × {p}", "a NumPy loop", ours, theirs)


if __name__ == "__main__":
    for size in ((300, 4, "gaussian"), (10_000, 10, "gaussian"), (10_000, 10, "binomial")):
        imputation(sys.argv[1] if sys.argv[1:] else "Rscript", *size)
    folds(500, 5)
    folds(500_000, 20)
    resamples(800, 6, 5000)
    resamples(50_000, 15, 500)
