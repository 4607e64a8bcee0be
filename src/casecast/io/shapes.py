"""What a row of a table is, and from that, which columns make its events. `_shape` is the decision."""

from dataclasses import replace

import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.case_column import find_case
from casecast.io.case_dates import CaseDates
from casecast.io.checks import no_history
from casecast.io.columns import Columns
from casecast.io.table import Table, column_named
from casecast.io.values import as_text
from casecast.log.eventlog import CORE
from casecast.log.read_options import CASE, CHANGE, EVENT, SNAPSHOT, UPDATE, ReadOptions
from casecast.progress import enumerated, note

_STANDARD = CORE, ("case:concept:name", "concept:name", "time:timestamp")
_FEW_ROWS = 5  # in which it may be chance that no case has a second event
_RARELY, _MOSTLY = 0.25, 0.5  # shares of finished cases


def _shape(table: Table, columns: Columns, dates: CaseDates) -> str:
    """What a row is. The first description that fits holds."""
    case, named = columns.roles["case"], columns.names_events()
    # An old and a new value, or a field and its value.
    if columns.new_values():
        return CHANGE
    # An activity and its time, or no date to say more.
    if "activity" in columns.roles or not dates.names or (named and _names_a_time(columns, dates)):
        return EVENT
    if "timestamp" not in columns.roles:
        # No case has a second row.
        if not columns.repeats(case):
            listed = not named and (table.frame.height >= _FEW_ROWS or dates.of_kind("creation"))
            return CASE if listed or len(dates.steps) > 1 else EVENT
        # A case's rows repeat the dates of its steps, and are copies: no date tells them apart, or their files do.
        if len(dates.steps) > 1 and (not dates.row_times or is_series_of_lists(table, case)):
            return SNAPSHOT
        # They repeat those dates and have a time of their own. A history starts before a case's end and stops there.
        if len(dates.steps) > 1 and not named:
            time, states = dates.row_times[0], columns.named_activities()
            if not states:
                return SNAPSHOT if headers.date_kind(time) == "update" else EVENT
            finished = dates.first_seen_finished(time)
            if finished >= _MOSTLY or dates.repeated_after_end(time, states[0]) > _RARELY:
                return SNAPSHOT
            if finished > _RARELY:
                raise _two_readings(columns, dates)
    # A state and when the case was in it, beside the case's own dates.
    whole_case = dates.of_kind("update") or set(dates.of_kind("creation")) - set(dates.moving)
    return UPDATE if whole_case and not named else EVENT


def _names_a_time(columns: Columns, dates: CaseDates) -> bool:
    paired = columns.best_named("start", dates.names) and columns.best_named("end", dates.names)
    return bool("timestamp" in columns.roles or columns.best_named("timestamp", dates.names) or paired)


def is_series_of_lists(table: Table, case: str) -> bool:
    """Whether the table is joined from files that each list a case once."""
    lists = [case in part.frame.columns and not Columns(part.frame, {}, None).repeats(case) for part in table.parts]
    return bool(lists) and all(lists)


def _two_readings(columns: Columns, dates: CaseDates) -> CasecastError:
    return CasecastError(
        "The rows can be read in two ways. As updates of a case, each is an event: "
        f"{columns.named_activities()[0]!r} at {dates.row_times[0]!r}. As copies of a case from several exports, the "
        f"latest holds, with an event for each date in {enumerated(dates.steps)}. "
        "Say which: --rows update or --rows snapshot."
    )


