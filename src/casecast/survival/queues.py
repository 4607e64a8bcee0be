"""Queues: stages at which a case waits for those ahead of it.

A stage is tried as c servers that work first come, first served. By Little's law its cases leave at the rate
μ · min(c, cases there). Where no finite c explains the departures, the wait does not depend on load.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from casecast.storage import Stored
from casecast.survival.curves import LEVELS, Curves, time_grid
from casecast.survival.hazards import LifeTable
from casecast.survival.special import probit

FEWEST_DEPARTURES = 100
FEWEST_FOR_RATE = 25  # departures
SERVER_COUNTS = 60  # that are tried, evenly spaced in their logarithm
OVERTAKING_LEVEL, LEAST_SERVER_SHARE = 0.995, 0.6
"""Servers: one more than this quantile of the cases overtaken, but at least this share of the likeliest number."""
STANDARD_ERRORS = 2.0  # within which two rates agree
DUE_WITHIN = 1.5  # times its expected length, within which a wait is sure to be over
MEMORIES = (100, 200, 400, 800, 1_600)  # numbers of departures over which the rate may be measured
MOMENTS, CASES_PER_MOMENT = 15, 40  # on which a queue is tried
HEAD_DEPARTURES, HEAD_SHARE = 50, 0.1
"""A case has been overtaken if it came before all but this share of the latest departures."""
LEAST_GAIN = 0.2  # the share by which a queue must cut the error
SERVICE_VARIANCE = 0.25  # the least squared coefficient of variation that is assumed of a service time
LEAST_BIAS = 0.1  # a smaller error of the rate on past moments, in log time, is taken for chance
MOST_BIAS = 1.5, 0.5  # at the head and far back: beyond it, place and rate are not what decides the wait
LEAST_RATIO = 0.05  # of a wait to the expected one, so that its logarithm is finite
HALF = np.array([0.5])


@dataclass(frozen=True)
class Visits:
    """The stays of cases at one stage, in order of entry. Times are operational; a stay that goes on leaves at inf."""

    entered: np.ndarray
    left: np.ndarray

    @cached_property
    def departures(self) -> np.ndarray:
        """The stays that have ended, in order of leaving."""
        return np.argsort(self.left, kind="stable")[: np.isfinite(self.left).sum()]

    @cached_property
    def overtaken(self) -> np.ndarray:
        """For each departure, how many places ahead of its turn it came."""
        return np.argsort(np.argsort(self.departures)) - np.arange(len(self.departures))

    @cached_property
    def load(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The times at which a case came or left, which of them are departures, and the cases there before each."""
        times = np.concatenate([self.entered, self.left[self.departures]])
        order = np.argsort(times, kind="stable")
        leaves = order >= len(self.entered)
        return times[order], leaves, np.append(0, np.cumsum(1 - 2 * leaves))[:-1]

    def servers(self) -> int | None:
        """The likeliest number of servers; None if that is hardly under the most cases that were ever there."""
        times, leaves, present = self.load
        spent, departed = np.bincount(present, np.diff(times, prepend=times[0])), np.bincount(present, leaves)
        tried = np.unique(np.geomspace(1, len(spent), SERVER_COUNTS).round())
        busy = np.minimum(np.arange(len(spent)), tried[:, None])
        likelihood = np.log(np.maximum(busy, 1)) @ departed - departed.sum() * np.log(busy @ spent + 1e-300)
        best = int(tried[likelihood.argmax()])
        if 2 * best >= len(spent):
            return None
        # That assumes exponential services, and runs high. Served in order, a case overtakes at most c - 1 others.
        servers = np.quantile(self.overtaken, OVERTAKING_LEVEL) + 1
        return int(np.clip(servers, np.ceil(LEAST_SERVER_SHARE * best), best))

    def rate(self, servers: int, now: float) -> float | None:
        """The departures in a unit of time with all servers busy; None while too few have left.

        It is measured over the longest of `MEMORIES` that agrees with all shorter ones (Lepski's method).
        """
        times, leaves, present = self.load
        # At first, servers may be busy with cases that came before the log began.
        places = np.flatnonzero(leaves[: np.searchsorted(times, now, side="right")])[servers:]
        rate, low, high = None, 0.0, np.inf
        for memory in MEMORIES if len(places) > FEWEST_FOR_RATE else ():
            first, count = places[-memory - 1 :][0], min(memory, len(places) - 1)
            busy = np.minimum(present[first + 1 : places[-1] + 1], servers) @ np.diff(times[first : places[-1] + 1])
            if busy > 0:
                if not low <= (longer := servers * count / busy) <= high:
                    break
                rate, margin = longer, STANDARD_ERRORS * longer / np.sqrt(count)
                low, high = max(low, rate - margin), min(high, rate + margin)
        return rate

    def waiting(self, now: float) -> np.ndarray:
        """The stays that go on at `now`, in order of entry."""
        return np.flatnonzero(self.left[: np.searchsorted(self.entered, now, side="right")] > now)

    def in_line(self, now: float) -> np.ndarray:
        """Those of them that have not been overtaken."""
        gone = self.departures[: np.searchsorted(self.left[self.departures], now, side="right")][-HEAD_DEPARTURES:]
        head = np.sort(gone)[int(HEAD_SHARE * HEAD_DEPARTURES)] if len(gone) == HEAD_DEPARTURES else 0
        return (waiting := self.waiting(now))[waiting >= head]


