"""The backtest of the workload: its forecasts from past moments, beside what happened and a simple rule."""

from datetime import datetime

import numpy as np
import polars as pl

from casecast.forecast.forecaster import Forecaster
from casecast.forecast.lessons import Lessons
from casecast.log.calendars import local_days
from casecast.log.eventlog import DAY, EventLog, microseconds
from casecast.planning.flows import Flows
from casecast.planning.periods import is_part, local_bounds, place_in, suitable_period
from casecast.planning.stays import Stays
from casecast.planning.workload import Workload, stays_of
from casecast.prediction.clock import Clock
from casecast.prediction.deadlines import Deadline
from casecast.prediction.people import team_column
from casecast.survival.status import OPEN
from casecast.validation.splits import Trial

PERIODS = 4  # whole ones that are scored after each moment, and that the simple rule looks back on
MEASURES = {
    "arrivals": "arrivals",
    "completions": "completions",
    "backlog": "the backlog",
    "missed_deadlines": "missed deadlines",
    "team_backlog": "each team's backlog",
}
LEAST_COVERAGE = 0.6  # of the intervals: with so few periods, anything above may be chance


def workload_ahead(forecaster: Forecaster, trial: Trial, per: str, clock: Clock) -> tuple[Workload, str | None]:
    """The workload as it was forecast at a trial's cut, and the column of the teams that it is divided by."""
    team = team_column(trial.given, forecaster.screening)
    return forecaster.caseload(trial.given, as_of=trial.cut).workload(per, PERIODS + 1, by=team, deadline=clock), team


def period_for(log: EventLog, cut: datetime) -> str:
    """The period to plan by, for a log that is first cut at this moment."""
    return suitable_period((microseconds(cut) - log.ticks[0]) / DAY)


class WorkloadBacktest:
    """Scores workloads against the log as it is `known` at `as_of`. A case that stalls leaves at its last event."""

    def __init__(self, known: Lessons, as_of: datetime, per: str, due: Deadline | None) -> None:
        log, self.as_of, self.per = known.seen, as_of, per
        going = known.cases.status == OPEN
        self.stays = stays_of(known.milestone, log, log.last[going], as_of)[0]
        self.missed = None
        """The local days on which a case's clock ran out."""
        if due:
            log = known.cases.log
            ends = np.where(going, microseconds(as_of), log.ticks[log.last])
            dates = due.read(log, log.last, ends)["due"]
            self.missed = local_days(dates.filter((dates < pl.Series(ends)).fill_null(False)).to_numpy(), log.time_zone)

    def _happened(self, bounds: np.ndarray) -> dict[str, np.ndarray]:
        flows = Flows.past(self.stays, bounds, None, self.stays.next)
        counts = {name: getattr(flows, name)[0] for name in ("arrivals", "completions", "backlog")}
        if self.missed is not None:
            counts["missed_deadlines"] = np.bincount(place_in(bounds, self.missed), minlength=len(bounds))[
                1 : len(bounds)
            ]
        return counts

    def scored(self, workloads: list[tuple[Workload, str | None]]) -> pl.DataFrame | None:
        """The rows of each trial's `workload_ahead`, if any has some."""
        tables = [self._rows(ahead, team, number) for number, (ahead, team) in enumerate(workloads, 1)]
        return pl.concat(found) if (found := [table for table in tables if table is not None]) else None

    def _rows(self, ahead: Workload, team: str | None, number: int) -> pl.DataFrame | None:
        """A row for each measure and whole period that the log shows. None if the trial's log is too young."""
        past = ahead.past.filter(~is_part(ahead.past, self.per)).tail(PERIODS)
        shown = ~is_part(ahead.whole, self.per) & (ahead.whole["end"] <= self.as_of)
        if past.is_empty() or not (shown := shown & (shown.cum_sum() <= PERIODS)).any():
            return None
        bounds = local_bounds(ahead.whole["start"].head(1).append(ahead.whole["end"]))
        before = self._happened(local_bounds(past["start"].head(1).append(past["end"])))
        rules = {name: counts.mean() for name, counts in before.items()} | {"backlog": ahead.past["backlog"][-1]}
        tables = [
            _scored(ahead.whole, name, name, true, rules[name]).filter(shown)
            for name, true in self._happened(bounds).items()
        ]
        if team:
            true = _backlog_by(self.stays, team, ahead.finishing.to_series(), bounds)
            table = _scored(ahead.finishing, "team_backlog", "backlog", true, pl.col("holds"))
            tables.append(table.filter(pl.col("end").is_in(ahead.whole["end"].filter(shown).implode())))
        return pl.concat(tables).select(pl.lit(number).alias("trial"), pl.lit(self.per).alias("per"), pl.all())


def _backlog_by(stays: Stays, column: str, names: pl.Series, bounds: np.ndarray) -> np.ndarray:
    """The true backlog for each row of a table of groups and periods."""
    owners = stays.owners(column)
    backlog = np.pad(Flows.past(stays, bounds, owners, stays.next).backlog, ((0, 1), (0, 0)))  # a row for other names
    places = names.replace_strict(owners.names, range(len(owners.names)), default=len(owners.names)).to_numpy()
    return backlog[places, np.arange(len(names)) % (len(bounds) - 1)]


def _scored(table: pl.DataFrame, measure: str, name: str, true: np.ndarray, rule: float | pl.Expr) -> pl.DataFrame:
    numbers = {"forecast": name, "low": f"{name}_low", "high": f"{name}_high", "true": pl.Series(true), "rule": rule}
    return table.select(pl.lit(measure).alias("measure"), "start", "end", **numbers).cast(
        dict.fromkeys(numbers, pl.Float64)
    )


def workload_scores(rows: pl.DataFrame) -> pl.DataFrame:
    """For each `measure`: the mean absolute `error` and `rule_error`, the `mean` count, and the `coverage`."""
    true = pl.col("true")
    return rows.group_by("measure", maintain_order=True).agg(
        error=(pl.col("forecast") - true).abs().mean(),
        rule_error=(pl.col("rule") - true).abs().mean(),
        mean=true.mean(),
        coverage=true.is_between("low", "high").mean(),
    )


def workload_in_words(rows: pl.DataFrame | None) -> list[str]:
    """How the workload's forecasts went, with errors as shares of the true counts."""
    if rows is None or (scores := workload_scores(rows).filter(pl.col("mean") > 0)).is_empty():
        return []
    errors = [
        f"{MEASURES[row['measure']]} by {row['error'] / row['mean']:.0%} ({row['rule_error'] / row['mean']:.0%})"
        for row in scores.iter_rows(named=True)
    ]
    whole, per = rows.filter(pl.col("measure") != "team_backlog"), rows["per"][0]
    inside = whole["true"].is_between(whole["low"], whole["high"]).sum() / len(whole)
    narrow = " They were too narrow, so allow for more than they say." * (inside < LEAST_COVERAGE)
    return [
        f"Planning, {per} by {per}, was off on {', '.join(errors)}. In brackets: the error of expecting things to "
        f"stay as they were. Its 80% ranges for the whole held {inside:.0%} of the true counts.{narrow}"
    ]
