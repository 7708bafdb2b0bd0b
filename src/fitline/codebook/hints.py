"""What in a column deserves a second look. Hints only: nothing here changes how it is read."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from fitline.data.variable import Variable
from fitline.errors import counted, listing
from fitline.numerics.arrays import Floats
from fitline.results.notes import Hinted
from fitline.results.numbers import exact
from fitline.results.shell import shell_word

_CODES = [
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


def level_hints(variable: Variable, labels: Sequence[str] | None, n: int) -> Iterator[str]:
    if labels is None or (n > 5 and len(labels) > 0.9 * n):
        yield "Looks like an identifier or free text, and not a variable for a model."
    elif len(labels) > 2 and variable.scale == "nominal":
        keys = {label: "_".join(label.lower().split()) for label in labels}
        for words in map(str.split, _ORDERED_WORDS):
            if set(keys.values()) <= set(words):
                order = ",".join(sorted(labels, key=lambda label: words.index(keys[label])))
                yield Hinted(
                    "The levels look ordered.",
                    f"If they are, declare it: {_declaration('levels', variable, order)}",
                )
                return


def number_hints(variable: Variable, values: Floats, ends: Floats, is_sample: bool) -> Iterator[str]:
    distinct = np.union1d(values, ends)
    whole = bool((distinct % 1 == 0).all())
    if whole and len(values) > 5 and len(np.unique(values)) == len(values):
        consecutive = ends[0] in (0, 1) and ends[1] - ends[0] == len(values) - 1
        if consecutive or _IDENTIFIER.search(variable.name):
            yield ROW_NUMBER
            return
    ordinary = distinct[~np.isin(distinct, [*_CODES, -1])]
    codes = []
    if len(ordinary) > 1:
        low, high = ordinary[0], ordinary[-1]
        beyond = distinct[
            (distinct > high + 0.5 * (high - low))
            | ((distinct < 0) & (low >= 0))
            | (distinct < low - 0.5 * (high - low))
        ]
        codes = beyond.tolist()
    if codes:
        spelt = [exact(code) for code in codes]
        yield Hinted(
            f"{listing(spelt)} may be a code for missing.",
            f"If so: {_declaration('missing-values', variable, ','.join(spelt))}",
        )
        values, distinct = values[~np.isin(values, codes)], distinct[~np.isin(distinct, codes)]
    lower, upper = np.quantile(values, [0.25, 0.75]) if len(values) else (0.0, 0.0)
    fence = 3 * (upper - lower)
    if fence and (far := distinct[(distinct < lower - fence) | (distinct > upper + fence)]).size:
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
