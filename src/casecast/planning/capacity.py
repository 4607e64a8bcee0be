"""How one set of stays depends on load: whether they queue, for how many people, and how fast those work.

In a queue with c servers, the wait grows in proportion to the cases that are there beyond c. The slope of log wait on
log load (its *elasticity*) is then 1. For a customer's reply, a timer or a batch run it is 0 or less.
"""

from dataclasses import dataclass, replace

import numpy as np

from casecast.log.calendars import Calendar, hourly_shares, time_of_week
from casecast.planning.clocks import EVEN
from casecast.survival.queues import FEWEST_DEPARTURES, OVERTAKING_LEVEL, Visits

QUEUE, SPARE, INDEPENDENT, UNCLEAR, FEW = "queue", "spare", "independent", "unclear", "few"
RECENT_WORK, LEAST_WORK = 400, 0.2  # the staff did this share of the busiest person's work, in so many departures
DIVIDE, STANDARD_ERRORS = 0.5, 2.0  # the elasticity must be clearly on one side
STRETCHES = 20  # of the log, between which errors are taken to be independent
TIMER_SPREAD = 0.02  # most of a timer's waits are within this share of their median
OFTEN_BUSY = 0.2  # the share of the cases that find all servers busy, for the staff to limit a stage
MOST_OUT_OF_ORDER, STRICTLY_IN_ORDER = 0.05, 0.005  # shares of the cases that overtake more than order allows
MOST_DISPERSION, USUAL_SWING = 2.0, 0.1  # of a queue's departures: relative to Poisson and to a swing of this share
MOST_UNNAMED = 50  # servers; more are not inferred from the order of the cases alone
PROBES = 20_011  # moments at which the busy servers are counted: a prime, so not in step with a week
FITTING_ROUNDS = 10
VARIATION = 0.5  # the squared coefficient of variation of a service time, where the log does not show it


@dataclass(frozen=True)
class Capacity:
    """What the log shows of a stage."""

    kind: str
    """A `QUEUE`; `SPARE` staff; waits `INDEPENDENT` of load; or no answer, from `UNCLEAR` or too `FEW` stays."""
    people: int = 0
    servers: int = 0
    """How many cases they work on at once."""
    rate: float = 0.0
    """The departures in a day of operational time, with all servers busy."""
    variation: float = VARIATION
    in_order: bool = False


