"""What a deadline's text means in a log, and the target that it sets for each case."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from difflib import get_close_matches
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from casecast.durations import parse_duration
from casecast.errors import CasecastError, unknown
from casecast.io.as_of import parse_moment
from casecast.io.timestamps import MISSING, holds_times, read_times
from casecast.io.values import as_text
from casecast.log import DAY, EventLog
from casecast.log.eventlog import HOUR, microseconds
from casecast.log.working_hours import WorkingHours
from casecast.prediction.prediction import FAR
from casecast.progress import enumerated, warn
from casecast.storage import Stored

OTHERS = "*"  # the value that stands for all that have no target of their own
MAX_WORKING_WEEKS = 520
MAX_LENGTH = 10_000  # of a deadline's text
_WORKING = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)\s*(?:b|(?:business|working)\s*)(h|hours?|d|days?)")
_PART = re.compile(r"(?<![0-9.])(?:([0-9]{1,9}):([0-5][0-9])(?::([0-5][0-9]))?|[0-9.]+\s*[a-z]+)")
_EXAMPLES = "A deadline may also be 30d, 16bh, 2025-03-31 or 'priority: High=8bh, Low=5bd'."


class Targets(NamedTuple):
    """For some rows: a date, or else the time allowed from the start. Both are in microseconds, and null if unknown."""

    dates: pl.Series
    allowed: pl.Series
    working: np.ndarray
    """Whether what is allowed is working time."""


def parse_allowance(text: str, hours: WorkingHours) -> tuple[int, bool]:
    """The microseconds in a text such as 8h, '1d 4h', 08:00:00, 16bh or 5bd, and whether they are working time.

    >>> parse_allowance("2bd", WorkingHours.parse("Mon-Fri 9-17")) == (16 * HOUR, True)
    True
    """
    plain = text.strip().lower()
    if match := _WORKING.fullmatch(plain):
        ticks = round(float(match[1]) * (HOUR if match[2][0] == "h" else hours.day))
        if ticks > MAX_WORKING_WEEKS * hours.week:
            raise CasecastError(f"{text!r} is more than ten years of working time, which is the limit.")
        return ticks, True
    if not plain or _PART.sub("", plain).strip(" ,"):
        raise CasecastError(f"{text!r} is not a duration. Write a number and a unit: 45min, 12h, 30d, 16bh or 5bd.")
    days = sum(
        (int(part[1]) + int(part[2]) / 60 + int(part[3] or 0) / 3_600) / 24 if part[1] else parse_duration(part[0])
        for part in _PART.finditer(re.sub(r"(?<=h)(\s*[0-9]+)\s*m\b", r"\1min", plain))
    )
    return round(min(days, FAR) * DAY), False


def latest_values(log: EventLog, name: str, rows: np.ndarray) -> pl.Series:
    """A column's latest value in the case at each of these events; null where it has none, or the log lacks it."""
    if name not in log.attributes:
        return pl.Series(name, [None] * len(rows), pl.String)
    return log.carried_forward(log.events[name], rows)


def _end_of_bare_dates(dates: pl.Series) -> pl.Series:
    return dates.zip_with(dates != dates.dt.truncate("1d"), dates.dt.offset_by("1d") - timedelta(seconds=1))


def parse_due_date(given: str | date, zone: str) -> int:
    """A date that a user gave, in microseconds since 1970. Without a time of day it lasts until its end."""
    moment = parse_moment(given, zone)
    return microseconds(moment if ":" in str(given) else moment.replace(hour=23, minute=59, second=59))


