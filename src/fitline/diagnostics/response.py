"""Does a straight line suit this kind of response?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitline.diagnostics.evidence import skewness
from fitline.diagnostics.finding import Finding
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import label
from fitline.inference.prediction import Request, predict_rows
from fitline.numerics.arrays import Floats
from fitline.results.notes import Hinted
from fitline.results.numbers import percent

LEAST_IMPOSSIBLE, LEAST_HEAP = 0.25, 0.15  # shares of the rows
_MOST_STOPPED = 0.08
_TOO_FEW_TO_TELL = 15  # rows, for large whole numbers to show that they are counts
_MODELS = {"counts": "Poisson or negative binomial", "zeros": "quasi-Poisson"}
_MOST_POINTS = 11  # of a rating


@dataclass(frozen=True)
class ResponseKind:
    name: Literal["yes/no", "counts", "zeros", "bounded", "plain"]
    floor: float | None = None  # what the values suggest that it cannot pass
    ceiling: float | None = None
    heap: tuple[float, float] = (0.0, 0.0)  # a value at either end, and its share

    @property
    def needs_family(self) -> bool:
        return self.name in ("yes/no", "counts", "zeros")

    @property
    def is_lumpy(self) -> bool:
        """So many rows share a value that the others would all pass for outliers."""
        return self.needs_family or self.heap[1] >= LEAST_HEAP


def _ceiling(y: Floats, is_whole: bool, distinct: int) -> float | None:
    most = float(y.max())
    at_most = int((y == most).sum())
    if 0.8 < most <= 1 and (most == 1 or np.quantile(y, 0.9) > 0.5):  # not a skewed amount's long tail
        return 1.0
    if is_whole and distinct <= _MOST_POINTS:  # a rating's top is well filled, where counts thin out
        return most if at_most >= max(0.04 * len(y), 3) else None
    is_round = most == 100 or (most % 1 == 0 and most <= 10 and not is_whole)
    is_heaped = at_most >= max(LEAST_HEAP / 3 * len(y), 4, 0 if is_round else 1.5 * len(y) / distinct)
    return most if is_heaped or (is_round and at_most >= 2) else None


def _is_skewed(y: Floats) -> bool:
    """As counts are. Larger whole numbers that lie evenly about their mean are more likely scores."""
    return bool(np.median(y) <= 5 or y.std() > 0.7 * y.mean() or skewness(y) > 0.6)


def response_kind(sample: Sample) -> ResponseKind:
    y = sample.response[sample.drawn]
    distinct, least = len(np.unique(y)), float(sample.response.min())
    if distinct == 2 and len(np.unique(sample.response)) == 2:
        return ResponseKind("yes/no")
    is_whole = not (y % 1).any()
    if least < 0 or sample.design.formula.offsets:
        return ResponseKind("plain")
    ceiling = _ceiling(y, is_whole, distinct) if y.max() == sample.response.max() else None
    if (
        is_whole
        and ceiling is not None
        and np.mean(y == 0) > 5 * np.mean(y == ceiling)
        and y.mean() < ceiling / 4
    ):
        ceiling = None  # counts whose last class is open
    floor = 1.0 if least == 1 and ceiling is not None and ceiling <= _MOST_POINTS else 0.0
    ends = [end for end in (floor, ceiling) if end is not None]
    heap = max(((end, float((y == end).mean())) for end in ends), key=lambda pair: pair[1])
    if ceiling is not None:
        return ResponseKind("bounded", floor, ceiling, heap)
    if (
        is_whole
        and least <= 1
        and np.median(y[y > 0]) < (100 if len(y) > _TOO_FEW_TO_TELL else len(y))
        and _is_skewed(y)
        and _impossible(sample, 0.0, None) >= LEAST_IMPOSSIBLE
    ):
        return ResponseKind("counts", 0.0, None, heap)
    return ResponseKind("zeros" if heap[1] >= LEAST_HEAP else "plain", 0.0, None, heap)


def _impossible(sample: Sample, floor: float | None, ceiling: float | None, sds: float = 1.96) -> float:
    """The share of rows that would lie beyond a bound if they erred by so many residual SDs."""
    fit = sample.fit
    reach = sds * np.sqrt(fit.variances(sample.x) / sample.weights) * fit.y_unit
    ends: list[Floats] = [sample.fitted + side * reach for side in (-1, 1)]
    if fit.branches:
        ends = [fit.design.transform.backward(end, fit.branches, hold=True) for end in ends]
    low, high = np.minimum(*ends), np.maximum(*ends)
    is_out = (low < (-np.inf if floor is None else floor)) | (high > (np.inf if ceiling is None else ceiling))
    return float(is_out[sample.drawn].mean())


def passed_bounds(sample: Sample, kind: ResponseKind) -> dict[str, float]:
    """The options that would keep the limits of these rows possible, if any is not."""
    limits = predict_rows(sample.fit, sample.selection, sample.weights, Request(level=0.96), strict=False)
    found = {}
    if kind.floor is not None and (limits["lower"] < kind.floor).any():
        found["floor"] = kind.floor
    if kind.ceiling is not None and (limits["upper"] > kind.ceiling).any():
        found["ceiling"] = kind.ceiling
    return found


def response_finding(sample: Sample, kind: ResponseKind) -> Finding:
    fit, name = sample.fit, label(sample.design.transform.base)
    if kind.name == "yes/no" and len(np.unique(sample.fitted.round(9))) <= fit.rank and not fit.groups:
        return Finding("response", "ok", f"{name} takes two values, and the model gives each group's share.")
    if kind.name == "yes/no":
        message: str = Hinted(
            f"{name} takes only two values, and a line is the wrong model for a yes/no response: it can "
            "predict chances below 0 or above 1. Use logistic regression.",
            "That is glm(), or --family binomial.",
        )
        return Finding("response", "warn", message, blames=[name])
    share = _impossible(sample, kind.floor, kind.ceiling)
    heap = f"{percent(kind.heap[1])} of them {kind.heap[0]:g}"
    if kind.needs_family:
        held = "whole numbers, as counts are" if kind.name == "counts" else "amounts"
        message = Hinted(
            f"{name} holds {held}{f', {heap}' if kind.heap[1] else ''}. These are skewed near 0, "
            f"and a line gives {percent(share)} of the rows a prediction limit below 0. "
            f"Use {_MODELS[kind.name]} regression, whose means stay above 0.",
            f"That is glm(), or --family {'auto' if kind.name == 'counts' else 'quasipoisson'}.",
        )
        return Finding("response", "warn", message, size=share, blames=[name])
    if share < LEAST_IMPOSSIBLE:
        return Finding("response", "ok", f"A line suits the values that {name} takes.")
    span = (
        "never falls below 0" if kind.ceiling is None else f"stays within {kind.floor:g} and {kind.ceiling:g}"
    )
    seen = f"{name} {span}{f', with {heap}' if kind.heap[1] >= LEAST_HEAP else ''}"
    is_held = fit.spec.floor is not None if kind.ceiling is None else fit.spec.ceiling is not None
    # A bound that stops the line itself for many rows only hides a wrong form.
    is_held = is_held and (
        kind.is_lumpy or _impossible(sample, kind.floor, kind.ceiling, 0.0) < _MOST_STOPPED
    )
    if is_held and (fit.covariance.is_sandwich or not kind.is_lumpy):
        message = f"{seen}, and predictions are held to that. Near a bound the slopes are only averages."
        return Finding("response", "ok", message, size=share)
    message = f"{seen}, but the line gives {percent(share)} of the rows a prediction limit beyond that."
    return Finding("response", "warn", message, size=share)
