"""Do the residuals curve: in a predictor, in the fitted values, or where two predictors meet?"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, islice

import numpy as np

from fitline.diagnostics.dependence import Dependence
from fitline.diagnostics.evidence import STAIRS, Covariate, Evidence, Refit
from fitline.diagnostics.finding import Finding, no_sign, slight
from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.formula.evaluate import is_spline
from fitline.formula.nodes import Name, columns_of, label, spell
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import f_upper
from fitline.results.numbers import p_phrase, percent

ALPHA = 0.011
LEAST_SIZE = 0.2  # the curve's root mean square, in residual SDs
_HINTS, _LEAST_HINT = {"interaction": 0.025, "bend": 0.03}, 0.15  # their false alarms, and their size
_FACTORIAL = 0.05  # of two factors, whose interaction any analysis would test
_SWAY = 0.4  # the SD of a slope, as a share of it
_RIVAL = 0.75  # of what a curve explains
FEW_ROWS = 200  # in so few, a curve that is real is also large
_MOST_CURVES, _MOST_PAIRED, _MOST_REPEATED_VALUES = 5, 6, 20
MOST_CROSSED_LEVELS, _MOST_LEVELS = 7, 10  # of a factor that meets another, or one column
_MOST_IN_FULL, _FEWEST_TO_SCREEN = 6, 1000  # predictors, and rows


@dataclass(frozen=True)
class Shape:
    kind: str  # bend, wave, repeats, fitted or interaction
    name: str
    build: Callable[[], Floats]
    share: float  # of the false-alarm budget
    covariate: Covariate | None = None
    term: str = ""

    @cached_property
    def columns(self) -> Floats:
        """Among many predictors, most are never needed."""
        return self.build()


@dataclass(frozen=True)
class Curve:
    shape: Shape
    upwards: bool
    explained: float  # share of the residual variance
    p_value: float
    rival: str = ""  # an interaction that would explain about as much


def _spline(covariate: Covariate, knots: int) -> Floats:
    """The non-linear columns of a natural cubic spline with knots at quantiles."""
    at = np.unique(
        np.quantile(covariate.distinct, np.linspace(0.02, 0.98, min(knots, len(covariate.distinct))))
    )
    cubes = np.maximum(covariate.values - at[:, None], 0)
    cubes *= cubes * cubes
    steps = (cubes[:-1] - cubes[-1]) / (at[-1] - at[:-1, None])
    return np.asarray(steps[:-1] - steps[-1]).T


def _products(a: Floats, b: Floats) -> Floats:
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)


def _repeats(covariate: Covariate) -> Floats:
    return np.asarray(covariate.values[:, None] == covariate.distinct[1:], float)


def _has_repeats(covariate: Covariate) -> bool:
    return len(covariate.distinct) <= min(len(covariate.values) / 2, _MOST_REPEATED_VALUES)


def shapes_of(evidence: Evidence) -> Iterator[Shape]:
    n, design = evidence.sample.n, evidence.fit.design
    curving = [covariate for covariate in evidence.covariates if len(covariate.distinct) > 2]
    for covariate in curving:
        share = 1 / len(curving)
        yield Shape("bend", covariate.label, partial(np.square, covariate.values[:, None]), share, covariate)
        if len(covariate.distinct) > 3 and _has_repeats(covariate):
            yield Shape("repeats", covariate.label, partial(_repeats, covariate), share / 2, covariate)
        elif len(covariate.distinct) > 3 and n >= 15:
            spline = partial(_spline, covariate, 4 if n < 60 else 7 if n < 400 else 10)
            yield Shape("wave", covariate.label, spline, share / 2, covariate)
    if len(design.terms) > 1:
        yield Shape("fitted", "the fitted values", partial(np.square, evidence.fitted[:, None]), 0.3)
    # What differs between groups along a spline is seldom just a tilt.
    predictors = [
        (c.node, c.values[:, None] ** np.arange(1, 4) if is_spline(c.node) else c.values[:, None])
        for c in evidence.covariates
    ]
    predictors += [
        (node, (codes[:, None] == np.arange(1, codes.max() + 1)) * 1.0)
        for node, codes in evidence.factors
        if 0 < codes.max() < _MOST_LEVELS
    ]
    crossed = [set(columns_of(*term.nodes)) for term in design.terms]
    pairs = [
        (a, b)
        for a, b in combinations(islice(predictors, _MOST_PAIRED), 2)
        if not any(set(columns_of(a[0], b[0])) <= names for names in crossed)
        and (
            min(a[1].shape[1], b[1].shape[1]) == 1 or max(a[1].shape[1], b[1].shape[1]) < MOST_CROSSED_LEVELS
        )
    ]
    for (first, a), (second, b) in pairs:
        name, term = f"{label(first)} and {label(second)}", f"{spell(first)}:{spell(second)}"
        yield Shape("interaction", name, partial(_products, a, b), 0.3 / len(pairs), term=term)


def allowance(shape: Shape, refit: Refit) -> Floats:
    """Columns flexible enough that what is left of this curve cannot pass for another flaw."""
    covariate = shape.covariate or Covariate(Name(""), refit.evidence.fitted)
    if shape.kind == "interaction" or refit.df < 12:
        return shape.columns
    if _has_repeats(covariate):
        return _repeats(covariate)
    columns = [covariate.values[:, None] ** 2, _spline(covariate, min(14, 3 + refit.df // 20))]
    if shape.covariate and covariate.raw.min() > 0 and refit.df > 40:
        columns.append(np.log(covariate.raw / covariate.raw.max())[:, None])
    return np.hstack(columns)


def _promising(shapes: list[Shape], refit: Refit) -> list[Shape]:
    """Among many predictors, those whose square, cube or staircase the residuals follow most closely."""
    covariates = {shape.name: shape.covariate for shape in shapes if shape.covariate}
    if len(covariates) <= _MOST_IN_FULL or refit.n < _FEWEST_TO_SCREEN:
        return shapes
    precision, pull = refit.precision * refit.kept, refit.residuals * refit.root_precision * refit.kept
    powers = np.empty((2 * len(covariates), len(pull)))
    for own, square, cube in zip(covariates.values(), powers[::2], powers[1::2], strict=True):
        square[:] = own.bend
        np.multiply(square, own.values, cube)
    # Another predictor may stand in for most of a power, and then only the rest shows in the residuals.
    gains = (powers @ pull) ** 2 / (refit.projection.squares_left(powers.T) + 1e-7 * precision.sum())
    steps = [
        np.bincount(own.stairs, pull) ** 2 @ (1 / (np.bincount(own.stairs, precision) + 1e-300))
        for own in covariates.values()
    ]
    scores = np.maximum(
        gains.reshape(-1, 2).max(axis=1), (np.array(steps) - STAIRS * refit.rss / refit.n) / 2
    )
    chosen = {[*covariates][k] for k in np.argsort(scores)[-_MOST_IN_FULL:]}
    return [shape for shape in shapes if not shape.covariate or shape.name in chosen]


def strongest_curve(
    refit: Refit,
    shapes: list[Shape],
    dependence: Dependence,
    least_size: float = LEAST_SIZE,
    alpha: float = ALPHA,
) -> Curve | None:
    """An F test for adding each shape, held to its share of `alpha`."""
    if not shapes or refit.exhausted:
        return None
    weights, e = refit.root_precision * refit.kept, refit.residuals * refit.kept
    budget, stop, best = alpha / sum(shape.share for shape in shapes), 0, -math.inf
    shapes = _promising(shapes, refit)
    columns = np.concatenate([shape.columns.T for shape in shapes])
    sizes = np.sqrt(np.einsum("kn,kn,n->k", columns, columns, weights**2))
    left = np.asfortranarray(refit.projection.residuals(columns.T))
    left *= weights[:, None]
    left /= np.where(sizes > 0, sizes, 1)
    strongest = None
    for shape in shapes:
        own, stop = left[:, stop : stop + shape.columns.shape[1]], stop + shape.columns.shape[1]
        values, vectors = np.linalg.eigh(own.T @ own)
        free = values > 1e-9
        df = int(free.sum())
        if not df or refit.df - df < min(3, refit.evidence.fit.df_residual - 1):
            continue
        along = (e @ own) @ vectors[:, free]
        gain = float(along**2 @ (1 / values[free]))
        variance = max(refit.rss - gain, 1e-300) / (refit.df - df)
        f = gain / df / variance
        if dependence.found:
            f /= dependence.inflation(own @ (vectors[:, free] @ (along / values[free])))
        matters = gain / variance - df >= least_size**2 * refit.n
        score = (
            -refit.df * math.log(max(1 - gain / refit.rss, 1e-300)) - 3 * df - 4 * (shape.covariate is None)
        )
        if matters and (p := f_upper(f, df, refit.df - df)) < budget * shape.share and score > best:
            best, strongest = score, Curve(shape, bool(e @ own[:, 0] > 0), gain / refit.rss, p)
    return strongest


def _may_be_codes(covariate: Covariate | None) -> bool:
    """These get a remark of their own."""
    return (
        covariate is not None
        and len(covariate.distinct) == covariate.raw.max() <= 4 * covariate.raw.min() == 4
    )


def _sways_a_slope(fit: Fit, curve: Curve) -> bool:
    """Whether it varies a slope by much, beside that slope's own size."""
    own = curve.shape.covariate
    names = [spell(own.node)] if own else curve.shape.term.split(":")
    terms = (term for term in fit.design.terms if term.width == len(term.nodes) == 1)
    t = [fit.coefficients[term.start]["statistic"] for term in terms if spell(*term.nodes) in names]
    return any(curve.explained * fit.df_residual > (_SWAY * each) ** 2 for each in t)


