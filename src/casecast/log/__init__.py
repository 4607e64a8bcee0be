"""The event log, and what can be said of it without a model."""

from casecast.log.eventlog import CORE, DAY, EventLog

__all__ = ["CORE", "DAY", "EventLog"]
