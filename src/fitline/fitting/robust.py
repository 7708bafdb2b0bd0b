"""method="robust": the MM-estimate, expressed as a weighted fit so that prediction works alike."""

from dataclasses import replace

import numpy as np

from fitline.data.source import Source
from fitline.errors import FitlineError, counted, listing
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit
from fitline.fitting.methods import MMEstimator
from fitline.fitting.residual_pass import SHAPE_POINTS
from fitline.fitting.sampling import draw_sample
from fitline.numerics.double_double import DD
from fitline.numerics.moments import exact_moments
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.resistant import mm_estimate
from fitline.numerics.solve import solve_exact
from fitline.results.notes import Note

MOST_ROBUST_COLUMNS = 100
LOW_WEIGHT = 0.25
_LISTED = 1000
ROBUST_ERRORS = "asymptotic errors of the MM-estimator"


def made_robust(fit: Fit, source: Source) -> Fit:
    """Loads the columns in use: there is no small exact summary for this fit."""
    design = fit.design
    if design.width > MOST_ROBUST_COLUMNS:
        raise FitlineError(
            f"A robust fit is limited to {MOST_ROBUST_COLUMNS} columns, but this model has {design.width}."
        )
    if fit.n <= 2 * fit.rank:
        raise FitlineError(
            "A robust fit needs more than twice as many rows as coefficients: "
            f"{fit.n} rows are too few for {fit.rank}."
        )
    sample = draw_sample(fit, source, size=fit.n)
    found = (
        None if fit.perfect else mm_estimate(fit.basis.well_conditioned(sample.x), sample.y, sample.weights)
    )
    if found is None:
        raise FitlineError(
            "Half of the rows or more lie exactly on one line, so a robust fit has no spread to judge the "
            'others by. Use method="ols", and look at the rows off that line.'
        )
    moments = exact_moments(
        design.rows(sample.selection, response=True, precise=True), sample.weights * found.weights
    )
    solution = solve_exact(DD(moments.gram, moments.tail), design.centre, design.rounding)
    meat = np.eye(len(solution.effects)) * found.variance_factor
    covariance = Covariance(found.scale**2, fit.df_residual, meat, "robust", ROBUST_ERRORS)
    fit = replace(fit, gram=moments.gram, solution=solution, covariance=covariance)
    batch = fit.at(sample.selection)

    trusted = found.weights >= LOW_WEIGHT
    low = np.flatnonzero(~trusted)
    listed = np.unique(sample.row[low[np.argsort(found.weights[low], kind="stable")[:_LISTED]]]).tolist()
    note = f"Robust MM fit: it down-weighted {counted(len(low), 'row')} to a weight below {LOW_WEIGHT}"
    standardised = batch.residuals * np.sqrt(sample.weights) / found.scale
    return replace(
        fit,
        most_leverage=float(batch.unit_leverage[trusted].max()),
        residual_shape=Quadrature.of(standardised[trusted], SHAPE_POINTS).compressed()
        if design.transform.curved
        else None,
        method=MMEstimator(tuple(listed)),
        notes=(Note("method", f"{note}: {listing(listed, 20)}." if listed else f"{note}."), *fit.notes),
    )
