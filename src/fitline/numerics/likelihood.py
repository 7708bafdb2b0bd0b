"""Newton's method for a generalised linear model, with or without Firth's (1993) penalty.

The parameters g give the coefficients root g. The rows come through `over`, which sums a function of each
batch, so they may be in memory, in a file or on a cluster.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats
from fitline.numerics.basis import Basis
from fitline.numerics.families import Expected, Family
from fitline.numerics.moments import cross_products
from fitline.numerics.rows import Rows
from fitline.numerics.solve import independent_factor

MOST_STEPS, _MOST_PENALISED_STEPS, _MOST_HALVINGS = 100, 1000, 40
_FIRST_REACH = 5.0  # of a step, on the link's scale. It grows while steps of that length succeed.
_RUN_CELLS = 600_000  # which stay in cache


@dataclass(frozen=True)
class Observed:
    x: Rows
    y: Floats
    weights: Floats | None  # with any trials and frequencies
    offset: Floats | float = 0.0

    def runs(self) -> Iterator["Observed"]:
        step = max(_RUN_CELLS // (len(self.x.dense) + 1), 2048)
        if self.x.n <= step:
            yield self
            return
        yield from (self.take(slice(start, start + step)) for start in range(0, self.x.n, step))

    def take(self, index: Any) -> "Observed":
        offset = self.offset[index] if isinstance(self.offset, np.ndarray) else self.offset
        return Observed(
            self.x.take(index), self.y[index], None if self.weights is None else self.weights[index], offset
        )

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def expected(self, family: Family, beta: Floats) -> Expected:
        return family.at(self.x.dot(beta) + self.offset)


Sums = tuple[Any, ...]
Over = Callable[[Callable[[Observed], Sums]], Sums]


def added(a: Sums, b: Sums) -> Sums:
    return tuple(left + right for left, right in zip(a, b, strict=True))


def summed_over(rows: Observed, summarise: Callable[[Observed], Sums]) -> Sums:
    total: Sums = ()
    with np.errstate(all="ignore"):
        for run in rows.runs():
            total = added(total, summarise(run)) if total else summarise(run)
    return total


def _sums(family: Family, beta: Floats, is_binary: bool, is_expected: bool, rows: Observed) -> Sums:
    at = rows.expected(family, beta)
    errors = at.errors(rows.y)
    score = at.score(errors)
    weights = at.information if is_expected else at.curvature(score)
    return (
        rows.weighted(at.deviances(rows.y, is_binary)).sum(),
        rows.weighted(errors) @ (errors / at.variance),
        rows.x.t_dot(rows.weighted(score)),
        cross_products(rows.x, rows.weighted(weights)),
    )


def _score(family: Family, beta: Floats, rows: Observed) -> Sums:
    at = rows.expected(family, beta)
    return (rows.x.t_dot(rows.weighted(at.score(at.errors(rows.y)))),)


def _penalty_sums(family: Family, beta: Floats, basis: Basis, rows: Observed) -> Sums:
    """The penalty's gradient; and the curvature of the rows' extra weight, which steadies the steps."""
    at = rows.expected(family, beta)
    leverage = rows.weighted(at.information) * basis.leverage(rows.x)
    steady = at.information * leverage if family.is_binomial else leverage / 2
    return rows.x.t_dot(leverage * at.information_growth / 2), cross_products(rows.x, steady)


def _against_bounds(family: Family, direction: Floats, rows: Observed) -> Sums:
    """How far the direction moves the rows towards the bounds that they lie at, and how far any other way."""
    moves = rows.x.dot(direction)
    side = (rows.y == 1) * float(family.is_binomial) - (rows.y == 0)
    wrong = np.where(side == 0, moves, np.minimum(moves * side, 0.0))
    return moves @ moves, wrong @ wrong


def inverse_root(matrix: Floats, tolerance: float = 1e-14) -> Floats:
    """R with R R' a generalised inverse, without the directions that have next to no curvature."""
    norms = np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
    return np.asarray(independent_factor(matrix / norms / norms[:, None], tolerance)[1] / norms[:, None])


@dataclass(frozen=True)
class Point:
    g: Floats
    deviance: float
    pearson: float
    objective: float  # the deviance, with any penalty
    score: Floats  # of -objective / 2
    curvature: Floats
    products: Floats  # X'WX, over the columns
    runaway: Floats | None = None  # a direction along which the deviance falls for ever; g then means nothing
    has_converged: bool = False


