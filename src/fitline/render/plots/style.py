"""One look for every figure, and the marks that plots share."""

import textwrap
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from fitline.errors import FitlineError, quoted
from fitline.numerics.arrays import Floats, Ints, Mask
from fitline.render.plots.fonts import supply_letters
from fitline.render.plots.look import Look
from fitline.results import files
from fitline.results.blocks import printable

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
# In grey, the markers and the lines tell groups apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "os^DvP*X"
LINES: tuple[Any, ...] = (
    "-",
    "--",
    ":",
    "-.",
    (0, (6, 1)),
    (0, (3, 1, 1, 1, 1, 1)),
    (0, (1, 3)),
    (0, (4, 4)),
)
_MOST_CATEGORIES, _LETTERS_PER_INCH = 30, 15.5
_LOOK: ContextVar[Look] = ContextVar("look")
BLUE, ORANGE, GREY = COLOURS[0], COLOURS[1], "#666666"
_SETTINGS: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 6),
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.usetex": False,
    "text.parse_math": True,
}
# Matplotlib's settings and Python's warning filters belong to the whole process, so threads take turns.
_DRAWING = threading.RLock()


class Plot(Figure):
    """A Matplotlib figure that shows itself in a notebook without pyplot."""

    caution = ""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


@contextmanager
def styled(width: float, height: float) -> Iterator[Figure]:
    with _quiet_about_glyphs(), matplotlib.rc_context(_SETTINGS), np.errstate(all="ignore"):
        look = _LOOK.get(Look())
        scale = look.width / width if look.width else (look.height or height) / height
        figure = Plot(
            figsize=(look.width or width * scale, look.height or height * scale), layout="constrained"
        )
        FigureCanvasAgg(figure)
        yield figure
        _apply_texts(figure, look)
        figure.caution = supply_letters(figure)


@contextmanager
def _quiet_about_glyphs() -> Iterator[None]:
    with _DRAWING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def drawn_as(look: Look, draw: Callable[..., Figure], *arguments: Any) -> Figure:
    """The size is settled first, since names are placed where they fit."""
    token = _LOOK.set(look)
    try:
        return draw(*arguments)
    finally:
        _LOOK.reset(token)


def _apply_texts(figure: Figure, look: Look) -> None:
    """An axis label replaces each that says the same as the first."""
    if look.title:
        figure.suptitle(literal(look.title, 300), wrap=True)
    for text, axes in (
        (look.xlabel, [own.xaxis for own in figure.axes]),
        (look.ylabel, [own.yaxis for own in figure.axes]),
    ):
        labelled = [axis for axis in axes if axis.get_label_text()] if len(axes) > 2 else axes
        first = labelled[0].get_label_text() if labelled else ""
        for axis in labelled if text is not None else ():
            if axis.get_label_text() == first:
                axis.set_label_text(literal(text or "", 200))


