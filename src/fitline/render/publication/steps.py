"""Hierarchical regression in one table."""

from collections.abc import Sequence

from fitline.data.source import Source
from fitline.errors import FitlineError, listing
from fitline.fitting.fit import Fit
from fitline.formula.titles import Labels, titled
from fitline.inference.hierarchical import Blocks
from fitline.inference.standardised import standardised
from fitline.render.publication.models import estimate_rounder, hidden_terms, model_remarks, shown_titles
from fitline.render.publication.table import PublicationTable, as_note, ratio_rounder
from fitline.results import numbers
from fitline.results.blocks import Record
from fitline.results.numbers import fixed


def _betas(fit: Fit, source: Source) -> dict[str, float]:
    try:
        return {row["term"]: row["estimate"] for row in standardised(fit, source).rows[1:]}
    except FitlineError:  # centring would make it another model
        return {}


def _step_cells(fit: Fit, step: Record) -> list[str]:
    below = step.get("df_denominator", fit.covariance.df)
    df = (
        ""
        if step["df"] is None
        else f"{step['df']}" + (f", {numbers.degrees(below)}" if fit.covariance.f_name == "F" else "")
    )
    shares = (
        [] if fit.family else [numbers.proportion(step[key]) for key in ("r_squared", "r_squared_change")]
    )
    return [*shares, numbers.statistic(step["statistic"]), df, numbers.p_value(step["p_value"])]


def steps_table(
    blocks: Blocks, labels: Labels, names: Sequence[str] | None, keep: Sequence[str] | None
) -> PublicationTable:
    fits, last = blocks.fits, blocks.fits[-1]
    if names is not None and (isinstance(names, str) or len(names) != len(fits)):
        raise FitlineError("table() needs as many names as there are blocks.")
    names = list(names or (f"Step {k}" for k in range(1, len(fits) + 1)))
    titles = shown_titles(fits, labels, keep)
    every = [[row for row in fit.reported if row["term"] in titles] for fit in fits]
    show = estimate_rounder([row for rows in every for row in rows])
    show_ratio = ratio_rounder(row for rows in every for row in rows if last.ratio_name)
    change = ["Δ" + last.covariance.f_name, "df"] if last.family else ["R²", "ΔR²", "ΔF", "df"]
    cells, indented, records = [], [], []
    for name, fit, step, rows in zip(names, fits, blocks.rows, every, strict=True):
        cells.append([name, "", "", "", *_step_cells(fit, step)])
        betas = {} if fit.ratio_name else _betas(fit, blocks.source)
        for row in rows:
            beta = betas.get(row["term"])
            size = show_ratio(row["ratio"]) if fit.ratio_name else fixed(beta, 2)
            sizes = [show(row["estimate"]) or "aliased", show(row["std_error"]), size]
            indented.append(len(cells))
            cells.append([titles[row["term"]], *sizes, *[""] * len(change), numbers.p_value(row["p_value"])])
            records.append({"step": name, "label": titles[row["term"]], **row, "beta": beta})
    response = titled(last.design, last.design.formula.response, labels)
    hidden = hidden_terms([last], titles, labels)[0]
    parts = [f"N = {last.n:,} in every step.", f"Also in the model: {listing(hidden, 20)}." if hidden else ""]
    if not last.ratio_name:
        factors = "; categories keep their 0/1 coding" if last.design.levels else ""
        parts.append(f"β comes from a fit with the numeric variables standardised{factors}.")
        if any(term.members[1:] for term in last.design.terms):
            parts.append(
                "Beside an interaction, B and p are for the other variable at 0, and β for it at its mean."
            )
    parts += model_remarks([last], names[-1:], labels, titles, True)
    header = ["Predictor", "B", "SE", last.ratio_name or "β", *change, "p"]
    return PublicationTable(
        f"Hierarchical regression of {response}", header, cells, as_note(parts), records, indented=indented
    )
