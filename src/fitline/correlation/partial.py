"""Partial correlation, from the same fit as a regression on the controls."""

import math
from collections.abc import Sequence

import numpy as np

from fitline.correlation.columns import Columns
from fitline.correlation.inference import CorrelationOptions, record, tested, undefined
from fitline.engine.opening import open_source
from fitline.fitting.fit_model import estimate
from fitline.fitting.options import Spec
from fitline.numerics.ranks import Coded
from fitline.results.blocks import Record


def partial_rows(
    columns: Columns, pairs: Sequence[tuple[str, str]], method: str, options: CorrelationOptions
) -> list[Record]:
    """Loads the columns. For Spearman's, every variable but a nominal control is ranked first."""
    controls = columns.controls
    values = columns.loaded([*dict.fromkeys(name for pair in pairs for name in pair), *controls])
    rows = []
    for x, y in pairs:
        used = ~np.isnan([values[name] for name in (x, y, *controls)]).any(axis=0)
        n, data, terms = int(used.sum()), {}, []
        constant = [name for name in (x, y, *controls) if n < 2 or np.ptp(values[name][used]) == 0]
        if x in constant or y in constant:
            rows.append(undefined(x, y, method, n, constant[0]))
            continue
        for k, name in enumerate(name for name in (y, *controls, x) if name not in constant):
            nominal, column = columns.roles[name] == "nominal", values[name][used]
            data[f"v{k}"] = (
                Coded.of(column).centred_ranks() if method == "spearman" and not nominal else column
            )
            terms.append(f"factor(v{k})" if nominal else f"v{k}")
        fit = estimate(Spec(f"v0 ~ {' + '.join(terms[1:])}"), open_source(data))[0]
        effect, rss, df = float(fit.solution.effects[-1]), fit.solution.rss, fit.df_residual
        if not fit.solution.kept[-1] or effect**2 + rss <= 100 * fit.rounding_floor:
            reason = f"nothing of {y if fit.solution.kept[-1] else x} is left after the controls"
            rows.append(record(x, y, method, n, reason=reason))
            continue
        r = effect / math.sqrt(effect**2 + rss)
        t, p = options.t_test(r, rss / (effect**2 + rss), df)
        low, high = options.interval(r, 1 + r**2 / 2 * (method == "spearman"), df - 1)
        test = "t test" if method == "pearson" else "t approximation"
        p = p if method == "pearson" else np.maximum(p, max(math.exp(-math.lgamma(n + 1)), math.ulp(0.0)))
        rows.append(tested(x, y, method, n, r, t, df, p, low, high, r**2, test))
    return rows
