"""What in a column deserves a second look. Hints only: nothing here changes how it is read."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from fitline.data.variable import Variable
from fitline.errors import counted, listing
from fitline.numerics.arrays import Floats
from fitline.numerics.quantiles import quantiles_of_sorted
from fitline.results.blocks import Record
from fitline.results.notes import Hinted
from fitline.results.numbers import exact
from fitline.results.shell import shell_word

MISSING_CODES = [
    sign * code
    for sign in (1, -1)
    for code in (9, 77, 88, 97, 98, 99, 99.9, 99.99, 888, 997, 998, 999, 999.9, 9998, 9999, 99999, 999999)
]
_ORDERED_WORDS = (
    "none mild moderate severe extreme",
    "none very_low low medium mid moderate middle high very_high",
    "tiny small medium large",
    "never rarely seldom occasionally sometimes often usually frequently always",
    "very_poor poor bad fair average good very_good excellent",
    "strongly_disagree disagree somewhat_disagree neutral neither somewhat_agree agree strongly_agree",
    "very_dissatisfied dissatisfied neutral satisfied very_satisfied",
    "none primary secondary high_school college tertiary bachelor master phd",
)
ROW_NUMBER = "Looks like an identifier or row number."
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|no|nr|row|index|case|subject|key))$|[a-z]I[dD]$")


def _declaration(flag: str, variable: Variable, value: str) -> str:
    return f"--{flag} {shell_word(f'{variable.name}={value}')}"


def order_of_words(labels: Sequence[str]) -> list[str] | None:
    keys = {label: "_".join(label.lower().split()) for label in labels}
    scale = next(
        (words for words in map(str.split, _ORDERED_WORDS) if set(keys.values()) <= set(words)), None
    )
    return None if scale is None else sorted(labels, key=lambda label: scale.index(keys[label]))


def level_hints(variable: Variable, labels: Sequence[str] | None, n: int) -> Iterator[str]:
    if labels is None or (n > 5 and len(labels) > 0.9 * n):
        yield "Looks like an identifier or free text, and not a variable for a model."
    elif len(labels) > 2 and variable.scale == "nominal" and (order := order_of_words(labels)):
        declaration = _declaration("levels", variable, ",".join(order))
        yield Hinted("The levels look ordered.", f"If they are, declare it: {declaration}")


def frequency_hint(rows: Sequence[Record], n: int) -> Iterator[tuple[Record, str]]:
    """For a table with one row for each combination of its categories, and one column of counts."""
    sizes = [len(row["levels"]) for row in rows if row["levels"]]
    others = [row for row in rows if not row["levels"] and ROW_NUMBER not in row["hints"]]
    if (
        len(sizes) > 1
        and math.prod(sizes) == n
        and len(others) == 1
        and (row := others[0])["kind"] == "number"
    ):
        total = (row["mean"] or 0) * n
        if row["n"] == n and row["min"] >= 0 and row["min"] % 1 == row["max"] % 1 == round(total, 6) % 1 == 0:
            yield (
                row,
                Hinted(
                    "With one row for each combination of the categories, this may count the cases.",
                    f"If so: --frequencies {shell_word(row['name'])}",
                ),
            )


def missing_codes(distinct: Floats) -> list[float]:
    """The usual codes for a gap that lie far beyond a column's other values, which are in order."""
    outer = np.union1d(distinct[: len(MISSING_CODES) + 2], distinct[-len(MISSING_CODES) - 2 :])
    if len(ordinary := outer[~np.isin(outer, [*MISSING_CODES, -1])]) < 2:
        return []
    low, high = ordinary[0], ordinary[-1]
    reach = max(0.5 * (high - low), 0.2 * abs(high))  # 99 beside 92 and 95 is a year
    return list(outer[(outer > high + reach) | ((outer < 0) & (low >= 0)) | (outer < low - reach)].tolist())


def number_hints(variable: Variable, values: Floats, ends: Floats, is_sample: bool) -> Iterator[str]:
    """`values` are in order."""
    has_ties = not (is_new := values[1:] != values[:-1]).all()
    distinct = values[np.append(True, is_new)] if has_ties else values
    if distinct[0] > ends[0] or distinct[-1] < ends[1]:
        distinct = np.concatenate([ends[ends < distinct[0]], distinct, ends[ends > distinct[-1]]])
    whole = all((np.rint(some) == some).all() for some in (distinct[:64], distinct))
    if whole and len(values) > 5 and not has_ties:
        consecutive = ends[0] in (0, 1) and ends[1] - ends[0] == len(values) - 1
        if consecutive or _IDENTIFIER.search(variable.name):
            yield ROW_NUMBER
            return
    if codes := missing_codes(distinct):
        spelt = [exact(code) for code in codes]
        yield Hinted(
            f"{listing(spelt)} may be a code for missing.",
            f"If so: {_declaration('missing-values', variable, ','.join(spelt))}",
        )
        values, distinct = values[~np.isin(values, codes)], distinct[~np.isin(distinct, codes)]
    lower, upper = quantiles_of_sorted(values, [0.25, 0.75]) if len(values) else (0.0, 0.0)
    fence = 3 * (upper - lower)
    below, above = distinct.searchsorted(lower - fence), distinct.searchsorted(upper + fence, "right")
    if fence and (far := np.append(distinct[:below], distinct[above:])).size:
        count = "" if is_sample else f" ({counted(int(np.isin(values, far).sum()), 'row')})"
        farthest = far[np.argmax(np.abs(far - (lower + upper) / 2))]
        yield (
            f"Extreme values, over 3 interquartile ranges beyond a quartile{count}; "
            f"the farthest is {farthest:.6g}."
        )
    if whole and 2 < len(distinct) <= 7 and len(values) >= 4 * len(distinct) and not variable.declared:
        yield Hinted(
            f"Only {len(distinct)} whole values.",
            f"If they are codes, declare it: {_declaration('scales', variable, 'ordinal')} (or nominal)",
        )
