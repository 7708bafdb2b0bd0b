"""A correlation in words, and the cases in which it misleads."""

import math

import numpy as np

from fitline.numerics.arrays import Floats, centre_and_unit
from fitline.numerics.distributions import f_upper
from fitline.results import numbers
from fitline.results.blocks import Record

METHODS = {
    "pearson": ("r", "Pearson's r"),
    "spearman": ("ρ", "Spearman's ρ"),
    "kendall": ("τ", "Kendall's τ-b"),
    "polychoric": ("ρ", "the polychoric correlation"),
    "eta": ("η", "the correlation ratio η"),
    "cramers_v": ("V", "Cramér's V"),
}


def in_words(row: Record) -> str:
    x, y, r, method = row["x"], row["y"], row["estimate"], row["method"]
    if r is None:
        return f"The association of {x} and {y} is undefined: {row['reason']}."
    size = numbers.strength(r)
    if size == "negligible":
        text = f"{x} and {y} show a negligible {'linear ' if method == 'pearson' else ''}association."
    elif method in ("eta", "cramers_v"):
        text = f"{x} and {y} show a {size} association."
    else:
        sign, way = ("positive", "higher") if r > 0 else ("negative", "lower")
        text = f"A {size} {sign} association: higher {x} goes with {way} {y}."
    if row["r_squared"] is not None:
        shared = {
            "spearman": "They share {} of the variance of their ranks.",
            "eta": "The groups account for {} of the variance.",
        }
        text += " " + shared.get(method, "They share {} of their variance.").format(
            numbers.percent(row["r_squared"])
        )
    return text + (
        " Chance alone could give a value this large."
        if size != "negligible" and (row["p_value"] or 0) >= 0.05
        else ""
    )


def cautions(names: tuple[str, str], x: Floats, y: Floats, pearson: bool, whole: bool) -> list[str]:
    """`whole` says that these are all the rows, in order, so that one can be named."""
    rows = np.flatnonzero(~np.isnan(x) & ~np.isnan(y))
    if len(rows) < 6 or np.ptp(x[rows]) == 0 or np.ptp(y[rows]) == 0:
        return []
    x, y = _standard(x[rows]), _standard(y[rows])
    n, r = len(rows), float(x @ y)
    if pearson and whole and abs(r) < 1 - 1e-9:
        shrink = n / (n - 1)
        spreads = (1 - shrink * x**2) * (1 - shrink * y**2)
        if spreads.min() < 1e-12:
            return [
                f"This r rests on one point: without row {rows[spreads.argmin()] + 1}, "
                "one variable is constant."
            ]
        without = np.clip((r - shrink * x * y) / np.sqrt(spreads), -1 + 1e-12, 1 - 1e-12)
        k = int(np.argmax(shift := np.abs(np.arctanh(without) - math.atanh(r))))
        if shift[k] * math.sqrt(n - 3) > 2.5 and abs(without[k] - r) > 0.1:
            return [
                "This r rests on one point: "
                f"without row {rows[k] + 1} it is {numbers.proportion(without[k], 2)}."
            ]
    for (across, along), a, b in ((names, x, y), (names[::-1], y, x)):
        bend = a**2 - 1 / n - a * (a**2 @ a)
        if (size := float(bend @ bend)) > 1e-12 / n and (pearson or abs(r) < 0.5):
            gain = float(bend @ b) ** 2 / size
            left = max(1 - r**2 - gain, 1e-300)
            if gain > 0.08 and f_upper(gain / left * (n - 3), 1, n - 3) < 0.002:
                return [
                    f"This coefficient misleads: {along} follows a clear curve in {across}. "
                    "A parabola accounts for "
                    f"{numbers.percent(min(1.0, r**2 + gain))} of its variance, "
                    f"a line for {numbers.percent(r**2)}."
                ]
    return []


def _standard(values: Floats) -> Floats:
    """With a sum of 0 and a sum of squares of 1."""
    centre, unit = centre_and_unit(values)
    values = values / unit - centre
    values = values - values.mean()
    return np.asarray(values / np.linalg.norm(values))
