"""One or several models side by side, as journals print them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from fitline.errors import FitlineError, check_choice, listing, quoted, suggestion
from fitline.fitting.fit import Fit
from fitline.formula.design import INTERCEPT, Member
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Name, Node, columns_of, label, spell, with_names
from fitline.render.phrases import curve_test
from fitline.results import markup, numbers
from fitline.results.blocks import Block, Paragraph, Record, Table, ratio_interval, test_columns
from fitline.results.result import Result

_STARS = {"apa": (0.05, 0.01, 0.001), "economics": (0.1, 0.05, 0.01)}
_SHARES = {"r_squared": "R²", "adj_r_squared": "Adjusted R²", "within_r_squared": "Within R²", "icc": "ICC"}
_SHARES |= {"marginal_r_squared": "Marginal R²", "conditional_r_squared": "Conditional R²"}


@dataclass(frozen=True, repr=False, eq=False)
class PublicationTable(Result):
    header: list[str]
    cells: list[list[str]]
    note: str
    rows: list[Record]  # the coefficients of every model, unrounded

    def blocks(self) -> Sequence[Block]:
        return [Table(self.header, self.cells), Paragraph(self.note)]

    def to_csv(self) -> str:
        return markup.to_csv([self.header, *self.cells, [self.note]])


def _titled(fit: Fit, node: Node, labels: Mapping[str, str]) -> str:
    """A variable with its columns' labels in place of their names."""

    def title(name: str) -> str:
        return labels.get(name) or fit.design.variables[name].label or name

    # Numbered stand-ins keep the labels clear of the quoting that a formula's names get.
    names = columns_of(node)
    text = spell(with_names(factor_operand(node), lambda name: Name(f"\0{names.index(name.name)}")))
    return labels.get(label(node)) or re.sub(r"`\0(\d+)`", lambda found: title(names[int(found[1])]), text)


def _term_titles(fit: Fit, labels: Mapping[str, str]) -> list[str]:
    def titles(member: Member) -> list[str]:
        name = _titled(fit, member.node, labels)
        if member.levels is not None:
            return [f"{name}: {level}" for level in member.levels.labels[member.contrasts :]]
        return [name] if member.width == 1 else [f"{name} [{k + 1}]" for k in range(member.width)]

    found = ["Intercept"] if fit.design.formula.intercept else []
    for term in fit.design.terms:
        found += [" × ".join(parts[::-1]) for parts in product(*map(titles, term.members[::-1]))]
    return [labels.get(name, title) for name, title in zip(fit.design.names, found, strict=True)]


def _rounded(value: float, error: float) -> str:
    """To the place of the standard error's second digit, and to two decimals at least if it is below 100."""
    if not (math.isfinite(value) and 1e-5 < error < 1e8 and abs(value) < 1e12):
        return numbers.beside_error(value, error)
    decimals = 0 if error >= 100 else max(2, 1 - math.floor(math.log10(error)))
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def publication_table(
    fits: Sequence[Fit], style: str, labels: Mapping[str, str], names: Sequence[str] | None
) -> PublicationTable:
    check_choice("style", style, tuple(_STARS))
    if not fits or (names is not None and (isinstance(names, str) or len(names) != len(fits))):
        raise FitlineError(
            "table() needs at least one model, and as many names as models if names are given."
        )
    known = [name for fit in fits for name in (*fit.design.variables, *fit.design.names)]
    formulas = [fit.design.formula for fit in fits]
    known += [label(node) for formula in formulas for node in (*formula.appearance, formula.response)]
    if unknown := [name for name in labels if name not in known]:
        raise FitlineError(
            f"No model has a variable {quoted(unknown[0])} to label. "
            f"{suggestion(unknown[0], list(dict.fromkeys(known)), 'variables')}"
        )
    titles = {
        name: title
        for fit in fits
        for name, title in [*zip(fit.design.names, _term_titles(fit, labels), strict=True)][
            fit.design.formula.absorbs :
        ]
    }
    order = sorted(titles, key=lambda name: (name == INTERCEPT) == (style == "economics"))
    by_term = [{row["term"]: row for row in fit.reported} for fit in fits]
    names = list(names or (f"Model {k}" if style == "apa" else f"({k})" for k in range(1, len(fits) + 1)))

    def starred(row: Record | None) -> str:
        if row is None or math.isnan(row["estimate"]):
            return "" if row is None else "aliased"
        size = (
            numbers.ratio(row["ratio"], row["std_error"])
            if "ratio" in row
            else _rounded(row["estimate"], row["std_error"])
        )
        return size + "*" * sum(row["p_value"] < limit for limit in _STARS[style])

    def error(row: Record | None) -> str:
        return "" if row is None else _rounded(row["std_error"], row["std_error"])

    def beside(row: Record | None) -> str:
        """A ratio's interval, or a coefficient's error."""
        if row is not None and "ratio" in row:
            return ratio_interval(row)
        return f"({error(row)})" if error(row) else ""

    cells: list[list[str]] = []
    single = style == "apa" and len(fits) == 1
    tests = test_columns(fits[0].covariance.t_name, fits[0].covariance.has_own_df)
    header = (
        ["Predictor", "B", "SE", f"{numbers.level_name(fits[0].level)} CI", *tests]
        if single
        else ["", *names]
    )
    if single and fits[0].ratio_name:
        header[3:3] = [fits[0].ratio_name]
    for term in order:
        rows = [found.get(term) for found in by_term]
        if single and (row := rows[0]) is not None:
            ends = ", ".join(_rounded(row[end], row["std_error"]) for end in ("conf_low", "conf_high"))
            interval = f"[{ends}]" if error(row) else ""
            sizes = [starred(row).rstrip("*"), error(row), interval]
            if "ratio" in row:
                sizes = [
                    _rounded(row["estimate"], row["std_error"]),
                    error(row),
                    sizes[0],
                    ratio_interval(row),
                ]
            cells.append([titles[term], *sizes, *(show(row) for show in tests.values())])
        elif style == "apa":
            cells.append(
                [titles[term], *(starred(row) + (f" {beside(row)}" if beside(row) else "") for row in rows)]
            )
        else:
            cells += [
                ["Constant" if titles[term] == "Intercept" else titles[term], *map(starred, rows)],
                ["", *map(beside, rows)],
            ]
    responses = [_titled(fit, fit.design.formula.response, labels) for fit in fits]
    if len(set(responses)) > 1:
        cells.append(["Response", *responses])
    for title, values in _footer(fits, style, labels).items():
        if any(values):
            cells.append([title, *values, *[""] * (len(header) - 1 - len(values))])
    records = [
        {"model": name, "label": titles[row["term"]], **row}
        for name, fit in zip(names, fits, strict=True)
        for row in fit.reported
    ]
    return PublicationTable(
        header, cells, _note(fits, names, responses, labels, None if single else _STARS[style]), records
    )


