"""Questions about a fitted model."""

from collections.abc import Iterator
from dataclasses import replace

from fitline.app.analysis import Settings, given, key_of, without
from fitline.app.calls import Call
from fitline.app.fields import OPTIONS, Field, plan_words
from fitline.app.running import Running
from fitline.app.showing import Wanted, plotted, tabled
from fitline.app.tools.tool import Tool, factor_levels, no_fields, numeric_predictors, predictors, starting_at
from fitline.formula.nodes import columns_of

_ERRORS = ("se", "cluster", "lags", "order", "panel")
_TYPES = {"2": "II: each term, given the others", "3": "III: as in SPSS", "1": "I: in the formula's order"}
_ADJUSTMENTS = {"": "Tukey, or Dunnett with a control", **OPTIONS["adjust"].choices, "none": "No"}


def _means_fields(work: Running) -> Iterator[Field]:
    if not (levels := factor_levels(work)):
        return
    yield (factor := work.answered("means", Field("factor", "Means of").among(levels)))
    yield OPTIONS["by"].among((name for name in predictors(work) if name != factor.value), "Nothing else")
    yield Field("control", "Compare").among(levels[factor.value], "Every pair")
    yield replace(OPTIONS["adjust"], choices=_ADJUSTMENTS)


def _means(work: Running, asked: Settings) -> Iterator[Wanted]:
    if factor := asked.get("factor"):
        yield tabled("Means", work.fit.then("means", factor, **given({"by": asked["by"]})))
        yield tabled("Contrasts", work.fit.then("contrasts", factor, **given(without(asked, "factor"))))
        if asked["by"]:
            yield Wanted("Interaction", plotted(work.fit, "interaction", x=factor, by=asked["by"]))


def _effects(work: Running, asked: Settings) -> Iterator[Wanted]:
    yield tabled("Average effects", work.fit.then("effects"))
    if work.kind == "linear":
        call = work.fit.then("standardized").in_shell("fit", standardized=True)
        yield Wanted("In standard deviations", call)
    if work.model.internals.design.formula.random:
        yield Wanted("Each group's effect", work.fit.then("random_effects"))


def _slope_fields(work: Running) -> Iterator[Field]:
    numeric, terms = numeric_predictors(work), work.model.internals.design.terms
    pairs = [own for term in terms if len(term.nodes) == len(own := columns_of(*term.nodes)) == 2]
    pairs = [own for pair in pairs for own in (pair, pair[::-1]) if own[0] in numeric]
    if pairs:
        x = work.answered("slopes", Field("x", "Slope of").among(a for a, _ in pairs))
        yield from (x, OPTIONS["by"].among(b for a, b in pairs if a == x.value))


def _slopes(work: Running, asked: Settings) -> Iterator[Wanted]:
    if asked:
        yield tabled("Simple slopes", work.fit.then("slopes", asked["x"], by=asked["by"]))
        yield Wanted("Interaction", plotted(work.fit, "interaction", **asked))


def _comparison_fields(work: Running) -> Iterator[Field]:
    if tried := {key_of(plan): plan_words(plan) for plan in reversed(work.analysis.tried)}:
        models = Field("with", "Compare the present model with", "checklist", tried)
        yield from (starting_at(models, next(iter(tried))), OPTIONS["cv"])


def _comparison(work: Running, asked: Settings) -> Iterator[Wanted]:
    if not (earlier := [plan for plan in work.analysis.tried if key_of(plan) in asked.get("with", ())]):
        return
    models = (*(work.changing(plan=plan).fit for plan in earlier), work.fit)
    errors = given({name: work.analysis.plan.options.get(name) for name in _ERRORS})
    alike = (replace(plan, options=without(plan.options, *_ERRORS) | errors) for plan in earlier)
    tested = {repr(call): call for call in (*(work.changing(plan=plan).fit for plan in alike), work.fit)}
    has_own_errors = list(tested.values()) == list(models)
    # Models of different kinds have no test between them, only how well they predict.
    with_folds = asked["cv"] or len({call.name for call in models}) > 1
    if len(tested) > 1:
        title = "Comparison" if has_own_errors else "Comparison, all with the present standard errors"
        yield Wanted(title, Call("compare", tuple(tested.values()), {"cv": 10} if with_folds else {}))
    yield Wanted("Side by side", Call("table", models))


