"""From a model's belief to the forecast columns, once for all models."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from casecast.log import DAY, EventLog
from casecast.log.eventlog import microseconds
from casecast.models.base import Belief
from casecast.models.curves import HIGH, LEVELS, LOW, MEDIAN, chance_closed
from casecast.models.endings import Endings

STATUSES = ["open", "stalled", "closed"]
OPEN, STALLED, CLOSED = range(3)
TIME_COLUMNS = r"^(timestamp|as_of|.*_days.*|next_at|finish_at)$"
FAR = 365_000.0  # days; no forecast lies further ahead, so that dates stay in range


def idle_days(log: EventLog, rows: np.ndarray, as_of: datetime | None) -> np.ndarray:
    """The days from each of these events to `as_of`; none without that moment, or without timestamps."""
    if as_of is None or log.reading.untimed:
        return np.zeros(len(rows))
    return (microseconds(as_of) - log.events["timestamp"].to_physical()[rows].to_numpy()) / DAY


@dataclass(frozen=True, eq=False)
class Outlook:
    """What lies ahead of some prefixes. Times are days from each forecast's moment, if the case goes on."""

    log: EventLog
    seen: EventLog
    """The log as the model was given it: with the attributes that it learnt from."""
    rows: np.ndarray
    idle: np.ndarray
    belief: Belief
    activities: list[str]
    endings: Endings
    offset: int = 0
    """Where `log` begins in the log that it is a chunk of."""

    def only(self, chosen: np.ndarray) -> Self:
        """The outlook of the rows in a mask, without paths."""
        belief = self.belief
        kept = Belief(belief.next[chosen], belief.p_end[chosen], belief.wait[chosen], belief.after[chosen])
        return replace(self, rows=self.rows[chosen], idle=self.idle[chosen], belief=kept)

    @cached_property
    def at_an_end(self) -> np.ndarray:
        """Whether a case that stops here counts as finished."""
        return self.endings.usual(self.seen, self.rows)

    @cached_property
    def _p_still(self) -> np.ndarray:
        # The floor lets a case that is quiet for far longer than any before it count as stalled.
        return chance_closed(np.maximum(self.belief.p_end, 1e-4), self.belief.wait.lasting(self.idle))

    @property
    def p_closed(self) -> np.ndarray:
        return self.at_an_end.astype(np.float64) if self.endings.ends_with else self._p_still

    @cached_property
    def status(self) -> np.ndarray:
        """Each row's place in `STATUSES`."""
        still = self._p_still >= 0.5
        if self.endings.ends_with:
            return np.where(self.at_an_end, 2, still & (self.idle > 0))
        return still * (1 + (self.at_an_end | (self.idle == 0)))

    @cached_property
    def wait(self) -> np.ndarray:
        """The wait for the next event, at `LEVELS`."""
        return self.belief.wait.quantiles(LEVELS, self.idle)

    @cached_property
    def remaining(self) -> np.ndarray:
        """The time to the last event, at `LEVELS`: the wait that is left, plus all the time after it."""
        return np.minimum(self.belief.remaining(self.wait, self.idle), FAR)

    def outlasts(self, days: np.ndarray) -> np.ndarray:
        """The chance that the time to the last event exceeds `days`, which has a row of values for each prefix."""
        return sum(self.belief.after.at(days - wait[:, None]) for wait in self.wait.T) / len(LEVELS)

    @cached_property
    def likeliest(self) -> np.ndarray:
        """The codes of up to three next activities, likeliest first."""
        chances, ranks = self.belief.next.copy(), []
        for _ in range(min(3, len(self.activities))):
            ranks.append(chances.argmax(axis=1))
            chances[np.arange(len(chances)), ranks[-1]] = -1
        return np.column_stack(ranks)

    def _next(self, rank: int) -> dict[str, pl.Expr | pl.Series]:
        suffix = f"_{rank + 1}" if rank else ""
        if rank >= self.likeliest.shape[1]:
            return {f"next_activity{suffix}": pl.lit(None, pl.String), f"next_probability{suffix}": pl.lit(0.0)}
        codes = self.likeliest[:, rank]
        return {
            f"next_activity{suffix}": pl.Series(self.activities)[codes],
            f"next_probability{suffix}": pl.Series(self.belief.next[np.arange(len(codes)), codes], dtype=pl.Float64),
        }

    def table(self) -> pl.DataFrame:
        def days(values: np.ndarray) -> pl.Series:
            return pl.Series(np.round(values * DAY).astype(np.int64)).cast(pl.Duration("us"))

        events = self.log.events.select("case", "activity", "timestamp")[self.rows]
        as_of = events["timestamp"] + days(self.idle)
        wait, remaining = np.minimum(self.wait[:, MEDIAN], FAR), self.remaining
        return events.select(
            "case",
            pl.Series("step", self.log.step[self.rows], dtype=pl.Int64),
            "activity",
            "timestamp",
            as_of=as_of,
            status=pl.Series(STATUSES)[self.status],
            p_closed=pl.Series(self.p_closed, dtype=pl.Float64),
            **self._next(0) | self._next(1) | self._next(2),
            next_in_days=wait,
            next_in_days_mean=self.belief.wait.mean(self.idle),
            next_at=as_of + days(wait),
            remaining_days=remaining[:, MEDIAN],
            remaining_days_low=remaining[:, LOW],
            remaining_days_high=remaining[:, HIGH],
            finish_at=as_of + days(remaining[:, MEDIAN]),
        )
