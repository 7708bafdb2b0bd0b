"""One or several models side by side."""

import math
from collections.abc import Callable, Sequence

from fitline.errors import FitlineError, listing
from fitline.fitting.fit import Fit
from fitline.formula.design import INTERCEPT, Term
from fitline.formula.nodes import columns_of, label, spell
from fitline.formula.titles import Labels, coefficient_titles, every_title, term_title, titled
from fitline.render.phrases import curve_test, overall_test
from fitline.render.publication.table import (
    STARS,
    PublicationTable,
    as_note,
    check_known,
    ratio_rounder,
    rounder,
    star_key,
    stars,
)
from fitline.results import numbers
from fitline.results.blocks import Record, test_columns
from fitline.results.numbers import fixed

_SHARES = {"r_squared": "R²", "adj_r_squared": "Adjusted R²", "within_r_squared": "Within R²", "icc": "ICC"}
_SHARES |= {"marginal_r_squared": "Marginal R²", "conditional_r_squared": "Conditional R²"}
_MOST_SIDE_BY_SIDE = 3  # models whose errors fit beside their estimates
Cells = list[list[str]]


def _names_of(fit: Fit, term: Term) -> set[str]:
    """By which `keep` may ask for a whole term."""
    parts = [label(member.node) for member in term.members]
    own = columns_of(*term.nodes) if len(parts) == 1 else []
    return {term.label, ":".join(parts[::-1]), *own}


def shown_titles(fits: Sequence[Fit], labels: Labels, keep: Sequence[str] | None) -> dict[str, str]:
    """Of the coefficients that get a row, in the order of `keep` if it is given."""
    check_known(labels, (name for fit in fits for name in every_title(fit.design)), "label")
    titles: dict[str, str] = {}
    asked_by: dict[str, set[str]] = {INTERCEPT: {INTERCEPT, "Intercept"}}
    for fit in fits:
        pairs = list(zip(fit.design.names, coefficient_titles(fit.design, labels), strict=True))
        titles |= pairs[fit.design.formula.absorbs :]
        for term in fit.design.terms:
            asked_by |= {name: {name, *_names_of(fit, term)} for name in fit.design.names[term.span]}
    if keep is None:
        return titles
    check_known(keep, (own for name in titles for own in sorted(asked_by[name])), "keep")
    return {name: titles[name] for wanted in keep for name in titles if wanted in asked_by[name]}


def hidden_terms(fits: Sequence[Fit], shown: Labels, labels: Labels) -> list[list[str]]:
    """For each model, the titles of the terms that lack a row for some coefficient."""
    return [
        [
            term_title(fit.design, term, labels)
            for term in fit.design.terms
            if not set(fit.design.names[term.span]) <= shown.keys()
        ]
        for fit in fits
    ]


def _interval(row: Record, ends: Sequence[str], show: Callable[[float], str]) -> str:
    return "" if math.isnan(row["std_error"]) else f"[{show(row[ends[0]])}, {show(row[ends[1]])}]"


def estimate_rounder(rows: Sequence[Record]) -> Callable[[float], str]:
    return rounder((row["estimate"], row["std_error"]) for row in rows)


def _one_model(fit: Fit, titles: Labels) -> tuple[list[str], Cells]:
    by_term = {row["term"]: row for row in fit.reported}
    rows, ratio = [by_term[name] for name in titles], [fit.ratio_name] if fit.ratio_name else []
    tests, show = test_columns(fit.covariance.t_name, fit.covariance.has_own_df), estimate_rounder(rows)
    show_ratio, cells = ratio_rounder(rows if ratio else ()), []
    if any(row.get("df", 0) % 1 > 0.005 for row in rows):
        tests["df"] = lambda row: "" if math.isnan(row["df"]) else f"{row['df']:.1f}"
    for row in rows:
        sizes = [show(row["estimate"]) or "aliased", show(row["std_error"])]
        if ratio:
            sizes += [show_ratio(row["ratio"]), _interval(row, ("ratio_low", "ratio_high"), show_ratio)]
        else:
            sizes.append(_interval(row, ("conf_low", "conf_high"), show))
        cells.append([titles[row["term"]], *sizes, *(own(row) for own in tests.values())])
    return ["Predictor", "B", "SE", *ratio, f"{numbers.level_name(fit.level)} CI", *tests], cells


