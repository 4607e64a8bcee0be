"""From rows that are cases, copies of cases, updates or changes to rows that are events."""

from dataclasses import replace

import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.case_dates import ticks_of
from casecast.io.clocks import clock_of, has_time_of_day, with_clock, with_own_clock
from casecast.io.shapes import is_series_of_lists
from casecast.io.table import Table, stacked
from casecast.io.timestamps import MISSING, NOT_YET, holds_times
from casecast.io.values import as_text, pooled
from casecast.io.where import columns_in, selected
from casecast.log.read_options import UPDATE, ReadOptions
from casecast.progress import note, warn


def reshaped(whole: Table, chosen: Table, read_options: ReadOptions, like: ReadOptions) -> Table:
    """The rows that count, of those that `--where` has `chosen`: one for each case, or one for each event."""
    if read_options.activity is None:
        return selected(_latest(whole, read_options, read_options.time_format or like.time_format), read_options, like)
    cases = chosen
    if read_options.field:  # an audit trail also has comments, and a case that has not changed yet an empty row
        changes = chosen.frame[read_options.field].is_not_null() | chosen.frame[read_options.activity].is_not_null()
        chosen = chosen.filter(changes)
    if read_options.rows == UPDATE and read_options.timestamp:
        chosen = _without_copies(chosen, read_options)
    # A rule that only picks a field is not meant to drop a case: one that has not changed yet has been created.
    if read_options.where and columns_in(read_options.where, whole.frame.columns) == [read_options.field]:
        cases = whole
    if read_options.milestones:
        return _with_milestones(chosen, cases, read_options)
    if chosen.frame.height < cases.frame.height and read_options.field:
        before, after = (table.frame[str(read_options.case)].drop_nulls().n_unique() for table in (cases, chosen))
        if after < before:
            warn(f"Left out {before - after:,} cases with no such change. Export their creation date to keep them.")
    return chosen


def _dates_of_kind(frame: pl.DataFrame, kind: str | None) -> list[str]:
    return [
        c.name for c in frame if headers.date_kind(c.name) == kind and holds_times(c, numbers=headers.is_timely(c.name))
    ]


def _latest(table: Table, read_options: ReadOptions, time_format: str | None) -> Table:
    """Each case's latest row: by the age of the files, by when it was copied or updated, or else the last."""
    name = str(read_options.case)
    if not table.parts and table.frame[name].drop_nulls().is_unique().all():
        return table
    plain = [n for n in _dates_of_kind(table.frame, None) if headers.rank(n, "timestamp") is not None]
    stamps = [*_dates_of_kind(table.frame, "load"), *plain, *_dates_of_kind(table.frame, "update")]
    stamps = [stamp for stamp in stamps if stamp not in read_options.milestones][:2]
    if table.parts:
        dates = [*read_options.milestones, *stamps]
        ends = [
            ticks_of(part.frame, [d for d in dates if d in part.frame.columns], time_format) for part in table.parts
        ]
        newest = [max(filter(None, ticks.max().row(0)), default=0) if ticks.width else 0 for ticks in ends]
        order = sorted(range(len(newest)), key=newest.__getitem__)
        table = stacked([table.parts[number] for number in order], keep_repeats=True)
    elif stamps:
        ticks = ticks_of(table.frame, stamps, time_format)
        table = table.gather(ticks.select(pl.arg_sort_by(stamps, maintain_order=True)).to_series())
    case = as_text(table.frame[name])
    latest = case.is_last_distinct() | case.is_null()
    if not latest.all():
        say, which = (note, "latest") if table.parts or stamps else (warn, "last")
        say(f"{(~latest).sum():,} rows repeat a case, such as {case.filter(~latest)[0]!r}; its {which} row was taken.")
    return table.filter(latest)


