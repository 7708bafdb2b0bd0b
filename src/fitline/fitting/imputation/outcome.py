"""The user's own model, as the chains see it: its parameters, its likelihood, and new responses."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fitline.fitting.fit import Fit
from fitline.fitting.imputation.columns import Continuous, Discrete, Imputable
from fitline.numerics.arrays import Floats
from fitline.numerics.families import Family
from fitline.numerics.posterior import (
    categorical_draw,
    linear_draw,
    normal_draw,
    softmax,
    solved,
)

_MOST_STEPS, _RIDGE, _REACH = 12, 1e-3, 12.0


class Linear:
    """Arrays are (chains, rows), with the response and the line in working units."""

    def __init__(self, pilot: Fit, count: int) -> None:
        self.pilot, self.beta = pilot, np.tile(pilot.solution.beta, (count, 1))
        self.dispersion = np.full((count, 1), pilot.covariance.variance)

    def working(self, values: Any) -> Floats:
        design = self.pilot.design
        return np.asarray(design.transform.forward(values) / design.unit[-1] - design.centre[-1])

    def redraw(self, q: Floats, y: Floats, offset: Any, weights: Floats, rng: np.random.Generator) -> None:
        """For q (chains, rows, rank), the rows over the pilot's orthonormal columns."""
        rank, size = self.pilot.rank, math.sqrt(self.pilot.gram[-1, -1]) or 1.0
        rows = np.concatenate([q, ((y - offset) / size)[..., None]], axis=2) * np.sqrt(weights)[:, None]
        n = int(np.count_nonzero(weights))
        effects, precision = linear_draw(rows.mT @ rows, np.arange(rank), np.array([rank]), n, rng)
        self.beta = effects[..., 0] @ self.pilot.solution.root.T * size
        self.dispersion = size**2 / precision[:, 0]

    def log_likelihood(self, line: Floats, y: Floats, weights: Floats) -> Floats:
        return np.asarray(-weights * (y - line) ** 2 / (2 * self.dispersion))

    def pull(self, line: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The score and the information, for the line."""
        return weights * (y - line) / self.dispersion, weights / self.dispersion

    def simulate(self, line: Floats, weights: Floats, column: Imputable, rng: np.random.Generator) -> Floats:
        variance, design = self.dispersion / weights, self.pilot.design
        if isinstance(column, Discrete):
            return self._among_levels(line, variance, column, rng)
        # A beta distribution keeps the line for its mean, where cutting off a normal one would shift it.
        reach = np.array([line.min(), line.max()]) + _REACH * np.sqrt(variance.max()) * np.array([-1, 1])
        ends = np.sort(self.working(np.array(column.bounds)))
        low, high = (
            np.clip(ends, *reach)
            if np.isfinite(ends).all() and ends[0] < reach[1] and ends[1] > reach[0]
            else reach
        )
        mean = np.clip((line - low) / (high - low), 1e-3, 1 - 1e-3)
        size = np.maximum(mean * (1 - mean) * (high - low) ** 2 / variance - 1, 0.1)
        drawn = low + (high - low) * rng.beta(mean * size, (1 - mean) * size)
        scaled = (drawn + design.centre[-1]) * design.unit[-1]
        return np.clip(design.transform.backward(scaled, self.pilot.branches, hold=True), *column.bounds)

    def _among_levels(
        self, line: Floats, variance: Floats, column: Discrete, rng: np.random.Generator
    ) -> Floats:
        """A normal shape on the values seen, tilted until its mean is the line. Rounding would flatten
        that."""
        seen = column.values[~np.isnan(column.values)]
        codes = column.codes(seen)
        support = (np.bincount(codes, self.working(seen)) / np.bincount(codes))[:, None]
        shape = -((support - line[:, None]) ** 2) / (2 * variance[:, None])
        shape += np.log(np.abs(np.gradient(support, axis=0)))
        tilt, most = np.zeros(line.shape), 1 / np.sqrt(variance)
        for _ in range(_MOST_STEPS):
            chances = softmax(shape + tilt[:, None] * support)
            mean = (chances * support).sum(axis=1)
            spread = (chances * (support - mean[:, None]) ** 2).sum(axis=1)
            tilt += np.clip((line - mean) / (spread + 1e-300), -most, most)
        return column.drawn(categorical_draw(shape + tilt[:, None] * support, rng), rng)


class Generalised:
    """The same, with the line on the link's scale."""

    def __init__(self, pilot: Fit, family: Family, count: int) -> None:
        self.pilot, self.family = pilot, family
        self.best, self.beta = np.tile(pilot.solution.effects, (count, 1)), np.empty(0)
        self.dispersion = np.full((count, 1), pilot.covariance.variance)

    def working(self, values: Floats) -> Floats:
        return values

    def redraw(self, q: Floats, y: Floats, offset: Any, weights: Floats, rng: np.random.Generator) -> None:
        """From the normal approximation, after a few of Fisher's steps from the last sweep's maximum."""
        for _ in range(_MOST_STEPS):
            line = (q @ self.best[..., None])[..., 0] + offset
            score, information = (np.nan_to_num(own) * self.dispersion for own in self.pull(line, y, weights))
            curvature = q.mT @ (q * information[..., None]) + _RIDGE * np.eye(self.pilot.rank)
            prior = _RIDGE * (self.best - self.pilot.solution.effects)
            step = solved(curvature, (score[:, None] @ q)[:, 0] - prior)
            move = np.abs(q @ step[..., None]).max(axis=1)
            self.best = self.best + step / np.maximum(move / 2, 1.0)
            if move.max() < 0.2:
                break
        at = self.family.at((q @ self.best[..., None])[..., 0] + offset)
        squares = at.errors(y) ** 2
        if self.family.estimates_dispersion:
            df = max(int(np.count_nonzero(weights)) - self.pilot.rank, 3)
            pearson = np.nansum(weights * squares / at.variance, axis=1, keepdims=True)
            self.dispersion = pearson / rng.chisquare(df, pearson.shape)
        elif self.family.name == "negative_binomial":  # by moments, weighted as at the last value
            own = weights * (at.mean / at.variance) ** 2
            excess = float((own * (squares - at.mean)).sum() / (own * at.mean**2).sum())
            self.family = replace(self.family, theta=1 / max(excess, 1e-6))
        effects = self.best + normal_draw(curvature, rng) * np.sqrt(self.dispersion)
        self.beta = effects @ self.pilot.solution.root.T

    def log_likelihood(self, line: Floats, y: Floats, weights: Floats) -> Floats:
        return np.asarray(-weights * self.family.at(line).deviances(y) / (2 * self.dispersion))

    def pull(self, line: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        at, own = self.family.at(line), weights / self.dispersion
        return own * at.score(at.errors(y)), own * at.information

    def simulate(self, line: Floats, weights: Floats, column: Imputable, rng: np.random.Generator) -> Floats:
        family, dispersion = self.family, self.dispersion / weights
        mean = np.nan_to_num(family.at(line).mean, nan=float(np.nanmax(column.values)))
        is_whole = column.is_whole if isinstance(column, Continuous) else not (column.edges % 1).any()
        if family.is_binomial and is_whole:
            return np.asarray(rng.random(mean.shape) < mean, float)
        if family.name == "binomial":
            trials = np.maximum(np.rint(weights), 1).astype(np.intp)
            return np.asarray(rng.binomial(trials, mean) / trials)
        if family.is_binomial:
            size = np.maximum(1 / dispersion - 1, 0.1)
            return np.asarray(rng.beta(mean * size + 1e-9, (1 - mean) * size + 1e-9))
        mean = np.minimum(mean, 100 * np.nanmax(column.values) + 1)
        if family.is_count and is_whole:
            extra = 1 / family.theta + (
                np.maximum(dispersion - 1, 0.0) / mean if family.estimates_dispersion else 0
            )
            shape = 1 / np.maximum(extra, 1e-9)
            return np.asarray(rng.poisson(rng.gamma(shape, mean / shape)), float)
        shape = (mean if family.is_count else 1.0) / dispersion
        return np.asarray(np.maximum(rng.gamma(shape, mean / shape), 1e-12 * mean))
