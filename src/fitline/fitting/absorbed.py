"""y ~ x | a + b: least squares within groups, without a column for any of them (Frisch, Waugh and Lovell)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.data.cells.grouping import Grouping
from fitline.data.source import Source
from fitline.engine.threads import ONE_BLAS_THREAD, core_count, in_order
from fitline.errors import FitlineError, listing
from fitline.fitting.batch import FittedBatch
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.group_effects import GroupEffects, check_size, with_last
from fitline.fitting.groupings import cross_tabulate
from fitline.fitting.least_squares import least_squares
from fitline.fitting.methods import Absorbing
from fitline.fitting.options import Spec
from fitline.fitting.passes import over_batches
from fitline.formula.design import Design
from fitline.numerics.absorb import Absorber
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import ratio
from fitline.numerics.double_double import DD
from fitline.numerics.group_sums import GroupSums
from fitline.numerics.moments import Moments, exact_moments, fast_moments
from fitline.numerics.solve import Solution, solve_within

_MOST_LEVERAGE_CELLS = 250_000


@ONE_BLAS_THREAD
def absorbed_fit(
    spec: Spec, source: Source, design: Design, scale_on_used_rows: bool
) -> tuple[Fit, Absorber]:
    """`design` has learnt nothing yet, since levels and constants come from the rows that are left."""
    factors = [[name.name for name in factor] for factor in design.formula.groups]
    found, every = cross_tabulate(design, source, factors)
    cells, kept = every.without_singletons()
    if not len(cells.counts):
        raise FitlineError(
            f"No rows are left: each is alone in its level of {listing(g.label for g in found)}, "
            "and absorbed "
            "effects need groups of two rows or more. If the column identifies rows, leave it out."
        )
    groupings = tuple(grouping.keeping(own) for grouping, own in zip(found, kept, strict=True))
    within = tuple(grouping for grouping, own in zip(groupings, kept, strict=True) if not own.all())
    design = replace(design, rule=replace(design.rule, within=within))
    pooled = least_squares(spec, source, design, scale_on_used_rows=scale_on_used_rows, approximate=True)
    check_size(design := pooled.design, groupings)

    absorber, raw = Absorber(cells.sizes, cells.codes, cells.total_weights), pooled.gram
    by_group = over_batches(pooled, source, partial(_group_sums, groupings))
    sums = [own.matrix() for own in by_group]
    parts = _group_parts(absorber, sums, raw.diagonal())
    gram = raw - sum(s.T @ part for s, part in zip(sums, parts, strict=True))
    gram = (gram + gram.T) / 2
    gram[0] = gram[:, 0] = np.eye(1, len(gram))[0] * raw[0, 0]

    # Within groups every column averages 0, so the fit's centre is the mean, and its intercept the average
    # effect.
    centre = np.append(0.0, design.centre[1:] + raw[0, 1:] / raw[0, 0])
    shift, is_dense = centre - design.centre, np.isin(np.arange(len(centre)), design.dense_at)
    tables = [with_last(part) for part in parts]
    for table in tables:
        table[:, 0] = 0.0
    tables[absorber.main][:-1] -= shift * is_dense
    tables[absorber.main][-1] = shift * ~is_dense
    counts = tuple(cells.level_counts(k) for k in range(len(groupings)))
    groups = _with_leverage(GroupEffects(groupings, counts, tuple(t[:, None] for t in tables)), absorber)
    fit = replace(pooled, design=design.centred(centre, design.unit), groups=groups, most_leverage=np.inf)

    gram, solution = _solve(fit, source, gram, raw, absorber.is_direct)
    total = float(raw[-1, -1] - raw[0, -1] ** 2 / raw[0, 0])
    method = Absorbing(absorber.rank - 1, total, round(every.counts.sum()) - fit.n)
    df = fit.n - len(solution.effects) - method.absorbed
    if df < 0:
        raise FitlineError(
            f"There are more absorbed effects and coefficients than the {fit.n:,} rows. Absorb fewer."
        )
    covariance = Covariance(ratio(solution.rss, df), df)
    return replace(fit, gram=gram, solution=solution, covariance=covariance, method=method), absorber


def _group_sums(groupings: Sequence[Grouping], batch: FittedBatch) -> tuple[GroupSums, ...]:
    rows, used = batch.xy, batch.selection
    return tuple(GroupSums.of(rows, g.code(used.columns), g.count, used.weights) for g in groupings)


def _group_parts(absorber: Absorber, sums: Sequence[Floats], squares: Floats) -> list[Floats]:
    """Each core iterates on its share of the columns. The intercept needs none."""
    if absorber.is_direct:
        return absorber.solve(sums, squares)
    shares = [own for own in np.array_split(np.arange(1, len(squares)), core_count()) if len(own)]
    found = in_order(partial(absorber.solve, [own[:, at] for own in sums], squares[at]) for at in shares)
    return [np.hstack([np.zeros((len(parts[0]), 1)), *parts]) for parts in zip(*found, strict=True)]


def _with_leverage(groups: GroupEffects, absorber: Absorber) -> GroupEffects:
    """Where the exact leverage needs too large a table, the factors' add up, as they do in a balanced
    panel."""
    total, main = float(absorber.totals[0].sum()), absorber.main
    directions = absorber.directions_beyond([main], _MOST_LEVERAGE_CELLS) if absorber.others else []
    counted = [directions is None or k == main for k in range(len(absorber.sizes))]
    roots = tuple(
        with_last(weights**-0.5, total**-0.5)[:, None, None] if counts else None
        for weights, counts in zip(absorber.totals, counted, strict=True)
    )
    is_linked = absorber.rank == sum(absorber.sizes) - len(absorber.others)
    return replace(
        groups,
        roots=roots,
        directions=tuple(map(with_last, directions or ())),
        overlap=sum(counted) / total,
        null=() if is_linked else tuple(map(with_last, absorber.null_vector())),
    )


def _within_moments(exact: bool, batch: FittedBatch) -> Moments:
    return (exact_moments if exact else fast_moments)(batch.xy, batch.selection.weights)


def _solve(
    fit: Fit, source: Source, difference: Floats, raw: Floats, is_direct: bool
) -> tuple[Floats, Solution]:
    """From the total less the groups' part. Where that loses digits, from a pass over the rows within
    groups."""
    design = fit.design
    noise = 1e-13 if len(design.formula.groups) == 1 else 1e-9 if is_direct else 1e-7

    def in_a_pass(exact: bool) -> DD:
        moments = over_batches(fit, source, partial(_within_moments, exact))
        return DD.of(moments.gram) if moments.tail is None else DD(moments.gram, moments.tail)

    return solve_within(difference, in_a_pass, raw.diagonal(), design.centre, design.rounding, noise)
