"""Shared by the tests: example data, R's stored answers, and comparisons."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
EXAMPLES, REFERENCE = ROOT / "examples", ROOT / "tests" / "reference"
SURVEY, TREES = REFERENCE / "survey.csv", EXAMPLES / "trees.csv"
R = json.loads((REFERENCE / "r.json").read_text())
PANEL, GROUPS = REFERENCE / "panel.csv", json.loads((REFERENCE / "groups.json").read_text())
OUTCOMES, GLM = REFERENCE / "outcomes.csv", json.loads((REFERENCE / "glm.json").read_text())


def close(found, expected, rtol=1e-9, atol=0.0):
    """None and NaN both mean undefined, and must stand in the same places."""
    np.testing.assert_allclose(np.array(found, float), np.array(expected, float), rtol=rtol, atol=atol)


def column(rows, key):
    return [row[key] for row in rows]


def same_columns(rows, expected, rtol=1e-9, atol=0.0):
    for key, values in expected.items():
        if key == "term":
            assert column(rows, key) == values
        else:
            close(column(rows, key), values, rtol, atol)


def same_values(found, expected, rtol=1e-9):
    close([found[key] for key in expected], list(expected.values()), rtol)


def same_fit(model, other, rtol=1e-9):
    a, b = model.to_dict(), other.to_dict()
    assert a["n"] == b["n"]
    keys = "term", "estimate", "std_error"
    same_columns(a["coefficients"], {key: column(b["coefficients"], key) for key in keys}, rtol)
    same_values(a, {key: b[key] for key in ("sigma", "r_squared", "f_statistic", "aic")}, rtol)


def same_json(found, expected, but=()):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = ([side[key] for key in expected if key not in but] for side in (found, expected))
    if isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            same_json(one, other, but)
    elif isinstance(expected, float):
        close(found, expected, 1e-8, 1e-13)
    else:
        assert found == expected


def same_checks(model, other):
    ours, theirs = (m.check().to_dict() for m in (model, other))
    for key in ("p_value", "size"):
        close(*([finding.pop(key) for finding in side["findings"]] for side in (ours, theirs)), rtol=1e-7)
    assert ours == theirs


def simulated(n, seed=0):
    """A sound model: y depends on x, z and g."""
    rng = np.random.default_rng(seed)
    x, z, codes = rng.uniform(1, 10, n), rng.normal(size=n), rng.integers(0, 3, n)
    y = 30 + 2 * x - z + codes + rng.normal(size=n)
    return {"y": y, "x": x, "z": z, "g": np.array(["a", "b", "c"])[codes], "w": rng.uniform(0.5, 2, n)}


def warned(model):
    return [finding.check for finding in model.check().warnings]


def said(result):
    return " ".join(result.notes)


def rational_products(columns):
    """Whole numbers over one denominator multiply far faster than fractions do."""
    scaled = []
    for values in columns:
        ratios = [value.as_integer_ratio() for value in values]
        unit = math.lcm(*(denominator for _, denominator in ratios))
        scaled.append((np.array([a * (unit // b) for a, b in ratios], object), unit))
    return [[Fraction(a @ b, u * v) for b, v in scaled] for a, u in scaled]


def rational_fit(columns, y):
    """Estimates, the diagonal of (X'X)^-1 and the RSS, by sweeping."""
    g = rational_products([*columns, y])
    p = len(columns)
    for k in range(p):
        pivot, row = g[k][k], g[k][:]
        for i in range(p + 1):
            factor = g[i][k] / pivot
            g[i] = [a - factor * b for a, b in zip(g[i], row, strict=True)]
            g[i][k] = -factor
        g[k] = [value / pivot for value in row]
        g[k][k] = 1 / pivot
    estimates, variances = np.array([(g[k][p], g[k][k]) for k in range(p)], float).T
    return estimates, variances, float(g[p][p])
