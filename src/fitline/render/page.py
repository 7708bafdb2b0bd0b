"""The one layout that reports are poured into, as a self-contained web page or in Word."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from fitline.render.plots.style import rendered
from fitline.results import files
from fitline.results.blocks import Block, Paragraph, Verbatim, paragraphs, printable, without_hints
from fitline.results.markup import to_html
from fitline.version import __version__

_DPI, _PIXELS_PER_INCH = 130, 96


@dataclass(frozen=True)
class Image:
    data: str
    description: str
    width: int
    height: int
    caution: str = ""

    @classmethod
    def of(cls, figure: Figure, description: str) -> "Image":
        width, height = (round(side * _PIXELS_PER_INCH) for side in figure.get_size_inches())
        data = base64.b64encode(rendered(figure, "png", _DPI)).decode()
        return cls(data, description, width, height, getattr(figure, "caution", ""))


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


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    lead: Sequence[str]
    sections: Sequence[Section]
    verdict: str = ""
    warns: bool = False

    def to_html(self) -> str:
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        environment.filters["blocks"] = lambda blocks: Markup(to_html(without_hints(blocks)))
        template = environment.from_string(
            resources.files(__package__).joinpath("report.html").read_text("utf-8")
        )
        texts = {key: printable(getattr(self, key)) for key in ("title", "subtitle", "verdict")}
        return template.render(
            texts, lead=map(printable, self.lead), sections=self.sections, warns=self.warns
        )

    def to_word(self) -> bytes:
        from fitline.results.word import Picture, Title, to_word

        opening = paragraphs([self.subtitle, " ".join(self.lead), *filter(None, [self.verdict])])
        blocks: list[Block | Picture | Title] = [Title(self.title, 1), *opening]
        for section in self.sections:
            blocks.append(Title(section.title, 2))
            for part in section.parts:
                shrink = _PIXELS_PER_INCH * (1.4 if part.beside else 1.1)
                blocks += without_hints(part.blocks)
                blocks += [
                    Picture(base64.b64decode(own.data), own.width / shrink, own.description)
                    for own in part.images
                ]
        return to_word(blocks)

    def save(self, path: files.PathLike) -> None:
        files.write(path, self.to_word() if Path(path).suffix.lower() == ".docx" else self.to_html())
