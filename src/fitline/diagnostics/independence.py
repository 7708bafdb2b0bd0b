"""Do neighbouring rows, or rows of one cluster, err alike?"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fitline.diagnostics.consequences import with_other_errors
from fitline.diagnostics.evidence import Evidence, Refit
from fitline.diagnostics.finding import Finding, no_sign
from fitline.fitting.sandwich import Clustered, NeweyWest, cluster_keys
from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.numerics.distributions import f_upper, normal_upper
from fitline.numerics.serial import default_lags
from fitline.results.numbers import proportion

ALPHA = 0.007
LEAST_SERIAL, LEAST_WITHIN_CLUSTER = 0.2, 0.05
_FEWEST_PAIRS = 8


@dataclass(frozen=True)
class Dependence:
    correlation: float = 0.0
    p_value: float = 1.0
    matters: bool = False
    skipped: str | None = None
    neighbours: Mask = field(default_factory=lambda: np.empty(0, bool))  # row i + 1 follows row i
    clusters: Ints | None = None

    @property
    def found(self) -> bool:
        return self.p_value < ALPHA and self.matters

    def inflation(self, direction: Floats, power: int = 1) -> float:
        """How much this dependence widens a test of the residuals' `power` along `direction`."""
        size = float(direction @ direction)
        if not self.found or not size:
            return 1.0
        rho = self.correlation**power
        if self.clusters is not None:
            return max(1.0, 1 + rho * (float((np.bincount(self.clusters, direction) ** 2).sum()) / size - 1))
        shared = min(
            0.98, rho * float(direction[1:][self.neighbours] @ direction[:-1][self.neighbours]) / size
        )
        return max(1.0, (1 + shared) / (1 - shared))


def _sorted_by_response(evidence: Evidence) -> bool:
    """Sorting by y, even within groups, makes any residuals look serial.

    A predictor that runs as steadily, as time does in a series or a panel, explains the order instead.
    """

    def turns(values: Floats) -> list[int]:
        steps = np.diff(values[evidence.sample.drawn])
        return sorted((int((steps > 0).sum()), int((steps < 0).sum())))

    sample = evidence.sample
    back, forth = turns(sample.y + sample.offset / sample.fit.y_unit)
    runs_in_time = any(
        (found := turns(c.values))[0] <= back and found[1] > 0.6 * sample.drawn.sum()
        for c in evidence.covariates
    )
    return back <= 0.2 * forth and not runs_in_time


def find_dependence(refit: Refit) -> Dependence:
    evidence, spec = refit.evidence, refit.evidence.fit.spec
    if spec.cluster is not None:
        return _within_clusters(
            refit, cluster_keys(evidence.sample.selection.columns[spec.cluster], spec.cluster)
        )
    if spec.frequencies is not None:
        return Dependence(skipped="Rows with frequencies have no order to judge.")
    if spec.order is None and spec.panel is None and _sorted_by_response(evidence):
        return Dependence(
            skipped="The rows are sorted by the response, so their order says nothing. "
            "Pass order= if they have one in time."
        )
    neighbours = (np.diff(evidence.sample.place) == 1) & refit.kept[1:] & refit.kept[:-1]
    pairs, e = int(neighbours.sum()), refit.residuals
    if pairs < _FEWEST_PAIRS:
        return Dependence(skipped="Too few rows to judge.")
    observed = float(e[1:][neighbours] @ e[:-1][neighbours]) / refit.rss
    # Fitting makes the residuals of independent errors a little anticorrelated.
    q = refit.x.dot(refit.projection.basis.root) * refit.root_precision[:, None]
    expected = -float(np.einsum("nr,nr->n", q[1:], q[:-1])[neighbours].sum()) / refit.df
    z = (observed - expected) / math.sqrt(pairs / refit.n / (refit.df + 2))
    correlation = max(-0.99, min(0.99, (observed - expected) * refit.n / pairs))
    return Dependence(
        correlation, 2 * normal_upper(abs(z)), abs(correlation) >= LEAST_SERIAL, None, neighbours
    )


def _within_clusters(refit: Refit, keys: np.ndarray) -> Dependence:
    """The intraclass correlation, by one-way ANOVA of the residuals."""
    codes = np.unique(keys, return_inverse=True)[1]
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
    return Dependence(correlation, f_upper(f, groups - 1, n - groups), matters, clusters=codes)


def independence_finding(evidence: Evidence, dependence: Dependence, subject: str) -> Finding:
    fit, spec = evidence.fit, evidence.fit.spec
    if dependence.skipped:
        return Finding("independence", "skipped", dependence.skipped)
    where = f"with their neighbours in {f'the order of {spec.order}' if spec.order else 'file order'}"
    where += "" if spec.panel is None else f" within {spec.panel}"
    where = where if spec.cluster is None else f"within clusters of {spec.cluster}"
    if not dependence.found:
        return no_sign("independence", f"that residuals correlate {where}", fit.n)
    seen = f"{subject} correlate {where} (r = {proportion(dependence.correlation, 2)})."
    blamed = [name for name in [spec.cluster or spec.panel or spec.order] if name]
    found = Finding("independence", "ok", seen, [], dependence.p_value, dependence.correlation, blamed)
    if fit.has_lagged_response:
        bias = "Beside a lagged response that biases the coefficients, which no standard errors mend."
        return replace(
            found,
            status="warn",
            message=f"{seen} {bias} Add further lags, of the response and the predictors.",
        )
    if found.check in fit.covariance.allows_for:
        return replace(found, message=f"{seen} The standard errors allow for this.")
    lags = default_lags(int(evidence.sample.drawn.sum()))
    unit = spec.cluster or spec.panel
    if unit is None or len(np.unique(cluster_keys(evidence.sample.selection.columns[unit], unit))) > 1:
        seen += with_other_errors(evidence, NeweyWest(lags, spec.order) if unit is None else Clustered(unit))
    if not blamed:
        seen += " If the order is not time, the rows may be grouped by something that the model lacks."
    return replace(found, status="warn", message=seen)
