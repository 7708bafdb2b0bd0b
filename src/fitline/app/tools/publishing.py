"""A model's table, paragraphs and figures, as a paper needs them."""

from collections.abc import Iterator

from fitline.app.analysis import Settings, given, without
from fitline.app.fields import OPTIONS, Field
from fitline.app.running import Running
from fitline.app.showing import Wanted, plotted, tabled
from fitline.app.tools.tool import Tool, predictors
from fitline.render.plots.kinds import ALONG_A_PREDICTOR

FIGURES = {
    "fit": "The data with the fitted line",
    "coefficients": "The coefficients with their intervals",
    "interaction": "An interaction",
    "added-variable": "Each predictor, given the others",
    "residuals": "Every residual plot",
    "residuals-fitted": "Residuals against fitted values",
    "qq": "Normal quantiles of the residuals",
    "scale-location": "The spread of the residuals",
    "leverage": "Leverage and influence",
    "order": "Residuals in order",
    "boxcox": "The Box-Cox power",
}


def _table_fields(work: Running) -> Iterator[Field]:
    yield Field("style", "Style", choices={"apa": "APA", "economics": "Economics"})
    yield Field("title", "Title", "text")
    yield Field("number", "Number", "number", placeholder="1")
    yield Field("note", "Note", "text")
    terms = (term.label for term in work.model.internals.design.terms)
    yield Field("keep", "Show only these terms", "checklist").among(terms)


def _figure_fields(work: Running) -> Iterator[Field]:
    yield (kind := work.answered("figures", Field("kind", "Figure", choices=FIGURES)))
    if kind.value in ALONG_A_PREDICTOR:
        yield OPTIONS["x"].among(predictors(work), "The usual")
    if kind.value == "interaction":
        yield OPTIONS["by"].among(predictors(work), "The first that suits")
    if kind.value == "fit":
        yield Field("equation", "Write the equation", choices={"": "No", "yes": "Yes"})
    yield Field("title", "Title", "text")
    yield Field("xlabel", "Label across", "text")
    yield Field("ylabel", "Label up", "text")
    yield Field("width", "Width in inches", "number")


def _figure(work: Running, asked: Settings) -> Iterator[Wanted]:
    options = given(without(asked, "kind", "equation")) | (
        {"equation": True} if asked.get("equation") else {}
    )
    yield Wanted(FIGURES[asked["kind"]], plotted(work.fit, asked["kind"], **options))


TOOLS = [
    Tool(
        "table",
        "Table",
        "Copy it, and it pastes into Word as a table.",
        _table_fields,
        lambda work, asked: [tabled("Regression table", work.fit, **given(asked))],
    ),
    Tool(
        "paragraphs",
        "Paragraphs",
        "A first draft of the Methods and the Results.",
        lambda work: [Field("keep", "Tell only of these", "checklist").among(predictors(work))],
        lambda work, asked: [Wanted("Paragraphs", work.fit.then("writeup", **given(asked)))],
    ),
    Tool(
        "figures",
        "Figures",
        "Any of the model's figures, at the size that a journal asks for.",
        _figure_fields,
        _figure,
    ),
]
