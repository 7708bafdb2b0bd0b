"""Linear regression and correlation that checks its own assumptions."""

from fitline.api import (
    blocks,
    compare,
    cor,
    cov,
    crosstab,
    describe,
    glm,
    lm,
    load,
    lsfit,
    read,
    reliability,
    table,
)
from fitline.errors import FitlineError
from fitline.model import Model
from fitline.version import __version__

__all__ = [
    "FitlineError",
    "Model",
    "__version__",
    "blocks",
    "compare",
    "cor",
    "cov",
    "crosstab",
    "describe",
    "glm",
    "lm",
    "load",
    "lsfit",
    "read",
    "reliability",
    "table",
]