def hinted_curve(refit: Refit, shapes: list[Shape], dependence: Dependence) -> Curve | None:
    """A large bend or interaction, for which a few rows can give no more than a hint. Among many rows, one
    that explains little and yet changes a slope."""
    fit, is_few = refit.evidence.fit, refit.n <= FEW_ROWS
    found = []
    for kind, alpha in _HINTS.items():
        own = [shape for shape in shapes if shape.kind == kind and not _may_be_codes(shape.covariate)]
        alpha *= 1.5 if fit.family else 1  # which has fewer other checks
        if kind == "interaction" and len(fit.design.terms) == len(refit.evidence.factors) == 2:
            alpha = _FACTORIAL
        own = own if len(own) <= _MOST_IN_FULL or is_few or kind == "interaction" else []
        curve = strongest_curve(refit, own, dependence, _LEAST_HINT if is_few else _LEAST_HINT / 4, alpha)
        if curve and (is_few or _sways_a_slope(fit, curve)):
            found.append(curve)
    return min(found, key=lambda curve: curve.p_value, default=None)


def hint_words(curve: Curve) -> str:
    shape = curve.shape
    seen = f"{shape.name} may interact" if shape.term else f"The effect of {shape.name} may curve"
    doubt = "among so many checks is no proof" if curve.p_value > 0.001 else "is too little for a warning"
    remedy = f"add {shape.term}" if shape.term else "try a log or a square"
    return (
        f"{seen} ({p_phrase(curve.p_value)}, {percent(curve.explained)} of the residual variance), "
        f"which {doubt}. If you have reason to expect it, {remedy}."
    )


