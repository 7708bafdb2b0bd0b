"""The ways in which residuals may depend on each other, each with its test."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fitline.data.cells.levels import factorise
from fitline.diagnostics.evidence import Covariate, Evidence, Refit
from fitline.formula.nodes import columns_of
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.distributions import f_upper, normal_upper

ALPHA = 0.007
LEAST_SERIAL, LEAST_WITHIN_CLUSTER = 0.2, 0.05
_FEWEST_PAIRS, _MOST_SLOPES = 8, 6


@dataclass(frozen=True)
class Dependence:
    kind: Literal["serial", "clusters", "slopes"] = "serial"
    correlation: float = 0.0  # for slopes, the share of the residual variance
    p_value: float = 1.0
    matters: bool = False
    skipped: str | None = None
    within: tuple[str, ...] = ()  # the columns that name the clusters, or the units of a series
    pairs: tuple[Ints, Ints] | None = None  # of rows: the second follows the first
    clusters: Ints | None = None
    covariate: Covariate | None = None  # whose slope varies
    is_allowed_for: bool = False  # by the fit's standard errors

    @property
    def found(self) -> bool:
        return self.p_value < ALPHA and self.matters

    def inflation(self, direction: Floats, power: int = 1) -> float:
        """How much this dependence widens a test of the residuals' `power` along `direction`."""
        size = float(direction @ direction)
        if not self.found or not size:
            return 1.0
        rho = self.correlation**power
        if self.pairs is not None:
            shared = min(0.98, rho * float(direction[self.pairs[0]] @ direction[self.pairs[1]]) / size)
            return max(1.0, (1 + shared) / (1 - shared))
        assert self.clusters is not None
        along = (
            direction
            if self.covariate is None or power > 1
            else direction * _centred(self.covariate, self.clusters)
        )
        return max(1.0, 1 + rho * (float((np.bincount(self.clusters, along) ** 2).sum()) / size - 1))


def _centred(covariate: Covariate, codes: Ints) -> Floats:
    left = covariate.values - (np.bincount(codes, covariate.values) / np.bincount(codes))[codes]
    return np.asarray(left / (left.std() or 1.0))


def _codes(evidence: Evidence, names: tuple[str, ...]) -> Ints:
    return factorise([evidence.sample.selection.columns[name] for name in names])[1]


def _lies_in_clusters(evidence: Evidence, codes: Ints) -> bool:
    """Whether the fit's standard errors allow for any dependence among rows of the same code."""
    spec = evidence.fit.spec
    if spec.se not in ("cluster", "cr1"):
        return False
    crossed = (factorise([codes * 1.0, evidence.sample.selection.columns[name]])[0] for name in spec.clusters)
    return any(len(cells) == codes.max() + 1 for cells in crossed)


def _sorted_by_response(evidence: Evidence) -> bool:
    """Sorting by y, even within groups, makes any residuals look serial.

    A predictor that runs as steadily, as time does in a series or a panel, explains the order instead.
    """

    def turns(values: Floats) -> list[int]:
        steps = np.diff(values[evidence.sample.drawn])
        return sorted((int((steps > 0).sum()), int((steps < 0).sum())))

    sample = evidence.sample
    back, forth = turns(sample.y if sample.fit.family else sample.y + sample.offset / sample.fit.y_unit)
    runs_in_time = any(
        (found := turns(c.values))[0] <= back and found[1] > 0.6 * sample.drawn.sum()
        for c in evidence.covariates
    )
    return back <= 0.2 * forth and not runs_in_time


