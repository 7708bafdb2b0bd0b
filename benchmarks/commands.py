"""Time and memory of every command on a CSV at three sizes, as a Markdown table.

Usage: python benchmarks/commands.py [NAME ...]   (memory is measured on Linux only)
"""

import os
import sys

from growth import FOLDER, FORMULA, NUMBERS, into, staff
from scaling import seconds_and_megabytes
from tables import FITLINE

SIZES = 500, 200_000, 2_000_000
OF_THE_MODEL = [
    "fit",
    "check",
    "advise",
    "writeup",
    "anova",
    "cv",
    "vcov",
    "effects",
    "vif",
    "tests",
    "boxcox",
]
WORK = {
    **{name: [name, FORMULA] for name in OF_THE_MODEL},
    "fit, clustered": ["fit", FORMULA, "--cluster", "firm"],
    "fit, absorbed": ["fit", f"{FORMULA} | firm"],
    "fit, mixed": ["fit", f"{FORMULA} + (1 | firm)"],
    "fit, robust": ["fit", FORMULA, "--method", "robust"],
    "fit, logistic": ["fit", "left ~ age + score + region", "--family", "binomial"],
    "fit, counts as a line": ["fit", "absences ~ hours + region"],
    "fit, by": ["fit", "pay ~ age + hours", "--by", "region"],
    "fit, report": ["fit", FORMULA, "--report", "report.html"],
    "fit, imputed": ["fit", "log(pay) ~ age + tenure", "--missing", "impute"],
    "predict": ["predict", FORMULA, "--new", "{}", "-o", "out.csv"],
    "score": ["score", FORMULA, "--new", "{}"],
    "compare": ["compare", FORMULA, "pay ~ age"],
    "bootstrap": ["bootstrap", FORMULA, "--resamples", "200"],
    "blocks": ["blocks", "pay", "age", "hours + score", "region"],
    "test": ["test", FORMULA, "age = score"],
    "estimate": ["estimate", FORMULA, "age / score"],
    "means": ["means", FORMULA, "region"],
    "contrasts": ["contrasts", FORMULA, "region"],
    "slopes": ["slopes", FORMULA, "age", "--by", "hours"],
    "random-effects": ["random-effects", f"{FORMULA} + (1 | firm)", "-o", "out.csv"],
    "classification": ["classification", "left ~ age + score", "--family", "binomial"],
    "influence": ["influence", FORMULA, "-o", "out.csv"],
    "plot": ["plot", FORMULA, "--kind", "residuals", "-o", "plot.png"],
    "table": ["table", FORMULA, "pay ~ age", "-o", "table.docx"],
    "cor": ["cor", *NUMBERS],
    "cor, Kendall": ["cor", *NUMBERS, "--method", "kendall"],
    "cov": ["cov", *NUMBERS],
    "crosstab": ["crosstab", "region", "left"],
    "describe": ["describe"],
    "reliability": ["reliability", "item0", "item1", "item2"],
    "read": ["read", "-o", "out.parquet"],
}

if __name__ == "__main__":
    os.chdir(FOLDER.name)
    for n in SIZES:
        staff(n).write_csv(into(f"{n}.csv"), float_precision=4)
    print("| Command |", " | ".join(f"{n:,} rows" for n in SIZES), "|\n|---|--:|--:|--:|")
    for name in sys.argv[1:] or WORK:
        command, *rest = WORK[name]
        runs = (
            seconds_and_megabytes(FITLINE, command, f"{n}.csv", *(own.format(f"{n}.csv") for own in rest))
            for n in SIZES
        )
        print(f"| {name} |", " | ".join(f"{s:.2g} s, {mb:.0f} MB" for s, mb in runs), "|", flush=True)
