"""A fit in plain sentences, and as a methods paragraph. Association is never worded as cause."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from fitline.diagnostics.finding import Checks
from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.fitting.notes import dropped_rows
from fitline.fitting.random_effects import random_terms
from fitline.formula.design import INTERCEPT, Term
from fitline.formula.evaluate import is_logical
from fitline.formula.nodes import Name, Node, columns_of, label, spell, unwrapped
from fitline.formula.steps import LOG
from fitline.formula.transform import Transform, transform_of
from fitline.render.generalised import overall_test
from fitline.render.phrases import curve_test, group_counts, groups_named
from fitline.results import numbers
from fitline.results.blocks import Record
from fitline.version import __version__

_MOST_SENTENCES, _MOST_LEVELS = 8, 4


def _log_factor(transform: Transform) -> float | None:
    """k where the variable is k times the natural log of its base, else None."""
    if transform.steps[:1] == (LOG,) and all(step.kind == "affine" for step in transform.steps[1:]):
        return math.prod(step.a for step in transform.steps[1:])
    return None


def _title(fit: Fit, node: Node) -> str:
    node = unwrapped(node)
    return (fit.design.variables[node.name].label if isinstance(node, Name) else "") or label(node)


def _modelled(fit: Fit) -> str:
    is_chance = fit.family and fit.family.is_binomial
    return fit.design.chance_of if is_chance else f"the mean of {_title(fit, fit.design.formula.response)}"


def _doubt(fit: Fit, row: Record) -> str:
    return ", so it could be chance" if row["conf_low"] <= 0 <= row["conf_high"] else ""


def _as_ratio(fit: Fit, row: Record, estimate: float, ends: list[float]) -> str:
    assert fit.family is not None
    size, low, high = (
        numbers.ratio(math.exp(value) if value < 709 else math.inf, abs(ends[1] - ends[0]) / 4)
        for value in (estimate, *sorted(ends))
    )
    rate = (
        f"the rate of {_title(fit, fit.design.formula.response)}"
        if fit.design.formula.offsets
        else _modelled(fit)
    )
    text = f"{size} times {f'the odds of {fit.design.event}' if fit.family.is_binomial else rate}"
    return (
        f"{text} ({numbers.level_name(fit.level)} CI {low} to {high}{_doubt(fit, row)})"
        if low and high
        else text
    )


def _change(fit: Fit, row: Record, step: float = 1.0) -> str:
    """What `step` units of a column go with, such as 'a 12% higher Volume (95% CI ...)'."""
    transform = fit.design.transform
    estimate, *ends = (step * row[key] for key in ("estimate", "conf_low", "conf_high"))
    if fit.ratio_name:
        return _as_ratio(fit, row, estimate, ends)
    factor = _log_factor(transform)
    if fit.family:
        subject, unit = f"the {fit.family.link} of {_modelled(fit)}", ""
    elif factor is not None and max(map(abs, [estimate, *ends])) < 50 * abs(factor):
        estimate, *ends = (100 * math.expm1(value / factor) for value in (estimate, *ends))
        subject, unit = f"typical {_title(fit, transform.base)}", "%"
    else:
        subject, unit = _title(fit, fit.design.formula.response), ""
    size, low, high = (numbers.number(value, 3) + unit for value in (abs(estimate), *sorted(ends)))
    text = f"{subject} being {size} {'higher' if estimate >= 0 else 'lower'}"
    if math.isnan(row["p_value"]):
        return text
    return f"{text} ({numbers.level_name(fit.level)} CI {low} to {high}{_doubt(fit, row)})"


def _row_sentence(fit: Fit, term: Term, k: int) -> str:
    """For the kth coefficient of a term that can be read alone."""
    member, row = term.members[0], fit.coefficients[term.start + k]
    name = _title(fit, member.node)
    if is_logical(member.node):
        return f"Having {name} goes with {_change(fit, row)}."
    if isinstance(member.node, Name) and member.levels is None and fit.tally.span(member.node.name) == (0, 1):
        return f"Compared with 0, {name} = 1 goes with {_change(fit, row)}."
    if member.levels is not None:
        reference, level = member.levels.labels[0], member.levels.labels[k + 1]
        return f"Compared with {reference}, {name} = {level} goes with {_change(fit, row)}."
    if (factor := _log_factor(transform := transform_of(member.node, fit.design.constants))) is not None:
        change = _change(fit, row, factor * math.log(1.1))
        return f"A 10% higher {_title(fit, transform.base)} goes with {change}."
    if fit.ratio_name and abs(row["estimate"]) > 10:
        step = 10.0 ** -math.floor(math.log10(abs(row["estimate"])))
        return f"A rise of {step:g} in {name} goes with {_change(fit, row, step)}."
    is_date = isinstance(member.node, Name) and fit.design.variables[member.node.name].kind == "date"
    return f"One more {'day' if is_date else 'unit'} of {name} goes with {_change(fit, row)}."


def _term_sentences(fit: Fit, term: Term) -> Iterator[str]:
    member = term.members[0]
    name = _title(fit, member.node)
    if member.levels is not None and not member.contrasts:
        yield f"Each level of {name} has an intercept of its own."
    elif member.levels is not None and term.width > _MOST_LEVELS:
        yield f"{name} has {term.width + 1:,} levels; the table compares each with {member.levels.labels[0]}."
    else:
        yield from (_row_sentence(fit, term, k) for k in range(term.width))


def clearest_effect(fit: Fit) -> list[str]:
    """For a generalised model: how to read one row, that of the plain term with the least p-value."""
    design = fit.design
    uses = Counter(
        name
        for term in design.terms
        for name in fit.derivation.behind(columns_of(*term.nodes), across_time=False)[0]
    )
    plain = [
        term
        for term in (design.terms[:200] if fit.ratio_name else ())
        if len(term.members) == 1
        and (term.members[0].contrasts if term.factors else term.width == 1)
        and all(
            uses[name] == 1 for name in fit.derivation.behind(columns_of(*term.nodes), across_time=False)[0]
        )
    ]
    estimable = fit.estimable(np.eye(design.width)) if plain else np.empty(0, bool)
    rows = [
        (term, k)
        for term in plain
        for k in range(term.width)
        if estimable[term.start + k] and fit.coefficients[term.start + k]["p_value"] >= 0
    ]
    if not rows:
        return []
    term, k = min(rows, key=lambda pair: fit.coefficients[pair[0].start + pair[1]]["p_value"])
    alike = ", among rows alike in the other predictors" if len(design.formula.predictor_columns) > 1 else ""
    return [f"{_row_sentence(fit, term, k)[:-1]}{alike}."]


def effects(fit: Fit) -> list[str]:
    """A sentence for each term that can be read alone; terms that share a column are described together."""
    design, sentences = fit.design, []
    columns = {
        term: frozenset(fit.derivation.behind(columns_of(*term.nodes), across_time=False)[0])
        for term in design.terms[:200]
    }
    estimable = fit.estimable(np.eye(design.width))
    for term, own in columns.items():
        if len(term.members) > 1:
            if not any(term.nodes < other.nodes for other in columns):
                names = listing(_title(fit, member.node) for member in term.members)
                sentences.append(
                    f"The model lets {names} interact, so no one number describes each: "
                    "see the plot and the table."
                )
        elif any(len(other.members) > 1 and own & theirs for other, theirs in columns.items()):
            continue
        elif term in design.splines and sum(bool(own & theirs) for theirs in columns.values()) == 1:
            response = _title(fit, design.formula.response)
            sentences.append(
                f"{response} follows a smooth curve in {listing(columns_of(*term.nodes))} "
                f"({curve_test(fit, term)}): "
                "see the plot."
            )
        elif (term.members[0].levels is None and term.width > 1) or any(
            other is not term and own & theirs for other, theirs in columns.items()
        ):
            sentences.append(
                f"{listing(sorted(own))} enters through several columns, "
                "so its slope is not one number: see the plot."
            )
        elif not estimable[term.span].all():
            sentences.append(f"{term.label} cannot be fully separated from the other terms.")
        else:
            sentences += _term_sentences(fit, term)
    sentences = list(dict.fromkeys(sentences))
    if len(sentences) > _MOST_SENTENCES:
        sentences[_MOST_SENTENCES:] = ["The other terms are in the table."]
    if design.formula.absorbs and sentences:
        sentences.append(
            f"Differences between levels of {groups_named(fit)} are set aside, "
            "so these comparisons are within them."
        )
    if len(design.formula.predictor_columns) > 1:
        sentences.append("Each comparison is between rows that are alike in the other predictors.")
    return sentences or [
        f"The model has no predictors: it estimates the mean of {_title(fit, design.formula.response)}."
    ]


def _group_shares(fit: Fit, response: str) -> str:
    found, rows = fit.statistics, f"There are {fit.n:,} rows in {group_counts(fit)}."
    if not math.isnan(within := found.get("within_r_squared", math.nan)):
        share = numbers.percent(within)
        return f"{rows} The predictors account for {share} of the variance of {response} within them."
    if not math.isnan(icc := found.get("icc", math.nan)):
        return f"{rows} Of the unexplained variance, {numbers.percent(icc)} lies between those levels."
    return rows


def quality(fit: Fit) -> str:
    response, factor = _title(fit, fit.design.formula.response), _log_factor(fit.design.transform)
    if fit.family:
        share = fit.statistics["deviance_explained"]
        if not fit.df_model or not share >= 0:
            return f"The model was fitted to {fit.n:,} rows."
        explained = f"the predictors account for {numbers.percent(share)} of the deviance"
        return f"In {fit.n:,} rows, {explained}: {overall_test(fit)}."
    if math.isnan(fit.sigma):
        return "With as many coefficients as rows, the quality of the fit cannot be judged."
    miss = f"{numbers.number(fit.sigma, 3)}{' at a weight of 1' if fit.spec.weights else ''}"
    if factor is not None and not fit.spec.weights and fit.sigma < 50 * abs(factor):
        miss = (
            f"a factor of {numbers.number(math.exp(fit.sigma / abs(factor)), 3)} "
            f"in {_title(fit, fit.design.transform.base)}"
        )
    if fit.groups:
        return f"{_group_shares(fit, response)} Within a group, the model typically misses by {miss}."
    if math.isnan(r_squared := fit.statistics["r_squared"]) or not fit.design.formula.intercept:
        return f"On {fit.n:,} rows, the model typically misses {response} by {miss}."
    return (
        f"The model accounts for {numbers.percent(r_squared)} of the variance of "
        f"{response} in {fit.n:,} rows, and typically misses by {miss}."
    )


def trust(checks: Checks) -> str:
    if checks.warnings:
        return (
            "Treat this with caution: the checks found a problem with "
            f"{listing(f.title.lower() for f in checks.warnings)}."
        )
    skipped = [finding for finding in checks.findings if finding.status == "skipped"]
    if len(skipped) > 3:
        return f"Whether to trust it could not be checked. {skipped[0].message}"
    rest = f" {listing(f.title for f in skipped)} could not be checked." if skipped else ""
    return " ".join([f"The checks found no reason to distrust it.{rest}", *checks.notes])


def methods(fit: Fit, checks: Checks) -> str:
    spec, formula = fit.spec, fit.design.formula
    how = fit.method.words(bool(spec.weights))
    if fit.family:
        penalty = " with Firth's penalty" if fit.is_penalised else ""
        how = f"{fit.family.title} ({how}{penalty})"
    terms = listing((term.label for term in fit.design.terms), 20) or "an intercept alone"
    parts = [
        f"We regressed {label(formula.response)} on {terms} by {how}"
        f"{'' if formula.intercept else ', without an intercept'} (n = {fit.n:,})."
    ]
    if fit.family and fit.statistics.get("event"):
        parts.append(f"The event was {fit.design.event}.")
    if fit.covariance.limits is not None:
        parts.append("Intervals came from the profile likelihood.")
    if formula.absorbs:
        parts.append(f"The model had a fixed effect for each of {group_counts(fit)}.")
    elif fit.groups:
        varying = listing("the intercept" if name == INTERCEPT else name for name in random_terms(fit.groups))
        parts.append(f"In this linear mixed model, {varying} varied at random over {group_counts(fit)}.")
    parts += [
        f"{found.name} was computed as {spell(found.node)}."
        for found in fit.derivation.definitions
        if found.name != spell(found.node) and found.name != spec.weights
    ]
    if fit.excluded:
        parts.append(f"We kept the rows where {fit.derivation.where}, which left out {fit.excluded:,}.")
    if spec.frequencies:
        parts.append(f"Each row counted as often as its value of {spec.frequencies}.")
    if spec.weights:
        parts.append(f"Rows were weighted by {spec.weights}.")
    if dropped := dropped_rows(fit, "was"):
        parts.append(f"We excluded {dropped}.")
    if fit.pooling:
        parts.append(
            f"Missing values of {listing(fit.tally.filled)} were imputed {fit.pooling.imputations} times, "
            "assuming that they were missing at random."
        )
    elif fit.tally.filled:
        parts.append(f"Missing predictor values were replaced by the {spec.missing} (the mode for factors).")
    references = listing(f"{level} for {name}" for name, level in fit.design.reference_levels().items())
    if references:
        parts.append(f"Factors were dummy coded, the reference being {references}.")
    parts.append(
        f"Standard errors were {fit.covariance.description}; tests were two-sided, "
        f"with {numbers.level_name(spec.level)} confidence intervals."
    )
    if judged := [finding.title.lower() for finding in checks.findings if finding.status != "skipped"]:
        found = (
            f"these indicated a problem with {listing(f.title.lower() for f in checks.warnings)}"
            if checks.warnings
            else "none indicated a problem"
        )
        parts.append(f"We ran checks of {listing(judged)}; {found}.")
    return " ".join([*parts, f"Analyses used fitline {__version__}."])
