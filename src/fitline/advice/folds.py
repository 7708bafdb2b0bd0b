"""How well a candidate predicts rows that it was not fitted to."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.data.cells.levels import factorise
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import estimate, fit_model
from fitline.fitting.options import Spec
from fitline.fitting.residual_pass import with_variance_model
from fitline.fitting.sampling import Sample
from fitline.inference.prediction import Request, predict_rows
from fitline.numerics.arrays import Floats, Ints

_FOLDS, _ENOUGH_HELD_OUT, _SEED = 5, 2500, 1974
_MISS = 40  # 2 / 0.05, in the interval score


@dataclass(frozen=True)
class HeldOut:
    """In the response's units."""

    error: float  # mean absolute
    interval_score: float  # Winkler's: the width of the 95% interval, plus 40 times any miss

    def loss_against(self, other: "HeldOut") -> float:
        """About the share by which it predicts worse."""
        ratios = self.interval_score / (other.interval_score or 1.0), self.error / (other.error or 1.0)
        loss = float(np.log(np.maximum(ratios, 1e-9)) @ [0.7, 0.3])
        return loss if math.isfinite(loss) else math.inf


def _held_rows(sample: Sample, fit: Fit) -> list[Ints]:
    """The groups of `fit` stay whole, and a series is cut into stretches."""
    spec, formula = fit.spec, fit.design.formula
    names = spec.clusters[:1] or (formula.group_columns if formula.random else ())
    units = np.arange(sample.n)
    if names and not formula.absorbs and not set(names) & set(formula.needed_columns):
        groups = factorise([sample.selection.columns[name] for name in names])[1]
        units = groups if groups.max() >= _FOLDS - 1 else units
    folds = np.random.default_rng(_SEED).permutation(units.max() + 1)[units] % _FOLDS
    folds = units * _FOLDS // sample.n if spec.se == "hac" and not spec.panel else folds
    for codes in (sample.design.codes(node, sample.values) for node in sample.design.levels):
        seen_in = np.zeros((codes.max() + 1, _FOLDS + 1), bool)
        seen_in[codes, folds] = True
        folds = np.where(seen_in.sum(axis=1)[codes] > 1, folds, -1)  # else its level could not be predicted
    held = [np.flatnonzero((folds == k) & sample.drawn) for k in range(_FOLDS)]
    enough = [rows for rows in held if len(rows)][: -(-_ENOUGH_HELD_OUT * _FOLDS // sample.n)]
    return enough or [np.arange(sample.n)]


class Folds:
    """One split of a sample, which suits `base`, for all candidates."""

    def __init__(self, sample: Sample, base: Fit) -> None:
        self._held = _held_rows(sample, base)
        self._scores: dict[str, HeldOut] = {}
        self._fits: dict[tuple[str, int], Fit] = {}  # by the spec and the first row held out

    def score(self, sample: Sample, spec: Spec, whole: Fit) -> HeldOut:
        """`whole` is the candidate's fit to all of the rows."""
        if spec.se != "classical":  # the limits of new rows hardly depend on which sandwich it is
            spec = replace(spec, se="hc1", cluster=None, lags=None)
        spec = replace(spec, intervals="wald") if spec.family else spec
        if (key := repr(spec)) not in self._scores:
            sample = sample.with_only([*whole.design.variables, *sample.design.variables])
            losses = np.hstack([self._losses(sample, spec, whole, rows) for rows in self._held])
            weights = (
                None if sample.prior_weights is None else sample.prior_weights[np.concatenate(self._held)]
            )
            self._scores[key] = HeldOut(*np.average(losses, 1, weights).tolist())
        return self._scores[key]

    def _without(self, sample: Sample, held: Ints, spec: Spec, whole: Fit) -> Fit:
        if spec.method == "robust":  # which is slow, and by design hardly moves for any row
            return whole
        training = sample.take(np.delete(np.arange(sample.n), held))
        spec = replace(spec, floor=None, ceiling=None)
        is_plain = not (whole.groups or whole.family)
        if (
            key := (repr(replace(spec, se="classical") if is_plain else spec), int(held[0]))
        ) not in self._fits:
            # A spline's knots would tell it of the rows held out.
            is_known = is_plain and not whole.design.constants
            spec = replace(spec, parsed=whole.design.formula, learnt=whole.design if is_known else None)
            source = training.as_source()
            self._fits[key] = (
                estimate(spec, source, approximate=True)[0] if is_plain else fit_model(spec, source)
            )
        fit = self._fits[key]
        if not (is_plain and whole.variance_model) or fit.perfect or fit.design.width != whole.design.width:
            return fit
        # What a sandwich adds to a new row's limits is its model of the spread.
        return with_variance_model(fit, fit.at(training.selection), whole.variance_model.direction)

    def _losses(self, sample: Sample, spec: Spec, whole: Fit, held: Ints) -> Floats:
        rows = sample.take(held)
        weights = (
            np.ones(rows.n) if spec.weights is None else np.asarray(rows.selection.columns[spec.weights])
        )
        try:
            fit = self._without(sample, held, spec, whole)
            fit = replace(fit, spec=replace(fit.spec, floor=spec.floor, ceiling=spec.ceiling))
            found = predict_rows(fit, rows.selection, weights, Request(), strict=False)
        except FitlineError:  # too few rows are left, or none of some group
            found = predict_rows(whole, rows.selection, weights, Request(), strict=False)
        y, lower, upper = rows.response, found["lower"], found["upper"]
        miss = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
        # A row that a transformation cannot predict is as bad as its error from the mean, and more.
        error = np.abs(y - np.where(np.isnan(found["fit"]), sample.response.mean(), found["fit"]))
        return np.array([error, np.where(np.isnan(miss), _MISS * error, upper - lower + _MISS * miss)])
