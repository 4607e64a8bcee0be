"""The attributes that a forecast's rows carry along, and the order of those rows."""

from collections.abc import Sequence

import polars as pl

from casecast.prediction.prediction import Prediction
from casecast.survival.status import STATUSES


def with_kept(rows: pl.DataFrame, prediction: Prediction, keep: Sequence[str]) -> pl.DataFrame:
    """Adds the latest value of these attributes."""
    if not keep:
        return rows
    latest = prediction.log.events.select(pl.col(keep).forward_fill().over("case"))[prediction.rows]
    return rows.hstack(latest.rename({name: f"log_{name}" for name in keep if name in rows.columns}))


def by_risk(rows: pl.DataFrame, risk: str) -> pl.DataFrame:
    """Riskiest first; among equals, open cases before stalled ones, and the earliest due. Closed cases come last."""
    status = pl.col("status").cast(pl.Enum(STATUSES))
    order = [status == "closed", -pl.col(risk), status, *[pl.col("due_at")] * (risk == "p_late")]
    return rows.sort(order, nulls_last=True, maintain_order=True)
