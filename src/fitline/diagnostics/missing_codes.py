"""Do values such as 99 or -999 stand for gaps? Any remedy would bend to fit them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitline.codebook.hints import MISSING_CODES, missing_codes
from fitline.diagnostics.finding import Checks, Finding
from fitline.errors import counted, listing
from fitline.fitting.sampling import Sample
from fitline.results.notes import Hinted
from fitline.results.numbers import exact
from fitline.results.shell import shell_word

_FEWEST_ROWS, _TELLING = 3, 999  # a lesser code must repeat, to be told from an outlier
_MOST_NINES = 0.1  # the share of the rows; more may be a dose


def _coded_columns(sample: Sample) -> Iterator[tuple[str, list[str], int]]:
    fit = sample.fit
    for name, variable in sample.design.variables.items():
        if name not in fit.tally.columns or variable.kind != "number" or variable.declared:
            continue
        if name in fit.spec.extra_columns or not {*fit.tally.span(name)} & {*MISSING_CODES}:
            continue
        column = np.asarray(sample.selection.columns[name])
        codes = [code for code in missing_codes(np.unique(column)) if code != -1]
        rows, largest = int(np.isin(column, codes).sum()), max(map(abs, codes), default=0)
        is_rare = largest > 9 or rows < _MOST_NINES * sample.n
        if largest >= _TELLING or (rows >= _FEWEST_ROWS and is_rare):
            yield name, [exact(code) for code in codes], rows


def with_missing_codes(checks: Checks, sample: Sample) -> Checks:
    groups = sample.design.formula.group_columns
    if not (found := [own for own in _coded_columns(sample) if own[0] not in groups]):
        return checks
    seen = (
        f"{name} is {' or '.join(codes)}" + (f" in {counted(rows, 'row')}" if sample.complete else "")
        for name, codes, rows in found
    )
    flags = ("--missing-values " + shell_word(f"{name}={','.join(codes)}") for name, codes, _ in found)
    message = Hinted(
        f"{listing(seen, 4)}, far beyond all other values. Those look like codes for missing, "
        "but are fitted as amounts.",
        f"If they are codes, pass {' '.join(flags)}; if not, declare the scale as interval.",
    )
    finding = Finding("coding", "warn", message, blames=[name for name, *_ in found])
    findings = [*(own for own in checks.findings if own.check != "coding"), finding]
    return replace(checks, findings=findings, leads=replace(checks.leads, has_missing_codes=True))
