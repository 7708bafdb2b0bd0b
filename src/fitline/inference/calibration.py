"""A calibration line in the laboratory: a table of unknowns, the standards' recovery, and the line's
limits."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.data.cells.conform import conformed
from fitline.data.cells.levels import factorise, label_of, missing, take
from fitline.data.source import Source
from fitline.data.store import Column
from fitline.engine.fold import count, fold, joined
from fitline.errors import FitlineError, counted, quoted
from fitline.fitting.fit import Fit
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import Name, label
from fitline.formula.titles import column_titles
from fitline.inference.inverse import fixed_columns
from fitline.inference.readings import Readings, free_predictor, on_model_scale, other_columns
from fitline.numerics.arrays import Floats, Ints
from fitline.preparing.replay import replayed
from fitline.results import numbers
from fitline.results.blocks import Block, Heading, Items, Record, field, paragraphs, tabulate, whole
from fitline.results.notes import Note, noted
from fitline.results.result import Listing, Result

MOST_READINGS = 100_000
DETECTION, QUANTIFICATION = 3.3, 10.0
_UNSOLVED = {"estimate": math.nan, "conf_low": math.nan, "conf_high": math.nan, "extrapolated": None}


def _response_name(fit: Fit) -> str:
    if not isinstance(base := fit.design.transform.base, Name) or fit.family:
        raise FitlineError(
            "A table of readings needs a linear model whose response is one column, or its log or power."
        )
    return base.name


def _loaded(source: Source, names: Sequence[str]) -> tuple[dict[str, Column], Ints]:
    """With each row's number."""
    if count(source).cases > MOST_READINGS:
        raise FitlineError(f"There are more than the limit of {MOST_READINGS:,} readings.")
    if not (chunks := fold(source, names, lambda chunk: [chunk], lambda a, b: a + b, as_rows=True)):
        raise source.without_rows()
    rows = np.concatenate([chunk.row_numbers(np.arange(chunk.size)) for chunk in chunks])
    return {name: joined([chunk.columns[name] for chunk in chunks]) for name in names}, rows


def _flag(solutions: Sequence[Record], has_reading: bool, lowest: float) -> str:
    if not solutions:
        return "not on the curve" if has_reading else "no reading"
    if solutions[0]["extrapolated"]:
        return "below the standards" if solutions[0]["estimate"] < lowest else "above the standards"
    return "several solutions" if solutions[1:] and not solutions[1]["extrapolated"] else ""


def _even(key: str, rows: Sequence[Record]) -> Callable[[Record], str]:
    return field(key, numbers.alike(row[key] for row in rows))


def _estimate_columns(name: str, level: float) -> dict[str, Any]:
    return {
        name: lambda row: numbers.beside_error(row["estimate"], (row["conf_high"] - row["conf_low"]) / 4, 3),
        f"{numbers.level_name(level)} interval": lambda row: numbers.interval(
            row["conf_low"], row["conf_high"]
        ),
    }