def _with_rival(curve: Curve, refit: Refit, shapes: list[Shape], dependence: Dependence) -> Curve:
    """In a few rows, slopes that differ between groups can hardly be told from a curve."""
    if (covariate := curve.shape.covariate) is None or refit.n > FEW_ROWS:
        return curve
    terms = {f"{spell(covariate.node)}:{spell(node)}" for node, _ in refit.evidence.factors}
    other = hinted_curve(refit, [shape for shape in shapes if shape.term in terms], dependence)
    is_close = other and other.explained > _RIVAL * curve.explained
    return replace(curve, rival=other.shape.term) if other and is_close else curve


class CurveFinder:
    def __init__(self, evidence: Evidence) -> None:
        self.shapes = list(shapes_of(evidence))

    def __call__(self, refit: Refit, dependence: Dependence) -> tuple[list[Curve], Refit]:
        """The curves found, strongest first, and the refit that allows for them."""
        curves: list[Curve] = []
        shapes = self.shapes
        while len(curves) < _MOST_CURVES and (curve := strongest_curve(refit, shapes, dependence)):
            curves.append(curve if curves else _with_rival(curve, refit, shapes, dependence))
            refit = refit.adding(allowance(curve.shape, refit))
            shapes = [shape for shape in shapes if shape.name != curve.shape.name]
        return curves, refit


def linearity_finding(
    curves: list[Curve], n: int, has_outliers: bool, small: Curve | None = None, hint: Curve | None = None
) -> Finding:
    if not curves and hint:
        return Finding(
            "linearity",
            "ok",
            f"The residuals may depend on {hint.shape.name}, though not enough to warn.",
        )
    if not curves and small:
        return slight("linearity", f"The residuals depend on {small.shape.name}")
    if not curves:
        return no_sign("linearity", "of a curve in the residuals", n)
    first, name = curves[0], curves[0].shape.name
    bend = (
        f"The residuals curve in {name}: the line is too {'low' if first.upwards else 'high'} at both ends."
    )
    seen = {
        "wave": f"The residuals follow a curve in {name}.",
        "repeats": f"Where values of {name} repeat, their means lie off the line (lack of fit).",
        "fitted": f"The effects do not simply add up. {bend}",
        "interaction": f"{name} interact: the effect of one depends on the other.",
    }.get(first.shape.kind, bend)
    also = (
        " The residuals also depend on "
        f"{listing(curve.shape.term or curve.shape.name for curve in curves[1:])}."
        if curves[1:]
        else ""
    )
    also += f" Unequal slopes ({first.rival}) would look much the same." if first.rival else ""
    size = (
        f"This is {percent(first.explained)} of the residual variance"
        f"{', outlying rows aside' if has_outliers else ''}; "
        "the coefficients are only averages, and predictions are biased."
    )
    blamed = [curve.shape.term or curve.shape.name for curve in curves]
    return Finding("linearity", "warn", f"{seen}{also} {size}", [], first.p_value, first.explained, blamed)
