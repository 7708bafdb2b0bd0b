"""score(): the model's predictions against new rows."""

from collections import Counter
from functools import partial

import numpy as np

from fitline.data.cells.conform import conformed
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.data.variable import Variable
from fitline.engine.fold import fold
from fitline.errors import FitlineError, listing, quoted
from fitline.fitting.fit import Fit
from fitline.formula.nodes import columns_of, label
from fitline.formula.selection import RowRule
from fitline.inference.prediction import columns_read
from fitline.preparing.options import CaseOptions
from fitline.preparing.prepare import prepared
from fitline.preparing.replay import replayed
from fitline.resampling.accuracy import Accuracy, Errors, accuracy, errors_in


def _check_responses(fit: Fit, responses: np.ndarray) -> None:
    if fit.family and fit.family.is_binomial and ((responses < 0) | (responses > 1)).any():
        raise FitlineError(
            f"In the new rows, {quoted(label(fit.design.formula.response))} takes a value that the model "
            "has no "
            f"chance for. It knows {listing(map(quoted, fit.design.outcome_labels))}."
        )


def _score_chunk(fit: Fit, found: dict[str, Variable], chunk: Chunk) -> Errors:
    design = fit.design
    columns = {
        name: conformed(chunk.columns[name], new, design.variables[name]) for name, new in found.items()
    }
    rule = RowRule(fit.spec.weights if fit.spec.weights in columns else None, design.rule.fills)
    rows = rule.select(Chunk(columns, chunk.size))
    dropped = Errors(unscored=+Counter({"a missing value or no weight": chunk.size - rows.n}))
    if not rows.n:
        return dropped
    _check_responses(fit, fit.at(rows).response)
    return dropped.merge(errors_in(fit, rows))


def score(fit: Fit, new: Source) -> Accuracy:
    formula, weights = fit.design.formula, fit.spec.weights
    if (counts := fit.spec.frequencies) and new.has(counts) and not new.has_frequencies:
        new = prepared(new, CaseOptions(frequencies=counts))
    new = new.naming_groups(formula.group_columns)
    observed = columns_of(formula.response, *filter(None, [formula.trials]))
    names = list(dict.fromkeys([*observed, *columns_read(fit, new), *filter(None, [weights])]))
    new = replayed(new, fit.derivation, names, None)
    errors = fold(new, names, partial(_score_chunk, fit, new.variables(names)), Errors.merge)
    if errors is None:
        raise new.without_rows()
    return accuracy(fit, errors, "Predicting new rows", new.notes(names))
