"""y ~ x + (1 + x | g): random effects, by restricted or full maximum likelihood."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.data.cells.grouping import Grouping
from fitline.data.source import Source
from fitline.errors import FitlineError, counted, listing, quoted
from fitline.fitting.batch import FittedBatch
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.group_effects import GroupEffects, check_size, varying_columns, with_last
from fitline.fitting.groupings import cross_tabulate
from fitline.fitting.learning import prepare
from fitline.fitting.least_squares import least_squares
from fitline.fitting.methods import Mixed
from fitline.fitting.options import Spec
from fitline.fitting.passes import over_batches
from fitline.formula.design import Design
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.group_sums import GroupSums
from fitline.numerics.mixed import MixedSums, Profile, Satterthwaite, inverse_roots, maximise
from fitline.numerics.moments import Moments, fast_moments
from fitline.numerics.rows import Rows
from fitline.numerics.solve import Solution, independent_factor, unit_diagonal

MOST_RANDOM_TERMS = 8
_ERRORS = "those of the mixed model, with Satterthwaite's degrees of freedom"


def mixed_fit(spec: Spec, source: Source, design: Design, scale_on_used_rows: bool) -> Fit:
    pooled = least_squares(spec, source, design, scale_on_used_rows=scale_on_used_rows)
    design, formula = pooled.design, design.formula
    [grouping], cells = cross_tabulate(design, source, [[name.name for name in formula.groups[0]]])
    slopes = tuple(
        prepare(
            source, replace(design, formula=block, levels={}, centre=np.empty(0)), scale_on_used_rows
        ).design
        for block in formula.random
    )
    q = sum(block.width for block in slopes)
    _check_can_fit(pooled, grouping, q)

    by_term = [own.matrix() for own in over_batches(pooled, source, partial(_group_sums, grouping, slopes))]
    with_z, with_z_itself = np.split(np.stack(by_term, axis=1), [design.width + 1], axis=2)
    whitening, free = _whitening(slopes, with_z_itself.sum(axis=0))
    to_basis = inverse_roots(whitening.T @ with_z_itself @ whitening).mT @ whitening.T
    sums = to_basis @ with_z
    # Rounding stays small in the basis of the pooled fit: orthonormal columns, and its residuals.
    basis = np.zeros((design.width + 1, pooled.rank + 1))
    basis[:-1, :-1], basis[:, -1] = pooled.solution.root, np.append(-pooled.solution.beta, 1.0)
    groups = GroupEffects((grouping,), (cells.level_counts(0),), (with_last(to_basis.mT @ sums),), slopes)
    within = over_batches(replace(pooled, groups=groups), source, partial(_within_moments, basis)).gram
    data = MixedSums(to_basis @ with_z_itself @ whitening, sums @ basis, within, free, pooled.n)
    _check_identified(pooled, grouping, slopes, data)

    full = maximise(data, is_restricted=False)
    best = full if spec.method == "ml" else maximise(data, is_restricted=True)
    parts, roots = best.effects(sums)
    groups = replace(
        groups,
        parts=(with_last(whitening @ parts),),
        roots=(with_last(whitening @ roots, whitening @ best.factor),),
    )
    solution, gram = _solution(pooled, best)
    freedom = Satterthwaite(best.covariance_slopes(), best.df)
    covariance = Covariance(best.variance, pooled.df_residual, None, "classical", _ERRORS, freedom=freedom)
    explained = (
        _variance_of_line(pooled, solution.beta),
        best.variance * float(((data.roots @ best.factor) ** 2).sum()),
    )
    method = Mixed(
        is_restricted=best.is_restricted,
        parameters=int(free.sum()),
        log_likelihood=_log_likelihood(pooled, best),
        full_log_likelihood=_log_likelihood(pooled, full),
        is_singular=bool((best.factor.diagonal() == 0).any()),
        shares=tuple(part / (sum(explained) + best.variance * pooled.n) for part in explained),
    )
    fit = replace(pooled, gram=gram, solution=solution, covariance=covariance, method=method, groups=groups)
    own_df = freedom.each(fit.uncentred[:, :-1])
    return replace(fit, covariance=replace(covariance, coefficient_df=own_df), most_leverage=math.inf)


def _check_can_fit(pooled: Fit, grouping: Grouping, q: int) -> None:
    name = quoted(grouping.label)
    if q > MOST_RANDOM_TERMS:
        raise FitlineError(f"At most {MOST_RANDOM_TERMS} columns can vary by group, but here {q} do.")
    if grouping.count < 2:
        raise FitlineError(f"Random effects need at least two groups, but {name} has one in the rows used.")
    if pooled.n <= grouping.count * q:
        mend = "Let fewer terms vary." if q > 1 else "If the column identifies rows, leave it out."
        raise FitlineError(
            f"{counted(grouping.count, 'level')} of {name} with {counted(q, 'random effect')} each cannot "
            "be told "
            f"from the errors of {pooled.n:,} rows. {mend}"
        )
    pooled.require_residuals("The variance between groups")
    check_size(pooled.design, [grouping], q)


def _check_identified(pooled: Fit, grouping: Grouping, slopes: Sequence[Design], data: MixedSums) -> None:
    names, label = [name for block in slopes for name in block.names], grouping.label
    sizes = (data.roots**2).sum(axis=(0, 1))
    explained = ((data.roots.mT @ data.sums[..., :-1]) ** 2).sum(axis=(0, 2))
    if (is_fixed := explained > (1 - 1e-9) * sizes).any():
        raise FitlineError(
            f"The fixed terms already give each level of {quoted(label)} its own "
            f"{names[is_fixed.argmax()]}, so "
            f"nothing is left to be random. Use either those terms or the random effect."
        )
    if slopes[0].formula.intercept and len(names) > 1:
        first = data.roots[..., :1] / np.linalg.norm(data.roots[..., :1], axis=1, keepdims=True)
        is_constant = ((first.mT @ data.roots) ** 2).sum(axis=(0, 1))[1:] > (1 - 1e-9) * sizes[1:]
        if is_constant.any():
            raise FitlineError(
                f"{listing(np.array(names[1:])[is_constant])} never changes within a level of "
                f"{quoted(label)}, "
                f"so no group has a slope of its own. Keep it among the fixed terms only, with (1 | {label})."
            )
    shared = independent_factor(data.within[:-1, :-1], 1e-20)[1].T @ data.within[:-1, -1]
    if data.within[-1, -1] - shared @ shared <= max(1e-14 * data.within[-1, -1], 1e-22 * pooled.solution.rss):
        raise FitlineError(
            f"Within each level of {quoted(label)} the response is fitted exactly, or never changes, "
            "so there is "
            "no residual variance. If it was measured once for each group, keep one row for each."
        )


def _group_sums(grouping: Grouping, slopes: Sequence[Design], batch: FittedBatch) -> tuple[GroupSums, ...]:
    """Of [X y Z] times each column of Z."""
    z, codes = varying_columns(slopes, batch.selection), grouping.code(batch.selection.columns)
    rows = batch.xy.with_columns(z.T)
    return tuple(GroupSums.of(rows, codes, grouping.count, column * batch.weights) for column in z)


def _within_moments(basis: Floats, batch: FittedBatch) -> Moments:
    return fast_moments(Rows.of(batch.xy.dot(basis)), batch.selection.weights)


def _whitening(slopes: Sequence[Design], products: Floats) -> tuple[Floats, Mask]:
    """A matrix that makes each block of Z orthonormal, and which entries of L are then parameters."""
    whitening, free, stop = np.zeros_like(products), np.zeros(products.shape, bool), 0
    for block in slopes:
        span = slice(stop, stop := stop + block.width)
        scaled, norms = unit_diagonal(products[span, span])
        kept, root = independent_factor(scaled, 1e-12)
        if not kept.all():
            raise FitlineError(
                f"{block.names[kept.argmin()]} adds nothing to the other random terms. Leave it out."
            )
        whitening[span, span], free[span, span] = root / norms[:, None], np.tri(block.width, dtype=bool)
    if len(set(names := [name for block in slopes for name in block.names])) < len(names):
        raise FitlineError("A term varies by group twice. Write (1 + x | g), or (1 | g) + (0 + x | g).")
    return whitening, free


def _solution(pooled: Fit, best: Profile) -> tuple[Solution, Floats]:
    """The pooled solution carried over to the mixed model's covariance, and the cross-products that it
    solves."""
    old, lower = pooled.solution, best.lower
    change = np.triu(np.linalg.inv(lower[:-1, :-1]).T)
    step = change @ lower[-1, :-1]
    first_row = np.append(old.first_row[:-1] @ change, old.first_row[-1] + old.first_row[:-1] @ step)
    effects = lower[:-1, :-1].T @ old.effects + lower[-1, :-1]
    solution = replace(
        old, beta=old.beta + old.root @ step, root=old.root @ change, effects=effects, first_row=first_row
    )
    coordinates = np.zeros((len(pooled.gram), len(lower)))
    coordinates[:-1, :-1], coordinates[-1] = pooled.gram[:-1, :-1] @ old.root, np.append(old.effects, 1.0)
    return replace(solution, rss=float(lower[-1, -1] ** 2)), coordinates @ best.gram @ coordinates.T


def _log_likelihood(pooled: Fit, profile: Profile) -> float:
    """In the user's units. The restricted one depends on those of X too, as in lme4."""
    deviance = profile.deviance + 2 * profile.df * math.log(pooled.y_unit) - pooled.tally.log_weights
    if profile.is_restricted:
        kept = pooled.solution.kept
        deviance += 2 * (
            np.log(pooled.design.unit[:-1][kept]).sum() - np.linalg.slogdet(pooled.solution.root[kept])[1]
        )
    return -deviance / 2


def _variance_of_line(pooled: Fit, beta: Floats) -> float:
    """Times the total weight; about 0 if there is no intercept."""
    moved = pooled.gram[:-1, :-1] @ beta
    return max(float(beta @ moved - pooled.design.formula.intercept * moved[0] ** 2 / pooled.gram[0, 0]), 0.0)
