"""The events in the database: posting, uploading, undoing and deleting them. Each is one transaction."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import sqlalchemy as sql

from casecast.errors import CasecastError
from casecast.log.eventlog import CORE, DAY, EventLog
from casecast.log.read_options import ReadOptions
from casecast.monitor import attributes, journal, rows
from casecast.monitor.attribute_types import Tally
from casecast.monitor.corrections import Rewrite, Span, applied, covered_span, doubt_about, zone_shifts
from casecast.monitor.database import Database, now
from casecast.monitor.errors import NotFound, Unconfirmed
from casecast.monitor.state import State, read_options_of, read_state, write_state, written
from casecast.monitor.tables import ALERTED, FORECASTS, OUTBOX
from casecast.progress import enumerated, warn


def believable() -> int:
    """The latest time that a clock running somewhat fast could give an event."""
    return now() + DAY


@dataclass(frozen=True, eq=False)
class Plan:
    """What an upload would do."""

    sent: pl.DataFrame
    covers: Span | None
    rewrite: Rewrite
    doubt: str | None
    shifted: bool

    @property
    def counts(self) -> dict[str, int]:
        added, changed, removed = map(len, (self.rewrite.added, self.rewrite.changed, self.rewrite.removed))
        return {"stored": added, "changed": changed, "removed": removed, "duplicates": len(self.sent) - added - changed}


class EventStore:
    """Takes events in any order, each once."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def state(self) -> State:
        with self.database.reading() as connection:
            return read_state(connection)

    def update(self, changes: Callable[[State], dict[str, Any]]) -> None:
        """Sets the `read_options` by which later events are read, or the `settings`, given the state."""
        with self.database.writing() as connection:
            state = read_state(connection)
            write_state(connection, state, **changes(state))

    def rows_of(self, cases: Sequence[str]) -> pl.DataFrame:
        with self.database.reading() as connection:
            return rows.of_cases(connection, cases)

    def case(self, name: str) -> tuple[pl.DataFrame, State]:
        """One case's rows, at a cost that does not depend on how many events are stored."""
        with self.database.reading() as connection:
            found = rows.of_cases(connection, [] if "\0" in name else [name])
            if not found.height:
                raise NotFound(f"There is no case {name!r}.")
            return found, read_state(connection)  # after the events, so that its types fit them

    def post(self, events: pl.DataFrame, read_options: ReadOptions, *, declared: Sequence[str]) -> int:
        """Stores all the new ones among these events, or none, and returns their number.

        An event is not new if a stored one has its case, activity, time and the attributes that the batch carries.
        Two such events in one call need two stored ones. The `declared` attributes are text.
        """
        sent, tally = rows.of_events(events), Tally.of_columns(events.get_columns()[len(CORE) :])
        try:
            return self._post(sent, tally, read_options, declared, look_first=False)
        except sql.exc.IntegrityError:  # looking for stored events costs more than trying without
            return self._post(sent, tally, read_options, declared, look_first=True)

    def _post(
        self, sent: pl.DataFrame, tally: Tally, read_options: ReadOptions, declared: Sequence[str], *, look_first: bool
    ) -> int:
        with self.database.writing() as connection:
            before = read_state(connection)
            new, state = sent, before.counting(sent, tally)
            if look_first:
                new, again = _sorted_out(sent, _stored(connection, sent), list(tally.counts), state)
                rows.mark_resent(connection, again.filter(again <= state.journaled))
                state = before.counting(new)
            state.check_limits(before)
            state = state.declaring(declared, tally)
            rows.insert(connection, new)
            times = sent["timestamp"].to_numpy()
            latest = int(times[times <= believable()].max(initial=state.latest or 0)) or None
            write_state(connection, state, read_options=state.read_options or read_options, latest=latest)
        _warn_of_types(tally, before, state)
        return new.height

    def plan(self, log: EventLog, replace: bool | None = None) -> Plan:
        """What `upload` would do now."""
        with self.database.reading() as connection:
            return _plan(connection, log, _rows_of(log), read_state(connection), replace)

    def has_had(self, log: EventLog) -> bool:
        """Whether these very events were uploaded before, even if that was undone."""
        with self.database.reading() as connection:
            return journal.uploaded_as(connection, journal.digest_of(_rows_of(log))) is not None

    def upload(
        self, log: EventLog, name: str, *, declared: Sequence[str], replace: bool | None, confirmed: bool
    ) -> dict[str, int]:
        """Stores an export, whose `declared` attributes are text. Returns the counts, and the `upload`'s number."""
        sent = _rows_of(log)
        digest = journal.digest_of(sent)
        with self.database.writing() as connection:
            before = read_state(connection)
            plan = _plan(connection, log, sent, before, replace)
            if plan.doubt and not confirmed:
                raise Unconfirmed(plan.doubt)
            if not plan.rewrite.deleted.height and not plan.rewrite.inserted.height:
                earlier = journal.uploaded_as(connection, digest)
                if earlier and earlier == journal.latest(connection):  # a retry
                    return plan.counts | {"upload": earlier}
            journal.append_posted(connection, before.journaled)
            whole = Tally.of_columns(log.events.drop(CORE))
            inserts_all = len(plan.rewrite.inserted) == len(sent)
            state = _rewritten(connection, plan.rewrite, before, whole if inserts_all else None)
            state.check_limits(before)
            read_options = before.read_options
            if read_options is None or plan.shifted:
                read_options = dataclasses.replace(log.read_options, timezone=log.time_zone)
            summary = {"name": name, "events": len(log), "cases": log.n_cases} | plan.counts
            about = {"summary": summary, "reading_before": written(before.read_options)}
            upload = journal.append(connection, sent, plan.covers, digest, about)
            state = state.declaring(declared, whole)
            write_state(connection, state, read_options=read_options)
        _warn_of_types(whole, before, state)
        return plan.counts | {"upload": upload}

    def undo(self, upload: int) -> dict[str, int]:
        """Leaves the events as they would be had the upload never been made, and counts what that changes."""
        with self.database.writing() as connection:
            before = read_state(connection)
            journal.append_posted(connection, before.journaled)
            was_latest = journal.latest(connection) == upload
            sent, about = journal.withdraw(connection, upload) or (rows.frame(), {})
            wanted = journal.replayed(connection, sent["case"].unique())
            rewrite = Rewrite.between(_stored(connection, sent), wanted, before)
            state = _rewritten(connection, rewrite, before)
            read_options = read_options_of(about["reading_before"]) if was_latest else state.read_options
            write_state(connection, state, read_options=read_options if state.events else None)
        return {"restored": len(rewrite.added), "changed": len(rewrite.changed), "removed": len(rewrite.removed)}

    def uploads(self, limit: int = 100) -> list[dict[str, Any]]:
        """The latest, newest first."""
        with self.database.reading() as connection:
            return journal.uploads(connection, limit)

    def delete(self, case: str, event: tuple[str, int, int] | None = None) -> int:
        """Erases a case, or its event with this activity, time and twin, from the journal too. Returns the number."""
        chosen = pl.all_horizontal(
            pl.col(name).eq_missing(value) for name, value in zip(rows.KEY, [case, *(event or ())], strict=False)
        )
        with self.database.writing() as connection:
            gone = rows.of_cases(connection, [] if "\0" in case else [case]).filter(chosen)
            if not journal.erase(connection, chosen, keep_case=event is not None) and not gone.height:
                raise NotFound(f"Case {case!r} has no such event." if event else f"There is no case {case!r}.")
            rows.delete(connection, gone)
            connection.execute(FORECASTS.delete().where(FORECASTS.c.case_id == case))
            for table in () if event else (ALERTED, OUTBOX):
                connection.execute(table.delete().where(table.c.subject == case))
            state = read_state(connection).discounting(gone)
            # SQLite gives the ids of the last rows out again.
            write_state(connection, state, journaled=min(state.journaled, rows.last_id(connection)))
        self.database.erase_deleted()
        return gone.height


