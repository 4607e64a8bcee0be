"""A draft of a config file, from what a log shows."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.forecast.lessons import Lessons
from casecast.io import headers
from casecast.io.as_of import resolve_as_of
from casecast.io.read import read_log
from casecast.io.values import as_text
from casecast.log import EventLog
from casecast.log.eventlog import HOUR
from casecast.log.working_hours import WorkingHours
from casecast.prediction.clock import Clock
from casecast.prediction.clock_defaults import ClockDefaults
from casecast.prediction.targets import latest_values
from casecast.toml import toml_value

MET = 0.8  # the share of the finished cases that meet a drafted target
MAX_PRIORITIES = 10
LONGEST_IN_HOURS = 2  # working days; a longer target is drafted in days
COMMON_SHARE = 0.4  # of the finished cases, that have a milestone found by its name
_MILESTONE = re.compile(r"\b(?:(?:re)?solved?|fixed|done|gelost|opgelost|resolue?|resuelt[oa]|resolvid[oa])\b")
_PAUSE = re.compile(
    r"\b(?:a?wait\w*|pending|hold|paused?|suspended|blocked|warte\w*|wacht\w*|attente|espera|aguardando)\b"
)
_PRIORITY = re.compile(r"\b(?:prio\w*|severity|urgency|dringlichkeit)\b")


def _setting(comment: str, key: str, value: Any, example: Any = None) -> Iterator[str]:
    """A commented setting; without a value, an example that is itself a comment."""
    yield f"\n# {comment}"
    yield f"{key} = {toml_value(value)}" if value else f"# {key} = {toml_value(example)}"


def _reading(log: EventLog, given: Mapping[str, Any]) -> Iterator[str]:
    how = log.read_options
    # Naming one of several columns that make up the time would read the log in another way.
    found = {"log": None, "case": how.case, "milestone": list(how.milestones)}
    found |= {} if how.milestones or how.clock or how.start else {"activity": how.activity, "timestamp": how.timestamp}
    yield "\n# How the log is read."
    for key, value in (found | {"timezone": how.timezone, "time-format": how.time_format} | dict(given)).items():
        if value:
            yield f"{key} = {toml_value(value)}"
    if not how.timezone and not how.untimed:
        yield '# The log names no time zone, so it is taken as UTC.\n# timezone = "Europe/Paris"'


def _milestone(finished: EventLog, defaults: ClockDefaults) -> tuple[list[str], str]:
    """The likely milestone, and the reason."""
    for timer in defaults.timers:
        return [timer.step], f"After this step, a timer seems to close a case in {in_words(timer.days)}."
    shares = [
        (np.logical_or.reduceat((finished.codes() == code) & (finished.step > 1), finished.first).mean(), name)
        for code, name in enumerate(finished.activities)
        if _MILESTONE.search(headers.words(name))
    ]
    share, name = max(shares, default=(0, ""))
    if share >= COMMON_SHARE:
        return [name], f"{share:.0%} of the finished cases get to this step."
    return [], "Without one, forecasts run to a case's last event."


def _priority(log: EventLog) -> str | None:
    named = [name for name in log.attributes if _PRIORITY.search(headers.words(name))]
    usable = [name for name in named if log.events[name].dtype != pl.Boolean]
    usable = [name for name in usable if 1 < log.events[name].drop_nulls().n_unique() <= MAX_PRIORITIES]
    return min(usable, key=lambda name: "prio" not in name.lower(), default=None)


def _targets(log: EventLog, finished: EventLog, defaults: ClockDefaults, pauses: list[str]) -> str | None:
    """The working time that most finished cases needed at most, by priority if the log has one."""
    deadline = defaults.deadline(Clock("0bh", paused_in=pauses), log)
    if deadline is None or not finished.n_cases:
        return None
    rows, day = finished.last, WorkingHours.parse(defaults.hours).day
    used = -deadline.read(finished, rows, finished.ticks[rows])["left"]

    def needed(own: pl.Series) -> int:
        return max(int(np.quantile(own if len(own) else used, MET, method="inverted_cdf")), 1)

    def target(ticks: int) -> str:
        return f"{-(-ticks // HOUR)}bh" if ticks <= LONGEST_IN_HOURS * day else f"{-(-ticks // day)}bd"

    if (column := _priority(log)) is None:
        return target(needed(used))
    latest = as_text(latest_values(finished, column, rows))
    values = [value for value in as_text(log.events[column]).drop_nulls().unique().sort() if "=" not in value]
    ranked = sorted((needed(used.filter(latest == value)), value) for value in values)
    return f"{column}: " + ", ".join(f"{value}={target(ticks)}" for ticks, value in ranked)


def draft_config(log: Any, given: Mapping[str, Any] | None = None) -> str:
    """The text of a commented config file: columns, the likely milestone, paused states, working hours and targets.

    Args:
        log: Anything that `read_log` reads.
        given: Settings to write as they are, by their flags' names: where the log is, and how it was read.

    >>> from casecast import generate_tickets
    >>> 'until = ["Resolved"]' in draft_config(generate_tickets(300))
    True
    """
    log = read_log(log)
    moment = resolve_as_of(log, None)
    cases = Lessons(log, moment).cases
    finished = cases.log.cases(cases.is_finished)
    defaults = ClockDefaults.learn(cases.log, finished)
    until, reason = _milestone(finished, defaults)
    lines = [
        "# A draft by `casecast init`. Check it, then run: casecast forecast --config THIS_FILE",
        "# Any flag can stand here, by its long name. The command line wins.",
        *_reading(log, given or {}),
        *_setting(f"The finish that matters. {reason}", "until", until, ["Resolved"]),
    ]
    if not log.read_options.untimed:
        if until:
            cases = Lessons(log, moment, until=until).cases
            finished = cases.log.cases(cases.is_finished)
            defaults = ClockDefaults.learn(log.until(moment), finished)
        pauses = [name for name in log.activities if _PAUSE.search(headers.words(name)) and name not in until]
        replace_them = f"{MET:.0%} or more of the finished cases met these targets: replace them with your own."
        lines += [
            *_setting("The clock stops in these states.", "paused-in", pauses, ["Waiting for customer"]),
            *_setting("The clock starts at this date, not at the first event.", "started", defaults.started, "Created"),
            *_setting("Working hours, as the log's events show them.", "hours", defaults.hours),
            *_setting("A country or region, or a file with a date on each line.", "holidays", None, "DE-BY"),
            *_setting(
                f"In working hours (bh) or days (bd). {replace_them}",
                "deadline",
                _targets(log, finished, defaults, pauses),
                "5bd",
            ),
        ]
    lines += ["\n# A table holds the flags of one command.", "[forecast]", '# out = "worklist.xlsx"']
    return "\n".join([*lines, '# report = "report.html"', ""])
