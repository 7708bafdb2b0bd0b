"""What the reports on a model and on correlations say, and in what order."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fitline.advice.recommendation import Recommendation
from fitline.correlation.inference import CorrelationOptions
from fitline.correlation.matrix import CorrelationTable
from fitline.correlation.wording import METHODS, in_words
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.diagnostics.collinearity import vif
from fitline.diagnostics.finding import Checks
from fitline.engine.fold import fold
from fitline.errors import FitlineError, listing
from fitline.fitting.command import fit_command, python_call, shell_command
from fitline.fitting.fit import Fit
from fitline.fitting.notes import dropped_notes
from fitline.formula.nodes import spell
from fitline.formula.parser import parse_formula
from fitline.inference.anova import anova
from fitline.inference.grid import Grid
from fitline.render import summary
from fitline.render.page import Image, Page, Part, Section, reproduction
from fitline.render.plots.chances import calibration_plot, roc_plot
from fitline.render.plots.correlations import heat_map, scatter_matrix
from fitline.render.plots.fit import fit_plot
from fitline.render.plots.interaction import interaction_plot
from fitline.render.plots.residuals import picture_of, residual_plots
from fitline.render.plots.scene import Scene
from fitline.render.plots.terms import added_variable_plots, coefficient_plot
from fitline.render.publication.listings import listing_table
from fitline.render.publication.models import models_table
from fitline.render.words.methods import methods as methods_of
from fitline.results.blocks import Block, Heading, Paragraph, paragraphs
from fitline.results.notes import fact_of, of_kind
from fitline.results.numbers import level_name
from fitline.results.typography import with_minus
from fitline.version import __version__

_LISTED_ROWS, _LISTED_PAIRS, _MOST_PANELS = 50, 300, 6


@dataclass(frozen=True)
class Examined:
    scene: Scene
    checks: Checks
    findings: Sequence[str]


def _trust(checks: Checks) -> str:
    if checks.warnings:
        return f"Treat this with caution: the checks found {listing(f.problem for f in checks.warnings)}."
    skipped = [finding for finding in checks.findings if finding.status == "skipped"]
    if len(skipped) > 3:
        return f"Whether to trust it could not be checked. {fact_of(skipped[0].message)}"
    rest = f" {listing(f.title for f in skipped)} could not be checked." if skipped else ""
    return " ".join([f"The checks found no reason to distrust it.{rest}", *map(fact_of, checks.notes)])


def _data_name(source: Source) -> str:
    return {None: "Data in memory", "-": "Standard input"}.get(source.path) or Path(source.path or "").name


def model_report(source: Source, now: Examined, advice: Recommendation, advised: Examined | None) -> Page:
    scene, fit = now.scene, now.scene.fit
    pictures = [Image.of(fit_plot(scene, None), "The data with the fitted line")]
    if fit.family and fit.family.is_binomial:
        pictures += [
            Image.of(calibration_plot(scene), "Calibration"),
            Image.of(roc_plot(scene), "The ROC curve"),
        ]
    if any(len(term.members) == 2 for term in fit.design.terms):
        with suppress(FitlineError):  # too many levels to draw
            picture = interaction_plot(scene, Grid(fit, fit.tally, fit.derivation, source), None, None)
            pictures.append(Image.of(picture, "The first interaction"))
    tables = [Part([*models_table([fit], "apa", {}, None).blocks(), *summary.details(fit)])]
    if len(fit.design.terms) > 1 and fit.df_model:
        tables += (
            []
            if fit.method.resists_outliers
            else [Part(replace(listing_table(anova(fit, 2, source), {}, None), number=2).blocks())]
        )
        curved = sum(int(fit.solution.kept[term.span].sum()) for term in fit.design.splines)
        if fit.df_model > curved:
            tables.append(
                Part(images=[Image.of(coefficient_plot(fit), "The coefficients with their intervals")])
            )
        panels = fit.df_model - curved + sum(len(term.members) == 1 for term in fit.design.splines)
        if 0 < panels <= _MOST_PANELS and scene.sample.complete and not fit.family:
            pictures.append(Image.of(added_variable_plots(scene), "Each predictor, given the others"))
    sections = [
        Section("The fit", [Part(images=pictures)]),
        Section("Tables", tables),
        Section("Checks", _check_parts(now)),
        Section("Advice", _advice_parts(now, advice, advised)),
        Section("Rows left out", [Part(paragraphs(_left_out(fit, source)))]),
        Section("Methods", [Part([Paragraph(with_minus(" ".join(methods_of(fit, now.checks))))])]),
        reproduction(fit_command(fit.spec, source)),
    ]
    lead = now.findings
    title = " ~ ".join(map(spell, parse_formula(fit.spec.formula, source.columns)))
    subtitle = f"{_data_name(source)}, {summary.rows_used(fit)}"
    return Page(title, subtitle, lead, sections, _trust(now.checks), not now.checks.ok)


def _check_parts(examined: Examined) -> list[Part]:
    fit, parts = examined.scene.fit, []
    pictures = {f.check: None if fit.perfect else picture_of(f, fit) for f in examined.checks.findings}
    images = {
        (kind, x): Image.of(
            residual_plots(replace(examined.scene, along=x), [kind]), f"Residual plot: {kind}"
        )
        for kind, x in dict.fromkeys(filter(None, pictures.values()))
    }
    for finding in examined.checks.findings:
        blocks: list[Block] = [Heading(finding.marked), Paragraph(finding.message)]
        if (
            finding.check == "collinearity"
            and 1 < len(fit.design.terms) <= 50
            and not fit.method.resists_outliers
        ):
            blocks += vif(fit).blocks()
        shown = [images[own]] if (own := pictures[finding.check]) else []
        parts.append(Part(blocks, shown, beside=bool(shown), warns=finding.status == "warn"))
    return [*parts, Part(paragraphs(examined.checks.notes))]


def _advice_parts(now: Examined, advice: Recommendation, advised: Examined | None) -> list[Part]:
    if advised is None:
        return [Part(advice.brief())]
    better, sides = advised.scene.fit, (("Before", now), ("After", advised))
    pictures = [residual_plots(side.scene, ["residuals-fitted"]) for _, side in sides]
    for figure, (name, _) in zip(pictures, sides, strict=True):
        figure.axes[0].set_title(f"{name}: residuals against fitted values", loc="left")
    return [
        Part(advice.brief()),
        Part(
            images=[
                Image.of(figure, f"Residuals {name.lower()}")
                for figure, (name, _) in zip(pictures, sides, strict=True)
            ],
            beside=True,
        ),
        Part(
            [
                Heading("The advised model"),
                *paragraphs([summary.equation(better), " ".join(advised.findings)]),
            ]
        ),
        Part(
            [
                *replace(models_table([better], "apa", {}, None), title="").blocks(),
                Paragraph(_trust(advised.checks)),
            ],
            [Image.of(fit_plot(advised.scene, None), "The advised fit")],
        ),
        Part([Heading("Candidates tried"), *advice.candidates()]),
    ]


def _left_out(fit: Fit, source: Source) -> Sequence[str]:
    notes = of_kind("rows", fit.notes)
    if fit.pooling or not dropped_notes(fit):
        return notes if fit.excluded or fit.pooling else ["None: every row was used."]

    def dropped(chunk: Chunk) -> list[int]:
        rows = np.delete(np.arange(chunk.size), fit.design.rule.select(chunk).positions())
        return chunk.row_numbers(rows[: _LISTED_ROWS + 1]).tolist()  # type: ignore[no-any-return]

    rows = (
        fold(
            source,
            list(fit.design.variables),
            dropped,
            lambda a, b: (a + b)[: _LISTED_ROWS + 1],
            as_rows=True,
        )
        or []
    )
    listed = [*rows[:-1], "more"] if len(rows) > _LISTED_ROWS else rows
    return [*notes, f"Row numbers of those dropped: {listing(listed, _LISTED_ROWS + 1)}."]


def correlation_report(table: CorrelationTable) -> Page:
    source, rows = table.data.source, table.rows
    listed = rows if len(rows) <= _LISTED_PAIRS else table.strongest(_LISTED_PAIRS)
    pictures = [Image.of(heat_map(table), "A heat map of the coefficients")] if len(rows) > 1 else []
    pictures.append(Image.of(scatter_matrix(table), "Scatter plots"))
    used = listing(dict.fromkeys(METHODS[row["method"]][1] for row in rows))
    methods = (
        f"We measured the association of {listing(table.columns, 20)} by {used}"
        f"{f', given {listing(table.given)}' if table.given else ''}, "
        f"with {table.options.missing} deletion of missing values, "
        f"{'two' if table.alternative == 'two-sided' else 'one'}-sided tests "
        f"and {level_name(table.level)} confidence intervals"
        f"{f', adjusting p-values by {adjust}' if (adjust := table.adjustment) else ''}. "
        f"Analyses used fitline {__version__}."
    )
    settings = table.options.changed(CorrelationOptions)
    if source.path and source.preparation.is_one_call:
        command = shell_command("cor", source, table.columns, settings)
    else:
        command = python_call("cor", ["data", repr(table.columns)], settings)
    sections = [
        Section("Pictures", [Part(images=pictures)]),
        Section(
            "Every pair" if listed is rows else f"The {len(listed)} strongest of {len(rows):,} pairs",
            [Part([table.pair_table(listed), *paragraphs(table.notes)])],
        ),
        Section("Methods", [Part([Paragraph(methods)])]),
        reproduction(command),
    ]
    lead = [in_words(row) for row in (table.strongest(5) or rows[:1])]
    caution = " ".join(of_kind("caution", table.notes))
    title = f"Correlations of {listing(table.columns, 5)}"
    return Page(title, _data_name(source), lead, sections, caution, bool(caution))