def _group_rows(fits: Sequence[Fit], labels: Mapping[str, str]) -> tuple[dict[str, list[str]], ...]:
    """The effects of groups, and how many groups there are."""
    effects: dict[str, list[str]] = {}
    counts: dict[str, list[str]] = {}
    for k, fit in enumerate(fits):
        formula = fit.design.formula
        terms = dict(zip(fit.design.names, _term_titles(fit, labels), strict=True))
        for factor, count in zip(formula.groups, fit.statistics.get("groups", {}).values(), strict=True):
            name = " × ".join(_titled(fit, node, labels) for node in factor)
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


def _footer(fits: Sequence[Fit], style: str, labels: Mapping[str, str]) -> dict[str, list[str]]:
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
        "Deviance": [numbers.number(fit.statistics.get("deviance")) for fit in fits],
        "θ": [numbers.number(fit.statistics.get("theta"), 3) for fit in fits],
        "AIC": [numbers.number(fit.statistics["aic"]) if fit.family else "" for fit in fits],
        "Residual SD": [numbers.number(fit.statistics["sigma"], 3) for fit in fits],
    }


def _replacements(fit: Fit) -> list[str]:
    """Definitions that the name of a row or of the response would hide."""
    raw, definitions = fit.derivation.behind(fit.design.variables)[0], fit.derivation.definitions
    return [f"{found.name} is taken as {spell(found.node)}" for found in definitions if found.name in raw]


def _family_words(fit: Fit, is_alone: bool) -> str:
    if fit.family is None:
        return ""
    assert fit.family is not None
    name = fit.family.title + (f" of {fit.design.event}" if fit.statistics.get("event") else "")
    name += ", with Firth's penalty" if fit.is_penalised else ""
    shown = f"{fit.ratio_name.lower()}s with {numbers.level_name(fit.level)} intervals in brackets"
    return name[0].upper() + name[1:] + (f", as {shown}" if fit.ratio_name and not is_alone else "")


def _note(
    fits: Sequence[Fit],
    names: Sequence[str],
    responses: Sequence[str],
    labels: Mapping[str, str],
    stars: Sequence[float] | None,
) -> str:
    def per_model(texts: Sequence[str]) -> str:
        if len(set(texts)) == 1:
            return texts[0]
        return "; ".join(
            f"{text} in {listing(n for n, t in zip(names, texts, strict=True) if t == text)}"
            for text in dict.fromkeys(texts)
            if text
        )

    parts = ["Note.", *([f"Response: {responses[0]}."] if (len(set(responses)) == 1) else [])]
    parts.append(
        f"Standard errors{' (in parentheses)' if stars and not all(fit.ratio_name for fit in fits) else ''}: "
        f"{per_model([fit.covariance.description for fit in fits])}."
    )
    members = [(fit, m) for fit in fits for term in fit.design.terms for m in term.factors if m.contrasts]
    references = {
        f"{_titled(fit, m.node, labels)} = {m.levels.labels[0]}": None for fit, m in members if m.levels
    }
    if references:
        parts.append(f"Reference levels: {'; '.join(references)}.")
    remarks: tuple[list[str], ...] = (
        [f"Rows where {fit.derivation.where}" if fit.derivation.where else "" for fit in fits],
        [", ".join(_replacements(fit)) for fit in fits],
        [f"Weighted by {fit.spec.weights}" if fit.spec.weights else "" for fit in fits],
        [
            f"Missing predictors filled by the {fit.spec.missing}"
            if fit.design.rule.fills and fit.tally.filled
            else ""
            for fit in fits
        ],
        [f"Fitted by {fit.spec.method.upper()}" if fit.design.formula.random else "" for fit in fits],
        [_family_words(fit, stars is None) for fit in fits],
        ["" if fit.design.formula.intercept or fit.family else "R² is uncentred" for fit in fits],
    )
    remarks += (
        [
            "; ".join(f"{t.label} as a whole, {curve_test(fit, t)}" for t in fit.design.splines)
            for fit in fits
        ],
    )
    parts += [f"{per_model(texts)}." for texts in remarks if any(texts)]
    parts += [f"{'*' * k} p < {f'{limit:g}'.lstrip('0')}." for k, limit in enumerate(stars or (), 1)]
    return " ".join(parts)
