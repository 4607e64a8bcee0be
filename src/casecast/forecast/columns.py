"""The forecast's rows: an outlook's own columns, then those of risks, rules and paths."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from casecast.forecast.outlook import STATUSES, TIME_COLUMNS, Outlook

if TYPE_CHECKING:
    from casecast.forecast.deadlines import Deadline
    from casecast.forecast.forecaster import Forecaster


def _paths(forecaster: "Forecaster", outlook: Outlook) -> pl.Series:
    activities = outlook.activities
    codes = outlook.belief.paths or forecaster.paths.ahead(
        outlook.seen, outlook.rows, outlook.likeliest[:, 0], activities
    )
    if forecaster.rules is not None:
        return pl.Series("path", forecaster.rules.mended(outlook, codes), pl.List(pl.String))
    names = pl.element().replace_strict(dict(enumerate(activities)), return_dtype=pl.String)
    return pl.Series("path", codes, pl.List(pl.Int64)).list.eval(names)


def _treated_as(outlook: Outlook) -> pl.Series:
    if not outlook.novel:
        return pl.Series("treated_as", [None] * len(outlook.rows), pl.String)
    from casecast.forecast.zero_shot import treated_as

    return treated_as(outlook.log, outlook.seen, outlook.rows, outlook.activities)


def forecast_columns(
    forecaster: "Forecaster", outlook: Outlook, paths: bool, deadline: "Deadline | None"
) -> pl.DataFrame:
    rows = outlook.table()
    if forecaster.reading.untimed:
        rows = rows.drop(pl.selectors.matches(TIME_COLUMNS))
    more = [] if deadline is None else deadline.columns(outlook).get_columns()
    more += [pl.Series(outcome.name, outcome.column(outlook)) for outcome in forecaster.classifiers]
    if forecaster.rules is not None:
        more.append(forecaster.rules.broken(outlook))
    more.append(_treated_as(outlook))
    if paths:
        more.append(_paths(forecaster, outlook))
    return rows.hstack(more)


def with_kept(rows: pl.DataFrame, outlook: Outlook, keep: Sequence[str]) -> pl.DataFrame:
    """Adds the latest value of these attributes."""
    if not keep:
        return rows
    latest = outlook.log.events.select(pl.col(keep).forward_fill().over("case"))[outlook.rows]
    return rows.hstack(latest.rename({name: f"log_{name}" for name in keep if name in rows.columns}))


def by_risk(rows: pl.DataFrame, risk: str) -> pl.DataFrame:
    """Riskiest first; among equals, open cases before stalled ones, and the earliest due. Closed cases come last."""
    status = pl.col("status").cast(pl.Enum(STATUSES))
    order = [status == "closed", -pl.col(risk), status, *[pl.col("due_at")] * (risk == "p_late")]
    return rows.sort(order, nulls_last=True, maintain_order=True)
