"""Numbers as people write them. The patterns suit both Python's re and Polars."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from fitline.numerics.arrays import Floats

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
    r"(?i)^(|n[./ ]?a\.?|n\.?d\.?|na[nt]|null|none|nil|missing|<na>|\\N|[.…]+|[-–—]+|\*+|\?+|: ?[a-z]{0,3}"
    r"|\.[a-z]|#n/?[avd]|#[a-z/0]+[!?]|err:[0-9]+)$"
)

# Stands in a workbook's cell whose formula has no stored result.
UNCALCULATED = "#FORMULA"
DITTO = ('"', "''", "”", "“", "„", "〃", '-"-', "-do-", "ditto", "Ditto")

# After a number, these mark it as estimated, provisional or the like.
SIGN_FLAG, LETTER_FLAG = r"([0-9]) ?([*#†‡]{1,3})$", r"([0-9]) ?([*#†‡]{1,3}| [bcdefnprsuz]{1,3})$"
SYMBOL = r"(?:R\$|US\$|[$€£¥₹%])"
_LOOKALIKES = dict(zip("０１２３４５６７８９．−–\u00a0\u202f\u2009’", "0123456789.--   '", strict=True))


def _pattern(decimal: str, group: str) -> str:
    western = rf"[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+"
    indian = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}" if group == "," else western
    digits = rf"(?:[0-9]+|{western}|{indian})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"^[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))$"


NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_POINT, _COMMA, _MISSING = re.compile(NUMBER["."]), re.compile(NUMBER[","]), re.compile(MISSING_NUMBER)
_DRESSING = re.compile(rf"^\(|\)$| ?{SYMBOL} ?|-$|[*#†‡]+$")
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


def plain_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Quickly, the cells that need only a cast; the others are null."""
    swapped = cells if decimal == "." else cells.str.replace_many({",": ".", ".": ","})
    return swapped.cast(pl.Float64, strict=False)


def lenient_numbers(cells: pl.Series, decimal: str) -> Floats:
    """NaN for whatever is no finite number."""
    values = plain_numbers(cells, decimal)
    if (left := (values.is_null() & cells.is_not_null()).arg_true()).len():
        bare = pl.select(undressed(pl.lit(cells.gather(left)).str.replace(SIGN_FLAG, "${1}"))).to_series()
        values = values.scatter(left, pl.select(to_number(pl.lit(bare), decimal)).to_series())
    return np.where(np.isinf(numbers := values.to_numpy()), np.nan, numbers)


def is_gap(cell: str) -> bool:
    return _MISSING.match(cell) is not None


def readings(cell: str) -> dict[str, float]:
    """One cell's value under each decimal mark that it could have; used to find a table's edges."""
    bare = _DRESSING.sub("", cell.translate(_TRANSLATION))
    found, sign = {}, -1 if cell.endswith((")", "-")) else 1
    if _POINT.match(bare):
        found["."] = sign * float(re.sub("[, ']", "", bare))
    if _COMMA.match(bare):
        found[","] = sign * float(re.sub("[. ']", "", bare).replace(",", "."))
    return found


def decimal_hint(rows: Iterable[Iterable[str]], separator: str = "") -> str | None:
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
