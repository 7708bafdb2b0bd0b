"""A sample's rows as a refit needs them: with its groups, if the model has any."""

from dataclasses import replace

import numpy as np

from fitline.fitting.sampling import Sample
from fitline.numerics.projection import PerGroup
from fitline.numerics.rows import Dummies, Rows

MOST_FURTHER_LEVELS = 200


def refit_columns(sample: Sample) -> tuple[Rows, PerGroup | None, bool]:
    """The columns, those that each group has to itself, and whether they hold every absorbed effect.

    Random effects are refitted freely, so that what is found holds however they are distributed. An absorbed
    factor that is left out is already gone from the residuals.
    """
    rows, placed = sample.fit.basis.well_conditioned(sample.x), sample.placement
    if placed is None:
        return rows, None, True
    codes = [np.unique(own, return_inverse=True)[1] for own in placed.codes]
    main, room, is_whole = codes.pop(placed.effects.main), MOST_FURTHER_LEVELS, True
    for own in sorted(codes, key=np.max):
        if (room := room - (count := int(own.max()) + 1)) < 0:
            is_whole = False
            break
        dummies = Dummies(rows.width + np.arange(count), own)
        rows = replace(rows, width=rows.width + count, factors=[*rows.factors, dummies])
    # A row that was added for being extreme may have none of its group beside it.
    has_company = np.bincount(main, sample.drawn)[main] > 0
    return (
        rows,
        PerGroup(main, (np.ones((1, sample.n)) if placed.z is None else placed.z) * has_company),
        is_whole,
    )
