"""From a simulated future to the workload's columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from casecast.planning.flows import Flows, Steps
from casecast.planning.intervals import Swings, Variances, of_part, with_interval
from casecast.planning.periods import place_in
from casecast.planning.process import NEAR_BLOCKS, Process
from casecast.planning.simulation import Future
from casecast.planning.stays import NOBODY, Owners
from casecast.survival.curves import tally

OF_OPEN_CASES = ("finishing", "still_open")
LEAST_LEAVERS = 0.5  # expected in a period, for their mean wait to be given
FALLING_BEHIND = 0.25  # of a block's work: an overloaded group's backlog grows by this much more than chance


@dataclass(frozen=True)
class Counts:
    """A future, counted between some local days: as a whole, or for each of the `owners`."""

    process: Process
    future: Future
    bounds: np.ndarray
    owners: Owners | None

    @property
    def size(self) -> int:
        return len(self.owners.names) if self.owners else 1

    @cached_property
    def groups(self) -> np.ndarray:
        """Of each step. A case stays with its own holder until the case that it follows changed hands."""
        future, steps = self.future, self.future.steps
        if (owners := self.owners) is None:
            return np.zeros(len(steps.case), dtype=np.int64)
        followed = owners.of(future.rows, self.process.ends[future.rows])
        if owners.doers:
            return followed
        rows = future.rows
        changed = ~steps.first & (followed != owners.codes[rows - 1]) & (self.process.stays.log.step[rows] > 1)
        followed[steps.first] = owners.codes[future.origins]
        return followed[np.maximum.accumulate(np.arange(len(rows)) * (changed | steps.first))]

    @cached_property
    def steps(self) -> Steps:
        """An open case's first step reaches back to when it came to its group."""
        process, future, stays = self.process, self.future, self.process.stays
        rows = np.flatnonzero(stays.going[stays.log.case_of])
        past = self.owners.of(rows, process.ends[rows]) if self.owners else np.zeros(len(rows))
        came = np.maximum.accumulate(rows * ((stays.log.step[rows] == 1) | (past != np.roll(past, 1))))
        came = came[np.searchsorted(rows, future.origins[future.is_open])]
        begin = future.steps.begin.copy()
        begin[np.flatnonzero(future.steps.first)[future.is_open]] = stays.days[came]
        return replace(future.steps, begin=begin)

    @cached_property
    def flows(self) -> Flows:
        return Flows.count(self.steps, self.groups, self.size, self.bounds)

    @cached_property
    def past(self) -> Flows:
        return self.process.past(self.process.blocks.bounds, self.owners)

    @cached_property
    def limited(self) -> np.ndarray:
        """For each group, the share of the cases it gets that it passes through an overloaded queue."""
        steps, groups = self.steps, self.groups
        enters = steps.first | (groups != np.roll(groups, 1))
        held_up = np.bincount(np.cumsum(enters) - 1, self.future.overloaded) > 0
        return np.bincount(groups[enters], held_up, self.size) / np.bincount(groups[enters], minlength=self.size).clip(
            1
        )

    def _variances(self, flows: Flows, limited: np.ndarray) -> Variances:
        return Variances.of(flows, Swings.learn(self.past), np.diff(self.bounds) / self.process.blocks.days, limited)

    @cached_property
    def variances(self) -> Variances:
        return self._variances(self.flows, self.limited)

    def columns(self, missed: tuple[np.ndarray, np.ndarray] | None) -> pl.DataFrame:
        """A row for each group and period. `missed` is what `missed_deadlines` gives."""
        flows, variances, steps = self.flows, self.variances, self.steps
        of_open = replace(steps, weight=steps.weight * self.future.is_open[steps.case])
        old = Flows.count(of_open, self.groups, self.size, self.bounds)
        of_old, most = self._variances(old, np.zeros(self.size)), self.process.stays.going.sum()
        table = with_interval(
            "finishing", old.completions, of_part(old.completions, old.outgoing, of_old.outgoing), most
        )
        table |= with_interval("still_open", old.backlog, of_old.backlog, most)
        table |= with_interval("arrivals", flows.arrivals, of_part(flows.arrivals, flows.incoming, variances.incoming))
        leaving = of_part(flows.completions, flows.outgoing, variances.outgoing)
        table |= with_interval("completions", flows.completions, leaving)
        table |= with_interval("backlog", flows.backlog, variances.backlog)
        if missed is not None:
            at, days = missed
            shape = self.size, len(self.bounds) + 1
            late = tally(self.groups[at], place_in(self.bounds, days).clip(1), steps.weight[at], shape)[:, 1:-1]
            # Late cases are those left behind, so their number is as unsure as the backlog and the pace.
            unsure = sum(
                np.maximum(variance - mean, 0) / np.maximum(mean, 1) ** 2
                for variance, mean in ((variances.backlog, flows.backlog), (variances.outgoing, flows.outgoing))
            )
            table |= with_interval("missed_deadlines", late, late + unsure * late**2)
        left = np.where(flows.outgoing >= LEAST_LEAVERS, flows.outgoing, np.nan)
        table["wait_days"] = (flows.waited / left).ravel()
        if self.owners:
            table |= {"handed_in": flows.handed_in.ravel(), "handed_on": flows.handed_on.ravel()}
        return self._told(pl.DataFrame(table).fill_nan(None), [f"^{name}.*$" for name in OF_OPEN_CASES])

    def summary(self, period: float) -> pl.DataFrame:
        """A row for each group. Its rates are for a `period` of so many days."""
        process, flows, past = self.process, self.flows, self.past
        span = np.diff(process.work_clock.operational(self.bounds[[0, -1]]))[0]
        coming = flows.incoming.sum(axis=1) * period / max(span, 1e-9)
        cleared = past.outgoing[:, -NEAR_BLOCKS:].mean(axis=1) * period / process.blocks.days
        holds, backlog = flows.held[:, 0], flows.backlog[:, -1]
        margin = (
            np.sqrt(self.variances.backlog[:, -1] + holds) + FALLING_BEHIND * cleared * process.blocks.days / period
        )
        overloaded = ((coming > cleared) & (backlog - holds > margin)) | (self.limited > 0.5)
        overloaded &= np.array(self.owners.names if self.owners else [""]) != NOBODY
        table = {"holds": holds, "coming": coming, "cleared": cleared, "backlog": backlog, "overloaded": overloaded}
        return self._told(pl.DataFrame(table), ["holds"])

    def _told(self, table: pl.DataFrame, known: list[str]) -> pl.DataFrame:
        """A list of open cases does not show who comes or leaves."""
        return table if self.process.has_history else table.with_columns(pl.when(False).then(pl.exclude(known)))
