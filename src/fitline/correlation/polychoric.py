"""Polychoric correlations of rating items, each pair on its own rows."""

import math
from collections.abc import Sequence

import numpy as np

from fitline.correlation.columns import Columns
from fitline.correlation.inference import CorrelationOptions, record, undefined
from fitline.data.cells.levels import factorise
from fitline.errors import FitlineError, quoted
from fitline.numerics.arrays import Floats, Ints
from fitline.numerics.distributions import normal_upper
from fitline.numerics.polychoric import polychoric
from fitline.results.blocks import Record

MOST_CLASSES = 20


def _classes(name: str, values: Floats) -> Ints:
    """From 1, with 0 for a gap."""
    codes, is_known = np.zeros(len(values), np.intp), ~np.isnan(values)
    examples, known = factorise([values[is_known]])
    if len(examples) > MOST_CLASSES:
        raise FitlineError(
            f"A polychoric correlation is for ratings of up to {MOST_CLASSES} values, but {quoted(name)} has "
            f'{len(examples):,}. Leave it out, or use method="spearman".'
        )
    codes[is_known] = known + 1
    return codes


def _perfect_order(counts: Floats) -> int:
    """1 or -1 where no two rows are in the opposite order, so that the likelihood rises to that bound."""
    columns = np.nonzero(counts)[1], np.nonzero(counts[::-1])[1]
    return next((sign for sign, own in zip((1, -1), columns, strict=True) if (np.diff(own) >= 0).all()), 0)


def _row(x: str, y: str, counts: Floats, options: CorrelationOptions) -> Record:
    counts, n = counts[counts.any(axis=1)][:, counts.any(axis=0)], int(counts.sum())
    if min(counts.shape) < 2:
        return undefined(x, y, "polychoric", n, x if len(counts) < 2 else y)
    if sign := _perfect_order(counts):
        return record(x, y, "polychoric", n, reason=f"empty cells leave no estimate short of {sign}")
    rho, information, chi_square = polychoric(counts)
    z = math.copysign(math.sqrt(chi_square), rho)
    low, high = options.interval(rho, 1 / (1 - rho**2) ** 2, information)
    p = float(options.p_value(normal_upper(z), normal_upper(-z)))
    tested = {"statistic": z, "p_value": p, "conf_low": low, "conf_high": high, "test": "likelihood ratio"}
    return record(x, y, "polychoric", n, estimate=rho, **tested)


def polychoric_rows(
    columns: Columns, pairs: Sequence[tuple[str, str]], options: CorrelationOptions
) -> list[Record]:
    values = columns.loaded(list(dict.fromkeys(name for pair in pairs for name in pair)))
    size = MOST_CLASSES + 1
    codes = {name: _classes(name, own) for name, own in values.items()}
    tables = (
        np.bincount(codes[x] * size + codes[y], minlength=size**2).reshape(size, size) for x, y in pairs
    )
    return [_row(x, y, table[1:, 1:] * 1.0, options) for (x, y), table in zip(pairs, tables, strict=True)]
