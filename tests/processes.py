"""Small generated processes with a known law, and their forecasts beside what happened. Times are days from START."""

import heapq
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from casecast import EventLog, Forecaster

START = datetime(2024, 1, 1, tzinfo=UTC)  # a Monday


def moment(days):
    return START + timedelta(days)


def dates(days):
    return pl.Series(np.round((np.asarray(days) + START.timestamp() / 86_400) * 86_400e6).astype(np.int64)).cast(
        pl.Datetime("us", "UTC")
    )


def log_of_steps(steps, **attributes):
    """A log from each activity's time in every case, NaN where a case skips it, and each attribute's values."""
    cases = pl.DataFrame({"case": [f"c{n}" for n in range(len(next(iter(steps.values()))))], **attributes})
    parts = [
        cases.filter(~np.isnan(days)).with_columns(activity=pl.lit(name), timestamp=dates(days[~np.isnan(days)]))
        for name, days in steps.items()
    ]
    return EventLog.ordered(pl.concat(parts).select("case", "activity", "timestamp", *attributes))


def served(arrivals, durations, servers=1, urgent=None):
    """When each case's service begins and ends: first come, first served, with any `urgent` cases ahead."""
    free, waiting, begun, coming = [0.0] * servers, [], np.zeros(len(arrivals)), 0
    for _ in arrivals:
        now = heapq.heappop(free)
        now = now if waiting else max(now, arrivals[coming])
        while coming < len(arrivals) and arrivals[coming] <= now:
            heapq.heappush(waiting, (urgent is None or not urgent[coming], coming))
            coming += 1
        case = heapq.heappop(waiting)[1]
        begun[case] = max(now, arrivals[case])
        heapq.heappush(free, begun[case] + durations[case])
    return begun, begun + durations


def backlog(rates=(12,), days=120, priorities=False):
    """Two clerks decide ten cases a day. `rates` are the arrivals a day, in equal parts of the time."""
    random, span = np.random.default_rng(0), days / len(rates)
    arrivals = np.sort(np.concatenate([(n + random.random(round(rate * span))) * span for n, rate in enumerate(rates)]))
    urgent = random.random(len(arrivals)) < 0.3 * priorities
    decided = served(arrivals, random.gamma(4, 0.05, len(arrivals)), 2, urgent)[1]
    attributes = {"priority": np.where(urgent, "high", "low")} if priorities else {}
    return log_of_steps({"Submit": arrivals, "Decide": decided}, **attributes)


def with_truth(log, days, **options):
    """The forecast of every case as of `days`, with its `true_days` to go: negative if it had finished."""
    past = log.until(moment(days))
    rows = Forecaster().fit(past, as_of=moment(days)).predict(past, as_of=moment(days), all_cases=True, **options)
    ends = log.events.group_by("case").agg(end=pl.col("timestamp").max())
    return rows.join(ends, on="case").with_columns(
        true_days=(pl.col("end") - pl.col("as_of")).dt.total_microseconds() / 86_400e6
    )


def going_on(log, days, **options):
    return with_truth(log, days, **options).filter(pl.col("true_days") > 0)


def error(rows):
    return (rows["remaining_days"] - rows["true_days"]).abs().mean()


def coverage(rows):
    return rows["true_days"].is_between(rows["remaining_days_low"], rows["remaining_days_high"]).mean()
