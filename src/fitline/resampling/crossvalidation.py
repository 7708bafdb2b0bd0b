"""cv(): each fold is predicted by the model fitted to the others, or in time to those before it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Literal

import numpy as np

from fitline.data.source import Source
from fitline.engine.progress import in_steps
from fitline.engine.threads import ONE_BLAS_THREAD
from fitline.errors import FitlineError
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import fit_model
from fitline.fitting.passes import over_batches
from fitline.fitting.sampling import Sample
from fitline.formula.evaluate import learner_of
from fitline.formula.nodes import calls_in
from fitline.numerics.arrays import Ints
from fitline.options import MOST_SEED, check_count
from fitline.resampling.accuracy import Accuracy, Errors, accuracy, errors_in
from fitline.resampling.deletion import Training, fold_errors, fold_sums, single_row_errors
from fitline.resampling.units import MOST_CELLS, Units, clusters_of, every_row, periods_of
from fitline.results.notes import Note, noted

Folds = int | Literal["loo"]
MOST_FOLDS, MOST_REFITTED_ROWS = 1_000_000, 400_000_000
_CHEAP_REFITS, _CHEAP_ROWS, _STREAMED_ROWS, _MOST_STREAMED_FOLDS = 1000, 2_000_000, 50_000, 100
_SPAN_KEEPING = ("scale", "center", "standardize", "poly")


@dataclass(frozen=True)
class Split:
    units: Units
    count: int  # of the folds, with any that only train
    first: int  # the earliest that is predicted
    is_one_by_one: bool
    assign: Callable[[FittedBatch], Ints]

    @property
    def is_forward(self) -> bool:
        return self.units.kind == "periods"


def units_for(fit: Fit) -> Units:
    return periods_of(fit) or next(iter(clusters_of(fit)), Units("rows"))


def _scattered(count: int, seed: int, batch: FittedBatch) -> Ints:
    """By a hash of the row's number (Steele, Lea and Flood 2014), so that no chunk needs the others."""
    words = (batch.row.astype(np.uint64) + np.uint64(seed)) * np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray((words >> np.uint64(32)) * np.uint64(count) >> np.uint64(32), np.intp)


