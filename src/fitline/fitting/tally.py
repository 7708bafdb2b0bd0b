"""The main pass: each chunk becomes cross-products and a tally of the rows behind them."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fitline.data.chunk import Chunk
from fitline.errors import FitlineError, quoted
from fitline.formula.design import Design
from fitline.formula.nodes import columns_of
from fitline.formula.selection import Selection
from fitline.numerics.arrays import Floats, unordered_hash
from fitline.numerics.moments import Moments, exact_moments, fast_moments

RESPONSE = ""  # the key, among the profiles, of the response on its own scale
_WORD = 1 << 64


@dataclass(frozen=True)
class Tally:
    rows: int
    n: int
    gaps: Mapping[str, int]
    filled: Mapping[str, int]
    zero_weights: int
    log_weights: float
    log_jacobian: float
    fingerprint: int  # of the responses used and their weights, in any order
    dropped_rows: tuple[int, int]  # the sum of their numbers, and of their squares
    columns: tuple[str, ...]
    profiles: Floats  # (3, columns): the least, the greatest and the mean value used

    def span(self, name: str) -> tuple[float, float]:
        least, greatest, _ = self.profiles[:, self.columns.index(name)].tolist()
        return least, greatest

    def mean(self, name: str) -> float:
        return float(self.profiles[2, self.columns.index(name)])

    def merge(self, other: "Tally") -> "Tally":
        a, b, n = self.profiles, other.profiles, self.n + other.n
        mean = a[2] + (b[2] - a[2]) * (other.n / max(n, 1))
        both = np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1]), mean])
        shift, count, (total, squares) = self.rows, other.rows - other.n, other.dropped_rows
        moved = total + count * shift, squares + 2 * shift * total + count * shift**2
        return Tally(
            self.rows + other.rows,
            n,
            Counter(self.gaps) + Counter(other.gaps),
            Counter(self.filled) + Counter(other.filled),
            self.zero_weights + other.zero_weights,
            self.log_weights + other.log_weights,
            self.log_jacobian + other.log_jacobian,
            (self.fingerprint + other.fingerprint) % _WORD,
            (self.dropped_rows[0] + moved[0], self.dropped_rows[1] + moved[1]),
            self.columns,
            both if self.n and other.n else a if self.n else b,
        )


@dataclass(frozen=True)
class Summary:
    tally: Tally
    moments: Moments | None

    def merge(self, other: "Summary") -> "Summary":
        a, b = self.moments, other.moments
        return Summary(self.tally.merge(other.tally), a.merge(b) if a and b else a or b)


def summarise(design: Design, exact: bool, chunk: Chunk) -> Summary:
    """Plain columns are first taken on trust: a gap in one shows in the sums, at no extra cost."""
    if design.plain:
        try:
            return _summarise(design, exact, chunk, design.rule.select(chunk, trusted=design.plain))
        except FitlineError:
            pass  # the careful run below drops the rows with gaps, or reports the true cause
    return _summarise(design, exact, chunk, design.rule.select(chunk))


def _summarise(design: Design, exact: bool, chunk: Chunk, selection: Selection) -> Summary:
    formula = design.formula
    measured = (
        dict.fromkeys([*columns_of(formula.response), *formula.needed_columns])
        if formula.groups
        else formula.columns
    )
    numeric = [name for name in measured if design.variables[name].kind != "text"]
    profiles = np.zeros((3, len(numeric) + 1))
    moments, jacobian, fingerprint = None, 0.0, 0
    if selection.n:
        rows = design.rows(selection, response=True, precise=exact)
        has_means = design.formula.intercept and selection.weights is None  # in the gram's first row
        moments = (
            exact_moments(rows, selection.weights)
            if exact
            else fast_moments(rows, selection.weights, not has_means)
        )
        if not np.isfinite(diagonal := moments.gram.diagonal()).all():
            name = [*design.names, "the response"][int(np.argmin(np.isfinite(diagonal)))]
            raise FitlineError(
                f"The values of {quoted(name)} or the weights are too large to square. Rescale them."
            )
        base = design.response(design.evaluator(selection))
        words = base.view(np.uint64)
        if selection.weights is not None:
            words = words + (selection.weights - 1.0).view(np.uint64) * np.uint64(3)
        jacobian, fingerprint = design.transform.log_jacobian(base), unordered_hash(words)
        at = design.dense_at
        summed = np.zeros((3, design.width + 1))
        summed[:, at] = (
            moments.lowest,
            moments.highest,
            (moments.gram[0, at] if moments.sums is None else moments.sums) / selection.n,
        )
        summed = (summed + design.centre) * design.unit
        places = [design.plain.get(name) for name in numeric]
        places.append(design.width if design.width in places else None)
        profiles[:] = summed[:, [place or 0 for place in places]]
        means_known = has_means or moments.sums is not None
        for j, place in enumerate(places):
            values = selection.columns[numeric[j]] if j < len(numeric) else base
            if place is None:
                profiles[:2, j] = np.min(values), np.max(values)
            if place is None or not means_known:
                profiles[2, j] = np.mean(values)
    dropped = np.arange(0) if selection.kept is None else np.delete(np.arange(chunk.size), selection.kept)
    log_weights = 0.0 if selection.weights is None else float(np.log(selection.weights).sum())
    tally = Tally(
        rows=chunk.size,
        n=selection.n,
        gaps=selection.gaps,
        filled=selection.filled,
        zero_weights=selection.zero_weights,
        log_weights=log_weights,
        log_jacobian=jacobian if math.isfinite(jacobian) else math.nan,
        fingerprint=fingerprint,
        dropped_rows=(int(dropped.sum()), int(dropped @ dropped)),
        columns=(*numeric, RESPONSE),
        profiles=profiles,
    )
    return Summary(tally, moments)
