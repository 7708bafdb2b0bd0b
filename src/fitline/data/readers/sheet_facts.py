"""What calamine does not tell of a sheet: its extent before it is loaded, hidden rows, formulas without
a result, and the merged cells of ODS. Libraries that do tell read the whole book again, far more slowly."""

import os
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree

Cell = tuple[int, int]  # row and column, from 0
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>(?!</)')
_FORMULA_CELL = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*</(?:\w+:)?f>)'
    rb"\s*(?:<(?:\w+:)?v>([^<]*))?"
)


@dataclass
class SheetFacts:
    extent: int = 0  # cells in the rectangle from A1 round the values, or a bound on that
    hidden_rows: set[int] = field(default_factory=set)
    uncalculated: list[Cell] = field(default_factory=list)
    merged: list[tuple[Cell, Cell]] = field(default_factory=list)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**k for k, letter in enumerate(letters[::-1]))


def xlsx_facts(archive: zipfile.ZipFile, name: str, most_cells: int) -> SheetFacts:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    sheet = next(sheet for sheet in book.iterfind("{*}sheets/{*}sheet") if sheet.get("name") == name)
    key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(transform.attrib["Target"] for transform in links if transform.get("Id") == key)
    xml = archive.read(str(PurePosixPath("/xl", target)).lstrip("/"))

    facts = SheetFacts()
    stated = re.search(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"', xml[:4096])
    facts.extent = _column_number(stated[1]) * int(stated[2]) if stated else most_cells + 1
    if facts.extent > most_cells:  # the stated size counts empty cells that have a format
        height, letters = 0, {b"A"}
        for cell in _FILLED_CELL.finditer(xml):
            height = max(height, int(cell[2]))
            letters.add(cell[1])
        facts.extent = height * max(map(_column_number, letters))
    if b" hidden=" in xml:
        rows = re.findall(rb'<(?:\w+:)?row (?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"', xml)
        facts.hidden_rows = {int(row) - 1 for row in rows}
    results = defaultdict(list)
    for letter, row, attributes, value in _FORMULA_CELL.findall(xml) if re.search(rb"f[ >]", xml) else ():
        results[_column_number(letter) - 1].append((int(row) - 1, value or b'"str"' in attributes))
    # A program that cannot calculate stores nothing, or else 0, and asks for a calculation on loading.
    is_stale = any(found.get("fullCalcOnLoad") in ("1", "true") for found in book.iterfind("{*}calcPr"))
    for column, cells in results.items():
        all_zero = is_stale and all(value == b"0" for _, value in cells)
        facts.uncalculated += [(row, column) for row, value in cells if all_zero or not value]
    return facts


def ods_facts(archive: zipfile.ZipFile) -> dict[str, SheetFacts]:
    """By sheet."""
    found: dict[str, SheetFacts] = {}
    facts, top, width = SheetFacts(), 0, 0
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag == f"{_TABLE}table":
            found[element.get(f"{_TABLE}name", "")] = facts
            facts, top, width = SheetFacts(), 0, 0
        elif element.tag == f"{_TABLE}table-row":
            rows, left, is_filled = int(element.get(f"{_TABLE}number-rows-repeated", 1)), 0, False
            for cell in element:
                columns = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if cell.get(_VALUE_TYPE) or len(cell):
                    width, is_filled = max(width, left + columns), True
                elif cell.get(f"{_TABLE}formula"):
                    facts.uncalculated.append((top, left))
                if (spanned := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                    facts.merged.append(((top, left), (top + spanned - 1, left)))
                left += columns
            if is_filled:
                facts.extent = (top + rows) * width
                if element.get(f"{_TABLE}visibility", "visible") != "visible":
                    facts.hidden_rows.update(range(top, top + min(rows, 1 << 20)))
            top += rows
            element.clear()
    return found


def xls_facts(data: bytes, name: str) -> SheetFacts:
    import xlrd

    with open(os.devnull, "w") as log:
        sheet = xlrd.open_workbook(
            file_contents=data, formatting_info=True, on_demand=True, logfile=log
        ).sheet_by_name(name)
    return SheetFacts(hidden_rows={row for row, about in sheet.rowinfo_map.items() if about.hidden})
