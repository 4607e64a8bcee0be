"""The changes in a stream, noticed event by event."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from casecast.insight.drift.adwin import ADWIN, Cut
from casecast.insight.drift.bound import medians_moved
from casecast.insight.drift.changes import Change, Finding, Measure, resource_column
from casecast.insight.drift.clock import longest_gap
from casecast.insight.drift.signals import ACTIVITIES, RARE
from casecast.log.eventlog import DAY, EventLog, microseconds

RECENT = 1_000  # events from which the gaps between events and the case duration are estimated
WAITS = 4_000  # kept for each activity, for their medians
CASES = 500_000  # remembered; the one that has been quiet longest is forgotten first
STEPS_PER_DOUBLING = 2  # of the scale on which waits are compared
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _Position(NamedTuple):
    time: int  # microseconds
    clock: float  # working time
    position: int


class DriftWatch:
    """Detects drift in fit, dependencies, resources and cycle time, event by event. It needs no case to end.

    Each measure has an adaptive window (ADWIN; Bifet and Gavaldà, 2007). An event that is older than its case's
    latest is passed over.

    Args:
        zone: The time zone of the times that it reports.

    >>> from casecast import generate_log
    >>> watch = DriftWatch()
    >>> watch.replay(generate_log(300))
    []
    >>> watch.see("Claim 301", "Submit claim", datetime(2025, 1, 2, tzinfo=UTC), "Desk 1") is None
    True
    """

    def __init__(self, zone: tzinfo = UTC) -> None:
        self.zone = zone
        self.changes: list[Change] = []
        """One for each change so far. Later alarms about the same change add to its findings."""
        self._cases: dict[str, tuple[str, int, float, float]] = {}  # activity, time, working time, working start
        self._windows: dict[tuple[str, str], ADWIN] = {}
        self._waits: dict[str, deque[tuple[int, float]]] = defaultdict(lambda: deque(maxlen=WAITS))
        self._steps: Counter[tuple[str, str]] = Counter()
        self._leaving: Counter[str] = Counter()
        self._events = self._started = self._since_start = self._most_between_starts = 0
        self._now: int | None = None
        self._clock, self._longest_gap = 0.0, math.inf
        self._gaps: deque[int] = deque(maxlen=RECENT)
        self._ages: deque[float] = deque(maxlen=RECENT)
        self._warmed_up = False
        self._same_change_until = -math.inf  # alarms that begin before this belong to the latest change

    def see(self, case: str, activity: str, timestamp: datetime, resource: str | None = None) -> Change | None:
        """Takes one event. Returns the change if this event raises a new alarm."""
        return next(iter(self.see_all([(case, activity, microseconds(timestamp), resource)])), None)

    def replay(self, log: EventLog, *, resource: str | None = None) -> list[Change]:
        """Takes a log's events in order of time. Returns the new changes."""
        self.zone = ZoneInfo(log.time_zone)
        column = resource_column(log.attributes, resource)
        who = pl.col(column).cast(pl.String) if column else pl.lit(None)
        events = log.events.select("case", "activity", pl.col("timestamp").to_physical(), who.alias("who"))
        return self.see_all(events.sort("timestamp", maintain_order=True).iter_rows())

    def see_all(self, events: Iterable[tuple[str, str, int, str | None]]) -> list[Change]:
        """Takes (case, activity, microseconds since 1970, resource) tuples. Returns the new changes."""
        known = len(self.changes)
        for event in events:
            self._see(*event)
        return self.changes[known:]

    def _see(self, case: str, activity: str, time: int, resource: str | None) -> None:
        previous = self._cases.get(case)
        if previous and time < previous[1]:
            return
        clock = self._tick(time)
        self._cases.pop(case, None)
        self._cases[case] = activity, time, clock, previous[3] if previous else clock
        if previous is None:
            self._started += 1
            self._most_between_starts, self._since_start = max(self._most_between_starts, self._since_start), 0
            if len(self._cases) > CASES:
                self._cases = dict(list(self._cases.items())[CASES // 10 :])
        else:
            self._since_start += 1
            self._ages.append(clock - previous[3])
            step = previous[0], activity
            self._steps[step] += 1
            self._leaving[previous[0]] += 1
        # Until the slow cases have had time to show, and once no new cases come, the events are not a fair sample.
        draining = self._since_start > max(2 * self._most_between_starts, 10 * self._events / self._started)
        if not self._warmed_up or draining:
            return
        mark = _Position(time, clock, self._started)
        if resource is not None:
            self._watch("does", activity, resource, mark)
        if previous is None:
            self._watch("starts", "", activity, mark)
            return
        self._watch("follows", previous[0], activity, mark)
        self._watch("usual step", "", self._steps[step] > max(RARE * self._leaving[previous[0]], 1), mark)
        if activity in self._waits or len(self._waits) < ACTIVITIES:
            self._waits[activity].append((time, (time - previous[1]) / DAY))
            self._watch("wait", activity, round(STEPS_PER_DOUBLING * math.log2(max(clock - previous[2], 1e6))), mark)

    def _tick(self, time: int) -> float:
        """Moves the working clock to `time`, and reads it there."""
        self._events += 1
        if self._events % 100 == 0:
            self._longest_gap = longest_gap(np.array(self._gaps))
            self._warmed_up = self._warmed_up or self._clock > 2 * self._case_length()
        gap = 0 if self._now is None else time - self._now
        if gap < 0:
            return self._clock + gap
        self._now = time
        if gap:
            self._gaps.append(gap)
            self._clock += min(gap, self._longest_gap)
        return self._clock

    def _case_length(self) -> float:
        """The working time within which nearly all of a case's events come."""
        return float(np.quantile(self._ages, 0.95)) if self._ages else math.inf

    def _watch(self, kind: str, activity: str, value: Hashable, mark: _Position) -> None:
        if (window := self._windows.get((kind, activity))) is None:
            if len(self._windows) > 3 * ACTIVITIES:
                return
            window = self._windows[kind, activity] = ADWIN(Measure(kind).aspect)
        if (cut := window.add(value, mark)) and (finding := self._finding(kind, activity, cut)):
            self._alarm(finding, cut.mark, mark)

    def _finding(self, kind: str, activity: str, cut: Cut) -> Finding | None:
        if kind == "wait":
            times, days = np.array(self._waits[activity]).T
            if not (old := times < cut.mark.time).any():
                return None
            before, after = float(np.median(days[old])), float(np.median(days[~old]))
            # The shares are those of the shorter waits.
            moved = medians_moved(before, after, cut.before - cut.after)
            return Finding(Measure(kind, (activity,)), before, after, cut.strength) if moved else None
        if kind == "usual step":
            before, after = (share if cut.category else 1 - share for share in (cut.before, cut.after))
            # A better fit is only the model learning the process.
            return Finding(Measure(kind), before, after, cut.strength) if after < before else None
        about = (str(cut.category),) if kind == "starts" else (activity, str(cut.category))
        return Finding(Measure(kind, about), cut.before, cut.after, cut.strength)

    def _alarm(self, finding: Finding, began: _Position, now: _Position) -> None:
        """Starts a new change, or adds the finding to the latest: one change reaches activities at different times."""
        if began.clock > self._same_change_until:
            self.changes.append(Change(self._datetime(began), began.position, [], self._datetime(now)))
            self._same_change_until = now.clock + 2 * self._case_length()
        findings = self.changes[-1].findings
        if all(known.measure != finding.measure for known in findings):
            findings.append(finding)
            findings.sort(key=lambda found: -found.strength)

    def _datetime(self, mark: _Position) -> datetime:
        return (EPOCH + timedelta(microseconds=mark.time)).astimezone(self.zone)