def _column(fit: Fit, titles: Labels, limits: Sequence[float]) -> list[tuple[str, str]]:
    """Each estimate with its stars; and a coefficient's error, or a ratio's interval."""
    rows = {row["term"]: row for row in fit.reported if row["term"] in titles}
    show = ratio_rounder(rows.values()) if fit.ratio_name else estimate_rounder(list(rows.values()))

    def cells(row: Record) -> tuple[str, str]:
        size = (show(row["ratio" if fit.ratio_name else "estimate"]) or "aliased") + stars(
            row["p_value"], limits
        )
        if fit.ratio_name:
            return size, _interval(row, ("ratio_low", "ratio_high"), show)
        return size, "" if math.isnan(row["std_error"]) else f"({show(row['std_error'])})"

    return [cells(rows[name]) if name in rows else ("", "") for name in titles]


def _side_by_side(fits: Sequence[Fit], titles: Labels, style: str) -> Cells:
    columns, cells = [_column(fit, titles, STARS[style]) for fit in fits], []
    is_stacked = style == "economics" or len(fits) > _MOST_SIDE_BY_SIDE or any(fit.ratio_name for fit in fits)
    for title, *pairs in zip(titles.values(), *columns, strict=True):
        if is_stacked:
            name = "Constant" if (title, style) == ("Intercept", "economics") else title
            cells += [[name, *(size for size, _ in pairs)], ["", *(beside for _, beside in pairs)]]
        else:
            cells.append([title, *(" ".join(pair).strip() for pair in pairs)])
    return cells


def models_table(
    fits: Sequence[Fit],
    style: str,
    labels: Labels,
    names: Sequence[str] | None,
    keep: Sequence[str] | None = None,
) -> PublicationTable:
    if names is not None and (isinstance(names, str) or len(names) != len(fits)):
        raise FitlineError("table() needs as many names as models.")
    titles = shown_titles(fits, labels, keep)
    if keep is None and INTERCEPT in titles:
        intercept = {INTERCEPT: titles.pop(INTERCEPT)}
        titles = titles | intercept if style == "economics" else intercept | titles
    names = list(
        map(str, names or (f"Model {k}" if style == "apa" else f"({k})" for k in range(1, len(fits) + 1)))
    )
    is_single, hidden = style == "apa" and len(fits) == 1, hidden_terms(fits, titles, labels)
    responses = [titled(fit.design, fit.design.formula.response, labels) for fit in fits]
    header, cells = (
        _one_model(fits[0], titles) if is_single else (["", *names], _side_by_side(fits, titles, style))
    )
    footer = {"Response": responses} if len(set(responses)) > 1 else {}
    if not is_single:
        footer |= {
            own: ["Yes" if own in terms else "No" for terms in hidden] for terms in hidden for own in terms
        }
    footer = {
        title: values for title, values in (footer | _footer(fits, style, labels)).items() if any(values)
    }
    parts = [f"Response: {responses[0]}."] if len(set(responses)) == 1 else []
    if is_single:  # figures of the whole have no column of their own
        parts += [
            ", ".join(f"{title} = {value}" for title, [value] in footer.items() if title != "F")
            + _overall(fits[0])
        ]
        parts += [f"Also in the model: {listing(hidden[0], 20)}."] if hidden[0] else []
        footer = {}
    parts += model_remarks(fits, names, labels, titles, is_single) + (
        [] if is_single else star_key(STARS[style])
    )
    records = [
        {"model": name, "label": titles[row["term"]], **row}
        for name, fit in zip(names, fits, strict=True)
        for row in fit.reported
        if row["term"] in titles
    ]
    title = f"Regression{'s' if fits[1:] else ''} of {listing(dict.fromkeys(responses), 3)}"
    cells += [[name, *values] for name, values in footer.items()]
    return PublicationTable(
        title, header, cells, as_note(parts), records, footer=len(footer), has_symbols=is_single
    )


def _overall(fit: Fit) -> str:
    return f", {test}." if (test := overall_test(fit)) else "."


def _group_rows(fits: Sequence[Fit], labels: Labels) -> tuple[dict[str, list[str]], ...]:
    """The effects of groups, and how many groups there are."""
    effects: dict[str, list[str]] = {}
    counts: dict[str, list[str]] = {}
    for k, fit in enumerate(fits):
        formula = fit.design.formula
        terms = dict(zip(fit.design.names, coefficient_titles(fit.design, labels), strict=True))
        for factor, count in zip(formula.groups, fit.statistics.get("groups", {}).values(), strict=True):
            name = " × ".join(titled(fit.design, node, labels) for node in factor)
            counts.setdefault(f"Groups: {name}", [""] * len(fits))[k] = f"{count:,}"
            if formula.absorbs:
                effects.setdefault(f"{name[:1].upper()}{name[1:]} effects", ["No"] * len(fits))[k] = "Yes"
            cells = {
                f"SD of {terms.get(row['term'], row['term'])}": numbers.number(row["sd"], 3)
                for row in fit.statistics.get("random", [])[:-1]
            }
            for pair in fit.statistics.get("random_correlations", []):
                both = listing(terms.get(term, term) for term in pair["terms"])
                cells[f"Correlation of {both}"] = numbers.proportion(pair["correlation"], 2)
            for title, cell in cells.items():
                effects.setdefault(f"{title} ({name})", [""] * len(fits))[k] = cell
    return effects, counts


