"""From a plan to completed data."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from fitline.data.source import Source
from fitline.data.store import Column
from fitline.engine.fold import joined
from fitline.engine.progress import in_steps
from fitline.engine.threads import ONE_BLAS_THREAD
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.fit import Fit
from fitline.fitting.imputation.chains import Chains
from fitline.fitting.imputation.columns import Continuous
from fitline.fitting.imputation.plan import MOST_CELLS, Plan, width_of
from fitline.fitting.options import Spec
from fitline.fitting.sampling import in_memory
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.moments import fast_moments
from fitline.numerics.solve import independent_factor, unit_diagonal

FEWEST, MOST = 20, 100  # imputations, unless the user says
_CELLS_AT_ONCE, _FEWEST_SWEEPS, _MOST_SWEEPS = 1_000_000, 15, 80
Fitter = Callable[[Spec, Source], Fit]


@dataclass(frozen=True)
class Imputations:
    plan: Plan
    spec: Spec  # for one completed table
    cells: Mapping[str, Floats]  # (imputations, gaps)
    count: int

    def columns(self, k: int) -> dict[str, Column]:
        found = {name: self.plan.columns[name] for name in self.plan.design.variables}
        for name, rows in self.plan.gaps.items():
            column = self.plan.modelled[name]
            values = column.values.copy()
            values[rows] = self.cells[name][k]
            found[name] = column.as_column(values)
        return found

    def stacked(self, *which: int) -> Source:
        tables = [*map(self.columns, which)]
        columns = {name: joined([table[name] for table in tables]) for name in tables[0]}
        return in_memory(columns, self.plan.design.variables)

    def frame(self) -> pl.DataFrame:
        variables, types = self.plan.design.variables, {"date": pl.Date, "logical": pl.Boolean}
        number = next(
            name for k in range(len(variables) + 1) if (name := "imputation" + "_" * k) not in variables
        )
        tables = (
            pl.DataFrame({number: np.full(len(self.plan.rows), k + 1)} | self.columns(k))
            for k in range(self.count)
        )
        return pl.concat(tables).with_columns(
            pl.col(name).cast(types[own.kind]) for name, own in variables.items() if own.kind in types
        )

    def far_fetched(self) -> list[str]:
        """The columns in which some row mostly gets a value well beyond all those seen."""
        found = []
        for name, cells in self.cells.items():
            seen, typical = self.plan.modelled[name].values, np.median(cells, axis=0)
            slack = (np.nanmax(seen) - np.nanmin(seen)) / 2
            if typical.max() > np.nanmax(seen) + slack or typical.min() < np.nanmin(seen) - slack:
                found.append(name)
        return found

    def several(self, rows: int) -> range:
        """As many as have about so many rows."""
        return range(int(np.clip(rows // len(self.plan.rows), 1, self.count)))


def _start(plan: Plan, rng: np.random.Generator) -> dict[str, Floats]:
    """Each gap takes a value that was seen."""
    found = {}
    for name, column in {**plan.modelled, **plan.auxiliary}.items():
        values = found[name] = column.values.copy()
        gaps = np.isnan(values)
        values[gaps] = rng.choice(values[~gaps], gaps.sum())
    return found


def _sweeps(plan: Plan) -> int:
    """Each sweep shrinks the start's bias by about the share of information that is missing."""
    share = math.sqrt(max(map(len, plan.gaps.values())) / len(plan.rows))
    return int(np.clip(math.log(0.002) / math.log(share), _FEWEST_SWEEPS, _MOST_SWEEPS))


def _pilot(plan: Plan, spec: Spec, start: Mapping[str, Floats], fit: Fitter) -> Fit:
    """It settles the columns and the family."""
    columns, variables = {name: plan.columns[name] for name in plan.design.variables}, plan.design.variables
    plain = replace(spec, se="classical")
    if spec.family == "auto":  # random values would pass for overdispersion
        with suppress(FitlineError):
            plain = replace(plain, family=fit(plain, in_memory(columns, variables)).spec.family)
    filled = columns | {name: plan.modelled[name].as_column(start[name]) for name in plan.gaps}
    pilot = fit(plain, in_memory(filled, variables))
    _check_is_determined(plan, pilot, filled)
    return pilot


