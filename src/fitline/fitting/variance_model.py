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

    def deviance(b: Floats) -> float:
        eta = np.clip(rows.dot(b), -200, 200)
        return float((eta + squares * np.exp(-eta)).sum())

    b = projection.coefficients(np.full(rows.n, math.log(squares.mean())))
    best = deviance(b)
    for _ in range(40):
        step = projection.coefficients(squares * np.exp(-rows.dot(b)) - 1)
        while (tried := deviance(b + step)) > best and np.abs(step).max() > 1e-9:
            step = step / 2
        b, gained, best = b + step, best - tried, tried
        if gained < 1e-3:
            break
    return b, best


def fit_variance_model(rows: Rows, squares: Floats, candidates: list[Floats]) -> VarianceModel:
    """Add the most telling of `candidates`, each some directions (p, k), while BIC improves."""
    n, size = rows.n, float(squares.mean())
    squares, penalty, ones = squares / size, math.log(n), np.ones((n, 1))
    options = []
    for directions in candidates:
        columns = rows.dot(directions)
        spreads = columns.std(axis=0)
        if (varying := spreads > 1e-9 * np.abs(columns).max(axis=0)).any():
            options.append(
                (
                    directions[:, varying] / spreads[varying],
                    (columns - columns.mean(axis=0))[:, varying] / spreads[varying],
                )
            )

    chosen: list[tuple[Floats, Floats]] = []
    direction = np.zeros(rows.width)
    best, fitted = float(n), np.zeros(n)
    for _ in range(min(_MOST_STEPS, len(options))):
        left = squares * np.exp(-fitted) - 1
        scores = [
            ((left @ c) ** 2 + (left @ (c**2 - 1)) ** 2 / ((c * c) ** 2).mean(axis=0)).mean()
            for _, c in options
        ]
        trial = [*chosen, options.pop(int(np.argmax(scores)))]
        design = np.hstack([ones, *(columns for _, columns in trial)])
        b, deviance = log_variance_fit(Rows.of(design), squares)
        deviance += penalty * (design.shape[1] - 1) * (1 if chosen else 0.5)
        if deviance < best or not chosen:
            chosen, best, fitted = trial, deviance, design @ b
            direction = np.hstack([directions for directions, _ in trial]) @ b[1:]

    index = rows.dot(direction)
    middle, width = float(index.mean()), float(index.std()) or 1.0
    u = (index - middle) / width
    straight, _ = log_variance_fit(Rows.of(np.column_stack([ones, u])), squares)
    bent, deviance = log_variance_fit(Rows.of(np.column_stack([ones, u, u**2])), squares)
    bent_score = deviance + 2 + (best - float((fitted + squares * np.exp(-fitted)).sum()))
    a, b1, b2 = bent if bent_score < min(best, n) else (*straight, 0.0) if best < n else (0.0, 0.0, 0.0)
    shift = middle / width
    curve = np.array(
        [math.log(size) + a - b1 * shift + b2 * shift**2, (b1 - 2 * b2 * shift) / width, b2 / width**2]
    )
    return VarianceModel(
        direction, curve, float(index.min()), float(index.max()), max(0.0, n - min(best, bent_score))
    )
