"""A call's result as the page shows it: the report's blocks and pictures, its downloads and its code."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from fitline.app.analysis import Plan
from fitline.app.calls import Call, Output
from fitline.app.page_terms import in_page_terms
from fitline.app.reproduction import python_code, shell_lines
from fitline.app.running import Running
from fitline.codebook.describe import value_text
from fitline.errors import FitlineError
from fitline.render.page import Image
from fitline.results.blocks import Block, Items, Paragraph, Record, Table
from fitline.results.markup import to_csv

_TABLE_FORMATS = {"Word": "docx", "LaTeX": "tex", "CSV": "csv"}
_FIGURE_FORMATS = {"PNG": "png", "SVG": "svg", "PDF": "pdf"}
_MOST_ROWS = 300


@dataclass(frozen=True)
class Wanted:
    title: str
    call: Call
    # For a call that gives a frame: its blocks, and the calls that write it.
    blocks: Callable[[Any], Sequence[Block]] | None = None
    downloads: Mapping[str, Call] | None = None
    plan: Plan | None = None  # an imputed one, which can be taken up as the model

    @property
    def is_figure(self) -> bool:
        return self.call.name == "plot"

    def written(self, ending: str) -> Call:
        stem = "-".join("".join(c if c.isalnum() else " " for c in self.title.lower()).split()[:6])
        output = Output(f"{stem}.{ending}")
        if not self.is_figure:
            return self.call.then("save", output)
        is_of_model = self.call.on is not None and self.call.on.is_model
        return self.call.then("savefig", output).in_shell(
            "", **{"output" if is_of_model else "plot": output.name}
        )


@dataclass(frozen=True)
class Shown:
    title: str
    blocks: Sequence[Block] = ()
    image: Image | None = None
    error: str = ""
    downloads: Mapping[str, str] = field(default_factory=dict)  # the key of each format's
    plan: Plan | None = None


@dataclass(frozen=True)
class Code:
    python: str
    shell: str


def plotted(subject: Call, kind: str, **options: Any) -> Call:
    return subject.then("plot", kind, **options).in_shell("plot", kind=kind, **options)


def tabled(title: str, subject: Call, **options: Any) -> Wanted:
    """As for a paper, with the columns' labels."""
    return Wanted(title, Call("table", (subject,), options))


def picture(work: Running, call: Call, description: str) -> Image:
    return work.results.get(("image", repr(call)), lambda: Image.of(work.run(call), description))


def _shortened(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Table) and len(block.rows) > _MOST_ROWS:
            yield replace(block, rows=block.rows[:_MOST_ROWS], footer=0)
            yield Paragraph(
                f"These are the first {_MOST_ROWS} of {len(block.rows):,} rows. A download has all."
            )
        else:
            yield block


def shown(work: Running, wanted: Wanted) -> Shown:
    formats = _FIGURE_FORMATS if wanted.is_figure else _TABLE_FORMATS
    writers = wanted.downloads
    if writers is None:
        writers = {name: wanted.written(ending) for name, ending in formats.items()}
    keys = {name: work.offer(call) for name, call in writers.items()}
    make = partial(Shown, wanted.title, downloads=keys, plan=wanted.plan)
    try:
        if wanted.is_figure:
            return make(image=picture(work, wanted.call, wanted.title))
        result = work.run(wanted.call)
        return make(blocks=list(_shortened(wanted.blocks(result) if wanted.blocks else result.blocks())))
    except FitlineError as error:
        return Shown(wanted.title, error=str(error))


def code_of(work: Running, wanted: Sequence[Wanted | Call]) -> Code:
    calls = [
        own if isinstance(own, Call) else own.written("png") if own.is_figure else own.call for own in wanted
    ]
    lines = dict.fromkeys(line for call in calls for line in shell_lines(call, work.run))
    return Code(python_code(calls), "\n".join(lines))


def for_the_page(block: Block) -> Block:
    if isinstance(block, Paragraph):
        return Paragraph(in_page_terms(block.text))
    if isinstance(block, Items):
        return Items([(label, in_page_terms(text)) for label, text in block.pairs])
    return block


def as_pasted_text(table: Table) -> str:
    """For a program that takes no HTML from the clipboard."""
    return to_csv([table.flat_header, *table.rows], "\t")


def ends_of(column: Record) -> list[str]:
    keys = () if column["min"] is None else ("min", "max")
    return [value_text(column, key) if column["kind"] == "date" else f"{column[key]:.8g}" for key in keys]
