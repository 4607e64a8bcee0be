"""The page of a log's profile."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.report.axes import Axis, duration_axis, number_axis, share_axis
from casecast.report.charts import Series, chart
from casecast.report.figures import Column, Figure, top_note
from casecast.report.markup import count, counted, percent
from casecast.report.pages import Page, Section, page

if TYPE_CHECKING:
    from casecast.insight.profile import Profile

TOP, STEPS, ATTRIBUTES, DOTS = 10, 12, 40, 400  # rows, activities of a variant, attributes, and variants on the map


def profile_page(found: "Profile", process: Figure | None = None, *, name: str = "") -> Page:
    """The page of a profile.

    Args:
        found: What `profile` returned.
        process: The log's `process_map`, if it is to be shown.
        name: What the page calls the log.
    """
    said, size, timed = found.findings, found.size, found.size["first"] is not None
    sections = [
        Section("Variants", said["variants"], {"variants": _variants(found, timed), "coverage": _coverage(found)}),
        Section("Process", figures={"map": process} if process else {}),
        Section("Durations", [*said["size"][1:], *said["distributions"]], _durations(found)),
        Section("Concurrency", said["relations"], _relations(found)),
        Section("Clusters", said["clusters"], _clusters(found, timed)),
        Section("Data quality", said["quality"], _attributes(found)),
    ]
    heading = f"{counted(size['cases'], 'case')} took {counted(size['variants'], 'different route')}."
    return page("Profile", name, heading, said["size"][0], sections)


def _route(activities: list[str]) -> str:
    more = f" → … ({len(activities) - STEPS:,} more)" * (len(activities) > STEPS)
    return " → ".join(activities[:STEPS]) + more


def _variants(found: "Profile", timed: bool) -> Figure:
    top = found.variants.head(TOP)
    table = [Column("Route", map(_route, top["activities"].to_list())), Column("Cases", top["cases"], count, bars=True)]
    table += [Column("Share", top["share"], percent), *[Column("Typical time", top["median_days"], in_words)] * timed]
    note = f"A variant is one sequence of activities, finished or not.{top_note(TOP, len(found.variants), 'variants')}"
    return Figure("The commonest variants", note, table, wide=True)


def _coverage(found: "Profile") -> Figure:
    title, variants, pareto = "How many variants cover the cases", found.variants, found.pareto
    some = variants[np.unique(np.geomspace(1, len(variants), 100).round().astype(int)) - 1]
    curve = Series([0, *some["variant"]], [0, *some["covered_share"]], mark="curve")
    axes = number_axis("Variants, commonest first", some["variant"]), share_axis("Cases covered")
    table = [Column("Variants", pareto["variants"], count), Column("Cases covered", pareto["share"], "{:.1%}".format)]
    return Figure(title, "The steeper the start, the more routine the work.", table, chart(title, *axes, [curve]))


def _durations(found: "Profile") -> dict[str, Figure]:
    if found.durations.is_empty():
        return {}
    title, most, marks = "How long finished cases took", found.durations.head(-1), found.durations[[25, 50, 75, 90, 99]]
    axes = duration_axis("Time from start to finish", most["days"]), share_axis("Cases finished by then")
    table = [Column("Cases", marks["share"], percent), Column("Took at most", marks["days"], in_words)]
    note = f"The slowest 1% are not drawn; they took up to {in_words(found.durations['days'][-1])}."
    drawings = chart(title, *axes, [Series(most["days"], most["share"], mark="curve")])
    return {"durations": Figure(title, note, table, drawings)}


def _relations(found: "Profile") -> dict[str, Figure]:
    top, pairs = (
        found.activities.sort("cases", descending=True, maintain_order=True).head(TOP),
        found.concurrent.head(TOP),
    )
    table = [Column("Activity", top["activity"]), Column("Cases", top["cases"], count, bars=True)]
    table.append(Column("Skipped by", top["optionality"], percent))
    note = f"Skips count among the cases that got that far.{top_note(TOP, len(found.activities), 'activities')}"
    figures = {"activities": Figure("The commonest activities", note, table)}
    if len(pairs):
        table = [Column("A", pairs["a"]), Column("B", pairs["b"])]
        table += [Column("A first", pairs["a_then_b"], count), Column("B first", pairs["b_then_a"], count)]
        note = f"How often each came directly before the other.{top_note(TOP, len(found.concurrent), 'pairs')}"
        figures["concurrency"] = Figure("Activities that happen in either order", note, table)
    return figures


def _span(values: pl.Series) -> Axis:
    low, high = values.to_numpy().min(), values.to_numpy().max()
    return Axis("", low - (high - low) / 12, high + (high - low) / 12, {})


def _clusters(found: "Profile", timed: bool) -> dict[str, Figure]:
    from casecast.insight.clusters import commonest

    groups, dots = found.clusters.table, commonest(found.clusters.map, DOTS)
    if len(groups) == 1:
        return {}
    table = [Column("Cluster", groups["cluster"]), Column("Marked by", groups["marked_by"])]
    table += [
        Column("Cases", groups["cases"], count),
        *[Column("Typical time", groups["median_days"], in_words)] * timed,
    ]
    dots = dots.with_columns(size=0.6 + 2.4 * (pl.col("cases") / pl.max("cases")).sqrt()).sort("cluster")
    series = [
        Series(own["x"], own["y"], f"Cluster {own['cluster'][0]}", "dots", sizes=own["size"])
        for own in dots.partition_by("cluster")
    ]
    title = "Map of the variants"
    note = "Like variants lie close, and common ones are large."
    if len(dots) < len(found.variants):
        note += f" Showing {len(dots):,} of {len(found.variants):,}: the commonest of each cluster."
    return {
        "clusters": Figure("The clusters", "Groups of cases with much the same activities.", table),
        "cluster_map": Figure(title, note, drawings=chart(title, _span(dots["x"]), _span(dots["y"]), series)),
    }


def _attributes(found: "Profile") -> dict[str, Figure]:
    top = found.attributes.head(ATTRIBUTES)
    table = [Column("Column", top["attribute"]), Column("Not learnt from, because", top["left_out"])]
    table += [Column("Empty", top["missing"], percent), Column("Different values", top["distinct"], count)]
    note = f"Beside case, activity and time.{top_note(ATTRIBUTES, len(found.attributes), 'columns')}"
    return {"attributes": Figure("The log's other columns", note, table, wide=True)} if len(top) else {}
