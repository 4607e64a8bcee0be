"""Remaining paths: the medoid, under edit distance, of the suffixes of finished cases with a similar prefix.

Unlike repeating the likeliest step, this cannot loop, and it needs no future timestamps.
"""

from collections import Counter
from functools import cached_property

import numpy as np

from casecast.log import EventLog
from casecast.log.prefix_hashes import PrefixHasher, extended
from casecast.log.variants import variant_ids
from casecast.storage import Stored
from casecast.survival.history import History

MAX_EVENTS = 300_000  # in the variants kept
MIN_COUNT = 0.25  # the expected finished cases that a variant needs to be kept
_FIRST_LETTER = 0x100


def _contexts(codes: np.ndarray, first: np.ndarray, following: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Hashes of each prefix and its next activity, from the most specific context to the next activity alone."""
    hasher = PrefixHasher(codes, first, rows)
    one, two, three = hasher.recent(3)
    # The hash of a set is a sum. It is mixed first, or else the next activity could trade places with a member.
    sets = [extended(sums, np.zeros_like(following)) for sums in (hasher.counted + one, hasher.met + one, hasher.met)]
    return [*(extended(hashes, following) for hashes in (*sets, three, two, one)), extended(0, following)]


class Paths(Stored):
    """The activity sequences of the finished cases, and how often each occurred."""

    support: int = 12
    """The finished cases that a context needs; with fewer, a broader context is used."""
    draws: int = 100
    """The remaining paths that are compared for one context."""
    longest: int = 200
    codes: np.ndarray
    first: np.ndarray
    counts: np.ndarray

    def __init__(self, history: History) -> None:
        log = history.log
        _, example, variant = np.unique(variant_ids(log), return_index=True, return_inverse=True)
        counts = np.bincount(variant, history.weights * history.finished)
        order = np.argsort(-counts, kind="stable")
        order = order[counts[order] >= min(MIN_COUNT, counts.max())]
        order = order[np.cumsum(log.lengths[example[order]]) - log.lengths[example[order]] < MAX_EVENTS]
        order = order[np.argsort(example[order])]
        kept = log.cases(example[order])
        self.codes, self.first, self.counts = kept.codes(history.activities), kept.first, counts[order] + 1e-9

    @cached_property
    def _text(self) -> str:
        return (self.codes + _FIRST_LETTER).astype("<u4").tobytes().decode("utf-32-le")

    @cached_property
    def _index(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each kind of context: the sorted hashes, their rows, and the running total of their weights."""
        rows = np.setdiff1d(np.arange(len(self.codes)), np.append(self.first[1:], len(self.codes)) - 1)
        weights = self.counts[np.searchsorted(self.first, rows, side="right") - 1]
        index = []
        for hashes in _contexts(self.codes, self.first, self.codes[rows + 1], rows):
            order = np.argsort(hashes, kind="stable")
            index.append((hashes[order], rows[order], np.append(0, np.cumsum(weights[order]))))
        return index

    def _medoid(self, kind: int, low: int, high: int) -> list[int]:
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import cdist

        _, rows, totals = self._index[kind]
        draws = np.interp((np.arange(self.draws) + 0.5) / self.draws, [0, 1], totals[[low, high]])
        starts = rows[np.searchsorted(totals, draws, side="right") - 1] + 1
        stops = np.append(self.first, len(self.codes))[np.searchsorted(self.first, starts, side="right")]
        spans = zip(starts.tolist(), np.minimum(stops, starts + self.longest).tolist(), strict=True)
        counts = Counter(self._text[start:stop] for start, stop in spans)
        paths = list(counts)
        nearness = cdist(paths, paths, scorer=OSA.normalized_similarity) @ np.array(list(counts.values()))
        return [ord(letter) - _FIRST_LETTER for letter in paths[int(nearness.argmax())]]

    def ahead(self, log: EventLog, rows: np.ndarray, following: np.ndarray, activities: list[str]) -> list[list[int]]:
        """The remaining path of each prefix, beginning with the activity that it has in `following`."""
        found = np.column_stack([np.full(len(rows), -1), following, following])  # kind of context, low, high
        asked = _contexts(log.codes(activities), log.first, following, rows)
        for kind in reversed(range(len(asked))):
            hashes, _, totals = self._index[kind]
            low, high = np.searchsorted(hashes, asked[kind]), np.searchsorted(hashes, asked[kind], side="right")
            enough = (totals[high] - totals[low] >= self.support) | ((high > low) & (found[:, 0] < 0))
            found[enough] = np.column_stack([np.full(len(rows), kind), low, high])[enough]
        known = vars(self).setdefault("_known", {})
        keys = list(map(tuple, found.tolist()))
        for key in set(keys) - known.keys():
            known[key] = self._medoid(*key) if key[0] >= 0 else [key[1]]
        return [known[key] for key in keys]
