"""What every page says about the state of the service."""

from typing import Any

from casecast.durations import UNITS, in_words
from casecast.monitor.alerts import Alerts
from casecast.monitor.live import Monitor
from casecast.monitor.upkeep import is_outdated
from casecast.report.markup import counted

Notice = tuple[str, str, str]  # a sentence, and a link with its label


def notices(monitor: Monitor, alerts: Alerts | None) -> dict[str, Any]:
    work = monitor.upkeep.work
    found = list(monitor.shared("notices", lambda: _of_events(monitor)))
    if monitor.trouble and monitor.registry.served:
        found.append((f"Keeping the model up to date failed: {monitor.trouble}", "model", "The model"))
    if alerts and alerts.trouble:
        found.append((alerts.trouble, "", ""))
    return {"notices": found, "work": work and f"{work[0]}: {in_words(int(work[1]) * UNITS['second'])} so far."}


def _of_events(monitor: Monitor) -> list[Notice]:
    snapshot, served, found = monitor.snapshot(), monitor.registry.served, []
    if strays := snapshot.outside(monitor.moment()).height:
        sentence = f"Left out for a date in the future, or far from all others: {counted(strays, 'event')}."
        found.append((sentence, "data#strays", "See which"))
    if served and snapshot.span and is_outdated(served, snapshot):
        sentence = f"The stored history has changed much since model {served.version} learnt from it."
        found.append((sentence, "model", "The model"))
    return found