def _unknowns_of(columns: Mapping[str, Column], by: str | None, size: int) -> tuple[Ints, Ints]:
    """The first row of each unknown in the file's order, and each row's unknown."""
    if by is None:
        return np.arange(size), np.arange(size)
    if missing(columns[by]).any():
        raise FitlineError(
            f"Some readings have no {quoted(by)}, so it is not known what they are replicates of."
        )
    _, firsts, codes = np.unique(factorise([columns[by]])[1], return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[codes]


def read_back(fit: Fit, new: Source, by: str | None, at: Mapping[str, Any] | None) -> Listing:
    response, fixed = _response_name(fit), fixed_columns(fit, at, 1)
    others = [name for name in other_columns(fit) if name not in fixed]
    given = [name for name in others if new.has(name)] if others[1:] else []
    given += [name for name in [fit.spec.weights] if name and name not in (*fixed, *others) and new.has(name)]
    name = free_predictor(fit, dict.fromkeys([*fixed, *given]))
    new = replayed(new.naming_groups(filter(None, [by])), fit.derivation, [response, *given], None)
    columns, row_numbers = _loaded(new, list(dict.fromkeys([response, *given, *filter(None, [by])])))
    own = {
        key: conformed(columns[key], new.variable(key), fit.design.variables[key])
        for key in (response, *given)
    }
    firsts, codes = _unknowns_of(columns, by, len(row_numbers))
    for key in given:
        if len(factorise([codes * 1.0, own[key]])[0]) > len(firsts) or missing(own[key]).any():
            raise FitlineError(f"{quoted(key)} must have one value for each unknown, and no gaps.")
    readings = np.asarray(own[response])
    is_read = ~np.isnan(readings)
    with np.errstate(all="ignore"):
        replicates = np.bincount(codes, is_read) * 1.0
        means, targets = (
            np.bincount(codes, np.where(is_read, v, 0)) / replicates
            for v in (readings, on_model_scale(fit, readings))
        )
    held = fixed_columns(fit, at, len(firsts)) | {key: take(own[key], firsts) for key in given}
    names = (
        row_numbers[firsts].tolist()
        if by is None
        else [label_of(value, new.variable(by)) for value in take(columns[by], firsts)]
    )
    lowest, highest = fit.tally.span(name)
    rows = [
        {"row" if by is None else "sample": names[k], "n": int(replicates[k]), "reading": float(means[k])}
        | (found[0] if found else _UNSOLVED)
        | {"flag": _flag(found, bool(replicates[k]), lowest)}
        for k, found in enumerate(Readings(fit, name, targets, replicates, held).solutions())
    ]
    shown = {
        by or "Row": field("row" if by is None else "sample", str),
        **({"n": field("n", whole)} if by else {}),
    }
    shown |= {
        f"{response} ": _even("reading", rows),
        **_estimate_columns(f"{name} ", fit.level),
        "Flag": field("flag", str),
    }
    notes = [f"The standards run from {lowest:.6g} to {highest:.6g}."]
    notes += (
        ["Replicates are averaged, and their scatter is taken to be that of the standards."] if by else []
    )
    if outside := sum(bool(row["extrapolated"]) for row in rows):
        notes.append(f"Outside that range, the line is untested: {counted(outside, 'unknown')}.")
    heading = Heading("Unknowns read from the calibration")
    said = [*noted("method", notes), *new.notes([response])]
    return Listing(rows, said, tabulate(rows, shown), [heading], column_titles(fit.design))


def recovery(standards: Sample) -> Listing:
    """Each standard read back as if it were unknown."""
    fit, columns = standards.fit, standards.selection.columns
    response = _response_name(fit)
    amounts = [
        name
        for name in other_columns(fit)
        if Name(name) not in fit.design.levels and not fit.design.variables[name].categorical
    ]
    held = {name: column for name, column in columns.items() if name not in amounts[:1]}
    name = free_predictor(fit, {key: None for key in held if key not in amounts})
    targets: Floats = on_model_scale(fit, standards.response)
    rows = []
    for k, found in enumerate(Readings(fit, name, targets, np.ones(standards.n), held).solutions()):
        nominal = float(columns[name][k])
        estimate = min((own["estimate"] for own in found), key=lambda x: abs(x - nominal), default=math.nan)
        known = {"row": int(standards.row[k]), "nominal": nominal, "reading": float(standards.response[k])}
        rows.append(
            known | {"estimate": estimate, "recovery": 100 * estimate / nominal if nominal else math.nan}
        )
    shown = {
        "Row": field("row", str),
        f"{name} ": field("nominal", numbers.exact),
        f"{response} ": _even("reading", rows),
    }
    shown |= {
        "Found": _even("estimate", rows),
        "Recovery (%)": field("recovery", lambda v: "" if math.isnan(v) else f"{v:.1f}"),
    }
    notes = noted("method", ["Each standard is read back from the line, as a percentage of its known value."])
    if any(math.isnan(row["estimate"]) for row in rows):
        notes += noted("caution", ["A blank marks a reading that the curve never reaches."])
    return Listing(
        rows, notes, tabulate(rows, shown), [Heading("Recovery of the standards")], column_titles(fit.design)
    )


@dataclass(frozen=True, repr=False, eq=False)
class Limits(Result):
    predictor: str
    detection: float
    quantification: float
    notes: list[Note]

    def blocks(self) -> Sequence[Block]:
        pairs = [("Detection", self.detection), ("Quantification", self.quantification)]
        shown = Items([(name, numbers.number(value, 3)) for name, value in pairs])
        return [Heading(f"Limits, in units of {self.predictor}"), shown, *paragraphs(self.notes)]


def is_straight_line(fit: Fit) -> bool:
    design, terms = fit.design, fit.design.terms
    is_plain = not (
        fit.family or fit.groups or design.levels or design.transform.steps or design.formula.offsets
    )
    return (
        is_plain
        and len(terms) == 1
        and all(isinstance(node, Name) for node in terms[0].nodes)
        and len(terms[0].nodes) == 1
    )


def _limit_notes(fit: Fit, lowest: float, quantification: float) -> Iterator[Note]:
    where = " at the lowest standard" if fit.spec.weights else ""
    yield Note("method", f"{DETECTION:g} and {QUANTIFICATION:g} residual SDs{where} over the slope (ICH Q2).")
    if not fit.coefficients[-1]["p_value"] < 1 - fit.level:
        yield Note("caution", "The slope is not clearly different from 0, so these limits mean little.")
    elif lowest > 2 * quantification:
        yield Note(
            "caution",
            "These limits lie well below the lowest standard. Confirm them with standards near them.",
        )


def limits(fit: Fit, weight_at_lowest: float) -> Limits:
    fit.require_residuals("A limit of detection")
    if not is_straight_line(fit):
        raise FitlineError(
            "The limits need a straight line in one predictor, such as signal ~ amount, "
            "over the low standards."
        )
    name, slope = label(fit.design.terms[0].members[0].node), abs(fit.coefficients[-1]["estimate"])
    unit = fit.sigma / math.sqrt(weight_at_lowest) / (slope or math.nan)
    notes = list(_limit_notes(fit, fit.tally.span(name)[0], QUANTIFICATION * unit))
    return Limits(name, DETECTION * unit, QUANTIFICATION * unit, notes)
