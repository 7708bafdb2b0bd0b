"""Every public function at three sizes, as a Markdown table, to show whose time outgrows its job.

Usage: python benchmarks/growth.py [polars|pandas|csv] [NAME ...]
A method's time includes the fit before it.
"""

import sys
import tempfile
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import fitline as fl

SIZES = 500, 50_000, 500_000
FORMULA, NUMBERS = "pay ~ age * hours + score + region", ["pay", "age", "hours", "score"]
FOLDER = tempfile.TemporaryDirectory()


def staff(n):
    """With a skewed response, text, ratings, gaps and groups."""
    rng = np.random.default_rng(n)
    age, hours, firm = rng.integers(20, 66, n), rng.normal(38, 6, n).round(1), rng.integers(0, n // 25, n)
    score, region = rng.normal(size=n), rng.choice(["north", "south", "east", "west"], n)
    pay = np.exp(2 + 0.02 * age + 0.01 * hours + 0.2 * score + rng.normal(0, 0.4, n))
    ratings = {f"item{k}": np.digitize(score + rng.normal(size=n), [-1.5, -0.5, 0.5, 1.5]) for k in range(3)}
    frame = pl.DataFrame({"pay": pay, "age": age, "hours": hours, "score": score, "region": region} | ratings)
    extra = {"firm": firm, "left": (rng.logistic(size=n) < score) * 1, "absences": rng.poisson(hours / 20)}
    gaps = pl.Series(np.where(rng.random(n) < 0.1, np.nan, score + rng.normal(size=n)), nan_to_null=True)
    return frame.with_columns(**extra, tenure=gaps)


def method(name, *arguments, **options):
    return lambda data: getattr(fl.lm(FORMULA, data), name)(*arguments, **options)


def correlations(kind):
    return lambda data: fl.cor(data, NUMBERS, method=kind)


def into(name):
    return Path(FOLDER.name, name)


WORK = {
    "lm": partial(fl.lm, FORMULA),
    "print": lambda data: str(fl.lm(FORMULA, data)),
    "hc3": partial(fl.lm, FORMULA, se="hc3"),
    "cluster": partial(fl.lm, FORMULA, cluster="firm"),
    "hac": partial(fl.lm, FORMULA, se="hac"),
    "robust": partial(fl.lm, FORMULA, method="robust"),
    "absorbed": partial(fl.lm, FORMULA + " | firm"),
    "mixed": partial(fl.lm, FORMULA + " + (1 | firm)"),
    "spline": partial(fl.lm, "log(pay) ~ ns(age, 4) + poly(hours, 2)"),
    "by": partial(fl.lm, "pay ~ age + hours", by="region"),
    "impute": partial(fl.lm, "log(pay) ~ age + tenure", missing="impute"),
    "logistic": partial(fl.glm, "left ~ age + score + region"),
    "counts": partial(fl.glm, "absences ~ hours + region", family="negative_binomial"),
    "blocks": partial(fl.blocks, "pay", ["age", "hours + score", "region", "age:hours"]),
    **{name: method(name) for name in ("advise", "anova", "vif", "tests", "boxcox", "influence")},
    **{name: method(name) for name in ("standardized", "effects", "cv", "writeup")},
    "bootstrap": method("bootstrap", 200),
    "means": method("means", "region"),
    "contrasts": method("contrasts", "region", control="east"),
    "slopes": method("slopes", "age", by="hours"),
    "predict": lambda data: fl.lm(FORMULA, data).predict(data),
    "score": lambda data: fl.lm(FORMULA, data).score(data),
    "plot": lambda data: fl.lm(FORMULA, data).plot("residuals").savefig(into("plot.png")),
    "report": method("report", into("report.html")),
    "save": method("save", into("model.json")),
    "describe": fl.describe,
    "table 1": lambda data: fl.table(fl.describe(data, by="region")),
    **{name: correlations(name) for name in ("pearson", "spearman", "kendall")},
    "partial": lambda data: fl.cor(data, NUMBERS, given=["region", "tenure"]),
    "polychoric": lambda data: fl.cor(data, ["item0", "item1", "item2"], method="polychoric"),
    "crosstab": lambda data: fl.crosstab(data, "region", "left"),
    "reliability": lambda data: fl.reliability(data, ["item0", "item1", "item2"]),
}


def given_as(kind, frame):
    if kind == "csv":
        frame.write_csv(path := into(f"{len(frame)}.csv"), float_precision=4)
        return path
    return frame.to_pandas() if kind == "pandas" else frame


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    kind, *names = sys.argv[1:] or ["polars"]
    tables = [given_as(kind, staff(n)) for n in SIZES]
    print("| Seconds for |", " | ".join(f"{n:,} rows" for n in SIZES), "|\n|---|--:|--:|--:|")
    for name in names or WORK:
        WORK[name](tables[0])  # for the imports
        seconds = (timeit.timeit(partial(WORK[name], table), number=1) for table in tables)
        print(f"| {name} |", " | ".join(f"{own:.2g}" for own in seconds), "|", flush=True)
