"""The ways of fitting, each with all that sets it apart."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from fitline.fitting.random_effects import variance_components
from fitline.numerics.distributions import ratio
from fitline.results.blocks import Record

if TYPE_CHECKING:
    from fitline.fitting.fit import Fit

_KEYS = ("r_squared", "adj_r_squared", "f_statistic", "f_p_value", "df_model", "df_residual", "ss_model",
         "ss_residual", "ss_total", "log_likelihood")  # fmt: skip


def _undefined(fit: "Fit") -> Record:
    return dict.fromkeys(_KEYS, math.nan) | {"df_model": fit.df_model, "df_residual": fit.df_residual}


def _overall_test(fit: "Fit") -> Record:
    test = fit.f_test(fit.wald(fit.solution.effects[fit.design.formula.intercept :]), fit.df_model)
    return {f"f_{key}": value for key, value in test.items()}


def _group_counts(fit: "Fit") -> Record:
    return {
        "groups": {grouping.label: grouping.count for grouping in fit.groups.groupings} if fit.groups else {}
    }


@dataclass(frozen=True)
class LeastSquares:
    has_sums_of_squares: ClassVar = True
    resists_outliers: ClassVar = False
    scale_name: ClassVar = "residual SD"
    absorbed: ClassVar = 0  # effects beside the intercept
    variances: ClassVar = 1  # parameters of the errors

    def words(self, is_weighted: bool) -> str:
        return "weighted least squares" if is_weighted else "ordinary least squares"

    def statistics(self, fit: "Fit") -> Record:
        rss, total, unit = fit.solution.rss, fit.mss + fit.solution.rss, fit.y_unit
        sums = {"ss_model": fit.mss, "ss_residual": rss, "ss_total": total}
        found = _undefined(fit) | {key: value * unit * unit for key, value in sums.items()}
        if not fit.constant_response:
            adjusted = 1 - rss / total * ratio(fit.df_model + fit.df_residual, fit.df_residual)
            found |= {"r_squared": fit.mss / total, "adj_r_squared": adjusted, **_overall_test(fit)}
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
    absorbed: ClassVar = 0
    variances: ClassVar = 1

    def words(self, is_weighted: bool) -> str:
        return "robust MM-estimation with Tukey's bisquare"

    def statistics(self, fit: "Fit") -> Record:
        return _undefined(fit) | {"downweighted": self.downweighted}


@dataclass(frozen=True)
class Absorbing:
    """Least squares within groups. The sums of squares and F are those within; R² counts the groups too."""

    absorbed: int
    total: float  # the response's sum of squares about its mean, in working units
    singletons: int  # rows dropped for being alone in a group
    has_sums_of_squares: ClassVar = True
    resists_outliers: ClassVar = False
    scale_name: ClassVar = "residual SD"
    variances: ClassVar = 1

    def words(self, is_weighted: bool) -> str:
        return LeastSquares().words(is_weighted)

    def statistics(self, fit: "Fit") -> Record:
        found, unexplained = LeastSquares().statistics(fit), ratio(fit.solution.rss, self.total)
        adjusted = 1 - unexplained * ratio(fit.n - 1, fit.df_residual)
        whole = {
            "r_squared": 1 - unexplained,
            "adj_r_squared": adjusted,
            "within_r_squared": found["r_squared"],
        }
        return found | whole | _group_counts(fit)


@dataclass(frozen=True)
class Mixed:
    is_restricted: bool
    parameters: int  # of the random effects' covariance
    log_likelihood: float
    full_log_likelihood: float  # of the same model by ML, for comparisons
    is_singular: bool  # some combination of the random effects does not vary
    shares: tuple[float, ...]  # of the variance: the fixed terms', and the random effects'
    has_sums_of_squares: ClassVar = False
    resists_outliers: ClassVar = False
    scale_name: ClassVar = "residual SD"
    absorbed: ClassVar = 0

    @property
    def variances(self) -> int:
        return self.parameters + 1

    def words(self, is_weighted: bool) -> str:
        return f"{'restricted ' if self.is_restricted else ''}maximum likelihood"

    def statistics(self, fit: "Fit") -> Record:
        found = _undefined(fit) | _overall_test(fit) | {"log_likelihood": self.log_likelihood}
        # Nakagawa and Schielzeth's (2013). With weights no one residual variance stands for all rows.
        is_defined = fit.spec.weights is None and fit.design.formula.intercept
        fixed, random = self.shares if is_defined else (math.nan, math.nan)
        found |= {"marginal_r_squared": fixed, "conditional_r_squared": fixed + random}
        return found | _group_counts(fit) | variance_components(fit)


@dataclass(frozen=True)
class Generalised:
    deviance: float
    null_deviance: float
    gain: float  # from the predictors, in the deviance with any penalty
    log_likelihood: float
    total: float  # of the rows' weights, with any trials
    events: float  # the weighted sum of the response
    is_binary: bool
    separation: str | None  # its cause, as a clause
    separating: tuple[str, ...]  # terms
    was_chosen: bool  # the family, from the response
    has_sums_of_squares: ClassVar = False
    resists_outliers: ClassVar = False
    absorbed: ClassVar = 0
    variances: ClassVar = 0
    scale_name: ClassVar = "dispersion"

    def words(self, is_weighted: bool) -> str:
        return "maximum likelihood"

    def statistics(self, fit: "Fit") -> Record:
        family, gain, dispersion = fit.family, self.null_deviance - self.deviance, fit.covariance.variance
        assert family is not None
        if fit.covariance.is_sandwich:
            test = _overall_test(fit)
        else:
            test = {
                f"f_{key}": value
                for key, value in fit.f_test(ratio(max(self.gain, 0.0), dispersion), fit.df_model).items()
            }
        found = _undefined(fit) | {"family": family.name, "link": family.link, "sigma": math.nan}
        found |= {"deviance": self.deviance, "null_deviance": self.null_deviance, "dispersion": dispersion}
        found |= {
            "log_likelihood": self.log_likelihood,
            "deviance_explained": ratio(gain, self.null_deviance),
        }
        found |= {"theta": family.theta} if family.name == "negative_binomial" else {}
        found |= {"event": fit.design.outcome_labels[1]} if self.is_binary else {}
        found |= {"intervals": "wald" if fit.covariance.limits is None else "profile"}
        return found | {key.replace("f_", "overall_", 1): value for key, value in test.items()}


Method = LeastSquares | MMEstimator | Absorbing | Mixed | Generalised
