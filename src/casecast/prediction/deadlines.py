"""Deadlines: when each case is due, what is left on its clock, and its chance of being late."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from casecast.durations import UNITS, suitable_unit
from casecast.io.timestamps import read_times
from casecast.log import DAY, EventLog
from casecast.log.eventlog import HOUR, SECOND
from casecast.log.holidays import Holidays
from casecast.log.working_hours import WorkingHours
from casecast.log.working_time import CalendarTime, WorkingTime, working_time
from casecast.prediction.clock import FIRST_EVENT, Clock
from casecast.prediction.clock_readings import read_clock
from casecast.prediction.pauses import SHARE_LEVELS, PauseModel, Timelines
from casecast.prediction.prediction import FAR, Prediction
from casecast.prediction.targets import Target, latest_values, parse_allowance
from casecast.progress import enumerated, note, warn
from casecast.storage import Stored
from casecast.survival.status import CLOSED, STALLED

LONGEST_PAUSES = 260  # weeks of pauses to come; a longer stop counts as this long


@dataclass(frozen=True, eq=False)
class Deadline(Stored):
    """A `Clock` with every setting settled. It reads each case alone, so parts of a log give what the whole gives."""

    target: Target
    hours: str
    holidays: Holidays
    paused_in: tuple[str, ...]
    started: str | None
    timelines: Timelines | None
    zone: str

    @cached_property
    def _hours(self) -> WorkingHours:
        return WorkingHours.parse(self.hours)

    @property
    def attributes(self) -> list[str]:
        """The columns that it reads."""
        return [name for name in (self.target.column, self.started) if name]

    @property
    def _is_date(self) -> bool:
        return self.target.date is not None or self.target.holds_dates

    def review(self, log: EventLog, clock: Clock, *, sample: bool = False) -> None:
        """Says how the clock runs in this log, which cases it leaves out, and which of its settings do nothing."""
        self.target.review(log, self._hours, sample=sample)
        working = self.target.at(log, log.last, self._hours).working.any()
        if working:
            learnt = "" if clock.hours else " (learnt from the log; --hours overrides)"
            note(f"Working hours: {self.hours}, {log.time_zone} time{learnt}.")
        elif clock.hours or clock.holidays:
            warn("Working hours and holidays count only for a deadline in working time, such as 16bh or 5bd.")
        if self._is_date:
            if self.paused_in or clock.started:
                warn("The deadline is a date, so neither pauses nor a start move it.")
            return
        if self.started and self.started not in log.attributes:
            warn(f"The log lacks {self.started!r}, so each clock starts at the case's first event.")
        elif self.started and not clock.started:
            note(f"The clock starts at {self.started!r} (--started {FIRST_EVENT} overrides).")
        if self.paused_in and self.timelines is None:
            warn("The model knows no finished case's pauses, so p_late allows for none to come. Train it again.")

    def meaning(self, until: Sequence[str], log: EventLog) -> str:
        """What being late means for the cases of a log, in sentences."""
        target, finish = self.target, " or ".join(map(repr, until))
        finishing = f"getting to {finish}" if until else "finishing"
        if target.date is not None:
            date = datetime.fromtimestamp(target.date / SECOND, ZoneInfo(self.zone))
            return f"“Late” means {finishing} after {date:%Y-%m-%d %H:%M}."
        if target.holds_dates:
            return f"“Late” means {finishing} after {target}."
        limit, working = str(target), target.at(log, log.last, self._hours).working.any()
        if target.duration and not working:
            unit = suitable_unit(days := parse_allowance(target.duration, self._hours)[0] / DAY)
            limit = f"{days / UNITS[unit]:,g} {unit}s"
        start = repr(self.started) if self.started else "start"
        said = f"“Late” means taking more than {limit} from {start} to {finish or 'finish'}."
        if working:
            code = isinstance(self.holidays, str)
            off = f"the holidays of {self.holidays}" if code else "the given holidays"
            said += f" Working hours (bh) and days (bd) are {self.hours}{f', without {off}' * bool(self.holidays)}."
        return said + (f" The clock stops in {enumerated(self.paused_in)}." if self.paused_in else "")

    def _starts(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        first = pl.Series(log.ticks[log.first[log.case_of[rows]]])
        if self.started is None:
            return first.to_numpy()
        dates = read_times(latest_values(log, self.started, rows), log.time_zone).instants
        return dates.to_physical().fill_null(first).to_numpy()

    def _time(self, working: bool, zone: str, *ticks: np.ndarray) -> WorkingTime | CalendarTime:
        return working_time(self._hours, self.holidays, zone, *ticks) if working else CalendarTime()

    def read(self, log: EventLog, rows: np.ndarray, now: np.ndarray, set_at: np.ndarray | None = None) -> pl.DataFrame:
        """The clock of each row's case at an instant: `due`, `left`, `paused`, `working` and `used`, in microseconds.

        `set_at` are earlier events of those cases, whose target and start count in place of the latest.
        """
        set_at = rows if set_at is None else set_at
        targets = self.target.at(log, set_at, self._hours)
        pauses = log.codes(self.paused_in) < len(self.paused_in) if self.paused_in else np.zeros(len(log), dtype=bool)
        due, allowed = (part.fill_null(0).to_numpy(writable=True) for part in (targets.dates, targets.allowed))
        left, start = due - now, self._starts(log, set_at)
        for working in () if self._is_date else np.unique(targets.working):
            own, time = targets.working == working, self._time(working, log.time_zone, log.ticks, start, now)
            due[own], left[own] = read_clock(log, pauses, time, rows[own], start[own], now[own], allowed[own])
        known = targets.dates.is_not_null() | targets.allowed.is_not_null()
        table = pl.DataFrame({"due": due, "left": left}).select(pl.when(known).then(pl.all()))
        return table.with_columns(
            paused=pauses[rows] & (not self._is_date), working=targets.working, used=allowed - left
        )

    @cached_property
    def _pause_models(self) -> dict[bool, PauseModel]:
        """In calendar time and in working time; none if the clock cannot stop."""
        if not self.paused_in or self.timelines is None or self._is_date:
            return {}
        return {
            False: PauseModel(self.timelines, self.paused_in, CalendarTime()),
            True: PauseModel(
                self.timelines, self.paused_in, working_time(self._hours, (), "UTC", self.timelines.ticks)
            ),
        }

    def _days_allowed(self, prediction: Prediction, now: np.ndarray, clock: pl.DataFrame) -> np.ndarray:
        """For each row, equally likely values of the days until its clock runs out, given the pauses to come."""
        due, left, paused, kinds, used = (column.to_numpy() for column in clock.fill_null(0))
        days = np.repeat((due - now)[:, None] / DAY, len(SHARE_LEVELS) if self._pause_models else 1, axis=1)
        for working, model in self._pause_models.items():
            if len(own := np.flatnonzero((kinds == working) & (left > 0))):
                time = self._time(working, prediction.log.time_zone, now, due[own])
                week = self._hours.week if working else 7 * DAY
                enough = model.enough(prediction.log, prediction.rows[own], paused[own], used[own], left[own])
                pauses = enough - left[own, None]
                out = time.elapsed(due[own])[:, None] + pauses.clip(0, LONGEST_PAUSES * week).astype(np.int64)
                days[own] = (time.instants(out) - now[own, None]) / DAY
        return np.minimum(days, FAR)

    def columns(self, prediction: Prediction, rows: np.ndarray) -> pl.DataFrame:
        """`due_at`, `p_late`, `clock_left_hours`, and `paused` if the clock can stop.

        A case that stops for good without finishing is late, unless its clock has stopped too.

        Args:
            prediction: Of some prefixes.
            rows: For each, its latest event; or the one at which it finished, if later ones do not count.
        """
        log, closed = prediction.log, prediction.status == CLOSED
        now = log.ticks[prediction.rows] + np.round(prediction.idle * DAY).astype(np.int64)
        clock = self.read(log, rows, np.where(closed, log.ticks[rows], now))
        due, paused = clock["due"].fill_null(0).to_numpy(), clock["paused"].to_numpy()
        going = prediction.outlasts(self._days_allowed(prediction, now, clock)).mean(axis=1)
        stopped = (due < log.ticks[rows]) | ~(prediction.at_an_end | paused)
        late = going + prediction.p_closed * (stopped - going)
        return clock.select(
            due_at=pl.col("due").cast(log.events["timestamp"].dtype),
            p_late=pl.when(pl.col("due").is_not_null()).then(
                pl.Series(np.where((prediction.status == STALLED) & ~paused, 1.0, late))
            ),
            clock_left_hours=pl.col("left") / HOUR,
            **({"paused": pl.Series(paused & ~closed)} if self.paused_in else {}),
        )
