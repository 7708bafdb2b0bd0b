"""How often the checks warn on sound data, and how often they name a planted flaw.

Usage: python benchmarks/calibration.py [REPEATS]   (default 1000)
"""

import sys
from collections import Counter

import numpy as np
from scipy.signal import lfilter

import fitline as fl

WILD = "outliers|influence"


def table(rng, n, mean=None, error=None, x=None, levels=3):
    data = {"x": rng.uniform(1, 10, n) if x is None else x(rng, n), "z": rng.normal(size=n)}
    codes = np.arange(n) % levels
    rng.shuffle(codes)
    data |= {"g": [f"g{k}" for k in codes], "code": codes, "w": rng.uniform(0.2, 5, n)}
    data |= {f"v{j}": rng.normal(size=n) for j in range(20)}
    line = 2 * data["x"] if mean is None else mean(data)
    return data | {"y": line + (rng.normal(size=n) if error is None else error(rng, data))}


def normal(sd):
    return lambda rng, d: rng.normal(size=len(d["x"])) * sd(d)


def drawn(name, *settings):
    return lambda rng, d: getattr(rng, name)(*settings, size=len(d["x"]))


def serial(rho, sd=lambda d: 1):
    return lambda rng, d: lfilter([1], [1, -rho], rng.normal(size=len(d["x"]))) * sd(d)


def shifted(count, by):
    return lambda rng, d: rng.normal(size=len(d["x"])) + by * (rng.permutation(len(d["x"])) < count)


def remote(count):
    return lambda rng, n: np.where(rng.permutation(n) < count, rng.normal(25, 0.5, n), rng.uniform(1, 10, n))


def fan(d):
    return 0.5 + 0.3 * d["x"]


def bend(d):
    return 2 * d["x"] + 0.1 * d["x"] ** 2


def by_group(d):
    return 2 * d["x"] + 3 * np.sin(5 * d["code"])


def in_time(rng, n):
    return np.linspace(1, 10, n)


MANY = "y ~ x + " + " + ".join(f"v{j}" for j in range(20))
# name: formula, rows, the checks that should warn, how the data is made, options of lm
SOUND = {
    **{f"{n:,} rows": ("y ~ x + z", n, [], {}, {}) for n in (10, 20, 50, 200, 2000)},
    "one predictor, 15 rows": ("y ~ x", 15, [], {}, {}),
    "skewed predictor": ("y ~ x + z", 60, [], {"x": lambda rng, n: rng.lognormal(0, 1, n)}, {}),
    "repeated x values": ("y ~ x", 40, [], {"x": lambda rng, n: np.arange(n) % 5 + 1.0}, {}),
    "a trend in time": ("y ~ x", 100, [], {"x": in_time}, {}),
    "factor alone, 6 rows a level": ("y ~ g", 30, [], {"levels": 5, "mean": lambda d: d["code"]}, {}),
    "factor with 40 levels": ("y ~ x + g", 200, [], {"levels": 40}, {}),
    "interactions": ("y ~ x * g + x * z", 120, [], {}, {}),
    "weights": ("y ~ x + g", 100, [], {"error": normal(lambda d: d["w"] ** -0.5)}, {"weights": "w"}),
    "21 predictors": (MANY, 100, [], {}, {}),
    "absorbed groups of 2": ("y ~ x + z | g", 200, [], {"levels": 100, "mean": by_group}, {}),
    "absorbed groups of 3": ("y ~ x + z | g", 300, [], {"levels": 100, "mean": by_group}, {}),
    "absorbed groups of 10": ("y ~ x + z | g", 200, [], {"levels": 20, "mean": by_group}, {}),
    "random intercept": ("y ~ x + z + (1 | g)", 200, [], {"levels": 40, "mean": by_group}, {}),
}
FLAWED = {
    "parabola": ("y ~ x + z", 200, ["linearity"], {"mean": bend}, {}),
    "wave": ("y ~ x + z", 200, ["linearity"], {"mean": lambda d: 2 * d["x"] + np.sin(1.5 * d["x"])}, {}),
    "step": ("y ~ x + g", 200, ["linearity"], {"mean": lambda d: d["x"] + 3 * (d["x"] > 5)}, {}),
    "parabola, sorted by x": ("y ~ x", 200, ["linearity"], {"mean": bend, "x": in_time}, {}),
    "interaction left out": (
        "y ~ x + g",
        200,
        ["linearity"],
        {"mean": lambda d: 0.3 * d["x"] * d["code"]},
        {},
    ),
    "fan": ("y ~ x + z", 200, ["constant_variance"], {"error": normal(fan)}, {}),
    "bow tie": ("y ~ x + z", 200, ["constant_variance"], {"error": normal(lambda d: 0.4 + abs(d["z"]))}, {}),
    "one wide group": (
        "y ~ x + g",
        200,
        ["constant_variance"],
        {"error": normal(lambda d: 1 + 1.5 * (d["code"] == 1))},
        {},
    ),
    "skewed errors": ("y ~ x + g", 200, ["normality"], {"error": drawn("exponential", 1)}, {}),
    "very skewed errors": ("y ~ x + z", 200, ["normality"], {"error": drawn("lognormal", 0, 1)}, {}),
    "heavy tails (t, 3 df)": (
        "y ~ x + z",
        200,
        ["normality|outliers"],
        {"error": drawn("standard_t", 3)},
        {},
    ),
    "serial errors": ("y ~ x + g", 200, ["independence"], {"error": serial(0.4)}, {}),
    "serial errors on a trend": ("y ~ x", 200, ["independence"], {"error": serial(0.7), "x": in_time}, {}),
    "one outlier of 6 SD": ("y ~ x + g", 200, [WILD], {"error": shifted(1, 6)}, {}),
    "ten outliers of 6 SD": ("y ~ x + z", 200, [WILD], {"error": shifted(10, 6)}, {}),
    "a fifth remote and wrong": (
        "y ~ x + z",
        200,
        [WILD],
        {"x": remote(40), "mean": lambda d: 2 * d["x"] * (d["x"] < 15)},
        {},
    ),
    "parabola and fan": (
        "y ~ x + z",
        400,
        ["linearity", "constant_variance"],
        {"mean": bend, "error": normal(fan)},
        {},
    ),
    "parabola and outlier": (
        "y ~ x + z",
        200,
        ["linearity", WILD],
        {"mean": bend, "error": shifted(1, 8)},
        {},
    ),
    "fan and serial errors": (
        "y ~ x + z",
        200,
        ["constant_variance", "independence"],
        {"error": serial(0.5, fan)},
        {},
    ),
}


def rates(scenario, repeats, seed=0):
    """The share of fits that name every planted flaw, the share with any other warning, and which."""
    formula, n, flaws, recipe, options = scenario
    rng, found, strayed, others = np.random.default_rng(seed), 0, 0, Counter()
    for _ in range(repeats):
        warned = {
            finding.check for finding in fl.lm(formula, table(rng, n, **recipe), **options).check().warnings
        }
        found += all(warned & set(flaw.split("|")) for flaw in flaws)
        stray = warned - set("|".join(flaws).split("|"))
        strayed += bool(stray)
        others.update(stray)
    return found / repeats, strayed / repeats, others


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 1000
    for name, scenario in (SOUND | FLAWED).items():
        found, strayed, others = rates(scenario, repeats)
        named = f"{found:6.1%} named" if scenario[2] else " " * 12
        print(f"{name:30} {named} {strayed:6.1%} other  {dict(others.most_common(3))}", flush=True)
