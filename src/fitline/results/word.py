"""Blocks as a Word document, with tables as APA 7 sets them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor

from fitline.errors import FitlineError
from fitline.results.blocks import Block, Heading, Items, Paragraph, Table, Verbatim, printable
from fitline.results.typography import (
    PADDING,
    Column,
    Panel,
    at_the_point,
    panels,
    width,
    with_minus,
    with_symbols,
)

MOST_CELLS = 100_000
_FONT, _TEXT_WIDTH, _SIZES = "Times New Roman", 468.0, (11.0, 10.0, 9.0, 8.0)
_ROWS_KEPT_TOGETHER = 30


@dataclass(frozen=True)
class Picture:
    png: bytes
    inches: float
    description: str


@dataclass(frozen=True)
class Title:
    text: str
    level: int


def _element(name: str, **values: str) -> Any:
    return OxmlElement(name, {qn(f"w:{key}"): value for key, value in values.items()})


def _new_document() -> Any:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    for section in document.sections:
        section.left_margin = section.right_margin = Inches(1)
    for name, size in (("Normal", 12), ("Heading 1", 16), ("Heading 2", 14), ("Heading 3", 12)):
        style = document.styles[name]
        style.element.get_or_add_rPr()._remove_rFonts()  # the theme's font would win
        style.font.name, style.font.size, style.font.color.rgb = _FONT, Pt(size), RGBColor(0, 0, 0)
    document.styles["Normal"].paragraph_format.space_after = Pt(6)
    for points in _SIZES:
        style = document.styles.add_style(_cell_style(points), WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = document.styles["Normal"], Pt(points)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(2), Pt(2), 1
    return document


def _cell_style(size: float) -> str:
    return f"Table{size:g}"


def _write(paragraph: Any, text: str, is_heading: bool = False) -> Any:
    for piece, is_symbol in with_symbols(with_minus(printable(text)), is_heading):
        if piece:
            paragraph.add_run(piece).italic = is_symbol or None
    return paragraph


def _rule(cell: Any, *sides: str) -> None:
    borders = _element("w:tcBorders")
    borders.extend(_element(f"w:{side}", val="single", sz="6", space="0", color="000000") for side in sides)
    cell._tc.get_or_add_tcPr().append(borders)


def _align(paragraph: Any, text: str, column: Column, points: float, size: float) -> None:
    """On the decimal point, with the column's figures in its middle."""
    if (parts := at_the_point(text)) is None:
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        return
    point = max(points - (PADDING + column.head + width(column.tail)) * size, 0.0) / 2 + column.head * size
    if parts[1][:1] in (".", ""):
        paragraph.paragraph_format.tab_stops.add_tab_stop(Pt(point), WD_TAB_ALIGNMENT.DECIMAL)
    else:  # programs differ on where a tab would align a whole number with more after it
        paragraph.paragraph_format.left_indent = Pt(max(point - width(parts[0]) * size, 0.0))


def _add_row(grid: Any, panel: Panel, is_header: bool, keeps_next: bool) -> list[Any]:
    row = grid.add_row()
    row._tr.get_or_add_trPr().extend(map(_element, ["w:cantSplit", "w:tblHeader"][: 1 + is_header]))
    cells: list[Any] = list(row.cells)
    for cell in cells:
        paragraph = cell.paragraphs[0]
        paragraph._p.style = _cell_style(panel.size)  # by its id, since a search by name is slow
        paragraph.paragraph_format.keep_with_next = keeps_next or None
    return cells


def _add_head(grid: Any, panel: Panel) -> None:
    table = panel.table
    if groups := table.spanning():
        cells = _add_row(grid, panel, True, True)
        for text, start, count in groups:
            cell = cells[start].merge(cells[start + count - 1]) if count > 1 else cells[start]
            cell.paragraphs[0].add_run(printable(text))
            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.CENTER
            _rule(cell, "top", *(["bottom"] if text else []))
    for j, (cell, text) in enumerate(zip(_add_row(grid, panel, True, True), table.header, strict=True)):
        _write(cell.paragraphs[0], text, table.has_symbols).alignment = (
            None if j < table.labels else WD_ALIGN_PARAGRAPH.CENTER
        )
        _rule(cell, *([] if groups else ["top"]), "bottom")