@dataclass(frozen=True)
class Likelihood:
    family: Family
    over: Over
    root: Floats  # (columns, r)
    gauge: Floats  # (k, r): the largest of gauge step measures a step on the link's scale
    tolerance: float  # of that measure. The error that is left after the step is about its square.
    is_binary: bool = False
    is_penalised: bool = False

    @cached_property
    def _can_separate(self) -> bool:
        return not self.is_penalised and (self.family.is_binomial or self.family.is_count)

    def score(self, g: Floats) -> Floats:
        """Alone, and without any penalty."""
        return np.asarray(self.over(partial(_score, self.family, self.root @ g))[0] @ self.root)

    def at(self, g: Floats, is_expected: bool = False) -> Point:
        beta, root = self.root @ g, self.root
        summarise = partial(_sums, self.family, beta, self.is_binary, is_expected or self.is_penalised)
        deviance, pearson, score, products = self.over(summarise)
        point = Point(g, deviance, pearson, deviance, score @ root, root.T @ products @ root, products)
        if not self.is_penalised or not math.isfinite(deviance):
            return point
        inverse = inverse_root(point.curvature)
        logs = np.linalg.slogdet(point.curvature)[1] if inverse.shape[1] == len(g) else -math.inf
        basis = Basis(root @ inverse, np.sqrt(products.diagonal()))
        pull, steady = self.over(partial(_penalty_sums, self.family, beta, basis))
        curvature = point.curvature + root.T @ steady @ root
        return replace(point, objective=deviance - logs, score=point.score + pull @ root, curvature=curvature)

    def maximum(self, start: Floats, free: Floats | None = None, most_steps: int | None = None) -> Point:
        """From `start`, moving only along the orthonormal columns of `free`, by default all."""
        point, size, reach = self.at(start), math.inf, _FIRST_REACH
        if free is not None and not free.shape[1]:
            return replace(point, has_converged=True)
        for count in range(most_steps or (_MOST_PENALISED_STEPS if self.is_penalised else MOST_STEPS)):
            if not math.isfinite(point.deviance):
                break
            half = (
                inverse_root(point.curvature)
                if free is None
                else free @ inverse_root(free.T @ point.curvature @ free)
            )
            step = half @ (point.score @ half)
            size, before = float(np.abs(self.gauge @ step).max()), size
            is_whole = half.shape[1] == (len(step) if free is None else free.shape[1])
            is_rounding = not self.is_penalised and before / 2 < size < 1e-7
            if is_whole and (size < self.tolerance or is_rounding):
                gain = float(point.score @ step)
                deviance = point.deviance - (0.0 if self.is_penalised else gain)
                return replace(
                    point,
                    g=point.g + step,
                    deviance=deviance,
                    objective=point.objective - gain,
                    has_converged=True,
                )
            if self._can_separate and count > 4 and size > before / 2 and self._separates(step):
                return replace(point, runaway=step)
            if (better := self._along(point, step * min(1.0, reach / (size or 1.0)))) is None:
                break
            point, reach = (
                better,
                max(2 * float(np.abs(self.gauge @ (better.g - point.g)).max()), _FIRST_REACH),
            )
        # Where every row is separated, the coefficients are themselves such a direction.
        return replace(point, runaway=point.g) if self._can_separate and self._separates(point.g) else point

    def _along(self, point: Point, step: Floats) -> Point | None:
        for halvings in range(_MOST_HALVINGS):
            tried = self.at(point.g + step / 2**halvings)
            if tried.objective <= point.objective + 1e-12 * abs(point.objective) + 1e-13:
                return tried
        return None

    def _separates(self, step: Floats) -> bool:
        """Under separation the steps settle on a direction that harms no row (Albert and Anderson 1984)."""
        moved, wrong = self.over(partial(_against_bounds, self.family, self.root @ step))
        return bool(wrong < 1e-17 * moved)

    def limit(self, best: Point, direction: Floats, rise: float) -> float:
        """The least value of direction·g beyond the best at which the objective has risen so much; else
        NaN."""
        free = np.linalg.qr(direction[:, None], mode="complete")[0][:, 1:]
        half = inverse_root(best.curvature)
        path = half @ (direction @ half)
        path /= direction @ path
        point, target = best, math.sqrt(rise)
        distance, reached, low, high = target * float(np.linalg.norm(direction @ half)), 0.0, 0.0, math.inf
        for _ in range(MOST_STEPS):
            tried = self.maximum(point.g + path * (distance - reached), free)
            height = (
                math.sqrt(max(tried.objective - best.objective, 1e-300)) if tried.has_converged else math.inf
            )
            low, high = (distance, high) if height < target else (low, distance)
            # The root of the rise is nearly straight, and the score along the path gives its slope.
            proposed = distance - (target - height) * height / min(float(tried.score @ path), -1e-300)
            if abs(height - target) < 1e-4 * target:
                return float(direction @ best.g + proposed)
            if tried.has_converged:
                point, path, reached = tried, (tried.g - best.g) / distance, distance
            distance = (
                proposed if low < proposed < min(high, 4 * distance) else min((low + high) / 2, 2 * distance)
            )
        return math.nan
