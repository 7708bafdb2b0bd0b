"""A model of how the errors' spread varies, for prediction intervals under robust standard errors."""

import math
from dataclasses import dataclass

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.projection import Projection
from fitline.numerics.rows import Rows

_MOST_STEPS = 4


@dataclass(frozen=True)
class VarianceModel:
    """log variance = a quadratic in the index z'direction; beyond the data the wider end's value or more."""

    direction: Floats  # (p,) over the working columns
    curve: Floats  # constant, linear and square
    lowest: float
    highest: float
    gain: float  # in -2 log likelihood over a constant variance, less a penalty
    most_beyond: float = 3.0  # what the log variance may rise by outside the data

    def variance(self, rows: Rows) -> Floats:
        index = rows.dot(self.direction)
        inside = np.clip(index, self.lowest, self.highest)
        constant, linear, square = self.curve
        beyond = np.clip((index - inside) * (linear + 2 * square * inside), 0.0, self.most_beyond)
        return np.asarray(np.exp(constant + inside * (linear + square * inside) + beyond))


def log_variance_fit(rows: Rows, squares: Floats) -> tuple[Floats, float]:
    """Gamma regression of squared residuals with a log transform: coefficients, and -2 log likelihood.

    Scoring needs no reweighting, since the gamma's information is constant under a log transform.
    """
    projection = Projection(rows, np.ones(rows.n))
    squares = squares + 1e-6 * squares.mean()

    def at(b: Floats) -> tuple[float, Floats]:
        """The deviance, and each square's ratio to its variance."""
        eta = np.clip(rows.dot(b), -200, 200)
        ratios = squares * np.exp(-eta)
        return float(eta.sum() + ratios.sum()), ratios

    b = projection.coefficients(np.full(rows.n, math.log(squares.mean())))
    best, ratios = at(b)
    for _ in range(40):
        step = projection.coefficients(ratios - 1)
        while (tried := at(b + step))[0] > best and np.abs(step).max() > 1e-9:
            step = step / 2
        b, gained, (best, ratios) = b + step, best - tried[0], tried
        if gained < 1e-3:
            break
    return b, best


def fit_variance_model(rows: Rows, squares: Floats, candidates: list[Floats]) -> VarianceModel:
    """Add the most telling of `candidates`, each some directions (p, k), while BIC improves."""
    n, size = rows.n, float(squares.mean())
    squares, penalty, ones = squares / size, math.log(n), np.ones(n)
    every = np.ascontiguousarray(rows.dot(np.hstack(candidates)).T)
    sizes = np.maximum(every.max(axis=1), -every.min(axis=1))
    every -= every.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.einsum("kn,kn->k", every, every) / n)
    varies = spreads > 1e-9 * sizes
    owners = np.repeat(np.arange(len(candidates)), [own.shape[1] for own in candidates])[varies]
    directions = np.hstack(candidates)[:, varies] / spreads[varies]
    every = every if varies.all() else every[varies]
    every /= spreads[varies, None]
    bends = every * every
    fourths, widths = np.einsum("kn,kn->k", bends, bends) / n, np.bincount(owners, minlength=1)

    is_open, chosen = widths > 0, np.zeros(len(owners), bool)
    direction: Floats = np.zeros(rows.width)
    best = float(n)
    fitted: Floats = np.zeros(n)
    for _ in range(min(_MOST_STEPS, int(is_open.sum()))):
        left = squares * np.exp(-fitted) - 1
        scores = np.bincount(owners, (every @ left) ** 2 + (bends @ left - left.sum()) ** 2 / fourths)
        k = int(np.argmax(np.where(is_open, scores / np.maximum(widths, 1), -1.0)))
        is_open[k], trial = False, chosen | (owners == k)
        design = Rows.of_columns(np.vstack([ones, every[trial]]))
        b, deviance = log_variance_fit(design, squares)
        deviance += penalty * int(trial.sum()) * (1 if chosen.any() else 0.5)
        if deviance < best or not chosen.any():
            chosen, best, fitted, direction = trial, deviance, design.dot(b), directions[:, trial] @ b[1:]

    index = rows.dot(direction)
    middle, width = float(index.mean()), float(index.std()) or 1.0
    u = (index - middle) / width
    straight, _ = log_variance_fit(Rows.of_columns(np.array([ones, u])), squares)
    bent, deviance = log_variance_fit(Rows.of_columns(np.array([ones, u, u**2])), squares)
    bent_score = deviance + 2 + (best - float((fitted + squares * np.exp(-fitted)).sum()))
    a, b1, b2 = bent if bent_score < min(best, n) else (*straight, 0.0) if best < n else (0.0, 0.0, 0.0)
    shift = middle / width
    curve = np.array(
        [math.log(size) + a - b1 * shift + b2 * shift**2, (b1 - 2 * b2 * shift) / width, b2 / width**2]
    )
    return VarianceModel(
        direction, curve, float(index.min()), float(index.max()), max(0.0, n - min(best, bent_score))
    )
