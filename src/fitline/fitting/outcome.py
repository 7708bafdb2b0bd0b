"""What kind of response a generalised model has, and whether it suits the family."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.data.cells.levels import settle_levels
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.data.variable import Variable
from fitline.engine.fold import fold
from fitline.errors import FitlineError, RowError, quoted
from fitline.fitting.batch import FittedBatch
from fitline.fitting.fit import Fit
from fitline.fitting.tally import RESPONSE
from fitline.formula.nodes import Name, label
from fitline.numerics.arrays import Floats, Mask
from fitline.numerics.families import LINKS_OF, Family
from fitline.results.numbers import exact

_FOR_COUNTS, _FOR_SHARES = ("poisson", "negative_binomial"), ("binomial", "quasibinomial")


@dataclass(frozen=True)
class Values:
    """Of a response."""

    are_two: bool  # its least and its greatest
    are_whole: bool

    @classmethod
    def of(cls, y: Floats, span: tuple[float, float]) -> "Values":
        are_two = bool(((y == span[0]) | (y == span[1])).all())
        return cls(are_two, not (span[0] % 1 or span[1] % 1) if are_two else bool((y == np.rint(y)).all()))

    def merge(self, other: "Values") -> "Values":
        return Values(self.are_two and other.are_two, self.are_whole and other.are_whole)


def _suited(values: Values, least: float, most: float) -> str:
    if least < 0:
        return "It has negative values, so fit a linear model, with lm()."
    if values.are_whole:
        return 'For counts use family="negative_binomial"; for successes out of trials, cbind(yes, no).'
    if most <= 1:
        return 'For a share use family="quasibinomial".'
    return f'For amounts use family="{"gamma" if least > 0 else "quasipoisson"}".'


def settled_family(fit: Fit, values: Values) -> Family:
    """Counts start as Poisson, where no family is given."""
    spec, design = fit.spec, fit.design
    name, (least, most) = str(spec.family), fit.tally.span(RESPONSE)
    response = quoted(label(design.formula.response))
    if least == most and (name != "gamma" and (design.formula.trials is None or least in (0, 1))):
        raise FitlineError(f"{response} has only one value in the rows used, so there is nothing to explain.")
    if name == "auto":
        if values.are_two and design.formula.offsets and design.outcomes is None and (least, most) != (0, 1):
            raise FitlineError(f"{response} has two values but an offset, so say its family.")
        if values.are_two or design.formula.trials is not None:
            name = "binomial"
        elif values.are_whole and least >= 0:
            name = "poisson"
        else:
            raise FitlineError(
                f"{response} is neither yes/no nor a count, so say its family. {_suited(values, least, most)}"
            )
    if name not in _FOR_SHARES and (design.formula.trials is not None or design.outcomes is not None):
        raise FitlineError(f'{response} is a yes/no response, which needs family="binomial", not {name}.')
    if spec.link is not None and spec.link not in LINKS_OF[name]:
        raise FitlineError(
            f'The {name} family has no link "{spec.link}". Choose from: {", ".join(LINKS_OF[name])}.'
        )
    return Family(name, spec.link or LINKS_OF[name][0])


def with_outcomes(fit: Fit, family: Family, values: Values) -> Fit:
    """Two numbers other than 0 and 1 are two levels, of which the greater is the event."""
    design, span = fit.design, fit.tally.span(RESPONSE)
    are_shares = design.formula.trials or (
        span[0] >= 0 and span[1] <= 1 and (family.name == "quasibinomial" or fit.spec.weights)
    )
    if (
        not family.is_binomial
        or not values.are_two
        or design.outcomes is not None
        or span == (0, 1)
        or are_shares
    ):
        return fit
    response = design.formula.response
    variable = design.variables[response.name] if isinstance(response, Name) else Variable(label(response))
    return replace(fit, design=replace(design, outcomes=settle_levels(dict.fromkeys(span, 0), variable)[0]))


def _is_impossible(family: Family, batch: FittedBatch) -> Mask:
    y = batch.response
    if family.is_binomial:
        is_part = (np.abs((np.array([y, 1 - y]) * batch.trials + 0.5) % 1 - 0.5) > 1e-3).any(axis=0)
        is_counted = family.has_likelihood and (batch.design.formula.trials is not None or y % 1 != 0)
        return np.asarray((y < 0) | (y > 1) | (is_part & is_counted))
    return np.asarray(
        y <= 0 if family.name == "gamma" else (y < 0) | ((y % 1 != 0) & (family.name in _FOR_COUNTS))
    )


def _refuse_first(fit: Fit, family: Family, advice: str, chunk: Chunk) -> None:
    batch = fit.in_chunk(chunk)
    if (is_faulty := _is_impossible(family, batch)).any():
        at, response = int(is_faulty.argmax()), quoted(label(fit.design.formula.response))
        value = exact(float(batch.response[at]))
        before = f"The {family.name} family cannot have {response} = {value}, which is at "
        if fit.design.formula.trials is not None:
            before = f"{response} needs two whole counts from 0, which it lacks at "
            advice = "The second counts the failures, not all the trials."
        raise RowError(before, batch.selection.row_of(at), f". {advice}")


def check_response(fit: Fit, family: Family, values: Values, source: Source) -> None:
    """The rows are read only where the response's summary leaves a doubt."""
    least, most = fit.tally.span(RESPONSE)
    is_counted = family.has_likelihood and family.name != "gamma"
    is_in_range = least > 0 if family.name == "gamma" else least >= 0 and (most <= 1 or family.is_count)
    is_whole = values.are_whole and fit.design.formula.trials is None
    if fit.design.outcomes is None and not (is_in_range and (is_whole or not is_counted)):
        advice = _suited(values, least, most)
        if family.is_binomial and least >= 0 and 1 < most <= 100:
            advice += ' For percentages, divide by 100 and use family="quasibinomial".'
        refuse = partial(_refuse_first, fit, family, advice)
        fold(source, list(fit.design.variables), refuse, lambda a, b: a, as_rows=True)