def _rows_of(log: EventLog) -> pl.DataFrame:
    if log.read_options.untimed:
        raise CasecastError("The log has no times, and live monitoring needs them.")
    if (unfit := rows.unfit_names(log.events)).any():
        name = log.events["case"].filter(unfit)[0][:40]
        raise CasecastError(f"Case {name!r} or an activity of it has a NUL character or over {rows.MAX_NAME:,} bytes.")
    return rows.of_events(log.events)


def _stored(connection: sql.Connection, sent: pl.DataFrame) -> pl.DataFrame:
    return rows.of_cases(connection, sent["case"].unique().to_list())


def _plan(connection: sql.Connection, log: EventLog, sent: pl.DataFrame, state: State, replace: bool | None) -> Plan:
    stored = _stored(connection, sent)
    shifts = zone_shifts(stored, sent)
    # A date in a column, such as Created, comes again with every row of its case, and says nothing of what is covered.
    from_rows = ~pl.col("activity").is_in(log.read_options.milestones if log.read_options.activity else ())
    told = (stored.filter(from_rows), own) if (own := sent.filter(from_rows)).height else (stored, sent)
    covers = covered_span(*told, shifts, replace)
    rewrite = Rewrite.between(stored, applied(stored, sent, covers), state)
    absent = [name for name in state.attributes.counts if name not in log.attributes or not log.events[name].count()]
    keys = {name: f"{json.dumps(name, ensure_ascii=False)}:" for name in absent}
    held = set(rewrite.changed["attributes"].str.extract_many(list(keys.values())).explode().unique()) if keys else ()
    if lost := [name for name, key in keys.items() if key in held]:
        warn(f"The export has no values in {enumerated(lost)}, so the events that it repeats lose theirs.")
    return Plan(sent, covers, rewrite, doubt_about(stored, sent, shifts, state), bool(shifts))


