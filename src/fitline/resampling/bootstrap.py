"""bootstrap(): errors and intervals from the spread of the estimates over resamples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.data.source import Source
from fitline.engine.progress import in_steps
from fitline.engine.threads import ONE_BLAS_THREAD
from fitline.errors import FitlineError, listing
from fitline.fitting.fit import Fit
from fitline.formula.titles import every_title
from fitline.inference.combinations import Function
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import normal_upper, t_critical
from fitline.options import MOST_SEED, check_count
from fitline.resampling.refits import Refits, refits_of
from fitline.resampling.schemes import MANY_PIECES, Scheme, scheme_for
from fitline.resampling.units import MOST_CELLS, every_row
from fitline.results.blocks import Heading, Record, estimate_columns, field, ratio_columns, tabulate, whole
from fitline.results.notes import Note
from fitline.results.result import Listing

FEWEST_RESAMPLES, MOST_RESAMPLES = 50, 1_000_000
_CELLS_AT_ONCE, _FITS_AT_ONCE, _MANY_FAILED = 250_000, 10, 0.05


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Bootstrap(Listing):
    resamples: int
    n_failed: int  # resamples that could not estimate every row


def _some(scheme: Scheme, refits: Refits, count: int, rng: np.random.Generator) -> Floats:
    return refits(scheme.draw(count, rng))


def _summary(term: str, estimate: float, draws: Floats, tail: float) -> Record:
    draws = draws[np.isfinite(draws)]
    is_enough = math.isfinite(estimate) and len(draws) >= FEWEST_RESAMPLES / 2
    low, high = (
        np.quantile(draws, [tail, 1 - tail], method="weibull").tolist() if is_enough else (math.nan,) * 2
    )
    error = float(draws.std(ddof=1)) if is_enough else math.nan
    limits = {"conf_low": low, "conf_high": high}
    return {"term": term, "estimate": estimate, "std_error": error, **limits, "resamples": len(draws)}


def _notes(fit: Fit, scheme: Scheme, rows: Sequence[Record], total: int, failed: int) -> Iterator[Note]:
    yield Note(
        "method",
        f"From {total:,} resamples of {scheme.words}. The limits are percentiles, "
        "widened for a small sample.",
    )
    if scheme.pieces < MANY_PIECES:
        yield Note("caution", "With so few independent pieces to resample, the intervals may be too narrow.")
    if failed:
        cause = "a level or a term was absent" + (", or the response was separated" if fit.family else "")
        yield Note(
            "rows",
            f"{failed:,} resamples could not estimate every row, since {cause}. Each row uses the rest.",
        )
    known = (row for row in rows if math.isfinite(row["estimate"]))
    if names := listing((row["term"] for row in known if row["resamples"] < (1 - _MANY_FAILED) * total), 4):
        yield Note("caution", f"So many failed for {names} that the interval is too narrow, or biased.")
    if fit.family and fit.family.theta < math.inf:
        yield Note("method", "θ is held at its estimate.")


def _resting_on_one_unit(fit: Fit) -> Floats:
    """1 for each coefficient, and NaN for one that a single cluster determines, whose own variation no
    resample shows."""
    return np.array([math.nan if math.isnan(row["std_error"]) else 1.0 for row in fit.coefficients])


@ONE_BLAS_THREAD
def bootstrap(fit: Fit, source: Source, resamples: int, expression: str | None, seed: int) -> Bootstrap:
    check_count("resamples", resamples, FEWEST_RESAMPLES, min(MOST_RESAMPLES, MOST_CELLS // fit.design.width))
    check_count("seed", seed, 0, MOST_SEED)
    fit.require_residuals("The bootstrap")
    if fit.pooling:
        raise FitlineError(
            "Each resample would need imputations of its own. The pooled errors allow for the gaps; "
            'for an uneven spread, add se="hc3".'
        )
    function = None if expression is None else Function.of(fit, expression)
    scheme = scheme_for(rows := every_row(fit, source, "The bootstrap"))
    refits, cells = refits_of(rows, scheme)
    # The batches depend on the data alone, so that the draws are the same on any machine.
    size = max(_CELLS_AT_ONCE // cells, min(32, 64 * _CELLS_AT_ONCE // cells), 1) if cells else _FITS_AT_ONCE
    sizes = np.diff(np.append(np.arange(0, resamples, size), resamples)).tolist()
    seeds = np.random.default_rng(seed).spawn(len(sizes))
    tasks = [partial(_some, scheme, refits, count, rng) for count, rng in zip(sizes, seeds, strict=True)]
    draws = np.vstack(list(in_steps("Resampling", tasks))) * _resting_on_one_unit(fit)

    # Percentiles fall short in a small sample, as z does of t (Hesterberg 2015).
    pieces = scheme.pieces
    tail = normal_upper(math.sqrt(pieces / (pieces - 1)) * float(t_critical(fit.level, pieces - 1)))
    shown = draws.T[fit.design.formula.absorbs :]
    found = [
        _summary(row["term"], row["estimate"], own, tail)
        for row, own in zip(fit.reported, shown, strict=True)
    ]
    failed = int(np.isnan(shown[[row["resamples"] > 0 for row in found]]).any(axis=0).sum())
    found = fit.with_ratios(found)
    columns = {"": field("term", str), **estimate_columns(fit.level)}
    if function is not None and expression is not None:
        value = function(np.array([[fit.coefficients[j]["estimate"]] for j in function.places]))
        found.append(_summary(expression, float(value[0]), function(draws.T[function.places]), tail))
    elif fit.ratio_name:
        columns = {"": field("term", str), **ratio_columns(fit.ratio_name, fit.level)}
    columns |= (
        {"Resamples": field("resamples", whole)} if any(row["resamples"] < resamples for row in found) else {}
    )
    notes = list(_notes(fit, scheme, found, resamples, failed))
    return Bootstrap(
        found,
        notes,
        tabulate(found, columns),
        [Heading("Bootstrap")],
        every_title(fit.design),
        resamples=resamples,
        n_failed=failed,
    )