def _elasticity(waits: np.ndarray, loads: np.ndarray) -> tuple[float, float]:
    """The ends of its confidence interval, from a standard error that is clustered by stretch of time."""
    x, y = np.log(loads), np.log(waits + waits.mean() / 20 + 1e-9)
    x, y = x - x.mean(), y - y.mean()
    if x @ x < 1e-9:
        return -np.inf, np.inf
    slope = x @ y / (x @ x)
    scores = np.bincount(np.arange(len(x)) * STRETCHES // len(x), x * (y - slope * x))
    margin = STANDARD_ERRORS * np.sqrt(scores @ scores) / (x @ x)
    return slope - margin, slope + margin


def _staff(people: np.ndarray) -> int:
    """From the codes of those who did each stay, which are negative for nobody. 0 if the log mostly does not say."""
    recent = people[-RECENT_WORK:]
    work = np.bincount(recent[recent >= 0], minlength=1)
    return int((work >= LEAST_WORK * work.max()).sum()) if 2 * work.sum() > len(recent) else 0


def _at_once(began: np.ndarray, left: np.ndarray) -> int:
    """The most cases that were usually worked on at once; 0 without start times."""
    timed = (began < left)[-RECENT_WORK:]
    if 2 * timed.sum() <= len(timed):
        return 0
    began, left = np.sort(began[-RECENT_WORK:][timed]), left[-RECENT_WORK:][timed]
    return max(int(np.quantile(np.arange(1, len(began) + 1) - np.searchsorted(left, began + 1e-6), 0.95)), 1)


def _steady(visits: Visits, servers: int, rate: float) -> bool:
    """Whether departures keep to `rate` however many cases wait, as they do whatever the order of service."""
    times, leaves, present = visits.load
    due = np.minimum(present, servers) * np.diff(times, prepend=times[0]) * rate / servers
    stretch = np.arange(len(times)) * STRETCHES // len(times)
    seen, expected = np.bincount(stretch, leaves), np.bincount(stretch, due)
    return bool(np.median((seen - expected) ** 2 / (expected + (USUAL_SWING * expected) ** 2 + 1)) < MOST_DISPERSION)


def _visits(entered: np.ndarray, left: np.ndarray, now: float, calendar: Calendar) -> tuple[Visits, float]:
    """The stays in a calendar's operational time, and `now` in it."""
    clock = calendar.clock(np.array([entered[0], now]))
    until = np.where(np.isfinite(left), clock.operational(np.clip(left, entered, now)), np.inf)
    return Visits(clock.operational(entered), until), float(clock.operational(np.array([now]))[0])


def _hours_of_service(entered: np.ndarray, left: np.ndarray, now: float, servers: int) -> Calendar:
    """The pace of a busy server over the week: a factor for the weekday times one for the hour.

    A calendar of all departures would take the hours in which little is left to do for hours off.
    """
    moments = np.linspace(entered[0], now, PROBES)
    busy = np.minimum(np.searchsorted(entered, moments) - np.searchsorted(np.sort(left), moments), servers).clip(0)
    exposure = np.bincount((time_of_week(moments) * 24).astype(np.int64), busy, 168).reshape(7, 24) + 1
    departures, hours = hourly_shares(left[np.isfinite(left)]).reshape(7, 24), np.ones(24)
    for _ in range(FITTING_ROUNDS):  # iterative proportional fitting
        days = departures.sum(axis=1) / (exposure @ hours)
        hours = departures.sum(axis=0) / (days @ exposure)
    pace = np.outer(days, hours).ravel()
    shares = np.append(0, np.cumsum(pace / pace.sum() + 1e-6))
    return replace(EVEN, knots=np.arange(169) / 24, shares=shares / shares[-1])


def learn_capacity(
    entered: np.ndarray, began: np.ndarray, left: np.ndarray, people: np.ndarray, now: float
) -> Capacity:
    """The capacity behind some stays. Times are local days.

    Args:
        entered: When each stay began, ascending.
        began: When work on it began, or NaN.
        left: When it ended, or inf.
        people: Who did the work, as a code; negative if unknown.
        now: The present.
    """
    ended = np.isfinite(left)
    if ended.sum() < FEWEST_DEPARTURES:
        return Capacity(FEW)
    low, median, high = np.quantile((left - entered)[ended], [0.1, 0.5, 0.9])
    if high - low <= TIMER_SPREAD * median:
        return Capacity(INDEPENDENT)
    calendar = Calendar.learn(left[ended], EVEN.by_date)
    visits, present = _visits(entered, left, now, calendar or EVEN)
    gone, waits = visits.departures, np.minimum(visits.left, present) - visits.entered
    found = np.maximum(np.arange(len(entered)) - np.searchsorted(visits.left[gone], visits.entered), 0)
    overtaken = visits.overtaken
    # The latest cases have not had the time to show a long wait.
    fair = np.arange(len(entered)) < max((visits.entered <= present - np.quantile(waits, 0.9)).sum(), STRETCHES)
    least, most = _elasticity(waits[fair], found[fair] + 1)
    staff = _staff(people[gone])

    def limits(servers: int) -> bool:
        return servers > 0 and (found >= servers).mean() >= OFTEN_BUSY

    def served(kind: str, servers: int) -> Capacity:
        own, moment = _visits(entered, left, now, _hours_of_service(entered, left, now, servers) if calendar else EVEN)
        if not (rate := own.rate(servers, moment)):
            return Capacity(INDEPENDENT)  # the stays take no time
        services = (own.left - own.entered)[ended & (found < servers)]
        shown = len(services) >= FEWEST_DEPARTURES and services.std() > 0
        variation = float(services.var() / services.mean() ** 2) if shown else VARIATION
        in_order = bool((overtaken >= servers).mean() < MOST_OUT_OF_ORDER)
        # Few cases overtake in a short line even by chance, so only the strictest order shows a queue there.
        lined_up = limits(2 * servers) or (overtaken >= servers).mean() < STRICTLY_IN_ORDER
        if kind == QUEUE and not (lined_up and _steady(own, servers, rate)):
            return Capacity(UNCLEAR)
        return Capacity(kind, staff or servers, servers, float(rate), variation, in_order)

    if not limits(servers := _at_once(began[gone], left[gone]) or staff):
        if servers and least < DIVIDE:
            return served(SPARE, servers)
        if not limits(1):
            return Capacity(INDEPENDENT)
        # Served in order, a case overtakes at most one fewer than there are servers.
        servers = int(np.quantile(overtaken, OVERTAKING_LEVEL)) + 1
        servers = servers if 2 * servers <= np.quantile(found, 0.95) else visits.servers() or 0
        servers *= servers <= MOST_UNNAMED
    if limits(servers):
        least, beyond = _elasticity(waits[fair], np.maximum(found[fair] + 1, servers))
        if least > DIVIDE:
            return served(QUEUE, servers)
        most = max(most, beyond)
    return Capacity(INDEPENDENT if most < DIVIDE else UNCLEAR)
