"""The one door through which every log enters."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from casecast.errors import CasecastError, check_known
from casecast.io.checks import check_reading
from casecast.io.events import to_events
from casecast.io.reshape import reshaped
from casecast.io.shapes import settle
from casecast.io.sources import open_table
from casecast.io.ties import in_order
from casecast.io.where import remembered_rule, selected
from casecast.io.zones import zone_named
from casecast.log.eventlog import EventLog
from casecast.log.read_options import ROWS, ReadOptions
from casecast.progress import note, stage

MAX_ACTIVITIES = 2_000


def read_log(
    source: Any,
    *,
    like: ReadOptions | None = None,
    case: str | None = None,
    activity: str | None = None,
    timestamp: str | None = None,
    milestones: Sequence[str] = (),
    rows: str | None = None,
    where: str | None = None,
    timezone: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    charset: str | None = None,
    sheet: str | None = None,
    query: str | None = None,
    untimed: bool = False,
    completions_only: bool = False,
) -> EventLog:
    """Reads an event log. Whatever is not given is inferred, and a real doubt raises `CasecastError`.

    Args:
        source: A file (CSV, XES, Excel, Parquet, JSON Lines or SQLite; plain, gzipped or zipped), a folder or glob of
            files, "-" for standard input, a postgresql:// address, a file's bytes, or a pandas, polars or Arrow table.
        like: Another log's `read_options`, which is followed wherever it fits this source.
        case, activity, timestamp: Column names.
        milestones: Date columns that are one event of their case each, as in a table with one row per case.
        rows: What a row is: "event", "case", "update", "change" or "snapshot".
        where: A rule that the rows to read meet, such as "Field = Status".
        timezone: The log's local time, such as "Europe/Paris". Times without an offset are in it; the default is UTC.
        time_format: "day-first", "month-first", "year-first" or a strftime pattern.
        decimal: "." or ",", for numbers such as 1,250.
        charset: The character set of a text file, where it is not UTF-8, UTF-16 or Windows-1252.
        sheet: The sheet of a workbook.
        query: The SELECT to run on a database.
        untimed: Take events in file order, without times.
        completions_only: Keep only the events whose lifecycle transition is `complete`.

    >>> read_log(b"Ticket;Status;Datum\\n7;Neu;13.01.2024\\n7;Erledigt;02.02.2024").events["activity"].to_list()
    ['Neu', 'Erledigt']
    """
    if isinstance(source, EventLog):
        return source
    if decimal not in (None, ".", ","):
        raise CasecastError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    check_known("kind of row", [rows] if rows else [], ROWS)
    like = like or ReadOptions()
    given = ReadOptions(
        case=case,
        activity=activity,
        timestamp=timestamp,
        milestones=(milestones,) if isinstance(milestones, str) else tuple(milestones),
        untimed=untimed or (like.untimed and not timestamp),
        completions_only=completions_only,
        timezone=zone_named(timezone) if timezone else like.timezone,
        time_format=time_format,
        decimal=decimal,
        text=like.text,
        charset=_charset_named(charset) if charset else None,
        sheet=sheet,
        rows=rows,
    )
    with stage("Reading the log"):
        table = open_table(source, given, like, query)
        if not table.frame.height:
            raise CasecastError("The log has no events: there are no rows of data in it.")
        given = replace(
            given, where=remembered_rule(table.frame.columns, like) if where is None else where.strip() or None
        )
        chosen = selected(table, given, like)
        read_options = settle(chosen, given, like)
        chosen = reshaped(table, chosen, read_options, like)
        events, read_options = to_events(chosen, read_options, like)
        log = in_order(events, replace(read_options, charset=given.charset or like.charset))
        check_reading(log, chosen.frame, given, like)
    if len(log.activities) > MAX_ACTIVITIES:
        raise CasecastError(
            f"Column {read_options.activity!r} has {len(log.activities):,} different values, and the limit for "
            f"activities is {MAX_ACTIVITIES:,}. It probably holds ids or free text: "
            "name the right column with --activity."
        )
    note(_summary(log))
    return log


def _charset_named(name: str) -> str:
    try:
        return codecs.lookup(name).name.removesuffix("-sig")
    except LookupError as error:
        raise CasecastError(f"There is no character set {name!r}. Some are: utf-8, cp1250, shift_jis.") from error


def _summary(log: EventLog) -> str:
    read_options = log.read_options
    taken = [f"case {read_options.case!r}"]
    if read_options.activity:
        taken.append(
            f"activity {read_options.activity!r}"
            + (f" + {read_options.lifecycle!r}" if read_options.transitions else "")
        )
        taken.append("no times" if read_options.untimed else f"timestamp {read_options.timestamp!r}")
    if read_options.clock:
        taken[-1] += f" + {read_options.clock!r}"
    if read_options.start:
        taken.append(f"duration since {read_options.start!r}")
    if read_options.milestones:
        taken.append(f"an event for each date in {', '.join(map(repr, read_options.milestones))}")
    size = " of ".join(f"{n:,} {word}{'s' * (n != 1)}" for n, word in ((len(log), "event"), (log.n_cases, "case")))
    times = "" if read_options.untimed else f" ({', '.join(filter(None, [read_options.time_format, log.time_zone]))})"
    return f"Read {size}: {', '.join(taken)}{times}. {row_in_words(read_options)}."


def row_in_words(read_options: ReadOptions) -> str:
    where = f" where {read_options.where}" if read_options.where else ""
    return f"Each row{where} is {ROWS[str(read_options.rows)]}"
