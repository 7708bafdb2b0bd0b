"""A series that shifts once to another level, which a curve or HAC errors would only blur."""

from dataclasses import replace

import numpy as np

from fitline.advice.bench import Bench, Trial
from fitline.diagnostics.evidence import standardised
from fitline.diagnostics.time_order import is_even, persistence
from fitline.formula.nodes import Name, spell
from fitline.results.numbers import exact

_LEAST_F = 16.0  # about the 1% point of the greatest F over all dates (Andrews 1993), with a trend
_MARGIN = 0.1  # the share of the rows that must lie on either side


def with_a_step(bench: Bench, start: Trial) -> Trial | None:
    """For a trend in time alone, where the step is beyond the series' own wandering and leaves no flaw."""
    sample, nodes = bench.sample, start.fit.design.formula.appearance
    is_plain = start.spec.se == "classical" and start.spec.method == "ols" and not start.spec.weights
    if len(nodes) != 1 or start.fit.rank != 2 or start.fit.groups or not (is_plain and sample.complete):
        return None
    node, n, e = nodes[0], sample.n, sample.residuals
    is_number = isinstance(node, Name) and sample.variables[node.name].kind == "number"
    if node in start.fit.design.levels or not (is_number and start.checks.leads.is_series):
        return None
    if not is_even(time := np.asarray(sample.values.numbers(node))):
        return None
    before = np.arange(int(_MARGIN * n) + 2, n - int(_MARGIN * n) - 1)  # rows, for each date of a step
    lengths = before * (1 - before / n) - np.cumsum(standardised(time))[before - 1] ** 2 / n
    gains = np.cumsum(e)[before - 1] ** 2 / lengths
    gain, alike = gains.max(initial=0.0), max(persistence(e), 0.0)
    if gain / (e @ e - gain) * (n - 3) * (1 - alike) / (1 + alike) < _LEAST_F:
        return None
    at = before[gains.argmax()]
    step = f"{spell(node)} > {exact(min(time[at - 1], time[at]))}"
    trial = bench.tried(replace(start.revision, step=step), start.spec)
    return trial if trial and not trial.flaws else None
