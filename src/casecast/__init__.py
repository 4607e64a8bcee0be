"""casecast forecasts the open cases of an event log."""

import importlib
from typing import TYPE_CHECKING, Any

from casecast.errors import CasecastError

if TYPE_CHECKING:
    from casecast.evaluation.backtest import evaluate
    from casecast.evaluation.model_checks import check_model
    from casecast.forecast.forecaster import Forecaster
    from casecast.forecast.simulation import simulate
    from casecast.forecast.since import changes_since
    from casecast.insight.causes import causes
    from casecast.insight.drift import detect_drift
    from casecast.insight.profile import profile
    from casecast.io.read import read_log
    from casecast.io.write import write_log
    from casecast.log.eventlog import EventLog
    from casecast.log.generate import generate_log
    from casecast.log.generate_tickets import generate_tickets
    from casecast.monitor import renew
    from casecast.prediction.clock import Clock

__all__ = [
    "CasecastError",
    "Clock",
    "EventLog",
    "Forecaster",
    "causes",
    "changes_since",
    "check_model",
    "detect_drift",
    "evaluate",
    "generate_log",
    "generate_tickets",
    "profile",
    "read_log",
    "renew",
    "simulate",
    "write_log",
]

# Imported on first use, so that `casecast --help` loads no numerical library.
_HOMES = {
    "Clock": "prediction.clock",
    "EventLog": "log.eventlog",
    "Forecaster": "forecast.forecaster",
    "causes": "insight.causes",
    "changes_since": "forecast.since",
    "check_model": "evaluation.model_checks",
    "detect_drift": "insight.drift",
    "evaluate": "evaluation.backtest",
    "generate_log": "log.generate",
    "generate_tickets": "log.generate_tickets",
    "profile": "insight.profile",
    "read_log": "io.read",
    "renew": "monitor",
    "simulate": "forecast.simulation",
    "write_log": "io.write",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'casecast' has no attribute {name!r}")
    return getattr(importlib.import_module(f"casecast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
