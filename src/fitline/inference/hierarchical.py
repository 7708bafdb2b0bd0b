"""Hierarchical regression: blocks of terms, entered in turn on the same rows."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fitline.data.source import Source
from fitline.errors import FitlineError
from fitline.fitting.fit import Fit
from fitline.fitting.fit_model import fit_model
from fitline.fitting.options import Spec
from fitline.formula.nodes import spell_name
from fitline.formula.terms import read_formula
from fitline.inference.comparison import NO_STEP, STEP_COLUMNS, WALD, any_step, deviance_columns
from fitline.preparing.prepare import with_formula
from fitline.results.blocks import field, tabulate, whole
from fitline.results.notes import Note, noted, of_kind
from fitline.results.result import Listing


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Blocks(Listing):
    n: int
    n_excluded: int
    fits: Sequence[Fit] = dataclasses.field(repr=False)  # after each block
    source: Source = dataclasses.field(repr=False)


def hierarchical(response: str, blocks: Sequence[str | Sequence[str]], source: Source, spec: Spec) -> Blocks:
    if not isinstance(response, str) or not isinstance(blocks, list | tuple) or not blocks:
        raise FitlineError(
            'blocks() needs a response and a list of blocks, such as "y", ["age + sex", "income"].'
        )

    def as_term(text: object) -> str:
        return spell_name(text) if isinstance(text, str) and text in source.columns else str(text)

    texts = [
        " + ".join(map(as_term, block if isinstance(block, list | tuple) else [block])) for block in blocks
    ]
    formulas = [f"{as_term(response)} ~ {' + '.join(texts[:k]) or '1'}" for k in range(len(texts) + 1)]
    source = with_formula(source, formulas[-1], spec.clusters)
    parsed = [read_formula(text, source.columns, source.resolve) for text in formulas]
    if parsed[-1].groups:
        raise FitlineError(
            "A block cannot hold absorbed or random effects (|). Fit each step as a model, "
            "and pass them to compare()."
        )
    needed = tuple({name: None for formula in parsed for name in formula.columns})
    spec = replace(spec, complete_in=needed, intervals="wald" if spec.family else spec.intervals)
    last = fit_model(replace(spec, formula=formulas[-1]), source)  # it settles a family that is left open
    fits = [
        *(
            fit_model(replace(spec, formula=text, family=last.spec.family), source, wider=last)
            for text in formulas[:-1]
        ),
        last,
    ]
    fits[0].require_least_squares("Hierarchical regression")
    notes: list[str] = []
    rows = []
    for k, (text, fit) in enumerate(zip(texts, fits[1:], strict=True), 1):
        keys = ("deviance", "deviance_explained") if fit.family else ("r_squared", "adj_r_squared")
        own = {key: fit.statistics[key] for key in (*keys, "df_residual")}
        rows.append({"block": text, **own, **NO_STEP, **any_step(fits, k, None, notes, k)})
    table = tabulate(
        rows,
        {
            "Block": field("block", str),
            **(deviance_columns(last) if last.family else STEP_COLUMNS),
            "Res. df": field("df_residual", whole),
        },
    )
    first = [Note("rows", f"Every step uses the same {fits[0].n:,} rows."), *of_kind("rows", last.notes)]
    said = [*first, *fits[-1].covariance.notes(WALD), *noted("method", notes), *source.notes(needed)]
    return Blocks(
        rows,
        list(dict.fromkeys(said)),
        table,
        n=fits[0].n,
        n_excluded=fits[0].excluded,
        fits=fits[1:],
        source=source,
    )
