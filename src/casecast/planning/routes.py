"""The ways on of open and new cases, drawn from the log's own recent cases.

A simulated case follows a past one step by step. Where that one is still open, it goes on with another that waited
longer at the same place: Efron's (1967) redistribution to the right, which gives the Kaplan–Meier law of each wait.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from casecast.planning.stays import Owners, Stays, rows_where
from casecast.survival.curves import TAIL

HALF_LIFE_BLOCKS, HALF_LIFE_CASES = 6, 100  # a stay's weight halves over the longer of these
LEAST_WEIGHT = 1e-3
FEWEST_OF_TEAM = 30  # ended stays at an activity, for a team's cases to follow its own
LONGEST_SHARE = 0.1  # of the ended stays, which show the way on of a case that has outwaited all
MOST_DRAWS = 200  # in one route


@dataclass(frozen=True)
class Routes:
    """The stays of simulated cases, case by case and in order."""

    case: np.ndarray
    row: np.ndarray
    """The past stay that each one repeats."""
    wait: np.ndarray
    """In operational time. For the stay that an open case is in, what is left of it."""

    @cached_property
    def first(self) -> np.ndarray:
        """Marks each case's first stay."""
        return np.diff(self.case, prepend=-1) != 0

    @classmethod
    def joined(cls, parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> Self:
        case, row, wait = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(case, kind="stable")
        return cls(case[order], row[order], wait[order])


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """So many consecutive numbers from each start."""
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)


class RouteSampler:
    """Draws routes from a log's stays, whose `waits` are in operational time. Recent ones count most."""

    def __init__(self, stays: Stays, waits: np.ndarray, block: float, teams: Owners | None) -> None:
        self.stays, self.waits, log = stays, waits, stays.log
        half_life = max(HALF_LIFE_BLOCKS * block, stays.now - stays.days[log.first[-HALF_LIFE_CASES:][0]])
        weights = 0.5 ** ((stays.now - stays.days) / half_life) + LEAST_WEIGHT
        self.places = log.codes()
        """Stays are alike if they follow the same activity, and are with the same team."""
        if teams and not teams.doers:
            pairs = self.places * (size := len(teams.names) + 1) + teams.codes + 1
            self.places = np.where(np.bincount(pairs, log.followed)[pairs] >= FEWEST_OF_TEAM, pairs, self.places * size)
        self.wait_scale = 2 * waits.max() + 1
        self.rows = rows_where(log.followed | stays.censored)
        self.rows = self.rows[np.argsort(self._keys(self.rows))]
        self.sorted, self.totals = self._keys(self.rows), np.append(0, np.cumsum(weights[self.rows]))
        self.first_totals = np.cumsum(weights[log.first])
        self.ended = self.rows[log.followed[self.rows]]
        self.ended_places = self.places[self.ended]

    def _keys(self, rows: np.ndarray) -> np.ndarray:
        """Numbers that put stays in order of place, then of wait."""
        return self.places[rows] + self.waits[rows] / self.wait_scale

    def first_rows(self, count: int, random: np.random.Generator) -> np.ndarray:
        """The first events of the past cases that so many new ones follow."""
        levels = (random.permutation(count) + random.random()) / max(count, 1)
        return self.stays.log.first[np.searchsorted(self.first_totals, levels * self.first_totals[-1])]

    def outcomes(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """For stays that go on: an ended one that each turns out like, and its whole wait.

        Where no stay at its place has ended, the row stays as it is.
        """
        rows, going = rows.copy(), np.arange(len(rows))
        outwaited = np.zeros(len(rows), dtype=bool)
        while len(going):
            low = np.searchsorted(self.sorted, self._keys(rows[going]), side="right")
            high = np.searchsorted(self.sorted, self.places[rows[going]] + 1)
            outwaited[going[low == high]] = True
            going, low, high = (part[low < high] for part in (going, low, high))
            drawn = self.totals[low] + random.random(len(going)) * (self.totals[high] - self.totals[low])
            rows[going] = self.rows[np.clip(np.searchsorted(self.totals, drawn) - 1, low, high - 1)]
            going = going[self.stays.censored[rows[going]]]
        waits, last = self.waits[rows], np.flatnonzero(outwaited)
        waits[last] *= (1 - random.random(len(last))) ** (-1 / TAIL)
        low, high = (np.searchsorted(self.ended_places, self.places[rows[last]], side) for side in ("left", "right"))
        longest = high - 1 - (LONGEST_SHARE * random.random(len(last)) * (high - low)).astype(np.int64)
        rows[last[low < high]] = self.ended[longest[low < high]]
        return rows, waits

    def draw(self, rows: np.ndarray, spent: np.ndarray, random: np.random.Generator) -> Routes:
        """A route from each of these stays, of which the operational time `spent` has already passed."""
        log, censored = self.stays.log, self.stays.censored
        cases, rows, spent, parts = np.arange(len(rows)), rows.copy(), spent.copy(), []
        for _ in range(MOST_DRAWS):
            waits, going = self.waits[rows], censored[rows]
            rows[going], waits[going] = self.outcomes(rows[going], random)
            parts.append((cases, rows, np.maximum(waits - spent, 0)))
            last = log.last[log.case_of[rows]]
            counts = np.maximum(last - rows - 1, 0)
            parts.append((np.repeat(cases, counts), later := _ranges(rows + 1, counts), self.waits[later]))
            going = censored[last] & (last > rows)
            cases, rows, spent = cases[going], last[going], np.zeros(going.sum())
            if not len(cases):
                break
        return Routes.joined(parts)