@dataclass(frozen=True)
class Target(Stored):
    """One `duration` or `date` for all cases, or else what their `column` says."""

    duration: str | None = None
    date: int | None = None
    """In microseconds since 1970."""
    column: str | None = None
    by_value: dict[str, str] = field(default_factory=dict)
    """The duration for each value of the column. Without any, the column itself holds durations or dates."""
    unit: str | None = None
    """That of the column's numbers."""
    holds_dates: bool = False
    time_format: str | None = None
    """Of dates that are text. Whether the day or the month comes first shows only in the whole column."""

    @classmethod
    def of(cls, text: str, log: EventLog, hours: WorkingHours) -> Self:
        """What a user's text means in this log."""
        if len(text) > MAX_LENGTH:
            raise CasecastError(f"The deadline has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
        if text in log.attributes:
            return cls._of_column(text, "d" if text in log.read_options.durations else None, log, hours)
        if "=" in text:
            return cls._of_values(text, log, hours)
        name, _, unit = text.rpartition(" in ")
        if name:
            parse_allowance(f"1{unit}", hours)
            return cls._of_column(name.strip(), unit.strip(), log, hours)
        if re.search(r"\b[0-9]{4}\b(?!\.?[0-9]*\s*[a-zA-Z]+$)", text) and not text.strip().isdigit():
            return cls(date=parse_due_date(text, log.time_zone))
        if not text.strip()[:1].isdigit():
            raise CasecastError(f"{unknown('column', text, log.attributes)} {_EXAMPLES}")
        parse_allowance(text, hours)
        return cls(duration=text.strip())

    @classmethod
    def _of_column(cls, name: str, unit: str | None, log: EventLog, hours: WorkingHours) -> Self:
        if name not in log.attributes:
            raise unknown("column", name, log.attributes)
        values = log.events[name].drop_nulls()
        if values.dtype == pl.Duration or (values.dtype.is_numeric() and unit):
            return cls(column=name, unit="d" if name in log.read_options.durations else unit)
        if len(values) and holds_times(values):
            time_format = read_times(values, log.time_zone, hint=log.read_options.time_format).format
            return cls(column=name, holds_dates=True, time_format=time_format)
        target = cls(column=name, unit=unit)
        if values.dtype.is_numeric() or not target._durations(values.unique(), hours)[0].count():
            numbers = f" If it holds hours, write {f'{name} in hours'!r}." if values.dtype.is_numeric() else ""
            raise CasecastError(f"The column {name!r} holds no dates or durations.{numbers} {_EXAMPLES}")
        return target

    @classmethod
    def _of_values(cls, text: str, log: EventLog, hours: WorkingHours) -> Self:
        # A column's name may itself hold a colon, as case:priority does.
        names = [name for name in log.attributes if re.match(rf"\s*{re.escape(name)}\s*:", text)]
        column = max(names, key=len, default=text.partition("=")[0].rpartition(":")[0].strip())
        pairs = re.findall(r"([^=]+)=([^,;=]+)(?:[,;]|$)", listed := text.split(column, 1)[-1] if column else "")
        if not column or len(pairs) != listed.count("="):
            raise CasecastError(f"Cannot read the deadline {text!r}. Write it as 'priority: High=8bh, Low=5bd'.")
        if not names:
            raise unknown("column", column, log.attributes)
        by_value = {}
        for value, duration in pairs:
            parse_allowance(duration, hours)
            if (value := value.strip().removeprefix(":").strip().strip("\"'")) in by_value:
                raise CasecastError(f"The deadline gives {column} {value!r} two targets. Drop one of them.")
            by_value[value] = duration.strip()
        return cls(column=column, by_value=by_value)

    def check_values(self, log: EventLog) -> None:
        """Names each value that no case has. One that is like a value without a target is refused, as a slip."""
        if not self.by_value or self.column not in log.attributes:
            return
        found = as_text(log.events[str(self.column)]).drop_nulls().unique(maintain_order=True).head(1_000).to_list()
        others = [value for value in found if value not in self.by_value]
        for value in (value for value in self.by_value if value not in (*found, OTHERS)):
            alike = [other for other in others if value.lower() in other.lower()] or get_close_matches(value, others)
            said = f"No case has the {self.column} {value!r}." + (f" Did you mean {alike[0]!r}?" if alike else "")
            if alike and OTHERS not in self.by_value:
                raise CasecastError(said)
            warn(said)

    def review(self, log: EventLog, hours: WorkingHours, *, sample: bool) -> None:
        """Says which cases get no target, and how many unless the log is only a `sample`."""
        if self.column is None:
            return
        targets = self.at(log, log.last, hours)
        if not (missing := targets.dates.is_null() & targets.allowed.is_null()).any():
            return
        values = as_text(latest_values(log, self.column, log.last).filter(missing)).drop_nulls().unique().sort()
        what = "date" if self.holds_dates else "target"
        named = f" No {what} for {enumerated(values.to_list())}." if len(values) else ""
        count = "Some" if sample else f"{missing.sum():,} of {log.n_cases:,}"
        warn(f"{count} cases have no {what} in {self.column!r}, and get no p_late.{named}")

    def at(self, log: EventLog, rows: np.ndarray, hours: WorkingHours) -> Targets:
        """The targets as they stood at these events. A date without a time of day lasts until its end."""
        count = len(rows)
        none, calendar = pl.repeat(None, count, dtype=pl.Int64, eager=True), np.zeros(count, dtype=bool)
        if self.date is not None:
            return Targets(none.fill_null(self.date), none, calendar)
        if self.duration is not None:
            allowed, working = parse_allowance(self.duration, hours)
            return Targets(none, none.fill_null(allowed), calendar | working)
        values = latest_values(log, str(self.column), rows)
        if self.holds_dates:
            dates = read_times(values, log.time_zone, hint=self.time_format).instants
            return Targets(_end_of_bare_dates(dates).to_physical(), none, calendar)
        if values.dtype == pl.Duration:
            return Targets(none, values.dt.total_microseconds(), calendar)
        if values.dtype.is_numeric() and self.unit:
            unit, working = parse_allowance(f"1{self.unit}", hours)
            most = MAX_WORKING_WEEKS * hours.week if working else FAR * DAY
            return Targets(
                none, (values.cast(pl.Float64) * unit).clip(0, most).round().cast(pl.Int64), calendar | working
            )
        return Targets(none, *self._durations(as_text(values), hours))

    def _durations(self, values: pl.Series, hours: WorkingHours) -> tuple[pl.Series, np.ndarray]:
        """What each text allows, and whether that is working time."""

        def allowance(value: str | None) -> tuple[int | None, bool]:
            if self.by_value:
                value = self.by_value.get(value or OTHERS, self.by_value.get(OTHERS))
            elif value and self.unit and value.replace(".", "", 1).isdigit():
                value += self.unit
            try:
                return (None, False) if value is None or value.lower() in MISSING else parse_allowance(value, hours)
            except CasecastError:
                return None, False

        values = values.cast(pl.String).fill_null("")
        distinct = values.unique()
        table = pl.DataFrame(map(allowance, distinct), {"allowed": pl.Int64, "working": pl.Boolean}, orient="row")
        table = table[values.cast(pl.Enum(distinct)).to_physical()]
        return table["allowed"], table["working"].to_numpy()

    def __str__(self) -> str:
        if self.by_value:
            return f"its target by {self.column!r} ({', '.join(map(': '.join, self.by_value.items()))})"
        return self.duration or f"the deadline in the column {self.column!r}"
