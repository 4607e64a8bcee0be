"""Plays today's open cases and the coming ones on, several times over, through the process's queues."""

import heapq
from dataclasses import dataclass, field

import numpy as np

from casecast.planning.capacity import QUEUE
from casecast.planning.flows import Steps
from casecast.planning.periods import ROUNDING
from casecast.planning.process import Load, Process
from casecast.planning.routes import Routes
from casecast.survival.quantiles import at_levels

STAYS, MOST_RUNS = 80_000, 64  # runs are added until they have about this many stays
MOST_NEW_STAYS = 1_000_000  # beyond them, each simulated new case stands for several
STRAINED = 0.7  # the utilisation from which spare staff are played as a queue
LATE_FOR_QUEUE = 0.1  # a case that came before this quantile of the latest to leave has been passed over
LATEST_TO_LEAVE = 50


@dataclass(frozen=True)
class Change:
    """What a scenario changes: people by the number of their station, and a factor on the arrivals."""

    hired: dict[int, int] = field(default_factory=dict)
    arrivals: float = 1.0


@dataclass(frozen=True)
class Future:
    """Simulated cases, of which the open ones come first."""

    steps: Steps
    rows: np.ndarray
    """For each step, the past stay that it repeats."""
    origins: np.ndarray
    """For each case, the row of the log that it starts from."""
    is_open: np.ndarray
    """For each case, whether it is open today."""
    overloaded: np.ndarray
    """For each step, whether it is at a queue that will not empty."""


@dataclass(frozen=True)
class _Cases:
    """Each open case once for every run, and then the new cases of all runs."""

    runs: int
    origins: np.ndarray
    is_open: np.ndarray
    weights: np.ndarray
    starts: np.ndarray
    """In local days."""


def simulate(process: Process, remaining: np.ndarray, change: Change) -> Future:
    """The future under a change.

    An open case that meets no queue finishes as its own forecast says: `remaining` has those days, at `LEVELS`.
    """
    stays, sampler, random = process.stays, process.sampler, np.random.default_rng(process.seed)
    cases = _cases(process, change, random)
    routes = sampler.draw(cases.origins, sampler.waits[cases.origins] * cases.is_open, random)
    case, present = routes.case, routes.first & cases.is_open[routes.case]

    stations = _queues_met(process, routes, present, cases.origins, change)
    queued = (np.bincount(case, stations >= 0, len(cases.origins)) > 0)[cases.is_open].reshape(-1, cases.runs)
    keeps_forecast = cases.is_open.copy()
    keeps_forecast[cases.is_open] = np.repeat(queued.mean(axis=1) < 0.5, cases.runs)
    stations[keeps_forecast[case]] = -1
    waits = routes.wait.copy()
    if (stations >= 0).any():
        waits[stations >= 0] = _queue_waits(process, cases, routes, stations, change, random)

    finishes = cases.starts.copy()
    finishes[cases.is_open] = _own_finishes(process, remaining, cases.runs, random)
    begin, end = _times(process, cases, routes, waits, np.where(keeps_forecast, finishes, np.nan))
    begin[present] = stays.days[cases.origins[cases.is_open]]

    days = max(process.end - stays.now, process.near)
    full = [n for n in np.unique(stations) if n >= 0 and _load(process, n, change).pressure(days) >= 1]
    steps = Steps(case, begin, end, cases.weights[case])
    return Future(steps, routes.row, cases.origins, cases.is_open, np.isin(stations, full))


def _cases(process: Process, change: Change, random: np.random.Generator) -> _Cases:
    stays, going, length = process.stays, np.flatnonzero(process.stays.censored), process.visits.sum()
    expected = process.arrivals.expected * change.arrivals * process.has_history
    runs = int(np.clip(STAYS / (length * (len(going) + process.arrivals.expected) + 1), 1, MOST_RUNS))
    new, old = int(np.ceil(min(runs * expected, MOST_NEW_STAYS / length))), runs * len(going)
    origins = np.append(np.repeat(going, runs), process.sampler.first_rows(new, random))
    is_open = np.arange(old + new) < old
    starts = np.append(np.full(old, stays.now), process.arrivals.spread(new).clip(stays.now))
    return _Cases(runs, origins, is_open, np.where(is_open, 1 / runs, expected / max(new, 1)), starts)


