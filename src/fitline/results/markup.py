"""Blocks as HTML and Markdown, and records as CSV."""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence

import polars as pl

from fitline.results.blocks import Block, Heading, Items, Paragraph, Table, Verbatim, printable


def _html(text: str) -> str:
    return html.escape(printable(text))


def _html_table(table: Table) -> str:
    def line(cells: Sequence[str], tag: str, is_indented: bool = False) -> str:
        styles = ["left;padding-left:1.7em" if is_indented else "left"] * table.labels
        pairs = zip(styles + ["right;white-space:nowrap"] * len(cells), cells, strict=False)
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:{s}">{_html(cell)}</{tag}>' for s, cell in pairs)
            + "</tr>"
        )

    spans = "".join(
        f'<th colspan="{count}" style="text-align:center">{_html(text)}</th>'
        for text, _, count in table.spanning()
    )
    head = (f"<tr>{spans}</tr>" if spans else "") + line(table.header, "th")
    body = "\n".join(line(row, "td", k in table.indented) for k, row in enumerate(table.rows))
    title = f"<p><b>Table {table.number}</b><br><i>{_html(table.title)}</i></p>" if table.title else ""
    whole = f'<div style="overflow-x:auto"><table><thead>{head}</thead><tbody>\n{body}</tbody></table></div>'
    return title + whole + (f"<p>{_html(table.note)}</p>" if table.note else "")


def _html_block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h3>{_html(text)}</h3>"
        case Paragraph(text):
            return f"<p>{_html(text)}</p>"
        case Verbatim(lines):
            return "<pre>" + "\n".join(map(_html, lines)) + "</pre>"
        case Items(pairs):
            return "<dl>" + "".join(f"<dt>{_html(a)}</dt><dd>{_html(b)}</dd>" for a, b in pairs) + "</dl>"
        case Table():
            return _html_table(block)


def to_html(blocks: Sequence[Block]) -> str:
    # The classes keep a notebook's MathJax from reading a user's $ signs.
    body = "\n".join(map(_html_block, blocks))
    return f'<div class="fitline tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def to_html_page(blocks: Sequence[Block]) -> str:
    style = (
        "body{font-family:sans-serif}table{border-collapse:collapse;border-block:1px solid}"
        "th{border-bottom:1px solid}td,th{padding:.2em .7em}"
    )
    head = f'<meta charset="utf-8"><title>fitline</title><style>{style}</style>'
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{to_html(blocks)}\n</body></html>\n'


def _markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|#~$]", r"\\\g<0>", printable(text))
    return html.escape(escaped, quote=False)


def _markdown_block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"**{_markdown(text)}**"
        case Paragraph(text):
            return re.sub(r"^(\d*)([-+.)] )", r"\1\\\2", _markdown(text))
        case Verbatim(lines):
            return "\n".join("    " + printable(line) for line in lines)
        case Items(pairs):
            return "\n".join(f"- **{_markdown(label)}** {_markdown(text)}" for label, text in pairs)
        case Table(header, rows, labels):
            rule = [":--" if j < labels else "--:" for j in range(len(header))]
            head, *body = [list(map(_markdown, row)) for row in [block.flat_header, *rows]]
            for k in block.indented:
                body[k][0] = f"&emsp;{body[k][0]}"
            title = (
                [f"**Table {block.number}**", f"*{_markdown(block.title.strip())}*"] if block.title else []
            )
            lines = ["\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *body])]
            return "\n\n".join([*title, *lines, *([_markdown(block.note)] if block.note else [])])


def to_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_markdown_block, blocks)) + "\n"


# Text that a spreadsheet would run, or read as negative, as (0.13). A signed number is left alone.
RUNS_AS_FORMULA = r"^\s*[=+\-@]|^[\t\r]|^\([0-9.,e+-]+\)$"
SIGNED_NUMBER = r"^[+-][0-9.,]+(e[+-]?[0-9]+)?\**$"


def _inert(cell: object) -> object:
    if isinstance(cell, list):
        cell = "; ".join(map(str, cell))
    if not isinstance(cell, str):
        return cell
    runs = re.search(RUNS_AS_FORMULA, cell) and not re.fullmatch(SIGNED_NUMBER, cell)
    return ("'" if runs else "") + printable(cell)


def to_csv(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return buffer.getvalue()


def csv_of(frame: pl.DataFrame, with_header: bool) -> str:
    """Many rows, with their text kept from running as a spreadsheet's formula."""
    text = (pl.selectors.string() | pl.selectors.enum()).cast(pl.String)
    runs = text.str.contains(RUNS_AS_FORMULA) & ~text.str.contains(SIGNED_NUMBER)
    inert = frame.with_columns(pl.when(runs).then(pl.lit("'") + text).otherwise(text).name.keep())
    return (to_csv([frame.columns]) if with_header else "") + inert.write_csv(include_header=False)