def _add_panel(document: Any, panel: Panel) -> None:
    table, size = panel.table, panel.size
    if table.title:
        number = document.add_paragraph()
        number.add_run(f"Table {table.number}{' (continued)' if table.is_continued else ''}").bold = True
        number.paragraph_format.keep_with_next, number.paragraph_format.space_before = True, Pt(12)
    if table.title and not table.is_continued:
        (title := document.add_paragraph()).add_run(printable(table.title)).italic = True
        title.paragraph_format.keep_with_next = True
    grid = document.add_table(rows=0, cols=len(table.header))
    grid.autofit, margins = False, _element("w:tblCellMar")
    margins.extend(
        _element(f"w:{side}", w=str(round(PADDING * size * 8)), type="dxa") for side in ("left", "right")
    )
    grid._tbl.tblPr.insert_element_before(margins, "w:tblLook")
    spare = (_TEXT_WIDTH - sum(column.width for column in panel.columns) * size) / len(panel.columns)
    points = [column.width * size + spare for column in panel.columns]
    for own, wide in zip(grid.columns, points, strict=True):
        own.width = Pt(max(wide, size))
    _add_head(grid, panel)
    for k, row in enumerate(table.rows):
        is_last = k == len(table.rows) - 1
        keeps_next = bool(table.note) if is_last else len(table.rows) <= _ROWS_KEPT_TOGETHER
        for j, (cell, text) in enumerate(zip(_add_row(grid, panel, False, keeps_next), row, strict=True)):
            paragraph = cell.paragraphs[0]
            if j >= table.labels:
                _align(
                    paragraph,
                    paragraph.add_run(with_minus(printable(text))).text,
                    panel.columns[j],
                    points[j],
                    size,
                )
            elif k >= len(table.rows) - table.footer:
                _write(paragraph, text, True)
            else:
                paragraph.add_run(printable(text))
                paragraph.paragraph_format.left_indent = Pt(size) if k in table.indented and not j else None
            if is_last:
                _rule(cell, "bottom")
    note = _write(document.add_paragraph(style=_cell_style(min(size, 10.0))), table.note)
    note.paragraph_format.space_before = Pt(6 if table.note else 0)


def _add(document: Any, block: Block | Picture | Title) -> None:
    match block:
        case Title(text, level):
            document.add_heading(printable(text), level)
        case Heading(text):
            document.add_heading(printable(text), 3)
        case Paragraph(text):
            _write(document.add_paragraph(), text)
        case Verbatim(lines):
            font = document.add_paragraph().add_run("\n".join(map(printable, lines))).font
            font.name, font.size = "Courier New", Pt(9)
        case Items(pairs):
            for label, text in pairs:
                (paragraph := document.add_paragraph()).add_run(printable(label) + "  ").bold = True
                _write(paragraph, text)
        case Picture(png, inches, description):
            shape = document.add_picture(io.BytesIO(png), width=Inches(min(inches, _TEXT_WIDTH / 72)))
            shape._inline.docPr.set("descr", printable(description))
        case Table():
            if len(block.rows) * len(block.header) > MOST_CELLS:
                raise FitlineError(
                    f"A Word table may have {MOST_CELLS:,} cells. Write so large a one to .csv."
                )
            for panel in panels(block, _TEXT_WIDTH, _SIZES):
                _add_panel(document, panel)


def to_word(blocks: Sequence[Block | Picture | Title]) -> bytes:
    document, buffer = _new_document(), io.BytesIO()
    for block in blocks:
        _add(document, block)
    document.save(buffer)
    return buffer.getvalue()
