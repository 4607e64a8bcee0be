"""What has changed between two forecasts of the same cases."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from casecast.log import DAY, EventLog
from casecast.log.eventlog import microseconds
from casecast.prediction.rows import (
    ALARM,
    FINISHED,
    LATE,
    LIKELY_LATE,
    NO_DEADLINE,
    ON_TRACK,
    STALLED,
    has_deadline,
    standing,
)

SLIP = 0.25  # the share of its time left by which a finish must move to have slipped
# A case has the first of these that holds.
KINDS = {
    "New": "begun since then, and not finished",
    "Reopened": "begun before, but not listed then",
    "Gone": "listed then, and no longer in the log",
    "Finished": "listed then, and finished now",
    "Newly stalled": "open then, and stalled now",
    "Newly late": "in time then, and past the deadline now",
    "Newly at risk": "likely late now, and not then",
    "Recovered": "at risk, late or stalled then, and no longer",
    "Slipped": "same status, but put back by over a quarter of the time it had left",
}
NEW, REOPENED, GONE, DONE, NEWLY_STALLED, NEWLY_LATE, AT_RISK, RECOVERED, SLIPPED = KINDS
ORDER = AT_RISK, NEWLY_LATE, SLIPPED, NEWLY_STALLED, RECOVERED, DONE, NEW, REOPENED, GONE
ALWAYS_TOLD = SLIPPED, RECOVERED, DONE, NEW


@dataclass(frozen=True)
class Changes:
    """The result of `changes_since`."""

    since: datetime
    cases: pl.DataFrame
    """Each `case` that was listed at either moment: its `change` if any, its standing `before` and `now`,
    `finish_moved_days`, and `ran_late`, which is empty while that is undecided."""
    judged: bool
    """Whether both forecasts have a deadline."""
    notes: tuple[str, ...] = ()

    @property
    def counts(self) -> dict[str, int]:
        """The cases of each kind of change. Of the rarer kinds, only those that have any."""
        found = dict(self.cases["change"].value_counts().iter_rows())
        told = {*ALWAYS_TOLD, *found, *[AT_RISK] * self.judged}
        return {kind: found.get(kind, 0) for kind in ORDER if kind in told}

    @property
    def sentences(self) -> list[str]:
        """How the earlier warnings turned out, and what else a reader must know."""
        if not self.judged:
            return list(self.notes)
        warned, others = (self.cases.filter(before=name)["ran_late"] for name in (LIKELY_LATE, ON_TRACK))
        said = "No case was likely late then."
        if len(warned):
            said = (
                f"Of the {len(warned):,} that were likely late then, {warned.sum():,} ran late, "
                f"{(~warned).sum():,} finished in time and {warned.null_count():,} could still go either way."
            )
        return [f"{said} Of the {len(others):,} that were on track, {others.sum():,} ran late.", *self.notes]

    def added_to(self, forecasts: pl.DataFrame) -> pl.DataFrame:
        """The rows of a forecast, with `change` and `finish_moved_days`."""
        added = self.cases.select("case", "change", "finish_moved_days")
        kept = {name: f"log_{name}" for name in added.columns[1:] if name in forecasts.columns}
        return forecasts.rename(kept).join(added, on="case", how="left", maintain_order="left")


def _change(began: pl.Expr, since: pl.Expr) -> pl.Expr:
    before, now = pl.col("before"), pl.col("now")
    left = (pl.col("finish_then") - since).dt.total_microseconds() / DAY
    tests = {
        NEW: before.is_null() & (began > since),
        REOPENED: before.is_null(),
        GONE: now.is_null(),
        DONE: now == FINISHED,
        NEWLY_STALLED: (now == STALLED) & (before != STALLED),
        NEWLY_LATE: (now == LATE) & ~pl.col("overdue_then"),
        AT_RISK: (now == LIKELY_LATE) & (before != LIKELY_LATE),
        RECOVERED: now.is_in([ON_TRACK, NO_DEADLINE]) & before.is_in([LIKELY_LATE, LATE, STALLED]),
        SLIPPED: pl.col("finish_moved_days") > SLIP * left,
    }
    return pl.coalesce(pl.when(test).then(pl.lit(kind)) for kind, test in tests.items())


def compare(earlier: pl.DataFrame, current: pl.DataFrame, log: EventLog, since: datetime) -> Changes:
    """From the rows of a forecast at `since`, and those of all cases of `log` now."""
    notes, judged = [], has_deadline(earlier) and has_deadline(current)
    if has_deadline(earlier) != has_deadline(current):
        notes.append("Only one of the two forecasts has a deadline, so lateness is not compared.")
        earlier, current = (rows.drop("due_at", "p_late", strict=False) for rows in (earlier, current))
    due = pl.col("due_at") if judged else pl.lit(None, current["as_of"].dtype)
    then = earlier.with_columns(standing(earlier).cast(pl.String)).select(
        "case", before="standing", finish_then="finish_at", due_then=due, overdue_then=due < pl.col("as_of")
    )
    closed, overdue = pl.col("status") == "closed", due < pl.col("as_of")
    ran_late = pl.when(closed).then(pl.col("p_late") >= ALARM).when(overdue).then(True) if judged else overdue
    present = current.with_columns(standing(current).cast(pl.String)).select(
        "case", "finish_at", now="standing", due_now=due, ran_late=ran_late
    )
    both = present.join(log.events.select("case", began="timestamp")[log.first], on="case", maintain_order="left").join(
        then.filter(pl.col("before") != FINISHED), on="case", how="full", coalesce=True, maintain_order="left_right"
    )
    moment = pl.lit(microseconds(since)).cast(current["as_of"].dtype)
    unlisted = pl.col("before").is_null() & (pl.col("now") == FINISHED)
    if passed := len(both.filter(unlisted, pl.col("began") > moment)):
        notes.append(f"Another {passed:,} began and finished in between.")
    moved = (pl.col("due_now") - pl.col("due_then")).abs() > pl.duration(seconds=1)
    if count := len(both.filter(moved)):
        notes.append(f"Cases whose due date has moved since: {count:,}. They are judged by the present one.")
    going = pl.all_horizontal(~pl.col("before", "now").is_in([STALLED, FINISHED]))
    days = (pl.col("finish_at") - pl.col("finish_then")).dt.total_microseconds() / DAY
    cases = both.filter(~unlisted).with_columns(finish_moved_days=pl.when(going).then(days))
    change = _change(pl.col("began"), moment).alias("change")
    return Changes(
        since, cases.select("case", change, "before", "now", "finish_moved_days", "ran_late"), judged, tuple(notes)
    )
