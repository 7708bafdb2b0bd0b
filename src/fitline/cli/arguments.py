"""The commands and their flags. Each Python option is a flag of the same name."""

import argparse
import csv
import re
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from fitline.correlation.inference import CorrelationOptions, CovarianceOptions, ReliabilityOptions
from fitline.data.options import ReadOptions
from fitline.errors import FitlineError, quoted
from fitline.fitting.options import ModelOptions
from fitline.inference.prediction import Request
from fitline.options import options_of
from fitline.paper import TableOptions
from fitline.preparing.options import CaseOptions, RowOptions
from fitline.render.plots.kinds import PLOT_KINDS
from fitline.render.plots.look import Look
from fitline.results.shell import STOP_PARSING
from fitline.version import __version__

TABULATED = ("table", "blocks", "cor", "describe", "anova", "means", "contrasts", "slopes", "effects",
             "bootstrap", "inverse", "recovery")  # fmt: skip


class _Once(argparse.Action):
    """argparse would keep the last of several values without a word."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        if flag and vars(namespace).setdefault("typed", {}).setdefault(self.dest, values) != values:
            parser.error(f"{flag} is given twice, but takes one value")
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise FitlineError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def values_of(text: str) -> list[str]:
    """Split at commas; a value with a comma goes in double quotes."""
    return [
        value.strip()
        for value in next(csv.reader([text.replace("\n", " ").replace("\r", " ")], skipinitialspace=True))
    ] or [""]


def _readings(text: str) -> list[float]:
    try:
        return [float(value) for value in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is no number, or list of numbers") from None


def _folds(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def assignments(given: Sequence[str] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given or ():
        ticked = re.fullmatch(r"(?s)\s*`([^`]*=[^`]*)`\s*(=)(.*)", text)
        name, equals, value = ticked.groups() if ticked else text.partition("=")
        if not equals or name.strip() in found:
            raise FitlineError(f"{flag} takes NAME=VALUE, once for each name, not {quoted(text)}.")
        found[name.strip()] = value.strip()
    return found


def _add_options(parser: argparse.ArgumentParser, title: str, declaration: type, but: str = "") -> None:
    group = parser.add_argument_group(title)
    for option in (option for option in options_of(declaration) if option.name != but):
        words = f"{option.help}: {' | '.join(option.choices)}" if option.choices else option.help
        how: dict[str, Any] = {"type": option.types[0] if option.types[0] in (int, float) else str}
        if Mapping in option.types or list in option.types:
            how["action"] = "append"
        elif Sequence in option.types:
            how |= {"action": "extend", "nargs": "+"}
        words += "" if option.default is None else f" (default: {option.default})"
        group.add_argument(
            "--" + option.name.replace("_", "-"), metavar=option.placeholder, help=words, **how
        )


def _parsers() -> tuple[argparse.ArgumentParser, Mapping[str, argparse.ArgumentParser]]:
    root = _Parser(
        prog="fitline",
        description="Linear regression and correlation that checks its own assumptions.",
        allow_abbrev=False,
    )
    root.add_argument("--version", action="version", version=f"fitline {__version__}")
    commands = root.add_subparsers(dest="command", metavar="COMMAND")
    root.epilog = 'For example: fitline fit trees.csv "Volume ~ Girth"'

    def command(
        name: str, summary: str, formulas: str | int | None = None, options: type = ModelOptions
    ) -> Any:
        parser = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )
        parser.add_argument(
            "file",
            metavar="FILE",
            help="a table, a quoted glob, or - for standard input"
            + ("; without FORMULA, a saved model" if formulas == "?" else ""),
        )
        if formulas is not None:
            parser.add_argument(
                "formula",
                metavar="FORMULA",
                nargs=formulas if formulas != 1 else None,
                help='such as "y ~ x + group"',
            )
        _add_options(parser, "options of the analysis", options)
        if name in ("fit", "plot", "cor", "describe"):
            words = "a result for each group" + (
                "; for an interaction, the moderator" if name == "plot" else ""
            )
            parser.add_argument("--by", action="append", metavar="COL", help=words)
        if name in TABULATED:
            _add_options(parser, "as a table for a paper", TableOptions)
        if name in TABULATED and name != "table":
            parser.add_argument("--table", action="store_true", help="set the result as a table for a paper")
        if name in ("plot", "cor"):
            _add_options(parser, "the figure", Look, but="title" if name == "cor" else "")
        if name == "predict":
            _add_options(parser, "predicting", Request, but="level")
        _add_options(parser, "reading the file", ReadOptions)
        parser.add_argument("--json", action="store_true", help="print JSON, unrounded")
        formats = "a .png, .svg or .pdf file" if name == "plot" else ".md, .tex, .html, .docx, .csv or .json"
        formats = "a .csv or .parquet file" if name == "read" else formats
        parser.add_argument("-o", "--output", metavar="PATH", help=f"write {formats}")
        return parser.add_argument

    add = command("fit", "fit a model and check it", "?")
    add("--report", metavar="PATH", help="write a report, as .html or .docx")
    add("--save", metavar="PATH", help="save the model as JSON")
    add("--standardized", action="store_true", help="add standardised coefficients")
    add = command("predict", "predict new rows, or read x from y", "?")
    add("--at", action="append", metavar="COL=A,B", help="values of a predictor; repeat for each")
    add("--new", metavar="FILE", help="a table of new rows")
    add("--with-data", action="store_true", help="with --new and -o, write the new rows' columns too")
    add("--inverse", type=_readings, metavar="Y", help="find the x that gives Y, or the replicates Y1,Y2")
    add = command("inverse", "read a table of unknowns from a calibration", "?")
    add("--new", required=True, metavar="FILE", help="their readings, under the response's name")
    add("--by", metavar="COL", help="rows with the same value here are replicates")
    add("--at", action="append", metavar="COL=A", help="the value of another predictor")
    command("limits", "limits of detection and quantification", "?")
    command("recovery", "each standard read back from the line", 1)
    command("writeup", "a Methods and a Results paragraph", "?")(
        "--keep", action="append", metavar="TERM", help="a predictor to tell of; repeat for each"
    )
    command("check", "check a model's assumptions", "?")(
        "--strict", action="store_true", help="exit with status 1 on a warning"
    )
    command("advise", "try remedies and recommend one", 1)
    command("anova", "test each term", "?")("--type", type=int, default=2, help="1, 2 (default) or 3")
    command("compare", "compare models of the same rows", "*")(
        "--cv", type=_folds, metavar="FOLDS", help="add how well each predicts: a number of folds, or loo"
    )
    command("cv", "how well a model predicts rows held out", 1)(
        "--folds", type=_folds, metavar="N", help="a number, or loo to leave out one at a time (default: 10)"
    )
    command("score", "how well a model predicts new rows", "?")(
        "--new", required=True, metavar="FILE", help="a table of new rows, with the response"
    )
    add = command("bootstrap", "errors and intervals by resampling", 1)
    add("--resamples", type=int, metavar="N", help="default: 2000")
    add("--estimate", metavar="EXPRESSION", help='a function of the coefficients, such as "a / b"')
    command("imputations", "the completed tables of --missing impute", 1)
    add = command("blocks", "hierarchical regression")
    add("response", metavar="RESPONSE")
    add("blocks", metavar="BLOCK", nargs="+", help='such as "age + sex"')
    add("--writeup", action="store_true", help="give a Methods and a Results paragraph instead")
    command("test", "test a linear hypothesis", "?")(
        "hypothesis", metavar="HYPOTHESIS", help='such as "a = b, c = 0"'
    )
    command("estimate", "a function of the coefficients", "?")(
        "expression", metavar="EXPRESSION", help='such as "a / b"'
    )
    command("vcov", "the covariance of the coefficients", "?")
    for name, summary in (
        ("means", "marginal means"),
        ("contrasts", "pairwise contrasts"),
        ("slopes", "simple slopes"),
    ):
        add = command(name, summary, "?")
        add("predictor", metavar="PREDICTOR")
        add("--by", action="append", metavar="COL", help="within each level of this predictor")
        add("--at", action="append", metavar="COL=A,B", help="at these values of a predictor")
        if name == "contrasts":
            add("--adjust", metavar="HOW", help="tukey, dunnett (with --control), holm, bonferroni or none")
            add("--control", metavar="LEVEL", help="compare each other level with this one")
    command("random-effects", "each group's random effects", "?")
    command("effects", "average marginal effects", 1)
    command("classification", "how well a yes/no model tells its rows apart", 1)(
        "--threshold", type=float, metavar="P", help="a chance above this is a yes (default: 0.5)"
    )
    command("influence", "leverage and influence of each row", 1)
    command("vif", "variance inflation factors", "?")
    command("tests", "the classical tests of assumptions", 1)
    command("boxcox", "the Box-Cox power for the response", 1)
    add = command("plot", "draw a model", "?")
    add("--kind", default="fit", help=", ".join(PLOT_KINDS))
    add("--x", metavar="COL", help="the predictor across")
    add("--equation", action="store_true", help="write the line and R² on the fit plot")
    command("table", "models side by side, for a paper", "*")

    add = command("cor", "correlations", options=CorrelationOptions)
    add("columns", metavar="COL", nargs="*")
    add("--report", metavar="PATH", help="write a report, as .html or .docx")
    add("--plot", metavar="PATH", help="write a .png, .svg or .pdf figure")
    add("--kind", help="of the figure: heatmap (default) or scatter")
    add = command("cov", "covariances", options=CovarianceOptions)
    add("columns", metavar="COL", nargs="*")
    add = command("crosstab", "counts of one variable by another", options=CaseOptions)
    add("a", metavar="ROWS")
    add("b", metavar="COLUMNS")
    command("describe", "a codebook of the variables", options=CaseOptions)(
        "columns", metavar="COL", nargs="*"
    )
    command("reliability", "the α of a scale's items", options=ReliabilityOptions)(
        "columns", metavar="ITEM", nargs="*"
    )
    command("read", "the table as it was understood and prepared", options=RowOptions)
    summary = "open fitline in the browser"
    app = commands.add_parser("app", help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
    app.add_argument("file", metavar="FILE", nargs="?", help="a table or a saved analysis to start with")
    app.add_argument("--port", type=int, default=0, metavar="N", help="default: 0, for any that is free")
    app.add_argument("--no-browser", action="store_true", help="only print the address")
    return root, commands.choices


def parse(argv: Sequence[str]) -> argparse.Namespace:
    root, parsers = _parsers()
    argv = argv[1:] if argv and argv[0] == STOP_PARSING else argv
    if argv and argv[0] in parsers:
        # argparse would take a value such as -99,999 or -1e3 for a flag, unless = joins it to its own.
        argv = re.sub(r"(\0--[\w-]+)\0(?=-\.?\d)", r"\1=", "\0".join(argv)).split("\0")
        if argv[0] in ("estimate", "test", "bootstrap"):
            # Nor is an expression such as -x/(2*z) a flag, which argparse sees once a space leads it.
            argv = [f" {word}" if re.match(r"-[^-].*[-+*/(`=]", word) else word for word in argv]
        # Intermixed, so that a flag may stand between the file and the formula.
        return parsers[argv[0]].parse_intermixed_args(argv[1:], argparse.Namespace(command=argv[0]))
    return root.parse_args(argv or ["--help"])
