"""What the headers and the values of a table say about its columns, whatever a row turns out to be."""

from functools import cached_property

import polars as pl

from casecast.errors import CasecastError, Doubt
from casecast.io import headers
from casecast.io.clocks import clock_of
from casecast.io.timestamps import holds_times

TRANSITIONS = ["schedule", "assign", "start", "suspend", "resume", "complete", "withdraw", "ate_abort"]
FILLED = 0.8  # the share of rows in which a case, an activity or a row's time has a value
_ROWS = 50_000  # looked at, where content decides
_UNIQUE = 0.98  # the share of different values from which a column names single rows


class Columns:
    """The columns of a table, and the `roles` that some of them have so far."""

    def __init__(self, frame: pl.DataFrame, roles: dict[str, str], time_format: str | None) -> None:
        self.whole, self.frame, self.names = frame, frame.head(_ROWS), frame.columns
        self.roles, self.time_format = roles, time_format
        self._repeats: dict[str, bool] = {}

    @property
    def free(self) -> list[str]:
        taken = set(self.roles.values())
        return [name for name, kind in self._types.items() if name not in taken and not kind.is_nested()]

    @cached_property
    def _types(self) -> pl.Schema:
        return self.frame.schema

    def is_dated(self, name: str) -> bool:
        if name in (self.roles.get("case"), self.roles.get("activity")):
            return False
        is_id = headers.is_label(name) or headers.rank(name, "case") is not None
        return holds_times(self.whole[name], numbers=headers.is_timely(name), compact=not is_id)

    @cached_property
    def dated(self) -> list[str]:
        return [name for name in self.names if self.is_dated(name)]

    def best_named(self, role: str, among: list[str] | None = None) -> list[str]:
        names = self.free if among is None else among
        ranks = {name: rank for name in names if (rank := headers.rank(name, role)) is not None}
        return [name for name, rank in ranks.items() if rank == min(ranks.values())]

    def repeats(self, name: str) -> bool:
        if name not in self._repeats:
            filled = self.whole[name].drop_nulls()
            early = len(filled) - filled.head(_ROWS).n_unique() - max(len(filled) - _ROWS, 0)  # spares counting all
            most = (1 - _UNIQUE) * len(filled)
            self._repeats[name] = early > most or len(filled) - filled.n_unique() > most
        return self._repeats[name]

    def is_filled(self, name: str) -> bool:
        return self.frame[name].count() > FILLED * self.frame.height

    def varies(self, name: str, case: str) -> bool:
        """Whether some case has several values in the column."""
        return bool(self.frame.select((pl.col(name).drop_nulls().n_unique().over(case) > 1).any()).item())

    def are_alike(self, name: str, other: str) -> bool:
        """Whether two columns divide the rows into the same groups, as two ids of the same cases do."""
        return self.frame[name].n_unique() == self.frame[other].n_unique() == self.frame.n_unique([name, other])

    def doubt(self, role: str, candidates: list[str]) -> CasecastError:
        def shown(name: str) -> str:
            values = self.frame[name].drop_nulls().head(200).unique(maintain_order=True).head(2)
            return f"{name!r} ({', '.join(str(value)[:30] for value in values)})"

        listed = "; ".join(map(shown, names := (candidates or self.free or self.names)[:15]))
        return Doubt(
            f"It is not clear which column is the {role}. Name it with --{role}. Candidates: {listed}.", role, names
        )

    def one(self, role: str, candidates: list[str]) -> str:
        """The only candidate; copies of a column count as one."""
        if not candidates or not all(self.whole[name].equals(self.whole[candidates[0]]) for name in candidates[1:]):
            raise self.doubt(role, candidates)
        return candidates[0]

    def named_activities(self) -> list[str]:
        """The columns whose headers best say what happened, or what state the case is in."""
        filled = [name for name in self.free if self.whole[name].count()]
        return self.best_named("activity", filled) or self.best_named("activity")

    def activity_rank(self) -> int | None:
        named = self.named_activities()
        return headers.rank(named[0], "activity") if named else None

    def names_events(self) -> bool:
        """Whether the headers name an activity, as opposed to a state."""
        rank = self.activity_rank()
        return "activity" in self.roles or (rank is not None and rank < headers.STATE_RANK)

    def new_values(self) -> str | None:
        """The column of new values in a history of changes: it comes with old values or with the field's name."""
        new = [name for name in self.best_named("new", self.names) if name != self.roles.get("case")]
        old, field, rank = self.best_named("old"), self.best_named("field"), self.activity_rank()
        if not new or self.roles.get("activity", new[0]) != new[0] or not (old or field):
            return None
        if rank is not None and rank <= (headers.PLAIN_RANK if field else headers.STATE_RANK - 1):
            return None
        if headers.rank(new[0], "new") == 0 or (field and (old or rank is None)):
            return new[0]
        # A bare From and To may be places or people, so they count only if nothing else says what happened.
        return new[0] if old and "case" in self.roles and set(self.changing()) == {old[0], new[0]} else None

    def changing(self) -> list[str]:
        """The columns that could be the activity, whatever they are called."""
        return [name for name in self.repeating() if self.varies(name, self.roles["case"])]

    def repeating(self) -> list[str]:
        """The columns that could be the case or the activity, whatever they are called."""
        plain = [name for name in self.free if name not in self.dated and not headers.is_actor(name)]
        return [name for name in plain if self.is_filled(name) and self.repeats(name)]

    def clock(self, date: str) -> str | None:
        return clock_of(self.frame, date, self.free)

    def start(self) -> str | None:
        """The column with each event's start, where the timestamp is its end."""
        case, timestamp = self.roles["case"], self.roles["timestamp"]
        named = [name for name in self.free if self.whole[name].dtype in (pl.String, self.whole[timestamp].dtype)]
        named = [n for n in named if "case:" not in n and headers.rank(n, "start") is not None and self.is_dated(n)]
        paired = bool(named) and headers.rank(timestamp, "end") is not None
        # A start that a case repeats on all its rows is the case's own.
        own = [name for name in named if not paired or (self.repeats(case) and not self.frame[name].has_nulls())]
        return next((name for name in named if name not in own or self.varies(name, case)), None)

    def lifecycle(self) -> str | None:
        for name in self.best_named("lifecycle"):
            values = self.frame[name].drop_nulls().cast(pl.String).str.to_lowercase()
            if len(values) and (headers.rank(name, "lifecycle") == 0 or values.is_in(TRANSITIONS).all()):
                return name
        return None
