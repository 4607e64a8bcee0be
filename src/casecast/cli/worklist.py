"""Forecasts as a person reads them on a terminal."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from casecast.cli.options import Rows
from casecast.cli.output import SHOWN, deliver, show
from casecast.durations import in_words, suitable_unit
from casecast.progress import note

if TYPE_CHECKING:
    import polars as pl

    from casecast.forecast.forecaster import Forecaster
    from casecast.log import EventLog


def deliver_forecasts(
    forecaster: "Forecaster", log: "EventLog", as_of: datetime | None, rows: Rows, out: Path | None
) -> None:
    forecasts = forecaster.predict(log, as_of=as_of, **rows.arguments())
    if not rows.every_event:
        note(summary(forecasts))
    deliver(forecasts, out, show_forecasts)


def summary(forecasts: "pl.DataFrame") -> str:
    going, stalled = (len(forecasts.filter(status=status)) for status in ("open", "stalled"))
    if not going + stalled:
        return "No case is open: all look finished. --as-of looks at an earlier day, and --all-cases lists them all."
    quiet = f", and {stalled:,} stalled (quiet for long, where cases rarely end)" if stalled else ""
    late = broken = ""
    if "broken_rule" in forecasts.columns:
        broken = f" Breaking a rule: {forecasts['broken_rule'].count():,}."
    if "p_late" in forecasts.columns:
        listed = forecasts.filter(status="open")
        overdue = listed["due_at"] < listed["as_of"]
        at_risk = ((listed["p_late"] >= 0.5) & ~overdue).sum()
        late = f" Open and past the deadline: {overdue.sum():,}. Likely to miss it: {at_risk:,} more."
    return f"{going:,} open {'case' if going == 1 else 'cases'}{quiet}.{late}{broken}"


def show_forecasts(forecasts: "pl.DataFrame") -> None:
    import polars as pl

    if forecasts.is_empty():
        return
    risks = [name for name in forecasts.columns if name == "p_late" or name.startswith("p(")]
    if not risks and forecasts["case"].is_unique().all():
        forecasts = forecasts.sort(pl.col("status") != "open", maintain_order=True)
    timed = "remaining_days" in forecasts.columns
    extras = forecasts.columns[forecasts.columns.index("finish_at" if timed else "next_probability_3") + 1 :]
    extras = [name for name in extras if name not in (*risks, "due_at") and forecasts[name][:SHOWN].count()]
    in_days = timed and suitable_unit(forecasts.select(pl.median("remaining_days")).item()) == "day"

    def day(moment: datetime | None) -> str | None:
        return moment.strftime("%Y-%m-%d" if in_days else "%Y-%m-%d %H:%M") if moment else None

    def line(row: dict[str, Any]) -> dict[str, Any]:
        cells = {
            "Case": row["case"] + ("" if row["status"] == "open" else f" ({row['status']})"),
            "Last activity": row["activity"],
            "Likely next": f"{row['next_activity']} ({min(row['next_probability'], 0.99):.0%})",
        }
        if timed and "due_at" in row:
            cells |= {"Due": day(row["due_at"]), "Finishes": day(row["finish_at"])}
        elif timed:
            low, high = row["remaining_days_low"], row["remaining_days_high"]
            unit = suitable_unit(high)
            cells["Next in"] = in_words(row["next_in_days"])
            cells["Finishes"] = day(row["finish_at"])
            cells["80% sure to finish in"] = f"{in_words(low, unit).split()[0]}–{in_words(high, unit)}"
        for name in risks:
            cells["Late" if name == "p_late" else name[2:-1]] = None if row[name] is None else f"{row[name]:.0%}"
        return cells | {name: row[name] for name in extras}

    show(pl.DataFrame([line(row) for row in forecasts[:SHOWN].iter_rows(named=True)], infer_schema_length=None))
    if len(forecasts) > SHOWN:
        note(f"Showing {SHOWN} of {len(forecasts):,} rows. --out FILE writes them all, with every column.")
