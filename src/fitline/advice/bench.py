"""Where remedies are tried: refitted to the sample's rows, checked again, and scored on rows held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fitline.advice.folds import Folds, HeldOut
from fitline.advice.forms import Form, predictor_forms
from fitline.advice.search import Revision
from fitline.data.cells.levels import take
from fitline.data.source import Source
from fitline.data.variable import Variable
from fitline.diagnostics.checks import reason_to_skip, run_checks
from fitline.diagnostics.finding import Checks
from fitline.diagnostics.response import passed_bounds, response_kind
from fitline.diagnostics.study import Studies
from fitline.diagnostics.time_order import time_column
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import fit_model
from fitline.fitting.options import Spec
from fitline.fitting.sampling import Sample, draw_sample
from fitline.formula.nodes import Node
from fitline.numerics.arrays import Floats
from fitline.preparing.options import RowOptions
from fitline.preparing.prepare import prepared, with_formula, with_weights

_MANY_ROWS = 1000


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
    def overlaps(self) -> bool:
        return any(finding.check == "collinearity" for finding in self.checks.warnings)

    @property
    def burden(self) -> int:
        """Its warnings, and one more if its errors only make up for a flaw in the spread."""
        is_uneven = any(
            f.check == "constant_variance" and f.status == "ok" and f.size for f in self.checks.findings
        )
        return len(self.flaws) + (is_uneven or self.spec.method == "robust")

    @property
    def rests_on_few_rows(self) -> bool:
        """A curve or an interaction can bend to meet a remote row, which then looks sound; or outnumber the
        clusters."""
        rows, widest = self.sample, max((term.width for term in self.fit.design.terms), default=0)
        if self.revision.has_splines and self.spec.clusters and widest >= self.fit.covariance.df:
            return True
        is_remote = (rows.leverage > max(0.5, 8 * self.fit.rank / self.fit.n)) & (rows.leverage < 1 - 1e-9)
        if self.revision.more_terms and is_remote.any():
            return True
        is_met = ((rows.leverage > 0.85) & (rows.leverage < 1 - 1e-9)) | (rows.cooks_distance > 1.5)
        # Among thousands of rows, only a spline's far end follows one of them.
        spared = self.revision.has_splines and rows.n > _MANY_ROWS
        return self.revision.is_bendy and int(is_met.sum()) > spared


class Bench:
    def __init__(
        self, sample: Sample, is_imputed: bool, studies: Studies, first_flaws: Sequence[str]
    ) -> None:
        self.first_flaws = first_flaws
        self.is_imputed, self.studies = is_imputed, dict(studies)
        self.sample, self.source, self.original = sample, sample.as_source(), sample.fit
        self.kind = None if sample.fit.family else response_kind(sample)
        self.own_bounds: dict[str, Any] = {key: getattr(sample.fit.spec, key) for key in ("floor", "ceiling")}
        self._folds: Folds | None = None

    @cached_property
    def forms(self) -> dict[Node, list[Form]]:
        return predictor_forms(self.sample)

    def unused_clock(self, trial: Trial) -> str | None:
        """A column for order=, among those that the user's formula leaves out."""
        return name if (name := time_column(trial.sample)) in self.sample.unused else None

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
        self._folds = Folds(self.sample, trial.fit)

    def held_out(self, trial: Trial) -> HeldOut:
        assert self._folds is not None
        return self._folds.score(self.sample, self._on_sample(trial.revision, trial.spec), trial.fit)
