"""The functions that `import fitline` offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fitline.codebook.describe import Codebook
from fitline.codebook.describe import describe as make_codebook
from fitline.correlation.columns import name_list
from fitline.correlation.crosstab import Crosstab
from fitline.correlation.crosstab import crosstab as make_crosstab
from fitline.correlation.inference import Question
from fitline.correlation.matrix import CorrelationTable, Covariances, correlate, covary
from fitline.data.options import ReadOptions, Value
from fitline.data.source import Source
from fitline.engine.opening import open_source
from fitline.errors import FitlineError, check_choice
from fitline.formula.nodes import spell_name
from fitline.model import Model
from fitline.regression import comparison
from fitline.regression.fit import Fit
from fitline.regression.fitting import fit_model
from fitline.regression.spec import Spec
from fitline.render.publication import PublicationTable, publication_table
from fitline.results import files
from fitline.results.result import Listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def read(
    path: Any,
    *,
    sheet: str | int | None = None,
    header_row: int | None = None,
    footer_rows: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    missing_values: Value | Sequence[Value] | Mapping[str, Value | Sequence[Value]] | None = None,
    scales: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Value]] | None = None,
    scheduler: str | None = None,
) -> Source:
    """Open a file, a glob or a frame with options, to pass as `data`. See docs/reading.md."""
    codes = () if missing_values is None else missing_values
    options = ReadOptions(
        sheet,
        header_row,
        footer_rows,
        separator,
        decimal,
        encoding,
        date_order,
        codes,
        scales or {},
        levels or {},
        scheduler,
    )
    return open_source(path, options)


def lm(
    formula: str,
    data: Any,
    *,
    weights: str | None = None,
    se: str | None = None,
    cluster: str | None = None,
    lags: int | None = None,
    order: str | None = None,
    missing: str = "drop",
    method: str = "ols",
    level: float = 0.95,
    scheduler: str | None = None,
) -> Model:
    """Fit a linear model, such as lm("log(y) ~ x * group", "data.csv").

    weights, cluster and order name columns; weights are precisions. se is classical, hc0 to hc3,
    cluster or hac. missing is drop, mean, median or error. method is ols or robust. scheduler is the
    address of a Dask scheduler whose workers can read the files.
    """
    spec = Spec(formula, weights, se, cluster, lags, order, missing, method, level).checked()
    if not isinstance(formula, str):
        raise FitlineError(
            f'The formula comes first and is text, such as "y ~ x", not {type(formula).__name__}.'
        )
    if scheduler is not None and isinstance(data, Source):
        source = data.on(scheduler)
    else:
        source = open_source(data, None if scheduler is None else ReadOptions(scheduler=scheduler))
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
    terms = " + ".join([*["0"] * (not intercept), *map(spell_name, columns)]) or "1"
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
    return Model.load(path)


def describe(data: Any, columns: Sequence[str] | None = None) -> Codebook:
    """A codebook: each variable's scale, summary and levels, and what deserves a second look."""
    return make_codebook(open_source(data), None if columns is None else name_list(columns, "columns"))


@dataclass(frozen=True, repr=False, eq=False)
class Correlations(CorrelationTable):
    def plot(self, kind: str = "heatmap") -> "Figure":
        """A Matplotlib figure: "heatmap" or "scatter"."""
        from fitline.render.correlation_plots import heat_map, scatter_matrix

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


def cor(
    data: Any,
    columns: Any = None,
    *,
    method: str = "auto",
    given: str | Sequence[str] | None = None,
    missing: str = "pairwise",
    adjust: str | None = None,
    alternative: str = "two-sided",
    level: float = 0.95,
) -> Correlations:
    """Correlations with n, tests and intervals, of the columns of a table or of two sequences.

    method is auto, pearson, spearman or kendall. given names variables to control for. missing is
    pairwise or listwise. adjust is holm, bh or bonferroni. alternative is two-sided, greater or less.
    """
    source, named = _table_and_columns(data, columns)
    return Correlations(
        **vars(correlate(source, named, method, given, missing, adjust, Question(alternative, level)))
    )


def cov(data: Any, columns: Any = None, *, missing: str = "pairwise") -> Covariances:
    """The covariance matrix, with divisor n - 1."""
    return covary(*_table_and_columns(data, columns), missing)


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


def blocks(
    response: str,
    blocks: Sequence[str | Sequence[str]],
    data: Any,
    *,
    weights: str | None = None,
    se: str | None = None,
    cluster: str | None = None,
    lags: int | None = None,
    order: str | None = None,
    missing: str = "drop",
) -> comparison.Blocks:
    """Hierarchical regression: add each block of terms in turn, always on the same rows."""
    return comparison.hierarchical(
        response, blocks, open_source(data), Spec("", weights, se, cluster, lags, order, missing)
    )


def table(
    *models: Model,
    style: str = "apa",
    labels: Mapping[str, str] | None = None,
    names: Sequence[str] | None = None,
) -> PublicationTable:
    """Models side by side, in "apa" or "economics" style.

    `labels` renames variables, and `names` the models.
    """
    return publication_table(_fits(models), style, labels or {}, names)