def _serial(refit: Refit, unit: tuple[str, ...], apart: Sequence[tuple[str, ...]] = ()) -> Dependence:
    """Between neighbours within each unit; with `apart`, only between those in different groups of each."""
    evidence, spec = refit.evidence, refit.evidence.fit.spec
    if spec.frequencies is not None:
        return Dependence(skipped="Rows with frequencies have no order to judge.")
    if spec.order is None and spec.panel is None and _sorted_by_response(evidence):
        return Dependence(
            skipped="The rows are sorted by the response, so their order says nothing. "
            "Pass order= if they have one in time."
        )
    runs = np.cumsum(np.diff(evidence.sample.place, prepend=0) != 1)
    units = _codes(evidence, unit) if unit else np.zeros(len(runs), np.intp)
    order = np.argsort(units, kind="stable")
    first, second = order[:-1], order[1:]
    is_pair = (units[first] == units[second]) & (runs[first] == runs[second])
    is_pair &= refit.kept[first] & refit.kept[second]
    for codes in (_codes(evidence, names) for names in apart):
        is_pair &= codes[first] != codes[second]
    if apart and is_pair.mean() < 0.4:
        return Dependence(skipped="Too few rows to judge.")
    first, second, e = first[is_pair], second[is_pair], refit.residuals
    # Fitting makes the residuals of independent errors anticorrelated, and wholly so in a group of two.
    root = refit.root_precision
    shared = refit.projection.shared_leverage(first, second) * root[first] * root[second]
    is_free = shared**2 < 0.999 * (1 - refit.leverage[first]) * (1 - refit.leverage[second])
    if (pairs := len(first)) < _FEWEST_PAIRS or is_free.sum() < _FEWEST_PAIRS / 2:
        return Dependence(skipped=f"Too few rows{' in each group' if unit else ''} to judge.")
    excess = float(e[first] @ e[second]) / refit.rss + float(shared.sum()) / refit.df
    z, correlation = excess / math.sqrt(pairs / refit.n / (refit.df + 2)), excess * refit.n / pairs
    follows_order = spec.order is not None or bool((second - first == 1).all())
    is_allowed_for = follows_order if spec.se == "hac" else bool(unit) and _lies_in_clusters(evidence, units)
    return Dependence(
        "serial",
        max(-0.99, min(0.99, correlation)),
        2 * normal_upper(abs(z)),
        abs(correlation) >= LEAST_SERIAL,
        within=unit,
        pairs=(first, second),
        clusters=units,
        is_allowed_for=is_allowed_for,
    )


def _in_clusters(refit: Refit, name: str) -> Dependence:
    """The intraclass correlation, by one-way ANOVA of the residuals."""
    codes, spec = _codes(refit.evidence, (name,)), refit.evidence.fit.spec
    e, inside = refit.residuals[refit.kept], codes[refit.kept]
    sizes = np.bincount(inside)
    groups, n = int(np.count_nonzero(sizes)), len(e)
    if groups < 2 or n - groups < 3:
        return Dependence(skipped="Too few clusters have more than one row.")
    between = float((np.bincount(inside, e - e.mean()) ** 2 / np.maximum(sizes, 1)).sum())
    f = between / (groups - 1) / max((e.var() * n - between) / (n - groups), 1e-300)
    typical = (n - float(sizes @ sizes) / n) / (groups - 1)
    correlation = max(0.0, (f - 1) / (f - 1 + typical))
    matters = correlation >= LEAST_WITHIN_CLUSTER or correlation * (typical - 1) >= 0.5
    found = Dependence(
        "clusters", correlation, f_upper(f, groups - 1, n - groups), matters, None, (name,), None, codes
    )
    return replace(found, is_allowed_for=spec.se == "hac" or _lies_in_clusters(refit.evidence, codes))


def _in_slopes(refit: Refit, unit: tuple[str, ...]) -> Dependence | None:
    """The covariate whose slope differs most between groups, by an F test of a slope for each."""
    evidence, codes = refit.evidence, _codes(refit.evidence, unit)
    free = [
        c
        for c in evidence.covariates
        if not set(columns_of(c.node)) & set(columns_of(*evidence.fit.design.formula.varying))
    ]
    free += [
        Covariate(node, own * 1.0)
        for node, own in evidence.factors
        if own.max() == 1 and node not in evidence.fit.design.formula.varying
    ]
    weights, found = refit.precision * refit.kept, []
    for covariate in free[:_MOST_SLOPES]:
        means = np.bincount(codes, weights * covariate.values) / np.maximum(
            np.bincount(codes, weights), 1e-300
        )
        x = (covariate.values - means[codes]) * np.sqrt(weights)
        sizes = np.bincount(codes, x * x)
        has_slope = sizes > 1e-9 * weights.mean()
        if not 2 <= (df := int(has_slope.sum()) - 1) <= refit.df - 5:
            continue
        gain = float((np.bincount(codes, x * refit.residuals)[has_slope] ** 2 / sizes[has_slope]).sum())
        f = gain / df / max((refit.rss - gain) / (refit.df - df), 1e-300)
        share, p = max(gain * (1 - 1 / max(f, 1e-300)), 0.0) / refit.rss, f_upper(f, df, refit.df - df)
        # The pooled slope's variance is too small by about the factor F.
        found.append(Dependence("slopes", min(share, 0.99), p, f >= 1.5, None, unit, None, codes, covariate))
    if not found:
        return None
    strongest = min(found, key=lambda own: (own.p_value, -own.correlation))
    return replace(
        strongest,
        p_value=min(strongest.p_value * len(found), 1.0),
        is_allowed_for=_lies_in_clusters(evidence, codes),
    )


