"""Where remedies are tried: refitted to the sample's rows, checked again, and scored on rows held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.advice.search import Revision
from fitline.data.cells.levels import factorise, take
from fitline.data.source import Source
from fitline.data.variable import Variable
from fitline.diagnostics.checks import reason_to_skip, run_checks
from fitline.diagnostics.finding import Checks
from fitline.diagnostics.response import passed_bounds, response_kind
from fitline.diagnostics.study import Studies
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import fit_model
from fitline.fitting.options import Spec
from fitline.fitting.sampling import Sample, draw_sample
from fitline.inference.prediction import Request, predict_rows
from fitline.numerics.arrays import Floats, Ints
from fitline.preparing.options import RowOptions
from fitline.preparing.prepare import prepared, with_formula, with_weights

FOLDS, _ENOUGH_HELD_OUT, _SEED = 5, 2500, 1974
_MISS = 40  # 2 / 0.05, in the interval score


def with_columns_for(spec: Spec, source: Source) -> Source:
    """The data with the order, the weights and the terms that an advised model has added."""
    if spec.order != source.preparation.settings.get("order"):
        source = prepared(source, RowOptions(order=spec.order))
    return with_formula(with_weights(source, spec.weights)[0], spec.formula, spec.clusters)


def _undefined(fit: Fit) -> int:
    """Its coefficients without a standard error, such as the aliased ones."""
    return 0 if fit.perfect else sum(not row["std_error"] > 0 for row in fit.reported)


@dataclass(frozen=True)
class Trial:
    revision: Revision
    fit: Fit
    checks: Checks
    sample: Sample

    @property
    def spec(self) -> Spec:
        return self.fit.spec

    @property
    def flaws(self) -> list[str]:
        """No refit mends collinearity, so it does not count here."""
        return [finding.check for finding in self.checks.warnings if finding.check != "collinearity"]

    @property
    def burden(self) -> int:
        """Its warnings, and one more if its errors only make up for a flaw in the spread."""
        is_uneven = any(
            f.check == "constant_variance" and f.status == "ok" and f.size for f in self.checks.findings
        )
        return len(self.flaws) + (is_uneven or self.spec.method == "robust")

    @property
    def rests_on_few_rows(self) -> bool:
        """A curve can bend to meet a remote row, which then looks sound; or outnumber the clusters."""
        rows, widest = self.sample, max((term.width for term in self.fit.design.terms), default=0)
        if self.revision.has_splines and self.spec.clusters and widest >= self.fit.covariance.df:
            return True
        return self.revision.is_bendy and bool(
            ((rows.leverage > 0.85) & (rows.leverage < 1 - 1e-9)).any() or (rows.cooks_distance > 1.5).any()
        )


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


class Bench:
    def __init__(
        self, sample: Sample, is_imputed: bool, studies: Studies, first_flaws: Sequence[str]
    ) -> None:
        self.first_flaws = first_flaws
        self.is_imputed, self.studies = is_imputed, dict(studies)
        self.sample, self.source, self.original = sample, sample.as_source(), sample.fit
        self.kind = None if sample.fit.family else response_kind(sample)
        self.own_bounds: dict[str, Any] = {key: getattr(sample.fit.spec, key) for key in ("floor", "ceiling")}
        self._scores: dict[str, HeldOut] = {}
        self._trained: dict[tuple[str, int], Fit] = {}  # by the spec and the first row held out
        self._held: list[Ints] = []

    def add_column(self, name: str, values: Floats) -> None:
        """So that a weight's expression is also its name."""
        sample = self.sample
        selection = replace(sample.selection, columns={**sample.selection.columns, name: values})
        self.sample = replace(sample, selection=selection, unused={**sample.unused, name: Variable(name)})
        self.source = self.sample.as_source()

    def _on_sample(self, revision: Revision, spec: Spec) -> Spec:
        """The formula is written out, since the sample lacks the columns that "." and "-" refer to."""
        return replace(spec, formula=revision.written(self.original), missing="drop")

    def fitted(self, revision: Revision, spec: Spec) -> Fit | None:
        if self.is_imputed and spec.method == "robust":  # which would give up the incomplete rows
            return None
        own = self._on_sample(revision, spec)
        try:
            fit = fit_model(replace(own, intervals="wald") if spec.family else own, self.source)
        except FitlineError:
            return None
        intervals = spec.intervals if spec.se == "classical" else "auto"
        settled = replace(fit.spec, formula=revision.formula(self.original), intervals=intervals)
        return replace(fit, spec=settled, derivation=self.original.derivation)

    def checked(self, revision: Revision, fit: Fit | None) -> Trial | None:
        if fit is None or (reason_to_skip(fit) and not fit.perfect):
            return None
        if _undefined(fit) > _undefined(self.original):
            return None
        rows = draw_sample(fit, self.source, size=fit.n)
        unused = {name: own for name, own in self.sample.unused.items() if name not in fit.design.variables}
        columns = {name: take(self.sample.selection.columns[name], rows.row - 1) for name in unused}
        rows = replace(
            rows,
            selection=replace(rows.selection, columns={**columns, **rows.selection.columns}),
            unused=unused,
        )
        if self.kind and not fit.family:
            given: dict[str, Any] = {
                key: value for key, value in self.own_bounds.items() if value is not None
            }
            fit = replace(fit, spec=replace(fit.spec, **{**passed_bounds(rows, self.kind), **given}))
            rows = replace(rows, fit=fit)
        return Trial(revision, fit, run_checks(fit, rows, with_notes=False, memory=self.studies), rows)

    def tried(self, revision: Revision, spec: Spec) -> Trial | None:
        return self.checked(revision, self.fitted(revision, spec))

    def split_as(self, trial: Trial) -> None:
        """Its groups stay whole, and a series is cut into stretches."""
        sample, formula = self.sample, trial.fit.design.formula
        names = trial.spec.clusters[:1] or (formula.group_columns if formula.random else ())
        units = np.arange(sample.n)
        if names and not formula.absorbs and not set(names) & set(formula.needed_columns):
            groups = factorise([sample.selection.columns[name] for name in names])[1]
            units = groups if groups.max() >= FOLDS - 1 else units
        folds = np.random.default_rng(_SEED).permutation(units.max() + 1)[units] % FOLDS
        folds = units * FOLDS // sample.n if trial.spec.se == "hac" and not trial.spec.panel else folds
        for codes in (sample.design.codes(node, sample.values) for node in sample.design.levels):
            seen_in = np.zeros((codes.max() + 1, FOLDS + 1), bool)
            seen_in[codes, folds] = True
            folds = np.where(
                seen_in.sum(axis=1)[codes] > 1, folds, -1
            )  # else its level could not be predicted
        held = [np.flatnonzero((folds == k) & sample.drawn) for k in range(FOLDS)]
        self._held = [rows for rows in held if len(rows)][: -(-_ENOUGH_HELD_OUT * FOLDS // sample.n)]

    def held_out(self, trial: Trial) -> HeldOut:
        spec = self._on_sample(trial.revision, trial.spec)
        if spec.se != "classical":  # the limits of new rows hardly depend on which sandwich it is
            spec = replace(spec, se="hc1", cluster=None, lags=None)
        spec = replace(spec, intervals="wald") if spec.family else spec
        key = repr(spec)
        if key not in self._scores:
            held, weights = self._held or [np.arange(self.sample.n)], self.sample.prior_weights
            losses = np.hstack([self._losses(spec, trial.fit, rows) for rows in held])
            own = None if weights is None else weights[np.concatenate(held)]
            self._scores[key] = HeldOut(*np.average(losses, 1, own).tolist())
        return self._scores[key]

    def _losses(self, spec: Spec, whole: Fit, held: Ints) -> Floats:
        sample = self.sample.with_only([*whole.design.variables, *self.sample.design.variables])
        rows, unbounded = sample.take(held), replace(spec, floor=None, ceiling=None)
        weights = (
            np.ones(rows.n) if spec.weights is None else np.asarray(rows.selection.columns[spec.weights])
        )
        try:  # a robust fit is slow, and by design hardly moves for any row
            if spec.method != "robust" and (key := (repr(unbounded), int(held[0]))) not in self._trained:
                training = sample.take(np.delete(np.arange(sample.n), held)).as_source()
                self._trained[key] = fit_model(replace(unbounded, parsed=whole.design.formula), training)
            fit = whole if spec.method == "robust" else self._trained[key]
            fit = replace(fit, spec=replace(fit.spec, floor=spec.floor, ceiling=spec.ceiling))
            found = predict_rows(fit, rows.selection, weights, Request(), strict=False)
        except FitlineError:  # too few rows are left, or none of some group
            found = predict_rows(whole, rows.selection, weights, Request(), strict=False)
        y, lower, upper = rows.response, found["lower"], found["upper"]
        miss = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
        # A row that a transformation cannot predict is as bad as its error from the mean, and more.
        error = np.where(
            np.isnan(found["fit"]), np.abs(y - self.sample.response.mean()), np.abs(y - found["fit"])
        )
        return np.array([error, np.where(np.isnan(miss), _MISS * error, upper - lower + _MISS * miss)])
