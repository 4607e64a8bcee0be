"""What a row of a table is, and from that, which columns make its events. `_shape` is the decision."""

from dataclasses import replace
from typing import Any

from casecast.errors import CasecastError, Doubt
from casecast.io import headers
from casecast.io.case_column import find_case
from casecast.io.case_dates import CaseDates
from casecast.io.checks import no_history
from casecast.io.columns import Columns
from casecast.io.event_columns import case_attributes, missing_creation, with_event_columns
from casecast.io.table import Table, column_named
from casecast.log.eventlog import CORE
from casecast.log.read_options import CASE, CHANGE, EVENT, SNAPSHOT, UPDATE, ReadOptions
from casecast.progress import enumerated, note

_FEW_ROWS = 5  # in which it may be chance that no case has a second event
_RARELY, _MOSTLY = 0.25, 0.5  # shares of finished cases


def _shape(table: Table, columns: Columns, dates: CaseDates, given: ReadOptions) -> str:
    """What a row is. The first description that fits holds."""
    case, named = columns.roles["case"], columns.names_events()
    # An old and a new value, or a field and its value.
    if columns.new_values():
        return CHANGE
    # An activity and its time, or no date to say more.
    if given.untimed or "activity" in columns.roles or not dates.names or (named and _names_a_time(columns, dates)):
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
    return Doubt(
        "The rows can be read in two ways. As updates of a case, each is an event: "
        f"{columns.named_activities()[0]!r} at {dates.row_times[0]!r}. As copies of a case from several exports, the "
        f"latest holds, with an event for each date in {enumerated(dates.steps)}. "
        "Say which: --rows update or --rows snapshot.",
        "rows",
        [UPDATE, SNAPSHOT],
    )


def settle(table: Table, given: ReadOptions, like: ReadOptions) -> ReadOptions:
    """`given`, with the kind of row and the columns filled in: as remembered where that fits, or else as found."""
    names = table.frame.columns
    given = _checked(given, names)
    if remembered := _fits(like, given, names):
        milestones = given.milestones or _remembered_milestones(like, names)
        given = replace(given, rows=like.rows or (EVENT if like.activity else CASE), milestones=milestones)
    columns = Columns(table.frame, _known_roles(table, given, like), given.time_format or like.time_format)
    if "case" not in columns.roles:
        columns.roles["case"] = find_case(columns)
    dates = CaseDates(columns)
    settled = replace(given, case=columns.roles["case"], rows=given.rows or _shape(table, columns, dates, given))
    if settled.rows in (CASE, SNAPSHOT):
        return replace(settled, milestones=given.milestones or _steps(dates))
    settled = with_event_columns(settled, columns, dates, like)
    if not (
        remembered or given.milestones or given.rows == EVENT or given.untimed or (given.activity and given.timestamp)
    ):
        settled = replace(settled, milestones=missing_creation(settled, columns, dates))
    if not settled.milestones:
        return settled
    known = remembered and like.milestones
    return replace(settled, case_attributes=like.case_attributes if known else case_attributes(settled, columns))


def _names_events(given: ReadOptions) -> bool:
    return bool(given.untimed or given.activity or given.timestamp)


def _checked(given: ReadOptions, names: list[str]) -> ReadOptions:
    """The user's settings, with the columns as the table spells them. Milestones alone say that a row is a case."""
    roles: dict[str, Any] = {role: column_named(name, names) for role in CORE if (name := getattr(given, role))}
    if len(set(roles.values())) < len(roles):
        raise CasecastError("The case, the activity and the timestamp must be three different columns.")
    if given.rows in (CASE, SNAPSHOT) and _names_events(given):
        raise CasecastError(f"--rows {given.rows} cannot go with --activity, --timestamp or --untimed.")
    if given.milestones and given.untimed:
        raise CasecastError("--milestone names a date, so it cannot go with --untimed.")
    rows = given.rows or (CASE if given.milestones and not _names_events(given) else None)
    return replace(given, **roles, rows=rows, milestones=tuple(column_named(name, names) for name in given.milestones))


def _fits(like: ReadOptions, given: ReadOptions, names: list[str]) -> bool:
    """Whether the table is an export of the remembered kind, and the user has not said otherwise."""
    if like.activity:
        return like.activity in names and given.rows in (None, like.rows or EVENT)
    return bool(set(like.milestones) & set(names)) and not _names_events(given) and given.rows in (None, like.rows)


def _remembered_milestones(like: ReadOptions, names: list[str]) -> tuple[str, ...]:
    if lacking := [name for name in like.milestones if name not in names]:
        raise CasecastError(
            f"The model learnt from the dates in {', '.join(map(repr, lacking))}, which this log lacks. "
            "Export them too, or name the dates to read with --milestone."
        )
    return like.milestones


def _known_roles(table: Table, given: ReadOptions, like: ReadOptions) -> dict[str, str]:
    """The columns that are given, remembered, declared by the source, or called by their role's own name."""
    wanted = ["case"] if given.rows in (CASE, SNAPSHOT) else CORE[:2] if given.untimed else CORE
    roles: dict[str, str] = {}
    for known in (vars(given), vars(like), {"activity": table.activity}, dict(zip(CORE, CORE, strict=True))):
        for role in wanted:
            if role not in roles and (name := known.get(role)) in table.frame.columns and name not in roles.values():
                roles[role] = str(name)
    return roles


def _steps(dates: CaseDates) -> tuple[str, ...]:
    if len(dates.steps) < 2:
        raise no_history(dates.case, dates.steps)
    if others := [name for name in dates.of_kind(None) if name not in dates.steps]:
        note(f"By their values, the dates in {enumerated(others)} are no steps. --milestone names the steps.")
    return tuple(dates.steps)
