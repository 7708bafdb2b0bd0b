"""Blocks as HTML, Markdown, LaTeX and Word, and records as CSV."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

from fitline.errors import FitlineError
from fitline.results.blocks import Block, Heading, Items, Paragraph, Table, Verbatim, printable


def _html(text: str) -> str:
    return html.escape(printable(text))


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
        case Table(header, rows, labels):

            def line(cells: Sequence[str], tag: str) -> str:
                styles = ["left"] * labels + ["right;white-space:nowrap"] * len(cells)
                pairs = zip(styles, cells, strict=False)
                return "".join(f'<{tag} style="text-align:{s}">{_html(cell)}</{tag}>' for s, cell in pairs)

            body = "\n".join(f"<tr>{line(row, 'td')}</tr>" for row in rows)
            table = f"<table><thead><tr>{line(header, 'th')}</tr></thead><tbody>\n{body}</tbody></table>"
            return f'<div style="overflow-x:auto">{table}</div>'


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
            head, *body = [list(map(_markdown, row)) for row in [header, *rows]]
            return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *body])


def to_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_markdown_block, blocks)) + "\n"


_GREEK = {
    sign: unicodedata.name(sign).split()[-1].replace("LAMDA", "LAMBDA") for sign in "αβγδεζηθικλμνξπρστυφχψω"
}
_LATEX_MATH = (
    {sign: "\\" + name.lower() for sign, name in _GREEK.items()}
    | {sign: "\\" + _GREEK[sign.lower()].title() for sign in "ΓΔΘΛΞΠΣΥΦΨΩ"}
    | {sign: f"_{digit}" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {"<": "<", ">": ">", "|": "|", "²": "^2", "−": "-"}
    | {"×": r"\times", "≤": r"\le", "≥": r"\ge", "✓": r"\surd"}
)
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"${command}$" for sign, command in _LATEX_MATH.items()}
    # A bracket or star that starts a row would be read as an argument of the \\ before it.
    | {sign: f"{{{sign}}}" for sign in "[*`"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | dict(zip("▁▂▃▄▅▆▇█", (rf"\rule{{.5em}}{{{height}pt}}" for height in range(1, 9)), strict=True))
)


_BEYOND_PDFLATEX = re.compile("[^\0-\u017f–—‘’“”†‡•…€]")


def _latex(text: str) -> str:
    return re.sub(r"(?<![\w-])-(?=[.\d])", "$-$", printable(text).translate(_LATEX))


def _latex_block(block: Block) -> str:
    match block:
        case Heading(text):
            return rf"\noindent\textbf{{{_latex(text)}}}"
        case Paragraph(text):
            return r"\noindent " + _latex(text)
        case Verbatim(lines):
            return "\n\n".join(rf"\noindent\texttt{{{_latex(line)}}}" for line in lines)
        case Items(pairs):
            return "\n\n".join(rf"\noindent\textbf{{{_latex(a)}}} {_latex(b)}" for a, b in pairs)
        case Table(header, rows, labels):
            head, *body = [" & ".join(map(_latex, row)) + r" \\" for row in [header, *rows]]
            opening = rf"\begin{{tabular}}{{{'l' * labels}{'r' * (len(header) - labels)}}}"
            return "\n".join([opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"])


def to_latex(blocks: Sequence[Block]) -> str:
    text = "\n\n".join(map(_latex_block, blocks)) + "\n"
    if _BEYOND_PDFLATEX.search(text):
        engine = "Use XeLaTeX or LuaLaTeX, with fontspec and a font that has them."
        return f"% This has letters that pdfLaTeX lacks. {engine}\n{text}"
    return text


def to_word(blocks: Sequence[Block]) -> bytes:
    try:
        import docx
        from docx.enum.text import WD_ALIGN_PARAGRAPH
    except ImportError:
        raise FitlineError("Writing Word files needs python-docx: pip install python-docx") from None
    document = docx.Document()
    for block in blocks:
        match block:
            case Heading(text):
                document.add_heading(printable(text), level=2)
            case Paragraph(text):
                document.add_paragraph(printable(text))
            case Verbatim(lines):
                document.add_paragraph().add_run("\n".join(map(printable, lines))).font.name = "Courier New"
            case Items(pairs):
                for label, text in pairs:
                    paragraph = document.add_paragraph()
                    paragraph.add_run(printable(label) + " ").bold = True
                    paragraph.add_run(printable(text))
            case Table(header, rows, labels):
                table = document.add_table(rows=0, cols=len(header), style="Light Shading")
                for row in [header, *rows]:
                    for j, (cell, text) in enumerate(zip(table.add_row().cells, row, strict=True)):
                        cell.text = printable(text)
                        if j >= labels:
                            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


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


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return buffer.getvalue()


def csv_of(frame: pl.DataFrame, with_header: bool) -> str:
    """Many rows, with their text kept from running as a spreadsheet's formula."""
    text = (pl.selectors.string() | pl.selectors.enum()).cast(pl.String)
    runs = text.str.contains(RUNS_AS_FORMULA) & ~text.str.contains(SIGNED_NUMBER)
    inert = frame.with_columns(pl.when(runs).then(pl.lit("'") + text).otherwise(text).name.keep())
    return (to_csv([frame.columns]) if with_header else "") + inert.write_csv(include_header=False)
