"""What a model's plots are drawn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.fitting.fit import Fit
from fitline.fitting.sampling import Sample
from fitline.formula.nodes import Node
from fitline.formula.titles import titled
from fitline.render.plots.style import literal

MOST_LABELS = 8


@dataclass(frozen=True)
class Scene:
    sample: Sample
    named: Mapping[int, str]  # the rows that the checks named, by their numbers
    along: str | None = None  # a predictor to draw residuals against, in place of the fitted values

    @property
    def fit(self) -> Fit:
        return self.sample.fit

    @cached_property
    def labels(self) -> dict[int, str]:
        """By position in the sample, the farthest from the line first."""
        index = np.flatnonzero(np.isin(self.sample.row, list(self.named)))
        index = index[np.unique(self.sample.row[index], return_index=True)[1]]
        index = index[np.argsort(-np.abs(self.sample.residuals[index]))][:MOST_LABELS]
        return {int(k): self.named[int(self.sample.row[k])] for k in index}

    @property
    def caption(self) -> str:
        if self.fit.pooling:
            return "The points are complete rows; the model also has the imputed ones."
        if self.sample.complete:
            return ""
        return (
            f"A seeded sample of {self.sample.drawn.sum():,} of {self.fit.n:,} rows, "
            "with the most extreme rows added."
        )

    def title(self, node: Node) -> str:
        return literal(titled(self.fit.design, node))
