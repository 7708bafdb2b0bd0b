"""Rubin's (1987) rules for estimates from several imputations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.numerics.arrays import Floats


def _along(directions: Floats, matrix: Floats) -> Floats:
    return np.asarray(np.einsum("kr,kr->k", directions @ matrix, directions))


@dataclass(frozen=True)
class Rubin:
    within: Floats  # (r, r) the mean of the imputations' covariances
    between: Floats  # (r, r) the covariance of their estimates, times 1 + 1 / count
    count: int
    complete_df: float

    def _df(self, share: Any, tests: int = 1) -> Any:
        """Barnard and Rubin's (1999), where this share of the variance lies between the imputations."""
        df = self.complete_df
        observed = (df + 1) / (df + 3) * df * (1 - share)
        return 1 / (share**2 / (tests * (self.count - 1)) + 1 / observed)

    def _shares(self, directions: Floats) -> Floats:
        between = _along(directions, self.between)
        with np.errstate(invalid="ignore"):
            return np.asarray(between / (between + _along(directions, self.within)))

    def each(self, directions: Floats) -> Floats:
        """The degrees of freedom of each row of `directions` (k, r)."""
        return np.asarray(self._df(self._shares(directions)))

    def missing_information(self, directions: Floats) -> Floats:
        share = self._shares(directions)
        return np.asarray(share + (1 - share) * 2 / (self._df(share) + 3))

    def _joint(self, rows: Floats) -> tuple[Floats, float]:
        """The inverse of the covariance within, and the mean share of the variance between."""
        inverse = np.linalg.pinv(rows @ self.within @ rows.T, hermitian=True)
        increase = float(np.trace(inverse @ rows @ self.between @ rows.T)) / len(rows)
        return inverse, increase / (1 + increase)

    def chi_square(self, effects: Floats, rows: Floats) -> float:
        """k times the D1 of Li, Raghunathan and Rubin (1991), for effects along `rows` (k, r)."""
        inverse, share = self._joint(rows)
        return float(effects @ inverse @ effects) * (1 - share)

    def joint_df(self, rows: Floats) -> float:
        return float(self._df(self._joint(rows)[1], len(rows)))
