"""The one self-contained HTML page that reports are poured into."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from fitline.render.plots.style import rendered
from fitline.results.blocks import Block, Paragraph, Verbatim, printable
from fitline.results.markup import to_html
from fitline.version import __version__

_DPI, _PIXELS_PER_INCH = 130, 96


@dataclass(frozen=True)
class Image:
    data: str
    description: str
    width: int
    height: int

    @classmethod
    def of(cls, figure: Figure, description: str) -> "Image":
        width, height = (round(side * _PIXELS_PER_INCH) for side in figure.get_size_inches())
        return cls(base64.b64encode(rendered(figure, "png", _DPI)).decode(), description, width, height)


@dataclass(frozen=True)
class Part:
    blocks: Sequence[Block] = ()
    images: Sequence[Image] = ()
    beside: bool = False
    warns: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


def reproduction(command: str) -> Section:
    return Section(
        "To reproduce", [Part([Verbatim([command]), Paragraph(f"Made with fitline {__version__}.")])]
    )


def page(
    title: str,
    subtitle: str,
    lead: Sequence[str],
    sections: Sequence[Section],
    verdict: str = "",
    warns: bool = False,
) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["blocks"] = lambda blocks: Markup(to_html(blocks))
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    texts = {
        "title": printable(title),
        "subtitle": printable(subtitle),
        "lead": map(printable, lead),
        "verdict": printable(verdict),
    }
    return template.render(texts, sections=sections, warns=warns)
