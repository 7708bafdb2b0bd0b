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
from scipy import stats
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


def with_errors(kind):
    def race(frame, formula):
        columns, rng = frame.drop("y").columns, np.random.default_rng(1)
        frame = frame.with_columns(g=rng.integers(0, 10_000, len(frame)))
        pandas_frame = frame.to_pandas()
        options = {"hc3": {"se": "hc3"}, "cluster": {"cluster": "g"}, "lags": {"lags": 12}}[kind]
        seconds, error = timed(lambda: fl.lm(formula, frame, **options).records()[1]["std_error"])
        yield "fitline", (seconds, error)
        if kind == "hc3":
            report = polars_ds.lin_reg_report(*columns, target="y", add_bias=True, std_err="hc3").alias(
                "found"
            )
            yield "polars-ds", timed(lambda: frame.select(report).unnest("found")["hc3_se"][0])
        elif kind == "cluster":  # it has only CR1, which is cheaper than CR2 and differs a little
            yield (
                "pyfixest",
                (timed(lambda: pyfixest.feols(formula, pandas_frame, vcov={"CRV1": "g"}))[0], None),
            )
        else:
            errors = {"cov_type": "HAC", "cov_kwds": {"maxlags": 12, "use_correction": True}}
            yield "statsmodels", timed(lambda: smf.ols(formula, pandas_frame).fit(**errors).bse["x0"])

    return race


def predicting(count):
    def race(frame, formula):
        new = frame.head(count)
        ours, theirs, pandas_new = (
            fl.lm(formula, frame),
            smf.ols(formula, frame.to_pandas()).fit(),
            new.to_pandas(),
        )
        yield "fitline", timed(lambda: ours.predict(new)["upper"][0])
        yield "statsmodels", timed(lambda: theirs.get_prediction(pandas_new).conf_int(obs=True)[0, 1])

    return race


def described(frame, formula):
    pandas_frame = frame.to_pandas()
    yield "fitline", timed(lambda: fl.describe(frame).rows[0]["median"])
    yield "pandas", timed(lambda: pandas_frame.describe().iloc[5, 0])
    yield "Polars", timed(lambda: frame.describe(interpolation="linear")[6, 1])


def from_arrays(frame, formula):
    x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
    yield "fitline", timed(lambda: fl.lsfit(x, y, intercept=False).records()[0]["estimate"])
    yield "NumPy", timed(lambda: np.linalg.lstsq(x, y)[0][0])


def with_text(frame, formula):
    pandas_frame = frame.with_columns(g=np.resize(list("abcd"), len(frame))).to_pandas()
    yield "fitline", timed(lambda: fl.lm(formula + " + g", pandas_frame).coef["x0"])
    yield "statsmodels", timed(lambda: smf.ols(formula + " + g", pandas_frame).fit().params["x0"])


def one_pair(frame, formula):
    x, y = frame["x0"].to_numpy(), frame["y"].to_numpy()
    yield "fitline", timed(lambda: fl.cor(x, y).rows[0]["conf_low"])
    yield "SciPy", timed(lambda: stats.pearsonr(x, y).confidence_interval().low)


def advised(frame, formula):
    frame = frame.with_columns(y=((pl.col("y") - pl.col("y").mean()) / pl.col("y").std()).exp())
    pandas_frame = frame.to_pandas()
    yield "fitline", timed(lambda: fl.lm(formula, frame).advise().model.n)
    yield (
        "a bare statsmodels summary",
        (timed(lambda: smf.ols(formula, pandas_frame).fit().summary())[0], None),
    )


def beside_the_plain_fit(template):
    def race(frame, formula):
        years = np.random.default_rng(1).integers(1980, 2025, len(frame))
        frame = frame.with_columns(total=pl.col("x0") + pl.col("x1"), year=years, size=pl.col("y").abs() + 1)
        yield "fitline", timed(lambda: fl.lm(template.format(formula.split("~")[1]), frame).n)
        yield "the plain fit", timed(lambda: fl.lm(formula, frame).n)

    return race


def controlled(frame, formula):
    names = frame.columns
    yield "fitline", timed(lambda: fl.cor(frame, names[2:], given=names[:2]).rows[0]["n"])
    yield "plain correlations", timed(lambda: fl.cor(frame).rows[0]["n"])


WORKLOADS = {
    "tall": (in_memory, 2_000_000, 20),
    "wide": (in_memory, 100_000, 500),
    "small": (in_memory, 100, 3),
    "text": (with_text, 200, 3),
    "arrays": (from_arrays, 1_000_000, 10),
    "hc3": (with_errors("hc3"), 1_000_000, 10),
    "cluster": (with_errors("cluster"), 1_000_000, 10),
    "lags": (with_errors("lags"), 1_000_000, 10),
    "predict": (predicting(1_000_000), 1_000_000, 10),
    "predict1": (predicting(1), 200, 3),
    "aliased": (beside_the_plain_fit("y ~ {} + total"), 1_000_000, 10),
    "years": (beside_the_plain_fit("y ~ {} + year + I(year^2)"), 1_000_000, 10),
    "log": (beside_the_plain_fit("log(size) ~ {}"), 1_000_000, 10),
    "advice-small": (advised, 200, 3),
    "advice-tall": (advised, 20_000, 40),
    "advice-wide": (advised, 5_000, 200),
    "describe": (described, 1_000_000, 10),
    "pair": (one_pair, 200, 1),
    "partial": (controlled, 20_000, 39),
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
