"""The functions that `import fitline` offers."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from fitline.codebook.describe import Codebook
from fitline.codebook.describe import describe as make_codebook
from fitline.correlation.columns import name_list
from fitline.correlation.crosstab import Crosstab
from fitline.correlation.crosstab import crosstab as make_crosstab
from fitline.correlation.inference import CorrelationOptions, CovarianceOptions
from fitline.correlation.matrix import CorrelationTable, Covariances, correlate, covary
from fitline.data.options import ReadOptions, Scheduler
from fitline.data.source import Source
from fitline.engine.opening import open_source
from fitline.errors import FitlineError, check_choice
from fitline.fitting.fit import Fit
from fitline.fitting.least_squares import fit_model
from fitline.fitting.options import FitOptions, Spec
from fitline.formula.nodes import spell_name
from fitline.inference import comparison
from fitline.model import Model
from fitline.options import called_as
from fitline.render.publication import PublicationTable, publication_table
from fitline.results import files
from fitline.results.result import Listing
from fitline.saved import load_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class _Read(ReadOptions):
    path: Any


@called_as(_Read)
def read(call: _Read) -> Source:
    """Open a file, a glob or a frame with options, to pass as `data` to any other function."""
    return open_source(call.path, ReadOptions(**call.among(ReadOptions)))


@dataclass(frozen=True)
class _Lm(FitOptions):
    formula: str
    data: Any
    _: KW_ONLY
    scheduler: Scheduler = None


@called_as(_Lm)
def lm(call: _Lm) -> Model:
    """Fit a linear model, such as lm("log(y) ~ x * group", "data.csv")."""
    spec = Spec(call.formula, **call.among(FitOptions))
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
    return Model(fit_model(spec, source), source)


def lsfit(X: Any, y: Any, *, weights: Any = None, intercept: bool = True) -> Model:
    """Fit from arrays.

    The columns of X are called x1, x2, ... (x if it has one dimension), or keep a frame's names.
    """
    check_choice("intercept", intercept, (True, False))
    if hasattr(X, "columns"):
        columns = {str(name): X[name] for name in X.columns}
    elif hasattr(X, "iloc"):
        columns = {"x": X}  # with its index, which must be that of y
    else:
        try:
            matrix = X if isinstance(X, np.ndarray) else np.ma.asarray(X)
        except ValueError:
            raise FitlineError("The rows of X differ in length.") from None
        if matrix.ndim not in (1, 2):
            raise FitlineError(f"X must have one or two dimensions, not {matrix.ndim}.")
        matrix = np.asarray(matrix) if isinstance(matrix, np.matrix) else matrix
        columns = (
            {"x": matrix} if matrix.ndim == 1 else {f"x{j}": column for j, column in enumerate(matrix.T, 1)}
        )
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
    return lm(f"{response} ~ {terms}", columns, weights=None if weights is None else weight)


def _only_column(table: Any) -> Any:
    """It keeps any index or mask."""
    if hasattr(table, "columns"):
        return table[table.columns[0]]
    return table[:, 0] if np.ma.isMaskedArray(table) else np.asarray(table)[:, 0]


def load(path: files.PathLike) -> Model:
    """A model that model.save() wrote. It predicts and tests, but holds no rows."""
    fit, checks = load_model(path)
    return Model(fit, None, checks)


def describe(data: Any, columns: Sequence[str] | None = None) -> Codebook:
    """A codebook: each variable's scale, summary and levels, and what deserves a second look."""
    return make_codebook(open_source(data), None if columns is None else name_list(columns, "columns"))


@dataclass(frozen=True, repr=False, eq=False)
class Correlations(CorrelationTable):
    def plot(self, kind: Literal["heatmap", "scatter"] = "heatmap") -> "Figure":
        """A Matplotlib figure: "heatmap" or "scatter"."""
        from fitline.render.plots.correlations import heat_map, scatter_matrix

        check_choice("kind", kind, ("heatmap", "scatter"))
        return heat_map(self) if kind == "heatmap" else scatter_matrix(self)

    def report(self, path: files.PathLike) -> None:
        """Write one self-contained HTML file."""
        from fitline.render.report import correlation_report

        files.check_report_name(path)
        files.write(path, correlation_report(self))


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
class _Cor(CorrelationOptions):
    data: Any
    columns: Any = None


@called_as(_Cor)
def cor(call: _Cor) -> Correlations:
    """Correlations with n, tests and intervals, of the columns of a table or of two sequences."""
    options = CorrelationOptions(**call.among(CorrelationOptions))
    return Correlations(**vars(correlate(*_table_and_columns(call.data, call.columns), options)))


@dataclass(frozen=True)
class _Cov(CovarianceOptions):
    data: Any
    columns: Any = None


@called_as(_Cov)
def cov(call: _Cov) -> Covariances:
    """The covariance matrix, with divisor n - 1."""
    return covary(*_table_and_columns(call.data, call.columns), call.missing)


def crosstab(data: Any, a: str, b: str) -> Crosstab:
    """Counts of `a` (rows) by `b` (columns), with tests and measures of association."""
    return make_crosstab(open_source(data), a, b)


def _fits(models: Sequence[Model]) -> list[Fit]:
    for model in models:
        if not isinstance(model, Model):
            raise FitlineError(f"Pass fitted models, each as its own argument, not {type(model).__name__}.")
    return [model.fit for model in models]


def compare(*models: Model) -> Listing:
    """F tests between nested neighbours, with AIC and BIC on the response's own scale."""
    return comparison.compare(_fits(models))


@dataclass(frozen=True)
class _Blocks(FitOptions):
    response: str
    blocks: Sequence[str | Sequence[str]]
    data: Any


@called_as(_Blocks)
def blocks(call: _Blocks) -> comparison.Blocks:
    """Hierarchical regression: add each block of terms in turn, always on the same rows."""
    return comparison.hierarchical(
        call.response, call.blocks, open_source(call.data), Spec("", **call.among(FitOptions))
    )


def table(
    *models: Model,
    style: Literal["apa", "economics"] = "apa",
    labels: Mapping[str, str] | None = None,
    names: Sequence[str] | None = None,
) -> PublicationTable:
    """Models side by side, in "apa" or "economics" style.

    `labels` renames variables, and `names` the models.
    """
    return publication_table(_fits(models), style, labels or {}, names)
