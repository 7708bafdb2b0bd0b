"""The ways of fitting, each with all that sets it apart."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from fitline.numerics.distributions import ratio
from fitline.results.blocks import Record

if TYPE_CHECKING:
    from fitline.fitting.fit import Fit

_KEYS = ("r_squared", "adj_r_squared", "f_statistic", "f_p_value", "df_model", "df_residual", "ss_model",
         "ss_residual", "ss_total", "log_likelihood")  # fmt: skip


def _undefined(fit: "Fit") -> Record:
    return dict.fromkeys(_KEYS, math.nan) | {"df_model": fit.df_model, "df_residual": fit.df_residual}


@dataclass(frozen=True)
class LeastSquares:
    has_sums_of_squares: ClassVar = True
    resists_outliers: ClassVar = False
    scale_name: ClassVar = "residual SD"

    def words(self, is_weighted: bool) -> str:
        return "weighted least squares" if is_weighted else "ordinary least squares"

    def statistics(self, fit: "Fit") -> Record:
        rss, total, unit = fit.solution.rss, fit.mss + fit.solution.rss, fit.y_unit
        sums = {"ss_model": fit.mss, "ss_residual": rss, "ss_total": total}
        found = _undefined(fit) | {key: value * unit * unit for key, value in sums.items()}
        if not fit.constant_response:
            test = fit.f_test(fit.wald(fit.solution.effects[fit.design.formula.intercept :]), fit.df_model)
            adjusted = 1 - rss / total * ratio(fit.df_model + fit.df_residual, fit.df_residual)
            found |= {"r_squared": fit.mss / total, "adj_r_squared": adjusted}
            found |= {"f_statistic": test["statistic"], "f_p_value": test["p_value"]}
        if rss:
            log_variance = math.log(rss / fit.n) + 2 * math.log(unit)
            found["log_likelihood"] = (
                fit.tally.log_weights - fit.n * (math.log(2 * math.pi) + 1 + log_variance)
            ) / 2
        return found


@dataclass(frozen=True)
class MMEstimator:
    downweighted: tuple[int, ...]  # the rows that it gave little weight
    has_sums_of_squares: ClassVar = False
    resists_outliers: ClassVar = True
    scale_name: ClassVar = "robust residual SD"

    def words(self, is_weighted: bool) -> str:
        return "robust MM-estimation with Tukey's bisquare"

    def statistics(self, fit: "Fit") -> Record:
        return _undefined(fit)


Method = LeastSquares | MMEstimator
