"""One fit from those of several imputations."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.data.source import Source
from fitline.engine.progress import in_steps
from fitline.errors import FitlineError, counted, listing
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit, Pooling
from fitline.fitting.imputation.impute import Fitter, Imputations, impute
from fitline.fitting.imputation.plan import Plan, make_plan, obstacle
from fitline.fitting.learning import unlearnt_design
from fitline.fitting.methods import Generalised
from fitline.fitting.options import Spec
from fitline.fitting.tally import Tally
from fitline.formula.design import Design
from fitline.numerics.arrays import unordered_hash
from fitline.numerics.likelihood import inverse_root
from fitline.numerics.rubin import Rubin
from fitline.results.notes import Note, of_kind

_MUCH_MISSING = 0.7


def _each_fit(found: Imputations, spec: Spec, fit: Fitter) -> list[Fit]:
    def one(k: int) -> Fit:
        return fit(spec, found.stacked(k))

    fits = list(in_steps("Fitting each imputation", [partial(one, k) for k in range(found.count)]))
    if len({own.is_penalised for own in fits}) > 1:
        return _each_fit(found, replace(spec, method="firth"), fit)
    if len({own.solution.kept.tobytes() for own in fits}) > 1:
        is_unsure = np.ptp([own.solution.kept * 1 for own in fits], axis=0)
        raise FitlineError(
            f"{listing(fits[0].design.names[j] for j in np.flatnonzero(is_unsure))} would rest on imputed "
            "values "
            "alone, since no complete row has that combination. Merge levels, or leave out the interaction."
        )
    return fits


def _pooled(fits: Sequence[Fit]) -> Fit:
    """The solution has the mean cross-products and the mean coefficients."""
    first, count, old = fits[0], len(fits), fits[0].solution
    roots = [
        np.linalg.lstsq(
            old.root * first.basis.norms[:, None], own.solution.root * first.basis.norms[:, None]
        )[0]
        for own in fits
    ]
    change = inverse_root(np.mean([np.linalg.inv(root @ root.T) for root in roots], axis=0))
    roots = [np.linalg.solve(change, root) for root in roots]
    effects = np.array([root @ own.solution.effects for root, own in zip(roots, fits, strict=True)])
    meats = (
        np.eye(own.rank) * own.covariance.variance if own.covariance.meat is None else own.covariance.meat
        for own in fits
    )
    within = np.mean([root @ meat @ root.T for root, meat in zip(roots, meats, strict=True)], axis=0)
    rubin = Rubin(within, np.atleast_2d(np.cov(effects.T)) * (1 + 1 / count), count, first.df_residual)
    solution = replace(
        old,
        beta=np.mean([own.solution.beta for own in fits], axis=0),
        root=old.root @ change,
        effects=effects.mean(axis=0),
        rss=float(np.mean([own.solution.rss for own in fits])),
        first_row=np.append(
            old.first_row[:-1] @ change, np.mean([own.solution.first_row[-1] for own in fits])
        ),
        reduced=None,
    )
    fit = replace(first, gram=np.mean([own.gram for own in fits], axis=0), solution=solution)
    words = f"{first.covariance.description}, " if first.covariance.is_sandwich else ""
    covariance = Covariance(
        float(np.mean([own.covariance.variance for own in fits])),
        first.df_residual,
        rubin.within + rubin.between,
        first.covariance.kind,
        f"{words}pooled over {count} imputations by Rubin's rules",
        first.covariance.allows_for,
        coefficient_df=rubin.each(fit.uncentred[:, :-1]),
        freedom=rubin,
    )
    return _with_mean_statistics(replace(fit, covariance=covariance), fits)


def _with_mean_statistics(fit: Fit, fits: Sequence[Fit]) -> Fit:
    fit = replace(fit, most_leverage=max(own.most_leverage for own in fits))
    if not isinstance(fit.method, Generalised) or fit.family is None:
        return fit
    keys = ("deviance", "null_deviance", "gain", "events")
    means = {key: float(np.mean([getattr(own.method, key) for own in fits])) for key in keys}
    excess = float(np.mean([1 / own.family.theta for own in fits if own.family]))
    family = replace(fit.family, theta=1 / excess if excess else math.inf)
    return replace(fit, method=replace(fit.method, **means), family=family)  # type: ignore[arg-type]


def _tally(plan: Plan, fits: Sequence[Fit]) -> Tally:
    """Its ranges are those of the values seen, and its fingerprint that of the responses seen."""
    first, dropped = fits[0].tally, np.delete(np.arange(plan.total), plan.rows)
    profiles = np.mean([own.tally.profiles for own in fits], axis=0)
    for j, name in enumerate(first.columns):
        if name in plan.gaps:
            profiles[:2, j] = np.nanmin(plan.columns[name]), np.nanmax(plan.columns[name])
    fingerprint = first.fingerprint
    if plan.outcome and plan.response in plan.gaps:
        fingerprint = unordered_hash(np.nan_to_num(plan.outcome.values).view(np.uint64))
    return replace(
        first,
        rows=plan.total,
        gaps=Counter(plan.dropped_for),
        filled=Counter({name: len(rows) for name, rows in plan.gaps.items()}),
        zero_weights=plan.zero_weights,
        fingerprint=fingerprint,
        dropped_rows=(int(dropped.sum()), int(dropped @ dropped)),
        profiles=profiles,
    )


def on_complete_rows(spec: Spec, design: Design, source: Source, fit: Fitter) -> Fit:
    """With the same columns as the imputed model."""
    plain = replace(spec.without_imputation(), complete_in=(), learnt=design)
    found = fit(replace(plain, intervals="wald") if spec.family else plain, source)
    return replace(found, spec=replace(found.spec, learnt=None, intervals=spec.intervals))


def _notes(found: Imputations, fit: Fit) -> Iterator[Note]:
    plan = found.plan
    cells = listing((f"{len(rows):,} in {name}" for name, rows in plan.gaps.items()), 20)
    helped = f", with the help of {listing(plan.auxiliary)}" if plan.auxiliary else ""
    yield Note(
        "rows",
        f"Imputed the gaps of {counted(len(plan.incomplete), 'row')} ({cells}){helped}. "
        "This assumes that the model "
        "is right, and that values are missing at random: whether one is missing may depend on the other "
        "columns used, but not on the value itself.",
    )
    if names := [
        row["term"]
        for row in fit.coefficients[fit.design.formula.intercept :]
        if row["missing_information"] > _MUCH_MISSING
    ]:
        yield Note(
            "caution",
            f"Over {_MUCH_MISSING:.0%} of the information on {listing(names, 4)} is missing, "
            "so that result rests largely on those assumptions.",
        )
    if far := listing(found.far_fetched()):
        yield Note(
            "caution",
            f"Some row needs a value of {far} far beyond those seen, which sways the fit. "
            "Look for a wrong entry in the incomplete rows, which the checks do not see.",
        )


def imputed_fit(spec: Spec, source: Source, fit: Fitter) -> Fit:
    design = unlearnt_design(spec, source)
    spec = spec.suited_to(design.formula)
    if reason := obstacle(spec, design.formula):
        raise FitlineError(f'missing="impute" cannot be used here. {reason}')
    if not (plan := make_plan(spec, source, design)).gaps:
        plain = fit(replace(spec.without_imputation(), complete_in=()), source)
        return replace(plain, notes=(*plain.notes, Note("rows", "No value needed imputing.")))
    found = impute(plan, spec, fit)
    shared = fit(replace(found.spec, se="classical"), found.stacked(0))  # for its levels and constants
    fits = _each_fit(found, replace(found.spec, learnt=shared.design), fit)
    spec = replace(spec, family=fits[0].spec.family, method=fits[0].spec.method)
    complete: dict[str, tuple[float, float]] = {}
    with suppress(FitlineError):
        rest = on_complete_rows(spec, shared.design, source, fit)
        is_known = rest.estimable(rest.to_working(np.eye(rest.design.width)))
        rows = (row for row, known in zip(rest.coefficients, is_known, strict=True) if known)
        complete = {row["term"]: (row["estimate"], row["std_error"]) for row in rows}
    pooling = Pooling(found.count, len(plan.rows) - len(plan.incomplete), complete)
    pooled = replace(_pooled(fits), spec=spec, tally=_tally(plan, fits), pooling=pooling)
    return replace(pooled, notes=(*_notes(found, pooled), *of_kind("coding", shared.notes)))
