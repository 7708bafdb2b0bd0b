"""The same model in each of many groups: one pass for their moments, and one solve for all of them.

A group is fitted on its own if this would leave it under about eleven digits, or if its columns differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import fold
from fitline.errors import DataChangedError, FitlineError
from fitline.fitting.estimates import INFERENCE_KEYS, t_inference
from fitline.fitting.fit_model import fit_model
from fitline.fitting.learning import learn_design, unlearnt_design
from fitline.fitting.options import Spec
from fitline.formula.design import Design
from fitline.formula.evaluate import learner_of
from fitline.formula.nodes import calls_in
from fitline.formula.terms import Formula, read_formula
from fitline.numerics.group_moments import GroupMoments, solve_groups
from fitline.preparing.groups import HANDFUL, Groups, Keys
from fitline.results.notes import of_kind

_MOST_COLUMNS, _MOST_CELLS = 20, 20_000_000
_STATISTICS = {
    "k": pl.Int64,
    "n": pl.Int64,
    "df_residual": pl.Int64,
    "sigma": pl.Float64,
    "r_squared": pl.Float64,
}


@dataclass(frozen=True)
class GroupFits:
    """The frames are sorted by `k`, the group's place."""

    groups: Groups
    coefficients: pl.DataFrame
    statistics: pl.DataFrame
    failures: dict[int, str]
    remarks: dict[int, list[str]]  # on aliased or undefined estimates


@dataclass(frozen=True)
class _Summary:
    keys: Keys
    moments: GroupMoments

    def merge(self, other: "_Summary") -> "_Summary":
        keys, here, there = self.keys.union(other.keys)
        count = len(keys.counts)
        return _Summary(keys, self.moments.spread(here, count).merge(other.moments.spread(there, count)))


def _summarise(design: Design, by: Sequence[str], chunk: Chunk) -> _Summary | None:
    keys, chunk, codes = Keys.of(by, chunk)
    if len(keys.counts) * (design.width + 1) ** 2 > _MOST_CELLS:
        raise FitlineError("Too many groups to hold their moments together.")
    if not chunk.size:
        return None
    rows = design.rule.select(Chunk({name: chunk.columns[name] for name in design.variables}, chunk.size))
    xy = design.rows(rows, response=True, strict=False)  # an undefined value spoils only its own group
    columns = (list(xy.expanded().T) if xy.factors else xy.dense)[design.formula.intercept :]
    codes = codes if rows.kept is None else codes[rows.kept]
    return _Summary(
        keys, GroupMoments.of(columns, rows.weights, codes, len(keys.counts), design.formula.intercept)
    )


def _needs_own_passes(spec: Spec, formula: Formula) -> bool:
    learns = any(map(learner_of, calls_in(formula.response, *formula.appearance, *formula.offsets)))
    return (
        learns
        or bool(formula.groups or spec.family)
        or (spec.se, spec.method) != ("classical", "ols")
        or spec.missing not in ("drop", "error")
    )


def _together(spec: Spec, source: Source, by: Sequence[str]) -> tuple[Design, _Summary] | None:
    try:
        design = learn_design(source, unlearnt_design(spec, source))[0]
        names = list(dict.fromkeys([*design.variables, *by]))
        if design.width > _MOST_COLUMNS:
            return None
        found = fold(source, names, partial(_summarise, design, by), _Summary.merge)
    except DataChangedError:
        raise
    except FitlineError:
        return None  # the groups' own fits will show which of them is at fault
    return (design, found) if found else None


def fit_groups(spec: Spec, source: Source, by: Sequence[str]) -> GroupFits:
    formula = read_formula(spec.formula, source.columns, source.resolve)
    spec = replace(spec.suited_to(formula), parsed=formula)
    together = None if _needs_own_passes(spec, formula) else _together(spec, source, by)
    groups = Groups(source, by, together and together[1].keys)
    coefficients, statistics, terms = [], [], []
    alone = np.arange(len(groups))
    if together and (len(groups) > HANDFUL or groups.sizes.max() > _MOST_CELLS // 200):
        design, summary = together
        beta, errors, found, is_sound = solve_groups(
            summary.moments, design.formula.intercept, design.rounding.max()
        )
        is_sound &= np.bincount(groups.of_key)[groups.of_key] == 1
        k, terms = groups.of_key[is_sound], design.names
        df = found["df_residual"][is_sound, None]
        numbers = {
            key: value.ravel()
            for key, value in t_inference(beta[is_sound], errors[is_sound], df, spec.level).items()
        }
        names = pl.Series(terms).gather(np.tile(np.arange(len(terms)), len(k)))
        coefficients.append(pl.DataFrame({"k": np.repeat(k, len(terms)), "term": names, **numbers}))
        statistics.append(
            pl.DataFrame({"k": k} | {key: v[is_sound] for key, v in found.items()}, _STATISTICS)
        )
        alone = np.setdiff1d(alone, k)

    rows, own, failures, remarks = [], [], {}, {}
    columns = list(dict.fromkeys([*formula.columns, *spec.extra_columns]))
    for place, fit in zip(
        alone.tolist(), groups.results(alone, columns, partial(fit_model, spec)), strict=True
    ):
        if isinstance(fit, FitlineError):
            failures[place] = str(fit)
            own.append({"k": place, "n": 0})
            continue
        terms = terms or fit.design.names
        rows += [{"k": place, **row} for row in fit.coefficients]
        own.append({"k": place, "n": fit.n} | {key: fit.statistics[key] for key in list(_STATISTICS)[2:]})
        if said := [*of_kind("aliasing", fit.notes), *of_kind("undefined", fit.notes)]:
            remarks[place] = list(map(str, said))
    if len(failures) == len(groups):
        raise FitlineError(f"No group can be fitted. {groups.labels[0]}: {failures[0]}")
    rows += [{"k": place, "term": term} for place in failures for term in terms]
    keys = dict.fromkeys([*INFERENCE_KEYS, *(key for row in rows for key in row)], pl.Float64)
    schema: Any = {"k": None, "term": None} | keys | {"k": pl.Int64, "term": pl.String}
    frames = [*coefficients, pl.DataFrame(rows, schema)], [*statistics, pl.DataFrame(own, _STATISTICS)]
    tidy = [pl.concat(parts).sort("k", maintain_order=True).fill_nan(None) for parts in frames]
    return GroupFits(groups, tidy[0], tidy[1], failures, remarks)
