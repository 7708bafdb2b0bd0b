"""Predictions against what was observed, summed so that batches merge."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fitline.errors import FitlineError, counted, listing
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.formula.nodes import label
from fitline.formula.selection import Selection
from fitline.inference.classification import Ranked
from fitline.inference.prediction import Request, predict_rows
from fitline.numerics.arrays import Floats, Mask
from fitline.results import numbers
from fitline.results.blocks import Block, Heading, Items, Record, paragraphs
from fitline.results.notes import Note
from fitline.results.result import Result, plain

NEW_LEVEL, NO_PREDICTION = "a level that the fit had not seen", "values for which the fit has no prediction"
_LOW_COVERAGE = 3.0  # standard errors below the level


@dataclass(frozen=True)
class Errors:
    sums: Floats = field(default_factory=lambda: np.zeros(4))  # of 1, errors², |errors| and rows covered
    mean: float = 0.0  # of the response
    squares: float = 0.0  # about that
    chances: Sequence[Floats] = ()  # for a yes or no: (3, n) chances, and the weight of events and of others
    unscored: Counter[str] = field(default_factory=Counter)  # rows, by the cause

    @classmethod
    def of(cls, batch: FittedBatch, found: dict[str, Floats]) -> "Errors":
        """`found` holds predict()'s columns for the batch."""
        fit, is_known = batch.fit, np.isfinite(found["fit"])
        y = batch.response if fit.branches is not None else batch.values.numbers(fit.design.formula.response)
        rows = slice(None) if is_known.all() else is_known
        y, centre, lower, upper = y[rows], *(found[key][rows] for key in ("fit", "lower", "upper"))
        unscored = +Counter({NO_PREDICTION: batch.n - len(y)})
        if not len(y):
            return cls(unscored=unscored)
        errors, mean, chances = y - centre, float(y.mean()), []
        if fit.family and fit.family.is_binomial:
            weights = 1.0 if batch.prior_weights is None else batch.prior_weights[rows]
            chances = [np.array([centre, y * weights, (1 - y) * weights])]
        sums = np.array([len(y), errors @ errors, np.abs(errors).sum(), ((lower <= y) & (y <= upper)).sum()])
        return cls(sums, mean, float((y - mean) @ (y - mean)), chances, unscored)

    def merge(self, other: "Errors") -> "Errors":
        sums, gap = self.sums + other.sums, other.mean - self.mean
        share = other.sums[0] / max(sums[0], 1)
        squares = self.squares + other.squares + gap**2 * self.sums[0] * share
        chances = [*self.chances, *other.chances]
        return Errors(sums, self.mean + gap * share, squares, chances, self.unscored + other.unscored)


def _has_known_levels(fit: Fit, rows: Selection) -> Mask:
    values, is_known = fit.design.evaluator(rows, strict=False), np.ones(rows.n, bool)
    for node, levels in fit.design.levels.items():
        column = values.categories(node)
        for k in np.flatnonzero(levels.code(column) < 0).tolist():
            is_known[k] &= levels.find(column[k]) is not None
    for grouping in fit.groups.groupings if fit.groups and fit.design.formula.absorbs else ():
        is_known &= grouping.code(rows.columns) >= 0
    return is_known


def errors_in(fit: Fit, rows: Selection) -> Errors:
    """Of rows that have every column of the model."""
    known = rows.take(np.flatnonzero(_has_known_levels(fit, rows)))
    unseen = Errors(unscored=+Counter({NEW_LEVEL: rows.n - known.n}))
    if not known.n:
        return unseen
    weights = np.ones(known.n) if known.weights is None else known.weights
    with np.errstate(all="ignore"):
        found = predict_rows(
            replace(fit, residual_shape=None), known, weights, Request(level=fit.level), False
        )
    return unseen.merge(Errors.of(fit.at(known), found))


def _of_chances(fit: Fit, errors: Errors) -> Record:
    ranked = Ranked.of(*np.hstack(errors.chances))
    chances = ranked.chances.clip(1e-300, 1 - 1e-16)
    loss = -(ranked.events @ np.log(chances) + ranked.others @ np.log1p(-chances)) / ranked.total
    if fit.design.is_share and fit.spec.weights is None:  # which holds no events to rank
        return {"log_loss": float(loss), "auc": math.nan, "brier": errors.sums[1] / errors.sums[0]}
    auc = ranked.auc if ranked.events.any() and ranked.others.any() else math.nan
    return {"log_loss": float(loss), "auc": auc, "brier": ranked.brier}


@dataclass(frozen=True, repr=False, eq=False)
class Accuracy(Result):
    figures: Record
    n: int
    n_unscored: int
    notes: list[Note]
    title: str
    response: str
    level: float

    def to_dict(self) -> Record:
        found: Record = plain(
            self.figures | {"n": self.n, "n_unscored": self.n_unscored, "notes": self.notes}
        )
        return found

    def blocks(self) -> Sequence[Block]:
        level = numbers.level_name(self.level)
        lines: dict[str, tuple[str, Callable[[float], str], str]] = {
            "rmse": ("RMSE", numbers.number, f"the root mean squared error, in units of {self.response}"),
            "mae": ("MAE", numbers.number, "the mean absolute error"),
            "r_squared": ("R²", numbers.proportion, "the share of these rows' variance that is predicted"),
            "coverage": ("Coverage", lambda share: f"{share:.1%}", f"the rows within their {level} interval"),
            "log_loss": ("Log loss", numbers.number, "lower is better; a coin gets 0.693"),
            "auc": ("AUC", numbers.proportion, "the chance that an event is ranked above another row"),
            "brier": ("Brier score", numbers.proportion, "the mean squared error of the chances"),
        }
        pairs = [
            (name, f"{show(self.figures[key])}: {meaning}")
            for key, (name, show, meaning) in lines.items()
            if math.isfinite(self.figures.get(key, math.nan))
        ]
        return [Heading(self.title), Items(pairs), *paragraphs(self.notes)]


def scored_response(fit: Fit) -> str:
    return label(fit.design.formula.response if fit.branches is None else fit.design.transform.base)


def accuracy(fit: Fit, errors: Errors, title: str, notes: Sequence[Note]) -> Accuracy:
    n, squares, distances, covered = errors.sums.tolist()
    causes = listing(f"{count:,} with {cause}" for cause, count in errors.unscored.items())
    if not n:
        raise FitlineError(f"No row can be scored{f': there are {causes}' if causes else ''}.")
    said = [*notes, *([Note("rows", f"Rows left unscored: {causes}.")] if causes else [])]
    varies = errors.squares > n * (1e-14 * errors.mean) ** 2
    figures = {"rmse": math.sqrt(squares / n), "mae": distances / n}
    figures |= {
        "r_squared": 1 - squares / errors.squares if varies else math.nan,
        "coverage": covered / n,
    }
    if errors.chances:
        figures = _of_chances(fit, errors)
    elif fit.level - covered / n > max(_LOW_COVERAGE * math.sqrt(fit.level * (1 - fit.level) / n), 0.02):
        said.append(
            Note("caution", "The prediction intervals are too narrow for rows that the model has not seen.")
        )
    if figures.get("r_squared", 0.0) < 0:
        said.append(Note("caution", "R² is below 0: these rows' own mean would have been the better guess."))
    if fit.spec.weights and not errors.chances:
        said.append(
            Note("method", "Every row counts alike here; the weights only set the width of its interval.")
        )
    title = f"{title}: {counted(int(n), 'row')}"
    return Accuracy(figures, int(n), errors.unscored.total(), said, title, scored_response(fit), fit.level)
