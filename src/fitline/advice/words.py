"""The sentences of the advice: what it changes, what that gains, and what is still wrong."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from fitline.advice.bench import Bench, Trial
from fitline.advice.curves import LEAST_CURVE, curve_share
from fitline.advice.provisos import provisos
from fitline.diagnostics.consequences import weak_tests
from fitline.diagnostics.evidence import skewness
from fitline.diagnostics.normality import tests_hold
from fitline.errors import listing
from fitline.fitting.fit import Fit
from fitline.formula.nodes import columns_of, label, spell
from fitline.results import numbers
from fitline.results.notes import Hinted

BOUNDS = ("floor", "ceiling")
_MOST_NAMED, _NEARLY_ALL = 4, 0.9
_METHODS = {"robust": "a robust fit", "firth": "Firth's penalty"}


def changes_of(trial: Trial, original: Fit) -> list[str]:
    new, old, spec, was = trial.fit.statistics, original.statistics, trial.spec, original.spec
    changes = []
    if new.get("family") != old.get("family"):
        changes.append(trial.fit.family.title if trial.fit.family else "least squares")
    elif new.get("link") != old.get("link"):
        changes.append(f"the {new['link']} link")
    changes += trial.revision.changes()
    changes += [f"weights of {spec.weights}"] if spec.weights != was.weights else []
    if (spec.se, spec.clusters) != (was.se, was.clusters):
        by = f"standard errors clustered by {listing(spec.clusters)}"
        changes.append(by if spec.clusters else f"{spec.errors_name} standard errors")
    if spec.method != was.method and spec.method in _METHODS:
        changes.append(_METHODS[spec.method])
    bounds = [
        f"a {key} of {value:g}"
        for key in BOUNDS
        if (value := getattr(spec, key)) != getattr(was, key) and value is not None
    ]
    return changes + ([f"{listing(bounds)} for predictions"] if bounds else [])


def _standing(fit: Fit) -> dict[str, int]:
    """For each column or interaction that has one coefficient of its own: its sign if that is clear, else
    0."""
    design, found = fit.design, {}
    columns = [tuple(fit.derivation.behind(columns_of(*term.nodes))[0]) for term in design.terms]
    for term, own in zip(design.terms, columns, strict=True):
        if term.width == sum(set(own) <= set(other) for other in columns) == 1:
            row = fit.coefficients[term.start]
            found[":".join(own)] = int(np.sign(row["estimate"])) if row["p_value"] < 1 - fit.level else 0
    return found


def _explains(fit: Fit) -> bool:
    return not fit.statistics.get("f_p_value", 0.0) > 1 - fit.level


def _consequences(bench: Bench, chosen: Trial, current: Trial) -> list[str]:
    """What the advice changes in the conclusions, and gains in prediction."""
    said = []
    if bench.sample.complete and not chosen.fit.is_penalised:  # whose Wald tests are too cautious
        before, after = _standing(current.fit), _standing(chosen.fit)
        shared = [name for name in before if name in after]
        lost = listing((name for name in shared if before[name] and not after[name]), 4)
        won = listing((name for name in shared if after[name] and not before[name]), 4)
        said += [f"The advised model leaves {lost} no longer significant."] if lost else []
        said += [weak_tests(chosen.fit)] if lost or chosen.revision.is_differenced else []
        said += [f"The advised model makes {won} significant."] if won else []
        if (
            not lost
            and _explains(current.fit)
            and not (_explains(chosen.fit) or any(after.values()))
            and not chosen.revision.is_differenced
        ):
            said.append("The advised model as a whole is no longer significant.")
        is_flipped = any(
            form.falls for form in (chosen.revision.response, *chosen.revision.predictors.values())
        )
        said += (
            ["A reciprocal falls as its column rises, so its signs read the other way."] if is_flipped else []
        )
        turned = "" if is_flipped else listing((name for name in shared if before[name] * after[name] < 0), 4)
        said += [f"The effect of {turned} then changes its sign."] if turned else []
    if chosen.revision.is_differenced or (chosen.fit.family and chosen.fit.family.is_binomial):
        return said
    old, new = bench.held_out(current), bench.held_out(chosen)
    if not 0.95 * old.error <= new.error <= 1.1 * old.error:
        way = "falls" if new.error < old.error else "rises"
        is_relative = chosen.revision.response.is_log or chosen.fit.statistics.get("link") == "log"
        errors = f"from {numbers.number(old.error, 3)} to {numbers.number(new.error, 3)}"
        said.append(
            f"On rows held out, the mean error in {label(bench.original.design.transform.base)} {way} "
            f"{errors}{', though that mean rests on the largest rows' * (way == 'rises' and is_relative)}."
        )
    return said


def _rows_named(bench: Bench, trial: Trial) -> list[int]:
    """In the user's file. But for the model of changes, a trial counts the rows of the sample."""
    rows = [row for finding in trial.checks.warnings for row in finding.rows]
    return rows if trial.revision.is_differenced else [int(bench.sample.row[row - 1]) for row in rows]