def _lasting(refit: Refit, panel: str) -> Dependence | None:
    """Whether a unit errs alike in its first and its last third, which no errors for a series allow for."""
    codes, kept = _codes(refit.evidence, (panel,)), refit.kept
    sizes = np.bincount(codes)
    share = (np.argsort(np.argsort(codes, kind="stable")) - (np.cumsum(sizes) - sizes)[codes] + 0.5) / sizes[
        codes
    ]
    counts = [np.bincount(codes, third & kept) for third in (share < 1 / 3, share > 2 / 3)]
    if (units := int((has_both := counts[0] * counts[1] > 0).sum())) < 5:
        return None
    early, late = (
        np.bincount(codes, refit.scaled * (third & kept))[has_both] / count[has_both]
        for third, count in zip((share < 1 / 3, share > 2 / 3), counts, strict=True)
    )
    (first, shared), (_, last) = np.cov(early, late)
    p = (
        f_upper((units - 2) * shared**2 / max(first * last - shared**2, 1e-300), 1, units - 2)
        if shared > 0
        else 1.0
    )
    return Dependence(
        "clusters", min(shared, 0.99), p, shared >= LEAST_WITHIN_CLUSTER, within=(panel,), clusters=codes
    )


def _groups(evidence: Evidence) -> list[tuple[str, ...]]:
    return [grouping.names for grouping in evidence.fit.groups.groupings] if evidence.fit.groups else []


def _units(evidence: Evidence) -> list[tuple[str, ...]]:
    """What the rows may be series of."""
    spec = evidence.fit.spec
    return [(spec.panel,)] if spec.panel else [own for own in _groups(evidence)[:3] if own != (spec.order,)]


def _has_one_row_at_a_time(evidence: Evidence) -> bool:
    order = evidence.fit.spec.order
    return order is not None and _codes(evidence, (order,)).max() + 1 == evidence.sample.n


def in_time(refit: Refit) -> Dependence | None:
    """The serial correlation, where rows are one series or a panel. Clusters by unit allow for any
    pattern."""
    spec, units = refit.evidence.fit.spec, _units(refit.evidence)
    if _has_one_row_at_a_time(refit.evidence) or not (units or spec.clusters):
        return _serial(refit, ())
    return _serial(refit, units[0]) if units and spec.se == "hac" else None


def _candidates(refit: Refit) -> Iterator[Dependence | None]:
    evidence, spec = refit.evidence, refit.evidence.fit.spec
    groups, is_mixed = _groups(evidence), bool(evidence.fit.design.formula.random)
    slopes = [_in_slopes(refit, unit) for unit in groups[:3]]
    # Slopes that differ look serial too, and only random effects can mend them as such.
    yield from slopes if is_mixed else ()
    yield from (_serial(refit, unit) for unit in _units(evidence))
    yield from () if is_mixed else slopes
    periods = [spec.order] if spec.panel is not None and spec.order is not None else []
    for name in dict.fromkeys([*spec.clusters, *periods]):
        if (name,) not in groups:
            yield _in_clusters(refit, name)
    named = [*groups, *((name,) for name in spec.clusters)]
    if spec.panel is None and (not named or spec.order is None or _has_one_row_at_a_time(evidence)):
        yield _serial(refit, (), apart=named)
    if spec.panel is not None and spec.se == "hac" and (spec.panel,) not in groups:
        yield _lasting(refit, spec.panel)


def find_dependence(refit: Refit) -> Dependence:
    """The first that is found and not allowed for; else the first found; else the first that was judged."""
    every = [found for found in _candidates(refit) if found]
    judged = [found for found in every if not found.skipped]
    judged = [replace(found, p_value=min(found.p_value * len(judged), 1.0)) for found in judged]
    if not judged:
        return every[0] if every else Dependence(skipped="Too few rows to judge.")
    return min(
        judged,
        key=lambda own: (
            not own.found,
            own.found and own.is_allowed_for,
            not own.found and own.kind == "slopes",
        ),
    )
