"""The mixture-cure model of the wait for a case's next event: some cases are "cured", and never have one."""

from typing import Self

import numpy as np

from casecast.log import EventLog
from casecast.log.prefix_hashes import PrefixHasher
from casecast.storage import Stored
from casecast.survival.curves import TICK, Curves, blurred, survival_of, tally, time_grid
from casecast.survival.hazards import LifeTable

BANDWIDTH, LEAST_EXPOSURE = 0.6, 0.05  # wide and small, so that waits are extrapolated far past the longest seen
BLUR = 0.5  # the share of waits that may be quite unlike those seen so far
SUCCESSORS = 5  # of an activity, the commonest: whether they have happened yet is part of a context
PRIOR_CASES = 0.2, 1, 4, 4  # that draw each level of context toward the broader one
LEAST_WEIGHT, LEAST_FIRST_P_END = 1e-3, 0.01  # of an event, and at the start of EM, which cannot leave zero
EM_STEPS = 10


def chance_closed(p_end: np.ndarray, p_quiet: np.ndarray) -> np.ndarray:
    """S(∞) / S(idle), from the chance of ending here and the chance that a case that goes on is quiet this long."""
    return p_end / np.maximum(p_end + (1 - p_end) * p_quiet, 1e-300)


def _latency(table: LifeTable) -> np.ndarray:
    """The survival of the wait of the cases that go on: the falls of each Kaplan–Meier curve, with its tail."""
    going = -np.diff(
        survival_of(table.shrunk(table.smoothed_hazards(BANDWIDTH, LEAST_EXPOSURE, rising=True))), prepend=1
    )
    going *= (table.events.sum(axis=1) / np.maximum(going.sum(axis=1), 1e-30))[:, None]
    pool = LifeTable(table.edges, going.sum(axis=0, keepdims=True), np.zeros((1, len(table.edges))))
    going -= np.diff(pool.survival(cases=1), prepend=1)  # one pseudo-case
    return blurred(table.edges, (1 - going.cumsum(axis=1) / going.sum(axis=1, keepdims=True)).clip(0), BLUR)


class CureModel(Stored):
    """Kaplan–Meier waits by activity, and the chance of the end by ever narrower contexts, fitted by EM."""

    activities: list[str]
    edges: np.ndarray
    survival: np.ndarray
    """Of the wait after each activity, and last after an unseen one, if the case goes on."""
    levels: list[tuple[np.ndarray, np.ndarray]]
    """For each level of context: the sorted hashes, and their chances of the end."""
    unseen_p_end: float
    successors: np.ndarray

    def _contexts(self, log: EventLog, rows: np.ndarray) -> list[np.ndarray]:
        """The last activity; with which of its successors have happened; with the one before; with all so far."""
        hasher = PrefixHasher(log.codes(self.activities), log.first, rows)
        one, two = hasher.recent(2)
        done = np.zeros(len(rows), dtype=np.uint64)
        for happened in hasher.has_met(self.successors[hasher.codes[rows]]).T:
            done = 2 * done + happened
        return [one, one + done, two + done, two + hasher.met]

    def fit(self, log: EventLog, idle: np.ndarray, closed: np.ndarray | None = None) -> Self:
        """The arguments are those of `StatusModel.fit`."""
        self.activities, self.unseen_p_end = log.activities, log.n_cases / len(log)
        codes = log.codes()
        size, days = len(self.activities) + 1, np.diff(log.days, append=0)
        follows = tally(codes[log.followed], codes[log.step > 1], None, (size, size))
        self.successors = np.argsort(-follows, axis=1, kind="stable")[:, :SUCCESSORS]
        self.successors[np.take_along_axis(follows, self.successors, axis=1) == 0] = size
        self.edges = edges = time_grid(days[log.followed])
        days[log.last] = idle
        waiting = ~log.followed if closed is None else ~log.followed & ~closed[log.case_of]
        self.survival = _latency(LifeTable.of(edges, (days, log.followed), (days, waiting), codes, size)).astype(
            np.float32
        )
        watched = (log.days[log.last] + idle)[log.case_of] - log.days
        shown = np.where(watched > 0, 1 - Curves(edges, self.survival).at(watched, codes), 0)
        p_quiet = 1 - shown[log.last]
        # Recent events say little about endings: a queue of open cases looks just the same.
        weights = np.minimum(watched / max(np.median(watched), TICK), 1) ** 2 + LEAST_WEIGHT

        self.levels, broader = [], np.full(len(log), 0.5)
        for strength, hashes in zip(PRIOR_CASES, self._contexts(log, np.arange(len(log))), strict=True):
            keys, example, context = np.unique(hashes, return_index=True, return_inverse=True)
            final, prior = context[log.last], broader[example]
            moved, expected, visits = (np.bincount(context, weights * part) for part in (log.followed, shown, 1))
            p_end = np.clip(1 - (moved + strength * (1 - prior)) / (expected + strength), LEAST_FIRST_P_END, 1)
            for _ in range(EM_STEPS if closed is None else 1):
                stopped = chance_closed(p_end[final], p_quiet) if closed is None else closed
                ended = np.bincount(final, weights[log.last] * stopped, len(keys))
                p_end = (ended + strength * prior) / (visits + strength)
            self.levels.append((keys, p_end.astype(np.float32)))
            broader = p_end[context]
        return self

    def estimate(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each prefix: the chance that it is the whole case, and that a case that goes on is quiet this long."""
        p_end = np.full(len(rows), self.unseen_p_end)
        for hashes, (keys, chances) in zip(self._contexts(log, rows), self.levels, strict=True):
            place = np.minimum(np.searchsorted(keys, hashes), len(keys) - 1)
            p_end = np.where(keys[place] == hashes, chances[place], p_end)
        p_quiet = Curves(self.edges, self.survival).at(idle, log.codes(self.activities)[rows])
        return p_end, np.where(idle > 0, p_quiet, 1)
