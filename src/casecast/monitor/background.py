"""Looking at new events in the background."""

import time
from threading import Event

from casecast.errors import CasecastError
from casecast.monitor.cache import REST
from casecast.monitor.live import Monitor
from casecast.progress import logger

LONGEST_REST = 30  # seconds between looks
RETRY = 30  # looks that are left out after a failure, unless the events or the settings change


def keep_looking(monitor: Monitor, stop: Event, interval: float = 1.0) -> None:
    """Looks until `stop` is set. A failure leaves the current model in service, and shows in `Monitor.trouble`."""
    pause, left_out = 0.0, 0
    state = failed_on = None
    while not stop.wait(pause):
        began, pause = time.monotonic(), interval
        try:
            if (state := monitor.store.state()) == failed_on and (left_out := left_out + 1) < RETRY:
                continue
            monitor.observe()
            pause = _rest(began, interval)
            monitor.maintain()
            monitor.trouble = failed_on = None
        except Exception as error:  # the database may be back, or the next events may be learnable
            if (trouble := str(error).partition("\n")[0] or type(error).__name__) != monitor.trouble:
                logger.error(f"Looking at the events failed: {trouble}", exc_info=not isinstance(error, CasecastError))
            monitor.trouble, failed_on, left_out, pause = trouble, state, 0, _rest(began, interval)


def _rest(began: float, interval: float) -> float:
    return max(interval, min(REST * (time.monotonic() - began), LONGEST_REST))
