"""Newey and West's (1987) long-run covariance of a sequence of scores, as a summary that merges."""

from dataclasses import dataclass

import numpy as np

from fitline.numerics.arrays import Floats


@dataclass(frozen=True)
class LongRun:
    """The sum over s and t of max(0, 1 - |s - t| / (lags + 1)) u[s] u[t]', and the rows at each end."""

    lags: int
    total: Floats
    head: Floats
    tail: Floats

    @classmethod
    def of(cls, scores: Floats, lags: int) -> "LongRun":
        # Bartlett's weights count the windows of lags + 1 rows that two rows share.
        running = np.cumsum(np.pad(scores, ((lags + 1, lags), (0, 0))), axis=0)
        windows = running[lags + 1 :] - running[: -lags - 1]
        tail = scores[max(0, len(scores) - lags) :]
        return cls(lags, np.dot(windows.T, windows) / (lags + 1), scores[:lags].copy(), tail.copy())

    def merge(self, later: "LongRun") -> "LongRun":
        distance = np.arange(len(self.tail), 0, -1)[:, None] + np.arange(len(later.head))
        across = self.tail.T @ np.maximum(0.0, 1 - distance / (self.lags + 1)) @ later.head
        head, tail = np.vstack([self.head, later.head]), np.vstack([self.tail, later.tail])
        total = self.total + later.total + across + across.T
        return LongRun(self.lags, total, head[: self.lags], tail[max(0, len(tail) - self.lags) :])
