"""A week's working hours, as people write them or as a log's events show them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from casecast.errors import CasecastError
from casecast.log.calendars import hourly_shares, local_days
from casecast.log.eventlog import DAY, EventLog

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MINUTES, NOON = 1_440, 720  # in a day, and in half of one
QUIET_SHARE = 0.25  # of a busy hour's or day's events; with no more than this, nobody is taken to be at work
LONGEST_BREAK = 2  # quiet hours, such as lunch, that do not end a learnt working day
LATEST_EVENTS = 100_000  # from which hours are learnt

_TO = r"\s*(?:-|–|—|to)\s*"
_TIME = r"(\d{1,2})(?:[:.h]?(\d\d))?\s*([ap]m)?"
_PART = re.compile(rf"(?:{_TIME}{_TO}{_TIME}|([a-z]{{2,9}})\b(?:{_TO}([a-z]{{2,9}}))?)[\s,;:&]*")


def _minute(hour: str, minute: str | None, half: str | None) -> int:
    if int(minute or 0) > 59 or (half and not 1 <= int(hour) <= 12):
        raise ValueError(hour)
    return (int(hour) % 12 + 12 * (half == "pm") if half else int(hour)) * 60 + int(minute or 0)


def _weekday(name: str) -> int:
    (number,) = (number for number, day in enumerate(WEEKDAYS) if day.lower().startswith(name))
    return number


def _shifts(text: str) -> set[tuple[int, int, int]]:
    """Raises ValueError unless the text is groups of days, each followed by its hours."""
    shifts, days, timed, at = set[tuple[int, int, int]](), list[int](), False, 0
    while part := _PART.match(text, at):
        at = part.end()
        if part[7]:
            first, last = _weekday(part[7]), _weekday(part[8] or part[7])
            days, timed = [*([] if timed else days), *((first + n) % 7 for n in range((last - first) % 7 + 1))], False
            continue
        start, end = _minute(*part.group(1, 2, 3)), _minute(*part.group(4, 5, 6))
        # 9-5 may last eight hours or twenty, and 1-5pm four or sixteen.
        unclear = (not part[3] and end - start > NOON) if part[6] else (len(part[4]) == 1 and 0 < end < start <= NOON)
        if not days or start >= MINUTES or end > MINUTES or unclear:
            raise ValueError(part[0])
        shifts, timed = shifts | {(day, start, end if end > start else end + MINUTES) for day in days}, True
    if at < len(text) or not timed:
        raise ValueError(text)
    return shifts


@dataclass(frozen=True)
class WorkingHours:
    """Shifts on the wall clock. A night shift belongs to the day on which it begins.

    >>> str(WorkingHours.parse("mon-thu 9am-5pm, Fri 9:00-12:30 22-06"))
    'Mon-Thu 09:00-17:00, Fri 09:00-12:30 22:00-06:00'
    """

    shifts: tuple[tuple[int, int, int], ...]
    """Each one's weekday (Monday is 0), and its start and end in minutes from that day's midnight."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """The hours in a text such as 'Mon-Fri 09:00-17:00, Sat 10:00-14:00' or '24/7'."""
        plain = text.strip().lower()
        try:
            return cls(tuple(sorted(_shifts("mon-sun 0-24" if plain in ("24/7", "24x7") else plain))))
        except ValueError as error:
            raise CasecastError(
                f"Cannot read the working hours {text!r}. Write days, then their hours on the 24-hour clock: "
                "'Mon-Fri 09:00-17:00', 'Mon-Thu 08:00-12:00 13:00-17:00, Fri 08:00-12:00' or 'Sun-Thu 22:00-06:00'."
            ) from error

    @classmethod
    def learn(cls, log: EventLog) -> Self:
        """One daily shift, in whole hours, on the days when most happens. A log of bare dates works whole days.

        First events do not count where there are others, since cases arrive at any hour.
        """
        ticks = log.ticks[log.step > 1] if log.followed.any() else log.ticks
        days = local_days(ticks[-LATEST_EVENTS:], log.time_zone)
        shares = hourly_shares(days)
        start, length = _daily_shift(shares.reshape(7, 24).sum(axis=0)) if (days % 1).any() else (0, 24)
        by_day = np.roll(shares, -start).reshape(7, 24)[:, :length].sum(axis=1)
        working = np.flatnonzero(by_day > QUIET_SHARE * np.sort(by_day)[-3]).tolist()
        return cls(tuple((day, start * 60, (start + length) * 60) for day in working))

    def _minutes_by_day(self) -> list[int]:
        """For each day with work, its minutes of it. Where shifts overlap, a minute counts once."""
        days = groupby(self.shifts, key=lambda shift: shift[0])
        return [len({minute for _, start, end in shifts for minute in range(start, end)}) for _, shifts in days]

    @property
    def day(self) -> int:
        """The microseconds of a working day: the commonest day's, and among equals the longest."""
        counts = Counter(self._minutes_by_day())
        return max(counts, key=lambda minutes: (counts[minutes], minutes)) * (DAY // MINUTES)

    @property
    def week(self) -> int:
        """The microseconds of work in a week."""
        return sum(self._minutes_by_day()) * (DAY // MINUTES)

    def __str__(self) -> str:
        def time(minute: int) -> str:
            return "{:02}:{:02}".format(*divmod(minute if minute <= MINUTES else minute - MINUTES, 60))

        def hours(day: int) -> str:
            return " ".join(f"{time(start)}-{time(end)}" for own, start, end in self.shifts if own == day)

        runs = [([WEEKDAYS[day][:3] for day in days], text) for text, days in groupby(range(7), hours) if text]
        return ", ".join(f"{'-'.join(dict.fromkeys([days[0], days[-1]]))} {text}" for days, text in runs)


def _daily_shift(shares: np.ndarray) -> tuple[int, int]:
    """The first hour and the length of the stretch of busy hours that holds most events."""
    # The sixth busiest hour stands for a busy one, so that a nightly batch run does not.
    busy = np.flatnonzero(shares > QUIET_SHARE * np.sort(shares)[-6])
    starts = busy[(busy - np.roll(busy, 1) - 1) % 24 > LONGEST_BREAK]
    ends = busy[(np.roll(busy, -1) - busy - 1) % 24 > LONGEST_BREAK]
    stretches = [(int(start), int(((ends - start) % 24).min()) + 1) for start in starts] or [(0, 24)]
    return max(stretches, key=lambda stretch: np.sqrt(np.roll(shares, -stretch[0])[: stretch[1]]).sum())
