"""The functions that `import fitline` offers."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import polars as pl

from fitline.codebook.describe import Codebook
from fitline.codebook.describe import describe as make_codebook
from fitline.correlation.columns import name_list
from fitline.correlation.crosstab import Crosstab
from fitline.correlation.crosstab import crosstab as make_crosstab
from fitline.correlation.inference import CorrelationOptions, CovarianceOptions, ReliabilityOptions
from fitline.correlation.matrix import CorrelationTable, Covariances, columns_to_correlate, correlate, covary
from fitline.correlation.reliability import Reliability
from fitline.correlation.reliability import reliability as scale_reliability
from fitline.data.options import ReadOptions, Scheduler
from fitline.data.readers.frames import columns_of_matrix
from fitline.data.source import Source
from fitline.diagnostics.response import response_kind
from fitline.engine.opening import open_source
from fitline.errors import FitlineError, check_choice
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import fit_model
from fitline.fitting.options import FamilyName, FitOptions, ModelOptions, Spec
from fitline.formula.nodes import Name, spell_name
from fitline.formula.terms import read_formula
from fitline.grouped import Descriptions, Models, Steps, Tables
from fitline.inference import comparison
from fitline.inference.hierarchical import hierarchical
from fitline.model import Model
from fitline.options import called_as
from fitline.paper import TableOptions, table_of
from fitline.preparing.groups import Groups
from fitline.preparing.options import CaseOptions, GroupOptions, RowOptions
from fitline.preparing.prepare import prepared, unlisting, with_formula, with_weights
from fitline.preparing.table import Data
from fitline.render.plots.look import Look
from fitline.render.publication.table import PublicationTable
from fitline.resampling.comparison import check_same_folds, with_accuracy
from fitline.resampling.crossvalidation import Folds
from fitline.results import files
from fitline.results.result import Listing
from fitline.saved.file import load_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SMALL_COUNT = 10  # larger whole numbers are as often dollars or days


def _data(data: Any, options: RowOptions) -> Source:
    return prepared(open_source(data), options)


def _grouping(source: Source, by: Any) -> tuple[Source, list[str]]:
    if not (names := list(dict.fromkeys(name_list(by, "by")))):
        raise FitlineError("by must name at least one column.")
    return unlisting(source, names), names


@dataclass(frozen=True)
class _Read(RowOptions, ReadOptions):
    path: Any


@called_as(_Read)
def read(call: _Read) -> Data:
    """Open a file, a glob or a frame with options, to pass as `data` to any other function."""
    reading = ReadOptions(**changed) if (changed := call.changed(ReadOptions)) else None
    return Data(prepared(open_source(call.path, reading), call))


def _specified(formula: str, source: Source, options: FitOptions) -> tuple[Spec, Source]:
    """The data may bring its order and panel from read()."""
    source, weights = with_weights(prepared(source, options), options.weights)
    settled = options.among(ModelOptions if isinstance(options, ModelOptions) else FitOptions)
    settled.update(
        {name: source.preparation.settings.get(name) for name in ("order", "panel")}, weights=weights
    )
    return Spec(formula, **settled), source


@dataclass(frozen=True)
class _Lm(GroupOptions, FitOptions):
    formula: str
    data: Any
    _: KW_ONLY
    scheduler: Scheduler = None


@called_as(_Lm)
def lm(call: _Lm) -> Model | Models:
    """Fit a linear model, such as lm("log(y) ~ x * group", "data.csv"); with `by`, one for each group."""
    return _fitted(call)


@dataclass(frozen=True)
class _Glm(_Lm, ModelOptions):
    _: KW_ONLY
    method: Annotated[Literal["ml", "firth"], "HOW", "maximum likelihood, or with Firth's penalty"] = "ml"


@called_as(_Glm)
def glm(call: _Glm) -> Model | Models:
    """Fit a yes/no response, counts or amounts, such as glm("died ~ age + stage", "data.csv").

    Without `family`, two values are binomial, and counts are negative binomial unless Poisson suffices.
    """
    return _fitted(replace(call, family=call.family or "auto"))


def _fitted(call: _Lm) -> Model | Models:
    if not isinstance(call.formula, str):
        raise FitlineError(
            f'The formula comes first and is text, such as "y ~ x", not {type(call.formula).__name__}.'
        )
    if call.scheduler is not None and isinstance(call.data, Source):
        source = call.data.on(call.scheduler)
    else:
        source = open_source(
            call.data, None if call.scheduler is None else ReadOptions(scheduler=call.scheduler)
        )
    spec, source = _specified(call.formula, source, call)
    if call.by is not None:
        source, by = _grouping(source, call.by)
        return Models(spec, with_formula(source, spec.formula, spec.clusters), by)
    source = with_formula(source, spec.formula, spec.clusters)
    return Model(fit_model(spec, source), source)


def fitted(formula: str, data: Any, **options: Any) -> Model | Models:
    """glm() if any of its own options is given, and else lm()."""
    is_generalised = options.keys() & {"family", "link", "intervals"} or options.get("method") == "firth"
    return glm(formula, data, **options) if is_generalised else lm(formula, data, **options)


def one_model(formula: str, data: Any, **options: Any) -> Model:
    """fitted() without `by`."""
    model = fitted(formula, data, **options)
    assert isinstance(model, Model)
    return model


def suited_family(response: str, data: Source) -> FamilyName | None:
    """What a response calls for, whatever its predictors: "binomial", "auto" for counts, or None for a
    line."""
    formula = read_formula(f"{response} ~ 1", data.columns, data.resolve)
    node = formula.response
    if formula.trials or (
        isinstance(node, Name) and not node.computed and data.variable(node.name).categorical
    ):
        return "binomial"
    kind = response_kind(sample := one_model(formula.text, data).sample).name
    if kind == "counts" and isinstance(node, Name) and np.median(sample.response) <= _SMALL_COUNT:
        return "auto"
    return "binomial" if kind == "yes/no" else None


def lsfit(X: Any, y: Any, *, weights: Any = None, intercept: bool = True) -> Model:
    """Fit from arrays.

    The columns of X are called x1, x2, ... (x if it has one dimension), or keep a frame's names.
    """
    check_choice("intercept", intercept, (True, False))
    columns = columns_of_matrix(X)
    terms = " + ".join([*(["0"] if not intercept else []), *map(spell_name, columns)]) or "1"
    response, weight = (
        next(name + "_" * k for k in range(len(columns) + 1) if name + "_" * k not in columns)
        for name in ("y", "weights")
    )
    for name, values in ((response, y), (weight, weights)):
        if values is not None or name == response:
            if not hasattr(values, "__len__") or isinstance(values, str):
                raise FitlineError(f"{name} must be a sequence with one value for each row of X.")
            columns[name] = _only_column(values) if getattr(values, "shape", ())[1:] == (1,) else values
    return one_model(f"{response} ~ {terms}", columns, weights=None if weights is None else weight)


def _only_column(table: Any) -> Any:
    """It keeps any index or mask."""
    if hasattr(table, "columns"):
        return table[table.columns[0]]
    return table[:, 0] if np.ma.isMaskedArray(table) else np.asarray(table)[:, 0]


def load(path: files.PathLike) -> Model:
    """A model that model.save() wrote. It predicts and tests, but holds no rows."""
    fit, checks = load_model(path)
    return Model(fit, None, checks)


@dataclass(frozen=True)
class _Describe(GroupOptions, CaseOptions):
    data: Any
    columns: Sequence[str] | None = None


@called_as(_Describe)
def describe(call: _Describe) -> Codebook | Descriptions:
    """A codebook: each variable's scale, summary and levels, and what deserves a second look.

    With `by`, a study's "Table 1".
    """
    source = _data(call.data, call)
    named = None if call.columns is None else name_list(call.columns, "columns")
    if call.by is None:
        return make_codebook(source, named)
    source, by = _grouping(source, call.by)
    named = list(dict.fromkeys(named or source.columns))
    return Descriptions(Groups(source, by), named)


@dataclass(frozen=True, repr=False, eq=False)
class Correlations(CorrelationTable):
    def plot(self, kind: Literal["heatmap", "scatter"] = "heatmap", **look: Any) -> "Figure":
        """A Matplotlib figure: "heatmap" or "scatter". It takes the size and texts that a model's plot
        does."""
        from fitline.render.plots.correlations import heat_map, scatter_matrix
        from fitline.render.plots.style import drawn_as

        check_choice("kind", kind, ("heatmap", "scatter"))
        return drawn_as(Look(**look), heat_map if kind == "heatmap" else scatter_matrix, self)

    def report(self, path: files.PathLike) -> None:
        """Write one self-contained .html or .docx file."""
        from fitline.render.report import correlation_report

        files.check_report_name(path)
        correlation_report(self).save(path)


def _table_and_columns(data: Any, columns: Any) -> tuple[Source, Any]:
    """Two sequences stand for a table of two columns."""
    is_sequence = isinstance(data, list | tuple | range | pl.Series) or (
        getattr(data, "ndim", None) == 1 and not getattr(data.dtype, "names", None)
    )
    if not is_sequence:
        return open_source(data), columns
    if not hasattr(columns, "__len__") or isinstance(columns, str):
        raise FitlineError("With a sequence first, give a second sequence of the same length.")
    names = [getattr(values, "name", None) for values in (data, columns)]
    names = (
        names
        if all(isinstance(name, str) and name for name in names) and names[0] != names[1]
        else ["x", "y"]
    )
    return open_source(dict(zip(names, (data, columns), strict=True))), names


@dataclass(frozen=True)
class _Cor(GroupOptions, CorrelationOptions):
    data: Any
    columns: Any = None


def _correlations(source: Source, columns: Any, options: CorrelationOptions) -> Correlations:
    return Correlations(**vars(correlate(source, columns, options)))


@called_as(_Cor)
def cor(call: _Cor) -> Correlations | Tables[Correlations]:
    """Correlations with n, tests and intervals, of the columns of a table or of two sequences."""
    options = CorrelationOptions(**call.among(CorrelationOptions))
    source, columns = _table_and_columns(call.data, call.columns)
    if call.by is None:
        return _correlations(prepared(source, call), columns, options)
    source, by = _grouping(prepared(source, call), call.by)
    chosen = columns_to_correlate(source, columns, options)  # once, so that every group has the same pairs
    work = partial(_correlations, columns=chosen.names, options=options)
    return Tables(Groups(source, by), chosen.read, work, ["x", "y"])


@dataclass(frozen=True)
class _Cov(CovarianceOptions):
    data: Any
    columns: Any = None


@called_as(_Cov)
def cov(call: _Cov) -> Covariances:
    """The covariance matrix, with divisor n - 1."""
    source, columns = _table_and_columns(call.data, call.columns)
    return covary(prepared(source, call), columns, call.missing)


@dataclass(frozen=True)
class _Crosstab(CaseOptions):
    data: Any
    a: str
    b: str


@called_as(_Crosstab)
def crosstab(call: _Crosstab) -> Crosstab:
    """Counts of `a` (rows) by `b` (columns), with tests and measures of association."""
    return make_crosstab(_data(call.data, call), call.a, call.b)


@dataclass(frozen=True)
class _Reliability(ReliabilityOptions):
    data: Any
    items: Sequence[str] | None = None


@called_as(_Reliability)
def reliability(call: _Reliability) -> Reliability:
    """Cronbach's α of a scale on complete rows, with each item's part, and any that look reverse-keyed."""
    return scale_reliability(_data(call.data, call), call.items, call.level)


def _fits(models: Sequence[Model]) -> list[Fit]:
    for model in models:
        if not isinstance(model, Model):
            example = ", as in *fits.values()" if isinstance(model, Models) else ""
            raise FitlineError(
                f"Pass fitted models, each as its own argument{example}, not {type(model).__name__}."
            )
    return [model.internals for model in models]


def compare(*models: Model, cv: Folds | None = None, seed: int = 0) -> Listing:
    """F tests between nested neighbours, with AIC and BIC on the response's own scale.

    With `cv`, a number of folds or "loo", also how well each predicts rows that it has not seen.
    """
    if cv is None:
        return comparison.compare(_fits(models))
    check_same_folds(fits := _fits(models))
    return with_accuracy(fits, [model.cv(cv, seed=seed) for model in models])


@dataclass(frozen=True)
class _Blocks(ModelOptions):
    response: str
    blocks: Sequence[str | Sequence[str]]
    data: Any


@called_as(_Blocks)
def blocks(call: _Blocks) -> Steps:
    """Hierarchical regression: add each block of terms in turn, always on the same rows. With `family`, a
    GLM."""
    spec, source = _specified("", open_source(call.data), call)
    return Steps(**vars(hierarchical(call.response, call.blocks, source, spec)))


def table(
    *results: Any,
    style: Literal["apa", "economics"] = "apa",
    labels: Mapping[str, str] | None = None,
    names: list[str] | None = None,
    keep: list[str] | None = None,
    title: str | None = None,
    note: str | None = None,
    number: int = 1,
) -> PublicationTable:
    """A table for a paper: of models side by side, or of one result of blocks, cor, describe, anova and the
    like.

    `labels` renames variables or coefficients, and `names` the models. `keep` lists the only terms to show.
    """
    return table_of(
        results,
        labels,
        TableOptions(style=style, names=names, keep=keep, title=title, note=note, number=number),
    )
