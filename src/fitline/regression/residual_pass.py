"""The pass after the solve: sandwich covariances, the greatest leverage, the residuals' shape."""

import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from fitline.data.cells.levels import level_key
from fitline.data.options import option
from fitline.data.source import Chunk, Source
from fitline.data.store import Column
from fitline.data.variable import Variable
from fitline.engine.fold import fold
from fitline.errors import FitlineError, counted, quoted
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.serial import LongRun, default_lags
from fitline.regression.fit import Fit
from fitline.regression.sampling import draw_sample, ordering_values
from fitline.regression.spec import HC_KINDS

SHAPE_POINTS = 16
_FEW_CLUSTERS = 30


@dataclass(frozen=True)
class _Clusters:
    keys: np.ndarray
    scores: Any  # a sparse (clusters, p) matrix, since a cluster meets few of a large factor's levels
    name: str
    spellings: dict[str, str]

    def merge(self, other: "_Clusters") -> "_Clusters":
        from scipy import sparse

        keys, index = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        joined = sparse.csr_array((np.ones(len(index)), (index, np.arange(len(index)))))
        spellings = dict(self.spellings)
        for key, text in other.spellings.items():
            _add_spelling(spellings, key, text, self.name)
        return _Clusters(
            keys, joined @ sparse.vstack([self.scores, other.scores], format="csr"), self.name, spellings
        )

    def products(self, root: Floats) -> Floats:
        step = max(1, (1 << 22) // len(root))
        blocks = (self.scores[start : start + step] @ root for start in range(0, len(self.keys), step))
        return np.asarray(sum(np.dot(block.T, block) for block in blocks))


@dataclass(frozen=True)
class _Survey:
    most_leverage: float
    lone_rows: int  # of leverage 1
    shape: Quadrature | None
    meat: Any  # an array, _Clusters or LongRun, by the kind of standard error
    ends: tuple[float, float]  # the first and last value of order=
    in_order: bool

    def merge(self, other: "_Survey") -> "_Survey":
        meat = self.meat
        if meat is not None:
            meat = meat + other.meat if isinstance(meat, np.ndarray) else meat.merge(other.meat)
        return _Survey(
            max(self.most_leverage, other.most_leverage),
            self.lone_rows + other.lone_rows,
            self.shape and other.shape and self.shape.merge(other.shape),
            meat,
            (self.ends[0], other.ends[1]),
            self.in_order and other.in_order and self.ends[1] <= other.ends[0],
        )


def cluster_keys(column: Column, name: str) -> np.ndarray:
    if isinstance(column, np.ndarray):
        if np.abs(column).max() >= 2**53:
            raise FitlineError(
                f"The codes in {quoted(name)} are too long to tell apart as numbers. "
                "Store them as text, and declare them nominal."
            )
        return column
    return column.hash().to_numpy()


def _spellings(column: Column, variable: Variable) -> dict[str, str]:
    """Each identifier by its key as a level. Unless it is declared nominal, no two may share one."""
    found: dict[str, str] = {}
    for text in (
        column.unique(maintain_order=True) if isinstance(column, pl.Series) and not variable.declared else ()
    ):
        _add_spelling(found, level_key(text), text, variable.name)
    return found


def _add_spelling(found: dict[str, str], key: str, text: str, name: str) -> None:
    if found.setdefault(key, text) != text:
        raise FitlineError(
            f"The clusters {quoted(found[key])} and {quoted(text)} of {quoted(name)} differ only in case, "
            "spacing "
            "or a full stop. If they are one, spell them alike; if not, "
            f"pass {option('scales', name + '=nominal')}."
        )


def _survey_chunk(fit: Fit, chunk: Chunk) -> _Survey | None:
    selection = fit.design.rule.select(chunk)
    return _survey(fit, selection) if selection.n else None


def _survey(fit: Fit, selection: Selection) -> _Survey:
    design, spec = fit.design, fit.spec
    x = design.rows(selection)
    leverage = fit.basis.leverage(x)
    most = float(leverage.max())
    if spec.se == "classical" and not design.link.curved:
        return _Survey(most, 0, None, None, (0.0, 0.0), True)
    weights = np.ones(x.n) if selection.weights is None else selection.weights
    residuals = design.response(design.evaluator(selection)) - x.dot(fit.solution.beta)
    scores, free = weights * residuals, 1 - weights * leverage
    lone = free < 1e-9
    shape = None
    if design.link.curved:
        variance = fit.errors.variance if fit.spread is None else fit.spread.variance(x)
        shape = Quadrature.of(
            residuals * np.sqrt(weights / variance) if not fit.perfect else 0 * residuals, SHAPE_POINTS
        )
    meat: Any = None
    keys: Floats = np.zeros(1)
    if spec.se in HC_KINDS:
        squares = scores**2
        if power := {"hc2": 1, "hc3": 2}.get(str(spec.se)):
            squares = np.where(lone, weights * fit.errors.variance, squares / free**power)
        meat = fit.basis.weighted_products(x, squares)
    elif spec.se == "cluster" and spec.cluster is not None:
        names, codes = np.unique(
            cluster_keys(selection.columns[spec.cluster], spec.cluster), return_inverse=True
        )
        spellings = _spellings(selection.columns[spec.cluster], design.variables[spec.cluster])
        meat = _Clusters(names, x.group_sums(codes, len(names), scores), spec.cluster, spellings)
    elif fit.errors.lags is not None:
        runs = (
            LongRun.of(x.take(b).dot(fit.solution.root) * scores[b, None], fit.errors.lags)
            for b in x.blocks()
        )
        meat = reduce(LongRun.merge, runs)
        if spec.order is not None:
            keys = ordering_values(selection.columns[spec.order], design.variables[spec.order])
    return _Survey(most, int(lone.sum()), shape, meat, (keys[0], keys[-1]), bool((np.diff(keys) >= 0).all()))


def with_residual_pass(fit: Fit, source: Source) -> Fit:
    spec, n, notes = fit.spec, fit.n, []
    if spec.se == "hac":
        lags = default_lags(n) if spec.lags is None else spec.lags
        if lags >= n:
            raise FitlineError(f"lags must be fewer than the {n:,} rows used, not {lags:,}.")
        fit = replace(fit, errors=replace(fit.errors, lags=lags))
    survey = fold(source, list(fit.design.variables), partial(_survey_chunk, fit), _Survey.merge)
    assert survey is not None
    if not survey.in_order:
        with np.errstate(all="ignore"):
            survey = _survey(fit, draw_sample(fit, source, size=n).selection)
    errors, small_sample = fit.errors, n / fit.df_residual if fit.df_residual else math.nan
    if isinstance(survey.meat, _Clusters):
        count = len(survey.meat.keys)
        if count < 2:
            raise FitlineError(
                f"Clustered standard errors need at least two clusters, but {quoted(spec.cluster)} has one."
            )
        meat: Floats = (
            survey.meat.products(fit.solution.root) * count / (count - 1) * small_sample * (n - 1) / n
        )
        errors = replace(errors, meat=meat, clusters=count, df=count - 1)
        if count < _FEW_CLUSTERS:
            notes.append(f"With only {count} clusters, clustered standard errors tend to be too small.")
    elif survey.meat is not None:
        meat = survey.meat.total if isinstance(survey.meat, LongRun) else survey.meat
        errors = replace(errors, meat=meat * (small_sample if spec.se in ("hc1", "hac") else 1.0))
    if errors.meat is not None and fit.perfect:
        errors = replace(errors, meat=np.eye(fit.rank) * errors.variance)
    elif errors.meat is not None and survey.lone_rows:
        handling = (
            "the pooled variance stands in for it"
            if spec.se in ("hc2", "hc3")
            else "errors of terms that rest on such a row are too small"
        )
        notes.append(
            f"{counted(survey.lone_rows, 'row')} of leverage 1: such a row has no residual, so {handling}."
        )
    shape = survey.shape and survey.shape.compressed()
    return replace(
        fit,
        errors=errors,
        most_leverage=survey.most_leverage,
        residual_shape=shape,
        notes=(*fit.notes, *notes),
    )
