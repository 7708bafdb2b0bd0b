"""fitline beside its peers on simulated data, as a Markdown table. Every peer's answer must agree.

Usage: python benchmarks/speed.py [WORKLOAD ...]
Needs the "benchmark" extra. R's lm joins in where Rscript is on the PATH.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import timeit
import warnings
from pathlib import Path

import glum
import numpy as np
import polars as pl
import polars_ds
import pyfixest
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression
from tables import FITLINE, simulated

import fitline as fl

FOLDER = tempfile.TemporaryDirectory()
CSV = str(Path(FOLDER.name, "table.csv"))
R_IN_MEMORY = """a <- commandArgs(TRUE); d <- read.csv(a[1]); f <- as.formula(a[2]); k <- as.integer(a[3])
times <- replicate(3, system.time(for (i in 1:k) s <<- summary(lm(f, d)))[["elapsed"]])
cat(min(times) / k, coef(s)["x0", 1])"""
R_FROM_FILE = """a <- commandArgs(TRUE); cat(coef(summary(lm(as.formula(a[2]), read.csv(a[1]))))["x0", 1])"""
PYTHON_FROM_FILE = """import sys, pandas, statsmodels.formula.api as smf
found = smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit()
found.summary(); print(found.params["x0"])"""


def timed(work):
    """The best of several runs, and the answer."""
    answers = []
    once = timeit.timeit(lambda: answers.append(work()), number=1)
    return min(timeit.repeat(work, number=1, repeat=int(np.clip(3 / once, 2, 200)))), answers[0]


def output(*command):
    return subprocess.check_output(command, text=True)


def in_memory(frame, formula):
    pandas_frame = frame.to_pandas()

    def statsmodels():
        found = smf.ols(formula, pandas_frame).fit()
        found.conf_int(), found.f_pvalue
        return found.params["x0"]

    report = polars_ds.lin_reg_report(*frame.drop("y").columns, target="y", add_bias=True).alias("found")
    yield "fitline", timed(lambda: fl.lm(formula, frame).to_dict()["coefficients"][1]["estimate"])
    yield "polars-ds", timed(lambda: frame.select(report).unnest("found")["beta"][0])
    yield "statsmodels", timed(statsmodels)
    if shutil.which("Rscript"):
        frame.write_csv(CSV, float_precision=7)
        repeats = "1" if len(frame) > 1000 else "500"
        yield "R", tuple(map(float, output("Rscript", "-e", R_IN_MEMORY, CSV, formula, repeats).split()))
    matrix = frame.to_numpy()
    yield "bare X'X", (timed(lambda: matrix.T @ matrix)[0], None)


def by_group(frame, formula):
    report = polars_ds.lin_reg_report(*frame.drop("y").columns, target="y", add_bias=True).alias("found")
    frame = frame.with_columns(g=np.random.default_rng(1).integers(0, 5000, len(frame)))
    yield "fitline", timed(lambda: fl.lm(formula, frame, by="g").to_polars()["estimate"][1])
    yield "polars-ds", timed(lambda: frame.group_by("g").agg(report).sort("g")["found"][0][0]["beta"])


def with_factors(frame, formula):
    rng = np.random.default_rng(1)
    names = {"a": 50, "b": 200}
    frame = frame.with_columns(
        pl.format("level {}", pl.Series(rng.integers(0, k, len(frame)))).alias(name)
        for name, k in names.items()
    )
    pandas_frame = frame.to_pandas()
    yield "fitline", timed(lambda: fl.lm(formula + " + a + b", frame).coef["x0"])
    absorbed = formula + " | a + b"
    yield (
        "pyfixest",
        timed(lambda: pyfixest.feols(absorbed, pandas_frame, vcov="iid", lean=True).coef()["x0"]),
    )


def absorbing(effects):
    def race(frame, formula):
        rng, sizes = np.random.default_rng(1), {"unit": 100_000, "year": 20, "firm": 5000}
        frame = frame.with_columns(**{name: rng.integers(0, k, len(frame)) for name, k in sizes.items()})
        formula, pandas_frame = f"{formula} | {effects}", frame.to_pandas()
        errors = {"vcov": {"CRV1": "unit"}, "lean": True}
        yield "fitline", timed(lambda: fl.lm(formula, frame, cluster="unit").coef["x0"])
        yield "pyfixest", timed(lambda: pyfixest.feols(formula, pandas_frame, **errors).coef()["x0"])

    return race


def mixed(frame, formula):
    rng = np.random.default_rng(1)
    groups = rng.integers(0, 1000, len(frame))
    frame = frame.with_columns(g=groups, y=pl.col("y") + rng.normal(size=1000)[groups])
    pandas_frame = frame.to_pandas()
    yield "fitline", timed(lambda: fl.lm(formula + " + (1 | g)", frame).coef["x0"])
    # Its optimiser stops at about four digits, so its answer is not compared.
    yield "statsmodels", (timed(lambda: smf.mixedlm(formula, pandas_frame, groups="g").fit())[0], None)


def generalised(family, **levels):
    def race(frame, formula):
        rng, line = np.random.default_rng(1), (frame["x0"] - frame["x0"].mean()).to_numpy() / 5
        y = rng.poisson(np.exp(line)) if family == "poisson" else (rng.logistic(size=len(line)) < line) * 1
        factors = {
            name: pl.format("level {}", pl.Series(rng.integers(0, k, len(y)))) for name, k in levels.items()
        }
        frame, formula = frame.with_columns(y=y, **factors), " + ".join([formula, *levels])
        x = frame.drop("y").to_pandas().astype(dict.fromkeys(levels, "category"))
        yield "fitline", timed(lambda: fl.glm(formula, frame, family=family, intervals="wald").coef["x0"])
        peer = glum.GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True, gradient_tol=1e-8)
        yield "glum", timed(lambda: peer.fit(x, y).coef_[0])
        if not levels:
            other = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
            yield "scikit-learn", timed(lambda: other.fit(x, y).coef_[0, 0])

    return race


def from_file(frame, formula):
    frame.write_csv(CSV, float_precision=5)
    ours = FITLINE, "fit", CSV, formula, "--json"
    yield "fitline", timed(lambda: json.loads(output(*ours))["coefficients"][1]["estimate"])
    yield (
        "pandas + statsmodels",
        timed(lambda: float(output(sys.executable, "-c", PYTHON_FROM_FILE, CSV, formula))),
    )
    if shutil.which("Rscript"):
        yield "R", timed(lambda: float(output("Rscript", "-e", R_FROM_FILE, CSV, formula)))


def correlated(method, gaps=0.0):
    def race(frame, formula):
        values = frame.to_numpy(writable=True)
        values[np.random.default_rng(2).random(values.shape) < gaps] = np.nan
        frame = pl.DataFrame(values, nan_to_null=True)
        pandas_frame = frame.to_pandas()
        yield "fitline", timed(lambda: fl.cor(frame, method=method).matrix)
        yield "pandas", timed(lambda: pandas_frame.corr(method))

    return race


WORKLOADS = {
    "tall": (in_memory, 2_000_000, 20),
    "wide": (in_memory, 100_000, 500),
    "small": (in_memory, 100, 3),
    "factors": (with_factors, 2_000_000, 5),
    "groups": (by_group, 2_000_000, 5),
    "absorb1": (absorbing("unit"), 2_000_000, 5),
    "absorb2": (absorbing("unit + year"), 2_000_000, 5),
    "absorb3": (absorbing("unit + year + firm"), 2_000_000, 5),
    "mixed": (mixed, 50_000, 3),
    "logistic": (generalised("binomial"), 1_000_000, 20),
    "poisson": (generalised("poisson", a=50, b=200), 1_000_000, 5),
    "start": (from_file, 50, 2),
    "file": (from_file, 2_000_000, 10),
    "pearson": (correlated("pearson", gaps=0.05), 100_000, 99),
    "spearman": (correlated("spearman"), 100_000, 49),
    "kendall": (correlated("kendall"), 100_000, 7),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(10_000)  # statsmodels' formula parser recurses once for each term
    print("| Workload | fitline | Peers, as a multiple of fitline's time |\n|---|--:|---|")
    for name in sys.argv[1:] or WORKLOADS:
        race, rows, predictors = WORKLOADS[name]
        (_, (seconds, answer)), *peers = race(*simulated(rows, predictors))
        for _, (_, theirs) in peers:
            np.testing.assert_allclose(answer, answer if theirs is None else theirs, rtol=1e-5)
        ratios = ", ".join(f"{peer} {time / seconds:.3g}×" for peer, (time, _) in peers)
        print(f"| {name} | {seconds:.3g} s | {ratios} |", flush=True)