def _footer(fits: Sequence[Fit], style: str, labels: Labels) -> dict[str, list[str]]:
    def share(value: float) -> str:
        return numbers.proportion(value) if style == "apa" or math.isnan(value) else f"{value:.3f}"

    effects, counts = _group_rows(fits, labels)
    return {
        **effects,
        "N" if style == "apa" else "Observations": [f"{fit.n:,}" for fit in fits],
        **counts,
        **{
            title: [share(fit.statistics.get(key, math.nan)) for fit in fits]
            for key, title in _SHARES.items()
        },
        "F": [numbers.statistic(fit.statistics["f_statistic"]) for fit in fits],
        "Deviance": [fixed(fit.statistics.get("deviance"), 1) for fit in fits],
        "θ": [numbers.number(fit.statistics.get("theta"), 3) for fit in fits],
        "AIC": [fixed(fit.statistics["aic"], 1) if fit.family else "" for fit in fits],
        "Residual SD": [numbers.number(fit.statistics["sigma"], 3) for fit in fits],
    }


def _replacements(fit: Fit) -> list[str]:
    """Definitions that the name of a row or of the response would hide."""
    raw, definitions = fit.derivation.behind(fit.design.variables)[0], fit.derivation.definitions
    return [f"{found.name} is taken as {spell(found.node)}" for found in definitions if found.name in raw]


def _family_words(fit: Fit, is_alone: bool) -> str:
    if fit.family is None:
        return ""
    name = fit.family.title + (f" of {fit.design.event}" if fit.statistics.get("event") else "")
    name += ", with Firth's penalty" if fit.is_penalised else ""
    shown = f"{fit.ratio_name.lower()}s with {numbers.level_name(fit.level)} intervals in brackets"
    return name[0].upper() + name[1:] + (f", as {shown}" if fit.ratio_name and not is_alone else "")


def model_remarks(
    fits: Sequence[Fit], names: Sequence[str], labels: Labels, shown: Labels, is_single: bool
) -> list[str]:
    """For the note."""

    def per_model(texts: Sequence[str]) -> str:
        if len(set(texts)) == 1:
            return texts[0]
        return "; ".join(
            f"{text} in {listing(n for n, t in zip(names, texts, strict=True) if t == text)}"
            for text in dict.fromkeys(texts)
            if text
        )

    has_errors = not is_single and not all(fit.ratio_name for fit in fits)
    kinds = [fit.covariance.description for fit in fits]
    if set(kinds) == {"classical"}:
        parts = ["Standard errors are in parentheses."] if has_errors else []
    else:
        parts = [f"Standard errors{' (in parentheses)' if has_errors else ''}: {per_model(kinds)}."]
    terms = [
        (fit, term)
        for fit in fits
        for term in fit.design.terms
        if shown.keys() & set(fit.design.names[term.span])
    ]
    members = [(fit, member) for fit, term in terms for member in term.factors if member.contrasts]
    references = {
        f"{titled(fit.design, m.node, labels)} = {m.levels.labels[0]}": None for fit, m in members if m.levels
    }
    if references:
        parts.append(f"Reference levels: {'; '.join(references)}.")
    remarks: tuple[list[str], ...] = (
        [f"Cases where {fit.derivation.where}" if fit.derivation.where else "" for fit in fits],
        [", ".join(_replacements(fit)) for fit in fits],
        [
            f"Offset: {own}" if (own := listing(map(spell, fit.design.formula.offsets))) else ""
            for fit in fits
        ],
        [f"Weighted by {fit.spec.weights}" if fit.spec.weights else "" for fit in fits],
        [
            f"Missing predictors filled by the {fit.spec.missing}"
            if fit.design.rule.fills and fit.tally.filled
            else ""
            for fit in fits
        ],
        [f"Fitted by {fit.spec.method.upper()}" if fit.design.formula.random else "" for fit in fits],
        [_family_words(fit, is_single) for fit in fits],
        ["" if fit.design.formula.intercept or fit.family else "R² is uncentred" for fit in fits],
    )
    remarks += (
        [
            "; ".join(
                f"{term_title(fit.design, t, labels)} as a whole, {curve_test(fit, t)}"
                for t in fit.design.splines
            )
            for fit in fits
        ],
    )
    return parts + [f"{per_model(texts)}." for texts in remarks if any(texts)]
