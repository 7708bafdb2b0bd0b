"""The Gibbs sampler, for several chains at once.

The joint model is f(predictors) f(response | predictors) f(auxiliary | both). The second is the user's own,
so a draw respects its squares, logs and interactions. The first is given as a regression for each predictor,
and the last is a multivariate normal one. Arrays are (chains, rows).
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fitline.data.cells.levels import take
from fitline.fitting.fit import Fit
from fitline.fitting.imputation.columns import Continuous, Discrete
from fitline.fitting.imputation.outcome import Generalised, Linear
from fitline.fitting.imputation.plan import Plan, width_of
from fitline.formula.nodes import Call, Name, columns_of
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.posterior import Logit, categorical_draw, linear_draw, normal_draw, truncated_normal

_RESPONSE_PROPOSALS, _STARTING_SWEEPS = 12, 2
_LATTICE, _STEPS = 20, (0.8, 0.2, 0.04)  # the latter in SDs of the prior
_TRACE = 1e-6  # of a weight, which keeps a level that no complete row has


class Chains:
    def __init__(
        self, plan: Plan, pilot: Fit, start: Mapping[str, Floats], count: int, rng: np.random.Generator
    ) -> None:
        """`start` has every column filled in, and `pilot` is the fit to that."""
        self.plan, self.pilot, self.count, self.rng, self.n = plan, pilot, count, rng, len(plan.rows)
        self.values = {name: np.tile(start[name], (count, 1)) for name in plan.gaps}
        self.model = Generalised(pilot, pilot.family, count) if pilot.family else Linear(pilot, count)
        whole = pilot.at(self._selection(np.arange(self.n), {}, 1))
        self.weights: Floats = np.ones(self.n) if whole.prior_weights is None else whole.prior_weights
        self.y = np.tile(self.model.working(whole.response), (count, 1))
        self.line = np.zeros((count, self.n))
        self.informing = self.weights.copy()
        if not plan.auxiliary and plan.response in plan.gaps:  # such a row says nothing of the model
            self.informing[plan.gaps[plan.response]] = 0.0

        crossed = columns_of(
            *(node for term in pilot.design.terms if term.members[1:] for node in term.nodes)
        )
        self.straight = {name: j for name, j in pilot.design.plain.items() if name not in crossed}

        self.y_scale = 0.0, 1.0
        raw = self._response_feature(self.y[0])
        self.y_scale = float(raw.mean()), float(raw.std()) or 1.0
        blocks = [np.ones((1, self.n)), *(c.features(start[name]) for name, c in plan.predictors.items())]
        edges = np.cumsum([1, *map(width_of, plan.predictors.values())])
        self.places = {name: np.arange(*edges[k : k + 2]) for k, name in enumerate(plan.predictors)}
        self.y_at = int(edges[-1])
        blocks += [
            self._response_feature(self.y[:1]),
            *(c.features(start[name]) for name, c in plan.auxiliary.items()),
        ]
        self.features = np.tile(np.vstack(blocks), (count, 1, 1))
        self.gram = self.features @ self.features.mT
        self.modes: dict[str, Floats] = {}
        self.auxiliary: tuple[Floats, Floats] | None = None

    def _response_feature(self, y: Floats) -> Floats:
        family = self.pilot.family
        y = np.log(y + family.is_count) if family and not family.is_binomial else y
        return (y - self.y_scale[0]) / self.y_scale[1]

    def _selection(self, rows: Ints, tried: Mapping[str, Floats], count: int) -> Selection:
        """These rows of the first chains, one chain after another."""
        repeated, columns = np.tile(rows, count), {}
        for name in self.pilot.design.variables:
            if name in self.values:
                values = tried[name] if name in tried else self.values[name][:count, rows]
                columns[name] = self.plan.modelled[name].as_column(values.ravel())
            else:
                columns[name] = take(self.plan.columns[name], repeated)
        weights = self.pilot.spec.weights
        return Selection(
            columns, len(repeated), weights=None if weights is None else np.asarray(columns[weights])
        )

    def _design_rows(self, rows: Ints, tried: Mapping[str, Floats]) -> tuple[Floats, Any]:
        """(chains, rows, columns), and the offset."""
        batch, shape = self.pilot.at(self._selection(rows, tried, self.count), False), (self.count, len(rows))
        offset = (batch.offset + np.zeros(batch.n)).reshape(shape) / self.pilot.y_unit
        return batch.x.expanded().reshape(*shape, -1), offset

    def _line_with(self, name: str, values: Floats) -> Floats:
        """In the rows that lack this column, if it had these values."""
        rows, design = self.plan.gaps[name], self.pilot.design
        if (j := self.straight.get(name)) is not None:
            slopes = self.model.beta[:, j, None] / design.unit[j]
            return np.asarray(self.line[:, rows] + slopes * (values - self.values[name][:, rows]))
        x, offset = self._design_rows(rows, {name: values})
        return np.asarray((x @ self.model.beta[..., None])[..., 0] + offset)

    def _log_likelihood(self, name: str, values: Floats) -> Floats:
        rows = self.plan.gaps[name]
        found = self.model.log_likelihood(
            self._line_with(name, values), self.y[:, rows], self.informing[rows]
        )
        return np.where(np.isnan(found), -np.inf, found)

    def _set_features(self, places: Ints, rows: Ints, features: Floats) -> None:
        self.features[:, places[:, None], rows] = features
        self.gram[:, places] = self.features[:, places] @ self.features.mT
        self.gram[:, :, places] = self.gram[:, places].mT

    def _auxiliary_pull(self, places: Ints, rows: Ints) -> tuple[Floats, Floats]:
        """The auxiliary columns' log likelihood is d' pull - d' stiffness d / 2, for a change d in
        features."""
        if self.auxiliary is None:
            return np.zeros((self.count, len(places), len(rows))), np.zeros(
                (self.count, len(places), len(places))
            )
        (slopes, precision), own = self.auxiliary, self.features[:, :, rows]
        errors = own[:, self.y_at + 1 :] - slopes.mT @ own[:, : self.y_at + 1]
        weighted = slopes[:, places] @ precision
        return weighted @ errors, weighted @ slopes[:, places].mT

    def _draw_auxiliary(self) -> None:
        first = self.y_at + 1
        known, places = np.arange(first), np.arange(first, self.features.shape[1])
        self.auxiliary = slopes, precision = linear_draw(self.gram, known, places, self.n, self.rng)
        columns = [column for column in self.plan.auxiliary.values() for _ in range(width_of(column))]
        for k, column in enumerate(columns):
            if len(rows := np.flatnonzero(np.isnan(column.values))):
                own, weight = self.features[:, :, rows], precision[:, k, k, None]
                errors = own[:, first:] - slopes.mT @ own[:, :first]
                mean = own[:, first + k] - (precision[:, k, None] @ errors)[:, 0] / weight
                drawn = mean + self.rng.normal(size=mean.shape) / np.sqrt(weight)
                self._set_features(places[[k]], rows, drawn[:, None])

    def _draw_level(self, name: str, column: Discrete, others: Ints) -> Floats:
        rows, places, logit = self.plan.gaps[name], self.places[name], Logit(column.scores)
        x, codes = self.features[:, others[1:]], column.codes(self.values[name])
        self.modes[name], curvature = logit.maximum(self.modes.get(name), x, codes)
        logits = logit.logits(self.modes[name] + normal_draw(curvature, self.rng), x[:, :, rows])
        pull, stiffness = self._auxiliary_pull(places, rows)
        now, current, tried = self.features[:, places[:, None], rows], self.values[name][:, rows], []
        for k, score in enumerate(column.scores):
            values = np.where(codes[:, rows] == k, current, column.drawn(np.full(current.shape, k), self.rng))
            change = score[:, None] - now
            logits[:, k] += self._log_likelihood(name, values) + (
                change * (pull - stiffness @ change / 2)
            ).sum(axis=1)
            tried.append(values)
        return np.asarray(np.take_along_axis(np.array(tried), categorical_draw(logits, self.rng)[None], 0)[0])

    def _is_linear_in(self, name: str, column: Continuous) -> bool:
        """Whether a normal response has a line that is straight on the column's own scale."""
        formula = self.pilot.design.formula
        nodes = [node for node in (*formula.appearance, *formula.offsets) if name in columns_of(node)]
        forms = {1.0: Name(name), 0.0: Call("log", Name(name), ())}
        return not self.pilot.family and nodes == [forms.get(column.power)]

    def _conjugate_draw(self, name: str, column: Continuous, mean: Floats, precision: Floats) -> Floats:
        rows, bounds = self.plan.gaps[name], column.standardised(np.array(column.bounds))
        low, high = (self._line_with(name, np.full(mean.shape, end)) for end in column.bounds)
        slope = (high - low) / (bounds[1] - bounds[0])
        score, information = self.model.pull(
            low + slope * (mean - bounds[0]), self.y[:, rows], self.informing[rows]
        )
        total = precision + information * slope**2
        return truncated_normal(mean + score * slope / total, total**-0.5, bounds, self.rng)

    def _metropolis_draw(self, name: str, column: Continuous, mean: Floats, precision: Floats) -> Floats:
        """A proposal from the prior; a choice on a lattice through the present value, which can cross to a
        parabola's other side; and then ever shorter steps, for a close fit."""
        (low, high), rng = (bounds := column.standardised(np.array(column.bounds))), self.rng
        now, sd = self.features[:, self.places[name][0], self.plan.gaps[name]], precision**-0.5

        def likelihood(u: Floats) -> Floats:
            return np.where(
                (low <= u) & (u <= high), self._log_likelihood(name, column.from_standardised(u)), -np.inf
            )

        def posterior(u: Floats) -> Floats:
            return np.asarray(likelihood(u) - precision * (u - mean) ** 2 / 2)

        now = self._accepted(now.clip(low, high), truncated_normal(mean, sd, bounds, rng), likelihood)
        if name not in self.straight:
            lattice = low + (
                now - low + np.linspace(0, high - low, _LATTICE, endpoint=False)[:, None, None]
            ) % (high - low)
            chosen = categorical_draw(np.stack([*map(posterior, lattice)], axis=1), rng)
            now = np.take_along_axis(lattice, chosen[None], 0)[0]
        for step in _STEPS[: 1 if name in self.straight and self.pilot.family else None]:
            now = self._accepted(now, now + step * sd * rng.normal(size=now.shape), posterior)
        return now

    def _draw_amount(self, name: str, column: Continuous, others: Ints) -> Floats:
        rows, places = self.plan.gaps[name], self.places[name]
        slopes, prior = linear_draw(self.gram, others, places, self.n, self.rng)
        pull, stiffness = self._auxiliary_pull(places, rows)
        now, precision = self.features[:, places[0], rows], (prior + stiffness)[:, 0]
        expected = (slopes.mT @ self.features[:, others[:, None], rows])[:, 0]
        mean = (prior[:, 0] * expected + pull[:, 0] + stiffness[:, 0] * now) / precision
        draw = self._conjugate_draw if self._is_linear_in(name, column) else self._metropolis_draw
        return column.from_standardised(draw(name, column, mean, precision))

    def _accepted(self, now: Floats, proposed: Floats, log_weight: Callable[[Floats], Floats]) -> Floats:
        return np.where(
            log_weight(proposed) - log_weight(now) > -self.rng.exponential(size=now.shape), proposed, now
        )

    def _draw_response(self, name: str) -> None:
        rows, places, column = self.plan.gaps[name], np.array([self.y_at]), self.plan.modelled[name]
        simulate = partial(self.model.simulate, self.line[:, rows], self.weights[rows], column, self.rng)
        pull, stiffness = self._auxiliary_pull(places, rows)
        before = self.features[:, self.y_at, rows]

        def log_weight(values: Floats) -> Floats:
            change = self._response_feature(self.model.working(values)) - before
            return np.asarray(change * (pull[:, 0] - stiffness[:, 0] * change / 2))

        outcomes = self.pilot.design.outcomes
        values = self.y[:, rows] if self.pilot.family else self.values[name][:, rows]
        for _ in range(_RESPONSE_PROPOSALS if self.auxiliary else 1):
            values = self._accepted(values, simulate(), log_weight)
        self.y[:, rows] = self.model.working(values)
        self._set_features(places, rows, self._response_feature(self.y[:, None, rows]))
        if outcomes is not None and isinstance(column, Discrete):
            order = np.argsort(outcomes.code(column.as_column(column.edges)))
            values = column.edges[order][values.astype(np.intp)]
        self.values[name][:, rows] = values

    def _draw_model(self, weights: Floats) -> None:
        x, offset = self._design_rows(np.arange(self.n), {})
        self.model.redraw(x @ self.pilot.solution.root, self.y, offset, weights, self.rng)
        self.line = (x @ self.model.beta[..., None])[..., 0] + offset

    @np.errstate(all="ignore")
    def run(self, sweeps: int) -> dict[str, Floats]:
        """The last values of the gaps."""
        plan, complete = self.plan, self.informing.copy()
        complete[plan.incomplete] *= _TRACE
        # The random values of the start would hide a close fit, so the complete rows begin, if they can.
        has_start = self.n - len(plan.incomplete) > 5 * self.pilot.rank
        for sweep in range(sweeps):
            self._draw_model(complete if has_start and sweep < _STARTING_SWEEPS else self.informing)
            if plan.auxiliary:
                self._draw_auxiliary()
            for name, column in ((name, c) for name, c in plan.predictors.items() if name in plan.gaps):
                rows, others = plan.gaps[name], np.delete(np.arange(self.y_at), self.places[name])
                if isinstance(column, Discrete):
                    values = self._draw_level(name, column, others)
                else:
                    values = self._draw_amount(name, column, others)
                self.line[:, rows] = self._line_with(name, values)
                self.values[name][:, rows] = values
                self._set_features(self.places[name], rows, column.features(values))
            if plan.response in plan.gaps and (plan.auxiliary or sweep == sweeps - 1):
                self._draw_response(plan.response)
        return {name: values[:, plan.gaps[name]] for name, values in self.values.items()}
