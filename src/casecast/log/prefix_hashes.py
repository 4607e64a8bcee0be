"""Hashes that are equal for prefixes that are alike in some way."""

from functools import cached_property

import numpy as np

_MIX = np.uint64(0x9E3779B97F4A7C15)
# The legacy generator's stream is frozen, which matters because model files hold these hashes.
_MARKS = np.random.RandomState(0).randint(1 << 63, size=1 << 16, dtype=np.uint64)


def extended(hashes: np.ndarray | int, codes: np.ndarray) -> np.ndarray:
    return (_MARKS[codes] + hashes) * _MIX


class PrefixHasher:
    """For the prefixes that end at `rows`, among cases of activity `codes` that begin at `first`."""

    def __init__(self, codes: np.ndarray, first: np.ndarray, rows: np.ndarray) -> None:
        self.codes, self.rows = codes, rows
        self.start = np.repeat(first, np.diff(first, append=len(codes)))

    def recent(self, length: int) -> list[np.ndarray]:
        """The same last activity, the same last two, and so on."""
        hashes: list[np.ndarray] = []
        for back in range(length):
            earlier = self.rows - back
            codes = np.where(earlier >= self.start[self.rows], self.codes[np.maximum(earlier, 0)], len(_MARKS) - 1)
            hashes.append(extended(hashes[-1] if hashes else 0, codes))
        return hashes

    def _running(self, values: np.ndarray) -> np.ndarray:
        totals = np.cumsum(values)
        return totals[self.rows] - (totals - values)[self.start[self.rows]]

    @cached_property
    def counted(self) -> np.ndarray:
        """The same activities, each as often, in any order."""
        return self._running(_MARKS[self.codes])

    @cached_property
    def met(self) -> np.ndarray:
        """The same activities, however often."""
        novel = np.zeros(len(self.codes), dtype=bool)
        novel[np.unique(self.start << 16 | self.codes, return_index=True)[1]] = True
        return self._running(_MARKS[self.codes] * novel)
