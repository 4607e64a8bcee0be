"""The figures of a caseload: where its cases stand, and the work ahead."""

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.forecast.caseload import Caseload
from casecast.report.axes import label_axis, number_axis
from casecast.report.charts import Series, chart
from casecast.report.figures import Column, Figure, top_note
from casecast.report.markup import count

TOP, PERIODS = 10, 14
# A period, its days, and the form of its labels.
_PERIODS = [("hour", 1 / 24, "%a %H:00"), ("day", 1, "%-d %b"), ("week", 7, "%-d %b"), ("month", np.inf, "%b %Y")]


def standing_figure(forecasts: pl.DataFrame) -> Figure:
    timed = "timestamp" in forecasts.columns
    quiet = (pl.col("as_of") - pl.col("timestamp")).dt.total_seconds() / 86_400 if timed else pl.lit(None, pl.Float64)
    places = forecasts.with_columns(quiet=quiet).group_by("activity")
    counts = places.agg(pl.median("quiet"), cases=pl.len(), stalled=(pl.col("status") == "stalled").sum())
    top = counts.sort("cases", "activity", descending=[True, False]).head(TOP)
    table = [Column("Last activity", top["activity"]), Column("Cases", top["cases"], count, bars=True)]
    table += [Column("Of them stalled", top["stalled"], count)] * bool(top["stalled"].sum())
    table += [Column("Typically quiet for", top["quiet"], in_words)] if timed else []
    note = f"Open and stalled cases, by what happened last.{top_note(len(top), len(counts), 'activities')}"
    return Figure("Where the cases stand now", note, table)


def workload_figures(caseload: Caseload, remaining: pl.Series) -> dict[str, Figure]:
    """The periods are the shortest in which most of the open cases' `remaining` days fit."""
    horizon = np.quantile(remaining.to_numpy(), 0.6)
    per, _, form = next(period for period in _PERIODS if period[1] * PERIODS >= horizon)
    workload = caseload.workload(per, PERIODS)
    periods, needed = workload.finishing, workload.next_activities.filter(pl.col("cases") > 0.5)
    top = needed.head(TOP)
    labels = periods["start"].dt.to_string(form).to_list()

    def bars(title: str, name: str, note: str) -> Figure:
        ranges = periods.select(f"{name}_low", f"{name}_high").rows()
        axes = (
            label_axis(f"{per.capitalize()} by {per}", labels),
            number_axis("Cases", [*periods[name], *np.ravel(ranges)]),
        )
        table = [Column("From", labels), Column("Cases", periods[name], count), Column("80% range", ranges, _range)]
        series = Series(range(PERIODS), periods[name], mark="bars", ranges=ranges)
        return Figure(title, note, table, chart(title, *axes, [series]))

    following = [
        Column("Activity", top["activity"]),
        Column("Cases", top["cases"], count, bars=True),
        Column("80% range", top.select("cases_low", "cases_high").rows(), _range),
    ]
    cut = top_note(len(top), len(needed), "activities")
    return {
        "finishing": bars(f"Cases finishing each {per}", "finishing", "The thin lines show the 80% range."),
        "still_open": bars(
            f"Cases still open after each {per}", "still_open", "Stalled cases and new ones come on top."
        ),
        "next_activities": Figure(
            "What the open cases need next", f"Expected numbers: a quiet case may need nothing more.{cut}", following
        ),
    }


def _range(ends: tuple[int, int]) -> str:
    return f"{ends[0]:,}–{ends[1]:,}"
