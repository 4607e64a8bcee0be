"""A made-up ticket desk whose truth is known, for the demo, the tests and the benchmarks.

- The desk works from 9 to 17, Monday to Friday, in Amsterdam. Tickets also come in at night.
- High priority is picked up and worked on fastest. Hardware takes twice as long as other categories.
- Some tickets wait for the customer, most often those about access, and some more than once.
- One in twenty is cancelled, and one resolved ticket in twelve is reopened.
- A timer closes a ticket seven days after it was resolved.
"""

import numpy as np
import polars as pl

from casecast.log.calendars import instants
from casecast.log.eventlog import DAY, HOUR, EventLog
from casecast.log.read_options import ReadOptions
from casecast.log.working_hours import WorkingHours
from casecast.log.working_time import working_time

ZONE, HOURS, HOLIDAYS = "Europe/Amsterdam", "Mon-Fri 09:00-17:00", "NL"
FIRST_DAY = 19_723  # Monday 1 January 2024, in days since 1970


def generate_tickets(cases: int = 4000, *, seed: int = 0, days: int = 163, finished: bool = False) -> EventLog:
    """A log of the made-up ticket desk that this module describes.

    Args:
        cases: How many tickets.
        seed: The same seed gives the same log.
        days: The period over which they arrive. The log stops at noon on the day after.
        finished: Lets the log run on after that.

    >>> generate_tickets(100).attributes
    ['priority', 'category']
    """
    random = np.random.default_rng(seed)
    start, end = instants(FIRST_DAY + np.array([0, days + 0.5]), ZONE)
    desk = working_time(WorkingHours.parse(HOURS), HOLIDAYS, ZONE, np.array([start, end]))
    opening, closing = desk.elapsed(np.array([start, end]))
    in_hours = desk.instants(random.integers(opening, closing, cases))
    clock = np.sort(np.where(random.random(cases) < 0.85, in_hours, random.integers(start, end, cases)))
    priority, category = random.choice(3, cases, p=[0.15, 0.5, 0.35]), random.choice(3, cases, p=[0.35, 0.4, 0.25])
    pace = np.array([0.3, 1.0, 2.0])[priority]
    effort = pace * np.where(category == 2, 2, 1)
    parts: list[pl.DataFrame] = []

    def happen(activity: str, who: np.ndarray, hours: float | np.ndarray = 0) -> None:
        if np.any(hours):
            work = (hours * random.lognormal(0, 0.6, cases) * HOUR).astype(np.int64)
            clock[who] = desk.instants(desk.elapsed(clock) + work)[who]
        step = pl.DataFrame({"number": np.flatnonzero(who), "ticks": clock[who]})
        parts.append(step.with_columns(activity=pl.lit(activity)))

    def some(who: np.ndarray, chance: float | np.ndarray) -> np.ndarray:
        return who & (random.random(cases) < chance)

    going = np.ones(cases, dtype=bool)
    happen("Open", going)
    happen("In progress", going, 3 * pace)
    happen("Cancelled", cancelled := some(going, 0.05), 4)
    going &= ~cancelled
    asked = some(going, np.where(category == 0, 0.55, 0.25))
    while asked.any():
        happen("Waiting for customer", asked, 2 * effort)
        happen("In progress", asked, 16)
        asked = some(asked, 0.25)
    happen("Resolved", going, 7 * effort)
    happen("Reopened", reopened := some(going, 1 / 12), 6)
    happen("Resolved", reopened, 4 * effort)
    clock[going] += 7 * DAY
    happen("Closed", going)

    events = pl.concat(parts)
    events = events if finished else events.filter(pl.col("ticks") <= end)
    number = events["number"].to_numpy()
    table = events.select(
        case=pl.format("T-{}", pl.col("number") + 1),
        activity="activity",
        timestamp=pl.col("ticks").cast(pl.Datetime("us", ZONE)).dt.truncate("1s"),
        priority=pl.Series(["High", "Medium", "Low"])[priority[number]],
        category=pl.Series(["Access", "Software", "Hardware"])[category[number]],
    )
    return EventLog.ordered(table, ReadOptions(timezone=ZONE))
