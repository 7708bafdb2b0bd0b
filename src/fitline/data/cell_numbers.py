"""Numbers as people write them. The patterns suit both Python's re and Polars."""

import re
from collections.abc import Iterable

import polars as pl

ERROR_CELLS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#NV")
# Missing in any column of a file. "None" and "-" are not here, since they can be real levels.
MISSING_TEXT = (
    "NA",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "NULL",
    "null",
    "<NA>",
    "NaT",
    "\\N",
    ".",
    "?",
    *ERROR_CELLS,
)
# Missing among numbers or dates.
MISSING_NUMBER = (
    r"(?i)^(|n[./ ]?a\.?|n\.?d\.?|na[nt]|null|none|nil|missing|<na>|\\N|[.…]+|[-–—]+|\*+|\?+|:"
    r"|#n/?[avd]|#[a-z/0]+[!?]|err:[0-9]+)$"
)

SYMBOL = r"(?:R\$|US\$|[$€£¥₹%])"
_LOOKALIKES = dict(zip("０１２３４５６７８９．−–\u00a0\u202f\u2009’", "0123456789.--   '", strict=True))


def _pattern(decimal: str, group: str) -> str:
    western = rf"[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+"
    indian = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}" if group == "," else western
    digits = rf"(?:[0-9]+|{western}|{indian})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"^[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))$"


NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_POINT, _COMMA, _MISSING = re.compile(NUMBER["."]), re.compile(NUMBER[","]), re.compile(MISSING_NUMBER)
_DRESSING = re.compile(rf"^\(|\)$| ?{SYMBOL} ?|-$")
_TRANSLATION = str.maketrans(_LOOKALIKES)


def undressed(cells: pl.Expr) -> pl.Expr:
    """Without currency and percent signs, and with accountants' negatives as -12."""
    return (
        cells.str.replace_many(_LOOKALIKES)
        .str.replace(rf"^([-+(]?) ?{SYMBOL} ?", "${1}")
        .str.replace(rf" ?{SYMBOL}(\)?)$", "${1}")
        .str.replace(r"^\(([0-9.,][0-9., ]*)\)$", "-${1}")
        .str.replace(r"^([0-9.,][0-9., ]*)-$", "-${1}")
    )


def to_number(bare: pl.Expr, decimal: str) -> pl.Expr:
    """Null where an undressed cell is no number with this decimal mark."""
    digits = bare.str.replace_all("[, ']" if decimal == "." else "[. ']", "").str.replace(",", ".")
    return pl.when(bare.str.contains(NUMBER[decimal])).then(digits.cast(pl.Float64, strict=False))


def is_gap(cell: str) -> bool:
    return _MISSING.match(cell) is not None


def readings(cell: str) -> dict[str, float]:
    """One cell's magnitude under each decimal mark that it could have; used to find a table's edges."""
    bare = _DRESSING.sub("", cell.translate(_TRANSLATION))
    found = {}
    if _POINT.match(bare):
        found["."] = float(re.sub("[, ']", "", bare))
    if _COMMA.match(bare):
        found[","] = float(re.sub("[. ']", "", bare).replace(",", "."))
    return found


def decimal_hint(rows: Iterable[Iterable[str]], separator: str) -> str | None:
    """What a column of only "1.234" or "1,234" means, judging by the rest of the file.

    "." or "," where other cells show the mark; "" where nothing does, so that a point is a decimal
    point and a comma is in doubt; None where both are in doubt.
    """
    marks = {next(iter(found)) for row in rows for cell in row if len(found := readings(cell)) == 1}
    if marks == {"."}:
        return "."
    if marks == {","}:
        return None if separator == "," else ","
    return None if marks or separator == ";" else ""
