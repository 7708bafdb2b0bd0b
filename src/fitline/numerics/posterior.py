"""Draws from the posteriors of regressions, for c chains at once. The chain is every array's first axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.distributions import special

_RIDGE = 1e-9  # of the largest square, against columns that repeat each other
# The precisions of normal priors, which keep a rare level finite: of a standardised slope, and of a constant.
_SLOPE_PRIOR, _LEVEL_PRIOR = 0.16, 0.01
_MOST_STEPS, _LONGEST_STEP, _SHORT_STEP = 25, 3.0, 0.5


def solved(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.linalg.solve(matrices, vectors[..., None])[..., 0])


def normal_draw(precision: Floats, rng: np.random.Generator) -> Floats:
    """(c, p) with mean 0, for precisions (c, p, p)."""
    return solved(np.linalg.cholesky(precision).mT, rng.normal(size=precision.shape[:2]))


def truncated_normal(mean: Floats, sd: Any, bounds: Floats, rng: np.random.Generator) -> Floats:
    """By inversion, from whichever tail keeps its digits."""
    low, high = bounds
    side = np.where(low - mean > mean - high, -1.0, 1.0)
    a, b = (special().ndtr(side * (end - mean) / sd) for end in (low, high))
    drawn = special().ndtri((a + (b - a) * rng.random(mean.shape)).clip(1e-300, 1 - 1e-16))
    return np.asarray(np.clip(mean + side * sd * drawn, low, high))


def categorical_draw(logits: Floats, rng: np.random.Generator) -> Ints:
    """For logits (c, levels, n), by the Gumbel-max rule."""
    return np.asarray((np.nan_to_num(logits, nan=-np.inf) + rng.gumbel(size=logits.shape)).argmax(axis=1))


def softmax(logits: Floats) -> Floats:
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def linear_draw(
    gram: Floats, predictors: Ints, targets: Ints, n: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Coefficients (c, p, a) and the errors' precision (c, a, a), under Jeffreys' prior.

    `gram` holds the cross-products of n rows. The precision is Wishart, drawn by Bartlett's decomposition.
    """
    (count, *_), p, a = gram.shape, len(predictors), len(targets)
    own, shared = gram[:, predictors[:, None], predictors], gram[:, predictors[:, None], targets]
    own = own + _RIDGE * own.max() * np.eye(p)
    best, squares = np.linalg.solve(own, shared), gram[:, targets[:, None], targets]
    left = squares - shared.mT @ best + _RIDGE * squares.max() * np.eye(a)
    bartlett = np.tril(rng.normal(size=(count, a, a)), -1)
    bartlett[:, range(a), range(a)] = np.sqrt(rng.chisquare(max(n - p, a + 2) - np.arange(a), (count, a)))
    root = np.linalg.solve(np.linalg.cholesky(left).mT, bartlett)
    noise = np.linalg.solve(np.linalg.cholesky(own).mT, rng.normal(size=(count, p, a)))
    return best + noise @ np.linalg.inv(root), root @ root.mT


@dataclass(frozen=True)
class Logit:
    """P(level k) is proportional to exp(a_k + scores_k' B x). The parameters are a and then B, row by row.

    With indicators for scores it is the multinomial logit, and with one score the adjacent-category logit.
    """

    scores: Floats  # (levels, d)

    def logits(self, parameters: Floats, x: Floats) -> Floats:
        """(c, levels, n) for x (c, p, n)."""
        levels, d = self.scores.shape
        slopes = parameters[:, levels:].reshape(len(x), d, x.shape[1])
        return np.asarray(parameters[:, :levels, None] + self.scores @ (slopes @ x))

    def _curvature(self, chances: Floats, x: Floats) -> Floats:
        (levels, d), p = self.scores.shape, x.shape[1]
        means = self.scores.T @ chances
        found = np.zeros((len(x), levels + d * p, levels + d * p))
        found[:, :levels, :levels] = chances.sum(axis=2)[:, None] * np.eye(levels) - chances @ chances.mT
        spans = [slice(levels + j * p, levels + (j + 1) * p) for j in range(d)]
        for j, span in enumerate(spans):
            centred = chances * (self.scores[:, j, None] - means[:, j, None])
            found[:, :levels, span] = centred @ x.mT
            found[:, span, :levels] = found[:, :levels, span].mT
            for k, other in enumerate(spans[: j + 1]):
                found[:, span, other] = found[:, other, span] = (
                    x * (self.scores[:, k] @ centred)[:, None]
                ) @ x.mT
        return found

    def maximum(self, start: Floats | None, x: Floats, codes: Ints) -> tuple[Floats, Floats]:
        """Near enough to the posterior's mode for a draw, and the curvature there."""
        levels, d = self.scores.shape
        prior = np.repeat([_LEVEL_PRIOR, _SLOPE_PRIOR], [levels, d * x.shape[1]])
        seen = codes[:, None] == np.arange(levels)[:, None]
        if (parameters := start) is None:
            parameters = np.zeros((len(x), len(prior)))
            parameters[:, :levels] = np.log((seen.sum(axis=2) + 0.5) * levels / codes.shape[1])
        for _ in range(_MOST_STEPS):
            chances = softmax(self.logits(parameters, x))
            errors, curvature = seen - chances, self._curvature(chances, x) + np.diag(prior)
            score = np.hstack([errors.sum(axis=2), (self.scores.T @ errors @ x.mT).reshape(len(x), -1)])
            step = solved(curvature, score - prior * parameters)
            size = np.abs(step).max(axis=1, keepdims=True)
            parameters = parameters + step / np.maximum(size / _LONGEST_STEP, 1.0)
            if size.max() < _SHORT_STEP:
                break
        return parameters, curvature
