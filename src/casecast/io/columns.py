"""Which column is the case, the activity and the time: from what was given, remembered, named or held."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from casecast.errors import CasecastError, unknown
from casecast.io import headers
from casecast.io.dates import DAY_FIRST
from casecast.io.table import sample
from casecast.io.timestamps import CLOCK, holds_times, read_times
from casecast.log.eventlog import CORE
from casecast.log.read_options import ReadOptions

_TRANSITIONS = ["schedule", "assign", "start", "suspend", "resume", "complete", "withdraw", "ate_abort"]
_ROWS = 50_000  # looked at, where content decides


def settle_columns(frame: pl.DataFrame, given: ReadOptions, like: ReadOptions) -> ReadOptions:
    """`given`, with the columns filled in."""
    columns = _Columns(frame)
    roles = {role: columns.find(name) for role in CORE if (name := getattr(given, role))}
    milestones = tuple(map(columns.find, given.milestones))
    if len(set(roles.values())) < len(roles):
        raise CasecastError("The case, the activity and the timestamp must be three different columns.")
    as_events = given.untimed or "activity" in roles or "timestamp" in roles
    if milestones and as_events:
        raise CasecastError(
            "--milestone reads one row per case; it cannot go with --activity, --timestamp or --untimed."
        )
    if not milestones and not as_events and like.activity is None:
        milestones = tuple(name for name in like.milestones if name in columns.names)
        if milestones and (lacking := [name for name in like.milestones if name not in milestones]):
            raise CasecastError(
                f"The model learnt from the dates in {', '.join(map(repr, lacking))}, which this log lacks. "
                "Export them too, or name the dates to read with --milestone."
            )
    for known in ({role: getattr(like, role) for role in CORE}, {role: role for role in CORE}):
        for role, name in known.items():
            if role not in roles and name in columns.names and name not in roles.values():
                roles[role] = name
    if given.untimed:
        roles.pop("timestamp", None)
    columns.taken = {*roles.values(), *milestones}
    if not milestones and not as_events and "activity" not in roles:
        milestones = columns.milestones(roles.get("case"))
        columns.taken |= set(milestones)
    if milestones:
        return replace(given, case=roles.get("case") or columns.row_name(), milestones=milestones)

    for role in ("case", "activity"):
        if role not in roles and (name := columns.by_header(role)):
            roles[role] = name
            columns.taken.add(name)
    if not given.untimed and "timestamp" not in roles:
        roles["timestamp"] = columns.timestamp(roles.get("case"))
        columns.taken.add(roles["timestamp"])
    if "case" not in roles or "activity" not in roles:
        roles |= columns.by_content(roles)
        columns.taken |= set(roles.values())
    settled = replace(given, case=roles["case"], activity=roles["activity"], timestamp=roles.get("timestamp"))
    settled = replace(settled, lifecycle=like.lifecycle if like.lifecycle in columns.free else columns.lifecycle())
    if given.untimed:
        return settled
    if like.timestamp == settled.timestamp:
        start, clock = (name if name in columns.free else None for name in (like.start, like.clock))
        return replace(settled, start=start, clock=clock)
    if clock := columns.clock(roles["timestamp"]):
        return replace(settled, clock=clock)  # a start would be a bare date, and give wrong durations
    return replace(settled, start=columns.start(roles["case"], roles["timestamp"]))


class _Columns:
    def __init__(self, frame: pl.DataFrame) -> None:
        self.whole, self.frame, self.names = frame, frame.head(_ROWS), frame.columns
        self.taken: set[str] = set()

    @property
    def free(self) -> list[str]:
        return [name for name in self.names if name not in self.taken and not self.frame[name].dtype.is_nested()]

    @cached_property
    def dated(self) -> list[str]:
        return [name for name in self.names if holds_times(self.whole[name], numbers=headers.is_timely(name))]

    def find(self, name: str) -> str:
        alike = [known for known in self.names if known.casefold() == name.strip().casefold()]
        if name not in self.names and len(alike) != 1:
            raise unknown("column", name, self.names)
        return name if name in self.names else alike[0]

    def best_named(self, role: str, among: list[str]) -> list[str]:
        ranks = {name: rank for name in among if (rank := headers.rank(name, role)) is not None}
        return [name for name, rank in ranks.items() if rank == min(ranks.values())]

    def repeats(self, name: str) -> bool:
        filled = self.whole[name].drop_nulls()
        return filled.n_unique() < 0.98 * len(filled)

    def varies(self, name: str, case: str) -> bool:
        """Whether some case has several values in the column."""
        return bool(self.frame.select((pl.col(name).drop_nulls().n_unique().over(case) > 1).any()).item())

    def doubt(self, role: str, candidates: list[str]) -> CasecastError:
        def shown(name: str) -> str:
            values = self.frame[name].drop_nulls().head(200).unique(maintain_order=True).head(2)
            return f"{name!r} ({', '.join(str(value)[:30] for value in values)})"

        listed = "; ".join(map(shown, (candidates or self.free or self.names)[:15]))
        return CasecastError(
            f"It is not clear which column is the {role}. Name it with --{role}. Candidates: {listed}."
        )

    def one(self, role: str, candidates: list[str]) -> str:
        if not candidates or not all(self.whole[name].equals(self.whole[candidates[0]]) for name in candidates[1:]):
            raise self.doubt(role, candidates)
        return candidates[0]

    def by_header(self, role: str) -> str | None:
        among = [name for name in self.free if self.whole[name].count()]
        best = self.best_named(role, among) or self.best_named(role, self.free)
        if len(best) == 1 and (headers.rank(best[0], role) or 0) <= 1:
            return best[0]
        # A column called ID or Event may well number the rows.
        best = self.best_named(role, [n for n in among if headers.rank(n, role) is not None and self.repeats(n)]) or [
            name for name in best if self.whole.height < 20 or (headers.rank(name, role) or 0) <= 2
        ]
        return self.one(role, best) if best else None

    def timestamp(self, case: str | None) -> str:
        dated = [name for name in self.dated if name in self.free and not name.startswith("case:")]
        if case and len(dated) > 1:
            dated = [name for name in dated if self.varies(name, case)] or dated
        named = self.best_named("timestamp", dated) or self.best_named("end", dated)
        if candidates := named or [name for name in dated if not headers.is_no_event(name)] or dated:
            return self.one("timestamp", candidates)
        if named := self.best_named("timestamp", self.free):
            return named[0]  # reading it will show what is wrong with its values
        raise CasecastError(
            f"No column holds dates or times (there are: {', '.join(self.names[:15])}). Name one with --timestamp, "
            "or add --untimed (in Python, untimed=True) to take events in file order and forecast no times."
        )

    def by_content(self, roles: dict[str, str]) -> dict[str, str]:
        """The only pair of a case, whose events lie close together, and an activity, which changes within cases."""
        plain = [n for n in self.free if n not in self.dated and not headers.is_actor(n) and self.repeats(n)]
        plain = [name for name in plain if self.frame[name].count() > 0.8 * self.frame.height]
        cases = [roles["case"]] if "case" in roles else [n for n in plain if self.is_brief(n, roles.get("timestamp"))]
        if len(cases) != 1:
            raise self.doubt("case", cases or plain)
        if "activity" in roles:
            return {"case": cases[0]}
        activities = [name for name in plain if name != cases[0] and self.varies(name, cases[0])]
        return {"case": cases[0], "activity": self.one("activity", activities)}

    def is_brief(self, name: str, timestamp: str | None) -> bool:
        moment = pl.int_range(self.frame.height, eager=True)
        if timestamp:
            moment = read_times(self.frame[timestamp], hint=DAY_FIRST).instants.rank("ordinal")
        groups = pl.DataFrame({"value": self.frame[name], "at": moment}).group_by("value")
        spans = groups.agg(span=pl.col("at").max() - pl.col("at").min(), size=pl.len())
        least = spans["size"] - 1  # the span of rows that are adjacent in time
        by_chance = least / (spans["size"] + 1) * (self.frame.height + 1)  # and of rows drawn at random
        return spans.height > 1 and (spans["span"] - least).sum() < (0.6 * (by_chance - least)).sum()

    def milestones(self, case: str | None) -> tuple[str, ...]:
        """The date columns, if the table has several and one row per case."""
        best = self.best_named("activity", self.free)
        rank = headers.rank(best[0], "activity") if best else None
        dated = [name for name in self.dated if not headers.is_no_event(name)]
        if len(dated) < 2 or rank in (0, 1):
            return ()
        paired = self.best_named("start", dated) and self.best_named("end", dated)
        if rank is not None and rank < headers.STATE_RANK and paired:
            return ()  # tasks with a start and an end
        # Rows of one name that differ in their dates are events; copies of a ticket are not.
        names = [case] if case else self.best_named("case", self.free)
        if names and all(self.repeats(name) and any(self.varies(date, name) for date in dated) for name in names):
            return ()
        return tuple(name for name in dated if not self.is_deadline(name, dated[0]))

    def is_deadline(self, name: str, opening: str) -> bool:
        """Whether a date always lies one of a few fixed spans after the first, to the minute, as no real event does."""
        first, later = (read_times(self.frame[n].head(300), hint=DAY_FIRST).instants for n in (opening, name))
        spans = (later.to_physical() - first.to_physical()).drop_nulls()
        timed = first.dt.minute().n_unique() > 5
        return timed and len(spans) >= 20 and not later.has_nulls() and spans.n_unique() <= 5 and (spans > 0).all()

    def row_name(self) -> str:
        """The case column of a table with one row per case."""
        filled = [name for name in self.free if self.whole[name].count() and name not in self.dated]
        unique = [name for name in filled if not self.repeats(name)]
        candidates = self.best_named("case", unique) or self.best_named("case", filled) or unique
        return candidates[0] if candidates and candidates[0] == self.names[0] else self.one("case", candidates)

    def start(self, case: str, timestamp: str) -> str | None:
        named = [name for name in self.free if self.whole[name].dtype in (pl.String, self.whole[timestamp].dtype)]
        named = [n for n in named if "case:" not in n and headers.rank(n, "start") is not None and n in self.dated]
        paired = bool(named) and headers.rank(timestamp, "end") is not None
        # A start that a case repeats on all its rows is the case's own.
        own = [name for name in named if not paired or (self.repeats(case) and not self.frame[name].has_nulls())]
        return next((name for name in named if name not in own or self.varies(name, case)), None)

    def clock(self, timestamp: str) -> str | None:
        dates = sample(self.frame[timestamp], 40)
        if (
            dates.dtype not in (pl.String, pl.Date)
            or dates.cast(pl.String).str.contains(r"[1-9]\d?:\d|:\d?[1-9]").any()
        ):
            return None
        texts = {n: sample(self.frame[n], 40) for n in self.free if self.frame[n].dtype in (pl.String, pl.Time)}
        clocks = [
            name
            for name, text in texts.items()
            if text.cast(pl.String).str.contains(f"(?i)^{CLOCK}$").sum() > 0.8 * len(text)
            and all(
                (headers.rank(name, r) is None) == (headers.rank(timestamp, r) is None) for r in ("timestamp", "end")
            )
            and text.cast(pl.String).str.contains(":").any()
        ]
        return clocks[0] if len(clocks) == 1 else None

    def lifecycle(self) -> str | None:
        for name in self.best_named("lifecycle", self.free):
            values = self.frame[name].drop_nulls().cast(pl.String).str.to_lowercase()
            if len(values) and (headers.rank(name, "lifecycle") == 0 or values.is_in(_TRANSITIONS).all()):
                return name
        return None