@dataclass
class Service(Stored):
    """How a queue is served: the case at place p leaves after about p / rate, with a log-normal spread."""

    servers: int
    rate: float
    """As last measured in training."""
    bias: np.ndarray
    variance: np.ndarray
    """These two are of that logarithm, as polynomials in one over the place."""

    def waits(self, places: np.ndarray, rate: np.ndarray | float, levels: np.ndarray = LEVELS) -> np.ndarray:
        """The operational time until the cases at these places, from 1, leave: a row of quantiles for each."""
        places = np.maximum(places, self.servers / 2)
        spread = np.sqrt(_powers(places, 3) @ self.variance)
        logs = (_powers(places, 2) @ self.bias)[:, None] + spread[:, None] * probit(levels)
        return (places / rate)[:, None] * np.exp(logs)


def _powers(places: np.ndarray, count: int) -> np.ndarray:
    """The columns 1, 1 / place, 1 / place², ..."""
    return np.vander(1 / places, count, increasing=True)


def _fitted_bias(places: np.ndarray, logs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted least-squares fit to the logarithms of true waits over place / rate."""
    terms, root = _powers(places, 2), np.sqrt(weights * places)
    bias = np.linalg.lstsq(terms * root[:, None], logs * root)[0]
    if abs(bias[0]) < LEAST_BIAS:
        return np.append(0, np.linalg.lstsq(terms[:, 1:] * root[:, None], logs * root)[0])
    return bias


def _fitted_variance(places: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls

    root = np.sqrt(weights) * places**1.5  # far back the variance is small, and must be fitted as closely
    variance = nnls(_powers(places, 3) * root[:, None], residuals**2 * root)[0]
    return np.maximum(variance, [SERVICE_VARIANCE / MEMORIES[-1], SERVICE_VARIANCE, 0])


def _usual_waits(visits: Visits, moments: np.ndarray, which: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """The median wait still to go after each idle time, by the Kaplan–Meier curve of the visits up to its moment."""
    number, stay = np.nonzero(visits.entered <= moments[:, None])
    days = np.minimum(visits.left[stay], moments[number]) - visits.entered[stay]
    ended = visits.left[stay] <= moments[number]
    edges = time_grid(np.minimum(visits.left, moments.max()) - visits.entered)
    survival = LifeTable.of(edges, (days, ended), (days, ~ended), number, len(moments)).survival()
    return Curves(edges, survival[which]).quantiles(HALF, idle)[:, 0]


def try_queue(visits: Visits, now: float) -> tuple[Service, float] | None:
    """Forecasts the cases that waited at past moments as a queue, and by their wait so far alone.

    Returns:
        The best service, and its error as a share of the other's; None unless that is clearly lower.
    """
    if len(visits.departures) < FEWEST_DEPARTURES:
        return None
    servers = visits.servers() or 1
    shares = np.linspace(0, 1, MOMENTS + 2)[1:-1]
    tried = np.append(np.quantile(visits.entered, shares), visits.entered[0] + shares * (now - visits.entered[0]))
    measured = {moment: rate for moment in tried if (rate := visits.rate(servers, moment))}
    moments = list(measured)
    waiting = [visits.waiting(moment) for moment in moments]
    if not any(map(len, waiting)):
        return None
    drawn = [each[:: len(each) // CASES_PER_MOMENT + 1] for each in waiting]
    stays, which = np.concatenate(drawn), np.repeat(np.arange(len(moments)), [*map(len, drawn)])
    moment, length = np.take(moments, which), np.take([*map(len, waiting)], which)
    weights, watched = length / np.bincount(which)[which], now - moment
    true = np.minimum(visits.left[stays] - moment, watched)
    usual = _usual_waits(visits, np.array(moments), which, moment - visits.entered[stays])
    lines = [visits.in_line(each) for each in moments]
    places = np.concatenate([np.searchsorted(line, own, side="right") for line, own in zip(lines, drawn, strict=True)])
    rates = np.take(list(measured.values()), which)

    spots = np.maximum(places, servers / 2)
    # Whether a wait counts must not depend on how it turned out, so it must have been due well before `now`.
    due = (places > 0) & (DUE_WITHIN * spots / rates < watched)
    if not due.any() or not (rate := visits.rate(servers, now)):
        return None
    logs = np.log(np.maximum(true * rates / spots, LEAST_RATIO))[due]
    service = Service(servers, rate, _fitted_bias(spots[due], logs, weights[due]), np.zeros(3))
    if (np.abs(_powers(np.array([servers / 2, np.inf]), 2) @ service.bias) > MOST_BIAS).any():
        return None
    waits = np.where(places == 0, usual, service.waits(places, rates, HALF)[:, 0])
    error, usual_error = (weights @ np.abs(np.minimum(each, watched) - true) for each in (waits, usual))
    if error >= (1 - LEAST_GAIN) * usual_error:
        return None
    service.variance = _fitted_variance(spots[due], logs - _powers(spots[due], 2) @ service.bias, weights[due])
    return service, error / usual_error
