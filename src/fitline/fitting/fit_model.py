"""From a Spec and a Source to a Fit: the estimates by their method, then their errors and the notes."""

import math
from dataclasses import replace

from fitline.data.source import Source
from fitline.errors import FitlineError, quoted
from fitline.fitting.absorbed import absorbed_fit
from fitline.fitting.dropped import selection_notes
from fitline.fitting.fit import Fit
from fitline.fitting.generalised import generalised_fit
from fitline.fitting.imputation.impute import Imputations, impute
from fitline.fitting.imputation.plan import make_plan
from fitline.fitting.imputation.pooling import imputed_fit, on_complete_rows
from fitline.fitting.learning import unlearnt_design
from fitline.fitting.least_squares import LEVERAGE_CELLS, from_wider, least_squares
from fitline.fitting.mixed import mixed_fit
from fitline.fitting.notes import fit_notes
from fitline.fitting.options import Spec
from fitline.fitting.residual_pass import with_residual_pass, with_variance_model
from fitline.fitting.robust import made_robust
from fitline.fitting.sampling import draw_sample
from fitline.fitting.sandwich import sandwich_of
from fitline.fitting.tally import RESPONSE
from fitline.fitting.within_levels import without_tests_between_levels
from fitline.formula.nodes import label
from fitline.numerics.absorb import Absorber
from fitline.preparing.replay import derivation_of
from fitline.results.notes import of_kind
from fitline.results.numbers import exact


def estimate(
    spec: Spec,
    source: Source,
    *,
    scale_on_used_rows: bool = False,
    approximate: bool = False,
    wider: Fit | None = None,
) -> tuple[Fit, Absorber | None]:
    """The fit with classical errors, and what absorbed its effects. `approximate` settles for a few
    digits. `wider` is a fit of the same response and rows to more terms."""
    design = unlearnt_design(spec, source)
    spec = spec.suited_to(design.formula)
    if source.store.is_borrowed and (
        spec.extra_columns or spec.method == "robust" or design.formula.groups or spec.family
    ):
        source.is_noted_next = True  # confirm_unchanged could not tell from the moments
    source.is_revisited |= bool(design.formula.groups or spec.clusters or spec.family)
    if spec.family is not None:
        return generalised_fit(spec, source, design, scale_on_used_rows), None
    if design.formula.random:
        return mixed_fit(spec, source, design, scale_on_used_rows), None
    if design.formula.absorbs:
        return absorbed_fit(spec, source, design, scale_on_used_rows)
    if wider is not None and spec.method == "ols" and (found := from_wider(wider, spec, design)):
        return found, None
    return least_squares(
        spec, source, design, scale_on_used_rows=scale_on_used_rows, approximate=approximate
    ), None


def _check_bounds(fit: Fit) -> None:
    for name, value, side in zip(("floor", "ceiling"), fit.tally.span(RESPONSE), (-1, 1), strict=True):
        if (bound := getattr(fit.spec, name)) is not None and side * (value - bound) > 0:
            response = quoted(label(fit.design.transform.base))
            raise FitlineError(f"{response} reaches {exact(value)}, beyond its {name} of {exact(bound)}.")


def _with_errors(
    spec: Spec, source: Source, scale_on_used_rows: bool = False, wider: Fit | None = None
) -> Fit:
    fit, absorber = estimate(spec, source, scale_on_used_rows=scale_on_used_rows, wider=wider)
    _check_bounds(fit)
    design, sandwich = fit.design, sandwich_of(fit, source)
    is_small = fit.n * design.width <= LEVERAGE_CELLS
    knows_its_reach = fit.family and fit.most_leverage < math.inf
    if spec.method == "robust":
        return made_robust(fit, source)
    if sandwich or design.transform.curved or (is_small and not knows_its_reach):
        if sandwich and not fit.perfect and not fit.family:
            fit = with_variance_model(fit, draw_sample(fit, source, extremes=False, whole_groups=False))
        return with_residual_pass(fit, sandwich, source, absorber)
    return fit


def _described(fit: Fit, source: Source) -> Fit:
    design = fit.design
    fit = replace(fit, derivation=derivation_of(source, design.variables), excluded=source.whole.excluded)
    read = source.notes(list(design.variables))
    first = [
        *(note for note in read if note.kind != "reading"),
        *fit_notes(fit),
        *selection_notes(fit, source),
    ]
    fit = without_tests_between_levels(fit)
    return replace(fit, notes=(*first, *fit.notes, *of_kind("reading", read)))


def fit_model(
    spec: Spec, source: Source, *, scale_on_used_rows: bool = False, wider: Fit | None = None
) -> Fit:
    if spec.missing == "impute":
        return _described(imputed_fit(spec, source, _with_errors), source)
    return _described(_with_errors(spec, source, scale_on_used_rows, wider), source)


def complete_rows_fit(fit: Fit, source: Source) -> Fit:
    """Of an imputed model. Only these rows can bear witness against it, since it drew the others itself."""
    return on_complete_rows(fit.spec, fit.design, source, fit_model)


def imputations_of(fit: Fit, source: Source) -> Imputations:
    """Drawn again, from the same seed."""
    spec = fit.spec
    return impute(make_plan(spec, source, unlearnt_design(spec, source)), spec, _with_errors)
