"""What the pages of the model, the data and the settings show."""

import json
import tomllib
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from casecast.errors import CasecastError
from casecast.insight.draft import draft_config
from casecast.log.eventlog import CORE, datetime_of
from casecast.monitor.attribute_types import DECLARED
from casecast.monitor.live import Monitor
from casecast.monitor.registry import Served
from casecast.monitor.settings import NAMES
from casecast.monitor.state import State
from casecast.prediction.clock import FIRST_EVENT
from casecast.progress import muted
from casecast.report.markup import counted, day, minute

LISTED, SHOWN_LENGTH = 200, 300  # events or attributes in a table; characters of an event's attributes
REASONS = {
    "first": "The first model",
    "given": "Given at the start",
    "asked": "Asked for",
    "drift": "The process changed",
    "decay": "The model decayed",
    "schedule": "It was due",
    "growth": "The events doubled",
    "history": "The history changed",
    "milestone": "The milestone changed",
    "rollback": "Rolled back",
    "chosen": "Chosen",
}
TYPES = {"integer": "Whole numbers", "number": "Numbers", "truth": "Yes or no", "time": "Dates", "text": "Text"}
_UNSCORED = {"forecasts": 0, "accuracy": None, "remaining_mae": None, "decayed": False}


def model_content(monitor: Monitor, served: Served) -> dict[str, Any]:
    history, zone, forecaster = monitor.registry.history(), ZoneInfo(monitor.store.state().time_zone), served.forecaster

    def shown(entry: dict[str, Any]) -> dict[str, Any]:
        created = datetime.fromisoformat(entry["created"]).astimezone(zone)
        return entry | {"created": created, "because": REASONS.get(entry["reason"], entry["reason"])}

    learnt = "elsewhere, from events" if served.events is None else f"from {counted(served.events, 'event')}"
    renewed = "It is renewed only when you ask." if monitor.frozen else "It is renewed by itself when that is due."
    return {
        "serving": served.version,
        "about": f"This {forecaster.model.name} model learnt {learnt} up to {day(forecaster.trained_until)}. {renewed}",
        "models": [
            shown(model) | (monitor.watch.scores_of(model["version"]) or _UNSCORED) for model in history["models"]
        ],
        "renewals": list(map(shown, history["renewals"])),
        "alarms": monitor.alarms,
        "trained_until": forecaster.trained_until,
    }


def listed_events(rows: pl.DataFrame, state: State) -> list[dict[str, Any]]:
    """Stored rows for a table, each with the `key` by which the API deletes it."""

    def listed(row: dict[str, Any]) -> dict[str, Any]:
        values = ", ".join(
            f"{name}: {value}" for name, value in json.loads(row["attributes"]).items() if value is not None
        )
        moment = datetime_of(row["timestamp"], state.time_zone)
        key = {name: row[name] for name in ("case", "activity", "twin")} | {"timestamp": moment.isoformat()}
        shown = values[:SHOWN_LENGTH] + "…" * (len(values) > SHOWN_LENGTH)
        return row | {"key": key, "timestamp": moment, "attributes": shown}

    return list(map(listed, rows.tail(LISTED).iter_rows(named=True)))


def data_content(monitor: Monitor) -> dict[str, Any]:
    zone = ZoneInfo(monitor.store.state().time_zone)
    uploads = [upload | {"created": upload["created"].astimezone(zone)} for upload in monitor.store.uploads()]
    return monitor.shared("data", lambda: _of_events(monitor)) | {"uploads": uploads}


def _of_events(monitor: Monitor) -> dict[str, Any]:
    snapshot, served = monitor.snapshot(), monitor.registry.served
    state, outside = snapshot.state, snapshot.outside(monitor.moment())
    content = {"heading": "No event is stored.", "about": "", "events": state.events, "stray_count": len(outside)}
    if snapshot.span:
        content["heading"] = (
            f"{counted(state.events, 'event')} of {counted(snapshot.events['case'].n_unique(), 'case')}."
        )
        content["about"] = f"From {minute(snapshot.start)} to {minute(snapshot.end)}, in {state.time_zone} time."
    strays = outside.head(LISTED).select(*CORE[:2], pl.col("timestamp").to_physical())
    found = monitor.store.rows_of(strays["case"].unique().to_list()).join(strays, on=CORE, how="semi")

    def use(name: str) -> str:
        if name not in state.types:
            return "Stored only: too few events have it"
        if served is None:
            return ""
        screening = served.forecaster.screening
        why = screening.left_out.get(name, "it was not there when the model was trained")
        return "Learnt from" if name in screening.kept else f"Not learnt from: {why}"

    counts, types = state.attributes.counts, state.attributes.types
    filled = {
        name: sum(n for kind, n in kinds.items() if kind not in ("missing", DECLARED)) for name, kinds in counts.items()
    }
    names = sorted(counts, key=lambda name: name not in state.types)
    attributes = [(name, TYPES[types[name]], filled[name], use(name)) for name in names[:LISTED]]
    return content | {
        "strays": listed_events(found, state),
        "attributes": attributes,
        "more_attributes": len(names[LISTED:]),
    }


def setup_content(monitor: Monitor) -> dict[str, Any]:
    log, settings = monitor.log(), monitor.settings.in_force()
    if suggested := not any(name in monitor.store.state().settings or value for name, value in settings.items()):
        settings |= monitor.shared("suggestions", lambda: _suggestions(monitor), posts=False)
    dates = [name for name in log.attributes if log.events[name].dtype == pl.Datetime]
    starts = {"": "A column such as Created, or else the first event", FIRST_EVENT: "The case's first event"}

    def among(names: list[str], *chosen: str) -> list[str]:
        return list(dict.fromkeys([*names, *(value for name in chosen for value in settings[name] or ())]))

    return {
        "settings": settings,
        "suggested": suggested and any(settings.values()),
        "activities": among(log.activities, "until", "paused_in"),
        "attributes": among(log.attributes, "keep"),
        "starts": starts | {name: name for name in [*dates, settings["started"]] if name and name not in starts},
        "zone": log.time_zone,
    }


def _suggestions(monitor: Monitor) -> dict[str, Any]:
    """Those of `casecast init`."""
    snapshot = monitor.snapshot()
    try:
        with muted():
            drafted = tomllib.loads(draft_config(snapshot.log.until(snapshot.end), {}))
    except CasecastError:  # too few events to go by
        return {}
    return {name: drafted[key] for name in NAMES if (key := name.replace("_", "-")) in drafted}
