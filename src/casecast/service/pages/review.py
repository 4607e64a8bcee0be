"""What an export would do if it were stored, and the choices of how to read it."""

import logging
from datetime import datetime
from typing import Any
from zoneinfo import available_timezones

import polars as pl

from casecast.errors import CasecastError, Doubt
from casecast.io.headers import is_timely
from casecast.io.sources import open_table
from casecast.io.timestamps import holds_times
from casecast.log.eventlog import CORE, EventLog
from casecast.log.read_options import ROWS, ReadOptions
from casecast.monitor.live import Monitor
from casecast.monitor.store import Plan
from casecast.progress import collected, muted
from casecast.report.markup import count, counted

SAMPLE, EXAMPLES = 5, 20  # events that show the reading; and of each kind of change


def review(monitor: Monitor, body: bytes, options: dict[str, Any], replace: bool | None) -> dict[str, Any]:
    state = monitor.store.state()
    given = options | ({} if replace is None else {"replace": str(replace).lower()})
    content: dict[str, Any] = {"plan": None, "mistake": "", "choices": (), "found": {}, "given": given}
    with collected(logging.INFO) as notes:
        try:
            log = monitor.intake.read(body, **options)
            plan = monitor.store.plan(log, replace)
        except CasecastError as error:
            content["mistake"] = str(error)
            if isinstance(error, Doubt):
                content |= {"option": error.option, "choices": error.choices}
        else:
            content |= _of_plan(log, plan, state.events)
            content["then"] = "" if state.events else "./" if any(monitor.settings.in_force().values()) else "setup"
    columns = _columns(monitor, body, options)
    dated = [column.name for column in columns if holds_times(column, numbers=is_timely(column.name))]
    fields = _fields(columns.columns, options, bool(state.events))
    return content | {"notes": notes, "fields": fields, "dated": dated * (len(dated) > 1)}


def _of_plan(log: EventLog, plan: Plan, stored: int) -> dict[str, Any]:
    def listed(rows: pl.DataFrame, most: int) -> list[tuple[str, str, datetime]]:
        return [(case, activity, log.moment(time)) for case, activity, time in rows[list(CORE)].head(most).rows()]

    examples = {}
    for title, rows in ("Events that change", plan.rewrite.changed), ("Events no longer held", plan.rewrite.removed):
        examples[title + f" (the first {EXAMPLES})" * (len(rows) > EXAMPLES)] = listed(rows, EXAMPLES)
    shown = {"effect": _effect(plan, stored), "sample": listed(plan.sent, SAMPLE), "examples": examples}
    return shown | {"plan": plan, "found": vars(log.read_options) | {"timezone": log.time_zone}}


def _columns(monitor: Monitor, body: bytes, options: dict[str, Any]) -> pl.DataFrame:
    """The file's table as it is written; an empty one if it cannot be opened, for which the reading has said why."""
    given = ReadOptions(charset=options.get("charset"), sheet=options.get("sheet"))
    try:
        with muted():
            return open_table(body, given, monitor.intake.like(), None).frame
    except (CasecastError, LookupError):
        return pl.DataFrame()


def _effect(plan: Plan, stored: int) -> str:
    counts = plan.counts
    if not stored:
        return f"Storing it adds {counted(counts['stored'], 'event')}."
    if plan.covers is None:
        return (
            f"It is taken as an export of new events, and replaces none. Storing it adds "
            f"{counted(counts['stored'], 'event')}; already there: {count(counts['duplicates'])}."
        )
    return (
        f"Storing it adds {counted(counts['stored'], 'event')}, changes {count(counts['changed'])}, and removes "
        f"{count(counts['removed'])} that it no longer holds; already there: {count(counts['duplicates'])}."
    )


def _fields(columns: list[str], options: dict[str, Any], stored: bool) -> list[tuple[str, str, Any]]:
    """For each option: its name, its label, and its values with their words, or None for free text."""

    def plain(name: str, values: Any) -> dict[str, str]:
        return {value: value for value in [*values, options.get(name)] if value}

    replacing = {"true": "Replace them in its time", "false": "Keep them all"}
    return [
        *((role, f"The column of the {role}", plain(role, columns)) for role in CORE),
        ("rows", "Each row is", ROWS),
        ("time_format", "Dates: day-first, month-first or as %d/%m/%Y", None),
        ("timezone", "Time zone", plain("timezone", sorted(available_timezones()))),
        ("decimal", "Decimal mark", {".": "Point: 1.5", ",": "Comma: 1,5"}),
        ("where", "Only rows where, as in Field = Status", None),
        ("sheet", "Sheet of a workbook", None),
        ("charset", "Character set", None),
        *[("replace", "Its cases' stored events", replacing)] * stored,
    ]