def _split(fit: Fit, rows: Sample, folds: Folds, seed: int) -> Split:
    units = units_for(fit)
    codes, first = units.codes(rows), 0
    total = int(codes.max()) + 1
    if total < 2:
        raise FitlineError(f"Cross-validation needs two or more {units.words}.")
    if units.kind == "periods":
        # The first fit needs rows enough to stand for the model.
        enough = int(np.searchsorted(np.cumsum(np.bincount(codes)), 2 * fit.parameters + 5)) + 1
        start = min(max(enough, total // 5), total - 1)
        count, first = total - start if folds == "loo" else min(folds, total - start), 1
        found = np.where(codes < start, 0, 1 + (codes - start) * count // (total - start))
        return Split(units, count + 1, first, count == total - start, lambda batch: found)
    count = total if folds == "loo" else min(folds, total)
    found = np.random.default_rng(seed).permutation(total)[codes] % count
    return Split(units, count, first, count == total, lambda batch: found)


def _is_exact_in_sums(fit: Fit) -> bool:
    formula = fit.design.formula
    learnt = (call for call in calls_in(formula.response, *formula.appearance) if learner_of(call))
    return fit.spec.se == "classical" and all(call.function in _SPAN_KEEPING for call in learnt)


def _from_sums(fit: Fit, split: Split, over: Callable[..., Any]) -> Any:
    if split.units.kind == "rows" and split.is_one_by_one:
        return over(single_row_errors, Errors.merge)
    if split.count * (fit.rank + 2) ** 2 > MOST_CELLS / 4:
        raise FitlineError(
            f"{split.count:,} folds of so many columns would not fit in memory. Use fewer folds."
        )
    training = Training.of(over(partial(fold_sums, split.assign, split.count), add), split.is_forward)
    return over(partial(fold_errors, split.assign, training, split.first), Errors.merge)


def _refitted(rows: Sample, folds: Ints, is_forward: bool, k: int) -> Errors:
    fit, held = rows.fit, rows.take(np.flatnonzero(folds == k))
    spec = replace(
        fit.spec, parsed=fit.design.formula, missing="drop", intervals="wald" if fit.family else "auto"
    )
    if fit.family and fit.family.is_binomial:  # whose figures do not depend on the errors
        spec = replace(spec, se="classical", lags=None)
    try:
        trained = fit_model(
            spec, rows.take(np.flatnonzero(folds < k if is_forward else folds != k)).as_source()
        )
    except FitlineError as error:
        return Errors(
            unscored=Counter({f"training rows that cannot be fitted ({str(error).split('. ')[0]})": held.n})
        )
    return errors_in(trained, held.selection)


def _by_refits(rows: Sample, split: Split) -> Errors:
    if split.count * max(rows.n, 10_000) > MOST_REFITTED_ROWS:
        raise FitlineError(
            "This model is fitted again for each fold, "
            f"and {split.count:,} fits of {rows.n:,} rows would take "
            "too long. Use folds=10, which says much the same."
        )
    work = partial(_refitted, rows, split.assign(rows), split.is_forward)
    tasks = [partial(work, k) for k in range(split.first, split.count)]
    return reduce(Errors.merge, in_steps("Cross-validating", tasks))


def _notes(fit: Fit, split: Split, is_rough: bool) -> Iterator[str]:
    units, count = split.units, split.count - split.first
    if split.is_forward:
        steps = (
            f"Each of the last {count:,} {units.words}"
            if split.is_one_by_one
            else f"Each of {count} stretches"
        )
        order = f"the order of {units.names[0]}" if units.names else "file order"
        yield f"{steps} is predicted from all that came before it, in {order}. The earliest rows only train."
    elif split.is_one_by_one:
        yield f"Each of the {count:,} {units.words} is predicted from the others."
    else:
        whole = f", with the {units.words} kept whole" if units.names else ""
        yield f"The rows fall at random into {count} folds{whole}, and each is predicted from the others."
    if is_rough:
        yield "With so many rows, any knots and the shape of the spread are those of the whole fit."
    if fit.tally.filled:
        yield "The values that fill the gaps come from all the rows."


@ONE_BLAS_THREAD
def cross_validate(fit: Fit, source: Source, folds: Folds, seed: int) -> Accuracy:
    if folds != "loo":
        if isinstance(folds, str):
            raise FitlineError(f'folds must be a number, or "loo" to leave out one at a time, not {folds!r}.')
        check_count("folds", folds, 2, MOST_FOLDS)
    check_count("seed", seed, 0, MOST_SEED)
    fit.require_residuals("Cross-validation")
    units, formula = units_for(fit), fit.design.formula
    if (
        formula.absorbs
        and any({name.name for name in factor} >= {*units.names} for factor in formula.groups)
        and units.names
    ):
        raise FitlineError(
            f"The {units.words} are held out whole, "
            "but absorbed effects cannot predict one that they have not "
            "seen. Cross-validate the model without those effects, or with random ones."
        )
    has_sums = not (fit.family or fit.groups or fit.method.resists_outliers)
    is_streamed = has_sums and units.kind == "rows" and fit.n > _STREAMED_ROWS and not source.has_frequencies
    if is_streamed and (folds == "loo" or folds <= _MOST_STREAMED_FOLDS):
        count = fit.n if folds == "loo" else folds
        split = Split(units, count, 0, folds == "loo", partial(_scattered, count, seed))
        errors = _from_sums(fit, split, partial(over_batches, fit, source, width=fit.rank))
    else:
        split = _split(fit, rows := every_row(fit, source, "Cross-validation"), folds, seed)
        is_cheap = split.count <= _CHEAP_REFITS and split.count * fit.n <= _CHEAP_ROWS
        has_sums = has_sums and (_is_exact_in_sums(fit) or not is_cheap)
        errors = (
            _from_sums(fit, split, lambda work, merge: work(rows)) if has_sums else _by_refits(rows, split)
        )
    notes: list[Note] = noted("method", _notes(fit, split, has_sums and not _is_exact_in_sums(fit)))
    return accuracy(fit, errors, "Cross-validation", notes)
