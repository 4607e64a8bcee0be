"""The settings for reading a log."""

from dataclasses import dataclass

from casecast.storage import Stored

EVENT, CASE, UPDATE, CHANGE, SNAPSHOT = "event", "case", "update", "change", "snapshot"
ROWS = {
    EVENT: "an event",
    CASE: "a case",
    UPDATE: "an update of a case",
    CHANGE: "a change of one field",
    SNAPSHOT: "a case in one of several exports",
}
"""What a row of a source can be."""


@dataclass(frozen=True)
class ReadOptions(Stored):
    """How a source is to be read. What is None is inferred; a log carries the settings as they were settled."""

    case: str | None = None
    activity: str | None = None
    timestamp: str | None = None
    untimed: bool = False
    """The source has no times. Its events are then one second apart in file order, and forecasts give no times."""
    clock: str | None = None
    """The column with the time of day, where `timestamp` holds dates alone."""
    start: str | None = None
    """The column with each event's start, where `timestamp` is its end."""
    milestones: tuple[str, ...] = ()
    """Date columns that give a case one event each, named after the column. With no `activity`, they are all it has."""
    lifecycle: str | None = None
    """The column of lifecycle transitions."""
    transitions: bool | None = None
    """Whether activities are named `name+transition`."""
    completions_only: bool = False
    timezone: str | None = None
    """The log's local time. None where neither the source nor the user gave one: times are then taken as UTC."""
    time_format: str | None = None
    """day-first, month-first, year-first, or a strftime pattern."""
    decimal: str | None = None
    """The decimal mark of numbers that could be read in two ways, such as 1,250."""
    text: tuple[str, ...] = ()
    """Attributes that are text, even in an export where they happen to hold only numbers."""
    durations: tuple[str, ...] = ()
    """Attributes that the source held as durations. In the log they are numbers of days."""
    charset: str | None = None
    sheet: str | None = None
    case_attributes: tuple[str, ...] = ()
    """Where rows are events, the columns that no case changes. Only these are known at a milestone."""
    rows: str | None = None
    """What a row of the source is: one of `ROWS`."""
    field: str | None = None
    """Where a row is a change, the column that names the field. `activity` is then the column of new values."""
    where: str | None = None
    """The rule that a row must meet to be read."""
