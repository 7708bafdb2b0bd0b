"""A mixed model's random effects in the user's units: how much they vary, and each group's own."""

import math
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from fitline.fitting.group_effects import GroupEffects
from fitline.formula.design import INTERCEPT
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import ratio
from fitline.results.blocks import Record

if TYPE_CHECKING:
    from fitline.fitting.fit import Fit


def random_terms(groups: GroupEffects) -> list[str]:
    return [name for block in groups.slopes for name in block.names]


def _from_working(groups: GroupEffects) -> Floats:
    """(q, q): effects of the user's columns from those of the working ones."""
    matrix, start = np.diag(1 / np.concatenate([block.unit[:-1] for block in groups.slopes])), 0
    for block in groups.slopes:
        matrix[start, start : start + block.width] -= block.centre[:-1]
        start += block.width
    return matrix


def variance_components(fit: "Fit") -> Record:
    groups = fit.groups
    assert groups is not None and groups.roots[0] is not None
    names, label = random_terms(groups), groups.groupings[0].label
    root = _from_working(groups) @ groups.roots[0][-1] * fit.sigma
    sds = np.hypot.reduce(np.abs(root), axis=1)
    block_of = [k for k, b in enumerate(groups.slopes) for _ in b.names]
    rows = [{"group": label, "term": name, "sd": sd} for name, sd in zip(names, sds.tolist(), strict=True)]
    found: Record = {"random": [*rows, {"group": "Residual", "term": None, "sd": fit.sigma}]}
    if names == [INTERCEPT]:
        return found | {"icc": math.nan if fit.spec.weights else 1 - 1 / (1 + (sds[0] / fit.sigma) ** 2)}
    pairs = [
        {"terms": [names[i], names[j]], "correlation": ratio(root[i] @ root[j], sds[i] * sds[j])}
        for i, j in combinations(range(len(names)), 2)
        if block_of[i] == block_of[j]
    ]
    first = pairs[0]["correlation"] if pairs and pairs[0]["terms"] == names[:2] else math.nan
    return found | {"random_correlation": first, "random_correlations": pairs}


def group_estimates(fit: "Fit") -> tuple[Floats, Floats]:
    """Each group's predicted effects, and their standard deviations given the data, both (groups, q)."""
    groups = fit.groups
    assert groups is not None and groups.roots[0] is not None
    to_user = _from_working(groups)
    estimates = groups.parts[0][:-1] @ np.append(-fit.solution.beta, 1.0) @ to_user.T * fit.y_unit
    return estimates, np.linalg.norm(to_user @ groups.roots[0][:-1], axis=2) * fit.sigma
