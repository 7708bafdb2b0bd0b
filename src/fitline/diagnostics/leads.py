"""What the checks pass on to advise()."""

from collections.abc import Sequence

import numpy as np

from fitline.diagnostics.coding import Coded
from fitline.diagnostics.dependence import ALPHA, Dependence
from fitline.diagnostics.evidence import Evidence
from fitline.diagnostics.finding import Leads
from fitline.diagnostics.independence import errors_for
from fitline.diagnostics.linearity import Curve, hint_words
from fitline.diagnostics.trends import Trends


def leads_of(
    evidence: Evidence,
    curves: Sequence[Curve],
    dependence: Dependence,
    trends: Trends | None,
    codes: Sequence[Coded],
    hint: Curve | None = None,
) -> Leads:
    is_serial = (
        dependence.found and dependence.kind == "serial" and not dependence.within and evidence.is_series
    )
    inflations = [dependence.inflation(covariate.values) for covariate in evidence.covariates]
    return Leads(
        [curve.shape.term for curve in curves if curve.shape.term],
        errors_for(evidence, dependence),
        dependence.covariate.node if dependence.covariate else None,
        trends is not None,
        [coded.node for coded in codes],
        dependence.within[0] if dependence.kind == "seasons" and dependence.within else None,
        dependence.correlation if is_serial else 0.0,
        float(np.max(inflations, initial=1.0)),
        hint=hint_words(hint) if hint else "",
        likely_term=hint.shape.term if hint and hint.p_value < ALPHA else "",
        likely_bend=hint.shape.covariate.node
        if hint and hint.shape.covariate and hint.p_value < ALPHA / 7
        else None,
        rival=curves[0].rival if curves else "",
        is_series=evidence.is_series,
        is_order_doubtful=dependence.is_doubtful and dependence.p_value < ALPHA,
        curved=[curve.shape.covariate.node for curve in curves if curve.shape.covariate],
    )
