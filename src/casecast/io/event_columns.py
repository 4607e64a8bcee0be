"""The columns of a table in which each row gives one event: what happened, when, and when the case was created."""

from dataclasses import replace

import polars as pl

from casecast.errors import CasecastError, Doubt
from casecast.io import headers
from casecast.io.case_dates import CaseDates
from casecast.io.columns import Columns
from casecast.io.values import as_text, folded
from casecast.io.where import columns_in
from casecast.log.eventlog import CORE
from casecast.log.read_options import CHANGE, EVENT, ReadOptions
from casecast.progress import enumerated

_STANDARD = CORE, ("case:concept:name", "concept:name", "time:timestamp")  # a log with these names has all its events


def with_event_columns(settled: ReadOptions, columns: Columns, dates: CaseDates, like: ReadOptions) -> ReadOptions:
    """`settled`, which has the case and the kind of row, with the other columns."""
    roles, field = columns.roles, None
    if settled.rows == CHANGE:
        field = next(iter(columns.best_named("field")), None)
        roles["activity"] = roles.get("activity") or columns.one("activity", columns.best_named("new")[:1])
        if field and not settled.activity and not (settled.where and field in columns_in(settled.where, columns.names)):
            _refuse_several_fields(columns.whole, field, roles["activity"])
    elif "activity" not in roles and (named := _named_activity(columns)):
        roles["activity"] = named
    if not settled.untimed and "timestamp" not in roles:
        of_states = settled.rows != EVENT or _rank(roles.get("activity")) >= headers.STATE_RANK
        roles["timestamp"] = _timestamp(columns, dates, of_states)
    if "activity" not in roles:
        roles["activity"] = _activity_by_content(columns, dates)
    lifecycle = like.lifecycle if like.lifecycle in columns.free else columns.lifecycle()
    settled = replace(settled, activity=roles["activity"], timestamp=roles.get("timestamp"))
    settled = replace(settled, field=field, lifecycle=lifecycle)
    if settled.untimed:
        return settled
    if like.timestamp == settled.timestamp:
        start, clock = (name if name in columns.free else None for name in (like.start, like.clock))
        return replace(settled, start=start, clock=clock)
    if clock := columns.clock(roles["timestamp"]):
        return replace(settled, clock=clock)  # a start would be a bare date, and give wrong durations
    return replace(settled, start=columns.start())


def missing_creation(settled: ReadOptions, columns: Columns, dates: CaseDates) -> tuple[str, ...]:
    """The column with each case's creation date, if no row stands for that. A change from an old value does not."""
    if (settled.case, settled.activity, settled.timestamp) in _STANDARD:
        return ()
    n_cases = columns.frame[columns.roles["case"]].n_unique()
    from_old = any(columns.frame[old].null_count() < n_cases / 2 for old in columns.best_named("old"))
    creation = dates.missing_creation(str(settled.timestamp), certain=settled.rows == CHANGE and from_old)
    return (creation,) if creation else ()


def case_attributes(settled: ReadOptions, columns: Columns) -> tuple[str, ...]:
    """The columns that no case changes."""
    names = [name for name in columns.free if name not in (settled.clock, settled.field, settled.start)]
    changing = columns.whole.select(settled.case, *names).group_by(settled.case).agg(pl.all().n_unique() > 1)
    return tuple(name for name in names if not changing[name].any())


def _rank(activity: str | None) -> int:
    """How surely a header names an activity; an unknown one is taken at its word."""
    return headers.rank(str(activity), "activity") or 0


def _refuse_several_fields(frame: pl.DataFrame, field: str, new: str) -> None:
    named = as_text(frame[field].filter(frame[new].is_not_null())).drop_nulls().unique(maintain_order=True)
    fields = named.filter(folded(named).is_first_distinct()).to_list()
    if len(fields) > 1:
        state = min(fields, key=lambda name: headers.rank(name, "activity") or len(headers.ROLES["activity"]))
        column, value = (f'"{text}"' if set(text) & set("()=<>") else text for text in (field, state))
        raise Doubt(
            f"Each row is a change of one field, and {field!r} names several: {enumerated(fields)}. Their new values "
            f"are not one kind of activity. Choose the field that holds the state, as in --where '{column} = {value}', "
            f"or take each change as an event with --activity '{field}'.",
            "where",
            [f"{column} = {value}"],
        )


def _named_activity(columns: Columns) -> str | None:
    best, case = columns.named_activities(), columns.roles["case"]
    if not best or (len(best) == 1 and _rank(best[0]) <= headers.PLAIN_RANK):
        return best[0] if best else None
    # A column called Event may number the rows, and one called Status may repeat today's on all of a case's.
    named = [name for name in columns.free if headers.rank(name, "activity") is not None and columns.repeats(name)]
    changing = [name for name in named if columns.varies(name, case)]
    if not changing and named and columns.repeats(case) and _rank(best[0]) >= headers.STATE_RANK and columns.changing():
        return None
    best = columns.best_named("activity", changing or named) or best
    return best[0] if all(columns.are_alike(best[0], name) for name in best[1:]) else columns.one("activity", best)


def _activity_by_content(columns: Columns, dates: CaseDates) -> str:
    """The only column that changes within cases. Of an old and a new value, it is the new."""
    names, time, rows = columns.changing(), columns.roles.get("timestamp"), dates.rows
    if time in dates.names:
        olds = {old for old in names for new in names if old != new and dates.is_next(rows[new], str(time), rows[old])}
        names = [name for name in names if name not in olds] or names
    return columns.one("activity", names)


def _timestamp(columns: Columns, dates: CaseDates, of_states: bool) -> str:
    """The time of each row. An activity counts when it ends, and a state when it begins."""
    dated, case = [name for name in dates.names if name in columns.free], columns.roles["case"]
    if len(dated) > 1:
        if of_states and dates.row_times:
            return columns.one("timestamp", dates.row_times)
        dated = [n for n in dated if columns.varies(n, case) or columns.varies(columns.clock(n) or n, case)] or dated
    if named := columns.best_named("timestamp", dated) or columns.best_named("end", dated):
        return columns.one("timestamp", named)
    if dated and all(headers.date_kind(name) == "load" for name in dated):
        raise CasecastError(
            f"The only date that tells a case's rows apart, {dated[0]!r}, says when they were copied, not when "
            "anything happened. Export the time of each change too, or take this one with --timestamp."
        )
    if dated:
        likely = [name for name in dated if headers.date_kind(name) in (None, "creation", "closing")] or dated
        return columns.one("timestamp", (dates.row_times if len(dated) > 1 else []) or likely)
    if named := columns.best_named("timestamp"):
        return named[0]  # reading it will show what is wrong with its values
    raise CasecastError(
        f"No column holds dates or times (there are: {', '.join(columns.names[:15])}). Name one with --timestamp, "
        "or add --untimed (in Python, untimed=True) to take events in file order and forecast no times."
    )