def category_axis(axes: Axes, labels: Sequence[str]) -> None:
    step = -(-len(labels) // _MOST_CATEGORIES)
    crowded = max(map(len, labels)) * len(labels) > 60
    slant: dict[str, Any] = (
        {"rotation": 90 if len(labels) > 15 else 35, "ha": "center" if len(labels) > 15 else "right"}
        if crowded
        else {}
    )
    axes.set_xticks(range(0, len(labels), step), [literal(text, 22) for text in labels[::step]], **slant)
    axes.set_xlim(-0.6, len(labels) - 0.4)


def date_axis(axes: Axes) -> None:
    axes.xaxis.set_major_locator(locator := AutoDateLocator())  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def literal(text: str, most: int = 48) -> str:
    """Users' text, shortened, and safe from Matplotlib's $...$ mathematics."""
    text = printable(text)
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def rendered(figure: Figure, kind: str, dpi: int = 150) -> bytes:
    buffer = BytesIO()
    with _quiet_about_glyphs():
        figure.savefig(buffer, format=kind, dpi=dpi)
    return buffer.getvalue()


def save_figure(figure: Figure, path: files.PathLike) -> None:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise FitlineError(f"Cannot tell the format of {quoted(path)}. End it with .png, .svg or .pdf.")
    files.write(path, rendered(figure, kind, dpi=200))


def points(axes: Axes, x: Floats, y: Floats, group: int = 0, crowd: int | None = None, **more: Any) -> Any:
    """Smaller and fainter as they get more, so that density shows."""
    crowd = crowd or len(x)
    size = float(np.clip(260 / np.sqrt(crowd + 1), 3, 26))
    alpha = float(np.clip(22 / np.sqrt(crowd + 1), 0.25, 0.85))
    look: dict[str, Any] = {
        "color": COLOURS[group],
        "marker": MARKERS[group],
        "alpha": alpha,
        "s": size,
    } | more
    return axes.scatter(x, y, linewidths=0, rasterized=crowd > 2000, **look)


def grouped_points(axes: Axes, x: Floats, y: Floats, groups: Ints, extreme: Mask) -> None:
    """Groups take turns in layers, so that the last does not hide the rest. Extremes are not faint."""
    layers = np.arange(len(x)) % (1 if len(x) < 500 or not groups.any() else 8)
    for layer, group in product(np.unique(layers), np.unique(groups)):
        rows = (layers == layer) & (groups == group)
        points(axes, x[rows & ~extreme], y[rows & ~extreme], group, crowd=len(x))
        if (rows & extreme).any():
            points(axes, x[rows & extreme], y[rows & extreme], group, crowd=400)


def smoother(axes: Axes, x: Floats, y: Floats) -> None:
    """A local line with Gaussian weights, wider where the points are sparse."""
    known = np.isfinite(x + y)
    order = np.argsort(x[known])
    x, y = x[known][order], y[known][order]
    if len(x) < 8 or len(np.unique(x)) < 3:
        return
    u, at = (x - x[0]) / (x[-1] - x[0]), np.linspace(0, 1, 80)
    gaps = np.abs(u - at[:, None])
    share = max(0.12, 0.9 * len(x) ** -0.25)
    widths = np.maximum(np.quantile(gaps[:, :: 1 + len(x) // 2000], share, axis=1), 0.1) / 1.5
    widths = np.convolve(np.pad(widths, 7, mode="edge"), np.full(15, 1 / 15), "valid")
    weights = np.exp(-0.5 * (gaps / widths[:, None]) ** 2) + 1e-300
    weights /= weights.sum(axis=1, keepdims=True)
    mean_u, mean_y = weights @ u, weights @ y
    slope = (weights @ (u * y) - mean_u * mean_y) / (weights @ u**2 - mean_u**2 + 1e-4)
    near = gaps.min(axis=1) < 0.01  # across a gap in the data, a straight stroke claims the least
    curve = mean_y + slope * (at - mean_u)
    axes.plot(x[0] + at[near] * (x[-1] - x[0]), curve[near], color=ORANGE, linewidth=1.6)


def label_points(axes: Axes, x: Floats, y: Floats, labels: Mapping[int, str]) -> None:
    """Ring these points, and name each where its text fits inside the axes and clear of the others."""
    shown = [k for k in labels if np.isfinite(x[k] + y[k])]
    if not shown:
        return
    axes.scatter(x[shown], y[shown], s=70, facecolors="none", edgecolors=ORANGE)
    axes.figure.draw_without_rendering()  # type: ignore[union-attr]
    frame = axes.get_window_extent()
    taken: list[Bbox] = [
        Bbox([spot - 4, spot + 4]) for spot in axes.transData.transform(np.column_stack([x[shown], y[shown]]))
    ]
    for k in shown:
        for dx, dy in ((7, 0), (-7, 0), (5, 9), (-5, 9), (5, -9), (-5, -9)):
            text = axes.annotate(
                literal(labels[k], 20),
                (x[k], y[k]),
                (dx, dy),
                textcoords="offset points",
                fontsize=8,
                va="center",
                ha="left" if dx > 0 else "right",
                in_layout=False,
            )
            box = text.get_window_extent()
            if (
                frame.contains(box.x0, box.y0)
                and frame.contains(box.x1, box.y1)
                and not box.count_overlaps(taken)
            ):
                taken.append(box.padded(1))
                break
            text.remove()


def footnote(figure: Figure, text: str) -> None:
    if text:
        lines = textwrap.wrap(text, int(figure.get_figwidth() * _LETTERS_PER_INCH), break_long_words=False)
        figure.supxlabel("\n".join(lines), fontsize=8, color=GREY)