def _without_copies(table: Table, read_options: ReadOptions) -> Table:
    """An update that several exports show counts once."""
    update = pl.struct(
        read_options.case, read_options.activity, read_options.timestamp, *filter(None, [read_options.clock])
    )
    if is_series_of_lists(table, str(read_options.case)):
        return table.filter(table.frame.select(update.is_first_distinct()).to_series())
    loads = _dates_of_kind(table.frame, "load")
    if not loads or read_options.timestamp in loads:
        return table
    load = pl.col(loads[0])
    return table.filter(table.frame.select(load.eq_missing(load.first().over(update))).to_series())


def _with_milestones(table: Table, cases: Table, read_options: ReadOptions) -> Table:
    """The table with a row in front for each case's date in a milestone column."""
    case, activity, time = str(read_options.case), str(read_options.activity), str(read_options.timestamp)
    frame, clock = table.frame, read_options.clock
    own = [case, *(name for name in read_options.case_attributes if name in frame.columns)]
    dates = [with_own_clock(cases.frame, name) for name in read_options.milestones]
    sources, added = [], []
    for date in dates:
        filled = (~is_missing(date)).arg_true()
        sources.append(rows := filled.filter(cases.frame[case].gather(filled).is_first_distinct()))
        added.append(
            cases.frame[rows].select(own).with_columns(pl.lit(date.name).alias(activity), date[rows].alias(time))
        )
    # A case that has no change yet comes with a row that is empty but for its own columns.
    table = table.filter(~is_missing(frame[time]) | frame[activity].is_not_null())
    frame = table.frame.with_columns(as_text(table.frame[activity]))
    if clock:
        frame = frame.with_columns(with_clock(frame[time], frame[clock]), pl.lit(None, pl.String).alias(clock))
    if len({part[time].dtype for part in (*added, frame)}) > 1:
        *added, frame = (part.with_columns(as_text(part[time])) for part in (*added, frame))
    source = pl.concat(sources)

    def place(row: int) -> str:
        return cases.place(source[row]) if row < len(source) else table.place(row - len(source))

    return replace(table, frame=pl.concat([*added, frame], how="diagonal").select(frame.columns), place=place)


def unfolded(table: Table, read_options: ReadOptions) -> tuple[Table, pl.Series, pl.Series]:
    """Of a table with a row for each case: a row for each filled milestone, its activity, and its date as written."""
    dates = _with_clocks(table.frame, [name for name in read_options.milestones if table.frame[name].count()])
    if not dates:
        raise CasecastError(f"The log has no events: {', '.join(map(repr, read_options.milestones))} hold no date.")
    cells = pl.DataFrame({"written": pooled(dates)}).with_row_index("cell")
    cells = cells.filter(~is_missing(cells["written"], words=True))
    cells = cells.with_columns(row=pl.col("cell") % table.frame.height, column=pl.col("cell") // table.frame.height)
    cells = cells.sort("row", maintain_order=True)
    activity = pl.Series([column.name for column in dates]).gather(cells["column"])
    return table.gather(cells["row"]), activity, cells["written"].alias(" / ".join(column.name for column in dates))


def _with_clocks(frame: pl.DataFrame, names: list[str]) -> list[pl.Series]:
    """Dates with their times of day, if all have one: a bare date would precede an earlier step of the same day."""
    clocks = {name: clock_of(frame, name, frame.columns) for name in names}
    bare = (frame[name] for name, clock in clocks.items() if not clock and not has_time_of_day(frame[name]))
    if not any(clocks.values()) or not all(is_missing(dates, words=True).all() for dates in bare):
        return [frame[name] for name in names]
    return [with_clock(frame[name], frame[clock]) if clock else frame[name] for name, clock in clocks.items()]


def is_missing(written: pl.Series, *, words: bool = False) -> pl.Series:
    """Marks the cells that hold no date, or say that there is none yet. With `words`, any text without digits does."""
    if written.dtype.is_numeric():
        return written.is_in([0, 99991231]).fill_null(True)
    if written.dtype != pl.String:
        return written.is_null()
    if words:
        return (~written.str.contains(r"[\d--0]") | (written == "99991231")).fill_null(True)
    return (written.str.to_lowercase().is_in([*MISSING, ""]) | written.str.contains(NOT_YET)).fill_null(True)
