"""What each command computes. Printing is left to main."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fitline import api
from fitline.cli import inputs
from fitline.cli.arguments import TABULATED, assignments, values_of
from fitline.cli.inputs import declared, given, lists, model
from fitline.cli.terminal import show_notes
from fitline.correlation.inference import CorrelationOptions, CovarianceOptions, ReliabilityOptions
from fitline.data.variable import folded
from fitline.errors import FitlineError, quoted
from fitline.fitting.options import ModelOptions
from fitline.inference.prediction import Request, as_fitted, predictions
from fitline.model import Model
from fitline.paper import TableOptions
from fitline.preparing.options import CaseOptions, RowOptions
from fitline.render import rows
from fitline.render.plots.look import Look
from fitline.render.plots.terminal import residual_plot
from fitline.render.summary import summary_blocks
from fitline.render.words.writeup import Writeup
from fitline.results.blocks import Block, Record
from fitline.results.files import write_frames
from fitline.results.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class FitOutput(Result):
    """The fit and its checks; where they warn, with the remedy."""

    model: Model
    has_data: bool
    standardised: Result | None
    with_plot: bool

    def to_dict(self) -> Record:
        extra = {"standardized": self.standardised.records()} if self.standardised else {}
        return self.model.to_dict() | extra | {"checks": self.model.check().to_dict()}

    def records(self) -> list[Record]:
        return self.model.records()

    def blocks(self) -> Sequence[Block]:
        fit, checks = self.model.internals, self.model.check()
        plot = (
            residual_plot(self.model.sample) if self.has_data and self.with_plot and not fit.perfect else []
        )
        remedy = self.model.advise().brief() if self.has_data and not checks.ok else []
        standardised = self.standardised.blocks() if self.standardised else ()
        return [*summary_blocks(fit), *standardised, *plot, *checks.brief(remedy)]


def _fit(args: Namespace) -> Result:
    if args.by:
        return inputs.by_group(args)
    if args.save and not args.save.lower().endswith(".json"):
        raise FitlineError(
            "--save writes a model, whose name must end in .json, "
            f"not {quoted(args.save)}. For tables use -o."
        )
    fitted = model(args)
    fitted.check()
    if args.save:
        fitted.save(args.save)
    if args.report:
        fitted.report(args.report)
    return FitOutput(
        fitted,
        args.formula is not None,
        fitted.standardized() if args.standardized else None,
        not args.output,
    )


def _streams(args: Namespace) -> bool:
    return bool(args.output) and Path(args.output).suffix.lower() in (".csv", ".parquet") and not args.json


def _influence(args: Namespace) -> Result | None:
    frame = model(args).influence()
    if not _streams(args):
        return rows.RowListing(lambda: [frame], rows.influence_listing)
    write_frames(iter([frame]), args.output)
    return None


def _imputations(args: Namespace) -> Result | None:
    frame = model(Namespace(**vars(args) | {"missing": args.missing or "impute"})).imputations()
    if not _streams(args):
        return rows.RowListing(lambda: [frame], rows.data_listing)
    write_frames(iter([frame]), args.output)
    return None


def _predict(args: Namespace) -> Result | None:
    if args.with_data and not (args.new and _streams(args)):
        raise FitlineError("--with-data needs --new FILE, and -o with a .csv or .parquet file.")
    if args.inverse is not None:
        if unused := given(args, "new", "interval", "scale", *(["level"] if args.formula is None else [])):
            raise FitlineError(f"--{next(iter(unused))} cannot be combined with --inverse.")
        return model(args).inverse(args.inverse, at=assignments(args.at, "--at"))
    if bool(args.at) == bool(args.new):
        raise FitlineError("Say what to predict with one of --at x=10,15, --new FILE or --inverse Y.")
    fitted = model(args)
    at = rows.grid(lists(args.at, "--at")) if args.at else {}
    options = declared(args, Request)
    new = api.read(at, **given(args, "date_order")) if at else inputs.read_new(args)
    fit = fitted.internals
    known = {
        name.lower()
        for name in (*fit.design.variables, *(n for d in fit.derivation.definitions for n in d.variables))
    }
    if unknown := [name for name in at if name.lower() not in known]:
        raise FitlineError(f"The model has no predictor {quoted(unknown[0])}.")
    if args.new and _streams(args):
        fitted.predict_to(args.output, new, **options, with_data=args.with_data)
        return None
    request = Request(**{**options, "level": options.get("level", fit.level)})
    return rows.RowListing(
        partial(predictions, fit, as_fitted(fit, new), request),
        partial(rows.prediction_listing, fit, at, request),
    )


def _factors(text: str) -> list[str]:
    return [text] if "(" in text else values_of(text)


def _plot(args: Namespace) -> None:
    from fitline.render.plots.style import save_figure

    if not args.output or args.json:
        raise FitlineError("plot writes a picture: name it with -o, as in -o fit.png.")
    look = declared(args, Look)
    if not args.by or (args.kind == "interaction" and len(args.by) == 1):
        figure = model(args).plot(
            args.kind, x=args.x, by=args.by and args.by[0], equation=args.equation, **look
        )
    elif args.kind != "fit" or args.equation:
        raise FitlineError(
            "With --by there is only the plain fit plot. Choose a group with --where for the others."
        )
    else:
        figure = inputs.by_group(args).plot(x=args.x, **look)
    save_figure(figure, args.output)


def _blocks(args: Namespace) -> Result:
    steps = api.blocks(args.response, args.blocks, inputs.read(args), **declared(args, ModelOptions))
    return steps.writeup(args.keep) if args.writeup else steps


def _table(args: Namespace) -> Result:
    """Its labels may name coefficients as well as columns, so they go to the table and not to the fits."""
    models = inputs.models(Namespace(**vars(args) | {"labels": None}))
    labels = assignments(args.labels, "--labels")
    if labels and not inputs.are_saved(args):  # one list of labels serves every model of a file
        used = {folded(name) for model in models for name in model.internals.design.variables}
        labels = {n: text for n, text in labels.items() if folded(n) in used or not models[0].source.has(n)}
    return api.table(*models, labels=labels, **declared(args, TableOptions))


def run(args: Namespace) -> Result | None:
    result = COMMANDS[args.command](args)
    if args.command == "table" or args.command not in TABULATED or isinstance(result, Writeup):
        return result
    options = declared(args, TableOptions)
    if args.command == "cor" and args.plot and not args.table:  # the title is then the figure's
        options.pop("title", None)
    return api.table(result, **options) if args.table or options else result


def _read(args: Namespace) -> Result | None:
    data = api.read(inputs.read(args), **declared(args, RowOptions))
    if not _streams(args):
        return rows.RowListing(data.frames, rows.data_listing, lambda: data.notes(data.columns))
    data.save(args.output)
    show_notes(data.notes(data.columns))
    return None


def _cor(args: Namespace) -> Result:
    if args.kind and not args.plot:
        raise FitlineError("--kind chooses the figure that --plot PATH writes.")
    if args.by and (args.plot or args.report):
        raise FitlineError(
            "--plot and --report are for one table. Choose a group with --where in place of --by."
        )
    source = inputs.read(args)
    controls = [
        name for text in args.given or [] for name in ([text] if text in source.columns else values_of(text))
    ]
    args.given = controls or None
    found = api.cor(source, args.columns or None, by=args.by, **declared(args, CorrelationOptions))
    if args.plot:
        from fitline.render.plots.style import save_figure

        save_figure(found.plot(**given(args, "kind"), **declared(args, Look)), args.plot)
    if args.report:
        found.report(args.report)
    return found


# None means that the command has written its own output file.
COMMANDS: dict[str, Callable[[Namespace], Result | None]] = {
    "fit": _fit,
    "predict": _predict,
    "plot": _plot,
    "cor": _cor,
    "check": lambda args: model(args).check(),
    "advise": lambda args: model(args).advise(),
    "anova": lambda args: model(args).anova(args.type),
    "compare": lambda args: api.compare(*inputs.models(args), **given(args, "cv", "seed")),
    "cv": lambda args: model(args).cv(**given(args, "folds", "seed")),
    "score": lambda args: model(args).score(inputs.read_new(args)),
    "bootstrap": lambda args: model(args).bootstrap(
        estimate=args.estimate and args.estimate.strip(), **given(args, "resamples", "seed")
    ),
    "imputations": _imputations,
    "blocks": _blocks,
    "test": lambda args: model(args).test(args.hypothesis),
    "means": lambda args: model(args).means(_factors(args.predictor), by=args.by, at=lists(args.at, "--at")),
    "contrasts": lambda args: model(args).contrasts(
        _factors(args.predictor), by=args.by, at=lists(args.at, "--at"), **given(args, "adjust", "control")
    ),
    "slopes": lambda args: model(args).slopes(args.predictor, by=args.by, at=lists(args.at, "--at")),
    "influence": _influence,
    "random-effects": lambda args: model(args).random_effects(),
    "effects": lambda args: model(args).effects(),
    "classification": lambda args: model(
        Namespace(**vars(args) | {"family": args.family or "binomial"})
    ).classification(**given(args, "threshold")),
    "vif": lambda args: model(args).vif(),
    "tests": lambda args: model(args).tests(),
    "boxcox": lambda args: model(args).boxcox(),
    "table": _table,
    "inverse": lambda args: model(args).inverse(
        inputs.read_new(args), at=assignments(args.at, "--at"), by=args.by
    ),
    "limits": lambda args: model(args).limits(),
    "recovery": lambda args: model(args).recovery(),
    "writeup": lambda args: model(args).writeup(args.keep),
    "cov": lambda args: api.cov(inputs.read(args), args.columns or None, **declared(args, CovarianceOptions)),
    "crosstab": lambda args: api.crosstab(inputs.read(args), args.a, args.b, **declared(args, CaseOptions)),
    "describe": lambda args: api.describe(
        inputs.read(args), args.columns or None, by=args.by, **declared(args, CaseOptions)
    ),
    "reliability": lambda args: api.reliability(
        inputs.read(args), args.columns or None, **declared(args, ReliabilityOptions)
    ),
    "read": _read,
    "estimate": lambda args: model(args).estimate(args.expression.strip()),
    "vcov": lambda args: model(args).vcov(),
}
