"""fitline.table(): from any result to its table for a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fitline.codebook.describe import Codebook
from fitline.correlation.columns import name_list
from fitline.correlation.matrix import CorrelationTable
from fitline.errors import FitlineError
from fitline.grouped import Descriptions, Models
from fitline.inference.hierarchical import Blocks
from fitline.model import Model
from fitline.options import Options, check_count
from fitline.render.publication.correlations import correlation_table
from fitline.render.publication.listings import listing_table
from fitline.render.publication.models import models_table
from fitline.render.publication.sample import sample_table
from fitline.render.publication.steps import steps_table
from fitline.render.publication.table import STARS, PublicationTable, as_note
from fitline.results.result import Listing


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    style: Annotated[Literal["apa", "economics"], "STYLE", "of the layout and the stars"] = "apa"
    names: Annotated[list[str] | None, "TEXT", "a heading for each model or step"] = None
    keep: Annotated[list[str] | None, "TERM", "the only terms to show, in this order"] = None
    title: Annotated[str | None, "TEXT", "of the table"] = None
    note: Annotated[str | None, "TEXT", "to open the note under it"] = None
    number: Annotated[int, "N", "of the table"] = 1


def _of_kind(results: Sequence[Any], labels: Mapping[str, str], options: TableOptions) -> PublicationTable:
    keep, names = None if options.keep is None else name_list(options.keep, "keep"), options.names
    if results and all(isinstance(result, Model) for result in results):
        return models_table([model.internals for model in results], options.style, labels, names, keep)
    match results:
        case [Models() as fits]:
            names = names or list(map(str, fits.keys()))
            return models_table(
                [model.internals for model in fits.values()], options.style, labels, names, keep
            )
        case [Blocks() as blocks]:
            return steps_table(blocks, labels, names, keep)
        case [CorrelationTable() as found]:
            return correlation_table(found, STARS[options.style], labels, keep)
        case [Codebook() as book]:
            return sample_table(book, {}, "", labels, keep)
        case [Descriptions() as books]:
            return books.table_one(labels, keep)
        case [Listing() as listing] if listing.rows:
            return listing_table(listing, labels, keep)
    raise FitlineError(
        "table() takes fitted models, each as its own argument; or one result of blocks(), cor(), "
        "describe(), "
        "or of a method such as anova() or contrasts()."
    )


def table_of(
    results: Sequence[Any], labels: Mapping[str, str] | None, options: TableOptions
) -> PublicationTable:
    check_count("number", options.number, 1, 1000)
    if not isinstance(options.title, str | None) or not isinstance(options.note, str | None):
        raise FitlineError("title and note must be text.")
    found = _of_kind(results, labels or {}, options)
    note = as_note([options.note, found.note.removeprefix("Note. ")]) if options.note else found.note
    return replace(
        found, title=found.title if options.title is None else options.title, note=note, number=options.number
    )
