"""Associations of a nominal variable: the correlation ratio and Cramér's V."""

import math
from collections.abc import Sequence

import numpy as np

from fitline.correlation.columns import Columns
from fitline.correlation.inference import record, undefined
from fitline.numerics.arrays import Floats, centre_and_unit
from fitline.numerics.distributions import chi_square_upper, f_upper, ratio
from fitline.results.blocks import Record


def expected_counts(counts: np.ndarray) -> Floats:
    return np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())


def chi_square(counts: np.ndarray) -> tuple[float, int, float, float]:
    """Pearson's statistic without a continuity correction, its df, its p-value, and Cramér's V."""
    expected, df = expected_counts(counts), math.prod(size - 1 for size in counts.shape)
    statistic = float(((counts - expected) ** 2 / expected).sum())
    return (
        statistic,
        df,
        chi_square_upper(statistic, df),
        min(1.0, math.sqrt(statistic / counts.sum() / (min(counts.shape) - 1))),
    )


def is_sparse(counts: np.ndarray) -> bool:
    """Cochran's rule, which for a 2 × 2 table means any expected count below 5."""
    expected = expected_counts(counts)
    return bool((expected < 5).mean() > 0.2 or expected.min() < 1)


def nominal_rows(columns: Columns, pairs: Sequence[tuple[str, str]], method: str) -> list[Record]:
    values = columns.loaded(list(dict.fromkeys(name for pair in pairs for name in pair)))
    rows = []
    for x, y in pairs:
        both = ~np.isnan(values[x]) & ~np.isnan(values[y])
        a, b, n = values[x][both], values[y][both], int(both.sum())
        if n < 2 or a.min() == a.max() or b.min() == b.max():
            rows.append(undefined(x, y, method, n, x if n < 2 or a.min() == a.max() else y))
        elif method == "cramers_v":
            rows.append(record(x, y, method, n, **_cramers_v(a, b)))
        else:
            rows.append(
                record(x, y, method, n, **(_eta(a, b) if columns.roles[x] == "nominal" else _eta(b, a)))
            )
    return rows


def _cramers_v(a: Floats, b: Floats) -> Record:
    (rows, i), (cols, j) = (np.unique(values, return_inverse=True) for values in (a, b))
    counts = np.bincount(i * len(cols) + j, minlength=len(rows) * len(cols)).reshape(len(rows), -1)
    statistic, df, p, v = chi_square(counts)
    test = "chi-square, on a sparse table" if is_sparse(counts) else "chi-square"
    return {"estimate": v, "statistic": statistic, "df": df, "p_value": p, "test": test}


def _eta(groups: Floats, y: Floats) -> Record:
    centre, unit = centre_and_unit(y)
    y, codes = y / unit - centre, np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(codes)
    if len(sizes) == len(y):
        return {"reason": "every level has only one row"}
    means = np.bincount(codes, y) / sizes
    between, within = float(sizes @ (means - y.mean()) ** 2), float(((y - means[codes]) ** 2).sum())
    df, df_within, share = len(sizes) - 1, len(y) - len(sizes), between / (between + within)
    f = ratio(between / df, within / df_within) if within else math.inf
    test = {"statistic": f, "df": df, "p_value": f_upper(f, df, df_within), "test": "F test"}
    return {"estimate": math.sqrt(share), "r_squared": share, **test}
