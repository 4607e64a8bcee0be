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
    def _novel(self) -> np.ndarray:
        """Marks each activity's first event in a case."""
        order = np.argsort(self.codes.astype(np.uint16), kind="stable")  # a radix sort
        novel = np.empty(len(order), dtype=bool)
        novel[order] = np.diff(self.start[order] << 16 | self.codes[order], prepend=-1) != 0
        return novel

    @cached_property
    def met(self) -> np.ndarray:
        """The same activities, however often."""
        return self._running(_MARKS[self.codes] * self._novel)

    def has_met(self, asked: np.ndarray) -> np.ndarray:
        """Whether each prefix holds each of the activities in its row of `asked`.

        >>> PrefixHasher(np.array([0, 70, 0, 1]), np.array([0, 3]), np.array([2, 3])).has_met(np.array([[70], [0]]))
        array([[ True],
               [False]])
        """
        # The sets are bit masks, of 64 activities at a time.
        bits, found = np.uint64(1) << (self.codes & 63).astype(np.uint64), np.zeros(asked.shape, dtype=bool)
        words, places = asked >> 6, (asked & 63).astype(np.uint8)
        for word in range(int(self.codes.max(initial=0) >> 6) + 1):
            sets = self._running(bits * (self._novel & (self.codes >> 6 == word)))
            found |= (words == word) & (sets[:, None] >> places & 1).astype(bool)
        return found