def _imputation_fields(work: Running) -> Iterator[Field]:
    if any(work.model.to_dict()["missing"].values()) or work.model.internals.pooling:
        options, used = work.analysis.plan.options, work.model.internals.design.variables
        yield OPTIONS["imputations"].showing(options.get("imputations"))
        unused = (row for name, row in work.columns.items() if name not in used)
        yield OPTIONS["auxiliary"].of_columns(unused).showing(options.get("auxiliary"))


def _imputation(work: Running, asked: Settings) -> Iterator[Wanted]:
    if asked:
        plan = work.analysis.plan
        plain = without(plan.options, "missing", *asked)
        options = plain, {**plain, "missing": "impute", **given(asked)}
        models = tuple(work.changing(plan=replace(plan, options=own)).fit for own in options)
        table = Call("table", models, {"names": ["Complete rows", "Imputed"]})
        yield Wanted("With and without imputation", table, plan=replace(plan, options=options[1]))


def _accuracy(work: Running, asked: Settings) -> Iterator[Wanted]:
    folds = asked["folds"] if asked["folds"] == "loo" else int(asked["folds"])
    yield Wanted("On rows held out", work.fit.then("cv", folds=folds))


def _classification(work: Running, asked: Settings) -> Iterator[Wanted]:
    if work.kind == "binomial":
        yield Wanted("Classification", work.fit.then("classification", **given(asked)))
        yield Wanted("ROC curve", plotted(work.fit, "roc"))
        yield Wanted("Calibration", plotted(work.fit, "calibration"))


TOOLS = [
    Tool(
        "anova",
        "ANOVA",
        "A test of each term as a whole.",
        lambda work: [Field("type", "Type", choices=_TYPES)],
        lambda work, asked: [tabled("ANOVA", work.fit.then("anova", type=int(asked["type"])))],
    ),
    Tool(
        "means",
        "Means and contrasts",
        "The groups' means with the other predictors held level, and their differences.",
        _means_fields,
        _means,
        "This needs a predictor of categories. Add one to the model, or give one the form “As categories”.",
    ),
    Tool("effects", "Effects", "What each predictor does to the response, on average.", no_fields, _effects),
    Tool(
        "slopes",
        "Simple slopes",
        "How one predictor's slope depends on another.",
        _slope_fields,
        _slopes,
        "This needs an interaction with a numeric predictor. Tick one in the model.",
    ),
    Tool(
        "compare",
        "Compare models",
        "The present model beside those that you tried before.",
        _comparison_fields,
        _comparison,
        "Every model that you try is listed here. Tick one to compare it with the present one.",
    ),
    Tool(
        "imputation",
        "Imputation",
        "What changes if incomplete rows are filled in, and not left out.",
        _imputation_fields,
        _imputation,
        "No row of this model has a missing value.",
    ),
    Tool(
        "validation",
        "Cross-validation",
        "How well the model predicts rows that it has not seen.",
        lambda work: [OPTIONS["folds"]],
        _accuracy,
    ),
    Tool(
        "bootstrap",
        "Bootstrap",
        "Errors and intervals from refitting to resampled rows.",
        lambda work: [Field("resamples", "Resamples", "number", placeholder="2000")],
        lambda work, asked: [tabled("Bootstrap", work.fit.then("bootstrap", **given(asked)))],
    ),
    Tool(
        "classification",
        "Classification",
        "How well a yes/no model tells its rows apart.",
        lambda work: [Field("threshold", "A chance above this is a yes", "number", placeholder="0.5")],
        _classification,
        "This is for a model of a yes/no response.",
    ),
]
