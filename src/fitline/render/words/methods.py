"""A Methods paragraph: what was fitted to which rows, what was checked, and what was changed."""

from collections.abc import Iterator

from fitline.diagnostics.finding import Checks
from fitline.errors import counted, listing
from fitline.fitting.fit import Fit
from fitline.fitting.methods import Absorbing
from fitline.fitting.random_effects import random_terms
from fitline.formula.design import INTERCEPT, Term
from fitline.formula.evaluate import is_spline, width_of
from fitline.formula.nodes import Call, Name, Node, spell
from fitline.formula.titles import every_title
from fitline.formula.transform import transform_of
from fitline.render.phrases import group_counts
from fitline.render.words.changes import event_name, log_factor, name_of
from fitline.results import numbers
from fitline.version import __version__

_FEWEST_TO_CHECK = 10  # residual degrees of freedom
_POWERS = {0.5: "square root", 2.0: "square", 3.0: "cube", -1.0: "reciprocal"}
_CHECKED = {
    "constant_variance": "equal variance",
    "influence": "influential cases",
    "response": "",
    "coding": "",
    "zeros": "excess zeros",
    "events": "the number of events",
}


def in_words(fit: Fit, node: Node) -> str:
    if node in fit.design.levels:
        return name_of(fit, node)
    if isinstance(node, Call) and (is_spline(node) or node.function == "poly"):
        curve = (
            "polynomial"
            if node.function == "poly"
            else "natural cubic spline"
            if node.function == "ns"
            else "B-spline"
        )
        return f"a {curve} in {name_of(fit, node.operand)} ({width_of(node)} df)"
    transform = transform_of(node, fit.design.constants)
    base, steps = name_of(fit, transform.base), transform.steps
    if log_factor(transform) is not None and isinstance(node, Call) and node.function.startswith("log"):
        return f"the logarithm of {base}"
    if len(steps) == 1 and steps[0].kind == "power" and steps[0].a in _POWERS:
        return f"the {_POWERS[steps[0].a]} of {base}"
    if isinstance(node, Call) and node.function in ("center", "scale"):
        return f"{name_of(fit, node.operand)} ({'centred' if node.function == 'center' else 'standardised'})"
    return name_of(fit, node)


def term_words(fit: Fit, term: Term) -> str:
    names = [in_words(fit, member.node) for member in term.members]
    return names[0] if len(names) == 1 else f"the interaction of {' with '.join(names)}"


def _model(fit: Fit) -> Iterator[str]:
    formula = fit.design.formula
    terms = listing((term_words(fit, term) for term in fit.design.terms), 20) or "a constant"
    kind = "a linear mixed model" if formula.random else "linear regression"
    how = fit.method.words(bool(fit.spec.weights)) + (" with Firth's penalty" if fit.is_penalised else "")
    response = in_words(fit, formula.response)
    if fit.family:
        kind = fit.family.title
        response = (
            f"the {'mean' if fit.design.is_share else 'probability'} of {event_name(fit)}"
            if fit.family.is_binomial
            else response
        )
    yield (
        f"We modelled {response} as a function of {terms}"
        f"{'' if formula.intercept else ', without an intercept'}, using {kind} ({how})."
    )
    if formula.offsets:
        yield f"The offset was {listing(in_words(fit, node) for node in formula.offsets)}."
    if formula.absorbs:
        yield f"The model had a fixed effect for each of the {group_counts(fit, True)}."
    elif fit.groups:
        titles = every_title(fit.design)
        varying = (
            "the intercept" if name == INTERCEPT else f"the slope of {titles.get(name, name)}"
            for name in random_terms(fit.groups)
        )
        yield f"We let {listing(varying)} vary at random over the {group_counts(fit, True)}."
    for found in fit.derivation.definitions:
        if found.name not in (spell(found.node), fit.spec.weights):
            name = name_of(fit, Name(found.name)) if found.name in fit.design.variables else found.name
            yield f"We computed {name} as {spell(found.node)}."
    members = [
        member for term in fit.design.terms for member in term.factors if member.contrasts and member.levels
    ]
    references = dict.fromkeys(
        f"{m.levels.labels[0]} for {name_of(fit, m.node)}" for m in members if m.levels
    )
    if references:
        yield (
            f"The reference {'categories were' if len(references) > 1 else 'category was'} "
            f"{listing(references)}."
        )


def _rows(fit: Fit) -> Iterator[str]:
    tally, spec = fit.tally, fit.spec

    def counts(by_column: dict[str, int]) -> str:
        return listing(f"{count:,} in {name_of(fit, Name(name))}" for name, count in by_column.items())

    if fit.excluded:
        yield (
            f"Of {tally.rows + fit.excluded:,} observations, we kept the {tally.rows:,} with "
            f"{fit.derivation.where}."
        )
    causes = [f"missing values ({counts(dict(tally.gaps))})"] if tally.gaps else []
    causes += ["a weight of 0"] if tally.zero_weights else []
    causes += (
        ["being alone in a group"] if isinstance(fit.method, Absorbing) and fit.method.singletons else []
    )
    if causes:
        yield (
            f"We excluded {counted(tally.rows - fit.n, 'observation')} for {listing(causes)}, which left N "
            f"= {fit.n:,}."
        )
    else:
        yield f"The analysis used N = {fit.n:,} observations."
    if fit.design.formula.trials is not None:
        yield "Each observation was a count of events out of its number of trials."
    if fit.pooling:
        helped = f" and {listing(spec.auxiliary)}" if spec.auxiliary else ""
        yield (
            f"Missing values ({counts(dict(tally.filled))}) were imputed {fit.pooling.imputations} times "
            "from the "
            f"model's variables{helped}, compatibly with the model, "
            "assuming that they were missing at random."
        )
    elif tally.filled:
        yield (
            f"Missing values ({counts(dict(tally.filled))}) were replaced by the {spec.missing}, or for a "
            "category the mode."
        )
    if spec.frequencies:
        yield f"Each row of the data stood for its number of {spec.frequencies}."
    if spec.weights:
        yield f"Observations were weighted by {name_of(fit, Name(spec.weights))}."


def _checks(fit: Fit, checks: Checks) -> Iterator[str]:
    yield from filter(None, [fit.chosen])
    judged = (
        _CHECKED.get(finding.check, finding.check)
        for finding in checks.findings
        if finding.status != "skipped" and (finding.check != "collinearity" or fit.design.terms[1:])
    )
    if names := listing(filter(None, judged), 12):
        problems = listing(finding.problem for finding in checks.warnings)
        subject = "the final model" if fit.chosen else "the complete cases" if fit.pooling else "the model"
        outcome = f"these checks showed {problems}" if problems else "no check showed a problem"
        yield f"We checked {subject} for {names}; {outcome}."
    if fit.df_residual < _FEWEST_TO_CHECK:
        yield "With so few observations, the checks can show little."


def methods(fit: Fit, checks: Checks) -> list[str]:
    errors = (
        ""
        if fit.covariance.description == "classical"
        else f"Standard errors were {fit.covariance.description}."
    )
    profile = ", from the profile likelihood" if fit.covariance.limits is not None else ""
    tests = f"Tests were two-sided, and confidence intervals are at {numbers.level_name(fit.level)}{profile}."
    return [
        *_model(fit),
        *_rows(fit),
        *_checks(fit, checks),
        *filter(None, [errors]),
        tests,
        f"Analyses used fitline {__version__}.",
    ]
