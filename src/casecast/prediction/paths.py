"""Remaining paths: the medoid, under edit distance, of the suffixes of finished cases with a similar prefix.

Unlike repeating the likeliest step, this cannot loop, and it needs no future timestamps.
"""

from collections import Counter
from functools import cached_property

import numpy as np
import polars as pl

from casecast.log import DAY, EventLog
from casecast.log.prefix_hashes import PrefixHasher, extended
from casecast.log.variants import variant_ids
from casecast.log.working_hours import WorkingHours
from casecast.log.working_time import working_time
from casecast.storage import Stored
from casecast.survival.history import History

MAX_EVENTS = 300_000  # in the variants kept
MIN_COUNT = 0.25  # the expected finished cases that a variant needs to be kept
DATED_DAYS = 3_650  # steps that lie further ahead are dated without regard to working hours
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
    waits: dict[str, float]
    """The median days before each activity."""
    hours: str
    """The working hours, in which the steps of a path are dated."""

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
        steps = log.events.select("activity", wait=np.diff(log.days, prepend=0)).filter(log.step > 1)
        self.waits = dict(steps.group_by("activity").median().sort("activity").iter_rows())
        self.hours = str(WorkingHours.learn(log))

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

    def dates(self, paths: pl.Series, forecasts: pl.DataFrame) -> pl.Series:
        """A date for each step. They run from `next_at` to `finish_at`, spaced as the steps' usual waits are."""
        kind, lengths = forecasts["as_of"].dtype, paths.list.len().to_numpy().astype(np.int64)
        if not lengths.sum():
            return pl.Series("path_at", [[]] * len(paths), pl.List(kind))
        row, ends = np.repeat(np.arange(len(paths)), lengths), np.cumsum(lengths)
        names = paths.filter(lengths > 0).explode()
        waits = names.replace_strict(self.waits, default=0, return_dtype=pl.Float64).to_numpy()
        # Whole seconds, so that a row's dates do not depend on the rows before it.
        totals = np.cumsum((waits * 86_400).astype(np.int64) + 1)
        passed = totals - totals[(ends - lengths)[row]]
        whole = passed[ends[row] - 1]
        share = np.where(whole > 0, passed / np.maximum(whole, 1), 1)
        now, first, last = (forecasts[name].to_physical().to_numpy()[row] for name in ("as_of", "next_at", "finish_at"))
        first = np.minimum(first, last)
        time = working_time(WorkingHours.parse(self.hours), (), str(getattr(kind, "time_zone", "UTC")), now)
        start, stop = time.elapsed(first), time.elapsed(last)
        worked = time.instants(start + (share * (stop - start)).astype(np.int64)).clip(first, last)
        even = last - ((1 - share) * (last - first)).astype(np.int64)
        ticks = np.select([share == 0, (share == 1) | (last - now > DATED_DAYS * DAY)], [first, even], worked)
        steps = pl.DataFrame({"row": row, "path_at": pl.Series(ticks).cast(kind)}).group_by("row").agg("path_at")
        rows = pl.DataFrame({"row": np.arange(len(paths))})
        return rows.join(steps, on="row", how="left", maintain_order="left")["path_at"]
