"""The settings for reading a log."""

from dataclasses import dataclass

from casecast.storage import Stored


@dataclass(frozen=True)
class Reading(Stored):
    """How a source is to be read. What is None is inferred; a log carries the settings as they were settled."""

    case: str | None = None
    activity: str | None = None
    timestamp: str | None = None
    untimed: bool = False
    """The source has no times. Its events are then one second apart in file order, and forecasts give no times."""