def _what_is_left(bench: Bench, chosen: Trial, current: Trial) -> Iterator[str]:
    """What each warning that stays means for the reader, or what to do about it."""
    left = {finding.check: finding for finding in chosen.checks.warnings}
    if (curve := left.get("linearity")) and not chosen.fit.family and curve_share(chosen) < LEAST_CURVE:
        yield f"The curve that is left is under {numbers.percent(LEAST_CURVE)} of the response's variance."
    elif curve:
        named = [name for name in curve.blames if name != "the fitted values"] or curve.blames
        where = (re.sub("(.+):(.+)", r"the effect of \1 by \2", name) for name in named)
        size = f" ({numbers.percent(curve.size)} of the residual variance)" if curve.size else ""
        yield f"Misfit is left in {listing(where, 3)}{size}, so read the coefficients as averages."
    if (dependence := left.get("independence")) and chosen.checks.leads.has_trends:
        yield "The series still trend or wander, so even these errors may be too small."
    elif dependence and dependence.blames:
        yield f"Rows that share their {dependence.blames[0]} still err alike, so distrust any close call."
    elif dependence:
        yield "The errors of neighbouring rows are still related, so distrust any close call."
    if "zeros" in left:
        yield (
            "The excess of zeros spoils prediction intervals. To explain it, also model who has any at all."
        )
    if "response" in left and bench.kind and bench.kind.name == "zeros":
        yield "For so many zeros, consider two models: whether it is above 0, and its size where it is."
    if "normality" in left:
        yield (
            "Errors that are not normal only make the prediction intervals rough."
            if _tests_hold(chosen)
            else "The errors are not normal, so check any close call by resampling."
        )
    before = [row for finding in current.checks.warnings for row in finding.rows]
    if chosen.spec.method == "robust" and current.spec.method != "robust":
        yield "Check the rows that a robust fit down-weights for errors."
    elif curve and (curve.size or 0.0) > _NEARLY_ALL:
        return  # those rows only lie where the curve is steepest
    elif rows := sorted(set(_rows_named(bench, chosen))):
        which = (
            _rows(rows)
            if len(rows) <= _MOST_NAMED and bench.sample.complete
            else "any rows that its checks name"
        )
        yield (
            f"Check {which} for wrong entries, and report the fit without {'them' if rows[1:] else 'it'} too."
        )
    elif 0 < len(before) <= 3:
        yield f"Still check {_rows(before)}, which stood out before."


def _rows(rows: Sequence[int]) -> str:
    return f"{'rows' if rows[1:] else 'row'} {listing(rows)}"


def _tests_hold(trial: Trial) -> bool:
    return tests_hold(trial.fit.n, skewness(trial.sample.residuals))


def promise(bench: Bench, chosen: Trial, current: Trial, aside: str) -> str:
    left = listing(finding.title.lower() for finding in chosen.checks.warnings)
    outcome = f"helps, but these checks then warn: {left}." if left else "clears every warning."
    sentences = [
        f"Using {listing(changes_of(chosen, bench.original), 6)} {outcome}",
        aside,
        *_what_is_left(bench, chosen, current),
        *_consequences(bench, chosen, current),
        *provisos(bench, chosen, current),
    ]
    return " ".join(filter(None, sentences))


def origin(chosen: Trial, current: Trial) -> str:
    problems = listing(f.problem for f in current.checks.warnings)
    changes = listing(changes_of(chosen, current.fit), 10)
    return (
        f"A first model showed {problems}, so we used {changes}. "
        "That choice was made from the data, and the p-values do not allow for it."
    )


def no_remedy(current: Trial) -> str:
    fit, flaws = current.fit, current.flaws
    if not flaws:
        collinear = "No transformation mends collinearity: drop or combine the overlapping predictors."
        if current.checks.standing == "unchecked":
            return "Nothing could be checked, so there is no advice to give."
        if current.checks.standing == "remarked":
            return "No check calls for a change, but weigh the remark."
        return "Nothing needs mending." if current.checks.ok else collinear
    if current.checks.leads.has_missing_codes:
        return "First settle whether those values are codes for missing, and fit again."
    if "independence" in flaws and fit.has_lagged_response:
        return "No transformation or standard errors mend this. Add further lags."
    if "independence" in flaws and current.checks.leads.has_trends:
        return "No transformation or standard errors mend this. Use diff(), or add any trend that it lacks."
    if rows := [row for finding in current.checks.warnings for row in finding.rows]:
        return Hinted(
            f"Find out why {'the named rows differ' if rows[1:] else f'row {rows[0]} differs'}, "
            "and mend any wrong entry. "
            f"Report the fit both with and without {'them' if rows[1:] else 'it'}.",
            ""
            if fit.groups or fit.family or fit.method.resists_outliers
            else 'method="robust", or --method robust, follows the other rows.',
        )
    if flaws == ["normality"] and not _tests_hold(current):
        return Hinted(
            "No other form does clearly better, so keep the model. "
            "But check any conclusion that is a close call by resampling.",
            "That is bootstrap(), or fitline bootstrap.",
        )
    if flaws == ["normality"]:
        return (
            "Keep the model. With so many rows its estimates and tests hardly depend on normal errors, "
            "and no other form does clearly better. Only its prediction intervals are rough."
        )
    if flaws == ["independence"] and not any(f.blames for f in current.checks.warnings):
        return Hinted(
            "Find out what the order of the rows means.",
            "If it is time, pass order=; if it follows groups, "
            "add a column for them and pass cluster=. If the file was only sorted, keep the model.",
        )
    if flaws == ["linearity"] and (curved := current.checks.leads.curved):
        name = spell(curved[0])
        return (
            f"No plain form mends the curve. Read the effect of {name} as an average, "
            f"or put ns({name}, 3) in its place and judge that curve by its plot."
        )
    left = listing(check.replace("_", " ") for check in flaws)
    return (
        f"None of the remedies tried mends the warning on {left} without other harm. Report it with the fit."
    )
