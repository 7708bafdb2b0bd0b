"""Blocks as LaTeX that needs no package but booktabs."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fitline.results.blocks import Block, Heading, Items, Paragraph, Table, Verbatim, printable
from fitline.results.typography import PADDING, Column, Panel, at_the_point, panels, with_minus, with_symbols

_GREEK = {
    sign: unicodedata.name(sign).split()[-1].replace("LAMDA", "LAMBDA") for sign in "αβγδεζηθικλμνξπρστυφχψω"
}
_MATH = (
    {sign: "\\" + name.lower() for sign, name in _GREEK.items()}
    | {sign: "\\" + _GREEK[sign.lower()].title() for sign in "ΓΔΘΛΞΠΣΥΦΨΩ"}
    | {sign: f"_{digit}" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {"<": "<", ">": ">", "|": "|", "²": "^2", "−": "-"}
    | {"×": r"\times", "≤": r"\le", "≥": r"\ge", "✓": r"\surd"}
)
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"${command}$" for sign, command in _MATH.items()}
    # A bracket or star that starts a row would be read as an argument of the \\ before it.
    | {sign: f"{{{sign}}}" for sign in "[*`"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': "''"}
    | dict(zip("▁▂▃▄▅▆▇█", (rf"\rule{{.4em}}{{{height}pt}}" for height in range(1, 9)), strict=True))
)
_IN_EVERY_ENGINE = "ßæÆøØœŒłŁı–—‘’“”†‡•…€£¥§©®°±µ·¿¡¹³¼½¾÷\xa0"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
# By the size of Times that is as wide: Computer Modern is wider, and more so when small.
_SIZES = {11.0: "", 10.2: r"\small", 9.4: r"\footnotesize", 8.7: r"\scriptsize"}
_TEXT_WIDTH, _PAGE_ROWS = 345.0, 36  # the article class's, in points
_ENGINE_TEST = r"\ifdefined\Umathchar"


def _is_set_everywhere(sign: str) -> bool:
    parts = unicodedata.normalize("NFD", sign)
    is_accented = len(parts) == 2 and parts[0].isascii() and parts[1] in _ACCENTS and sign <= "\u017f"
    return sign in _IN_EVERY_ENGINE or is_accented


def _stand_in(sign: str) -> str:
    plain = unicodedata.normalize("NFKD", sign).encode("ascii", "ignore").decode().translate(_ESCAPES)
    return sign if _is_set_everywhere(sign) else plain or f"(U+{ord(sign):04X})"


def _for_any_engine(found: re.Match[str]) -> str:
    """pdfLaTeX stops at a letter that it lacks, so there its nearest plain form or its code stands in."""
    if all(map(_is_set_everywhere, found[0])):
        return found[0]
    return rf"{_ENGINE_TEST}{{}}{found[0]}\else{{}}{''.join(map(_stand_in, found[0]))}\fi{{}}"


def _escaped(text: str) -> str:
    return re.sub(r"[^\0-\x7f]+", _for_any_engine, printable(text).translate(_ESCAPES).replace("--", "-{}-"))


def _prose(text: str, is_heading: bool = False) -> str:
    pieces = with_symbols(with_minus(text), is_heading)
    return "".join(
        rf"\textit{{{_escaped(piece)}}}" if is_symbol else _escaped(piece) for piece, is_symbol in pieces
    )


def _figures(text: str) -> str:
    return re.sub(r"(?:\{\*\})+", lambda stars: f"$^{{{'*' * (len(stars[0]) // 3)}}}$", _escaped(text))


def _cell(text: str, column: Column) -> str:
    """Blanks as wide as what it lacks of the longest tail bring the decimal points into line."""
    if (parts := at_the_point(text := with_minus(text))) is None:
        return rf"\multicolumn{{1}}{{c}}{{{_escaped(text)}}}" if text else ""
    lacking = column.tail[len(parts[1]) :]
    return _figures(text) + (rf"\phantom{{{_figures(lacking)}}}" if lacking else "")


def _head(table: Table, columns: Sequence[Column], size: float) -> Iterator[str]:
    if groups := table.spanning():
        yield (
            " & ".join(rf"\multicolumn{{{count}}}{{c}}{{{_escaped(text)}}}" for text, _, count in groups)
            + r" \\"
        )
        yield "".join(
            rf"\cmidrule(lr){{{start + 1}-{start + count}}}" for text, start, count in groups if text
        )
    cells = []
    for j, (title, column) in enumerate(zip(table.header, columns, strict=True)):
        text = _prose(title, table.has_symbols)
        if len(title) > 12 and j >= table.labels:
            text = rf"\parbox[b]{{{(column.width - PADDING) * size:.0f}pt}}{{\centering {text}}}"
        cells.append(text if j < table.labels else rf"\multicolumn{{1}}{{c}}{{{text}}}")
    yield " & ".join(cells) + r" \\"


def _tabular(panel: Panel, rows: range) -> Iterator[str]:
    table, columns = panel.table, panel.columns
    # What stands in for a letter is wider than the letter.
    is_wrapped = panel.is_wrapped or any(_ENGINE_TEST in _escaped(row[0]) for row in table.rows)
    first = f"p{{{(columns[0].width - PADDING) * panel.size:.0f}pt}}" if is_wrapped else "l"
    kinds = "".join(first if j == 0 else "l" if j < table.labels else "r" for j in range(len(columns)))
    yield rf"\setlength{{\tabcolsep}}{{{PADDING / 2:g}em}}%"
    yield from (rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{kinds}@{{}}}}", r"\toprule")
    yield from (*_head(table, columns, panel.size), r"\midrule")
    for k in rows:
        is_footer, row = k >= len(table.rows) - table.footer, table.rows[k]
        cells = [_prose(text, True) if is_footer else _escaped(text) for text in row[: table.labels]]
        cells += [_cell(*pair) for pair in list(zip(row, columns, strict=True))[table.labels :]]
        lead = (r"\raggedright " if is_wrapped else "") + (r"\quad " if k in table.indented else "")
        yield from [r"\addlinespace"] if k == len(table.rows) - table.footer else []
        yield lead + " & ".join(cells) + (r" \\" if cells[1:] else r" \tabularnewline")
    yield from (r"\bottomrule", r"\end{tabular*}")


def _label(table: Table) -> str:
    words = "-".join(re.findall("[a-z0-9]+", table.title.lower())[:6])
    return f"tab:{words or hashlib.sha256(printable(table.title).encode()).hexdigest()[:8]}"


def _table(table: Table) -> Iterator[str]:
    """A float cannot break over pages, so a long table is several."""
    for panel in panels(table, _TEXT_WIDTH, list(_SIZES)):
        for start in range(0, len(table.rows) or 1, _PAGE_ROWS):
            own, stop = panel.table, min(start + _PAGE_ROWS, len(table.rows))
            caption = [rf"\caption{{{_escaped(own.title)}}}", rf"\label{{{_label(own)}}}", r"\smallskip"]
            if start or own.is_continued:
                caption = [r"\noindent Table~\thetable{} (continued)\par\smallskip"]
            lines = [r"\begin{table}[htbp]", *caption] if own.title else [r"\par\medskip\begingroup"]
            lines += [*filter(None, [_SIZES[panel.size]]), r"\noindent", *_tabular(panel, range(start, stop))]
            if own.note and stop == len(table.rows):
                lines.append(rf"\par\smallskip\noindent{{\footnotesize {_prose(own.note)}\par}}")
            yield "\n".join([*lines, r"\end{table}" if own.title else r"\par\endgroup\medskip"])


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return rf"\medskip\noindent\textbf{{{_escaped(text)}}}"
        case Paragraph(text):
            return r"\noindent " + _prose(text)
        case Verbatim(lines):
            return "\n\n".join(rf"\noindent\texttt{{{_escaped(line)}}}" for line in lines)
        case Items(pairs):
            return "\n\n".join(rf"\noindent\textbf{{{_escaped(a)}}} {_prose(b)}" for a, b in pairs)
        case Table():
            return "\n\n".join(_table(replace(block, labels=max(block.labels, 1))))


def to_latex(blocks: Sequence[Block]) -> str:
    text, needs = "\n\n".join(map(_block, blocks)) + "\n", []
    if any(isinstance(block, Table) for block in blocks):
        needs.append("% Needs \\usepackage{booktabs}.\n")
    if _ENGINE_TEST + "{" in text:
        needs.append(
            "% This has letters that pdfLaTeX lacks. To see them, use XeLaTeX or LuaLaTeX, "
            "with fontspec and a font that has them.\n"
        )
    return "".join([*needs, text])
