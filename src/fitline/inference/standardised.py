"""Standardised coefficients, by refitting, so that products are products of standardised variables."""

import math
from dataclasses import replace

from fitline.data.source import Source
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import fit_model
from fitline.formula.evaluate import as_factor, is_spline
from fitline.formula.nodes import Call, Chain, Name, Node, Number, unwrapped, with_names
from fitline.formula.titles import every_title
from fitline.results.blocks import Heading, estimate_columns, field, ratio_columns, tabulate, test_columns
from fitline.results.notes import noted
from fitline.results.result import Listing


def _scaled(node: Node) -> Node:
    return Call("scale", node, ())


def _is_product_of_columns(node: Node) -> bool:
    match unwrapped(node):
        case Chain((Name(), Number(power)), ("^",)):
            return power > 1 and power % 1 == 0
        case Chain(operands, signs):
            return set(signs) == {"*"} and all(isinstance(operand, Name) for operand in operands)
    return False


def standardised(fit: Fit, source: Source) -> Listing:
    formula = fit.design.formula
    if (formula.offsets and not fit.family) or not formula.intercept:
        raise FitlineError("Standardised coefficients need a model with an intercept and no offset.")

    def change(node: Node) -> Node:
        if as_factor(node, fit.design.variables) or is_spline(node):
            return node
        if isinstance(node, Call) and node.function == "poly":
            return replace(
                node,
                operand=_scaled(node.operand),
                settings=(("degree", node.setting("degree") or node), ("raw", Number(1, "TRUE"))),
                positional=1,
            )
        # A square is that of the standardised column only where the column is in the model too.
        if (
            _is_product_of_columns(node)
            and with_names(node, lambda name: name if name in formula.appearance else Name("")) == node
        ):
            return with_names(node, _scaled)
        return _scaled(node)

    text = formula.rewritten(None if fit.family else _scaled(formula.response), change)
    refit = fit_model(replace(fit.spec, formula=text), source, scale_on_used_rows=True)
    unexplained = [
        f.statistics["deviance"] if f.family else f.solution.rss / (f.mss + f.solution.rss or 1.0)
        for f in (fit, refit)
    ]
    tolerance = 0.1 if fit.pooling else 1e-5  # the refit draws imputations of its own
    if refit.rank != fit.rank or not math.isclose(*unexplained, rel_tol=tolerance, abs_tol=1e-12):
        raise FitlineError(
            "Centring would make this a different model, because a product or a power lacks one of its "
            "lower terms. Add those, as x * z does for x:z."
        )
    rows = [{**row, "term": name} for name, row in zip(fit.design.names, refit.coefficients, strict=True)][
        formula.absorbs :
    ]
    notes = [
        f"Refitted with {'' if fit.family else 'the response and '}each numeric predictor in standard "
        "deviations; "
        "factors keep their 0/1 coding."
    ]
    if any(isinstance(node, Call) and node.function == "poly" for node in formula.appearance):
        notes.append("The columns of poly() are here plain powers of the standardised variable.")
    if formula.groups:
        notes.append("The standard deviations are those of all rows, and not those within groups.")
    if any(map(is_spline, formula.appearance)):
        notes.append("A spline's columns have no units, and stay as they are.")
    table = tabulate(
        rows,
        {
            "": field("term", str),
            **(ratio_columns(fit.ratio_name, fit.level) if fit.ratio_name else estimate_columns(fit.level)),
            **test_columns(fit.covariance.t_name, fit.covariance.has_own_df),
        },
    )
    return Listing(
        rows,
        [*noted("method", notes), *refit.covariance.notes()],
        table,
        [Heading("Standardised coefficients")],
        every_title(fit.design),
    )
