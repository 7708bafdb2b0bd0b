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
from fitline.fitting.lone_columns import lone_directions, orthogonal_to
from fitline.numerics.absorb import Absorber
from fitline.numerics.arrays import Ints
from fitline.numerics.cosines import FEWEST_PERIODS, Cosines, cosine_count
from fitline.numerics.group_moments import GroupMoments
from fitline.numerics.group_sums import GroupSums
from fitline.numerics.rows import Rows
from fitline.numerics.serial import LongRun
from fitline.results.notes import Hinted

_MOST_SPANS = 2000  # of neighbouring periods, whose scores are summed; the cosines are far longer
MOST_COSINE_COLUMNS, _MOST_PRODUCTS = 200, 12_000_000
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
        return Covariance(fit.covariance.variance, fit.covariance.df, total, "hac", words, DEPENDENCE), []


_Sums = tuple[GroupSums, GroupSums, GroupMoments | None]  # by span: the scores, the rows, and Q'Q


@dataclass(frozen=True)
class ByPeriod:
    """From the scores summed by period, which allows for any correlation between the rows of one time."""

    lags: int | None  # None for cosines
    times: Grouping | None  # where they repeat; else each row is a period
    ranks: Ints  # of those times
    periods: int
    leverage_power = 0

    @classmethod
    def of_rows(cls, fit: Fit) -> "ByPeriod":
        return cls(None, None, np.empty(0, np.intp), fit.tally.rows)

    @classmethod
    def of_times(cls, fit: Fit, source: Source) -> "ByPeriod":
        order = str(fit.spec.order)
        index = value_indexes(fit.design, source, [order])[order]
        ranks = np.argsort(np.argsort(ordering_values(index.values, fit.design.variables[order])))
        return cls(fit.spec.lags, Grouping((order,), (index,)), ranks, len(ranks))

    @property
    def needs_order(self) -> bool:
        return self.times is None

    def meat(self, batch: FittedBatch) -> _Sums:
        fit, step, products = batch.fit, 1, None
        if self.lags is None:
            if fit.rank > MOST_COSINE_COLUMNS:
                raise FitlineError(
                    f'se="hac" is limited to {MOST_COSINE_COLUMNS} coefficients, but there are {fit.rank:,}. '
                    "Absorb the largest factor, as in y ~ x | g, or pass lags= for Newey-West errors."
                )
            step = -(-self.periods // min(_MOST_SPANS, _MOST_PRODUCTS // fit.rank**2))
        codes = (batch.place if self.times is None else self.ranks[batch.codes_of(self.times)]) // step
        count = -(-self.periods // step)
        if self.lags is None:
            columns = list(np.ascontiguousarray(batch.x.dot(fit.solution.root).T))
            products = GroupMoments.of(columns, batch.weights, codes, count, centred=False)
        scores = GroupSums.of(batch.x, codes, count, batch.weighted(batch.residuals))
        return scores, GroupSums.of(Rows.of_columns(np.ones((1, batch.n))), codes, count), products

    def covariance(
        self, meat: _Sums, fit: Fit, source: Source, absorber: Absorber | None
    ) -> tuple[Covariance, list[str]]:
        sums, rows, products = meat[0], meat[1].matrix()[:, 0], meat[2]
        used, periods = np.flatnonzero(rows), self.periods if self.times else fit.n
        if periods < (FEWEST_PERIODS if self.lags is None else max(self.lags + 1, 2)):
            instead = " Cluster by the units instead." if self.times else ""
            raise FitlineError(
                f"{counted(periods, 'period')} are too few for these standard errors.{instead}"
            )
        scores, notes = sums.dot(fit.solution.root, used), list[str]()
        over = (
            f"over {periods:,} periods of {fit.spec.order}"
            if self.times
            else f"rows {_ordering(fit.spec.order)}"
        )
        if self.times and fit.spec.panel is None:
            notes.append(
                Hinted(
                    f"Rows with the same {fit.spec.order} make one period.",
                    "Name their units with panel=, for the checks.",
                )
            )
        covariance = Covariance(fit.covariance.variance, periods - 1, None, "hac", "", DEPENDENCE)
        lone = lone_directions(fit, source, self.times) if self.times else np.empty((0, fit.rank))
        if products is None:
            assert self.lags is not None
            if periods < _FEW_PERIODS:
                notes.append(
                    Hinted(
                        f"With only {periods} periods these errors are too small.",
                        'Pass se="hac" in place of lags.',
                    )
                )
            return replace(
                covariance,
                meat=LongRun.of(scores, self.lags).total * fit.n / fit.df_residual,
                description=f"Driscoll-Kraay with {counted(self.lags, 'lag')}, {over}",
                seen=orthogonal_to(lone) if len(lone) else None,
            ), notes
        count = cosine_count(scores, periods)
        cosines = Cosines.of(count, np.ones(len(used)) if self.times else rows[used])
        total, own_df, blind = cosines.sandwich(
            scores, np.moveaxis(products.products, -1, 0)[used], fit.uncentred[:, :-1]
        )
        return replace(
            covariance,
            df=count,
            meat=total * (fit.n - fit.rank) / fit.df_residual,  # for absorbed effects
            description=f"HAC with {count} equal-weighted cosines, {over}",
            seen=orthogonal_to(np.vstack([lone, blind])) if len(lone) + len(blind) else None,
            coefficient_df=own_df,
        ), notes
