"""From a table whose columns have their roles to events."""

from dataclasses import dataclass, replace

import polars as pl

from casecast.errors import CasecastError
from casecast.io import values
from casecast.io.clocks import with_clock
from casecast.io.reshape import is_missing, unfolded
from casecast.io.stray_dates import strays
from casecast.io.table import Table, distinct_names
from casecast.io.timestamps import NOT_YET, UTC, read_times
from casecast.log.eventlog import CORE, DAY
from casecast.log.read_options import ReadOptions
from casecast.progress import note, warn

DURATION = "duration_days"


@dataclass(frozen=True, eq=False)
class _Fault:
    """Rows that cannot be used, for one reason."""

    rows: pl.Series
    reason: str
    tolerated: float = 0.2
    """The share of all rows past which the log is refused. A handful of rows is tolerated in any log."""
    cells: pl.Series | None = None
    mend: str = "Check that the right columns were taken: --case, --activity and --timestamp name others."


def to_events(table: Table, read_options: ReadOptions, like: ReadOptions) -> tuple[pl.DataFrame, ReadOptions]:
    """The events in file order, and the reading with what the values settled."""
    used = {
        read_options.case,
        read_options.activity,
        read_options.timestamp,
        read_options.clock,
        read_options.start,
        read_options.lifecycle,
    }
    written: pl.Series | None
    if read_options.activity is None:
        used |= set(read_options.milestones)
        table, activity, written = unfolded(table, read_options)
    else:
        table, activity, read_options = _activities(table, read_options, like)
        written = written_times(table.frame, read_options)
    attributes = [name for name in table.frame.columns if name not in used]
    case = values.as_text(table.frame[str(read_options.case)])
    faults = [
        _Fault(case.fill_null("") == "", f"no case in {read_options.case!r}"),
        _Fault(activity.fill_null("") == "", f"no activity in {read_options.activity!r}"),
    ]
    extra = []
    if written is None:
        instants = (pl.int_range(len(case), eager=True) * 1_000_000).cast(UTC)
    else:
        instants, began, read_options = _times(table, written, read_options, like)
        faults += _time_faults(written, instants, began, read_options)
        if began is not None:
            days = (instants.to_physical() - began.to_physical()) / DAY
            extra = [days.set(((days < 0) | strays(began)).fill_null(True), None).alias(DURATION)]
    events = pl.DataFrame([case.alias("case"), activity.alias("activity"), instants.alias("timestamp")])
    rest = table.frame.select(attributes)
    if (usable := _usable(table, faults)) is not None:
        events, extra = events.filter(usable), [column.filter(usable) for column in extra]
        rest = rest.filter(usable) if attributes else rest
    zone = str(instants.dtype.time_zone)  # type: ignore[attr-defined]
    if table.typed:
        columns, mark = [values.normalised(column, zone) for column in rest], None
    else:
        declared = () if like.case else table.text  # a model remembers which attributes are text
        columns, mark = values.typed(rest, read_options, zone, table.decimal or like.decimal, declared)
    names = distinct_names([*CORE, *(column.name for column in columns + extra)])[len(CORE) :]
    events = events.hstack([column.alias(name) for column, name in zip(columns + extra, names, strict=True)])
    text = tuple(column.name for column in columns if column.dtype == pl.String and column.count())
    durations = tuple(column.name for column in rest if column.dtype == pl.Duration)
    return events, replace(read_options, decimal=mark, text=text, durations=durations)


def activity_of(frame: pl.DataFrame, read_options: ReadOptions) -> pl.Series:
    """What each row says happened. A change without a new value, such as a creation, is named after its field."""
    activity = values.as_text(frame[str(read_options.activity)])
    return activity.fill_null(values.as_text(frame[read_options.field])) if read_options.field else activity


