"""When a process changed, and what changed: in a whole log, or event by event."""

from casecast.insight.drift.batch import detect_drift
from casecast.insight.drift.changes import Change, Drift, Finding
from casecast.insight.drift.stream import DriftWatch

__all__ = ["Change", "Drift", "DriftWatch", "Finding", "detect_drift"]
