"""The moment of a forecast."""

from datetime import date, datetime

from casecast.errors import CasecastError
from casecast.log import EventLog
from casecast.log.moments import default_as_of, parse_moment


def settle_as_of(log: EventLog, as_of: str | date | datetime | None) -> datetime:
    """The moment that was asked for, or else the log's last timestamp, strays aside."""
    moment = default_as_of(log) if as_of is None else parse_moment(as_of, log.time_zone)
    if moment < (start := log.events["timestamp"][0]):
        raise CasecastError(f"--as-of {moment:%Y-%m-%d %H:%M} is before the log's first event, {start:%Y-%m-%d %H:%M}.")
    return moment
