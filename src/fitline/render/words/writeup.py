"""The two paragraphs together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.data.source import Source
from fitline.diagnostics.finding import Checks
from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import columns_of
from fitline.inference.calibration import is_straight_line
from fitline.inference.grid import Grid
from fitline.inference.hierarchical import Blocks
from fitline.render.publication.table import check_known
from fitline.render.summary import equation
from fitline.render.words.methods import methods, term_words
from fitline.render.words.results import Narrator, overall
from fitline.results import numbers
from fitline.results.blocks import Block, Heading, Paragraph
from fitline.results.result import Result
from fitline.results.typography import with_minus

_MIDDLE = (0.05, 0.95)


@dataclass(frozen=True, repr=False, eq=False)
class Writeup(Result):
    methods: str
    results: str

    def blocks(self) -> Sequence[Block]:
        return [Heading("Methods"), Paragraph(self.methods), Heading("Results"), Paragraph(self.results)]


def findings(
    fit: Fit, source: Source | None, sample: Sample | None, keep: Sequence[str] | None = None
) -> list[str]:
    """A curve is told over the middle of the `sample`, or without one from end to end."""
    check_known(
        keep or (),
        (name for term in fit.design.terms for name in (term.label, *columns_of(*term.nodes))),
        "keep",
    )
    ranges: dict[str, tuple[float, float]] = {}
    for name in fit.design.formula.predictor_columns if sample else ():
        if sample and isinstance(column := sample.selection.columns[name], np.ndarray):
            low, high = np.quantile(column[sample.drawn], _MIDDLE, method="nearest").tolist()
            ranges |= {name: (low, high)} if low < high else {}
    effects = Narrator(fit, Grid(fit, fit.tally, fit.derivation, source), ranges).sentences(keep)
    if is_straight_line(fit):
        effects.insert(0, f"The fitted line was {equation(fit, is_labelled=True)}.")
    if not fit.design.terms:
        row = fit.coefficients[0]
        effects = [
            f"The constant was {numbers.number(row['estimate'])}, "
            f"{numbers.level_name(fit.level)} CI {numbers.interval(row['conf_low'], row['conf_high'])}."
        ]
    return [with_minus(text) for text in (*overall(fit), *effects)]


def _steps(blocks: Blocks) -> tuple[str, list[str]]:
    """How they were entered, and what each added."""
    entered, added, seen = [], [], set[str]()
    for k, (fit, step) in enumerate(zip(blocks.fits, blocks.rows, strict=True), 1):
        entered.append(
            f"({k}) {listing(term_words(fit, term) for term in fit.design.terms if term.label not in seen)}"
        )
        seen |= {term.label for term in fit.design.terms}
        if step["df"] is not None:
            test = numbers.f_phrase(
                step["statistic"], step["df"], step.get("df_denominator", fit.covariance.df), step["p_value"]
            )
            share = step["r_squared_change"]
            gain = (
                "gave"
                if share is None
                else f"{'added' if k > 1 else 'accounted for'} {max(share, 0):.1%} of the variance,"
            )
            added.append(f"Step {k} {gain} {test}.")
    return (
        f"Predictors were entered in {len(entered)} steps, on the same observations: {'; '.join(entered)}.",
        added,
    )


def writeup(fit: Fit, checks: Checks, told: Sequence[str], blocks: Blocks | None = None) -> Writeup:
    first, *others = methods(fit, checks)
    entered, added = _steps(blocks) if blocks else ("", [])
    problems = listing(finding.problem for finding in checks.warnings)
    caution = (
        [f"These results should be read with caution, since the checks showed {problems}."]
        if problems
        else []
    )
    return Writeup(
        with_minus(" ".join(filter(None, [first, entered, *others]))), " ".join([*added, *told, *caution])
    )
