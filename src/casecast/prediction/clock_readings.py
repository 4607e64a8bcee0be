"""Reading a clock that can pause: when it runs out, and how much time is left on it."""

import numpy as np

from casecast.log import EventLog
from casecast.log.working_time import CalendarTime, WorkingTime


def _latest_below(values: np.ndarray, first: np.ndarray, last: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """In each range of rising values, the last place whose value is under the limit; or else the first. Bisection."""
    while (first < last).any():
        middle = (first + last + 1) // 2
        below = values[middle] < limit
        first, last = np.where(below, middle, first), np.where(below, last, np.maximum(middle - 1, first))
    return first


def read_clock(
    log: EventLog,
    pauses: np.ndarray,
    time: WorkingTime | CalendarTime,
    rows: np.ndarray,
    start: np.ndarray,
    now: np.ndarray,
    allowed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the instant at which its clock ran out or will, and the time left on it. All are microseconds.

    A clock that is paused at `now` is taken to resume then.

    Args:
        log: The events.
        pauses: For each event, whether the clock stops from it to the case's next.
        time: What counts as time.
        rows: Each case's latest event.
        start, now: When its clock started, and when it is read.
        allowed: Its target.
    """
    began, at = time.elapsed(start), time.elapsed(now)
    if not pauses.any():
        return np.maximum(time.instants(began + allowed), start), allowed - np.maximum(at - began, 0)

    elapsed, first = time.elapsed(log.ticks), log.first[log.case_of[rows]]
    lengths = np.diff(elapsed, append=0) * (pauses & log.followed)
    stopped = np.cumsum(lengths) - lengths
    stopped -= stopped[log.first][log.case_of]

    def stopped_by(event: np.ndarray, moment: np.ndarray) -> np.ndarray:
        """The time for which the clock had stood by a moment, given the latest event before it."""
        return stopped[event] + pauses[event] * np.maximum(np.minimum(moment, at) - elapsed[event], 0)

    # Running time is elapsed time less pauses. Only the pauses that began before it reached the target put that off.
    target = began - stopped_by(_latest_below(elapsed, first, rows, began), began) + allowed
    event = _latest_below(running := elapsed - stopped, first, rows, target)
    due = target + stopped_by(event, np.where((event == rows) & (running[event] < target), at, elapsed[event]))
    left = np.minimum(target - at + stopped_by(rows, at), allowed)
    return np.maximum(time.instants(due), start), left
