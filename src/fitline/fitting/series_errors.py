"""Standard errors for rows in time: equal-weighted cosines, Newey-West, and their forms for a panel."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from fitline.data.cells.grouping import Grouping
from fitline.data.cells.levels import ordering_values
from fitline.data.source import Source
from fitline.errors import FitlineError, counted
from fitline.fitting.batch import FittedBatch
from fitline.fitting.estimates import DEPENDENCE, Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.groupings import value_indexes
from fitline.numerics.absorb import Absorber
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.cosines import FEWEST_PERIODS, Cosines, cosine_count
from fitline.numerics.group_moments import GroupMoments
from fitline.numerics.group_sums import GroupSums
from fitline.numerics.rows import Rows
from fitline.numerics.serial import LongRun

_MOST_SPANS = 2000  # of neighbouring periods, whose scores are summed; the cosines are far longer
_MOST_CORRECTED_COLUMNS, _MOST_PRODUCTS = 60, 2e9
_FEW_PERIODS = 30


def _ordering(order: str | None) -> str:
    return f"ordered by {order}" if order else "in file order"


def newey_west_description(lags: int, order: str | None) -> str:
    return f"Newey-West (HAC) with {counted(lags, 'lag')}, rows {_ordering(order)}"


@dataclass(frozen=True)
class NeweyWest:
    lags: int
    leverage_power, needs_order = 0, True

    def meat(self, batch: FittedBatch) -> LongRun:
        x, scores, root = batch.x, batch.weights * batch.residuals, batch.fit.solution.root
        return reduce(
            LongRun.merge, (LongRun.of(x.take(b).dot(root) * scores[b, None], self.lags) for b in x.blocks())
        )

    def covariance(
        self, meat: LongRun, fit: Fit, source: Source, absorber: Absorber | None
    ) -> tuple[Covariance, list[str]]:
        total, words = meat.total * fit.n / fit.df_residual, newey_west_description(self.lags, fit.spec.order)
        return Covariance(fit.covariance.variance, fit.df_residual, total, "hac", words, DEPENDENCE), []


_Sums = tuple[GroupSums, GroupSums, GroupMoments | None]  # by span: the scores, the rows, and Q'Q


@dataclass(frozen=True)
class ByPeriod:
    """From the scores summed by period, which allows for any correlation between a panel's units at one
    time."""

    lags: int | None  # None for cosines
    times: Grouping | None  # of a panel; in one series each row is a period
    ranks: Ints  # of those times
    periods: int
    leverage_power = 0

    @classmethod
    def learn(cls, fit: Fit, source: Source) -> "ByPeriod":
        order = fit.spec.order
        if fit.spec.panel is None or order is None:
            return cls(None, None, np.empty(0, np.intp), fit.tally.rows)
        index = value_indexes(fit.design, source, [order])[order]
        ranks = np.argsort(np.argsort(ordering_values(index.values, fit.design.variables[order])))
        return cls(fit.spec.lags, Grouping((order,), (index,)), ranks, len(ranks))

    @property
    def needs_order(self) -> bool:
        return self.times is None

    def meat(self, batch: FittedBatch) -> _Sums:
        fit, step = batch.fit, 1 if self.lags is not None else -(-self.periods // _MOST_SPANS)
        codes = (batch.place if self.times is None else self.ranks[batch.codes_of(self.times)]) // step
        count, products = -(-self.periods // step), None
        if (
            self.lags is None
            and fit.rank <= _MOST_CORRECTED_COLUMNS
            and fit.n * fit.rank**2 <= _MOST_PRODUCTS
        ):
            columns = list(np.ascontiguousarray(batch.x.dot(fit.solution.root).T))
            products = GroupMoments.of(columns, batch.selection.weights, codes, count, centred=False)
        scores = GroupSums.of(batch.x, codes, count, batch.weights * batch.residuals)
        return scores, GroupSums.of(Rows.of_columns(np.ones((1, batch.n))), codes, count), products

    def covariance(
        self, meat: _Sums, fit: Fit, source: Source, absorber: Absorber | None
    ) -> tuple[Covariance, list[str]]:
        rows = meat[1].matrix()[:, 0]
        used, periods = np.flatnonzero(rows), self.periods if self.times else fit.n
        scores, order = meat[0].dot(fit.solution.root, used), fit.spec.order
        if periods < (FEWEST_PERIODS if self.lags is None else max(self.lags + 1, 2)):
            instead = f" Pass cluster={fit.spec.panel!r} instead." if self.times else ""
            raise FitlineError(
                f"{counted(periods, 'period')} are too few for these standard errors.{instead}"
            )
        covariance = Covariance(fit.covariance.variance, periods - 1, None, "hac", "", DEPENDENCE)
        if self.lags is not None:
            total: Floats = LongRun.of(scores, self.lags).total * fit.n / fit.df_residual
            words = f"Driscoll-Kraay with {counted(self.lags, 'lag')}, over {periods:,} periods of {order}"
            few = f"With only {periods} periods these errors tend to be too small. Leave out lags."
            return replace(covariance, meat=total, description=words), [few] if periods < _FEW_PERIODS else []
        count = cosine_count(scores, periods)
        over = (
            f"summed over {fit.spec.panel} in {periods:,} periods of {order}"
            if self.times
            else f"rows {_ordering(order)}"
        )
        cosines = Cosines.of(count, np.ones(len(used)) if self.times else rows[used])
        own_df: Floats = np.full(fit.design.width, float(count))
        total, seen = cosines.meat(scores), None
        if meat[2] is None:
            total *= fit.n / fit.df_residual
        else:
            products = np.moveaxis(meat[2].products, -1, 0)[used]
            total, own_df, seen = cosines.unbiased(total, products, fit.uncentred[:, :-1])
            total *= (fit.n - fit.rank) / fit.df_residual  # for absorbed effects
        words = f"HAC with {count} equal-weighted cosines, {over}"
        return replace(
            covariance, df=count, meat=total, description=words, seen=seen, coefficient_df=own_df
        ), []
