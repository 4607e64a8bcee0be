"""The settings of a service-level clock."""

import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, fields, replace
from datetime import date, timedelta
from typing import Any, Self

from casecast.log.holidays import read_holidays
from casecast.log.working_hours import WorkingHours
from casecast.storage import Stored

FIRST_EVENT = "first-event"  # as `started`: the clock starts there, whatever columns the log has


@dataclass(frozen=True)
class Clock(Stored):
    """A deadline, and how the time up to it is counted. It can be given wherever a `deadline` can.

    Args:
        deadline: A duration ("30d", or "16bh" and "5bd" in working time), a date, a column of either, a column of
            numbers with their unit ("target in hours"), or a duration for each value of a column
            ("priority: High=8bh, Low=5bd").
        hours: Working hours in the log's local time, such as "Mon-Fri 09:00-17:00". Default: learnt.
        holidays: A country or region such as "DE-BY", a file with an ISO date on each line, or a list of dates.
        paused_in: The clock stops from an event of these activities to the case's next event.
        started: The column with the date at which the clock starts, or "first-event". Default: a column such as
            Created, if the log has one that comes before its cases' first events.

    >>> Clock("8bh", hours="mon-fri 9-17").overridden(Clock(paused_in="Wait"))
    Clock(deadline='8bh', hours='Mon-Fri 09:00-17:00', holidays=None, paused_in=('Wait',), started=None)
    """

    deadline: Any = None
    _: KW_ONLY
    hours: str | None = None
    holidays: str | os.PathLike[str] | Iterable[str | date] | None = None
    paused_in: str | Iterable[str] | None = None
    started: str | None = None

    def __post_init__(self) -> None:
        # Each setting is checked now, and kept as plain text: a model remembers a file's holidays, not its name.
        plain = {
            "deadline": _as_text,
            "hours": lambda text: str(WorkingHours.parse(text)),
            "holidays": read_holidays,
            "paused_in": lambda names: tuple(dict.fromkeys([names] if isinstance(names, str) else names)),
        }
        for name, convert in plain.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, convert(value))

    @classmethod
    def of(cls, deadline: "DeadlineSetting") -> "Clock":
        """The clock of a bare deadline, or of none."""
        return deadline if isinstance(deadline, Clock) else cls(deadline)

    def overridden(self, other: "Clock") -> Self:
        """This clock, with those settings that the other has."""
        given = {field.name: getattr(other, field.name) for field in fields(other)}
        return replace(self, **{name: value for name, value in given.items() if value is not None})


DeadlineSetting = str | timedelta | date | Clock | None


def _as_text(deadline: object) -> str:
    if isinstance(deadline, timedelta):
        return f"{deadline // timedelta(days=1)}d {deadline % timedelta(days=1) / timedelta(seconds=1):f}s"
    return deadline.isoformat() if isinstance(deadline, date) else str(deadline)
