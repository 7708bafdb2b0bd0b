"""The few operations, each with its inverse and derivative, that make up a transformation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats


def boxcox(x: Any, power: float) -> Any:
    return np.expm1(power * np.log(x)) / power if power else np.log(x)


def logit(x: Any) -> Any:
    return np.log(x / (1 - x))


# Steps without parameters: each with the log of its slope, and its inverse.
_FIXED: dict[str, tuple[Callable[[Any], Any], ...]] = {
    "exp": (np.exp, np.positive, lambda z: np.log(np.maximum(z, 0.0))),
    "logit": (logit, lambda x: -np.log(x * (1 - x)), lambda z: 1 / (1 + np.exp(-z))),
    "asinh": (np.arcsinh, lambda x: -np.log(np.hypot(1, x)), np.sinh),
}


@dataclass(frozen=True)
class Step:
    """affine: a x + b. boxcox: with power a (log at 0). power: x^a. exp, logit and asinh."""

    kind: str
    a: float = 0.0
    b: float = 0.0

    def forward(self, x: Any) -> Any:
        if self.kind == "affine":
            return self.a * x + self.b
        if self.kind in _FIXED:
            return _FIXED[self.kind][0](x)
        return np.power(x, self.a) if self.kind == "power" else boxcox(x, self.a)

    def log_slope(self, x: Floats) -> Any:
        if self.kind in _FIXED:
            return _FIXED[self.kind][1](x)
        if self.kind == "affine":
            return np.full_like(x, np.log(abs(self.a)))
        factor = np.log(abs(self.a)) if self.kind == "power" else 0.0
        return (self.a - 1) * np.log(np.abs(x)) + factor if self.a != 1 else np.zeros_like(x)

    def backward(self, z: Floats, negative: bool) -> tuple[Floats, Any]:
        """The inverse, held at the edge of its range, and where it had to be held."""
        if self.kind == "affine":
            return (z - self.b) / self.a, False
        if self.kind in _FIXED:
            return _FIXED[self.kind][2](z), z <= 0 if self.kind == "exp" else False
        if self.kind == "boxcox":
            return (
                (np.exp(np.log1p(np.maximum(self.a * z, -1.0)) / self.a), self.a * z < -1)
                if self.a
                else (np.exp(z), False)
            )
        if self.a > 0 and self.a % 2 == 1:
            return np.sign(z) * np.abs(z) ** (1 / self.a), False
        z = -z if negative and self.a % 2 else z
        return (-1 if negative else 1) * (np.maximum(z, 0.0) + 0.0) ** (1 / self.a), z < 0


LOG = Step("boxcox", 0.0)
