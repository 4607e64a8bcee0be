"""Forecasts that are written down before their truth is known, and scored once it is."""

import math
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sql

from casecast.evaluation.truth import with_truth_to
from casecast.forecast.forecaster import Forecaster
from casecast.log.eventlog import DAY, EventLog, microseconds
from casecast.monitor.database import FORECASTS, Database
from casecast.monitor.registry import Served
from casecast.validation.scores import marked, measures

KEPT = 20_000  # forecasts
AT_ONCE = 500  # cases forecast at one look
RECENT = 1_000  # forecasts by which decay is judged
FALSE_ALARM_RATE = 0.001  # the chance that a sound model is called decayed at one look
SCORES = ["forecasts", "accuracy", "wait_mae", "remaining_mae", "coverage"]


def _cases(events: pl.DataFrame, names: pl.Series) -> EventLog:
    return EventLog.ordered(events.filter(pl.col("case").is_in(names.implode())))


class Scoreboard:
    def __init__(self, database: Database) -> None:
        self.database = database

    def write_down(self, served: Served, events: pl.DataFrame, moved: pl.Series) -> None:
        """Forecasts what follows the latest event of each case that has `moved`, or of a sample if there are many."""
        names = moved.unique(maintain_order=True)
        log, forecaster = _cases(events, names.gather_every(-(-len(names) // AT_ONCE))), served.forecaster
        rows = log.last[log.days[log.last] > microseconds(forecaster.trained_until) / DAY]
        if not len(rows):
            return
        table = forecaster.columns(forecaster.predict_prefixes(log, rows))
        table = table.with_columns(model=served.version, case_id="case", time=pl.col("timestamp").to_physical())
        with self.database.writing() as connection:
            connection.execute(FORECASTS.insert(), table.select(FORECASTS.c.keys()[1:]).to_dicts())
            newest = sql.select(sql.func.max(FORECASTS.c.id)).scalar_subquery()
            connection.execute(FORECASTS.delete().where(FORECASTS.c.id <= newest - KEPT))

    def scored(self, forecaster: Forecaster, events: pl.DataFrame, now: datetime) -> pl.DataFrame | None:
        """The forecasts whose case has gone on, with their truth and marks, in the order in which it came."""
        with self.database.engine.connect() as connection:
            written = connection.execute(FORECASTS.select().order_by(FORECASTS.c.id)).all()
        if not written:
            return None
        rows = pl.DataFrame(dict(zip(FORECASTS.c.keys(), zip(*written, strict=True), strict=True)))
        rows = rows.rename({"case_id": "case"}).unique(["case", "step"], keep="last", maintain_order=True)
        log = _cases(events, rows["case"]).until(now)
        # An event that came late has moved the later steps of its case, and their forecasts are void.
        steps = log.events.select("case", step=log.step.astype(np.int64), time=pl.col("timestamp").to_physical())
        rows = rows.join(steps, on=["case", "step", "time"], how="semi", maintain_order="left")
        if not rows.height:
            return None
        finished = (forecaster.predict(log, as_of=now, all_cases=True)["status"] == "closed").to_numpy()
        unranked = {f"next_activity_{rank}": pl.lit(None, pl.String) for rank in (2, 3)}
        rows = with_truth_to(forecaster.milestone, rows.with_columns(as_of="time", **unranked), log, finished)
        rows = marked(rows, end_is_class=False)
        return rows.drop_nulls("true_next").sort(pl.col("time") + pl.col("true_wait") * DAY, maintain_order=True)


def by_model(scored: pl.DataFrame) -> list[dict[str, Any]]:
    """Each model's scores, and whether it has decayed."""
    known = measures(scored.columns)
    table = scored.group_by("model").agg(**{name: known[name] for name in SCORES}).sort("model")
    return [row | {"decayed": _decayed(scored.filter(model=row["model"]).tail(RECENT))} for row in table.to_dicts()]


def _decayed(rows: pl.DataFrame) -> bool:
    """Whether the next activity is right less often than the model said it would be, by Hoeffding's bound."""
    shortfall = rows.select((pl.col("next_probability") - (pl.col("place") == 1)).mean()).item()
    return bool(shortfall > math.sqrt(math.log(1 / FALSE_ALARM_RATE) / (2 * rows.height)))
