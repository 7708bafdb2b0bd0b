"""For each family of glm(): how often sound data gets a warning, and how often a curve is named.

Usage: python benchmarks/families.py [REPEATS]   (default 1000)
"""

import sys

import numpy as np

import fitline as fl

DRAWS = {
    "binomial": lambda rng, mean: rng.random(len(mean)) < mean / (1 + mean),
    "poisson": lambda rng, mean: rng.poisson(3 * mean),
    "negative_binomial": lambda rng, mean: rng.poisson(3 * mean * rng.gamma(2, 0.5, len(mean))),
    "gamma": lambda rng, mean: mean * rng.gamma(4, 0.25, len(mean)),
}


def table(family, rng, n, bend=0.0):
    x = rng.normal(size=n)
    return {"y": DRAWS[family](rng, np.exp(0.6 * x - bend * (x * x - 1))), "x": x, "z": rng.normal(size=n)}


def warnings(family, repeats, n, bend=0.0):
    """The checks that warn, for each simulated data set."""
    rng = np.random.default_rng(0)
    for _ in range(repeats):
        model = fl.glm("y ~ x + z", table(family, rng, n, bend), family=family, intervals="wald")
        yield {finding.check for finding in model.check().warnings}


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 1000
    for family in DRAWS:
        rates = [np.mean([bool(found) for found in warnings(family, repeats, n)]) for n in (50, 500)]
        rates.append(np.mean(["linearity" in found for found in warnings(family, repeats, 500, 0.4)]))
        print(f"| `{family}` |", " | ".join(f"{rate:.1%}" for rate in rates), "|", flush=True)
