"""The stored keys of a fit and of its checks."""

from dataclasses import replace

import numpy as np

from fitline.diagnostics.finding import Checks, Finding
from fitline.fitting.estimates import Covariance
from fitline.fitting.fit import Fit, Pooling
from fitline.fitting.least_squares import large_factor
from fitline.fitting.methods import Absorbing, Generalised, LeastSquares, Mixed, MMEstimator
from fitline.fitting.options import Spec
from fitline.fitting.tally import Tally
from fitline.fitting.variance_model import VarianceModel
from fitline.formula.definition import Derivation
from fitline.numerics.cr2 import ClusterFreedom
from fitline.numerics.families import Family
from fitline.numerics.large_factor import expanded
from fitline.numerics.mixed import Satterthwaite
from fitline.numerics.quadrature import Quadrature
from fitline.numerics.rubin import Rubin
from fitline.numerics.solve import Solution
from fitline.results.notes import Hinted, Kind, Note, fact_of
from fitline.saved.design import read_definition, read_design, write_definition, write_design
from fitline.saved.groups import read_groups, write_groups
from fitline.saved.values import Keys, Stored, array, arrays, frozen, number, read_one_of, write_one_of
from fitline.saved.wide import read_basis, read_meat, read_symmetric, write_basis, write_gram, write_meat

_MOST_LEVERAGE_CELLS = 200_000
_SPEC = Keys(
    Spec,
    "formula weights se cluster lags order missing method level complete_in where define panel "
    "frequencies family link intervals floor ceiling imputations auxiliary seed",
)
TALLY = Keys(
    Tally,
    "rows n gaps filled zero_weights log_weights fingerprint dropped_rows columns",
    log_jacobian=float,
    profiles=array,
)
_SOLUTION = Keys(
    Solution,
    "rss error",
    kept=np.array,
    beta=array,
    root=array,
    effects=array,
    null=array,
    first_row=array,
)
_COVARIANCE = Keys(
    Covariance,
    "kind description allows_for untested",
    variance=float,
    df=number,
    limits=array,
    seen=read_basis,
    coefficient_df=array,
)
_METHODS = {
    "least_squares": Keys(LeastSquares, ""),
    "robust": Keys(MMEstimator, "downweighted"),
    "absorbing": Keys(Absorbing, "absorbed total singletons"),
    "generalised": Keys(
        Generalised,
        "total events is_binary separation separating was_chosen",
        deviance=float,
        null_deviance=float,
        gain=float,
        log_likelihood=float,
    ),
    "mixed": Keys(Mixed, "is_restricted parameters log_likelihood full_log_likelihood is_singular shares"),
}
_FREEDOMS = {
    "clusters": Keys(ClusterFreedom, "others", stacks=arrays, basis=array),
    "imputations": Keys(Rubin, "count complete_df", within=array, between=array),
    "satterthwaite": Keys(Satterthwaite, "df", slopes=array),
}
_POOLING = Keys(
    Pooling,
    "imputations complete_rows",
    on_complete_rows=lambda found: {term: array(own).tolist() for term, own in found.items()},
)
_FAMILY = Keys(Family, "name link", theta=float)
_SHAPE = Keys(Quadrature, "origin size count", nodes=array, weights=array)
_VARIANCE_MODEL = Keys(VarianceModel, "lowest highest gain most_beyond", direction=array, curve=array)
_FINDING = Keys(Finding, "check status message p_value size", rows=list, blames=list)


def _hinted(text: str, fact: str) -> str:
    return text if fact == text else Hinted(fact, text[len(fact) :].strip())


def _write_note(note: Note) -> list[str]:
    return [note.kind, note, *([] if note.fact == note else [note.fact])]


def _read_note(kind: Kind, text: str, fact: str | None = None) -> Note:
    return Note(kind, _hinted(text, text if fact is None else fact))


def _write_errors(fit: Fit) -> Stored:
    covariance = fit.covariance
    wide = {"meat": write_meat(fit), "seen": write_basis(covariance.seen)}
    return (
        (_COVARIANCE.write(covariance) or {})
        | wide
        | {"freedom": write_one_of(_FREEDOMS, covariance.freedom)}
    )