def _rewritten(connection: sql.Connection, rewrite: Rewrite, state: State, tally: Tally | None = None) -> State:
    """Carries the rewrite out. `tally` is that of the inserted rows, where it is at hand."""
    rows.delete(connection, rewrite.deleted)
    rows.insert(connection, rewrite.inserted)
    state = state.counting(rewrite.inserted, tally).discounting(rewrite.deleted)
    return dataclasses.replace(state, journaled=rows.last_id(connection))


def _sorted_out(
    sent: pl.DataFrame, stored: pl.DataFrame, compared: list[str], state: State
) -> tuple[pl.DataFrame, pl.Series]:
    """The rows that are not stored yet, numbered after their stored twins; and the ids of those that are."""

    def identified(table: pl.DataFrame) -> pl.DataFrame:
        meaning = attributes.meanings(table["attributes"], state.attributes.types, state.time_zone, compared)
        return table.with_columns(meaning=meaning).with_columns(nth=pl.int_range(pl.len()).over(*CORE, "meaning"))

    sent, stored = identified(sent), identified(stored.join(sent, on=CORE, how="semi", maintain_order="left"))
    same = [*CORE, "meaning", "nth"]
    new = sent.join(stored, on=same, how="anti", maintain_order="left")
    new = new.join(stored.group_by(CORE).agg(free=pl.max("twin") + 1), on=CORE, how="left", maintain_order="left")
    new = new.with_columns(twin=pl.col("free").fill_null(0) + pl.int_range(pl.len()).over(CORE))
    return new, stored.join(sent, on=same, how="semi")["id"]


def _warn_of_types(sent: Tally, before: State, state: State) -> None:
    """Says which of the values that were sent no model will see as they were meant."""
    for name in filter(state.attributes.counts.__contains__, sent.counts):
        old, kind = before.attributes.types.get(name, "text"), state.attributes.types[name]
        if kind == "text" != old:
            warn(f"{name!r} held {old}s, and is text from now on: it has codes, or too many values of another kind.")
        elif misfits := sent.misfits(name, kind):
            warn(f"{name!r} holds {kind}s; {misfits:,} of the new values do not, and count as empty.")
    if rare := [name for name in sent.counts if name in state.attributes.counts and name not in state.types]:
        warn(f"So few events have {enumerated(rare)} that they are stored, but not learnt from or shown.")
