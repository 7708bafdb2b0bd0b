"""The Model that lm() returns: thin methods over the layers below."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
import polars as pl

from fitline.advice.advise import advise
from fitline.advice.bench import with_columns_for
from fitline.advice.recommendation import Recommendation
from fitline.data.source import Source
from fitline.diagnostics.boxcox import BOXCOX_ROWS, BoxCox, boxcox
from fitline.diagnostics.checks import reason_to_skip, run_checks, skipped
from fitline.diagnostics.classical import ClassicalTests, classical_tests
from fitline.diagnostics.collinearity import vif
from fitline.diagnostics.finding import Checks
from fitline.diagnostics.labels import RowLabels, row_labels
from fitline.diagnostics.measures import influence_frame
from fitline.diagnostics.study import Studies
from fitline.diagnostics.unused import with_unused
from fitline.engine.opening import open_source
from fitline.errors import DataChangedError, FitlineError, NoSuchAttributeError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import complete_rows_fit, fit_model, imputations_of
from fitline.fitting.least_squares import confirm_unchanged
from fitline.fitting.sampling import Sample, draw_sample
from fitline.inference import marginal
from fitline.inference.anova import anova
from fitline.inference.calibration import Limits, is_straight_line, limits, read_back, recovery
from fitline.inference.classification import Classification, classification
from fitline.inference.combinations import CoefficientCovariance, Estimate, estimate, vcov
from fitline.inference.effects import effects
from fitline.inference.grid import Grid, Names, listed
from fitline.inference.hypothesis import HypothesisTest, linear_hypothesis
from fitline.inference.inverse import Inverse, inverse
from fitline.inference.prediction import Interval, Request, Scale, as_fitted, predictions, raw_columns
from fitline.inference.random_effects import random_effects
from fitline.inference.standardised import standardised
from fitline.numerics.arrays import Floats
from fitline.preparing.table import beside, index_of
from fitline.render.plots.kinds import PlotKind, PlotRequest
from fitline.render.plots.look import Look
from fitline.render.summary import correlation, summary_blocks
from fitline.render.words.writeup import Writeup, findings, writeup
from fitline.resampling.accuracy import Accuracy
from fitline.resampling.bootstrap import Bootstrap, bootstrap
from fitline.resampling.crossvalidation import Folds, cross_validate
from fitline.resampling.score import score
from fitline.results import files
from fitline.results.blocks import Block, Heading, Paragraph, Record
from fitline.results.notes import Note
from fitline.results.result import Listing, Result, plain, to_pandas
from fitline.saved.file import save_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fitline.render.plots.scene import Scene

_AVERAGED_ROWS = 100_000


def _statistic(key: str) -> Any:
    return property(
        lambda model: model.internals.statistics[key], doc="As in to_dict(), but NaN where undefined."
    )


# What users of statsmodels and R reach for, and what it is called here.
_OURS = {
    "params coef_ coefficients": "model.coef",
    "rsquared": "model.r_squared",
    "rsquared_adj": "model.adj_r_squared",
    "summary summary2": "print(model)",
    "fit": "the model itself: lm() has already fitted it",
    "bse pvalues tvalues conf_int confint": "model.to_polars(), which has the errors, tests and intervals",
    "cov_params": "model.vcov()",
    "resid": "model.residuals",
    "fittedvalues": "model.fitted",
    "nobs": "model.n",
    "df_resid": "model.df_residual",
    "fvalue": "model.f_statistic",
    "f_pvalue": "model.f_p_value",
    "llf": "model.log_likelihood",
    "get_prediction": "model.predict()",
    "get_influence": "model.influence()",
    "t_test f_test wald_test": "model.test()",
}


class Model(Result):
    """A fitted model. Printing it shows the fit and the checks of its assumptions."""

    def __init__(self, fit: Fit, source: Source | None, checks: Checks | None = None) -> None:
        self.internals, self._source, self._checks = fit, source, checks

    if not TYPE_CHECKING:  # so that type checkers still flag a wrong name

        def __getattr__(self, name: str) -> NoReturn:
            if ours := next((ours for theirs, ours in _OURS.items() if name in theirs.split()), None):
                raise NoSuchAttributeError(f"A fitline model has no {name}. Use {ours}.")
            raise AttributeError(f"'Model' object has no attribute {name!r}", name=name, obj=self)

    sigma: float = _statistic("sigma")
    r_squared: float = _statistic("r_squared")
    adj_r_squared: float = _statistic("adj_r_squared")
    f_statistic: float = _statistic("f_statistic")
    f_p_value: float = _statistic("f_p_value")
    df_model: int = _statistic("df_model")
    df_residual: int = _statistic("df_residual")
    ss_model: float = _statistic("ss_model")
    ss_residual: float = _statistic("ss_residual")
    ss_total: float = _statistic("ss_total")
    log_likelihood: float = _statistic("log_likelihood")
    aic: float = _statistic("aic")
    bic: float = _statistic("bic")

    @property
    def formula(self) -> str:
        """As it was given."""
        return self.internals.spec.formula

    @property
    def se(self) -> str:
        """The kind of standard errors."""
        return self.internals.covariance.kind

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.internals.n

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for a missing value, a weight of 0, or being alone in an absorbed
        group."""
        return self.internals.tally.rows - self.internals.n

    @property
    def n_excluded(self) -> int:
        """The number of rows that `where` did not keep."""
        return self.internals.excluded

    @property
    def notes(self) -> list[str]:
        """What was dropped, assumed or left undefined."""
        return list(self.internals.notes)

    @property
    def coef(self) -> dict[str, float]:
        """Estimates by term; NaN for an aliased one."""
        return {row["term"]: row["estimate"] for row in self.internals.reported}

    @property
    def fitted(self) -> Floats:
        """For the rows used, on the model's scale; for a GLM, the means."""
        return self._rows["fitted"].to_numpy()

    @property
    def residuals(self) -> Floats:
        """For the rows used, the response less `fitted`, unweighted."""
        return self._rows["residual"].to_numpy()

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return influence_frame(replace(self.internals, tally=self._on_rows.tally), self.source, brief=True)

    @cached_property
    def source(self) -> Source:
        if self._source is None:
            raise FitlineError(
                "A saved model holds no rows of data, and this needs them. Fit it again from the data."
            )
        confirm_unchanged(self.internals, self._source)
        return self._source

    @cached_property
    def _on_rows(self) -> Fit:
        """The fit that is checked: for an imputed model, that of the complete rows."""
        return complete_rows_fit(self.internals, self.source) if self.internals.pooling else self.internals

    @cached_property
    def sample(self) -> Sample:
        """The rows behind the checks and plots: all of them, or a seeded sample of large data."""
        return draw_sample(self._on_rows, self.source)

    @cached_property
    def _checked_rows(self) -> Sample | None:
        return None if reason_to_skip(self._on_rows) else with_unused(self.sample, self.source)

    @cached_property
    def _studies(self) -> Studies:
        return {}

    def to_dict(self) -> Record:
        """The coefficients, the statistics and the notes."""
        fit = self.internals
        values: Record = {
            "formula": self.formula,
            "method": "firth" if fit.is_penalised else fit.spec.method,
            "se": self.se,
            "level": fit.level,
        }
        values |= {"n": self.n, "n_dropped": self.n_dropped, "n_excluded": fit.excluded}
        values |= {"missing": dict(fit.tally.gaps)}
        if fit.pooling:
            own = fit.pooling.on_complete_rows
            complete = [{"term": term, "estimate": b, "std_error": error} for term, (b, error) in own.items()]
            values |= {"imputations": fit.pooling.imputations, "imputed": dict(fit.tally.filled)}
            values |= {"n_complete": fit.pooling.complete_rows, "complete_rows": complete}
        values |= {"coefficients": fit.reported, "r": correlation(fit), **fit.statistics}
        values |= {"reference_levels": fit.design.reference_levels(), "notes": fit.notes}
        found: Record = plain(values)
        return found

    def records(self) -> list[Record]:
        coefficients: list[Record] = plain(self.internals.reported)
        return coefficients

    def blocks(self) -> Sequence[Block]:
        try:
            return [*summary_blocks(self.internals), *self.check().brief()]
        except DataChangedError as error:
            return [*summary_blocks(self.internals), Heading("Checks"), Paragraph(f"Not run. {error}")]

    def predict(
        self,
        new: Any = None,
        *,
        interval: Interval = "prediction",
        scale: Scale = "response",
        level: float | None = None,
    ) -> Any:
        """A frame with `fit`, `lower`, `upper` and `extrapolated` for each row of `new`, or of the data.

        After a curved transformation of the response, `fit` is a median and `mean` a smearing estimate.
        With random effects, `new_group` marks rows whose group is unknown or not given.
        """
        source = self._new_data(new)
        request = Request(interval, scale, self.internals.level if level is None else level)
        frame = pl.concat(predictions(self.internals, source, request))
        return frame if source.store.index is None else to_pandas(frame, index_of(source))

    def predict_to(
        self,
        path: files.PathLike,
        new: Any = None,
        *,
        interval: Interval = "prediction",
        scale: Scale = "response",
        level: float | None = None,
        with_data: bool = False,
    ) -> None:
        """Write predict()'s frame to .csv or .parquet chunk by chunk, so that `new` may exceed memory.

        `with_data` puts the new rows' own columns first.
        """
        request = Request(interval, scale, self.internals.level if level is None else level)
        frames = predictions(self.internals, source := self._new_data(new), request)
        files.write_frames(beside(source, raw_columns(self.internals), frames) if with_data else frames, path)

    def _new_data(self, new: Any) -> Source:
        if isinstance(new, list | tuple) or (isinstance(new, np.ndarray) and new.dtype.names is None):
            names = raw_columns(self.internals)
            matrix = new if isinstance(new, np.ndarray) else np.array(new, object)
            matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 and len(names) == 1 else np.atleast_2d(matrix)
            if matrix.ndim != 2 or matrix.shape[1] != len(names):
                raise FitlineError(
                    f"An array of new rows needs {len(names)} columns ({', '.join(names)}). "
                    "A dict of columns is safer."
                )
            new = dict(zip(names, matrix.T, strict=True))
        return self.source if new is None else as_fitted(self.internals, open_source(new))

    def inverse(
        self, y: Any, *, at: Mapping[str, Any] | None = None, by: str | None = None
    ) -> Inverse | Listing:
        """The x at which the line gives `y`, with its interval. `at` fixes any other predictors.

        `y` is a number, a list of replicate readings, or a table of unknowns with the response's column, in
        which rows with the same `by` are replicates.
        """
        if (
            isinstance(y, str | PathLike | Mapping | Source)
            or getattr(y, "ndim", 0) == 2
            or hasattr(y, "columns")
        ):
            return read_back(self.internals, open_source(y), by, at)
        if by is not None:
            raise FitlineError("by names the column of samples in a table of readings.")
        return inverse(self.internals, y, at)

    def limits(self) -> Limits:
        """Of detection and quantification, for a straight calibration line: 3.3 and 10 residual SDs over the
        slope."""
        fit, weight = self.internals, 1.0
        if fit.spec.weights and is_straight_line(fit):
            x = np.asarray(self.sample.selection.columns[fit.design.formula.predictor_columns[0]])
            weight = float(1 / np.mean(1 / self.sample.weights[x == x.min()]))
        return limits(fit, weight)

    def recovery(self) -> Listing:
        """Each standard of a calibration read back from the line, as a percentage of its known value."""
        if not self.sample.complete:
            raise FitlineError(
                f"recovery() is for up to {self.sample.drawn.sum():,} standards, without imputation."
            )
        return recovery(self.sample)

    def anova(self, type: Literal[1, 2, 3, "I", "II", "III"] = 2) -> Listing:
        """An F test of each term, of type 1, 2 or 3. For a GLM, a likelihood-ratio test."""
        return anova(self.internals, type, self._source and self.source if self.internals.family else None)

    def test(self, hypothesis: str | Sequence[str]) -> HypothesisTest:
        """An F test of equations in the coefficients, such as "a = b, c = 0"."""
        self.internals.require_residuals("A test")
        return linear_hypothesis(self.internals, hypothesis)

    def vcov(self) -> CoefficientCovariance:
        """The covariance matrix of the coefficients, under the model's standard errors."""
        return vcov(self.internals)

    def estimate(self, expression: str) -> Estimate:
        """A function of the coefficients, such as "-x / (2 * `I(x^2)`)", by the delta method."""
        return estimate(self.internals, expression)

    def _grid(self, source: Source | None = None) -> Grid:
        return Grid(self.internals, self.internals.tally, self.internals.derivation, source)

    def means(self, factor: Names, *, by: Names = None, at: Mapping[str, Any] | None = None) -> Listing:
        """Marginal means: other factors weighted equally, covariates at their means unless `at` sets them."""
        return marginal.means(self._grid(), factor, by, at)

    def contrasts(
        self,
        factor: Names,
        *,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        adjust: marginal.Adjustment | None = "auto",
        control: Any = None,
    ) -> Listing:
        """Differences of marginal means within each level of `by`, with Cohen's d.

        Earlier level less later, adjusted by Tukey's method; or each less the `control`, by Dunnett's.
        """
        return marginal.contrasts(self._grid(), factor, by, at, adjust, control)

    def slopes(
        self, predictor: str, *, by: Names = None, at: Mapping[str, Any] | None = None
    ) -> marginal.Slopes:
        """The slope of `predictor` at each level of `by`, or at a numeric one's mean and mean ± SD.

        For a numeric one, `johnson_neyman` lists the values at which the slope's significance changes.
        """
        return marginal.slopes(self._grid(self._source and self.source), predictor, by, at)

    def _with_every_row(self) -> tuple[Fit, Source]:
        """To average over: for an imputed model, several completed tables."""
        if not (fit := self.internals).pooling:
            return fit, self.source
        found = imputations_of(fit, self.source)
        n = fit.n * len(which := found.several(_AVERAGED_ROWS))
        return replace(fit, tally=replace(fit.tally, n=n, rows=n)), found.stacked(*which)

    def imputations(self) -> pl.DataFrame:
        """For missing="impute": the completed tables, one under another, with a column `imputation` from
        1."""
        if not self.internals.pooling:
            raise FitlineError('No value of this model was imputed. Fit it with missing="impute".')
        return imputations_of(self.internals, self.source).frame()

    def cv(self, folds: Folds = 10, *, seed: int = 0) -> Accuracy:
        """How well it predicts rows that it was not fitted to, on the response's own scale.

        `folds` is a number or "loo". Clusters stay whole, and with `order` the past predicts the future.
        """
        found = cross_validate(self._on_rows, self.source, folds, seed)
        said = Note(
            "caution",
            "These are the figures of the complete rows alone: an imputed value has seen its own response.",
        )
        return replace(found, notes=[*found.notes, said]) if self.internals.pooling else found

    def score(self, new: Any) -> Accuracy:
        """How well it predicts new rows, which hold the response too."""
        return score(self.internals, open_source(new))

    def bootstrap(self, resamples: int = 2000, *, estimate: str | None = None, seed: int = 0) -> Bootstrap:
        """Errors and intervals from resampling rows, clusters or blocks, as the model implies.

        `estimate` adds a row for a function of the coefficients, written as for estimate().
        """
        return bootstrap(self.internals, self.source, resamples, estimate, seed)

    def effects(self) -> Listing:
        """Each predictor's effect on the expected response, averaged over the rows used."""
        return effects(*self._with_every_row())

    def classification(self, threshold: float = 0.5) -> Classification:
        """For a yes/no response: the AUC, the Brier score, and what is right if a chance above `threshold`
        is yes."""
        return classification(replace(self.internals, tally=self._on_rows.tally), self.source, threshold)

    def random_effects(self) -> Listing:
        """Each group's predicted departure from the fixed coefficients, in a model with random effects."""
        return random_effects(self.internals)

    def standardized(self) -> Listing:
        """The coefficients with the response and numeric predictors in standard deviations."""
        return standardised(self.internals, self.source)

    def influence(self) -> Any:
        """A frame with each fitted row's residuals, leverage, Cook's distance and DFFITS."""
        self.internals.require_least_squares("influence()")
        frame, index = influence_frame(self._on_rows, self.source), self.source.store.index
        return frame if index is None else to_pandas(frame, index[frame["row"].to_numpy() - 1])

    def vif(self) -> Listing:
        """Variance inflation by term, generalised for factors."""
        return vif(self.internals)

    def tests(self) -> ClassicalTests:
        """Shapiro-Wilk, Breusch-Pagan, RESET and Durbin-Watson."""
        return classical_tests(self._on_rows, self.source)

    def check(self) -> Checks:
        """Whether the model can be trusted: a finding for each assumption."""
        if self._checks is None:
            self._checks = self._checked(partial(row_labels, self.internals, self.source))
        return self._checks

    def _checked(self, labels: RowLabels = lambda rows: {}) -> Checks:
        if (pooling := self.internals.pooling) is None:
            return run_checks(self.internals, self._checked_rows, labels, memory=self._studies)
        if not pooling.on_complete_rows:
            return skipped(
                self.internals, "The complete rows cannot be fitted, and imputed values prove nothing."
            )
        checks = run_checks(self._on_rows, self._checked_rows, labels, memory=self._studies)
        said = f"Checked on the {pooling.complete_rows:,} complete rows: imputed values suit any model."
        return replace(checks, notes=[*checks.notes, Note("rows", said)])

    def boxcox(self) -> BoxCox:
        """The Box-Cox power for the untransformed response, given the predictors."""
        return boxcox(draw_sample(self._on_rows, self.source, BOXCOX_ROWS, extremes=False))

    def advise(self) -> "Advice":
        """Remedies for the warnings, tried and ranked. This model is left as it is."""
        found = advise(
            self._on_rows, self.source, self._checked_rows, self.check(), self.internals.spec, self._studies
        )
        return Advice(**vars(found), original=self)

    def _scene(self) -> "Scene":
        from fitline.render.plots.scene import Scene

        rows = [row for finding in self.check().findings for row in finding.rows]
        return Scene(
            replace(self.sample, fit=self.internals) if self.internals.pooling else self.sample,
            {row: str(row) for row in rows} | row_labels(self.internals, self.source, rows),
        )

    def plot(
        self,
        kind: PlotKind = "fit",
        *,
        x: str | None = None,
        by: str | None = None,
        equation: bool = False,
        **look: Any,
    ) -> "Figure":
        """A Matplotlib figure. `x` is the predictor across, and `by` the moderator of an "interaction".

        `equation` writes the line and R² on the "fit" plot. Any plot takes `width` and `height` in inches,
        `title`, `xlabel` and `ylabel`.
        """
        from fitline.render.plots.style import drawn_as

        request = PlotRequest(kind.replace("_", "-") if isinstance(kind, str) else kind, x, by, equation)
        sources = self.internals, self._scene, lambda: self._grid(self.source), self.boxcox
        return drawn_as(Look(**look), request.figure, *sources)

    def _findings(self, keep: Sequence[str] | None = None) -> list[str]:
        has_rows = self._source is not None and (
            not self.internals.pooling or self.internals.pooling.on_complete_rows
        )
        source, sample = (self.source, self.sample) if has_rows else (None, None)
        return findings(self.internals, source, sample, None if keep is None else listed(keep))

    def writeup(self, keep: Sequence[str] | None = None) -> Writeup:
        """A Methods and a Results paragraph. `keep` lists the predictors to tell of; by default the
        clearest."""
        return writeup(self.internals, self.check(), self._findings(keep))

    def report(self, path: files.PathLike) -> None:
        """Write one self-contained .html or .docx file: the findings, the plots, the checks and the
        advice."""
        from fitline.render.report import Examined, model_report

        def examined(model: Model) -> Examined:
            return Examined(model._scene(), model.check(), model._findings())

        files.check_report_name(path)
        advice = self.advise()
        model_report(
            self.source, examined(self), advice, None if advice.model is self else examined(advice.model)
        ).save(path)

    def save(self, path: files.PathLike) -> None:
        """Write the model as JSON for fitline.load.

        A name ending in .md, .tex, .html, .docx, .csv or .txt gets its tables.
        """
        files.check_target(path)
        if Path(path).suffix.lower() in (".md", ".tex", ".html", ".docx", ".csv", ".txt"):
            return super().save(path)
        try:
            # Again, without the rows' labels, which may name people.
            checks = self.check() if self._source is None else self._checked()
        except DataChangedError as error:
            checks = Checks([], [Note("undefined", f"Not run. {error}")])
        return save_model(self.internals, checks, path)


@dataclass(frozen=True, repr=False, eq=False)
class Advice(Recommendation):
    original: Model = field(repr=False, kw_only=True)

    @cached_property
    def model(self) -> Model:
        """The recommended fit of all the data; the original if nothing needs mending or nothing helps."""
        if self.spec is None:
            return self.original
        source = with_columns_for(self.spec, self.original.source)
        return Model(replace(fit_model(self.spec, source), chosen=self.origin), source)
