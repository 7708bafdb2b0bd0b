"""What the user may set on any figure."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated

from fitline.errors import FitlineError
from fitline.options import Options

LEAST_INCHES, MOST_INCHES = 1.5, 50.0


@dataclass(frozen=True, kw_only=True)
class Look(Options):
    width: Annotated[float | None, "INCHES", "of the figure; alone, it keeps the shape"] = None
    height: Annotated[float | None, "INCHES", "of the figure"] = None
    title: Annotated[str | None, "TEXT", "above the figure"] = None
    xlabel: Annotated[str | None, "TEXT", "of the axis across"] = None
    ylabel: Annotated[str | None, "TEXT", "of the axis up"] = None

    def __post_init__(self) -> None:
        for name in ("width", "height"):
            if (size := getattr(self, name)) is not None and not (
                isinstance(size, Real) and LEAST_INCHES <= float(size) <= MOST_INCHES
            ):
                raise FitlineError(
                    f"{name} is in inches, from {LEAST_INCHES:g} to {MOST_INCHES:g}, not {size!r}."
                )
        for name in ("title", "xlabel", "ylabel"):
            if not isinstance(getattr(self, name), str | None):
                raise FitlineError(f"{name} must be text.")
