"""How well a yes/no model's chances tell its own rows apart."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import fold
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.observed import frequencies_of, with_frequencies
from fitline.numerics.arrays import Floats
from fitline.results import numbers
from fitline.results.blocks import Block, Heading, Items, Table, paragraphs
from fitline.results.notes import Note
from fitline.results.result import Result


@dataclass(frozen=True)
class Ranked:
    """The weight of events and of the others at each chance, ascending."""

    chances: Floats
    events: Floats
    others: Floats

    @classmethod
    def of(cls, chances: Floats, events: Floats, others: Floats) -> "Ranked":
        """Chances that differ only by rounding are tied."""
        order = np.argsort(chances)
        chances = chances[order]
        starts = np.flatnonzero(np.diff(chances, prepend=-1.0) > 1e-12 * np.minimum(chances, 1 - chances))
        return cls(
            chances[starts], np.add.reduceat(events[order], starts), np.add.reduceat(others[order], starts)
        )

    @property
    def total(self) -> float:
        return float(self.events.sum() + self.others.sum())

    @property
    def brier(self) -> float:
        return float(self.events @ (1 - self.chances) ** 2 + self.others @ self.chances**2) / self.total

    @property
    def auc(self) -> float:
        return float(
            self.events @ (np.cumsum(self.others) - self.others / 2) / self.events.sum() / self.others.sum()
        )


@dataclass(frozen=True, repr=False, eq=False)
class Classification(Result):
    threshold: float
    auc: float
    brier: float
    accuracy: float
    sensitivity: float
    specificity: float
    counts: list[list[float]]  # observed no and yes, by predicted no and yes
    notes: list[Note]
    subject: str = field(repr=False)

    def blocks(self) -> Sequence[Block]:
        share, body = numbers.percent, zip(("No", "Yes"), self.counts, strict=True)
        return [
            Heading(f"Predicting {self.subject} where its chance is above {self.threshold:g}"),
            Table(
                ["Observed", "Predicted no", "Predicted yes"],
                [[name, *(f"{n:,.0f}" for n in row)] for name, row in body],
            ),
            Items(
                [
                    ("Accuracy", f"{share(self.accuracy)} of all are right"),
                    ("Sensitivity", f"{share(self.sensitivity)} of the events are found"),
                    ("Specificity", f"{share(self.specificity)} of the others are cleared"),
                    (
                        "AUC",
                        f"{numbers.proportion(self.auc)}: the chance that an event is ranked above "
                        "another row",
                    ),
                    (
                        "Brier score",
                        f"{numbers.proportion(self.brier)}: the mean squared error of the chances",
                    ),
                ]
            ),
            *paragraphs(self.notes),
        ]


def _chances(fit: Fit, chunk: Chunk) -> list[Floats] | None:
    batch = fit.in_chunk(chunk)
    if not batch.n or batch.expected is None:
        return None
    weights = with_frequencies(batch, frequencies_of(batch, chunk))
    outcomes = np.array([batch.response, 1 - batch.response])
    return [np.vstack([batch.expected.mean, outcomes if weights is None else outcomes * weights])]


def classification(fit: Fit, source: Source, threshold: float) -> Classification:
    if fit.family is None or not fit.family.is_binomial:
        raise FitlineError("classification() needs a yes/no response, fitted by glm().")
    if fit.design.is_share and fit.spec.weights is None:
        raise FitlineError("classification() counts events, which a share does not give. Fit cbind(yes, no).")
    if isinstance(threshold, bool) or not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
        raise FitlineError(f"threshold must be a chance between 0 and 1, not {threshold!r}.")
    found = fold(source, list(fit.design.variables), partial(_chances, fit), lambda a, b: a + b, as_rows=True)
    ranked = Ranked.of(*np.hstack(found or []))
    is_yes = ranked.chances > threshold
    counts = [
        [float(side[~is_yes].sum()), float(side[is_yes].sum())] for side in (ranked.others, ranked.events)
    ]
    (cleared, _), (_, caught), total = *counts, ranked.total
    commoner = numbers.percent(max(map(sum, counts)) / total)
    notes = [
        Note("method", f"Always guessing the commoner outcome would be right in {commoner}."),
        Note(
            "caution", "These are the rows that the model was fitted to, so it will do less well on new ones."
        ),
    ]
    shares = (cleared + caught) / total, caught / sum(counts[1]), cleared / sum(counts[0])
    return Classification(
        float(threshold), ranked.auc, ranked.brier, *shares, counts, notes, fit.design.event
    )
