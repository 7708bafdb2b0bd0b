"""How often a 95% interval holds the truth, for data in groups or in time. The true slope of x is 0.

Usage: python benchmarks/coverage.py [REPEATS]   (default 2000)
"""

import sys

import numpy as np
from scipy.signal import lfilter

import fitline as fl

UNEQUAL = [3, 5, 8, 10, 14, 18, 25, 40, 70, 120]


def stationary(rng, rho, *shape):
    return lfilter([1], [1, -rho], rng.normal(size=(*shape[:-1], shape[-1] + 100)))[..., 100:].ravel()


def groups(sizes, treated=None, slopes=0.0):
    """Half of the variance of x and of the error lies between groups; or x marks the treated ones."""

    def draw(rng):
        count, g = len(sizes), np.repeat(np.arange(len(sizes)), sizes)
        x = rng.normal(size=count)[g] + rng.normal(size=len(g))
        x = x if treated is None else 1.0 * (rng.permutation(count) < treated)[g]
        y = rng.normal(size=count)[g] + slopes * rng.normal(size=count)[g] * x + rng.normal(size=len(g))
        return {"g": g, "x": x, "y": y}

    return draw


def policy(rng):
    """Five of 15 units take it up at some time, and errors persist."""
    g, t = np.divmod(np.arange(15 * 12), 12)
    start = np.where(np.arange(15) < 5, rng.integers(3, 10, 15), 99)
    return {"g": g, "t": t, "x": 1.0 * (t >= start[g]), "y": stationary(rng, 0.8, 15, 12)}


def shocks(rng):
    """Persistent shocks to x and y are common to all 20 units."""
    g, t = np.divmod(np.arange(20 * 40), 40)
    x, y = (stationary(rng, 0.5, 40)[t] + rng.normal(size=800) for _ in range(2))
    return {"g": g, "t": t, "x": x, "y": y}


def series(rho, n, step=False):
    def draw(rng):
        t = np.arange(n)
        return {
            "t": t,
            "x": 1.0 * (t >= 0.7 * n) if step else stationary(rng, rho, n),
            "y": stationary(rng, rho, n),
        }

    return draw


CR2, CR1 = {"cluster": "g"}, {"cluster": "g", "se": "cr1"}
HAC, LAGS, PANEL = {"se": "hac"}, {"lags": 4}, {"order": "t", "panel": "g"}
# name: how the data is drawn, the formula, its options, and the older options beside them
SCENARIOS = {
    "10 equal clusters": (groups([30] * 10), "y ~ x", CR2, CR1),
    "10 unequal clusters": (groups(UNEQUAL), "y ~ x", CR2, CR1),
    "3 of 30 clusters treated": (groups([10] * 30, 3), "y ~ x", CR2, CR1),
    "100 clusters": (groups([5] * 100), "y ~ x", CR2, CR1),
    "a policy in 5 of 15 units": (policy, "y ~ x | g + t", CR2, CR1),
    "random intercept, 10 unequal groups": (groups(UNEQUAL, 4), "y ~ x + (1 | g)", {}, None),
    "random slope, 15 groups": (groups([12] * 15, slopes=0.5), "y ~ x + (1 + x | g)", {}, None),
    "series, r = 0": (series(0, 100), "y ~ x", HAC, LAGS),
    "series, r = .7": (series(0.7, 200), "y ~ x", HAC, LAGS),
    "series, r = .9": (series(0.9, 200), "y ~ x", HAC, LAGS),
    "a step beside a trend, r = .5": (series(0.5, 120, step=True), "y ~ x + t", HAC, LAGS),
    "a panel with common shocks": (shocks, "y ~ x | g", HAC | PANEL, LAGS | PANEL),
}


def coverage(name, repeats, options=None):
    (draw, formula, usual, _), rng = SCENARIOS[name], np.random.default_rng(0)
    fits = (fl.lm(formula, draw(rng), **(usual if options is None else options)) for _ in range(repeats))
    rows = [next(row for row in fit.records() if row["term"] == "x") for fit in fits]
    return np.mean([row["conf_low"] <= 0 <= row["conf_high"] for row in rows])


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 2000
    for name, (*_, older) in SCENARIOS.items():
        beside = f"{coverage(name, repeats, older):6.1%} with {older}" if older else ""
        print(f"{name:38} {coverage(name, repeats):6.1%}  {beside}", flush=True)
