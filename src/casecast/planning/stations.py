"""Stations: the sets of stays that wait for the same people, each with its capacity."""

from dataclasses import dataclass

import numpy as np

from casecast.planning.capacity import FEW, QUEUE, SPARE, Capacity, learn_capacity
from casecast.planning.stays import Owners, Stays
from casecast.survival.curves import tally
from casecast.survival.queues import FEWEST_DEPARTURES

MOST_TASKS = 40  # pairs of an activity and a team that are looked at: those with the most waiting
SHARED_WORK = 0.5  # two tasks have the same people if their shares of the work overlap by this much
LATEST_STAYS = 10_000  # of a station, which show its capacity
MOST_PARTS = 6  # of a station that is no queue as a whole


@dataclass(frozen=True)
class Station:
    rows: np.ndarray
    """Its stays, in order of entry."""
    capacity: Capacity


def _longest(codes: np.ndarray, waits: np.ndarray) -> np.ndarray:
    """The codes that occur, from the most waiting in all to the least."""
    occurring = np.flatnonzero(np.bincount(codes))
    return occurring[np.argsort(-np.bincount(codes, waits)[occurring], kind="stable")]


def _pools(
    tasks: np.ndarray, teams: np.ndarray, people: np.ndarray, waits: np.ndarray, ended: np.ndarray
) -> list[np.ndarray]:
    """Masks of the stays whose tasks are done by the same people or, where none are named, by the same team."""
    task = tasks * (size := int(teams.max()) + 2) + teams + 1
    top = _longest(task, waits)[:MOST_TASKS]
    rank = np.full(task.max() + 1, len(top), dtype=np.int16)
    rank[top] = np.arange(len(top))
    task, team = rank[task], top % size - 1
    work = tally(task, people + 1, ended, (len(top) + 1, people.max() + 2))[:-1]
    shares = work[:, 1:] / work.sum(axis=1, keepdims=True).clip(1)
    named = shares.sum(axis=1) > SHARED_WORK
    linked = np.where(
        named[:, None] & named,
        np.minimum(shares[:, None], shares).sum(axis=2) >= SHARED_WORK,
        (team[:, None] == team) & (team >= 0),
    )
    pool = np.append(np.arange(len(top)), -1)
    for one, other in zip(*np.nonzero(linked), strict=True):
        pool[pool == pool[other]] = pool[one]
    return [(pool == number)[task] for number in np.unique(pool[:-1])]


def find_stations(stays: Stays, ends: np.ndarray, teams: Owners | None, people: Owners | None) -> list[Station]:
    """The stations of a log. `ends` has, for each row, the event that ends its stay or a likely one."""
    log, codes, rows = stays.log, stays.log.codes(), stays.waiting_rows()
    rows = rows[np.argsort(stays.days[rows], kind="stable")]
    if not len(rows):
        return []

    def named(owners: Owners | None, own: np.ndarray) -> np.ndarray:
        found = np.full(len(own), -1, dtype=np.int16) if owners is None else owners.of(own, ends[own])
        return found if owners is None else np.where(found < len(owners.names) - 2, found, -1)

    def station(own: np.ndarray) -> Station:
        latest = own[-LATEST_STAYS:]
        times = stays.days[latest], stays.began[stays.next[latest]], stays.left(latest)
        return Station(own, learn_capacity(*times, named(people, latest), stays.now))

    found, waits, tasks = [], stays.until(rows) - stays.days[rows], stays.tasks(rows, ends[rows])
    for pool in _pools(tasks, named(teams, rows), named(people, rows), waits, log.followed[rows]):
        whole = station(rows[pool])
        step = codes[whole.rows] * len(log.activities) + codes[ends[whole.rows]]
        if whole.capacity.kind in (SPARE, FEW) or whole.capacity.in_order or (step == step[0]).all():
            found.append(whole)
            continue
        # The people may also record steps that do not wait for them, such as a customer's reply.
        longest = _longest(step, waits[pool])[:MOST_PARTS]
        longest = longest[np.bincount(step)[longest] >= FEWEST_DEPARTURES]
        parts = {number: station(whole.rows[step == number]) for number in longest}
        queued = [number for number, part in parts.items() if part.capacity.kind == QUEUE]
        others = [number for number in parts if number not in queued]
        rest = station(whole.rows[~np.isin(step, others)]) if others else whole
        if rest.capacity.kind != QUEUE and queued:
            rest = station(whole.rows[np.isin(step, queued)])
        if rest.capacity.kind == QUEUE:
            found += [rest, *(parts[number] for number in others)]
        else:
            found += [whole] if whole.capacity.kind == QUEUE or not parts else parts.values()
    return found
