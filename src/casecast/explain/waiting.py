"""What each open case waits for, who does that, and how many are ahead of it."""

import numpy as np
import polars as pl

from casecast.io.values import as_text
from casecast.leakage.screening import Screening
from casecast.log import EventLog
from casecast.prediction.people import DEPARTMENTS, OWNERS, TEAMS, columns_named
from casecast.prediction.predictor import Predictor
from casecast.survival.queue_network import QueueSummary

RECENT, FEWEST = 200, 10  # events of an activity that show who does it


def team_and_owner(log: EventLog, screening: Screening) -> list[str]:
    """The columns that say whose a case is, going by their names."""
    return columns_named(log, screening, TEAMS + DEPARTMENTS, OWNERS)


def _doers(log: EventLog, column: str, cases: pl.DataFrame) -> pl.Series:
    """Who did most of the recent events of each case's next activity: whoever held the case before, or one value."""
    values, who = as_text(log.events[column]), pl.col("who")
    events = pl.DataFrame({"activity": log.codes(), "ticks": log.ticks}).with_row_index().filter(values.is_not_null())
    rows = events.sort("ticks", maintain_order=True).group_by("activity").tail(RECENT)["index"].to_numpy()
    before = log.carried_forward(values, rows - (later := log.step[rows] > 1))
    recent = pl.DataFrame({"activity": log.events["activity"][rows], "who": values[rows], "later": later})
    recent = recent.with_columns(same=pl.col("later") & (who == before)).filter(pl.len().over("activity") >= FEWEST)
    shares = recent.group_by(next_activity="activity").agg(
        usual=who.mode().min(), share=who.unique_counts().max() / pl.len(), same=pl.col("same").sum() / pl.len()
    )
    holders = pl.DataFrame({"case": log.events["case"][log.last], "holder": log.carried_forward(values, log.last)})
    cases = cases.join(holders, on="case", maintain_order="left")
    cases = cases.join(shares, on="next_activity", how="left", maintain_order="left")
    stays, usual = pl.col("same") > pl.max_horizontal("share", 0.5), pl.col("share") > 0.5
    return cases.select(pl.when(stays).then("holder").when(usual).then("usual")).to_series()


def queue_places(forecaster: Predictor, queues: QueueSummary | None, log: EventLog) -> pl.DataFrame:
    """For each `case`: its `place` `among` those in its queue, or nulls if the model knows of none that it is in."""
    places = sizes = np.zeros(log.n_cases)
    if queues is not None and forecaster.time_model is not None:
        numbers, places = forecaster.time_model.queues.places(queues, log, log.last)
        sizes = np.array([*map(len, queues.entered), 0])[numbers]
    table = pl.DataFrame({"place": np.minimum(places.round(), sizes), "among": sizes}).cast(pl.Int64)
    return table.select(log.events["case"][log.first], pl.when(pl.col("place") > 0).then(pl.all()))


def _booked(forecaster: Predictor, log: EventLog) -> pl.DataFrame:
    """Each `case` whose next event the model times by one of its dates: that column, and the date."""
    found = [
        pl.DataFrame(schema={"case": pl.String, "booked_in": pl.String, "booked_at": log.events["timestamp"].dtype})
    ]
    for activity, name in forecaster.time_model.booked_dates() if forecaster.time_model else ():
        if log.events.schema.get(name) == pl.Datetime:
            dates = log.carried_forward(log.events[name], log.last)
            latest = log.events.select("case", "activity")[log.last].with_columns(booked_at=dates)
            found.append(latest.filter(activity=activity).select("case", booked_in=pl.lit(name), booked_at="booked_at"))
    return pl.concat(found)


def waiting(forecaster: Predictor, log: EventLog, forecasts: pl.DataFrame, queues: QueueSummary | None) -> pl.DataFrame:
    """The table that `Caseload.waiting` describes."""
    cases = forecasts.filter(status="open")
    columns = columns_named(log, forecaster.screening, OWNERS, TEAMS)
    doers = [_doers(log, column, cases.select("case", "next_activity")) for column in columns]
    since = pl.lit(None, pl.Int64) if log.read_options.untimed else pl.col("timestamp")
    ahead = pl.col("booked_at") > pl.col("as_of")
    return (
        cases.with_columns(since=since)
        .join(queue_places(forecaster, queues, log), on="case", how="left", maintain_order="left")
        .join(_booked(forecaster, log), on="case", how="left", maintain_order="left")
        .select(
            "case",
            waits_for="next_activity",
            done_by=pl.coalesce(*doers, pl.lit(None, pl.String)),
            queued=pl.col("place").is_not_null(),
            place=pl.col("place").fill_null(pl.col("since").rank("min").over("next_activity")),
            among=pl.col("among").fill_null(pl.len().over("next_activity")),
            booked_in=pl.when(ahead).then("booked_in"),
            booked_at=pl.when(ahead).then("booked_at"),
        )
    )


def waiting_in_words(row: dict) -> str:
    """A row of `waiting` as sentences."""
    said = f"It probably waits for “{row['waits_for']}”"
    said += "." if row["done_by"] is None else f", to be done by {row['done_by']}."
    if at := row["booked_at"]:
        return f"{said} That goes by its date in {row['booked_in']}, {at.day} {at:%b %Y}."
    if row["queued"]:
        return f"{said} It is number {row['place']:,} in a queue of {row['among']:,}."
    if row["place"] is None:
        return said
    if row["among"] == 1:
        return f"{said} No other open case does."
    longer = {1: "none has", 2: "1 has"}.get(row["place"], f"{row['place'] - 1:,} have")
    return f"{said} Of the {row['among']:,} open cases that wait for that step, {longer} waited longer."
