"""Ranks, and counts of concordant pairs, in n log n or nearly so."""

from dataclasses import dataclass

import numpy as np

from fitline.numerics.arrays import Floats, Ints

_DIRECT = 16


@dataclass(frozen=True)
class Coded:
    """A column sorted once: each row's place among the distinct values (-1 if missing), and their counts."""

    codes: Ints
    ties: Ints

    @classmethod
    def of(cls, values: Floats) -> "Coded":
        order = np.flatnonzero(~absent) if (absent := np.isnan(values)).any() else None
        order = np.argsort(values) if order is None else order[np.argsort(values[order])]
        ordered = values[order]
        is_new = np.ones(len(order), bool)
        is_new[1:] = ordered[1:] != ordered[:-1]
        codes = np.full(len(values), -1)
        codes[order] = np.cumsum(is_new) - 1
        return cls(codes, np.diff(np.flatnonzero(is_new), append=len(order)))

    @property
    def complete(self) -> bool:
        return int(self.ties.sum()) == len(self.codes)

    def shared_with(self, other: "Coded") -> "Coded":
        """On the rows that both have, without sorting again."""
        if self.complete and other.complete:
            return self
        codes = self.codes[(self.codes >= 0) & (other.codes >= 0)]
        return Coded(codes, np.bincount(codes))

    def centred_ranks(self) -> Floats:
        """Twice the average rank less n + 1: whole numbers that sum to 0."""
        return (2.0 * np.cumsum(self.ties) - self.ties - len(self.codes))[self.codes]


def tied_pairs(ties: Ints) -> int:
    return int(ties @ (ties - 1)) // 2


def inversions(values: Ints) -> int:
    """Pairs i < j with values[i] > values[j], for values from 0: a merge sort done a level at a time."""
    n = len(values)
    top = int(values.max(initial=0))
    keys: Ints = np.full(-(-n // _DIRECT) * _DIRECT, 2 * top, np.int32 if top < 2**30 else np.int64)
    keys[:n] = 2 * values
    lanes = np.ascontiguousarray(keys.reshape(-1, _DIRECT).T)
    count = sum(int(np.count_nonzero(lanes[:-gap] > lanes[gap:])) for gap in range(1, _DIRECT))
    half = _DIRECT
    while half < len(keys):
        whole = len(keys) // (2 * half) * (2 * half)
        for runs in (keys[:whole].reshape(-1, 2 * half), keys[None, whole:]):
            if runs.size and (right := runs.shape[1] - half) > 0:
                # The low bit marks the right half; how far its members move left is the count.
                runs[:, half:] |= 1
                runs.sort(axis=1)
                landed = int((runs & 1).sum(axis=0) @ np.arange(runs.shape[1]))
                count += len(runs) * (right * half + right * (right - 1) // 2) - landed
                runs &= ~1
        half *= 2
    return count


def concordance(x: Coded, y: Coded) -> int:
    """Concordant less discordant pairs (Knight 1966)."""
    n, bits = len(x.codes), len(y.ties).bit_length()
    keys = np.sort((x.codes << bits) | y.codes)
    tied_x, tied_y, tied_both = tied_pairs(x.ties), tied_pairs(y.ties), 0
    if tied_x and tied_y:
        tied_both = tied_pairs(np.diff(np.flatnonzero(np.diff(keys, prepend=-1)), append=n))
    return n * (n - 1) // 2 - tied_x - tied_y + tied_both - 2 * inversions(keys & ((1 << bits) - 1))
