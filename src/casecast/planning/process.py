"""All that planning learns from a log as it stands: its calendars, arrivals, routes and stations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from casecast.leakage.screening import Screening
from casecast.log.holidays import Holidays
from casecast.planning.arrivals import Arrivals
from casecast.planning.clocks import Dates, EventClock
from casecast.planning.flows import Flows
from casecast.planning.periods import Blocks
from casecast.planning.routes import RouteSampler
from casecast.planning.stations import Station, find_stations
from casecast.planning.stays import Owners, Stays
from casecast.prediction.people import OWNERS, TEAMS, columns_named

FEWEST_OVER, LEAST_OVER = 10, 0.05  # cases, and their share; with fewer over, a log may only list the open ones
TRIAL_ROUTES, TRIAL_STAYS = 4_000, 40_000  # the most that are drawn to measure the demand on each station
NEAR_BLOCKS = 4  # over which the coming load and the recent pace are averaged


@dataclass(frozen=True)
class Load:
    """The demand on a station that has a capacity. Rates are cases in a day of operational time."""

    waiting: int
    coming: float
    rate: float

    def pressure(self, days: float) -> float:
        """The work of the next `days`, today's queue included, as a share of what can be done in them."""
        return (self.coming + self.waiting / days) / self.rate


def _waits(stays: Stays, clock: EventClock) -> np.ndarray:
    """The length of each stay so far, in operational time."""
    entered = clock.operational(stays.days)
    return np.maximum(np.where(stays.censored, 0, entered[stays.next]) - entered, 0)


class Process:
    """A log's process, for a forecast up to the local day `end`."""

    def __init__(self, stays: Stays, screening: Screening, holidays: Holidays, end: float, seed: int) -> None:
        self.stays, self.end, self.seed, log = stays, end, seed, stays.log
        self.span = float(stays.now - stays.days[0])
        self.has_history = bool((~stays.going).sum() >= max(FEWEST_OVER, LEAST_OVER * log.n_cases) and self.span > 0)
        self.blocks, dates = Blocks.of(stays.days[0], stays.now), Dates.learn(stays.days, stays.now, end, holidays)
        self.arrivals = Arrivals(stays.days[log.first], dates, self.blocks, end)
        self.work_clock = EventClock(stays.days[log.step > 1], dates)
        self.finish_clock = EventClock(stays.days[log.last[~stays.going]], dates)
        self.teams, self.people = (
            next(map(stays.owners, columns_named(log, screening, kind)), None) for kind in (TEAMS, OWNERS)
        )
        self.sampler = RouteSampler(stays, _waits(stays, self.work_clock), self.blocks.days, self.teams)
        self.ends = stays.next.copy()
        """For each row, the event that ends its stay. For a stay that goes on, a likely one."""
        going = np.flatnonzero(stays.censored)
        self.ends[going] = stays.next[self.sampler.outcomes(going, np.random.default_rng(seed))[0]]

    @cached_property
    def stations(self) -> list[Station]:
        return find_stations(self.stays, self.ends, self.teams, self.people) if self.has_history else []

    @cached_property
    def station_of(self) -> np.ndarray:
        """For each row, the number of its stay's station; or the number of stations, if it has none."""
        numbers = np.full(len(self.stays.log), len(self.stations), dtype=np.int16)
        for number, station in enumerate(self.stations):
            numbers[station.rows] = number
        return numbers

    @cached_property
    def visits(self) -> np.ndarray:
        """The stays of a new case at each station, and last elsewhere, on average."""
        log, random = self.stays.log, np.random.default_rng(self.seed)
        count = min(TRIAL_ROUTES, TRIAL_STAYS * log.n_cases // len(log) + 1)
        routes = self.sampler.draw(self.sampler.first_rows(count, random), np.zeros(count), random)
        return np.bincount(self.station_of[routes.row], minlength=len(self.stations) + 1) / count

    @property
    def near(self) -> float:
        """The days over which the coming load is judged."""
        return NEAR_BLOCKS * self.blocks.days

    def load(self, number: int, arrivals: float = 1, hired: int = 0) -> Load:
        """On a station, with a factor on the arrivals and so many more people."""
        station, rate = self.stations[number], self.arrivals.coming[:NEAR_BLOCKS].mean() / self.blocks.days
        return Load(
            int(self.stays.censored[station.rows].sum()),
            float(arrivals * rate * self.visits[number]),
            station.capacity.rate * (1 + hired / station.capacity.people),
        )

    def past(self, bounds: np.ndarray, owners: Owners | None = None) -> Flows:
        """What happened between these local days."""
        return Flows.past(self.stays, bounds, owners, self.ends)