def settle(table: Table, given: ReadOptions, like: ReadOptions) -> ReadOptions:
    """`given`, with the kind of row and the columns filled in: as remembered where that fits, or else as found."""
    names = table.frame.columns
    roles = {role: column_named(name, names) for role in CORE if (name := getattr(given, role))}
    if len(set(roles.values())) < len(roles):
        raise CasecastError("The case, the activity and the timestamp must be three different columns.")
    given = replace(given, milestones=tuple(column_named(name, names) for name in given.milestones))
    as_events = given.untimed or "activity" in roles or "timestamp" in roles
    as_cases = given.rows in (CASE, SNAPSHOT) or bool(given.milestones and not given.rows and not as_events)
    if as_cases and as_events:
        raise CasecastError(f"--rows {given.rows} cannot go with --activity, --timestamp or --untimed.")
    if given.milestones and given.untimed:
        raise CasecastError("--milestone names a date, so it cannot go with --untimed.")
    remembered = like.activity in names if like.activity else not as_events and bool(set(like.milestones) & set(names))
    remembered &= given.rows in (None, like.rows) and not (as_cases and like.activity)
    if remembered and not given.milestones:
        given, as_cases = replace(given, milestones=_remembered_milestones(like, names)), not like.activity
    declared = {"activity": table.activity}
    for known in ({role: getattr(like, role) for role in CORE}, declared, {role: role for role in CORE}):
        for role, name in known.items():
            wanted = role == "case" or not (as_cases or (role == "timestamp" and given.untimed))
            if wanted and role not in roles and name in names and name not in roles.values():
                roles[role] = str(name)
    if given.untimed:
        roles.pop("timestamp", None)

    columns = Columns(table.frame, roles, given.time_format or like.time_format)
    if "case" not in roles:
        roles["case"] = find_case(columns)
    dates = CaseDates(columns)
    if as_cases:
        rows = given.rows or (SNAPSHOT if columns.repeats(roles["case"]) else CASE)
    elif remembered:
        rows = like.rows or EVENT
    else:
        rows = given.rows or (EVENT if given.untimed and not columns.new_values() else _shape(table, columns, dates))
    settled = replace(given, rows=rows, case=roles["case"])
    if rows in (CASE, SNAPSHOT):
        if not given.milestones and len(dates.steps) < 2:
            raise no_history(roles["case"], dates.steps)
        if not given.milestones and (others := [name for name in dates.of_kind(None) if name not in dates.steps]):
            note(f"By their values, the dates in {enumerated(others)} are no steps. --milestone names the steps.")
        return replace(settled, milestones=given.milestones or tuple(dates.steps))
    settled = _with_event_columns(settled, columns, dates, like)
    # A log that is said to be of events, or has the standard's own column names, has them all as rows.
    said = remembered or given.rows == EVENT or given.untimed or (given.activity and given.timestamp)
    if not said and not given.milestones and (settled.case, settled.activity, settled.timestamp) not in _STANDARD:
        creation = dates.missing_creation(str(settled.timestamp), certain=rows == CHANGE and _never_new(columns))
        return replace(settled, milestones=(creation,) if creation else ())
    return settled


def _rank(activity: str | None) -> int:
    """How surely a header names an activity; an unknown one is taken at its word."""
    return headers.rank(str(activity), "activity") or 0


def _remembered_milestones(like: ReadOptions, names: list[str]) -> tuple[str, ...]:
    if lacking := [name for name in like.milestones if name not in names]:
        raise CasecastError(
            f"The model learnt from the dates in {', '.join(map(repr, lacking))}, which this log lacks. "
            "Export them too, or name the dates to read with --milestone."
        )
    return like.milestones


def _never_new(columns: Columns) -> bool:
    """Whether nearly every change has an old value, so that none stands for a case's creation."""
    return any(
        columns.frame[name].null_count() < columns.frame[columns.roles["case"]].n_unique() / 2
        for name in columns.best_named("old")
    )


def _with_event_columns(settled: ReadOptions, columns: Columns, dates: CaseDates, like: ReadOptions) -> ReadOptions:
    """The columns of a table in which each row gives one event."""
    roles, field = columns.roles, None
    if settled.rows == CHANGE:
        field = next(iter(columns.best_named("field")), None)
        roles["activity"] = roles.get("activity") or columns.one("activity", columns.best_named("new")[:1])
        if field and not settled.where and not settled.activity:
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


def _refuse_several_fields(frame: pl.DataFrame, field: str, new: str) -> None:
    fields = as_text(frame[field].filter(frame[new].is_not_null())).drop_nulls().unique(maintain_order=True).to_list()
    if len(fields) > 1:
        state = min(fields, key=lambda name: headers.rank(name, "activity") or len(headers.ROLES["activity"]))
        column, value = (f'"{text}"' if set(text) & set("()=<>") else text for text in (field, state))
        raise CasecastError(
            f"Each row is a change of one field, and {field!r} names several: {enumerated(fields)}. Their new values "
            f"are not one kind of activity. Choose the field that holds the state, as in --where '{column} = {value}', "
            f"or take each change as an event with --activity '{field}'."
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
