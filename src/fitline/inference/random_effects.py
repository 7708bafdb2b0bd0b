"""Each group's predicted random effects."""

from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.random_effects import group_estimates, random_terms
from fitline.results import numbers
from fitline.results.blocks import Heading, field, tabulate
from fitline.results.notes import Note
from fitline.results.result import Listing

_MOST_PRINTED = 200


def random_effects(fit: Fit) -> Listing:
    if fit.groups is None or not fit.groups.are_random:
        raise FitlineError("This model has no random effects. Add them as in y ~ x + (1 | g).")
    [grouping], terms = fit.groups.groupings, random_terms(fit.groups)
    estimates, errors = (values.tolist() for values in group_estimates(fit))
    variable, values = fit.design.variables[grouping.names[0]], grouping.indexes[0].values
    is_number = len(grouping.names) == 1 and variable.kind == "number" and not variable.value_labels
    rows = [
        {
            "level": _plain(values[k]) if is_number else text,
            "term": term,
            "estimate": estimate,
            "std_error": error,
        }
        for k, text in grouping.in_level_order(fit.design.variables)
        for term, estimate, error in zip(terms, estimates[k], errors[k], strict=True)
    ]
    notes = [
        Note("method", "Each is added to the fixed coefficient. A group with little data is drawn towards 0.")
    ]
    if len(rows) > _MOST_PRINTED:
        notes.append(
            Note(
                "rows", f"Showing {_MOST_PRINTED} of {len(rows):,} rows. A frame or a .csv file has them all."
            )
        )
    columns = {
        "Level": field("level", str),
        "": field("term", str),
        "Estimate": field("estimate"),
        "Std. error": field("std_error", lambda value: numbers.number(value, 3)),
    }
    return Listing(
        rows,
        notes,
        tabulate(rows[:_MOST_PRINTED], columns, 2),
        [Heading(f"Random effects of {grouping.label}")],
    )


def _plain(value: float) -> float:
    return int(value) if value == int(value) else float(value)
