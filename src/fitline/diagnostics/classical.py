"""The textbook tests by name, for those who must report them. check() does not rest on these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.data.source import Source
from fitline.diagnostics.evidence import standardised
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.sampling import draw_sample
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import chi_square_upper, f_upper, normal_upper, ratio
from fitline.numerics.projection import Projection
from fitline.results.blocks import Block, Record, field, paragraphs, tabulate, test_columns
from fitline.results.notes import Note, noted
from fitline.results.numbers import number
from fitline.results.result import Result

SHAPIRO_ROWS, EXACT_DURBIN_WATSON = 5000, 1000
_TITLES = {
    "shapiro_wilk": "Shapiro-Wilk W (normality)",
    "breusch_pagan": "Breusch-Pagan χ² (constant variance)",
    "reset": "RESET F (linearity)",
    "durbin_watson": "Durbin-Watson d (independence)",
}


@dataclass(frozen=True, repr=False, eq=False)
class ClassicalTests(Result):
    shapiro_wilk: Record
    breusch_pagan: Record
    reset: Record
    durbin_watson: Record
    notes: list[Note]

    def records(self) -> list[Record]:
        values = self.to_dict()
        return [{"test": name, **values[name]} for name in _TITLES]

    def blocks(self) -> Sequence[Block]:
        columns = {
            "": field("test", _TITLES.__getitem__),
            **test_columns("Statistic"),
            "Statistic": field("statistic", number),
        }
        return [tabulate(self.records(), columns | {"df": field("df", str)}), *paragraphs(self.notes)]


def classical_tests(fit: Fit, source: Source) -> ClassicalTests:
    """Loads the columns in use. In a weighted fit the residuals are first scaled by the weights' roots."""
    from scipy.stats import shapiro

    fit.require_least_squares("Each classical test")
    fit.require_linear("Each classical test")
    if fit.groups:
        raise FitlineError(
            "The classical tests do not allow for absorbed or random effects. Use check(), which does."
        )
    fit.require_residuals("Each test of the residuals")
    sample = draw_sample(fit, source, size=fit.n)
    x, n, notes = fit.basis.well_conditioned(sample.x), sample.n, list[str]()
    residuals = sample.residuals / math.sqrt(fit.covariance.variance)
    e = residuals * np.sqrt(sample.weights)

    some = e if n <= SHAPIRO_ROWS else np.random.default_rng(1965).choice(e, SHAPIRO_ROWS, replace=False)
    if n > SHAPIRO_ROWS:
        notes.append(
            f"Shapiro-Wilk is defined up to {SHAPIRO_ROWS:,} rows, so it used a seeded sample of that many."
        )
    normality = shapiro(some)[:2] if n >= 3 and np.ptp(some) else (math.nan, math.nan)

    auxiliary, squares = Projection(x.with_columns(np.ones((n, 1))), np.ones(n)), e**2 - (e**2).mean()
    explained = squares - auxiliary.residuals(squares)
    koenker = (
        n * ratio(explained @ explained, squares @ squares)
        if auxiliary.rank > 1 and squares @ squares > 1e-20 * n
        else math.nan
    )

    line = (
        standardised(sample.line) if fit.design.formula.intercept else sample.line / np.abs(sample.line).max()
    )
    richer = Projection(x.with_columns(np.column_stack([line**2, line**3])), sample.weights)
    rss, added = float(sample.weights @ richer.residuals(residuals) ** 2), richer.rank - fit.rank
    reset = ratio(ratio(e @ e - rss, added), ratio(rss, richer.df)) if fit.df_model else math.nan

    obstacle = "rows with frequencies have no order" if source.has_frequencies else None
    obstacle = "an earlier response is among the predictors" if fit.has_lagged_response else obstacle
    d = math.nan if obstacle else float(np.diff(e) @ np.diff(e) / (e @ e))
    q = sample.x.dot(fit.solution.root) * np.sqrt(sample.weights)[:, None]
    method = "exact" if n <= EXACT_DURBIN_WATSON else "from its exact mean and variance"
    notes.append(
        f"Durbin-Watson does not apply, since {obstacle}."
        if obstacle
        else "Durbin-Watson takes the rows in "
        f"{f'the order of {fit.spec.order}' if fit.spec.order else 'file order'}; "
        f"its two-sided p is {method}."
    )
    return ClassicalTests(
        _test(float(normality[0]), float(normality[1])),
        _test(koenker, chi_square_upper(koenker, auxiliary.rank - 1), auxiliary.rank - 1),
        _test(reset, f_upper(reset, added, richer.df), added) | {"df_residual": richer.df},
        _test(d, _durbin_watson_p(d, q)),
        noted("method", notes),
    )


def _test(statistic: float, p_value: float, df: int | None = None) -> Record:
    return {"statistic": statistic, "p_value": p_value, "df": df}


def _durbin_watson_p(d: float, q: Floats) -> float:
    """For orthonormal columns q (n, r). Under the null, d is a ratio of quadratic forms in normals."""
    n, r = q.shape
    df, steps = n - r, np.diff(q, axis=0)
    if df < 2 or math.isnan(d):
        return math.nan
    if n > EXACT_DURBIN_WATSON:
        second = np.diff(steps, axis=0, prepend=0, append=0)
        trace = 2 * (n - 1) - (steps**2).sum()
        square_trace = 6 * n - 8 - 2 * (second**2).sum() + ((steps.T @ steps) ** 2).sum()
        variance = 2 * (square_trace - trace**2 / df) / (df * (df + 2))
        return 2 * normal_upper(abs(d - trace / df) / math.sqrt(variance))
    differences = np.diff(np.linalg.qr(q, mode="complete")[0][:, r:], axis=0)
    weights = np.linalg.eigvalsh(differences.T @ differences) - d
    smaller = _chance_negative(weights if weights.sum() > 0 else -weights)
    return min(2 * smaller, 2 * (1 - smaller))


def _chance_negative(weights: Floats) -> float:
    """P(sum of w z² < 0). Inverting through the saddle point keeps small values accurate."""
    from scipy.integrate import quad
    from scipy.optimize import minimize_scalar

    if weights.min() >= 0:
        return 0.0

    def log_integrand(s: complex) -> complex:
        return complex(-0.5 * np.log(1 + 2 * s * weights).sum() - np.log(s))

    edge = -0.5 / weights.min()
    search = {"bounds": (1e-12, 1 - 1e-12), "method": "bounded", "options": {"xatol": 1e-12}}
    c = edge * minimize_scalar(lambda u: log_integrand(u * edge).real, **search).x
    width = 1 / math.sqrt(2 * ((weights / (1 + 2 * c * weights)) ** 2).sum() + 1 / c**2)
    peak = log_integrand(c).real
    area = quad(lambda t: np.exp(log_integrand(c + 1j * t * width) - peak).real, 0, np.inf, limit=200)[0]
    return float(area * width * math.exp(peak) / math.pi)