def _times(
    process: Process, cases: _Cases, routes: Routes, waits: np.ndarray, finishes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The local days on which steps begin and end. A case that has one of the `finishes` is stretched to end then."""
    case, first, last, clock = routes.case, routes.first, np.roll(routes.first, -1), process.work_clock
    repeated = last & (waits == process.sampler.waits[routes.row])  # neither queued, begun nor drawn from the tail
    ready, fixed, waits = clock.operational(cases.starts), ~np.isnan(finishes), waits + 1e-9
    stretch = np.ones(len(ready))
    stretch[fixed] = (clock.operational(finishes[fixed]) - ready[fixed]) / np.bincount(case, waits, len(ready))[fixed]
    end = clock.local_days(ready[case] + _running_sums(waits * stretch[case], first))
    end = np.fmin(np.maximum(end, cases.starts[case]), finishes[case])
    begin = np.where(first, cases.starts[case], np.roll(end, 1))
    end[repeated] = _last_step_ends(process, routes.row[repeated], begin[repeated])
    end[last] = np.where(fixed, finishes, end[last])
    soon = process.stays.now + 2 * ROUNDING  # the present itself belongs to the past
    return np.maximum(begin, soon), np.maximum(end, soon)


def _load(process: Process, number: int, change: Change) -> Load:
    return process.load(number, change.arrivals, change.hired.get(number, 0))


def _running_sums(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Cumulative sums that begin again at each `first`."""
    totals = np.cumsum(values)
    return totals - (totals - values)[first][np.cumsum(first) - 1]


def _own_finishes(process: Process, remaining: np.ndarray, runs: int, random: np.random.Generator) -> np.ndarray:
    """For each open case and run, a local day from its forecast. The levels are stratified."""
    clock, count = process.finish_clock, len(remaining)
    quantiles = clock.operational(process.stays.now + remaining.astype(np.float64))
    levels = (np.arange(runs) + (random.permutation(count)[:, None] + 0.5) / max(count, 1)) / runs
    return np.maximum(clock.local_days(at_levels(quantiles, levels)), process.stays.now).ravel()


def _last_step_ends(process: Process, rows: np.ndarray, begin: np.ndarray) -> np.ndarray:
    """The ends of last steps that repeat these stays, by the calendar of finishes, such as a payment run's."""
    clock, stays = process.finish_clock, process.stays
    waits = clock.operational(stays.until(rows)) - clock.operational(stays.days[rows])
    return np.maximum(clock.local_days(clock.operational(begin) + waits), begin)


def _queues_met(
    process: Process, routes: Routes, present: np.ndarray, origins: np.ndarray, change: Change
) -> np.ndarray:
    """For each step, the number of its station if it has to queue there, and else -1. `present` steps have begun."""
    stations, stays = process.station_of[routes.row], process.stays
    met = np.full(len(stations), -1)
    for number, station in enumerate(process.stations):
        if not (capacity := station.capacity).rate:
            continue
        load, plain = _load(process, number, change), process.load(number)
        if capacity.kind == QUEUE or load.coming / load.rate > max(STRAINED, plain.coming / plain.rate):
            ended = station.rows[~stays.censored[station.rows]]
            latest = ended[np.argsort(stays.until(ended))[-LATEST_TO_LEAVE:]]
            head = np.quantile(stays.days[latest], LATE_FOR_QUEUE) if capacity.in_order else -np.inf
            met[(stations == number) & ~(present & (stays.days[origins][routes.case] < head))] = number
    return met


def _queue_waits(
    process: Process, cases: _Cases, routes: Routes, stations: np.ndarray, change: Change, random: np.random.Generator
) -> np.ndarray:
    """The waits of the steps that have one of the `stations`, by a discrete-event simulation of each run."""
    steps, first, ready = np.flatnonzero(stations >= 0), routes.first, process.work_clock.operational(cases.starts)
    case, station, sizes = routes.case[steps], stations[steps], cases.runs * cases.weights
    run = np.append(
        np.arange(cases.is_open.sum()) % cases.runs, random.integers(cases.runs, size=(~cases.is_open).sum())
    )
    entered = process.work_clock.operational(process.stays.days[cases.origins])
    since = np.where(cases.is_open, entered, ready)  # today's cases keep their places
    elsewhere = _running_sums(np.where(stations >= 0, 0, routes.wait), first)[steps]
    opens = np.diff(case, prepend=-1) != 0
    gaps = np.where(np.roll(opens, -1), -1, np.maximum(np.diff(elsewhere, append=0), 0))  # to the case's next queue
    joins = np.where(first[steps], since[case], ready[case] + elsewhere)

    servers, services, random = {}, np.zeros(len(steps)), np.random.default_rng(process.seed + 1)
    for number in np.unique(station).tolist():
        capacity, rate, own = process.stations[number].capacity, _load(process, number, change).rate, station == number
        servers[number] = max(round(capacity.servers * rate / capacity.rate), 1)
        draws = random.gamma(1 / capacity.variation, size=own.sum())
        services[own] = draws / draws.mean() * servers[number] / rate * sizes[case[own]]

    waits, where, service, gap = [0.0] * len(steps), station.tolist(), services.tolist(), gaps.tolist()
    entries = np.flatnonzero(opens)
    entries = entries[np.lexsort((joins[entries], run[case[entries]]))]
    for own in np.split(entries, np.flatnonzero(np.diff(run[case[entries]])) + 1):
        coming = list(zip(joins[own].tolist(), own.tolist(), strict=True))
        free = {number: [0.0] * count for number, count in servers.items()}
        while coming:
            joined, step = heapq.heappop(coming)
            joined, people = max(joined, 0.0), free[where[step]]
            done = max(joined, people[0]) + service[step]
            heapq.heapreplace(people, done)
            waits[step] = done - joined
            if gap[step] >= 0:
                heapq.heappush(coming, (done + gap[step], step + 1))
    return np.array(waits)
