"""Which rows lie further from the rest than chance allows, even where several hide each other?"""

import math
from collections.abc import Callable

import numpy as np

from fitline.diagnostics.evidence import Refit
from fitline.fitting.sampling import Sample
from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.numerics.distributions import f_upper, special

ALPHA = 0.008
LEAST_FALL, LEAST_SHIFT = 0.02, 0.5  # of the residual SD; of a coefficient, in standard errors
_FEW_ROWS = 100
_STRAY, _MOST_STRAYS, _FEWEST_FOR_STRAYS = 50.0, 3, 20
RowNamer = Callable[[Ints], str]


def _limits(base: Refit, df: int, alpha: float = ALPHA) -> Floats:
    """Bonferroni limits for |t|. A row of high leverage can do more harm, and gets more of the budget."""
    harm = np.minimum(base.leverage, 0.95)
    harm = (harm / (1 - harm)) ** 2
    shares = 0.7 / base.n + 0.3 * harm / max(harm[base.kept].sum(), 1e-300)
    grid = np.linspace(math.log(shares.min()), math.log(shares.max()) + 1e-9, 8)
    return np.asarray(
        np.interp(np.log(shares), grid, -special().stdtrit(df, np.minimum(alpha * np.exp(grid) / 2, 0.25)))
    )


def _core(base: Refit) -> Refit:
    """Most of the rows, chosen to agree with each other by concentration steps."""
    size = max(int(0.7 * base.n), (base.n + 2 * base.projection.rank) // 2 + 1)
    evidence = base.evidence

    def concentrated(distance: Floats, first_size: int) -> Refit:
        refit = base
        for count in (first_size, size, size, size):
            kept = np.zeros(len(distance), bool)
            kept[np.argpartition(np.where(base.kept, distance, np.inf), count)[:count]] = True
            refit = refit.keeping(kept)
            distance = np.abs(refit.residuals)
        return refit

    if size >= base.n:
        return base
    if evidence.fit.method.resists_outliers:
        return concentrated(np.abs(evidence.response) * base.root_precision, size)
    cores = [concentrated(base.leverage, size)]
    if 6 * base.projection.rank <= base.n <= _FEW_ROWS:
        # In a small sample, a run of outlying rows can draw the central ones to itself.
        cores += [concentrated(side * evidence.fitted, base.n // 2) for side in (1, -1)]
    return min(cores, key=lambda core: core.rss)


def set_outliers_aside(refit: Refit) -> Refit:
    """The same refit, keeping every sampled row but the outlying ones."""
    base = refit.keeping(refit.evidence.sample.drawn)
    if base.exhausted:
        return base
    current = _core(base)
    for _ in range(30):
        far = np.abs(current.scaled) >= _limits(base, max(current.df, 1))
        # Rows that fit perfectly, as a majority of zeros may, give no scale to judge many others by.
        far &= not current.exhausted or current.n > 0.85 * base.n
        kept = base.kept & (current.kept | ~far)
        if np.array_equal(kept, current.kept):
            if current.n == base.n or _is_real(base, current):
                break
            kept[np.argmin(np.where(base.kept & ~kept, np.abs(current.scaled), np.inf))] = True
        current = base.keeping(kept) if np.array_equal(kept, base.kept) else current.keeping(kept)
    if (count := base.n - current.n) > 2 and not current.exhausted:
        # Once a group is established, a row at its edge more likely belongs to it than to the rest.
        limits = _limits(base, current.df, min(3 * ALPHA * count, 0.3))
        return current.keeping(current.kept & (np.abs(current.scaled) < limits))
    if count:
        return current
    # The core may have held the one outlying row.
    share = np.minimum(base.scaled**2 / base.df, 1 - 1e-12) * base.informative
    excess = np.sqrt(share * (base.df - 1) / (1 - share)) - _limits(base, base.df - 1)
    return base.keeping(base.kept & (np.arange(len(excess)) != excess.argmax())) if excess.max() > 0 else base


def _is_real(base: Refit, trimmed: Refit) -> bool:
    """Whether dropping these rows helps more than dropping the worst set of that size would by chance."""
    count = base.n - trimmed.n
    if count == 1:
        return True
    f = (base.rss - trimmed.rss) / count / max(trimmed.rss / max(trimmed.df, 1), 1e-300)
    log_sets = math.lgamma(base.n + 1) - math.lgamma(count + 1) - math.lgamma(trimmed.n + 1)
    p = f_upper(f, count, trimmed.df)
    return p == 0 or math.log(p) + log_sets < math.log(ALPHA / 4)


def stray_responses(sample: Sample) -> Ints:
    """The places of a few values far above all the rest. A skewed model would bend to take them in."""
    y = sample.response
    top = np.argsort(-y)[: _MOST_STRAYS + 1]
    is_gap = (y[top[:-1]] > _STRAY * y[top[1:]]) & (y[top[1:]] > 0)
    has_many = np.count_nonzero(y > 0) >= _FEWEST_FOR_STRAYS and y.min() >= 0
    return top[: int(is_gap.argmax()) + 1 if has_many and is_gap.any() else 0]


def outlying_rows(refit: Refit, long_tailed: bool, uneven: bool = False) -> Mask:
    """Of the rows set aside, the outlying ones; under a long tail, only those far beyond it."""
    n, size = refit.evidence.fit.n, np.abs(refit.scaled)
    limit = np.where(refit.evidence.sample.drawn, 0.0, -special().stdtrit(max(refit.df, 1), ALPHA / (2 * n)))
    if uneven:
        # The spread is then itself an estimate, and is least certain at the edges.
        limit = np.maximum(limit, -1.25 * special().stdtrit(max(refit.df, 1), ALPHA / (2 * n)))
    if long_tailed:
        upper, tail = np.quantile(size[refit.evidence.sample.drawn], [0.75, 0.95])
        limit = np.maximum(limit, tail + 2.5 * (tail - upper) / math.log(5) * math.log(25 * n))
    return np.asarray(~refit.kept & (size > limit))
