"""The data that the timing scripts share."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

FITLINE = str(Path(sys.executable).with_name("fitline"))


def simulated(rows, predictors, seed=0):
    """A frame of overlapping predictors and a response, and its formula."""
    rng = np.random.default_rng(seed)
    x = rng.normal(10, 2, (predictors, rows)) + rng.normal(size=rows)
    names = [f"x{j}" for j in range(predictors)]
    y = x.sum(axis=0) + rng.normal(0, 3 * predictors**0.5, rows)
    return pl.DataFrame(dict(zip(names, x, strict=True)) | {"y": y}), f"y ~ {' + '.join(names)}"
