"""The mixture-cure model of the wait for a case's next event: some cases are "cured", and never have one."""

from typing import Self

import numpy as np

from casecast.log import EventLog
from casecast.log.prefix_hashes import PrefixHasher
from casecast.storage import Stored
from casecast.survival.curves import (
    SECOND_IN_DAYS,
    Curves,
    bin_of,
    blurred,
    hazards,
    survival_of,
    tail_hazards,
    tally,
    time_grid,
)
from casecast.survival.hazards import LifeTable

BLUR = 0.5  # the share of waits that may be quite unlike those seen so far
PRIOR_CASES = 0.2, 1, 1  # that draw each level of context toward the broader one
EM_STEPS = 10


def chance_closed(p_end: np.ndarray, p_quiet: np.ndarray) -> np.ndarray:
    """S(∞) / S(idle), from the chance of ending here and the chance that a case that goes on is quiet this long."""
    return p_end / np.maximum(p_end + (1 - p_end) * p_quiet, 1e-300)


class CureModel(Stored):
    """Kaplan–Meier waits by activity, and the chance of the end by ever narrower contexts, fitted by EM."""

    activities: list[str]
    edges: np.ndarray
    survival: np.ndarray
    """Of the wait after each activity, and last after an unseen one, if the case goes on."""
    levels: list[tuple[np.ndarray, np.ndarray]]
    """For each level of context: the sorted hashes, and their chances of the end."""
    unseen_p_end: float

    def _contexts(self, log: EventLog, rows: np.ndarray) -> list[np.ndarray]:
        """The last activity, the last two, and those with the set of activities so far."""
        hasher = PrefixHasher(log.codes(self.activities), log.first, rows)
        one, two = hasher.recent(2)
        return [one, two, two + hasher.met]

    def fit(self, log: EventLog, idle: np.ndarray, closed: np.ndarray | None = None) -> Self:
        self.activities, self.unseen_p_end = log.activities, log.n_cases / len(log)
        codes, waits = log.codes(), np.diff(log.days)[log.followed[:-1]]
        self.edges = edges = time_grid(waits)
        shape = len(self.activities) + 1, len(edges)
        observed = tally(codes[log.followed], bin_of(edges, waits), None, shape)
        censored = tally(codes[log.last], bin_of(edges, idle), None if closed is None else ~closed, shape)
        # The falls of the Kaplan–Meier curve, with its extrapolated tail, are the waits of the cases that go on.
        going = -np.diff(survival_of(LifeTable(edges, observed, censored).hazards(np.zeros(len(edges)))), prepend=1)
        going *= (observed.sum(axis=1) / np.maximum(going.sum(axis=1), 1e-30))[:, None]
        pooled = hazards(going.sum(axis=0), np.zeros(len(edges)), tail_hazards(edges, waits.mean()), 1)
        going -= np.diff(survival_of(pooled), prepend=1)  # one pseudo-case
        survival = (1 - going.cumsum(axis=1) / going.sum(axis=1, keepdims=True)).clip(0)
        self.survival = blurred(edges, survival, BLUR).astype(np.float32)
        watched = (log.days[log.last] + idle)[log.case_of] - log.days
        shown = np.where(watched > 0, 1 - Curves(edges, self.survival).at(watched, codes), 0)
        p_quiet = 1 - shown[log.last]
        # Recent events say little about endings: a queue of open cases looks just the same.
        weights = np.minimum(watched / max(np.median(watched), SECOND_IN_DAYS), 1) ** 2 + 1e-3

        self.levels, broader = [], np.full(len(log), 0.5)
        for strength, hashes in zip(PRIOR_CASES, self._contexts(log, np.arange(len(log))), strict=True):
            keys, example, context = np.unique(hashes, return_index=True, return_inverse=True)
            final, prior = context[log.last], broader[example]
            moved, expected, visits = (np.bincount(context, weights * part) for part in (log.followed, shown, 1))
            p_end = np.clip(1 - (moved + strength * (1 - prior)) / (expected + strength), 0.01, 1)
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