def _activities(table: Table, read_options: ReadOptions, like: ReadOptions) -> tuple[Table, pl.Series, ReadOptions]:
    activity = activity_of(table.frame, read_options)
    activity = activity if table.typed else values.tidied(activity)
    if not read_options.lifecycle:
        if read_options.completions_only:
            note("The log has no lifecycle transitions, so every event counts as a completion.")
        return table, activity, read_options
    transition = values.as_text(table.frame[read_options.lifecycle])
    kinds = {kind: kind.lower() for kind in transition.drop_nulls().unique()}
    varied = len(set(kinds.values())) > 1
    completions = [kind for kind, lower in kinds.items() if lower in ("complete", "completed")]
    # A model that learnt from completions alone must not see each activity twice.
    if read_options.completions_only or like.completions_only or (like.transitions is False and varied and completions):
        kept = transition.is_in(completions).fill_null(True)
        if not kept.any():
            raise CasecastError(
                f"No event is a completion: {read_options.lifecycle!r} holds {', '.join(sorted(kinds)[:8])}."
            )
        if not kept.all():
            note(f"Kept the {kept.sum():,} completions among {len(kept):,} events.")
        return (
            table.filter(kept),
            activity.filter(kept),
            replace(read_options, transitions=False, completions_only=True),
        )
    named = varied if like.transitions is None else like.transitions
    if named:
        activity = with_transition(activity, transition)
    return table, activity, replace(read_options, transitions=named)


def with_transition(activity: pl.Series, transition: pl.Series) -> pl.Series:
    """Names such as Review+start. Systems differ in how they capitalise a transition, even within one log."""
    return activity + ("+" + transition.str.to_lowercase()).fill_null("")


def written_times(frame: pl.DataFrame, read_options: ReadOptions) -> pl.Series | None:
    if read_options.timestamp is None:
        return None
    times = frame[read_options.timestamp]
    return with_clock(times, frame[read_options.clock]) if read_options.clock else times


def _times(
    table: Table, written: pl.Series, read_options: ReadOptions, like: ReadOptions
) -> tuple[pl.Series, pl.Series | None, ReadOptions]:
    """When each event happened, and when it began."""
    starts = table.frame[read_options.start] if read_options.start else None
    pooled = written if starts is None else values.pooled([written, starts])
    times = read_times(pooled, read_options.timezone, read_options.time_format, like.time_format)
    began = None if starts is None else times.instants[len(written) :]
    settled = replace(read_options, timezone=times.zone, time_format=times.format or like.time_format)
    return times.instants[: len(written)], began, settled


def _time_faults(
    written: pl.Series, instants: pl.Series, began: pl.Series | None, read_options: ReadOptions
) -> list[_Fault]:
    faults = [_Fault(strays(instants), "a date that stands for none, far from all others", 1, written)]
    if instants.has_nulls():
        missing, not_yet = is_missing(written), values.as_text(written).str.contains(NOT_YET).fill_null(False)
        faults.append(_Fault(not_yet, "a step that has not happened yet", 1, written))
        if began is not None:
            faults.append(_Fault(missing & began.is_not_null(), "a start but no end yet", 1))
        mend = (
            f"They must fit --time-format {read_options.time_format}."
            if "%" in (read_options.time_format or "")
            else "Give their pattern, such as --time-format '%d/%m/%Y %H:%M', or another column with --timestamp."
        )
        faults.append(_Fault(missing, f"no time in {written.name!r}"))
        faults.append(_Fault(instants.is_null(), f"no readable date in {written.name!r}", 0.05, written, mend))
    return faults


def _usable(table: Table, faults: list[_Fault]) -> pl.Series | None:
    """The rows without a fault, or None if all are. Says which are left out, and refuses a log with many."""
    usable, total, messages = None, table.frame.height, []
    for fault in faults:
        if not fault.rows.any():
            continue
        rows = (fault.rows if usable is None else fault.rows & usable).arg_true()
        usable = ~fault.rows if usable is None else usable & ~fault.rows
        if len(rows):
            cells = None if fault.cells is None else values.as_text(fault.cells.gather(rows[:5]))
            places = [
                table.place(row) + ("" if cells is None else f" ({str(cells[n])[:40]!r})")
                for n, row in enumerate(rows[:5])
            ]
            message = f"{len(rows):,} of {total:,} rows with {fault.reason}: {', '.join(places)}"
            message += ", ..." if len(rows) > 5 else "."
            if len(rows) > max(fault.tolerated * total, min(4, total / 3)) or not usable.any():
                raise CasecastError(f"Too much of the log cannot be used. It has {message} {fault.mend}")
            messages.append(message)
    for message in messages:
        warn(f"Left out {message}")
    return usable
