"""The ways in which residuals may depend on each other, each with its test."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fitline.data.cells.levels import factorise
from fitline.diagnostics.evidence import Covariate, Evidence, Refit
from fitline.formula.nodes import columns_of
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.distributions import f_upper

ALPHA = 0.007
LEAST_WITHIN_CLUSTER, LEAST_DESIGN_EFFECT = 0.05, 1.5
_MOST_SLOPES = 6


@dataclass(frozen=True)
class Dependence:
    kind: Literal["serial", "clusters", "slopes", "seasons"] = "serial"
    correlation: float = 0.0  # for slopes, the share of the residual variance
    p_value: float = 1.0
    matters: bool = False
    skipped: str | None = None
    within: tuple[str, ...] = ()  # the columns that name the clusters, or the units of a series
    pairs: tuple[Ints, Ints] | None = None  # of rows: the second follows the first
    clusters: Ints | None = None
    covariate: Covariate | None = None  # whose slope varies
    is_allowed_for: bool = False  # by the fit's standard errors
    is_doubtful: bool = False  # it would matter if the order of the rows meant something
    is_drift: bool = (
        False  # seen over long stretches; the correlation is that of neighbours which would do as much
    )

    @property
    def found(self) -> bool:
        return self.p_value < ALPHA and self.matters

    def inflation(self, direction: Floats, power: int = 1) -> float:
        """How much this dependence widens a test of the residuals' `power` along `direction`."""
        size = float(direction @ direction)
        if not self.found or not size or self.kind == "seasons":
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

    def widens_an_error(self, evidence: Evidence) -> bool:
        return max(map(self.inflation, evidence.directions), default=1) >= LEAST_DESIGN_EFFECT


def _centred(covariate: Covariate, codes: Ints) -> Floats:
    left = covariate.values - (np.bincount(codes, covariate.values) / np.bincount(codes))[codes]
    return np.asarray(left / (left.std() or 1.0))


def codes_of(evidence: Evidence, names: tuple[str, ...]) -> Ints:
    return factorise([evidence.sample.selection.columns[name] for name in names])[1]


def lies_in_clusters(evidence: Evidence, codes: Ints) -> bool:
    """Whether the fit's standard errors allow for any dependence among rows of the same code."""
    spec = evidence.fit.spec
    if spec.se not in ("cluster", "cr1"):
        return False
    crossed = (factorise([codes * 1.0, evidence.sample.selection.columns[name]])[0] for name in spec.clusters)
    return any(len(cells) == codes.max() + 1 for cells in crossed)


def in_clusters(refit: Refit, name: str) -> Dependence:
    """The intraclass correlation, by one-way ANOVA of the residuals."""
    codes, spec = codes_of(refit.evidence, (name,)), refit.evidence.fit.spec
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
    return replace(found, is_allowed_for=spec.se == "hac" or lies_in_clusters(refit.evidence, codes))


def in_slopes(refit: Refit, unit: tuple[str, ...]) -> Dependence | None:
    """The covariate whose slope differs most between groups, by an F test of a slope for each."""
    evidence, codes = refit.evidence, codes_of(refit.evidence, unit)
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
        is_allowed_for=lies_in_clusters(evidence, codes),
    )


def lasting(refit: Refit, panel: str) -> Dependence | None:
    """Whether a unit errs alike in its first and its last third, which no errors for a series allow for."""
    codes, kept = codes_of(refit.evidence, (panel,)), refit.kept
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
