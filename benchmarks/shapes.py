"""Generated logs of any size, in shapes that are awkward to handle."""

import numpy as np
import polars as pl

import casecast

SHAPES = {
    "claims": "cases of about seven events",
    "long": "half of the events are in two cases, one of them open",
    "single": "half of the events are cases of their own",
    "activities": "four hundred activities",
    "columns": "five hundred columns",
}
LONG_CASES, VERSIONS, COLUMNS = 2, 40, 500  # there are VERSIONS of each of the claims' activities
LABELLED = 0.02  # the share of the cases with a value in `audit`, if that makes at least FEWEST_LABELLED
FEWEST_LABELLED = 20


def _columns(log: casecast.EventLog, count: int, random: np.random.Generator) -> dict[str, pl.Series]:
    """Numbers and categories, of cases and of events, in turn."""
    columns = {}
    for number in range(count - log.events.width - 1):
        values = pl.Series(random.random(len(log))[log.case_of if number % 4 < 2 else slice(None)])
        columns[f"x{number}"] = "v" + (values * 8).cast(pl.Int8).cast(pl.String) if number % 2 else values
    return columns


def shaped(shape: str, events: int, narrower: int = 1) -> casecast.EventLog:
    """A log in one of `SHAPES`, of about this many events. A few of its cases have the label `audit`.

    The number of activities or of columns, where that makes the shape, is divided by `narrower`.
    """
    log, random = casecast.generate_log(events // 7, days=1000), np.random.default_rng(0)
    number, changes = pl.Series(log.case_of), {}
    match shape:
        case "long":
            joined = (number * LONG_CASES // log.n_cases).cast(pl.String)
            changes = {"case": pl.when(number % 2 > 0).then(joined).otherwise("case")}
        case "single":
            alone = pl.format("{}/{}", "case", pl.Series(log.step))
            changes = {"case": pl.when(number % 2 > 0).then(alone).otherwise("case")}
        case "activities":
            version = pl.lit(number % (VERSIONS // narrower))
            changes = {
                "activity": pl.when(version > 0).then(pl.format("{} {}", "activity", version)).otherwise("activity")
            }
        case "columns":
            changes = _columns(log, COLUMNS // narrower, random)
    log = casecast.EventLog.ordered(log.events.with_columns(**changes))
    labelled = random.random(log.n_cases) < max(LABELLED, FEWEST_LABELLED / log.n_cases)
    audit = np.where(labelled, random.integers(2, size=log.n_cases), 2)[log.case_of]
    return log.with_events(log.events.with_columns(audit=pl.Series(["no", "yes", None])[audit]))