def _check_is_determined(plan: Plan, pilot: Fit, filled: Mapping[str, Column]) -> None:
    """Random values would lend an estimate to a term that the data says nothing of."""
    design, rows = pilot.design, Selection(filled, len(plan.rows))

    def lost_without(gaps: Ints) -> Ints:
        x = design.rows(rows.take(np.delete(np.arange(rows.n), gaps)))
        is_kept = independent_factor(unit_diagonal(fast_moments(x).gram)[0], 1e-13)[0]
        return np.flatnonzero(pilot.solution.kept & ~is_kept)

    if pilot.basis.is_ill_conditioned:
        return
    if plan.response in plan.gaps and len(lost := lost_without(plan.gaps[plan.response])):
        raise FitlineError(
            f"The rows that have {quoted(plan.response)} say nothing of "
            f"{listing(design.names[j] for j in lost)}, "
            "so it would rest on imputed values alone. Leave out that term, or its rows with where=."
        )
    is_ample = rows.n - len(plan.incomplete) > 2 * design.width + 5
    if is_ample and len(lost := np.intersect1d(lost_without(plan.incomplete), design.dense_at)):
        raise FitlineError(
            f"In the complete rows, {listing(design.names[j] for j in lost)} is constant or a combination "
            "of other "
            "terms, so it would rest on imputed values alone. Leave it out."
        )


def _run(
    plan: Plan, pilot: Fit, start: Mapping[str, Floats], count: int, rng: np.random.Generator
) -> dict[str, Floats]:
    return Chains(plan, pilot, start, count, rng).run(_sweeps(plan))


@ONE_BLAS_THREAD
def impute(plan: Plan, spec: Spec, fit: Fitter) -> Imputations:
    """As many as the percentage of incomplete rows (White, Royston and Wood 2011)."""
    n, rng = len(plan.rows), np.random.default_rng(spec.seed)
    count = spec.imputations or int(np.clip(round(100 * len(plan.incomplete) / n), FEWEST, MOST))
    single = replace(spec.without_imputation(), complete_in=(), parsed=plan.design.formula)
    single = replace(single, intervals="wald") if spec.family else single
    pilot = _pilot(plan, single, start := _start(plan, rng), fit)
    pilot.require_residuals("Imputation")
    if pilot.branches is None and plan.response in plan.gaps:
        raise FitlineError("The response's transformation cannot be undone, so its gaps cannot be imputed.")
    width = pilot.design.width + sum(map(width_of, [*plan.predictors.values(), *plan.auxiliary.values()]))
    if max(n * width / 4, count * sum(map(len, plan.gaps.values())) / 4) > MOST_CELLS:
        raise FitlineError(
            f"{count} imputations of {n:,} rows and {pilot.design.width} columns would not fit in memory. "
            "Take a part of the rows with where=, or fewer terms or imputations."
        )
    # The sizes depend on the data alone, so that the draws are the same on any machine.
    groups = np.array_split(np.arange(count), min(-(-count * n * width // _CELLS_AT_ONCE), count))
    tasks = [
        partial(_run, plan, pilot, start, len(own), seed)
        for own, seed in zip(groups, rng.spawn(len(groups)), strict=True)
    ]
    found = list(in_steps("Imputing", tasks))
    cells = {name: np.vstack([own[name] for own in found]) for name in plan.gaps}
    for name, column in plan.modelled.items():
        if name in cells and isinstance(column, Continuous) and column.is_whole:
            cells[name] = np.rint(cells[name]) + 0.0
    return Imputations(plan, replace(single, family=pilot.spec.family), cells, count)
