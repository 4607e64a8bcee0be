"""The attributes that a forecast's rows carry along, how each case stands, and the one order of those rows."""

from collections.abc import Sequence

import polars as pl

from casecast.prediction.prediction import Prediction

ALARM = 0.5  # the chance at which a forecast counts as a warning
PAST_SAVING = 0.95  # a case with a higher chance of being late is taken for lost
CERTAIN = 0.99  # a higher chance is shown as >99%
# In the order of the rows: first the cases that can still be saved.
STANDINGS = LIKELY_LATE, LATE, ON_TRACK, NO_DEADLINE, STALLED, FINISHED = (
    "Likely late",
    "Already late",
    "On track",
    "Open",
    "Stalled",
    "Finished",
)


def with_kept(rows: pl.DataFrame, prediction: Prediction, keep: Sequence[str]) -> pl.DataFrame:
    """Adds the latest value of these attributes."""
    if not keep:
        return rows
    log = prediction.log
    latest = pl.DataFrame([log.carried_forward(log.events[name], prediction.rows) for name in keep])
    return rows.hstack(latest.rename({name: f"log_{name}" for name in keep if name in rows.columns}))


def has_deadline(rows: pl.DataFrame) -> bool:
    return {"due_at", "p_late"} <= set(rows.columns)


def has_own_clock(rows: pl.DataFrame) -> bool:
    """Whether the time left on the clock says more than the due date: it can pause, or it counts working time."""
    if "clock_left_hours" not in rows.columns:
        return False
    to_go = (pl.col("due_at") - pl.col("as_of")).dt.total_seconds() / 3_600
    differs = ((to_go - pl.col("clock_left_hours")).abs() > 1 / 60) & (pl.col("status") != "closed")
    return "paused" in rows.columns or rows.select(differs.any()).item()


def standing(rows: pl.DataFrame) -> pl.Series:
    """Which of `STANDINGS` each row of a forecast has."""
    tests = {FINISHED: pl.col("status") == "closed", STALLED: pl.col("status") == "stalled"}
    if has_deadline(rows):
        likely = pl.col("p_late") >= ALARM
        tests |= {LATE: pl.col("due_at") < pl.col("as_of"), LIKELY_LATE: likely, ON_TRACK: ~likely}
    first = pl.coalesce(*(pl.when(test).then(pl.lit(name)) for name, test in tests.items()), pl.lit(NO_DEADLINE))
    return rows.select(standing=first.cast(pl.Enum(STANDINGS))).to_series()


def by_urgency(rows: pl.DataFrame, risk: str | None) -> pl.DataFrame:
    """The rows by their standing, and within it by the chance in the column `risk`, highest first.

    Cases that are all but certain to be late come after the rest of their standing, the earliest due first.
    """
    order: list[pl.Series | pl.Expr] = [standing(rows)]
    if risk == "p_late":
        order += [pl.when(pl.col(risk) <= PAST_SAVING).then(-pl.col(risk)), pl.col("due_at")]
    elif risk is not None:
        order.append(-pl.col(risk))
    return rows.sort(order, nulls_last=True, maintain_order=True)


def chance_in_words(chance: float) -> str:
    """No forecast is shown as certain.

    >>> chance_in_words(0.999), chance_in_words(0.5)
    ('>99%', '50%')
    """
    return ">99%" if chance > CERTAIN else "<1%" if chance < 1 - CERTAIN else f"{chance:.0%}"
