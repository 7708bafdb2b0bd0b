"""Models side by side, with how well each predicts the same folds."""

from collections.abc import Sequence
from dataclasses import replace

from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.inference.comparison import check_same_rows, compare, has_one_likelihood, named_models
from fitline.resampling.accuracy import Accuracy, scored_response
from fitline.resampling.crossvalidation import units_for
from fitline.results import numbers
from fitline.results.blocks import Table, field, tabulate
from fitline.results.notes import Note
from fitline.results.result import Listing

_COLUMNS = {
    "rmse": ("CV RMSE", numbers.number),
    "mae": ("CV MAE", numbers.number),
    "cv_r_squared": ("CV R²", numbers.proportion),
    "coverage": ("Coverage", lambda share: f"{share:.1%}"),
    "log_loss": ("CV log loss", numbers.number),
    "auc": ("CV AUC", numbers.proportion),
    "brier": ("CV Brier", numbers.proportion),
}


def check_same_folds(fits: Sequence[Fit]) -> None:
    if len(fits) < 2:
        raise FitlineError("compare() needs at least two models.")
    for fit in fits[1:]:
        check_same_rows(fits[0], fit)
    if any(fit.pooling for fit in fits):
        raise FitlineError(
            "Imputed models are cross-validated on their complete rows, which differ. "
            "Compare them without imputation."
        )
    if len({scored_response(fit) for fit in fits}) > 1:
        raise FitlineError(
            "One response cannot be brought back to its own scale, so the errors would be in different units."
        )
    if len(kinds := dict.fromkeys(units_for(fit).words for fit in fits)) > 1:
        raise FitlineError(
            f"The models would be cross-validated on different folds: {' against '.join(kinds)}. "
            "Give them the same cluster= or order=."
        )


def with_accuracy(fits: Sequence[Fit], found: Sequence[Accuracy]) -> Listing:
    if has_one_likelihood(fits):
        tests = compare(fits)
    else:
        rows = [{"model": k, "formula": fit.spec.formula} for k, fit in enumerate(fits, 1)]
        why = Note(
            "method", "These models differ in their kind or their errors, so they get no tests and no AIC."
        )
        tests = Listing(rows, [why], Table([""], []), [named_models(fits)])
    rows = [
        row | {key.replace("r_squared", "cv_r_squared"): value for key, value in own.figures.items()}
        for row, own in zip(tests.rows, found, strict=True)
    ]
    columns = {
        title: field(key, show) for key, (title, show) in _COLUMNS.items() if any(key in row for row in rows)
    }
    notes = [
        *tests.notes,
        *dict.fromkeys(note for own in found for note in own.notes if note.kind == "method"),
    ]
    if len({own.n for own in found}) > 1:
        notes.append(
            Note("caution", "Some model could not predict every row, so the figures rest on different rows.")
        )
    lead = [*tests.lead, *([tests.table] if tests.table.rows else [])]
    return replace(
        tests, rows=rows, notes=notes, lead=lead, table=tabulate(rows, {"": field("model", str), **columns})
    )