def _storable(fit: Fit) -> Fit:
    """Without each cluster's leverage, where that would make the file large."""
    freedom = fit.covariance.freedom
    if not isinstance(freedom, ClusterFreedom) or freedom.cells + freedom.basis.size <= _MOST_LEVERAGE_CELLS:
        return fit
    words = "In this saved model, the degrees of freedom of contrasts and joint tests are approximate."
    return replace(
        fit, covariance=replace(fit.covariance, freedom=None), notes=(*fit.notes, Note("errors", words))
    )


def write_fit(fit: Fit, checks: Checks) -> Stored:
    fit = _storable(fit)
    design, formula = fit.design, fit.design.formula
    profiles = fit.tally.profiles.copy()
    profiles[:2, ~np.isin(fit.tally.columns, formula.needed_columns)] = np.nan  # they are two rows' responses
    factor = large_factor(design) if fit.solution.reduced else None
    stored = {
        "spec": _SPEC.write(fit.spec),
        "design": write_design(design, fit.groups.slopes if fit.groups else ()),
        "groups": fit.groups and write_groups(fit.groups),
        "tally": TALLY.write(replace(fit.tally, profiles=profiles)),
        "gram": write_gram(fit.gram),
        "solution": _SOLUTION.write(fit.solution.reduced or fit.solution),
        "eliminated": factor and [factor.start, factor.span.stop],
        "errors": _write_errors(fit),
        "family": _FAMILY.write(fit.family),
        "branches": fit.branches,
        "most_leverage": fit.most_leverage,
        "residual_shape": _SHAPE.write(fit.residual_shape),
        "spread": _VARIANCE_MODEL.write(fit.variance_model),
        "method": write_one_of(_METHODS, fit.method),
        "notes": [*map(_write_note, fit.notes)],
        "definitions": list(map(write_definition, fit.derivation.definitions)),
        "columns": fit.derivation.outputs,
        "where": fit.derivation.where,
        "excluded": fit.excluded,
        "chosen": fit.chosen,
        "pooling": _POOLING.write(fit.pooling),
    }
    shown = {
        "findings": [(_FINDING.write(f) or {}) | {"fact": fact_of(f.message)} for f in checks.findings],
        "notes": [*map(_write_note, checks.notes)],
    }
    return {"fit": stored, "shown": {"checks": shown}}


def read_fit(fit: Stored, checks: Stored) -> tuple[Fit, Checks]:
    spec = _SPEC.read(fit["spec"])
    design = read_design(fit["design"], spec.formula)
    gram = read_symmetric(fit["gram"])
    errors = fit["errors"]
    solution = _SOLUTION.read(fit["solution"])
    if fit["eliminated"]:
        solution = expanded(
            solution, gram, slice(*fit["eliminated"]), design.centre, design.formula.intercept
        )
    meat, freedom = read_meat(errors["meat"], solution.root), read_one_of(_FREEDOMS, errors["freedom"])
    slopes = tuple(read_design(block, spec.formula) for block in fit["design"]["random"])
    return Fit(
        design=design,
        groups=fit["groups"] and read_groups(fit["groups"], slopes),
        gram=gram,
        solution=solution,
        covariance=replace(_COVARIANCE.read(errors), meat=meat, freedom=freedom),
        level=spec.level,
        family=_FAMILY.read(fit["family"]),
        spec=spec,
        tally=TALLY.read(fit["tally"]),
        method=read_one_of(_METHODS, fit["method"]),
        branches=frozen(fit["branches"]),
        most_leverage=float(fit["most_leverage"]),
        residual_shape=_SHAPE.read(fit["residual_shape"]),
        variance_model=_VARIANCE_MODEL.read(fit["spread"]),
        notes=tuple(_read_note(*note) for note in fit["notes"]),
        derivation=Derivation(tuple(map(read_definition, fit["definitions"])), fit["columns"], fit["where"]),
        excluded=fit["excluded"],
        chosen=fit["chosen"],
        pooling=_POOLING.read(fit["pooling"]),
    ), Checks(
        [
            replace(_FINDING.read(own), message=_hinted(own["message"], own["fact"]))
            for own in checks["findings"]
        ],
        [_read_note(*note) for note in checks["notes"]],
    )
