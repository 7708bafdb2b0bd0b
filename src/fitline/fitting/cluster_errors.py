"""Standard errors for rows in clusters: CR2 with its own degrees of freedom, and CR1 in one way or two."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.data.cells.grouping import Grouping
from fitline.data.source import Source
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.batch import FittedBatch
from fitline.fitting.cluster_leverage import AMPLE_DF, Examined, examine_clusters
from fitline.fitting.estimates import DEPENDENCE, Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.groupings import cross_tabulate, value_indexes
from fitline.fitting.lone_columns import orthogonal_to
from fitline.formula.design import Term
from fitline.numerics.absorb import Absorber
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.cr2 import ClusterFreedom, adjusted_scores
from fitline.numerics.group_sums import GroupSums
from fitline.numerics.rows import Rows
from fitline.results.notes import Hinted

_FEW_CLUSTERS, _FEW_DF = 30, 4


@dataclass(frozen=True)
class _Owners:
    """The cluster of each level of a factor, or -1; None once a level is seen in two."""

    clusters: Ints | None

    @classmethod
    def of(cls, levels: Ints, count: int, clusters: Ints) -> "_Owners":
        if levels is clusters:
            return cls(np.empty(0, np.intp))
        if len(np.unique(levels[:500] + count * clusters[:500])) > len(np.unique(levels[:500])):
            return cls(None)
        owners = np.full(count, -1, np.int32)
        owners[levels] = clusters
        return cls(owners if (owners[levels] == clusters).all() else None)  # type: ignore[arg-type]

    def merge(self, other: "_Owners") -> "_Owners":
        a, b = self.clusters, other.clusters
        if a is None or b is None or ((a != b) & (np.minimum(a, b) >= 0)).any():
            return _Owners(None)
        return _Owners(np.maximum(a, b))


# By grouping: the scores; and, but for a combination, the rows with their leverage, and each factor's owners.
_Sums = tuple[tuple[GroupSums, ...], tuple[GroupSums, ...], tuple[tuple[_Owners, ...], ...]]


def _whole_factors(fit: Fit) -> list[Term]:
    """Terms that give each level of a factor its own mean."""
    terms = (term for term in fit.design.terms if term.is_factor)
    return [term for term in terms if fit.design.formula.intercept or not term.members[0].contrasts]


@dataclass(frozen=True)
class Clustered:
    """Liang and Zeger's (1986) sandwich. Two ways, it is Cameron, Gelbach and Miller's (2011)."""

    groupings: Sequence[Grouping]  # one; or two, and their combination
    needs_order, leverage_power = False, None

    @classmethod
    def learn(cls, fit: Fit, source: Source) -> "Clustered":
        names = fit.spec.clusters
        if len(names) > 1:
            groupings = cross_tabulate(fit.design, source, [names[:1], names[1:], names])[0]
        elif own := [
            grouping for grouping in (fit.groups.groupings if fit.groups else ()) if grouping.names == names
        ]:
            groupings = own
        else:
            groupings = [Grouping(names, tuple(value_indexes(fit.design, source, names).values()))]
        for grouping in groupings:
            if grouping.count < 2:
                raise FitlineError(
                    "Clustered standard errors need at least two clusters, "
                    f"but {quoted(grouping.label)} has one."
                )
        return cls(groupings)

    def meat(self, batch: FittedBatch) -> _Sums:
        codes = [batch.codes_of(grouping) for grouping in self.groupings]
        pull = batch.weighted(batch.residuals)
        if batch.fit.groups is not None:
            factors = [(batch.codes_of(grouping), grouping.count) for grouping in batch.fit.groups.groupings]
        else:
            members = [term.members[0] for term in _whole_factors(batch.fit)]
            factors = [(batch.design.codes(m.node, batch.values), m.width + m.contrasts) for m in members]
        loads = Rows.of_columns(np.array([np.ones(batch.n), batch.weighted(batch.line_leverage)]))
        pairs = list(zip(codes, self.groupings, strict=True))
        return (
            tuple(GroupSums.of(batch.x, own, grouping.count, pull) for own, grouping in pairs),
            tuple(GroupSums.of(loads, own, grouping.count) for own, grouping in pairs[:2]),
            tuple(tuple(_Owners.of(*factor, own) for factor in factors) for own in codes[:2]),
        )

    def covariance(
        self, meat: _Sums, fit: Fit, source: Source, absorber: Absorber | None
    ) -> tuple[Covariance, list[str]]:
        scores, loads, owners = meat
        nested = [[k for k, found in enumerate(own) if found.clusters is not None] for own in owners]
        fewest = min(g.count for g in self.groupings)
        is_cr2 = fit.spec.se == "cluster" and len(self.groupings) == 1
        examined = [
            examine_clusters(
                fit, source, grouping, own.matrix(), _basis(fit, inside), absorber, inside, is_cr2
            )
            for grouping, own, inside in zip(self.groupings, loads, nested, strict=False)
        ]
        seen, notes = _seen(fit.rank, examined), list[str]()
        # Effects that lie within the clusters take nothing from the variation between them.
        anywhere = sorted({k for inside in nested for k in inside})
        free = absorber.among(anywhere).rank - 1 if absorber else 0

        def cr1(of: GroupSums, clusters: Ints | None = None, free: int = free) -> Floats:
            scale = fewest / (fewest - 1) * (1.0 if fit.family else (fit.n - 1) / (fit.df_residual + free))
            return _score_products(of, fit.solution.root, clusters) * scale

        label = listing(g.label for g in self.groupings[:2])
        counts = listing(f"{g.count:,}" for g in self.groupings[:2])
        words = cr1_description(label, counts, fewest - 1)
        covariance = Covariance(
            fit.covariance.variance, fewest - 1, None, str(fit.spec.se), words, DEPENDENCE, seen
        )
        if is_cr2 and examined[0].factors:
            rest = partial(cr1, scores[0], free=free if absorber else fit.rank - examined[0].columns)
            covariance = replace(covariance, description=f"clustered by {label} (CR2, {counts} clusters)")
            return _cr2(fit, covariance, examined[0], rest)
        total = cr1(scores[0])
        if len(scores) > 1:
            total, notes = _without_negative_variance(total + cr1(scores[1]) - cr1(scores[2]), fit, seen)
        if is_cr2:
            covariance = replace(covariance, coefficient_df=np.full(fit.design.width, fewest - 1.0))
            notes.append(f"With over {AMPLE_DF} degrees of freedom for every test, CR1 stands in for CR2.")
        elif fewest < _FEW_CLUSTERS:
            safer = "" if len(scores) > 1 else 'Leave out se="cr1" for CR2, which holds its level.'
            notes.append(Hinted(f"With only {fewest} clusters, CR1 errors tend to be too small.", safer))
        if not is_cr2 and anywhere and not absorber and not fit.family:
            notes.append(
                "CR1 counts dummies that lie within clusters, which inflates it. Absorb them with |."
            )
        return replace(covariance, meat=total), notes


def cr1_description(label: str, counts: str, df: int) -> str:
    return f"clustered by {label} ({counts} clusters, {df:,} df)"


def _score_products(scores: GroupSums, root: Floats, clusters: Ints | None) -> Floats:
    step, total = max(1, (1 << 22) // len(root)), np.zeros((root.shape[1],) * 2)
    for start in range(0, scores.count if clusters is None else len(clusters), step):
        span = slice(start, start + step)
        block = scores.dot(root, span if clusters is None else clusters[span])
        total += np.dot(block.T, block)
    return total


def _basis(fit: Fit, nested: Sequence[int]) -> Floats | None:
    """Of the directions that are left beside the factors that lie within clusters; None for all."""
    if not nested:
        return None
    if fit.groups is not None:
        return np.eye(fit.rank)[:, 1:]
    is_other, terms = np.arange(fit.design.width) >= fit.design.formula.intercept, _whole_factors(fit)
    for k in nested:
        is_other[terms[k].span] = False
    return fit.testable(np.flatnonzero(is_other).tolist())


def _seen(rank: int, examined: Sequence[Examined]) -> Floats | None:
    """A basis of the directions in which more than one cluster has a say."""
    seen = None
    for found in examined:
        own = found.basis
        if len(found.lone):
            own = orthogonal_to(found.lone) if own is None else own @ orthogonal_to(found.lone)
        if own is not None:
            seen = own if seen is None else seen @ orthogonal_to(seen - own @ (own.T @ seen))
    return None if seen is None or seen.shape[1] == rank else seen


def _cr2(
    fit: Fit, covariance: Covariance, found: Examined, cr1: Callable[[Ints], Floats]
) -> tuple[Covariance, list[str]]:
    basis, notes = np.eye(fit.rank) if found.basis is None else found.basis, []
    scores = (
        np.concatenate([*map(adjusted_scores, found.factors, found.residuals)])[:, : found.columns] @ basis.T
    )
    meat = np.dot(scores.T, scores) * found.inflation
    if len(found.others):
        meat += cr1(found.others)
        notes.append(
            f"CR2 is applied to the {len(scores):,} clusters of most leverage, "
            f"and CR1 to the other {len(found.others):,}."
        )
    if found.inflation != 1:
        notes.append(
            "The absorbed effects that cross the clusters are too many for CR2, and count as in CR1."
        )
    freedom = ClusterFreedom(found.factors, basis, len(found.others))
    covariance = replace(covariance, meat=meat)
    directions, own_df = fit.uncentred[:, :-1], np.full(fit.design.width, np.nan)
    tested = covariance.sees(directions) & fit.solution.kept
    for own in (tested & fit.design.indicators[:-1], tested & ~fit.design.indicators[:-1]):  # a few are exact
        own_df[own] = np.minimum(freedom.each(directions[own]), covariance.df)
    if few := [
        fit.design.names[j] for j in np.flatnonzero(own_df < _FEW_DF) if j >= fit.design.formula.intercept
    ]:
        notes.append(
            f"A few clusters carry most of the evidence on {listing(few, 4)} (under {_FEW_DF} df), "
            "so it is weak."
        )
    return replace(covariance, freedom=freedom, coefficient_df=own_df), notes


def _without_negative_variance(meat: Floats, fit: Fit, seen: Floats | None) -> tuple[Floats, list[str]]:
    basis = seen if seen is not None else np.eye(fit.rank)[:, fit.design.formula.absorbs :]
    values, vectors = np.linalg.eigh(basis.T @ meat @ basis)
    if not (values < -1e-12 * np.abs(values).max(initial=0.0)).any():
        return meat, []
    negative = basis @ vectors * np.sqrt(np.maximum(-values, 0.0))
    note = "Two-way clustering gave some combination of coefficients a negative variance, which was set to 0."
    return meat + negative @ negative.T, [note]
