"""Letters that Matplotlib's own font lacks are drawn in an installed one, or the user is told what to
install."""

import unicodedata
import warnings
from contextlib import suppress
from functools import cache
from itertools import chain

from matplotlib import font_manager, rcParams
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from fitline.errors import MissingFontWarning, listing

_EAST_ASIAN = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "FULLWIDTH", "HALFWIDTH", "IDEOGRAPHIC")


@cache
def _letters(path: str) -> frozenset[int]:
    with suppress(RuntimeError, OSError):
        if (font := FT2Font(path)).scalable:
            return frozenset(font.get_charmap())
    return frozenset()


@cache
def _installed() -> list[str]:
    """Not Matplotlib's own list, which misses a font that was installed after it was made."""
    return sorted(
        font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, "Regular" not in path, path)
    )


@cache
def _family(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return FT2Font(path).family_name


def _font_to_install(code: int) -> str:
    script = unicodedata.name(chr(code), "Symbols").split()[0]
    if script.startswith(_EAST_ASIAN):
        return "Noto Sans CJK"
    return (
        f"Noto Sans {script.title()}" if unicodedata.category(chr(code))[0] in "LM" else "Noto Sans Symbols 2"
    )


def supply_letters(figure: Figure) -> str:
    """Gives the words of any warning."""
    texts = figure.findobj(Text)
    wanted = {
        ord(sign)
        for sign in chain(*(text.get_text() for text in texts))
        if not sign.isascii() and sign.isprintable()
    }
    if not wanted or not (lacking := wanted - _letters(font_manager.findfont(font_manager.FontProperties()))):
        return ""
    families = list(rcParams["font.family"])
    for path in _installed():
        if lacking & _letters(path):
            families.append(_family(path))
            if not (lacking := lacking - _letters(path)):
                break
    for text in texts:
        text.set_fontfamily(families)
    if not lacking:
        return ""
    fonts = listing(dict.fromkeys(map(_font_to_install, sorted(lacking))))
    letters = "".join(map(chr, sorted(lacking)[:8]))
    caution = f"No installed font has {letters}, so the figure shows boxes. Install {fonts}."
    warnings.warn(caution, MissingFontWarning, 2)
    return caution
